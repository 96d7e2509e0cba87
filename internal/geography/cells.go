package geography

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/basalt-db/basalt/internal/kernel"
)

// Reach returns an angle that is surely no less than some metres, allowing for the rounding of distances.
func Reach(metres float64) s1.Angle {
	if !(metres < 3*Radius) { // Chords tell little about angles near a half turn.
		return 4
	}
	return s1.Angle(max(metres, 0)/Radius*(1+1e-9)) + 4*Tolerance
}

// spread bounds how far the points of a cell of each level are from its centre, which is a corner of each child.
func spread(level int) s1.Angle { return s1.Angle(s2.MaxDiagMetric.Value(level+1)) + Tolerance }

// toCell bounds the distance from s to the nearest point of a cell, and to the farthest. The first may be negative.
func (s *Shape) toCell(id s2.CellID) (least, most s1.Angle) {
	centre := id.Point()
	d := min(s.toEdges(centre, unlimited), s1.StraightChordAngle).Angle()
	if s.encloses(centre) {
		d = -d
	}
	return d - spread(id.Level()), d + spread(id.Level())
}

// around returns a handful of coarse cells which hold all that is within reach of s.
func (s *Shape) around(reach s1.Angle) []s2.CellID {
	bound := s2.CapFromPoint(s.point)
	for _, e := range s.edges {
		bound = bound.AddPoint(e.V1)
	}
	if bound = bound.Expanded(reach + Tolerance); bound.Height() > 0.5 { // A wide cap need not hold the edges, or the inside.
		bound = s2.FullCap()
	}
	return bound.CellUnionBound()
}

// Cover appends a few cells, at most so many if that is six or more, which hold all that is within reach of s.
func (s *Shape) Cover(dst []uint64, reach s1.Angle, most int) []uint64 {
	if s.IsPoint() && reach == 0 {
		return append(dst, uint64(s2.CellFromPoint(s.point).ID()))
	}
	cells, finer := s.around(reach), []s2.CellID(nil)
	for next := 0; next < len(cells); next++ {
		id := cells[next]
		least, farthest := s.toCell(id)
		switch {
		case least > reach:
		case farthest <= reach || id.IsLeaf() || len(finer)+len(cells)-next+3 > most:
			finer = append(finer, id)
		default:
			children := id.Children()
			cells = append(cells, children[:]...)
		}
	}
	for _, id := range finer {
		dst = append(dst, uint64(id))
	}
	return dst
}

// Cells is an index of shapes by the cells that cover them.
type Cells struct {
	IDs    []uint64 // Ascending, once sorted.
	Rows   []uint32 // Whose each is.
	Levels uint32   // A bit for each level that some cell has.
	Points bool     // It is known that all the shapes are points.
}

// Add covers a shape. See [Shape.Cover].
func (c *Cells) Add(row uint32, s *Shape, reach s1.Angle, most int) {
	for c.IDs = s.Cover(c.IDs, reach, most); len(c.Rows) < len(c.IDs); c.Rows = append(c.Rows, row) {
		c.Levels |= 1 << s2.CellID(c.IDs[len(c.Rows)]).Level()
	}
}

// Sort makes the index ready.
func (c *Cells) Sort() { kernel.SortPairs(c.IDs, c.Rows, new(kernel.SortScratch)) }

// branch is the entries in one cell.
type branch struct {
	id     s2.CellID
	lo, hi int
	least  s1.Angle
}

func (c *Cells) find(lo, hi int, id s2.CellID) int {
	i, _ := slices.BinarySearch(c.IDs[lo:hi], uint64(id))
	return lo + i
}

// fewEntries are not worth telling apart by their cells.
const fewEntries = 8

// split gives the rows that are covered by a branch's very cell to found, and the smallest cell that holds the entries
// of each child to below. The zero cell is the whole Earth.
func (c *Cells) split(b branch, found func([]uint32), below func(branch)) {
	child, end := s2.CellIDFromFace(0), s2.CellIDFromFace(5).Next()
	if b.id != 0 {
		child, end = b.id.ChildBegin(), b.id.ChildEnd()
	}
	for lo := b.lo; child != end && lo < b.hi; child = child.Next() {
		if c.IDs[lo] == uint64(b.id) { // It sorts between its second and third children.
			own := c.find(lo, b.hi, b.id+1)
			found(c.Rows[lo:own])
			lo = own
		}
		if hi := c.find(lo, b.hi, child.RangeMax()+1); hi > lo {
			first, last := s2.CellID(c.IDs[lo]), s2.CellID(c.IDs[hi-1])
			level, _ := first.CommonAncestorLevel(last)
			below(branch{id: first.Parent(level), lo: lo, hi: hi})
			lo = hi
		}
	}
}

func (b branch) small() bool { return b.id != 0 && (b.hi-b.lo <= fewEntries || b.id.IsLeaf()) }

// Near gives found, in pieces and perhaps repeatedly, at least the rows whose cells come within reach of s.
func (c *Cells) Near(s *Shape, reach s1.Angle, found func(rows []uint32)) {
	if s.IsPoint() && reach == 0 {
		c.above(s2.CellFromPoint(s.point).ID(), s2.MaxLevel, found)
		return
	}
	var visit func(branch)
	visit = func(b branch) {
		switch least, most := s.toCell(b.id); {
		case least > reach:
		case most <= reach || b.small():
			found(c.Rows[b.lo:b.hi])
		default:
			c.split(b, found, visit)
		}
	}
	for _, id := range s.around(reach) {
		c.above(id, id.Level()-1, found)
		lo := c.find(0, len(c.IDs), id.RangeMin())
		if hi := c.find(lo, len(c.IDs), id.RangeMax()+1); hi > lo {
			visit(branch{id: id, lo: lo, hi: hi})
		}
	}
}

// above gives found the rows that are covered by a cell's ancestors, down to some level.
func (c *Cells) above(cell s2.CellID, deepest int, found func(rows []uint32)) {
	for level := range deepest + 1 {
		if id := cell.Parent(level); c.Levels>>level&1 != 0 {
			lo := c.find(0, len(c.IDs), id)
			hi := lo
			for hi < len(c.IDs) && c.IDs[hi] == uint64(id) {
				hi++
			}
			found(c.Rows[lo:hi])
		}
	}
}

// ToPoint bounds the metres from s to the point that a cell stands for.
func (s *Shape) ToPoint(cell uint64) (least, most float64) {
	const slack = 1 // Chords are that vague near a half turn.
	near, far := s.toCell(s2.CellID(cell))
	return near.Radians()*Radius - slack, max(far.Radians(), 0)*Radius + slack
}

// branches is a heap with the nearest on top.
type branches []branch

func (h branches) Len() int           { return len(h) }
func (h branches) Less(i, j int) bool { return cmp.Less(h[i].least, h[j].least) }
func (h branches) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *branches) Push(x any)        { *h = append(*h, x.(branch)) }
func (h *branches) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Nearest gives found rows, roughly from the nearest to s and perhaps repeatedly, until all the rest are more than
// limit() metres away, or that is negative. With points it gives their cells too.
func (c *Cells) Nearest(s *Shape, limit func() float64, found func(rows []uint32, cells []uint64)) {
	open := branches{{hi: len(c.IDs), least: s1.Angle(math.Inf(-1))}}
	below := func(b branch) {
		b.least, _ = s.toCell(b.id)
		heap.Push(&open, b)
	}
	for len(open) > 0 && limit() >= 0 && open[0].least <= Reach(limit()) {
		if b := heap.Pop(&open).(branch); b.small() {
			found(c.Rows[b.lo:b.hi], c.IDs[b.lo:b.hi])
		} else {
			c.split(b, func(rows []uint32) { found(rows, nil) }, below)
		}
	}
}
