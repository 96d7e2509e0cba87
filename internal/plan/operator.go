package plan

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// operator is a logical operator. All but aggregates and relayers pass on every column of their inputs, so a scan may gain columns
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

	kind    value.Kind // As declared; undefined if it was not.
	sources []*scalar  // Of a relayer, its value in each input; of an outerOp, what it stands for.

	marked   int // By lowering: 1 + how many were marked before it.
	position int // In the input of the operator being lowered.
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
	sets  [][]*column      // The keys of each grouping set, if there are several.
	set   *column          // Then the number of a row's set, from 1.
	// erased has the members that DISTINCT leaves out of an object before grouping by it.
	erased map[*column][]string
	groups float64 // An estimate, if joins were ordered.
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
	early         bool // See [Sort.Early].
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
	return &sortOp{input: input, keys: keys, limit: limit, offset: offset}
}
