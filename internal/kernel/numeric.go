package kernel

import (
	"math"
	"math/bits"
)

// Max32 returns the largest code, or zero if there is none.
func Max32(codes []uint32) uint32 {
	var most uint32
	l, n := split(len(codes), 16)
	switch l {
	case AVX512:
		most = max32AVX512(codes[:n])
	case AVX2:
		most = max32AVX2(codes[:n])
	}
	for _, code := range codes[n:] {
		most = max(most, code)
	}
	return most
}

// SumInt64 returns the exact sum of v as a 128-bit two's-complement number.
func SumInt64(v []int64) (hi int64, lo uint64) {
	var uppers uint64
	l, n := split(min(len(v), 1<<30), 16)
	switch l {
	case AVX512:
		lo, uppers = sumInt64AVX512(v[:n])
	case AVX2:
		lo, uppers = sumInt64AVX2(v[:n])
	}
	// Neither the sum of the upper halves nor that of the lower has overflowed, so together they give the carries.
	upper := int64(uppers) - int64(n)<<31
	lower := lo - uint64(upper)<<32
	hi = (upper + int64(lower>>32)) >> 32
	for _, x := range v[n:] {
		var carry uint64
		lo, carry = bits.Add64(lo, uint64(x), 0)
		hi += x>>63 + int64(carry)
	}
	return hi, lo
}

// SumFloat64 returns the sum of v. The order of addition, and so the rounding, depends on the level.
func SumFloat64(v []float64) float64 {
	var sum float64
	l, n := split(len(v), 16)
	switch l {
	case AVX512:
		sum = sumFloat64AVX512(v[:n])
	case AVX2:
		sum = sumFloat64AVX2(v[:n])
	}
	for v = v[n:]; len(v) >= 4; v = v[4:] {
		sum += (v[0] + v[1]) + (v[2] + v[3])
	}
	for _, x := range v {
		sum += x
	}
	return sum
}

// MinMaxInt64 returns the smallest and largest of v; if v is empty, math.MaxInt64 and math.MinInt64.
func MinMaxInt64(v []int64) (lo, hi int64) {
	lo, hi = math.MaxInt64, math.MinInt64
	l, n := split(len(v), 16)
	switch l {
	case AVX512:
		lo, hi = minMaxInt64AVX512(v[:n])
	case AVX2:
		lo, hi = minMaxInt64AVX2(v[:n])
	}
	for _, x := range v[n:] {
		lo, hi = min(lo, x), max(hi, x)
	}
	return lo, hi
}

// Unscale sets dst[i] = float64(src[i]) / divisor for every i in src, rounded as division rounds. The divisor is from 1 to
// 1e15. dst may occupy the same memory as src.
func Unscale(dst []float64, src []int64, divisor float64) {
	dst = prefix(dst, len(src))
	l, n := split(len(src), 8)
	switch l {
	case AVX512:
		unscaleAVX512(dst, src[:n], math.Float64bits(divisor))
	case AVX2:
		unscaleAVX2(dst, src[:n], math.Float64bits(divisor))
	}
	for i := n; i < len(src); i++ {
		dst[i] = float64(src[i]) / divisor
	}
}
