package cli

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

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

// display is how results are shown.
type display struct {
	format  string
	maxRows int  // That a table shows; 0 is all.
	untimed bool // A table's last line leaves out the time.
}

// forPeople reports whether the format is a table of either kind.
func (d display) forPeople() bool { return d.format != "json" && d.format != "csv" }

// printer returns a printer to w, which stands for standard output and keeps any write error for its Flush.
func (d display) printer(w *bufio.Writer) printer {
	switch d.format {
	case "json":
		return jsonPrinter{w}
	case "csv":
		return &csvPrinter{w: w, csv: csv.NewWriter(w)}
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // It is 0 unless that is a terminal.
	return &tablePrinter{w: w, width: width, maxRows: d.maxRows, expanded: d.format == "expanded"}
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
