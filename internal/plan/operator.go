package plan

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// operator is a logical operator. All but aggregateOp pass on every column of their input, so a scan may gain columns
// for as long as the query is being bound.
type operator interface {
	// lower returns the operator's node and its columns in order. Those of its columns that are read above it have
	// been marked.
	lower(l *lowering) (Node, []*column)
}

// column is a value that an operator produces.
type column struct {
	owner  operator
	serial int
	label  string // For messages.

	// A scan's columns form a tree for each level, whose root is the document or element.
	level    int
	parent   *column
	childKey // How it follows from parent.
	children map[childKey]*column
	ordinal  bool

	needed   bool // Set by lowering.
	position int  // In the input of the operator being lowered.
}

type childKey struct {
	step   value.Step
	asTime bool // There is no step: it is the parent's value, read for a cast to timestamp.
}

func (b *binder) newColumn(owner operator, label string) *column {
	b.columns++
	return &column{owner: owner, serial: b.columns, label: label}
}

func (b *binder) child(parent *column, key childKey) *column {
	c := parent.children[key]
	if c == nil {
		c = b.newColumn(parent.owner, "")
		c.level, c.parent, c.childKey = parent.level, parent, key
		if parent.children == nil {
			parent.children = map[childKey]*column{}
		}
		parent.children[key] = c
	}
	return c
}

// scan returns the scan that reads c, or nil.
func (c *column) scan() *scanOp {
	scan, _ := c.owner.(*scanOp)
	return scan
}

// path returns the steps from the root of c's level.
func (c *column) path() value.Path {
	switch {
	case c.parent == nil:
		return nil
	case c.asTime:
		return c.parent.path()
	}
	return append(c.parent.path(), c.step)
}

func (c *column) String() string {
	if path := c.path(); path != nil {
		return path.String()
	}
	if c.asTime {
		return c.parent.label
	}
	return c.label
}

type scanOp struct {
	source int
	arrays []*column // arrays[i] makes level i+1.
	conds  []*scalar
	access segment.Access
}

type valuesOp struct {
	columns []*column
	rows    [][]*scalar
}

type describeOp struct {
	node    Describe
	columns []*column
}

type filterOp struct {
	input operator
	conds []*scalar
}

// computeOp adds columns, for expressions that must not be evaluated again at each use.
type computeOp struct {
	input    operator
	computed []computed
}

type computed struct {
	column *column
	value  *scalar
}

type unnestOp struct {
	input            operator
	array            *scalar
	element, ordinal *column
}

type aggregateOp struct {
	input operator
	keys  []computed
	calls []aggregateCall
	byID  map[int]computed // Keys and calls.
	// erased has the members that DISTINCT leaves out of an object before grouping by it.
	erased map[*column][]string
}

type aggregateCall struct {
	column   *column
	fn       *function.Aggregate
	args     []*scalar
	distinct bool
	filter   *scalar
}

type sortOp struct {
	input         operator
	keys          []sortKey
	limit, offset *scalar
}

type sortKey struct {
	value            *scalar
	desc, nullsFirst bool
}

// compute returns a column that holds s, and adds it to *op.
func (b *binder) compute(op *operator, s *scalar, label string) *scalar {
	top, ok := (*op).(*computeOp)
	if !ok || b.reads(s, top) {
		top = &computeOp{input: *op}
		*op = top
	}
	c := b.newColumn(top, label)
	top.computed = append(top.computed, computed{c, s})
	return b.ref(c, s.pos)
}

// reads reports whether s reads a column that op makes.
func (b *binder) reads(s *scalar, op operator) (found bool) {
	b.eachColumn(s, func(c *column) { found = found || c.owner == op })
	return found
}

// sorted orders and cuts input. Any of the other arguments may be nil.
func sorted(input operator, keys []sortKey, limit, offset *scalar) operator {
	if inner, ok := input.(*sortOp); ok && inner.limit == nil {
		switch {
		case inner.offset == nil && keys != nil:
			input = inner.input
		case inner.offset == nil:
			input, keys = inner.input, inner.keys
		case keys == nil && offset == nil:
			input, keys, offset = inner.input, inner.keys, inner.offset
		}
	}
	if keys == nil && limit == nil && offset == nil {
		return input
	}
	return &sortOp{input, keys, limit, offset}
}

// filtered keeps the rows of input for which cond is true.
func (b *binder) filtered(input operator, cond *scalar) operator {
	for _, c := range operands(nil, b.pushNot(cond, false), expr.And) {
		if c.op != expr.Const || c.value.Kind() != value.Bool || !c.value.Bool() {
			input = b.push(input, c)
		}
	}
	return input
}

// push applies one conjunct as far down as it can go. One that may fail never passes anything that drops rows, which
// could be what keeps it from failing.
func (b *binder) push(input operator, cond *scalar) operator {
	if b.sink(input, cond) {
		return input
	}
	return &filterOp{input, []*scalar{cond}}
}

// sink puts cond inside or below input, and reports whether it could.
func (b *binder) sink(input operator, cond *scalar) bool {
	b.spend(1)
	if filter, ok := input.(*filterOp); ok {
		if cond.has(fallible) || !b.sink(filter.input, cond) {
			filter.conds = append(filter.conds, cond)
		}
		return true
	}
	if cond.has(volatile) {
		return false
	}
	var below *operator
	switch op := input.(type) {
	case *scanOp:
		op.conds = append(op.conds, cond)
		return true
	case *computeOp:
		if !b.reads(cond, op) {
			below = &op.input
		}
	case *unnestOp:
		if !cond.has(fallible) && !b.reads(cond, op) {
			below = &op.input
		}
	case *sortOp:
		if op.limit == nil && op.offset == nil {
			below = &op.input
		}
	case *aggregateOp:
		if cond = b.beforeGrouping(op, cond); cond != nil {
			below = &op.input
		}
	}
	if below != nil {
		*below = b.push(*below, cond)
	}
	return below != nil
}

// beforeGrouping restates a condition on the keys of op over its input, or returns nil. Only comparisons will do: any
// other function might tell apart the values of one group, such as 1 and 1.0.
func (b *binder) beforeGrouping(op *aggregateOp, cond *scalar) *scalar {
	possible := !cond.constant() && onlyCompares(cond)
	moved := b.rewrite(cond, func(s *scalar) *scalar {
		if !possible || s.op != expr.Column {
			return nil
		}
		b.spend(len(op.keys))
		for _, key := range op.keys {
			if key.column == s.column && !key.value.has(volatile) {
				return key.value
			}
		}
		possible = false
		return nil
	})
	if !possible {
		return nil
	}
	return moved
}

func onlyCompares(s *scalar) bool {
	_, compares := comparisons[s.text]
	if s.op == expr.And || s.op == expr.Or || s.op == expr.In || s.op == expr.Call && compares ||
		s.calls("not") || s.calls("is_null") {
		for _, arg := range s.args {
			if !onlyCompares(arg) {
				return false
			}
		}
		return true
	}
	return s.op == expr.Column || s.constant()
}
