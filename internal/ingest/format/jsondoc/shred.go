// Package jsondoc turns JSON text into columns.
//
// A [Splitter] cuts the input into chunks of whole records, on one goroutine and mostly without reading them. Any
// number of [Shredder]s then parse chunks straight into column builders. A shredder accepts exactly the documents that
// [value.ParseJSON] does, and gives them the same meaning. It is faster because it allocates nothing, and because it
// expects each key to be followed by the one that followed it last time, so that most keys cost one comparison.
package jsondoc

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Refusal is a record that was left out.
type Refusal = record.Refusal

// Shredder parses chunks. The zero Shredder is ready, and is for one goroutine at a time.
type Shredder struct {
	// MaxExplained, unless zero, is how many refusals of a chunk need their true cause, which costs a second reading.
	MaxExplained int

	parser
	builder       *segment.Builder
	id, eventTime *segment.Node
	stamper       document.Stamper
	special       document.Special

	line    int64 // Of the position counted.
	counted int

	begun        bool // The builder may hold part of a document.
	irregular    bool // The document cannot go to the columns as it is read.
	lateWrappers bool // This chunk has wrappers that start with "value".
}

// Shred adds the documents of a chunk that arrived at the given time to b, and passes the other records to refuse. It
// fails if the input ends inside a document of several lines, and with [document.ErrHasOp] if the chunk needs Parse.
func (s *Shredder) Shred(chunk Chunk, now time.Time, b *segment.Builder, refuse func(Refusal)) error {
	s.builder, s.lateWrappers = b, false
	s.id, s.eventTime = b.Root().Child(document.ID), b.Root().Child(document.EventTime)
	s.stamper.Reset(now)
	return s.records(chunk, s.document, func(int) error { return s.endRow() }, func(r Refusal) {
		if s.begun { // A rollback visits every column.
			b.Rollback()
		}
		s.begun, r.Row = false, b.Rows()
		refuse(r)
	})
}

// Generated returns how many ids the last Shred made up.
func (s *Shredder) Generated() int { return s.stamper.Generated() }

// Parse is like Shred, but passes each document to keep, which may refuse it. The documents borrow the chunk and the
// shredder's memory, until its next use.
func (s *Shredder) Parse(chunk Chunk, refuse func(Refusal), keep func(doc value.Value, line int64) error) error {
	var doc value.Value
	s.reset()
	read := func(start int) (end int) {
		s.err, s.openElems, s.openMembers, s.special = nil, s.openElems[:0], s.openMembers[:0], document.Special{}
		if s.data[start] != '{' {
			return failed
		}
		if doc, end = s.tree(start, 0); end != failed {
			s.special.ID = doc.Field(document.ID)
		}
		return end
	}
	kept := 0
	return s.records(chunk, read, func(start int) error {
		err := keep(doc, s.lineAt(start))
		if err == nil {
			kept++
		}
		return err
	}, func(r Refusal) {
		r.Row = kept
		refuse(r)
	})
}

// lineAt returns the line of a position, which is no earlier than the last one asked for.
func (s *Shredder) lineAt(i int) int64 {
	s.line, s.counted = s.line+int64(bytes.Count(s.data[s.counted:i], []byte{'\n'})), i
	return s.line
}

// records calls read for each record of a chunk, and then accept if it is sound, or else refuse.
func (s *Shredder) records(chunk Chunk, read func(start int) (end int), accept func(start int) error, refuse func(Refusal)) error {
	if chunk.oversized {
		refuse(Refusal{Line: chunk.Line, Err: document.TooLarge()})
		return nil
	}
	data := chunk.Data
	s.data, s.line, s.counted = data, chunk.Line, 0
	refused, unclosed := 0, 0
	for start := skipSpace(data, 0); start < len(data); {
		end := failed
		if s.special.ID = (value.Value{}); unclosed < mostUnclosed || closes(data, start) {
			end = read(start)
		}
		if end == failed || !chunk.endsRecord(data, end) {
			end = failed
		} else if end-start > document.MaxSize {
			s.err = document.TooLarge()
		} else if s.err == nil {
			if s.err = accept(start); s.err != nil && errors.Is(s.err, document.ErrHasOp) {
				return s.err
			}
		}
		if end == failed || s.err != nil {
			r := Refusal{Line: s.lineAt(start), Err: s.err}
			if id := s.special.ID; id.Kind() == value.String {
				r.ID = id.Clone().Text()
			}
			if end == failed {
				var cutShort bool
				if end, cutShort = chunk.badRecordEnd(start); cutShort {
					return fault.New(fault.Invalid, "the input ends inside the document that starts on line %d", r.Line)
				}
				if !chunk.inArray && wantsValue(lastVisible(data[start:end])) {
					unclosed++
				}
				if r.Err = errUnexplained; s.MaxExplained == 0 || refused < s.MaxExplained {
					explain(&r, data[start:end])
				}
			}
			r.Text = value.Borrow(data[start:end])
			refused++
			refuse(r)
		}
		if start = skipSpace(data, end); at(data, start) == ',' && chunk.inArray {
			start = skipSpace(data, start+1)
		} else if chunk.guessed && start < len(data) {
			return errGuess
		} else if chunk.inArray {
			start = len(data) - len(bytes.TrimLeft(data[start:], "]"+spaces))
			for at(data, start) == '[' {
				if start = skipSpace(data, start+1); at(data, start) != ']' {
					break
				}
				start = skipSpace(data, start+1)
			}
		}
	}
	return nil
}

// mostUnclosed is how many lines of a chunk may stop where a value is due before records are judged by their layout
// alone. Reading such a line takes those after it for its value, so many of them would each be read many times.
const mostUnclosed = 8

var errGuess = fault.New(fault.Invalid, "a comma must follow each element of the array")

var errUnexplained = fault.New(fault.Invalid, "the record is not a JSON object")

// closes reports whether the record at start closes its brackets within the lines that its layout gives it.
func closes(data []byte, start int) bool {
	end, _ := badRecordEnd(data, start)
	_, done := new(brackets).scan(data[:end], start)
	return done
}

func (c Chunk) endsRecord(data []byte, i int) bool { return c.inArray || endsRecord(data, i) }

func (c Chunk) badRecordEnd(start int) (end int, cutShort bool) {
	if c.inArray {
		end, _ = new(brackets).scan(c.Data, start)
		return end, false
	}
	end, severalLines := badRecordEnd(c.Data, start)
	if severalLines && c.last && skipSpace(c.Data, end) == len(c.Data) {
		_, closed := new(brackets).scan(c.Data, start)
		return end, !closed && !bytes.HasSuffix(bytes.TrimRight(c.Data, spaces), []byte("\n}"))
	}
	return end, false
}

// explain says what is wrong with a record that the shredder gave up on.
func explain(r *Refusal, record []byte) {
	r.Malformed = !jsontext.Value(record).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if len(record) > document.MaxSize {
		r.Err = document.TooLarge()
	} else if v, err := value.ParseJSON(record); err != nil {
		r.Err = withHint(err, record)
	} else {
		r.Err = document.NotObject(v)
	}
}

// withHint adds to a syntax error what JSON lacks, where other notations have it.
func withHint(err error, record []byte) error {
	_, again := jsontext.NewDecoder(bytes.NewBuffer(record)).ReadValue()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](again)
	if !ok {
		return err
	}
	switch rest := record[min(int(syntax.ByteOffset), len(record)):]; {
	case remark(rest):
		return fmt.Errorf("%w (JSON has no comments or Markdown fences)", err)
	case bytes.HasPrefix(rest, []byte("NaN")), bytes.HasPrefix(bytes.TrimPrefix(rest, []byte("-")), []byte("Infinity")):
		return fmt.Errorf("%w (JSON has no NaN or Infinity; write null or a string)", err)
	}
	return err
}

// document adds all but the special fields of the object at start, and returns where it ends.
func (s *Shredder) document(start int) int {
	s.reset()
	s.special, s.irregular = document.Special{}, false
	if s.data[start] != '{' {
		return failed
	}
	root, row := s.builder.Root(), uint32(s.builder.Rows())
	s.begun = true
	end := s.members(root, row, start+1, 1)
	if !s.irregular {
		return end
	}
	s.builder.Rollback()
	s.reset()
	s.special = document.Special{}
	doc, end := s.tree(start, 0)
	if end == failed || s.err != nil {
		return end
	}
	if doc.Kind() != value.Object {
		s.err = document.NotObject(doc)
		return end
	}
	for _, m := range doc.Members() {
		if document.IsSpecial(m.Key) {
			s.special.Set(m.Key, m.Value)
		} else if child := root.Child(m.Key); child != nil {
			child.AddValue(row, m.Value)
		} else {
			s.openMembers = append(s.openMembers, m)
		}
	}
	s.addResidue(root, row, 0)
	return end
}

func (s *Shredder) endRow() error {
	id, eventTime, err := s.stamper.Stamp(&s.special)
	if err != nil {
		return err
	}
	row := uint32(s.builder.Rows())
	s.id.AddText(row, value.String, id)
	s.eventTime.AddWord(row, value.Timestamp, eventTime)
	s.builder.EndRow()
	return nil
}
