package debezium

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// A Datum is a decoded key or value.
type Datum struct {
	Value value.Value
	Shape *Shape // Nil if it came without a schema.
}

func (d Datum) field(name string) Datum {
	f := Datum{Value: d.Value.Field(name)}
	if d.Shape != nil {
		f.Shape = d.Shape.fields[name]
	}
	return f
}

// Typed returns the value with the types that its schema names.
func (d Datum) Typed() (value.Value, error) { return d.Shape.apply(d.Value) }

// A Shape is the part of a schema that gives values other types than their encoding does. The zero Shape changes nothing.
type Shape struct {
	convert  func(value.Value) (value.Value, error)
	fields   map[string]*Shape
	elements *Shape // Of an array, or the values of a map.
}

// NewShape reads a schema of Kafka Connect, or one that its converters wrote as Avro or JSON Schema.
func NewShape(schema value.Value) *Shape {
	if s := shapeOf(schema, map[string]*Shape{}); s != nil {
		return s
	}
	return &Shape{}
}

func text(v value.Value, keys ...string) string {
	for _, key := range keys {
		if f := v.Field(key); f.Kind() == value.String {
			return f.Text()
		}
	}
	return ""
}

// shapeOf returns nil for a schema whose values are right as they are. Avro spells a type out once, and then names it.
func shapeOf(schema value.Value, named map[string]*Shape) (s *Shape) {
	if choices := schema.Field("oneOf"); choices.Kind() == value.Array {
		schema = choices
	}
	switch schema.Kind() {
	case value.String:
		return named[schema.Text()[strings.LastIndexByte(schema.Text(), '.')+1:]]
	case value.Array: // Connect's unions are a type and null.
		for _, choice := range schema.Elems() {
			if found := shapeOf(choice, named); found != nil {
				s = found
			}
		}
		return s
	case value.Object:
	default:
		return nil
	}
	s = &Shape{convert: converter(schema), fields: map[string]*Shape{}}
	add := func(name string, schema value.Value) {
		if field := shapeOf(schema, named); field != nil {
			s.fields[name] = field
		}
	}
	if fields := schema.Field("fields"); fields.Kind() == value.Array {
		for _, f := range fields.Elems() {
			if name := text(f, "field"); name != "" {
				add(name, f)
			} else {
				add(text(f, "name"), f.Field("type"))
			}
		}
	} else if properties := schema.Field("properties"); properties.Kind() == value.Object {
		for _, m := range properties.Members() {
			add(m.Key, m.Value)
		}
	}
	for _, key := range []string{"items", "values"} {
		if elements := shapeOf(schema.Field(key), named); elements != nil {
			s.elements = elements
		}
	}
	if s.convert == nil && s.elements == nil && len(s.fields) == 0 {
		s = nil
	}
	if name := text(schema, "name"); text(schema, "type") == "record" {
		named[name[strings.LastIndexByte(name, '.')+1:]] = s
	}
	return s
}

func (s *Shape) apply(v value.Value) (_ value.Value, err error) {
	switch {
	case s == nil || v.IsNull():
	case s.convert != nil:
		return s.convert(v)
	case v.Kind() == value.Array && s.elements != nil:
		elems := slices.Clone(v.Elems())
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = s.elements.apply(elems[i])
		}
		return value.NewArray(elems), err
	case v.Kind() == value.Object && (s.elements != nil || len(s.fields) > 0):
		members := slices.Clone(v.Members())
		for i, m := range members {
			shape := s.elements
			if shape == nil {
				shape = s.fields[m.Key]
			}
			if members[i].Value, err = shape.apply(m.Value); err != nil {
				return v, fault.New(fault.Invalid, "%.80s: %v", m.Key, err)
			}
		}
		return value.NewSortedObject(members), nil
	}
	return v, nil
}

type conversion = func(value.Value) (value.Value, error)

// conversions are by logical name. Debezium counts a timestamp without a zone as if it were UTC.
var conversions = map[string]conversion{
	"org.apache.kafka.connect.data.Date":      count(value.Date, 1, 1),
	"org.apache.kafka.connect.data.Time":      count(value.Time, 1000, 1),
	"org.apache.kafka.connect.data.Timestamp": count(value.Timestamp, 1000, 1),
	"io.debezium.time.Date":                   count(value.Date, 1, 1),
	"io.debezium.time.Time":                   count(value.Time, 1000, 1),
	"io.debezium.time.MicroTime":              count(value.Time, 1, 1),
	"io.debezium.time.NanoTime":               count(value.Time, 1, 1000),
	"io.debezium.time.Timestamp":              count(value.Timestamp, 1000, 1),
	"io.debezium.time.MicroTimestamp":         count(value.Timestamp, 1, 1),
	"io.debezium.time.NanoTimestamp":          count(value.Timestamp, 1, 1000),
	"io.debezium.time.MicroDuration":          count(value.MicroInterval, 1, 1),
	"io.debezium.time.NanoDuration":           count(value.MicroInterval, 1, 1000),
	"io.debezium.time.ZonedTimestamp":         spelled(value.Timestamp),
	"io.debezium.time.IsoTimestamp":           spelled(value.Timestamp),
	"io.debezium.data.Json":                   embedded,
	"io.debezium.data.VariableScaleDecimal": func(v value.Value) (value.Value, error) {
		return decimal(v.Field("value"), v.Field("scale"))
	},
}

func converter(schema value.Value) conversion {
	name := text(schema, "connect.name", "title", "name")
	switch {
	case name == "org.apache.kafka.connect.data.Decimal":
		scale := schema.Field("parameters").Field("scale")
		if scale.IsNull() {
			scale = schema.Field("connect.parameters").Field("scale")
		}
		return func(v value.Value) (value.Value, error) { return decimal(v, scale) }
	case conversions[name] == nil && text(schema, "connect.type", "type") == "bytes":
		return binary
	}
	return conversions[name]
}

// count converts a number of units, each of which is times/per of the kind's own.
func count(kind value.Kind, times, per int64) conversion {
	return func(v value.Value) (value.Value, error) {
		if v.Kind() != value.Int { // Avro has given it a type.
			return v, nil
		}
		n, most, least := v.Word(), int64(value.MaxMicros), int64(value.MinMicros)
		if n%per < 0 {
			n -= per
		}
		if n /= per; kind == value.Date {
			most, least = most/value.MicrosPerDay, least/value.MicrosPerDay
		}
		switch {
		case n > most/times || n < least/times: // Such as PostgreSQL's infinity.
			return v, nil
		case kind == value.Time && (n < 0 || n*times >= value.MicrosPerDay): // MySQL's TIME is a length too.
			return value.NewWord(value.MicroInterval, n*times), nil
		}
		return value.NewWord(kind, n*times), nil
	}
}

func spelled(kind value.Kind) conversion {
	return func(v value.Value) (value.Value, error) {
		if typed, ok := value.TryCast(v, kind); ok && v.Kind() == value.String {
			return typed, nil
		}
		return v, nil
	}
}

// embedded reads a JSON column. One that no value can hold stays text.
func embedded(v value.Value) (value.Value, error) {
	if v.Kind() == value.String {
		if parsed, err := value.ParseJSON([]byte(v.Text())); err == nil {
			return parsed, nil
		}
	}
	return v, nil
}

func binary(v value.Value) (value.Value, error) {
	if v.Kind() != value.String {
		return v, nil
	}
	raw, err := base64.StdEncoding.DecodeString(v.Text())
	if err != nil {
		return v, fault.New(fault.Invalid, "%s is not base64", v.Brief())
	}
	return value.NewText(value.Bytes, value.Borrow(raw)), nil
}

func decimal(v, scale value.Value) (value.Value, error) {
	if v.Kind().IsNumber() { // Avro has read it, or decimal.format is NUMERIC.
		if exact, ok := value.TryCast(v, value.Decimal); ok {
			return exact, nil
		}
		return v, nil
	}
	places, err := strconv.ParseInt(string(value.AppendText(nil, scale)), 10, 16)
	if err != nil {
		return v, fault.New(fault.Invalid, "the decimal %s cannot be read, since its schema gives no scale", v.Brief())
	}
	if v, err = binary(v); err != nil {
		return v, err
	} else if v.Kind() != value.Bytes {
		return v, fault.New(fault.Invalid, "%s is not a decimal", v.Brief())
	}
	return record.Decimal([]byte(v.Text()), int(places)), nil
}

// A wrapper is the start of the messages that have one schema: {"schema": …, "payload":
type wrapper struct {
	prefix []byte
	shape  *Shape
}

// ParseJSON reads JSON, and takes it out of the wrapper that Connect's JSON converter adds. The schema there is often
// most of a message, so it is read only when it changes.
func (r *Reader) ParseJSON(data []byte) (Datum, error) {
	var known []wrapper
	if latest := r.wrappers.Load(); latest != nil {
		known = *latest
	}
	for _, w := range known {
		if rest, ok := bytes.CutPrefix(data, w.prefix); ok && bytes.HasSuffix(rest, []byte("}")) {
			if payload, err := value.ParseJSON(rest[:len(rest)-1]); err == nil {
				return Datum{payload, w.shape}, nil
			}
		}
	}
	v, err := value.ParseJSON(data)
	schema, payload := v.Field("schema"), v.Field("payload")
	if err != nil || payload.Kind() == value.Undefined || len(v.Members()) != 2 || schema.Kind() != value.Null && text(schema, "type") == "" {
		return Datum{Value: v}, err
	} else if schema.IsNull() {
		return Datum{Value: payload}, nil
	}
	d := Datum{payload, NewShape(schema)}
	if rest, ok := bytes.CutPrefix(data, []byte(`{"schema":`)); ok {
		const between, mostKnown = `,"payload":`, 8
		raw, _ := jsontext.NewDecoder(bytes.NewBuffer(rest), jsontext.AllowDuplicateNames(true)).ReadValue() // It has been parsed.
		if after, ok := bytes.CutPrefix(rest[len(raw):], []byte(between)); ok {
			known = append([]wrapper{{bytes.Clone(data[:len(data)-len(after)]), d.Shape}}, known[:min(len(known), mostKnown-1)]...)
			r.wrappers.Store(&known)
		}
	}
	return d, nil
}
