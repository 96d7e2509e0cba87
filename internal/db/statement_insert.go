package db

import (
	"slices"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	handle(func(r *run, s *syntax.Insert) error {
		if s.Export != nil {
			return r.copyFiles(s.Export)
		}
		return r.change(&s.Change, "inserted", func(ch *change) error { return ch.insert(s) })
	})
}

func (ch *change) insert(s *syntax.Insert) error {
	query, fields, err := ch.source(s)
	if err == nil && s.Conflict != nil {
		err = ch.checkConflictKey(s.Conflict)
	}
	if err != nil {
		return err
	}
	if s.Conflict == nil || s.Conflict.Set == nil {
		source, fields, err := ch.prepareSource(s, query, fields)
		if err != nil {
			return err
		}
		return ch.insertRows(source, fields, s.Conflict)
	}
	return ch.committed(ch.edit(func(tx ingest.Txn) error {
		source, fields, err := ch.prepareSource(s, query, fields)
		if err != nil {
			return err
		}
		return ch.upsertRows(tx, source, fields, s.Conflict)
	}))
}

// source returns the query of an INSERT, and the fields that take its columns by position, if any do.
func (ch *change) source(s *syntax.Insert) (query *syntax.Query, fields []string, err error) {
	var columns []*catalog.Column
	for i, name := range s.Columns {
		field, column, err := ch.column(name)
		if err != nil && ch.collection.definition().transform != nil { // Its input need not be the table's columns.
			field = name.Text
		} else if err != nil {
			return nil, nil, err
		}
		s.Columns[i].Text, columns = field, append(columns, column)
	}
	if fields, err = ch.distinct(s.Columns); err != nil {
		return nil, nil, err
	}
	if s.Columns == nil && ch.table != nil {
		for i, c := range ch.table.Columns {
			fields, columns = append(fields, c.Name), append(columns, &ch.table.Columns[i])
		}
	}
	if s.Query == nil {
		empty := &syntax.Star{Pos: s.Pos, Of: &syntax.Constant{Pos: s.Pos, Value: value.NewObject(nil)}}
		return &syntax.Query{Body: &syntax.Select{Items: []syntax.Item{{Expr: empty}}}}, fields, nil
	}
	if values, ok := s.Query.Body.(*syntax.Values); ok {
		columns = append(columns, make([]*catalog.Column, len(values.Rows[0]))...)
		for _, row := range values.Rows {
			for i := range row {
				row[i] = typed(row[i], columns[i])
			}
		}
	}
	return s.Query, fields, nil
}

// prepareSource plans the query of an INSERT, and returns the field that takes each of its outputs.
func (ch *change) prepareSource(s *syntax.Insert, query *syntax.Query, fields []string) (prepared, []string, error) {
	source, err := ch.prepare(query)
	if err != nil {
		return source, nil, err
	}
	_, isValues := query.Body.(*syntax.Values)
	switch n, spread := len(source.Outputs), slices.ContainsFunc(source.Outputs, isSpread); {
	case spread && s.Columns != nil:
		return source, nil, ch.errorAt(query.Pos, fault.Query, "the fields of * have no order, so they cannot fill a list of columns")
	case isValues && fields == nil && n > 1:
		return source, nil, ch.errorAt(query.Pos, fault.Query, "these values need a list of fields, because the collection declares no columns")
	case isValues && fields == nil: // Each value is a document.
		whole := *source.Plan
		whole.Outputs = []plan.Output{{Spread: true}}
		source.Plan = &whole
		return source, nil, nil
	case spread || fields == nil:
		fields = outputFields(source.Outputs, nil)
		for i, name := range fields {
			if !source.Outputs[i].Spread && slices.Contains(fields[:i], name) {
				return source, nil, ch.errorAt(query.Pos, fault.Query, "the query gives two columns called %.100q", name)
			}
		}
		return source, fields, nil
	case n > len(fields) || n < len(s.Columns):
		return source, nil, ch.errorAt(query.Pos, fault.Query, "expected %d values in each row, found %d", len(fields), n)
	default:
		return source, fields[:n], nil
	}
}

func (ch *change) checkConflictKey(c *syntax.Conflict) error {
	key := []string{document.ID}
	if ch.table != nil && ch.table.PrimaryKey != nil {
		key = ch.table.PrimaryKey
	}
	given := mapped(c.Key, func(name syntax.Name) string {
		field, _, _ := ch.column(name) // What is no column is no key.
		return field
	})
	if len(given) > 0 && !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(key))) {
		return ch.errorAt(c.Key[0].Pos, fault.Query, "the only key that can conflict is %s", spellList("", key))
	}
	return nil
}

// documents runs source and gives use each batch of its rows as transformed documents, which are valid only during the
// call. With no fields, each row is one value, the document.
func (ch *change) documents(source prepared, fields []string, use func(docs []value.Value) error) error {
	fn := func(docs []value.Value) error {
		transformed, err := ch.target.Transform(docs)
		if err != nil {
			return err
		}
		if ch.collection.definition().rollup != nil { // How many groups a batch has depends on where batches end.
			ch.uncount += len(transformed) - len(docs)
		}
		return use(transformed)
	}
	if ch.given != nil {
		return ch.given(fn)
	}
	var docs []value.Value
	var room []value.Member
	return ch.feed(source, func(rows [][]value.Value) error {
		docs, room = docs[:0], room[:0]
		for _, row := range rows {
			doc := row[0]
			if fields != nil {
				doc, room = documentOf(room, source.Outputs, fields, row)
			} else if doc.Kind() != value.Object {
				return document.NotObject(doc)
			}
			docs = append(docs, doc)
		}
		return fn(docs)
	})
}

// insertRows stores the rows of a query. A conflict, if there is one, says to do nothing.
func (ch *change) insertRows(source prepared, fields []string, conflict *syntax.Conflict) error {
	rules := ch.collection.shards.Rules()
	op := shard.Put
	switch {
	case conflict != nil:
		op = shard.Insert
	case len(rules.Merge) > 0 && ch.Returning != nil:
		return fault.New(fault.Unsupported, "INSERT with RETURNING is not supported on a collection with merge rules")
	case ch.table != nil && ch.table.PrimaryKey != nil && rules.Version == "" && !rules.KeepFirst && len(rules.Merge) == 0:
		op = shard.Create
	}
	stamper := ch.newStamper()
	return ch.committed(ch.transact(func(tx ingest.Txn) error {
		return ch.documents(source, fields, func(docs []value.Value) (err error) {
			for i, doc := range docs {
				if ch.Returning != nil || op != shard.Put {
					err = refuseOp(doc)
				}
				if err == nil && ch.Returning != nil {
					docs[i], err = ch.complete(doc, stamper)
				}
				if err != nil {
					return err
				}
			}
			return ch.add(tx, op, docs)
		})
	}))
}

func refuseOp(doc value.Value) error {
	if doc.Field(document.Op).IsNull() {
		return nil
	}
	return fault.New(fault.Invalid, "%s cannot be used with a primary key, ON CONFLICT or RETURNING", document.Op)
}

func (ch *change) newStamper() *document.Stamper {
	stamper := new(document.Stamper)
	stamper.Reset(ch.started)
	return stamper
}

// complete returns a whole document as it will be stored.
func (ch *change) complete(doc value.Value, stamper *document.Stamper) (_ value.Value, err error) {
	if ch.target.Hook != nil {
		if doc, err = ch.target.Hook(doc, true); err != nil {
			return doc, err
		}
	}
	special := document.Special{ID: doc.Field(document.ID), EventTime: doc.Field(document.EventTime)}
	id, eventTime, err := stamper.Stamp(&special)
	if special.ID.Kind() != value.String {
		doc = patch.With(doc, document.ID, value.NewString(id).Clone())
	}
	if special.EventTime.Kind() != value.Timestamp {
		doc = patch.With(doc, document.EventTime, value.NewWord(value.Timestamp, eventTime))
	}
	if doc.Field(document.Meta).Kind() != value.Undefined {
		doc = patch.With(doc, document.Meta, value.Value{})
	}
	return doc, err
}

// upsertRows is ON CONFLICT DO UPDATE: the rows that are new are inserted, and all of them are the relation "excluded"
// in an update of those that are not.
func (ch *change) upsertRows(tx ingest.Txn, source prepared, fields []string, conflict *syntax.Conflict) error {
	excluded, seen, stamper := segment.NewBuilder(), map[string]bool{}, ch.newStamper()
	err := ch.documents(source, fields, func(docs []value.Value) (err error) {
		for i := range docs {
			if err := refuseOp(docs[i]); err != nil {
				return err
			}
			if docs[i], err = ch.complete(docs[i], stamper); err != nil {
				return err
			}
			id := docs[i].Field(document.ID).Clone()
			if seen[id.Text()] {
				return fault.New(fault.Invalid, "ON CONFLICT DO UPDATE cannot change a row twice, and two rows have the key %s", id.Brief())
			}
			seen[id.Text()] = true
			if err := ch.hold(excluded, docs[i], "ON CONFLICT DO UPDATE"); err != nil {
				return err
			}
		}
		return ch.add(tx, shard.Insert, docs)
	})
	if err != nil {
		return err
	}
	name := syntax.Name{Pos: conflict.Pos, Text: "excluded"}
	if ch.alias().Text == name.Text {
		return ch.errorAt(conflict.Pos, fault.Query, "a collection called excluded needs an alias here")
	}
	from := ch.own(transient(Name{}, withFields(ch.collection.definition().columns, nil), excluded), name)
	var where syntax.Expr = &syntax.Operator{Pos: conflict.Pos, Op: "=", Args: []syntax.Expr{idOf(name), idOf(ch.alias())}}
	if conflict.Where != nil {
		where = &syntax.Operator{Pos: conflict.Pos, Op: "AND", Args: []syntax.Expr{where, conflict.Where}}
	}
	return ch.updateRows(tx, conflict.Set, from, where)
}

func idOf(relation syntax.Name) syntax.Expr {
	return &syntax.Field{Of: (*syntax.Ident)(&relation), Name: syntax.Name{Pos: relation.Pos, Text: document.ID}}
}
