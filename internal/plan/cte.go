package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
)

// maxRepeated is the most operators of a CTE or view that is run again at each use, where filters can reach into it.
const maxRepeated = 8

// cte is one link in the chain of named queries that are visible at some point, innermost first.
type cte struct {
	*syntax.CTE
	env       *scope // What its own query sees, which holds the next link.
	recursive bool
	reused    reused

	// These are set on the link by which a recursive query sees itself.
	union *syntax.SetOp
	round *recursiveOp // Nil until the seed is bound.
	shape []output
}

// with returns env with the CTEs of q.
func (b *binder) with(q *syntax.Query, env *scope) *scope {
	defined := map[string]bool{}
	for i := range q.With {
		name := q.With[i].Name
		if defined[name.Text] {
			b.fail(name.Pos, "WITH defines %q twice", name.Text)
		}
		defined[name.Text] = true
		env = &scope{outer: env.outer, ctes: &cte{CTE: &q.With[i], env: env, recursive: q.Recursive}}
	}
	return env
}

func (b *binder) cteNamed(visible *cte, name string) (loose *cte) {
	for c := visible; c != nil; c = c.env.ctes {
		if b.spend(1); c.Name.Text == name {
			return c
		}
		if loose == nil && strings.EqualFold(c.Name.Text, name) {
			loose = c
		}
	}
	return loose
}

func (b *binder) readCTE(c *cte, pos syntax.Pos) result {
	if c.union != nil {
		return b.previous(c, pos)
	}
	return b.reuse(&c.reused, definedAt{b.sql, c.Name.Pos}, func() result {
		env := c.env
		if union, ok := c.Query.Body.(*syntax.SetOp); ok && c.recursive {
			env = &scope{outer: env.outer, ctes: &cte{CTE: c.CTE, env: env, union: union}}
		}
		r := b.query(c.Query, env)
		b.rename(r.outputs, c.Columns)
		return r
	})
}

// previous reads the last round of a recursive query.
func (b *binder) previous(c *cte, pos syntax.Pos) result {
	if c.round == nil {
		b.fail(pos, "%q can read itself only after its last UNION", c.Name.Text)
	}
	op := &previousOp{of: c.round}
	c.round.readers = append(c.round.readers, op)
	r := result{op, slices.Clone(c.shape)}
	for i, o := range r.outputs {
		op.columns = append(op.columns, b.newColumn(op, o.name))
		r.outputs[i].value = b.ref(op.columns[i], pos)
	}
	b.rename(r.outputs, c.Columns)
	return r
}

// definedAt names a CTE or view from one attempt at binding to the next.
type definedAt struct {
	sql string
	pos syntax.Pos
}

// reused is what the first use of a CTE or view leaves for the others.
type reused struct {
	mustShare bool
	shared    *sharedOp
	outputs   []output
}

// restart asks for binding to begin again, now that one more query is known to be shared.
type restart struct{}

// reuse binds one use of a CTE or view. Filters sink into the first use as soon as they are bound, so if a second use
// must read the same rows, all is bound again.
func (b *binder) reuse(u *reused, key definedAt, bind func() result) result {
	switch {
	case u.mustShare:
		b.shared[key] = true
		panic(restart{})
	case !b.shared[key]:
		r := bind()
		u.mustShare = !cheapToRepeat(r)
		return r
	case u.shared == nil:
		r := bind()
		for i, o := range r.outputs {
			r.outputs[i].value = b.own(&r.op, o.value, o.name)
		}
		u.shared, u.outputs = &sharedOp{input: r.op}, r.outputs
	}
	op := &readOp{shared: u.shared}
	r := result{op, slices.Clone(u.outputs)}
	b.spend(len(r.outputs))
	for i, o := range r.outputs {
		r.outputs[i].value = b.relay(op, o.name, o.value)
	}
	return r
}

// own returns s as a column that *op makes.
func (b *binder) own(op *operator, s *scalar, label string) *scalar {
	if s.op == expr.Column && provides(*op, s.column) {
		return s
	}
	return b.compute(op, s, label)
}

// cheapToRepeat reports whether r is small and gives the same rows every time. A float sum or a LIMIT might not.
func cheapToRepeat(r result) bool {
	left := maxRepeated
	var plain func(op *operator) bool
	plain = func(op *operator) bool {
		switch (*op).(type) {
		case *aggregateOp, *sortOp, *windowOp, *recursiveOp, *sharedOp:
			return false
		}
		left--
		return left >= 0 && !slices.ContainsFunc(scalarsOf(*op), func(s **scalar) bool { return (*s).has(volatile) }) &&
			!slices.ContainsFunc(inputsOf(*op), func(input *operator) bool { return !plain(input) })
	}
	return plain(&r.op) && !slices.ContainsFunc(r.outputs, func(o output) bool { return o.value.has(volatile) })
}
