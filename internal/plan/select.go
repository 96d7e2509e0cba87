package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// query binds a query. env has the CTEs and the enclosing scopes that it sees.
func (b *binder) query(q *syntax.Query, env *scope) result {
	b.enter(q.Pos)
	firstScan, firstJoin, nearest := len(b.scans), len(b.joins), b.nearest
	env = b.with(q, env)
	f := newFrom(env)
	s, isSelect := q.Body.(*syntax.Select)
	switch {
	case !isSelect: // The other clauses apply as they would to SELECT * FROM (body).
		var body *relation
		f.op, body = b.derived(b.body(q.Body, env), syntax.Alias{})
		f.scope.relations = []*relation{body}
		s = &syntax.Select{Items: []syntax.Item{{Expr: &syntax.Star{Pos: q.Pos}}}}
	case s.From == nil:
		f.op = oneRow()
	default:
		b.from(s.From, f)
	}
	r, keys := b.selectBlock(s, q.OrderBy, f)
	r.op = sorted(r.op, keys, b.count(q.Limit, "LIMIT"), b.count(q.Offset, "OFFSET"))
	b.applyHints(q.Hints, firstScan, firstJoin)
	b.depth, b.nearest = b.depth-1, max(nearest, min(b.nearest, env.level()-1))
	return r
}

// body binds a body other than a SELECT block.
func (b *binder) body(body syntax.Body, env *scope) result {
	switch body := body.(type) {
	case *syntax.Values:
		return b.values(body, env)
	case *syntax.SetOp:
		return b.setOp(body, env)
	}
	return b.query(body.(*syntax.Query), env)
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
	r := result{op: f.op}
	if s.Where != nil {
		r.op = b.where(r.op, b.expr(s.Where, f.scope.in("WHERE")))
	}

	if slices.ContainsFunc(s.GroupBy, isSets) {
		b.separate(&r.op, f.scope.relations)
	}

	// Everything is bound over the input first, and then restated over the groups if there turn out to be any.
	groups, sc := &aggregateOp{input: r.op}, f.scope.in("")
	sc.aggregate, sc.selecting, sc.windows = groups, true, s.Windows
	r.outputs = b.selectList(s, sc)
	if s.GroupBy != nil || s.Having != nil || orderBy != nil || s.Qualify != nil || s.DistinctOn != nil {
		sc.aliases = newRelation("", r.outputs)
	}
	b.groupBy(s, r.outputs, sc)
	having, qualify := b.condition(s.Having, "HAVING", readsWindow|returnsRows, sc), b.condition(s.Qualify, "QUALIFY", returnsRows, sc)
	terms := make([]ordering, 0, len(orderBy)+len(s.DistinctOn))
	for _, o := range orderBy {
		terms = append(terms, b.ordering(o, sc))
	}
	for _, e := range s.DistinctOn {
		terms = append(terms, b.ordering(syntax.Order{Expr: e}, sc))
	}
	order, distinctOn := terms[:len(orderBy)], terms[len(orderBy):]
	var places []**scalar // Of all that is evaluated after HAVING.
	for i := range r.outputs {
		places = append(places, &r.outputs[i].value)
	}
	for i := range terms {
		if terms[i].item < 0 {
			places = append(places, &terms[i].value)
		}
	}
	if qualify != nil {
		places = append(places, &qualify)
	}

	if s.GroupBy != nil || having != nil || groups.keys != nil || groups.calls != nil ||
		slices.ContainsFunc(places, func(s **scalar) bool { return (*s).has(readsAggregate) }) {
		const complaint = "%s must be in GROUP BY or inside an aggregate function"
		for _, place := range places {
			*place = b.overGroups(groups, *place, complaint)
		}
		if having != nil {
			having = b.overGroups(groups, having, complaint)
		}
		if r.op = b.finishGroups(groups); having != nil {
			having = b.expand(&r.op, having)
			r.op = b.filtered(r.op, having)
		}
	}
	for _, place := range places {
		*place = b.expand(&r.op, *place)
	}
	if qualify != nil {
		r.op = b.filtered(r.op, qualify)
	}
	b.expandSets(&r.op, places)
	if s.Distinct && s.DistinctOn == nil {
		b.orderOverGroups(b.distinct(s.Pos, &r), order, "%s must be in the select list, to order a SELECT DISTINCT")
	}
	keys := b.sortKeys(&r, order)
	if s.DistinctOn != nil {
		var partition []*scalar
		for _, key := range b.sortKeys(&r, distinctOn) {
			partition = append(partition, key.value)
		}
		first := b.apply("=", b.rowNumber(&r.op, partition, slices.Clone(keys)), b.integer(1))
		r.op = b.filtered(r.op, first)
	}
	return r, keys
}

// condition binds HAVING or QUALIFY, which may be nil.
func (b *binder) condition(e syntax.Expr, clause string, refused traits, sc *scope) *scalar {
	if e == nil {
		return nil
	}
	s := b.expr(e, sc)
	if s.has(refused & readsWindow) {
		b.fail(e.Place(), "window functions are not allowed in %s", clause)
	} else if s.has(refused) {
		b.fail(e.Place(), "functions that return rows are not allowed in %s", clause)
	}
	return s
}

func (b *binder) selectList(s *syntax.Select, sc *scope) []output {
	outputs := make([]output, 0, len(s.Items))
	for i, item := range s.Items {
		if star, ok := item.Expr.(*syntax.Star); ok {
			outputs = append(outputs, b.star(star, sc)...)
		} else {
			outputs = append(outputs, output{value: b.expr(item.Expr, sc), name: b.outputName(item, i), label: label(item)})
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

// label returns PostgreSQL's name for an item without an alias.
func label(item syntax.Item) string {
	if item.Alias.Pos != 0 {
		return ""
	}
	switch e := item.Expr.(type) {
	case *syntax.Ident:
		return e.Text
	case *syntax.Field:
		return e.Name.Text
	case *syntax.Call:
		return strings.ToLower(e.Name)
	case *syntax.Case:
		return "case"
	case *syntax.Array:
		return "array"
	case *syntax.Cast:
		if inner := label(syntax.Item{Expr: e.Expr}); inner != "?column?" {
			return inner
		}
		return e.Type.Text
	}
	return "?column?"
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
