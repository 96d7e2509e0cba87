package value

import (
	"bytes"
	"fmt"
	"strings"
)

var intervalUnits = func() map[string]Value {
	units := map[string]Value{}
	for names, unit := range map[string]Value{
		"microsecond us": NewWord(MicroInterval, 1),
		"millisecond ms": NewWord(MicroInterval, 1000),
		"second sec s":   NewWord(MicroInterval, MicrosPerSecond),
		"minute min m":   NewWord(MicroInterval, MicrosPerMinute),
		"hour hr h":      NewWord(MicroInterval, MicrosPerHour),
		"day d":          NewWord(MicroInterval, MicrosPerDay),
		"week w":         NewWord(MicroInterval, 7*MicrosPerDay),
		"month mon":      NewWord(MonthInterval, 1),
		"quarter":        NewWord(MonthInterval, 3),
		"year yr y":      NewWord(MonthInterval, 12),
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// ParseInterval reads counts with units, and a clock: "1 day 2.5 hours", "-3 months", "2 days 01:30:00". The result is
// a microsecond or a month interval; no interval holds both.
func ParseInterval(s string) (Value, bool) {
	var total Dec
	kind := Undefined
	for r := (timeReader{rest: strings.ToLower(strings.TrimSpace(s))}); r.rest != ""; r.skipSpaces() {
		part, partKind := r.intervalPart()
		sum, err := total.Add(part)
		if r.failed || err != nil || kind != Undefined && kind != partKind {
			return Value{}, false
		}
		total, kind = sum, partKind
	}
	if kind == MicroInterval {
		total = total.Trunc(0)
	}
	count, ok := total.trim().int64()
	return NewWord(kind, count), ok && kind != Undefined
}

// span consumes the characters in set.
func (r *timeReader) span(set string) string {
	all := r.rest
	r.rest = strings.TrimLeft(all, set)
	return all[:len(all)-len(r.rest)]
}

func (r *timeReader) intervalPart() (Dec, Kind) {
	number := r.span("+-0123456789.")
	count, ok := ParseDecimal(number)
	var minutes int64
	unit := intervalUnits["hour"]
	if strings.HasPrefix(r.rest, ":") {
		if minutes = r.minutes(); strings.HasPrefix(number, "-") {
			minutes = -minutes
		}
	} else {
		r.skipSpaces()
		name := r.span("abcdefghijklmnopqrstuvwxyz")
		if unit = intervalUnits[name]; unit.IsNull() && len(name) > 2 {
			unit = intervalUnits[strings.TrimSuffix(name, "s")]
		}
	}
	part, err := count.Mul(DecFromInt(unit.word))
	if err == nil {
		part, err = part.Add(DecFromInt(minutes))
	}
	r.failed = r.failed || !ok || err != nil || unit.IsNull()
	return part, unit.kind
}

// appendInterval appends an interval as PostgreSQL prints it: "1 year 2 mons", "3 days 04:05:06.7".
func appendInterval(dst []byte, v Value) []byte {
	start := len(dst)
	count := func(n int64, unit string) {
		if dst = fmt.Appendf(dst, "%d %s", n, unit); n != 1 {
			dst = append(dst, 's')
		}
		dst = append(dst, ' ')
	}
	size, unit := int64(MicrosPerDay), "day"
	if v.kind == MonthInterval {
		size, unit = 12, "year"
	}
	if v.word/size != 0 {
		count(v.word/size, unit)
	}
	switch rest := v.word % size; {
	case rest == 0 && len(dst) > start:
	case v.kind == MonthInterval:
		count(rest, "mon")
	default:
		if rest < 0 {
			dst, rest = append(dst, '-'), -rest
		}
		if dst = AppendTime(dst, rest); digitsFor(rest) > 0 {
			return bytes.TrimRight(dst, "0")
		}
		return dst
	}
	return dst[:len(dst)-1]
}
