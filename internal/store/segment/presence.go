package segment

import (
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// presence is the slots in which a column has a value. The presences of a node's columns are its type tags.
// With neither a list nor a bitmap, they are the first Count slots.
type presence struct {
	Count  int  `json:"count"`
	Stored part `json:"stored,omitzero"`
	Words  int  `json:"words,omitzero"` // Of the bitmap; zero if Stored is a list.

	list  []uint32
	bits  []uint64 // Has a bit for one slot past the last.
	ranks []uint32 // The position at the start of each word.
}

func (p *presence) bind() {
	if p.Words > 0 {
		p.bits = kernel.View[uint64](p.Stored.data)[:p.Words]
		p.ranks = kernel.View[uint32](p.Stored.data[8*p.Words:])[:p.Words]
	} else if p.Stored.Length > 0 {
		p.list = kernel.View[uint32](p.Stored.data)[:p.Count]
	}
}

func (p *presence) isPrefix() bool { return p.list == nil && p.bits == nil }

// rank returns the number of values before slot, and whether slot has one.
func (p *presence) rank(slot uint32) (position int, ok bool) {
	if p.isPrefix() {
		return min(int(slot), p.Count), int(slot) < p.Count
	}
	p.Stored.needAll()
	if p.list != nil {
		return slices.BinarySearch(p.list, slot)
	}
	word := p.bits[slot/64]
	return int(p.ranks[slot/64]) + bits.OnesCount64(word&(1<<(slot%64)-1)), word>>(slot%64)&1 != 0
}

// slot is the inverse of rank.
func (p *presence) slot(position uint32) uint32 {
	one := [1]uint32{position}
	p.toSlots(one[:])
	return one[0]
}

// toSlots replaces each of some positions by its slot.
func (p *presence) toSlots(positions []uint32) {
	if p.isPrefix() {
		return
	}
	if p.Stored.needAll(); p.list != nil {
		for i, position := range positions {
			positions[i] = p.list[position]
		}
		return
	}
	w, wordsEach := 0, float64(p.Words)/float64(p.Count)
	for i, position := range positions {
		// Values that are spread evenly put two guesses close to the word.
		for range 2 {
			w = min(max(w+int(float64(int(position)-int(p.ranks[w]))*wordsEach), 0), p.Words-1)
		}
		for step := 1; p.ranks[w] > position; step *= 2 {
			w = max(w-step, 0)
		}
		if w+1 < p.Words && p.ranks[w+1] <= position {
			w = gallop(w+2, p.Words, func(i int) bool { return p.ranks[i] > position }) - 1
		}
		positions[i] = uint32(64*w) + nthBit(p.bits[w], position-p.ranks[w])
	}
}

// nthBit returns the place of the set bit that has n others below it.
func nthBit(word uint64, n uint32) (place uint32) {
	for half := uint32(32); half > 0; half /= 2 {
		below := uint32(bits.OnesCount64(word >> (place % 64) & (1<<half - 1)))
		above := uint32(int32(below-n-1) >> 31) // All ones if it is not among them.
		place, n = place+half&above, n-below&above
	}
	return place
}

// all yields each position with its slot.
func (p *presence) all(yield func(position int, slot uint32) bool) {
	p.Stored.needAll()
	if p.bits == nil {
		slots := Slots{At: p.list}
		for i := range p.Count {
			if !yield(i, slots.Get(i)) {
				break
			}
		}
		return
	}
	position := 0
	for w, word := range p.bits {
		for ; word != 0; word &= word - 1 {
			if !yield(position, uint32(64*w+bits.TrailingZeros64(word))) {
				return
			}
			position++
		}
	}
}

// locate returns which of the given slots have a value, as indexes into them, and the positions of those values.
// Both live in s.
func (p *presence) locate(slots Slots, s *scratch) (which, positions Slots) {
	every := Slots{N: slots.N}
	if slots.At != nil {
		if p.isPrefix() && int(kernel.Max32(slots.At)) < p.Count {
			return every, slots
		}
		found, at := vector.Resize(s.which, slots.N), vector.Resize(s.positions, slots.N)
		n := p.locateEach(slots.At, found, at)
		s.which, s.positions = found, at
		return listed(found[:n]), listed(at[:n])
	}

	first := uint32(slots.First)
	lo, _ := p.rank(first)
	hi, _ := p.rank(first + uint32(slots.N))
	positions = Slots{First: lo, N: hi - lo}
	switch {
	case p.isPrefix() || positions.N == slots.N || positions.N == 0:
		return Slots{N: positions.N}, positions
	case p.list != nil:
		s.which = vector.Resize(s.which, positions.N)
		for i, slot := range p.list[lo:hi] {
			s.which[i] = slot - first
		}
		return listed(s.which), positions
	}
	words := p.bits[first/64 : (int(first)+slots.N+63)/64]
	s.which = vector.Resize(s.which, 64*len(words))
	kernel.Select(s.which, words, first&^63-first)
	skip := lo - int(p.ranks[first/64])
	return listed(s.which[skip : skip+positions.N]), positions
}

// locateEach is locate for listed slots. It fills the start of which and of positions, and returns how much.
func (p *presence) locateEach(slots, which, positions []uint32) (n int) {
	p.Stored.needAll()
	switch {
	case p.bits != nil:
		for i, slot := range slots {
			word := p.bits[slot/64]
			which[n], positions[n] = uint32(i), p.ranks[slot/64]+uint32(bits.OnesCount64(word&(1<<(slot%64)-1)))
			n += int(word >> (slot % 64) & 1)
		}
	case p.list != nil:
		list, at := p.list, 0
		for i, slot := range slots {
			// Slots mostly ascend, and then the last search has ended at or near this one's answer.
			if at > 0 && list[at-1] >= slot {
				at, _ = slices.BinarySearch(list[:at], slot)
			} else if at < len(list) && list[at] < slot {
				at = gallop(at+1, len(list), func(j int) bool { return list[j] >= slot })
			}
			if at < len(list) && list[at] == slot {
				which[n], positions[n] = uint32(i), uint32(at)
				n++
			}
		}
	default:
		for i, slot := range slots {
			if which[n], positions[n] = uint32(i), slot; int(slot) < p.Count {
				n++
			}
		}
	}
	return n
}

// spread turns a bit for each of the positions into a bit for each slot of the block that starts at first.
func (p *presence) spread(dst, dense []uint64, first int, positions Slots) {
	switch {
	case p.bits != nil:
		kernel.Deposit(dst, p.bits[first/64:first/64+len(dst)], dense)
	case p.list != nil:
		clear(dst)
		for i, slot := range p.list[positions.First:][:positions.N] {
			slot -= uint32(first)
			dst[slot/64] |= dense[i/64] >> (i % 64) & 1 << (slot % 64)
		}
	default:
		clear(dst[copy(dst, dense):])
	}
}

// writePresence stores the ascending slots of a column in the smallest form.
func (w *writer) writePresence(slots []uint32, of int) presence {
	p := presence{Count: len(slots)}
	words := of/64 + 1
	switch {
	case int(slots[len(slots)-1]) == len(slots)-1:
	case len(slots) < 3*words:
		p.Stored = w.put(&w.sizes.Columns, kernel.Bytes(slots))
	default:
		bitmap, ranks := make([]uint64, words), make([]uint32, words)
		for _, slot := range slots {
			bitmap[slot/64] |= 1 << (slot % 64)
		}
		for i, word := range bitmap[:words-1] {
			ranks[i+1] = ranks[i] + uint32(bits.OnesCount64(word))
		}
		p.Words, p.Stored = words, w.put(&w.sizes.Columns, kernel.Bytes(bitmap), kernel.Bytes(ranks))
	}
	return p
}
