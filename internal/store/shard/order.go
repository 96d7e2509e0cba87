package shard

import (
	"cmp"
	"context"
	"time"

	"github.com/basalt-db/basalt/internal/store/segment"
)

// Sorter returns the rows of some inputs, numbered across them, in the order that [Rules.Order] spells. The package that
// evaluates SQL sets it as it starts.
var Sorter func(ctx context.Context, order string, inputs []segment.Input) ([]uint32, error)

// tunedRest is how much longer than it has worked the merger rests, after sorting a segment that nobody asked to have
// sorted.
const tunedRest = 3

// addSorted is [Shard.addSegment] in the order of the rules. commit also gets the place of each row of the inputs, or
// nil if they are as they came.
func (s *Shard) addSorted(ctx context.Context, slots turn, inputs []segment.Input, commit func(built Part, places []uint32) error) error {
	var places []uint32
	if name := s.Rules().Order; name != "" {
		lease := s.opts.Memory.Lease()
		defer lease.Release()
		err := slots.do(ctx, func() error {
			var bytes int64
			for i, in := range inputs {
				inputs[i].Table = in.Table.Unpacked()
				bytes += int64(cmp.Or(len(in.Rows), in.Table.Rows())) * buildBytesPerRow
				if len(inputs) > 1 { // They are copied into one.
					bytes += in.Table.RawSize()
				}
			}
			lease.Force(bytes)
			order, err := Sorter(ctx, name, inputs)
			if err != nil {
				return err
			}
			places = make([]uint32, len(order))
			for place, row := range order {
				places[row] = uint32(place)
			}
			sorted := segment.Sorted(inputs, order, name)
			sorted.Passing = inputs[0].Passing
			inputs = []segment.Input{sorted}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.addSegment(ctx, slots, inputs, func(built Part) error { return commit(built, places) })
}

func (r *Rules) unsorted(p *Part) bool { return r.Order != "" && p.Table.Order() != r.Order }

// nextUnsorted returns the newest segment that is not in the order of the rules, or none.
func (s *Snapshot) nextUnsorted() parts {
	segments := parts(s.Parts).segments()
	for i := len(segments) - 1; i >= 0; i-- {
		if p := &segments[i]; s.rules.unsorted(p) && !p.file.shunned.Load() {
			return parts{*p}
		}
	}
	return nil
}

// Sorting returns how many segments there are, and how many of them are in the order of the rules.
func (s *Snapshot) Sorting() (segments, sorted int) {
	for _, p := range parts(s.Parts).segments() {
		if segments++; !s.rules.unsorted(&p) {
			sorted++
		}
	}
	return segments, sorted
}

// rest waits, but not once other merging is due.
func (s *Shard) rest(ctx context.Context, pause time.Duration) {
	const glance = 100 * time.Millisecond
	for ; pause > 0 && ctx.Err() == nil; pause -= glance {
		if snap := s.current.Load(); snap.nextUnsorted() == nil || !snap.rules.OrderTuned || s.urgentMerge(snap) != nil {
			return
		}
		time.Sleep(min(pause, glance))
	}
}
