package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const f = timeFamily
	wallParam := param{kind: value.Datetime, exact: 1 << value.Datetime, converts: 1<<value.String | 1<<value.Date}
	// A datetime or a string with no zone given keeps the wall time as written.
	part := func(name string, more ...overload) []overload {
		return append(more, loop(func(c *Call) error { return partOf(timeUnits[name])(c, column[*zone]{}) }, wallParam),
			zoned(partOf(timeUnits[name]), instantParam))
	}
	f.scalar("date", "DATE(year, month, day), DATE(x[, zone])", "A date from its parts, or that of a datetime, or of a timestamp in a zone.",
		"DAY(DATE(TIMESTAMP '2024-05-01T23:00:00Z', 'Asia/Tokyo'))", "2", part("date", fn3(makeDate))...).readsInstant(0, 2)
	f.scalar("time", "TIME(hour, minute, second[, microsecond]), TIME(x[, zone])",
		"A time from its parts, or that of a datetime, or of a timestamp in a zone.", "CAST(TIME(9, 30, 45) AS string)", `"09:30:45"`,
		part("time", fn4(makeClock).or(value.NewInt(0)), castString(value.Time), castFrom(paramFor(value.Time), value.Time))...).readsInstant(0, 2)
	whole, seconds := paramFor(value.Int), paramFor(value.Float)
	f.scalar("datetime", "DATETIME(year, month, day, hour, minute, second[, microsecond]), DATETIME(date, time), DATETIME(x[, zone])",
		"A datetime from its parts, or what a zone's clocks show at a timestamp.",
		"CAST(DATETIME(TIMESTAMP '2024-05-01T10:00:00Z', 'Europe/Paris') AS string)", `"2024-05-01T12:00:00"`,
		part("datetime", fn2(dateAndClock).exactly(),
			fnRow(makeDatetime, whole, whole, whole, whole, whole, whole, whole).or(value.NewInt(0)))...).readsInstant(0, 2)
	f.scalar("timestamp", "(x[, zone])", "The instant at which the zone's clocks show a datetime, the start of a date, or a text with no zone of its own.",
		"TIMESTAMP(DATETIME '2024-05-01 12:00:00', 'Europe/Paris')", `"2024-05-01T10:00:00.000000Z"`,
		zoned(readInstants, paramFor(value.String)), zoned(toInstants, momentParam))

	f.scalar("make_date", "(year, month, day)", "A date.", "MAKE_DATE(2024, 2, 29) = DATE '2024-02-29'", "true", fn3(makeDate))
	f.scalar("make_time", "(hour, minute, seconds)", "A time.", "CAST(MAKE_TIME(8, 15, 23.5) AS string)", `"08:15:23.500000"`,
		fn3(func(c *Call, hour, minute int64, seconds float64) (clock, error) {
			second, micro := splitSeconds(seconds)
			return makeClock(c, hour, minute, second, micro)
		}))
	fromParts := fnRow(makeDatetime, whole, whole, whole, whole, whole, seconds)
	f.scalar("make_timestamp", "(year, month, day, hour, minute, seconds)", "A datetime, which is PostgreSQL's timestamp.",
		"CAST(MAKE_TIMESTAMP(2024, 5, 1, 8, 15, 0) AS string)", `"2024-05-01T08:15:00"`, fromParts)
	f.scalar("make_timestamptz", "(year, month, day, hour, minute, seconds[, zone])", "The timestamp at which the zone's clocks show this.",
		"MAKE_TIMESTAMPTZ(2024, 5, 1, 8, 15, 0, 'Asia/Tokyo')", `"2024-04-30T23:15:00.000000Z"`,
		zoned(func(c *Call, zones column[*zone]) error {
			c.Args = c.Args[:len(fromParts.params)]
			err := fromParts.run(c)
			c.Out.Kind = value.Timestamp
			mapTimesIn(c.Out.Words, zones, (*zone).instant)
			return err
		}, fromParts.params...))
	zero := value.NewInt(0)
	f.scalar("make_interval", "([years, months, weeks, days, hours, minutes, seconds])",
		"An interval of years and months, or else of the shorter units.", "DURATION_SECONDS(MAKE_INTERVAL(0, 0, 0, 1, 2))", "93600",
		fnRow(makeInterval, whole, whole, whole, whole, whole, whole, seconds).or(zero, zero, zero, zero, zero, zero, zero))

	for _, u := range []struct {
		name, more, words string
		size              int64
		example           string
	}{{"seconds", " from_unixtime to_timestamp", "seconds", 1e6, "1"}, {"millis", "", "milliseconds", 1e3, "1000"}, {"micros", "", "microseconds", 1, "1000000"}} {
		upper := strings.ToUpper(u.name)
		f.scalar("timestamp_"+u.name+u.more, "(n)", "The timestamp n "+u.words+" after 1970 began in UTC.",
			"TIMESTAMP_"+upper+"("+u.example+")", `"1970-01-01T00:00:01.000000Z"`,
			fn1(func(_ *Call, n int64) (timestamp, error) {
				t, err := inRange(multiply(n, u.size))
				return timestamp(t), err
			}),
			fn1(func(c *Call, n float64) (timestamp, error) {
				t, err := inRange(timesFloat(c, micros(u.size), n))
				return timestamp(t), err
			}))
		f.scalar("unix_"+u.name, "(timestamp)", "The whole "+u.words+" since 1970 began in UTC.",
			"UNIX_"+upper+"(TIMESTAMP '1970-01-01T00:00:01Z')", u.example,
			pure1(func(t timestamp) int64 { return floorDiv(int64(t), u.size) })).readsInstant(0, 1)
	}
	f.scalar("to_unixtime", "(timestamp)", "The seconds since 1970 began in UTC, as a float.", "TO_UNIXTIME(TIMESTAMP '1970-01-01T00:00:01.5Z')", "1.5",
		zoned(partOf(timeUnits["epoch"]), instantParam).withoutZone()).readsInstant(0, 1)
}

func makeDate(_ *Call, year, month, day int64) (date, error) {
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > int64(value.DaysInMonth(int(year), int(month))) {
		return 0, problemf("there is no date %d-%02d-%02d", year, month, day)
	}
	return date(value.DaysFromCivil(int(year), int(month), int(day))), nil
}

func makeClock(_ *Call, hour, minute, second, micro int64) (clock, error) {
	if uint64(hour) > 23 || uint64(minute) > 59 || uint64(second) > 59 || uint64(micro) >= value.MicrosPerSecond {
		return 0, problemf("there is no time %02d:%02d:%02d.%06d", hour, minute, second, micro)
	}
	return clock(((hour*60+minute)*60+second)*value.MicrosPerSecond + micro), nil
}

// splitSeconds gives a negative second for a count that no minute has.
func splitSeconds(seconds float64) (second, micro int64) {
	if !(seconds >= 0 && seconds < math.MaxInt32) {
		return -1, 0
	}
	n := int64(math.Round(seconds * value.MicrosPerSecond))
	return n / value.MicrosPerSecond, n % value.MicrosPerSecond
}

// makeDatetime takes five ints, and then the seconds as a float or as two ints.
func makeDatetime(c *Call, parts []value.Value) (datetime, error) {
	d, err := makeDate(c, parts[0].Word(), parts[1].Word(), parts[2].Word())
	if err != nil {
		return 0, err
	}
	second, micro := parts[5].Word(), parts[len(parts)-1].Word()
	if parts[5].Kind() == value.Float {
		second, micro = splitSeconds(parts[5].Float())
	}
	t, err := makeClock(c, parts[3].Word(), parts[4].Word(), second, micro)
	return datetime(d)*value.MicrosPerDay + datetime(t), err
}

func makeInterval(c *Call, parts []value.Value) (value.Value, error) {
	short, err := timesFloat(c, value.MicrosPerSecond, parts[6].Float())
	totals := [2]int64{0, int64(short)}
	for i, size := range [...]int64{12, 1, 7 * value.MicrosPerDay, value.MicrosPerDay, value.MicrosPerHour, value.MicrosPerMinute} {
		var n int64
		if err == nil {
			n, err = multiply(parts[i].Word(), size)
		}
		if total := &totals[min(i/2, 1)]; err == nil {
			*total, err = add(*total, n)
		}
	}
	switch {
	case totals[0] == 0:
		return value.NewWord(value.MicroInterval, totals[1]), err
	case totals[1] != 0 && err == nil:
		err = problem("an interval holds years and months, or else shorter units")
	}
	return value.NewWord(value.MonthInterval, totals[0]), err
}

// readInstants reads texts, of which those that name no zone are in the given ones.
func readInstants(c *Call, zones column[*zone]) error {
	texts := arg[string](c, 0)
	return eachRow(c, func(i int) (timestamp, error) {
		t, zoned, ok := value.ParseMoment(texts.at(i))
		if !ok {
			return 0, problemf("%s is not a timestamp", brief(texts.at(i)))
		}
		if !zoned {
			t = zones.at(i).instant(t)
		}
		return timestamp(t), nil
	})
}
