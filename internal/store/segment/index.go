package segment

import (
	"math"
	"slices"
	"sort"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// index is the inverted and range index of one column: its positions in the order of their values. A value's rank is
// its place in that order, so any range of values is a range of ranks, whose size is known before a row is read.
type index struct {
	// Top is the greatest code. A column's codes are its Dictionary, or else its Numbers.
	Top uint64 `json:"top"`
	// Zones is the least and greatest code of each run of [vector.Size] positions.
	Zones part `json:"zones,omitzero"`
	// Counts, where codes are dense, is the first rank of each code and then the number of values.
	Counts *packed `json:"counts,omitzero"`
	// Steps take the place of Counts where codes are sparse, unless the column is in order.
	Steps *steps `json:"steps,omitzero"`
	// Order is the position of each rank, or nil if they are the same.
	Order *packed `json:"order,omitzero"`
	// Common are the ranks that Order leaves out: values so frequent that scanning the codes is as quick.
	Common [][2]int `json:"common,omitzero"`

	// Samples, in the summary, and then Fences narrow a search among texts: by entry, or else by rank.
	Samples *fences `json:"samples,omitzero"`
	Fences  *fences `json:"fences,omitzero"`

	// Examples are the starts of a few texts, which tell from the footer what the column holds.
	Examples [][]byte `json:"examples,omitzero"`
	// Sketch estimates the distinct values, and merges with those of other segments.
	Sketch part `json:"sketch,omitzero"`
}

// steps cut the ranks of sparse codes into runs, each of one code or of at most stepRanks ranks. So a search reads the
// column, where neighbours in rank are far apart, for few values or none.
type steps struct {
	Count int    `json:"count"`
	Codes packed `json:"codes"` // The first of each step.
	Ranks packed `json:"ranks"` // Twice the first of each, plus one if it has several codes; then twice their number.
}

const (
	// commonShare is the part of a column, one in so many, from which a value is left out of Order.
	commonShare = 32
	// minCommon keeps small segments wholly listed.
	minCommon = 256

	stepRanks = 16
)

func isCommon(count, of int) bool { return count >= max(of/commonShare, minCommon) }

// codes returns the column's order-preserving codes, or nil if it has none.
func (c *column) codes() *packed {
	switch {
	case c.Dictionary != nil:
		return c.Dictionary
	case c.Numbers != nil:
		return &c.Numbers.Codes
	}
	return nil
}

// writeIndex indexes a column by its codes. Unless they are a dictionary's or [counted], sortCodes has just sorted them.
func writeIndex[T uint32 | uint64](e *encoder, c *column, codes []T, top uint64) {
	x := &index{Top: top}
	c.Index = x
	var zones []uint64
	for block := range slices.Chunk(codes, vector.Size) {
		lo, hi := boundsOf(block, top)
		zones = append(zones, lo, hi)
	}
	e.putInSummary(&x.Zones, kernel.Bytes(zones))

	if c.Unlisted {
		return
	}
	var order []uint32
	n, sorted := len(codes), slices.IsSorted(codes)
	switch {
	case c.Dictionary != nil || counted(top, n):
		counts := vector.Zeroed(e.starts, int(top)+2)
		countCodes(e, counts[1:], codes)
		for code := range top + 1 {
			counts[code+1] += counts[code]
		}
		e.starts, x.Counts = counts, new(packed)
		if c.Dictionary != nil {
			e.packCounts(x.Counts, counts)
		} else {
			packAscending(e, n, x.Counts, &e.sizes.Index, counts, markStride)
		}
		if !sorted {
			order = listRare(e, x, codes, counts)
		}
	case sorted:
		mark(e, c.codes(), codes, markStride)
	default:
		order = e.writeSteps(x)
	}
	if !sorted {
		x.Order = e.packOrder(order, n)
	}
}

// listRare notes the common values in x, and returns the positions of the others in order. It overwrites counts.
func listRare[T uint32 | uint64](e *encoder, x *index, codes []T, counts []uint32) []uint32 {
	// Each code gets a cursor. Those of common values lie past the others, where what they write is cut off.
	n, listed, last := len(codes), 0, len(codes)
	for code := range len(counts) - 1 {
		if lo, hi := int(counts[code]), int(counts[code+1]); isCommon(hi-lo, n) {
			last -= hi - lo
			x.Common, counts[code] = append(x.Common, [2]int{lo, hi}), uint32(last)
		} else {
			counts[code], listed = uint32(listed), listed+hi-lo
		}
	}
	e.order = vector.Resize(e.order, n)
	if listed > 0 {
		distribute(e, codes, counts, listed)
	}
	return e.order[:listed]
}

// writeSteps is listRare for the codes that sortCodes has sorted, and stores their steps.
func (e *encoder) writeSteps(x *index) []uint32 {
	keys, n := e.keys, len(e.keys)
	codes, ranks := make([]uint64, 0, 2*n/stepRanks+1), e.starts[:0] // Any two steps have more than stepRanks.
	for from, to := 0, 0; from < n; from = to {
		several := uint32(0)
		if to = min(from+stepRanks, n); to < n && keys[to] == keys[from] {
			if to = gallop(to, n, func(i int) bool { return keys[i] != keys[from] }); isCommon(to-from, n) {
				x.Common = append(x.Common, [2]int{from, to})
			}
		} else {
			for to < n && keys[to] == keys[to-1] {
				to--
			}
			if keys[to-1] != keys[from] {
				several = 1
			}
		}
		codes, ranks = append(codes, keys[from]), append(ranks, uint32(2*from)+several)
	}
	e.starts, x.Steps = append(ranks, uint32(2*n)), &steps{Count: len(codes)}
	packAscending(e, n, &x.Steps.Codes, &e.sizes.Index, codes, markStride)
	packAscending(e, n, &x.Steps.Ranks, &e.sizes.Index, e.starts, markStride)
	order := e.order
	for _, common := range slices.Backward(x.Common) {
		order = append(order[:common[0]], order[common[1]:]...)
	}
	return order
}

// gallop is a search for an item that is probably close to lo.
func gallop(lo, n int, passes func(i int) bool) int {
	step := 1
	for lo+step <= n && !passes(lo+step-1) {
		lo, step = lo+step, 2*step
	}
	return lo + sort.Search(min(step-1, n-lo), func(i int) bool { return passes(lo + i) })
}

// position returns where the value of a rank lies, which must not be common.
func (x *index) position(rank int) int {
	if x.Order == nil {
		return rank
	}
	return int(x.Order.at(x.listedBefore(rank)))
}

// ranksOf returns the ranks of the codes from lo to hi.
func (c *column) ranksOf(lo, hi uint64) (from, to int) {
	x, n := c.Index, c.Present.Count
	if c.distant() {
		c.requestCodes(lo, hi)
	}
	switch {
	case x.Counts != nil:
		from, to = int(x.Counts.at(int(lo))), int(x.Counts.at(int(hi)+1))
	case x.Steps == nil:
		if from, to = c.codes().search(n, lo), n; hi < x.Top {
			to = c.codes().search(n, hi+1)
		}
	default:
		first, past := x.Steps.around(lo), Slots{First: n}
		if hi < x.Top {
			past = x.Steps.around(hi + 1)
		}
		if c.distant() {
			c.requestRanks(first.First, past.First+past.N)
			c.requestValues(first, past)
		}
		from, to = c.rankAmong(first, lo), c.rankAmong(past, hi+1)
	}
	if c.distant() {
		c.requestRanks(from, to)
	}
	return from, to
}

// around returns some ranks before which all codes are below the given one, and after which none is.
func (s *steps) around(code uint64) Slots {
	i := s.Codes.search(s.Count, code)
	next := int(s.Ranks.at(i) / 2)
	if i > 0 && (i == s.Count || s.Codes.at(i) != code) {
		if before := int(s.Ranks.at(i - 1)); before%2 == 1 {
			return Slots{First: before/2 + 1, N: next - before/2 - 1}
		}
	}
	return Slots{First: next}
}

// rankAmong returns the first of a run of ranks whose code reaches the given one, or the rank after them.
func (c *column) rankAmong(ranks Slots, code uint64) int {
	codes := c.codes()
	return ranks.First + sort.Search(ranks.N, func(i int) bool { return codes.at(c.Index.position(ranks.First+i)) >= code })
}

// codeAt returns the code of a rank.
func (c *column) codeAt(rank int) uint64 {
	x := c.Index
	if x.Counts != nil {
		return uint64(x.Counts.search(int(x.Top)+2, uint64(rank+1)) - 1)
	}
	if s := x.Steps; s != nil {
		if i := s.Ranks.search(s.Count+1, uint64(2*rank+2)) - 1; s.Ranks.at(i)%2 == 0 {
			return s.Codes.at(i)
		}
	}
	return c.codes().at(x.position(rank))
}

// listedBefore returns how many of the ranks before one are in Order.
func (x *index) listedBefore(rank int) int {
	listed := rank
	for _, common := range x.Common {
		listed -= max(min(common[1], rank)-common[0], 0)
	}
	return listed
}

// lists reports whether Order has all the ranks from one up to another.
func (x *index) lists(from, to int) bool { return x.listedBefore(to)-x.listedBefore(from) == to-from }

// zone returns bounds on the codes at a run of positions.
func (x *index) zone(positions Slots) (lo, hi uint64) {
	x.Zones.needAll()
	zones := kernel.View[uint64](x.Zones.data)
	lo = math.MaxUint64
	for z := positions.First / vector.Size; z*vector.Size < positions.First+positions.N; z++ {
		lo, hi = min(lo, zones[2*z]), max(hi, zones[2*z+1])
	}
	return lo, hi
}
