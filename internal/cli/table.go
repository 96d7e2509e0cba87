package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	maxPadding = 120 // The widest that a column is padded to. A longer text is still shown whole.
	minWrapped = 14  // The narrowest that a column is made, to fit a terminal.
	columnGap  = len(" | ")
)

// tablePrinter aligns columns. It never cuts a value: to fit a terminal it wraps the widest columns, or else gives
// each field a line.
type tablePrinter struct {
	grid
	w        *bufio.Writer // Keeps any error for its Flush.
	width    int           // Of the terminal, or 0.
	maxRows  int           // Later rows are dropped, unless this is 0.
	expanded bool
}

func (p *tablePrinter) row(object []byte) error {
	if p.maxRows > 0 && len(p.rows) == p.maxRows {
		return nil
	}
	return p.grid.row(object)
}

func (p *tablePrinter) finish() error {
	if len(p.columns) == 0 {
		return nil
	}
	header := make([]cell, len(p.columns))
	for i, name := range p.columns {
		header[i] = cell{column: i, text: name}
	}
	widths := make([]int, len(header))
	for _, cells := range append([][]cell{header}, p.rows...) {
		for i := range cells {
			c := &cells[i]
			if c.text = printable(c.text); c.kind == 'n' {
				c.text = "NULL"
			}
			widths[c.column] = max(widths[c.column], uniseg.StringWidth(c.text))
		}
	}
	limit, fits := p.columnLimit(widths)
	wraps := p.width > 0 && len(widths) > 1 && limit < slices.Max(widths)
	// A lone row may hold a key or a statement, which is easier to copy in one piece.
	if p.expanded || len(p.rows) > 0 && (!fits || wraps && len(p.rows) == 1) {
		p.writeRecords(header)
		return nil
	}
	rule := make([]string, len(widths))
	for i := range widths {
		widths[i] = min(widths[i], limit)
		rule[i] = strings.Repeat("-", widths[i])
	}
	p.writeRow(header, widths, wraps)
	p.writeLine(strings.Join(rule, "-+-"))
	for _, cells := range p.rows {
		p.writeRow(cells, widths, wraps)
	}
	return nil
}

// columnLimit returns the greatest width for a column at which all of them fit.
func (p *tablePrinter) columnLimit(widths []int) (limit int, fits bool) {
	if p.width <= 0 {
		return maxPadding, true
	}
	for limit = p.width; limit >= minWrapped; limit-- {
		total := -columnGap
		for _, width := range widths {
			total += min(width, limit) + columnGap
		}
		if total <= p.width {
			return limit, true
		}
	}
	return minWrapped, false
}

func (p *tablePrinter) writeLine(line string) {
	_, _ = p.w.WriteString(strings.TrimRight(line, " ") + "\n")
}

// writeRow uses up the texts of the cells, over as many lines as they need.
func (p *tablePrinter) writeRow(cells []cell, widths []int, wraps bool) {
	texts := make([]string, len(widths))
	for more := true; more; {
		more = false
		for i, width := range widths {
			texts[i] = strings.Repeat(" ", width)
		}
		for i := range cells {
			c := &cells[i]
			piece := c.text
			if wraps {
				piece = firstLine(piece, widths[c.column])
			}
			c.text = c.text[len(piece):]
			more = more || c.text != ""
			padding := texts[c.column][min(uniseg.StringWidth(piece), widths[c.column]):]
			if texts[c.column] = piece + padding; c.kind == '0' {
				texts[c.column] = padding + piece
			}
		}
		p.writeLine(strings.Join(texts, " | "))
	}
}

// firstLine returns the start of text that fits a width, ending after a space or a comma if its second half has one.
func firstLine(text string, width int) string {
	end, pause, used := 0, 0, 0
	for g := uniseg.NewGraphemes(text); g.Next(); {
		if used += g.Width(); used > width && end > 0 {
			if pause > 0 {
				end = pause
			}
			break
		}
		if _, end = g.Positions(); used > width/2 && (g.Str() == " " || g.Str() == ",") {
			pause = end
		}
	}
	return text[:end]
}

// writeRecords gives each field a line, which the terminal may wrap.
func (p *tablePrinter) writeRecords(header []cell) {
	names := 0
	for _, name := range header {
		names = max(names, min(uniseg.StringWidth(name.text), maxPadding))
	}
	for n, cells := range p.rows {
		p.writeLine(fmt.Sprintf("-- row %d", n+1))
		for _, c := range cells {
			name := header[c.column].text
			p.writeLine(name + strings.Repeat(" ", max(0, names-uniseg.StringWidth(name))) + " | " + c.text)
		}
	}
}
