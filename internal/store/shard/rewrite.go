package shard

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Seal turns every row written so far into segments, and checkpoints the log.
func (s *Shard) Seal(ctx context.Context) error {
	return s.run(ctx, func(ctx context.Context) error {
		var offset uint64
		err := s.freeze(ctx, func(parts) bool {
			offset = s.state.offset
			return true
		})
		for err == nil {
			frozen := parts(s.current.Load().Parts).frozen()
			if len(frozen) == 0 || frozen[0].tail.first > offset {
				return s.checkpointer.takeStep(ctx)
			}
			err = s.sealer.takeStep(ctx)
		}
		return err
	})
}

// Merge rewrites the segments into as few as their order and the size limits allow, without their dead rows, moves
// those that are cold, and checkpoints the log. It leaves the tails alone.
func (s *Shard) Merge(ctx context.Context) error {
	return s.run(ctx, func(ctx context.Context) error {
		err := s.merger.turn.do(ctx, func() error {
			snap := s.acquire()
			defer snap.Release()
			for rest := parts(snap.Parts).segments(); len(rest) > 0; {
				n := rest.fitting(s.limits.segment)
				if n > 1 || rest[0].gone.Count() > 0 || snap.rules.unsorted(&rest[0]) {
					if err := s.rewrite(ctx, largeSlots, rest[:n]); err != nil {
						return err
					}
				}
				rest = rest[n:]
			}
			return nil
		})
		for err == nil && s.coolingDue(s.current.Load()) {
			err = s.cooler.takeStep(ctx)
		}
		if err != nil {
			return err
		}
		return s.checkpointer.takeStep(ctx)
	})
}

// sealStep seals the oldest frozen tails. Taking several at once helps a sealer that is behind to catch up.
func (s *Shard) sealStep(ctx context.Context) error {
	frozen := parts(s.current.Load().Parts).frozen() // Tails are on the heap, so no reference is needed.
	return s.rewrite(ctx, sealSlots, frozen[:frozen.fitting(s.limits.segment)])
}

// mergeStep does the merge that the policy asks for.
func (s *Shard) mergeStep(ctx context.Context) error {
	var pause time.Duration
	defer func() { s.rest(ctx, pause) }() // Without a snapshot.
	snap := s.acquire()
	defer snap.Release()
	inputs, began := s.nextMerge(snap), time.Now()
	err := s.rewrite(ctx, largeSlots, inputs)
	if s.urgentMerge(snap) == nil {
		pause = tunedRest * time.Since(began)
	}
	if fault.KindOf(err) == fault.Corrupt {
		// Trying again cannot help, and would hold up every other merge.
		for _, p := range inputs {
			p.file.shunned.Store(true)
		}
	}
	return err
}

// rewrite replaces parts by one segment of their live rows, or by nothing if they have none. Writes go on meanwhile.
func (s *Shard) rewrite(ctx context.Context, slots turn, old parts) error {
	if len(old) == 0 {
		return nil
	}
	e := &entry{}
	var sources parts
	var inputs []segment.Input
	for _, p := range old {
		e.drop = append(e.drop, p.ID)
		if p.live() > 0 {
			if p.Table.Distant() { // All of it is needed, and long requests are far quicker.
				if err := p.Table.Verify(); err != nil {
					return err
				}
			}
			sources, inputs = append(sources, p), append(inputs, p.input())
		}
	}
	if len(inputs) == 0 {
		return s.writer.do(ctx, func() error { return s.commit(e) })
	}
	// A tail that filled up is part of a stream, whose next seals will bring a merge about.
	inputs[0].Passing = old[0].tail != nil && old[0].size.reaches(s.limits.tail)
	return s.addSorted(ctx, slots, inputs, func(built Part, places []uint32) error {
		return s.writer.do(ctx, func() error {
			if err := s.refused(); err != nil {
				return err
			}
			// The segment has the rows that were live when it was begun. Some have died since.
			var died, tombstones []uint32
			base := 0
			for i, p := range sources {
				now := &s.state.parts[s.state.parts.find(p.ID)]
				died = renumber(died, now.gone.Since(p.gone), inputs[i], base)
				tombstones = renumber(tombstones, now.Dead.Since(now.gone), inputs[i], base)
				base += p.live()
			}
			if built.size.rows != base {
				return fault.New(fault.Internal, "segment %s has %d rows, not %d", built.file.name, built.size.rows, base)
			}
			for _, rows := range [][]uint32{died, tombstones} {
				if places != nil {
					kernel.Lookup32(rows, places, rows)
					slices.Sort(rows)
				}
			}
			e.add = parts{built}
			e.kill(built.ID, died)
			e.bury(built.ID, tombstones)
			return s.commit(e)
		})
	})
}

// renumber appends the places that rows of an input have in a segment where the input starts at base.
func renumber(dst []uint32, rows iter.Seq[uint32], in segment.Input, base int) []uint32 {
	for row := range rows {
		place := int(row)
		if in.Rows != nil {
			place, _ = slices.BinarySearch(in.Rows, row)
		}
		dst = append(dst, uint32(base+place))
	}
	return dst
}

// input returns the rows that p keeps.
func (p *Part) input() segment.Input {
	if p.gone.Count() == 0 {
		return segment.Input{Table: p.Table}
	}
	return segment.Input{Table: p.Table, Rows: p.gone.Live(p.Table.Rows())}
}
