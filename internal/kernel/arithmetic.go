package kernel

import (
	"math"
	"strings"
	"unsafe"
)

// Ints sets dst[i] = a[i] op b[i], where op is + - or *. An operand is as long as dst, or has one element for every
// row. It reports false if some operand is so large that a result might overflow, and then dst is unspecified.
// dst must not overlap an operand.
func Ints(op byte, dst, a, b []int64) bool {
	bias := int64(1) << 62
	if op == '*' {
		bias = 1 << 31
	}
	done, seen := operate(strings.IndexByte("+-*", op), dst, a, b)
	for i, aMask, bMask := done, rowMask(a), rowMask(b); i < len(dst); i++ {
		x, y := a[i&aMask], b[i&bMask]
		dst[i], seen = apply(op, x, y), seen|uint64(x+bias)|uint64(y+bias)
	}
	return seen < 2*uint64(bias)
}

// Floats is [Ints] for floats, where op may also be /. It reports whether every result is finite.
func Floats(op byte, dst, a, b []float64) bool {
	done, seen := operate(3+strings.IndexByte("+-*/", op), floatBits(dst), floatBits(a), floatBits(b))
	finite := seen == 0
	for i, aMask, bMask := done, rowMask(a), rowMask(b); i < len(dst); i++ {
		dst[i] = apply(op, a[i&aMask], b[i&bMask])
		finite = finite && math.Abs(dst[i]) <= math.MaxFloat64
	}
	return finite
}

func apply[T int64 | float64](op byte, x, y T) T {
	switch op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	}
	return x / y
}

func floatBits(s []float64) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

func rowMask[T any](operand []T) int {
	if len(operand) == 1 {
		return 0
	}
	return -1
}

var operators = [...][7]func(dst, a, b []int64, aMask, bMask int) uint64{
	AVX2:   {addIntsAVX2, subtractIntsAVX2, multiplyIntsAVX2, addFloatsAVX2, subtractFloatsAVX2, multiplyFloatsAVX2, divideFloatsAVX2},
	AVX512: {addIntsAVX512, subtractIntsAVX512, multiplyIntsAVX512, addFloatsAVX512, subtractFloatsAVX512, multiplyFloatsAVX512, divideFloatsAVX512},
}

// operate does whole vectors, and returns how many rows those are. A constant is read from a vector of copies, for which
// it leaves room at the end of dst.
func operate(operation int, dst, a, b []int64) (done int, seen uint64) {
	const lanes = 8
	aMask, bMask := rowMask(a), rowMask(b)
	rows := len(dst)
	if aMask&bMask == 0 {
		rows -= lanes
	}
	l, n := split(max(rows, 0), lanes)
	if l == Portable || n == 0 || aMask|bMask == 0 {
		return 0, 0
	}
	whole := func(operand []int64) []int64 {
		if len(operand) > 1 {
			return prefix(operand, n)
		}
		copies := dst[n : n+lanes]
		for i := range copies {
			copies[i] = operand[0]
		}
		return copies
	}
	return n, operators[l][operation](dst[:n], whole(a), whole(b), aMask, bMask)
}
