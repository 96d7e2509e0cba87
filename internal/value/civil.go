package value

// Lengths of time in microseconds.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour
)

// MinMicros and MaxMicros bound the years 0001 to 9999, the datetimes and timestamps that can be read from text.
const (
	MinMicros = -719162 * MicrosPerDay
	MaxMicros = 2932897*MicrosPerDay - 1
)

// The calendar arithmetic counts from a 1 March long before any timestamp, so that it is unsigned and a leap day ends
// its year.
const (
	daysPer400Years = 146097
	shiftYears      = 400 * 1000
	shiftDays       = daysPer400Years*1000 + 719468
)

// DaysFromCivil returns the days from 1970-01-01 to a date of the Gregorian calendar. The month is from 1 to 12.
func DaysFromCivil(year, month, day int) int64 {
	y, m := uint64(year+shiftYears), uint64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	centuries := y / 100
	return int64(y*1461/4-centuries+centuries/4+(153*m-457)/5) + int64(day) - 1 - shiftDays
}

// CivilFromDays is the inverse of [DaysFromCivil].
func CivilFromDays(days int64) (year, month, day int) {
	n := 4*uint64(days+shiftDays) + 3
	centuries := n / daysPer400Years
	inCentury := uint32(n%daysPer400Years) | 3
	inYear := inCentury % 1461 / 4
	m := (5*inYear + 461) / 153
	year, month, day = int(100*centuries)+int(inCentury/1461)-shiftYears, int(m), int(inYear-(153*m-457)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// DaysInMonth returns the length of a month, counted from 1.
func DaysInMonth(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// SplitDays divides a datetime or timestamp into its date and its time of day.
func SplitDays(micros int64) (days, timeOfDay int64) {
	days, timeOfDay = micros/MicrosPerDay, micros%MicrosPerDay
	if timeOfDay < 0 {
		return days - 1, timeOfDay + MicrosPerDay
	}
	return days, timeOfDay
}

func validDate(year, month, day int) bool {
	return year >= 1 && month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= DaysInMonth(year, month))
}
