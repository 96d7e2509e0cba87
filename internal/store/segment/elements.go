package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Elements are those of some arrays that an index listed on the way to their rows.
type Elements struct {
	// Predicate is the one that they pass. No other element of these arrays does.
	Predicate int

	node  *node
	slots []uint32 // Ascending.
}

// Among appends the places, among a level's slots, of those that were listed. If the level is of other arrays, that is all.
func (e *Elements) Among(level Level, dst []uint32) []uint32 {
	next := 0
	for i := range level.Slots.N {
		slot := level.Slots.Get(i)
		if level.node == e.node {
			if i == 0 || slot < level.Slots.Get(i-1) {
				next, _ = slices.BinarySearch(e.slots, slot)
			}
			next = gallop(next, len(e.slots), func(j int) bool { return e.slots[j] >= slot })
			if next == len(e.slots) || e.slots[next] != slot {
				continue
			}
		}
		dst = append(dst, uint32(i))
	}
	return dst
}

// AddElements is Add for a path inside a selection's Elements, if those are what lies at another path and most of them are
// in its rows. It reports whether they are.
func (f *Prefetch) AddElements(s *Selection, at, inside value.Path) bool {
	e := s.Elements
	if n, _, rest := s.table.root.descend(at); n != e.node || len(rest) > 0 || len(e.slots) > 2*len(s.rows)+fewProbed {
		return false
	}
	f.node(e.node, inside, listed(e.slots))
	return true
}
