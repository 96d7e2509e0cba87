package transform

import (
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A reader gives a scan's columns for some rows of a table.
type reader struct {
	scan   *plan.Scan
	table  *segment.Table
	rows   segment.Slots
	batch  vector.Batch
	picked []uint32
}

// at returns the batch of some rows, which ascend.
func (r *reader) at(rows []uint32) *vector.Batch {
	if r.rows = (segment.Slots{N: len(rows), At: rows}); len(rows) > 0 && int(rows[len(rows)-1]-rows[0]) == len(rows)-1 {
		r.rows = segment.Slots{First: int(rows[0]), N: len(rows)}
	}
	r.batch.Defer(len(rows), len(r.scan.Columns), r)
	return &r.batch
}

// Fill implements [vector.Source].
func (r *reader) Fill(column int, rows []uint32, out *vector.Vector) {
	slots, c := r.rows, r.scan.Columns[column]
	if rows != nil {
		slots = slots.Take(rows, &r.picked)
	}
	r.table.Documents(slots).Read(c.Path, c.AsTime, nil, out)
}

// Rows implements ingest.Transform.
func (q *Query) Rows(in *segment.Table, now time.Time) *segment.Table {
	if q.scan == nil || slices.ContainsFunc(q.outputs, func(o output) bool { return o.Spread || o.Name == document.Op }) {
		return nil
	}
	r, env := &reader{scan: q.scan, table: in}, q.env(now)
	rows := vector.Sequence(nil, 0, in.Rows())
	for _, f := range q.filters {
		program, passed := expr.Compile(f.Node, env), rows[:0]
		for batch := range slices.Chunk(rows, vector.Size) {
			picks, err := program.Filter(r.at(batch))
			if err != nil {
				return nil
			}
			for _, i := range picks {
				passed = append(passed, batch[i])
			}
		}
		rows = passed
	}
	computed := segment.NewBuilder()
	if len(rows) == 0 {
		return computed.View()
	}
	if !q.compute(r, rows, env, computed) {
		return nil
	}
	kept := in.Project(q.namesOf, nil)
	if kept == nil {
		return nil
	} else if len(rows) < in.Rows() {
		b := segment.NewBuilder()
		b.Append(kept, rows)
		kept = b.View()
	}
	return kept.Project(func(key string) []string { return []string{key} }, computed.View())
}

// shared reports whether an output can be its input's own column.
func (o *output) shared() bool { return o.copies && !document.IsSpecial(o.Name) }

// namesOf returns the names under which a column of the input is stored.
func (q *Query) namesOf(field string) (names []string) {
	if q.implied(field) {
		names = append(names, field)
	}
	for i := range q.outputs {
		if o := &q.outputs[i]; o.shared() && o.inputs[0] == field {
			names = append(names, o.Name)
		}
	}
	return names
}

// compute adds a document for each of rows, with the fields that are not columns of the input.
func (q *Query) compute(r *reader, rows []uint32, env *expr.Env, out *segment.Builder) (ok bool) {
	outputs := slices.DeleteFunc(slices.Clone(q.outputs), func(o output) bool { return o.shared() || o.Name == document.Meta })
	for _, name := range []string{document.ID, document.EventTime} {
		if !q.implied(name) && q.named(name) == nil {
			outputs = append(outputs, output{formula: formula{Node: &expr.Node{Op: expr.Const, Value: value.NewNull()}}, Output: plan.Output{Name: name}})
		}
	}
	var stamper document.Stamper
	stamper.Reset(time.UnixMicro(env.Now))
	for _, o := range outputs {
		program, node, slot := expr.Compile(o.Node, env), out.Root().Child(o.Name), uint32(0)
		for batch := range slices.Chunk(rows, vector.Size) {
			column, err := program.Eval(r.at(batch))
			if err != nil || node == nil {
				return false
			}
			for i := range batch {
				v := column.Value(i)
				if document.IsSpecial(o.Name) {
					v, err = stamp(&stamper, o.Name, v)
				}
				if err != nil || v.Kind().IsNested() && tooLarge(v) || v.Kind().IsText() && len(v.Text()) > document.MaxSize/2 {
					return false
				} else if v.Kind() != value.Undefined {
					node.AddValue(slot, v)
				}
				slot++
			}
		}
	}
	for range rows {
		out.EndRow()
	}
	return true
}

// stamp returns what to store for a computed _id or _event_time.
func stamp(s *document.Stamper, name string, v value.Value) (value.Value, error) {
	special := document.Special{ID: value.NewString("")}
	special.Set(name, v)
	id, eventTime, err := s.Stamp(&special)
	if name == document.ID {
		return value.NewString(id), err
	}
	return value.NewWord(value.Timestamp, eventTime), err
}
