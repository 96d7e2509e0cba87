package exec

import (
	"math"
	"math/bits"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// Ints are ranked by a bitmap if it needs no more than so many bits for each, or is small anyway.
	denseBitsPerKey = 512
	denseBits       = 1 << 14
	// maxDenseBits bounds the bitmaps of few keys for their size: larger ones may have only sparseBitsPerKey.
	maxDenseBits     = 1 << 25
	sparseBitsPerKey = 64
)

// intSet has a bit for each of some ints' distance from lo, wrapped to the bitmap's length.
type intSet struct {
	lo, hi int64
	bitmap []uint64
}

// fill makes a bitmap with bits up to top, and sets those of the ints, which lie within s's bounds.
func (s *intSet) fill(ints []int64, top uint64) {
	bitmap, lo := kernel.NewMembers(top), s.lo
	mask := uint64(len(bitmap) - 1)
	for _, w := range ints {
		at := uint64(w - lo)
		bitmap[at/64&mask] |= 1 << (at % 64)
	}
	s.bitmap = bitmap
}

// eachRun visits the runs of ints without a gap, in order. The bitmap must not wrap.
func (s *intSet) eachRun(visit func(lo, hi int64)) {
	var first int64
	var inside uint64 // 1 if the bit before is set.
	for i, word := range s.bitmap[:uint64(s.hi-s.lo)/64+1] {
		for edges := word ^ (word<<1 | inside); edges != 0; edges &= edges - 1 {
			if at := s.lo + int64(64*i+bits.TrailingZeros64(edges)); word&edges&-edges != 0 {
				first = at
			} else {
				visit(first, at-1)
			}
		}
		inside = word >> 63
	}
	if inside != 0 {
		visit(first, s.hi)
	}
}

// ranking numbers ints that lie close together, in their order. Nothing is hashed, and at a bit and a half for each int
// in the range it stays in the cache where a table would not. The bitmap does not wrap.
type ranking struct {
	intSet
	before []uint32 // For each word of the bitmap, the bits set in those before it.
	count  int
	runs   int // Without a gap.
}

// rankingBytes returns the most that a ranking of n ints between two bounds takes, and whether they are dense enough for one.
func rankingBytes(n int, lo, hi int64) (bytes int, dense bool) {
	top, most := uint64(hi-lo), max(denseBits, min(denseBitsPerKey*n, maxDenseBits), sparseBitsPerKey*n)
	return int(top / 3), n > 0 && top < uint64(min(most, math.MaxInt32))
}

// newRanking takes some dense ints and their bounds.
func newRanking(ints []int64, lo, hi int64) *ranking {
	r, top := &ranking{intSet: intSet{lo: lo, hi: hi}}, uint64(hi-lo)
	r.fill(ints, top)
	r.before = make([]uint32, top/64+1)
	count, runs, last := 0, 0, uint64(0)
	for i, word := range r.bitmap[:len(r.before)] {
		r.before[i] = uint32(count)
		count, runs, last = count+bits.OnesCount64(word), runs+bits.OnesCount64(word&^(word<<1|last>>63)), word
	}
	r.count, r.runs = count, runs
	return r
}

// rank sets each int's number, or [group.Missing].
func (r *ranking) rank(ranks []uint32, ints []int64) {
	ranks = ranks[:len(ints)]
	lo := r.lo
	if outside := uint32(r.count); r.runs == 1 {
		if kernel.Narrow(ranks, ints, lo, outside); kernel.Max32(ranks) == outside {
			for i, rank := range ranks {
				ranks[i] = rank | uint32(int32(outside-1-rank)>>31)
			}
		}
		return
	}
	before := r.before
	bitmap := r.bitmap[:len(before)]
	for i, w := range ints {
		rank, at := uint32(group.Missing), uint64(w-lo)
		if at/64 < uint64(len(before)) {
			word := bitmap[at/64] << (^at % 64) // The int's own bit is now the highest, above those before it.
			rank = (before[at/64] + uint32(bits.OnesCount64(word)) - 1) | ^uint32(int64(word)>>63)
		}
		ranks[i] = rank
	}
}

// list returns the ints.
func (r *ranking) list() *vector.Vector {
	ints := make([]int64, 0, r.count)
	r.eachRun(func(lo, hi int64) {
		for i := range hi - lo + 1 {
			ints = append(ints, lo+i)
		}
	})
	return &vector.Vector{N: r.count, Kind: value.Int, Words: ints}
}
