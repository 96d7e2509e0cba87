package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// probeRounds is how often a load looks for old rows, in segments that are new to it, before it becomes the writer.
const probeRounds = 3

var errLoadEnded = fault.New(fault.Internal, "the load has ended")

// Load is a bulk load. Its rows go straight into segments, without passing through the log; only changes that depend on
// the stored documents take the normal path. Each segment becomes visible as it is finished, so a load that fails or is
// aborted leaves the changes up to some point, with the mark of that point, and none after it.
//
// One goroutine at a time uses a Load, and ends it with Finish or Abort.
type Load struct {
	// Check is as in a [Batch].
	Check func(doc value.Value) (value.Value, error)

	shard  *Shard
	spread *Collection // If set, it takes the writes, and shard only gives limits and rules.
	most   amount      // For one build.
	ctx    context.Context
	cancel context.CancelFunc

	collected
	lease    memory.Lease // For the tables.
	building chan error   // Not nil while a segment is being built.
	err      error
}

// collected is the rows for the next segment.
type collected struct {
	tables []*segment.Table
	size   amount
	held   int64 // Their memory.
	named  bool  // Some piece is not [Piece.Novel].
	mark   Mark
}

// NewLoad begins a bulk load, which ctx can cancel.
func (s *Shard) NewLoad(ctx context.Context) *Load {
	l := &Load{shard: s, most: s.limits.segment, lease: s.opts.Memory.Lease()}
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

// Packs reports whether tables are best given to Add after [segment.Table.Pack].
func (l *Load) Packs() bool { return l.spread == nil && l.rules().plain() && l.rules().Order == "" }

// Add adds changes. The load keeps a table, so its builder must not be reset. While a segment is being built Add takes
// only so much more, and then waits.
//
// Before Add succeeds it calls mark, unless that is nil, with the changes that are skipped. The result says how far the
// load has got, these changes included, and takes the place of earlier marks.
func (l *Load) Add(p Piece, mark func([]Skip) Mark) error {
	size := p.measure()
	l.err = cmp.Or(l.err, l.ctx.Err(), l.shard.checkSize(size))
	if size.rows > 0 && (p.Rows == nil || !l.rules().plain()) {
		if p.Rows != nil {
			p.Rows = p.Rows.Unpacked()
		}
		if _, l.err = l.Flush(); l.err == nil {
			_, l.err = l.write(&Batch{Pieces: []Piece{p}, Check: l.Check, marker: mark})
		}
		return l.err
	}
	if l.err == nil && !l.size.plus(size).within(l.most) {
		l.build()
	}
	if l.held >= l.shard.limits.ahead {
		l.wait()
	}
	var held int64
	if size.rows > 0 {
		held = p.Rows.Held()
	}
	if l.err == nil && !l.lease.Resize(l.held+held) {
		// Memory is short: let the build under way return its share, and failing that make a smaller segment.
		if l.wait(); !l.lease.Resize(l.held+held) && l.size.bytes >= l.shard.limits.tail.bytes {
			l.build()
			l.wait()
		}
		l.lease.Force(l.held + held)
	}
	if l.err != nil {
		return l.err
	}
	if size.rows > 0 {
		l.tables, l.size, l.held, l.named = append(l.tables, p.Rows), l.size.plus(size), l.held+held, l.named || !p.Novel
	}
	if mark != nil {
		l.mark = mark(nil)
	}
	return nil
}

func (l *Load) write(b *Batch) (offset uint64, err error) {
	b.resumes = true
	var result Result
	if l.spread != nil {
		result, err = l.spread.Apply(l.ctx, *b)
	} else {
		result, err = l.shard.apply(l.ctx, b, nil)
	}
	return result.Offset, err
}

func (l *Load) rules() *Rules {
	if l.spread != nil {
		return l.spread.Rules()
	}
	return l.shard.Rules()
}

func batchOf(tables []*segment.Table, mark Mark) *Batch {
	b := &Batch{Mark: mark, resumes: true}
	for _, t := range tables {
		b.Pieces = append(b.Pieces, Piece{Rows: t.Unpacked()})
	}
	return b
}

// Flush commits all that was added, and returns an offset at which it is visible.
func (l *Load) Flush() (offset uint64, err error) {
	// Rows that would be sealed as soon as the writes stop share a tail only if there is a sign that more will come.
	first := l.building == nil && len(l.shard.current.Load().Parts) == 0
	if l.size.reaches(l.shard.limits.tail) || first && l.size.rows > l.shard.limits.idleRows {
		l.build()
	}
	if l.wait(); l.err == nil {
		b := batchOf(l.tables, l.mark) // What is left is too little for a segment.
		l.collected = collected{}
		offset, l.err = l.write(b)
		l.lease.Release()
	}
	return offset, l.err
}

// Finish returns once every change is durable and visible, with an offset at which that is so.
func (l *Load) Finish() (offset uint64, err error) {
	defer l.Abort()
	return l.Flush()
}

// Abort drops the rows that are not yet in a segment. It does nothing after Finish.
func (l *Load) Abort() {
	l.cancel()
	l.wait()
	l.lease.Release()
	l.collected, l.err = collected{}, errLoadEnded
}

// wait waits for the segment being built, if any.
func (l *Load) wait() {
	if l.building != nil {
		l.err, l.building = cmp.Or(l.err, <-l.building), nil
	}
}

// build begins a segment of the rows collected, once the one before it is committed.
func (l *Load) build() {
	if l.wait(); l.err != nil {
		return
	}
	s, rows, done := l.shard, l.collected, make(chan error, 1)
	l.collected, l.building = collected{}, done
	lease := l.lease
	l.lease = s.opts.Memory.Lease()
	go func() {
		var err error
		if l.spread != nil {
			_, err = l.spread.applySpread(l.ctx, *batchOf(rows.tables, rows.mark), true)
		} else {
			err = s.run(l.ctx, func(ctx context.Context) error { return s.loadSegment(ctx, rows) })
		}
		lease.Release()
		done <- err
	}()
}

// loadSegment builds and commits one segment of a load.
func (s *Shard) loadSegment(ctx context.Context, rows collected) error {
	e := &entry{fields: s.current.Load().fields.missing(rows.tables)}
	e.note(rows.mark, Result{})
	var ids idIndex
	var superseded []uint32
	if rows.named {
		ids, superseded = indexed(keysOf(rows.tables...))
		slices.Sort(superseded)
	}
	return s.addSorted(ctx, largeSlots, distinctInputs(rows.tables, superseded), func(built Part, _ []uint32) error {
		e.add = parts{built}
		_, err := s.commitSegments(ctx, e, &ids, nil, func() error { return nil })
		return err
	})
}

// commitSegments commits an entry that adds segments, and ends the stored rows that have one of the ids. The writer
// first asks admit.
func (s *Shard) commitSegments(ctx context.Context, e *entry, ids *idIndex, tx *Txn, admit func() error) (uint64, error) {
	// A segment gains no rows and its dead stay dead, so what is found in one holds for as long as it exists. That
	// lets the million look-ups happen while others write.
	old := map[uint64][]uint32{}
	probe := func(segments parts) (probed bool) {
		for _, p := range segments {
			if _, ok := old[p.ID]; !ok && !e.clear {
				rows, _ := p.locate(ids.keys)
				slices.Sort(rows)
				old[p.ID], probed = rows, true
			}
		}
		return probed
	}
	probeNewest := func() bool {
		snap := s.acquire()
		defer snap.Release()
		return probe(parts(snap.Parts).segments())
	}
	for range probeRounds {
		if !probeNewest() {
			break
		}
	}
	return s.alone(ctx, tx, func() error {
		if err := admit(); err != nil {
			return err
		}
		probe(s.state.parts.segments())
		for _, p := range s.state.parts {
			rows := old[p.ID]
			if p.tail != nil && !e.clear { // Tails are small, so their ids are the ones looked up.
				ids.find(p.tail.ids.ids, p.tail.ids.hashes, func(row int, _ uint32) { rows = append(rows, uint32(row)) })
			}
			e.kill(p.ID, slices.DeleteFunc(rows, p.gone.Has))
		}
		if err := s.commit(e); err != nil {
			return err
		}
		s.witness(ids.hashes, e.clear)
		return nil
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
			p.gone = p.gone.With(rows)
			inputs = append(inputs, p.input())
		}
		base = end
	}
	return inputs
}
