package avrodoc

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/hamba/avro/v2"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// Real files have names that the specification forbids, such as those of a database's columns.
func init() { avro.SkipNameValidation = true }

var errDamaged = fault.New(fault.Invalid, "the Avro data does not fit its schema")

// A Decoder reads data of one schema. It is safe for concurrent use.
type Decoder struct{ schema avro.Schema }

// NewDecoder parses a schema, after those that define the names it refers to.
func NewDecoder(schema string, referenced ...string) (*Decoder, error) {
	var names avro.SchemaCache
	d := new(Decoder)
	for _, text := range append(referenced[:len(referenced):len(referenced)], schema) {
		var err error
		if d.schema, err = avro.ParseWithCache(text, "", &names); err != nil {
			return nil, fault.New(fault.Invalid, "the Avro schema cannot be read: %.200v", err)
		}
	}
	return d, nil
}

// Decode reads exactly one datum. The result borrows data.
func (d *Decoder) Decode(data []byte) (value.Value, error) {
	in := newInput(data)
	v := in.read(d.schema, 0)
	if in.err == nil && len(in.rest) > 0 {
		return value.Value{}, errDamaged
	}
	return v, in.err
}

// input is data being read. After an error it gives zeros.
type input struct {
	rest   []byte
	budget int // How many more values there may be. Some take no bytes, so their count needs a limit of its own.
	err    error
}

func newInput(data []byte) *input { return &input{rest: data, budget: 1<<20 + 16*len(data)} }

func (in *input) fail(err error) {
	if in.rest = nil; in.err == nil {
		in.err = err
	}
}

func (in *input) long() int64 {
	n, size := binary.Varint(in.rest)
	if size <= 0 {
		in.fail(errDamaged)
		return 0
	}
	in.rest = in.rest[size:]
	return n
}

func (in *input) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(in.rest)) {
		in.fail(errDamaged)
		return make([]byte, 16)
	}
	taken, in.rest = in.rest[:n], in.rest[n:]
	return taken
}

// choice reads an index below n.
func (in *input) choice(n int) (i int, ok bool) {
	at := in.long()
	if at < 0 || at >= int64(n) {
		in.fail(errDamaged)
	}
	return int(at), in.err == nil
}

// items calls item for each of an array or a map.
func (in *input) items(item func()) {
	for n := in.long(); n != 0; n = in.long() {
		if n < 0 {
			n = -n
			in.long() // The block's size.
		}
		for ; n > 0 && in.err == nil; n-- {
			item()
		}
	}
}

func (in *input) read(schema avro.Schema, depth int) value.Value {
	if in.budget--; in.budget < 0 {
		in.fail(errDamaged)
	} else if depth > value.MaxDepth {
		in.fail(record.ErrTooDeep)
	}
	if in.err != nil {
		return value.NewNull()
	}
	switch s := schema.(type) {
	case *avro.PrimitiveSchema:
		return in.primitive(s)
	case *avro.RefSchema:
		return in.read(s.Schema(), depth)
	case *avro.UnionSchema:
		if i, ok := in.choice(len(s.Types())); ok {
			return in.read(s.Types()[i], depth)
		}
	case *avro.EnumSchema:
		if i, ok := in.choice(len(s.Symbols())); ok {
			return value.NewString(s.Symbols()[i])
		}
	case *avro.FixedSchema:
		return fromBytes(in.take(int64(s.Size())), s)
	case *avro.ArraySchema:
		var elems []value.Value
		in.items(func() { elems = append(elems, in.read(s.Items(), depth+1)) })
		return value.NewArray(elems)
	case *avro.MapSchema:
		var members []value.Member
		in.items(func() {
			key := strings.ToValidUTF8(value.Borrow(in.take(in.long())), "\ufffd")
			members = append(members, value.Member{Key: key, Value: in.read(s.Values(), depth+1)})
		})
		return value.NewObject(members)
	case *avro.RecordSchema:
		members := make([]value.Member, len(s.Fields()))
		for i, f := range s.Fields() {
			members[i] = value.Member{Key: f.Name(), Value: in.read(f.Type(), depth+1)}
		}
		return value.NewObject(members)
	}
	return value.NewNull()
}

type annotated interface {
	avro.LogicalTypeSchema
	avro.PropertySchema
}

// logicalType also finds those that are newer than the library.
func logicalType(s annotated) avro.LogicalType {
	if l := s.Logical(); l != nil {
		return l.Type()
	}
	name, _ := s.Prop("logicalType").(string)
	return avro.LogicalType(name)
}

var clocks = map[avro.LogicalType]struct {
	kind      value.Kind
	perSecond int64
}{
	avro.TimeMillis: {value.Time, 1e3}, avro.TimeMicros: {value.Time, 1e6},
	avro.TimestampMillis: {value.Timestamp, 1e3}, avro.TimestampMicros: {value.Timestamp, 1e6}, "timestamp-nanos": {value.Timestamp, 1e9},
	avro.LocalTimestampMillis: {value.Datetime, 1e3}, avro.LocalTimestampMicros: {value.Datetime, 1e6}, "local-timestamp-nanos": {value.Datetime, 1e9},
}

func (in *input) primitive(s *avro.PrimitiveSchema) value.Value {
	switch s.Type() {
	case avro.Boolean:
		return value.NewBool(in.take(1)[0] != 0)
	case avro.Int, avro.Long:
		n, logical := in.long(), logicalType(s)
		if logical == avro.Date && n == int64(int32(n)) {
			return value.NewWord(value.Date, n)
		} else if c, ok := clocks[logical]; ok {
			return record.Micros(c.kind, n, c.perSecond)
		}
		return value.NewInt(n)
	case avro.Float:
		return value.NewFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(in.take(4)))))
	case avro.Double:
		return value.NewFloat(math.Float64frombits(binary.LittleEndian.Uint64(in.take(8))))
	case avro.String:
		return record.Text(value.Borrow(in.take(in.long())))
	case avro.Bytes:
		return fromBytes(in.take(in.long()), s)
	}
	return value.NewNull()
}

func fromBytes(b []byte, s annotated) value.Value {
	if d, ok := s.Logical().(*avro.DecimalLogicalSchema); ok {
		return record.Decimal(b, d.Scale())
	} else if logical := logicalType(s); logical == avro.Duration && len(b) == 12 {
		return record.Duration(b)
	} else if logical == avro.UUID && len(b) == 16 {
		return record.UUID(b)
	}
	return value.NewText(value.Bytes, value.Borrow(b))
}
