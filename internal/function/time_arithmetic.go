package function

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// defaultOrigin is where buckets start unless told: 1970-01-01.
var defaultOrigin = value.NewWord(value.Timestamp, 0)

func init() {
	const f = timeFamily
	movable := param{kind: vector.Mixed, exact: instantKinds | 1<<value.Time}
	stride := param{kind: vector.Mixed, exact: 1<<value.MicroInterval | 1<<value.MonthInterval | 1<<value.String}
	f.scalar("date_add", "(unit, n, x[, zone])", "x moved by n units. Days and longer units follow the zone's calendar.",
		"DATE_ADD('day', 1, TIMESTAMP '2024-03-30T12:00:00+01:00', 'Europe/Berlin')", `"2024-03-31T10:00:00.000000Z"`,
		zoned(addUnits, unitParam, paramFor(value.Int), movable)).readsInstant(2, 3)
	f.scalar("date_diff", "(unit, from, to[, zone])", "The whole units that pass between two times. Days and longer units follow the zone's calendar.",
		"DATE_DIFF('month', DATE '2024-01-31', DATE '2024-03-30')", "1", zoned(countUnits, unitParam, movable, movable)).readsInstant(1, 3, 2)
	f.scalar("time_bucket date_bin", "(interval, x[, origin[, zone]])",
		"The start of the interval that holds x, on the zone's clocks. Intervals are counted from origin, or from 1970-01-01.",
		"TIME_BUCKET(MINUTES(15), TIMESTAMP '2024-05-01T10:44:00Z')", `"2024-05-01T10:30:00.000000Z"`,
		loop(func(c *Call) error { return bucketTimes(c, column[*zone]{rows: []*zone{utcZone}}) }, stride, momentParam, momentParam).or(defaultOrigin),
		zoned(bucketTimes, stride, momentParam, momentParam)).readsInstant(1, 2)
	f.scalar("age", "([to, ]from)", "The whole months between two times, as an interval. to is the start of today unless given.",
		"EXTRACT(YEAR FROM AGE(DATE '2024-05-01', DATE '1990-06-15'))", "33",
		pure2(func(to, from datetime) months { return months(monthsBetween(int64(from), int64(to))) }),
		zoned(func(c *Call, zones column[*zone]) error {
			today, from := dayOfWall(c.Now+zones.at(0).offset(c.Now))*value.MicrosPerDay, words(c.Args[0])
			return eachRow(c, func(i int) (months, error) { return months(monthsBetween(from.at(i), today)), nil })
		}, paramFor(value.Datetime)).withoutZone())
	f.scalar("last_day_of_month last_day", "(x)", "The last date of x's month.", "DAY(LAST_DAY_OF_MONTH(DATE '2024-02-10'))", "29",
		pure1(func(d date) date {
			year, month, day := value.CivilFromDays(int64(d))
			return d + date(value.DaysInMonth(year, month)-day)
		}))
}

// countsCalendar reports whether the unit's length depends on the calendar and the zone.
func (u *timeUnit) countsCalendar() bool { return u.source == fromDate }

func addUnits(c *Call, zones column[*zone]) error {
	kind, err := c.loadTimes(2)
	if err != nil {
		return err
	}
	counts, times := words(c.Args[1]), c.Out.Words
	return c.eachUnit(kind, func(u *timeUnit, from, to int) error {
		if u.micros+u.months == 0 || kind == value.Time && u.countsCalendar() || kind == value.Date && !u.countsCalendar() {
			return errUnit
		}
		for i := from; i < to; i++ {
			z := utcZone
			if kind == value.Timestamp && u.countsCalendar() {
				z = zones.at(i)
			}
			if times[i], err = u.move(kind, times[i], counts.at(i), z); err != nil {
				if err := c.fail(i, err); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (u *timeUnit) move(kind value.Kind, t, count int64, z *zone) (int64, error) {
	by, err := multiply(count, u.micros+u.months)
	switch {
	case err != nil:
	case kind == value.Time:
		return clockOfWall(t + by%value.MicrosPerDay), nil
	case u.months != 0 && by != 0:
		t, err = shiftMonths(nil, t+z.offset(t), months(by))
		t = z.instant(t)
	case by != 0:
		t, err = shift(nil, t+z.offset(t), micros(by))
		t = z.instant(t)
	}
	if kind == value.Date {
		t = dayOfWall(t)
	}
	return t, err
}

// loadAside is loadTimes into scratch memory.
func (c *Call) loadAside(i int) (times []int64, kind value.Kind, err error) {
	out := c.Out
	c.Out = &c.temp().vector
	kind, err = c.loadTimes(i)
	times, c.Out = c.Out.Words, out
	return times, kind, err
}

func countUnits(c *Call, zones column[*zone]) error {
	starts, startKind, err := c.loadAside(1)
	if err != nil {
		return err
	}
	endKind, err := c.loadTimes(2)
	if err != nil {
		return err
	}
	if (startKind == value.Time) != (endKind == value.Time) {
		return problemf("there is no difference between a %s and a %s", startKind, endKind)
	}
	c.Out.Kind = value.Int
	return c.eachUnit(endKind, func(u *timeUnit, from, to int) error {
		if u.micros+u.months == 0 || endKind == value.Time && u.countsCalendar() {
			return errUnit
		}
		starts, ends := starts[from:to], c.Out.Words[from:to]
		if u.countsCalendar() && startKind == value.Timestamp {
			toWalls(starts, zonesFrom(zones, from))
		}
		if u.countsCalendar() && endKind == value.Timestamp {
			toWalls(ends, zonesFrom(zones, from))
		}
		for i, start := range starts {
			if u.months != 0 {
				ends[i] = monthsBetween(start, ends[i]) / u.months
			} else {
				ends[i] = (ends[i] - start) / u.micros
			}
		}
		return nil
	})
}

// monthsBetween returns the most months that can be added to the earlier time without passing the later.
func monthsBetween(from, to int64) int64 {
	if to < from {
		return -monthsBetween(to, from)
	}
	n := monthNumber(dayOfWall(to)) - monthNumber(dayOfWall(from))
	reached, _ := shiftMonths(nil, from, months(n))
	return n - bit(reached > to)
}

func bucketTimes(c *Call, zones column[*zone]) error {
	origins, originKind, err := c.loadAside(2)
	if err != nil {
		return err
	}
	kind, err := c.loadTimes(1)
	if err != nil {
		return err
	}
	if kind == value.Date {
		c.Out.Kind = value.Datetime
	}
	times, strides := c.Out.Words, c.Args[0]
	local := kind == value.Timestamp && !allUTC(zones)
	if local && originKind == value.Timestamp {
		toWalls(origins, zones)
	}
	var instants []int64
	if local {
		instants, _, _ = c.loadAside(1)
		toWalls(times, zones)
	}
	var stride value.Value
	for i, t := range times {
		if i == 0 || !strides.Const {
			if stride = strides.Value(i); stride.Kind() == value.String {
				stride, _ = value.ParseInterval(stride.Text())
			}
		}
		switch n := stride.Word(); {
		case n <= 0 || stride.IsNull():
			err = problem("the width of a bucket must be a positive interval")
		case stride.Kind() == value.MicroInterval:
			times[i], err = inRange(t-floorMod(t-origins[i], n), nil)
		default:
			passed := monthNumber(dayOfWall(t)) - monthNumber(dayOfWall(origins[i]))
			passed -= floorMod(passed, n)
			if times[i], err = shiftMonths(nil, origins[i], months(passed)); err == nil && times[i] > t {
				times[i], err = shiftMonths(nil, origins[i], months(passed-n))
			}
		}
		if err != nil {
			if err := c.fail(i, err); err != nil {
				return err
			}
		} else if local {
			// Buckets shorter than a day keep apart the two passes of an hour that the clocks repeat.
			z, start := zones.at(i), instants[i]-(t-times[i])
			if stride.Kind() == value.MonthInterval || stride.Word() >= value.MicrosPerDay || z.offset(start) != t-instants[i] {
				start = z.earliest(times[i])
			}
			times[i] = start
		}
	}
	return nil
}
