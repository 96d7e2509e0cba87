// Package xmldoc reads elements of an XML file as documents.
//
// Attributes and children become fields, under their local names, and a name that repeats becomes an array. XML has no
// types, so every value is text. Entities that the file defines are never expanded, and nothing outside it is read.
package xmldoc

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/html/charset"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/value"
)

// File is a [record.Splitter].
type File struct {
	text *record.Limited
	in   *xml.Decoder
	opts record.Options

	depth     int // Of the elements open around the documents.
	rootDepth int // The depth within the root, or zero outside it.
	found     bool
}

// New returns a File that reads r. If that is not known to be UTF-8, it is in the encoding that it declares.
func New(r io.Reader, isUTF8 bool, opts record.Options) *File {
	f := &File{text: record.NewLimited(r), opts: opts}
	f.opts.ValueTag = cmp.Or(opts.ValueTag, "value")
	f.in = xml.NewDecoder(f.text)
	f.in.Entity, f.in.CharsetReader = xml.HTMLEntity, charset.NewReaderLabel
	if isUTF8 {
		f.in.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	}
	return f
}

// Next implements [record.Splitter].
func (f *File) Next() (record.Chunk, error) {
	c, start := new(chunk), f.in.InputOffset()
	for c.size < record.ChunkSize {
		doc, line, err := f.document()
		if atEnd := err == io.EOF; atEnd && len(c.docs) > 0 { //nolint:errorlint // As readers return it.
			break
		} else if atEnd && !f.found && f.opts.DocTag+f.opts.RootTag != "" {
			return nil, fault.New(fault.Invalid, "no element matches the options doc_tag and root_tag")
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, fault.New(fault.Invalid, "invalid XML on line %d: %.200s", syntax.Line, syntax.Msg)
		} else if err != nil {
			return nil, err
		}
		c.docs, c.lines, c.size, f.found = append(c.docs, doc), append(c.lines, int64(line)), int(f.in.InputOffset()-start), true
	}
	return c, nil
}

func (f *File) document() (doc value.Value, line int, err error) {
	for {
		f.text.Reset()
		line, _ = f.in.InputPos()
		token, err := f.in.Token()
		if err != nil {
			return doc, 0, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			inRoot := f.rootDepth > 0
			if f.opts.DocTag == "" && inRoot || t.Name.Local == f.opts.DocTag && (inRoot || f.opts.RootTag == "") {
				if doc, err = f.element(t, 1); doc.Kind() != value.Object {
					doc = value.NewSortedObject([]value.Member{{Key: f.opts.ValueTag, Value: doc}})
				}
				return doc, line, err
			} else if f.depth++; f.depth > value.MaxDepth {
				return doc, 0, record.ErrTooDeep
			} else if !inRoot && (f.opts.RootTag == "" || t.Name.Local == f.opts.RootTag) {
				f.rootDepth = f.depth
			}
		case xml.EndElement:
			if f.depth--; f.depth < f.rootDepth {
				f.rootDepth = 0
			}
		}
	}
}

// element reads the rest of an element: its text if that is all it has, and else an object.
func (f *File) element(start xml.StartElement, depth int) (value.Value, error) {
	if depth > value.MaxDepth/2 { // Each may be in an array.
		return value.Value{}, record.ErrTooDeep
	}
	var members []value.Member
	for _, a := range start.Attr {
		if a.Name.Local == "nil" && a.Value == "true" && a.Name.Space != "" {
			return value.NewNull(), f.in.Skip()
		} else if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" {
			members = append(members, value.Member{Key: f.opts.AttributePrefix + a.Name.Local, Value: value.NewString(a.Value)})
		}
	}
	for text := []byte(nil); ; {
		token, err := f.in.Token()
		if err != nil {
			return value.Value{}, err
		}
		switch t := token.(type) {
		case xml.CharData:
			text = append(text, t...)
		case xml.StartElement:
			child, err := f.element(t, depth+1)
			if err != nil {
				return child, err
			}
			members = append(members, value.Member{Key: t.Name.Local, Value: child})
		case xml.EndElement:
			if members == nil {
				return value.NewString(value.Borrow(text)), nil
			} else if own := strings.TrimSpace(value.Borrow(text)); own != "" {
				members = append(members, value.Member{Key: f.opts.ValueTag, Value: value.NewString(own)})
			}
			return gathered(members), nil
		}
	}
}

// gathered returns an object in which a key that repeats has an array of its values.
func gathered(members []value.Member) value.Value {
	slices.SortStableFunc(members, func(a, b value.Member) int { return strings.Compare(a.Key, b.Key) })
	out := members[:0]
	for i := 0; i < len(members); {
		m := members[i]
		var elems []value.Value
		for ; i < len(members) && members[i].Key == m.Key; i++ {
			elems = append(elems, members[i].Value)
		}
		if len(elems) > 1 {
			m.Value = value.NewArray(elems)
		}
		out = append(out, m)
	}
	return value.NewSortedObject(out)
}

type chunk struct {
	docs  []value.Value
	lines []int64
	size  int
}

func (c *chunk) Size() int { return c.size }

func (c *chunk) Hash() uint64 { return xxh3.Hash(value.AppendBinary(nil, value.NewArray(c.docs))) }

func (c *chunk) Release() {}

func (c *chunk) Values(keep record.Keep, refuse func(record.Refusal)) error {
	out := record.Output{Keep: keep, Refuse: refuse}
	for i, doc := range c.docs {
		out.Put(doc, nil, c.lines[i], "")
	}
	return nil
}
