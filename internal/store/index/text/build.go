package text

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// A term gets a bitmap if more than one row in so many has it.
	commonShare = 24
	// stepRows is the rows that are analysed between chances for others to run.
	stepRows = 256
	// termBytes is about what a term takes while an index is built, beside its text and occurrences.
	termBytes = 128
)

// occurrences collects where one term occurs, as varints: twice the gap from the last row, plus one, for each new row,
// and twice the position for each place in it.
type occurrences struct {
	next  uint32 // After the last row.
	bytes []byte
}

// inverter collects the terms of one row after another.
type inverter struct {
	analysis  text.Analysis
	trigrams  bool
	terms     map[string]*occurrences
	spellings []string // Of the terms, as they came.
	lengths   []uint16
	special   []uint32 // Rows; see [reader].

	analyzer *text.Analyzer
	folded   []byte
	spare    []occurrences
	held     int64
}

func newInverter(a text.Analysis, trigrams bool) *inverter {
	return &inverter{analysis: a, trigrams: trigrams, terms: map[string]*occurrences{}}
}

// eachValue calls visit with the value at a path in some rows. pace is called now and then.
func eachValue(t *segment.Table, path value.Path, rows segment.Slots, pace func() error, visit func(row uint32, v value.Value)) error {
	r := segment.Reader{Path: path}
	var values vector.Vector
	for from := 0; from < rows.N; from += stepRows {
		if err := pace(); err != nil {
			return err
		}
		some := rows.Slice(from, min(from+stepRows, rows.N))
		r.Read(t.Documents(some), &values)
		for i := range some.N {
			visit(some.Get(i), values.Value(i))
		}
	}
	return nil
}

func build(b *index.Build) (any, error) {
	v := newInverter(settingsOf(&b.Definition))
	pace := func(held int64) error {
		b.Hold(held)
		return b.Pace()
	}
	if err := eachValue(b.Table, b.Path, segment.Slots{N: b.Table.Rows()}, func() error { return pace(v.held) }, v.add); err != nil {
		return nil, err
	}
	var h header
	return &h, v.write(&h, pace, b.Put)
}

// add takes the next row.
func (b *inverter) add(row uint32, v value.Value) {
	if b.trigrams && !v.IsNull() && v.Kind() != value.String || !b.trigrams && text.IsText(v) {
		b.special = append(b.special, row)
	}
	length := 0
	if !b.trigrams {
		if b.analyzer == nil {
			b.analyzer = text.NewAnalyzer(b.analysis)
		}
		b.analyzer.Each(v, func(t text.Token) {
			b.put(b.note(t.Text, row), uint64(t.Position)*2)
			length++
		})
	} else if v.Kind() == value.String {
		b.folded = appendFolded(b.folded[:0], v.Text())
		for gram := range eachTrigram(value.Borrow(b.folded)) {
			b.note(gram, row)
		}
	}
	b.lengths = append(b.lengths, uint16(min(length, text.MaxLength)))
}

// note records that a term occurs in a row.
func (b *inverter) note(term string, row uint32) *occurrences {
	o := b.terms[term]
	if o == nil {
		if len(b.spare) == 0 {
			b.spare = make([]occurrences, 256)
		}
		o, b.spare = &b.spare[0], b.spare[1:]
		term = strings.Clone(term)
		b.terms[term], b.spellings = o, append(b.spellings, term)
		b.held += termBytes + int64(len(term))
	}
	if row >= o.next {
		b.put(o, uint64(row-o.next)*2+1)
		o.next = row + 1
	}
	return o
}

func (b *inverter) put(o *occurrences, number uint64) {
	before := cap(o.bytes)
	o.bytes = binary.AppendUvarint(o.bytes, number)
	b.held += int64(cap(o.bytes) - before)
}

// write encodes the terms in order, and lets go of each. Rows past those that it has lengths for are left out. pace is
// told the bytes in use.
func (b *inverter) write(h *header, pace func(held int64) error, put func(...[]byte) segment.Extent) error {
	e, total := encoder{lengths: b.lengths}, len(b.lengths)
	entries := make([]entry, 0, len(b.terms)+1)
	var spellings []byte
	var bitmaps []uint64
	var rows, counts, positions []uint32
	mark := func() entry {
		return entry{spelling: uint32(len(spellings)), block: uint32(len(e.blocks)), bitmap: uint32(len(bitmaps))}
	}
	work := 0
	for _, term := range slices.Sorted(maps.Keys(b.terms)) {
		o := b.terms[term]
		if rows, counts, positions = o.decode(uint32(total), rows[:0], counts[:0], positions[:0]); len(rows) == 0 {
			continue
		}
		entries = append(entries, mark())
		entries[len(entries)-1].rows, spellings = uint32(len(rows)), append(spellings, term...)
		e.add(rows, counts, positions)
		if len(rows) > max(total/commonShare, blockRows) {
			bits := index.NewBits(total)
			index.Rows{List: rows}.AddTo(bits)
			bitmaps = append(bitmaps, bits...)
		}
		if work += len(o.bytes) + termBytes; work > 1<<17 {
			work = 0
			if err := pace(b.held + e.size()); err != nil {
				return err
			}
		}
		b.held, o.bytes = b.held-int64(cap(o.bytes)), nil
	}
	entries = append(entries, mark())
	e.blocks = append(e.blocks, block{data: uint32(len(e.data)), positions: uint32(len(e.positions))})
	if e.pad(); max(len(spellings), len(e.data), len(e.positions)) > math.MaxUint32 {
		return fault.New(fault.TooLarge, "a segment has too much text for an index")
	}
	special := index.NewBits(total)
	within, _ := slices.BinarySearch(b.special, uint32(total))
	index.Rows{List: b.special[:within]}.AddTo(special)
	if h.Special = put(kernel.Bytes(special)); !b.trigrams {
		h.Lengths = put(kernel.Bytes(b.lengths))
	}
	for _, length := range b.lengths {
		h.Texts, h.Length = h.Texts+int64(min(length, 1)), h.Length+int64(length)
	}
	h.Entries, h.Spellings, h.Blocks = put(kernel.Bytes(entries)), put(spellings), put(kernel.Bytes(e.blocks))
	h.Bitmaps, h.Data, h.Positions = put(kernel.Bytes(bitmaps)), put(e.data), put(e.positions)
	return nil
}

func (o *occurrences) decode(limit uint32, rows, counts, positions []uint32) (_, _, _ []uint32) {
	next, first := uint32(0), false
	for rest := o.bytes; len(rest) > 0; {
		number, size := binary.Uvarint(rest)
		if rest = rest[size:]; number%2 == 1 {
			if next += uint32(number/2) + 1; next > limit {
				break
			}
			rows, counts, first = append(rows, next-1), append(counts, 1), true
			continue
		}
		if positions = append(positions, uint32(number/2)); !first {
			counts[len(counts)-1]++
		}
		first = false
	}
	return rows, counts, positions
}
