package db

import (
	"context"
	"errors"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Collection describes a collection and what it holds now.
type Collection struct {
	catalog.Collection
	Documents int64
	Bytes     int64         // Of all its segments and fresh rows.
	Sizes     segment.Sizes // Bytes by part.
	Offline   error         // Why it could not be opened, if so.
}

func (c *collection) describe() Collection {
	info := Collection{Collection: c.entry, Offline: c.broken}
	if c.broken != nil {
		return info
	}
	snapshot := c.shard.Snapshot()
	defer snapshot.Release()
	info.Documents = snapshot.Documents()
	for _, part := range snapshot.Parts {
		sizes := part.Table.Sizes()
		info.Bytes += part.Table.Size()
		info.Sizes.Columns += sizes.Columns
		info.Sizes.Index += sizes.Index
		info.Sizes.RowIndex += sizes.RowIndex
	}
	return info
}

// CreateCollection makes an empty collection, ready for use on return.
func (s *Session) CreateCollection(ctx context.Context, name Name, description string) (Collection, error) {
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	if d.collections == nil {
		return Collection{}, errClosed
	}
	entry, err := d.catalog.CreateCollection(ctx, name.Workspace, catalog.Object{
		Name: name.Name, Description: description, CreatedBy: s.user,
	})
	if err != nil {
		return Collection{}, err
	}
	ctx = context.WithoutCancel(ctx) // It is in the catalog now, whether or not the caller waits.
	c := d.openCollection(ctx, entry)
	d.publish(c)
	if c.broken != nil {
		return Collection{}, errors.Join(c.broken, d.drop(ctx, name))
	}
	return c.describe(), nil
}

// Collection describes one collection.
func (s *Session) Collection(name Name) (Collection, error) {
	c, err := s.db.acquireAny(name)
	if err != nil {
		return Collection{}, err
	}
	defer c.release()
	return c.describe(), nil
}

// Collections describes the collections of a workspace, or of all workspaces for "", in order of name.
func (s *Session) Collections(ctx context.Context, workspace string) ([]Collection, error) {
	if workspace != "" {
		if _, err := s.db.catalog.Workspace(ctx, workspace); err != nil {
			return nil, err
		}
	}
	var infos []Collection
	for _, c := range s.db.acquireAll(workspace) {
		infos = append(infos, c.describe())
		c.release()
	}
	return infos, nil
}

// DeleteCollection deletes a collection and returns what it was. The name is free on return. Running queries finish
// on their snapshots, and running loads fail.
func (s *Session) DeleteCollection(ctx context.Context, name Name) (Collection, error) {
	s.db.ddl.Lock()
	defer s.db.ddl.Unlock()
	info, err := s.Collection(name)
	if err != nil {
		return Collection{}, err
	}
	return info, s.db.drop(ctx, name)
}

// drop deletes a listed collection. The caller holds d.ddl.
func (d *DB) drop(ctx context.Context, name Name) error {
	if err := d.catalog.DropCollection(ctx, name.Workspace, name.Name); err != nil {
		return err
	}
	d.mu.Lock()
	c := d.collections[name]
	delete(d.collections, name)
	d.mu.Unlock()
	c.retire(fault.New(fault.NotFound, "collection %s was deleted", c.label))
	d.discard(ctx, c)
	return nil
}

// Seal moves a collection's fresh rows into a segment now.
func (s *Session) Seal(ctx context.Context, name Name) error {
	return s.db.use(name, func(c *collection) error { return c.shard.Seal(ctx) })
}

// Merge merges a collection's segments now.
func (s *Session) Merge(ctx context.Context, name Name) error {
	return s.db.use(name, func(c *collection) error { return c.shard.Merge(ctx) })
}

// use runs fn on a collection, which stays open meanwhile.
func (d *DB) use(name Name, fn func(*collection) error) error {
	c, err := d.acquire(name)
	if err != nil {
		return err
	}
	defer c.release()
	return fault.Guard(func() error { return fn(c) })
}
