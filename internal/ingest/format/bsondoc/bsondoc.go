// Package bsondoc reads MongoDB's documents, as BSON and as Extended JSON, and gives them plain types.
package bsondoc

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// minSize is that of an empty document.
const minSize = 5

// Dump is a [record.Splitter] for documents laid end to end, as mongodump writes them.
type Dump struct {
	R      io.Reader
	number int64
}

// Next implements [record.Splitter].
func (d *Dump) Next() (record.Chunk, error) {
	chunk := &record.Frames{Decode: Decode}
	for full := false; !full; {
		var prefix [4]byte
		if _, err := io.ReadFull(d.R, prefix[:]); err == io.EOF && chunk.Size() > 0 { //nolint:errorlint // As readers return it.
			break
		} else if err != nil {
			return nil, err
		}
		d.number++
		size := int64(binary.LittleEndian.Uint32(prefix[:]))
		if size < minSize || size > document.MaxSize {
			return nil, fault.New(fault.Invalid, "the input is not BSON, or is damaged: document %d claims to have %d bytes", d.number, size)
		}
		body, err := record.ReadN(d.R, size-int64(len(prefix)))
		if err != nil {
			return nil, err
		}
		full = chunk.Add(append(prefix[:], body...), d.number)
	}
	return chunk, nil
}

// Decode reads one document. The result borrows raw.
func Decode(raw []byte) (value.Value, error) {
	return Convert(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: raw})
}

// Convert reads a value of any type. The result borrows from it.
func Convert(raw bson.RawValue) (v value.Value, err error) {
	err = fault.Guard(func() (err error) { // The library's accessors panic on a value that is too short.
		v, err = convert(raw, 0)
		return err
	})
	if err != nil && !errors.Is(err, record.ErrTooDeep) {
		return value.Value{}, fault.New(fault.Invalid, "the BSON document is damaged: %.100v", err)
	}
	return v, err
}

func object(members ...value.Member) value.Value { return value.NewObject(members) }

func member(key string, v value.Value) value.Member { return value.Member{Key: key, Value: v} }

func convert(raw bson.RawValue, depth int) (value.Value, error) {
	switch raw.Type {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		return nested(raw, depth+1)
	case bson.TypeDouble:
		return value.NewFloat(raw.Double()), nil
	case bson.TypeInt32, bson.TypeInt64:
		return value.NewInt(raw.AsInt64()), nil
	case bson.TypeBoolean:
		return value.NewBool(raw.Boolean()), nil
	case bson.TypeString:
		return record.Text(raw.StringValue()), nil
	case bson.TypeSymbol:
		return record.Text(raw.Symbol()), nil
	case bson.TypeJavaScript:
		return record.Text(raw.JavaScript()), nil
	case bson.TypeObjectID:
		return value.NewString(raw.ObjectID().Hex()), nil
	case bson.TypeDateTime:
		return record.Micros(value.Timestamp, raw.DateTime(), 1e3), nil
	case bson.TypeDecimal128:
		return decimal(raw.Decimal128()), nil
	case bson.TypeBinary:
		subtype, data := raw.Binary()
		if subtype == bson.TypeBinaryUUID && len(data) == 16 {
			return record.UUID(data), nil
		}
		return value.NewText(value.Bytes, value.Borrow(data)), nil
	case bson.TypeTimestamp:
		t, i := raw.Timestamp()
		return object(member("t", value.NewInt(int64(t))), member("i", value.NewInt(int64(i)))), nil
	case bson.TypeRegex:
		pattern, options := raw.Regex()
		return object(member("pattern", record.Text(pattern)), member("options", record.Text(options))), nil
	case bson.TypeDBPointer:
		collection, id := raw.DBPointer()
		return object(member("$ref", record.Text(collection)), member("$id", value.NewString(id.Hex()))), nil
	case bson.TypeCodeWithScope:
		code, scope := raw.CodeWithScope()
		v, err := nested(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: scope}, depth+2)
		return object(member("code", record.Text(code)), member("scope", v)), err
	case bson.TypeMinKey:
		return object(member("$minKey", value.NewInt(1))), nil
	case bson.TypeMaxKey:
		return object(member("$maxKey", value.NewInt(1))), nil
	case bson.TypeNull, bson.TypeUndefined:
		return value.NewNull(), nil
	}
	return value.Value{}, errors.New("a value has an unknown type")
}

func nested(raw bson.RawValue, depth int) (value.Value, error) {
	if depth > value.MaxDepth {
		return value.Value{}, record.ErrTooDeep
	}
	elements, err := bson.Raw(raw.Value).Elements()
	if err != nil {
		return value.Value{}, err
	}
	if raw.Type == bson.TypeArray {
		elems := make([]value.Value, len(elements))
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = convert(elements[i].Value(), depth)
		}
		return value.NewArray(elems), err
	}
	members := make([]value.Member, len(elements))
	for i := 0; i < len(members) && err == nil; i++ {
		members[i].Key = strings.ToValidUTF8(elements[i].Key(), "\ufffd")
		members[i].Value, err = convert(elements[i].Value(), depth)
	}
	return value.NewObject(members), err
}

func decimal(d bson.Decimal128) value.Value {
	n, exponent, err := d.BigInt()
	if err == nil {
		return record.Scaled(n.String(), -exponent)
	} else if d.IsNaN() {
		return value.NewFloat(math.NaN())
	}
	return value.NewFloat(math.Inf(d.IsInf()))
}
