package db

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/basalt-db/basalt/internal/auth"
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
	Aliases   []View        // Those that stand for it.
	Following []Source      // Its sources, with their status.
	Offline   error         // Why it could not be opened, if so.
}

// describe leaves the sizes out if they would count rows that the session may not see.
func (s *Session) describe(c *collection) Collection {
	info := Collection{Collection: c.definition().Collection, Offline: c.broken}
	info.Following = mapped(info.Sources, func(def catalog.Source) Source { return s.describeSource(c.name(), def) })
	if c.broken != nil || s.RowPolicy(c.name(), true) != "" {
		return info
	}
	snapshot := c.shards.Local()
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
func (s *Session) CreateCollection(ctx context.Context, name Name, description string, with ...Setting) (Collection, error) {
	entry := catalog.Collection{Object: catalog.Object{Description: description}}
	if err := configure(&entry, with); err != nil {
		return Collection{}, err
	}
	return s.createCollection(ctx, name, entry)
}

func (s *Session) createCollection(ctx context.Context, name Name, entry catalog.Collection) (_ Collection, err error) {
	defer s.audit(&err, "create collection", name)
	if err := s.allow(auth.CreateCollection, name.Workspace); err != nil {
		return Collection{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	if d.collections == nil {
		return Collection{}, errClosed
	} else if err := d.checkCold(&entry, 0); err != nil {
		return Collection{}, err
	}
	entry.Workspace, entry.Name, entry.CreatedBy = name.Workspace, name.Name, s.user
	entry, err = d.catalog.CreateCollection(ctx, entry)
	if err != nil {
		return Collection{}, err
	}
	ctx = context.WithoutCancel(ctx) // It is in the catalog now, whether or not the caller waits.
	c := d.openCollection(ctx, entry)
	d.publish(c)
	if c.broken != nil {
		return Collection{}, errors.Join(c.broken, d.drop(ctx, c))
	}
	return s.describe(c), nil
}

// UpdateCollection changes a collection's settings.
func (s *Session) UpdateCollection(ctx context.Context, name Name, with ...Setting) (Collection, error) {
	return s.redefine(ctx, name, func(entry *catalog.Collection) error { return configure(entry, with) })
}

// redefine changes a collection's definition. change gets a shallow copy of the present one.
func (s *Session) redefine(ctx context.Context, name Name, change func(*catalog.Collection) error) (Collection, error) {
	return s.redefineWith(ctx, auth.UpdateCollection, name, change)
}

// redefineWith is [Session.redefine] for a change that has a privilege of its own.
func (s *Session) redefineWith(ctx context.Context, needed auth.Action, name Name, change func(*catalog.Collection) error) (info Collection, err error) {
	defer s.audit(&err, "update collection", name)
	if err := s.allow(needed, name.Workspace); err != nil {
		return info, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	err = d.use(name, func(c *collection) error {
		entry := c.definition().Collection
		if err := change(&entry); err != nil {
			return err
		}
		if err := cmp.Or(checkSources(&entry), d.checkCold(&entry, c.definition().Rules.LocalFor), s.allowTransformation(&c.definition().Collection, &entry)); err != nil {
			return err
		}
		if entry.Name != name.Name {
			if err := cmp.Or(d.refuseIfUsed("collection", name, "renamed"), d.refuseIfInPolicy("collection", name)); err != nil {
				return err
			}
		}
		if err := d.catalog.UpdateCollection(ctx, catalog.Name(name), entry); err != nil {
			return err
		}
		d.relist(func() {
			delete(d.collections, name)
			c.def.Store(d.define(entry))
			d.collections[c.name()] = c
		})
		err := c.shards.SetRules(context.WithoutCancel(ctx), entry.Rules)
		info = s.describe(c)
		return err
	})
	return info, err
}

// refuseIfInPolicy refuses a rename that would take a collection or view out of a row policy.
func (d *DB) refuseIfInPolicy(kind string, name Name) error {
	if holders := d.keys.PoliciesOn(name.Workspace, name.Name); holders != nil {
		return fault.New(fault.Dependent, "%s %s cannot be renamed, because it is in a row policy of %s", kind, name, brieflyList(holders))
	}
	return nil
}

// Collection describes one collection.
func (s *Session) Collection(name Name) (Collection, error) {
	if err := s.allow(auth.ListResources, name.Workspace); err != nil {
		return Collection{}, err
	}
	c, err := s.db.acquireAny(name)
	if err != nil {
		return Collection{}, err
	}
	return s.describeAll([]*collection{c})[0], nil
}

// Collections describes the collections of a workspace, or of all workspaces for "", in order of name.
func (s *Session) Collections(ctx context.Context, workspace string) ([]Collection, error) {
	if err := s.allowListing(ctx, workspace); err != nil {
		return nil, err
	}
	infos := s.describeAll(s.db.acquireAll(workspace))
	return slices.DeleteFunc(infos, func(c Collection) bool { return !s.may(auth.ListResources, c.Workspace) }), nil
}

// describeAll describes collections, with their aliases, and releases them.
func (s *Session) describeAll(all []*collection) []Collection {
	infos, at := make([]Collection, len(all)), make(map[catalog.Name]*Collection, len(all))
	for i, c := range all {
		s.db.catchUp(c)
		infos[i] = s.describe(c)
		at[infos[i].FullName()] = &infos[i]
		c.release()
	}
	listed := func(name catalog.Name) bool { return at[name] != nil }
	for _, alias := range s.db.viewsWhere(func(v *View) bool {
		return v.Alias && slices.ContainsFunc(v.Uses, listed) && s.may(auth.ListResources, v.Workspace)
	}) {
		for _, name := range alias.Uses {
			if listed(name) {
				at[name].Aliases = append(at[name].Aliases, alias)
			}
		}
	}
	return infos
}

// DeleteCollection deletes a collection that nothing uses, and returns what it was. The name is free on return. Running
// queries finish on their snapshots, and running loads fail.
func (s *Session) DeleteCollection(ctx context.Context, name Name) (info Collection, err error) {
	defer s.audit(&err, "delete collection", name)
	defer func() {
		if len(info.Sources) > 0 {
			s.db.followAll()
		}
	}()
	if err := s.allow(auth.DeleteCollection, name.Workspace); err != nil {
		return Collection{}, err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	c, err := d.acquireAny(name)
	if err != nil {
		return Collection{}, err
	}
	info = s.describe(c)
	c.release() // d.ddl keeps it listed.
	if err := d.refuseIfUsed("collection", name, "deleted"); err != nil {
		return Collection{}, err
	}
	return info, d.drop(ctx, c)
}

// drop deletes a listed collection. The caller holds d.ddl.
func (d *DB) drop(ctx context.Context, c *collection) error {
	if err := d.catalog.DropCollection(ctx, catalog.Name(c.name())); err != nil {
		return err
	}
	d.relist(func() { delete(d.collections, c.name()) })
	c.retire(fault.New(fault.NotFound, "collection %s was deleted", c.name()))
	d.discard(ctx, c)
	return nil
}

// Seal moves a collection's fresh rows into a segment now.
func (s *Session) Seal(ctx context.Context, name Name) error {
	return s.maintain(name, func(c *collection) error { return c.shards.Seal(ctx) })
}

// Merge merges a collection's segments now.
func (s *Session) Merge(ctx context.Context, name Name) error {
	return s.maintain(name, func(c *collection) error { return c.shards.Merge(ctx) })
}

func (s *Session) maintain(name Name, fn func(*collection) error) error {
	if err := s.allow(auth.UpdateCollection, name.Workspace); err != nil {
		return err
	}
	return s.db.use(name, fn)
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
