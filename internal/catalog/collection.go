package catalog

import (
	"cmp"
	"context"
	"strconv"

	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// Collection is the definition of a collection. Its slices and maps are never changed once it is stored.
type Collection struct {
	Object
	Workspace string `json:"workspace"`
	Schema
	Shards int         `json:"shards,omitzero"` // Zero means one.
	Rules  shard.Rules `json:"rules,omitzero"`

	Transformation string   `json:"transformation,omitzero"`
	Sources        []Source `json:"sources,omitzero"`
}

// FullName returns the collection's workspace and name.
func (c *Collection) FullName() Name { return Name{c.Workspace, c.Name} }

// ShardIDs returns the id of each shard, which names its log and its folder. The first is the collection's own.
func (c *Collection) ShardIDs() []string {
	ids := []string{c.ID}
	for i := 1; i < c.Shards; i++ {
		ids = append(ids, c.ID+"."+strconv.Itoa(i))
	}
	return ids
}

// CreateCollection records a new collection in an existing workspace and returns it.
func (c *Catalog) CreateCollection(ctx context.Context, entry Collection) (Collection, error) {
	if err := entry.prepare("collection"); err != nil {
		return Collection{}, err
	}
	return entry, c.store.Update(ctx, func(tx meta.Tx) error {
		if err := cmp.Or(claim(tx, entry.FullName()), changeSources(tx, nil, entry.Sources)); err != nil {
			return err
		}
		return put(tx, entry.FullName().key(CollectionPrefix), entry)
	})
}

// UpdateCollection replaces the definition of the collection called old, which may rename it.
func (c *Catalog) UpdateCollection(ctx context.Context, old Name, entry Collection) error {
	if err := entry.Check("collection"); err != nil {
		return err
	}
	return c.store.Update(ctx, func(tx meta.Tx) error {
		before, err := get[Collection](tx, old.key(CollectionPrefix), Missing("collection", old))
		if err != nil {
			return err
		}
		if err := cmp.Or(changeSources(tx, before.Sources, entry.Sources), tx.Delete(old.key(CollectionPrefix))); err != nil {
			return err
		}
		if err := claim(tx, entry.FullName()); err != nil {
			return err
		}
		return put(tx, entry.FullName().key(CollectionPrefix), entry)
	})
}

// DropCollection frees a collection's name and adds the ids of its shards to [Catalog.Dropped].
func (c *Catalog) DropCollection(ctx context.Context, name Name) error {
	key := name.key(CollectionPrefix)
	return c.store.Update(ctx, func(tx meta.Tx) error {
		entry, err := get[Collection](tx, key, Missing("collection", name))
		if err != nil {
			return err
		}
		for _, id := range entry.ShardIDs() {
			if err := put(tx, DroppedPrefix+id, id); err != nil {
				return err
			}
		}
		return cmp.Or(changeSources(tx, entry.Sources, nil), tx.Delete(key))
	})
}

// Dropped returns the ids of the dropped collections that may still have files.
func (c *Catalog) Dropped(ctx context.Context) ([]string, error) {
	return list[string](ctx, c.store, DroppedPrefix)
}

// Forget takes ids out of [Catalog.Dropped].
func (c *Catalog) Forget(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return c.store.Update(ctx, func(tx meta.Tx) error {
		for _, id := range ids {
			if err := tx.Delete(DroppedPrefix + id); err != nil {
				return err
			}
		}
		return nil
	})
}
