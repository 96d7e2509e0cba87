package kernel

import "unsafe"

// Lookup32 sets dst[i] = table[codes[i]] for every i in codes, and panics on a code out of range. dst may be codes.
func Lookup32(dst, table, codes []uint32) { lookupGo(dst, table, codes) }

// Lookup64 is [Lookup32] for a table of 64-bit values.
func Lookup64(dst, table []int64, codes []uint32) { lookupGo(dst, table, codes) }

func lookupGo[T uint32 | int64](dst, table []T, codes []uint32) {
	for i, code := range codes {
		dst[i] = table[code]
	}
}

// Prefetch asks the processor to start loading table + slot<<shift for each slot. It is only a hint: no address
// faults, and at the portable level it does nothing.
func Prefetch(table unsafe.Pointer, slots []uint32, shift uint) {}
