package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/value"
)

// filtered keeps the rows of input for which cond is true. It holds no subquery.
func (b *binder) filtered(input operator, cond *scalar) operator {
	for _, c := range b.conjuncts(cond) {
		b.tighten(input, c)
		input = b.push(input, c)
	}
	return input
}

// conjuncts returns conditions that are all true exactly when cond is.
func (b *binder) conjuncts(cond *scalar) (conds []*scalar) {
	if cond = b.pushNot(cond, false); cond.has(deferred) {
		cond = b.withoutNulls(cond)
	}
	for _, c := range operands(nil, cond, expr.And) {
		if c.op == expr.Or {
			conds = append(conds, b.factor(c)...)
		} else if c.op != expr.Const || c.value.Kind() != value.Bool || !c.value.Bool() {
			conds = append(conds, c)
		}
	}
	return conds
}

// withoutNulls drops the branches of a condition that a constant null keeps from being true.
func (b *binder) withoutNulls(s *scalar) *scalar {
	isNull := func(s *scalar) bool {
		if s.calls("not") {
			s = s.args[0]
		}
		return s.op == expr.Const && s.value.IsNull()
	}
	if s.op != expr.And && s.op != expr.Or {
		return s
	}
	var args []*scalar
	for _, arg := range s.args {
		if arg = b.withoutNulls(arg); !isNull(arg) {
			args = append(args, arg)
		} else if s.op == expr.And {
			return arg
		}
	}
	if args == nil {
		return b.null()
	}
	return b.chain(s.op, args)
}

// chain joins one or more conditions by AND or OR.
func (b *binder) chain(op expr.Op, args []*scalar) *scalar {
	if len(args) == 1 {
		return args[0]
	}
	return b.node(op, args...)
}

// factor takes out of an OR the conjuncts that all its branches have, so that a join can use them as keys.
func (b *binder) factor(or *scalar) []*scalar {
	var branches [][]*scalar
	common := map[int]*scalar{}
	for i, branch := range operands(nil, or, expr.Or) {
		conds, still := operands(nil, branch, expr.And), map[int]*scalar{}
		for _, c := range conds {
			if id := b.id(c); i == 0 && !c.has(fallible|volatile) && !c.constant() {
				still[id] = c
			} else if common[id] != nil {
				still[id] = common[id]
			}
		}
		if branches, common = append(branches, conds), still; len(common) == 0 {
			return []*scalar{or}
		}
	}
	var factors, rests []*scalar
	for _, conds := range branches {
		rest := slices.DeleteFunc(conds, func(c *scalar) bool {
			first := common[b.id(c)]
			if first == c && !slices.Contains(factors, c) {
				factors = append(factors, c)
			} else if first != nil {
				b.tie(c, first)
			}
			return first != nil
		})
		if len(rest) > 0 {
			rests = append(rests, b.chain(expr.And, rest))
		}
	}
	if len(rests) < len(branches) { // A branch asks for nothing more.
		return factors
	}
	return append(factors, b.chain(expr.Or, rests))
}

// push applies one conjunct as far down as it can go. One that may fail never passes anything that drops rows, which
// could be what keeps it from failing; its guard goes in its place.
func (b *binder) push(input operator, cond *scalar) operator {
	if b.sink(input, cond) {
		return input
	}
	return &filterOp{input, []*scalar{cond}}
}

// guard returns a condition that cannot fail, and passes the rows for which cond is true or fails.
func (b *binder) guard(cond *scalar) *scalar {
	holds := b.node(expr.Try, b.node(expr.Coalesce, cond, b.constant(value.NewBool(false))))
	return b.build(scalar{op: expr.Coalesce, text: "guard", args: []*scalar{holds, b.constant(value.NewBool(true))}})
}

// guarded returns the condition of which s is the guard, or nil. That is applied further up, so s may be dropped.
func (s *scalar) guarded() *scalar {
	if s.op != expr.Coalesce || s.text == "" {
		return nil
	}
	return s.args[0].args[0].args[0]
}

// sinkGuard sends the guard of cond under a join or barrier.
func (b *binder) sinkGuard(input operator, cond *scalar) {
	switch op := input.(type) {
	case *filterOp:
		b.sinkGuard(op.input, cond)
	case *joinOp, *barrierOp:
		b.sink(op, b.guard(cond))
	}
}

// sink puts cond inside or below input, and reports whether it could.
func (b *binder) sink(input operator, cond *scalar) bool {
	b.spend(1)
	filter, isFilter := input.(*filterOp)
	if cond.has(fallible) && !cond.has(volatile) {
		b.sinkGuard(input, cond)
	}
	if isFilter {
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
	case *joinOp:
		return !cond.has(fallible) && b.sinkIntoJoin(op, cond)
	case *unionOp:
		for i := range op.inputs {
			op.inputs[i] = b.filtered(op.inputs[i], b.rewrite(cond, func(s *scalar) *scalar {
				if s.op != expr.Column || s.column.owner != op {
					return nil
				}
				return s.column.sources[i]
			}))
		}
		return true
	case *computeOp, *expandOp, *sharedOp:
		if !b.reads(cond, op) {
			below = inputsOf(op)[0]
		}
	case *unnestOp, *barrierOp:
		if !cond.has(fallible) && !b.reads(cond, op) {
			below = inputsOf(op)[0]
		}
	case *sortOp:
		if op.limit == nil && op.offset == nil {
			below = &op.input
		}
	case *windowOp:
		_, other := b.split(cond, func(c *column) bool {
			return slices.ContainsFunc(op.partition, func(s *scalar) bool { return s.column == c })
		})
		if !other && onlyCompares(cond) {
			below = &op.input
		}
	case *aggregateOp:
		if cond = b.beforeGrouping(op, cond); cond != nil {
			b.tighten(op.input, cond)
			below = &op.input
		}
	}
	if below != nil {
		*below = b.push(*below, cond)
	}
	return below != nil
}

// sides reports which inputs of a join s reads. A column of an enclosing query counts as the left's.
func (b *binder) sides(op *joinOp, s *scalar) (right, left bool) {
	return b.split(s, func(c *column) bool { return c == op.mark || provides(op.right, c) })
}

func (b *binder) sinkIntoJoin(op *joinOp, cond *scalar) bool {
	switch right, left := b.sides(op, cond); {
	case op.kind == FullOuter, op.kind != Inner && right:
		return false
	case left && right:
		op.conds = append(op.conds, cond)
	case right:
		op.right = b.push(op.right, cond)
	default:
		op.left = b.push(op.left, cond)
	}
	return true
}

// newJoin joins two operators on conditions that hold no subquery.
func (b *binder) newJoin(kind JoinKind, left, right operator, conds ...*scalar) *joinOp {
	op := &joinOp{kind: kind, left: left, right: right}
	b.joins = append(b.joins, op)
	b.joinOn(op, conds)
	return op
}

// joinOn adds to the conditions of a join, and moves those of one side into that side where it may.
func (b *binder) joinOn(op *joinOp, conds []*scalar) {
	for _, cond := range b.conjuncts(b.node(expr.And, conds...)) {
		right, left := b.sides(op, cond)
		var side *operator
		if op.kind != FullOuter {
			if b.tighten(op.right, cond); !left {
				side = &op.right
			}
		}
		if op.kind == Inner || op.kind == ProbeSemi {
			if b.tighten(op.left, cond); !right {
				side = &op.left
			}
		}
		switch {
		case side == nil || cond.has(volatile):
			op.conds = append(op.conds, cond)
		case cond.has(fallible):
			*side, op.conds = b.push(*side, b.guard(cond)), append(op.conds, cond)
		default:
			*side = b.push(*side, cond)
		}
	}
}

// tighten makes inner joins of the outer joins in op whose unmatched rows cond will drop anyway.
func (b *binder) tighten(op operator, cond *scalar) {
	switch op := op.(type) {
	case *filterOp, *computeOp, *unnestOp:
		b.tighten(*inputsOf(op)[0], cond)
	case *joinOp:
		kind := op.kind
		if kind == FullOuter && b.rejects(cond, madeBy(op.right)) {
			op.kind, op.left, op.right = ProbeOuter, op.right, op.left
		} else if kind == FullOuter && b.rejects(cond, madeBy(op.left)) {
			op.kind = ProbeOuter
		}
		if op.kind == ProbeOuter && b.rejects(cond, madeBy(op.right)) {
			op.kind = Inner
		}
		if conds := op.conds; op.kind != kind {
			op.conds = nil
			b.joinOn(op, conds)
		}
		if op.kind != FullOuter {
			b.tighten(op.left, cond)
		}
		if op.kind == Inner {
			b.tighten(op.right, cond)
		}
	}
}

// rejects reports whether cond cannot be true when some columns are all null.
func (b *binder) rejects(cond *scalar, null func(*column) bool) bool {
	switch {
	case cond.op == expr.And:
		return slices.ContainsFunc(cond.args, func(s *scalar) bool { return b.rejects(s, null) })
	case cond.op == expr.Or:
		return !slices.ContainsFunc(cond.args, func(s *scalar) bool { return !b.rejects(s, null) })
	case cond.calls("not") && cond.args[0].calls("is_null"):
		return b.nulled(cond.args[0].args[0], null)
	}
	return b.nulled(cond, null)
}

// nulled reports whether s is null when some columns are all null.
func (b *binder) nulled(s *scalar, null func(*column) bool) bool {
	switch b.spend(1); {
	case !s.has(readsColumn):
	case s.op == expr.Column:
		return null(s.column)
	case s.op == expr.Cast || s.op == expr.Try || s.op == expr.In:
		return b.nulled(s.args[0], null)
	case s.op == expr.Call && !s.fn.TakesNulls:
		return slices.ContainsFunc(s.args, func(arg *scalar) bool { return b.nulled(arg, null) })
	}
	return false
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
