package segment

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// heavy is more than any document weighs. Bounds stop there, so that they cannot overflow.
	heavy = 1 << 30
	// longestPrinted is more than the text of a time or a UUID.
	longestPrinted = 64
	// longestSymbol is the most bytes that one compressed byte stands for.
	longestSymbol = 8
)

// MaxWeight returns a bound on the bytes of keys and texts, with two for each value, in any one document of a sealed
// table. It reports false if none is known. The first call reads the lengths of all texts and arrays.
func (t *Table) MaxWeight() (int, bool) {
	weight := t.file.maxWeight.Load()
	if weight == 0 {
		weight = int64(t.root.maxWeight(new(scratch)))
		t.file.maxWeight.Store(weight)
	}
	return int(weight), weight < heavy
}

func (n *node) maxWeight(s *scratch) (most int) {
	if n.residue != nil {
		return heavy
	}
	for _, c := range n.columns {
		weight := 0
		switch {
		case c.Kind == value.Object:
			for _, child := range n.children {
				weight += len(child.key) + child.maxWeight(s)
			}
		case c.Kind == value.Array:
			weight = c.longest(c.Present.Count, s) * n.elem.maxWeight(s)
		case c.UUID || c.Times != nil:
			weight = longestPrinted
		case c.Kind.IsText() && c.Dictionary != nil:
			weight = c.longest(c.Entries, s)
		case c.Kind.IsText():
			weight = c.longest(c.Present.Count, s)
		}
		if c.symbols != nil {
			weight *= longestSymbol
		}
		most = max(most, weight)
	}
	return min(most+2, heavy)
}

// longest returns the greatest stored length among the first n texts or arrays.
func (c *column) longest(n int, s *scratch) int {
	var most uint32
	for at := 0; at < n; at += vector.Size {
		starts, ends := c.Offsets.spans(Slots{First: at, N: min(vector.Size, n-at)}, s)
		for i, start := range starts {
			most = max(most, ends[i]-start)
		}
	}
	return int(most)
}
