// Package expr evaluates bound expressions over batches of rows.
//
// [Compile] turns a tree of [Node] into a tree of steps, each of which owns the vector that it returns and reuses it
// for the next batch. What is the same for all functions is done here, once: constants are computed a single time,
// dictionaries stand in for their rows, nulls are set aside, mixed vectors are split by kind, and conditions narrow
// the batch, so that a column is fetched, and an error raised, only for rows that need the value.
//
// Wherever a condition is expected, a value that is not a bool counts as null.
package expr

import (
	"context"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Env is what an expression reads besides columns. It is the same for a whole query.
type Env struct {
	Params  []value.Value
	Now     int64  // Microseconds since the epoch.
	Zone    string // The session's time zone; empty for UTC.
	Session function.Session
	// Context, if set, can end an expression whose lambdas run long.
	Context context.Context
}

// Program is a compiled expression with its working memory. One goroutine uses it.
type Program struct {
	root  condition
	scope scope
	empty *vector.Vector
}

// Compile prepares an expression. It cannot fail: errors wait for a row that meets them. A nil env has no parameters.
func Compile(n *Node, env *Env) *Program { return compiler{env: env}.program(n, new(Program)) }

func (c compiler) program(n *Node, p *Program) *Program {
	if c.env == nil {
		c.env = new(Env)
	}
	p.root.step = c.compile(n).isolated()
	return p
}

// Eval returns the expression's value in each row, in any form. It is valid until the next call, while b is unchanged.
func (p *Program) Eval(b *vector.Batch) (*vector.Vector, error) {
	if b.N == 0 {
		if p.empty == nil {
			p.empty = new(vector.Vector)
		}
		return p.empty, nil
	}
	p.scope.batch = b
	return p.root.eval(&p.scope)
}

// Filter returns the rows where the expression is true, in order. They are valid until the next call, and the caller
// may change them.
func (p *Program) Filter(b *vector.Batch) ([]uint32, error) {
	if b.N == 0 {
		return nil, nil
	}
	p.scope.batch = b
	return p.root.rows(&p.scope)
}

// Constant evaluates an expression that reads no column.
func Constant(n *Node, env *Env) (value.Value, error) {
	if x, ok := literal(n, env); ok {
		return x, nil
	}
	return evalOnce(Compile(n, env).root.step)
}

func literal(n *Node, env *Env) (value.Value, bool) {
	switch n.Op {
	case Const:
		return n.Value, true
	case Param:
		return env.Params[n.Index], true
	}
	return value.Value{}, false
}

// step is a compiled node.
type step interface {
	// eval returns a value for each row of the scope, which has at least one. The caller must not change it.
	eval(s *scope) (*vector.Vector, error)
}

// What a subtree reads is the index of its only column, or one of these.
const (
	readsNothing = -1
	readsMore    = -2 // Several columns, or a volatile function.
)

type subtree struct {
	step  step
	reads int
}

// isolated returns the step for a subtree whose parent reads more than it does. Such a subtree is as large as one can
// be that depends only on constants, or only on one column, so this is where its results are kept.
func (t subtree) isolated() step {
	switch t.step.(type) {
	case *constant, column:
		return t.step
	}
	switch t.reads {
	case readsMore:
		return t.step
	case readsNothing:
		return &constant{pending: t.step}
	}
	return &perDictionary{inner: condition{step: t.step}, column: t.reads}
}

// compiler compiles the nodes over one sort of row.
type compiler struct {
	env    *Env
	lambda *lambda // Set if the rows are its elements.
	shared *Shared // Set where a node is evaluated for every row.
}

func (c compiler) compile(n *Node) subtree {
	if x, ok := literal(n, c.env); ok {
		k := new(constant)
		k.out.Words, k.out.Texts = k.word[:0], k.text[:0]
		k.out.SetConst(x, 1)
		return subtree{k, readsNothing}
	}
	if l, ok := c.local(n); ok {
		return c.lambda.column(l)
	}
	// A step that enters arrays counts as reading more, since looking for a column's dictionary would build them.
	var enters step
	unconditional := c
	c.shared = nil
	switch {
	case n.Op == Column:
		return subtree{column(n.Index), n.Index}
	case n.Op == In:
		return c.in(n)
	case n.Op == Local:
		inner := c.lambda.enclosing.compile(c.captured(n)).isolated()
		return subtree{&capturedValue{capture: capture{lambda: c.lambda}, inner: inner}, readsMore}
	case n.Op == Apply && n.isConstant():
		return subtree{c.apply(n), readsNothing}
	case n.Op == Apply:
		enters = c.apply(n)
	case n.Op == Cast && n.Kind == value.Timestamp:
		if l, ok := c.local(n.Args[0]); ok {
			l.asTime = true
			t := c.lambda.column(l)
			return subtree{c.cast(n.Kind, []step{t.step}), t.reads}
		}
	case n.Op != Call:
	case n.Func.Name == "length" && len(n.Args) == 1, n.Func.Name == "cardinality":
		enters = c.length(n)
	case n.Func.Name == "array_contains":
		enters = c.contains(n)
	case function.MeasureOf(n.Func) != nil:
		enters = c.measure(n)
	}
	if enters != nil {
		return subtree{enters, readsMore}
	}
	if unconditional.shared == nil || n.Op != Call && n.Op != Cast {
		return c.operation(n)
	}
	t := unconditional.operation(n)
	if t.reads == readsMore {
		t.step = unconditional.shared.share(n, c.env, t.step)
	}
	return t
}

func (c compiler) cast(kind value.Kind, args []step) step {
	s := &cast{kind: kind}
	s.call.init(function.CastTo(kind), args, c.env)
	_, s.call.state.Written = args[0].(*constant)
	return s
}

// operation compiles a node that works on the values of its arguments.
func (c compiler) operation(n *Node) subtree {
	args, reads := c.all(n.Args, n.Op == Call && n.Func.Volatile)
	var s step
	switch n.Op {
	case Call:
		s = newCall(n.Func, args, c.env)
	case Cast:
		s = c.cast(n.Kind, args)
	case And:
		s = &conjunction{logic: logic{terms: conditions(args), decisive: 0}}
	case Or:
		s = newDisjunction(n, args)
	case Case:
		s = newChoice(n, args)
	case Coalesce:
		s = &coalesce{args: args, scopes: make([]*subscope, len(args))}
	default:
		s = &try{arg: args[0]}
	}
	return subtree{s, reads}
}

// all compiles a node's arguments and returns what they read together.
func (c compiler) all(nodes []*Node, volatile bool) ([]step, int) {
	reads := readsNothing
	if volatile {
		reads = readsMore
	}
	trees := make([]subtree, 0, 4)
	for _, n := range nodes {
		t := c.compile(n)
		trees = append(trees, t)
		if reads == readsNothing {
			reads = t.reads
		} else if t.reads != readsNothing && t.reads != reads {
			reads = readsMore
		}
	}
	steps := make([]step, len(trees))
	for i, t := range trees {
		if steps[i] = t.step; t.reads != reads {
			steps[i] = t.isolated()
		}
	}
	return steps, reads
}

type column int

func (c column) eval(s *scope) (*vector.Vector, error) { return s.batch.Column(int(c)), nil }

// constant is a literal, or a subtree that reads nothing, computed when a row first needs it.
type constant struct {
	pending step
	err     error
	out     vector.Vector
	word    [1]int64 // Memory for out.
	text    [1]string
}

func (c *constant) eval(s *scope) (*vector.Vector, error) {
	if c.pending != nil {
		var x value.Value
		x, c.err = evalOnce(c.pending)
		c.pending = nil
		c.out.SetConst(x, 1)
	}
	if c.err != nil {
		return s.failAll(&c.out, c.err)
	}
	c.out.N = s.batch.N
	return &c.out, nil
}

// oneRow has no columns, so evaluating over it changes nothing and any goroutine may.
var oneRow = scope{batch: &vector.Batch{N: 1}}

func evalOnce(s step) (value.Value, error) {
	v, err := s.eval(&oneRow)
	if err != nil {
		return value.Value{}, err
	}
	return v.Value(0), nil
}
