package kernel

import "unsafe"

const hugePage = 2 << 20

// Table returns n zero values for random access. A large table asks for huge pages, because otherwise most look-ups in
// it miss the TLB as well as the cache.
func Table[T any](n int) []T {
	table := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(*new(T)); size >= 2*hugePage {
		adviseHuge(unsafe.Pointer(&table[0]), size)
	}
	return table
}

// Touch reads a byte of each text, so that their cache misses overlap instead of each holding up a longer loop.
//
//go:noinline
func Touch(texts []string) (sum byte) {
	for _, text := range texts {
		if len(text) > 0 {
			sum += text[0] + text[len(text)-1]
		}
	}
	return sum
}
