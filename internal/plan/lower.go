package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
)

// nodeBytes is about what one expression node or column of a cached plan occupies.
const nodeBytes = 112

// lowering turns logical operators into nodes. Going down, each marks the columns that it reads; coming up, it finds
// them by position.
type lowering struct {
	*binder
	marked []*column // In the order marked.
}

func (b *binder) lowerResult(r result) (Node, []Output) {
	l := &lowering{binder: b}
	values, outputs := make([]*scalar, len(r.outputs)), make([]Output, len(r.outputs))
	for i, o := range r.outputs {
		values[i], outputs[i] = o.value, Output{Name: o.name, Spread: o.spread, Except: o.except}
		if strings.HasPrefix(o.name, "?") {
			outputs[i].Label = o.label
		}
		if o.element { // An object is shown by the spread beside this output, which hides the member of its name.
			values[i] = b.node(expr.Case, b.hasKind(o.value, value.Object), b.step(o.value, value.Step{Key: o.name}), o.value)
		}
		b.bytes += nodeBytes + len(o.except)*16
	}
	l.countReaders(r.op)
	return l.project(r.op, values), outputs
}

func (l *lowering) mark(scalars ...*scalar) {
	for _, s := range scalars {
		l.eachColumn(s, func(c *column) {
			if c.marked == 0 {
				l.marked = append(l.marked, c)
				c.marked = len(l.marked)
			}
		})
	}
}

// input lowers op and makes its columns the ones that lowerExpr refers to.
func (l *lowering) input(op operator) (Node, []*column) {
	node, columns := op.lower(l)
	l.place(columns)
	return node, columns
}

func (l *lowering) place(columns []*column) {
	l.spend(len(columns))
	l.bytes += nodeBytes
	for i, c := range columns {
		c.position = i
	}
}

func (l *lowering) lowerExpr(s *scalar) *expr.Node {
	switch {
	case s == nil:
		return nil
	case s.lowered != nil:
		l.spend(s.size) // Whoever evaluates the plan walks it as a tree.
		return s.lowered
	}
	l.spend(1)
	l.bytes += nodeBytes
	n := &expr.Node{Op: s.op, Args: l.lowerExprs(s.args), Index: s.slot, Value: s.value, Kind: s.kind, Func: s.fn}
	if s.op == expr.Apply {
		n.Higher = function.LookupHigherOrder(s.text)
	}
	if s.op == expr.Column {
		n.Index = s.column.position
	}
	if s.constant() {
		s.lowered = n
	}
	return n
}

func (l *lowering) lowerExprs(scalars []*scalar) []*expr.Node {
	if len(scalars) == 0 {
		return nil
	}
	nodes := make([]*expr.Node, len(scalars))
	for i, s := range scalars {
		nodes[i] = l.lowerExpr(s)
	}
	return nodes
}

// chargePath accounts for a path that the plan keeps.
func (l *lowering) chargePath(path value.Path) value.Path {
	l.spend(len(path))
	l.bytes += nodeBytes + len(path)*32
	return path
}

func (op *scanOp) lower(l *lowering) (Node, []*column) {
	l.mark(op.conds...)
	scan := &Scan{Source: op.source, Access: op.access}
	var columns []*column
	for _, c := range l.marked {
		if c.owner == op {
			columns = append(columns, c)
			scan.Columns = append(scan.Columns, l.scanColumn(c))
		}
	}
	for _, array := range op.arrays {
		scan.Unnests = append(scan.Unnests, ScanUnnest{array.level, l.chargePath(array.path())})
	}
	l.place(columns)
	scan.Filters = l.scanFilters(slices.DeleteFunc(slices.Clone(op.conds), func(s *scalar) bool { return s.guarded() != nil }))
	for _, cond := range op.conds {
		if guarded := cond.guarded(); guarded != nil {
			f := ScanFilter{Expr: l.lowerExpr(cond)}
			f.Terms, f.Exact = l.terms(guarded, subjects{})
			scan.Filters = append(scan.Filters, f)
		}
	}
	return scan, columns
}

func (op *valuesOp) lower(l *lowering) (Node, []*column) {
	values := &Values{Columns: len(op.columns), Rows: make([][]*expr.Node, len(op.rows))}
	for i, row := range op.rows {
		values.Rows[i] = l.lowerExprs(row)
	}
	return values, op.columns
}

func (op *describeOp) lower(*lowering) (Node, []*column) { return new(op.node), op.columns }

func (op *filterOp) lower(l *lowering) (Node, []*column) {
	l.mark(op.conds...)
	input, columns := l.input(op.input)
	slices.SortStableFunc(op.conds, safeFirst)
	return &Filter{Input: input, Cond: l.lowerExpr(l.chain(expr.And, op.conds))}, columns
}

func (op *computeOp) lower(l *lowering) (Node, []*column) {
	wanted := slices.DeleteFunc(op.computed, func(c computed) bool { return c.column.marked == 0 })
	if len(wanted) == 0 {
		return op.input.lower(l)
	}
	above := len(l.marked)
	for _, c := range wanted {
		l.mark(c.value)
	}
	input, available := l.input(op.input)
	var columns []*column
	var values []*scalar
	l.spend(above)
	for _, c := range l.marked[:above] {
		if c.position < len(available) && available[c.position] == c {
			columns, values = append(columns, c), append(values, l.ref(c, 0))
		}
	}
	for _, c := range wanted {
		columns, values = append(columns, c.column), append(values, c.value)
	}
	return &Project{Input: input, Exprs: l.lowerExprs(values)}, columns
}

func (op *unnestOp) lower(l *lowering) (Node, []*column) {
	l.mark(op.array)
	input, columns := l.input(op.input)
	return &Unnest{Input: input, Array: l.lowerExpr(op.array)}, append(slices.Clip(columns), op.element, op.ordinal)
}

func (op *aggregateOp) lower(l *lowering) (Node, []*column) {
	calls := slices.DeleteFunc(op.calls, func(c aggregateCall) bool { return c.column.marked == 0 })
	for _, key := range op.keys {
		l.mark(key.value)
	}
	for _, c := range calls {
		l.mark(c.args...)
		l.mark(c.filter)
	}
	node := &Aggregate{Groups: op.groups}
	node.Input, _ = l.input(op.input)
	var columns []*column
	for _, key := range op.keys {
		node.Keys, columns = append(node.Keys, l.lowerExpr(key.value)), append(columns, key.column)
	}
	for _, c := range calls {
		node.Calls = append(node.Calls, AggregateCall{c.fn, l.lowerExprs(c.args), c.distinct, l.lowerExpr(c.filter)})
		columns = append(columns, c.column)
	}
	return node, columns
}

func (op *sortOp) lower(l *lowering) (Node, []*column) {
	for _, key := range op.keys {
		l.mark(key.value)
	}
	input, columns := l.input(op.input)
	return &Sort{Input: input, Keys: l.lowerKeys(op.keys), Limit: l.lowerExpr(op.limit), Offset: l.lowerExpr(op.offset), Early: op.early}, columns
}

func (l *lowering) lowerKeys(keys []sortKey) (lowered []SortKey) {
	for _, key := range keys {
		lowered = append(lowered, SortKey{l.lowerExpr(key.value), key.desc, key.nullsFirst})
	}
	return lowered
}
