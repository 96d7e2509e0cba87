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
	hashes    []uint32
}

// number finds or gives the number of each string, which is its row in distinct. If frozen, a new one is [Missing].
func (t *stringTable) number(texts []string, numbers []uint32, distinct *vector.Vector, frozen bool) {
	if t.slots == nil || !frozen && 2*t.count+len(texts) >= len(t.slots) {
		t.grow(len(texts))
	}
	slots, mask := t.slots, uint32(len(t.slots)-1)
	t.hashes = vector.Resize(t.hashes, len(texts))
	for i, text := range texts {
		t.hashes[i] = uint32(xxh3.HashStringSeed(text, seed))
		numbers[i] = t.hashes[i] & mask
	}
	for i, text := range texts {
		if i%lookahead == 0 && len(slots) > cachedSlots {
			kernel.Prefetch(unsafe.Pointer(&slots[0]), numbers[i:min(i+lookahead, len(numbers))], 3)
		}
		hash, at := t.hashes[i], numbers[i]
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
}

func (t *stringTable) grow(coming int) {
	old := t.slots
	t.slots = make([]uint64, 1<<bits.Len(uint(3*t.count+coming)))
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
