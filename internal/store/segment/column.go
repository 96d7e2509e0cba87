package segment

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/symtab"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// column is the values of one kind at one path. Its exported fields are its entry in a file's footer.
//
// It stores entries: words or Numbers for a word kind, Text for a text kind, and for arrays just Offsets. With a
// Dictionary the entries are the distinct values in order; without, there is one for each position.
type column struct {
	Kind    value.Kind `json:"kind"`
	Present presence   `json:"present"`
	file    *file      // Nil for fresh rows.

	Dictionary *packed `json:"dictionary,omitzero"` // The entry of each position.
	Entries    int     `json:"entries,omitzero"`    // With a Dictionary.
	decoded    *decoded

	words   []int64
	Numbers *numbers `json:"numbers,omitzero"`
	Offsets offsets  `json:"offsets,omitzero"`
	Text    part     `json:"text,omitzero"`
	Symbols []byte   `json:"symbols,omitzero"` // The table that Text is compressed with.
	symbols *symtab.Table
	UUID    bool      `json:"uuid,omitzero"`    // Text is 16 bytes an entry, with no Offsets, unless there are Series.
	Series  part      `json:"series,omitzero"`  // The UUIDs are Numbers, which count through these.
	Times   *timeText `json:"times,omitzero"`   // The strings are Numbers: the instants that they spell.
	Float32 bool      `json:"float32,omitzero"` // Text is 4 bytes an entry, with no Offsets.

	Index *index `json:"index,omitzero"`
	// Unlisted says that Index has no order, so values can only be scanned for.
	Unlisted bool `json:"unlisted,omitzero"`
}

// fewEntries is the largest dictionary of numbers that is looked up in registers.
const fewEntries = 32

// numbers is words as small codes in the same order: each stands for Base + code*Step.
type numbers struct {
	Codes packed `json:"codes"`
	Base  int64  `json:"base"`
	Step  int64  `json:"step"`
	// A float is that number over Divisor, or, with no Divisor, has that number as its floatOrder.
	Divisor float64 `json:"divisor,omitzero"`
	// Top is the greatest of Codes if they are a dictionary's entries. Otherwise the index has it.
	Top uint64 `json:"top,omitzero"`
}

// offsets is where each text or array starts, and then where the last one ends.
type offsets struct {
	fresh  []uint32
	Sealed *packed `json:"sealed"`
}

// timeText is how to print instants back as the strings they came from.
type timeText struct {
	Layouts []value.TimeLayout `json:"layouts"`
	Of      packed             `json:"of"` // The layout of each position.
}

// scratch is reusable room for one goroutine's reads.
type scratch struct {
	which, positions, entries, starts, ends []uint32
	words                                   []int64
	text                                    []byte
}

// floatOrder maps a float's bits to an integer that sorts as the float does, and back.
func floatOrder(w int64) int64 { return w ^ int64(uint64(w>>63)>>1) }

func (n *numbers) word(kind value.Kind, code uint64) int64 {
	w := n.Base + int64(code)*n.Step
	switch {
	case kind != value.Float:
		return w
	case n.Divisor != 0:
		return int64(math.Float64bits(float64(w) / n.Divisor))
	}
	return floatOrder(w)
}

func (n *numbers) read(at Slots, kind value.Kind, words []int64) {
	n.Codes.readWords(words, at, n.Base, n.Step)
	switch {
	case kind != value.Float:
	case n.Divisor != 0:
		kernel.Unscale(kernel.View[float64](kernel.Bytes(words)), words, n.Divisor)
	default:
		for i, w := range words {
			words[i] = floatOrder(w)
		}
	}
}

func (o *offsets) at(i int) uint32 {
	if o.Sealed != nil {
		return uint32(o.Sealed.at(i))
	}
	return o.fresh[i]
}

// spans returns where the picked texts or arrays start and end. Both live in s, and for a run they overlap.
func (o *offsets) spans(at Slots, s *scratch) (starts, ends []uint32) {
	if at.At == nil {
		if o.Sealed != nil {
			s.starts = o.Sealed.read(s.starts, Slots{First: at.First, N: at.N + 1})
		} else {
			s.starts = append(s.starts[:0], o.fresh[at.First:at.First+at.N+1]...)
		}
		return s.starts[:at.N], s.starts[1:]
	}
	s.ends = vector.Resize(s.ends, at.N)
	for i, p := range at.At {
		s.ends[i] = p + 1
	}
	if o.Sealed != nil {
		s.starts, s.ends = o.Sealed.read(s.starts, at), o.Sealed.read(s.ends, listed(s.ends))
	} else {
		s.starts = vector.Gather(s.starts, o.fresh, at.At)
		kernel.Lookup32(s.ends, o.fresh, s.ends)
	}
	return s.starts, s.ends
}

// entryKind is the kind that entries have before they are printed.
func (c *column) entryKind() value.Kind {
	if c.Times != nil {
		return value.Timestamp
	}
	return c.Kind
}

// read sets out to the values of a scalar column at the given positions.
func (c *column) read(at Slots, out *vector.Vector, s *scratch) {
	c.readUnprinted(at, out, s)
	if c.Times == nil {
		return
	}
	s.words = append(s.words[:0], out.Words...)
	s.ends = c.Times.Of.read(s.ends, at)
	out.Reset(value.String, at.N)
	for i, micros := range s.words {
		out.Heap = value.AppendTimeText(out.Heap, micros, c.Times.Layouts[s.ends[i]])
		s.ends[i] = uint32(len(out.Heap))
	}
	cutHeap(out, s.ends)
}

// readUnprinted is read, except that strings stored as instants come as timestamps.
func (c *column) readUnprinted(at Slots, out *vector.Vector, s *scratch) {
	if c.Dictionary != nil {
		s.entries = c.Dictionary.read(s.entries, at)
		at = listed(s.entries)
	}
	c.readEntries(at, out, s)
}

func (c *column) readEntries(at Slots, out *vector.Vector, s *scratch) {
	if out.Reset(c.entryKind(), at.N); at.At != nil {
		c.expectEntries(at)
	}
	switch {
	case c.isSerial():
		c.readSerials(at, out, s)
	case c.Numbers != nil && c.Dictionary != nil && c.Entries <= fewEntries && len(at.At) > fewEntries:
		var entries [fewEntries]int64
		c.Numbers.read(Slots{N: c.Entries}, out.Kind, entries[:c.Entries])
		kernel.Lookup64(out.Words, entries[:c.Entries], at.At)
	case c.Numbers != nil:
		c.Numbers.read(at, out.Kind, out.Words)
	case c.Float32:
		c.widen(out.Floats(), at)
	case c.Kind.IsWord() && at.At != nil:
		vector.Gather(out.Words, c.words, at.At)
	case c.Kind.IsWord():
		copy(out.Words, c.words[at.First:])
	case c.UUID:
		s.ends = vector.Resize(s.ends, at.N)
		out.Heap = vector.Resize(out.Heap, at.N*uuidText)[:0]
		for i := range at.N {
			out.Heap = value.AppendUUID(out.Heap, c.uuid(int(at.Get(i))))
			s.ends[i] = uint32(len(out.Heap))
		}
		cutHeap(out, s.ends)
	case c.symbols != nil:
		c.expand(at, out, s)
	case c.Kind.IsText():
		starts, ends := c.Offsets.spans(at, s)
		for i, start := range starts {
			out.Texts[i] = value.Borrow(c.Text.bytes(int(start), int(ends[i])))
		}
	}
}

// The bytes of a UUID, stored and printed.
const uuidBytes, uuidText = 16, 36

func (c *column) uuid(entry int) [uuidBytes]byte {
	return [uuidBytes]byte(c.Text.bytes(uuidBytes*entry, uuidBytes*(entry+1)))
}

// expand decompresses the picked texts in one pass.
func (c *column) expand(at Slots, out *vector.Vector, s *scratch) {
	if at.N == 0 {
		return
	}
	starts, ends := c.Offsets.spans(at, s)
	var compressed []byte
	if at.At == nil {
		first := starts[0]
		compressed = c.Text.bytes(int(first), int(ends[at.N-1]))
		for i := range ends {
			ends[i] -= first
		}
	} else {
		size := 0
		for i, start := range starts {
			size += int(ends[i] - start)
		}
		compressed = slices.Grow(s.text[:0], size)
		for i, start := range starts {
			compressed = append(compressed, c.Text.bytes(int(start), int(ends[i]))...)
			ends[i] = uint32(len(compressed))
		}
		s.text = compressed
	}
	if sample := 4 << 10; len(compressed) > 16*sample { // Growing step by step would copy the result many times.
		ratio := 1 + 5*len(c.symbols.Decode(out.Heap, compressed[len(compressed)/2:][:sample]))/sample
		out.Heap = slices.Grow(out.Heap, len(compressed)*ratio/4)
	}
	out.Heap = c.symbols.DecodeRun(out.Heap, compressed, ends)
	cutHeap(out, ends)
}

// cutHeap makes out's texts from the pieces of its heap that end at ends.
func cutHeap(out *vector.Vector, ends []uint32) {
	heap, texts, start := value.Borrow(out.Heap), out.Texts[:len(ends)], uint32(0)
	for i, end := range ends {
		texts[i], start = heap[start:end], end
	}
	out.Packed = true
}

// value returns the value of a scalar column at one position.
func (c *column) value(position int, a *arena) value.Value {
	entry := position
	if c.Dictionary != nil {
		entry = int(c.Dictionary.at(position))
	}
	v := c.entry(entry, a)
	if c.Times != nil {
		return c.Times.print(v, int(c.Times.Of.at(position)), a)
	}
	return v
}

func (t *timeText) print(instant value.Value, layout int, a *arena) value.Value {
	return a.keep(value.String, value.AppendTimeText(a.room(), instant.Word(), t.Layouts[layout]))
}

func (c *column) entry(i int, a *arena) value.Value {
	switch {
	case c.isSerial():
		return c.serial(c.Numbers.Codes.at(i), a)
	case c.Numbers != nil:
		return value.NewWord(c.entryKind(), c.Numbers.word(c.Kind, c.Numbers.Codes.at(i)))
	case c.Float32:
		return value.NewFloat(float64(c.narrow(i, 1)[0]))
	case c.Kind.IsWord():
		return value.NewWord(c.Kind, c.words[i])
	case c.UUID:
		return a.keep(c.Kind, value.AppendUUID(a.room(), c.uuid(i)))
	case !c.Kind.IsText():
		return value.NewNull()
	}
	text := c.Text.bytes(int(c.Offsets.at(i)), int(c.Offsets.at(i+1)))
	if c.symbols != nil {
		return a.keep(c.Kind, c.symbols.Decode(a.room(), text))
	}
	return value.NewText(c.Kind, value.Borrow(text))
}
