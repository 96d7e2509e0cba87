package main

import (
	. "github.com/mmcloughlin/avo/build" //nolint:revive,staticcheck // Reads as assembly.
)

func (s isa) arithmetic() {
	s.operate("addInts", VPADDQ, 1<<62)
	s.operate("subtractInts", VPSUBQ, 1<<62)
	s.operate("multiplyInts", VPMULDQ, 1<<31)
	s.operate("addFloats", VADDPD, 0)
	s.operate("subtractFloats", VSUBPD, 0)
	s.operate("multiplyFloats", VMULPD, 0)
	s.operate("divideFloats", VDIVPD, 0)
}

// operate reads an operand at the row's number under its mask. For ints it returns the bits of every operand plus bias,
// and for floats those of every result less itself.
func (s isa) operate(name string, op instruction, bias uint64) {
	function(name+s.name, "(dst, a, b []int64, aMask, bMask int) (seen uint64)")
	dst, n, i := address("dst"), length("dst"), zero()
	a, b, aMask, bMask := address("a"), address("b"), argument("aMask"), argument("bMask")
	seen, biases := s.constant(8, 0), s.constant(8, bias)
	operand := func(base, mask scalar) vector {
		row := clone(i)
		ANDQ(mask, row)
		return s.load(at(base, row, 8))
	}
	loop("rows", i, n, s.bytes/8, func() {
		x, y, result := operand(a, aMask), operand(b, bMask), s.vector()
		op(y, x, result)
		s.move(result, at(dst, i, 8))
		if bias == 0 {
			VSUBPD(result, result, x)
		} else {
			VPADDQ(biases, x, x)
			VPADDQ(biases, y, y)
			s.or(y, x, x)
		}
		s.or(x, seen, seen)
	})
	Store(s.reduce([]vector{seen}, 8, s.or), Return("seen"))
	leave()
}
