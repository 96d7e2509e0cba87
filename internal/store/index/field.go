package index

import (
	"container/heap"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// EachValue calls take with every value at the index's path that is not null. It is valid only during the call.
func (b *Build) EachValue(take func(row uint32, v value.Value)) error {
	const batch = 256
	var values vector.Vector
	for first := 0; first < b.Table.Rows(); first += batch {
		if err := b.Pace(); err != nil {
			return err
		}
		b.Table.Documents(segment.Slots{First: first, N: min(batch, b.Table.Rows()-first)}).Read(b.Path, false, nil, &values)
		for i := range values.N {
			if v := values.Value(i); !v.IsNull() {
				take(uint32(first+i), v)
			}
		}
	}
	return nil
}

// Pieces is rows of a part in any order, perhaps repeated, that still lie in an index.
type Pieces struct {
	all   [][]uint32
	count int
}

// Add adds some rows, which it does not change.
func (p *Pieces) Add(rows []uint32) { p.all, p.count = append(p.all, rows), p.count+len(rows) }

// Hits returns the rows as found by an index of a part.
func (p *Pieces) Hits(part Part, x *Index, exact bool) Hits {
	return Hits{Index: x, Count: p.count, Exact: exact, Rows: func() (Rows, error) {
		if p.count <= part.Table.Rows()/1024 {
			return Rows{List: slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.all...))))}, nil
		}
		bits := NewBits(part.Table.Rows())
		for _, rows := range p.all {
			Rows{List: rows}.AddTo(bits)
		}
		return Rows{Bits: bits}, nil
	}}
}

// Allows reports whether a ranker may choose a row of a part.
func (w *Wanted) Allows(p *Part, row uint32) bool {
	if w.Allowed != nil {
		return w.Allowed[row/64]>>(row%64)&1 != 0
	}
	return !p.Dead.Has(row)
}

// Cutoff is the k-th least cost that a ranker has met in any part. The zero Cutoff is ready, and safe for concurrent use.
type Cutoff struct {
	worst atomic.Uint64 // Its bits, XOR those of infinity.
	mu    sync.Mutex
	least costs
}

// Worst returns the greatest cost that can be among the first k, which is infinite until so many are known. It allows
// for a function's last rounding, which can make unequal costs tie.
func (c *Cutoff) Worst() float64 {
	worst := math.Float64frombits(c.worst.Load() ^ math.Float64bits(math.Inf(1)))
	return worst + 1e-12*math.Abs(worst)
}

// Reached reports whether k costs are known.
func (c *Cutoff) Reached() bool { return c.worst.Load() != 0 }

// Admit notes the cost of a row, which must not be noted again, and reports whether it may be among the first k.
func (c *Cutoff) Admit(cost float64, k int) bool {
	if cost > c.Worst() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.least) < k {
		heap.Push(&c.least, cost)
	} else if cost < c.least[0] {
		c.least[0] = cost
		heap.Fix(&c.least, 0)
	}
	if len(c.least) == k {
		c.worst.Store(math.Float64bits(c.least[0]) ^ math.Float64bits(math.Inf(1)))
	}
	return true
}

// Costed is a row with its cost.
type Costed struct {
	Cost float64
	Row  uint32
}

// Best ends [Ranker.Best]. It returns the admitted rows that are still among the first, and the odd ones that are allowed.
func (c *Cutoff) Best(p *Part, want *Wanted, admitted []Costed, odd []uint32) (rows []uint32, ok bool, _ error) {
	if !c.Reached() {
		return nil, false, nil
	}
	for _, a := range admitted {
		if a.Cost <= c.Worst() {
			rows = append(rows, a.Row)
		}
	}
	for some := range slices.Chunk(odd, vector.Size) {
		some = slices.DeleteFunc(slices.Clone(some), func(row uint32) bool { return !want.Allows(p, row) })
		if want.Sift != nil {
			some = want.Sift(some)
		}
		rows = append(rows, some...)
	}
	return rows, true, nil
}

// costs is a heap with the greatest on top.
type costs []float64

func (c costs) Len() int           { return len(c) }
func (c costs) Less(i, j int) bool { return c[i] > c[j] }
func (c costs) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *costs) Push(x any)        { *c = append(*c, x.(float64)) }
func (c *costs) Pop() any          { panic("the costs never shrink") }
