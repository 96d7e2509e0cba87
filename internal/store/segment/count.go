package segment

import (
	"math"
	"unsafe"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// The loops over all of a column's codes. Most columns are mostly one value, and a loop that adds to that value's counter
// waits for itself at every step, so these avoid it.

// boundsOf returns the least and greatest of some codes up to top.
func boundsOf[T uint32 | uint64](codes []T, top uint64) (lo, hi uint64) {
	if unsafe.Sizeof(codes[0]) == 8 && top <= math.MaxInt64 {
		least, greatest := kernel.MinMaxInt64(kernel.View[int64](kernel.Bytes(codes)))
		return uint64(least), uint64(greatest)
	}
	least, greatest := codes[0], codes[0]
	for _, code := range codes {
		least, greatest = min(least, code), max(greatest, code)
	}
	return uint64(least), uint64(greatest)
}

// countCodes adds to each code's count.
func countCodes[T uint32 | uint64](e *encoder, counts []uint32, codes []T) {
	const ways = 4
	if 16*len(counts) < len(codes) {
		partial := vector.Zeroed(e.picked, ways*len(counts))
		for e.picked = partial; len(codes) >= ways; codes = codes[ways:] {
			partial[ways*codes[0]]++
			partial[ways*codes[1]+1]++
			partial[ways*codes[2]+2]++
			partial[ways*codes[3]+3]++
		}
		for i, n := range partial {
			counts[i/ways] += n
		}
	}
	for _, code := range codes {
		counts[code]++
	}
}

// distribute puts each position in e.order at its code's cursor. It may leave out the codes whose cursors are from
// listed on.
func distribute[T uint32 | uint64](e *encoder, codes []T, cursors []uint32, listed int) {
	order := e.order
	if listed > len(codes)/2 {
		for position, code := range codes {
			order[cursors[code]] = uint32(position)
			cursors[code]++
		}
		return
	}
	rare, n := vector.Resize(e.picked, listed+1), 0
	for position, code := range codes {
		rare[n] = uint32(position)
		n += int((cursors[code] - uint32(listed)) >> 31)
	}
	e.picked = rare
	for _, position := range rare[:listed] {
		cursor := &cursors[codes[position]]
		order[*cursor] = position
		*cursor++
	}
}
