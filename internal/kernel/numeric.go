package kernel

import (
	"math"
	"math/bits"
)

// Max32 returns the largest code, or zero if there is none.
func Max32(codes []uint32) uint32 {
	var most uint32
	for _, code := range codes {
		most = max(most, code)
	}
	return most
}

// SumInt64 returns the exact sum of v as a 128-bit two's-complement number.
func SumInt64(v []int64) (hi int64, lo uint64) {
	for _, x := range v {
		var carry uint64
		lo, carry = bits.Add64(lo, uint64(x), 0)
		hi += x>>63 + int64(carry)
	}
	return hi, lo
}

// SumFloat64 returns the sum of v. The order of addition, and so the rounding, depends on the level.
func SumFloat64(v []float64) float64 {
	var sum float64
	for _, x := range v {
		sum += x
	}
	return sum
}

// MinMaxInt64 returns the smallest and largest of v; if v is empty, math.MaxInt64 and math.MinInt64.
func MinMaxInt64(v []int64) (lo, hi int64) {
	lo, hi = math.MaxInt64, math.MinInt64
	for _, x := range v {
		lo, hi = min(lo, x), max(hi, x)
	}
	return lo, hi
}

// Unscale sets dst[i] = float64(src[i]) / divisor for every i in src. It divides, because multiplying by the
// reciprocal rounds differently. dst may occupy the same memory as src.
func Unscale(dst []float64, src []int64, divisor float64) {
	for i, x := range src {
		dst[i] = float64(x) / divisor
	}
}
