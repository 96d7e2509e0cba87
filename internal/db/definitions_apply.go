package db

import (
	"context"
	"encoding/json"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// applyCollections opens, redefines, renames and closes collections to match entries of the catalog that have changed.
func (d *DB) applyCollections(ctx context.Context, _ meta.Reader, changes []meta.Pair) error {
	displaced := map[string]*collection{}
	for _, pair := range changes {
		if c := d.collections[Name(catalog.NameIn(pair.Key))]; c != nil {
			displaced[c.id] = c
		}
	}
	var entries []catalog.Collection
	for _, pair := range changes {
		if pair.Value != nil {
			entry, err := meta.Decode[catalog.Collection](pair)
			if err != nil {
				return err
			}
			entries = append(entries, entry)
		}
	}
	patient := ctx
	if d.ddl.term.Load() != 0 { // A bucket that is away must not hold up later changes.
		var cancel context.CancelFunc
		patient, cancel = context.WithTimeout(ctx, d.opts.Cluster.TTL())
		defer cancel()
	}
	next := map[*collection]*definition{}
	var mu sync.Mutex
	var opening errgroup.Group
	opening.SetLimit(cpu.Cores())
	for _, entry := range entries {
		c := displaced[entry.ID]
		delete(displaced, entry.ID)
		opening.Go(func() error {
			var def *definition
			if stored, _ := json.Marshal(entry); c == nil {
				// One damaged collection must not keep the others offline, nor become impossible to delete.
				if c = d.openCollection(patient, entry); c.broken != nil {
					d.opts.Logger.Error("a collection is offline", "error", c.broken)
				}
				def = c.definition()
			} else if sameJSON(c.definition().Collection, stored) {
				return nil
			} else {
				def = d.define(entry)
			}
			mu.Lock()
			defer mu.Unlock()
			next[c] = def
			return nil
		})
	}
	_ = opening.Wait() // A failure stays with its collection.
	defer d.ddl.steerSoon()
	if len(next)+len(displaced) == 0 {
		return nil
	}
	var changed []*collection
	d.relist(func() { // At once, so that no query finds a name missing while two collections swap theirs.
		for _, c := range displaced {
			delete(d.collections, c.name())
		}
		for c, def := range next {
			if def != c.definition() {
				delete(d.collections, c.name())
				changed = append(changed, c)
			}
		}
		for c, def := range next {
			c.def.Store(def)
			d.collections[c.name()] = c
		}
	})
	for _, c := range displaced {
		c.retire(fault.New(fault.NotFound, "collection %s was deleted", c.name()))
		d.discard(ctx, c)
	}
	for _, c := range changed {
		if c.broken != nil {
			continue
		}
		if err := c.shards.SetRules(ctx, c.definition().Rules); err != nil {
			d.opts.Logger.Error("applying a collection's new settings", "collection", c.name().String(), "error", err)
		}
	}
	return ctx.Err()
}

// reopenBroken gives another try to the collections that could not be opened, since the bucket may have been away.
func (d *DB) reopenBroken() {
	for _, old := range d.acquireAll("") {
		if def := old.definition(); old.broken != nil && def.fault == nil {
			if c := d.openCollection(d.lifetime.ctx, def.Collection); c.broken == nil {
				d.ddl.applying.Lock()
				if d.collections[c.name()] == old && old.definition() == def {
					d.publish(c)
					old.retire(old.broken)
					d.ddl.steerSoon()
				} else {
					c.retire(old.broken)
					d.discard(d.lifetime.ctx, c)
				}
				d.ddl.applying.Unlock()
			}
		}
		old.release()
	}
}

func (d *DB) applyViews(_ context.Context, _ meta.Reader, changes []meta.Pair) error {
	for _, pair := range changes {
		name := Name(catalog.NameIn(pair.Key))
		if pair.Value == nil {
			d.relist(func() { delete(d.views, name) })
		} else if entry, err := meta.Decode[View](pair); err != nil {
			return err
		} else if v := d.views[name]; v == nil || !sameJSON(v.View, pair.Value) {
			d.publishView(entry)
		}
	}
	return nil
}
