package dynamodb

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/stream"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

type attributes = map[string]types.AttributeValue

func (r *reader) record(op shard.Op, item attributes, meta value.Value) source.Record {
	doc, key := object(item), make([]value.Value, len(r.key))
	for i, name := range r.key {
		key[i] = doc.Field(name)
	}
	return source.Record{Op: op, ID: document.Key(key...), Doc: doc, Meta: meta}
}

func (r *reader) meta(event string, at time.Time) value.Value {
	if !r.wantsMeta() {
		return value.Value{}
	}
	return stream.Meta("dynamodb", []value.Member{
		{Key: "event", Value: value.NewString(event)}, {Key: "table", Value: value.NewString(r.Table)},
		{Key: "timestamp", Value: value.NewWord(value.Timestamp, at.UnixMicro())},
	})
}

func object(item attributes) value.Value {
	members := make([]value.Member, 0, len(item))
	for name, v := range item {
		members = append(members, value.Member{Key: name, Value: plain(v)})
	}
	return value.NewObject(members)
}

// plain takes a value out of the wrapper that names its type.
func plain(v types.AttributeValue) value.Value {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return value.NewString(v.Value)
	case *types.AttributeValueMemberN:
		return number(v.Value)
	case *types.AttributeValueMemberB:
		return binary(v.Value)
	case *types.AttributeValueMemberBOOL:
		return value.NewBool(v.Value)
	case *types.AttributeValueMemberM:
		return object(v.Value)
	case *types.AttributeValueMemberL:
		return value.NewArray(each(v.Value, plain))
	case *types.AttributeValueMemberSS:
		return set(v.Value, value.NewString)
	case *types.AttributeValueMemberNS:
		return set(v.Value, number)
	case *types.AttributeValueMemberBS:
		return set(v.Value, binary)
	}
	return value.NewNull()
}

func each[T any](list []T, convert func(T) value.Value) []value.Value {
	elems := make([]value.Value, len(list))
	for i, v := range list {
		elems[i] = convert(v)
	}
	return elems
}

// set sorts, since DynamoDB gives a set in no fixed order.
func set[T any](list []T, convert func(T) value.Value) value.Value {
	elems := each(list, convert)
	slices.SortFunc(elems, value.Compare)
	return value.NewArray(elems)
}

func binary(b []byte) value.Value { return value.NewText(value.Bytes, value.Borrow(b)) }

// number returns the first of int, float, decimal and text that keeps all of a number's digits. It may have 38, anywhere
// from 1e-130 to 1e125.
func number(text string) value.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return value.NewInt(n)
	}
	const floatDigits = 15 // That every float keeps.
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return value.NewString(text)
	} else if len(text) <= floatDigits {
		return value.NewFloat(f)
	}
	exact, ok := new(big.Rat).SetString(text)
	spells := func(text string) bool {
		r, sound := new(big.Rat).SetString(text)
		return ok && sound && r.Cmp(exact) == 0
	}
	d, fits := value.ParseDecimal(text)
	if fits = fits && spells(d.String()); (!fits || strings.ContainsAny(text, ".eE")) && spells(strconv.FormatFloat(f, 'g', -1, 64)) {
		return value.NewFloat(f)
	} else if fits {
		return value.NewDecimal(d)
	}
	return value.NewString(text)
}
