package pgwire

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/value"
)

var errBinary = errors.New("incorrect binary data format")

// decode returns the value that a client sent for a parameter or a column of COPY. It borrows raw, which is nil for null.
func (c *conn) decode(param *db.Placeholder, raw []byte, inBinary bool) (v value.Value, err error) {
	switch {
	case raw == nil:
		return value.NewNull(), nil
	case inBinary:
		v, err = c.decodeBinary(param.Type, raw)
	default:
		v, err = c.decodeText(param.Type, value.Borrow(raw))
	}
	return param.Adapt(v), err
}

func (c *conn) decodeText(t *db.PGType, text string) (value.Value, error) {
	if !utf8.ValidString(text) {
		return value.Value{}, errors.New("it is not valid UTF-8")
	}
	switch t {
	case db.PGJSON, db.PGJSONB:
		return value.ParseJSON([]byte(text))
	case db.PGUUID:
		if id, ok := value.ParseUUID(text); ok {
			return value.NewString(string(value.AppendUUID(nil, id))), nil
		}
		return value.Value{}, fmt.Errorf("%s is not a UUID", value.NewString(text).Brief())
	case db.PGNumeric:
		if d, ok := value.TryCast(value.NewString(text), value.Decimal); ok {
			return d, nil
		}
		if strings.ContainsAny(text, "0123456789") {
			return value.ParseNumber(strings.TrimSpace(text))
		}
		return value.Cast(value.NewString(text), value.Float)
	case db.PGBytea:
		if digits, ok := strings.CutPrefix(text, `\x`); ok {
			b, err := hex.DecodeString(digits)
			return value.NewText(value.Bytes, value.Borrow(b)), err
		} else if strings.Contains(text, `\`) {
			return value.Value{}, errors.New(`bytes with escapes must be written as \x and hexadecimal digits`)
		}
	case db.PGInterval:
		if v, ok := value.ParseInterval(text); ok {
			return v, nil
		}
		return value.Value{}, errInterval
	case db.PGTimestamptz:
		if wall, zoned, ok := value.ParseMoment(strings.TrimSpace(text)); ok && !zoned {
			return value.NewWord(value.Timestamp, value.ResolveWall(wall, c.session.ZoneOffset)), nil
		}
	case db.PGDate: // JDBC adds an offset.
		text, _, _ = strings.Cut(strings.TrimSpace(text), " ")
	}
	if t.Elem == nil {
		return value.Cast(value.NewString(text), t.Holds.Only())
	}
	list, ok := value.ParseBraces(text)
	if !ok {
		return list, fmt.Errorf("%s is not an array", value.NewString(text).Brief())
	}
	return list, c.decodeElements(t.Elem, list.Elems())
}

var errInterval = errors.New("an interval holds years and months, or else days and smaller units")

func (c *conn) decodeElements(t *db.PGType, elems []value.Value) (err error) {
	for i := 0; i < len(elems) && err == nil; i++ {
		if elems[i].Kind() == value.Array {
			err = c.decodeElements(t, elems[i].Elems())
		} else if !elems[i].IsNull() {
			elems[i], err = c.decodeText(t, elems[i].Text())
		}
	}
	return err
}

// signed reads a big-endian integer of up to 8 bytes.
func signed(raw []byte) (n int64) {
	for i, b := range raw {
		if n = n<<8 | int64(b); i == 0 {
			n = int64(int8(b))
		}
	}
	return n
}

func (c *conn) decodeBinary(t *db.PGType, raw []byte) (value.Value, error) {
	kind := t.Holds.Only()
	if t.Size > 0 && len(raw) != int(t.Size) && (kind != value.String || t == db.PGUUID) {
		return value.Value{}, errBinary
	}
	switch {
	case t.Elem != nil:
		return c.decodeArray(raw)
	case t == db.PGUUID:
		return value.NewString(string(value.AppendUUID(nil, [16]byte(raw)))), nil
	case t == db.PGJSONB && len(raw) > 0 && raw[0] == 1:
		return value.ParseJSON(raw[1:])
	case t == db.PGNumeric:
		return c.decodeNumeric(raw)
	case t == db.PGOid:
		return value.NewInt(int64(binary.BigEndian.Uint32(raw))), nil
	case t == db.PGInterval:
		micros, days, months := signed(raw[:8]), signed(raw[8:12]), signed(raw[12:])
		if months != 0 && micros|days == 0 {
			return value.NewWord(value.MonthInterval, months), nil
		} else if months != 0 || math.Abs(float64(micros)+float64(days)*value.MicrosPerDay) >= 1<<63 {
			return value.Value{}, errInterval
		}
		return value.NewWord(value.MicroInterval, micros+days*value.MicrosPerDay), nil
	case kind == value.Bytes:
		return value.NewText(kind, value.Borrow(raw)), nil
	case !kind.IsWord():
		return c.decodeText(t, value.Borrow(raw))
	}
	switch n := signed(raw); {
	case kind == value.Bool:
		return value.NewBool(n != 0), nil
	case kind == value.Float && len(raw) == 4:
		return value.NewFloat(float64(math.Float32frombits(uint32(n)))), nil
	case kind == value.Date && max(n, -n) >= math.MaxInt32, kind == value.Time && uint64(n) >= value.MicrosPerDay,
		(kind == value.Datetime || kind == value.Timestamp) && (n == math.MinInt64 || n > math.MaxInt64-epochMicros):
		return value.Value{}, errors.New("the date or time is out of range")
	case kind == value.Date:
		return value.NewWord(kind, n+epochDays), nil
	case kind == value.Datetime || kind == value.Timestamp:
		return value.NewWord(kind, n+epochMicros), nil
	default:
		return value.NewWord(kind, n), nil
	}
}

func (c *conn) decodeNumeric(raw []byte) (value.Value, error) {
	const widest = 100 // Digits in base 10,000: more than a float can have before or after its point.
	if len(raw) < 8 || int64(len(raw)) != 8+2*signed(raw[:2]) {
		return value.Value{}, errBinary
	}
	weight, sign, scale, digits := int(signed(raw[2:4])), binary.BigEndian.Uint16(raw[4:]), int(signed(raw[6:8])), raw[8:]
	if special := map[uint16]string{numericNaN: "NaN", numericInfinity: "Infinity", numericLeast: "-Infinity"}[sign]; special != "" {
		return c.decodeText(db.PGNumeric, special)
	}
	if weight > widest || scale < 0 || scale > 4*widest {
		return value.Value{}, errors.New("the number is out of range")
	}
	text := []byte("0")
	if sign == numericNegative {
		text = []byte("-0")
	}
	for place := max(weight, 0); place >= -(scale+3)/4; place-- {
		digit := int64(0)
		if i := 2 * (weight - place); i >= 0 && i < len(digits) {
			digit = signed(digits[i : i+2])
		}
		if digit < 0 || digit > 9999 {
			return value.Value{}, errBinary
		}
		if text = fmt.Appendf(text, "%04d", digit); place == 0 && scale > 0 {
			text = append(text, '.')
		}
	}
	return c.decodeText(db.PGNumeric, string(text[:len(text)-(4-scale%4)%4]))
}

// nextField cuts a value and its length from the front of raw. It returns nil for null.
func nextField(raw []byte) (field, rest []byte, ok bool) {
	if len(raw) < 4 {
		return nil, nil, false
	}
	switch n := signed(raw[:4]); {
	case n == -1:
		return nil, raw[4:], true
	case n < 0 || n > int64(len(raw)-4):
		return nil, nil, false
	default:
		return raw[4 : 4+n], raw[4+n:], true
	}
}

func (c *conn) decodeArray(raw []byte) (value.Value, error) {
	if len(raw) < 12 {
		return value.Value{}, errBinary
	}
	dimensions, t := signed(raw[:4]), db.PGTypeOf(binary.BigEndian.Uint32(raw[8:]))
	if dimensions == 0 {
		return value.NewArray(nil), nil
	}
	if dimensions < 0 || dimensions > 6 || t == nil || t.Elem != nil || int64(len(raw)) < 12+8*dimensions {
		return value.Value{}, errBinary
	}
	bounds, raw := raw[12:12+8*dimensions], raw[12+8*dimensions:]
	var read func(bounds []byte) (value.Value, error)
	read = func(bounds []byte) (_ value.Value, err error) {
		if len(bounds) == 0 {
			field, rest, ok := nextField(raw)
			if raw = rest; !ok {
				return value.Value{}, errBinary
			}
			return c.decode(&db.Placeholder{Type: t}, field, true)
		}
		n := signed(bounds[:4])
		if n <= 0 || n > int64(len(raw)/4) {
			return value.Value{}, errBinary
		}
		elems := make([]value.Value, n)
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = read(bounds[8:])
		}
		return value.NewArray(elems), err
	}
	return read(bounds)
}
