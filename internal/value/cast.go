package value

import (
	"encoding/base64"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
)

var kindsByName = func() map[string]Kind {
	byName := map[string]Kind{}
	for kind, aliases := range [Kinds]string{
		Bool:          "boolean",
		Int:           "integer,int64,bigint,smallint,tinyint,int2,int4,int8,oid",
		Float:         "double,double precision,real,float4,float8,float64",
		Decimal:       "numeric,dec",
		String:        "text,varchar,char,character,character varying,bpchar,name,uuid,inet,cidr",
		Bytes:         "binary,varbinary,bytea",
		Time:          "time without time zone",
		Datetime:      "timestamp without time zone",
		Timestamp:     "timestamptz,timestamp with time zone",
		MicroInterval: "interval",
		Array:         "vector",
	} {
		byName[kindNames[kind]] = Kind(kind)
		for alias := range strings.FieldsFuncSeq(aliases, func(r rune) bool { return r == ',' }) {
			byName[alias] = Kind(kind)
		}
	}
	return byName
}()

// KindNamed returns the kind with a name of Rockset's or PostgreSQL's, in any case. Words are parted by one space.
func KindNamed(name string) (Kind, bool) {
	kind, ok := kindsByName[strings.ToLower(name)]
	return kind, ok
}

// Cast converts v as SQL's CAST does. Null and undefined pass through. The result may borrow from v.
func Cast(v Value, to Kind) (Value, error) {
	if result, ok := TryCast(v, to); ok {
		return result, nil
	}
	if v.kind == Object && to == Geography {
		return NewGeography(v) // For its more exact message.
	}
	return Value{}, castError(v, to)
}

func castError(v Value, to Kind) error {
	return fault.New(fault.Query, "cannot cast the %s %s to %s", v.kind, v.Brief(), to)
}

// StaticCast converts v without reading or printing text: between numbers, and to bool, where zero and whatever is
// empty are false.
func StaticCast(v Value, to Kind) (Value, error) {
	switch {
	case v.IsNull() || v.kind == to:
		return v, nil
	case to == Bool && !v.kind.IsNumber():
		return NewBool(v.word != 0 || v.kind.IsTemporal()), nil
	case v.kind == String || to == String:
		return Value{}, castError(v, to)
	}
	return Cast(v, to)
}

// TryCast is [Cast] without the cost of an error.
func TryCast(v Value, to Kind) (Value, bool) {
	switch {
	case v.IsNull() || v.kind == to:
		return v, true
	case v.kind == Bytes && to == String:
		return NewString(v.Text()), utf8.ValidString(v.Text())
	case to == String:
		return NewString(Borrow(AppendText(nil, v))), true
	case v.kind == String:
		return castString(v.Text(), to)
	case v.kind.IsNumber():
		return castNumber(v, to)
	case v.kind == Bool || v.kind == MicroInterval || v.kind == MonthInterval:
		if to.IsNumber() {
			return castNumber(NewInt(v.word), to)
		}
	case v.kind == Date && (to == Datetime || to == Timestamp):
		return NewWord(to, v.word*MicrosPerDay), max(v.word, -v.word) <= math.MaxInt64/MicrosPerDay
	case v.kind == Datetime || v.kind == Timestamp:
		switch days, micros := SplitDays(v.word); to {
		case Date:
			return NewWord(to, days), true
		case Time:
			return NewWord(to, micros), true
		case Datetime, Timestamp:
			return NewWord(to, v.word), true
		}
	case v.kind == Object && to == Geography:
		result, err := NewGeography(v)
		return result, err == nil
	case v.kind == Geography && to == Object:
		return castString(v.Text(), to)
	}
	return Value{}, false
}

func castNumber(v Value, to Kind) (Value, bool) {
	switch to {
	case Bool:
		i, exact := v.ExactInt()
		return NewBool(!exact || i != 0), true
	case Int, MicroInterval, MonthInterval:
		i, ok := wholeNumber(v).ExactInt()
		return NewWord(to, i), ok
	case Float:
		f, ok := v.AsFloat()
		return NewFloat(f), ok
	case Decimal:
		d, ok := v.AsDec()
		return NewDecimal(d), ok
	case U256:
		if r := wholeNumber(v).rat(); r != nil {
			return U256FromBig(new(big.Int).Quo(r.Num(), r.Denom()))
		}
	}
	return Value{}, false
}

// wholeNumber truncates a float, as Rockset does, and rounds a decimal, as PostgreSQL does.
func wholeNumber(v Value) Value {
	switch v.kind {
	case Float:
		return NewFloat(math.Trunc(v.Float()))
	case Decimal:
		d, _ := v.Dec().Round(0) // Dropping a digit leaves room for the carry.
		return NewDecimal(d)
	}
	return v
}

func castString(text string, to Kind) (Value, bool) {
	switch s := strings.TrimSpace(text); to {
	case Bytes:
		return NewText(Bytes, text), true
	case Bool:
		switch strings.ToLower(s) {
		case "true", "t", "yes", "y", "on", "1":
			return NewBool(true), true
		case "false", "f", "no", "n", "off", "0":
			return NewBool(false), true
		}
	case Int:
		i, err := strconv.ParseInt(s, 10, 64)
		return NewInt(i), err == nil
	case Float:
		f, err := strconv.ParseFloat(s, 64)
		return NewFloat(f), err == nil && !strings.ContainsAny(s, "xX_")
	case Decimal:
		d, ok := ParseDecimal(s)
		return NewDecimal(d), ok
	case U256:
		return ParseU256(s)
	case Date, Time, Datetime, Timestamp:
		w, ok := ParseTemporal(s, to)
		return NewWord(to, w), ok
	case MicroInterval, MonthInterval:
		v, ok := ParseInterval(s)
		return v, ok && v.kind == to
	case Geography:
		v, err := ParseGeography(s)
		return v, err == nil
	case Array, Object:
		if v, err := ParseJSON(borrowBytes(s)); err == nil && (v.kind == to || v.kind == Object) {
			if cast, ok := TryCast(v, to); ok {
				return cast, true
			}
		}
		if to == Array {
			return ParseBraces(s)
		}
	}
	return Value{}, false
}

// AppendText appends what a cast to string gives, except that bytes are written in base64. Arrays and objects are
// written as JSON.
func AppendText(dst []byte, v Value) []byte {
	switch v.kind {
	case Undefined, Null:
		return append(dst, v.kind.String()...)
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int:
		return strconv.AppendInt(dst, v.word, 10)
	case Float:
		return appendFloat(dst, v.Float(), 1e-4, 1e15)
	case Decimal:
		return v.Dec().Append(dst)
	case U256:
		return v.Big().Append(dst, 10)
	case String, Geography:
		return append(dst, v.Text()...)
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, borrowBytes(v.Text()))
	case Date:
		return AppendDate(dst, v.word)
	case Time:
		return AppendTime(dst, v.word)
	case Datetime:
		return AppendDatetime(dst, v.word)
	case Timestamp:
		return AppendTimestamp(dst, v.word)
	case MicroInterval, MonthInterval:
		return appendInterval(dst, v)
	}
	return AppendJSON(dst, v)
}

// appendFloat appends the fewest digits that read back as f, with an exponent if its size is outside [low, high).
func appendFloat(dst []byte, f, low, high float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && size < low || size >= high:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// String spells v for messages and tests: as JSON where that has a plain form for the kind, else as text.
func (v Value) String() string {
	if v.kind == String || v.kind == Float && isFinite(v.Float()) {
		return Borrow(AppendJSON(nil, v))
	}
	return Borrow(AppendText(nil, v))
}

// Brief is [Value.String] cut to a length that suits a message.
func (v Value) Brief() string {
	if v.kind == String || v.kind == Bytes {
		v.word = min(v.word, 2*briefLen)
	}
	return shorten(v.String())
}

const briefLen = 64

func shorten(s string) string {
	if len(s) <= briefLen {
		return s
	}
	return strings.ToValidUTF8(s[:briefLen], "") + "…"
}
