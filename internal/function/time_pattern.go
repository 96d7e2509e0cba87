package function

import (
	"strconv"
	"strings"
)

// timePattern is a compiled format, whichever notation it was written in. It both prints and reads.
type timePattern struct {
	fields []timeField
	// loose lets any separator stand for any other, and the text end early or go on, as PostgreSQL does.
	loose bool
}

const maxTimeFormat = 1024

// timePattern returns a format compiled, which is done again only when it changes.
func (c *Call) timePattern(format string, compile func(string) (*timePattern, error)) (*timePattern, error) {
	if len(format) > maxTimeFormat {
		return nil, problemf("a time format may have at most %d bytes", maxTimeFormat)
	}
	return remember(c, format, compile)
}

// timeField is one piece of a pattern.
type timeField struct {
	part    timePart
	width   int  // The least characters printed, and the most digits read where a number follows at once.
	pad     byte // What fills the width; zero for nothing.
	casing  func(string) string
	ordinal bool   // A number takes a suffix: 1st.
	text    string // A literal; the separator of an offset.
}

type timePart uint8

const (
	// The numbers.
	inYear timePart = iota
	inShortYear
	inCentury
	inISOYear
	inShortISOYear
	inQuarter
	inMonth
	inISOWeek
	inSundayWeek
	inMondayWeek
	inYearWeek
	inMonthWeek
	inDay
	inYearDay
	inWeekdayFrom0
	inWeekdayFrom1
	inISOWeekday
	inJulianDay
	inHour
	inHour12
	inMinute
	inSecond
	inDaySecond
	inEpoch
	inFraction // Of as many digits as the width.
	inOffsetMinute

	inFullFraction // A point and as many digits as it needs, or nothing.
	inMonthName
	inShortMonthName
	inWeekdayName
	inShortWeekdayName
	inMeridiem
	inOffset // With minutes always if the width is 4, never if it is 2, and else unless they are zero.
	inZoneName
	inLiteral
	inUnsupported
)

func (p timePart) numeric() bool { return p < inFullFraction }

func zeroPadded(part timePart, width int) timeField {
	return timeField{part: part, width: width, pad: '0'}
}
func unpadded(part timePart, width int) timeField { return timeField{part: part, width: width} }
func spacePadded(part timePart, width int) timeField {
	return timeField{part: part, width: width, pad: ' '}
}

func (p *timePattern) literal(text string) {
	p.fields = append(p.fields, timeField{part: inLiteral, text: text})
}

// percentNotation is a notation of letters after %.
type percentNotation struct {
	fields map[byte]timeField
	macros map[byte]string
}

var strftime = percentNotation{
	map[byte]timeField{
		'Y': zeroPadded(inYear, 4), 'y': zeroPadded(inShortYear, 2), 'C': zeroPadded(inCentury, 2), 'G': zeroPadded(inISOYear, 4),
		'g': zeroPadded(inShortISOYear, 2), 'Q': unpadded(inQuarter, 1), 'm': zeroPadded(inMonth, 2), 'V': zeroPadded(inISOWeek, 2),
		'U': zeroPadded(inSundayWeek, 2), 'W': zeroPadded(inMondayWeek, 2), 'd': zeroPadded(inDay, 2), 'e': spacePadded(inDay, 2),
		'j': zeroPadded(inYearDay, 3), 'w': unpadded(inWeekdayFrom0, 1), 'u': unpadded(inISOWeekday, 1), 'H': zeroPadded(inHour, 2),
		'k': spacePadded(inHour, 2), 'I': zeroPadded(inHour12, 2), 'l': spacePadded(inHour12, 2), 'M': zeroPadded(inMinute, 2),
		'S': zeroPadded(inSecond, 2), 's': unpadded(inEpoch, 12), 'f': zeroPadded(inFraction, 6), 'B': {part: inMonthName},
		'b': {part: inShortMonthName}, 'h': {part: inShortMonthName}, 'A': {part: inWeekdayName}, 'a': {part: inShortWeekdayName},
		'p': {part: inMeridiem}, 'P': {part: inMeridiem, casing: strings.ToLower}, 'z': {part: inOffset, width: 4}, 'Z': {part: inZoneName},
		'%': {part: inLiteral, text: "%"}, 'n': {part: inLiteral, text: "\n"}, 't': {part: inLiteral, text: "\t"},
	},
	map[byte]string{'F': "%Y-%m-%d", 'T': "%H:%M:%S", 'X': "%T", 'R': "%H:%M", 'D': "%m/%d/%y", 'x': "%D", 'r': "%I:%M:%S %p", 'c': "%a %b %e %T %Y"},
}

// mysqlNotation is also Presto's.
var mysqlNotation = percentNotation{
	map[byte]timeField{
		'Y': zeroPadded(inYear, 4), 'y': zeroPadded(inShortYear, 2), 'x': zeroPadded(inISOYear, 4), 'm': zeroPadded(inMonth, 2),
		'c': unpadded(inMonth, 2), 'v': zeroPadded(inISOWeek, 2), 'U': zeroPadded(inSundayWeek, 2), 'd': zeroPadded(inDay, 2),
		'e': unpadded(inDay, 2), 'D': {part: inDay, width: 2, ordinal: true}, 'j': zeroPadded(inYearDay, 3), 'w': unpadded(inWeekdayFrom0, 1),
		'H': zeroPadded(inHour, 2), 'k': unpadded(inHour, 2), 'h': zeroPadded(inHour12, 2), 'I': zeroPadded(inHour12, 2),
		'l': unpadded(inHour12, 2), 'i': zeroPadded(inMinute, 2), 'S': zeroPadded(inSecond, 2), 's': zeroPadded(inSecond, 2),
		'f': zeroPadded(inFraction, 6), 'M': {part: inMonthName}, 'b': {part: inShortMonthName}, 'W': {part: inWeekdayName},
		'a': {part: inShortWeekdayName}, 'p': {part: inMeridiem}, '%': {part: inLiteral, text: "%"},
	},
	map[byte]string{'T': "%H:%i:%s", 'r': "%h:%i:%s %p"},
}

func (n percentNotation) compile(format string) (*timePattern, error) {
	p := new(timePattern)
	for rest := format; rest != ""; {
		text, after, found := strings.Cut(rest, "%")
		if text != "" {
			p.literal(text)
		}
		if !found {
			break
		}
		if rest, found = n.field(p, after); !found {
			return nil, problemf("the format %s has an unknown field at %s", brief(format), brief("%"+after))
		}
	}
	return p, nil
}

// field compiles what follows a %.
func (n percentNotation) field(p *timePattern, s string) (rest string, ok bool) {
	switch {
	case s == "":
		return "", false
	case strings.HasPrefix(s, "Ez"), strings.HasPrefix(s, ":z"):
		p.fields = append(p.fields, timeField{part: inOffset, width: 4, text: ":"})
		return s[2:], true
	case strings.HasPrefix(s, "ET"):
		p.literal("T")
		return s[2:], true
	case strings.HasPrefix(s, "E4Y"):
		return n.field(p, s[2:])
	case strings.HasPrefix(s, "E*S"):
		p.fields = append(p.fields, zeroPadded(inSecond, 2), timeField{part: inFullFraction})
		return s[3:], true
	case len(s) >= 3 && s[0] == 'E' && s[1]-'0' <= 9 && (s[2] == 'S' || s[2] == 'f'):
		if s[2] == 'S' {
			p.fields = append(p.fields, zeroPadded(inSecond, 2))
		}
		if fraction := zeroPadded(inFraction, int(s[1]-'0')); fraction.width > 0 {
			if s[2] == 'S' {
				fraction.text = "."
			}
			p.fields = append(p.fields, fraction)
		}
		return s[3:], true
	case n.macros[s[0]] != "":
		inner, _ := n.compile(n.macros[s[0]])
		p.fields = append(p.fields, inner.fields...)
		return s[1:], true
	}
	bare := len(s) > 1 && s[0] == '-'
	s = s[bit(bare):]
	field, ok := n.fields[s[0]]
	if bare {
		field.pad = 0
	}
	p.fields = append(p.fields, field)
	return s[1:], ok
}

var templateFields = func() map[string]timeField {
	fields := map[string]timeField{
		"YYYY": zeroPadded(inYear, 4), "YY": zeroPadded(inShortYear, 2), "IYYY": zeroPadded(inISOYear, 4), "IY": zeroPadded(inShortISOYear, 2),
		"Q": unpadded(inQuarter, 1), "MM": zeroPadded(inMonth, 2), "IW": zeroPadded(inISOWeek, 2), "WW": zeroPadded(inYearWeek, 2),
		"W": unpadded(inMonthWeek, 1), "DD": zeroPadded(inDay, 2), "DDD": zeroPadded(inYearDay, 3), "D": unpadded(inWeekdayFrom1, 1),
		"ID": unpadded(inISOWeekday, 1), "J": unpadded(inJulianDay, 7), "HH24": zeroPadded(inHour, 2), "HH12": zeroPadded(inHour12, 2),
		"HH": zeroPadded(inHour12, 2), "MI": zeroPadded(inMinute, 2), "SS": zeroPadded(inSecond, 2), "SSSS": unpadded(inDaySecond, 5),
		"SSSSS": unpadded(inDaySecond, 5), "MS": zeroPadded(inFraction, 3), "US": zeroPadded(inFraction, 6),
		"MONTH": spacePadded(inMonthName, 9), "MON": {part: inShortMonthName}, "DAY": spacePadded(inWeekdayName, 9),
		"DY": {part: inShortWeekdayName}, "AM": {part: inMeridiem}, "PM": {part: inMeridiem}, "TZ": {part: inZoneName},
		"OF": {part: inOffset, text: ":"}, "TZH": {part: inOffset, width: 2}, "TZM": zeroPadded(inOffsetMinute, 2),
	}
	for digits := 1; digits <= 6; digits++ {
		fields["FF"+strconv.Itoa(digits)] = zeroPadded(inFraction, digits)
	}
	for name := range strings.FieldsSeq("Y YYY I IYY IDDD CC RM BC AD A.M. P.M. B.C. A.D.") {
		fields[name] = timeField{part: inUnsupported}
	}
	return fields
}()

// compileTemplate reads PostgreSQL's notation, in which whatever is not a field is text.
func compileTemplate(format string) (*timePattern, error) {
	p := &timePattern{loose: true}
	for s, bare := format, false; s != ""; {
		word := s[:min(len(s), len("MONTH"))]
		field, known := templateFields[strings.ToUpper(word)]
		for !known && len(word) > 1 {
			word = word[:len(word)-1]
			field, known = templateFields[strings.ToUpper(word)]
		}
		switch {
		case hasPrefixFold(s, "FM"), hasPrefixFold(s, "FX"), hasPrefixFold(s, "TM"):
			bare, s = bare || !hasPrefixFold(s, "FX"), s[2:]
			continue
		case s[0] == '"':
			word, s, _ = strings.Cut(s[1:], `"`)
			p.literal(word)
			continue
		case strings.HasPrefix(s, `\"`):
			p.literal(`"`)
			s = s[2:]
			continue
		case field.part == inUnsupported:
			return nil, problemf("the template %s has the field %s, which is not supported; put text in double quotes", brief(format), word)
		case !known:
			field = timeField{part: inLiteral, text: word}
		case word == strings.ToUpper(word):
			field.casing = strings.ToUpper
		case word == strings.ToLower(word):
			field.casing = strings.ToLower
		}
		if s = s[len(word):]; field.part.numeric() && hasPrefixFold(s, "TH") {
			if field.ordinal, field.casing = true, nil; s[0] == 'T' {
				field.casing = strings.ToUpper
			}
			s = s[2:]
		}
		if bare && field.part != inFraction {
			field.pad = 0
		}
		p.fields, bare = append(p.fields, field), false
	}
	return p, nil
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

var jodaParts = map[byte]timePart{
	'y': inYear, 'Y': inYear, 'x': inISOYear, 'M': inMonth, 'w': inISOWeek, 'd': inDay, 'D': inYearDay, 'e': inISOWeekday, 'H': inHour,
	'h': inHour12, 'm': inMinute, 's': inSecond, 'S': inFraction, 'E': inShortWeekdayName, 'a': inMeridiem, 'Z': inOffset, 'z': inZoneName,
}

// compileJoda reads the notation of Presto's FORMAT_DATETIME, in which a letter is repeated to set the width.
func compileJoda(format string) (*timePattern, error) {
	p := new(timePattern)
	for s := format; s != ""; {
		if s[0] == '\'' {
			var text string
			if text, s, _ = strings.Cut(s[1:], "'"); text == "" {
				text = "'"
			}
			p.literal(text)
			continue
		}
		n := 1
		for n < len(s) && s[n] == s[0] {
			n++
		}
		part, known := jodaParts[s[0]]
		field := zeroPadded(part, n)
		switch {
		case (s[0]|0x20)-'a' >= 26:
			field = timeField{part: inLiteral, text: s[:n]}
		case !known:
			return nil, problemf("the format %s has an unknown field at %s", brief(format), brief(s))
		case part == inYear && n == 2:
			field.part = inShortYear
		case part == inMonth && n == 3:
			field = timeField{part: inShortMonthName}
		case part == inMonth && n > 3:
			field = timeField{part: inMonthName}
		case part == inShortWeekdayName && n > 3:
			field = timeField{part: inWeekdayName}
		case part == inOffset:
			field = timeField{part: inOffset, width: 4, text: ":"[:bit(n > 1)]}
		case !part.numeric():
			field = timeField{part: part}
		}
		p.fields, s = append(p.fields, field), s[n:]
	}
	return p, nil
}
