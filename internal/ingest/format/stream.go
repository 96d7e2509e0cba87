package format

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
)

// headSize is how much of an input decides its format. It is small beside a chunk, so most reads pass the buffer by.
const headSize = 64 << 10

// stream is an input with some of its wrappings taken off.
type stream struct {
	*bufio.Reader
	head  []byte            // Valid until the first read.
	whole *io.SectionReader // The same bytes, if they can be had without copying.
}

func newStream(r io.Reader) (*stream, error) {
	s := &stream{Reader: bufio.NewReaderSize(r, headSize)}
	var err error
	if s.head, err = s.Peek(headSize); err == io.EOF { //nolint:errorlint // As readers return it.
		err = nil
	}
	return s, err
}

func (s *stream) starts(mark string) bool { return bytes.HasPrefix(s.head, []byte(mark)) }

var bzip2Mark = regexp.MustCompile(`^BZh[1-9](1AY&SY|\x17rE8P)`)

// maxWrappings allows for a compressed file that was compressed again on its way.
const maxWrappings = 2

// unwrap returns the input without its compression.
func (r *Reader) unwrap() (*stream, error) {
	in := r.input
	if in.Reader == nil {
		in.Reader = io.NewSectionReader(in.At, 0, in.Size)
	}
	raw := &counter{r: in.Reader}
	s, err := newStream(raw)
	if in.At != nil {
		s.whole = io.NewSectionReader(in.At, 0, in.Size)
	}
	for i := 0; i < maxWrappings && err == nil; i++ {
		var plain io.Reader
		switch {
		case s.starts("\x1f\x8b"):
			plain, err = gzip.NewReader(s)
		case s.starts("\x28\xb5\x2f\xfd"), s.starts("\x50\x2a\x4d\x18"):
			plain, err = record.Zstd(s)
		case bzip2Mark.Match(s.head):
			plain = bzip2.NewReader(s)
		default:
			return s, nil
		}
		if err == nil {
			s, err = newStream(&counter{r: plain, from: raw})
		}
	}
	return s, err
}

// counter counts the bytes read, and fails if they are too many to have come from those of another.
type counter struct {
	r    io.Reader
	n    int64
	from *counter
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.n += int64(n); c.from != nil && c.n > record.Expanded(c.from.n) {
		return 0, record.ErrExpansion
	}
	if errors.Is(err, io.ErrUnexpectedEOF) { // Which io.ReadFull also returns for a sound input's last bytes.
		err = fault.New(fault.Invalid, "the input is cut short")
	}
	return n, err
}

// text returns s as UTF-8, from the encoding that a byte order mark announces or else the one named.
func (s *stream) text(name string) (*stream, error) {
	const mark = "\ufeff"
	encoding := unicode.UTF8
	switch {
	case s.starts(mark):
		_, err := s.Discard(len(mark))
		if s.head = s.head[len(mark):]; s.whole != nil {
			s.whole = io.NewSectionReader(s.whole, int64(len(mark)), s.whole.Size()-int64(len(mark)))
		}
		return s, err
	case s.starts("\xff\xfe"), s.starts("\xfe\xff"):
		encoding = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)
	case name != "":
		var err error
		if encoding, err = htmlindex.Get(strings.ReplaceAll(name, "_", "-")); err != nil {
			encoding, err = htmlindex.Get(name)
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "%.40q is not an encoding; try windows-1252, utf-16 or shift_jis", name)
		}
	}
	if encoding == unicode.UTF8 {
		return s, nil
	}
	return newStream(transform.NewReader(s, encoding.NewDecoder()))
}

// seekable returns all of a stream that has not been read, in a temporary file if need be.
func (r *Reader) seekable(s *stream) (*io.SectionReader, error) {
	if s.whole != nil {
		return s.whole, nil
	}
	return r.spool(func(w io.Writer) error {
		for {
			if _, err := io.CopyN(w, s, record.ChunkSize); err == io.EOF { //nolint:errorlint // As readers return it.
				return nil
			} else if err = errors.Join(err, r.ctx.Err()); err != nil {
				return err
			}
		}
	})
}

// spool returns what write writes.
func (r *Reader) spool(write func(io.Writer) error) (*io.SectionReader, error) {
	f, err := record.Temp(r.input.TempDir)
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, f)
	w := bufio.NewWriterSize(record.Spooled(f), 256<<10)
	if err := write(w); err != nil {
		return nil, err
	} else if err := w.Flush(); err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	return io.NewSectionReader(f, 0, size), err
}
