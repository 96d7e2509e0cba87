package shard

import (
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// An Effect is what some changes do to one document, as far as is needed to take them back.
type Effect struct {
	ID     string
	Before []byte // In binary form, or nil if there was none.
	After  uint64 // A [fingerprint].
}

// fingerprint leaves out the _event_time, which the writer may take from its clock.
func fingerprint(doc value.Value) uint64 {
	if doc.Kind() != value.Object {
		return 0
	}
	return segment.HashID(value.Borrow(value.AppendBinary(nil, patch.With(doc, segment.TimeField, value.Value{}))))
}

// inspect passes use a resolver that has found some ids in the newest snapshot.
func (c *Collection) inspect(ctx context.Context, k keys, use func(*resolver) error) error {
	return fault.Guard(func() error {
		snap, err := c.Snapshot(ctx)
		if err != nil {
			return err
		}
		defer snap.Release()
		var all parts
		for _, p := range snap.Parts {
			if p.tail != nil { // Its own index is the writer's.
				p.tail = new(tail)
				p.tail.ids, _ = indexed(keysOf(p.Table))
			}
			all = append(all, p)
		}
		r := c.first().newResolver(c.Rules(), k)
		r.lookIn(all)
		return use(r)
	})
}

// Foresee returns the effects that a batch would have now.
func (c *Collection) Foresee(ctx context.Context, b Batch) (effects []Effect, err error) {
	k := keysOfPieces(b.Pieces, 0).copied()
	err = c.inspect(ctx, k, func(r *resolver) error {
		before := slices.Clone(r.held)
		_, err := r.run(&b, len(k.ids))
		for id := range r.held {
			if h := &r.held[id]; h.setBy != 0 {
				e := Effect{ID: k.ids[id], After: fingerprint(h.document())}
				if before[id].is == present {
					e.Before = value.AppendBinary(nil, before[id].document())
				}
				effects = append(effects, e)
			}
		}
		return err
	})
	return effects, err
}

// Undo puts back the documents that are still as some effects left them. It reports whether that is all of them, apart
// from any that are back already.
func (c *Collection) Undo(ctx context.Context, effects []Effect) (all bool, err error) {
	ids := make([]string, len(effects))
	for i, e := range effects {
		ids[i] = e.ID
	}
	_, err = c.Edit(ctx, func(tx *Txn) error {
		var changes []Change
		all = true
		err := c.inspect(ctx, hashed(ids), func(r *resolver) error {
			for i, e := range effects {
				before, _ := value.DecodeBinary(string(e.Before)) // Nothing gives undefined.
				if now := fingerprint(r.held[i].document()); now == e.After {
					changes = append(changes, Change{Op: restore, ID: e.ID, Doc: before})
				} else if now != fingerprint(before) {
					all = false
				}
			}
			return nil
		})
		if err != nil || changes == nil {
			return err
		}
		return tx.Add(Piece{Changes: changes})
	})
	return all, err
}
