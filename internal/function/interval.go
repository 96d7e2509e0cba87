package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

const errTimeRange problem = "the date is outside the years 1 to 9999"

func init() {
	const f family = "Intervals"
	for _, u := range []struct {
		name string
		size int64
	}{
		{"microseconds", 1}, {"milliseconds", 1000}, {"seconds", value.MicrosPerSecond}, {"minutes", value.MicrosPerMinute},
		{"hours", value.MicrosPerHour}, {"days", value.MicrosPerDay},
	} {
		upper := strings.ToUpper(u.name)
		f.scalar(u.name, "(n)", "An interval of n "+u.name+".", upper+"(2) = 2 * "+upper+"(1)", "true",
			fn1(func(c *Call, n int64) (micros, error) { return times(c, micros(u.size), n) }),
			fn1(func(c *Call, n float64) (micros, error) { return timesFloat(c, micros(u.size), n) }))
	}
	f.scalar("months", "(n)", "An interval of n months.", "MONTHS(12) = YEARS(1)", "true",
		pure1(func(n int64) months { return months(n) }))
	f.scalar("years", "(n)", "An interval of n years.", "DURATION_MONTHS(YEARS(2))", "24",
		fn1(func(c *Call, n int64) (months, error) { return times(c, months(12), n) }))
	f.scalar("duration_micros", "(interval)", "The microseconds in an interval.", "DURATION_MICROS(SECONDS(1))", "1000000",
		pure1(func(m micros) int64 { return int64(m) }))
	f.scalar("duration_millis", "(interval)", "The whole milliseconds in an interval.", "DURATION_MILLIS(SECONDS(1.5))", "1500",
		pure1(func(m micros) int64 { return int64(m) / 1000 }))
	f.scalar("duration_seconds", "(interval)", "The whole seconds in an interval.", "DURATION_SECONDS(HOURS(1))", "3600",
		pure1(func(m micros) int64 { return int64(m) / value.MicrosPerSecond }))
	f.scalar("duration_months", "(interval)", "The months in an interval of months.", "DURATION_MONTHS(MONTHS(3))", "3",
		pure1(func(m months) int64 { return int64(m) }))
	f.scalar("parse_duration_seconds", "(s)", "Reads an interval of days or shorter units.",
		"DURATION_SECONDS(PARSE_DURATION_SECONDS('1 hour 30 minutes'))", "5400", castString(value.MicroInterval))
	f.scalar("parse_duration_months", "(s)", "Reads an interval of years and months.",
		"DURATION_MONTHS(PARSE_DURATION_MONTHS('1 year 2 months'))", "14", castString(value.MonthInterval))
}

func timeSums() []overload {
	return []overload{
		fn2(shift[timestamp]), fn2(swapped(shift[timestamp])), fn2(shiftMonths[timestamp]), fn2(swapped(shiftMonths[timestamp])),
		fn2(shift[datetime]), fn2(swapped(shift[datetime])), fn2(shiftMonths[datetime]), fn2(swapped(shiftMonths[datetime])),
		fn2(fromMidnight(shift[datetime])), fn2(swapped(fromMidnight(shift[datetime]))),
		fn2(fromMidnight(shiftMonths[datetime])), fn2(swapped(fromMidnight(shiftMonths[datetime]))),
		fn2(shiftDays).exactly(), fn2(swapped(shiftDays)).exactly(), fn2(shiftClock), fn2(swapped(shiftClock)),
		fn2(dateAndClock).exactly(), fn2(sum[micros]), fn2(sum[months]), fn2(shiftDateText("+")).exactly(),
	}
}

func timeDifferences() []overload {
	return []overload{
		fn2(elapsed[timestamp]), fn2(elapsed[datetime]), fn2(elapsed[clock]),
		pure2(func(a, b date) int64 { return int64(a - b) }),
		fn2(backward(shift[timestamp])), fn2(backward(shiftMonths[timestamp])),
		fn2(backward(shift[datetime])), fn2(backward(shiftMonths[datetime])),
		fn2(backward(fromMidnight(shift[datetime]))), fn2(backward(fromMidnight(shiftMonths[datetime]))),
		fn2(backward(shiftDays)).exactly(), fn2(backward(shiftClock)), fn2(backward(sum[micros])), fn2(backward(sum[months])),
		fn2(backward(shiftDateText("-"))).exactly(),
	}
}

func intervalProducts() []overload {
	return []overload{
		fn2(times[micros]).exactly(), fn2(swapped(times[micros])).exactly(), fn2(times[months]), fn2(swapped(times[months])),
		fn2(timesFloat).exactly(), fn2(swapped(timesFloat)).exactly(),
	}
}

func intervalQuotients() []overload {
	return []overload{
		fn2(func(_ *Call, m micros, n int64) (micros, error) {
			q, err := divide(int64(m), n)
			return micros(q), err
		}).exactly(),
		fn2(func(_ *Call, m micros, n float64) (micros, error) {
			if n == 0 {
				return 0, errDivision
			}
			return roundMicros(float64(m) / n)
		}).exactly(),
	}
}

func swapped[A, B, R any](f func(*Call, A, B) (R, error)) func(*Call, B, A) (R, error) {
	return func(c *Call, b B, a A) (R, error) { return f(c, a, b) }
}

// backward turns an addition into a subtraction.
func backward[A any, B, R ~int64](f func(*Call, A, B) (R, error)) func(*Call, A, B) (R, error) {
	return func(c *Call, a A, b B) (R, error) {
		if b == math.MinInt64 {
			return 0, errOverflow
		}
		return f(c, a, -b)
	}
}

// fromMidnight lets a function of a datetime take a date.
func fromMidnight[B any](f func(*Call, datetime, B) (datetime, error)) func(*Call, date, B) (datetime, error) {
	return func(c *Call, d date, b B) (datetime, error) { return f(c, datetime(d)*value.MicrosPerDay, b) }
}

// inRange checks a computed datetime or timestamp.
func inRange[T ~int64](t T, err error) (T, error) {
	if err != nil || t < value.MinMicros || t > value.MaxMicros {
		return 0, errTimeRange
	}
	return t, nil
}

func sum[T ~int64](_ *Call, a, b T) (T, error) { return add(a, b) }

func elapsed[T ~int64](_ *Call, a, b T) (micros, error) { return subtract(micros(a), micros(b)) }

func shift[T ~int64](_ *Call, t T, by micros) (T, error) { return inRange(add(t, T(by))) }

// shiftMonths keeps the day of the month, or takes the last day of a month that is too short.
func shiftMonths[T ~int64](_ *Call, t T, by months) (T, error) {
	days, timeOfDay := value.SplitDays(int64(t))
	year, month, day := value.CivilFromDays(days)
	total, err := add(int64(year*12+month-1), int64(by))
	if err != nil || total < 12 || total >= 10000*12 {
		return 0, errTimeRange
	}
	year, month = int(total/12), int(total%12)+1
	return T(value.DaysFromCivil(year, month, min(day, value.DaysInMonth(year, month)))*value.MicrosPerDay + timeOfDay), nil
}

func shiftDays(_ *Call, d date, n int64) (date, error) {
	days, err := add(d, date(n))
	if err == nil {
		_, err = inRange(multiply(int64(days), value.MicrosPerDay))
	}
	return days, err
}

// shiftDateText is shiftDays for a string that is a date and no more. Other strings have no such operator.
func shiftDateText(operator string) func(*Call, string, int64) (date, error) {
	mismatch := problemf("%s cannot be applied to (string, int)", operator)
	return func(c *Call, s string, n int64) (date, error) {
		days, ok := value.ParseDate(s)
		if !ok || len(s) > len("2006-01-02") {
			return 0, mismatch
		}
		return shiftDays(c, date(days), n)
	}
}

func shiftClock(_ *Call, t clock, by micros) (clock, error) {
	return clock(floorMod(int64(t)+int64(by)%value.MicrosPerDay, value.MicrosPerDay)), nil
}

func dateAndClock(_ *Call, d date, t clock) (datetime, error) {
	return datetime(d)*value.MicrosPerDay + datetime(t), nil
}

func times[T ~int64](_ *Call, interval T, n int64) (T, error) {
	product, err := multiply(int64(interval), n)
	return T(product), err
}

func timesFloat(_ *Call, interval micros, n float64) (micros, error) {
	return roundMicros(float64(interval) * n)
}

func roundMicros(f float64) (micros, error) {
	if n, ok := value.NewFloat(math.Round(f)).ExactInt(); ok {
		return micros(n), nil
	}
	return 0, problem("the interval is out of range")
}

// floorMod returns the remainder in [0, n), for a positive n.
func floorMod(x, n int64) int64 {
	r := x % n
	return r + r>>63&n
}

// floorDiv divides by a positive n, rounding down.
func floorDiv(x, n int64) int64 {
	sign := x >> 63
	return int64(uint64(x^sign)/uint64(n)) ^ sign
}
