package jsondoc

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

// failed stands for a position when the text is not JSON, or is nested too deeply.
const failed = -1

// parser reads the values that have no column of their own, into memory that it reuses for each document.
//
// Its methods take the position of a value's first byte, and the number of arrays and objects around it. They return
// the position after the value, or failed.
type parser struct {
	data []byte
	err  error // The first value that was well formed but not acceptable. Reading goes on, to find the document's end.

	openElems   []value.Value // Of the arrays and objects that are still open, outermost first.
	openMembers []value.Member
	keptElems   []value.Value // What finished values borrow.
	keptMembers []value.Member
	text        []byte // Strings that had escapes.
}

func (p *parser) reset() {
	p.err, p.text = nil, p.text[:0]
	p.openElems, p.keptElems = p.openElems[:0], p.keptElems[:0]
	p.openMembers, p.keptMembers = p.openMembers[:0], p.keptMembers[:0]
}

func (p *parser) check(v value.Value, err error) value.Value {
	if p.err == nil {
		p.err = err
	}
	return v
}

func (p *parser) expect(i int, c byte) int {
	if at(p.data, i) != c {
		return failed
	}
	return i + 1
}

// tree reads any value.
func (p *parser) tree(i, depth int) (value.Value, int) {
	switch c := at(p.data, i); {
	case c == '"':
		text, end := p.string(i)
		return value.NewString(text), end
	case c == 't':
		return value.NewBool(true), p.literal(i, "true")
	case c == 'f':
		return value.NewBool(false), p.literal(i, "false")
	case c == 'n':
		return value.NewNull(), p.literal(i, "null")
	case c == '[' && depth < value.MaxDepth:
		return p.array(skipSpace(p.data, i+1), depth+1)
	case c == '{' && depth < value.MaxDepth:
		return p.object(skipSpace(p.data, i+1), depth+1)
	}
	return p.number(i)
}

func (p *parser) literal(i int, word string) int {
	if !bytes.HasPrefix(p.data[i:], []byte(word)) {
		return failed
	}
	return i + len(word)
}

// next steps over what follows an element or member, and reports whether that was a comma.
func (p *parser) next(i int) (int, bool) {
	if i == failed {
		return failed, false
	}
	if i = skipSpace(p.data, i); at(p.data, i) != ',' {
		return i, false
	}
	return skipSpace(p.data, i+1), true
}

func (p *parser) array(i, depth int) (value.Value, int) {
	open := len(p.openElems)
	for more := at(p.data, i) != ']'; more; i, more = p.next(i) {
		var v value.Value
		if v, i = p.tree(i, depth); v.Kind() == value.Undefined {
			v = value.NewNull()
		}
		p.openElems = append(p.openElems, v)
	}
	kept := len(p.keptElems)
	p.keptElems, p.openElems = append(p.keptElems, p.openElems[open:]...), p.openElems[:open]
	return value.NewArray(p.keptElems[kept:]), p.expect(i, ']')
}

func (p *parser) object(i, depth int) (value.Value, int) {
	open := len(p.openMembers)
	for more := at(p.data, i) != '}'; more; i, more = p.next(i) {
		var m value.Member
		if m.Key, i = p.key(i); i == failed {
			break
		}
		m.Value, i = p.tree(skipSpace(p.data, i), depth)
		p.openMembers = append(p.openMembers, m)
	}
	kept := len(p.keptMembers)
	p.keptMembers, p.openMembers = append(p.keptMembers, p.openMembers[open:]...), p.openMembers[:open]
	v := value.NewObject(p.keptMembers[kept:])
	if i = p.expect(i, '}'); i != failed && v.Field(value.WrapperKey).Kind() != value.Undefined {
		v = p.check(value.Unwrap(v))
	}
	return v, i
}

// key reads a member's name and its colon.
func (p *parser) key(i int) (string, int) {
	if at(p.data, i) != '"' {
		return "", failed
	}
	key, end := p.string(i)
	if end == failed {
		return "", failed
	}
	return key, p.expect(skipSpace(p.data, end), ':')
}

// string borrows from the data, unless there are escapes.
func (p *parser) string(i int) (string, int) {
	data, start := p.data, len(p.text)
	i++
	for uncopied := i; ; {
		i = skipPlain(data, i)
		switch c := at(data, i); {
		case c == '"' && len(p.text) == start:
			return value.Borrow(data[uncopied:i]), i + 1
		case c == '"':
			p.text = append(p.text, data[uncopied:i]...)
			return value.Borrow(p.text[start:]), i + 1
		case c == '\\':
			r, size := unescape(data[i:])
			if size == 0 {
				return "", failed
			}
			p.text = utf8.AppendRune(append(p.text, data[uncopied:i]...), r)
			i += size
			uncopied = i
		case c < ' ':
			return "", failed
		}
		for at(data, i) >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return "", failed
			}
			i += size
		}
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes the escape that starts text. The size is zero if it is wrong, or is half of a surrogate pair.
func unescape(text []byte) (r rune, size int) {
	if c := shortEscapes[at(text, 1)]; c != 0 {
		return rune(c), 2
	}
	r, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	low, ok := codeUnit(text[6:])
	if r = utf16.DecodeRune(r, low); !ok || r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(value.Borrow(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

// digits reads a run of digits onto the end of n, which wraps if there are too many.
func digits(data []byte, i int, n uint64) (uint64, int) {
	for ; uint(i) < uint(len(data)) && data[i]-'0' <= 9; i++ {
		n = n*10 + uint64(data[i]-'0')
	}
	return n, i
}

// number converts the short numbers itself and leaves the rest to [value.ParseNumber].
func (p *parser) number(start int) (value.Value, int) {
	data, first, sign := p.data, start, int64(1)
	if at(data, start) == '-' {
		first, sign = start+1, -1
	}
	n, end := digits(data, first, 0)
	if end == first || data[first] == '0' && end > first+1 {
		return value.Value{}, failed
	}
	point := end
	if at(data, point) == '.' {
		if n, end = digits(data, point+1, n); end == point+1 {
			return value.Value{}, failed
		}
	}
	switch {
	case at(data, end)|0x20 == 'e':
		exponent := end + 1
		if c := at(data, exponent); c == '+' || c == '-' {
			exponent++
		}
		if _, end = digits(data, exponent, 0); end == exponent {
			return value.Value{}, failed
		}
	case end == point && end-first <= 18:
		return value.NewInt(sign * int64(n)), end
	case end-first <= 19 && n < 1<<53: // The digits and the power of ten are both exact, so there is one rounding.
		return value.NewFloat(float64(sign) * float64(int64(n)) / math.Pow10(end-point-1)), end
	}
	return p.check(value.ParseNumber(value.Borrow(data[start:end]))), end
}
