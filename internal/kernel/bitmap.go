package kernel

import mathbits "math/bits"

// Select writes base plus the position of each set bit to dst, in order, and returns how many there are. dst must
// hold 64*len(bits) values, and any of those past the count may be overwritten.
func Select(dst []uint32, bits []uint64, base uint32) int {
	n := 0
	for _, word := range bits {
		for ; word != 0; word &= word - 1 {
			dst[n] = base + uint32(mathbits.TrailingZeros64(word))
			n++
		}
		base += 64
	}
	return n
}

// Count returns the number of set bits.
func Count(bits []uint64) int {
	n := 0
	for _, word := range bits {
		n += mathbits.OnesCount64(word)
	}
	return n
}

// And keeps in dst the bits that src has too, and reports whether any are left. src must be at least as long as dst.
func And(dst, src []uint64) bool {
	var left uint64
	for i := range dst {
		dst[i] &= src[i]
		left |= dst[i]
	}
	return left != 0
}

// Or adds the bits of src to dst. src must be at least as long as dst.
func Or(dst, src []uint64) {
	for i := range dst {
		dst[i] |= src[i]
	}
}

// AndNot removes the bits of src from dst. src must be at least as long as dst.
func AndNot(dst, src []uint64) {
	for i := range dst {
		dst[i] &^= src[i]
	}
}

// Deposit spreads dense over the set bits of mask: the k-th of them gets bit k of dense, and other bits are zero.
// It writes len(mask) words. dense must hold Count(mask) bits. dst may be mask, but not dense.
func Deposit(dst, mask, dense []uint64) {
	var k uint
	for i, m := range mask {
		var word uint64
		for ; m != 0; m &= m - 1 {
			word |= m & -m & -(dense[k/64] >> (k % 64) & 1)
			k++
		}
		dst[i] = word
	}
}
