package value

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
)

// MaxDepth is how many arrays and objects JSON may open inside one another.
const MaxDepth = 256

// WrapperKey makes a JSON object a wrapper, which spells one value of a named type:
// {"__rockset_type": "date", "value": "2018-05-26"}.
const WrapperKey = "__rockset_type"

// ParseJSON reads one JSON value strictly. Wrappers become the values they spell, numbers follow [ParseNumber], and
// the last of a repeated key wins. The result borrows nothing. Errors are [fault.Invalid].
func ParseJSON(data []byte) (Value, error) {
	r := jsonReaders.Get().(*jsonReader)
	defer jsonReaders.Put(r)
	r.source, r.elems, r.members = *bytes.NewBuffer(data), r.elems[:0], r.members[:0]
	r.in.Reset(&r.source, jsontext.AllowDuplicateNames(true))
	v, err := r.read()
	if err != nil {
		return Value{}, JSONError(err)
	}
	if end := r.in.InputOffset(); len(bytes.TrimLeft(data[end:], " \t\r\n")) > 0 {
		return Value{}, fault.New(fault.Invalid, "invalid JSON: more text follows the value that ends at byte %d", end)
	}
	return v, nil
}

// JSONError turns an error from reading JSON with jsontext into a [fault.Invalid] one.
func JSONError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.Invalid, "invalid JSON: the text ends before the value does")
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.Invalid, "invalid JSON at byte %d: %v", e.ByteOffset+1, e.Err)
	}
	return fault.New(fault.Invalid, "%v", err)
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

type jsonReader struct {
	source  bytes.Buffer
	in      jsontext.Decoder
	elems   []Value // Of the arrays still open, outermost first; members likewise.
	members []Member
}

func (r *jsonReader) read() (Value, error) {
	if r.in.PeekKind() == '0' { // As a token its text would be copied.
		text, err := r.in.ReadValue()
		if err != nil {
			return Value{}, err
		}
		return ParseNumber(Borrow(text))
	}
	token, err := r.in.ReadToken()
	if err != nil {
		return Value{}, err
	}
	if r.in.StackDepth() > MaxDepth {
		return Value{}, fault.New(fault.Invalid, "JSON is nested more than %d levels deep", MaxDepth)
	}
	switch token.Kind() {
	case 't', 'f':
		return NewBool(token.Bool()), nil
	case '"':
		return NewString(token.String()), nil
	case '[':
		return r.readArray()
	case '{':
		return r.readObject()
	}
	return NewNull(), nil
}

func (r *jsonReader) readArray() (Value, error) {
	start := len(r.elems)
	for r.in.PeekKind() != ']' {
		v, err := r.read()
		if err != nil {
			return Value{}, err
		}
		if v.kind == Undefined {
			v = NewNull()
		}
		r.elems = append(r.elems, v)
	}
	elems := append([]Value(nil), r.elems[start:]...)
	r.elems = r.elems[:start]
	_, err := r.in.ReadToken()
	return NewArray(elems), err
}

func (r *jsonReader) readObject() (Value, error) {
	start := len(r.members)
	for {
		token, err := r.in.ReadToken()
		if err != nil {
			return Value{}, err
		}
		if token.Kind() == '}' {
			break
		}
		key := token.String()
		v, err := r.read()
		if err != nil {
			return Value{}, err
		}
		r.members = append(r.members, Member{key, v})
	}
	object := NewObject(append([]Member(nil), r.members[start:]...))
	r.members = r.members[:start]
	if object.Field(WrapperKey).kind == Undefined {
		return object, nil
	}
	return Unwrap(object)
}

// Unwrap returns the value that a wrapper spells, which may borrow from it. Beside its type and "value", a wrapper may
// have "encoding", which bytes require, and "timezone", for a timestamp whose text names no zone.
func Unwrap(wrapper Value) (Value, error) {
	name, v := wrapper.Field(WrapperKey), wrapper.Field("value")
	var kind Kind
	ok := name.kind == String
	if ok {
		kind, ok = KindNamed(name.Text())
	}
	switch {
	case !ok:
		return Value{}, fault.New(fault.Invalid, "%s names an unknown type, %s", WrapperKey, name.Brief())
	case kind.IsNull():
		return NewWord(kind, 0), nil
	case v.kind == Undefined:
		return Value{}, fault.New(fault.Invalid, `an object with %s needs a "value"`, WrapperKey)
	case !wrapper.Field("format").IsNull():
		return Value{}, fault.New(fault.Invalid, `"format" is not supported with %s: write the value in ISO 8601`, WrapperKey)
	case v.kind == String && kind == Bytes:
		return unwrapBytes(v, wrapper.Field("encoding"))
	}
	if v.kind == String && (kind == Timestamp || kind == MicroInterval || kind == MonthInterval) {
		if digits, _ := cutSign(v.Text()); allDigits(digits) {
			if count, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
				v = NewInt(count)
			}
		}
	}
	if kind == Timestamp && !v.IsNull() {
		return unwrapTimestamp(v, wrapper.Field("timezone"))
	}
	return Cast(v, kind)
}

func unwrapBytes(text, encoding Value) (Value, error) {
	if encoding.kind != String || !strings.EqualFold(encoding.Text(), "base64") {
		return Value{}, fault.New(fault.Invalid, `bytes need "encoding": "base64"`)
	}
	data, err := base64.StdEncoding.DecodeString(text.Text())
	if err != nil {
		return Value{}, fault.New(fault.Invalid, "%s is not base64", text.Brief())
	}
	return NewText(Bytes, Borrow(data)), nil
}

func unwrapTimestamp(v, zoneName Value) (Value, error) {
	zone, ok := time.UTC, zoneName.IsNull()
	if zoneName.kind == String {
		zone, ok = ZoneNamed(zoneName.Text())
	}
	if !ok {
		return Value{}, fault.New(fault.Invalid, "%s is not a time zone", zoneName.Brief())
	}
	return ReadTimestamp(v, zone)
}

// ReadTimestamp returns the instant that a document means by v: a count of microseconds since the epoch, text, or a
// date or time value. Text that names no zone is in the given one.
func ReadTimestamp(v Value, zone *time.Location) (Value, error) {
	micros, ok := v.ExactInt()
	switch {
	case ok:
		ok = micros >= MinMicros && micros <= MaxMicros
	case v.kind == String:
		micros, ok = ParseTimestampIn(v.Text(), zone)
	case v.kind.IsTemporal():
		return Cast(v, Timestamp)
	}
	if !ok {
		return Value{}, fault.New(fault.Invalid,
			"%s is not a timestamp: use ISO 8601 text or microseconds since 1970, within the years 0001 to 9999", v.Brief())
	}
	return NewWord(Timestamp, micros), nil
}
