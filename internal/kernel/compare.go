package kernel

// Range8 sets bit i of dst to lo <= codes[i] <= hi. It writes (len(codes)+63)/64 words, with spare bits zero.
func Range8(dst []uint64, codes []uint8, lo, hi uint8) { rangeGo(dst, codes, lo, hi) }

// Range16 is [Range8] for 16-bit codes.
func Range16(dst []uint64, codes []uint16, lo, hi uint16) { rangeGo(dst, codes, lo, hi) }

// Range32 is [Range8] for 32-bit codes.
func Range32(dst []uint64, codes []uint32, lo, hi uint32) { rangeGo(dst, codes, lo, hi) }

// RangeInt64 is [Range8] for signed values.
func RangeInt64(dst []uint64, codes []int64, lo, hi int64) { rangeGo(dst, codes, lo, hi) }

func rangeGo[T uint8 | uint16 | uint32 | int64](dst []uint64, codes []T, lo, hi T) {
	if lo > hi {
		clear(dst[:(len(codes)+63)/64])
		return
	}
	span := uint64(hi - lo)
	for w := 0; len(codes) > 0; w++ {
		group := codes[:min(64, len(codes))]
		var word uint64
		for i := len(group) - 1; i >= 0; i-- {
			var bit uint64
			if uint64(group[i]-lo) <= span {
				bit = 1
			}
			word = word*2 + bit
		}
		dst[w] = word
		codes = codes[len(group):]
	}
}
