package cli

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"

	"github.com/basalt-db/basalt/internal/value"
)

// printer shows one result.
type printer interface {
	// start names the columns; nil leaves them to the rows.
	start(columns []string)
	// row takes a JSON object, which is valid only during the call.
	row(object []byte) error
	// finish is called only if the result is complete.
	finish() error
}

// newPrinter returns a printer to w, which keeps any write error for its Flush.
func newPrinter(format string, w *bufio.Writer) printer {
	switch format {
	case "json":
		return jsonPrinter{w}
	case "csv":
		return &csvPrinter{w: w, csv: csv.NewWriter(w)}
	}
	return &tablePrinter{w: w}
}

type jsonPrinter struct{ w *bufio.Writer }

func (jsonPrinter) start([]string) {}

func (p jsonPrinter) row(object []byte) error {
	_, err := p.w.Write(object)
	return errors.Join(err, p.w.WriteByte('\n'))
}

func (jsonPrinter) finish() error { return nil }

// maxColumns limits a table or CSV, whose size is rows times columns even if each row has keys of its own.
const maxColumns = 10_000

// grid gathers rows whose keys may differ, giving each key a column in order of first appearance.
type grid struct {
	columns  []string
	position map[string]int
	rows     [][]cell
	in       jsontext.Decoder
}

type cell struct {
	column int
	kind   jsontext.Kind
	text   string // A string's content, a wrapper's value, or else JSON.
}

func (g *grid) start(columns []string) {
	g.position = map[string]int{}
	for _, name := range columns {
		g.column(name)
	}
}

func (g *grid) column(name string) int {
	i, ok := g.position[name]
	if !ok {
		i = len(g.columns)
		g.position[name], g.columns = i, append(g.columns, name)
	}
	return i
}

func (g *grid) row(object []byte) error {
	g.in.Reset(bytes.NewBuffer(object))
	if _, err := g.in.ReadToken(); err != nil {
		return err
	}
	var cells []cell
	for g.in.PeekKind() != '}' {
		key, err := g.in.ReadToken()
		if err != nil {
			return err
		}
		column := g.column(key.String())
		if column >= maxColumns {
			return fmt.Errorf("it has more than %d columns; select fewer, or use --format json", maxColumns)
		}
		raw, err := g.in.ReadValue()
		if err != nil {
			return err
		}
		cells = append(cells, cell{column, raw.Kind(), cellText(raw)})
	}
	g.rows = append(g.rows, cells)
	return nil
}

func cellText(raw jsontext.Value) string {
	if raw.Kind() == '"' {
		if text, err := jsontext.AppendUnquote(nil, raw); err == nil {
			return string(text)
		}
	}
	if bytes.HasPrefix(raw, []byte(`{"`+value.WrapperKey+`"`)) {
		if v, err := value.ParseJSON(raw); err == nil {
			return string(value.AppendText(nil, v))
		}
	}
	return string(raw)
}

// csvPrinter streams when the columns are known. Otherwise its header has to wait for the last row.
type csvPrinter struct {
	grid
	w         *bufio.Writer
	csv       *csv.Writer
	streaming bool
	headed    bool
}

func (p *csvPrinter) start(columns []string) {
	p.grid.start(columns)
	p.streaming = columns != nil
}

func (p *csvPrinter) row(object []byte) error {
	if err := p.grid.row(object); err != nil || !p.streaming {
		return err
	}
	return p.finish()
}

// finish writes what has been gathered.
func (p *csvPrinter) finish() error {
	if !p.headed && len(p.columns) > 0 {
		p.headed = true
		if err := p.write(p.columns); err != nil {
			return err
		}
	}
	record := make([]string, len(p.columns))
	for _, cells := range p.rows {
		clear(record)
		for _, c := range cells {
			if c.kind != 'n' {
				record[c.column] = c.text
			}
		}
		if err := p.write(record); err != nil {
			return err
		}
	}
	p.rows = p.rows[:0]
	return nil
}

// write relies on csv.NewWriter using p.w itself as its buffer, which bufio.NewWriter promises.
func (p *csvPrinter) write(record []string) error {
	if len(record) == 1 && record[0] == "" { // Readers skip a blank line, and the row would be lost.
		_, err := p.w.WriteString("\"\"\n")
		return err
	}
	return p.csv.Write(record)
}

type tablePrinter struct {
	grid
	w *bufio.Writer
}

// maxPadding is the widest that a column is padded to. A longer text is still shown whole.
const maxPadding = 120

func (p *tablePrinter) finish() error {
	if len(p.columns) == 0 {
		return nil
	}
	widths := make([]int, len(p.columns))
	header := make([]cell, len(p.columns))
	for i, name := range p.columns {
		header[i] = cell{column: i, text: name}
	}
	lines := append([][]cell{header, nil}, p.rows...)
	for _, cells := range lines {
		for i := range cells {
			c := &cells[i]
			if c.text = printable(c.text); c.kind == 'n' {
				c.text = "NULL"
			}
			widths[c.column] = max(widths[c.column], min(uniseg.StringWidth(c.text), maxPadding))
		}
	}
	texts := make([]string, len(widths))
	for n, cells := range lines {
		fill, between := " ", " | "
		if n == 1 {
			fill, between = "-", "-+-"
		}
		for i, width := range widths {
			texts[i] = strings.Repeat(fill, width)
		}
		for _, c := range cells {
			padding := texts[c.column][min(uniseg.StringWidth(c.text), widths[c.column]):]
			if texts[c.column] = c.text + padding; c.kind == '0' {
				texts[c.column] = padding + c.text
			}
		}
		if _, err := p.w.WriteString(strings.TrimRight(strings.Join(texts, between), " ") + "\n"); err != nil {
			return err
		}
	}
	return nil
}

// printable spells out the characters that could move a terminal's cursor, change its state or reorder a line.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
