package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/syntax"
)

// setOp binds a chain of UNION, INTERSECT and EXCEPT. A run of unions is one operator, made distinct at most once.
func (b *binder) setOp(chain *syntax.SetOp, env *scope) result {
	branch := func(body syntax.Body) result {
		return b.query(&syntax.Query{Pos: chain.Steps[0].Pos, Body: body}, env)
	}
	self := env.ctes
	for self != nil && self.union != chain {
		self = self.env.ctes
	}
	run, distinct := []result{branch(chain.First)}, false
	finish := func(pos syntax.Pos) result {
		r := b.union(pos, run)
		if distinct {
			b.distinct(pos, &r)
		}
		run, distinct = []result{r}, false
		return r
	}
	for i, step := range chain.Steps {
		recursive := self != nil && i == len(chain.Steps)-1 && step.Op == "UNION"
		if recursive || step.Op != "UNION" || step.All && distinct {
			finish(step.Pos)
		}
		if recursive {
			self.round, self.shape = &recursiveOp{distinct: !step.All}, slices.Clone(run[0].outputs)
		}
		right := branch(step.Right)
		b.checkShapes(step, run[0].outputs, right.outputs)
		switch {
		case recursive && self.round.readers != nil:
			op := self.round
			op.seed, op.step = run[0].op, right.op
			return b.merge(step.Pos, op, []result{run[0], right})
		case step.Op == "UNION":
			run, distinct = append(run, right), !step.All
		default:
			run[0] = b.intersect(step, run[0], right)
		}
	}
	return finish(chain.Steps[0].Pos)
}

func (b *binder) checkShapes(step syntax.SetStep, left, right []output) {
	if !slices.EqualFunc(left, right, func(x, y output) bool { return x.spread == y.spread }) {
		if slices.ContainsFunc(slices.Concat(left, right), func(o output) bool { return o.spread }) {
			b.fail(step.Pos, "the fields of * have no order, so %s needs * in the same place on both sides: name the columns", step.Op)
		}
		b.fail(step.Pos, "the sides of %s have %d and %d columns", step.Op, len(left), len(right))
	}
}

func (b *binder) union(pos syntax.Pos, branches []result) result {
	if len(branches) == 1 {
		return branches[0]
	}
	op := &unionOp{}
	for i := range branches {
		b.settle(&branches[i])
		op.inputs = append(op.inputs, branches[i].op)
	}
	return b.merge(pos, op, branches)
}

// merge gives op a column for each output of the branches, which are of one shape. The first gives the names.
func (b *binder) merge(pos syntax.Pos, op operator, branches []result) result {
	r := result{op, slices.Clone(branches[0].outputs)}
	b.spend(len(branches) * len(r.outputs))
	for i := range r.outputs {
		o := &r.outputs[i]
		same := !slices.ContainsFunc(branches, func(r result) bool { return !slices.Equal(r.outputs[i].except, o.except) })
		var sources []*scalar
		var fields anyOf
		for _, branch := range branches {
			part := branch.outputs[i]
			if !same {
				part.value, o.except = b.erased(pos, part.value, part.except), nil
			}
			if sources = append(sources, part.value); part.fields != nil {
				fields = append(fields, part.fields)
			}
		}
		if o.value, o.fields = b.relay(op, o.name, sources...), nil; len(fields) == len(branches) {
			o.fields = fields
		}
	}
	return r
}

// anyOf is the fields of several collections.
type anyOf []fieldSet

func (sets anyOf) Holds(field string) bool {
	return slices.ContainsFunc(sets, func(s fieldSet) bool { return s.Holds(field) })
}

func (sets anyOf) Fields() (names []string) {
	for _, s := range sets {
		names = append(names, s.Fields()...)
	}
	return names
}

// intersect binds INTERSECT or EXCEPT as a semi or anti join. With ALL, the nth copy of a row matches only the nth.
func (b *binder) intersect(step syntax.SetStep, left, right result) result {
	keys := func(r *result) (keys []*scalar) {
		b.settle(r)
		for _, o := range r.outputs {
			keys = append(keys, b.own(&r.op, b.erased(step.Pos, o.value, o.except), o.name))
		}
		if step.All {
			keys = append(keys, b.rowNumber(&r.op, slices.Clone(keys), nil))
		}
		return keys
	}
	leftKeys, rightKeys := keys(&left), keys(&right)
	kind := ProbeSemi
	if step.Op == "EXCEPT" {
		kind = ProbeAnti
	}
	left.op = b.newJoin(kind, left.op, right.op, b.allSame(leftKeys, rightKeys)...)
	if !step.All {
		b.distinct(step.Pos, &left)
	}
	return left
}

// allSame returns the conditions that two lists are the same, as GROUP BY has it.
func (b *binder) allSame(xs, ys []*scalar) (conds []*scalar) {
	for i := range xs {
		conds = append(conds, b.apply("not", b.apply("is_distinct", xs[i], ys[i])))
	}
	return conds
}
