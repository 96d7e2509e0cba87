package syntax

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

func readLiteral(sql string, kind tokenKind, start, end, index int) (Literal, *fault.Error) {
	text := sql[start:end]
	v, err := literalValue(kind, text)
	if err != nil {
		return Literal{}, ErrorAt(sql, Pos(start), fault.Query, "%v", err)
	}
	return Literal{Pos: Pos(start), Index: index, Text: text, Value: v}, nil
}

func literalValue(kind tokenKind, text string) (value.Value, error) {
	switch {
	case kind == tokenNumber:
		return value.ParseNumber(text)
	case kind == tokenBytes:
		b, err := hex.DecodeString(strings.ReplaceAll(unquote(text[1:]), " ", ""))
		if err != nil {
			return value.Value{}, errors.New("expected pairs of hexadecimal digits in X'...'")
		}
		return value.NewText(value.Bytes, value.Borrow(b)), nil
	case text[0] == '\'':
		return value.NewString(unquote(text)), nil
	case text[0] == '$':
		tag := strings.IndexByte(text[1:], '$') + 2
		return value.NewString(text[tag : len(text)-tag]), nil
	case text[1] == '&':
		return unescape(text[3:len(text)-1], unicodeEscape)
	}
	return unescape(text[2:len(text)-1], cEscape)
}

// unquote strips the quotes from around text and undoubles those inside.
func unquote(text string) string {
	body := text[1 : len(text)-1]
	if strings.IndexByte(body, text[0]) < 0 {
		return body
	}
	return strings.ReplaceAll(body, text[:1]+text[:1], text[:1])
}

// An escape reads what follows a backslash, and returns its code and length; the length is zero if it is malformed.
// A raw code is a byte rather than a character.
type escape func(s string) (code rune, n int, raw bool)

func unescape(body string, read escape) (value.Value, error) {
	var out []byte
	for i := 0; i < len(body); i++ {
		if c := body[i]; c != '\\' {
			out = append(out, c)
			if c == '\'' {
				i++
			}
			continue
		}
		code, n, raw := read(body[i+1:])
		i += n
		if utf16.IsSurrogate(code) && at(body, i+1) == '\\' {
			low, m, _ := read(body[i+2:])
			if pair := utf16.DecodeRune(code, low); pair != utf8.RuneError {
				code, i = pair, i+1+m
			}
		}
		switch {
		case n == 0 || !utf8.ValidRune(code):
			return value.Value{}, errors.New("this string has a malformed backslash escape")
		case raw:
			out = append(out, byte(code))
		default:
			out = utf8.AppendRune(out, code)
		}
	}
	if !utf8.Valid(out) {
		return value.Value{}, errors.New("the escapes in this string are not valid UTF-8")
	}
	return value.NewString(value.Borrow(out)), nil
}

// unicodeEscape reads the escapes of U&'...'.
func unicodeEscape(s string) (rune, int, bool) {
	switch at(s, 0) {
	case '\\':
		return '\\', 1, true
	case '+':
		return digits(s, 1, 6, 6, 16, false)
	}
	return digits(s, 0, 4, 4, 16, false)
}

// cEscape reads the escapes of E'...'.
func cEscape(s string) (rune, int, bool) {
	c := at(s, 0)
	switch i := strings.IndexByte("bfnrt", c); {
	case i >= 0:
		return rune("\b\f\n\r\t"[i]), 1, true
	case c == 'u':
		return digits(s, 1, 4, 4, 16, false)
	case c == 'U':
		return digits(s, 1, 8, 8, 16, false)
	case c == 'x':
		return digits(s, 1, 1, 2, 16, true)
	case c >= '0' && c <= '7':
		return digits(s, 0, 1, 3, 8, true)
	}
	return rune(c), min(1, len(s)), true
}

// digits reads, after skip bytes, the longest number of between least and most digits.
func digits(s string, skip, least, most, base int, raw bool) (rune, int, bool) {
	for end := min(skip+most, len(s)); end >= skip+least; end-- {
		if code, err := strconv.ParseUint(s[skip:end], base, 31); err == nil {
			return rune(code), end, raw
		}
	}
	return 0, 0, false
}
