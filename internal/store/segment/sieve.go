package segment

import (
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Sieve drops rows that hold an int which is not in a set. It may let any other row through. It works on a column's codes
// where it can. One goroutine uses it at a time.
type Sieve struct {
	Path value.Path
	// Set has a bit for each int's distance from Lo, as [kernel.Members] reads it.
	Set []uint64
	Lo  int64

	table   *Table
	column  *column  // The table's only one at Path, if it is of sealed ints and no row lacks it.
	entries []uint64 // Set, restated for the column's dictionary
	tested  int      // once so many rows have shown that to be worth while.

	reader     Reader
	values     vector.Vector
	codes      []uint32
	rows, kept []uint32
	hits, run  [blockWords]uint64
}

// Keep returns those of at most a batch of ascending rows that may pass. They are valid until the next call.
func (s *Sieve) Keep(t *Table, rows Slots) Slots {
	if s.table != t {
		s.enter(t)
	}
	if !s.test(rows) {
		return rows
	}
	hits := s.hits[:(rows.N+63)/64]
	s.rows = vector.Resize(s.rows, 64*len(hits))
	switch n := kernel.Select(s.rows, hits, uint32(rows.First)); {
	case n == 0:
		return Slots{}
	case n == rows.N:
		return rows
	case rows.At == nil:
		return listed(s.rows[:n])
	default:
		return rows.Take(s.rows[:n], &s.kept)
	}
}

func (s *Sieve) enter(t *Table) {
	s.table, s.column, s.entries, s.tested = t, nil, nil, 0
	if n, rest := t.root.follow(s.Path); len(rest) == 0 && len(n.columns) == 1 {
		if c := n.columns[0]; c.Kind == value.Int && c.Numbers != nil && c.Index != nil && c.Present.Count == n.slots && c.codes().Width <= 32 {
			s.column = c
		}
	}
}

// test sets s.hits, and reports whether it could.
func (s *Sieve) test(rows Slots) bool {
	c := s.column
	switch {
	case c != nil && c.Dictionary == nil:
		s.testCodes(rows, s.Set, uint32(c.Numbers.Base-s.Lo), uint32(c.Numbers.Step))
		return true
	case c != nil && s.tested+rows.N >= c.Entries/2:
		if s.entries == nil {
			s.entries = kernel.NewMembers(uint64(c.Entries))
			for first := 0; first < c.Entries; first += vector.Size {
				c.readEntries(Slots{First: first, N: min(vector.Size, c.Entries-first)}, &s.values, &s.reader.scratch)
				s.testValues(s.entries[first/64:])
			}
		}
		s.testCodes(rows, s.entries, 0, 1)
		return true
	}
	s.tested, s.reader.Path = s.tested+rows.N, s.Path
	if s.reader.Read(s.table.Documents(rows), &s.values); s.values.Kind != value.Int || s.values.Const {
		return false
	}
	s.testValues(s.hits[:])
	return true
}

func (s *Sieve) testValues(hits []uint64) {
	s.codes = vector.Resize(s.codes, s.values.N)
	for i, w := range s.values.Words {
		s.codes[i] = uint32(w)
	}
	kernel.Members(hits, s.codes, s.Set, uint32(-s.Lo), 1)
}

func (s *Sieve) testCodes(rows Slots, set []uint64, base, step uint32) {
	if run, ok := s.runOver(rows); ok {
		s.codes = s.column.codes().read(s.codes, run)
		kernel.Members(s.run[:], s.codes, set, base, step)
		kernel.Members(s.hits[:], rows.At, s.run[:], uint32(-run.First), 1)
		return
	}
	s.codes = s.column.codes().read(s.codes, rows)
	kernel.Members(s.hits[:], s.codes, set, base, step)
}

// runOver returns the run that some listed rows lie in, if testing all of that is quicker than picking their codes out.
// It is if they are most of it, or else if the column is in order, so that a test costs very little.
func (s *Sieve) runOver(rows Slots) (run Slots, ok bool) {
	if rows.At == nil {
		return run, false
	}
	run = Slots{First: int(rows.At[0]), N: int(rows.At[rows.N-1]-rows.At[0]) + 1}
	if run.N > vector.Size || run.N > 8*rows.N {
		return run, false
	}
	lo, hi := s.column.Index.zone(run)
	return run, 3*run.N <= 4*rows.N || hi-lo < 16*vector.Size
}
