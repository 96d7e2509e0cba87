package pgwire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const binaryHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" // No flags, and no extension.

// dialect is the options of a COPY. Its CSV differs from a file's: a null is told from a string by the lack of quotes.
type dialect struct {
	binary, csv, header      bool
	delimiter, quote, escape byte
	null                     string
}

func dialectOf(options []syntax.Setting) (d dialect, err error) {
	given := map[string]string{}
	for _, o := range options {
		text := o.Value.(*syntax.Constant).Value.Text()
		switch given[o.Name.Text] = text; o.Name.Text {
		case "delimiter", "quote", "escape":
			if len(text) != 1 || text == "\n" || text == "\r" {
				return d, newError("22023", "the %s of COPY must be one byte, and no line break", o.Name.Text)
			}
		case "encoding":
			if !strings.EqualFold(strings.ReplaceAll(text, "-", ""), "utf8") {
				return d, fault.New(fault.Unsupported, "the only encoding is UTF8")
			}
		case "format", "null", "header", "freeze":
		default:
			return d, fault.New(fault.Unsupported, "COPY has no option %.100q", o.Name.Text)
		}
	}
	header, ok := value.TryCast(value.NewString(cmp.Or(given["header"], "false")), value.Bool)
	format := strings.ToLower(cmp.Or(given["format"], "text"))
	if !ok || format != "text" && format != "csv" && format != "binary" {
		return d, newError("22023", "the format of COPY is text, csv or binary, and its header true or false")
	}
	d = dialect{binary: format == "binary", csv: format == "csv", header: header.Bool(), delimiter: '\t', null: `\N`}
	if d.csv {
		d.delimiter, d.null = ',', ""
	}
	d.quote = cmp.Or(given["quote"], `"`)[0]
	d.escape = cmp.Or(given["escape"], string([]byte{d.quote}))[0]
	if text, ok := given["delimiter"]; ok {
		d.delimiter = text[0]
	}
	if text, ok := given["null"]; ok {
		d.null = text
	}
	return d, nil
}

// formats returns the format code of a COPY, and that of each of n columns.
func (d *dialect) formats(n int) (byte, []uint16) {
	if d.binary {
		return 1, slices.Repeat([]uint16{1}, n)
	}
	return 0, make([]uint16, n)
}

// copy runs a COPY and returns its count of rows.
func (c *conn) copy(p *portal) (int64, error) {
	d, err := dialectOf(p.Control.Settings)
	if err != nil {
		return 0, err
	}
	if p.Control.Words == syntax.CopyIn {
		return c.copyIn(p.statement, d)
	}
	stats, err := c.session.Run(c.ctx, p.Inner(), p.params, &copyWriter{conn: c, dialect: d}, true)
	if err != nil {
		return 0, err
	}
	if d.binary {
		if stats.Rows == 0 {
			c.send(&pgproto3.CopyData{Data: []byte(binaryHeader)})
		}
		c.send(&pgproto3.CopyData{Data: []byte{0xff, 0xff}})
	}
	c.signal('c')
	c.notify("warning", "WARNING", "01000", stats.Warnings)
	return stats.Rows, nil
}

// copyWriter is the [db.Table] of a COPY TO.
type copyWriter struct {
	*conn
	dialect
	columns []db.Column
	special [256]bool // The bytes that a field cannot hold as they are.
	text    []byte
	begun   bool
}

var allBinary = []int16{1}

func (w *copyWriter) Start(columns []db.Column) error {
	overall, each := w.formats(len(columns))
	w.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	special := []byte{w.delimiter, '\n', '\r', '\\', '\t'}
	if w.csv {
		special = append(special[:3], w.quote)
	}
	for _, b := range special {
		w.special[b] = true
	}
	if w.header && !w.binary {
		w.columns = slices.Repeat([]db.Column{{Type: db.PGText}}, len(columns))
		var names []value.Value
		for _, column := range columns {
			names = append(names, value.NewString(column.Name))
		}
		if err := w.Row(names); err != nil {
			return err
		}
	}
	w.columns = columns
	return nil
}

func (w *copyWriter) Row(values []value.Value) error {
	b := append(w.out, 'd', 0, 0, 0, 0)
	if w.binary {
		if !w.begun {
			b, w.begun = append(b, binaryHeader...), true
		}
		w.out = seal(w.appendRow(b, w.columns, allBinary, values), len(w.out))
		return w.drain()
	}
	for i, v := range values {
		if i > 0 {
			b = append(b, w.delimiter)
		}
		if v.IsNull() {
			b = append(b, w.null...)
			continue
		}
		w.text = w.appendText(w.text[:0], w.columns[i].Type, v)
		b = w.appendEscaped(b, w.text)
	}
	w.out = seal(append(b, '\n'), len(w.out))
	return w.drain()
}

func (w *copyWriter) appendEscaped(b, text []byte) []byte {
	plain := !slices.ContainsFunc(text, func(c byte) bool { return w.special[c] })
	switch {
	case plain && (!w.csv || string(text) != w.null && string(text) != `\.`):
		return append(b, text...)
	case w.csv:
		b = append(b, w.quote)
		for _, c := range text {
			if c == w.quote || c == w.escape {
				b = append(b, w.escape)
			}
			b = append(b, c)
		}
		return append(b, w.quote)
	}
	for _, c := range text {
		if i := strings.IndexByte(controls, c); w.special[c] && i >= 0 {
			b = append(b, '\\', controlLetters[i])
		} else if w.special[c] {
			b = append(b, '\\', c)
		} else {
			b = append(b, c)
		}
	}
	return b
}

const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"
