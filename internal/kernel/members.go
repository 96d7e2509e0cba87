package kernel

import "math/bits"

const (
	// minMembers is the fewest words of a set, which are those that AVX-512 holds in two registers.
	minMembers = 16
	// maxMembers is the most: a bit for each 32-bit code.
	maxMembers = 1 << 26
)

// NewMembers returns an empty set for [Members] with a bit for each number up to top, or as many as there can be.
func NewMembers(top uint64) []uint64 {
	return make([]uint64, min(max(1<<bits.Len64(top/64), minMembers), maxMembers))
}

// Members sets bit i of dst to bit base+step*codes[i] of a set from [NewMembers], wrapped to the set's length. It writes
// (len(codes)+63)/64 words, with spare bits zero. It is quickest for a small set, or codes that rise slowly.
func Members(dst []uint64, codes []uint32, set []uint64, base, step uint32) {
	if len(set) < minMembers || len(set) > maxMembers || len(set)&(len(set)-1) != 0 {
		panic("kernel: a set of the wrong length")
	}
	dst = prefix(dst, (len(codes)+63)/64)
	l, n := split(len(codes), 16)
	clear(dst[n/64:])
	switch l {
	case AVX512:
		membersAVX512(dst, codes[:n], set, uint64(base), uint64(step))
	case AVX2:
		membersAVX2(dst, codes[:n], set, uint64(base), uint64(step))
	}
	mask := uint32(len(set) - 1)
	for n < len(codes) {
		var word uint64
		some := codes[n:min(n|63+1, len(codes))]
		for i := len(some) - 1; i >= 0; i-- {
			at := base + step*some[i]
			word = word<<1 | set[at/64&mask]>>(at%64)&1
		}
		dst[n/64] |= word << (n % 64)
		n += len(some)
	}
}
