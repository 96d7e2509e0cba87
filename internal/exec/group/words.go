package group

import (
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// An array indexed by word is used while it is this small, or has this many places for each word in it.
	smallWindow  = 1 << 18
	windowSpread = 32

	// Look-ups in a table of more slots than cachedSlots are prefetched, so many at a time.
	cachedSlots = 1 << 14
	lookahead   = 128
)

// seed keeps data from being chosen to collide.
var seed = rand.Uint64()

// wordTable numbers words. While they lie close together it is an array over their range, and otherwise a
// linear-probing hash table. Both hold a number plus one, so that zero is free.
type wordTable struct {
	words   []int64 // In order of arrival.
	numbers []uint32

	base   int64
	window []uint32
	slots  []wordSlot
}

type wordSlot struct {
	word   int64
	number uint32
}

func hashWord(w int64) uint32 {
	hi, lo := bits.Mul64(uint64(w)^seed, 0x9e3779b97f4a7c15)
	return uint32((hi ^ lo) * 0xd6e8feb86659fd93 >> 32)
}

// number finds or gives the number of each word. New numbers are drawn from count; if it is nil, the table is only read
// and a new word is [Missing].
func (t *wordTable) number(words []int64, numbers []uint32, count *uint32) {
	if count == nil {
		t.find(words, numbers[:len(words)])
		return
	}
	if t.slots != nil {
		if 2*len(t.words)+len(words) >= len(t.slots) {
			t.arrange(words)
		}
	} else if lo, hi := kernel.MinMaxInt64(words); lo < t.base || uint64(hi-t.base) >= uint64(len(t.window)) {
		t.arrange(words)
	}
	numbers = numbers[:len(words)]
	t.words, t.numbers = vector.Room(t.words, len(words)), vector.Room(t.numbers, len(words))
	if t.slots != nil {
		t.probe(words, numbers, count)
		return
	}
	window, base := t.window, t.base
	for i, w := range words {
		number := window[w-base]
		if number == 0 {
			number = t.admit(w, count)
			window[w-base] = number
		}
		numbers[i] = number - 1
	}
}

func (t *wordTable) find(words []int64, numbers []uint32) {
	if t.slots != nil {
		t.probe(words, numbers, nil)
		return
	}
	window, base := t.window, t.base
	for i, w := range words {
		number := uint32(0)
		if at := uint64(w - base); at < uint64(len(window)) {
			number = window[at]
		}
		numbers[i] = number - 1
	}
}

func (t *wordTable) admit(w int64, count *uint32) uint32 {
	t.words, t.numbers = append(t.words, w), append(t.numbers, *count)
	*count++
	return *count
}

func (t *wordTable) probe(words []int64, numbers []uint32, count *uint32) {
	slots, mask := t.slots, uint32(len(t.slots)-1)
	for i, w := range words {
		numbers[i] = hashWord(w) & mask
	}
	for i, w := range words {
		if i%lookahead == 0 && len(slots) > cachedSlots {
			kernel.Prefetch(unsafe.Pointer(&slots[0]), numbers[i:min(i+lookahead, len(numbers))], 4)
		}
		at := numbers[i]
		slot := &slots[at]
		for slot.word != w && slot.number != 0 {
			at = (at + 1) & mask
			slot = &slots[at]
		}
		if slot.number == 0 && count != nil {
			*slot = wordSlot{w, t.admit(w, count)}
		}
		numbers[i] = slot.number - 1
	}
}

// arrange lays the table out anew, with room for the coming words.
func (t *wordTable) arrange(coming []int64) {
	lo, hi := kernel.MinMaxInt64(coming)
	knownLo, knownHi := kernel.MinMaxInt64(t.words)
	lo, hi = min(lo, knownLo), max(hi, knownHi)
	most := len(t.words) + len(coming)
	t.window, t.slots = nil, nil

	if span := uint64(hi - lo); span < uint64(min(smallWindow, 128*most)+windowSpread*len(t.words)) {
		// Room on both sides keeps a drifting range from being copied at every batch.
		if t.base = lo - int64(span/2); t.base > lo || lo >= 0 && t.base < 0 {
			t.base = min(lo, 0)
		}
		t.window = kernel.Table[uint32](int(uint64(hi-t.base) + span/2 + 1))
		for i, w := range t.words {
			t.window[w-t.base] = t.numbers[i] + 1
		}
		return
	}
	t.slots = kernel.Table[wordSlot](1 << bits.Len(uint(3*len(t.words)+len(coming))))
	mask := uint32(len(t.slots) - 1)
	var homes [lookahead]uint32
	for start := 0; start < len(t.words); start += lookahead {
		some := t.words[start:min(start+lookahead, len(t.words))]
		for i, w := range some {
			homes[i] = hashWord(w) & mask
		}
		kernel.Prefetch(unsafe.Pointer(&t.slots[0]), homes[:len(some)], 4)
		for i, w := range some {
			at := homes[i]
			for t.slots[at].number != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = wordSlot{w, t.numbers[start+i] + 1}
		}
	}
}

// repack changes every word, keeping its number.
func (t *wordTable) repack(change func(int64) int64) {
	for i, w := range t.words {
		t.words[i] = change(w)
	}
	t.window, t.slots = nil, nil
}

func (t *wordTable) bytes() int {
	return 8*cap(t.words) + 4*cap(t.numbers) + 4*len(t.window) + 16*len(t.slots)
}
