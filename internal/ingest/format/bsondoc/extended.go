package bsondoc

import (
	"regexp"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// ExtendedMark matches JSON that has one of the commonest wrappers.
var ExtendedMark = regexp.MustCompile(`[:\[]\s*\{\s*"\$(oid|date|uuid|number(Int|Long|Double|Decimal))"\s*:`)

// Extended is a [record.Splitter] that unwraps the typed values in the documents of another.
type Extended struct{ JSON record.Splitter }

// Next implements [record.Splitter].
func (e Extended) Next() (record.Chunk, error) {
	chunk, err := e.JSON.Next()
	return extendedChunk{chunk}, err
}

type extendedChunk struct{ record.Chunk }

func (c extendedChunk) Values(keep record.Keep, refuse func(record.Refusal)) error {
	return c.Chunk.Values(func(doc value.Value, line int64) error {
		doc, err := Unwrap(doc)
		if err != nil {
			return err
		}
		return keep(doc, line)
	}, refuse)
}

// Unwrap returns what [Decode] gives for the document that v spells in Extended JSON, canonical or relaxed.
func Unwrap(v value.Value) (_ value.Value, err error) {
	switch v.Kind() {
	case value.Array:
		elems := slices.Clone(v.Elems())
		for i := 0; i < len(elems) && err == nil; i++ {
			elems[i], err = Unwrap(elems[i])
		}
		return value.NewArray(elems), err
	case value.Object:
		if isWrapper(v) {
			var holder bson.Raw
			if err := bson.UnmarshalExtJSON(append(value.AppendJSON([]byte(`{"v":`), v), '}'), false, &holder); err != nil {
				return v, fault.New(fault.Invalid, "%s is not valid Extended JSON: %.100v", v.Brief(), err)
			}
			return Convert(holder.Lookup("v"))
		}
		members := slices.Clone(v.Members())
		for i := 0; i < len(members) && err == nil; i++ {
			members[i].Value, err = Unwrap(members[i].Value)
		}
		return value.NewSortedObject(members), err
	}
	return v, nil
}

func isWrapper(v value.Value) bool {
	if n := len(v.Members()); n == 0 || n > 2 {
		return false
	}
	switch v.Members()[0].Key {
	case "$oid", "$date", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid", "$timestamp",
		"$regularExpression", "$symbol", "$code", "$dbPointer", "$undefined":
		return true
	}
	return false
}
