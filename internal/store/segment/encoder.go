package segment

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// encoder turns one column at a time into parts. It keeps its memory from one to the next.
type encoder struct {
	*writer
	scratch
	values vector.Vector
	slots  []uint32
	words  []int64
	texts  []string
	unique []string
	hashes []uint32 // Of unique.
	keys   []uint64
	order  []uint32
	codes  []uint32
	table  []uint32
	bytes  []byte
	text   []byte
	sort   kernel.SortScratch
	heaps  [][]byte // For the texts of each source.
}

// encoders keeps memory from one segment to the next, since fresh pages cost more than the encoding does.
var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder(w *writer) *encoder {
	e := encoders.Get().(*encoder)
	e.writer = w
	return e
}

func (e *encoder) retire() {
	e.writer = nil
	clear(e.texts)
	clear(e.unique[:cap(e.unique)])
	clear(e.values.Texts[:cap(e.values.Texts)])
	encoders.Put(e)
}

func ofKind(kind value.Kind) func(*node) *column {
	return func(n *node) *column { return n.column(kind) }
}

// gather calls take with the values that each source gives to a column, and leaves their new slots in e.slots.
func (e *encoder) gather(sources []source, pick func(*node) *column, take func(n *node, from *column, positions Slots)) {
	e.slots = e.slots[:0]
	base := uint32(0)
	for _, s := range sources {
		var from *column
		if s.node != nil {
			from = pick(s.node)
		}
		if from != nil {
			if which, positions := from.Present.locate(s.slots, &e.scratch); which.N > 0 {
				start := len(e.slots)
				e.slots = slices.Grow(e.slots, which.N)[:start+which.N]
				for i := range which.N {
					e.slots[start+i] = base + which.Get(i)
				}
				take(s.node, from, positions)
			}
		}
		base += uint32(s.slots.N)
	}
}

// gatherValues leaves a column's values in e.words or e.texts.
func (e *encoder) gatherValues(sources []source, pick func(*node) *column) {
	clear(e.texts)
	e.words, e.texts = e.words[:0], e.texts[:0]
	most, texts := 0, 0
	for _, s := range sources {
		if s.node != nil && pick(s.node) != nil {
			most += min(s.slots.N, pick(s.node).Present.Count)
		}
	}
	e.slots = slices.Grow(e.slots[:0], most)
	e.gather(sources, pick, func(_ *node, from *column, positions Slots) {
		if from.Kind.IsText() { // The texts of every source must outlive the next read.
			if texts++; texts > len(e.heaps) {
				e.heaps = append(e.heaps, nil)
			}
			e.values.Heap, e.texts = e.heaps[texts-1], slices.Grow(e.texts, most-len(e.texts))
			defer func() { e.heaps[texts-1], e.values.Heap = e.values.Heap, nil }()
		} else if from.Kind.IsWord() {
			e.words = slices.Grow(e.words, most-len(e.words))
		}
		if from.Kind.IsText() && from.Dictionary != nil && from.Numbers == nil {
			from.readEntries(Slots{N: from.Entries}, &e.values, &e.scratch)
			e.entries = from.Dictionary.read(e.entries, positions)
			for _, entry := range e.entries {
				e.texts = append(e.texts, e.values.Texts[entry])
			}
		} else if from.Kind.IsWord() || from.Kind.IsText() {
			from.read(positions, &e.values, &e.scratch)
			e.words, e.texts = append(e.words, e.values.Words...), append(e.texts, e.values.Texts...)
		}
	})
}

func (e *encoder) writeColumn(c *column, slots int, sources []source) {
	e.gatherValues(sources, ofKind(c.Kind))
	c.Present = e.writePresence(e.slots, slots)
	if c.Kind.IsWord() {
		e.writeWords(c, e.words)
	} else if c.Kind.IsText() {
		e.writeTexts(c, e.texts)
	}
}

func (e *encoder) writeResidue(n *node, sources []source) {
	e.gatherValues(sources, func(n *node) *column { return n.residue })
	n.residue.Present = e.writePresence(e.slots, n.slots)
	e.writeTextEntries(n.residue, e.texts, &e.sizes.RowIndex)
}

// widthOf returns the bits that numbers up to top are packed in.
func widthOf(top uint64) uint {
	if width := uint(bits.Len64(top)); width <= 56 {
		return width
	}
	return 64
}

// codeWidth is widthOf for codes that filters scan, which is far quicker on whole bytes.
func codeWidth(top uint64) uint {
	switch width := widthOf(top); {
	case width > 0 && width <= 16:
		return (width + 7) &^ 7
	case width > 28 && width <= 32:
		return 32
	default:
		return width
	}
}

func pack[T uint32 | uint64](e *encoder, account *int64, numbers []T, width uint) *packed {
	e.bytes = kernel.Pack(e.bytes[:0], numbers, width)
	return &packed{Bits: e.put(account, e.bytes), Width: width}
}
