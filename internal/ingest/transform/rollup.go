package transform

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// StateField holds, in a row of a rollup, the state of each aggregate under the name of its output.
const StateField = "_state"

// The other members of a state.
const (
	keysMember  = "#keys"
	shownMember = "#shown" // Whether HAVING holds.
)

// Rollup is a transformation that aggregates. It implements ingest.Transform.
//
// Apply turns a batch of events into a document for each group, whose _id is made from the keys and whose [StateField] is
// the batch's share. The collection appends that to the stored state, as a merge rule, and Fold then combines the two. So
// the states change in the shard's writer, in the same log entry as a source's position or a request's receipt.
type Rollup struct {
	params  []value.Value
	states  plan.Plan // Gives the keys and the states of the groups of its input.
	scans   []*plan.Scan
	keys    int
	members []string     // Of the state, for each aggregate.
	having  []*expr.Node // This and the outputs read the keys and then the aggregates.
	outputs []output
}

// CompileRollup plans a transformation for which [Compile] gives [ErrRollup].
func CompileRollup(sql string) (*Rollup, error) {
	q, err := planQuery(sql)
	if err != nil {
		return nil, err
	}
	r, node := &Rollup{params: q.params, states: *q.plan}, q.plan.Root
	for i, named := range q.plan.Outputs {
		r.outputs = append(r.outputs, output{formula: formula{Node: &expr.Node{Op: expr.Column, Index: i}}, Output: named})
	}
	if project, ok := node.(*plan.Project); ok {
		for i, e := range project.Exprs {
			r.outputs[i].Node = e
		}
		node = project.Input
	}
	for filter, ok := node.(*plan.Filter); ok; filter, ok = node.(*plan.Filter) {
		node, r.having = filter.Input, append(r.having, filter.Cond)
	}
	groups, ok := node.(*plan.Aggregate)
	if !ok || !r.findScans(groups.Input) {
		return nil, fault.New(fault.Query, "a rollup is one SELECT with one list of keys, over %s and the UNNEST of its arrays", Input)
	}
	states := &plan.Aggregate{Input: groups.Input, Keys: groups.Keys}
	r.states.Root, r.keys = states, len(groups.Keys)
	for i, c := range groups.Calls {
		if c.Distinct || !c.Func.Bounded() {
			return nil, fault.New(fault.Query, "a rollup cannot keep %s, which needs every value; APPROX_DISTINCT and APPROX_PERCENTILE do not",
				strings.ToUpper(c.Func.Name)+map[bool]string{true: "(DISTINCT)"}[c.Distinct])
		}
		member := "#" + strconv.Itoa(i+1)
		if at := slices.IndexFunc(r.outputs, func(o output) bool { return o.Op == expr.Column && o.Index == r.keys+i }); at >= 0 {
			member = r.outputs[at].Name
		}
		c.Func = function.StateOf(c.Func)
		states.Calls, r.members = append(states.Calls, c), append(r.members, member)
	}
	return r, r.check()
}

// findScans reports whether each row of an operator comes from one record.
func (r *Rollup) findScans(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Scan:
		r.scans = append(r.scans, n)
		return true
	case *plan.Project:
		return r.findScans(n.Input)
	case *plan.Filter:
		return r.findScans(n.Input)
	case *plan.Unnest:
		return r.findScans(n.Input)
	case *plan.Union:
		return !slices.ContainsFunc(n.Inputs, func(input plan.Node) bool { return !r.findScans(input) })
	}
	return false
}

func anyNode(n *expr.Node, is func(*expr.Node) bool) bool {
	return is(n) || slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return anyNode(arg, is) })
}

func (r *Rollup) check() error {
	computed := slices.Clone(r.having)
	for _, o := range r.outputs {
		switch computed = append(computed, o.Node); {
		case o.Spread:
			return fault.New(fault.Query, "a rollup must name each of its fields")
		case o.Name == document.EventTime:
			if anyNode(o.Node, func(n *expr.Node) bool { return n.Op == expr.Column && n.Index >= r.keys }) {
				return fault.New(fault.Query, "the %s of a rollup must be one of its keys", o.Name)
			}
		case document.IsSpecial(o.Name) || o.Name == StateField || strings.HasPrefix(o.Name, "#"):
			return fault.New(fault.Query, "a rollup cannot have a field called %.100q", o.Name)
		}
	}
	varies := func(n *expr.Node) bool { return n.Op == expr.Call && n.Func.Varies(len(n.Args)) }
	if slices.ContainsFunc(computed, func(n *expr.Node) bool { return anyNode(n, varies) }) {
		return fault.New(fault.Query, "outside its keys and aggregates, a rollup cannot depend on chance or on the present time")
	}
	return nil
}

// Fields returns the names of the outputs, in order.
func (r *Rollup) Fields() (names []string) {
	for _, o := range r.outputs {
		names = append(names, o.Name)
	}
	return names
}

// Shown returns the condition that a stored row must meet to be seen, in SQL, or "" if there is no HAVING.
func (r *Rollup) Shown() string {
	if r.having == nil {
		return ""
	}
	return StateField + "." + syntax.QuoteName(shownMember) + " = TRUE"
}

// Rows implements ingest.Transform. States are merged as values.
func (*Rollup) Rows(*segment.Table, time.Time) *segment.Table { return nil }

// Derive implements ingest.Transform.
func (*Rollup) Derive() func(value.Value) (value.Value, error) { return nil }

// Patch implements ingest.Transform.
func (*Rollup) Patch(steps value.Value, _ time.Time) (value.Value, error) {
	return steps, shard.ErrAppendOnly
}

// Reads implements ingest.Transform.
func (r *Rollup) Reads(field string) bool { return r.reads(field, false) }

func (r *Rollup) reads(field string, orWhole bool) bool {
	is := func(level int, path value.Path) bool {
		return level == 0 && (len(path) == 0 && orWhole || len(path) > 0 && path[0].Key == field)
	}
	return slices.ContainsFunc(r.scans, func(scan *plan.Scan) bool {
		return slices.ContainsFunc(scan.Columns, func(c plan.ScanColumn) bool { return is(c.Level, c.Path) }) ||
			slices.ContainsFunc(scan.Unnests, func(u plan.ScanUnnest) bool { return is(u.Level, u.Path) })
	})
}

// Apply implements ingest.Transform. The documents of a run of records go with the first, and the others are dropped.
func (r *Rollup) Apply(items []ingest.Item, now time.Time) (out []ingest.Item) {
	var records [][]ingest.Item
	for rest := items; len(rest) > 0; {
		n := 0
		for ; n < len(rest) && (n == 0 || rest[n].From == rest[0].From); n++ {
			if live(&rest[n]) {
				rest[n].Err = checkEvent(&rest[n])
			}
		}
		if record := rest[:n]; slices.ContainsFunc(record, func(item ingest.Item) bool { return live(&item) }) &&
			!slices.ContainsFunc(record, func(item ingest.Item) bool { return item.Err != nil }) {
			records = append(records, record)
		}
		rest = rest[n:]
	}
	// A record that makes the query fail is found by halving.
	made := map[*ingest.Item][]value.Value{}
	var try func(records [][]ingest.Item)
	try = func(records [][]ingest.Item) {
		docs, err := r.groups(records, now)
		switch {
		case err == nil:
			made[&records[0][0]] = docs
		case len(records) == 1:
			records[0][0].Err = failed(err)
		default:
			try(records[:len(records)/2])
			try(records[len(records)/2:])
		}
	}
	if records != nil {
		try(records)
	}
	for i, item := range items {
		for _, doc := range made[&items[i]] {
			out = append(out, ingest.Item{Doc: doc, From: item.From})
		}
		if made[&items[i]] == nil {
			item.Dropped = true
			out = append(out, item)
		}
	}
	return out
}

// checkEvent refuses anything but an addition.
func checkEvent(item *ingest.Item) error {
	doc := item.Doc
	if doc.Kind() != value.Object {
		return document.NotObject(doc)
	}
	op, err := item.Op, error(nil)
	if op == shard.Put {
		op, err = document.ParseOp(doc.Field(document.Op))
	}
	switch {
	case err != nil:
		return err
	case item.Mirrored, op != shard.Put && op != shard.Insert && op != shard.Create:
		return shard.ErrAppendOnly
	}
	return nil
}

// groups returns the document of each group of some records.
func (r *Rollup) groups(records [][]ingest.Item, now time.Time) (docs []value.Value, err error) {
	var stamper document.Stamper
	stamper.Reset(now)
	b, timed, wanted := segment.NewBuilder(), r.reads(document.EventTime, true), map[string]bool{}
	var read []value.Member
	for _, record := range records {
		for i := range record {
			if !live(&record[i]) {
				continue
			}
			read = read[:0]
			for _, m := range record[i].Doc.Members() {
				reads, known := wanted[m.Key]
				if !known {
					reads = m.Key != document.EventTime && r.reads(m.Key, true)
					wanted[m.Key] = reads
				}
				if reads {
					read = append(read, m)
				}
			}
			if timed {
				at, err := stamp(&stamper, document.EventTime, record[i].Doc.Field(document.EventTime))
				if err != nil {
					return nil, err
				}
				b.Root().Child(document.EventTime).AddValue(uint32(b.Rows()), at)
			}
			b.Add(value.NewSortedObject(read))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), longestRun)
	defer cancel()
	q := exec.Query{Plan: &r.states, Env: expr.Env{Params: r.params, Now: now.UnixMicro()}}
	q.Snapshots = slices.Repeat([]*shard.Snapshot{shard.Transient(b.View())}, len(r.states.Collections))
	_, err = exec.Run(ctx, q, func(columns []*vector.Vector, n int) error {
		for i := range n {
			row := make([]value.Value, len(columns))
			for j, column := range columns {
				if row[j] = column.Value(i).Clone(); row[j].IsNull() {
					row[j] = value.NewNull()
				}
			}
			doc, err := r.document(row, &stamper)
			if docs = append(docs, doc); err != nil {
				return err
			} else if len(docs) > mostDocuments {
				return fault.New(fault.TooLarge, "one record may be in at most %d groups", mostDocuments)
			}
		}
		return nil
	})
	return docs, err
}

// document returns the change for the keys and states of a group. It refuses whatever the writer would.
func (r *Rollup) document(row []value.Value, stamper *document.Stamper) (value.Value, error) {
	keys := value.NewArray(row[:r.keys])
	state := []value.Member{{Key: keysMember, Value: keys}}
	for i, name := range r.members {
		state = append(state, value.Member{Key: name, Value: row[r.keys+i]})
	}
	id := sha256.Sum256(value.AppendKey(nil, keys))
	members := []value.Member{{Key: document.ID, Value: value.NewString(hex.EncodeToString(id[:16]))}, {Key: StateField, Value: value.NewObject(state)}}
	if i := slices.IndexFunc(r.outputs, func(o output) bool { return o.Name == document.EventTime }); i >= 0 {
		at, err := stamp(stamper, document.EventTime, r.evaluator(row)(r.outputs[i].Node))
		if err != nil {
			return at, err
		}
		members = append(members, value.Member{Key: document.EventTime, Value: at})
	}
	doc := value.NewObject(members)
	_, err := patch.Weigh(value.NewArray([]value.Value{doc}), document.MaxSize/(4+len(r.outputs))) // Folding nests it, and repeats its keys.
	return doc, err
}

// evaluator returns a function that gives null where an expression over the row fails, since the events behind it are
// sound and later ones may mend it.
func (r *Rollup) evaluator(row []value.Value) func(*expr.Node) value.Value {
	var b vector.Batch
	return func(n *expr.Node) value.Value {
		if n.Op == expr.Column {
			return row[n.Index]
		}
		if b.N == 0 {
			columns := make([]*vector.Vector, len(row))
			for i, x := range row {
				columns[i] = new(vector.Vector)
				columns[i].Push(x)
			}
			b.Hold(1, columns...)
		}
		result, err := expr.Compile(n, &expr.Env{Params: r.params}).Eval(&b)
		if err != nil {
			return value.NewNull()
		}
		return result.Value(0).Clone()
	}
}

// Fold is the collection's ingest.Hook. It makes one state of those that a merge has listed, and works out the outputs.
func (r *Rollup) Fold(doc value.Value, whole bool) (value.Value, error) {
	listed := doc.Field(StateField)
	if !whole {
		return doc, nil
	} else if listed.Kind() != value.Array {
		return doc, shard.ErrAppendOnly
	}
	each := func(member string) (values []value.Value) {
		for _, state := range listed.Elems() {
			values = append(values, state.Field(member))
		}
		return values
	}
	keys := slices.MinFunc(each(keysMember), value.CompareStrict) // As GROUP BY chooses between 1 and 1.0.
	row, state := slices.Clone(keys.Elems()), []value.Member{{Key: keysMember, Value: keys}}
	for _, name := range r.members {
		merged, result, err := function.MergeStates(each(name)...)
		if err != nil {
			return doc, failed(err)
		}
		row, state = append(row, result), append(state, value.Member{Key: name, Value: merged})
	}
	evaluate := r.evaluator(row)
	if r.having != nil {
		hidden := slices.ContainsFunc(r.having, func(n *expr.Node) bool { return value.CompareStrict(evaluate(n), value.NewBool(true)) != 0 })
		state = append(state, value.Member{Key: shownMember, Value: value.NewBool(!hidden)})
	}
	members := []value.Member{
		{Key: document.ID, Value: doc.Field(document.ID)}, {Key: document.EventTime, Value: doc.Field(document.EventTime)},
		{Key: StateField, Value: value.NewObject(state)},
	}
	for _, o := range r.outputs {
		if o.Name != document.EventTime {
			members = append(members, value.Member{Key: o.Name, Value: evaluate(o.Node)})
		}
	}
	return value.NewObject(members), nil
}

// Keeps implements ingest.Transform.
func (*Rollup) Keeps(string) bool { return false }
