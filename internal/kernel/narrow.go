package kernel

import (
	"math/bits"
	"unsafe"
)

// MaxNarrow is the most bits at which [RangePacked] is quicker than unpacking.
const MaxNarrow = 16

// A layout moves packed values to bytes or pairs of bytes: first the bytes that each 64-bit word takes its values from, and
// then the bit of that word where each of its bytes starts.
type layout struct{ bytes, shifts [64]byte }

// layouts has the layout for each width, and each bit of its byte at which the first value can start.
var layouts = func() (all [MaxNarrow][8]layout) {
	for width := 1; width < MaxNarrow; width++ {
		size := (width + 7) / 8
		for bit := range all[width] {
			for i := range 64 {
				word := bit + i/8*(8/size)*width
				all[width][bit].bytes[i] = byte(word/8 + i%8)
				all[width][bit].shifts[i] = byte(word%8 + i%8/size*width + i%size*8)
			}
		}
	}
	return all
}()

// RangePacked is [Range8] for n values of a packed array from first on. The width is at most 32, and the bounds fit it.
func RangePacked(dst []uint64, src []byte, first, n int, width uint, lo, hi uint32) {
	src, bit := locate(src, first, n, width, 32)
	dst = prefix(dst, (n+63)/64)
	if lo > hi {
		clear(dst)
		return
	}
	l, done := split(n, 64)
	switch at := unsafe.Pointer(unsafe.SliceData(src)); {
	case width == 8:
		Range8(dst, src[:n], uint8(lo), uint8(hi))
		return
	case width == 16:
		Range16(dst, unsafe.Slice((*uint16)(at), n), uint16(lo), uint16(hi))
		return
	case width == 32:
		Range32(dst, unsafe.Slice((*uint32)(at), n), lo, hi)
		return
	case l == Portable || width == 0 || width > MaxNarrow || width == 15 && bit%4 != 0: // Four such values overrun a word.
		done = 0
	case l == AVX512 && width < 8:
		rangePacked8AVX512(dst[:done/64], src, &layouts[width][bit].bytes, width, uint64(lo), uint64(hi-lo))
	case l == AVX512:
		rangePacked16AVX512(dst[:done/64], src, &layouts[width][bit].bytes, width, uint64(lo), uint64(hi-lo))
	default:
		rangeDeposited(dst[:done/64], src, bit, width, lo, hi)
	}
	if done < n {
		rangeUnpacked(dst[done/64:], src, bit+uint(done)*width, n-done, width, lo, hi)
	}
}

// rangeDeposited fills whole words of dst, by way of values that are widened a word at a time.
func rangeDeposited(dst []uint64, src []byte, bit, width uint, lo, hi uint32) {
	var wide [1024]uint16
	size, ones := uint(1), uint64(0x0101010101010101)
	if width > 8 {
		size, ones = 2, 0x0001000100010001
	}
	for len(dst) > 0 {
		n := min(uint(len(dst))*64, 2*uint(len(wide))/size)
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&wide)), n*size)
		if widenAVX2(bytes, src, bit, 8/size*width, ones<<width-ones); size == 1 {
			Range8(dst, bytes, uint8(lo), uint8(hi))
		} else {
			Range16(dst, wide[:n], uint16(lo), uint16(hi))
		}
		dst, bit = dst[n/64:], bit+n*width
	}
}

func rangeUnpacked(dst []uint64, src []byte, bit uint, n int, width uint, lo, hi uint32) {
	mask := uint64(1)<<width - 1
	for w := range dst {
		count, word := min(n-64*w, 64), uint64(0)
		for i := count - 1; i >= 0; i-- {
			_, above := bits.Sub64(uint64(hi-lo), loadBits(src, bit+uint(i)*width)&mask-uint64(lo), 0)
			word, _ = bits.Add64(word, word, above)
		}
		dst[w], bit = ^word&(1<<count-1), bit+64*width
	}
}

// Spread32 gives the values of dense, in order, to the places in dst whose bit is set in mask, and usual to the others.
// Dense must hold enough.
func Spread32(dst []uint32, mask []uint64, dense []uint32, usual uint32) {
	mask = prefix(mask, (len(dst)+63)/64)
	if l, n := split(len(dst), 64); l == AVX512 {
		taken := Count(mask[:n/64])
		spreadAVX512(dst[:n], mask, prefix(dense, taken), uint64(usual))
		dst, mask, dense = dst[n:], mask[n/64:], dense[taken:]
	}
	var blank [64]uint32
	for i := 0; i < len(blank) && len(mask) > 0; i++ {
		blank[i] = usual
	}
	for w, word := range mask {
		values, n := blank, min(len(dst)-64*w, 64)
		for word &= 1<<n - 1; word != 0; word &= word - 1 {
			values[bits.TrailingZeros64(word)%64], dense = dense[0], dense[1:]
		}
		copy(dst[64*w:], values[:n])
	}
}

// SlopeBits is how many bits of a slope lie after the point, and how many a place on it may have.
const SlopeBits = 11

// Slope returns the height at a place on a line that starts from zero.
func Slope(place, slope uint32) uint32 { return uint32(uint64(place) * uint64(slope) >> SlopeBits) }

// AddSlope sets dst[i] = src[i] + base + Slope(places[i], slope) for every i in dst, wrapping on overflow. Unless the slope
// is zero, places must fit [SlopeBits]. Either input may be dst.
func AddSlope(dst, src, places []uint32, base, slope uint32) {
	src, places = prefix(src, len(dst)), prefix(places, len(dst))
	l, n := split(len(dst), 16)
	switch l {
	case AVX512:
		addSlopeAVX512(dst[:n], src, places, uint64(base), uint64(slope))
	case AVX2:
		addSlopeAVX2(dst[:n], src, places, uint64(base), uint64(slope))
	}
	for i := n; i < len(dst); i++ {
		dst[i] = src[i] + base + Slope(places[i], slope)
	}
}

// AddGaps replaces each gap by the place that it leads to: one past the place before, plus the gap, cut to a mask.
func AddGaps(gaps []uint32, before, mask uint32) {
	l, n := split(len(gaps), 16)
	if l == AVX512 {
		addGapsAVX512(gaps[:n], uint64(before), uint64(mask))
		gaps, before = gaps[n:], gaps[n-1]
	}
	for i, gap := range gaps {
		before += gap + 1
		gaps[i] = before & mask
	}
}
