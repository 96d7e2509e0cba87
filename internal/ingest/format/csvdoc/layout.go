package csvdoc

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
)

// This file works out from the first rows how a file is laid out. Types are never decided here.

const (
	sampleRows = 200
	maxColumns = 1 << 14 // As in a spreadsheet.
)

// row is a row of the sample that is not blank.
type row struct {
	cells      []cell
	start, end int
	afterBlank bool
}

// sample returns the first sound rows from a position, and counts the misplaced quotes among them.
func sample(d dialect, head []byte, from int) (rows []row, misplaced int) {
	s := scanner{dialect: d, data: head, end: from}
	for blank := false; len(rows)+misplaced < sampleRows && s.next(); {
		if s.broken {
			misplaced++
		} else if filled(s.cells) > 0 {
			rows, blank = append(rows, row{slices.Clone(s.cells), s.start, s.end, blank}), false
		} else {
			blank = true
		}
	}
	return rows, misplaced + s.literals
}

// commonest returns the most frequent measure of some rows, the greater of equals, and how many have it.
func commonest(rows []row, measure func([]cell) int) (best, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		n := measure(r.cells)
		if counts[n]++; counts[n] > count || counts[n] == count && n > best {
			best, count = n, counts[n]
		}
	}
	return best, count
}

func width(cells []cell) int { return len(cells) }

// character reads an option that is one character.
func character(option, text string, otherwise byte) (byte, error) {
	switch {
	case text == "":
		return otherwise, nil
	case text == "tab" || text == `\t`:
		return '\t', nil
	case text == "none" && option != "separator":
		return 0, nil
	case len(text) > 1 || text[0] >= utf8.RuneSelf || text == "\n" || text == "\r":
		return 0, fault.New(fault.Invalid, "the option %s must be one ASCII character, not %.20q", option, text)
	}
	return text[0], nil
}

// findDialect sets the dialect, and returns where the rows start.
func (f *File) findDialect(head []byte) (start int, err error) {
	var errs [3]error
	f.separator, errs[0] = character("separator", f.opts.Separator, 0)
	f.quote, errs[1] = character("quote", f.opts.Quote, '"')
	f.escape, errs[2] = character("escape", f.opts.Escape, 0)
	if err := cmp.Or(errs[:]...); err != nil {
		return 0, err
	} else if f.escape == f.quote {
		f.escape = 0
	}
	f.newline = '\n'
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		f.newline = '\r'
	} else if i := bytes.IndexAny(head, "\r\n\""); i >= 0 && i+2 < len(head) && head[i] == '\r' && head[i+1] != '\n' && head[i+2] != '\n' {
		f.newline = '\r' // The newlines are within cells.
	}
	if f.opts.Skip != nil {
		for i := 0; i < *f.opts.Skip && start < len(head); i++ {
			start = f.nextLine(head, start)
		}
	} else if line := bytes.Trim(head[:f.nextLine(head, 0)], "\"\r\n"); len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) {
		f.separator, start = cmp.Or(f.separator, line[4]), f.nextLine(head, 0)
	}
	if f.separator == 0 {
		f.separator = f.findSeparator(head, start)
	}
	if f.separator == f.quote {
		return 0, fault.New(fault.Invalid, "the separator and the quote must differ")
	}
	if f.opts.Escape == "" && bytes.Contains(head, []byte{'\\', f.quote}) {
		other := f.dialect
		other.escape = '\\'
		_, without := sample(f.dialect, head, start)
		if _, with := sample(other, head, start); with < without {
			f.dialect = other
		}
	}
	return start, nil
}

// findSeparator returns the character that gives the most rows one width, or if none does one that parts nothing.
func (f *File) findSeparator(head []byte, start int) byte {
	best, bestCount, bestWidth, unused := byte(0), 0, 0, byte(0)
	for _, c := range []byte("\t;|,") {
		d := f.dialect
		d.separator = c
		rows, _ := sample(d, head, start)
		n, count := commonest(rows, width)
		switch {
		case len(rows) == 0:
		case n > 1 && len(rows[0].cells) == 1 && n == 2 && c == ',' && halves(rows[1:]):
		case n > 1 && (count > bestCount || count == bestCount && n > bestWidth && best != '\t' && c != ','):
			best, bestCount, bestWidth = c, count, n
		case n == 1 && count < len(rows) && len(rows[0].cells) > 1 && best == 0: // A header over rows that stop short.
			best = c
		case n == 1 && count == len(rows):
			unused = c
		}
	}
	return cmp.Or(best, unused, ',')
}

// halves reports whether rows parted at commas are really one column of numbers with decimal commas.
func halves(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool {
		return len(r.cells) == 2 && numberTraits(r.cells[0].text+","+r.cells[1].text, ',')&notNumber != 0
	})
}

// titleRows returns how many rows come before the header: comments, and rows that fill too little of the table's width.
func titleRows(rows []row) (n int) {
	usualWidth, _ := commonest(rows, width)
	usual, _ := commonest(rows, filled)
	for ; n+1 < len(rows); n++ {
		cells := rows[n].cells
		used := filled(cells)
		switch {
		case strings.HasPrefix(cells[0].text, "# ") && !cells[0].quoted && used != usual:
		case strings.HasPrefix(cells[0].text, "#") && len(cells) < usualWidth && used < usual:
		case used == 1 && (usual > 1 || slices.ContainsFunc(rows[n:], func(r row) bool { return usualWidth > 1 && filled(r.cells) == usualWidth })):
		case 2*used <= usual, used < usual && rows[n+1].afterBlank && (n > 0 || len(cells) < usualWidth):
		default:
			return n
		}
	}
	return 0
}

// isHeader reports whether the first row names the columns. It does unless it has what the rows under it have: numbers
// above numbers, say. Years and serial numbers are names all the same.
func (f *File) isHeader(rows []row) bool {
	first, alike, years, serial := rows[0].cells, 0, 0, 0
	var last int64
	for i, c := range first {
		e := f.below(rows, i)
		if !e.typed() || isNullWord(trim(c.text)) {
			continue
		} else if e.add(c.text, calendar{formats: f.formats}); !e.typed() {
			return true
		}
		n, isYear := year(c.text)
		if _, under := year(rows[1].cells[min(i, len(rows[1].cells)-1)].text); isYear && !under {
			years++
		} else if c.text == strconv.Itoa(i) && (alike == 0 || n == last+1) {
			serial++
		}
		alike, last = alike+1, n
	}
	if f.opts.Columns != nil {
		return slices.EqualFunc(first, f.opts.Columns, func(c cell, name string) bool { return strings.EqualFold(trim(c.text), name) })
	}
	return alike == years || alike == serial && alike > 1
}

func isBlank(c cell) bool { return trim(c.text) == "" }

// labels reports whether the first of several rows has text above numbers or dates, and no such value of its own.
func (f *File) labels(rows []row) (found bool) {
	for i := 0; len(rows) > 2 && i < len(rows[0].cells); i++ {
		if e := f.below(rows, i); e.typed() && !isNullWord(trim(rows[0].cells[i].text)) {
			if e.add(rows[0].cells[i].text, calendar{formats: f.formats}); e.typed() {
				return false
			}
			found = true
		}
	}
	return found
}

// below returns what a column shows in all rows but the first.
func (f *File) below(rows []row, column int) (e evidence) {
	for _, r := range rows[1:] {
		if column < len(r.cells) && !e.text {
			e.add(r.cells[column].text, calendar{formats: f.formats})
		}
	}
	return e
}

var totalRow = regexp.MustCompile(`(?i)[\r\n]"?((grand )?totals?|sum):?"?[,;|\t][^\r\n]*[\r\n]*\z`)

// noteTotal warns of a last row that would count everything twice. It may be data, so it is loaded.
func (f *File) noteTotal() {
	tail := make([]byte, min(f.text.Size(), 1<<10))
	if n, _ := f.text.ReadAt(tail, f.text.Size()-int64(len(tail))); totalRow.Match(tail[:n]) {
		f.Notes = append(f.Notes, "the last row looks like a total, and is loaded like the others")
	}
}

func year(s string) (int64, bool) {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n, n >= 1800 && n <= 2200
}

// findColumns names the columns, and returns where their rows start.
func (f *File) findColumns(head []byte, start int) (int, error) {
	rows, _ := sample(f.dialect, head, start)
	if len(rows) == 0 {
		f.names = f.opts.Columns
		return start, nil
	}
	headless := f.opts.Header != nil && !*f.opts.Header
	n := titleRows(rows)
	if top := rows[n].cells; f.labels(rows[n+1:]) && slices.ContainsFunc(top[min(1, len(top)):], isBlank) && !slices.ContainsFunc(rows[n+1].cells, isBlank) {
		n++ // Headings over groups of columns.
	}
	if n > 0 && f.opts.Skip == nil && !headless && (f.opts.Header != nil || f.isHeader(rows[n:])) {
		rows, start = rows[n:], rows[n].start
		f.Notes = append(f.Notes, fmt.Sprintf("the header is on line %d, and what is above it was passed over; --skip sets that",
			1+bytes.Count(head[:start], []byte{f.newline})))
	}
	count, _ := commonest(rows, width)
	if !headless && (f.opts.Header != nil || f.isHeader(rows)) {
		before := scanner{dialect: f.dialect, data: head[:rows[0].start], end: start, line: 1}
		for before.next() {
			if before.broken {
				return 0, fault.New(fault.Invalid, "line %d, which should be the header: %v", before.rowLine(), errQuote)
			}
		}
		if !utf8.Valid(head[rows[0].start:rows[0].end]) {
			return 0, fault.New(fault.Invalid, "the header: %v", errEncoding)
		}
		for _, c := range rows[0].cells {
			f.header = append(f.header, strings.Clone(trim(c.text)))
		}
		count, start = len(f.header), rows[0].end
		f.padded = count > 1 && !slices.ContainsFunc(rows[0].cells[1:], func(c cell) bool { return !c.quoted && !strings.HasPrefix(c.text, " ") }) &&
			bytes.Contains(head[rows[0].start:start], []byte{f.separator, ' '})
		if f.labels(rows[1:]) {
			f.Notes = append(f.Notes, "the row under the header has text above numbers or dates, which makes those columns text; "+
				"if it holds units, leave it out with --skip and --columns")
		}
	} else if !headless && f.opts.Columns == nil {
		f.Notes = append(f.Notes, "the first row looks like data, so the columns are named c1, c2 and so on; see --header and --columns")
	}
	given := f.header
	if f.opts.Columns != nil {
		given, count = f.opts.Columns, len(f.opts.Columns)
	}
	if count > maxColumns {
		return 0, fault.New(fault.TooLarge, "the file has %d columns, and may have %d", count, maxColumns)
	}
	f.names, f.needed = record.Distinct(append(slices.Clone(given), make([]string, count-len(given))...)), count
	for f.needed > 1 && len(given) == count && given[f.needed-1] == "" {
		f.needed--
	}
	return start, nil
}
