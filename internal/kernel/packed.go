package kernel

import (
	"encoding/binary"
	"slices"
)

// Padding is the number of bytes that follow the last value of a packed array, so that readers can use wide loads.
//
// In a packed array value i occupies bits [i*width, (i+1)*width), little-endian. The width is 0 to 56, or 64: the
// widths at which one 8-byte load holds any value.
const Padding = 64

// PackedSize returns the bytes that n values of the given width take, padding included.
func PackedSize(n int, width uint) int { return (n*int(width)+7)/8 + Padding }

// Pack appends the low width bits of each code to dst as a packed array, padding included.
func Pack[T uint32 | uint64](dst []byte, codes []T, width uint) []byte {
	size := PackedSize(len(codes), width)
	dst = slices.Grow(dst, size)
	out := dst[len(dst) : len(dst)+size]
	clear(out[size-Padding:])
	mask := uint64(1)<<width - 1
	var pending uint64
	var at, held uint
	for _, code := range codes {
		pending |= uint64(code) & mask << (held & 63)
		binary.LittleEndian.PutUint64(out[at:at+8], pending)
		held += width
		at += held / 8
		pending >>= held &^ 7
		held %= 8
	}
	return dst[:len(dst)+size]
}

// At returns value i of a packed array.
func At(src []byte, i int, width uint) uint64 {
	bit := uint(i) * width
	return binary.LittleEndian.Uint64(src[bit/8:]) >> (bit % 8) & (1<<width - 1)
}

// Unpack32 fills dst with the values of a packed array from first on. The width is at most 32.
func Unpack32(dst []uint32, src []byte, first int, width uint) {
	for i := range dst {
		dst[i] = uint32(At(src, first+i, width))
	}
}

// Unpack64 sets dst[i] to base + step*(value first+i of a packed array), wrapping on overflow.
func Unpack64(dst []int64, src []byte, first int, width uint, base, step int64) {
	for i := range dst {
		dst[i] = base + step*int64(At(src, first+i, width))
	}
}

// Gather32 sets dst[i] to value at[i] of a packed array, for every i in at. The width is at most 32. dst may be at.
func Gather32(dst []uint32, src []byte, at []uint32, width uint) {
	for i, row := range at {
		dst[i] = uint32(At(src, int(row), width))
	}
}

// Gather64 sets dst[i] to base + step*(value at[i] of a packed array), for every i in at, wrapping on overflow.
func Gather64(dst []int64, src []byte, at []uint32, width uint, base, step int64) {
	for i, row := range at {
		dst[i] = base + step*int64(At(src, int(row), width))
	}
}
