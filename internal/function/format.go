package function

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

const formatFamily family = "Formatting"

func init() {
	const f = formatFamily
	f.scalar("format", "(format, x, ...)",
		"Fills `{}` with the next argument and `{0}` with the first; `{:*>8,.2f}` gives fill, alignment, width, commas, digits and one of `d f e x X o b s`, and `{{` a brace. "+
			"A format without such placeholders uses `%s`, `%I`, `%L`, `%d`, `%8.2f`, `%1$s` and so on. Null is written as nothing.",
		"FORMAT('{} costs {:.2f}', 'tea', 2.5)", `"tea costs 2.50"`, fnRow(format, anyParam).repeated(1)).takesNulls()
	quoting := func(verb byte) overload {
		return fn1(func(c *Call, x value.Value) (string, error) {
			buf, err := placeholder{verb: verb}.appendValue(c.buffer(), x)
			if err != nil {
				return "", err
			}
			return c.text(buf)
		})
	}
	f.scalar("quote_ident", "(s)", "s as a name in SQL, quoted unless it is a plain lower-case word.", "QUOTE_IDENT('a b')", `"\"a b\""`, quoting('I'))
	f.scalar("quote_literal", "(x)", "x as a string in SQL.", "QUOTE_LITERAL('it''s')", `"'it''s'"`, quoting('L'))
	f.scalar("quote_nullable", "(x)", "The same, but null gives the text NULL.", "QUOTE_NULLABLE(NULL)", `"NULL"`, quoting('L')).takesNulls()
}

// placeholder is the literal text of a format up to a placeholder, and how to fill that.
type placeholder struct {
	before           string
	arg              int // Negative for none.
	fill             string
	align            byte // One of < > ^, = to fill after the sign, or 0 to choose by type.
	plus, commas     bool
	width, precision int // The precision is negative if there is none.
	verb             byte
}

// Each expression has the same named groups, and matches an escape, a placeholder, or the start of a bad one.
var (
	braceStyle = regexp.MustCompile(`(?P<escape>\{\{|\}\})|\{(?P<arg>\d{0,6})(?::(?:(?P<fill>[^{}])?(?P<align>[<>^]))?` +
		`(?P<flags>\+?0?)(?P<width>\d{0,9})(?P<commas>,?)(?:\.(?P<precision>\d{1,3}))?(?P<verb>[dfexXobs]?))?\}|(?P<bad>[{}])`)
	percentStyle = regexp.MustCompile(`(?P<escape>%%)|%(?:(?P<arg>[1-9]\d{0,5})\$)?(?P<flags>[-+0,]*)(?P<width>\d{0,9})` +
		`(?:\.(?P<precision>\d{1,3}))?(?P<verb>[dfexXobsIL])|(?P<bad>%)`)
)

func parseFormat(text string) ([]placeholder, error) {
	list, err := parseFormatIn(braceStyle, text)
	if slices.ContainsFunc(list, func(p placeholder) bool { return p.arg >= 0 }) || !strings.Contains(text, "%") {
		return list, err
	}
	return parseFormatIn(percentStyle, text)
}

func parseFormatIn(style *regexp.Regexp, text string) (list []placeholder, err error) {
	if len(text) > maxPattern {
		return nil, problemf("a format may have at most %d bytes", maxPattern)
	}
	done, next := 0, 0
	for _, match := range style.FindAllStringSubmatchIndex(text, -1) {
		group := func(name string) string {
			return groupOf(text, match, cmp.Or(max(style.SubexpIndex(name), 0), len(match))).Text()
		}
		integer := func(name string, absent int) int {
			if n, err := strconv.Atoi(group(name)); err == nil {
				return n
			}
			return absent
		}
		p := placeholder{before: text[done:match[0]], arg: -1}
		switch flags := group("flags") + group("commas"); {
		case group("bad") != "":
			err = problemf("the format has a bad placeholder at %s: double a %s that stands for itself", brief(text[match[0]:]), group("bad"))
		case group("escape") != "":
			p.before = text[done : match[0]+1]
		default:
			p.arg, p.width, p.precision = integer("arg", next), integer("width", 0), integer("precision", -1)
			p.fill, p.plus, p.commas = cmp.Or(group("fill"), " "), strings.Contains(flags, "+"), strings.Contains(flags, ",")
			p.verb, p.align = (group("verb") + "s")[0], (group("align") + "\x00")[0]
			if style == percentStyle {
				p.arg, p.align = integer("arg", next+1)-1, '>'
			}
			if strings.Contains(flags, "-") {
				p.align = '<'
			} else if strings.Contains(flags, "0") {
				p.fill, p.align = "0", '='
			}
			next = p.arg + 1
		}
		list, done = append(list, p), match[1]
	}
	return append(list, placeholder{before: text[done:], arg: -1}), err
}

func format(c *Call, args []value.Value) (string, error) {
	if args[0].IsNull() {
		return "", errNull
	} else if args[0].Kind() != value.String {
		return "", problemf("a format must be a string, not %s", args[0].Kind())
	}
	list, err := remember(c, args[0].Text(), parseFormat)
	if err != nil {
		return "", err
	}
	buf := c.buffer()
	for _, p := range list {
		if buf = append(buf, p.before...); p.arg < 0 {
			continue
		} else if p.arg+1 >= len(args) {
			return "", problem("the format has more placeholders than there are arguments")
		} else if len(buf)+p.width*len(p.fill) > MaxValueSize {
			return "", tooLarge()
		}
		start := len(buf)
		if buf, err = p.appendValue(buf, args[p.arg+1]); err != nil {
			return "", err
		}
		buf = p.pad(buf, start, args[p.arg+1].Kind().IsNumber())
	}
	return c.text(buf)
}

func (p placeholder) appendValue(buf []byte, x value.Value) ([]byte, error) {
	start := len(buf)
	switch {
	case x.IsNull() && p.verb == 'I':
		return nil, problem("a name cannot be null")
	case x.IsNull() && p.verb == 'L':
		return append(buf, "NULL"...), nil
	case x.IsNull():
		return buf, nil
	case p.verb == 'L':
		return quoteFrom(value.AppendText(buf, x), start, '\''), nil
	case p.verb == 'I':
		if buf = value.AppendText(buf, x); isPlainName(value.Borrow(buf[start:])) {
			return buf, nil
		}
		return quoteFrom(buf, start, '"'), nil
	case x.Kind().IsNumber():
		return p.appendNumber(buf, x)
	case p.verb != 's':
		return nil, problemf("the format %c needs a number, not %s", p.verb, x.Kind())
	}
	if buf = value.AppendText(buf, x); p.precision >= 0 {
		buf = buf[:start+offsetOf(value.Borrow(buf[start:]), int64(p.precision))]
	}
	return buf, nil
}

func (p placeholder) appendNumber(buf []byte, x value.Value) ([]byte, error) {
	f, _ := x.AsFloat()
	if p.plus && !math.Signbit(f) {
		buf = append(buf, '+')
	}
	start, digits := len(buf), p.precision
	if digits < 0 {
		digits = 6
	}
	switch n, whole := x.ExactInt(); {
	case !finite(f) || p.verb == 's' && p.precision < 0 || p.verb == 'd' && x.Kind() != value.Float && f == math.Trunc(f):
		buf = value.AppendText(buf, x)
	case p.verb == 'e':
		buf = strconv.AppendFloat(buf, f, 'e', digits, 64)
	case p.verb == 'f' || p.verb == 's':
		buf = appendFixed(buf, x, digits)
	case !whole:
		return nil, problemf("the format %c needs a whole number, not %s", p.verb, x.Brief())
	default:
		buf = strconv.AppendInt(buf, n, [...]int{10, 16, 16, 8, 2}[strings.IndexByte("dxXob", p.verb)])
		for i := start; i < len(buf) && p.verb == 'X'; i++ {
			buf[i] -= ('a' - 'A') * byte(bit(buf[i] >= 'a'))
		}
	}
	if p.commas {
		start += int(bit(buf[start] == '-'))
		for end := len(buf) - len(strings.TrimLeft(value.Borrow(buf[start:]), "0123456789")); end-3 > start; end -= 3 {
			buf = slices.Insert(buf, end-3, ',')
		}
	}
	return buf, nil
}

// appendFixed appends a finite number with so many digits after the point, rounded as ROUND does.
func appendFixed(buf []byte, x value.Value, digits int) []byte {
	d, ok := x.AsDec()
	switch {
	case ok:
		d, _ = d.Round(min(digits, d.Scale())) // Dropping a digit leaves room for the carry.
		buf = d.Append(buf)
	case x.Kind() == value.Float:
		buf = strconv.AppendFloat(buf, x.Float(), 'f', -1, 64)
	default:
		buf = value.AppendText(buf, x)
	}
	if d.Scale() == 0 && digits > 0 {
		buf = append(buf, '.')
	}
	return appendCycle(buf, "0", digits-d.Scale())
}

// pad widens the text of buf from start.
func (p placeholder) pad(buf []byte, start int, numeric bool) []byte {
	missing := p.width - int(characters(value.Borrow(buf[start:])))
	if missing <= 0 {
		return buf
	}
	before := missing
	switch {
	case p.align == '<' || p.align == 0 && !numeric:
		before = 0
	case p.align == '^':
		before /= 2
	case p.align == '=' && numeric && (buf[start] == '-' || buf[start] == '+'):
		start++
	}
	end, size := len(buf), before*len(p.fill)
	buf = appendCycle(buf, p.fill, missing*len(p.fill))
	copy(buf[start+size:], buf[start:end])
	appendCycle(buf[:start], p.fill, size)
	return buf
}

// quoteFrom puts the text of buf from start in quotes, doubling those within it.
func quoteFrom(buf []byte, start int, quote byte) []byte {
	end := len(buf)
	buf = append(buf, quote)
	for i := start; i < end; i++ {
		if buf = append(buf, buf[i]); buf[i] == quote {
			buf = append(buf, quote)
		}
	}
	return append(append(buf[:start], buf[end:]...), quote)
}

// keywords are the words that PostgreSQL or this dialect would not read as a name.
var keywords = strings.Fields(`all and any array as asc between both by case cast check collate column constraint create cross
	current_date current_datetime current_time current_timestamp current_user default desc distinct do else end except exists
	false fetch for foreign from full grant group having hint ilike in inner intersect interval into is join lateral leading
	left like limit natural not null offset on only or order outer primary qualify references returning right select similar
	some table tablesample then to trailing true undefined union unique unnest user using values when where window with`)

func isPlainName(s string) bool {
	_, keyword := slices.BinarySearch(keywords, s)
	return s != "" && s[0] > '9' && !keyword && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}
