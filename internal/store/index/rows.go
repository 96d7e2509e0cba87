package index

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

// Rows is a set of a part's rows: a bit for each if Bits is set, and else those in List, which ascend.
type Rows struct {
	List []uint32
	Bits []uint64
}

// NewBits returns an empty bitmap for a part of so many rows. It is a whole number of batches long.
func NewBits(rows int) []uint64 {
	return make([]uint64, (rows+vector.Size-1)/vector.Size*(vector.Size/64))
}

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.List) + kernel.Count(r.Bits) }

// Has reports whether the set holds a row.
func (r Rows) Has(row uint32) bool {
	if r.Bits != nil {
		return r.Bits[row/64]>>(row%64)&1 != 0
	}
	_, ok := slices.BinarySearch(r.List, row)
	return ok
}

// Listed returns the rows in order. The caller must not change them.
func (r Rows) Listed() []uint32 {
	if r.Bits == nil {
		return r.List
	}
	list := make([]uint32, r.Len()+vector.Size)
	n := 0
	for w := 0; w < len(r.Bits); w += vector.Size / 64 {
		n += kernel.Select(list[n:], r.Bits[w:w+vector.Size/64], uint32(w*64))
	}
	return list[:n]
}

// AddTo sets the rows' bits.
func (r Rows) AddTo(bits []uint64) {
	if r.Bits != nil {
		kernel.Or(bits, r.Bits)
	}
	for _, row := range r.List {
		bits[row/64] |= 1 << (row % 64)
	}
}

// And returns the rows that are in both sets. It may change r.
func (r Rows) And(other Rows) Rows {
	switch {
	case r.Bits == nil:
		return Rows{List: slices.DeleteFunc(r.List, func(row uint32) bool { return !other.Has(row) })}
	case other.Bits == nil:
		return Rows{List: slices.Clone(other.List)}.And(r)
	}
	kernel.And(r.Bits, other.Bits)
	return r
}

// AndNot returns the rows of r that are not in the other set. It may change r.
func (r Rows) AndNot(other Rows) Rows {
	if r.Bits == nil {
		return Rows{List: slices.DeleteFunc(r.List, other.Has)}
	}
	if other.Bits != nil {
		kernel.AndNot(r.Bits, other.Bits)
	}
	for _, row := range other.List {
		r.Bits[row/64] &^= 1 << (row % 64)
	}
	return r
}

// Or returns the rows that are in either set, of a part of so many rows. It may change r.
func (r Rows) Or(other Rows, rows int) Rows {
	if r.Bits == nil && other.Bits == nil && len(r.List)+len(other.List) <= rows/1024 {
		list := append(r.List, other.List...)
		slices.Sort(list)
		return Rows{List: slices.Compact(list)}
	}
	if r.Bits == nil {
		list := r
		r = Rows{Bits: NewBits(rows)}
		list.AddTo(r.Bits)
	}
	other.AddTo(r.Bits)
	return r
}

// Keep returns those of at most a batch of ascending rows that are in the set, kept in buf.
func (r Rows) Keep(rows segment.Slots, buf *[]uint32) segment.Slots {
	kept, n := vector.Resize(*buf, vector.Size), 0
	switch *buf = kept; {
	case rows.N == 0:
	case r.Bits != nil && rows.At == nil && rows.First%vector.Size == 0:
		n = kernel.Select(kept, r.Bits[rows.First/64:][:vector.Size/64], uint32(rows.First))
		for n > 0 && int(kept[n-1]) >= rows.First+rows.N {
			n--
		}
	case r.Bits != nil:
		for i := range rows.N {
			row := rows.Get(i)
			kept[n] = row
			n += int(r.Bits[row/64] >> (row % 64) & 1)
		}
	default:
		at, _ := slices.BinarySearch(r.List, rows.Get(0))
		for i := 0; i < rows.N && at < len(r.List); {
			switch row := rows.Get(i); {
			case row < r.List[at]:
				i++
			case row > r.List[at]:
				at++
			default:
				kept[n], n, i = row, n+1, i+1
			}
		}
	}
	return segment.Slots{N: n, At: kept[:n]}
}
