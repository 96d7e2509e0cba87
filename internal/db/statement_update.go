package db

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	handle(func(r *run, s *syntax.Update) error {
		return r.change(&s.Change, "updated", func(ch *change) error {
			return ch.committed(ch.edit(func(tx ingest.Txn) error { return ch.updateRows(tx, s.Set, s.From, s.Where) }))
		})
	})
	handle(func(r *run, s *syntax.Delete) error {
		return r.change(&s.Change, "deleted", func(ch *change) error {
			return ch.committed(ch.edit(func(tx ingest.Txn) error { return ch.deleteRows(tx, s) }))
		})
	})
	handle((*run).truncate)
	handle((*run).vacuum)
}

// matches finds the stored rows that meet a condition, once each however many rows of from they join. It gives fn
// batches of their documents, which have only an _id unless whole is set, and for each the values of exprs.
func (ch *change) matches(from syntax.Relation, where syntax.Expr, exprs []syntax.Expr, whole bool,
	fn func(docs []value.Value, values [][]value.Value) error,
) error {
	if err := ch.refuseIfHeldMatch(from, where); err != nil {
		return err
	}
	stored, err := ch.stored()
	if err != nil {
		return err
	}
	alias := ch.alias()
	block := &syntax.Select{Pos: alias.Pos, From: stored, Where: where}
	block.Items = mapped(exprs, func(e syntax.Expr) syntax.Item { return syntax.Item{Expr: e} })
	if whole {
		block.Items = append(block.Items, syntax.Item{Expr: &syntax.Star{Pos: alias.Pos, Of: (*syntax.Ident)(&alias)}})
	} else {
		block.Items = append(block.Items, syntax.Item{Expr: idOf(alias)})
	}
	var seen map[string]bool
	if from != nil {
		block.From, seen = &syntax.Join{Pos: from.Place(), Kind: "CROSS", Left: stored, Right: from}, map[string]bool{}
	}
	p, err := ch.prepare(&syntax.Query{Pos: alias.Pos, Body: block})
	if err != nil {
		return err
	}
	outputs := p.Outputs[len(exprs):]
	fields := outputFields(outputs, nil)
	var docs []value.Value
	var room []value.Member
	return ch.feed(p, func(rows [][]value.Value) error {
		docs, room = docs[:0], room[:0]
		for _, row := range rows {
			var doc value.Value
			doc, room = documentOf(room, outputs, fields, row[len(exprs):])
			if seen != nil {
				id := doc.Field(document.ID).Text()
				if seen[id] {
					continue
				}
				seen[strings.Clone(id)] = true
			}
			rows[len(docs)], docs = row, append(docs, doc)
		}
		return fn(docs, rows[:len(docs)])
	})
}

func (ch *change) deleteRows(tx ingest.Txn, s *syntax.Delete) error {
	return ch.matches(s.Using, s.Where, nil, s.Returning != nil, func(docs []value.Value, _ [][]value.Value) error {
		for i := range docs {
			if err := ch.show(docs[i], i); err != nil {
				return err
			}
			docs[i] = keyOnly(docs[i].Field(document.ID)) // With a version it would be an event, and leave a tombstone.
		}
		return ch.addUnshown(tx, shard.Delete, docs)
	})
}

func keyOnly(id value.Value) value.Value {
	return value.NewSortedObject([]value.Member{{Key: document.ID, Value: id}})
}

// assignment is where SET puts one value.
type assignment struct {
	path     []string
	nullable bool // It is a declared column, for which undefined would mean its default.
}

func (ch *change) assignments(set []syntax.Assignment) (all []assignment, exprs []syntax.Expr, err error) {
	seen := map[string]bool{}
	for _, written := range set {
		first := written.Path[0]
		field, column, err := ch.column(first)
		if err != nil {
			return nil, nil, err
		}
		path := mapped(written.Path, func(name syntax.Name) string { return name.Text })
		if path[0] = field; len(path) > 1 {
			column = nil
		}
		switch key := strings.Join(path, "\xff"); {
		case field == document.Op || field == document.Meta:
			return nil, nil, ch.errorAt(first.Pos, fault.Query, "%s cannot be set", field)
		case len(path) > 1 && ch.table == nil && field == ch.alias().Text && !ch.relations[0].Holds(field):
			return nil, nil, ch.errorAt(first.Pos, fault.Query, "a field to set is named without its collection")
		case seen[key]:
			return nil, nil, ch.errorAt(first.Pos, fault.Query, "%.100q is set twice", strings.Join(path, "."))
		default:
			seen[key] = true
		}
		_, isDefault := written.Value.(*syntax.Default)
		all, exprs = append(all, assignment{path, column != nil && !isDefault}), append(exprs, typed(written.Value, column))
	}
	return all, exprs, nil
}

// assign returns an object with v at a path, which is made if it is missing. Undefined removes the member.
func assign(object value.Value, path []string, v value.Value) (_ value.Value, err error) {
	if len(path) > 1 {
		inner := object.Field(path[0])
		switch {
		case inner.IsNull() && v.Kind() == value.Undefined:
			return object, nil
		case inner.IsNull():
			inner = value.NewObject(nil)
		case inner.Kind() != value.Object:
			return object, fault.New(fault.Query, "cannot set a member of %.100q, which is the %s %s", path[0], inner.Kind(), inner.Brief())
		}
		if v, err = assign(inner, path[1:], v); err != nil {
			return object, err
		}
	}
	return patch.With(object, path[0], v), nil
}

// updateRows stores again the rows that meet a condition, with some fields set.
func (ch *change) updateRows(tx ingest.Txn, set []syntax.Assignment, from syntax.Relation, where syntax.Expr) error {
	assignments, exprs, err := ch.assignments(set)
	if err != nil {
		return err
	}
	// A row whose key changes is added last, when every row that gives up a key has gone.
	moved, stamper := segment.NewBuilder(), ch.newStamper()
	var gone []value.Value
	err = ch.matches(from, where, exprs, true, func(docs []value.Value, values [][]value.Value) (err error) {
		gone = gone[:0]
		kept := docs[:0]
		for i, doc := range docs {
			id := doc.Field(document.ID)
			for j, a := range assignments {
				v := values[i][j]
				if a.nullable && v.IsNull() {
					v = value.NewNull()
				}
				if doc, err = assign(doc, a.path, v); err != nil {
					return err
				}
			}
			if doc.Field(document.ID).IsNull() {
				return fault.New(fault.Invalid, "%s cannot be null", document.ID)
			}
			if doc, err = ch.complete(doc, stamper); err != nil {
				return err
			}
			if doc.Field(document.ID).Text() == id.Text() {
				kept = append(kept, doc)
				continue
			}
			if err := ch.hold(moved, doc, "a change of keys"); err != nil {
				return err
			}
			gone = append(gone, keyOnly(id))
		}
		ch.uncount += len(gone)
		if err := ch.addUnshown(tx, shard.Delete, gone); err != nil {
			return err
		}
		return ch.add(tx, shard.Store, kept)
	})
	if err != nil {
		return err
	}
	table := moved.View()
	for rows := range slices.Chunk(vector.Sequence(nil, 0, table.Rows()), vector.Size) {
		if err := ch.add(tx, shard.Create, mapped(rows, table.Document)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) truncate(s *syntax.Truncate) error {
	r.stats.Tag = "TRUNCATE TABLE"
	for _, t := range s.Tables { // A mistake in a later name should not cost the data of an earlier one.
		if err := r.write(t, func(*collection) error { return nil }); err != nil {
			return err
		}
	}
	for _, t := range s.Tables {
		err := r.write(t, func(c *collection) (err error) {
			r.stats.Written = c.name()
			r.stats.Offset, err = c.shards.Truncate(&r.ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) vacuum(s *syntax.Vacuum) error {
	names := mapped(s.Tables, r.nameOf)
	if len(names) == 0 {
		if err := r.session.allow(auth.UpdateCollection, r.workspace()); err != nil {
			return err
		}
		for _, c := range r.db.acquireAll(r.workspace()) {
			names = append(names, c.name())
			c.release()
		}
	}
	for _, name := range names {
		if err := r.session.maintain(name, func(c *collection) error { return r.db.erase(&r.ctx, c) }); err != nil {
			return err
		}
	}
	return nil
}
