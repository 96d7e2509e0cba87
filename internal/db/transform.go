package db

import (
	"context"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/transform"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

// transformationSetting is Rockset's field_mapping_query, which SQL may also give as bare text.
var transformationSetting = setting{
	want: `a query over _input, as a string or as {"sql": string}`,
	get: func(c *catalog.Collection) value.Value {
		return orNull(value.NewString(c.Transformation), c.Transformation != "")
	},
	set: func(c *catalog.Collection, v value.Value) bool {
		if v.Kind() == value.Object {
			if v = v.Field("sql"); v.Kind() == value.Undefined {
				return false
			}
		}
		return textSetting(func(c *catalog.Collection) *string { return &c.Transformation }).set(c, v.Clone())
	},
}

var unindexedSetting = setting{
	want: "an array of the names of top-level fields other than _id and _event_time",
	get: func(c *catalog.Collection) value.Value {
		return orNull(value.NewArray(mapped(c.Rules.Unindexed, value.NewString)), len(c.Rules.Unindexed) > 0)
	},
	set: func(c *catalog.Collection, v value.Value) bool {
		if c.Rules.Unindexed = nil; v.Kind() != value.Array {
			return v.IsNull()
		}
		for _, name := range v.Clone().Elems() {
			if name.Kind() != value.String || document.IsSpecial(name.Text()) {
				return false
			}
			c.Rules.Unindexed = append(c.Rules.Unindexed, name.Text())
		}
		return true
	},
}

// compileTransformation returns nil for no text. A rollup is what gives [transform.ErrRollup].
func compileTransformation(sql string) (ingest.Transform, error) {
	if sql == "" {
		return nil, nil
	}
	q, err := transform.Compile(sql)
	if err != nil {
		return nil, err
	}
	return q, nil
}

// allowTransformation keeps a collection's transformation, which may be what hides a source's private fields, from being
// changed by someone who may not see those.
func (s *Session) allowTransformation(before, after *catalog.Collection) error {
	for _, def := range before.Sources {
		if before.Transformation != after.Transformation && !s.mayReadSource(def.Integration) {
			return fault.New(fault.Forbidden, "changing the transformation needs the right to use the integration of source %s", def.Name)
		}
	}
	return nil
}

// transforms reports whether a collection has a transformation, or is gone and may have had one.
func (d *DB) transforms(name Name) (has bool) {
	return d.use(name, func(c *collection) error {
		has = c.definition().Transformation != ""
		return nil
	}) != nil || has
}

// maxPreviewed is how many documents a preview takes.
const maxPreviewed = 1000

// Previewed is what one document becomes: nothing if it is dropped.
type Previewed struct {
	Documents []value.Value
	Err       error
}

// Preview shows what a transformation makes of some documents, and stores nothing. It reads only what it is given, so
// it needs no privilege.
func (s *Session) Preview(_ context.Context, sql string, docs []value.Value) (results []Previewed, err error) {
	if len(docs) > maxPreviewed {
		return nil, fault.New(fault.TooLarge, "a preview takes at most %d documents", maxPreviewed)
	}
	items := make([]ingest.Item, len(docs))
	for i, doc := range docs {
		items[i] = ingest.Item{Doc: doc, From: i}
	}
	results = make([]Previewed, len(docs))
	return results, fault.Guard(func() error {
		q, err := transform.Compile(sql)
		if err != nil {
			return err
		}
		for _, item := range slices.DeleteFunc(q.Apply(items, time.Now()), func(item ingest.Item) bool { return item.Dropped && item.Err == nil }) {
			r := &results[item.From]
			if r.Err = item.Err; r.Err == nil {
				_, _, r.Err = new(document.Stamper).Stamp(&document.Special{ID: item.Doc.Field(document.ID), EventTime: item.Doc.Field(document.EventTime)})
			}
			if r.Err == nil {
				r.Documents = append(r.Documents, patch.With(item.Doc, document.Meta, value.Value{}))
			}
		}
		return nil
	})
}
