package expr

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// maxShared bounds the search for a part that was compiled before.
const maxShared = 64

// Shared compiles programs that one goroutine evaluates over the same batches, so that a part which several of them
// need for every row is computed once. The zero Shared is ready for use.
type Shared struct {
	parts []*memo
	first [3]Program // Most lists are short, and so need no more memory.
	used  int
}

// Compile is like the package's [Compile]. Every call must have the same env.
func (s *Shared) Compile(n *Node, env *Env) *Program {
	c := compiler{env: env, shared: s}
	if s.used++; s.used > len(s.first) {
		return c.program(n, new(Program))
	}
	return c.program(n, &s.first[s.used-1])
}

// share returns the step for a call of several columns. One of a single column is not shared, because it may also be
// evaluated over a dictionary.
func (s *Shared) share(n *Node, env *Env, compiled step) step {
	if i := slices.IndexFunc(s.parts, func(m *memo) bool { return alike(m.node, n, env) }); i >= 0 {
		return s.parts[i]
	}
	if len(s.parts) == maxShared {
		return compiled
	}
	s.parts = append(s.parts, &memo{node: n, inner: compiled})
	return s.parts[len(s.parts)-1]
}

// alike reports whether two expressions always have one value.
func alike(a, b *Node, env *Env) bool {
	if x, ok := literal(a, env); ok {
		y, ok := literal(b, env)
		return ok && value.CompareStrict(x, y) == 0
	}
	return a.Op == b.Op && a.Index == b.Index && a.Kind == b.Kind && a.Func == b.Func && a.Higher == b.Higher &&
		(a.Op != Call || !a.Func.Volatile) && slices.EqualFunc(a.Args, b.Args, func(a, b *Node) bool { return alike(a, b, env) })
}

// memo keeps a step's result for as long as its batch holds the same rows.
type memo struct {
	node    *Node
	inner   step
	batch   *vector.Batch
	version uint64
	result  *vector.Vector
}

func (m *memo) eval(s *scope) (_ *vector.Vector, err error) {
	if m.result == nil || m.batch != s.batch || m.version != s.batch.Version() {
		m.batch, m.version = s.batch, s.batch.Version()
		m.result, err = m.inner.eval(s)
	}
	if err != nil {
		m.result = nil
	}
	return m.result, err
}

// adder is a step whose value is a sum, and that can give the terms in place of each row's total.
type adder interface {
	addends(s *scope, add func(*vector.Vector) error) error
}

// Addends calls add with vectors, of any length, whose SUM is that of the expression over all of b's rows. The elements
// of an ARRAY_SUM then go straight to the aggregate, as they would after UNNEST.
func (p *Program) Addends(b *vector.Batch, add func(*vector.Vector) error) error {
	if a, ok := p.root.step.(adder); ok && b.N > 0 {
		p.scope.batch = b
		return a.addends(&p.scope, add)
	}
	v, err := p.Eval(b)
	if err != nil {
		return err
	}
	return add(v)
}
