package function

import (
	"slices"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// A TimeReader reads the cells of files in one format. Unlike TO_TIMESTAMP it takes only text that fits all of the format,
// since it also decides which columns hold times. Any number of goroutines may use it.
type TimeReader struct {
	pattern *timePattern
	digits  int // The length of a cell, if the format is nothing but numbers.
	zones   sync.Pool
}

// NewTimeReader takes a PostgreSQL template, or a strftime format if it has a percent sign.
func NewTimeReader(format string) (*TimeReader, error) {
	compile := compileTemplate
	if strings.Contains(format, "%") {
		compile = strftime.compile
	}
	if len(format) > maxTimeFormat {
		return nil, fault.New(fault.Invalid, "a time format may have at most %d bytes", maxTimeFormat)
	}
	p, err := compile(format)
	if err != nil {
		return nil, fault.New(fault.Invalid, "%v", err)
	}
	has := func(parts ...timePart) bool {
		return slices.ContainsFunc(p.fields, func(f timeField) bool { return slices.Contains(parts, f.part) })
	}
	if !has(inYear, inShortYear, inISOYear, inShortISOYear, inJulianDay, inEpoch) {
		return nil, fault.New(fault.Invalid, "the format %s has no year", brief(format))
	}
	r := &TimeReader{pattern: p, zones: sync.Pool{New: func() any { return new(Call).zoneCache() }}}
	for i := range p.fields {
		f := &p.fields[i]
		if f.part == inHour12 && !has(inMeridiem) {
			f.part = inHour
		}
		r.digits += f.width
	}
	if p.loose = false; slices.ContainsFunc(p.fields, func(f timeField) bool { return !f.part.numeric() || f.part == inEpoch }) {
		r.digits = 0
	}
	return r, nil
}

// Read returns the microseconds of a timestamp, if the text has a zone, or else of a datetime. The kind is undefined if
// the text does not fit.
func (t *TimeReader) Read(s string) (micros int64, _ value.Kind) {
	zones := t.zones.Get().(*zoneCache)
	defer t.zones.Put(zones)
	r := timeScanner{rest: s, zones: zones}
	if t.digits > 0 && len(s) != t.digits || !r.scan(t.pattern) || r.has(inYear) && r.parts[inYear] < 1000 {
		return 0, value.Undefined
	}
	micros, err := r.wall(false)
	switch {
	case err != nil:
		return 0, value.Undefined
	case r.has(inEpoch) || r.has(inOffset) || r.zone != nil:
		return r.instant(micros), value.Timestamp
	}
	return micros, value.Datetime
}

// instant returns the instant at which the clock that was read showed a time.
func (r *timeScanner) instant(wall int64) int64 {
	switch {
	case r.has(inEpoch):
		return wall
	case r.has(inOffset):
		return wall - (r.parts[inOffset]+r.parts[inOffsetMinute]*value.MicrosPerMinute)*r.sign
	}
	return r.zone.instant(wall)
}
