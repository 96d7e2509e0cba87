// Package record is what every format provides: a [Splitter] that cuts a file into chunks on one goroutine, and
// [Chunk]s that any goroutine can then decode.
//
// The same file and options always give the same chunks, which is what lets a load resume.
package record

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// ChunkSize is about how many bytes a chunk holds. It is part of the meaning of a stored position.
const ChunkSize = 1 << 20

// MostReused is the size of the largest chunk whose memory is kept for the next.
const MostReused = 6 * ChunkSize

// A Splitter cuts one file into chunks. Next returns [io.EOF] after the last.
type Splitter interface {
	Next() (Chunk, error)
}

// A Chunk is a run of whole records. It owns its memory, and is for one goroutine at a time.
type Chunk interface {
	// Size returns about how many bytes it holds.
	Size() int
	// Hash tells it from the chunk in the same place of another file.
	Hash() uint64
	// Values passes each record, in order, to keep or to refuse. A record for which keep fails goes to refuse too.
	Values(keep Keep, refuse func(Refusal)) error
	// Release, which is optional, ends the life of the chunk and its values, so that their memory can be used again.
	Release()
}

// Keep takes a record, which starts on a line, or in a format without lines is the one with that number.
type Keep = func(doc value.Value, line int64) error

// A Columnar chunk can go to columns without being made into values.
type Columnar interface {
	// Columns adds the records to an empty builder, each with an _id and an _event_time, and returns how many ids it
	// made up. After [ErrNeedsValues] the caller must forget the rows and refusals, and call [Chunk.Values].
	Columns(b *segment.Builder, now time.Time, refuse func(Refusal)) (generated int, err error)
}

// An Open chunk is text, whose writer may have stopped within a record.
type Open interface {
	// Unfinished returns the lines of that record if the file ends with it, and otherwise zeros.
	Unfinished() (first, last int64)
}

// LinesAfter is [Open.Unfinished] for text that starts on a line, and of which so many bytes are complete records.
func LinesAfter(text []byte, line int64, whole int, newline byte) (first, last int64) {
	if len(bytes.TrimSpace(text[whole:])) == 0 {
		return 0, 0
	}
	first = line + int64(bytes.Count(text[:whole], []byte{newline}))
	return first, first + int64(bytes.Count(text[whole:], []byte{newline}))
}

// ErrNeedsValues says that a chunk holds more than rows to store.
var ErrNeedsValues = document.ErrHasOp

// Refusal is a record that was left out.
type Refusal struct {
	Row       int    // How many records of the chunk were kept before it.
	Line      int64  // As for [Keep], from 1.
	ID        string // Its _id, if that was read and is a string.
	Err       error
	Malformed bool   // The record breaks its format's grammar.
	Text      string // The record as written, or as JSON if the format is binary. It borrows the chunk.
}

// Frames is a chunk of records that were told apart without being decoded.
type Frames struct {
	Decode func(raw []byte) (value.Value, error) // Called by many goroutines. The value may borrow raw.
	IsText bool

	data  []byte
	ends  []int
	lines []int64
}

// Add copies a record, and reports whether the chunk is full.
func (f *Frames) Add(raw []byte, line int64) (full bool) {
	f.data = append(f.data, raw...)
	f.ends, f.lines = append(f.ends, len(f.data)), append(f.lines, line)
	return f.Size() >= ChunkSize
}

// Size is zero until a record is added.
func (f *Frames) Size() int { return len(f.data) + 16*len(f.ends) }

// Hash implements [Chunk].
func (f *Frames) Hash() uint64 { return xxh3.Hash(f.data) }

// Release implements [Chunk].
func (f *Frames) Release() {}

// Values implements [Chunk].
func (f *Frames) Values(keep Keep, refuse func(Refusal)) error {
	out, start := Output{Keep: keep, Refuse: refuse}, 0
	for i, end := range f.ends {
		raw := f.data[start:end]
		doc, err := f.Decode(raw)
		if start = end; err == nil && !f.IsText {
			raw = nil
		}
		out.Put(doc, err, f.lines[i], value.Borrow(raw))
	}
	return nil
}

// Output sorts the records of one call of [Chunk.Values].
type Output struct {
	Keep   Keep
	Refuse func(Refusal)
	kept   int
}

// Put passes on a record, or why it could not be decoded. Without a text, a refused document is shown as JSON.
func (o *Output) Put(doc value.Value, err error, line int64, text string) {
	malformed := err != nil
	if err == nil {
		if err = o.Keep(doc, line); err == nil {
			o.kept++
			return
		} else if text == "" {
			text = value.Borrow(value.AppendJSON(nil, doc))
		}
	}
	r := Refusal{Row: o.kept, Line: line, Err: err, Malformed: malformed, Text: text}
	if id := doc.Field(document.ID); id.Kind() == value.String {
		r.ID = strings.Clone(id.Text())
	}
	o.Refuse(r)
}

// Rows puts the records of a format with fixed columns in a builder.
type Rows struct {
	Nodes []*segment.Node // Of each column, but nil for _id, which goes to [Rows.End].

	builder       *segment.Builder
	id, eventTime *segment.Node
	stamper       document.Stamper
}

// NewRows fails with [ErrNeedsValues] if a column has a special meaning, or there are more than get nodes.
func NewRows(b *segment.Builder, now time.Time, columns []string) (*Rows, error) {
	r := &Rows{builder: b, id: b.Root().Child(document.ID), eventTime: b.Root().Child(document.EventTime)}
	r.stamper.Reset(now)
	r.Nodes = make([]*segment.Node, len(columns))
	for i, name := range columns {
		if name == document.ID {
			continue
		} else if r.Nodes[i] = b.Root().Child(name); r.Nodes[i] == nil || document.IsSpecial(name) {
			return nil, ErrNeedsValues
		}
	}
	return r, nil
}

// End finishes the next row, whose _id may be undefined.
func (r *Rows) End(id value.Value) error {
	text, eventTime, err := r.stamper.Stamp(&document.Special{ID: id})
	if err != nil {
		return errors.Join(ErrNeedsValues, err)
	}
	row := uint32(r.builder.Rows())
	r.id.AddText(row, value.String, text)
	r.eventTime.AddWord(row, value.Timestamp, eventTime)
	r.builder.EndRow()
	return nil
}

// Generated returns how many ids were made up.
func (r *Rows) Generated() int { return r.stamper.Generated() }

// Distinct gives a name to the columns that lack one, and a suffix to those that repeat one.
func Distinct(names []string) []string {
	first, suffix := map[string]int{}, map[string]int{}
	for i, name := range slices.Backward(names) {
		first[name] = i + 1
	}
	for i, name := range names {
		if name != "" && first[name] == i+1 {
			continue
		}
		stem := cmp.Or(name, "c"+strconv.Itoa(i+1))
		for name = stem; first[name] != 0; name = stem + "_" + strconv.Itoa(suffix[stem]+1) {
			suffix[stem]++
		}
		names[i], first[name] = name, i+1
	}
	return names
}

// Objects makes objects that have the same keys, with few allocations and no sorting.
type Objects struct {
	names []string
	order []int // Of the names, when sorted.
	free  []value.Member
}

// NewObjects takes distinct names.
func NewObjects(names []string) *Objects {
	o := &Objects{names: names, order: make([]int, len(names))}
	for i := range o.order {
		o.order[i] = i
	}
	slices.SortFunc(o.order, func(a, b int) int { return strings.Compare(names[a], names[b]) })
	return o
}

// New returns an object with the value that field gives for the index of each name, unless that is undefined.
func (o *Objects) New(field func(i int) value.Value) value.Value {
	if len(o.free) < len(o.order) {
		o.free = make([]value.Member, max(len(o.order), 512))
	}
	members := o.free[:0]
	for _, i := range o.order {
		if v := field(i); v.Kind() != value.Undefined {
			members = append(members, value.Member{Key: o.names[i], Value: v})
		}
	}
	o.free = o.free[len(members):]
	return value.NewSortedObject(slices.Clip(members))
}
