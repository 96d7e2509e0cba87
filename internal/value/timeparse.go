package value

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on machines that have no zone files.
)

// ParseDate reads YYYY-MM-DD, or the date of a datetime as written, and returns days since 1970-01-01. Leading zeros
// are optional after the year.
func ParseDate(s string) (int64, bool) {
	wall, ok := ParseDatetime(s)
	days, _ := SplitDays(wall)
	return days, ok
}

// ParseTime reads HH:MM[:SS[.fraction]], or the time of a datetime as written, and returns microseconds since
// midnight. Digits past the microsecond are dropped.
func ParseTime(s string) (int64, bool) {
	r := timeReader{rest: strings.TrimSpace(s)}
	micros := r.clock()
	if r.zone(); r.failed {
		wall, ok := ParseDatetime(s)
		_, micros = SplitDays(wall)
		return micros, ok && strings.Contains(s, ":")
	}
	return micros % MicrosPerDay, true
}

// ParseDatetime reads a date, then optionally a time and a zone, and returns the wall time as written.
func ParseDatetime(s string) (int64, bool) {
	if micros, layout, ok := ParseTimeText(s); ok {
		return micros + layout.offset(), true
	}
	wall, _, ok := parseLoosely(s)
	return wall, ok
}

// ParseTimestamp reads a date, then optionally a time and a zone: Z, an offset or a zone's name. The default is UTC.
func ParseTimestamp(s string) (int64, bool) { return ParseTimestampIn(s, time.UTC) }

// ParseTimestampIn is like [ParseTimestamp] with another default zone.
func ParseTimestampIn(s string, fallback *time.Location) (int64, bool) {
	micros, zoned, ok := ParseMoment(s)
	if ok && !zoned && fallback != time.UTC {
		micros = WallToInstant(micros, fallback)
	}
	return micros, ok
}

// ParseMoment reads what [ParseTimestamp] does. It returns an instant if the text has a zone, and else a wall time.
func ParseMoment(s string) (micros int64, zoned, ok bool) {
	if micros, layout, ok := ParseTimeText(s); ok {
		return micros, layout >= layoutZulu, true
	}
	wall, z, ok := parseLoosely(s)
	switch {
	case !ok:
		return 0, false, false
	case z.named != nil:
		return WallToInstant(wall, z.named), true, true
	}
	return wall - z.offset, z.fixed, true
}

// ParseTemporal reads a date, time, datetime or timestamp, as a cast from a string does.
func ParseTemporal(s string, kind Kind) (int64, bool) {
	switch kind {
	case Date:
		return ParseDate(s)
	case Time:
		return ParseTime(s)
	case Datetime:
		return ParseDatetime(s)
	}
	return ParseTimestamp(s)
}

// WallToInstant returns the instant at which a zone's clocks show a wall time. A time that a change of the clocks
// skips is read with the offset before the change, and one that it repeats with the offset after, as in PostgreSQL.
func WallToInstant(wall int64, zone *time.Location) int64 {
	return ResolveWall(wall, func(instant int64) int64 { return ZoneOffset(instant, zone) })
}

// ZoneOffset returns how far a zone's clocks are ahead of UTC at an instant, in microseconds.
func ZoneOffset(instant int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * MicrosPerSecond
}

// ResolveWall is [WallToInstant] for the zone whose offsets a function gives.
func ResolveWall(wall int64, offsetAt func(instant int64) int64) int64 {
	if after := offsetAt(wall + MicrosPerDay); offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - offsetAt(wall-MicrosPerDay)
}

var zones sync.Map // From a name to its *time.Location.

// ZoneNamed returns a zone of the TZ database, such as Europe/Paris.
func ZoneNamed(name string) (*time.Location, bool) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), true
	}
	if strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT") || strings.EqualFold(name, "Z") {
		return time.UTC, true
	}
	// The machine's own zone and other spellings of a file's path are not names.
	if name == "" || name == "Local" || name[0] < 'A' || name[0] > 'Z' || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil, false
	}
	name = strings.Clone(name)
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, false
	}
	zones.Store(name, zone)
	return zone, true
}

// writtenZone is the zone that ends a text: an offset, a name or neither.
type writtenZone struct {
	fixed  bool
	offset int64
	named  *time.Location
}

func parseLoosely(s string) (wall int64, zone writtenZone, ok bool) {
	r := timeReader{rest: strings.TrimSpace(s)}
	year := r.number(4, 4, 9999)
	r.need('-')
	month := r.number(1, 2, 12)
	r.need('-')
	day := r.number(1, 2, 31)
	if r.failed || !validDate(year, month, day) {
		return 0, zone, false
	}
	wall = DaysFromCivil(year, month, day) * MicrosPerDay
	if r.take('T') || r.take('t') || r.skipSpaces() && countDigits(r.rest) > 0 {
		wall += r.clock()
	}
	zone = r.zone()
	return wall, zone, !r.failed
}

// timeReader consumes text from the front and remembers whether any of it was wrong.
type timeReader struct {
	rest   string
	failed bool
}

func (r *timeReader) take(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *timeReader) need(c byte) { r.failed = !r.take(c) || r.failed }

func (r *timeReader) skipSpaces() bool {
	before := len(r.rest)
	r.rest = strings.TrimLeft(r.rest, " ")
	return len(r.rest) < before
}

func (r *timeReader) number(minDigits, maxDigits, limit int) int {
	digits, n := min(countDigits(r.rest), maxDigits), 0
	for i := range digits {
		n = n*10 + int(r.rest[i]-'0')
	}
	r.rest, r.failed = r.rest[digits:], r.failed || digits < minDigits || n > limit
	return n
}

func (r *timeReader) clock() int64 { return int64(r.number(1, 2, 23))*MicrosPerHour + r.minutes() }

// minutes reads :MM[:SS[.fraction]]. A leap second runs into the next minute.
func (r *timeReader) minutes() int64 {
	r.need(':')
	micros := int64(r.number(1, 2, 59)) * MicrosPerMinute
	if !r.take(':') {
		return micros
	}
	micros += int64(r.number(1, 2, 60)) * MicrosPerSecond
	if r.take('.') {
		digits := min(countDigits(r.rest), 6)
		micros += int64(r.number(1, 6, MicrosPerSecond)) * fractionUnit[digits]
		r.rest = r.rest[countDigits(r.rest):]
	}
	return micros
}

// zone reads all that is left.
func (r *timeReader) zone() (z writtenZone) {
	r.skipSpaces()
	if r.failed || r.rest == "" {
		return z
	}
	west := r.take('-')
	if !west && !r.take('+') {
		zone, ok := ZoneNamed(r.rest)
		r.failed = !ok
		return writtenZone{named: zone}
	}
	z.fixed, z.offset = true, int64(r.number(1, 2, 23))*MicrosPerHour
	if r.take(':') || r.rest != "" {
		z.offset += int64(r.number(2, 2, 59)) * MicrosPerMinute
	}
	if r.take(':') {
		z.offset += int64(r.number(2, 2, 59)) * MicrosPerSecond
	}
	if west {
		z.offset = -z.offset
	}
	r.failed = r.failed || r.rest != ""
	return z
}
