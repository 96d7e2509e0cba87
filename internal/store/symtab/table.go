// Package symtab compresses short strings with a static table of symbols, after the idea of FSST.
//
// A table has up to 255 symbols of 1 to 8 bytes. An encoded string is a sequence of one-byte codes, each naming a
// symbol, except that code 255 is followed by a literal byte. Strings are encoded separately, so any one can be read
// alone, and equal strings have equal encodings. Training and encoding are deterministic.
//
// A stored table is its number of symbols in one byte, then each symbol as a length byte and that many bytes.
package symtab

import (
	"encoding/binary"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
)

const maxSymbols = kernel.Escape

// Table is a set of symbols. It never changes, and is safe for concurrent use.
type Table struct {
	symbols kernel.Symbols
	count   int
	matcher *matcher // Nil in a parsed table.
}

// AppendBinary appends the stored form of t to dst.
func (t *Table) AppendBinary(dst []byte) []byte {
	dst = append(dst, byte(t.count))
	for code := range t.count {
		word, length := t.symbols.Get(uint8(code))
		var text [kernel.MaxSymbol]byte
		binary.LittleEndian.PutUint64(text[:], word)
		dst = append(append(dst, byte(length)), text[:length]...)
	}
	return dst
}

// Parse reads a table from exactly the bytes that [Table.AppendBinary] wrote, and keeps no reference to them.
// The table decodes but cannot encode.
func Parse(b []byte) (*Table, error) {
	if len(b) == 0 {
		return nil, fault.New(fault.Corrupt, "a symbol table is empty")
	}
	t := &Table{count: int(b[0])}
	b = b[1:]
	for code := range t.count {
		if len(b) == 0 || b[0] == 0 || b[0] > kernel.MaxSymbol || int(b[0]) >= len(b) {
			return nil, fault.New(fault.Corrupt, "symbol %d of a symbol table is damaged", code)
		}
		length := int(b[0])
		var text [kernel.MaxSymbol]byte
		copy(text[:length], b[1:])
		t.symbols.Set(uint8(code), binary.LittleEndian.Uint64(text[:]), length)
		b = b[1+length:]
	}
	if len(b) > 0 {
		return nil, fault.New(fault.Corrupt, "a symbol table is followed by %d stray bytes", len(b))
	}
	return t, nil
}

// Decode appends the string that src encodes to dst, whose spare capacity it may overwrite. Damaged input gives
// arbitrary text.
func (t *Table) Decode(dst, src []byte) []byte { return t.symbols.Expand(dst, src) }

// DecodeRun is [Table.Decode] for many strings back to back, and much faster for each. On entry ends[i] is where
// string i ends in src; on return, where it ends in the result, which must stay under 4 GiB. Damaged input gives
// arbitrary text, and ends that are inside the result but perhaps out of order.
func (t *Table) DecodeRun(dst, src []byte, ends []uint32) []byte {
	return t.symbols.ExpandRun(dst, src, ends)
}
