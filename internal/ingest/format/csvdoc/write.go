package csvdoc

import (
	"bufio"
	"io"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Style is how to write CSV.
type Style struct {
	Separator   string
	Null        string
	Spreadsheet bool // Text that a spreadsheet would take for a formula gets an apostrophe before it.
}

// Writer writes rows.
type Writer struct {
	w       *bufio.Writer
	style   Style
	special string // What a cell cannot hold without quotes.
	text    []byte
}

// NewWriter returns a Writer, which must be flushed.
func NewWriter(w io.Writer, style Style) (*Writer, error) {
	separator, err := character("separator", style.Separator, ',')
	style.Separator = string(separator)
	special := style.Separator + "\"\r\n"
	if style.Spreadsheet { // It may part cells at another character, and so find a formula in the middle of one.
		special += ",;\t"
	}
	return &Writer{w: bufio.NewWriter(w), style: style, special: special}, err
}

// Write writes one row. Arrays and objects are written as JSON.
func (w *Writer) Write(cells []value.Value) error {
	line := w.w.AvailableBuffer()
	for i, v := range cells {
		if i > 0 {
			line = append(line, w.style.Separator...)
		}
		if v.IsNull() {
			line = append(line, w.style.Null...)
			continue
		}
		w.text = w.text[:0]
		if w.style.Spreadsheet && v.Kind() == value.String && IsFormula(v.Text()) {
			w.text = append(w.text, '\'')
		}
		w.text = value.AppendText(w.text, v)
		if s := value.Borrow(w.text); s == "" || s == w.style.Null || strings.ContainsAny(s, w.special) {
			line = append(append(append(line, '"'), strings.ReplaceAll(s, `"`, `""`)...), '"')
		} else {
			line = append(line, s...)
		}
	}
	_, err := w.w.Write(append(line, '\n'))
	return err
}

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.w.Flush() }

// IsFormula reports whether a spreadsheet may run a cell with this text.
func IsFormula(text string) bool {
	return strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0
}
