// Package geojsondoc reads each feature of a GeoJSON FeatureCollection as a document, however large the collection is.
package geojsondoc

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

const featuresKey = "features"

// What is wrong only within a feature is left for its own refusal.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Starts reports whether some text is the start of a FeatureCollection: it says so, or its features say that they are.
func Starts(head []byte) bool {
	in := jsontext.NewDecoder(bytes.NewBuffer(head), lenient...)
	for {
		token, err := in.ReadToken()
		if depth := in.StackDepth(); err != nil || depth == 0 {
			return false
		} else if token.Kind() != '"' {
			continue
		} else if text := token.String(); text == "FeatureCollection" && in.StackPointer() == "/type" ||
			text == "Feature" && in.StackPointer() == "/features/0/type" {
			return true
		}
	}
}

// File is a [record.Splitter] for one or more collections.
type File struct {
	text   *record.Limited
	in     *jsontext.Decoder
	number int64
	found  bool // The present object has features.
}

// New returns a File that reads r.
func New(r io.Reader) *File {
	text := record.NewLimited(r)
	return &File{text: text, in: jsontext.NewDecoder(text, lenient...)}
}

// Next implements [record.Splitter].
func (f *File) Next() (record.Chunk, error) {
	chunk := &record.Frames{Decode: value.ParseJSON, IsText: true}
	for full := false; !full; {
		feature, err := f.feature()
		if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, value.JSONError(err)
		} else if err == io.EOF && chunk.Size() > 0 { //nolint:errorlint // As readers return it.
			break
		} else if err != nil {
			return nil, err
		}
		f.number++
		full = chunk.Add(feature, f.number)
	}
	return chunk, nil
}

// feature goes into each collection and its array of features, and passes over their other members.
func (f *File) feature() (jsontext.Value, error) {
	for {
		f.text.Reset()
		depth, next := f.in.StackDepth(), f.in.PeekKind()
		if depth == 2 && next != ']' || depth == 0 && next != '{' {
			return f.in.ReadValue()
		}
		token, err := f.in.ReadToken()
		if err == nil && token.Kind() == '"' {
			if token.String() == featuresKey && f.in.PeekKind() == '[' {
				_, err = f.in.ReadToken()
				f.found = true
			} else {
				err = f.in.SkipValue()
			}
		} else if err == nil && next == '}' {
			if !f.found {
				return nil, fault.New(fault.Invalid, "an object after feature %d is not a FeatureCollection; --format json loads each object whole", f.number)
			}
			f.found = false
		}
		if err != nil {
			return nil, err
		}
	}
}
