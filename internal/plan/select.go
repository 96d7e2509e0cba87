package plan

import (
	"slices"
	"strconv"

	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func (b *binder) query(q *syntax.Query, ctes *cte) result {
	if b.depth++; b.depth > syntax.MaxDepth {
		b.fail(q.Pos, "the query is nested more than %d levels deep", syntax.MaxDepth)
	}
	if q.Recursive {
		panic(b.unsupported(q.Pos, "WITH RECURSIVE"))
	}
	defined := map[string]bool{}
	for i := range q.With {
		name := q.With[i].Name
		if defined[name.Text] {
			b.fail(name.Pos, "WITH defines %q twice", name.Text)
		}
		defined[name.Text], ctes = true, &cte{&q.With[i], ctes}
	}
	firstScan := len(b.scans)
	f := &fromClause{ctes: ctes}
	s, isSelect := q.Body.(*syntax.Select)
	switch {
	case !isSelect: // The other clauses apply as they would to SELECT * FROM (body).
		f.scope.relations = []*relation{b.derived(b.body(q.Body, ctes), syntax.Alias{}, f)}
		s = &syntax.Select{Items: []syntax.Item{{Expr: &syntax.Star{Pos: q.Pos}}}}
	case s.From == nil:
		f.op = oneRow()
	default:
		b.from(s.From, f)
	}
	r, keys := b.selectBlock(s, q.OrderBy, f)
	r.op = sorted(r.op, keys, b.count(q.Limit, "LIMIT"), b.count(q.Offset, "OFFSET"))
	b.applyHints(q.Hints, firstScan)
	b.depth--
	return r
}

// body binds a body other than a SELECT block.
func (b *binder) body(body syntax.Body, ctes *cte) result {
	switch body := body.(type) {
	case *syntax.Values:
		return b.values(body)
	case *syntax.SetOp:
		panic(b.unsupported(body.Steps[0].Pos, body.Steps[0].Op))
	}
	return b.query(body.(*syntax.Query), ctes)
}

// count binds LIMIT or OFFSET. It returns nil where there is none.
func (b *binder) count(e syntax.Expr, clause string) *scalar {
	if c, ok := e.(*syntax.Constant); e == nil || ok && c.Value.IsNull() {
		return nil
	}
	s := b.expr(e, &scope{clause: clause})
	if !s.constant() {
		b.fail(e.Place(), "%s must be a constant", clause)
	}
	if lit, ok := e.(*syntax.Literal); ok && !lit.Value.Kind().IsNumber() {
		b.fail(e.Place(), "%s must be an integer", clause)
	}
	return s
}

// ordering is a term of ORDER BY while it is being bound.
type ordering struct {
	sortKey
	item int // The output that it names; or -1, and then it has a value.
}

func (b *binder) selectBlock(s *syntax.Select, orderBy []syntax.Order, f *fromClause) (result, []sortKey) {
	switch {
	case s.DistinctOn != nil:
		panic(b.unsupported(s.DistinctOn[0].Place(), "DISTINCT ON"))
	case s.Qualify != nil:
		panic(b.unsupported(s.Qualify.Place(), "QUALIFY"))
	}
	r := result{op: f.op}
	if s.Where != nil {
		r.op = b.filtered(r.op, b.expr(s.Where, f.scope.in("WHERE")))
	}

	// Everything is bound over the input first, and then restated over the groups if there turn out to be any.
	groups := &aggregateOp{input: r.op}
	sc := &scope{relations: f.scope.relations, aggregate: groups}
	r.outputs = b.selectList(s, sc)
	if s.GroupBy != nil || s.Having != nil || orderBy != nil {
		sc.aliases = newRelation("", r.outputs)
	}
	b.groupBy(s, r.outputs, sc)
	var having *scalar
	if s.Having != nil {
		having = b.expr(s.Having, sc)
	}
	order := make([]ordering, len(orderBy))
	for i, o := range orderBy {
		order[i] = b.ordering(o, sc)
	}
	if s.GroupBy != nil || having != nil || groups.keys != nil || groups.calls != nil {
		const complaint = "%s must be in GROUP BY or inside an aggregate function"
		r.op = groups
		for i := range r.outputs {
			r.outputs[i].value = b.overGroups(groups, r.outputs[i].value, complaint)
		}
		if having != nil {
			r.op = b.filtered(r.op, b.overGroups(groups, having, complaint))
		}
		b.orderOverGroups(groups, order, complaint)
	}
	if s.Distinct {
		b.orderOverGroups(b.distinct(s.Pos, &r), order, "%s must be in the select list, to order a SELECT DISTINCT")
	}
	keys := b.sortKeys(&r, order)
	return r, keys
}

func (b *binder) selectList(s *syntax.Select, sc *scope) []output {
	outputs := make([]output, 0, len(s.Items))
	for i, item := range s.Items {
		if star, ok := item.Expr.(*syntax.Star); ok {
			outputs = append(outputs, b.star(star, sc)...)
		} else {
			outputs = append(outputs, output{value: b.expr(item.Expr, sc), name: b.outputName(item, i)})
		}
		if len(outputs) > maxColumns {
			b.fail(item.Expr.Place(), "a row may have at most %d columns", maxColumns)
		}
	}
	if len(outputs) == 0 {
		b.fail(s.Pos, "EXCEPT leaves no column to select")
	}
	return outputs
}

func (b *binder) outputName(item syntax.Item, position int) string {
	if item.Alias.Pos != 0 {
		return item.Alias.Text
	}
	switch e := item.Expr.(type) {
	case *syntax.Ident:
		return e.Text
	case *syntax.Field:
		return e.Name.Text
	case *syntax.Subscript:
		if key, ok := e.Index.(*syntax.Literal); ok && key.Value.Kind() == value.String {
			return b.knownName(key)
		}
	case *syntax.Call:
		if e.Name == "FIELD" {
			path := b.fieldPath(e)
			return path[len(path)-1]
		}
		return "?" + e.Name
	}
	return "?field" + strconv.Itoa(position)
}

// position returns the output that e names by its number, or -1 if e is not an integer literal.
func (b *binder) position(e syntax.Expr, outputs []output) int {
	lit, ok := e.(*syntax.Literal)
	if !ok || lit.Value.Kind() != value.Int {
		return -1
	}
	n := b.known(b.literal(lit)).Word()
	b.spend(int(min(n, maxColumns)) / 8)
	if slices.ContainsFunc(outputs[:min(n, int64(len(outputs)))], func(o output) bool { return o.spread }) {
		b.fail(lit.Pos, "a position cannot count the fields of *: name the column")
	}
	if n < 1 || n > int64(len(outputs)) {
		b.fail(lit.Pos, "position %d is not in the select list", n)
	}
	return int(n) - 1
}

func (b *binder) ordering(o syntax.Order, sc *scope) ordering {
	term := ordering{sortKey{desc: o.Desc, nullsFirst: o.NullsFirst}, b.position(o.Expr, sc.aliases.outputs)}
	if name, ok := o.Expr.(*syntax.Ident); ok { // Standing alone, an output's name beats an input's.
		aliases, aliasHow := b.aliases(sc, name.Text)
		if _, how := b.candidates(sc.relations, name.Text); aliases != nil && aliasHow <= how {
			b.choose(aliases, syntax.Name(*name))
			term.item = aliases[0].index
		}
	}
	if term.item < 0 {
		term.value = b.expr(o.Expr, sc)
	}
	return term
}

func (b *binder) orderOverGroups(groups *aggregateOp, order []ordering, complaint string) {
	for i, o := range order {
		if o.item < 0 {
			order[i].value = b.overGroups(groups, o.value, complaint)
		}
	}
}

func (b *binder) sortKeys(r *result, order []ordering) (keys []sortKey) {
	for _, o := range order {
		if o.item >= 0 {
			item := &r.outputs[o.item]
			if item.value.has(volatile) { // The value shown must be the one sorted by.
				item.value = b.compute(&r.op, item.value, item.name)
			}
			o.value = item.value
		}
		if !o.value.constant() {
			keys = append(keys, o.sortKey)
		}
	}
	return keys
}
