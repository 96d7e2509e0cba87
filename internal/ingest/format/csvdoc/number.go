package csvdoc

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	wide "golang.org/x/text/width"

	"github.com/basalt-db/basalt/internal/value"
)

// traits are what was seen in the cells of a column when they were read as numbers. They only accumulate.
type traits uint16

const (
	notNumber    traits = 1 << iota
	hasDigits           // Which NaN and Infinity lack.
	fractional          // A decimal mark, or an exponent with a sign.
	grouped             // Thousands are set apart.
	spaceGrouped        // With plain spaces, as in a telephone number.
	bareExponent        // As in 0E8, which may well be a code.
	plus                // As in a telephone number.
	minus
	ledger // A negative as (1.5) or 1.5-, which without a fraction may be a note or a code.
	notInt
	notFloat // A float would lose digits.
	notDecimal
)

// kind returns the type that holds every number seen, or string if there is none or they may be codes.
func (t traits) kind() value.Kind {
	switch {
	case t&notNumber != 0, t&hasDigits == 0, t&(spaceGrouped|bareExponent|ledger) != 0 && t&fractional == 0,
		t&plus != 0 && t&(minus|fractional) == 0:
		return value.String
	case t&notInt == 0:
		return value.Int
	case t&notFloat == 0:
		return value.Float
	case t&notDecimal == 0:
		return value.Decimal
	}
	return value.String
}

// trim is quick for a cell with nothing to trim.
func trim(s string) string {
	if s != "" && s[0]-'!' < 0x5f && s[len(s)-1]-'!' < 0x5f {
		return s
	}
	return strings.TrimSpace(s)
}

// plainNumber reads the usual number: a minus, no leading zero, and few enough digits to be exact as a float. The
// number is digits divided by ten to the power of scale.
func plainNumber(s string, mark byte) (digits int64, scale int, ok bool) {
	negative := s != "" && s[0] == '-'
	if negative {
		s = s[1:]
	}
	if len(s) == 0 || len(s) > 15 || len(s) > 1 && s[0] == '0' && s[1] != mark {
		return 0, 0, false
	}
	for i := range len(s) {
		if d := s[i] - '0'; d <= 9 {
			digits = digits*10 + int64(d)
		} else if s[i] == mark && scale == 0 && i < len(s)-1 {
			scale = len(s) - 1 - i
		} else {
			return 0, 0, false
		}
	}
	if negative {
		return -digits, scale, digits != 0
	}
	return digits, scale, true
}

// scaled returns what [plainNumber] read. Both sides of the division are exact, so there is one rounding.
func scaled(digits int64, scale int) value.Value {
	return value.NewFloat(float64(digits) / math.Pow10(scale))
}

var groupMarks = [...]string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}

func leadingDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return s[:n], s[n:]
}

// respell appends a number as programs spell it. Leading zeros make it no number, unless they are allowed.
func respell(dst []byte, s string, mark byte, zeros bool) ([]byte, traits) {
	var t traits
	if strings.Contains(s, "\xef\xbc") { // As East Asian keyboards type digits and signs.
		s = wide.Narrow.String(s)
	}
	if rest, ok := strings.CutPrefix(s, "+"); ok {
		s, t = rest, plus
	} else if rest := strings.TrimPrefix(strings.TrimPrefix(s, "\u2212"), "-"); len(rest) < len(s) && len(s)-len(rest) <= 3 {
		s, t, dst = rest, minus, append(dst, '-')
	} else if n := len(s) - 1; n > 1 && s[0] == '(' && s[n] == ')' {
		s, t, dst = s[1:n], minus|ledger, append(dst, '-')
	} else if n > 0 && s[n] == '-' {
		s, t, dst = s[:n], minus|ledger, append(dst, '-')
	}
	whole, rest := leadingDigits(s)
	if whole == "" && (s == "NaN" || s == "nan") && t == 0 || t&ledger == 0 && (s == "inf" || s == "Inf" || s == "Infinity") {
		return append(dst, s...), t&minus | notInt | notDecimal
	} else if len(whole) > 1 && whole[0] == '0' && !zeros {
		return dst, notNumber
	}
	dst = append(dst, whole...)
	for _, group := range groupMarks {
		if t&grouped != 0 || rest == "" || whole == "" || len(whole) > 3 || whole[0] == '0' {
			break
		}
		for group[0] != mark && strings.HasPrefix(rest, group) {
			var three string
			if three, rest = leadingDigits(rest[len(group):]); len(three) != 3 {
				return dst, notNumber
			}
			if dst, t = append(dst, three...), t|grouped; group == " " {
				t |= spaceGrouped
			}
		}
	}
	var digits string
	if rest != "" && rest[0] == mark {
		if digits, rest = leadingDigits(rest[1:]); digits == "" {
			return dst, notNumber
		}
		dst, t = append(append(dst, '.'), digits...), t|fractional|notInt
	} else if whole == "" {
		return dst, notNumber
	}
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		exponent := rest[1:]
		if dst, t = append(append(dst, 'e'), exponent...), t|notInt; exponent[0] == '+' || exponent[0] == '-' {
			exponent, t = exponent[1:], t|fractional
		} else {
			t |= bareExponent
		}
		if digits, rest = leadingDigits(exponent); digits == "" || len(digits) > 3 {
			return dst, notNumber
		}
	}
	if rest != "" {
		return dst, notNumber
	}
	return dst, t | hasDigits
}

// numberTraits returns what one cell shows.
func numberTraits(s string, mark byte) traits {
	if digits, scale, ok := plainNumber(s, mark); ok {
		t := hasDigits
		if scale > 0 {
			t |= fractional | notInt
		}
		if digits < 0 {
			t |= minus
		}
		return t
	}
	text, t := respell(make([]byte, 0, 64), s, mark, false)
	if t&hasDigits == 0 {
		return t
	}
	mantissa, _, _ := bytes.Cut(text, []byte("e"))
	digits := significant(make([]byte, 0, 64), mantissa)
	if t&notInt == 0 {
		if n, err := strconv.ParseInt(string(text), 10, 64); err != nil {
			t |= notInt | notFloat
		} else if n > 1<<53 || n < -1<<53 {
			t |= notFloat
		}
	} else if !floatKeeps(string(text), digits) {
		t |= notFloat
	}
	if len(text) > value.DecimalDigits || len(mantissa) < len(text) {
		d, ok := value.ParseDecimal(string(text))
		if !ok || !bytes.Equal(significant(nil, d.Append(nil)), digits) {
			t |= notDecimal
		}
	}
	return t
}

// significant appends the digits of a number up to its exponent, without the zeros at either end.
func significant(dst, text []byte) []byte {
	for _, c := range text {
		if c == 'e' {
			break
		} else if c-'0' <= 9 && (c != '0' || len(dst) > 0) {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

// floatKeeps reports whether the float nearest to a number prints as its significant digits.
func floatKeeps(text string, digits []byte) bool {
	f, err := strconv.ParseFloat(text, 64)
	prints := func(precision int) bool {
		return bytes.Equal(significant(make([]byte, 0, 64), strconv.AppendFloat(make([]byte, 0, 64), f, 'e', precision, 64)), digits)
	}
	return err == nil && (prints(-1) || len(digits) <= 60 && prints(len(digits)-1))
}

// readNumber reads an int, a float or a decimal.
func readNumber(s string, mark byte, kind value.Kind) (value.Value, bool) {
	if digits, scale, ok := plainNumber(s, mark); ok && kind == value.Float {
		return scaled(digits, scale), true
	} else if ok && kind == value.Int {
		return value.NewInt(digits), scale == 0
	}
	text, t := respell(make([]byte, 0, 64), s, mark, true)
	switch {
	case t&notNumber != 0:
		return value.Value{}, false
	case kind == value.Int:
		n, err := strconv.ParseInt(string(text), 10, 64)
		return value.NewInt(n), err == nil
	case kind == value.Float:
		f, err := strconv.ParseFloat(string(text), 64)
		return value.NewFloat(f), err == nil
	}
	d, ok := value.ParseDecimal(string(text))
	return value.NewDecimal(d), ok
}
