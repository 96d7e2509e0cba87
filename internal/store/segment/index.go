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
// The values themselves are not repeated here; a search reads them from the column.
type index struct {
	// Top is the greatest code. A column's codes are its Dictionary, or else its Numbers.
	Top uint64 `json:"top"`
	// Zones is the least and greatest code of each run of [vector.Size] positions.
	Zones part `json:"zones,omitzero"`
	// Counts, where codes are dense, is the first rank of each code and then the number of values.
	Counts *packed `json:"counts,omitzero"`
	// Order is the position of each rank, or nil if they are the same.
	Order *packed `json:"order,omitzero"`
	// Common are the ranks that Order leaves out: values so frequent that scanning the codes is as quick.
	Common [][2]int `json:"common,omitzero"`

	// Samples at even steps bound a search before it reads any page: numbers or texts, by entry or else by rank.
	CodeSamples []uint64 `json:"code_samples,omitzero"`
	TextSamples [][]byte `json:"text_samples,omitzero"`

	// Sketch estimates the distinct values, and merges with those of other segments.
	Sketch part `json:"sketch,omitzero"`
}

const (
	// commonShare is the part of a column, one in so many, from which a value is left out of Order.
	commonShare = 32
	// minCommon keeps small segments wholly listed.
	minCommon = 256

	samples          = 64
	minSampled       = 128 * samples
	maxSampledLength = 256
)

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
		lo, hi := block[0], block[0]
		for _, code := range block {
			lo, hi = min(lo, code), max(hi, code)
		}
		zones = append(zones, uint64(lo), uint64(hi))
	}
	e.putInSummary(&x.Zones, bytesOf(zones))

	if c.Unlisted {
		return
	}
	n, order, sorted := len(codes), e.order, slices.IsSorted(codes)
	if c.Dictionary != nil || counted(top, n) {
		counts := vector.Zeroed(e.starts, int(top)+2)
		for _, code := range codes {
			counts[code+1]++
		}
		for code := range top + 1 {
			counts[code+1] += counts[code]
		}
		e.starts, x.Counts = counts, pack(e, &e.sizes.Index, counts, widthOf(uint64(n)))
		if !sorted {
			order = listRare(e, x, codes, counts)
		}
	} else if n >= minSampled {
		for i := range samples {
			x.CodeSamples = append(x.CodeSamples, e.keys[i*n/samples])
		}
	}
	if !sorted {
		x.Order = pack(e, &e.sizes.Index, order, widthOf(uint64(n-1)))
	}
}

// listRare notes the common values in x, and returns the positions of the others in order. It overwrites counts.
func listRare[T uint32 | uint64](e *encoder, x *index, codes []T, counts []uint32) []uint32 {
	// Each code gets a cursor. Those of common values lie past the others, where what they write is cut off.
	n, listed, last := len(codes), 0, len(codes)
	for code := range len(counts) - 1 {
		if lo, hi := int(counts[code]), int(counts[code+1]); hi-lo >= max(n/commonShare, minCommon) {
			last -= hi - lo
			x.Common, counts[code] = append(x.Common, [2]int{lo, hi}), uint32(last)
		} else {
			counts[code], listed = uint32(listed), listed+hi-lo
		}
	}
	e.order = vector.Resize(e.order, n)
	if order := e.order; listed > 0 {
		for position, code := range codes {
			order[counts[code]] = uint32(position)
			counts[code]++
		}
	}
	return e.order[:listed]
}

// writeTextIndex indexes a column of texts that has no dictionary.
func (e *encoder) writeTextIndex(c *column, texts []string) {
	if c.Index = new(index); c.Unlisted {
		return
	}
	e.order = vector.Sequence(e.order, 0, len(texts))
	if !slices.IsSorted(texts) {
		kernel.SortStrings(e.order, func(i uint32) string { return texts[i] }, &e.sort)
		c.Index.Order = pack(e, &e.sizes.Index, e.order, widthOf(uint64(len(texts)-1)))
	}
	c.Index.TextSamples = sampleTexts(len(texts), func(i int) string { return texts[e.order[i]] })
}

func sampleTexts(n int, text func(int) string) (sampled [][]byte) {
	if n < minSampled {
		return nil
	}
	for i := range samples {
		s := text(i * n / samples)
		if len(s) > maxSampledLength {
			return nil
		}
		sampled = append(sampled, []byte(s))
	}
	return sampled
}

// search returns the first of n ordered items that passes, or n. It asks about the count samples first.
func (c *column) search(n, count int, samplePasses, passes func(i int) bool) int {
	lo, hi := 0, n
	if count > 0 {
		s := sort.Search(count, samplePasses)
		if s == 0 {
			return 0
		}
		lo, hi = (s-1)*n/count+1, s*n/count
	}
	c.requestRanks(lo, hi)
	return lo + sort.Search(hi-lo, func(i int) bool { return passes(lo + i) })
}

// gallop is a search for an item that is probably close to lo.
func gallop(lo, n int, passes func(i int) bool) int {
	step := 1
	for lo+step <= n && !passes(lo+step-1) {
		lo, step = lo+step, 2*step
	}
	return lo + sort.Search(min(step-1, n-lo), func(i int) bool { return passes(lo + i) })
}

// searchCodes returns the first code up to top that passes, and false if none does.
func searchCodes(top uint64, passes func(code uint64) bool) (uint64, bool) {
	if !passes(top) {
		return 0, false
	}
	lo, hi := uint64(0), top
	for lo < hi {
		if mid := lo + (hi-lo)/2; passes(mid) {
			hi = mid
		} else {
			lo = mid + 1
		}
	}
	return lo, true
}

// position returns where the value of a rank lies. The index must have no Common ranks.
func (x *index) position(rank int) int {
	if x.Order == nil {
		return rank
	}
	return int(x.Order.at(rank))
}

// ranksOf returns the ranks of the codes from lo to hi.
func (c *column) ranksOf(lo, hi uint64) (from, to int) {
	x, codes, n := c.Index, c.codes(), c.Present.Count
	if x.Counts != nil {
		x.Counts.request(Slots{First: int(hi), N: 2}, 0)
		x.Counts.request(Slots{First: int(lo), N: 1}, 0)
		return int(x.Counts.at(int(lo))), int(x.Counts.at(int(hi) + 1))
	}
	first := func(passes func(code uint64) bool) int {
		return c.search(n, len(x.CodeSamples),
			func(i int) bool { return passes(x.CodeSamples[i]) },
			func(rank int) bool { return passes(codes.at(x.position(rank))) })
	}
	if x.Order != nil && x.Order.Bits.distant() && len(x.CodeSamples) > 0 && hi < x.Top { // For the second search.
		s, step := sort.Search(len(x.CodeSamples), func(i int) bool { return x.CodeSamples[i] > hi }), n/len(x.CodeSamples)
		x.Order.request(Slots{First: max(s-1, 0) * step, N: step + samples}, 0)
	}
	if lo > 0 {
		from = first(func(code uint64) bool { return code >= lo })
	}
	switch hi {
	case x.Top:
		return from, n
	case lo:
		return from, gallop(from, n, func(rank int) bool { return codes.at(x.position(rank)) > hi })
	}
	return from, first(func(code uint64) bool { return code > hi })
}

// codeAt returns the code of a rank.
func (c *column) codeAt(rank int) uint64 {
	x := c.Index
	if x.Counts == nil {
		return c.codes().at(x.position(rank))
	}
	code, _ := searchCodes(x.Top, func(code uint64) bool { return int(x.Counts.at(int(code)+1)) > rank })
	return code
}

// listing returns where in Order the given ranks start, and false if it lacks some of them.
func (x *index) listing(from, to int) (first int, ok bool) {
	first = from
	for _, common := range x.Common {
		if common[1] <= from {
			first -= common[1] - common[0]
		} else if common[0] < to {
			return 0, false
		}
	}
	return first, true
}

// zone returns bounds on the codes at a run of positions.
func (x *index) zone(positions Slots) (lo, hi uint64) {
	x.Zones.needAll()
	zones := view[uint64](x.Zones.data)
	lo = math.MaxUint64
	for z := positions.First / vector.Size; z*vector.Size < positions.First+positions.N; z++ {
		lo, hi = min(lo, zones[2*z]), max(hi, zones[2*z+1])
	}
	return lo, hi
}
