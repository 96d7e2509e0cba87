package meta

import (
	"context"
	"encoding/json"

	"github.com/basalt-db/basalt/internal/fault"
)

// Put stores an object as JSON, or for nil deletes its key.
func Put(tx Tx, key string, object any) error {
	if object == nil {
		return tx.Delete(key)
	}
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return tx.Put(key, data)
}

// Save does [Put] for each change, in one transaction.
func Save(ctx context.Context, store Store, changes map[string]any) error {
	return store.Update(ctx, func(tx Tx) error {
		for key, object := range changes {
			if err := Put(tx, key, object); err != nil {
				return err
			}
		}
		return nil
	})
}

// Decode returns the object that a pair holds as JSON.
func Decode[T any](pair Pair) (object T, err error) {
	if err := json.Unmarshal(pair.Value, &object); err != nil {
		return object, fault.New(fault.Corrupt, "the stored entry %s is damaged: %v", pair.Key, err)
	}
	return object, nil
}

// List returns the pairs under a prefix, in a transaction of its own.
func List(ctx context.Context, store Store, prefix string) (pairs []Pair, err error) {
	err = store.View(ctx, func(r Reader) error {
		pairs, err = r.List(prefix)
		return err
	})
	return pairs, err
}

// Load decodes each JSON value under a prefix and passes it to each, in key order.
func Load[T any](ctx context.Context, store Store, prefix string, each func(*T)) error {
	pairs, err := List(ctx, store, prefix)
	for _, pair := range pairs {
		object, err := Decode[T](pair)
		if err != nil {
			return err
		}
		each(&object)
	}
	return err
}
