// Package transform runs ingest transformations: queries over the relation _input.
//
// A query that filters and computes is run a batch at a time on the columns of its input, and columns that it only
// passes on are not touched. Any other query, such as one with UNNEST or UNION, is given each record alone.
package transform

import (
	"cmp"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// Input is the relation that a transformation reads.
const Input = "_input"

// ErrRollup is the error for a query that aggregates across records.
var ErrRollup = fault.New(fault.Unsupported, "a transformation with GROUP BY, DISTINCT or aggregates is a rollup, which only a collection's own transformation can be")

// Query is a compiled transformation. It implements ingest.Transform.
type Query struct {
	plan   *plan.Plan
	params []value.Value

	// The rest is set only if the query just filters and computes.
	scan    *plan.Scan
	filters []formula
	outputs []output // But for the star.
	star    bool
	except  []string
}

// A formula is an expression with the top-level fields that it reads.
type formula struct {
	*expr.Node
	inputs []string
	whole  bool // It reads the document as one value.
}

type output struct {
	formula
	plan.Output
	copies  bool // It is its one input, unchanged.
	derived bool // Its inputs are all stored as they came, so it can be computed again from a stored document.
}

// catalog has only the input, which may hold any field.
type catalog struct{}

func (catalog) Collection(name plan.CollectionName) (plan.Collection, error) {
	if name.Name != Input {
		return nil, fault.New(fault.Query, "a transformation can read only %s, not %.120s", Input, name)
	}
	return catalog{}, nil
}

func (catalog) Version() uint64             { return 0 }
func (catalog) Holds(string) bool           { return true }
func (catalog) Fields() []string            { return nil }
func (catalog) Definition() plan.Definition { return plan.Definition{} }
func (catalog) Documents() int64            { return 1 }
func (catalog) Tables() []*segment.Table    { return nil }

// Compile plans a transformation.
func Compile(sql string) (*Query, error) {
	q, err := planQuery(sql)
	if err != nil {
		return nil, err
	}
	if err := refuseAcrossRecords(q.plan.Root); err != nil {
		return nil, err
	}
	q.flatten()
	return q, nil
}

func planQuery(sql string) (*Query, error) {
	script, err := syntax.Parse(sql)
	if err != nil {
		return nil, err
	}
	tree, ok := script.Statement.(*syntax.Query)
	if !ok {
		return nil, fault.New(fault.Query, "a transformation must be a SELECT")
	}
	q := new(Query)
	if q.plan, q.params, err = plan.Embedded(catalog{}, plan.Request{SQL: sql}, script.Params, tree); err != nil {
		return nil, err
	} else if len(q.plan.Collections) == 0 {
		return nil, fault.New(fault.Query, "a transformation must read FROM %s", Input)
	}
	for i, o := range q.plan.Outputs {
		if !o.Spread && slices.ContainsFunc(q.plan.Outputs[:i], func(p plan.Output) bool { return !p.Spread && p.Name == o.Name }) {
			return nil, fault.New(fault.Query, "the transformation gives two fields called %.100q; name them with AS", o.Name)
		}
	}
	return q, nil
}

func refuseAcrossRecords(node plan.Node) error {
	switch n := node.(type) {
	case *plan.Project:
		return refuseAcrossRecords(n.Input)
	case *plan.Filter:
		return refuseAcrossRecords(n.Input)
	case *plan.Aggregate:
		return ErrRollup
	case *plan.Join:
		if n.Kind == plan.FullOuter { // As grouping sets with a grand total are planned.
			return cmp.Or(refuseAcrossRecords(n.Probe), refuseAcrossRecords(n.Build))
		}
	case *plan.Union:
		for _, input := range n.Inputs {
			if err := refuseAcrossRecords(input); err != nil {
				return err
			}
		}
	case *plan.Sort, *plan.Window:
		return fault.New(fault.Query, "a transformation sees each record alone, so it cannot have ORDER BY, LIMIT or a window function")
	}
	return nil
}

// flatten fills in the query if its plan is a projection of filters of a scan.
func (q *Query) flatten() {
	node, exprs := q.plan.Root, []*expr.Node(nil)
	if project, ok := node.(*plan.Project); ok {
		node, exprs = project.Input, project.Exprs
	}
	var conditions []*expr.Node
	for filter, ok := node.(*plan.Filter); ok; filter, ok = node.(*plan.Filter) {
		node, conditions = filter.Input, slices.Insert(conditions, 0, filter.Cond)
	}
	scan, ok := node.(*plan.Scan)
	if !ok || len(scan.Unnests) > 0 {
		return
	}
	q.scan = scan
	for _, f := range scan.Filters {
		q.filters = append(q.filters, q.formula(f.Expr))
	}
	for _, cond := range conditions {
		q.filters = append(q.filters, q.formula(cond))
	}
	for i, named := range q.plan.Outputs {
		e := &expr.Node{Op: expr.Column, Index: i}
		if exprs != nil {
			e = exprs[i]
		}
		o := output{formula: q.formula(e), Output: named}
		if e.Op == expr.Column && o.Spread && o.whole && !q.star {
			q.star, q.except = true, o.Except
			continue
		}
		o.copies = e.Op == expr.Column && !o.Spread && len(scan.Columns[e.Index].Path) == 1 && !scan.Columns[e.Index].AsTime && !o.whole
		q.outputs = append(q.outputs, o)
	}
	for i := range q.outputs {
		o := &q.outputs[i]
		o.derived = !o.Spread && !o.whole && len(o.inputs) > 0 && !document.IsSpecial(o.Name) && !q.Keeps(o.Name) &&
			!slices.ContainsFunc(o.inputs, func(field string) bool { return !q.Keeps(field) || document.IsSpecial(field) })
	}
}

func (q *Query) formula(e *expr.Node) formula {
	f := formula{Node: e}
	var visit func(*expr.Node)
	visit = func(n *expr.Node) {
		if n.Op == expr.Column && n.Index < len(q.scan.Columns) {
			if path := q.scan.Columns[n.Index].Path; len(path) == 0 {
				f.whole = true
			} else if !slices.Contains(f.inputs, path[0].Key) {
				f.inputs = append(f.inputs, path[0].Key)
			}
		}
		for _, arg := range n.Args {
			visit(arg)
		}
	}
	visit(e)
	return f
}

// named returns the output with a name, or nil.
func (q *Query) named(name string) *output {
	if i := slices.IndexFunc(q.outputs, func(o output) bool { return !o.Spread && o.Name == name }); i >= 0 {
		return &q.outputs[i]
	}
	return nil
}

// implied reports whether a field of the input goes on without being named: by the star, or because it is special.
func (q *Query) implied(field string) bool {
	return (q.star || document.IsSpecial(field)) && !slices.Contains(q.except, field) && q.named(field) == nil
}

// Keeps implements ingest.Transform.
func (q *Query) Keeps(field string) bool {
	o := q.named(field)
	return q.implied(field) || o != nil && o.copies && o.inputs[0] == field
}

// Reads implements ingest.Transform.
func (q *Query) Reads(field string) bool {
	reads := func(f formula) bool { return f.whole || slices.Contains(f.inputs, field) }
	return q.scan == nil || slices.ContainsFunc(q.filters, reads) || slices.ContainsFunc(q.outputs, func(o output) bool { return reads(o.formula) })
}

func (q *Query) env(now time.Time) *expr.Env {
	return &expr.Env{Params: q.params, Now: now.UnixMicro()}
}
