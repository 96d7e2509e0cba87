package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
)

var joinKinds = map[string]JoinKind{
	"CROSS": Inner, "INNER": Inner, "LEFT": ProbeOuter, "RIGHT": BuildOuter, "FULL": FullOuter, "SEMI": ProbeSemi, "ANTI": ProbeAnti,
}

// join adds a join to f. Where it can, it joins straight onto what f holds already, so that an UNNEST anywhere in it
// finds its array.
func (b *binder) join(j *syntax.Join, f *fromClause) {
	kind := joinKinds[j.Kind]
	keepsRight := kind == BuildOuter || kind == FullOuter
	if keepsRight && f.op != nil {
		g := f.nested(true)
		b.join(j, g)
		f.op = b.lateral(Inner, f.op, g.op)
		b.addRelations(j.Pos, f, g.scope.relations...)
		return
	}
	first, firstScan := len(f.scope.relations), len(b.scans)
	b.from(j.Left, f)
	middle, g := len(f.scope.relations), f
	u, isUnnest := j.Right.(*syntax.Unnest)
	on, isConstant := j.On.(*syntax.Constant)
	firstJoin := len(b.joins)
	switch {
	case kind == ProbeOuter && isUnnest && isConstant && on.Value.Bool() && u.Sample == nil:
		b.addRelations(u.Pos, f, b.unnest(u, f, true))
		kind = Inner
		b.applyHints(u.Hints, len(b.scans), firstJoin)
	case kind == Inner:
		b.from(j.Right, f)
	default:
		g = f.nested(!keepsRight)
		b.from(j.Right, g)
		b.addRelations(j.Right.Place(), f, g.scope.relations...)
	}

	left, right := f.scope.relations[first:middle], f.scope.relations[middle:]
	names := j.Using
	if j.Natural {
		names = b.commonNames(j.Pos, left, right)
	}
	var conds []*scalar
	for _, name := range names {
		conds = append(conds, b.apply("=", b.resolve(left, name), b.resolve(right, name)))
	}
	if j.On != nil {
		sc := f.scope.in("ON")
		if sc.relations = sc.relations[first:]; first > 0 {
			sc.outer = &scope{relations: f.scope.relations[:first], outer: sc.outer}
		}
		conds = append(conds, b.expr(j.On, sc))
	}
	if kind == FullOuter || kind == BuildOuter {
		b.nullable(&f.op, left)
	}
	if kind == FullOuter || kind == ProbeOuter {
		b.nullable(&g.op, right)
	}
	f.op = b.joinSides(j.Pos, kind, f.op, g.op, b.node(expr.And, conds...))
	if g != f {
		firstJoin = len(b.joins) - 1
		if suffix := syntax.SuffixOf(j.Right); suffix != nil {
			b.applyHints(suffix.Hints, len(b.scans), firstJoin)
		}
	}
	b.applyHints(j.Hints, firstScan, firstJoin)
	if kind == ProbeSemi || kind == ProbeAnti {
		f.scope.relations = f.scope.relations[:middle]
	} else if names != nil {
		f.scope.relations = slices.Insert(f.scope.relations, first, b.using(kind, names, left, right))
	}
}

// joinSides joins two sides, of which an inner join has already paired the rows in left.
func (b *binder) joinSides(pos syntax.Pos, kind JoinKind, left, right operator, cond *scalar) operator {
	switch kind {
	case Inner:
		return b.where(left, cond)
	case BuildOuter:
		kind, left, right = ProbeOuter, right, left
	case FullOuter:
		cond = b.rewrite(cond, func(s *scalar) *scalar {
			if s.op != opSubquery {
				return nil
			}
			if inRight, _ := b.split(s, madeBy(right)); !inRight {
				return b.expand(&left, s)
			}
			if inLeft, _ := b.split(s, madeBy(left)); inLeft {
				panic(b.unsupported(pos, "a subquery that reads both sides of a FULL JOIN"))
			}
			return b.expand(&right, s)
		})
		return b.newJoin(kind, left, right, cond)
	}
	if cond.has(deferred) { // The right side runs the subqueries, as if it were lateral.
		return b.lateral(kind, left, b.where(right, cond))
	}
	return b.lateral(kind, left, right, cond)
}

// nullable puts the values of some relations in columns of *op, so that a join can make them null.
func (b *binder) nullable(op *operator, relations []*relation) {
	for _, r := range relations {
		owned := map[*scalar]*scalar{}
		own := func(s *scalar, label string) *scalar {
			if owned[s] == nil {
				owned[s] = b.own(op, s, label)
			}
			return owned[s]
		}
		b.spend(len(r.outputs))
		for i, o := range r.outputs {
			r.outputs[i].value = own(o.value, o.name)
		}
		if r.element != nil {
			r.element = own(r.element, r.name)
		}
	}
}

// commonNames returns the names that NATURAL JOIN compares. The special fields of documents are not among them.
func (b *binder) commonNames(pos syntax.Pos, left, right []*relation) (names []syntax.Name) {
	seen := map[string]bool{}
	for _, r := range left {
		for _, o := range r.outputs {
			offered := []string{o.name}
			if o.fields != nil {
				offered = slices.DeleteFunc(slices.Clone(o.fields.Fields()), func(name string) bool { return slices.Contains(specialFields, name) })
			}
			if _, hidden := o.fields.(unlisted); hidden || o.spread && o.fields == nil {
				b.fail(pos, "NATURAL JOIN needs to know every column: write USING")
			}
			for _, name := range offered {
				_, inLeft := b.candidates(left, name)
				if _, inRight := b.candidates(right, name); max(inLeft, inRight) <= ignoringCase && !o.hidden && !seen[name] {
					seen[name], names = true, append(names, syntax.Name{Pos: pos, Text: name})
				}
			}
		}
	}
	return names
}

// using returns the columns that USING merges, and leaves the two sides' own to qualified names.
func (b *binder) using(kind JoinKind, names []syntax.Name, left, right []*relation) *relation {
	var outputs []output
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(n syntax.Name) bool { return n.Text == name.Text }) {
			b.fail(name.Pos, "USING names %q twice", name.Text)
		}
		b.spend(i / 8)
		merged := b.resolve(left, name)
		switch kind {
		case BuildOuter:
			merged = b.resolve(right, name)
		case FullOuter:
			merged = b.node(expr.Coalesce, merged, b.resolve(right, name))
		}
		outputs = append(outputs, output{name: name.Text, value: merged})
		for _, side := range [][]*relation{left, right} {
			found, _ := b.candidates(side, name.Text)
			for _, c := range found {
				if c.output().spread || strings.EqualFold(c.output().name, name.Text) {
					c.output().merged = append(slices.Clip(c.output().merged), name.Text)
				}
			}
		}
	}
	return newRelation("", outputs)
}
