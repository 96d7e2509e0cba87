package function

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const timeFamily family = "Dates and times"

var (
	unitParam    = paramFor(value.String)
	instantParam = paramFor(value.Timestamp)
	// momentParam is a date, datetime or timestamp, which keeps its kind, or a string, which is read as a timestamp.
	momentParam = param{kind: vector.Mixed, exact: instantKinds}
	// partsParam is whatever has parts.
	partsParam = param{kind: vector.Mixed, exact: instantKinds | 1<<value.Time | 1<<value.MicroInterval | 1<<value.MonthInterval}
)

type instantArgument struct {
	function *Scalar
	position int
}

// instantArguments has the least number of arguments with which each is read as an instant.
var instantArguments = map[instantArgument]int{}

// ReadsInstant reports whether a function called with so many arguments treats a string in one of them exactly as the
// timestamp that it casts to. Text that is stored as instants can then be handed over without being printed.
func ReadsInstant(s *Scalar, arg, args int) bool {
	least, ok := instantArguments[instantArgument{s, arg}]
	return ok && args >= least
}

func (s *Scalar) readsInstant(position, least int, others ...int) {
	for _, p := range append(others, position) {
		instantArguments[instantArgument{s, p}] = least
	}
}

// zoned makes an overload whose last, optional argument is a zone.
func zoned(run func(*Call, column[*zone]) error, params ...param) overload {
	o := loop(func(c *Call) error {
		zones, err := c.zonesAt(len(params))
		if err != nil {
			return err
		}
		return run(c, zones)
	}, append(params[:len(params):len(params)], zoneParam)...)
	o.least--
	return o
}

// withoutZone forbids the zone of a zoned overload.
func (o overload) withoutZone() overload {
	o.params = o.params[:o.least]
	return o
}

func init() {
	const f = timeFamily
	f.scalar("date_trunc", "(unit, x[, zone])",
		"The start of the unit that holds x, on the zone's clocks. Weeks start on Monday. A date or string gives a timestamp.",
		"DATE_TRUNC('month', '2024-04-30T23:30:00-02:00', 'Europe/Berlin')", `"2024-04-30T22:00:00.000000Z"`,
		zoned(truncateTimes, unitParam, partsParam).withoutZone(), zoned(truncateTimes, unitParam, instantParam)).readsInstant(1, 2)
	f.scalar("extract date_part", "EXTRACT(part FROM x), DATE_PART(part, x[, zone])", "A part of a date, time or interval.",
		"EXTRACT(DOY FROM DATE '2024-03-01')", "61",
		zoned(extractParts, unitParam, partsParam).withoutZone(), zoned(extractParts, unitParam, instantParam)).readsInstant(1, 2)
	for _, p := range [][4]string{
		{"year", "year", "The year.", "2024"},
		{"quarter", "quarter", "The quarter, from 1.", "2"},
		{"month", "month", "The month, from 1.", "5"},
		{"week week_of_year", "week", "The ISO week, from 1.", "18"},
		{"year_of_week yow", "isoyear", "The year of the ISO week.", "2024"},
		{"day day_of_month", "day", "The day of the month.", "5"},
		{"day_of_week dow", "isodow", "The day of the week, from 1 for Monday to 7.", "7"},
		{"day_of_year doy", "doy", "The day of the year, from 1.", "126"},
		{"hour", "hour", "The hour, from 0 to 23.", "10"},
		{"minute", "minute", "The minute.", "20"},
		{"second", "", "The whole seconds of the minute.", "30"},
		{"millisecond", "", "The whole milliseconds of the second.", "400"},
	} {
		u, name := timeUnits[p[1]], strings.Fields(p[0])[0]
		if u == nil {
			u = wholeUnit(timeUnits[name].micros)
		}
		f.scalar(p[0], "(x[, zone])", p[2], strings.ToUpper(name)+"(TIMESTAMP '2024-05-05T10:20:30.4Z')", p[3],
			zoned(partOf(u), partsParam).withoutZone(), zoned(partOf(u), instantParam)).readsInstant(0, 1)
	}

	atZone := func(c *Call, zones column[*zone]) error {
		if kind := c.Args[0].Kind; kind == value.Datetime || kind == value.Date {
			return toInstants(c, zones)
		}
		return partOf(timeUnits["datetime"])(c, zones)
	}
	convert := zoned(atZone, momentParam)
	convert.least++
	f.scalar("at_time_zone", "x AT TIME ZONE zone",
		"The datetime that the zone's clocks show at a timestamp, or the timestamp at which they show a datetime.",
		"HOUR(TIMESTAMP '2024-05-01T10:00:00Z' AT TIME ZONE 'Asia/Tokyo')", "19", convert).readsInstant(0, 2)
	f.scalar("timezone", "(zone, x)", "x AT TIME ZONE zone.", "TIMEZONE('+02:00', DATETIME '2024-05-01 10:00:00')",
		`"2024-05-01T08:00:00.000000Z"`, loop(func(c *Call) error {
			c.Args[0], c.Args[1] = c.Args[1], c.Args[0]
			return convert.run(c)
		}, zoneParam, momentParam)).readsInstant(1, 2)

	now := func(c *Call) value.Value { return value.NewWord(value.Timestamp, c.Now) }
	f.scalar("current_timestamp now transaction_timestamp statement_timestamp", "()", "The instant at which the query started.",
		"CURRENT_TIMESTAMP > TIMESTAMP '2020-01-01T00:00:00Z'", "true", constant(now)).infallible()
	for _, p := range [][2]string{{"current_date", "date"}, {"current_time localtime", "time"}, {"current_datetime localtimestamp", "datetime"}} {
		u := timeUnits[p[1]]
		f.scalar(p[0], "([zone])", "The "+p[1]+" at which the query started.",
			"TYPEOF(CURRENT_"+strings.ToUpper(p[1])+"('Asia/Tokyo'))", `"`+p[1]+`"`,
			zoned(func(c *Call, zones column[*zone]) error {
				c.Out.Reset(u.kind, c.N)
				mapTimes(c.Out.Words, func(int64) int64 { return c.Now })
				return u.partsOf(c.Out.Words, value.Timestamp, zones)
			}))
	}
}

// wholeUnit is the count of seconds in a minute or of milliseconds in a second.
func wholeUnit(length int64) *timeUnit {
	within := min(1000*length, value.MicrosPerMinute)
	part := func(_, t int64) int64 { return t % within / length }
	return &timeUnit{kind: value.Int, source: fromClock, ofInterval: part,
		extract: func(w []int64) { mapTimes(w, func(t int64) int64 { return part(0, clockOfWall(t)) }) }}
}

// loadTimes fills c.Out's words with argument i, in microseconds unless it is months, and returns its kind. A string
// counts as a timestamp.
func (c *Call) loadTimes(i int) (value.Kind, error) {
	v := c.Args[i]
	if v.Kind == value.String {
		v = &c.temp().vector
		if err := c.cast(v, c.Args[i], value.Timestamp); err != nil {
			return 0, err
		}
		c.Args[i] = v
	}
	c.Out.Reset(v.Kind, c.N)
	if first := v.Words[0]; v.Const {
		mapTimes(c.Out.Words, func(int64) int64 { return first })
	} else {
		copy(c.Out.Words, v.Words)
	}
	if v.Kind == value.Date {
		mapTimes(c.Out.Words, func(days int64) int64 { return days * value.MicrosPerDay })
	}
	return v.Kind, nil
}

// zonesFrom drops the zones of the first rows.
func zonesFrom(zones column[*zone], row int) column[*zone] {
	return column[*zone]{zones.rows[row&zones.mask:], zones.mask}
}

func truncateTimes(c *Call, zones column[*zone]) error {
	kind, err := c.loadTimes(1)
	if err != nil {
		return err
	}
	if kind == value.Date {
		c.Out.Kind = value.Timestamp
	}
	return c.eachUnit(kind, func(u *timeUnit, from, to int) error {
		times, zones := c.Out.Words[from:to], zonesFrom(zones, from)
		switch {
		case u.truncate == nil, kind == value.Time && u.source != fromClock:
			return errUnit
		case kind == value.MicroInterval || kind == value.MonthInterval:
			return u.truncateIntervals(times, kind)
		case kind == value.Time || kind == value.Datetime || allUTC(zones):
			u.truncate(times)
		case kind == value.Timestamp && u.source == fromClock: // An hour that the clocks repeat stays two hours.
			mapTimesIn(times, zones, func(z *zone, t int64) int64 { return t - floorMod(t+z.offset(t), u.micros) })
		default:
			if kind == value.Timestamp {
				toWalls(times, zones)
			}
			u.truncate(times)
			toDayStarts(times, zones)
		}
		return nil
	})
}

func mapTimesIn(times []int64, zones column[*zone], f func(*zone, int64) int64) {
	for i, t := range times {
		times[i] = f(zones.at(i), t)
	}
}

func (u *timeUnit) truncateIntervals(intervals []int64, kind value.Kind) error {
	switch {
	case u.micros == 0 && u.months == 0:
		return errUnit
	case kind == value.MonthInterval:
		mapTimes(intervals, func(n int64) int64 { return n - n%max(u.months, 1) })
	case u.micros == 0:
		clear(intervals)
	default:
		mapTimes(intervals, func(n int64) int64 { return n - n%u.micros })
	}
	return nil
}

func extractParts(c *Call, zones column[*zone]) error {
	kind, err := c.loadTimes(1)
	if err != nil {
		return err
	}
	return c.eachUnit(kind, func(u *timeUnit, from, to int) error {
		if from == 0 {
			c.Out.Kind = u.kind
		} else if u.kind != c.Out.Kind {
			c.Out.Admit(u.kind)
			for row := from; row < to; row++ {
				c.Out.Tags[row] = u.kind
			}
		}
		return u.partsOf(c.Out.Words[from:to], kind, zonesFrom(zones, from))
	})
}

// partOf is EXTRACT of one part from the first argument.
func partOf(u *timeUnit) func(*Call, column[*zone]) error {
	return func(c *Call, zones column[*zone]) error {
		kind, err := c.loadTimes(0)
		if err != nil {
			return err
		}
		if c.Out.Kind = u.kind; u.partsOf(c.Out.Words, kind, zones) != nil {
			return problemf("a value of type %s has no such part", kind)
		}
		return nil
	}
}

// partsOf replaces times of one kind, as loadTimes gives them, by their parts.
func (u *timeUnit) partsOf(times []int64, kind value.Kind, zones column[*zone]) error {
	switch {
	case kind == value.MicroInterval && u.ofInterval != nil:
		mapTimes(times, func(n int64) int64 { return u.ofInterval(0, n) })
		return nil
	case kind == value.MonthInterval && u.ofInterval != nil:
		mapTimes(times, func(n int64) int64 { return u.ofInterval(n, 0) })
		return nil
	case kind == value.MicroInterval, kind == value.MonthInterval:
		return errUnit
	case kind == value.Time && u.source == fromDate, kind != value.Timestamp && u.source == fromOffset:
		return errUnit
	case u.source == fromOffset:
		mapTimesIn(times, zones, (*zone).offset)
	case kind == value.Timestamp && u.source != fromInstant:
		toWalls(times, zones)
	}
	u.extract(times)
	return nil
}

// toInstants gives the timestamps at which the zones' clocks show the first argument.
func toInstants(c *Call, zones column[*zone]) error {
	kind, err := c.loadTimes(0)
	if c.Out.Kind = value.Timestamp; err != nil || kind == value.Timestamp || allUTC(zones) {
		return err
	}
	if kind == value.Date {
		toDayStarts(c.Out.Words, zones)
	} else {
		mapTimesIn(c.Out.Words, zones, (*zone).instant)
	}
	return nil
}
