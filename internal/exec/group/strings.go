package group

import (
	"math/bits"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// stringTable numbers strings. It is a linear-probing hash table whose slots hold a hash above a number plus one.
type stringTable struct {
	slots     []uint64
	count     int
	textBytes int
}

// number finds or gives the number of each string, which is its row in distinct. If frozen, a new one is [Missing].
func (t *stringTable) number(texts []string, numbers []uint32, distinct *vector.Vector, frozen bool) {
	if t.slots == nil || !frozen && 2*t.count+len(texts) >= len(t.slots) {
		t.grow(len(texts))
	}
	slots, mask := t.slots, uint32(len(t.slots)-1)
	var hashes [lookahead]uint32
	for len(texts) > 0 {
		some := texts[:min(len(texts), lookahead)]
		large := len(slots) > cachedSlots
		if large {
			kernel.Touch(some)
		}
		for i, text := range some {
			hashes[i] = uint32(xxh3.HashStringSeed(text, seed))
			numbers[i] = hashes[i] & mask
		}
		if large {
			t.prefetch(hashes[:len(some)], numbers[:len(some)], distinct.Texts)
		}
		for i, text := range some {
			hash, at := hashes[i], numbers[i]
			for slots[at] != 0 && (uint32(slots[at]>>32) != hash || distinct.Texts[uint32(slots[at])-1] != text) {
				at = (at + 1) & mask
			}
			if slots[at] == 0 && !frozen {
				distinct.Push(value.NewString(text))
				t.textBytes += len(text)
				slots[at], t.count = uint64(hash)<<32|uint64(distinct.N), t.count+1
			}
			numbers[i] = uint32(slots[at]) - 1
		}
		texts, numbers = texts[len(some):], numbers[len(some):]
	}
}

// prefetch loads, a stage at a time, the slots, string headers and bytes that probes from homes will most likely read.
func (t *stringTable) prefetch(hashes, homes []uint32, known []string) {
	kernel.Prefetch(unsafe.Pointer(&t.slots[0]), homes, 3)
	var numbers [lookahead]uint32
	var candidates [lookahead]string
	n := 0
	for i, at := range homes {
		slot := t.slots[at]
		if numbers[n%lookahead] = uint32(slot) - 1; uint32(slot>>32) == hashes[i] && slot != 0 {
			n++
		}
	}
	kernel.Touch(vector.Gather(candidates[:0], known, numbers[:n]))
}

// grow makes room. A slot's home in the larger table follows from its old one, so the copying is nearly sequential.
func (t *stringTable) grow(coming int) {
	old := t.slots
	t.slots = kernel.Table[uint64](1 << bits.Len(uint(4*t.count+coming)))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			at := uint32(slot>>32) & mask
			for t.slots[at] != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = slot
		}
	}
}
