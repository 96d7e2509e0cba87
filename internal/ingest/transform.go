package ingest

import (
	"slices"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// A Transform reshapes documents before anything is stored. Its methods may be called concurrently.
type Transform interface {
	// Rows transforms plain rows, each with its _id and _event_time, column to column. The result may share their memory.
	// It returns nil if they must go through Apply, as they must if one fails.
	Rows(rows *segment.Table, now time.Time) *segment.Table
	// Apply returns what some items become, in order. One that has an Err or is Dropped comes out as it is.
	Apply(items []Item, now time.Time) []Item
	// Patch rewrites the operations of a JSON Patch so that they store nothing untransformed.
	Patch(steps value.Value, now time.Time) (value.Value, error)
	// Derive recomputes, in the result of a merge or a patch, the fields that follow from others. It may be nil.
	Derive() func(doc value.Value) (value.Value, error)
	// Reads reports whether the transformation names a top-level field.
	Reads(field string) bool
	// Keeps reports whether a top-level field is stored as it came.
	Keeps(field string) bool
}

// An Item is a record on its way through transformations.
type Item struct {
	Doc  value.Value
	Op   shard.Op // Under [shard.Put] the document's _op is obeyed.
	From int      // The number of the record.

	Mirrored bool // It is a row of a copied table, so one that fails a WHERE must be deleted.
	Moved    bool // As in a [shard.Change].
	Dropped  bool
	Err      error
}

// After returns the target with a transformation, unless that is nil, ahead of the others.
func (t Target) After(first Transform) Target {
	if first != nil {
		t.Transforms = append([]Transform{first}, t.Transforms...)
	}
	return t
}

// WantsMeta reports whether a transformation reads _meta.
func (t Target) WantsMeta() bool { return t.reads(document.Meta) }

func (t Target) reads(field string) bool {
	return slices.ContainsFunc(t.Transforms, func(x Transform) bool { return x.Reads(field) })
}

// columnar reports whether records may go straight to columns, which gives them an _id and an _event_time before a
// transformation can see what they came with.
func (t Target) columnar() bool {
	return t.Hook == nil && len(t.Shard.Rules().Merge) == 0 && !t.WantsMeta() && !t.reads(document.ID) && !t.reads(document.EventTime)
}

// finish transforms a builder's rows and copies them out of it, packed if asked. It reports false if they must go as values.
func (t Target) finish(b *segment.Builder, now time.Time, pack bool) (rows *segment.Table, ok bool, err error) {
	rows = b.View()
	for _, x := range t.Transforms {
		if rows.Rows() > 0 {
			if rows = x.Rows(rows, now); rows == nil {
				return nil, false, nil
			}
		}
	}
	if rows.Rows() == 0 {
		return nil, true, nil
	} else if pack {
		return rows.Pack(), true, nil
	}
	rows, err = segment.Decode(rows.Encode(nil))
	return rows, true, err
}

// Transform returns the documents that some become, or the first error.
func (t Target) Transform(docs []value.Value) ([]value.Value, error) {
	if len(t.Transforms) == 0 {
		return docs, nil
	}
	items := make([]Item, len(docs))
	for i, doc := range docs {
		items[i].Doc = doc
	}
	var out []value.Value
	for _, item := range t.transform(items, time.Now()) {
		if item.Err != nil {
			return nil, item.Err
		} else if !item.Dropped {
			out = append(out, item.Doc)
		}
	}
	return out, nil
}

func (t Target) transform(items []Item, now time.Time) []Item {
	for _, x := range t.Transforms {
		items = x.Apply(items, now)
	}
	return items
}

// prepare transforms items and makes them one piece. A record is taken whole or not at all. The records, if there are
// any, are those that the items came from.
func (t Target) prepare(items []Item, records []Record, now time.Time) (out Prepared) {
	p := t.newPreparer(now)
	for items = t.transform(items, now); len(items) > 0; {
		from, before, n := items[0].From, len(p.changes), 0
		var err error
		for ; n < len(items) && items[n].From == from; n++ {
			item := &items[n]
			if err == nil {
				err = item.Err
			}
			if err != nil || item.Dropped {
				continue
			}
			if p.origin = (value.Value{}); item.Mirrored {
				p.origin = t.Origin
			}
			if records != nil && records[from].DefaultID != "" && item.Doc.Field(document.ID).IsNull() {
				item.Doc = patch.With(item.Doc, document.ID, value.NewString(Nth(records[from].DefaultID, n)))
			}
			if err = p.add(item.Op, item.Doc); err == nil {
				p.changes[len(p.changes)-1].Moved = item.Moved && len(p.changes)-1 > before
			}
		}
		if items = items[n:]; err != nil {
			p.changes, out.Refused = p.changes[:before], append(out.Refused, Refusal{from, err})
		} else if len(p.changes) == before && !p.rules.AppendOnly { // A rollup puts many records in one document.
			out.Dropped++
		}
		for range p.changes[before:] {
			out.From = append(out.From, int32(from))
		}
	}
	out.Piece, out.generated = p.piece(), p.stamper.Generated() > 0
	return out
}

// Nth returns the id of the n-th document, from 0, that a record with an id becomes.
func Nth(id string, n int) string {
	if n == 0 {
		return id
	}
	return id + "/" + strconv.Itoa(n+1)
}
