package value

import (
	"encoding/binary"
	"strconv"
)

// TimeLayout is how an ISO date and time was spelled: its separator, the digits of its fraction and its offset. It is
// never zero. Layouts are stored in files and must not change.
type TimeLayout uint32

const (
	layoutDigits      TimeLayout = 0xf // The number of fraction digits.
	layoutValid       TimeLayout = 1 << 4
	layoutSpace       TimeLayout = 1 << 5
	layoutZulu        TimeLayout = 1 << 6
	layoutEast        TimeLayout = 1 << 7
	layoutWest        TimeLayout = 1 << 8
	layoutOffsetShift            = 9 // The rest is the offset's size in minutes.
)

const isoLen = len("2006-01-02T15:04:05")

// fractionUnit is the microseconds that the last of so many fraction digits stands for.
var fractionUnit = [7]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// offset returns how far the layout's clock is ahead of UTC, in microseconds.
func (l TimeLayout) offset() int64 {
	micros := int64(l>>layoutOffsetShift) * MicrosPerMinute
	if l&layoutWest != 0 {
		return -micros
	}
	return micros
}

func littleEndian(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }

// digitPairs matches eight bytes against a template, in which '0' is any digit and marks has 0xff for every other
// byte. Byte i of the result is the number that bytes i and i+1 spell.
func digitPairs(s, template string, marks uint64) (pairs uint64, ok bool) {
	x := littleEndian(s) ^ littleEndian(template)
	return x*10 + x>>8, (x|(x+0x0606060606060606))&(0xf0f0f0f0f0f0f0f0)|x&marks == 0
}

// ParseTimeText reads an ISO date and time that [AppendTimeText] prints back identically: it has seconds, up to nine
// fraction digits with nothing below a microsecond, and then Z, ±hh:mm or nothing. The result is the instant that a
// cast to timestamp gives. Among texts of one layout, the order of the text is the order of the instants.
func ParseTimeText(s string) (micros int64, layout TimeLayout, ok bool) {
	if len(s) < isoLen {
		return 0, 0, false
	}
	date, dateOK := digitPairs(s, "0000-00-", 0xff0000ff00000000)
	clock, clockOK := digitPairs(s[11:], "00:00:00", 0x0000ff0000ff0000)
	if !dateOK || !clockOK || s[8]-'0' > 9 || s[9]-'0' > 9 {
		return 0, 0, false
	}
	year, month, day := int(date&0xff)*100+int(date>>16&0xff), int(date>>40&0xff), int(s[8]-'0')*10+int(s[9]-'0')
	hour, minute, second := int64(clock&0xff), int64(clock>>24&0xff), int64(clock>>48&0xff)
	if !validDate(year, month, day) || hour > 23 || minute > 59 || second > 59 {
		return 0, 0, false
	}
	micros = (DaysFromCivil(year, month, day)*86400 + hour*3600 + minute*60 + second) * MicrosPerSecond
	layout = layoutValid
	if s[10] == ' ' {
		layout |= layoutSpace
	} else if s[10] != 'T' {
		return 0, 0, false
	}
	s = s[isoLen:]
	if s != "" && s[0] == '.' {
		n, fraction := 0, int64(0)
		for s = s[1:]; n < min(len(s), 6) && s[n]-'0' <= 9; n++ {
			fraction = fraction*10 + int64(s[n]-'0')
		}
		if n == 0 {
			return 0, 0, false
		}
		micros += fraction * fractionUnit[n]
		for n < min(len(s), 9) && s[n] == '0' {
			n++
		}
		layout, s = layout|TimeLayout(n), s[n:]
	}
	switch {
	case s == "Z":
		return micros, layout | layoutZulu, true
	case s == "":
		return micros, layout, true
	case len(s) != len("+00:00") || s[3] != ':' || s[1]-'0' > 2 || s[2]-'0' > 9 || s[4]-'0' > 5 || s[5]-'0' > 9:
		return 0, 0, false
	case s[0] == '+':
		layout |= layoutEast
	case s[0] == '-':
		layout |= layoutWest
	default:
		return 0, 0, false
	}
	minutes := TimeLayout((s[1]-'0')*10+s[2]-'0')*60 + TimeLayout((s[4]-'0')*10+s[5]-'0')
	layout |= minutes << layoutOffsetShift
	return micros - layout.offset(), layout, minutes < 24*60
}

// AppendTimeText appends the text that [ParseTimeText] read.
func AppendTimeText(dst []byte, micros int64, layout TimeLayout) []byte {
	days, clock := SplitDays(micros + layout.offset())
	separator := byte('T')
	if layout&layoutSpace != 0 {
		separator = ' '
	}
	dst = appendClock(append(AppendDate(dst, days), separator), uint64(clock), int(layout&layoutDigits))
	switch {
	case layout&layoutZulu != 0:
		return append(dst, 'Z')
	case layout&layoutEast != 0:
		dst = append(dst, '+')
	case layout&layoutWest != 0:
		dst = append(dst, '-')
	default:
		return dst
	}
	minutes := uint32(layout >> layoutOffsetShift)
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(twoDigits(minutes/60))), ':')
	return binary.LittleEndian.AppendUint16(dst, uint16(twoDigits(minutes%60)))
}

var digitTable = func() (table [128]uint16) {
	for n := range uint16(100) {
		table[n] = '0' + n/10 | ('0'+n%10)<<8
	}
	return table
}()

// twoDigits returns the two characters of a number below 100, in little-endian order.
func twoDigits(n uint32) uint64 { return uint64(digitTable[n&127]) }

// AppendDate appends YYYY-MM-DD.
func AppendDate(dst []byte, days int64) []byte {
	year, month, day := CivilFromDays(days)
	if year < 0 {
		dst, year = append(dst, '-'), -year
	}
	if year > 9999 {
		dst, year = strconv.AppendInt(dst, int64(year/10000), 10), year%10000
	}
	y := uint32(year)
	dst = binary.LittleEndian.AppendUint64(dst, twoDigits(y/100)|twoDigits(y%100)<<16|'-'<<32|twoDigits(uint32(month))<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, uint16(twoDigits(uint32(day))))
}

// appendClock appends HH:MM:SS and that many digits of the fraction.
func appendClock(dst []byte, micros uint64, digits int) []byte {
	s, f := uint32(micros/MicrosPerSecond), uint32(micros%MicrosPerSecond)
	dst = binary.LittleEndian.AppendUint64(dst, twoDigits(s/3600)|':'<<16|twoDigits(s/60%60)<<24|':'<<40|twoDigits(s%60)<<48)
	if digits == 0 {
		return dst
	}
	text := '.' | twoDigits(f/10000)<<8 | twoDigits(f/100%100)<<24 | twoDigits(f%100)<<40 | '0'<<56
	if digits >= 7 {
		return append(binary.LittleEndian.AppendUint64(dst, text), "00000000"[:digits-7]...)
	}
	for range digits + 1 {
		dst, text = append(dst, byte(text)), text>>8
	}
	return dst
}

// digitsFor returns the fraction digits that a time or datetime prints with.
func digitsFor(micros int64) int {
	if micros%MicrosPerSecond == 0 {
		return 0
	}
	return 6
}

// AppendTime appends HH:MM:SS, and six digits of fraction unless it is zero.
func AppendTime(dst []byte, micros int64) []byte {
	return appendClock(dst, uint64(micros), digitsFor(micros))
}

// AppendDatetime appends YYYY-MM-DDTHH:MM:SS, and six digits of fraction unless it is zero.
func AppendDatetime(dst []byte, micros int64) []byte {
	return AppendTimeText(dst, micros, TimeLayout(digitsFor(micros)))
}

// AppendTimestamp appends YYYY-MM-DDTHH:MM:SS.ffffffZ.
func AppendTimestamp(dst []byte, micros int64) []byte {
	return AppendTimeText(dst, micros, layoutZulu|6)
}

// AppendZoned appends an instant as the time on clocks that are offset ahead of UTC, and that offset, as PostgreSQL
// does: 2024-05-01 12:00:00.5+02. separator stands between the date and the time.
func AppendZoned(dst []byte, micros, offset int64, separator byte) []byte {
	days, timeOfDay := SplitDays(micros + offset)
	dst = AppendClock(append(AppendDate(dst, days), separator), timeOfDay)
	sign, seconds := byte('+'), offset/1e6
	if offset < 0 {
		sign, seconds = '-', -seconds
	}
	for unit := int64(3600); sign != ':' || seconds > 0; sign, seconds, unit = ':', seconds%unit, unit/60 {
		dst = append(dst, sign, '0'+byte(seconds/unit/10), '0'+byte(seconds/unit%10))
	}
	return dst
}

// AppendClock appends a time of day with no more digits after the point than it needs.
func AppendClock(dst []byte, micros int64) []byte {
	s := uint32(micros / 1e6)
	h, m := s/3600, s/60%60
	dst = append(dst, '0'+byte(h/10), '0'+byte(h%10), ':', '0'+byte(m/10), '0'+byte(m%10), ':', '0'+byte(s%60/10), '0'+byte(s%10))
	if rest := uint32(micros % 1e6); rest > 0 {
		dst = append(dst, '.')
		for ; rest > 0; rest = rest % 1e5 * 10 {
			dst = append(dst, '0'+byte(rest/1e5))
		}
	}
	return dst
}
