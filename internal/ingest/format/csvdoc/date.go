package csvdoc

import (
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
)

// calendar is how to read dates that do not start with the year.
type calendar struct {
	dayFirst   bool
	shortYears bool // Years of two digits are from 1969 to 2068.
	formats    *formats
}

// formats are those that the options give, either of which may be nil. They are tried before the usual spellings.
type formats struct{ date, timestamp *function.TimeReader }

// takeFormats reads the options' formats. If they agree on the order of day and month, it holds for other spellings too.
func (f *File) takeFormats() (err error) {
	var readers [2]*function.TimeReader
	orders := map[string]bool{}
	for i, format := range [...]string{f.opts.DateFormat, f.opts.TimestampFormat} {
		if format == "" {
			continue
		} else if readers[i], err = function.NewTimeReader(format); err != nil {
			return err
		}
		f.formats = &formats{readers[0], readers[1]}
		orders[strings.ToUpper(format[:min(2, len(format))])] = true
	}
	if f.opts.DateOrder == "" && orders["DD"] != orders["MM"] {
		if f.opts.DateOrder = orderNames[monthFirst]; orders["DD"] {
			f.opts.DateOrder = orderNames[dayFirst]
		}
	}
	return nil
}

func (f *formats) read(s string) (m moment) {
	if f != nil && f.timestamp != nil {
		m.micros, m.kind = f.timestamp.Read(s)
	}
	if f != nil && f.date != nil && m.kind == value.Undefined {
		if m.micros, m.kind = f.date.Read(s); m.kind == value.Datetime && m.micros%value.MicrosPerDay == 0 {
			m.kind = value.Date
		}
	}
	return m
}

// moment is a date, a time, a datetime or a timestamp.
type moment struct {
	kind    value.Kind // Undefined if the text is none of them.
	micros  int64
	ordered bool // With day and month the other way round it would differ.
}

// reader takes the parts of a date from the front of its text.
type reader struct{ rest string }

func (r *reader) number() (n, digits int) {
	for ; digits < len(r.rest) && digits < 10 && r.rest[digits]-'0' <= 9; digits++ {
		n = n*10 + int(r.rest[digits]-'0')
	}
	r.rest = r.rest[digits:]
	return n, digits
}

func (r *reader) take(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// month takes a month's English name or its first three letters, and returns zero if there is none.
func (r *reader) month() int {
	for m := time.January; m <= time.December && len(r.rest) > 3 && r.rest[0] > '9'; m++ {
		for _, name := range [...]string{m.String(), m.String()[:3]} {
			if len(r.rest) > len(name) && strings.EqualFold(r.rest[:len(name)], name) {
				r.rest = r.rest[len(name):]
				return int(m)
			}
		}
	}
	return 0
}

const isoLength = len("2006-01-02")

// isoDate reads the usual date from the front of s, with few branches.
func isoDate(s string) (days int64, ok bool) {
	if len(s) < isoLength || s[4] != '-' || s[7] != '-' {
		return 0, false
	}
	digit := func(i int) int { return int(s[i] - '0') }
	if max(digit(0), digit(1), digit(2), digit(3), digit(5), digit(6), digit(8), digit(9)) > 9 {
		return 0, false
	}
	year, month, day := digit(0)*1000+digit(1)*100+digit(2)*10+digit(3), digit(5)*10+digit(6), digit(8)*10+digit(9)
	if year < 1 || month < 1 || month > 12 || day < 1 || day > 28 && day > value.DaysInMonth(year, month) {
		return 0, false
	}
	return value.DaysFromCivil(year, month, day), true
}

func (r *reader) date(c calendar) (days int64, ordered, ok bool) {
	if days, ok := isoDate(r.rest); ok && (len(r.rest) == isoLength || r.rest[isoLength]-'0' > 9) {
		r.rest = r.rest[isoLength:]
		return days, false, true
	}
	var year, day, yearDigits int
	month := r.month()
	if month > 0 { // Jan 5, 2024
		r.take(' ')
		day, _ = r.number()
		r.take(',')
		r.take(' ')
		year, yearDigits = r.number()
	} else {
		first, firstDigits := r.number()
		if r.rest == "" || firstDigits == 0 || firstDigits == 3 || firstDigits > 4 {
			return 0, false, false
		}
		mark, monthDigits := r.rest[0], 0
		r.take(mark)
		if month = r.month(); month == 0 {
			month, monthDigits = r.number()
		}
		if mark != '-' && mark != '/' && mark != '.' && (mark != ' ' || monthDigits > 0) || monthDigits > 2 || !r.take(mark) {
			return 0, false, false
		}
		day = first
		year, yearDigits = r.number()
		if firstDigits == 4 && yearDigits <= 2 {
			year, day, yearDigits = first, year, 4
		} else if monthDigits > 0 && mark != '.' { // Where dots are used, the day comes first.
			if ordered = day != month; !c.dayFirst {
				day, month = month, day
			}
		}
	}
	if yearDigits == 2 && c.shortYears {
		year, yearDigits = 1969+(year+31)%100, 4
	}
	if yearDigits != 4 || year < 1 || month < 1 || month > 12 || day < 1 || day > value.DaysInMonth(year, month) {
		return 0, false, false
	}
	return value.DaysFromCivil(year, month, day), ordered, true
}

// clock takes a time of day with nothing below a microsecond.
func (r *reader) clock() (micros int64, seconds, ok bool) {
	hour, hourDigits := r.number()
	ok = r.take(':') && (hourDigits == 1 || hourDigits == 2)
	minute, digits := r.number()
	second, fraction := 0, 0
	if seconds = digits == 2 && r.take(':'); seconds {
		if second, digits = r.number(); digits == 2 && r.take('.') {
			var places int
			fraction, places = r.number()
			for ok = ok && places > 0 && places <= 9; places < 9; places++ {
				fraction *= 10
			}
		}
	}
	if half := strings.TrimLeft(r.rest, " \u202f"); len(half) == 2 && half[1]|0x20 == 'm' && hour >= 1 && hour <= 12 {
		switch half[0] | 0x20 {
		case 'a':
			hour, r.rest = hour%12, ""
		case 'p':
			hour, r.rest = hour%12+12, ""
		}
	}
	micros = int64((hour*60+minute)*60+second)*value.MicrosPerSecond + int64(fraction/1000)
	return micros, seconds, ok && digits == 2 && hour < 24 && minute < 60 && second < 60 && fraction%1000 == 0
}

// read reads only what a value can hold whole. So an offset from UTC, which a timestamp forgets, makes it no moment.
func (c calendar) read(s string) moment {
	if m := c.formats.read(s); m.kind != value.Undefined {
		return m
	}
	r := reader{s}
	if len(s) >= 8 && s[2] == ':' {
		if micros, seconds, ok := r.clock(); ok && seconds && r.rest == "" {
			return moment{kind: value.Time, micros: micros}
		}
		return moment{}
	}
	days, ordered, ok := r.date(c)
	m := moment{value.Date, days * value.MicrosPerDay, ordered}
	if ok && r.rest != "" {
		r.take(',')
		parted := r.take('T') || r.take(' ')
		micros, _, isClock := r.clock()
		m.kind, m.micros, ok = value.Timestamp, m.micros+micros, parted && isClock
		switch r.rest {
		case "":
			m.kind = value.Datetime
		case "Z", " UTC", "+00", "+00:00", "+0000", " +0000":
		default:
			ok = false
		}
	}
	if !ok {
		return moment{}
	}
	return m
}
