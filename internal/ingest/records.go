package ingest

import (
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/format/jsondoc"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// A Record is one message or changed row of a source.
type Record struct {
	// Op is Put (obey the document's _op, else replace), Repsert, Upsert (set the top-level fields given) or Delete.
	Op shard.Op
	// ID, unless empty, is the document's _id.
	ID string
	// DefaultID is the _id if the document, once transformed, has none.
	DefaultID string
	// Event says that the record is no row of the table that its source copies, so that truncating leaves it.
	Event bool
	// JSON is the document as text, which is the quickest way in. If it is nil, Doc is the document. A delete should
	// have the key's fields, since a transformation may make the _id of them.
	JSON []byte
	Doc  value.Value
	// Old, if the row's key changed, is what a delete of the old row would have as Doc, with its _id. An Upsert then
	// carries the other fields over.
	Old value.Value
	// Meta is what a transformation reads as _meta. It is not stored.
	Meta value.Value
}

// Document returns the record's document, with its _id.
func (r *Record) Document() (doc value.Value, err error) {
	if doc = r.Doc; len(r.JSON) > document.MaxSize {
		return doc, document.TooLarge()
	} else if r.JSON != nil {
		if doc, err = value.ParseJSON(r.JSON); err != nil {
			return doc, err
		}
	} else if doc.Kind() == value.Undefined {
		doc = value.NewSortedObject(nil)
	}
	if doc.Kind() != value.Object {
		return doc, document.NotObject(doc)
	}
	if r.ID != "" {
		doc = patch.With(doc, document.ID, value.NewString(r.ID))
	}
	return doc, nil
}

// Prepared is what some records come to.
type Prepared struct {
	Piece   shard.Piece
	From    []int32 // The record of each change. It is nil for plain rows that no rule can refuse.
	Refused []Refusal
	Dropped int // By a transformation's WHERE.

	generated bool // Some id was made up.
}

// A Refusal says why a record was left out.
type Refusal struct {
	Record int
	Err    error
}

// Check returns the function that a shard must apply to merged and patched documents, or nil.
func (t Target) Check() func(value.Value) (value.Value, error) { return t.check() }

// Prepare turns records into one piece, which borrows them.
func (t Target) Prepare(records []Record) (out Prepared, err error) {
	now := time.Now()
	if out, ok, err := t.shredRecords(records, now); ok || err != nil {
		return out, err
	}
	items := make([]Item, 0, len(records))
	for i := range records {
		r := &records[i]
		item := Item{Op: r.Op, From: i, Mirrored: !t.Origin.IsNull() && !r.Event, Moved: !r.Old.IsNull() && r.Op == shard.Upsert}
		if !r.Old.IsNull() {
			items = append(items, Item{Doc: r.Old, Op: shard.Delete, From: i, Mirrored: item.Mirrored})
		}
		if item.Doc, item.Err = r.Document(); item.Err == nil && !r.Meta.IsNull() {
			item.Doc = patch.With(item.Doc, document.Meta, r.Meta)
		}
		items = append(items, item)
	}
	return t.prepare(items, records, now), nil
}

// shredRecords puts JSON straight into columns. It reports false unless every record is a row.
func (t Target) shredRecords(records []Record, now time.Time) (out Prepared, ok bool, err error) {
	if len(records) == 0 || !t.columnar() || !t.Shard.Rules().Plain() || slices.ContainsFunc(records, func(r Record) bool {
		return r.JSON == nil || r.Op != shard.Put && r.Op != shard.Repsert || !r.Old.IsNull() || !r.Event && !t.Origin.IsNull()
	}) {
		return out, false, nil
	}
	var shredder jsondoc.Shredder
	builder := builders.Get().(*segment.Builder)
	defer builders.Put(builder)
	defer builder.Reset()
	shredder.Begin(now, builder)
	for i := range records {
		if r := &records[i]; !shredder.Record(r.JSON, r.ID, r.DefaultID) {
			return out, false, nil
		}
	}
	out.Piece.Rows, ok, err = t.finish(builder, now, false)
	out.Dropped = len(records) - out.Piece.Len()
	return out, ok, err
}
