package value

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"
)

// AppendJSON appends v as Rockset's API writes it. Timestamps and bytes are plain strings, decimals are plain numbers,
// and the other kinds that JSON lacks are wrappers: see [WrapperKey]. Undefined is written as null.
func AppendJSON(dst []byte, v Value) []byte {
	switch v.kind {
	case Undefined, Null:
		return append(dst, "null"...)
	case String:
		return AppendJSONString(dst, v.Text())
	case Int:
		return strconv.AppendInt(dst, v.word, 10)
	case Bool, Decimal:
		return AppendText(dst, v)
	case Float:
		if isFinite(v.Float()) {
			return appendJSONFloat(dst, v.Float())
		}
	case Timestamp, Bytes:
		return appendQuotedText(dst, v)
	case Array:
		dst = append(dst, '[')
		for i, e := range v.Elems() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = AppendJSON(dst, e)
		}
		return append(dst, ']')
	case Object:
		dst = append(dst, '{')
		start := len(dst)
		for _, m := range v.Members() {
			if m.Value.kind == Undefined {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = AppendJSON(append(AppendJSONString(dst, m.Key), ':'), m.Value)
		}
		return append(dst, '}')
	}
	return appendWrapper(dst, v)
}

func appendWrapper(dst []byte, v Value) []byte {
	name := v.kind.String()
	if v.kind == Geography {
		name = "GEOGRAPHY"
	}
	dst = append(append(append(dst, `{"`+WrapperKey+`":"`...), name...), `","value":`...)
	switch v.kind {
	case MicroInterval, MonthInterval:
		dst = strconv.AppendInt(dst, v.word, 10)
	case Geography:
		dst = append(dst, v.Text()...)
	default:
		dst = appendQuotedText(dst, v)
	}
	return append(dst, '}')
}

// appendQuotedText is for kinds whose text needs no escapes.
func appendQuotedText(dst []byte, v Value) []byte {
	return append(AppendText(append(dst, '"'), v), '"')
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// appendJSONFloat appends a finite float so that it reads back as a float.
func appendJSONFloat(dst []byte, f float64) []byte {
	// Most floats in data are prices and the like. No two numbers of at most 15 digits are one float, so if one with two
	// places reads back as f, it is the shortest spelling.
	if size := math.Abs(f); size < 1e12 && f != 0 {
		if cents := uint64(size*100 + 0.5); float64(cents)/100 == size {
			if f < 0 {
				dst = append(dst, '-')
			}
			dst = append(strconv.AppendUint(dst, cents/100, 10), '.', '0'+byte(cents/10%10), '0'+byte(cents%10))
			return bytes.TrimSuffix(dst, []byte("0"))
		}
	}
	start := len(dst)
	dst = appendFloat(dst, f, 1e-6, 1e21)
	if f == math.Trunc(f) && bytes.IndexByte(dst[start:], 'e') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// JSONSpecials marks the bytes of a little-endian word that a JSON string cannot simply copy: quotes, backslashes,
// control characters and anything outside ASCII. The lowest bit set is the top bit of the first such byte; the bits
// above it mean nothing.
func JSONSpecials(word uint64) uint64 {
	// The first XOR moves the quote next to the control characters, so that one subtraction finds them all.
	return (word | ((word ^ 0x02*eachByte) - 0x21*eachByte) | ((word ^ '\\'*eachByte) - eachByte)) & (0x80 * eachByte)
}

// isPlain reports whether s has none of [JSONSpecials]. Its last word overlaps the others, which spares a loop over bytes.
func isPlain(s string) bool {
	switch n := len(s); {
	case n == 0:
		return true
	case n < 4:
		return JSONSpecials(uint64(s[0])|uint64(s[n/2])<<8|uint64(s[n-1])<<16|' '*eachByte&^0xffffff) == 0
	case n < 8:
		return JSONSpecials(littleEndian32(s)|littleEndian32(s[n-4:])<<32) == 0
	}
	specials := JSONSpecials(littleEndian(s[len(s)-8:]))
	for ; len(s) > 8 && specials == 0; s = s[8:] {
		specials = JSONSpecials(littleEndian(s))
	}
	return specials == 0
}

func littleEndian32(s string) uint64 {
	return uint64(uint32(s[3])<<24 | uint32(s[2])<<16 | uint32(s[1])<<8 | uint32(s[0]))
}

// AppendJSONString appends s in quotes. Bytes that are not UTF-8 become U+FFFD.
func AppendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied, i := 0, 0
	if isPlain(s) {
		i = len(s)
	}
	for i < len(s) {
		if i+8 <= len(s) && JSONSpecials(littleEndian(s[i:])) == 0 {
			i += 8
			continue
		}
		for stop := min(i+8, len(s)); i < stop; {
			if c := s[i]; c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
				i++
			} else if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
				i += size
			} else {
				dst = appendEscape(append(dst, s[copied:i]...), c)
				i++
				copied = i
			}
		}
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendEscape(dst []byte, c byte) []byte {
	const digits = "0123456789abcdef"
	switch {
	case c == '"' || c == '\\':
		return append(dst, '\\', c)
	case c == '\n':
		return append(dst, `\n`...)
	case c == '\r':
		return append(dst, `\r`...)
	case c == '\t':
		return append(dst, `\t`...)
	case c < ' ':
		return append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
	}
	return utf8.AppendRune(dst, utf8.RuneError)
}
