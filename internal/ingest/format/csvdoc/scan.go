package csvdoc

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

// dialect is how a file parts its cells and rows.
type dialect struct {
	separator, newline byte
	quote, escape      byte // Zero for none. A doubled quote stands for one in any case.
}

type cell struct {
	text   string
	quoted bool
}

// quoting is what a cell that starts with a quote turns out to be.
type quoting uint8

const (
	closed   quoting = iota
	escaped          // Closed, and holds escapes.
	literal          // The quotes are part of its text, as in: "Weird Al" Yankovic
	unclosed         // The data ends first.
	broken
)

// quoted finds the closing quote of the cell that opens at open, and where the cell ends.
func (d *dialect) quoted(data []byte, open int) (closing, end int, q quoting) {
	for i := open + 1; ; i, q = closing+2, escaped {
		n := bytes.IndexByte(data[i:], d.quote)
		if n < 0 {
			return 0, 0, unclosed
		}
		closing = i + n
		if d.escape != 0 && bytes.IndexByte(data[i:closing], d.escape) >= 0 {
			if q = escaped; (n-len(bytes.TrimRight(data[i:closing], string(d.escape))))%2 == 1 {
				closing--
				continue
			}
		}
		if closing+1 == len(data) || data[closing+1] != d.quote {
			break
		}
	}
	for end = closing + 1; end < len(data) && data[end] != d.separator && data[end] != d.newline; end++ {
		if data[end] == ' ' || data[end] == '\r' {
			continue
		} else if d.cellEnd(data, open) < closing || data[closing-1] == '\\' {
			return 0, 0, broken
		}
		return 0, 0, literal
	}
	return closing, end, q
}

// cellEnd returns the position of the first separator or newline from i, or the end of data.
func (d *dialect) cellEnd(data []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	separators, newlines := ones*uint64(d.separator), ones*uint64(d.newline)
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		a, b := word^separators, word^newlines
		if found := ((a-ones)&^a | (b-ones)&^b) & tops; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(data) && data[i] != d.separator && data[i] != d.newline {
		i++
	}
	return i
}

// nextLine returns the start of the line after the one that holds i, or the end of data.
func (d *dialect) nextLine(data []byte, i int) int {
	if n := bytes.IndexByte(data[i:], d.newline); n >= 0 {
		return i + n + 1
	}
	return len(data)
}

// wholeRows returns the length of the rows that are complete in data. It looks only at quotes, and agrees with a
// [scanner]. If data is the most that a row may be, a quote in the first row that is still open is taken as broken.
func (d *dialect) wholeRows(data []byte, most bool) (whole int) {
	for i := 0; i < len(data); {
		open := len(data)
		if n := bytes.IndexByte(data[i:], d.quote); n >= 0 && d.quote != 0 {
			open = i + n
		}
		if n := bytes.LastIndexByte(data[i:open], d.newline); n >= 0 {
			whole = i + n + 1
		}
		before := open - 1
		for before >= 0 && data[before] == ' ' && d.separator != ' ' {
			before--
		}
		if i = open + 1; open == len(data) || before >= 0 && data[before] != d.separator && data[before] != d.newline {
			continue
		}
		switch _, end, q := d.quoted(data, open); {
		case q <= escaped:
			i = end
		case q == unclosed && (whole > 0 || !most):
			return whole
		case q != literal:
			i = max(i, d.nextLine(data, open)-1)
		}
	}
	return whole
}

// A scanner reads rows. Their cells borrow the data, or memory that is never used again.
type scanner struct {
	dialect
	data       []byte
	start, end int // Of the row.
	cells      []cell
	broken     bool // A quote is out of place. The row then ends with that line, so that it takes no others with it.
	literals   int  // How many cells so far were [literal].

	line      int64 // Of the position counted.
	counted   int
	unescaped []byte

	marks      [markWords]uint64 // A bit for each separator, newline and quote
	from, upTo int               // in this stretch of the data.
}

const markWords = 64

// mark finds the marks from a position on.
func (s *scanner) mark(from int) {
	var more [markWords]uint64
	s.from, s.upTo = from, min(from+64*markWords, len(s.data))
	stretch := s.data[from:s.upTo]
	clear(s.marks[:])
	for _, c := range [...]byte{s.separator, s.newline, s.quote} {
		kernel.Range8(more[:], stretch, c, c)
		kernel.Or(s.marks[:], more[:])
	}
}

// plainCells appends the cells from i on that hold no quote and end at a separator, and returns where the next starts.
// Walking a bitmap takes no branch that depends on a cell's length.
func (s *scanner) plainCells(cells []cell, i int) ([]cell, int) {
	if i >= s.upTo {
		s.mark(i)
	}
	text, separator := value.Borrow(s.data), s.separator
	w := uint(i-s.from) / 64
	for word := s.marks[w] &^ (1<<(uint(i-s.from)%64) - 1); ; word &= word - 1 {
		for word == 0 {
			if w++; w == markWords {
				return cells, i
			}
			word = s.marks[w]
		}
		end := s.from + int(64*w) + bits.TrailingZeros64(word)
		if text[end] != separator {
			return cells, i
		}
		cells, i = append(cells, cell{text: text[i:end]}), end+1
	}
}

func (s *scanner) next() bool {
	data, i, cells := s.data, s.end, s.cells[:0]
	if s.start, s.broken = i, false; i >= len(data) {
		return false
	}
	for {
		cells, i = s.plainCells(cells, i)
		open, end, q := i, 0, literal
		for open < len(data) && data[open] == ' ' && s.separator != ' ' {
			open++
		}
		if open < len(data) && data[open] == s.quote && s.quote != 0 {
			var closing int
			switch closing, end, q = s.quoted(data, open); q {
			case closed:
				cells = append(cells, cell{value.Borrow(data[open+1 : closing]), true})
			case escaped:
				cells = append(cells, cell{s.unescape(data[open+1 : closing]), true})
			case literal:
				s.literals++
			default:
				s.cells, s.end, s.broken = cells, s.nextLine(data, open), true
				return true
			}
		}
		if q == literal {
			end = s.cellEnd(data, i)
			stop := end
			for stop > i && data[stop-1] == '\r' && (end == len(data) || data[end] != s.separator) {
				stop--
			}
			cells = append(cells, cell{text: value.Borrow(data[i:stop])})
		}
		if i = end + 1; end == len(data) || data[end] != s.separator {
			s.cells, s.end = cells, min(i, len(data))
			return true
		}
	}
}

func (s *scanner) unescape(text []byte) string {
	if cap(s.unescaped)-len(s.unescaped) < len(text) {
		s.unescaped = make([]byte, 0, max(len(text), 32<<10))
	}
	start := len(s.unescaped)
	for i := 0; i < len(text); i++ {
		if c := text[i]; i+1 < len(text) && (c == s.quote || c == s.escape && c != 0 && (text[i+1] == s.quote || text[i+1] == c)) {
			i++
		}
		s.unescaped = append(s.unescaped, text[i])
	}
	return value.Borrow(s.unescaped[start:])
}

// rowLine returns the line that the row starts on.
func (s *scanner) rowLine() int64 {
	s.line, s.counted = s.line+int64(bytes.Count(s.data[s.counted:s.start], []byte{s.newline})), s.start
	return s.line
}

// text returns the row as written, without its line ending.
func (s *scanner) text() string {
	return value.Borrow(bytes.TrimRight(s.data[s.start:s.end], "\r\n"))
}

// filled returns how many cells there are up to the last that is not blank.
func filled(cells []cell) int {
	n := len(cells)
	for n > 0 && trim(cells[n-1].text) == "" {
		n--
	}
	return n
}
