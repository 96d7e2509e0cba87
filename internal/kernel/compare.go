package kernel

import "math/bits"

// Range8 sets bit i of dst to lo <= codes[i] <= hi. It writes (len(codes)+63)/64 words, with spare bits zero.
func Range8(dst []uint64, codes []uint8, lo, hi uint8) { compareRange(dst, codes, lo, hi) }

// Range16 is [Range8] for 16-bit codes.
func Range16(dst []uint64, codes []uint16, lo, hi uint16) { compareRange(dst, codes, lo, hi) }

// Range32 is [Range8] for 32-bit codes.
func Range32(dst []uint64, codes []uint32, lo, hi uint32) { compareRange(dst, codes, lo, hi) }

// RangeInt64 is [Range8] for signed values.
func RangeInt64(dst []uint64, codes []int64, lo, hi int64) { compareRange(dst, codes, lo, hi) }

type rangeCode interface {
	uint8 | uint16 | uint32 | int64
}

// compareRange tests both bounds at once, as code-lo <= hi-lo in unsigned arithmetic.
func compareRange[T rangeCode](dst []uint64, codes []T, lo, hi T) {
	dst = prefix(dst, (len(codes)+63)/64)
	if lo > hi {
		clear(dst)
		return
	}
	span := uint64(hi - lo)
	l, n := split(len(codes), 64)
	if l == Portable {
		for w := range dst {
			dst[w] = rangeWord(codes[64*w:min(64*w+64, len(codes))], lo, span)
		}
		return
	}
	rangeVector(dst, codes[:n], uint64(lo), span)
	if n < len(codes) { // The last 64 codes include those left over.
		rangeVector(dst[n/64:], codes[len(codes)-64:], uint64(lo), span)
		dst[n/64] >>= n + 64 - len(codes)
	}
}

func rangeWord[T rangeCode](codes []T, lo T, span uint64) (word uint64) {
	for i := len(codes) - 1; i >= 0; i-- {
		_, above := bits.Sub64(span, uint64(codes[i]-lo), 0)
		word, _ = bits.Add64(word, word, above)
	}
	return ^word & (1<<len(codes) - 1)
}

func rangeVector[T rangeCode](dst []uint64, codes []T, lo, span uint64) {
	switch codes := any(codes).(type) {
	case []uint8:
		if level == AVX512 {
			range8AVX512(dst, codes, lo, span)
		} else {
			range8AVX2(dst, codes, lo, span)
		}
	case []uint16:
		if level == AVX512 {
			range16AVX512(dst, codes, lo, span)
		} else {
			range16AVX2(dst, codes, lo, span)
		}
	case []uint32:
		if level == AVX512 {
			range32AVX512(dst, codes, lo, span)
		} else {
			range32AVX2(dst, codes, lo, span)
		}
	case []int64:
		if level == AVX512 {
			range64AVX512(dst, codes, lo, span)
		} else {
			range64AVX2(dst, codes, lo, span)
		}
	}
}
