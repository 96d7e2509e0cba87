package function

import (
	"math"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// timeUnit is a unit or a part of a date or time. Its functions change a run of wall times in place.
type timeUnit struct {
	micros, months int64 // Its length, if it has one.
	truncate       func(walls []int64)
	extract        func(walls []int64)
	kind           value.Kind // Of what extract gives.
	source         partSource
	// ofInterval extracts it from an interval, of which one argument is zero.
	ofInterval func(months, micros int64) int64
}

// julianEpoch is the Julian day of 1970-01-01.
const julianEpoch = 2440588

// partSource is what a part is read from.
type partSource uint8

const (
	fromDate partSource = iota
	fromClock
	fromInstant
	fromOffset
)

func mapTimes(times []int64, f func(int64) int64) {
	for i, t := range times {
		times[i] = f(t)
	}
}

// The days for which the results of a function of dates are kept run from 1920 into 2099.
const firstTabled, tabledDays = -18263, 1 << 16

// byDayTimes lifts a function of a date, and multiplies its results by scale. Its table is made for the first large batch.
func byDayTimes(scale int64, f func(days int64) int64) func([]int64) {
	tabled := sync.OnceValue(func() *[tabledDays]int32 {
		table := new([tabledDays]int32)
		for i := range table {
			table[i] = int32(f(firstTabled + int64(i)))
		}
		return table
	})
	return func(walls []int64) {
		if len(walls) < vector.Size/8 {
			mapTimes(walls, func(wall int64) int64 { return f(dayOfWall(wall)) * scale })
			return
		}
		table := tabled()
		for i, wall := range walls {
			if at := uint64(wall-firstTabled*value.MicrosPerDay) / value.MicrosPerDay; at < tabledDays {
				walls[i] = int64(table[at]) * scale
			} else {
				walls[i] = f(dayOfWall(wall)) * scale
			}
		}
	}
}

func byDay(f func(days int64) int64) func([]int64) { return byDayTimes(1, f) }

// byPeriod lifts a function that gives the first day of a date's week, month or the like.
func byPeriod(start func(days int64) int64) func([]int64) {
	return byDayTimes(value.MicrosPerDay, start)
}

func dayOfWall(wall int64) int64   { return floorDiv(wall, value.MicrosPerDay) }
func clockOfWall(wall int64) int64 { return wall - dayOfWall(wall)*value.MicrosPerDay }

func byCivil(f func(year, month, day int) int) func([]int64) {
	return byDay(func(days int64) int64 { return int64(f(value.CivilFromDays(days))) })
}

// isoWeekday counts from 1 for Monday.
func isoWeekday(days int64) int64 { return floorMod(days+3, 7) + 1 }

func dayOfYear(days int64) int64 {
	year, _, _ := value.CivilFromDays(days)
	return days - value.DaysFromCivil(year, 1, 1) + 1
}

// isoWeek returns a day's week and that week's year, which is the year of its Thursday.
func isoWeek(days int64) (year, week int64) {
	thursday := days + 4 - isoWeekday(days)
	y, _, _ := value.CivilFromDays(thursday)
	return int64(y), (dayOfYear(thursday) + 6) / 7
}

// isoYearStart returns the Monday of a year's first week.
func isoYearStart(year int64) int64 {
	fourth := value.DaysFromCivil(int(year), 1, 4)
	return fourth + 1 - isoWeekday(fourth)
}

// monthNumber counts months from the start of the year 0.
func monthNumber(days int64) int64 {
	year, month, _ := value.CivilFromDays(days)
	return int64(year*12 + month - 1)
}

// calendarUnit is a run of months, of which one starts in January of firstYear.
func calendarUnit(length, firstYear int64, part func(year, month, day int) int, ofInterval func(months, _ int64) int64) timeUnit {
	return timeUnit{months: length, extract: byCivil(part), ofInterval: ofInterval, truncate: byPeriod(func(days int64) int64 {
		n := monthNumber(days)
		n -= floorMod(n-12*firstYear, length)
		return value.DaysFromCivil(int(floorDiv(n, 12)), int(floorMod(n, 12))+1, 1)
	})}
}

func floatWord(f float64) int64 { return int64(math.Float64bits(f)) }

// secondsUnit is a unit that is extracted with the whole seconds and the fraction.
func secondsUnit(length int64, truncate func([]int64)) timeUnit {
	part := func(_, micros int64) int64 { return floatWord(float64(micros%value.MicrosPerMinute) / float64(length)) }
	return timeUnit{micros: length, truncate: truncate, kind: value.Float, source: fromClock, ofInterval: part,
		extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return part(0, clockOfWall(t)) }) }}
}

// The lengths are spelled out in each loop so that its divisions compile to multiplications.
var timeUnits = func() map[string]*timeUnit {
	const second, minute, hour, day = value.MicrosPerSecond, value.MicrosPerMinute, value.MicrosPerHour, value.MicrosPerDay
	units := map[string]*timeUnit{}
	for names, u := range map[string]timeUnit{
		"microsecond microseconds us": {micros: 1, source: fromClock, truncate: func([]int64) {},
			extract:    func(w []int64) { mapTimes(w, func(t int64) int64 { return floorMod(t, minute) }) },
			ofInterval: func(_, t int64) int64 { return t % minute }},
		"millisecond milliseconds ms": secondsUnit(1000,
			func(w []int64) { mapTimes(w, func(t int64) int64 { return floorDiv(t, 1000) * 1000 }) }),
		"second seconds sec s": secondsUnit(second,
			func(w []int64) { mapTimes(w, func(t int64) int64 { return floorDiv(t, second) * second }) }),
		"minute minutes min": {micros: minute, source: fromClock,
			truncate:   func(w []int64) { mapTimes(w, func(t int64) int64 { return floorDiv(t, minute) * minute }) },
			extract:    func(w []int64) { mapTimes(w, func(t int64) int64 { return floorMod(floorDiv(t, minute), 60) }) },
			ofInterval: func(_, t int64) int64 { return t / minute % 60 }},
		"hour hours h": {micros: hour, source: fromClock,
			truncate:   func(w []int64) { mapTimes(w, func(t int64) int64 { return floorDiv(t, hour) * hour }) },
			extract:    func(w []int64) { mapTimes(w, func(t int64) int64 { return floorMod(floorDiv(t, hour), 24) }) },
			ofInterval: func(_, t int64) int64 { return t / hour % 24 }},
		"day days d day_of_month dayofmonth": {micros: day,
			truncate:   func(w []int64) { mapTimes(w, func(t int64) int64 { return dayOfWall(t) * day }) },
			extract:    byCivil(func(_, _, d int) int { return d }),
			ofInterval: func(_, t int64) int64 { return t / day }},
		"week weeks w isoweek": {micros: 7 * day,
			truncate:   byPeriod(func(d int64) int64 { return d + 1 - isoWeekday(d) }),
			extract:    byDay(func(d int64) int64 { _, week := isoWeek(d); return week }),
			ofInterval: func(_, t int64) int64 { return t / (7 * day) }},
		"month months mon": calendarUnit(1, 0, func(_, m, _ int) int { return m }, func(m, _ int64) int64 { return m % 12 }),
		"quarter quarters": calendarUnit(3, 0, func(_, m, _ int) int { return (m + 2) / 3 }, func(m, _ int64) int64 { return m%12/3 + 1 }),
		"year years y":     calendarUnit(12, 0, func(y, _, _ int) int { return y }, func(m, _ int64) int64 { return m / 12 }),
		"decade decades":   calendarUnit(120, 0, func(y, _, _ int) int { return y / 10 }, func(m, _ int64) int64 { return m / 120 }),
		"century centuries": calendarUnit(1200, 1, func(y, _, _ int) int { return (y + 99) / 100 },
			func(m, _ int64) int64 { return m / 1200 }),
		"millennium millennia": calendarUnit(12000, 1, func(y, _, _ int) int { return (y + 999) / 1000 },
			func(m, _ int64) int64 { return m / 12000 }),
		"isoyear year_of_week yow": {
			truncate: byPeriod(func(d int64) int64 { year, _ := isoWeek(d); return isoYearStart(year) }),
			extract:  byDay(func(d int64) int64 { year, _ := isoWeek(d); return year })},
		"dow":                       {extract: byDay(func(d int64) int64 { return isoWeekday(d) % 7 })},
		"dayofweek":                 {extract: byDay(func(d int64) int64 { return isoWeekday(d)%7 + 1 })},
		"isodow day_of_week":        {extract: byDay(isoWeekday)},
		"doy dayofyear day_of_year": {extract: byDay(dayOfYear)},
		"julian":                    {extract: byDay(func(d int64) int64 { return d + julianEpoch })},
		"date":                      {kind: value.Date, extract: func(w []int64) { mapTimes(w, dayOfWall) }},
		"time":                      {kind: value.Time, source: fromClock, extract: func(w []int64) { mapTimes(w, clockOfWall) }},
		"datetime":                  {kind: value.Datetime, extract: func([]int64) {}},
		"epoch": {kind: value.Float, source: fromInstant,
			extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return floatWord(float64(t) / second) }) },
			ofInterval: func(m, t int64) int64 { // As in PostgreSQL, a year has 365.25 days and a month 30.
				return floatWord((float64(m/12)*365.25+float64(m%12)*30)*86400 + float64(t)/second)
			}},
		"timezone":        {source: fromOffset, extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return t / second }) }},
		"timezone_hour":   {source: fromOffset, extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return t / hour }) }},
		"timezone_minute": {source: fromOffset, extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return t / minute % 60 }) }},
	} {
		if u.kind == value.Undefined {
			u.kind = value.Int
		}
		for name := range strings.FieldsSeq(names) {
			units[name] = &u
		}
	}
	return units
}()

func timeUnitNamed(name string) (*timeUnit, error) {
	if u := timeUnits[strings.ToLower(name)]; u != nil {
		return u, nil
	}
	return nil, problemf("%s is not a unit of time: expected one such as year, month, week, day, hour, minute or second", brief(name))
}

// errUnit is what a function of a unit returns when the unit does not suit it.
const errUnit problem = "unit"

// eachUnit calls apply for each run of rows whose first arguments name one unit: nearly always the whole batch.
func (c *Call) eachUnit(kind value.Kind, apply func(u *timeUnit, from, to int) error) error {
	names := arg[string](c, 0)
	for from, to := 0, 0; from < c.N; from = to {
		if names.mask == 0 {
			to = c.N
		}
		for to < c.N && names.at(to) == names.at(from) {
			to++
		}
		u, err := remember(c, names.at(from), timeUnitNamed)
		if err == nil {
			if err = apply(u, from, to); err == errUnit { //nolint:errorlint // It is never wrapped.
				err = problemf("the unit %s cannot be used here, with a value of type %s", brief(names.at(from)), kind)
			}
		}
		for row := from; row < to && err != nil; row++ {
			if err := c.fail(row, err); err != nil {
				return err
			}
		}
	}
	return nil
}
