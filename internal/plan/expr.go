package plan

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func (b *binder) exprs(list []syntax.Expr, sc *scope) []*scalar {
	bound := make([]*scalar, len(list))
	for i, e := range list {
		bound[i] = b.expr(e, sc)
	}
	return bound
}

func (b *binder) expr(e syntax.Expr, sc *scope) *scalar {
	if s, ok := b.lambdas.bind(b, e, sc); ok {
		return s
	}
	switch e := e.(type) {
	case *syntax.Literal:
		return b.literal(e)
	case *syntax.Constant:
		return b.constant(e.Value)
	case *syntax.Param:
		return b.slot(b.literals + e.Index)
	case *syntax.Ident:
		return b.ident(syntax.Name(*e), sc)
	case *syntax.Field:
		return b.field(e, sc)
	case *syntax.Subscript:
		return b.subscript(b.expr(e.Of, sc), b.expr(e.Index, sc))
	case *syntax.Operator:
		if slices.ContainsFunc(e.Args, isRow) {
			return b.rowOperator(e, sc)
		}
		return b.operator(e, b.exprs(e.Args, sc))
	case *syntax.In:
		if e.Query != nil {
			return b.anyRow(e.Pos, e.Expr, "=", false, e.Query, sc)
		}
		return b.in(e.Expr, e.List, sc)
	case *syntax.Quantified:
		return b.quantified(e, sc)
	case *syntax.Case:
		return b.caseExpr(e, sc)
	case *syntax.Cast:
		return b.cast(e, b.expr(e.Expr, sc))
	case *syntax.Interval:
		return b.interval(e, b.expr(e.Value, sc))
	case *syntax.Array:
		return b.apply("array_create", b.exprs(e.Elems, sc)...)
	case *syntax.Object:
		return b.apply("object_create", b.exprs(e.Pairs, sc)...)
	case *syntax.Call:
		return b.call(e, sc)
	case *syntax.Subquery:
		return b.subquery(e, sc)
	case *syntax.Row: // Outside a comparison it is an array, so that COUNT(DISTINCT (a, b)) works.
		return b.apply("array_create", b.exprs(e.Elems, sc)...)
	}
	panic(b.unsupported(e.Place(), "this expression here"))
}

func isRow(e syntax.Expr) bool {
	_, ok := e.(*syntax.Row)
	return ok
}

// rowOperator binds an operator of which some operand is a row.
func (b *binder) rowOperator(e *syntax.Operator, sc *scope) *scalar {
	n := len(e.Args[slices.IndexFunc(e.Args, isRow)].(*syntax.Row).Elems)
	rows := make([][]*scalar, len(e.Args))
	for i, arg := range e.Args {
		rows[i] = b.rowOf(arg, n, sc)
	}
	switch _, compares := comparisons[e.Op]; {
	case compares:
		return b.compareRows(e.Op, rows[0], rows[1])
	case e.Op == "IS DISTINCT FROM":
		return b.compareRows("is_distinct", rows[0], rows[1])
	case e.Op == "BETWEEN":
		return b.node(expr.And, b.compareRows(">=", rows[0], rows[1]), b.compareRows("<=", rows[0], rows[2]))
	}
	panic(b.unsupported(e.Pos, e.Op+" on a row"))
}

// rowOf binds a row that must have n values.
func (b *binder) rowOf(e syntax.Expr, n int, sc *scope) []*scalar {
	row := b.row(e, n, sc)
	if len(row) != n {
		b.fail(e.Place(), "expected a row of %d values", n)
	}
	for _, s := range row {
		b.repeatable(s, e.Place())
	}
	return row
}

// subscript folds a known position or key into the path of a stored value.
func (b *binder) subscript(of, index *scalar) *scalar {
	if of.reachable() {
		switch v := b.known(index); {
		case v.Kind() == value.String:
			return b.step(of, value.Step{Key: v.Text()})
		case v.Kind() == value.Int && v.Word() >= 1 && v.Word() <= math.MaxInt32:
			return b.step(of, value.Step{Index: int(v.Word())})
		}
	}
	return b.apply("subscript", of, index)
}

// operatorFunctions names the functions behind the operators that are not named after themselves.
var operatorFunctions = map[string]string{
	"NOT": "not", "LIKE": "like", "ILIKE": "ilike", "SIMILAR TO": "similar_to", "AT TIME ZONE": "at_time_zone",
	"IS NULL": "is_null", "IS UNDEFINED": "is_undefined", "IS TRUE": "is_true", "IS FALSE": "is_false",
	"IS DISTINCT FROM": "is_distinct",
	"^":                "pow", "~": "regexp_like", "&": "bitwise_and", "|": "bitwise_or", "#": "bitwise_xor",
}

func (b *binder) operator(e *syntax.Operator, args []*scalar) *scalar {
	name, renamed := operatorFunctions[e.Op]
	if !renamed {
		name = e.Op
	}
	if _, compares := comparisons[e.Op]; compares || e.Op == "BETWEEN" || e.Op == "IS DISTINCT FROM" {
		for i := range args[1:] {
			args[i+1] = b.typed(args[i+1], args[0])
		}
		args[0] = b.typed(args[0], args[1])
	}
	switch unary := len(args) == 1; {
	case e.Op == "AND":
		return b.node(expr.And, args...)
	case e.Op == "OR":
		return b.node(expr.Or, args...)
	case e.Op == "BETWEEN":
		return b.node(expr.And, b.apply(">=", args[0], args[1]), b.apply("<=", args[0], args[2]))
	case e.Op == "->":
		return b.jsonStep(e, args)
	case e.Op == "->>":
		return b.asText(b.jsonStep(e, args))
	case e.Op == "!~":
		return b.apply("not", b.borrowed(e.Pos, "the operator !~", "regexp_like", args...))
	case unary && e.Op == "+":
		return args[0]
	case unary && e.Op == "~":
		name = "bitwise_not"
	case unary && e.Op == "-":
		return b.arithmetic("neg", args)
	case e.Op == "+" || e.Op == "-" || e.Op == "*":
		return b.arithmetic(e.Op, args)
	}
	return b.borrowed(e.Pos, "the operator "+e.Op, name, args...)
}

// borrowed calls the function that a construct stands for, and refuses the construct if there is no such function.
func (b *binder) borrowed(pos syntax.Pos, construct, name string, args ...*scalar) *scalar {
	if function.LookupScalar(name) == nil {
		panic(b.unsupported(pos, construct))
	}
	return b.apply(name, args...)
}

// jsonStep binds PostgreSQL's ->, which counts elements from zero.
func (b *binder) jsonStep(e *syntax.Operator, args []*scalar) *scalar {
	switch v := b.known(args[1]); {
	case v.Kind() == value.String:
		return b.step(args[0], value.Step{Key: v.Text()})
	case v.Kind() == value.Int && v.Word() >= 0 && v.Word() < math.MaxInt32:
		return b.step(args[0], value.Step{Index: int(v.Word()) + 1})
	}
	return b.borrowed(e.Pos, "the operator "+e.Op, "->", args...)
}

func (b *binder) in(subject syntax.Expr, list []syntax.Expr, sc *scope) *scalar {
	if row, ok := subject.(*syntax.Row); ok {
		sought := b.rowOf(row, len(row.Elems), sc)
		conds := make([]*scalar, len(list))
		for i, e := range list {
			conds[i] = b.compareRows("=", sought, b.rowOf(e, len(sought), sc))
		}
		return b.chain(expr.Or, conds)
	}
	args := b.exprs(append([]syntax.Expr{subject}, list...), sc)
	for i := range list {
		args[i+1] = b.typed(args[i+1], args[0])
	}
	return b.node(expr.In, args...)
}

// quantified binds ANY and ALL of a subquery, and the two forms with a list that are IN and NOT IN.
func (b *binder) quantified(e *syntax.Quantified, sc *scope) *scalar {
	if sub, ok := e.Right.(*syntax.Subquery); ok && !sub.Exists {
		return b.anyRow(e.Pos, e.Left, e.Op, e.All, sub.Query, sc)
	}
	if list, ok := e.Right.(*syntax.Array); ok && list.Elems != nil {
		switch {
		case e.Op == "=" && !e.All:
			return b.in(e.Left, list.Elems, sc)
		case e.Op == "<>" && e.All:
			return b.apply("not", b.in(e.Left, list.Elems, sc))
		}
	}
	panic(b.unsupported(e.Pos, "this form of ANY or ALL"))
}

func (b *binder) caseExpr(e *syntax.Case, sc *scope) *scalar {
	var operand *scalar
	if e.Operand != nil {
		operand = b.repeatable(b.expr(e.Operand, sc), e.Operand.Place())
	}
	var args []*scalar
	for _, when := range e.Whens {
		cond := b.expr(when.Cond, sc)
		if operand != nil {
			cond = b.apply("=", operand, b.typed(cond, operand))
		}
		args = append(args, cond, b.expr(when.Then, sc))
	}
	if e.Else == nil {
		return b.node(expr.Case, append(args, b.constant(value.NewNull()))...)
	}
	return b.node(expr.Case, append(args, b.expr(e.Else, sc))...)
}

// repeatable checks an expression that is written once but will be evaluated more than once.
func (b *binder) repeatable(s *scalar, pos syntax.Pos) *scalar {
	if s.has(volatile) {
		panic(b.unsupported(pos, "a random value here, unless a subquery in FROM computes it,"))
	}
	return s
}

// specialForms are written as calls but are not functions. Each has its least and most arguments.
var specialForms = map[string][2]int{
	"IF": {2, 3}, "COALESCE": {1, -1}, "IFNULL": {2, 2}, "TRY": {1, 1}, "FIELD": {1, 2}, "GROUPING": {1, 63},
}

func (b *binder) call(c *syntax.Call, sc *scope) *scalar {
	for _, arg := range c.Args {
		if _, ok := arg.(*syntax.Lambda); ok {
			b.fail(arg.Place(), "%s takes no lambda", c.Name)
		}
	}
	if c.Over != nil {
		return b.windowCall(c, sc)
	}
	if s := b.searchCall(c, sc); s != nil {
		return s
	}
	if fn, ok := lookupSetFunction(c.Name); ok {
		return b.setCall(c, fn, sc)
	}
	arity, special := specialForms[c.Name]
	scalarFn, aggregateFn := function.LookupScalar(c.Name), function.LookupAggregate(c.Name)
	switch {
	case function.LookupWindow(c.Name) != nil && scalarFn == nil && aggregateFn == nil:
		b.fail(c.Pos, "%s is a window function, so it needs OVER", c.Name)
	case !special && scalarFn == nil && aggregateFn == nil:
		b.unknownFunction(c)
	case c.Options != nil:
		b.fail(c.Options[0].Name.Pos, "%s takes no options", c.Name)
	case aggregateFn != nil:
		return b.aggregate(c, aggregateFn, sc)
	}
	if b.checkPlain(c); special {
		b.checkArguments(c, arity[0], arity[1])
		return b.specialForm(c, sc)
	}
	b.checkArguments(c, scalarFn.MinArgs, scalarFn.MaxArgs)
	return b.apply(strings.ToLower(c.Name), b.exprs(c.Args, sc)...)
}

func (b *binder) checkPlain(c *syntax.Call) {
	if c.Star || c.Distinct || c.Filter != nil || c.OrderBy != nil || c.Limit != nil || c.Offset != nil || c.IgnoreNulls || c.Over != nil {
		b.fail(c.Pos, "%s is not an aggregate function, so it takes only plain arguments", c.Name)
	}
}

func (b *binder) unknownFunction(c *syntax.Call) {
	near := nearest{to: c.Name}
	near.consider(function.Names()...)
	for name := range specialForms {
		near.consider(name)
	}
	near.consider(slices.Collect(maps.Keys(setFunctions))...)
	near.best = strings.ToUpper(near.best)
	b.fail(c.Pos, "unknown function %s%s", quote(c.Name), near.suggestion())
}

func (b *binder) checkArguments(c *syntax.Call, least, most int) {
	noun := func(n int) string {
		if n == 1 {
			return "argument"
		}
		return "arguments"
	}
	switch n := len(c.Args); {
	case n >= least && (n <= most || most < 0):
	case least == most:
		b.fail(c.Pos, "%s takes %d %s, not %d", c.Name, least, noun(least), n)
	case n < least:
		b.fail(c.Pos, "%s takes at least %d %s, not %d", c.Name, least, noun(least), n)
	default:
		b.fail(c.Pos, "%s takes at most %d %s, not %d", c.Name, most, noun(most), n)
	}
}

func (b *binder) specialForm(c *syntax.Call, sc *scope) *scalar {
	switch c.Name {
	case "IF":
		return b.node(expr.Case, append(b.exprs(c.Args, sc), b.constant(value.NewNull()))[:3]...)
	case "GROUPING":
		if sc.aggregate == nil {
			b.fail(c.Pos, "GROUPING is not allowed in %s", sc.clause)
		}
		inner := sc.in("GROUPING")
		inner.aliases = sc.aliases
		return b.build(scalar{op: opGrouping, pos: c.Pos, args: b.exprs(c.Args, inner)})
	case "TRY":
		return b.node(expr.Try, b.expr(c.Args[0], sc))
	case "FIELD":
		path := b.fieldPath(c)
		var e syntax.Expr = &syntax.Ident{Pos: c.Pos, Text: path[0]}
		for _, key := range path[1:] {
			e = &syntax.Field{Of: e, Name: syntax.Name{Pos: c.Pos, Text: key}}
		}
		return b.expr(e, sc)
	}
	return b.node(expr.Coalesce, b.exprs(c.Args, sc)...)
}

// fieldPath returns the names in FIELD('a.b') or FIELD('relation', 'a.b').
func (b *binder) fieldPath(c *syntax.Call) (path []string) {
	last := len(c.Args) - 1
	if last > 0 {
		path = append(path, b.knownName(c.Args[0]))
	}
	if path = append(path, strings.SplitN(b.knownName(c.Args[last]), ".", syntax.MaxDepth+1)...); len(path) > syntax.MaxDepth {
		b.fail(c.Pos, "the path has more than %d steps", syntax.MaxDepth)
	}
	return path
}
