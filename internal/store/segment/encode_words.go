package segment

import (
	"math"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// maxCounted is the most codes of a number column for which the index keeps a count each.
const maxCounted = 1 << 16

// writeWords stores and indexes a column of words, which it overwrites.
func (e *encoder) writeWords(c *column, words []int64) {
	c.Numbers = new(numbers)
	if c.Kind == value.Float {
		c.Numbers.Divisor = floatsToIntegers(words)
	}
	lo, hi := kernel.MinMaxInt64(words)
	step := commonStep(words, lo)
	c.Numbers.Base, c.Numbers.Step = lo, int64(step)
	codes := kernel.View[uint64](kernel.Bytes(words))
	for i := range codes {
		codes[i] -= uint64(lo)
	}
	if step > 1 {
		for i := range codes {
			codes[i] /= step
		}
	}
	top := uint64(hi-lo) / step

	// Dense codes are counted, which is several times quicker than sorting them.
	var entries []uint64
	dense, distinct := counted(top, len(codes)), 1
	if dense {
		entries = e.numberCodes(codes, top)
		distinct = len(entries)
	} else {
		e.sortCodes(codes)
		for i, key := range e.keys[1:] {
			if key != e.keys[i] {
				distinct++
			}
		}
		entries = e.keys
	}
	if !dictionaryPays(len(codes), distinct, top) {
		packCodes(e, 0, &c.Numbers.Codes, &e.sizes.Columns, codes, top)
		writeIndex(e, c, codes, top)
		e.writeNumberSketch(c, entries)
		return
	}

	if dense {
		for i, code := range codes {
			codes[i] = uint64(e.table[code])
		}
	} else {
		entries = make([]uint64, 0, distinct)
		for i, key := range e.keys {
			if i == 0 || key != entries[len(entries)-1] {
				entries = append(entries, key)
			}
			codes[e.order[i]] = uint64(len(entries) - 1)
		}
	}
	c.Numbers.Top, c.Numbers.Codes.Width = top, widthOf(top)
	packPlain(e, len(codes), &c.Numbers.Codes, &e.sizes.Columns, entries) // They are read in no order.
	mark(e, &c.Numbers.Codes, entries, markStride)
	c.Dictionary, c.Entries = new(packed), distinct
	packCodes(e, 0, c.Dictionary, &e.sizes.Columns, codes, uint64(distinct-1))
	writeIndex(e, c, codes, uint64(distinct-1))
	e.writeNumberSketch(c, entries)
}

// dictionaryPays reports whether n codes up to top are so much smaller with a dictionary as to be worth a look-up each.
func dictionaryPays(n, distinct int, top uint64) bool {
	width, least := int(codeWidth(top)), 6
	if distinct <= fewEntries {
		least = 4
	} else if distinct > maxCounted { // Its entries crowd the cache.
		least = 20
	}
	return n*(width-int(codeWidth(uint64(distinct-1))))-distinct*width >= least*n
}

// counted reports whether n codes up to top are dense enough for the index to keep a count of each.
func counted(top uint64, n int) bool { return top < uint64(min(maxCounted, n/4)) }

// numberCodes returns the distinct codes in order, and leaves each one's place among them in e.table.
func (e *encoder) numberCodes(codes []uint64, top uint64) (distinct []uint64) {
	table := vector.Zeroed(e.table, int(top)+1)
	for _, code := range codes {
		table[code] = 1
	}
	for code, used := range table {
		if used != 0 {
			table[code], distinct = uint32(len(distinct)), append(distinct, uint64(code))
		}
	}
	e.table = table
	return distinct
}

// sortCodes leaves the codes in order in e.keys, and their positions in e.order.
func (e *encoder) sortCodes(codes []uint64) {
	e.keys, e.order = append(e.keys[:0], codes...), vector.Sequence(e.order, 0, len(codes))
	kernel.SortPairs(e.keys, e.order, &e.sort)
}

// commonStep returns the greatest number that divides every word's distance from lo.
func commonStep(words []int64, lo int64) uint64 {
	step := uint64(0)
	for _, w := range words {
		for d := uint64(w - lo); d != 0 && d != step; {
			if step == 0 {
				step, d = d, 0
			} else if d %= step; d != 0 {
				step, d = d, step
			}
		}
		if step == 1 {
			break
		}
	}
	return max(step, 1)
}

// floatsToIntegers replaces the bits of floats by integers in the same order. If all are short decimals it scales them
// and returns the divisor that brings every one back exactly; otherwise it uses floatOrder and returns zero.
func floatsToIntegers(words []int64) (divisor float64) {
	const maxDivisor, maxScaled = 1e15, 1 << 50
	scale := func(w int64) (int64, bool) {
		scaled := math.RoundToEven(math.Float64frombits(uint64(w)) * divisor)
		n := int64(scaled)
		return n, math.Abs(scaled) < maxScaled && math.Float64bits(float64(n)/divisor) == uint64(w)
	}
	divisor = 1
	for i := 0; i < len(words) && divisor <= maxDivisor; i++ {
		if _, ok := scale(words[i]); !ok {
			divisor, i = divisor*10, -1 // A larger divisor can push an earlier value out of range.
		}
	}
	if divisor <= maxDivisor {
		for i, w := range words {
			words[i], _ = scale(w)
		}
		return divisor
	}
	for i, w := range words {
		if math.IsNaN(math.Float64frombits(uint64(w))) {
			w &= math.MaxInt64 // NaN sorts last whatever its sign.
		}
		words[i] = floatOrder(w)
	}
	return 0
}
