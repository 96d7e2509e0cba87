package pgwire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// A batch of rows is handed on when it reaches either.
const (
	batchRows  = 2048
	batchBytes = 4 << 20
)

// copyData reads what a client sends for a COPY FROM.
type copyData struct {
	*conn
	rest []byte
	err  error
}

func (r *copyData) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		if r.err = cmp.Or(r.raw.SetReadDeadline(time.Now().Add(stallLimit)), r.ctx.Err()); r.err != nil {
			break
		}
		message, err := r.receive()
		switch m := message.(type) {
		case *pgproto3.CopyData:
			r.rest = m.Data
		case *pgproto3.CopyDone:
			r.err = io.EOF
		case *pgproto3.CopyFail:
			r.err = newError("57014", "COPY from stdin failed: %.200s", m.Message)
		case *pgproto3.Flush, *pgproto3.Sync:
		default:
			r.err = cmp.Or(err, newError("08P01", "only data may be sent during COPY"))
		}
	}
	n := copy(p, r.rest)
	if r.rest = r.rest[n:]; n > 0 {
		return n, nil
	}
	return 0, r.err
}

func (c *conn) copyIn(st *statement, d dialect) (int64, error) {
	columns, err := c.session.CopyColumns(c.ctx, st.Control)
	if err != nil {
		return 0, err
	}
	overall, each := d.formats(len(columns))
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.flush()
	rows := &copyReader{dialect: d, in: bufio.NewReaderSize(&copyData{conn: c}, sendAfter)}
	stats, err := c.session.CopyFrom(c.ctx, st, func(add func([]value.Value) error) error { return c.feed(rows, columns, add) })
	return stats.Affected, cmp.Or(err, c.raw.SetReadDeadline(time.Time{}))
}

// feed gives add each batch of rows as documents.
func (c *conn) feed(rows *copyReader, columns []db.Placeholder, add func([]value.Value) error) error {
	var docs []value.Value
	var members []value.Member
	for row := 1; ; row++ {
		fields, err := rows.next(row == 1)
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, rows.in) // Whatever follows the mark of the end.
			return cmp.Or(err, add(docs))
		} else if err != nil {
			return err
		}
		if len(fields) != len(columns) {
			return newError("22P04", "row %d of COPY has %d values, not %d", row, len(fields), len(columns))
		}
		for i, field := range fields {
			v, err := c.decode(&columns[i], field, rows.binary)
			if err != nil {
				return newError("22P02", "row %d of COPY, column %q: %v", row, columns[i].Name, err)
			}
			members = append(members, value.Member{Key: columns[i].Name, Value: v})
		}
		if docs = append(docs, value.NewObject(members[len(members)-len(fields):])); len(docs) == batchRows || len(rows.text) >= batchBytes {
			if err := add(docs); err != nil {
				return err
			}
			docs, members, rows.text = docs[:0], members[:0], rows.text[:0]
		}
	}
}

// copyReader cuts the data of a COPY FROM into fields.
type copyReader struct {
	dialect
	in     *bufio.Reader
	text   []byte // Holds the fields, until it is cut back.
	line   []byte
	fields [][]byte
}

func malformed(format string, args ...any) error {
	return newError("22P04", "the data of COPY is malformed: %s", fmt.Sprintf(format, args...))
}

// next returns the fields of a row, with nil for null, or io.EOF.
func (r *copyReader) next(first bool) ([][]byte, error) {
	if r.text == nil {
		r.text = make([]byte, 0, 1024)
	}
	if r.fields = r.fields[:0]; r.binary {
		return r.nextBinary(first)
	}
	if first && r.header {
		if _, err := r.next(false); err != nil {
			return nil, err
		}
		r.fields = r.fields[:0]
	}
	r.line = r.line[:0]
	if err := r.readLine(); err != nil {
		return nil, err
	}
	if string(bytes.TrimRight(r.line, "\r\n")) == `\.` {
		return nil, io.EOF
	}
	return r.split()
}

// readLine adds the next line, with its break, to r.line.
func (r *copyReader) readLine() error {
	for before := len(r.line); ; {
		part, err := r.in.ReadSlice('\n')
		switch r.line = append(r.line, part...); {
		case len(r.line) > maxMessage:
			return fault.New(fault.TooLarge, "a row of COPY may take at most %d MiB", maxMessage>>20)
		case errors.Is(err, io.EOF) && len(r.line) > before:
			r.line = append(r.line, '\n')
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func (r *copyReader) split() ([][]byte, error) {
	start, from, quoted := len(r.text), 0, false
	for i := 0; ; i++ {
		if i == len(r.line) { // The line break was quoted or escaped.
			if err := r.readLine(); errors.Is(err, io.EOF) {
				return nil, malformed("it ends inside a value")
			} else if err != nil {
				return nil, err
			}
		}
		switch c := r.line[i]; {
		case quoted && c == r.escape && (r.line[i+1] == r.quote || r.line[i+1] == r.escape):
			i++
			r.text = append(r.text, r.line[i])
		case r.csv && c == r.quote:
			quoted = !quoted
		case !quoted && (c == r.delimiter || c == '\n' || c == '\r' && r.line[i+1] == '\n'):
			field := r.text[start:len(r.text):len(r.text)]
			if string(r.line[from:i]) == r.null {
				field = nil
			}
			if r.fields, start, from = append(r.fields, field), len(r.text), i+1; c != r.delimiter {
				return r.fields, nil
			}
			if len(r.fields) == math.MaxInt16 { // The most that the protocol can count.
				return nil, malformed("a row has more than %d values", len(r.fields))
			}
		case !r.csv && c == '\\':
			b, n := unescape(r.line[i+1:])
			r.text, i = append(r.text, b), i+n
		default:
			r.text = append(r.text, c)
		}
	}
}

// unescape returns the byte that what follows a backslash stands for, and how many bytes that takes. s ends in a line break.
func unescape(s []byte) (b byte, n int) {
	if i := strings.IndexByte(controlLetters, s[0]); i >= 0 {
		return controls[i], 1
	}
	digits, skip := "01234567", 0
	if s[0] == 'x' {
		digits, skip = "0123456789abcdef", 1
	}
	for n = skip; n < 3; n++ {
		c := s[n]
		if c >= 'A' && c <= 'F' {
			c += 'a' - 'A'
		}
		digit := strings.IndexByte(digits, c)
		if digit < 0 {
			break
		}
		b = b*byte(len(digits)) + byte(digit)
	}
	if n == skip {
		return s[0], 1
	}
	return b, n
}

// take reads n bytes into r.text.
func (r *copyReader) take(n int64) ([]byte, error) {
	if n < 0 || n+int64(len(r.text)) > maxMessage+batchBytes {
		return nil, malformed("a value of %d bytes does not fit a row", n)
	}
	start := len(r.text)
	r.text = slices.Grow(r.text, int(n))[:start+int(n)]
	_, err := io.ReadFull(r.in, r.text[start:])
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = malformed("it ends inside a row")
	}
	return r.text[start:len(r.text):len(r.text)], err
}

func (r *copyReader) nextBinary(first bool) ([][]byte, error) {
	if first {
		if header, err := r.take(int64(len(binaryHeader))); err != nil || string(header) != binaryHeader {
			return nil, cmp.Or(err, malformed("it lacks the header of the binary format"))
		}
	}
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	count, err := r.take(2)
	if err != nil || signed(count) == -1 {
		return nil, cmp.Or(err, io.EOF)
	}
	for range signed(count) {
		field, err := r.take(4)
		if n := signed(field); n == -1 {
			field = nil
		} else if err == nil {
			field, err = r.take(n)
		}
		if err != nil {
			return nil, err
		}
		r.fields = append(r.fields, field)
	}
	return r.fields, nil
}
