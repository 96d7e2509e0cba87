package symtab

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/basalt-db/basalt/internal/kernel"
)

const slotBits = 11

// symbol is up to 8 bytes, little-endian and padded with zeros. One of several bytes holds no zero byte, so it never
// matches the padding after the end of a string.
type symbol struct {
	word   uint64
	length int
}

// match is a code in the high byte and the number of bytes that it covers in the low one.
type match uint16

const noMatch = match(kernel.Escape<<8 | 1)

func (m match) code() byte   { return byte(m >> 8) }
func (m match) length() uint { return uint(byte(m)) }

// matcher finds the longest symbol at a position with independent look-ups and no branch. The price is that a slot
// holds one symbol, so training passes over a symbol whose slot is taken.
type matcher struct {
	long   [1 << slotBits]slot // Symbols of 5 to 8 bytes, by a hash of the first 5.
	medium [1 << slotBits]slot // Symbols of 3 or 4 bytes, by a hash of the first 3.
	short  [1 << 16]match      // The best match of 1 or 2 bytes, by the next 2.
}

// slot matches the text w if w&mask == word.
type slot struct {
	word, mask uint64
	match      match
}

var emptySlot = slot{word: 1}

func (m *matcher) reset() {
	for i := range m.long {
		m.long[i], m.medium[i] = emptySlot, emptySlot
	}
	for i := range m.short {
		m.short[i] = noMatch
	}
}

// hash mixes the first n bytes of w into a slot number. Shifting the multiplier drops the other bytes.
func hash(w uint64, n uint) uint64 {
	return w * (uint64(0x9e3779b97f4a7c15)>>(64-8*n) | 1) << (64 - 8*n) >> (64 - slotBits)
}

// add gives s the code, unless its slot is taken.
func (m *matcher) add(s symbol, code int) bool {
	found := match(code<<8 | s.length)
	switch s.length {
	case 1:
		for i := s.word; i < uint64(len(m.short)); i += 256 {
			if m.short[i] == noMatch {
				m.short[i] = found
			}
		}
	case 2:
		m.short[s.word] = found
	default:
		at := &m.long[hash(s.word, 5)]
		if s.length < 5 {
			at = &m.medium[hash(s.word, 3)]
		}
		if *at != emptySlot {
			return false
		}
		*at = slot{s.word, 1<<(8*s.length) - 1, found}
	}
	return true
}

// find returns the best match for the text that starts with w.
func (m *matcher) find(w uint64) match {
	return m.long[hash(w, 5)].or(w, m.medium[hash(w, 3)].or(w, m.short[uint16(w)]))
}

func (s *slot) or(w uint64, other match) match {
	var hit match
	if w&s.mask == s.word {
		hit = 1
	}
	return other ^ (other^s.match)&-hit
}

// wordAt returns the 8 bytes of s from i on, padded with zeros.
func wordAt(s string, i uint) uint64 {
	b := unsafe.Slice(unsafe.StringData(s), len(s))
	if len(b) >= 8 {
		from := min(i, uint(len(b))-8)
		return binary.LittleEndian.Uint64(b[from:from+8]) >> (8 * (i - from) & 63)
	}
	var padded [8]byte
	copy(padded[:], b[i:])
	return binary.LittleEndian.Uint64(padded[:])
}

// Encode appends the encoding of s, at most twice its length, to dst, whose spare capacity it may overwrite.
// The table must come from [Train].
func (t *Table) Encode(dst []byte, s string) []byte {
	m := t.matcher
	if m == nil {
		panic("symtab: a parsed table cannot encode")
	}
	n := len(dst)
	dst = slices.Grow(dst, 2*len(s))[:n+2*len(s)]
	for i := uint(0); i < uint(len(s)); {
		w := wordAt(s, i)
		found := m.find(w)
		// The literal is always written, and kept only after the escape code.
		dst[n], dst[n+1] = found.code(), byte(w)
		n += 1 + (int(found.code())+1)>>8
		i += found.length()
	}
	return dst[:n]
}
