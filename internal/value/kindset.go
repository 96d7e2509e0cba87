package value

import "math/bits"

// KindSet is a set of kinds. It never holds null or undefined.
type KindSet uint32

// AnyKind holds every kind.
const AnyKind KindSet = 1<<Kinds - 1<<Bool

// Set returns the set of k alone, which is empty for null and undefined.
func (k Kind) Set() KindSet { return 1 << k & AnyKind }

// Has reports whether k is in s.
func (s KindSet) Has(k Kind) bool { return s>>k&1 != 0 }

// Len counts the kinds in s.
func (s KindSet) Len() int { return bits.OnesCount32(uint32(s)) }

// Only returns the one kind in s, or undefined if there are more or none.
func (s KindSet) Only() Kind {
	if s.Len() != 1 {
		return Undefined
	}
	return Kind(bits.TrailingZeros32(uint32(s)))
}

// All yields the kinds in s.
func (s KindSet) All(yield func(Kind) bool) {
	for s != 0 && yield(Kind(bits.TrailingZeros32(uint32(s)))) {
		s &= s - 1
	}
}
