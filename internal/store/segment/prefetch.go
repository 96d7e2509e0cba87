package segment

import (
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// smallDictionary is the bytes up to which a dictionary is requested along with the codes that lead into it.
	smallDictionary = 8 * pageSize
	// Blocks that lie this close are requested as one run.
	sharedBlocks = 8
	// For this many rows the pages of one more column cost less than a round does.
	fewProbed = 16
)

// A Prefetch requests the columns of a distant table for some rows, all at once.
type Prefetch struct{ steps sync.WaitGroup }

// Wait returns once everything has been requested. After that the table may be closed.
func (f *Prefetch) Wait() { f.steps.Wait() }

// Reach returns about how many rows lie on the pages that hold a column's values for the selection.
func (s *Selection) Reach() int {
	if n := len(s.rows); n > 0 {
		return min(n*vector.Size, int(s.rows[n-1]-s.rows[0])+1)
	}
	return s.Examined()
}

// Select starts on the columns that a selection tests, and returns rows that include all those selected. It waits for the
// tests that would drop most of them.
func (f *Prefetch) Select(s *Selection) (runs []Slots) {
	if len(s.rows) > 0 {
		return []Slots{listed(f.probe(s))}
	}
	for i, block := range s.blocks {
		if rows := s.blockRows(block); i > 0 && block-s.blocks[i-1] <= sharedBlocks {
			last := &runs[len(runs)-1]
			last.N = rows.First + rows.N - last.First
		} else {
			runs = append(runs, rows)
		}
	}
	for _, rows := range runs {
		f.tests(s.tests, rows)
	}
	return runs
}

func (f *Prefetch) probe(s *Selection) []uint32 {
	rows, tests, m := s.rows, s.tests, new(Matcher)
	// Two tests at most have a round of their own.
	for waits := 2; waits > 0 && len(tests) > 0 && len(rows) > max(fewProbed, 2*s.Expected); waits-- {
		f.tests(tests[:1], listed(rows))
		var kept []uint32
		for batch := range slices.Chunk(rows, vector.Size) {
			passed := m.probe(tests[:1], batch)
			kept = append(kept, passed.At[:passed.N]...)
		}
		rows, tests = kept, tests[1:]
	}
	f.tests(tests, listed(rows))
	return rows
}

func (f *Prefetch) tests(tests []*condition, rows Slots) {
	for _, c := range tests {
		for _, cl := range c.clauses {
			ahead(&f.steps, func() {
				if _, at := cl.column.Present.locate(rows, new(scratch)); cl.spans != nil {
					cl.column.codes().request(at, 0)
				}
			})
		}
	}
}

// Add starts on the values at a path and below it. Any subscript stands for every element. The rows must not change
// before Wait.
func (f *Prefetch) Add(t *Table, path value.Path, rows Slots) { f.node(t.root, path, rows) }

func (f *Prefetch) node(n *node, path value.Path, slots Slots) {
	switch n, rest := n.follow(path); {
	case slots.N == 0:
	case len(rest) > 0 && rest[0].Index == 0:
		f.column(n, n.residue, nil, slots)
	case len(rest) > 0:
		f.column(n, n.column(value.Array), rest[1:], slots)
	default:
		for _, c := range n.columns {
			f.column(n, c, nil, slots)
		}
		f.column(n, n.residue, nil, slots)
		for _, child := range n.children {
			f.node(child, nil, slots)
		}
	}
}

// column starts on the values of a column, and if they are arrays on a path in their elements.
func (f *Prefetch) column(n *node, c *column, inside value.Path, slots Slots) {
	if c == nil {
		return
	}
	ahead(&f.steps, func() {
		if c.Present.Stored.distant() && slots.At != nil && !c.Present.Stored.has() { // Values are probably spread evenly.
			guesses := make([]uint32, slots.N)
			for i, slot := range slots.At {
				guesses[i] = uint32(int(slot) * c.Present.Count / n.slots)
			}
			c.requestPositions(listed(guesses))
		}
		_, at := c.Present.locate(slots, new(scratch))
		if at.N == 0 {
			return
		}
		switch c.requestPositions(at); {
		case c.Kind == value.Array:
			elements, _ := c.Offsets.flatten(at, new([]uint32), new(scratch))
			f.node(n.elem, inside, elements)
		case at.At == nil:
		case c.Dictionary != nil:
			at = listed(ascending(c.Dictionary.read(nil, at), c.Entries))
			c.requestEntries(at)
			fallthrough
		default:
			c.expectEntries(at)
		}
	})
}

// requestPositions requests what can be located from positions alone.
func (c *column) requestPositions(at Slots) {
	if c.Times != nil {
		c.Times.Of.request(at, 0)
	}
	if c.Dictionary == nil {
		c.requestEntries(at)
		return
	}
	c.Dictionary.request(at, 0)
	size := c.Text.Length
	if c.Numbers != nil {
		size = c.Numbers.Codes.Bits.Length
	}
	if at.At == nil || size <= max(smallDictionary, at.N*pageSize/8) {
		c.requestEntries(Slots{N: c.Entries})
	}
}
