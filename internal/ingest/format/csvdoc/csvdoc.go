// Package csvdoc reads and writes CSV, with any separator.
//
// A file is read twice, each time on all cores. The first pass finds where chunks end and what type each column has,
// from every one of its cells; the second converts them. A column gets a type only if no cell loses anything by it.
package csvdoc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

var (
	errQuote = fault.New(fault.Invalid, `a quoted cell is not closed, or has a quote inside that is not doubled; `+
		`see --quote and --escape`)
	errEncoding = fault.New(fault.Invalid, "the text is not UTF-8; give --encoding, such as windows-1252")
)

// File is a [record.Splitter].
type File struct {
	Notes []string

	text   *io.SectionReader
	opts   record.Options
	replay record.Options
	dialect
	header    []string // As written, if there is one.
	names     []string
	needed    int // The columns up to the last that has a name.
	columns   []column
	formats   *formats // Nil if none is given.
	mark      byte     // The decimal mark.
	allQuoted bool     // So quotes around nothing do not tell an empty string from null.
	padded    bool     // A space follows each separator.
	seed      uint64
	spans     []span // Of the chunks not yet returned.
}

type span struct {
	offset, line int64
	size         int
}

// Open makes the first pass over UTF-8 text.
func Open(ctx context.Context, text *io.SectionReader, opts record.Options) (*File, error) {
	if opts.Decimal != "" && !slices.Contains(markNames, opts.Decimal) {
		return nil, fault.New(fault.Invalid, "the option decimal must be point or comma, not %.20q", opts.Decimal)
	} else if opts.DateOrder != "" && !slices.Contains(orderNames, opts.DateOrder) {
		return nil, fault.New(fault.Invalid, "the option date_order must be dmy or mdy, not %.20q", opts.DateOrder)
	}
	f := &File{text: text, opts: opts, replay: opts, allQuoted: true}
	if err := f.takeFormats(); err != nil {
		return nil, err
	}
	first, err := f.load(span{size: int(min(text.Size(), 2*record.ChunkSize))})
	if err != nil {
		return nil, err
	}
	defer first.Release()
	head := first.data
	if int64(len(head)) < text.Size() {
		if head = head[:bytes.LastIndexAny(head, "\r\n")+1]; len(head) == 0 {
			return nil, fault.New(fault.TooLarge, "the first line is longer than %d MiB, so this is not CSV", len(first.data)>>20)
		}
	}
	start, err := f.findDialect(head)
	if err == nil {
		start, err = f.findColumns(head, start)
	}
	if err != nil {
		return nil, err
	}
	f.columns = make([]column, len(f.names))
	if err := f.declare(); err != nil {
		return nil, err
	}
	seen, err := f.survey(ctx, span{offset: int64(start), line: 1 + int64(bytes.Count(head[:start], []byte{f.newline}))})
	if err != nil {
		return nil, err
	}
	n := len(seen)
	for n > f.needed && !seen[n-1].filled { // A separator at the end of each line makes no column.
		n--
	}
	f.names, f.columns = f.names[:n], f.columns[:n]
	if err := f.decide(seen[:n]); err != nil {
		return nil, err
	}
	f.noteTotal()
	f.noteCells(head, start)
	f.seed = xxh3.HashString(fmt.Sprint(f.names, f.Replay().Types))
	return f, nil
}

// Replay returns the options that read one row alone as it is read within the file.
func (f *File) Replay() record.Options {
	o := f.replay
	o.Format, o.Encoding, o.Sheet, o.Header, o.Skip = "csv", "", "", new(false), new(0)
	o.Separator, o.Escape, o.Columns, o.Types = string(f.separator), "none", f.names, nil
	if f.escape != 0 {
		o.Escape = string(f.escape)
	}
	for _, c := range f.columns {
		o.Types = append(o.Types, c.kind.String())
	}
	return o
}

// survey cuts the rows into chunks, and returns what their cells show.
func (f *File) survey(ctx context.Context, at span) ([]evidence, error) {
	seen := make([]evidence, len(f.columns))
	for i, c := range f.columns {
		seen[i].text = c.kind == value.String
		seen[i].filled = seen[i].text
	}
	var mu sync.Mutex // For seen and allQuoted.
	var group errgroup.Group
	group.SetLimit(cpu.Cores())
	var err error
	for err == nil && at.offset < f.text.Size() {
		var c *chunk
		if c, err = f.cut(at); err != nil {
			break
		}
		f.spans = append(f.spans, span{at.offset, at.line, len(c.data)})
		at.offset, at.line = at.offset+int64(len(c.data)), at.line+int64(bytes.Count(c.data, []byte{f.newline}))
		group.Go(func() error {
			defer c.Release()
			cpu.Busy()
			mu.Lock()
			mine := slices.Clone(seen)
			mu.Unlock()
			for i := range mine {
				mine[i].twofold = "" // Which may be from a later chunk.
			}
			var allQuoted bool
			err := fault.Guard(func() error { allQuoted = c.survey(mine); return nil })
			mu.Lock()
			defer mu.Unlock()
			f.allQuoted = f.allQuoted && allQuoted
			for i := range seen {
				seen[i].merge(&mine[i])
			}
			return err
		})
		err = ctx.Err()
	}
	return seen, errors.Join(group.Wait(), err)
}

// cut returns the whole rows that start at a place, looking further until there is one.
func (f *File) cut(at span) (*chunk, error) {
	left := f.text.Size() - at.offset
	for want := record.ChunkSize; ; want = min(4*want, document.MaxSize) {
		at.size = int(min(left, int64(want)))
		c, err := f.load(at)
		if err != nil || int64(at.size) == left {
			return c, err
		} else if whole := f.wholeRows(c.data, want == document.MaxSize); whole > 0 {
			c.data = c.data[:whole]
			return c, nil
		} else if c.Release(); want == document.MaxSize {
			return nil, fault.New(fault.TooLarge, "line %d: %v", at.line, document.TooLarge())
		}
	}
}

// Next implements [record.Splitter].
func (f *File) Next() (record.Chunk, error) {
	if len(f.spans) == 0 {
		return nil, io.EOF
	}
	at := f.spans[0]
	f.spans = f.spans[1:]
	return f.load(at)
}

type chunk struct {
	file *File
	data []byte
	line int64
	last bool
}

// Whole returns the length of the complete rows in text that starts with one.
func (f *File) Whole(text []byte) int { return f.wholeRows(text, len(text) >= document.MaxSize) }

// Unfinished implements [record.Open].
func (c *chunk) Unfinished() (first, last int64) {
	if !c.last {
		return 0, 0
	}
	return record.LinesAfter(c.data, c.line, c.file.Whole(c.data), c.file.newline)
}

var spare = sync.Pool{New: func() any { return new(chunk) }}

func (f *File) load(at span) (*chunk, error) {
	c := spare.Get().(*chunk)
	c.file, c.line, c.data = f, at.line, slices.Grow(c.data[:0], at.size)[:at.size]
	c.last = at.offset+int64(at.size) == f.text.Size()
	if n, err := f.text.ReadAt(c.data, at.offset); n < at.size {
		return nil, errors.Join(err, io.ErrUnexpectedEOF)
	}
	return c, nil
}

func (c *chunk) Size() int { return len(c.data) }

func (c *chunk) Hash() uint64 { return xxh3.HashSeed(c.data, c.file.seed) }

func (c *chunk) Release() {
	if c.file = nil; len(c.data) <= 2*record.ChunkSize {
		spare.Put(c)
	}
}

// rows calls visit for each record, with a cell for each column or with what is wrong. Blank rows and repeats of the
// header are not records.
func (c *chunk) rows(visit func(s *scanner, problem error) error) error {
	f, allValid := c.file, utf8.Valid(c.data)
	s := &scanner{dialect: f.dialect, data: c.data, line: c.line}
	for want := len(f.columns); s.next(); {
		var problem error
		switch used := filled(s.cells); {
		case s.broken:
			problem = errQuote
		case used == 0 && (want > 1 || !s.cells[0].quoted), f.repeatsHeader(s.cells), s.end == len(c.data) && s.text() == "\x1a":
			continue
		case s.end-s.start > document.MaxSize:
			problem = document.TooLarge()
		case !allValid && !utf8.ValidString(s.text()):
			problem = errEncoding
		case used > want:
			problem = fault.New(fault.Invalid, "the row has %d cells, but there are %d columns; a cell that holds %q needs quotes", used, want, f.separator)
		case len(s.cells) < f.needed && !f.opts.ShortRows:
			problem = fault.New(fault.Invalid, "the row has %d of the %d cells; --short-rows makes the rest null", len(s.cells), f.needed)
		}
		for problem == nil && len(s.cells) < want {
			s.cells = append(s.cells, cell{})
		}
		if err := visit(s, problem); err != nil {
			return err
		}
	}
	return nil
}

// repeatsHeader finds the headers of files that were joined. With one column, that may as well be a value.
func (f *File) repeatsHeader(cells []cell) bool {
	return len(f.header) > 1 && slices.EqualFunc(cells, f.header, func(c cell, name string) bool {
		return trim(strings.TrimPrefix(c.text, "\ufeff")) == name
	})
}

// survey adds to the evidence, and reports whether every cell is in quotes.
func (c *chunk) survey(seen []evidence) (allQuoted bool) {
	opts, allQuoted := &c.file.opts, true
	dates := calendar{shortYears: opts.DateOrder != "", formats: c.file.formats}
	_ = c.rows(func(s *scanner, problem error) error { // It fails only if this does.
		for i := 0; i < len(seen) && problem == nil; i++ {
			e, in := &seen[i], s.cells[i]
			allQuoted = allQuoted && (in.quoted || i >= c.file.needed)
			if !e.text && (opts.Null == nil || in.text != *opts.Null || in.quoted) && e.add(in.text, dates) {
				e.twofold, e.line = strings.Clone(in.text), s.rowLine()
			}
		}
		return nil
	})
	return allQuoted
}

func (f *File) misfit(i int, in cell) error {
	return fault.New(fault.Invalid, "%.60q in column %.60q is not of type %s", in.text, f.names[i], f.columns[i].kind)
}

func (c *chunk) Columns(b *segment.Builder, now time.Time, refuse func(record.Refusal)) (generated int, err error) {
	f := c.file
	rows, err := record.NewRows(b, now, f.names)
	if err != nil {
		return 0, err
	}
	usual := f.opts.Null == nil && !f.padded && f.formats == nil
	err = c.rows(func(s *scanner, problem error) error {
		var id value.Value
		slot := uint32(b.Rows())
		for i := 0; i < len(f.columns) && problem == nil; i++ {
			if n := rows.Nodes[i]; n != nil && usual && f.store(n, slot, f.columns[i].kind, s.cells[i].text) {
				continue
			}
			switch v, ok := f.read(&f.columns[i], s.cells[i]); {
			case !ok:
				problem = f.misfit(i, s.cells[i])
				b.Rollback()
			case rows.Nodes[i] == nil:
				id = v
			default:
				rows.Nodes[i].AddValue(slot, v)
			}
		}
		if problem != nil {
			refuse(record.Refusal{Row: b.Rows(), Line: s.rowLine(), Err: problem, Malformed: true, Text: s.text()})
			return nil
		}
		return rows.End(id)
	})
	return rows.Generated(), err
}

func (c *chunk) Values(keep record.Keep, refuse func(record.Refusal)) error {
	f, out := c.file, record.Output{Keep: keep, Refuse: refuse}
	objects := record.NewObjects(f.names)
	return c.rows(func(s *scanner, problem error) error {
		doc := objects.New(func(i int) (v value.Value) {
			ok := true
			if problem == nil {
				v, ok = f.read(&f.columns[i], s.cells[i])
			}
			if !ok {
				problem = f.misfit(i, s.cells[i])
			}
			return v
		})
		out.Put(doc, problem, s.rowLine(), s.text())
		return nil
	})
}
