package kernel

// Members writes to dst the positions of the words whose bit is set, and returns how many there are. A word's bit is its
// distance from base, wrapped to the length of the bitmap, which is a power of two. dst must be as long as words.
func Members(dst []uint32, words []int64, bitmap []uint64, base int64) (n int) {
	dst = dst[:len(words)]
	mask := uint64(len(bitmap) - 1)
	_ = bitmap[mask]
	for i, w := range words {
		at := uint64(w - base)
		dst[n] = uint32(i)
		n += int(bitmap[at/64&mask] >> (at % 64) & 1)
	}
	return n
}
