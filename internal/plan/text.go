package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	textsearch "github.com/basalt-db/basalt/internal/text"
	"github.com/basalt-db/basalt/internal/value"
)

// scores is what SCORE() adds up in each query block, which is known by its first relation. A part is bound only if
// SCORE() is used.
type scores map[*relation][]func() *scalar

// searchForms has the least and most arguments of the calls of text search that are not functions.
var searchForms = map[string][2]int{
	"SEARCH": {1, -1}, "SCORE": {0, 0}, "BM25": {2, 2}, "RANK_FUSION": {1, -1},
	"HAS_TERM": {2, 2}, "BOOST": {2, 2}, "PROXIMITY": {1, -1}, "PROXIMITY_BOOST": {2, 2},
}

// searchCall binds one of searchForms, or a function that takes options. It returns nil for any other call.
func (b *binder) searchCall(c *syntax.Call, sc *scope) *scalar {
	arity, special := searchForms[c.Name]
	if !special {
		return b.callWithOptions(c, sc)
	}
	b.checkPlain(c)
	b.checkArguments(c, arity[0], arity[1])
	switch c.Name {
	case "SEARCH":
		return b.textSearch(c, sc)
	case "BM25":
		return b.bm25(c.Pos, b.expr(c.Args[0], sc), b.expr(c.Args[1], sc), b.options(c, textsearch.ScoreOptions, sc))
	case "RANK_FUSION":
		return b.rankFusion(c, sc)
	case "SCORE":
		b.options(c, nil, sc)
		if len(sc.relations) == 0 || b.scores[sc.relations[0]] == nil {
			b.fail(c.Pos, "SCORE() needs SEARCH or TEXT_MATCH in the WHERE clause")
		}
		var parts []*scalar
		for _, part := range b.scores[sc.relations[0]] {
			parts = append(parts, part())
		}
		return b.sum(parts)
	case "HAS_TERM":
		return b.matcher(c, true, sc).cond
	}
	b.fail(c.Pos, "%s can only be used inside SEARCH", c.Name)
	return nil
}

func (b *binder) callWithOptions(c *syntax.Call, sc *scope) *scalar {
	fn := function.LookupScalar(c.Name)
	if fn == nil || fn.Options == nil || c.Options == nil && c.Name != "TEXT_MATCH" {
		return nil
	}
	b.checkPlain(c)
	b.checkArguments(c, fn.MinArgs, max(fn.MinArgs, fn.MaxArgs-1))
	args, options := b.exprs(c.Args, sc), b.options(c, fn.Options, sc)
	if c.Name == "TEXT_MATCH" {
		b.addScore(sc, func() *scalar { return b.bm25(c.Pos, args[1], args[0], options) })
	}
	return b.apply(strings.ToLower(c.Name), append(slices.Clip(args), options)...)
}

// options binds a call's OPTION clause as an object. A name alone is true.
func (b *binder) options(c *syntax.Call, known []string, sc *scope) *scalar {
	if c.Options == nil {
		return b.constant(value.NewObject(nil))
	}
	var pairs []*scalar
	for _, o := range c.Options {
		pairs = append(pairs, b.constant(value.NewString(strings.ToLower(o.Name.Text))), b.option(c, o, known, sc))
	}
	return b.apply("object_create", pairs...)
}

func (b *binder) option(c *syntax.Call, o syntax.Option, known []string, sc *scope) *scalar {
	if known == nil {
		b.fail(o.Name.Pos, "%s takes no options", c.Name)
	} else if !slices.Contains(known, strings.ToLower(o.Name.Text)) {
		b.fail(o.Name.Pos, "%s has no option %s; it has %s", c.Name, quote(o.Name.Text), strings.Join(known, ", "))
	}
	switch e := o.Value.(type) {
	case nil:
		return b.constant(value.NewBool(true))
	case *syntax.Ident:
		return b.constant(value.NewString(e.Text))
	}
	v := b.expr(o.Value, sc)
	if !v.constant() {
		b.fail(o.Name.Pos, "the option %s must be the same for every row", o.Name.Text)
	}
	return v
}

// onlyOption returns the value of the one option that a call has.
func (b *binder) onlyOption(c *syntax.Call, name string, otherwise value.Value, sc *scope) value.Value {
	for _, o := range c.Options {
		otherwise = b.known(b.option(c, o, []string{name}, sc))
	}
	return otherwise
}

func (b *binder) addScore(sc *scope, part func() *scalar) {
	if sc.clause != "WHERE" || len(sc.relations) == 0 {
		return
	}
	if b.scores == nil {
		b.scores = scores{}
	}
	b.scores[sc.relations[0]] = append(b.scores[sc.relations[0]], part)
}

func (b *binder) float(f float64) *scalar { return b.constant(value.NewFloat(f)) }

// sum adds in a balanced tree, which stays shallow.
func (b *binder) sum(parts []*scalar) *scalar {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.apply("+", b.sum(parts[:len(parts)/2]), b.sum(parts[len(parts)/2:]))
}

// bm25 returns a column that the scan computes, since it depends on the whole collection.
func (b *binder) bm25(pos syntax.Pos, query, field, options *scalar) *scalar {
	if !field.stored() || field.column.level != 0 {
		b.fail(pos, "a BM25 score needs a field of a collection, since it depends on all the other documents")
	} else if !query.constant() {
		b.fail(pos, "the query of a BM25 score must be the same for every row")
	}
	key := "bm25 " + strconv.Itoa(b.id(query)) + " " + strconv.Itoa(b.id(options))
	c := b.child(field.column, childKey{step: value.Step{Key: key}, asTime: true}) // No other child has both.
	if c.sources == nil {
		c.label, c.ordinal, c.asTime, c.sources = "bm25", true, false, []*scalar{query, nil, options}
	}
	b.tie(c.sources[0], query)
	b.tie(c.sources[2], options)
	return b.ref(c, pos)
}

// scanColumn lowers a column of a scan. One that the scan computes is a child of its field, with the function as its
// label and the arguments as its sources. Like a position it is marked as ordinal, which says that it is not stored.
func (l *lowering) scanColumn(c *column) ScanColumn {
	if c.sources == nil {
		return ScanColumn{Level: c.level, Path: l.chargePath(c.path()), Ordinal: c.ordinal, AsTime: c.asTime}
	}
	return ScanColumn{Ordinal: true, Call: &ScanCall{
		Function: c.label, Path: l.chargePath(c.parent.path()), Args: l.lowerExprs(c.sources),
		Restricted: l.sources[c.scan().source].Definition().Policy != nil,
	}}
}

// matcher is an argument of SEARCH.
type matcher struct {
	cond  *scalar
	score *scalar
	bonus *scalar // Set for a proximity range, and not part of score.

	// Set if it looks for terms in one array.
	field, terms *scalar
}

func (b *binder) total(m matcher) *scalar {
	if m.bonus == nil {
		return m.score
	}
	return b.apply("+", m.score, m.bonus)
}

func (b *binder) textSearch(c *syntax.Call, sc *scope) *scalar {
	all := b.onlyOption(c, "match_all", value.NewBool(true), sc)
	if all.Kind() != value.Bool {
		b.fail(c.Options[0].Name.Pos, "match_all must be true or false")
	}
	m := b.joinMatchers(b.matchers(c.Args, all.Bool(), sc), all.Bool())
	b.addScore(sc, func() *scalar { return m.score })
	return m.cond
}

func (b *binder) matchers(args []syntax.Expr, all bool, sc *scope) (list []matcher) {
	inner := *sc
	if sc.clause == "WHERE" { // A TEXT_MATCH that is a matcher scores as one.
		inner.clause = "SEARCH"
	}
	for _, arg := range args {
		list = append(list, b.matcher(arg, all, &inner))
	}
	return list
}

func (b *binder) joinMatchers(list []matcher, all bool) matcher {
	var conds, scores []*scalar
	for _, m := range list {
		conds, scores = append(conds, m.cond), append(scores, b.total(m))
	}
	if all {
		return matcher{cond: b.chain(expr.And, conds), score: b.sum(scores)}
	}
	return matcher{cond: b.chain(expr.Or, conds), score: b.sum(scores)}
}

// matcher binds one. all says whether a matcher of several terms needs all of them.
func (b *binder) matcher(e syntax.Expr, all bool, sc *scope) (m matcher) {
	c, _ := e.(*syntax.Call)
	name := ""
	if c != nil && slices.Contains([]string{"HAS_TERM", "CONTAINS", "BOOST", "PROXIMITY", "PROXIMITY_BOOST"}, c.Name) {
		arity, ok := searchForms[c.Name]
		if name = c.Name; !ok {
			arity = [2]int{2, 3}
		}
		b.checkPlain(c)
		b.checkArguments(c, arity[0], arity[1])
		b.options(c, nil, sc)
	}
	switch name {
	case "CONTAINS":
		m.field, m.terms = b.expr(c.Args[0], sc), b.apply("tokenize", b.exprs(c.Args[1:], sc)...)
		if m.cond = b.apply("array_contains_any", m.field, m.terms); all {
			m.cond = b.node(expr.And, m.cond, b.node(expr.Try, b.apply("array_contains_all", m.field, m.terms)))
		}
		m.score, m.bonus = b.orZero(b.apply("cardinality", b.apply("array_intersect", m.terms, m.field))), b.proximityBonus(m)
		return m
	case "PROXIMITY":
		return b.proximity(c, all, sc)
	case "BOOST", "PROXIMITY_BOOST":
		weight, _ := b.known(b.expr(c.Args[0], sc)).AsFloat()
		if !(weight > 0) {
			b.fail(c.Args[0].Place(), "the weight of %s must be a number above zero", name)
		}
		if m = b.matcher(c.Args[1], all, sc); m.bonus != nil {
			m.bonus = b.apply("*", m.bonus, b.float(weight))
		} else if name != "BOOST" {
			b.fail(c.Args[1].Place(), "PROXIMITY_BOOST needs a PROXIMITY or a CONTAINS")
		}
		if name == "BOOST" {
			m.score = b.apply("*", m.score, b.float(weight))
		}
		return m
	case "HAS_TERM":
		args := b.exprs(c.Args, sc)
		m.field, m.terms, m.cond = args[0], b.apply("array_create", args[1]), b.apply("array_contains", args...)
	default:
		m.cond = b.expr(e, sc)
	}
	m.score = b.node(expr.Case, b.repeatable(m.cond, e.Place()), b.float(1), b.float(0))
	return m
}

func (b *binder) proximity(c *syntax.Call, all bool, sc *scope) matcher {
	list := b.matchers(c.Args, all, sc)
	var terms []*scalar
	for i, m := range list {
		if m.field == nil || b.id(m.field) != b.id(list[0].field) {
			b.fail(c.Args[i].Place(), "PROXIMITY needs terms of one field")
		}
		b.tie(m.field, list[0].field)
		terms = append(terms, m.terms)
	}
	m := b.joinMatchers(list, all)
	if m.field, m.terms = list[0].field, terms[0]; len(terms) > 1 {
		m.terms = b.apply("array_concat", terms...)
	}
	m.bonus = b.proximityBonus(m)
	return m
}

// proximityBonus is the share of a range's terms that continue its longest run.
func (b *binder) proximityBonus(m matcher) *scalar {
	run := b.apply("greatest", b.apply("-", b.apply("longest_run", m.field, m.terms), b.float(1)), b.float(0))
	return b.orZero(b.apply("/", run, b.apply("cardinality", m.terms)))
}

// orZero returns a number as a float, or zero where the field that it comes from is no array.
func (b *binder) orZero(s *scalar) *scalar {
	return b.node(expr.Coalesce, b.node(expr.Try, b.apply("+", s, b.float(0))), b.float(0))
}

// rankFusion restates the call with window functions. Each argument is a call on a weight, over the window of its key.
func (b *binder) rankFusion(c *syntax.Call, sc *scope) *scalar {
	k, ok := b.onlyOption(c, "k", value.NewInt(60), sc).AsFloat()
	if !ok || !(k >= 0) {
		b.fail(c.Options[0].Name.Pos, "k must be a number that is not negative")
	} else if !sc.selecting {
		b.fail(c.Pos, "RANK_FUSION is not allowed in %s", sc.clause)
	}
	var parts []*scalar
	for _, arg := range c.Args {
		ranking := arg.(*syntax.Call)
		rank := b.windowCall(&syntax.Call{Pos: c.Pos, Name: "RANK", Over: ranking.Over}, sc)
		share := b.apply("/", b.expr(ranking.Args[0], sc), b.apply("+", rank, b.float(k)))
		parts = append(parts, b.node(expr.Case, b.apply("is_null", rank.args[0]), b.float(0), share))
	}
	return b.sum(parts)
}
