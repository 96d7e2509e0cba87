package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	maxColumns   = 10000 // Of one select list, after * is expanded.
	maxRelations = 128   // Of one FROM clause.
	maxWarnings  = 16

	// Aliases, stars and BETWEEN let a short text stand for a huge tree. Planning may take only so many steps.
	baseSteps    = 1 << 19
	stepsPerByte = 16
)

// binder plans one statement. It reports an error by panicking with a failure, which bind recovers.
type binder struct {
	entry
	cat       Catalog
	sql       string
	workspace string
	slots     []value.Value
	literals  int // The slots before the parameters.
	pinned    map[int]bool
	ids       map[string]int // See id.
	lambdas   lambdaScope
	scans     []*scanOp
	columns   int // Made so far.
	depth     int // Of queries, counting those reached through a CTE.
	steps     int // Left to spend.
}

type failure struct{ error }

func bind(cat Catalog, req Request, script syntax.Script, slots []value.Value) (e *entry, err error) {
	sql, defaultLimit := req.SQL, req.DefaultLimit > 0
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	b := &binder{
		entry: entry{plan: &Plan{}, params: script.Params, bytes: len(sql) + nodeBytes*8},
		cat:   cat, workspace: cmp.Or(req.Workspace, DefaultWorkspace), sql: sql, slots: slots, literals: len(slots) - len(script.Params) - 1,
		pinned: map[int]bool{}, ids: map[string]int{}, steps: baseSteps + stepsPerByte*len(sql),
	}
	statement := script.Statement
	if explain, ok := statement.(*syntax.Explain); ok {
		b.plan.Explain, b.plan.Analyze, statement = true, explain.Analyze, explain.Statement
	}
	var r result
	switch s := statement.(type) {
	case *syntax.Describe:
		r = b.describe(s)
	case *syntax.Query:
		r = b.query(s, nil)
		defaultLimit = defaultLimit && !hasLimit(s)
	default:
		return nil, ErrNotQuery
	}
	if defaultLimit {
		r.op = sorted(r.op, nil, b.slot(len(slots)-1), nil)
	}
	b.plan.Root, b.plan.Outputs = b.lowerResult(r)
	if b.plan.Explain {
		b.plan.Outputs = []Output{{Name: "EXPLAIN"}}
	}
	return new(b.entry), nil
}

func hasLimit(q *syntax.Query) bool {
	inner, bracketed := q.Body.(*syntax.Query)
	return q.Limit != nil || bracketed && hasLimit(inner)
}

func (b *binder) fail(pos syntax.Pos, format string, args ...any) {
	panic(failure{syntax.ErrorAt(b.sql, pos, fault.Query, format, args...)})
}

// unsupported returns the failure for a valid construct that there is no operator or function for.
func (b *binder) unsupported(pos syntax.Pos, what string) failure {
	return failure{syntax.ErrorAt(b.sql, pos, fault.Unsupported, "%s is not supported", what)}
}

func (b *binder) spend(steps int) {
	if b.steps -= steps; b.steps < 0 {
		b.fail(0, "the query is too complex: it repeats its expressions too many times")
	}
}

// warn adds a warning. It has no place, because texts with different spacing share a plan.
func (b *binder) warn(format string, args ...any) {
	if w := fmt.Sprintf(format, args...); len(b.plan.Warnings) < maxWarnings && !slices.Contains(b.plan.Warnings, w) {
		b.plan.Warnings = append(b.plan.Warnings, w)
	}
}

// source returns a collection and its index in the plan.
func (b *binder) source(pos syntax.Pos, name CollectionName) (Collection, int) {
	if name.Workspace == "" {
		name.Workspace = b.workspace
	}
	c, err := b.cat.Collection(name)
	if e, ok := errors.AsType[*fault.Error](err); ok {
		err = syntax.ErrorAt(b.sql, pos, e.Kind, "%s", e.Message)
	}
	if err != nil {
		panic(failure{err})
	}
	if d := c.Definition(); d.View != nil || d.Policy != nil {
		panic(b.unsupported(pos, "a view or row policy"))
	}
	i := slices.Index(b.plan.Collections, name)
	if i < 0 {
		i, b.plan.origins = len(b.plan.Collections), append(b.plan.origins, origin{})
		b.plan.Collections, b.versions = append(b.plan.Collections, name), append(b.versions, c.Version())
	}
	return c, i
}

func (b *binder) describe(d *syntax.Describe) result {
	op := &describeOp{}
	_, op.node.Source = b.source(d.Table.Pos, CollectionName{d.Table.Workspace, d.Table.Name})
	for _, o := range d.Options {
		if !strings.EqualFold(o.Name.Text, "max_field_depth") {
			b.fail(o.Name.Pos, "unknown option %q: expected max_field_depth", o.Name.Text)
		}
		depth := b.setting(o)
		if depth.Kind() != value.Int || depth.Word() < 1 {
			b.fail(o.Name.Pos, "max_field_depth must be an integer above zero")
		}
		op.node.MaxDepth = int(depth.Word())
	}
	r := result{op: op}
	for _, name := range []string{"field", "type", "occurrences", "total"} {
		c := b.newColumn(op, name)
		op.columns = append(op.columns, c)
		r.outputs = append(r.outputs, output{name: name, value: b.ref(c, d.Table.Pos)})
	}
	return r
}

// setting returns an option's value, with a bare word as a string. It is undefined unless the option has a plain one.
func (b *binder) setting(o syntax.Option) value.Value {
	switch e := o.Value.(type) {
	case *syntax.Ident:
		return value.NewString(e.Text)
	case *syntax.Literal, *syntax.Param:
		return b.known(b.expr(e, &scope{}))
	}
	return value.Value{}
}

var accessPaths = map[string]segment.Access{
	"column_scan": segment.ByScan, "index_filter": segment.ByIndex, "index_scan": segment.ByIndex,
}

// applyHints gives hints to the scans from b.scans[first] on. A hint nearer to a scan has come earlier, and wins.
func (b *binder) applyHints(hints []syntax.Option, first int) {
	for _, h := range hints {
		if !strings.EqualFold(h.Name.Text, "access_path") {
			b.warn("the hint %q is unknown and was ignored", h.Name.Text)
			continue
		}
		access := segment.Cheapest
		if v := b.setting(h); v.Kind() == value.String {
			access = accessPaths[strings.ToLower(v.Text())]
		}
		if access == segment.Cheapest {
			b.warn("the hint access_path was ignored: expected column_scan, index_filter or index_scan")
		}
		for _, scan := range b.scans[first:] {
			if scan.access == segment.Cheapest {
				scan.access = access
			}
		}
	}
}

// known returns the value of a constant, literal or parameter, and pins it. For anything else it returns undefined.
func (b *binder) known(s *scalar) value.Value {
	switch {
	case s.op == expr.Const:
		return s.value
	case s.op != expr.Param:
		return value.Value{}
	}
	v := b.slots[s.slot].Clone()
	if !b.pinned[s.slot] {
		b.pinned[s.slot] = true
		b.pins = append(b.pins, pin{slot: s.slot, text: s.text, value: v})
		b.bytes += nodeBytes + valueBytes(v)
	}
	return v
}

// valueBytes is about what the parts of a value occupy.
func valueBytes(v value.Value) (n int) {
	switch kind := v.Kind(); {
	case kind.IsText():
		return len(v.Text())
	case kind == value.Array:
		for _, e := range v.Elems() {
			n += 24 + valueBytes(e)
		}
	case kind == value.Object:
		for _, m := range v.Members() {
			n += 40 + len(m.Key) + valueBytes(m.Value)
		}
	}
	return n
}

// tie notes that the plan relies on two expressions with one id being the same.
func (b *binder) tie(x, y *scalar) {
	if x == y {
		return
	}
	b.spend(1)
	if x.op == expr.Param && x.slot != y.slot {
		b.ties = append(b.ties, [2]int{x.slot, y.slot})
		b.bytes += nodeBytes
	}
	for i := range x.args {
		b.tie(x.args[i], y.args[i])
	}
}
