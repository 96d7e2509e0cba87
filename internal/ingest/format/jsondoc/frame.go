package jsondoc

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

// This file finds where records end without checking what is in them, so it must cope with any text.

const spaces = " \t\r\n"

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t') }

// skipSpace returns the first position from i that is not white space.
func skipSpace(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) {
		i++
	}
	return i
}

// skipBlanks is like skipSpace but stays on its line.
func skipBlanks(data []byte, i int) int {
	for i < len(data) && isSpace(data[i]) && data[i] != '\n' {
		i++
	}
	return i
}

// endsRecord reports whether a record outside an array may end at i: its line ends, or another object begins.
func endsRecord(data []byte, i int) bool {
	i = skipBlanks(data, i)
	return i == len(data) || data[i] == '\n' || data[i] == '{'
}

// at returns data[i], or zero past the end.
func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

// lastVisible returns the last byte of data that is not white space, or zero.
func lastVisible(data []byte) byte { return at(data, len(bytes.TrimRight(data, spaces))-1) }

// lineEnd returns the position of the first newline from i, or the end of data.
func lineEnd(data []byte, i int) int {
	if n := bytes.IndexByte(data[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(data)
}

// skipPlain returns the first position from i that holds a quote, a backslash, a control character or a byte outside
// ASCII, or else the end of data.
func skipPlain(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if special := value.JSONSpecials(binary.LittleEndian.Uint64(data[i:])); special != 0 {
			return i + bits.TrailingZeros64(special)>>3
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < utf8.RuneSelf && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// brackets follows strings and nesting through one value, which may arrive in pieces.
type brackets struct {
	oneLine bool // Whether a newline ends the value.

	depth             int
	inString, escaped bool
}

// scan returns the position after the value's last bracket, or that of the comma or bracket that follows a value
// which has none. If data ends first, done is false and scan may be called again with the text that follows.
func (b *brackets) scan(data []byte, i int) (end int, done bool) {
	for ; i < len(data); i++ {
		if b.inString && !b.escaped {
			if i = skipPlain(data, i); i == len(data) {
				break
			}
		}
		switch c := data[i]; {
		case c == '\n' && b.oneLine:
			return i, true
		case b.escaped:
			b.escaped = false
		case c == '"':
			b.inString = !b.inString
		case b.inString:
			b.escaped = c == '\\'
		case c == '{' || c == '[':
			b.depth++
		case c == '}' || c == ']':
			if b.depth--; b.depth <= 0 {
				return i + 1 + b.depth, true
			}
		case c == ',' && b.depth == 0:
			return i, true
		}
	}
	return len(data), false
}

// wantsValue reports whether a value may follow the byte c inside a document.
func wantsValue(c byte) bool { return c == ',' || c == ':' || c == '[' }

// indent returns how many bytes of white space precede position i on its line.
func indent(data []byte, i int) int { return i - len(bytes.TrimRight(data[:i], " \t")) }

// badRecordEnd returns where a record that is not JSON gives way to the next. That is the end of its line, unless it
// is laid out over several: then it takes the lines up to one that opens an object no further in than it did, so that
// the objects inside it are not mistaken for documents.
func badRecordEnd(data []byte, start int) (end int, severalLines bool) {
	b := brackets{oneLine: true}
	if end, _ = b.scan(data, start); data[start] == '{' && data[end-1] == '}' && at(data, skipBlanks(data, end)) == '{' {
		return end, false
	}
	end = lineEnd(data, end)
	margin, next := indent(data, start), skipSpace(data, end)
	opensRecord := func(i int) bool { return i == len(data) || data[i] == '{' && indent(data, i) <= margin }
	if last := lastVisible(data[start:end]); data[start] != '{' || last != '{' && !wantsValue(last) || opensRecord(next) {
		return end, false
	}
	indented := indent(data, next) > margin
	for {
		end = lineEnd(data, next)
		before := lastVisible(data[next:end])
		if next = skipSpace(data, end); next == len(data) || opensRecord(next) && (indented || !wantsValue(before)) {
			return end, true
		}
	}
}

// lastBreak returns the start of the last line that opens an object where no value may be, or zero. No document holds
// such a place, since no string holds a newline, so it can be found from the end without following the nesting.
func lastBreak(data []byte) int {
	margin := indent(data, skipSpace(data, 0))
	for end := len(data); ; {
		newline := bytes.LastIndexByte(data[:end], '\n')
		if newline < 0 {
			return 0
		}
		end = len(bytes.TrimRight(data[:newline], spaces))
		if open := skipBlanks(data, newline+1); at(data, open) == '{' && open-newline-1 <= margin && !wantsValue(at(data, end-1)) {
			return newline + 1
		}
	}
}

// wholeRecords returns the length of the records outside an array that are known to be complete in data.
func wholeRecords(data []byte) int {
	whole := lastBreak(data)
	if whole > 0 {
		return whole
	}
	for {
		end := skipSpace(data, whole)
		if at(data, end) == '{' {
			end, _ = new(brackets).scan(data, end)
		}
		if at(data, skipBlanks(data, end)) != '{' {
			end = lineEnd(data, end)
		}
		if end == len(data) {
			return whole
		}
		whole = end
	}
}

// Whole returns the length of the records outside an array that are complete in text, if no more of it ever comes.
func Whole(text []byte) int {
	for whole := lastBreak(text); ; {
		end, closed := skipSpace(text, whole), false
		if end == len(text) {
			return max(whole, bytes.LastIndexByte(text, '\n')+1)
		} else if text[end] == '{' {
			end, closed = new(brackets).scan(text, end)
		}
		if !closed || !endsRecord(text, end) {
			if end = lineEnd(text, end); end == len(text) {
				return whole + bytes.LastIndexByte(text[whole:skipSpace(text, whole)], '\n') + 1
			}
		}
		whole = end
	}
}

// wholeElements returns the length of the array elements, with what parts them, that are complete in data.
func wholeElements(data []byte, manyArrays bool) (whole int) {
	for start := 0; ; {
		end, done := new(brackets).scan(data, start)
		if !done || end == start {
			return whole
		}
		whole = end
		var more bool
		if start, more = nextElement(data, end, manyArrays); !more {
			return whole
		}
	}
}

// nextElement returns the start of the element after one that ends at i: past a comma, or with manyArrays past the end
// of this array and the start of another.
func nextElement(data []byte, i int, manyArrays bool) (start int, found bool) {
	if i = skipSpace(data, i); at(data, i) == ',' {
		return skipSpace(data, i+1), true
	}
	for manyArrays && at(data, i) == ']' {
		if i = skipSpace(data, i+1); at(data, i) != '[' {
			break
		}
		// What follows the array's first line decides whether it is one, so that must be in sight.
		if end, _ := (&brackets{oneLine: true}).scan(data, i); skipSpace(data, end) == len(data) || !opensArray(data[i:]) {
			break
		}
		if i = skipSpace(data, i+1); at(data, i) != ']' {
			return i, true
		}
	}
	return i, false
}

// remark reports whether text starts as a comment or a Markdown fence does.
func remark(text []byte) bool { return at(text, 0) == '#' || at(text, 0) == '/' || at(text, 0) == '`' }

// preamble returns where the whole lines of remarks from i end, or zero if there are none.
func preamble(data []byte, i int) (end int) {
	for ; i < len(data) && remark(data[i:]) && lineEnd(data, i) < len(data); i = skipSpace(data, end) {
		end = lineEnd(data, i)
	}
	return end
}

// opensArray reports whether text that starts with a bracket is an array of records, rather than one bad line among
// objects.
func opensArray(data []byte) bool {
	end, _ := (&brackets{oneLine: true}).scan(data, 0)
	if at(data, skipSpace(data, end)) == '[' {
		return true
	}
	end = lineEnd(data, end)
	return wantsValue(lastVisible(data[:end])) || at(data, skipSpace(data, end)) != '{'
}
