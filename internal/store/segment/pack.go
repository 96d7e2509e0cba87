package segment

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// minPacked is the fewest values in a column that is worth packing.
const minPacked = 64

// Pack returns a copy of a fresh table that is to wait for [Write], in a fraction of the memory: numbers take the bytes
// that they need, and repeated texts are kept once. The rows have just been parsed, so this work is done in the cache, and
// Write is spared it.
//
// Nothing but Write, [Builder.Append] and the methods that return ids and fields may be given the copy before
// [Table.Unpacked].
func (t *Table) Pack() *Table {
	p := packers.Get().(*packer)
	defer packers.Put(p)
	p.size = 0
	root := p.node(t.root)
	p.interner.reset()
	clear(p.values.Texts[:cap(p.values.Texts)])
	return &Table{root: root, rows: t.rows, rawSize: t.rawSize, packedSize: p.size}
}

// Unpacked returns the table, or a fresh copy of it if it came from [Table.Pack].
func (t *Table) Unpacked() *Table {
	if t.packedSize == 0 {
		return t
	}
	b := NewBuilder()
	b.Append(t, nil)
	return b.View()
}

// Held returns the bytes of memory that a fresh or packed table takes.
func (t *Table) Held() int64 {
	if t.packedSize > 0 {
		return t.packedSize
	}
	return t.rawSize
}

type packer struct {
	scratch
	interner interner
	instants instants
	values   vector.Vector
	codes    []uint32
	size     int64
}

var packers = sync.Pool{New: func() any { return new(packer) }}

func kept[T any](p *packer, s []T) []T {
	p.size += int64(len(kernel.Bytes(s)))
	return slices.Clone(s)
}

func (p *packer) node(n *node) *node {
	const overhead = 512 // About the size of a node and a column.
	out := &node{key: n.key, slots: n.slots, columns: make([]*column, len(n.columns)), children: make([]*node, len(n.children))}
	p.size += overhead
	for i, c := range n.columns {
		out.columns[i] = p.column(c, n.key != IDField)
	}
	if n.residue != nil {
		out.residue = p.column(n.residue, false)
	}
	for i, child := range n.children {
		out.children[i] = p.node(child)
	}
	if n.elem != nil {
		out.elem = p.node(n.elem)
	}
	return out
}

func (p *packer) column(from *column, packs bool) *column {
	n := from.Present.Count
	c := &column{Kind: from.Kind, Present: presence{Count: n, list: kept(p, from.Present.list)}}
	switch packs = packs && n >= minPacked; {
	case packs && c.Kind.IsWord() && c.Kind != value.Float:
		c.Numbers = p.numbers(from.words)
	case packs && c.Kind == value.String && p.times(c, from):
	case packs && c.Kind.IsText() && p.dictionary(c, from):
	default:
		c.words, c.Offsets.fresh, c.Text.data = kept(p, from.words), kept(p, from.Offsets.fresh), kept(p, from.Text.data)
	}
	return c
}

func (p *packer) numbers(words []int64) *numbers {
	lo, hi := kernel.MinMaxInt64(words)
	return &numbers{Codes: wholeBytes(p, words, lo, uint64(hi-lo)), Base: lo, Step: 1}
}

// wholeBytes packs numbers, less a base, in the fewest of 0, 1, 2, 4 and 8 bytes that hold top.
func wholeBytes[T uint32 | int64](p *packer, numbers []T, base T, top uint64) packed {
	var width uint
	if top > 0 {
		width = max(8, uint(1)<<bits.Len(uint(bits.Len64(top)-1)))
	}
	data := make([]byte, kernel.PackedSize(len(numbers), width))
	switch p.size += int64(len(data)); width {
	case 8:
		narrowTo(data, numbers, base)
	case 16:
		narrowTo(kernel.View[uint16](data), numbers, base)
	case 32:
		narrowTo(kernel.View[uint32](data), numbers, base)
	case 64:
		narrowTo(kernel.View[uint64](data), numbers, base)
	}
	return packed{Bits: part{data: data}, Width: width}
}

func narrowTo[To uint8 | uint16 | uint32 | uint64, From uint32 | int64](dst []To, src []From, base From) {
	dst = dst[:len(src)]
	for i, n := range src {
		dst[i] = To(n - base)
	}
}

func (p *packer) times(c, from *column) bool {
	t := &p.instants
	if t.reset(); !t.add(from, Slots{N: from.Present.Count}, &p.values, &p.scratch) {
		return false
	}
	c.Numbers, c.Times = p.numbers(t.micros), &timeText{t.layouts, wholeBytes(p, t.of, 0, uint64(len(t.layouts)-1))}
	return true
}

// dictionary gives up as soon as the texts are seen to repeat too little, since Write would look most of them up again.
func (p *packer) dictionary(c, from *column) bool {
	x, n := &p.interner, from.Present.Count
	x.reset()
	for p.codes = p.codes[:0]; len(p.codes) < n; {
		from.read(Slots{First: len(p.codes), N: min(n-len(p.codes), 4*minPacked)}, &p.values, &p.scratch)
		if p.codes = x.add(p.codes, p.values.Texts); len(x.distinct) > len(p.codes)*2/3 {
			return false
		}
	}
	text, offsets := p.text[:0], append(p.starts[:0], 0)
	for _, entry := range x.distinct {
		text = append(text, entry...)
		offsets = append(offsets, uint32(len(text)))
	}
	p.text, p.starts, c.Text.data, c.Offsets.fresh = text, offsets, kept(p, text), kept(p, offsets)
	c.Dictionary, c.Entries = new(wholeBytes(p, p.codes, 0, uint64(len(x.distinct)-1))), len(x.distinct)
	return true
}
