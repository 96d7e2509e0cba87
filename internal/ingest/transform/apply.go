package transform

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// What one record may cost a query that sees it alone.
const (
	mostDocuments = 100_000
	longestRun    = 10 * time.Second
)

// tooLarge reports whether a computed value needs the checks that a whole document gets.
func tooLarge(v value.Value) bool {
	_, err := patch.Weigh(value.NewArray([]value.Value{v}), document.MaxSize/2)
	return err != nil
}

func failed(err error) error { return fault.New(fault.Invalid, "the transformation failed: %v", err) }

// opOf returns what an item does. An _op that is none is the transformation's to translate.
func opOf(item *ingest.Item) shard.Op {
	if item.Op != shard.Put {
		return item.Op
	}
	op, _ := document.ParseOp(item.Doc.Field(document.Op))
	return op
}

func setOp(item *ingest.Item, op shard.Op, name string) {
	if item.Op == shard.Put {
		item.Doc = patch.With(item.Doc, document.Op, value.NewString(name))
	} else {
		item.Op = op
	}
}

func live(item *ingest.Item) bool { return item.Err == nil && !item.Dropped }

// lacks returns the inputs that a document does not have.
func (f *formula) lacks(doc value.Value) []string {
	return slices.DeleteFunc(slices.Clone(f.inputs), func(field string) bool { return doc.Field(field).Kind() != value.Undefined })
}

// An application is one call of Apply. Items and the rows of the reader's table have the same numbers.
type application struct {
	*Query
	reader
	env   *expr.Env
	items []ingest.Item
}

func (q *Query) newApplication(items []ingest.Item, now time.Time) *application {
	b := segment.NewBuilder()
	var read []value.Member
	for i := range items {
		if item := &items[i]; live(item) && item.Doc.Kind() != value.Object {
			item.Err = document.NotObject(item.Doc)
		}
		if read = read[:0]; live(&items[i]) {
			for _, m := range items[i].Doc.Members() {
				if q.Reads(m.Key) {
					read = append(read, m)
				}
			}
		}
		b.Add(value.NewSortedObject(read))
	}
	return &application{Query: q, reader: reader{scan: q.scan, table: b.View()}, env: q.env(now), items: items}
}

// eval passes use the value of a formula for each live item that is wanted. One for which it fails gets the error, which
// is found by halving its batch.
func (a *application) eval(f formula, wanted func(*ingest.Item) bool, use func(row uint32, v value.Value)) {
	var rows []uint32
	for i := range a.items {
		if live(&a.items[i]) && wanted(&a.items[i]) {
			rows = append(rows, uint32(i))
		}
	}
	program := expr.Compile(f.Node, a.env)
	var try func(rows []uint32)
	try = func(rows []uint32) {
		switch column, err := program.Eval(a.at(rows)); {
		case err == nil:
			for i, row := range rows {
				use(row, column.Value(i))
			}
		case len(rows) == 1:
			a.items[rows[0]].Err = failed(err)
		default:
			try(rows[:len(rows)/2])
			try(rows[len(rows)/2:])
		}
	}
	for batch := range slices.Chunk(rows, vector.Size) {
		try(batch)
	}
}

// Apply implements ingest.Transform.
//
// A merge or a delete has only some fields. An output that reads none of them is left out, so that the stored value
// stays. One that reads some is left for Derive if it can be, and otherwise refused, since it would be wrong.
func (q *Query) Apply(items []ingest.Item, now time.Time) []ingest.Item {
	if q.scan == nil {
		return q.eachAlone(items, now)
	}
	a := q.newApplication(items, now)
	a.filter()
	members := make([][]value.Member, len(items))
	for _, spreads := range []bool{true, false} { // A named output beats a spread member.
		for i := range q.outputs {
			if o := &q.outputs[i]; o.Spread == spreads {
				a.eval(o.formula, o.wanted, func(row uint32, v value.Value) { members[row] = o.add(members[row], v.Clone()) })
			}
		}
	}
	for i := range items {
		if live(&items[i]) {
			q.assemble(&items[i], members[i])
		}
	}
	return items
}

func (a *application) filter() {
	for _, f := range a.filters {
		a.eval(f, func(item *ingest.Item) bool { return opOf(item) != shard.Delete }, func(row uint32, v value.Value) {
			switch item := &a.items[row]; {
			case v.Kind() == value.Bool && v.Bool():
			case opOf(item).Partial() && (f.whole || len(f.lacks(item.Doc)) > 0): // A stored document passed on what this lacks.
				setOp(item, shard.Update, "UPDATE")
			case item.Mirrored:
				setOp(item, shard.Delete, "DELETE")
			default:
				item.Dropped = true
			}
		})
	}
}

// wanted reports whether to compute an output for an item, which it may refuse.
func (o *output) wanted(item *ingest.Item) bool {
	op := opOf(item)
	if !op.Partial() {
		return true
	}
	lacks := o.lacks(item.Doc)
	switch {
	case op == shard.Delete && o.Name != document.ID && !o.copies:
		return false
	case len(lacks) == 0 && !o.whole:
		return true
	case o.Name == document.ID && item.Mirrored: // The id that it came with is not the one stored.
	case len(lacks) == len(o.inputs) && !o.whole, o.derived:
		return false
	}
	if o.whole {
		lacks = []string{"every field"}
	}
	item.Err = fault.New(fault.Invalid, "to compute %.100q the transformation needs %s, which this change lacks", o.Name, strings.Join(lacks, ", "))
	return false
}

func (o *output) add(members []value.Member, v value.Value) []value.Member {
	if !o.Spread {
		return append(members, value.Member{Key: o.Name, Value: v})
	} else if v.Kind() == value.Object {
		for _, m := range v.Members() {
			if !slices.Contains(o.Except, m.Key) {
				members = append(members, m)
			}
		}
	}
	return members
}

// assemble gives an item the members that go on by themselves, and then those computed.
func (q *Query) assemble(item *ingest.Item, computed []value.Member) {
	op, in := opOf(item), item.Doc
	members := make([]value.Member, 0, len(in.Members())+len(computed))
	for _, m := range in.Members() {
		// A partial change that gives nothing to make a key of names the stored one.
		if q.implied(m.Key) || m.Key == document.ID && op.Partial() && !q.Reads(m.Key) {
			members = append(members, m)
		}
	}
	item.Doc = value.NewObject(append(members, computed...))
	if q.implied(document.Op) {
		return
	}
	switch named, err := document.ParseOp(item.Doc.Field(document.Op)); {
	case err != nil:
		item.Err = err
	case op.Partial() && named != shard.Delete, named == shard.Put && op != shard.Put: // Some fields must not replace all.
		item.Doc = patch.With(item.Doc, document.Op, in.Field(document.Op))
	default:
		item.Op = shard.Put
	}
}

// Derive implements ingest.Transform.
func (q *Query) Derive() func(value.Value) (value.Value, error) {
	derived := slices.DeleteFunc(slices.Clone(q.outputs), func(o output) bool { return !o.derived })
	if len(derived) == 0 {
		return nil
	}
	return func(doc value.Value) (value.Value, error) {
		a := q.newApplication([]ingest.Item{{Doc: doc}}, time.Now())
		for _, o := range derived {
			a.eval(o.formula, live, func(_ uint32, v value.Value) { doc = patch.With(doc, o.Name, v.Clone()) })
		}
		return doc, a.items[0].Err
	}
}

var unescape, escape = strings.NewReplacer("~1", "/", "~0", "~"), strings.NewReplacer("~", "~0", "/", "~1")

// Patch implements ingest.Transform. An operation that sets a field which is not stored as it comes is transformed as
// a merge would be. Others name the stored document, and stay.
func (q *Query) Patch(steps value.Value, now time.Time) (value.Value, error) {
	if steps.Kind() != value.Array {
		return steps, nil // It is refused in its turn.
	} else if q.scan == nil {
		return steps, errAlone
	}
	var kept []value.Value
	var set []value.Member
	for _, step := range steps.Elems() {
		op, path := step.Field("op"), step.Field("path")
		if op.Kind() != value.String || path.Kind() != value.String {
			kept = append(kept, step)
			continue
		}
		field, _, nested := strings.Cut(strings.TrimPrefix(path.Text(), "/"), "/")
		field = unescape.Replace(field)
		switch verb := strings.ToUpper(op.Text()); {
		case verb == "TEST", verb == "REMOVE":
			kept = append(kept, step)
		case path.Text() != "" && (q.Keeps(field) || q.named(field) != nil && !q.Reads(field)):
			kept = append(kept, step)
		case path.Text() != "" && !nested && (verb == "ADD" || verb == "REPLACE"):
			set = append(set, value.Member{Key: field, Value: step.Field("value")})
		default:
			return steps, fault.New(fault.Invalid, "the transformation changes or drops %.100q, so a patch can only set or remove the whole of it", field)
		}
	}
	if set == nil {
		return steps, nil
	}
	item := q.Apply([]ingest.Item{{Doc: value.NewObject(set), Op: shard.Update}}, now)[0]
	if item.Dropped {
		item.Err = fault.New(fault.Invalid, "the patch does not meet the transformation's WHERE")
	}
	if item.Err != nil {
		return steps, item.Err
	}
	for _, m := range item.Doc.Members() {
		if !document.IsSpecial(m.Key) {
			kept = append(kept, value.NewObject([]value.Member{
				{Key: "op", Value: value.NewString("ADD")}, {Key: "path", Value: value.NewString("/" + escape.Replace(m.Key))}, {Key: "value", Value: m.Value},
			}))
		}
	}
	return value.NewArray(kept), nil
}

var errAlone = fault.New(fault.Invalid, "a transformation with UNNEST, UNION, a join or a subquery needs whole documents, not patches or merges")

// eachAlone runs the whole plan once for each item.
func (q *Query) eachAlone(items []ingest.Item, now time.Time) (out []ingest.Item) {
	b := segment.NewBuilder()
	for _, item := range items {
		var docs []value.Value
		switch op := opOf(&item); {
		case !live(&item):
		case item.Doc.Kind() != value.Object:
			item.Err = document.NotObject(item.Doc)
		case op == shard.Delete:
			docs = []value.Value{item.Doc}
		case op.Partial():
			item.Err = errAlone
		default:
			b.Reset()
			b.Add(item.Doc)
			docs, item.Err = q.run(item.Doc, b.View(), now)
			item.Dropped = len(docs) == 0
		}
		if !live(&item) {
			out = append(out, item)
			continue
		}
		for _, item.Doc = range docs {
			out = append(out, item)
		}
	}
	return out
}

// run returns the documents that one becomes. They get its special fields, but each an _id of its own.
func (q *Query) run(in value.Value, table *segment.Table, now time.Time) (docs []value.Value, err error) {
	snapshots := slices.Repeat([]*shard.Snapshot{shard.Transient(table)}, len(q.plan.Collections))
	ctx, cancel := context.WithTimeout(context.Background(), longestRun)
	defer cancel()
	id, room := in.Field(document.ID), document.MaxSize
	_, err = exec.Run(ctx, exec.Query{Plan: q.plan, Env: *q.env(now), Snapshots: snapshots}, func(columns []*vector.Vector, n int) error {
		for row := range n {
			members := slices.DeleteFunc(slices.Clone(in.Members()), func(m value.Member) bool { return !document.IsSpecial(m.Key) })
			for _, spreads := range []bool{true, false} {
				for i, named := range q.plan.Outputs {
					if o := (output{Output: named}); o.Spread == spreads {
						members = o.add(members, columns[i].Value(row).Clone())
					}
				}
			}
			doc := value.NewObject(members)
			if !id.IsNull() && value.CompareStrict(id, doc.Field(document.ID)) == 0 {
				doc = patch.With(doc, document.ID, value.NewString(ingest.Nth(string(value.AppendText(nil, id)), len(docs))))
			}
			weight, err := patch.Weigh(doc, room)
			if docs, room = append(docs, doc), room-weight; err != nil || len(docs) > mostDocuments {
				return fault.New(fault.TooLarge, "one record may become at most %d documents and %d MiB", mostDocuments, document.MaxSize>>20)
			}
		}
		return nil
	})
	if err != nil {
		return nil, failed(err)
	}
	return docs, nil
}
