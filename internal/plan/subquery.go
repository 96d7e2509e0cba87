package plan

import (
	"slices"
	"strconv"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// subquery is a query inside an expression, until that expression has an operator to join it to. Meanwhile its scalar's
// arguments are the values that it takes from outside, so that grouping restates them like any others.
type subquery struct {
	result
	kind   subqueryKind
	params []*column // The first arguments are their values. That of an IN has one more, the value sought.
	values []*scalar // Set once it is joined.
}

type subqueryKind uint8

const (
	givesValues subqueryKind = iota
	givesExists
	givesIn
)

// outerOp owns columns that stand, inside a subquery, for expressions of the scope around it. It is never in a tree.
type outerOp struct {
	operator
	scope *scope
}

// capture returns what stands for s inside the subqueries of sc.
func (b *binder) capture(s *scalar, sc *scope) *scalar {
	if s.constant() || s.op == expr.Column && !s.has(readsAggregate) || !sc.captures {
		return s
	}
	c := b.newColumn(&outerOp{scope: sc}, "")
	c.sources = []*scalar{s}
	return b.ref(c, s.pos)
}

// nested binds a query inside an expression. It returns the scope for capture too.
func (b *binder) nested(q *syntax.Query, sc *scope) (result, *scope) {
	around := *sc
	around.captures = true
	return b.query(q, around.inner()), &around
}

// deferQuery returns the scalar for a bound subquery.
func (b *binder) deferQuery(kind subqueryKind, r result, around *scope, more ...*scalar) *scalar {
	sub := &subquery{result: r, kind: kind}
	args := b.free(r)
	for i, use := range args {
		sub.params = append(sub.params, use.column)
		if owner, ok := use.column.owner.(*outerOp); ok && owner.scope == around {
			args[i] = use.column.sources[0]
		}
	}
	b.columns++
	return b.build(scalar{op: opSubquery, text: strconv.Itoa(b.columns), sub: sub, args: append(args, more...)})
}

// columnsOf checks that a subquery has n columns, and returns their values.
func (b *binder) columnsOf(r *result, n int, pos syntax.Pos) (values []*scalar) {
	if len(r.outputs) > 1 && r.outputs[0].spread && r.outputs[1].element {
		r.outputs = r.outputs[1:]
	}
	if slices.ContainsFunc(r.outputs, func(o output) bool { return o.spread }) {
		b.fail(pos, "the fields of * have no order, so this subquery must name its columns")
	}
	if len(r.outputs) != n {
		b.fail(pos, "the subquery gives %d columns where %d are needed", len(r.outputs), n)
	}
	b.settle(r)
	for _, o := range r.outputs {
		values = append(values, o.value)
	}
	return values
}

// rowQuery binds a subquery that gives at most one row, of n values.
func (b *binder) rowQuery(q *syntax.Query, n int, sc *scope) (values []*scalar) {
	r, around := b.nested(q, sc)
	b.columnsOf(&r, n, q.Pos)
	s := b.deferQuery(givesValues, r, around)
	for i := range n {
		column := *s
		column.slot, column.text = i, s.text+"."+strconv.Itoa(i)
		values = append(values, &column)
	}
	return values
}

func (b *binder) subquery(e *syntax.Subquery, sc *scope) *scalar {
	if !e.Exists && !e.Array {
		return b.rowQuery(e.Query, 1, sc)[0]
	}
	r, around := b.nested(e.Query, sc)
	if e.Exists {
		if sort, ok := r.op.(*sortOp); ok && sort.offset == nil && (sort.limit == nil || b.atLeastOne(sort.limit)) {
			r.op = sort.input
		}
		return b.deferQuery(givesExists, result{op: r.op}, around)
	}
	sort, _ := r.op.(*sortOp)
	call := aggregateCall{fn: function.LookupAggregate("array_agg"), args: b.columnsOf(&r, 1, e.Pos)}
	if sort != nil && sort.keys != nil {
		b.orderCall(&call, sort.keys, -1, 0)
	}
	op := &aggregateOp{input: r.op}
	call.column = b.newColumn(op, "ARRAY(...)")
	op.calls = []aggregateCall{call}
	array := b.node(expr.Coalesce, b.ref(call.column, e.Pos), b.constant(value.NewArray(nil)))
	return b.deferQuery(givesValues, result{op, []output{{value: array}}}, around)
}

func (b *binder) atLeastOne(s *scalar) bool {
	v := b.known(s)
	return v.Kind() == value.Int && v.Word() > 0
}

// anyRow binds left op ANY (q), or ALL, which is NOT ANY of the opposite.
func (b *binder) anyRow(pos syntax.Pos, left syntax.Expr, op string, all bool, q *syntax.Query, sc *scope) *scalar {
	comparison, ok := comparisons[op]
	if !ok {
		panic(b.unsupported(pos, op+" with ANY or ALL of a subquery"))
	}
	if all {
		return b.apply("not", b.anyRow(pos, left, comparison.negated, false, q, sc))
	}
	sought := b.row(left, 1, sc)
	if op == "=" && len(sought) == 1 {
		r, around := b.nested(q, sc)
		sought[0] = b.typed(sought[0], b.columnsOf(&r, 1, q.Pos)[0])
		return b.deferQuery(givesIn, r, around, sought[0])
	}
	// It is true if some comparison is, or else null if some is. A filter needs only the first, and drops the second.
	exists := func(test func(*scalar) *scalar) *scalar {
		r, around := b.nested(q, sc)
		captured := make([]*scalar, len(sought))
		for i, s := range sought {
			captured[i] = b.capture(b.repeatable(s, left.Place()), around)
		}
		cond := test(b.compareRows(op, captured, b.columnsOf(&r, len(sought), q.Pos)))
		return b.deferQuery(givesExists, result{op: b.filtered(r.op, cond)}, around)
	}
	some := exists(func(s *scalar) *scalar { return s })
	unknown := exists(func(s *scalar) *scalar { return b.apply("is_null", s) })
	return b.node(expr.Or, some, b.node(expr.And, unknown, b.null()))
}

// row binds a row value, or a subquery of n columns, or else a single value.
func (b *binder) row(e syntax.Expr, n int, sc *scope) []*scalar {
	switch e := e.(type) {
	case *syntax.Row:
		if len(e.Elems) == 0 {
			b.fail(e.Pos, "a row needs at least one value")
		}
		return b.exprs(e.Elems, sc)
	case *syntax.Subquery:
		if !e.Exists && !e.Array {
			return b.rowQuery(e.Query, n, sc)
		}
	}
	return []*scalar{b.expr(e, sc)}
}

// compareRows compares two rows of one length, field by field.
func (b *binder) compareRows(op string, xs, ys []*scalar) *scalar {
	compare := func(op string, i int) *scalar { return b.apply(op, b.typed(xs[i], ys[i]), b.typed(ys[i], xs[i])) }
	if op == "=" || op == "<>" || op == "is_distinct" {
		conds := make([]*scalar, len(xs))
		for i := range xs {
			conds[i] = compare(op, i)
		}
		if op == "=" {
			return b.chain(expr.And, conds)
		}
		return b.chain(expr.Or, conds)
	}
	if len(xs) > syntax.MaxDepth {
		b.fail(0, "a row that is compared by order may have at most %d values", syntax.MaxDepth)
	}
	s := compare(op, len(xs)-1)
	for i := len(xs) - 2; i >= 0; i-- {
		s = b.node(expr.Or, compare(op[:1], i), b.node(expr.And, compare("=", i), s))
	}
	if len(xs) > 1 { // This follows from it, and gives the index a range.
		s = b.node(expr.And, compare(op[:1]+"=", 0), s)
	}
	return s
}

// where keeps the rows of op for which cond is true. A subquery that is a whole conjunct becomes a semi or anti join.
func (b *binder) where(op operator, cond *scalar) operator {
	if !cond.has(deferred) {
		return b.filtered(op, cond)
	}
	conds := b.conjuncts(cond)
	waits := func(s *scalar) int { return int(min(s.traits&(deferred|fallible), 1)) }
	slices.SortStableFunc(conds, func(x, y *scalar) int { return waits(x) - waits(y) })
	for _, c := range conds {
		switch {
		case c.op == opSubquery && c.sub.kind != givesValues && c.sub.values == nil:
			b.joinQuery(&op, c, ProbeSemi)
		case c.calls("not") && c.args[0].op == opSubquery && c.args[0].sub.kind == givesExists && c.args[0].sub.values == nil:
			b.joinQuery(&op, c.args[0], ProbeAnti)
		default:
			c = b.expand(&op, c)
			op = b.filtered(op, c)
		}
	}
	return op
}

// expand adds to *op the joins and windows that s needs, and returns s over their columns.
func (b *binder) expand(op *operator, s *scalar) *scalar {
	return b.rewrite(s, func(s *scalar) *scalar {
		switch {
		case !s.has(deferred):
			return s
		case s.op == opWindow:
			return b.addWindow(op, s)
		case s.op != opSubquery:
			return nil
		case s.sub.values == nil:
			b.joinQuery(op, s, [...]JoinKind{givesValues: Single, givesExists: Mark, givesIn: MarkIn}[s.sub.kind])
		}
		return s.sub.values[s.slot]
	})
}

// joinQuery joins the subquery of s to *op.
func (b *binder) joinQuery(op *operator, s *scalar, kind JoinKind) {
	sub, args := s.sub, slices.Clone(s.args)
	given := map[*column]*scalar{}
	for i := range args {
		if args[i] = b.expand(op, args[i]); args[i].has(volatile) {
			args[i] = b.compute(op, args[i], "")
		}
		if i < len(sub.params) && args[i].column != sub.params[i] {
			given[sub.params[i]] = args[i]
		}
	}
	if len(given) > 0 {
		b.walk(sub.op, func(op operator) {
			for _, s := range scalarsOf(op) {
				*s = b.replace(*s, given)
			}
		})
		for i, o := range sub.outputs {
			sub.outputs[i].value = b.replace(o.value, given)
		}
	}
	if kind == Single {
		b.joinValues(op, sub)
		return
	}
	var compared [2]*scalar
	var conds []*scalar
	if sub.kind == givesIn {
		compared = [2]*scalar{args[len(args)-1], sub.outputs[0].value}
		if _, outside := b.split(compared[1], madeBy(sub.op)); outside || compared[1].constant() {
			compared[1] = b.compute(&sub.op, compared[1], "")
		}
		if kind == ProbeSemi {
			conds, compared = []*scalar{b.apply("=", compared[0], compared[1])}, [2]*scalar{}
		}
	} else if len(args) == 0 {
		sub.op = sorted(sub.op, nil, b.integer(1), nil)
	}
	join := b.lateral(kind, *op, sub.op, conds...)
	if *op, join.compared = join, compared; kind == Mark || kind == MarkIn {
		join.mark = b.newColumn(join, "a subquery")
		sub.values = []*scalar{b.ref(join.mark, 0)}
	}
}

// joinValues joins a subquery that gives one row or none. Its values are worked out after the join, so only for the
// rows that matched.
func (b *binder) joinValues(op *operator, sub *subquery) {
	lone, isValues := sub.op.(*valuesOp)
	if (!isValues || lone.columns != nil) && !b.attachTotals(op, &sub.result) {
		var matched *scalar
		for i, o := range sub.outputs {
			if !b.nulled(o.value, madeBy(sub.op)) || o.value.op != expr.Column {
				if matched == nil {
					matched = b.compute(&sub.op, b.constant(value.NewBool(true)), "matched")
				}
				sub.outputs[i].value = b.node(expr.Case, matched, o.value, b.null())
			}
		}
		*op = b.lateral(Single, *op, sub.op)
	}
	for _, o := range sub.outputs {
		sub.values = append(sub.values, o.value)
	}
}
