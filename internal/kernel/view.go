package kernel

import "unsafe"

// View sees bytes as values that hold no pointer and are aligned to at most 8 bytes. Files are little-endian, like every
// processor that Basalt is built for.
func View[T any](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(*new(T))))
}

// Bytes is the inverse of [View].
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(*new(T))))
}
