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
	From    []int32 // The record of each change.
	Refused []Refusal
	Dropped int // By a transformation's WHERE.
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
	if t.Hook == nil && t.Origin.IsNull() && len(t.Shard.Rules().Merge) == 0 {
		if out.Piece.Rows, err = shredRecords(records, now); out.Piece.Rows != nil || err != nil {
			out.From = make([]int32, len(records))
			for i := range out.From {
				out.From[i] = int32(i)
			}
			return out, err
		}
	}
	p := t.newPreparer(now)
	for i := range records {
		before := len(p.changes)
		if err := p.addRecord(&records[i]); err != nil {
			p.changes, out.Refused = p.changes[:before], append(out.Refused, Refusal{i, err})
		}
		for range p.changes[before:] {
			out.From = append(out.From, int32(i))
		}
	}
	out.Piece = p.piece()
	return out, nil
}

func (p *preparer) addRecord(r *Record) error {
	doc, err := r.Document()
	if err == nil && !r.Old.IsNull() {
		err = p.add(shard.Delete, r.Old)
	}
	if err == nil {
		err = p.add(r.Op, doc)
	}
	if err == nil {
		p.changes[len(p.changes)-1].Moved = !r.Old.IsNull() && r.Op == shard.Upsert
	}
	return err
}

// shredRecords puts JSON straight into columns. It returns nil unless every record is a row.
func shredRecords(records []Record, now time.Time) (*segment.Table, error) {
	if len(records) == 0 || slices.ContainsFunc(records, func(r Record) bool {
		return r.JSON == nil || r.Op != shard.Put && r.Op != shard.Repsert || !r.Old.IsNull()
	}) {
		return nil, nil
	}
	var shredder jsondoc.Shredder
	builder := builders.Get().(*segment.Builder)
	defer builders.Put(builder)
	defer builder.Reset()
	shredder.Begin(now, builder)
	for i := range records {
		if !shredder.Record(records[i].JSON, records[i].ID) {
			return nil, nil
		}
	}
	return segment.Decode(builder.Encode(nil))
}
