package kernel

import "unsafe"

// registerTableBytes is the largest table that AVX-512 looks up in registers. Larger ones are left to Go, which is
// as fast as the gather instructions.
const registerTableBytes = 256

// Lookup32 sets dst[i] = table[codes[i]] for every i in codes, and panics on a code out of range. dst may be codes.
func Lookup32(dst, table, codes []uint32) {
	dst = prefix(dst, len(codes))
	l, n := split(len(codes), 16)
	if l == AVX512 && len(table) > 0 && len(table) <= registerTableBytes/4 {
		n = lookup32AVX512(dst, table, codes[:n])
		dst, codes = dst[n:], codes[n:]
	}
	lookupGo(dst, table, codes)
}

// Lookup64 is [Lookup32] for a table of 64-bit values.
func Lookup64(dst, table []int64, codes []uint32) {
	dst = prefix(dst, len(codes))
	l, n := split(len(codes), 16)
	if l == AVX512 && len(table) > 0 && len(table) <= registerTableBytes/8 {
		n = lookup64AVX512(dst, table, codes[:n])
		dst, codes = dst[n:], codes[n:]
	}
	lookupGo(dst, table, codes)
}

func lookupGo[T uint32 | int64](dst, table []T, codes []uint32) {
	dst = dst[:len(codes)]
	for i, code := range codes {
		dst[i] = table[code]
	}
}

// Prefetch asks the processor to start loading table + slot<<shift for each slot. It is only a hint: no address
// faults, and at the portable level it does nothing.
func Prefetch(table unsafe.Pointer, slots []uint32, shift uint) {
	if level >= AVX2 {
		prefetchAVX2(uintptr(table), slots, shift)
	}
}
