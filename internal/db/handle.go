package db

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/transform"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// collection is an open collection. Its users are counted, so that deleting it frees the name at once and the files
// only when the last query or write has let go.
type collection struct {
	id       string
	def      atomic.Pointer[definition] // Replaced under DB.ddl.
	replicas []*replica
	shards   *shard.Collection
	broken   error // Why it could not be opened; then it has no shards.
	tending  sync.WaitGroup

	writers *semaphore.Weighted // See admit.

	users   atomic.Int64    // Being listed in the DB counts as one.
	idle    chan struct{}   // Closed when users reaches zero.
	listed  context.Context // Ends, with the reason as its cause, when the DB stops listing it.
	dismiss context.CancelCauseFunc
}

// definition is what has been declared of a collection. It is replaced, never changed.
type definition struct {
	catalog.Collection
	serial    uint64
	transform ingest.Transform  // Nil for none.
	rollup    *transform.Rollup // The same, if it is one.
	fault     error             // Why the stored transformation no longer compiles.
	columns   []plan.Column
	table     *table // Nil if no columns are declared.
}

func (d *DB) define(entry catalog.Collection) *definition {
	def := &definition{Collection: entry, serial: d.opened.Add(1), table: d.newTable(entry.ID, entry.Schema)}
	def.fault = def.compile()
	for _, c := range entry.Columns {
		def.columns = append(def.columns, plan.Column{Name: c.Name, Kind: c.Holds()})
	}
	return def
}

func (c *collection) definition() *definition { return c.def.Load() }

func (c *collection) name() Name { return Name(c.definition().FullName()) }

func (d *DB) openCollection(ctx context.Context, entry catalog.Collection) *collection {
	c := &collection{id: entry.ID, writers: semaphore.NewWeighted(allWriters), idle: make(chan struct{})}
	c.def.Store(d.define(entry))
	c.users.Store(1)
	c.listed, c.dismiss = context.WithCancelCause(context.Background())
	if err := d.openShards(ctx, c); err != nil {
		c.broken = fmt.Errorf("collection %s could not be opened: %w", c.name(), err)
	}
	return c
}

func (d *DB) publish(c *collection) { d.relist(func() { d.collections[c.name()] = c }) }

// relist changes what names stand for.
func (d *DB) relist(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.relisted.Add(1)
}

// find returns a view, or else a collection, even a broken one, that the caller must release.
func (d *DB) find(name Name) (*collection, *view, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	switch c := d.collections[name]; {
	case c != nil:
		c.users.Add(1)
		return c, nil, nil
	case d.collections == nil:
		return nil, nil, errClosed
	case d.views[name] != nil:
		return nil, d.views[name], nil
	}
	return nil, nil, catalog.Missing("collection", catalog.Name(name))
}

// acquireAny returns a collection, even a broken one, that the caller must release.
func (d *DB) acquireAny(name Name) (*collection, error) {
	c, v, err := d.find(name)
	if v != nil {
		return nil, wrongKind(name, v.Kind(), "collection")
	}
	return c, err
}

// acquire returns a working collection that the caller must release.
func (d *DB) acquire(name Name) (*collection, error) {
	c, err := d.acquireAny(name)
	if err == nil && c.broken != nil {
		c.release()
		return nil, c.broken
	}
	return c, err
}

// acquireAll returns the collections of one workspace, or of all for "", by name. The caller must release each.
func (d *DB) acquireAll(workspace string) []*collection {
	var all []*collection
	d.mu.RLock()
	for name, c := range d.collections {
		if workspace == "" || workspace == name.Workspace {
			c.users.Add(1)
			all = append(all, c)
		}
	}
	d.mu.RUnlock()
	slices.SortFunc(all, func(a, b *collection) int { return compareNames(catalog.Name(a.name()), catalog.Name(b.name())) })
	return all
}

func (c *collection) release() {
	if c.users.Add(-1) == 0 {
		close(c.idle)
	}
}

// retire gives up the DB's own use of a collection that it no longer lists.
func (c *collection) retire(reason error) {
	c.dismiss(reason)
	c.release()
}

// close waits for the last user of a retired collection and closes its files.
func (c *collection) close() error {
	<-c.idle
	return c.closeShards()
}

// discard removes a retired collection that the catalog has dropped: now if it is idle, else once it is. Removals
// are not synced, so the catalog remembers the collection until the next start has looked for its files again.
func (d *DB) discard(ctx context.Context, c *collection) {
	remove := func() {
		err := c.close()
		if d.opts.Cluster == nil { // In a cluster the files go once every node has closed them.
			for _, id := range c.definition().ShardIDs() {
				err = errors.Join(err, d.purge(context.WithoutCancel(ctx), id))
			}
		}
		if err != nil {
			d.opts.Logger.Error("removing a deleted collection", "collection", c.name().String(), "error", err)
		}
	}
	if d.opts.Cluster == nil && c.users.Load() == 0 {
		remove()
	} else {
		d.purges.Go(remove)
	}
}

// purge removes the files of one shard of a dropped collection.
func (d *DB) purge(ctx context.Context, id string) error {
	if err := errors.Join(d.deletePrefix(ctx, rejectedPrefix(id)), d.deletePrefix(ctx, serialPrefix(id))); err != nil {
		return err
	}
	return d.purgeReplica(ctx, id)
}
