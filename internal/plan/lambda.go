package plan

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// lambdaScope is the parameters of the lambdas being bound, innermost last.
//
// While a body is bound its parameters are columns. Then it is closed: they, and whatever else it reads, become
// [expr.Local]. So to the rest of the planner a lambda is a constant body beside ordinary arguments.
type lambdaScope []lambdaParam

type lambdaParam struct {
	column *column
	clause string // With depth, tells the body itself from an aggregate or subquery inside it.
	depth  int
}

// bind binds e if it is a lambda's parameter, a call with a lambda, or a construct that only arrays have.
func (ls *lambdaScope) bind(b *binder, e syntax.Expr, sc *scope) (*scalar, bool) {
	switch e := e.(type) {
	case *syntax.Ident:
		return ls.parameter(b, e, sc)
	case *syntax.Field:
		if name, ok := e.Of.(*syntax.Ident); ok {
			if of, ok := ls.parameter(b, name, sc); ok {
				return b.step(of, value.Step{Key: e.Name.Text}), true
			}
		}
	case *syntax.Call:
		return ls.higherOrder(b, e, sc)
	case *syntax.Slice:
		bound := func(e syntax.Expr, open int64) *scalar {
			if e == nil {
				return b.constant(value.NewInt(open))
			}
			return b.expr(e, sc)
		}
		return b.apply("subarray", b.expr(e.Of, sc), bound(e.From, 1), bound(e.To, math.MaxInt64)), true
	case *syntax.Quantified:
		return b.quantifiedArray(e, sc)
	}
	return nil, false
}

// quantifiedArray binds ANY or ALL over an array, unless it is a list that makes it IN or NOT IN.
func (b *binder) quantifiedArray(e *syntax.Quantified, sc *scope) (*scalar, bool) {
	isIn := e.Op == "=" && !e.All || e.Op == "<>" && e.All
	list, isList := e.Right.(*syntax.Array)
	if _, isQuery := e.Right.(*syntax.Subquery); isQuery || isIn && isList && list.Elems != nil {
		return nil, false
	}
	subject, array := b.repeatable(b.expr(e.Left, sc), e.Left.Place()), b.expr(e.Right, sc)
	if _, isText := e.Right.(*syntax.Literal); isText {
		array = b.build(scalar{op: expr.Cast, kind: value.Array, args: []*scalar{array}})
	}
	over := func(name, op string) *scalar {
		return b.applyHigher(name, array, b.lambdaOf(func(x *scalar) *scalar {
			return b.operator(&syntax.Operator{Pos: e.Pos, Op: op}, []*scalar{subject, x})
		}))
	}
	switch {
	case isIn && e.All:
		return b.apply("not", over("any_match", "=")), true
	case e.All:
		return over("all_match", e.Op), true
	}
	return over("any_match", e.Op), true
}

// splitArguments parts a call's values from its lambdas.
func (b *binder) splitArguments(c *syntax.Call) (values []syntax.Expr, lambdas []*syntax.Lambda) {
	for i, arg := range c.Args {
		l, isLambda := arg.(*syntax.Lambda)
		if isLambda && c.Name == "REGEXP_REPLACE" && len(l.Params) == 1 {
			// Its lambda comes last and is no constant, so this arrow is the JSON operator.
			if _, literal := l.Body.(*syntax.Literal); literal || i < 2 {
				arg, isLambda = &syntax.Operator{Pos: l.Pos, Op: "->", Args: []syntax.Expr{new(syntax.Ident(l.Params[0])), l.Body}}, false
			}
		}
		if isLambda {
			lambdas = append(lambdas, l)
		} else {
			values = append(values, arg)
		}
	}
	if c.Name == "ARRAY_MAP" && lambdas == nil && len(values) == 2 { // Rockset's form names a function.
		x, call := syntax.Name{Pos: c.Pos, Text: "x"}, &syntax.Call{Pos: values[0].Place()}
		if name, ok := values[0].(*syntax.Ident); ok {
			call.Name = strings.ToUpper(name.Text)
		} else {
			call.Name = strings.ToUpper(b.knownName(values[0]))
		}
		call.Args = []syntax.Expr{new(syntax.Ident(x))}
		return values[1:], []*syntax.Lambda{{Pos: c.Pos, Params: []syntax.Name{x}, Body: call}}
	}
	return values, lambdas
}

func (ls *lambdaScope) parameter(b *binder, name *syntax.Ident, sc *scope) (*scalar, bool) {
	for _, p := range slices.Backward(*ls) {
		if p.column.label != name.Text {
			continue
		}
		if p.clause != sc.clause || p.depth != b.depth {
			b.fail(name.Pos, "%s is a lambda's parameter, which an aggregate, a window or a subquery cannot use", quote(name.Text))
		}
		return b.ref(p.column, name.Pos), true
	}
	return nil, false
}

// higherOrder binds a call of a function that takes lambdas, which may stand anywhere among its arguments.
func (ls *lambdaScope) higherOrder(b *binder, c *syntax.Call, sc *scope) (*scalar, bool) {
	h := function.LookupHigherOrder(c.Name)
	if h == nil {
		return nil, false
	}
	values, lambdas := b.splitArguments(c)
	switch {
	case lambdas == nil && function.LookupScalar(c.Name) != nil:
		plain := *c
		plain.Args = values
		return b.call(&plain, sc), true
	case c.Star || c.Distinct || c.Filter != nil || c.OrderBy != nil || c.Limit != nil || c.Offset != nil ||
		c.IgnoreNulls || c.Over != nil || c.Options != nil:
		b.fail(c.Pos, "%s is not an aggregate function, so it takes only plain arguments", c.Name)
	case len(values) < h.Values[0] || h.Values[1] >= 0 && len(values) > h.Values[1],
		len(lambdas) < h.Lambdas[0] || len(lambdas) > h.Lambdas[1], lambdas == nil && len(values) > 1:
		b.fail(c.Pos, "wrong arguments for %s: expected %s", c.Name, h.Signature)
	}
	args := b.exprs(values, sc)
	for i, l := range lambdas {
		if !h.Accepts(i, len(values), len(l.Params)) {
			b.fail(l.Pos, "wrong number of parameters for this lambda of %s: expected %d, not %d", c.Name, h.Params(i, len(values)), len(l.Params))
		}
		args = append(args, ls.lambda(b, l, sc))
	}
	if array := args[0]; lambdas == nil && h.InStep && array.op == expr.Apply && array.text == "transform" {
		args = slices.Clone(array.args) // The results need not be made an array first.
	} else if lambdas == nil {
		args = append(args, b.lambdaOf(func(x *scalar) *scalar { return x }))
	}
	return b.applyHigher(h.Name, args...), true
}

func (ls *lambdaScope) lambda(b *binder, l *syntax.Lambda, sc *scope) *scalar {
	outer := len(*ls)
	var params []*column
	for _, name := range l.Params {
		if slices.ContainsFunc(params, func(c *column) bool { return c.label == name.Text }) {
			b.fail(name.Pos, "two parameters are called %s", quote(name.Text))
		}
		b.spend(len(params))
		params = append(params, b.newColumn(nil, name.Text))
		*ls = append(*ls, lambdaParam{params[len(params)-1], sc.clause, b.depth})
	}
	body := b.expr(l.Body, sc)
	*ls = (*ls)[:outer]
	return b.closeLambda(params, body)
}

// lambdaOf makes a lambda of one parameter.
func (b *binder) lambdaOf(body func(x *scalar) *scalar) *scalar {
	x := b.newColumn(nil, "x")
	return b.closeLambda([]*column{x}, body(b.ref(x, 0)))
}

// applyHigher calls a function of lambdas that is known to exist. The last of args is a lambda.
func (b *binder) applyHigher(name string, args ...*scalar) *scalar {
	if last, h := len(args)-1, function.LookupHigherOrder(name); !h.Infallible || h.Values[1] < 0 && last > 1 { // Lengths may differ.
		// A call's traits are rebuilt from its arguments, so the body has to carry this one.
		lambda, body := *args[last], *args[last].args[0]
		body.traits |= fallible
		lambda.args = append([]*scalar{&body}, lambda.args[1:]...)
		args[last] = b.build(lambda)
	}
	return b.build(scalar{op: expr.Apply, text: strings.ToLower(name), args: args})
}

// closeLambda captures the largest parts of body that read no parameter. They are then computed once for an array, not
// for each element, and can match the keys of GROUP BY.
func (b *binder) closeLambda(params []*column, body *scalar) *scalar {
	args := []*scalar{nil}
	local := func(i int) *scalar { return &scalar{op: expr.Local, slot: i, text: strconv.Itoa(i), size: 1} }
	capture := func(s *scalar) *scalar {
		if s.constant() {
			return s
		}
		args = append(args, s)
		return local(len(params) + len(args) - 2)
	}
	var restate func(s *scalar) *scalar // It returns nil if s is the same for all elements.
	var restateArgs func(s *scalar, inner []*scalar) *scalar
	restate = func(s *scalar) *scalar {
		if b.spend(1); s.constant() {
			return nil
		}
		if i := slices.Index(params, s.column); s.op == expr.Column && i >= 0 {
			return local(i)
		}
		inner, varies := make([]*scalar, len(s.args)), s.has(volatile)
		for i, arg := range s.args {
			if s.op != expr.Lambda || i > 0 {
				inner[i] = restate(arg)
				varies = varies || inner[i] != nil
			}
		}
		if !varies {
			return nil
		}
		return restateArgs(s, inner)
	}
	restateArgs = func(s *scalar, inner []*scalar) *scalar {
		for i, arg := range s.args {
			switch {
			case inner[i] != nil:
			case s.op == expr.Lambda && i == 0:
				inner[i] = arg
			case arg.op == expr.Lambda: // It is no value, so only what it captures can be captured.
				inner[i] = restateArgs(arg, make([]*scalar, len(arg.args)))
			default:
				inner[i] = capture(arg)
			}
		}
		closed := *s
		closed.args, closed.traits, closed.id, closed.lowered = inner, s.traits&(volatile|fallible), 0, nil
		return &closed
	}
	closed := restate(body)
	if closed == nil {
		closed = capture(body)
	}
	args[0] = closed
	return b.build(scalar{op: expr.Lambda, slot: len(params), text: strconv.Itoa(len(params)), args: args})
}
