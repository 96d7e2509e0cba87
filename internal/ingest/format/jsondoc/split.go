package jsondoc

import (
	"bytes"
	"io"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
)

// Chunk is a run of whole records, which can be shredded apart from the rest of their input.
type Chunk struct {
	Data []byte
	Line int64 // The line of the input that Data starts on, from 1.

	inArray   bool // Commas, or the brackets between arrays, part the records.
	guessed   bool // Its end, and what parts its records, have not been checked.
	last      bool // The input ends with Data.
	oversized bool // The chunk stands for one record that was too large to hold.
}

// place is where a Splitter is in its input.
type place uint8

const (
	outside place = iota // Before anything, or after an array.
	amongObjects
	afterBracket
	afterComma
	afterElement
)

// Splitter cuts its input into chunks. It holds about two chunks, or one large document, at a time.
type Splitter struct {
	// Guess lets the splitter of an array in memory cut where an element seems to start, without reading up to there. If it
	// is wrong, or the array is malformed, the first chunk that is affected fails or has a malformed record.
	Guess bool

	r        io.Reader // Nil once everything has been read.
	buf      []byte
	rest     []byte // Read but not yet returned.
	size     int
	line     int64
	place    place
	oneArray bool // The input must be exactly one array.
}

// NewSplitter returns a Splitter that cuts chunks of about the given size from a stream of objects or arrays of them.
func NewSplitter(r io.Reader, size int) *Splitter { return &Splitter{r: r, size: size, line: 1} }

// NewArraySplitter is like [NewSplitter] for text that must be one array. Its chunks borrow the text.
func NewArraySplitter(text []byte, size int) (*Splitter, error) {
	s := &Splitter{rest: text, size: size, line: 1, place: afterBracket, oneArray: true}
	open := skipSpace(text, 0)
	if at(text, open) != '[' {
		return nil, fault.New(fault.Invalid, "the documents must be in a JSON array")
	}
	s.take(open + 1)
	return s, nil
}

// Next returns the next chunk, whose data is valid until the following call, or [io.EOF]. An array with something
// wrong between its elements, or without its end, is a [fault.Invalid] error.
func (s *Splitter) Next() (Chunk, error) {
	for {
		if err := s.fill(s.size); err != nil {
			return Chunk{}, err
		}
		i := skipSpace(s.rest, 0)
		c, inArray := at(s.rest, i), s.place >= afterBracket
		switch {
		case i == len(s.rest) && s.r != nil:
			s.take(i)
		case i == len(s.rest) && inArray:
			return Chunk{}, s.malformed(i, "the input ends inside an array")
		case i == len(s.rest):
			return Chunk{}, io.EOF
		case c == ']' && (s.place == afterBracket || s.place == afterElement):
			s.take(i + 1)
			s.place = outside
		case c == ',' && s.place == afterElement:
			s.take(i + 1)
			s.place = afterComma
		case s.place == afterElement:
			return Chunk{}, s.malformed(i, "a comma or the end of the array must follow each element")
		case s.place == afterComma && c == ']':
			return Chunk{}, s.malformed(i, "a comma comes before the end of the array, so an element of the array is missing")
		case inArray && (c == ',' || c == ']' || c == '}'):
			return Chunk{}, s.malformed(i, "an element of the array is missing")
		case inArray:
			s.take(i)
			s.place = afterElement
			return s.cut(true)
		case s.oneArray:
			return Chunk{}, s.malformed(i, "more text follows the array")
		case s.place == outside && c == '[' && opensArray(s.rest[i:]):
			s.take(i + 1)
			s.place = afterBracket
		case s.place == outside && preamble(s.rest[:min(s.size, len(s.rest))], i) > 0: // An array may still follow.
			line := s.line
			return Chunk{Data: s.take(preamble(s.rest[:min(s.size, len(s.rest))], i)), Line: line}, nil
		default:
			s.take(i - indent(s.rest, i))
			s.place = amongObjects
			return s.cut(false)
		}
	}
}

func (s *Splitter) malformed(i int, problem string) error {
	s.take(i)
	return fault.New(fault.Invalid, "invalid JSON on line %d: %s", s.line, problem)
}

// cut returns the whole records that start the rest of the input, looking further until there is one.
func (s *Splitter) cut(inArray bool) (Chunk, error) {
	chunk := Chunk{Line: s.line, inArray: inArray}
	for want := s.size; ; want = min(2*want, document.MaxSize+s.size) {
		if err := s.fill(want); err != nil {
			return Chunk{}, err
		}
		window := s.rest[:min(want, len(s.rest))]
		atEnd, whole := s.r == nil && len(window) == len(s.rest), len(window)
		if guess := s.guess(window, atEnd); guess > 0 {
			whole, chunk.guessed = guess, true
		} else if inArray {
			whole = wholeElements(window, !s.oneArray)
		} else if chunk.last = atEnd; !atEnd {
			whole = wholeRecords(window)
		}
		if whole > 0 && want > s.size { // Leave what follows a large record for chunks of the usual size.
			if end, _ := new(brackets).scan(window, 0); end < whole && at(window, end-1) == '}' && chunk.endsRecord(window, end) {
				whole, chunk.last = end, false
			}
		}
		switch {
		case whole > 0:
			chunk.Data = s.take(whole)
			return chunk, nil
		case atEnd:
			return Chunk{}, s.malformed(len(window), "the input ends inside an array")
		case want == document.MaxSize+s.size:
			return s.cutEndless(chunk, window)
		}
	}
}

// guess returns where the last object in a window seems to end that is followed by one that starts like the first, or by
// the end of the array. It is zero if there is none.
func (s *Splitter) guess(window []byte, atEnd bool) int {
	const alike = 32 // The most bytes of the first key that are compared.
	if !s.Guess || len(window) > s.size || window[0] != '{' {
		return 0
	}
	next, between := len(window), "]"
	if !atEnd {
		next, between = bytes.LastIndex(window, window[:min(alike, 1+bytes.IndexByte(window, ':'))]), ","
	}
	before, parted := bytes.CutSuffix(bytes.TrimRight(window[:next], spaces), []byte(between))
	if before = bytes.TrimRight(before, spaces); !parted || lastVisible(before) != '}' {
		return 0
	}
	return len(before)
}

// cutEndless deals with a record that has not ended within the largest size: either lines that leave their brackets
// open, or one record to pass over.
func (s *Splitter) cutEndless(chunk Chunk, window []byte) (Chunk, error) {
	start := skipSpace(window, 0)
	var b brackets
	if !chunk.inArray {
		end, severalLines := badRecordEnd(window, start)
		if skipSpace(window, end) < len(window) {
			chunk.Data = s.take(max(end, bytes.LastIndexByte(window, '\n')))
			return chunk, nil
		}
		b.oneLine = !severalLines
	}
	toLineEnd := b.oneLine && window[start] != '{'
	for chunk.oversized = true; ; start = 0 {
		end, done := b.scan(s.rest, start)
		if toLineEnd {
			end = lineEnd(s.rest, start)
			done = end < len(s.rest)
		}
		switch s.take(end); {
		case done || s.r == nil && b.oneLine:
			return chunk, nil
		case s.r == nil:
			return Chunk{}, s.malformed(0, "the input ends inside a document")
		}
		if err := s.fill(s.size); err != nil {
			return Chunk{}, err
		}
	}
}

// take consumes n bytes.
func (s *Splitter) take(n int) []byte {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	s.line += int64(bytes.Count(taken, []byte{'\n'}))
	return taken
}

// fill reads until the rest has more than want bytes or the input ends, so that chunks do not depend on when the reader
// tells of its end. It reads a little further, so that small steps do not each move the rest.
func (s *Splitter) fill(want int) error {
	if s.r == nil || len(s.rest) > want {
		return nil
	}
	want += s.size/8 + 1
	s.buf = slices.Grow(s.buf[:0], want)
	s.rest = append(s.buf, s.rest...)
	for len(s.rest) < want {
		n, err := s.r.Read(s.rest[len(s.rest):want])
		if s.rest = s.rest[:len(s.rest)+n]; err == io.EOF {
			s.r = nil
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}
