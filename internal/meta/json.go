package meta

import (
	"context"
	"encoding/json"

	"github.com/basalt-db/basalt/internal/fault"
)

// Save stores each value as JSON under its key, and deletes the keys whose value is nil, in one transaction.
func Save(ctx context.Context, store Store, changes map[string]any) error {
	return store.Update(ctx, func(tx Tx) error {
		for key, object := range changes {
			data, err := json.Marshal(object)
			if object == nil {
				err = tx.Delete(key)
			} else if err == nil {
				err = tx.Put(key, data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Load decodes each JSON value under a prefix and passes it to each, in key order.
func Load[T any](ctx context.Context, store Store, prefix string, each func(*T)) error {
	var pairs []Pair
	err := store.View(ctx, func(r Reader) (err error) {
		pairs, err = r.List(prefix)
		return err
	})
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		object := new(T)
		if err := json.Unmarshal(pair.Value, object); err != nil {
			return fault.New(fault.Corrupt, "the stored entry %s is damaged: %v", pair.Key, err)
		}
		each(object)
	}
	return nil
}
