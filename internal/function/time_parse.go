package function

import (
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f = timeTextFamily
	text := paramFor(value.String)
	reader := func(compile func(string) (*timePattern, error), formatAt int, kind value.Kind) overload {
		return zoned(readTimes(compile, formatAt, kind), text, text)
	}
	f.scalar("parse_date", "(format, s)", "Reads a date in a strftime format.", "PARSE_DATE('%d/%m/%Y', '1/5/2024') = DATE '2024-05-01'", "true",
		reader(strftime.compile, 0, value.Date).withoutZone())
	f.scalar("parse_time", "(format, s)", "Reads a time in a strftime format.", "HOUR(PARSE_TIME('%I:%M %p', '3:04 pm'))", "15",
		reader(strftime.compile, 0, value.Time).withoutZone())
	f.scalar("parse_datetime", "(format, s)", "Reads a datetime in a strftime format.",
		"CAST(PARSE_DATETIME('%Y%m%d %H%M', '20240501 1504') AS string)", `"2024-05-01T15:04:00"`,
		reader(strftime.compile, 0, value.Datetime).withoutZone())
	f.scalar("parse_timestamp", "(format, s[, zone])", "Reads a timestamp in a strftime format. The zone serves where the text has none.",
		"PARSE_TIMESTAMP('%d/%b/%Y:%T %z', '01/May/2024:12:00:00 +0200')", `"2024-05-01T10:00:00.000000Z"`,
		reader(strftime.compile, 0, value.Timestamp))
	f.scalar("date_parse", "(s, format[, zone])", "Reads a timestamp in MySQL's and Presto's format.",
		"DATE_PARSE('2024/05/01 10:20', '%Y/%m/%d %H:%i')", `"2024-05-01T10:20:00.000000Z"`, reader(mysqlNotation.compile, 1, value.Timestamp))
	f.scalar("to_date", "(s, template)", "Reads a date in a PostgreSQL template.", "TO_DATE('05 Dec 2000', 'DD Mon YYYY') = DATE '2000-12-05'", "true",
		reader(compileTemplate, 1, value.Date).withoutZone())
	f.scalar("to_timestamp", "(s, template)", "Reads a timestamp in a PostgreSQL template.",
		"TO_TIMESTAMP('2024-05-01 3:04 PM', 'YYYY-MM-DD HH12:MI AM')", `"2024-05-01T15:04:00.000000Z"`,
		reader(compileTemplate, 1, value.Timestamp).withoutZone())

	f.scalar("parse_date_iso8601 from_iso8601_date", "(s)", "Reads an ISO 8601 date.", "YEAR(PARSE_DATE_ISO8601('2024-05-01'))", "2024", castString(value.Date))
	f.scalar("parse_time_iso8601", "(s)", "Reads an ISO 8601 time.", "MINUTE(PARSE_TIME_ISO8601('10:20:30'))", "20", castString(value.Time))
	f.scalar("parse_datetime_iso8601", "(s)", "Reads an ISO 8601 datetime as written, whatever its offset.",
		"HOUR(PARSE_DATETIME_ISO8601('2024-05-01T10:20:30Z'))", "10", castString(value.Datetime))
	f.scalar("parse_timestamp_iso8601", "(s)", "Reads an ISO 8601 timestamp, which must end in Z or an offset.",
		"PARSE_TIMESTAMP_ISO8601('2024-05-01T12:00:00+02:00')", `"2024-05-01T10:00:00.000000Z"`,
		fn1(func(_ *Call, s string) (timestamp, error) {
			t, zoned, _ := value.ParseMoment(s)
			if !zoned {
				return 0, problemf("%s is not an ISO 8601 timestamp that ends in Z or an offset", brief(s))
			}
			return timestamp(t), nil
		}))
	f.scalar("from_iso8601_timestamp", "(s)", "Reads an ISO 8601 timestamp, with or without an offset.",
		"FROM_ISO8601_TIMESTAMP('2024-05-01')", `"2024-05-01T00:00:00.000000Z"`, zoned(readInstants, text).withoutZone())
}

// readTimes reads one of the first two arguments in the format that is the other.
func readTimes(compile func(string) (*timePattern, error), formatAt int, kind value.Kind) func(*Call, column[*zone]) error {
	return func(c *Call, zones column[*zone]) error {
		formats, texts := arg[string](c, formatAt), arg[string](c, 1-formatAt)
		return eachRow(c, func(i int) (value.Value, error) {
			p, err := c.timePattern(formats.at(i), compile)
			if err != nil {
				return value.Value{}, err
			}
			r := timeScanner{rest: texts.at(i), zone: zones.at(i), zones: c.zoneCache()}
			if !r.scan(p) {
				return value.Value{}, problemf("%s does not fit the format %s, at %s", brief(texts.at(i)), brief(formats.at(i)), brief(r.rest))
			}
			t, err := r.wall(p.loose)
			switch kind {
			case value.Date:
				t = dayOfWall(t)
			case value.Time:
				t = clockOfWall(t)
			case value.Timestamp:
				t = r.instant(t)
			}
			return value.NewWord(kind, t), err
		})
	}
}

// timeScanner reads one text.
type timeScanner struct {
	rest  string
	parts [inLiteral]int64
	seen  uint64
	sign  int64 // Of the offset.
	zone  *zone
	zones *zoneCache
}

func (r *timeScanner) has(p timePart) bool { return r.seen>>p&1 != 0 }

func (r *timeScanner) set(p timePart, n int64) {
	r.parts[p] = n
	r.seen |= 1 << p
}

func (r *timeScanner) skipSpaces() {
	for r.rest != "" && isSpace(r.rest[0]) {
		r.rest = r.rest[1:]
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

func (r *timeScanner) take(prefix string) bool {
	ok := hasPrefixFold(r.rest, prefix)
	if ok {
		r.rest = r.rest[len(prefix):]
	}
	return ok
}

// digits reads a number of at most so many digits, and returns how many it had.
func (r *timeScanner) digits(most int) (n int64, count int) {
	for ; count < min(most, len(r.rest)) && r.rest[count]-'0' <= 9; count++ {
		n = n*10 + int64(r.rest[count]-'0')
	}
	r.rest = r.rest[count:]
	return n, count
}

func (r *timeScanner) scan(p *timePattern) bool {
	for i := range p.fields {
		f := &p.fields[i]
		if f.part == inLiteral {
			if !r.literal(f.text, p.loose, i+1 < len(p.fields) && p.fields[i+1].part == inOffset) {
				return false
			}
			continue
		}
		if r.skipSpaces(); p.loose && r.rest == "" {
			break
		}
		if !r.field(f, i+1 < len(p.fields) && p.fields[i+1].part.numeric()) {
			return false
		}
	}
	return strings.TrimSpace(r.rest) == "" || p.loose && r.rest[0]-'0' > 9
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (r *timeScanner) literal(text string, loose, beforeOffset bool) bool {
	for i := range len(text) {
		switch {
		case !loose && isSpace(text[i]):
			r.skipSpaces()
		case r.rest != "" && r.rest[0] == text[i]:
			r.rest = r.rest[1:]
		case r.take(text[i : i+1]):
		case !loose:
			return false
		case r.rest == "", r.rest[0]-'0' <= 9, beforeOffset && (r.rest[0] == '-' || r.rest[0] == '+'):
		case isLetter(text[i]) || !isLetter(r.rest[0]):
			r.rest = r.rest[1:]
		}
	}
	return true
}

func (r *timeScanner) field(f *timeField, numberFollows bool) bool {
	switch f.part {
	case inFraction, inFullFraction:
		if (f.part == inFullFraction || f.text != "") && !r.take(".") {
			return true
		}
		most := 18
		if numberFollows && f.width > 0 {
			most = min(f.width, most)
		}
		n, count := r.digits(most)
		for i := count; i < 6; i++ {
			n *= 10
		}
		for i := count; i > 6; i-- {
			n /= 10
		}
		r.set(inFraction, n)
		return count > 0
	case inMonthName, inShortMonthName:
		return r.name(inMonth, 12, func(n int) string { return time.Month(n).String() })
	case inWeekdayName, inShortWeekdayName:
		return r.name(inISOWeekday, 7, func(n int) string { return time.Weekday(n % 7).String() })
	case inMeridiem:
		return r.name(inMeridiem, 2, func(n int) string { return meridiems[n-1] })
	case inOffset:
		return r.offset(f.width != 2)
	case inZoneName:
		if r.offset(true) {
			return true
		}
		name, _, _ := strings.Cut(r.rest, " ")
		z, err := r.zones.find(value.NewString(name))
		r.zone = z
		return err == nil && r.take(name)
	}
	negative := f.part == inEpoch && r.take("-")
	n, count := r.digits(f.width)
	if r.set(f.part, n*(1-2*bit(negative))); f.ordinal {
		r.take(ordinalSuffix(n))
	}
	return count > 0
}

// name reads one of some names, counted from 1, in full or by its first three letters.
func (r *timeScanner) name(part timePart, count int, nameOf func(int) string) bool {
	for n := 1; n <= count; n++ {
		if name := nameOf(n); r.take(name) || r.take(name[:min(3, len(name))]) {
			r.set(part, int64(n))
			return true
		}
	}
	return false
}

func (r *timeScanner) offset(withMinutes bool) bool {
	switch r.sign = 1; {
	case r.take("Z"):
		r.set(inOffset, 0)
		return true
	case r.take("-"):
		r.sign = -1
	case !r.take("+"):
		return false
	}
	hours, count := r.digits(2)
	if r.set(inOffset, hours*value.MicrosPerHour); withMinutes {
		r.take(":")
		r.parts[inOffsetMinute], _ = r.digits(2)
	}
	return count > 0 && hours < 24 && r.parts[inOffsetMinute] < 60
}

// year returns a year from its four or two digits. Two name one from 1969, or in a template from 1970.
func (r *timeScanner) year(long, short timePart, template bool) int64 {
	switch n := r.parts[short]; {
	case r.has(long):
		return r.parts[long]
	case r.has(inCentury):
		return 100*r.parts[inCentury] + n
	case r.has(short):
		return 1900 + n + 100*bit(n < 69+bit(template))
	case template:
		return 1
	}
	return 1970
}

func (r *timeScanner) or(p timePart, absent int64) int64 {
	if r.has(p) {
		return r.parts[p]
	}
	return absent
}

// date puts the date together from whichever parts were read.
func (r *timeScanner) date(template bool) (int64, error) {
	year := r.year(inYear, inShortYear, template)
	first, err := makeDate(nil, year, r.or(inMonth, 3*r.or(inQuarter, 1)-2), r.or(inDay, 7*r.or(inMonthWeek, 1)-6))
	days := int64(first)
	weekday := r.or(inISOWeekday, (r.or(inWeekdayFrom0, r.or(inWeekdayFrom1, 2)-1)+6)%7+1)
	switch {
	case r.has(inJulianDay):
		return r.parts[inJulianDay] - julianEpoch, nil
	case r.has(inMonth) || r.has(inDay) || err != nil:
		return days, err
	case r.has(inISOWeek) || r.has(inISOYear) || r.has(inShortISOYear):
		if r.has(inISOYear) || r.has(inShortISOYear) {
			year = r.year(inISOYear, inShortISOYear, template)
		}
		days = isoYearStart(year) + 7*(r.or(inISOWeek, 1)-1) + weekday - 1
		if got, _ := isoWeek(days); got != year || uint64(weekday-1) > 6 {
			return 0, problemf("the year %d has no such week or day", year)
		}
		return days, nil
	case r.has(inSundayWeek):
		return days + floorMod(-isoWeekday(days), 7) + 7*(r.parts[inSundayWeek]-1) + weekday%7*bit(r.seen>>inWeekdayFrom0&7 != 0), nil
	case r.has(inMondayWeek):
		return days + floorMod(1-isoWeekday(days), 7) + 7*(r.parts[inMondayWeek]-1) + weekday - 1, nil
	}
	days += r.or(inYearDay, 7*r.or(inYearWeek, 1)-6) - 1
	if got, _, _ := value.CivilFromDays(days); int64(got) != year {
		return 0, problemf("the year %d has no such week or day", year)
	}
	return days, nil
}

// wall returns the datetime that was read, or the instant if it was a count of seconds.
func (r *timeScanner) wall(template bool) (int64, error) {
	if r.has(inEpoch) {
		return inRange(r.parts[inEpoch]*value.MicrosPerSecond+r.parts[inFraction], nil)
	}
	days, err := r.date(template)
	if err != nil {
		return 0, err
	}
	seconds := r.parts[inDaySecond]
	hour := r.or(inHour, seconds/3600)
	if r.has(inHour12) {
		if hour = r.parts[inHour12]; hour < 1 || hour > 12 {
			return 0, problemf("there is no hour %d on a 12-hour clock", hour)
		}
		hour = hour%12 + 12*(r.or(inMeridiem, 1)-1)
	}
	t, err := makeClock(nil, hour, r.or(inMinute, seconds/60%60), r.or(inSecond, seconds%60), r.parts[inFraction])
	if err != nil {
		return 0, err
	}
	return inRange(days*value.MicrosPerDay+int64(t), nil)
}
