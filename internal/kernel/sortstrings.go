package kernel

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	chunkBytes       = 7  // The text in one key. Its last byte is the length, which tells "a" from "a\x00".
	insertionStrings = 10 // Up to this many strings are sorted by insertion.
)

// textGroup is a stretch of the order whose strings share their first depth bytes.
type textGroup struct{ start, end, depth int }

// SortStrings sorts the ids in order by the bytes of their text. It is stable. text is called several times for an
// id, and what it returns must stay valid until the sort ends.
func SortStrings(order []uint32, text func(i uint32) string, scratch *SortScratch) {
	if len(order) <= insertionStrings {
		insertStrings(order, text, 0)
		return
	}
	scratch.chunks = resize(scratch.chunks, len(order))
	scratch.texts = resize(scratch.texts, len(order))
	defer clear(scratch.texts) // So that the scratch does not keep the strings alive.
	groups := append(scratch.groups[:0], textGroup{end: len(order)})
	for len(groups) > 0 {
		group := groups[len(groups)-1]
		groups = groups[:len(groups)-1]
		ids := order[group.start:group.end]
		texts := scratch.texts[:len(ids)]
		for i, id := range ids {
			texts[i] = text(id)
		}
		depth, equal := sharedPrefix(texts, group.depth)
		if equal {
			continue
		}
		keys := scratch.chunks[:len(ids)]
		for i, s := range texts {
			keys[i] = chunk(s, depth)
		}
		SortPairs(keys, ids, scratch)
		depth += chunkBytes
		for start, end := 0, 0; start < len(keys); start = end {
			for end++; end < len(keys) && keys[end] == keys[start]; {
				end++
			}
			switch {
			case end-start == 1 || byte(keys[start]) <= chunkBytes: // Alone, or equal to their ends.
			case end-start <= insertionStrings:
				insertStrings(ids[start:end], text, depth)
			default:
				groups = append(groups, textGroup{group.start + start, group.start + end, depth})
			}
		}
	}
	scratch.groups = groups
}

// chunk returns a key that orders strings by their bytes from depth on, as far as one key can.
func chunk(s string, depth int) uint64 {
	rest := bytesOf(s)[depth:]
	if len(rest) > chunkBytes {
		return binary.BigEndian.Uint64(rest) | 0xff
	}
	key := uint64(len(rest))
	for i, b := range rest {
		key |= uint64(b) << ((56 - 8*i) & 63)
	}
	return key
}

// sharedPrefix extends depth over the bytes that all the strings share, and reports whether they are all equal.
// It looks through a doubling window, so the work lost to a late mismatch is proportional to the ground gained.
func sharedPrefix(texts []string, depth int) (int, bool) {
	first := texts[0]
	for window := 128; ; window *= 2 {
		limit := min(len(first), depth+window)
		shared, sameLength := first[depth:limit], true
		for _, s := range texts[1:] {
			sameLength = sameLength && len(s) == len(first)
			shared = shared[:commonLength(bytesOf(shared), bytesOf(s[depth:]))]
			if shared == "" && (depth < limit || !sameLength) {
				return depth, false
			}
		}
		depth += len(shared)
		if depth < limit || depth == len(first) {
			return depth, sameLength && depth == len(first)
		}
	}
}

func commonLength(a, b []byte) int {
	n := min(len(a), len(b))
	i := 0
	for ; i+8 <= n; i += 8 {
		if diff := binary.LittleEndian.Uint64(a[i:]) ^ binary.LittleEndian.Uint64(b[i:]); diff != 0 {
			return i + bits.TrailingZeros64(diff)/8
		}
	}
	for i < n && a[i] == b[i] {
		i++
	}
	return i
}

func insertStrings(ids []uint32, text func(uint32) string, depth int) {
	var rests [insertionStrings]string
	for i, id := range ids {
		rests[i] = text(id)[depth:]
	}
	for i := 1; i < len(ids); i++ {
		id, rest, j := ids[i], rests[i], i
		for ; j > 0 && rests[j-1] > rest; j-- {
			ids[j], rests[j] = ids[j-1], rests[j-1]
		}
		ids[j], rests[j] = id, rest
	}
}

// bytesOf returns the bytes of s, for reading only.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
