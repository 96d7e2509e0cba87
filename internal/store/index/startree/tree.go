package startree

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/vector"
)

// starShare bounds a tree: its stars take in at most so many records for each group, or spareRecords if that is more.
const (
	starShare    = 16
	spareRecords = 4096
)

// Tree is the index of one segment, of a run of a tail's rows, or of several segments. It is safe for concurrent use.
type Tree struct {
	// Declined, unless empty, says why the segment has no tree after all.
	Declined string

	index  *Index
	serial uint64 // Tells it from all other trees.
	records
	cells   int
	nodes   []node   // The root first.
	leaves  []uint32 // The records of each leaf.
	sources lists    // By record, after the cells.
	parents lists    // By record.

	mu      sync.Mutex // Guards the states and all below.
	plots   []plot
	stale   []bool // By record. The parents of a stale record are stale.
	mapping *mapping
}

// plot is the cells of a tree that come from one table.
type plot struct {
	run
	tree uint64    // The serial of the tree that was planted on it.
	base uint32    // Its first cell.
	gone *dead.Set // The rows that the states leave out,
	lost bool      // unless they leave out all.
}

// node is the records that have given values, or any, of the keys of the levels above it.
type node struct {
	code     uint32 // Of the key of the level above.
	total    uint32 // The record that combines all of them.
	star     uint32 // A node, or zero.
	from, to uint32 // Its other children, or for a leaf its run of leaves.
	leaf     bool
}

// lists is many lists of records, back to back.
type lists struct{ starts, items []uint32 }

func (l *lists) at(i int) []uint32 { return l.items[l.starts[i]:l.starts[i+1]] }

func (t *Tree) len() int { return t.cells + len(t.sources.starts) - 1 }

var serials atomic.Uint64

// plant returns the tree of one table's cells.
func (x *Index) plant(c *cells) *Tree {
	t := x.grow(c.records, vector.Sequence(nil, 0, c.count()))
	t.plots = []plot{{run: c.run, tree: t.serial}}
	return t
}

// grow derives the rest of a tree from its cells, which are listed in the order of their keys. The derived records
// start stale.
func (x *Index) grow(cells records, order []uint32) *Tree {
	t := &Tree{index: x, serial: serials.Add(1), records: cells, cells: len(order), nodes: make([]node, 1), sources: lists{starts: []uint32{0}}}
	groups := t.combine(order, 0)
	room := max(starShare*len(groups), spareRecords)
	t.branch(0, groups, 0, room)

	records := t.len()
	t.stale = make([]bool, records)
	t.parents = lists{make([]uint32, records+2), make([]uint32, len(t.sources.items))}
	next := t.parents.starts[1:]
	for _, source := range t.sources.items {
		next[source+1]++
	}
	for r := range records {
		next[r+1] += next[r]
	}
	for r := t.cells; r < records; r++ {
		t.stale[r] = true
		for _, source := range t.sources.at(r - t.cells) {
			t.parents.items[next[source]] = uint32(r)
			next[source]++
		}
	}
	filler := make([]uint32, records-t.cells)
	for i := range t.states {
		first := new(vector.Vector)
		first.Take(&t.states[i], []uint32{0})
		extend(&t.states[i], first, filler)
	}
	return t
}

// compare orders records by the keys of the levels from one on.
func (t *Tree) compare(a, b uint32, level int) int {
	for _, k := range t.split[level:] {
		if order := int(t.codes[k][a]) - int(t.codes[k][b]); order != 0 {
			return order
		}
	}
	return 0
}

// derive returns a record that combines others. It has the keys of the first.
func (t *Tree) derive(sources []uint32) uint32 {
	if len(sources) == 1 {
		return sources[0]
	}
	for k, codes := range t.codes {
		t.codes[k] = append(codes, codes[sources[0]])
	}
	t.sources.items = append(t.sources.items, sources...)
	t.sources.starts = append(t.sources.starts, uint32(len(t.sources.items)))
	return uint32(t.len() - 1)
}

// combine returns one record for each run of those that agree in the keys from a level on.
func (t *Tree) combine(records []uint32, level int) (combined []uint32) {
	for len(records) > 0 {
		n := 1
		for n < len(records) && t.compare(records[0], records[n], level) == 0 {
			n++
		}
		combined, records = append(combined, t.derive(records[:n])), records[n:]
	}
	return combined
}

// branch makes a node of records that are distinct, and in order, by the keys from its level on. Its stars may take in
// room records; it returns what is left of that.
func (t *Tree) branch(at uint32, records []uint32, level, room int) int {
	if len(records) <= t.index.Leaf {
		n := &t.nodes[at]
		n.leaf, n.from, n.total = true, uint32(len(t.leaves)), t.derive(records)
		t.leaves = append(t.leaves, records...)
		n.to = uint32(len(t.leaves))
		return room
	}
	codes := t.codes[t.split[level]]
	n := node{code: t.nodes[at].code, from: uint32(len(t.nodes))}
	var starts []int
	for i, r := range records {
		if i == 0 || codes[r] != codes[records[i-1]] {
			starts, t.nodes = append(starts, i), append(t.nodes, node{code: codes[r]})
		}
	}
	n.to, starts = uint32(len(t.nodes)), append(starts, len(records))
	if n.to-n.from > 1 && room >= len(records) {
		n.star, t.nodes = n.to, append(t.nodes, node{})
		sorted := slices.Clone(records)
		slices.SortFunc(sorted, func(a, b uint32) int { return t.compare(a, b, level+1) })
		room = t.branch(n.star, t.combine(sorted, level+1), level+1, room-len(records))
	}
	var totals []uint32
	for i, start := range starts[:len(starts)-1] {
		share := room * (starts[i+1] - start) / (len(records) - start)
		room += t.branch(n.from+uint32(i), records[start:starts[i+1]], level+1, share) - share
		totals = append(totals, t.nodes[n.from+uint32(i)].total)
	}
	if n.star != 0 {
		totals = []uint32{t.nodes[n.star].total}
	}
	n.total = t.derive(totals)
	t.nodes[at] = n
	return room
}

// HeapBytes returns about the memory that the tree holds, and as much again for its part in a canopy.
func (t *Tree) HeapBytes() int64 {
	if t.Declined != "" {
		return 0
	}
	return 2 * int64(t.len()*(4*len(t.codes)+8*len(t.index.Calls)*2+9)+24*len(t.nodes)+4*len(t.leaves)+8*len(t.sources.items))
}
