package function

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f = formatFamily
	f.scalar("to_char", "(number, picture)",
		"A number by a picture of PostgreSQL's: `9 0 . , D G S MI PL SG PR L V TH RN EEEE`, \"quoted text\", and `FM` for no padding.",
		"TO_CHAR(-1234.5, 'FM9,999.00')", `"-1,234.50"`, fn2(numberToChar))
	f.scalar("to_number", "(s, picture)", "The decimal in text that follows such a picture.", "TO_NUMBER('1,234.5-', '9G999D9S')", "-1234.5", fn2(toNumber))
}

// picture is a format for numbers.
type picture struct {
	items         []pictureItem
	whole, places int // The digits before and after the point.
	shift         int // The digits after V.
	firstZero     int // Digits from this one, counted from 0, are written even if they lead.
	lastZero      int // Digits up to this one are written even if they trail.
	signAt        int // The index of S among the items, or -1.

	// Which codes it has.
	point, shifts, compact, brackets, placedSign, roman, exponent bool
}

// pictureItem is a code in upper case, if any, and the text as written.
type pictureItem struct{ code, text string }

var pictureCodes = strings.Fields("EEEE FM MI PL PR RN SG TH 9 0 . , D G L S V")

func parsePicture(text string) (*picture, error) {
	if len(text) > maxPattern {
		return nil, problemf("a picture may have at most %d bytes", maxPattern)
	}
	p := &picture{firstZero: len(text), lastZero: -1, signAt: -1}
	for s := text; s != ""; {
		_, size := utf8.DecodeRuneInString(s)
		item := pictureItem{text: s[:size]}
		if i := slices.IndexFunc(pictureCodes, func(code string) bool { return strings.EqualFold(code, s[:min(len(code), len(s))]) }); i >= 0 {
			code := pictureCodes[i]
			item = pictureItem{strings.ReplaceAll(code, "D", "."), s[:len(code)]}
		}
		if s = s[len(item.text):]; item.text == `"` {
			item.text, s, _ = strings.Cut(s, `"`)
		}
		switch item.code {
		case "0":
			p.firstZero, p.lastZero = min(p.firstZero, p.whole+p.places), p.whole+p.places
			fallthrough
		case "9":
			p.whole, p.places = p.whole+int(bit(!p.point)), p.places+int(bit(p.point))
			p.shift += int(bit(p.shifts))
		case ".", "V":
			if p.point || p.shifts {
				return nil, problem("a picture may have only one point or V")
			}
			p.point, p.shifts = item.code == ".", item.code == "V"
		case "S":
			p.signAt = len(p.items)
		case "FM":
			p.compact = true
		case "PR":
			p.brackets = true
		case "MI", "SG":
			p.placedSign = true
		case "RN":
			p.roman = true
		case "EEEE":
			p.exponent = true
		}
		p.items = append(p.items, item)
	}
	return p, nil
}

func numberToChar(c *Call, x number, text string) (string, error) {
	p, err := remember(c, text, parsePicture)
	if err != nil {
		return "", err
	}
	f, _ := x.AsFloat()
	switch {
	case !finite(f):
		return c.text(value.AppendText(c.buffer(), x.Value))
	case p.exponent:
		return c.text(strconv.AppendFloat(append(c.buffer(), " "[bit(f < 0):]...), f, 'e', p.places, 64))
	case p.roman:
		return c.text(p.appendRoman(c.buffer(), roundFloat(f, 0, 0.5)))
	}
	// The digits come first in the buffer, and the result after them.
	buf := slices.DeleteFunc(appendFixed(c.buffer(), x.Value, p.places+p.shift), func(b byte) bool { return b == '.' })
	digits, negative := strings.CutPrefix(value.Borrow(buf), "-")
	start := len(buf)
	buf = p.appendDigits(buf, strings.TrimLeft(digits, "0"), negative)
	return c.text(append(buf[:0], buf[start:]...))
}

// appendDigits lays out the significant digits of a number that has the picture's places.
func (p *picture) appendDigits(buf []byte, digits string, negative bool) []byte {
	total, padded := p.whole+p.places, !p.compact
	overflow, lead := len(digits) > total, total-len(digits)
	first := min(max(lead, 0), p.firstZero, p.whole-int(bit(p.places == 0))) // The first digit to write.
	last := total - 1
	if !padded && !overflow {
		last = max(lead+len(strings.TrimRight(digits, "0"))-1, p.lastZero, p.whole-1)
		if digits == "" {
			last = max(p.lastZero, p.whole-1)
			if last < p.whole { // Zero must leave a digit.
				first = min(first, p.whole-1)
			}
		}
	}
	blank := " "[bit(!padded):]
	choose := func(ifNegative, otherwise string) string {
		if negative {
			return ifNegative
		}
		return otherwise
	}
	signBefore, signAfter := choose("-", blank), ""
	switch {
	case p.brackets:
		signBefore, signAfter = choose("<", blank), choose(">", blank)
	case p.placedSign:
		signBefore = ""
	case p.signAt >= 0 && slices.ContainsFunc(p.items[p.signAt:], pictureItem.isDigit):
		signBefore = choose("-", "+")
	case p.signAt >= 0:
		signBefore, signAfter = "", choose("-", "+")
	}

	at := 0 // The next digit.
	for _, item := range p.items {
		if item.code == "." || item.isDigit() && at >= first {
			buf, signBefore = append(buf, signBefore...), ""
		}
		switch item.code {
		case "9", "0":
			switch {
			case at < first:
				buf = append(buf, blank...)
			case overflow:
				buf = append(buf, '#')
			case at > last:
			case at < lead:
				buf = append(buf, '0')
			default:
				buf = append(buf, digits[at-lead])
			}
			if at++; at == total {
				buf = append(buf, signAfter...)
			}
		case ".":
			buf = append(buf, '.')
		case ",", "G":
			if at > first {
				buf = append(buf, ',')
			} else {
				buf = append(buf, blank...)
			}
		case "MI":
			buf = append(buf, choose("-", blank)...)
		case "PL":
			buf = append(buf, choose(blank, "+")...)
		case "SG":
			buf = append(buf, choose("-", "+")...)
		case "L":
			buf = append(buf, '$')
		case "TH":
			if !negative && !overflow && !p.point {
				buf = append(buf, item.inCase(ordinalEnding(digits))...)
			}
		case "":
			buf = append(buf, item.text...)
		}
	}
	return buf
}

func (i pictureItem) isDigit() bool { return i.code == "9" || i.code == "0" }

// inCase puts upper-case text in the case in which the code was written.
func (i pictureItem) inCase(s string) string {
	if i.text == i.code {
		return s
	}
	return strings.ToLower(s)
}

func ordinalEnding(digits string) string {
	n, _ := strconv.Atoi("0" + digits[max(len(digits)-2, 0):])
	if n/10 == 1 || n%10 > 3 {
		return "TH"
	}
	return [...]string{"TH", "ST", "ND", "RD"}[n%10]
}

func (p *picture) appendRoman(buf []byte, x float64) []byte {
	const width = 15
	if x < 1 || x > 3999 {
		return appendCycle(buf, "#", width)
	}
	letters := p.items[slices.IndexFunc(p.items, func(i pictureItem) bool { return i.code == "RN" })].inCase("  MDCLXVI")
	for unit := 1000; unit > 0; unit, letters = unit/10, letters[2:] {
		// A digit is spelled with the letters for ten, five and one of its unit.
		for _, letter := range [...]string{"", "2", "22", "222", "21", "1", "12", "122", "1222", "20"}[int(x)/unit%10] {
			buf = append(buf, letters[letter-'0'])
		}
	}
	return placeholder{fill: " ", width: width * int(bit(!p.compact))}.pad(buf, 0, true)
}

// toNumber takes the digits, the point and the sign wherever they are. It refuses more whole digits than the picture
// has, and drops further places.
func toNumber(c *Call, s, text string) (value.Value, error) {
	p, err := remember(c, text, parsePicture)
	if err != nil {
		return value.Value{}, err
	}
	buf := append(c.buffer(), "-"[bit(!strings.ContainsAny(s, "-<")):]...)
	for _, b := range bytesOf(s) {
		if b >= '0' && b <= '9' || b == '.' {
			buf = append(buf, b)
		}
	}
	d, ok := value.ParseDecimal(value.Borrow(buf))
	if c.buf = buf; !ok || d.WholeDigits() > p.whole || p.shifts || p.roman || p.exponent {
		return value.Value{}, problemf("cannot read %s as a number by the picture %s", brief(s), brief(text))
	}
	return c.decimal(d.Trunc(p.places), nil)
}
