package kernel

import "math"

// Missing is the number that [Slots.Find] gives a hash which is not in the table.
const Missing = math.MaxUint32

// HashWords mixes words[i] into hashes[i] for every i in words. No result is zero.
func HashWords(hashes []uint32, words []int64, seed uint64) {
	hashes = prefix(hashes, len(words))
	l, n := split(len(words), 8)
	if l == AVX512 {
		hashWordsAVX512(hashes[:n], words, seed)
		hashes, words = hashes[n:], words[n:]
	}
	for i, w := range words[:len(hashes)] {
		x := (uint64(w) ^ seed + uint64(hashes[i])*0x9e3779b1) * 0x9e3779b97f4a7c15
		hashes[i] = max(uint32((x^x>>32)*0xd6e8feb86659fd93>>32), 1)
	}
}

// Slots is a linear-probing table from hashes, which are not zero, to numbers. A slot holds a hash above its number, or
// zero. The top bits of a hash are its home, so the slots are nearly in order of hash.
type Slots struct {
	all   []uint64
	shift uint
}

// probeWindow is how many slots assembly compares at once. So that it can from any home, slots that are neither free
// nor match anything follow the last.
const probeWindow = 4

// NewSlots returns an empty table of 1<<bits slots.
func NewSlots(bits int) Slots {
	s := Slots{Borrow[uint64](1<<bits + probeWindow - 1), uint(32 - bits)}
	s.Clear()
	for i := s.Len(); i < len(s.all); i++ {
		s.all[i] = 1
	}
	return s
}

// Free gives back the memory of a table that will not be used again.
func (s Slots) Free() { GiveBack(s.all) }

// Len returns the number of slots.
func (s Slots) Len() int { return max(len(s.all)-(probeWindow-1), 0) }

// Clear frees every slot.
func (s Slots) Clear() { clear(s.all[:s.Len()]) }

// Search returns the place of the first slot from a hash's home on that is free, or holds the hash with a number that is
// accepted, and that number or [Missing]. One slot must be free.
func (s Slots) Search(hash uint32, accept func(number uint32) bool) (place, number uint32) {
	for place = hash >> (s.shift & 63); s.all[place] != 0; place = (place + 1) & uint32(len(s.all)-probeWindow) {
		if slot := s.all[place]; uint32(slot>>32) == hash && (accept == nil || accept(uint32(slot))) {
			return place, uint32(slot)
		}
	}
	return place, Missing
}

// Put adds a hash, even if it is there already.
func (s Slots) Put(hash, number uint32) {
	place := hash >> (s.shift & 63)
	for s.all[place] != 0 {
		place = (place + 1) & uint32(len(s.all)-probeWindow)
	}
	s.all[place] = uint64(hash)<<32 | uint64(number)
}

// CopyTo puts all that s holds in another table.
func (s Slots) CopyTo(to Slots) {
	var used [256]uint64
	for rest := s.all[:s.Len()]; len(rest) > 0; rest = rest[min(len(rest), len(used)):] {
		n := 0
		for _, slot := range rest[:min(len(rest), len(used))] {
			if used[n%len(used)] = slot; slot != 0 {
				n++
			}
		}
		for _, slot := range used[:n] {
			to.Put(uint32(slot>>32), uint32(slot))
		}
	}
}

// Find is [Slots.Search] for each of hashes, accepting any number.
func (s Slots) Find(numbers, places, hashes []uint32) {
	numbers, places = prefix(numbers, len(hashes)), prefix(places, len(hashes))
	if level >= AVX2 && len(hashes) > 0 && len(s.all) > 0 {
		probeAVX2(s.all, s.shift, numbers, places, hashes)
		return
	}
	for i, hash := range hashes {
		places[i], numbers[i] = s.Search(hash, nil)
	}
}

// Add gives the numbers from next on to the rows that [Slots.Find] has just missed, one for each hash, and returns the
// first that is left. More slots than rows must be free.
func (s Slots) Add(numbers, places, hashes, rows []uint32, next uint32) uint32 {
	for {
		var done int
		if done, next = claim(s.all, numbers, places, hashes, rows, next); done == len(rows) {
			return next
		}
		rows = rows[done:]
		places[rows[0]], _ = s.Search(hashes[rows[0]], nil)
	}
}

// claim stops at a row whose place an earlier one with another hash has taken. It calls nothing, to stay in registers.
//
//go:noinline
func claim(slots []uint64, numbers, places, hashes, rows []uint32, next uint32) (done int, _ uint32) {
	places, hashes = places[:len(numbers)], hashes[:len(numbers)]
	for i, row := range rows {
		slot, hash := &slots[places[row]], uint64(hashes[row])<<32
		held := *slot
		free := uint64(int64(held>>1-1) >> 63) // Whether a row repeats another is too hard to predict for a branch.
		if held |= (hash | uint64(next)) & free; (held^hash)>>32 != 0 {
			return i, next
		}
		*slot, numbers[row], next = held, uint32(held), next-uint32(free)
	}
	return len(rows), next
}

// Narrow sets dst[i] to words[i]-base, wrapped to be unsigned, or to limit if that is less.
func Narrow(dst []uint32, words []int64, base int64, limit uint32) {
	dst = prefix(dst, len(words))
	l, n := split(len(words), 8)
	if l == AVX512 {
		narrowAVX512(dst[:n], words, base, uint64(limit))
		dst, words = dst[n:], words[n:]
	}
	for i, w := range words[:len(dst)] {
		dst[i] = uint32(min(uint64(w-base), uint64(limit)))
	}
}

// ShiftIn sets dst[i] to dst[i]<<bits | codes[i] for every i in codes.
func ShiftIn(dst, codes []uint32, bits uint) {
	dst = prefix(dst, len(codes))
	l, n := split(len(codes), 16)
	switch l {
	case AVX512:
		shiftInAVX512(dst, codes[:n], bits)
	case AVX2:
		shiftInAVX2(dst, codes[:n], bits)
	}
	for i := n; i < len(codes); i++ {
		dst[i] = dst[i]<<bits | codes[i]
	}
}
