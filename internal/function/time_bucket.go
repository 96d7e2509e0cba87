package function

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Buckets is a way to cut time, in UTC, into runs of so many microseconds or else months.
type Buckets struct {
	micros, months int64
	origin         int64 // Where one of them starts, in the same unit: from 1970, or for months from the year 0.
}

// BucketsOf returns the buckets whose starts DATE_TRUNC or TIME_BUCKET gives, when called with a unit and a time.
func BucketsOf(f *Scalar, unit value.Value) (b Buckets, ok bool) {
	switch {
	case f.Name == "time_bucket" && unit.Kind() == value.MicroInterval:
		b.micros = unit.Word()
		return b, b.micros > 0 && value.MicrosPerDay%b.micros == 0 // So that a date is the start of a bucket.
	case f.Name != "date_trunc" || unit.Kind() != value.String:
		return b, false
	}
	u := timeUnits[strings.ToLower(unit.Text())]
	if u == nil || u.truncate == nil || u.months > 12 {
		return b, false
	}
	if b = (Buckets{micros: u.micros, months: u.months}); u.micros == 7*value.MicrosPerDay {
		b.origin = 4 * value.MicrosPerDay // A Monday.
	}
	return b, b.micros > 0 || b.months > 0
}

// Within reports whether each of the buckets lies in one of coarse.
func (b Buckets) Within(coarse Buckets) bool {
	switch {
	case b.months > 0:
		return coarse.months > 0 && coarse.months%b.months == 0
	case coarse.months > 0:
		return value.MicrosPerDay%b.micros == 0
	}
	return coarse.micros%b.micros == 0 && (coarse.origin-b.origin)%b.micros == 0
}

// Around returns the start of the bucket that holds an instant, and of the next.
func (b Buckets) Around(micros int64) (start, end int64) {
	if b.months == 0 {
		start = micros - floorMod(micros-b.origin, b.micros)
		return start, start + b.micros
	}
	first := func(month int64) int64 {
		return value.DaysFromCivil(int(floorDiv(month, 12)), int(floorMod(month, 12))+1, 1) * value.MicrosPerDay
	}
	month := monthNumber(dayOfWall(micros))
	month -= floorMod(month, b.months)
	return first(month), first(month + b.months)
}

// Varies reports whether a call with so many arguments may give another result later, by chance or by the clock.
func (s *Scalar) Varies(args int) bool {
	return s.Volatile || s.Name == "age" && args == 1 || strings.HasPrefix(s.Name, "current_") || strings.HasPrefix(s.Name, "localtime")
}
