package pgwire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/value"
)

// PostgreSQL counts time from 2000.
const (
	epochDays   = 10957
	epochMicros = epochDays * value.MicrosPerDay
)

// The signs of a binary numeric.
const (
	numericNegative = 0x4000
	numericNaN      = 0xc000
	numericInfinity = 0xd000
	numericLeast    = 0xf000
)

// appendText appends a value that is not null, and fits t, as PostgreSQL spells it.
func (c *conn) appendText(b []byte, t *db.PGType, v value.Value) []byte {
	if t == db.PGJSONB || t == db.PGJSON {
		return value.AppendJSON(b, v)
	}
	switch v.Kind() {
	case value.String:
		return append(b, v.Text()...)
	case value.Int:
		return strconv.AppendInt(b, v.Word(), 10)
	case value.Bool:
		return append(b, "ft"[v.Word()&1])
	case value.Bytes:
		return hex.AppendEncode(append(b, `\x`...), []byte(v.Text()))
	case value.Time:
		return value.AppendClock(b, v.Word())
	case value.Datetime:
		days, clock := value.SplitDays(v.Word())
		return value.AppendClock(append(value.AppendDate(b, days), ' '), clock)
	case value.Timestamp:
		return value.AppendZoned(b, v.Word(), c.session.ZoneOffset(v.Word()), ' ')
	case value.MonthInterval:
		return fmt.Appendf(b, "%d years %d mons", v.Word()/12, v.Word()%12)
	case value.MicroInterval:
		return appendDuration(b, v.Word())
	case value.Array:
		return c.appendBraces(b, t.Elem, v.Elems())
	case value.Float:
		if f := v.Float(); t == db.PGNumeric && !math.IsInf(f, 0) {
			return strconv.AppendFloat(b, f, 'f', -1, 64)
		}
	}
	return value.AppendText(b, v)
}

func appendDuration(b []byte, micros int64) []byte {
	days, rest := micros/value.MicrosPerDay, micros%value.MicrosPerDay
	if days != 0 {
		if b = append(strconv.AppendInt(b, days, 10), " day"...); days != 1 {
			b = append(b, 's')
		}
		if rest == 0 {
			return b
		}
		b = append(b, ' ')
	}
	if rest < 0 {
		b, rest = append(b, '-'), -rest
	}
	return value.AppendClock(b, rest)
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c *conn) appendBraces(b []byte, t *db.PGType, elems []value.Value) []byte {
	b = append(b, '{')
	for i, elem := range elems {
		if i > 0 {
			b = append(b, ',')
		}
		start := len(b)
		if elem.IsNull() {
			b = append(b, "NULL"...)
		} else if b = c.appendText(b, t, elem); len(b) == start || bytes.ContainsAny(b[start:], "{},\"\\ \t\n\r\v\f") || bytes.EqualFold(b[start:], []byte("null")) {
			text := elementEscapes.Replace(string(b[start:]))
			b = append(append(append(b[:start], '"'), text...), '"')
		}
	}
	return append(b, '}')
}

// appendBinary is appendText for the binary format.
func (c *conn) appendBinary(b []byte, t *db.PGType, v value.Value) []byte {
	order := binary.BigEndian
	switch t {
	case db.PGText, db.PGVarchar, db.PGBytea:
		return append(b, v.Text()...)
	case db.PGInt8, db.PGFloat8, db.PGTime:
		return order.AppendUint64(b, uint64(v.Word()))
	case db.PGTimestamptz, db.PGTimestamp:
		return order.AppendUint64(b, uint64(v.Word()-epochMicros))
	case db.PGBool:
		return append(b, byte(v.Word()))
	case db.PGDate:
		return order.AppendUint32(b, uint32(v.Word()-epochDays))
	case db.PGJSONB:
		return value.AppendJSON(append(b, 1), v)
	case db.PGUUID:
		id, _ := value.ParseUUID(v.Text()) // Its column has checked it.
		return append(b, id[:]...)
	case db.PGNumeric:
		var room [64]byte
		return appendNumeric(b, c.appendText(room[:0], t, v))
	case db.PGInterval:
		if v.Kind() == value.MonthInterval {
			return order.AppendUint32(append(b, make([]byte, 12)...), uint32(v.Word()))
		}
		return append(order.AppendUint32(order.AppendUint64(b, uint64(v.Word()%value.MicrosPerDay)), uint32(v.Word()/value.MicrosPerDay)), 0, 0, 0, 0)
	}
	elems := v.Elems()
	b = order.AppendUint32(order.AppendUint32(order.AppendUint32(b, uint32(min(len(elems), 1))), 1), t.Elem.OID) // It may have nulls.
	if len(elems) > 0 {
		b = order.AppendUint32(order.AppendUint32(b, uint32(len(elems))), 1)
	}
	for _, elem := range elems {
		b = c.appendField(b, t.Elem, elem, true)
	}
	return b
}

// appendNumeric appends the number that text spells without an exponent, as digits in base 10,000.
func appendNumeric(b, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	start, sign, weight := len(b), 0, (len(whole)+3)/4-1
	switch b = append(b, make([]byte, 8)...); {
	case text[0] == 'N':
		sign, whole = numericNaN, nil
	case text[0] == 'I' && negative:
		sign, whole = numericLeast, nil
	case text[0] == 'I':
		sign, whole = numericInfinity, nil
	case negative:
		sign = numericNegative
	}
	for at := -((4 - len(whole)%4) % 4); at < len(whole)+len(fraction); at += 4 {
		digit := uint16(0)
		for i := at; i < at+4; i++ {
			if digit *= 10; i >= 0 && i < len(whole) {
				digit += uint16(whole[i] - '0')
			} else if i >= len(whole) && i < len(whole)+len(fraction) {
				digit += uint16(fraction[i-len(whole)] - '0')
			}
		}
		if digit == 0 && len(b) == start+8 {
			weight--
		} else {
			b = binary.BigEndian.AppendUint16(b, digit)
		}
	}
	if len(b) == start+8 {
		weight = 0
	}
	for i, field := range [4]int{(len(b) - start - 8) / 2, weight, sign, len(fraction)} {
		binary.BigEndian.PutUint16(b[start+2*i:], uint16(field))
	}
	return b
}
