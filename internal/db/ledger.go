package db

import (
	"context"
	"encoding/json"

	"github.com/basalt-db/basalt/internal/meta"
)

func (l metaLedger) Get(ctx context.Context, key string) (text string, err error) {
	err = l.db.meta.View(ctx, func(r meta.Reader) error {
		data, err := r.Get(l.prefix() + key)
		if err != nil || data == nil {
			return err
		}
		return json.Unmarshal(data, &text)
	})
	return text, err
}

func (l metaLedger) Put(ctx context.Context, texts map[string]string) error {
	entries := make(map[string]any, len(texts))
	for key, text := range texts {
		entries[l.prefix()+key] = text
	}
	l.db.ledgers.RLock()
	defer l.db.ledgers.RUnlock()
	return meta.Save(ctx, l.db.meta, entries)
}
