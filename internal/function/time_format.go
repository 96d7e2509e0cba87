package function

import (
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const timeTextFamily family = "Dates and times as text"

func init() {
	const f = timeTextFamily
	text := paramFor(value.String)
	printable := param{kind: vector.Mixed, exact: instantKinds | 1<<value.Time}
	formatFirst := func(kind value.Kind) overload {
		return zoned(printTimes(strftime.compile, 0), text, paramFor(kind)).withoutZone()
	}
	f.scalar("format_date", "(format, date)", "A date in a strftime format.", "FORMAT_DATE('%a %-d %b %Y', DATE '2024-05-01')",
		`"Wed 1 May 2024"`, formatFirst(value.Date))
	f.scalar("format_time", "(format, time)", "A time in a strftime format.", "FORMAT_TIME('%I:%M %p', TIME '15:04:05')",
		`"03:04 PM"`, formatFirst(value.Time))
	f.scalar("format_datetime", "FORMAT_DATETIME(format, datetime), FORMAT_DATETIME(x, pattern)",
		"A datetime in a strftime format, or with the time first, in a pattern such as yyyy-MM-dd.",
		"FORMAT_DATETIME('%F %H:%M:%E3S', DATETIME '2024-05-01 15:04:05.6')", `"2024-05-01 15:04:05.600"`, formatFirst(value.Datetime),
		zoned(printTimes(compileJoda, 1), param{kind: vector.Mixed, exact: printable.exact &^ (1 << value.String)}, text).withoutZone())
	f.scalar("format_timestamp", "(format, timestamp[, zone])", "A timestamp in a strftime format, on the zone's clocks.",
		"FORMAT_TIMESTAMP('%F %R %Z', TIMESTAMP '2024-05-01T10:00:00Z', 'Europe/Paris')", `"2024-05-01 12:00 CEST"`,
		zoned(printTimes(strftime.compile, 0), text, instantParam)).readsInstant(1, 2)
	f.scalar("date_format", "(x, format[, zone])", "A date or time in MySQL's and Presto's format, where %i is the minute.",
		"DATE_FORMAT(TIMESTAMP '2024-05-01T10:20:00Z', '%M %e, %H:%i')", `"May 1, 10:20"`,
		zoned(printTimes(mysqlNotation.compile, 1), printable, text)).readsInstant(0, 2)
	f.scalar("to_char", "(x, template)", "A date, time or interval in a PostgreSQL template.",
		"TO_CHAR(DATE '2024-05-01', 'FMDay, DDth Mon YYYY')", `"Wednesday, 01st May 2024"`,
		zoned(printTimes(compileTemplate, 1), partsParam, text).withoutZone())
	instantArguments[instantArgument{scalars["to_char"], 0}] = 2
	f.scalar("format_iso8601 to_iso8601", "(x[, zone])", "A date or time as ISO 8601 text. With a zone, a timestamp shows that zone's clocks and offset.",
		"FORMAT_ISO8601(TIMESTAMP '2024-05-01T10:00:00Z', 'Asia/Kolkata')", `"2024-05-01T15:30:00.000000+05:30"`,
		zoned(printISO, printable).withoutZone(), zoned(printISO, instantParam)).readsInstant(0, 1)
}

// moment is one time, ready to be printed.
type moment struct {
	zone             *zone
	instant, offset  int64
	days, clock      int64
	year, month, day int64
	interval         bool
}

func (m *moment) set(t int64, kind value.Kind, z *zone) {
	*m = moment{zone: utcZone, instant: t, interval: kind == value.MicroInterval || kind == value.MonthInterval}
	switch kind {
	case value.MonthInterval:
		m.year, m.month = t/12, t%12
		return
	case value.MicroInterval:
		m.day, m.clock = t/value.MicrosPerDay, t%value.MicrosPerDay
		return
	case value.Timestamp:
		m.zone, m.offset = z, z.offset(t)
	}
	m.days, m.clock = value.SplitDays(t + m.offset)
	year, month, day := value.CivilFromDays(m.days)
	m.year, m.month, m.day = int64(year), int64(month), int64(day)
}

func (m *moment) number(part timePart) int64 {
	switch part {
	case inYear:
		return m.year
	case inShortYear:
		return m.year % 100
	case inCentury:
		return m.year / 100
	case inISOYear:
		year, _ := isoWeek(m.days)
		return year
	case inShortISOYear:
		return m.number(inISOYear) % 100
	case inQuarter:
		return (m.month + 2) / 3
	case inMonth:
		return m.month
	case inISOWeek:
		_, week := isoWeek(m.days)
		return week
	case inSundayWeek:
		return (dayOfYear(m.days) + 6 - isoWeekday(m.days)%7) / 7
	case inMondayWeek:
		return (dayOfYear(m.days) + 7 - isoWeekday(m.days)) / 7
	case inYearWeek:
		return (dayOfYear(m.days) + 6) / 7
	case inMonthWeek:
		return (m.day + 6) / 7
	case inDay:
		return m.day
	case inYearDay:
		return dayOfYear(m.days)
	case inWeekdayFrom0:
		return isoWeekday(m.days) % 7
	case inWeekdayFrom1:
		return isoWeekday(m.days)%7 + 1
	case inISOWeekday:
		return isoWeekday(m.days)
	case inJulianDay:
		return m.days + julianEpoch
	case inHour:
		return m.clock / value.MicrosPerHour
	case inHour12:
		return (m.clock/value.MicrosPerHour+11)%12 + 1
	case inMinute:
		return m.clock / value.MicrosPerMinute % 60
	case inSecond:
		return m.clock / value.MicrosPerSecond % 60
	case inDaySecond:
		return m.clock / value.MicrosPerSecond
	case inEpoch:
		return floorDiv(m.instant, value.MicrosPerSecond)
	case inOffsetMinute:
		return max(m.offset, -m.offset) / value.MicrosPerMinute % 60
	}
	return max(m.clock, -m.clock) % value.MicrosPerSecond
}

// fitsInterval reports whether an interval has the part.
func (p timePart) fitsInterval() bool {
	return p == inYear || p == inShortYear || p == inMonth || p == inDay || p >= inHour && p <= inDaySecond || p == inFraction || p == inLiteral
}

func appendPadded(dst []byte, n int64, width int, pad byte) []byte {
	switch small := uint64(n); {
	case small < 100 && width == 2 && pad == '0', small-10 < 90 && width <= 2:
		return append(dst, '0'+byte(small/10), '0'+byte(small%10))
	case small-1000 < 9000 && width <= 4:
		return append(dst, '0'+byte(small/1000), '0'+byte(small/100%10), '0'+byte(small/10%10), '0'+byte(small%10))
	case n < 0:
		dst, n = append(dst, '-'), -n
	}
	for rest := n / 10; width > 1 && pad != 0; width, rest = width-1, rest/10 {
		if rest == 0 {
			dst = append(dst, pad)
		}
	}
	return strconv.AppendInt(dst, n, 10)
}

func ordinalSuffix(n int64) string {
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		return "stndrd"[2*last-2:][:2]
	}
	return "th"
}

func (f *timeField) appendWord(dst []byte, word string) []byte {
	if f.casing != nil {
		word = f.casing(word)
	}
	return append(dst, word...)
}

func (f *timeField) append(dst []byte, m *moment) []byte {
	var word string
	switch f.part {
	case inLiteral:
		if len(f.text) == 1 { // A call to copy it would cost more than a number.
			return append(dst, f.text[0])
		}
		return append(dst, f.text...)
	case inFraction:
		dst = append(dst, f.text...)
		end := len(dst) + f.width
		for dst = appendPadded(dst, m.number(inFraction), 6, '0'); len(dst) < end; {
			dst = append(dst, '0')
		}
		return dst[:end]
	case inFullFraction:
		if n := m.number(inFraction); n != 0 {
			for dst = appendPadded(append(dst, '.'), n, 6, '0'); dst[len(dst)-1] == '0'; {
				dst = dst[:len(dst)-1]
			}
		}
		return dst
	case inOffset:
		dst = appendPadded(append(dst, "+-"[bit(m.offset < 0)]), max(m.offset, -m.offset)/value.MicrosPerHour, 2, '0')
		if minutes := m.number(inOffsetMinute); f.width == 4 || f.width == 0 && minutes != 0 {
			dst = appendPadded(append(dst, f.text...), minutes, 2, '0')
		}
		return dst
	case inZoneName:
		if word = m.zone.abbreviation(m.instant); word == "" {
			return (&timeField{part: inOffset, text: ":"}).append(dst, m)
		}
	case inMonthName, inShortMonthName:
		word = time.Month(m.month).String()
	case inWeekdayName, inShortWeekdayName:
		word = time.Weekday(m.number(inWeekdayFrom0)).String()
	case inMeridiem:
		word = meridiems[m.number(inHour)/12]
	default:
		n := m.number(f.part)
		if dst = appendPadded(dst, n, f.width, f.pad); f.ordinal {
			dst = f.appendWord(dst, ordinalSuffix(n))
		}
		return dst
	}
	if f.part == inShortMonthName || f.part == inShortWeekdayName {
		word = word[:3]
	}
	dst = f.appendWord(dst, word)
	for n := len(word); n < f.width && f.pad != 0; n++ {
		dst = append(dst, f.pad)
	}
	return dst
}

var meridiems = [...]string{"AM", "PM"}

// printTimes prints one of the first two arguments in the format that is the other.
func printTimes(compile func(string) (*timePattern, error), formatAt int) func(*Call, column[*zone]) error {
	return func(c *Call, zones column[*zone]) error {
		times, kind, err := c.loadAside(1 - formatAt)
		if err != nil {
			return err
		}
		formats := arg[string](c, formatAt)
		var m moment
		return eachRow(c, func(i int) (string, error) {
			p, err := c.timePattern(formats.at(i), compile)
			if err != nil {
				return "", err
			}
			m.set(times[i], kind, zones.at(i))
			buf := c.buffer()
			for j := range p.fields {
				if m.interval && !p.fields[j].part.fitsInterval() {
					return "", problemf("the format %s has a field that an interval lacks", brief(formats.at(i)))
				}
				buf = p.fields[j].append(buf, &m)
			}
			return c.text(buf)
		})
	}
}

func printISO(c *Call, zones column[*zone]) error {
	times, kind, err := c.loadAside(0)
	if err != nil {
		return err
	}
	return eachRow(c, func(i int) (string, error) {
		if kind != value.Timestamp || zones.at(i) == utcZone {
			return c.text(value.AppendText(c.buffer(), c.Args[0].Value(i)))
		}
		// The text has no room for the seconds of an old offset, so they stay in the time.
		m := moment{offset: zones.at(i).offset(times[i]) / value.MicrosPerMinute * value.MicrosPerMinute}
		buf := value.AppendTimestamp(c.buffer(), times[i]+m.offset)
		return c.text((&timeField{part: inOffset, width: 4, text: ":"}).append(buf[:len(buf)-len("Z")], &m))
	})
}
