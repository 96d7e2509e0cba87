package segment

import (
	"math/bits"
	"sync"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// encoder turns one column at a time into parts. It keeps its memory from one to the next.
type encoder struct {
	*writer
	scratch
	framer framer
	values vector.Vector
	slots  []uint32
	words  []int64
	texts  []string
	keys   []uint64
	order  []uint32
	codes  []uint32
	table  []uint32
	bytes  []byte
	text   []byte
	sort   kernel.SortScratch

	interner  interner
	instants  instants
	batch     []string
	picked    []uint32
	heaps     [][]byte // For the texts that sources had to decode,
	heapsUsed int      // of which so many are in use.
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
	e.interner.reset()
	clear(e.batch[:cap(e.batch)])
	clear(e.values.Texts[:cap(e.values.Texts)])
	encoders.Put(e)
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

// codeWidth is widthOf for codes that filters scan, which need no unpacking at 32 bits.
func codeWidth(top uint64) uint {
	if width := widthOf(top); width <= 28 || width > 32 {
		return width
	}
	return 32
}

func pack[T uint32 | uint64](e *encoder, account *int64, numbers []T, width uint) *packed {
	e.bytes = kernel.Pack(e.bytes[:0], numbers, width)
	return &packed{Bits: e.put(account, e.bytes), Width: width}
}
