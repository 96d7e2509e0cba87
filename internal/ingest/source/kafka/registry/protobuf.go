package registry

import (
	"context"
	"errors"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// builtIn declares what schemas import without naming it as a reference, since Confluent's registry has it built in.
var builtIn = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"google/type/date.proto": `syntax = "proto3"; package google.type;
		message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
	"google/type/timeofday.proto": `syntax = "proto3"; package google.type;
		message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`,
	"google/type/money.proto": `syntax = "proto3"; package google.type;
		message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/latlng.proto": `syntax = "proto3"; package google.type;
		message LatLng { double latitude = 1; double longitude = 2; }`,
}

// compileProtobuf returns the decoder for a schema. Each message starts with the path to its type in the schema.
func compileProtobuf(ctx context.Context, text string, imports map[string]string) (func(header, data []byte) (value.Value, error), error) {
	const name = "<schema>"
	sources := maps.Clone(builtIn)
	maps.Copy(sources, imports)
	sources[name] = text
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}).Compile(ctx, name)
	if err != nil {
		return nil, err
	}
	return func(header, data []byte) (_ value.Value, err error) {
		var path []int
		if len(header) > 0 {
			path, _, err = new(sr.ConfluentHeader).DecodeIndex(header, value.MaxDepth)
		} else {
			path, data, err = new(sr.ConfluentHeader).DecodeIndex(data, value.MaxDepth)
		}
		if err != nil {
			return value.Value{}, err
		}
		var kind protoreflect.MessageDescriptor
		for among := files[0].Messages(); len(path) > 0; among, path = kind.Messages(), path[1:] {
			if path[0] < 0 || path[0] >= among.Len() {
				return value.Value{}, errors.New("it names a message type that is not there")
			}
			kind = among.Get(path[0])
		}
		m := dynamicpb.NewMessage(kind)
		if err := (proto.UnmarshalOptions{RecursionLimit: value.MaxDepth, DiscardUnknown: true}).Unmarshal(data, m); err != nil {
			return value.Value{}, err
		}
		return messageValue(m), nil
	}, nil
}

// messageValue has a member for each field, but for one that can be absent and is.
func messageValue(m protoreflect.Message) value.Value {
	fields := m.Descriptor().Fields()
	members := make([]value.Member, 0, fields.Len())
	for i := range fields.Len() {
		if f := fields.Get(i); !f.HasPresence() || m.Has(f) {
			members = append(members, value.Member{Key: string(f.Name()), Value: fieldValue(f, m.Get(f))})
		}
	}
	return wellKnown(string(m.Descriptor().FullName()), value.NewObject(members))
}

func fieldValue(f protoreflect.FieldDescriptor, v protoreflect.Value) value.Value {
	switch {
	case f.IsMap():
		members := make([]value.Member, 0, v.Map().Len())
		for key, v := range v.Map().Range {
			members = append(members, value.Member{Key: strings.ToValidUTF8(key.String(), "\uFFFD"), Value: singleValue(f.MapValue(), v)})
		}
		return value.NewObject(members)
	case f.IsList():
		elems := make([]value.Value, v.List().Len())
		for i := range elems {
			elems[i] = singleValue(f, v.List().Get(i))
		}
		return value.NewArray(elems)
	}
	return singleValue(f, v)
}

func singleValue(f protoreflect.FieldDescriptor, v protoreflect.Value) value.Value {
	switch f.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return messageValue(v.Message())
	case protoreflect.BoolKind:
		return value.NewBool(v.Bool())
	case protoreflect.StringKind:
		return record.Text(v.String()) // proto2 allows any bytes.
	case protoreflect.BytesKind:
		return value.NewText(value.Bytes, value.Borrow(v.Bytes()))
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return value.NewFloat(v.Float())
	case protoreflect.EnumKind:
		if f.Enum().FullName() == "google.protobuf.NullValue" {
			return value.NewNull()
		} else if named := f.Enum().Values().ByNumber(v.Enum()); named != nil {
			return value.NewString(string(named.Name()))
		}
		return value.NewInt(int64(v.Enum()))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if v.Uint() > math.MaxInt64 {
			wide, _ := value.ParseNumber(strconv.FormatUint(v.Uint(), 10)) // Twenty digits fit.
			return wide
		}
		return value.NewInt(int64(v.Uint()))
	}
	return value.NewInt(v.Int())
}

// wellKnown returns the value that a message of a standard type stands for. Any other, or one out of range, stays an object.
func wellKnown(name string, v value.Value) value.Value {
	within := func(field string, least, most int64) bool {
		n := v.Field(field)
		return n.Kind() == value.Int && least <= n.Word() && n.Word() <= most
	}
	get := func(field string) int64 { return v.Field(field).Word() }
	switch name {
	case "google.protobuf.Timestamp", "google.protobuf.Duration":
		kind, least := value.Timestamp, int64(value.MinMicros/value.MicrosPerSecond)
		if name == "google.protobuf.Duration" {
			kind, least = value.MicroInterval, -value.MaxMicros/value.MicrosPerSecond
		}
		if within("seconds", least, value.MaxMicros/value.MicrosPerSecond) && within("nanos", 1-1e9, 1e9-1) {
			return value.NewWord(kind, get("seconds")*value.MicrosPerSecond+get("nanos")/1000)
		}
	case "google.type.Date":
		if within("year", 1, 9999) && within("month", 1, 12) && within("day", 1, int64(value.DaysInMonth(int(get("year")), int(get("month"))))) {
			return value.NewWord(value.Date, value.DaysFromCivil(int(get("year")), int(get("month")), int(get("day"))))
		}
	case "google.type.TimeOfDay":
		if within("hours", 0, 23) && within("minutes", 0, 59) && within("seconds", 0, 59) && within("nanos", 0, 1e9-1) {
			return value.NewWord(value.Time, ((get("hours")*60+get("minutes"))*60+get("seconds"))*value.MicrosPerSecond+get("nanos")/1000)
		}
	case "confluent.type.Decimal":
		if digits := v.Field("value"); digits.Kind() == value.Bytes && within("scale", math.MinInt16, math.MaxInt16) {
			return record.Decimal([]byte(digits.Text()), int(get("scale")))
		}
	case "google.protobuf.Struct", "google.protobuf.ListValue", "google.protobuf.Value", "google.protobuf.BoolValue",
		"google.protobuf.StringValue", "google.protobuf.BytesValue", "google.protobuf.FloatValue", "google.protobuf.DoubleValue",
		"google.protobuf.Int32Value", "google.protobuf.Int64Value", "google.protobuf.UInt32Value", "google.protobuf.UInt64Value":
		if len(v.Members()) == 0 {
			return value.NewNull()
		}
		return v.Members()[0].Value
	}
	return v
}
