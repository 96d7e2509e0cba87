package kernel

import mathbits "math/bits"

// Select writes base plus the position of each set bit to dst, in order, and returns how many there are. dst must
// hold 64*len(bits) values, and any of those past the count may be overwritten.
func Select(dst []uint32, bits []uint64, base uint32) int {
	dst = prefix(dst, 64*len(bits))
	switch level {
	case AVX512:
		return selectAVX512(dst, bits, uint64(base))
	case AVX2:
		return selectAVX2(dst, bits, uint64(base))
	}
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
	count := 0
	l, n := split(len(bits), 8)
	switch l {
	case AVX512:
		count = countAVX512(bits[:n])
	case AVX2:
		count = countAVX2(bits[:n])
	}
	for _, word := range bits[n:] {
		count += mathbits.OnesCount64(word)
	}
	return count
}

// And keeps in dst the bits that src has too, and reports whether any are left. src must be at least as long as dst.
func And(dst, src []uint64) bool {
	src = prefix(src, len(dst))
	var left uint64
	l, n := split(len(dst), 8)
	switch l {
	case AVX512:
		left = andAVX512(dst[:n], src)
	case AVX2:
		left = andAVX2(dst[:n], src)
	}
	for i := n; i < len(dst); i++ {
		dst[i] &= src[i]
		left |= dst[i]
	}
	return left != 0
}

// Or adds the bits of src to dst. src must be at least as long as dst.
func Or(dst, src []uint64) {
	src = prefix(src, len(dst))
	l, n := split(len(dst), 8)
	switch l {
	case AVX512:
		orAVX512(dst[:n], src)
	case AVX2:
		orAVX2(dst[:n], src)
	}
	for i := n; i < len(dst); i++ {
		dst[i] |= src[i]
	}
}

// AndNot removes the bits of src from dst. src must be at least as long as dst.
func AndNot(dst, src []uint64) {
	src = prefix(src, len(dst))
	l, n := split(len(dst), 8)
	switch l {
	case AVX512:
		andNotAVX512(dst[:n], src)
	case AVX2:
		andNotAVX2(dst[:n], src)
	}
	for i := n; i < len(dst); i++ {
		dst[i] &^= src[i]
	}
}

// Deposit spreads dense over the set bits of mask: the k-th of them gets bit k of dense, and other bits are zero.
// It writes len(mask) words. dense must hold Count(mask) bits. dst may be mask, but not dense.
func Deposit(dst, mask, dense []uint64) {
	dst = prefix(dst, len(mask))
	if len(dense) < len(mask) {
		dense = prefix(dense, (Count(mask)+63)/64)
	}
	if level >= AVX2 && len(dense) > 0 {
		depositAVX2(dst, mask, dense)
		return
	}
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
