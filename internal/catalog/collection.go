package catalog

import (
	"context"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// Collection is the definition of a collection.
type Collection struct {
	Object
	Workspace string `json:"workspace"`
}

// NoCollection returns the error for a collection that does not exist.
func NoCollection(workspace, name string) error {
	return fault.New(fault.NotFound, "collection %.220q does not exist", workspace+"."+name)
}

func collectionKey(workspace, name string) string { return collectionPrefix + workspace + "/" + name }

// CreateCollection records a new collection in an existing workspace and returns it.
func (c *Catalog) CreateCollection(ctx context.Context, workspace string, o Object) (Collection, error) {
	if err := o.prepare("collection"); err != nil {
		return Collection{}, err
	}
	entry := Collection{Object: o, Workspace: workspace}
	return entry, c.store.Update(ctx, func(tx meta.Tx) error {
		if _, err := getWorkspace(tx, workspace); err != nil {
			return err
		}
		return create(tx, collectionKey(workspace, o.Name), entry, "collection", workspace+"."+o.Name)
	})
}

// Collections returns every collection.
func (c *Catalog) Collections(ctx context.Context) ([]Collection, error) {
	return list[Collection](ctx, c.store, collectionPrefix)
}

// DropCollection frees a collection's name and adds its id to [Catalog.Dropped].
func (c *Catalog) DropCollection(ctx context.Context, workspace, name string) error {
	key := collectionKey(workspace, name)
	return c.store.Update(ctx, func(tx meta.Tx) error {
		entry, err := get[Collection](tx, key, NoCollection(workspace, name))
		if err != nil {
			return err
		}
		if err := put(tx, droppedPrefix+entry.ID, entry.ID); err != nil {
			return err
		}
		return tx.Delete(key)
	})
}

// Dropped returns the ids of the dropped collections that may still have files.
func (c *Catalog) Dropped(ctx context.Context) ([]string, error) {
	return list[string](ctx, c.store, droppedPrefix)
}

// Forget takes ids out of [Catalog.Dropped].
func (c *Catalog) Forget(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return c.store.Update(ctx, func(tx meta.Tx) error {
		for _, id := range ids {
			if err := tx.Delete(droppedPrefix + id); err != nil {
				return err
			}
		}
		return nil
	})
}
