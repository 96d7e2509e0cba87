package kernel

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

// Padding is the number of bytes that follow the last value of a packed array, so that readers can use wide loads.
//
// In a packed array value i occupies bits [i*width, (i+1)*width), little-endian. The width is 0 to 56, or 64: the
// widths at which one 8-byte load holds any value.
const Padding = 64

const (
	maxUnaligned = 56               // The whole bytes' worth of bits that 8 bytes hold wherever in the first byte they start.
	maxValues    = math.MaxInt >> 8 // Keeps the position of any bit from overflowing.

	outside = "kernel: values outside a packed array"
)

// PackedSize returns the bytes that n values of the given width take, padding included.
func PackedSize(n int, width uint) int { return (n*int(width)+7)/8 + Padding }

// Pack appends the low width bits of each code to dst as a packed array, padding included.
func Pack[T uint32 | uint64](dst []byte, codes []T, width uint) []byte {
	size := PackedSize(len(codes), width)
	dst = slices.Grow(dst, size)[:len(dst)+size]
	out := dst[len(dst)-size:]
	clear(out[size-Padding:])
	if width == 64 {
		for i, code := range codes {
			binary.LittleEndian.PutUint64(out[8*i:], uint64(code))
		}
	} else {
		packBits(bitWriter{to: unsafe.Pointer(&out[0])}, codes, width)
	}
	return dst
}

func packBits[T uint32 | uint64](w bitWriter, codes []T, width uint) {
	mask := uint64(1)<<width - 1
	if 2*width <= maxUnaligned {
		for ; len(codes) >= 2; codes = codes[2:] {
			w = w.put(uint64(codes[0])&mask|uint64(codes[1])&mask<<(width&63), 2*width)
		}
	}
	for _, code := range codes {
		w = w.put(uint64(code)&mask, width)
	}
}

// bitWriter appends bits to memory that has 8 bytes to spare. It is passed by value to stay in registers.
type bitWriter struct {
	to      unsafe.Pointer // The first byte that is not yet full.
	pending uint64         // The bits of that byte.
	held    uint           // How many they are.
}

// put appends at most maxUnaligned bits.
func (w bitWriter) put(bits uint64, count uint) bitWriter {
	w.pending |= bits << (w.held % 8)
	binary.LittleEndian.PutUint64((*[8]byte)(w.to)[:], w.pending)
	w.held += count
	return bitWriter{unsafe.Add(w.to, w.held/8), w.pending >> (w.held & 0b111000), w.held % 8}
}

// At returns value i of a packed array.
func At(src []byte, i int, width uint) uint64 {
	bit := uint(i) * width
	return binary.LittleEndian.Uint64(src[bit/8:]) >> (bit % 8) & (1<<width - 1)
}

// loadBits returns at least 57 bits of src from the given one on. The caller has checked that 8 bytes are there.
func loadBits(src []byte, bit uint) uint64 {
	from := (*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(src)), bit/8))
	return binary.LittleEndian.Uint64(from[:]) >> (bit % 8)
}

// locate checks that src holds count values from first on, and their padding. It returns src from the byte where
// they start, and the bit in that byte.
func locate(src []byte, first, count int, width, maxWidth uint) (_ []byte, bit uint) {
	if width > maxWidth || uint(first) > maxValues || PackedSize(first+count, width) > len(src) {
		panic(outside)
	}
	bit = uint(first) * width
	return src[bit/8:], bit % 8
}

// Unpack32 fills dst with the values of a packed array from first on. The width is at most 32.
func Unpack32(dst []uint32, src []byte, first int, width uint) {
	src, bit := locate(src, first, len(dst), width, 32)
	l, n := split(len(dst), 16)
	switch l {
	case AVX512:
		unpack32AVX512(dst[:n], src, bit, width)
	case AVX2:
		unpack32AVX2(dst[:n], src, bit, width)
	}
	dst, bit = dst[n:], bit+uint(n)*width
	mask := uint64(1)<<width - 1
	for i := range dst {
		dst[i] = uint32(loadBits(src, bit) & mask)
		bit += width
	}
}

// Unpack64 sets dst[i] to base + step*(value first+i of a packed array), wrapping on overflow.
func Unpack64(dst []int64, src []byte, first int, width uint, base, step int64) {
	src, bit := locate(src, first, len(dst), width, 64)
	l, n := split(len(dst), 16)
	switch l {
	case AVX512:
		unpack64AVX512(dst[:n], src, bit, width, base, step)
	case AVX2:
		unpack64AVX2(dst[:n], src, bit, width, base, step)
	}
	dst, bit = dst[n:], bit+uint(n)*width
	mask := uint64(1)<<width - 1
	for i := range dst {
		dst[i] = base + step*int64(loadBits(src, bit)&mask)
		bit += width
	}
}

// lastRow returns the highest row whose load stays inside src.
func lastRow(src []byte, width uint) uint {
	if len(src) < Padding {
		panic(outside)
	}
	if width == 0 {
		return math.MaxUint32
	}
	return min(uint(len(src)-8)*8/width, math.MaxUint32)
}

// gatherNear reads rows a vector at a time, and returns how many it read. If they lie close together it tries pick,
// which is quick but stops at a gap, and otherwise fetch, which stops only at a row outside src.
func gatherNear(src []byte, at []uint32, width uint, lanes int, pick func(i int, last, span uint) int, fetch func(i, end int) int) (i int) {
	const window = 128
	span := 8 * window / max(width, 1)
	if width == 0 || len(src) < window || 2*uint(at[len(at)-1]-at[0])*uint(lanes) > span*uint(len(at)) {
		return fetch(0, len(at))
	}
	last := uint(len(src)-window) * 8 / width
	for i+lanes <= len(at) {
		i += pick(i, last, span-1)
		end := min(i+lanes, len(at))
		if i += fetch(i, end); i < end {
			break
		}
	}
	return i
}

// Gather32 sets dst[i] to value at[i] of a packed array, for every i in at. The width is at most 32. dst may be at.
func Gather32(dst []uint32, src []byte, at []uint32, width uint) {
	dst = prefix(dst, len(at))
	if len(at) == 0 {
		return
	}
	last := lastRow(src, width)
	l, n := split(len(at), 8)
	switch l {
	case AVX512:
		n = gatherNear(src, at[:n], width, 16,
			func(i int, last, span uint) int { return pick32AVX512(dst[i:], src, at[i:], last, span, width) },
			func(i, end int) int { return gather32AVX512(dst[i:], src, at[i:end], last, width) })
	case AVX2:
		n = gather32AVX2(dst, src, at[:n], last, width)
	}
	dst, at = dst[n:], at[n:]
	mask := uint64(1)<<width - 1
	for i, row := range at {
		if uint(row) > last {
			panic(outside)
		}
		dst[i] = uint32(loadBits(src, uint(row)*width) & mask)
	}
}

// Gather64 sets dst[i] to base + step*(value at[i] of a packed array), for every i in at, wrapping on overflow.
func Gather64(dst []int64, src []byte, at []uint32, width uint, base, step int64) {
	dst = prefix(dst, len(at))
	if len(at) == 0 {
		return
	}
	last := lastRow(src, width)
	l, n := split(len(at), 8)
	switch l {
	case AVX512:
		n = gatherNear(src, at[:n], width, 8,
			func(i int, last, span uint) int {
				return pick64AVX512(dst[i:], src, at[i:], last, span, width, base, step)
			},
			func(i, end int) int { return gather64AVX512(dst[i:], src, at[i:end], last, width, base, step) })
	case AVX2:
		n = gather64AVX2(dst, src, at[:n], last, width, base, step)
	}
	dst, at = dst[n:], at[n:]
	mask := uint64(1)<<width - 1
	for i, row := range at {
		if uint(row) > last {
			panic(outside)
		}
		dst[i] = base + step*int64(loadBits(src, uint(row)*width)&mask)
	}
}
