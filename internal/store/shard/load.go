package shard

import (
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// probeRounds is how often a load looks for old rows, in segments that are new to it, before it becomes the writer.
const probeRounds = 3

var errLoadEnded = fault.New(fault.Internal, "the load has ended")

// Load is a bulk load. Its rows go straight into segments, without passing through the log. Each segment becomes
// visible as it is finished, so a load that fails or is aborted leaves the rows up to some point, and none after it.
//
// One goroutine at a time uses a Load, and ends it with Finish or Abort.
type Load struct {
	shard  *Shard
	ctx    context.Context
	cancel context.CancelFunc

	tables   []*segment.Table // For the next segment.
	size     amount
	building chan error // Not nil while a segment is being built.
	err      error
}

// NewLoad begins a bulk load, which ctx can cancel.
func (s *Shard) NewLoad(ctx context.Context) *Load {
	l := &Load{shard: s}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

// Add adds the rows of an unsealed table, which replace earlier rows with their ids. The load keeps the table, so its
// builder must not be reset. While a segment is being built Add takes only so much more, and then waits.
func (l *Load) Add(rows *segment.Table) error {
	size := amountOf(rows)
	if l.err == nil {
		l.err = l.ctx.Err()
	}
	if l.err == nil {
		l.err = l.shard.checkSize(size)
	}
	if l.err == nil && !l.size.plus(size).within(l.shard.limits.segment) {
		l.build()
	}
	if l.size.bytes >= l.shard.limits.ahead {
		l.wait()
	}
	if l.err == nil && size.rows > 0 {
		l.tables, l.size = append(l.tables, rows), l.size.plus(size)
	}
	return l.err
}

// Finish returns once every row is durable and visible, with an offset at which that is so.
func (l *Load) Finish() (offset uint64, err error) {
	defer l.Abort()
	if l.size.reaches(l.shard.limits.tail) {
		l.build()
	}
	if l.wait(); l.err != nil {
		return 0, l.err
	}
	return l.shard.Write(l.ctx, l.tables...) // What is left is too little for a segment.
}

// Abort drops the rows that are not yet in a segment. It does nothing after Finish.
func (l *Load) Abort() {
	l.cancel()
	l.wait()
	l.tables, l.size, l.err = nil, amount{}, errLoadEnded
}

// wait waits for the segment being built, if any.
func (l *Load) wait() {
	if l.building == nil {
		return
	}
	if err := <-l.building; l.err == nil {
		l.err = err
	}
	l.building = nil
}

// build begins a segment of the rows collected, once the one before it is committed.
func (l *Load) build() {
	if l.wait(); l.err != nil {
		return
	}
	s, tables, done := l.shard, l.tables, make(chan error, 1)
	l.tables, l.size, l.building = nil, amount{}, done
	go func() {
		done <- s.run(l.ctx, func(ctx context.Context) error { return s.loadSegment(ctx, tables) })
	}()
}

// loadSegment builds and commits one segment of a load.
func (s *Shard) loadSegment(ctx context.Context, tables []*segment.Table) error {
	e := &entry{fields: s.current.Load().fields.missing(tables)}
	k := keysOf(tables...)
	_, superseded := indexed(k)
	slices.Sort(superseded)
	inputs := distinctInputs(tables, superseded)
	k = k.without(superseded)

	return s.addSegment(ctx, largeSlots, inputs, func(built Part) error {
		e.add = built
		// A segment gains no rows and its dead stay dead, so what is found in one holds for as long as it exists. That
		// lets the million look-ups happen while others write.
		old := map[uint64][]uint32{}
		probe := func(segments parts) (probed bool) {
			for _, p := range segments {
				if _, ok := old[p.ID]; !ok {
					rows, _ := p.locate(k)
					slices.Sort(rows)
					old[p.ID], probed = rows, true
				}
			}
			return probed
		}
		probeNewest := func() bool {
			snap := s.Snapshot()
			defer snap.Release()
			return probe(parts(snap.Parts).segments())
		}
		for range probeRounds {
			if !probeNewest() {
				break
			}
		}
		return s.writer.do(ctx, func() error {
			probe(s.state.parts.segments())
			for _, p := range s.state.parts {
				rows := old[p.ID]
				if p.tail != nil { // Tails are small, so their ids are looked up in the new segment.
					_, rows = built.locate(p.tail.ids.keys)
				}
				e.kill(p.ID, slices.DeleteFunc(rows, p.Dead.Has))
			}
			return s.commit(e)
		})
	})
}

// distinctInputs returns the rows of tables but for some, which are numbered across all the tables and ascend.
func distinctInputs(tables []*segment.Table, skip []uint32) []segment.Input {
	inputs := make([]segment.Input, 0, len(tables))
	var base uint32
	for _, t := range tables {
		end := base + uint32(t.Rows())
		var rows []uint32
		for ; len(skip) > 0 && skip[0] < end; skip = skip[1:] {
			rows = append(rows, skip[0]-base)
		}
		if len(rows) < t.Rows() {
			p := Part{Table: t}
			p.Dead = p.Dead.With(rows)
			inputs = append(inputs, p.input())
		}
		base = end
	}
	return inputs
}
