package text

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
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

// builder inverts the texts of a segment.
type builder struct {
	*index.Build
	terms map[string]*occurrences
	spare []occurrences
	held  int64
	encoder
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

func build(build *index.Build) (any, error) {
	rows := build.Table.Rows()
	b := &builder{Build: build, terms: map[string]*occurrences{}, encoder: encoder{lengths: make([]uint16, rows)}}
	analysis, trigrams := settingsOf(&b.Definition)
	analyzer, special := text.NewAnalyzer(analysis), index.NewBits(rows)
	var h header
	var folded []byte
	err := eachValue(b.Table, b.Path, segment.Slots{N: rows}, b.pace, func(row uint32, v value.Value) {
		if trigrams && !v.IsNull() && v.Kind() != value.String || !trigrams && text.IsText(v) {
			special[row/64] |= 1 << (row % 64)
		}
		if trigrams && v.Kind() == value.String {
			folded = appendFolded(folded[:0], v.Text())
			for gram := range eachTrigram(value.Borrow(folded)) {
				b.note(gram, row)
			}
		}
		if trigrams {
			return
		}
		length := 0
		analyzer.Each(v, func(t text.Token) {
			o := b.note(t.Text, row)
			b.put(o, uint64(t.Position)*2)
			length++
		})
		b.lengths[row] = uint16(min(length, text.MaxLength))
		h.Texts, h.Length = h.Texts+int64(min(length, 1)), h.Length+int64(b.lengths[row])
	})
	if err != nil {
		return nil, err
	}
	if h.Special = b.Put(index.Bytes(special)); !trigrams {
		h.Lengths = b.Put(index.Bytes(b.lengths))
	}
	return &h, b.write(&h)
}

func (b *builder) pace() error {
	b.Hold(b.held + int64(cap(b.data)+cap(b.positions)+len(index.Bytes(b.blocks))))
	return b.Pace()
}

// note records that a term occurs in a row.
func (b *builder) note(term string, row uint32) *occurrences {
	o := b.terms[term]
	if o == nil {
		if len(b.spare) == 0 {
			b.spare = make([]occurrences, 256)
		}
		o, b.spare = &b.spare[0], b.spare[1:]
		b.terms[strings.Clone(term)] = o
		b.held += termBytes + int64(len(term))
	}
	if row >= o.next {
		b.put(o, uint64(row-o.next)*2+1)
		o.next = row + 1
	}
	return o
}

func (b *builder) put(o *occurrences, number uint64) {
	before := cap(o.bytes)
	o.bytes = binary.AppendUvarint(o.bytes, number)
	b.held += int64(cap(o.bytes) - before)
}

// write encodes the terms in order, and lets go of each.
func (b *builder) write(h *header) error {
	entries := make([]entry, 0, len(b.terms)+1)
	var spellings []byte
	var bitmaps []uint64
	var rows, counts, positions []uint32
	mark := func() entry {
		return entry{spelling: uint32(len(spellings)), block: uint32(len(b.blocks)), bitmap: uint32(len(bitmaps))}
	}
	work := 0
	for _, term := range slices.Sorted(maps.Keys(b.terms)) {
		o := b.terms[term]
		rows, counts, positions = o.decode(rows[:0], counts[:0], positions[:0])
		entries = append(entries, mark())
		entries[len(entries)-1].rows, spellings = uint32(len(rows)), append(spellings, term...)
		b.add(rows, counts, positions)
		if len(rows) > max(b.Table.Rows()/commonShare, blockRows) {
			bits := index.NewBits(b.Table.Rows())
			index.Rows{List: rows}.AddTo(bits)
			bitmaps = append(bitmaps, bits...)
		}
		if work += len(o.bytes) + termBytes; work > 1<<17 {
			if work = 0; b.pace() != nil {
				return b.pace()
			}
		}
		b.held, o.bytes = b.held-int64(cap(o.bytes)), nil
	}
	entries = append(entries, mark())
	b.blocks = append(b.blocks, block{data: uint32(len(b.data)), positions: uint32(len(b.positions))})
	if b.pad(); max(len(spellings), len(b.data), len(b.positions)) > math.MaxUint32 {
		return fault.New(fault.TooLarge, "a segment has too much text for an index")
	}
	h.Entries, h.Spellings, h.Blocks = b.Put(index.Bytes(entries)), b.Put(spellings), b.Put(index.Bytes(b.blocks))
	h.Bitmaps, h.Data, h.Positions = b.Put(index.Bytes(bitmaps)), b.Put(b.data), b.Put(b.positions)
	return nil
}

func (o *occurrences) decode(rows, counts, positions []uint32) (_, _, _ []uint32) {
	next, first := uint32(0), false
	for rest := o.bytes; len(rest) > 0; {
		number, size := binary.Uvarint(rest)
		if rest = rest[size:]; number%2 == 1 {
			next += uint32(number/2) + 1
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
