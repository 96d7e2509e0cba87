package function

import (
	"math/bits"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// AllRows returns dst as a bitmap in which n rows are set.
func AllRows(dst []uint64, n int) []uint64 {
	dst = vector.Resize(dst, (n+63)/64)
	for i := range dst {
		dst[i] = ^uint64(0) >> max(0, 64*(i+1)-n)
	}
	return dst
}

// NextKind parts rows by kind. It moves from the bitmap left to the bitmap rows those that have the kind of the first,
// and returns that kind; ok is false when none are left.
func NextKind(rows, left []uint64, tags []value.Kind) (kind value.Kind, ok bool) {
	for i, word := range left {
		if word != 0 {
			kind = tags[64*i+bits.TrailingZeros64(word)]
			kernel.Range8(rows, recast[uint8](tags), uint8(kind), uint8(kind))
			kernel.And(rows, left)
			kernel.AndNot(left, rows)
			return kind, true
		}
	}
	return 0, false
}
