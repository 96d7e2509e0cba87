package startree

import (
	"slices"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// In the time that it takes to read a record, about: what it costs to open a tree, and to put a cell in a canopy.
	visitCost = 50
	cellCost  = 16

	// maxCanopyCells bounds a canopy's memory, which is about that of the trees that it covers.
	maxCanopyCells = 1 << 20
)

// A canopy is one tree over several segments. It is made anew once queries have spent as long in the trees that it lacks
// as that takes.
type canopy struct {
	tree     atomic.Pointer[Tree]
	spent    atomic.Int64
	building atomic.Bool
}

// charge notes a query's work in the trees of single segments. segments is all that the query had.
func (c *canopy) charge(x *Index, segments []*Tree, work int) {
	if work == 0 || len(segments) < 2 {
		return
	}
	n, cells := 0, 0
	for ; n < len(segments) && cells+segments[n].cells <= maxCanopyCells; n++ {
		cells += segments[n].cells
	}
	if n < 2 || c.spent.Add(int64(work)) < int64(cellCost*cells) || c.building.Swap(true) {
		return
	}
	members := slices.Clone(segments[:n])
	cpu.Background(func() {
		defer c.building.Store(false)
		defer c.spent.Store(0)
		if old := c.tree.Load(); old == nil || !slices.EqualFunc(old.serials(), members, func(serial uint64, t *Tree) bool { return serial == t.serial }) {
			_ = fault.Guard(func() error { // Queries are right without it.
				c.tree.Store(x.join(members))
				return nil
			})
		}
	})
}

// serials names the trees whose cells t has, with zero for any that it has lost.
func (t *Tree) serials() []uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	serials := make([]uint64, len(t.plots))
	for i := range t.plots {
		if !t.plots[i].lost {
			serials[i] = t.plots[i].tree
		}
	}
	return serials
}

// join returns a tree of the cells of others. It reads no file, so their segments need not stay open.
func (x *Index) join(members []*Tree) *Tree {
	all := records{codes: make([][]uint32, len(x.Keys)), states: make([]vector.Vector, x.offsets[len(x.Calls)])}
	for k := range x.Keys {
		coder := newCoder()
		for _, m := range members {
			joined := make([]uint32, len(m.values[k]))
			for code, v := range m.values[k] {
				joined[code] = coder.code(v)
			}
			for _, code := range m.codes[k][:m.cells] {
				all.codes[k] = append(all.codes[k], joined[code])
			}
		}
		all.values = append(all.values, coder.values)
	}
	var plots []plot
	var stale []bool
	for _, m := range members {
		func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			p, cells := m.plots[0], vector.Sequence(nil, 0, m.cells)
			p.base = uint32(len(stale))
			plots, stale = append(plots, p), append(stale, m.stale[:m.cells]...)
			for i := range all.states {
				extend(&all.states[i], &m.states[i], cells)
			}
		}()
	}
	order, _ := all.arrange(all.codes, len(stale))
	t := x.grow(all, order)
	t.plots = plots
	copy(t.stale, stale)
	return t
}

// takeCanopy puts the index's canopy in place of the trees that it covers.
func (r *Reader) takeCanopy() {
	t := r.index.canopy.tree.Load()
	if t == nil {
		return
	}
	serials, start := t.serials(), len(r.grounds)
	r.grounds = append(r.grounds, make([]ground, len(serials))...)
	grounds, plot := r.grounds[start:], 0
	before := len(r.trees)
	r.trees = slices.DeleteFunc(r.trees, func(o opened) bool {
		if !o.alone {
			return false
		}
		if plot >= len(serials) || serials[plot] != o.tree.serial { // They mostly come in order.
			next := slices.Index(serials, o.tree.serial)
			if next < 0 {
				return false
			}
			plot = next
		}
		grounds[plot] = o.grounds[0]
		plot++
		return true
	})
	if len(r.trees) < before {
		r.trees = append(r.trees, opened{tree: t, grounds: grounds})
	} else {
		r.index.canopy.tree.CompareAndSwap(t, nil)
	}
}
