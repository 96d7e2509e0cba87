package function

import (
	"encoding/binary"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// casing is a change to lower or to upper case.
type casing struct {
	first  byte // Of the 26 ASCII letters that change.
	change func(rune) rune
	short  func() *[twoBytes]rune // The results for characters of up to two bytes, which spare change its search.
}

const twoBytes = 0x800

var lowerCase, upperCase = newCasing('A', unicode.ToLower), newCasing('a', unicode.ToUpper)

func newCasing(first byte, change func(rune) rune) *casing {
	return &casing{first, change, sync.OnceValue(func() *[twoBytes]rune {
		table := new([twoBytes]rune)
		for r := range table {
			table[r] = change(rune(r))
		}
		return table
	})}
}

// append appends s in the case. aligned reports that every character kept its length.
func (k *casing) append(dst []byte, s string) (_ []byte, aligned bool) {
	const ones = 0x0101010101010101
	from, past := ones*uint64(0x80-k.first), ones*uint64(0x80-k.first-26)
	b, short := bytesOf(s), k.short()
	for aligned = true; len(b) > 0; {
		for len(b) >= 8 {
			word := binary.LittleEndian.Uint64(b)
			if word&topBits != 0 {
				break
			}
			// A byte's top bit is set by the first sum if it is at least first, and by the second if it is past the letters.
			dst, b = binary.LittleEndian.AppendUint64(dst, word^(word+from)&^(word+past)&topBits>>2), b[8:]
		}
		for len(b) > 0 && b[0] < utf8.RuneSelf {
			dst, b = append(dst, byte(short[b[0]])), b[1:]
		}
		for len(b) > 0 && b[0] >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(b)
			if r < twoBytes {
				r = short[r]
			} else {
				r = k.change(r)
			}
			dst, b, aligned = utf8.AppendRune(dst, r), b[size:], aligned && utf8.RuneLen(r) == size
		}
	}
	return dst, aligned
}

// changeAll makes dst the rows of v in the case, packed. It takes one pass if they are packed already.
func (k *casing) changeAll(c *Call, dst, v *vector.Vector) error {
	dst.Reset(value.String, c.N)
	rows, aligned := columnOf(v, v.Texts), false
	if v.Packed && !v.Const {
		dst.Heap, aligned = k.append(dst.Heap, value.Borrow(v.Heap))
	}
	if !aligned {
		dst.Heap = dst.Heap[:0]
		for i := range dst.Texts {
			start := len(dst.Heap)
			dst.Heap, _ = k.append(dst.Heap, rows.at(i))
			dst.Texts[i] = value.Borrow(dst.Heap[start:]) // Only for its length, since the heap may move.
			if err := c.spend(len(dst.Texts[i])); err != nil {
				return err
			}
		}
		rows = columnOf(dst, dst.Texts)
	}
	for i, rest := 0, value.Borrow(dst.Heap); i < c.N; i++ {
		size := len(rows.at(i))
		dst.Texts[i], rest = rest[:size], rest[size:]
	}
	dst.Packed = true
	return nil
}

// overload leaves its results in the heap of c.Out. A batch that is split by kind has one part with strings, so no later
// part overwrites them.
func (k *casing) overload() overload {
	return gives[string](loop(func(c *Call) error { return k.changeAll(c, c.Out, c.Args[0]) }, paramFor(value.String)))
}
