package kernel

import (
	"math/bits"
	"slices"
)

const (
	maxDigitBits   = 11 // More buckets than this thrash the cache while scattering.
	insertionPairs = 32 // Up to this many pairs are sorted by insertion.
)

// SortScratch is working memory that sorts reuse. The zero value is ready; one goroutine may use it at a time.
type SortScratch struct {
	keys   []uint64
	rows   []uint32
	counts []uint32 // A stack of histograms, one for each level of recursion.

	chunks []uint64    // The keys that SortStrings makes.
	texts  []string    // The strings of one group, fetched first so that cache misses overlap.
	groups []textGroup // What SortStrings has yet to sort.
}

// SortPairs sorts keys in ascending order and moves rows, which must be as long, with them. It is stable.
//
// It is a radix sort from the most significant digit. Each bucket picks its next digit from the bits that vary
// inside it, so constant bits cost nothing and every pass after the first runs in cache.
func SortPairs(keys []uint64, rows []uint32, scratch *SortScratch) {
	rows = prefix(rows, len(keys))
	if len(keys) <= insertionPairs {
		insertPairs(keys, rows)
		return
	}
	if slices.IsSorted(keys) {
		return
	}
	digit := digitBits(len(keys))
	scratch.keys = resize(scratch.keys, len(keys))
	scratch.rows = resize(scratch.rows, len(keys))
	scratch.counts = resize(scratch.counts, (64/digit+1)<<digit)
	scratch.radix(keys, rows, scratch.counts)
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func digitBits(n int) int { return min(maxDigitBits, bits.Len(uint(n))) }

func (s *SortScratch) radix(keys []uint64, rows, counts []uint32) {
	var varying uint64
	for _, key := range keys {
		varying |= key ^ keys[0]
	}
	if varying == 0 {
		return
	}
	top, bottom := bits.Len64(varying), bits.TrailingZeros64(varying)
	shift := max(top-digitBits(len(keys)), bottom)
	ends, counts := counts[:1<<(top-shift)], counts[1<<(top-shift):]
	scatter(s.keys, s.rows, keys, rows, ends, uint(shift))
	copy(keys, s.keys)
	copy(rows, s.rows)
	if shift == bottom {
		return
	}
	// Neighbouring small buckets share one insertion sort, in which no pair leaves its bucket.
	var sorted, start uint32
	for _, end := range ends {
		if end-start > insertionPairs {
			insertPairs(keys[sorted:start], rows[sorted:start])
			s.radix(keys[start:end], rows[start:end], counts)
			sorted = end
		}
		start = end
	}
	insertPairs(keys[sorted:], rows[sorted:])
}

// scatter copies the pairs in order of the digit at shift, and leaves in ends where each digit's bucket ends.
func scatter(toKeys []uint64, toRows []uint32, keys []uint64, rows, ends []uint32, shift uint) {
	clear(ends)
	mask := uint64(len(ends) - 1)
	shift &= 63
	for _, key := range keys {
		ends[key>>shift&mask]++
	}
	var sum uint32
	for digit, count := range ends {
		ends[digit] = sum
		sum += count
	}
	rows, toKeys, toRows = rows[:len(keys)], toKeys[:len(keys)], toRows[:len(keys)]
	for i, key := range keys {
		next := &ends[key>>shift&mask]
		to := *next
		*next = to + 1
		toKeys[to], toRows[to] = key, rows[i]
	}
}

func insertPairs(keys []uint64, rows []uint32) {
	rows = rows[:len(keys)]
	for i := 1; i < len(keys); i++ {
		key := keys[i]
		if keys[i-1] <= key {
			continue
		}
		row, j := rows[i], i
		for ; j > 0 && keys[j-1] > key; j-- {
			keys[j], rows[j] = keys[j-1], rows[j-1]
		}
		keys[j], rows[j] = key, row
	}
}
