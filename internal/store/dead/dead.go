// Package dead tracks which rows of a segment or tail were replaced or deleted.
//
// One goroutine, the shard's writer, builds the next [Set]; any number of queries read published ones without locking.
// A Set never changes. Adding rows copies only the pages they touch, so a commit does not cost a whole bitmap.
package dead

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/vector"
)

// A page has a bit for each row of one batch.
type page [vector.Size / 64]uint64

// Set is an immutable set of row numbers. A nil *Set is empty, and every method accepts it.
type Set struct {
	pages []*page // Nil where no row is dead.
	count int
}

// Count returns the number of dead rows.
func (s *Set) Count() int {
	if s == nil {
		return 0
	}
	return s.count
}

// Has reports whether row is dead.
func (s *Set) Has(row uint32) bool {
	p := s.page(int(row / vector.Size))
	return p != nil && p[row%vector.Size/64]>>(row%64)&1 != 0
}

// Page returns a bit for each of the [vector.Size] rows from i*vector.Size, or nil if none of them is dead. The caller
// must not change it.
func (s *Set) Page(i int) []uint64 {
	if p := s.page(i); p != nil {
		return p[:]
	}
	return nil
}

func (s *Set) page(i int) *page {
	if s == nil || i >= len(s.pages) {
		return nil
	}
	return s.pages[i]
}

// With returns the union of s and rows, which may repeat and come in any order.
func (s *Set) With(rows []uint32) *Set {
	if len(rows) == 0 {
		return s
	}
	if s == nil {
		s = &Set{}
	}
	n := len(s.pages)
	for _, row := range rows {
		n = max(n, int(row/vector.Size)+1)
	}
	next := &Set{pages: make([]*page, n), count: s.count}
	copy(next.pages, s.pages)
	for _, row := range rows {
		i := int(row / vector.Size)
		p := next.pages[i]
		if shared := s.page(i); p == shared {
			p = new(page)
			if shared != nil {
				*p = *shared
			}
			next.pages[i] = p
		}
		word := &p[row%vector.Size/64]
		next.count += int(^*word >> (row % 64) & 1)
		*word |= 1 << (row % 64)
	}
	return next
}

// Since yields, in order, the rows of s that are not in earlier. With a nil argument that is every row of s.
func (s *Set) Since(earlier *Set) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if s == nil {
			return
		}
		for i, p := range s.pages {
			before := earlier.page(i)
			if p == nil || p == before {
				continue
			}
			for w, word := range p {
				if before != nil {
					word &^= before[w]
				}
				for ; word != 0; word &= word - 1 {
					if !yield(uint32(i*vector.Size + w*64 + bits.TrailingZeros64(word))) {
						return
					}
				}
			}
		}
	}
}

// Live returns, in order, the rows below n that are not dead. The result is never nil.
func (s *Set) Live(n int) []uint32 {
	rows := make([]uint32, 0, max(n-s.Count(), 0))
	for row := range uint32(n) {
		if !s.Has(row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// All returns the set of the rows below n.
func All(n int) *Set {
	full, last := new(page), new(page)
	for w := range full {
		full[w] = ^uint64(0)
	}
	s := &Set{pages: slices.Repeat([]*page{full}, n/vector.Size), count: n}
	if rest := n % vector.Size; rest > 0 {
		copy(last[:rest/64], full[:])
		last[rest/64] = 1<<(rest%64) - 1
		s.pages = append(s.pages, last)
	}
	return s
}
