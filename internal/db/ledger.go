package db

import (
	"context"
	"encoding/base64"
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
	return l.save(ctx, entries)
}

// GetSecret gives nothing if the secret key has changed: a source can do without what it keeps here.
func (l metaLedger) GetSecret(ctx context.Context, key string) ([]byte, error) {
	text, err := l.Get(ctx, key)
	sealed, _ := base64.StdEncoding.DecodeString(text)
	opened, _ := l.db.vault.open("ledger "+key, sealed)
	return opened, err
}

func (l metaLedger) PutSecret(ctx context.Context, key string, text []byte) error {
	return l.Put(ctx, map[string]string{key: base64.StdEncoding.EncodeToString(l.db.vault.seal("ledger "+key, text))})
}

func (l metaLedger) save(ctx context.Context, entries map[string]any) error {
	l.db.ledgers.RLock()
	defer l.db.ledgers.RUnlock()
	release, err := l.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	return meta.Save(ctx, l.db.meta, entries)
}

// hold does among the nodes of a cluster what DB.ledgers does within one, and comes after it.
func (l metaLedger) hold(ctx context.Context) (release func(), err error) {
	if l.db.opts.Cluster == nil {
		return func() {}, nil
	}
	lease, err := l.db.opts.Cluster.Await(ctx, l.prefix())
	return lease.Release, err
}

// holdLedgers keeps every ledger of some collections as it is. The caller must release them, even after an error.
func (d *DB) holdLedgers(ctx context.Context, collections []*collection) (release func(), err error) {
	d.ledgers.Lock()
	var held []func()
	release = func() {
		for _, each := range held {
			each()
		}
		d.ledgers.Unlock()
	}
	for _, c := range collections {
		for _, def := range c.definition().Sources {
			each, err := metaLedger{d, def.ID}.hold(ctx)
			if err != nil {
				return release, err
			}
			held = append(held, each)
		}
	}
	return release, nil
}
