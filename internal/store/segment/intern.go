package segment

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// An interner numbers texts in the order in which it first meets them. It borrows them until it is reset.
type interner struct {
	distinct []string
	slots    []internSlot // Linear probing, at most half full.
	spare    []internSlot
}

// The key of a text of up to 8 bytes spells it, so that finding one reads no other text. A longer one has its hash.
type internSlot struct {
	key        uint64
	length, id uint32 // The id counts from 1.
}

var internSeed = rand.Uint64() | 1

func internKey(text string) uint64 {
	switch b, n := unsafe.Slice(unsafe.StringData(text), len(text)), len(text); {
	case n > 8:
		return xxh3.HashString(text)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<32
	case n > 0:
		return uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	return 0
}

func (x *interner) home(key uint64) uint32 {
	hi, lo := bits.Mul64(key^0x9e3779b97f4a7c15, internSeed)
	return uint32((hi^lo)>>20) & uint32(len(x.slots)-1)
}

func (x *interner) reset() {
	clear(x.distinct)
	x.distinct, x.slots = x.distinct[:0], vector.Zeroed(x.slots, 4*probeGroup)
}

// add appends the number of each text to codes.
func (x *interner) add(codes []uint32, texts []string) []uint32 {
	var keys [probeGroup]uint64
	var homes [probeGroup]uint32
	at := len(codes)
	codes = vector.Room(codes, len(texts))[:at+len(texts)]
	for group := range slices.Chunk(texts, probeGroup) {
		if 2*(len(x.distinct)+probeGroup) > len(x.slots) {
			x.grow()
		}
		for i, text := range group {
			keys[i] = internKey(text)
			homes[i] = x.home(keys[i])
		}
		slots, mask := x.slots, uint32(len(x.slots)-1)
		if len(slots) > 1<<12 {
			kernel.Prefetch(unsafe.Pointer(&slots[0]), homes[:len(group)], 4)
		}
		for i, text := range group {
			for home := homes[i]; ; home = (home + 1) & mask {
				s := &slots[home]
				if s.id == 0 {
					x.distinct = append(vector.Room(x.distinct, 1), text)
					*s = internSlot{keys[i], uint32(len(text)), uint32(len(x.distinct))}
				} else if s.key != keys[i] || s.length != uint32(len(text)) || len(text) > 8 && x.distinct[s.id-1] != text {
					continue
				}
				codes[at+i] = s.id - 1
				break
			}
		}
		at += len(group)
	}
	return codes
}

func (x *interner) grow() {
	old, size := x.slots, 4*len(x.slots)
	if size > 1<<18 {
		size /= 2
	}
	if cap(x.spare) < size {
		x.spare = kernel.Table[internSlot](size)
	}
	x.slots, x.spare = vector.Zeroed(x.spare, size), old
	for _, s := range old {
		if s.id != 0 {
			home := x.home(s.key)
			for x.slots[home].id != 0 {
				home = (home + 1) & uint32(size-1)
			}
			x.slots[home] = s
		}
	}
}

// maxLayouts is the most spellings of a time that one column can have and still be stored as numbers.
const maxLayouts = 1024

// instants collects strings as the instants that they spell.
type instants struct {
	micros  []int64
	of      []uint32 // The layout of each.
	layouts []value.TimeLayout
	known   map[value.TimeLayout]uint32
}

func (t *instants) reset() {
	t.micros, t.of, t.layouts = t.micros[:0], t.of[:0], nil
	clear(t.known)
}

func (t *instants) number(layout value.TimeLayout) uint32 {
	if n := len(t.of); n > 0 && t.layouts[t.of[n-1]] == layout {
		return t.of[n-1]
	}
	id, ok := t.known[layout]
	if !ok {
		if t.known == nil {
			t.known = map[value.TimeLayout]uint32{}
		}
		id = uint32(len(t.layouts))
		t.known[layout], t.layouts = id, append(t.layouts, layout)
	}
	return id
}

// add reports false, and may have added some, unless all the strings at some positions can be printed back.
func (t *instants) add(from *column, positions Slots, values *vector.Vector, s *scratch) bool {
	for first := 0; first < positions.N; {
		at := positions.Slice(first, min(first+1+16*first, first+vector.Size, positions.N)) // Most columns fail at once.
		from.readUnprinted(at, values, s)
		if first += at.N; from.Times != nil {
			t.micros, s.ends = append(vector.Room(t.micros, at.N), values.Words...), from.Times.Of.read(s.ends, at)
			for _, layout := range s.ends {
				t.of = append(t.of, t.number(from.Times.Layouts[layout]))
			}
		}
		for _, text := range values.Texts {
			micros, layout, ok := value.ParseTimeText(text)
			if !ok {
				return false
			}
			t.micros, t.of = append(t.micros, micros), append(t.of, t.number(layout))
		}
		if len(t.layouts) > maxLayouts {
			return false
		}
	}
	return true
}
