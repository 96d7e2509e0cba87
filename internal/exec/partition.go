package exec

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// fanOut is how many ways rows are split when they do not fit in memory. A part that still does not is split again.
	fanOut = 32
	// maxSplits is where that stops: so few rows would be left that they must share a key, and never come apart.
	maxSplits = 4

	// unleased is what an operator may hold without asking, so that short queries never touch the shared budget and
	// work on while it is full.
	unleased = 256 << 10
)

// hold resizes a lease to cover some bytes, in steps, and reports whether there was room.
func (r *run) hold(l *memory.Lease, bytes int) bool {
	if bytes <= unleased || int64(bytes) <= l.Size() {
		return true
	}
	if !l.Resize(int64(bytes + bytes/8)) {
		return false
	}
	r.leases.note(l)
	return true
}

// charge is hold for memory that is in use already, and so counts even past the limit.
func (r *run) charge(l *memory.Lease, bytes int) (fitted bool) {
	if fitted = r.hold(l, bytes); !fitted {
		l.Force(int64(bytes))
		r.leases.note(l)
	}
	return fitted
}

// outOfMemory is the error of an operator that can neither hold its rows nor split them.
func (r *run) outOfMemory(what string) error {
	return fault.New(fault.Exhausted, "%s needs more memory than is free within the query's limit of %s, and cannot be split to spill",
		what, memory.Format(r.Memory.Limit()))
}

// newRun returns an empty run in the query's spill file.
func (r *run) newRun() (*spill.Run, error) {
	r.leases.mu.Lock()
	defer r.leases.mu.Unlock()
	if r.spillFile == nil {
		f, err := spill.Create(r.SpillDir)
		if err != nil {
			return nil, err
		}
		r.spillFile = f
	}
	return &spill.Run{File: r.spillFile}, nil
}

// splitter writes one goroutine's rows in parts, by the hash of their keys.
type splitter struct {
	shift  int // The bits of the hash that are not its to use.
	runs   []*spill.Run
	rows   [][]uint32
	counts []int
	hashes []uint64
	kinds  []kindSet // That each key has had.
	picked []vector.Vector
	piece  []*vector.Vector
}

func makeSplitter(parts, shift int) *splitter {
	return &splitter{shift: shift, runs: make([]*spill.Run, parts), rows: make([][]uint32, parts), counts: make([]int, parts)}
}

// newSplitter returns a splitter to disk, for rows that have been split so many times already.
func (r *run) newSplitter(splits int) (s *splitter, err error) {
	s = makeSplitter(fanOut, splits*bits.Len(fanOut-1))
	for i := 0; i < fanOut && err == nil; i++ {
		s.runs[i], err = r.newRun()
	}
	return s, err
}

func (s *splitter) write(keys, columns []*vector.Vector, n int, hash func(value.Value) uint64) error {
	if len(s.runs) == 1 {
		return s.runs[0].Write(columns, n)
	}
	s.hashes = vector.Zeroed(s.hashes, n)
	if s.kinds == nil {
		s.kinds = make([]kindSet, len(keys))
	}
	for k, key := range keys {
		s.kinds[k] |= kindsOf(key)
		for i := range s.hashes {
			s.hashes[i] = bits.RotateLeft64(s.hashes[i], 21)*0x9e3779b97f4a7c15 + hash(key.Value(i))
		}
	}
	for i, h := range s.hashes {
		part := uint32(h>>s.shift) % uint32(len(s.runs))
		s.rows[part] = append(s.rows[part], uint32(i))
	}
	s.picked, s.piece = vector.Resize(s.picked, len(columns)), vector.Resize(s.piece, len(columns))
	for part, rows := range s.rows {
		if len(rows) == 0 {
			continue
		}
		for i, v := range columns {
			s.picked[i].Take(v, rows)
			s.piece[i] = &s.picked[i]
		}
		s.rows[part], s.counts[part] = rows[:0], s.counts[part]+len(rows)
		if err := s.runs[part].Write(s.piece, len(rows)); err != nil {
			return err
		}
	}
	return nil
}

// parts gathers what some splitters wrote into a spool for each part.
func (r *run) parts(splitters []*splitter, width int) ([]*spool, error) {
	parts := make([]*spool, fanOut)
	for i := range parts {
		parts[i] = r.newSpool(width)
		for _, s := range splitters {
			if err := s.runs[i].Flush(); err != nil {
				return nil, err
			}
			parts[i].runs, parts[i].total = append(parts[i].runs, s.runs[i]), parts[i].total+s.counts[i]
		}
	}
	return parts, nil
}

// split runs a node and returns its rows in parts, such that rows whose keys hash alike are in the same one. It also
// returns the kinds that each key had.
func (r *run) split(input plan.Node, keys []*expr.Node, splits int, hash func(value.Value) uint64) ([]*spool, []kindSet, error) {
	var splitters []*splitter
	err := r.node(input, func() sink {
		s, err := r.newSplitter(splits)
		splitters = append(splitters, s)
		programs := r.compile(keys)
		var columns []*vector.Vector
		return func(b *vector.Batch) error {
			if err != nil {
				return err
			}
			keys, err := programs.eval(b)
			if err != nil {
				return err
			}
			columns = allColumns(columns, b)
			return s.write(keys, columns, b.N, hash)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	parts, err := r.parts(splitters, input.Width())
	return parts, kindsSplit(splitters), err
}

func kindsSplit(splitters []*splitter) (kinds []kindSet) {
	for _, s := range splitters {
		kinds = addKinds(kinds, s.kinds)
	}
	return kinds
}
