package random

import (
	"fmt"
	"slices"
	"strings"
)

// A recipe is a text and the kinds of its parts.
type recipe struct {
	text  string
	parts []kind
}

func of(text string, parts ...kind) recipe { return recipe{text, parts} }

// Where a recipe has two texts, the dialects differ by design.
var recipes = map[kind][]recipe{
	integer: {
		of("(@1 + @2)", integer, integer), of("(@1 - @2)", integer, integer), of("(@1 * @2)", integer, integer),
		of("(@1 / NULLIF(@2, 0))", integer, integer), of("(@1 % NULLIF(@2, 0))", integer, integer), of("(- @1)", integer),
		of("ABS(@1)", integer), of("SIGN(@1) ## SIGN(@1)::BIGINT", integer), of("LENGTH(@1)", text), of("STRPOS(@1, @2)", text, text),
		of("CAST(@1 AS bigint) ## CAST(TRUNC(@1) AS bigint)", float), of("CAST(@1 AS bigint)", boolean),
		of("EXTRACT(YEAR FROM @1)", date), of("EXTRACT(MONTH FROM @1)", date), of("EXTRACT(DOW FROM @1)", date), of("(@1 - @2)", date, date),
	},
	float: {
		of("(@1 + @2)", float, float), of("(@1 - @2)", float, integer), of("(@1 * @2)", float, float), of("(@1 / 4)", float),
		of("ABS(@1)", float), of("FLOOR(@1)", float), of("CEIL(@1)", float), of("ROUND(@1)", float), of("CAST(@1 AS double precision)", integer),
	},
	text: {
		of("(@1 || @2)", text, text), of("CONCAT(@1, @2)", text, text), of("UPPER(@1)", text), of("LOWER(@1)", text), of("TRIM(@1)", text),
		of("SUBSTR(@1, 2)", text), of("SUBSTRING(@1 FROM 1 FOR 2)", text), of("REPLACE(@1, 'a', @2)", text, text), of("REVERSE(@1)", text),
		of("LEFT(@1, 2)", text), of("LPAD(@1, 4, 'xy')", text), of("SPLIT_PART(@1, 'b', 2)", text), of("CAST(@1 AS text)", integer),
		of("REGEXP_REPLACE(@1, '[ab]', '-') ## REGEXP_REPLACE(@1, '[ab]', '-', 'g')", text),
	},
	boolean: {
		of("(@1 AND @2)", boolean, boolean), of("(@1 OR @2)", boolean, boolean), of("(NOT @1)", boolean),
		of("(@1 AND @2)", boolean, boolean), of("(@1 OR @2)", boolean, boolean), of("(@1 < @2)", integer, float), of("(@1 = @2)", float, integer),
		of("(@1 IS TRUE)", boolean), of("(@1 IS NOT FALSE)", boolean),
		of("(@1 LIKE 'a%')", text), of("(@1 NOT LIKE '%b_')", text), of("(@1 ILIKE '%b%')", text), of("STARTS_WITH(@1, @2)", text, text),
	},
	date: {
		of("CAST(DATE_TRUNC('month', @1) AS date)", date), of("CAST(@1 + INTERVAL 1 MONTH AS date)", date), of("(@1 + 7)", date),
	},
}

// Recipes whose parts are all of one kind, which may be any: those that give that kind, and those that give a bool.
var (
	selectors = []string{
		"COALESCE(@1, @2)", "NULLIF(@1, @2)", "CASE @1 WHEN @2 THEN @3 ELSE @1 END",
		"GREATEST(@1, @2) ## CASE WHEN @1 >= @2 THEN @1 WHEN @1 < @2 THEN @2 END",
	}
	predicates = []string{
		"(@1 = @2)", "(@1 = @2)", "(@1 <> @2)", "(@1 < @2)", "(@1 >= @2)", "(@1 IS NULL)", "(@1 IS NOT NULL)",
		"(@1 IS DISTINCT FROM @2)", "(@1 IS NOT DISTINCT FROM @2)", "(@1 BETWEEN @2 AND @3)", "(@1 IN (@2, @3))", "(@1 NOT IN (@2, @3))",
	}
	quantifiers = []string{"IN", "IN", "NOT IN", "NOT IN", "> ANY", "<> ANY", "<= ALL", "= ALL"}
)

// aggregates also serve as window functions.
var aggregates = map[kind][]recipe{
	integer: {of("COUNT(*)"), of("COUNT(@1)", text), of("SUM(@1)", integer), of("SUM(@1)", integer), of("MIN(@1)", integer), of("MAX(@1)", integer)},
	float:   {of("SUM(@1)", float), of("MIN(@1)", float), of("MAX(@1)", float)},
	text:    {of("MIN(@1)", text), of("MAX(@1)", text)},
	boolean: {of("BOOL_AND(@1)", boolean), of("BOOL_OR(@1)", boolean)},
	date:    {of("MIN(@1)", date), of("MAX(@1)", date)},
}

// scope is what an expression may read.
type scope struct {
	columns []*Node
	unique  []*Node // Together these tell all rows apart; nil if nothing is known to.
	outer   []*Node // The columns of enclosing queries.
	grouped *scope  // The rows that aggregates read; nil where there are no aggregates.
	rows    int     // A bound on how often the expression is evaluated.
	nesting int     // How many more levels of subquery are allowed.
}

// local is the scope without outer columns and subqueries.
func (s scope) local() scope {
	s.outer, s.nesting = nil, 0
	return s
}

func (g *generator) kind() kind {
	return pick(g.Rand, integer, integer, integer, integer, float, text, text, boolean, date)
}

func (g *generator) literal(k kind) *Node {
	if g.oneIn(10) {
		return word(k, "CAST(NULL AS %s)", [...]string{integer: "bigint", float: "double precision", text: "text", boolean: "boolean", date: "date"}[k])
	}
	switch k {
	case integer:
		return word(k, "%d", g.IntN(7)-1)
	case float:
		return word(k, "%.2f ## %.2[1]f::DOUBLE", float64(g.IntN(20))/4)
	case text:
		return word(k, "'%s'", pick(g.Rand, words...))
	case date:
		return word(k, "DATE '2024-0%d-%d'", 1+g.IntN(3), 10+g.IntN(20))
	}
	return form(k, pick(g.Rand, "TRUE", "FALSE"))
}

// column picks one of a kind, or gives a literal if there is none.
func (g *generator) column(columns []*Node, k kind) *Node {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *Node) bool { return c.kind != k })
	if len(columns) == 0 {
		return g.literal(k)
	}
	c := *pick(g.Rand, columns...) // A copy, so that each use shrinks alone.
	return &c
}

func (g *generator) leaf(s scope, k kind) *Node {
	switch {
	case g.oneIn(5):
		return g.literal(k)
	case s.grouped != nil && !g.oneIn(3):
		return g.aggregate(*s.grouped, k)
	case len(s.outer) > 0 && g.oneIn(5):
		return g.column(s.outer, k)
	}
	return g.column(s.columns, k)
}

func (g *generator) cook(r recipe, s scope, k kind, depth int) *Node {
	n := form(k, r.text)
	for _, part := range r.parts {
		n.parts = append(n.parts, g.expr(s, part, depth))
	}
	return n
}

// uniform makes a recipe of a text whose parts are all of one kind.
func uniform(text string, k kind) recipe {
	r := recipe{text: text}
	for i := 1; strings.Contains(text, fmt.Sprint("@", i)); i++ {
		r.parts = append(r.parts, k)
	}
	return r
}

func (g *generator) expr(s scope, k kind, depth int) *Node {
	switch {
	case depth == 0 || k != boolean && g.oneIn(2):
		return g.leaf(s, k)
	case s.nesting > 0 && g.oneIn(4):
		return g.subquery(s, k)
	case k == boolean && g.oneIn(2):
		return g.cook(uniform(pick(g.Rand, predicates...), g.kind()), s, k, depth-1)
	case g.oneIn(6):
		return g.cook(uniform(pick(g.Rand, selectors...), k), s, k, depth-1)
	case g.oneIn(6):
		return g.cook(pick(g.Rand, of("CASE WHEN @1 THEN @2 ELSE @3 END", boolean, k, k), of("CASE WHEN @1 THEN @2 END", boolean, k)), s, k, depth-1)
	}
	return g.cook(pick(g.Rand, recipes[k]...), s, k, depth-1)
}

func (g *generator) subquery(s scope, k kind) *Node {
	inner := scope{outer: slices.Concat(s.outer, s.columns), rows: s.rows, nesting: s.nesting - 1}
	if g.oneIn(4) {
		inner.outer = nil
	}
	switch {
	case k == boolean && g.oneIn(3):
		return form(k, pick(g.Rand, "EXISTS (@1)", "(NOT EXISTS (@1))"), g.query(inner, []kind{integer}).node)
	case k == boolean && !g.oneIn(4):
		compared := g.kind()
		return form(k, "(@1 "+pick(g.Rand, quantifiers...)+" (@2))", g.leaf(s, compared), g.query(inner, []kind{compared}).node)
	case g.oneIn(4):
		return form(k, "(@1 ORDER BY 1"+g.direction()+" LIMIT 1)", g.selection(inner, []kind{k}, false).node)
	}
	from, inner := g.from(inner)
	return form(k, "(SELECT @1 FROM @2@3)", form(fixed, "@1", pin(g.aggregate(inner, k))), from, g.where(inner))
}

// pin keeps a node from being replaced.
func pin(n *Node) *Node {
	n.kind = fixed
	return n
}

// aggregate reads no outer column, since then it would belong to the outer query.
func (g *generator) aggregate(s scope, k kind) *Node {
	r := pick(g.Rand, aggregates[k]...)
	if g.oneIn(5) {
		r.text = strings.Replace(r.text, "(@1", "(DISTINCT @1", 1)
	}
	return form(k, "@1@2", pin(g.cook(r, s.local(), k, 1)), g.maybe(6, " FILTER (WHERE @1)", g.expr(s.local(), boolean, 1)))
}

func (g *generator) direction() string {
	return pick(g.Rand, "", "", " DESC") + pick(g.Rand, "", "", "", " NULLS FIRST", " NULLS LAST")
}

// window makes a call whose value does not depend on how ties are broken.
func (g *generator) window(s scope, k kind) *Node {
	s = s.local()
	partition := g.maybe(2, "PARTITION BY @1 ", g.column(s.columns, g.kind()))
	order := form(fixed, "ORDER BY @1"+g.direction(), g.expr(s, integer, 1))
	call := pin(g.cook(pick(g.Rand, aggregates[k]...), s, k, 1))
	call = form(fixed, "@1@2", call, g.maybe(8, " FILTER (WHERE @1)", g.expr(s, boolean, 1)))
	frame := g.frame(pick(g.Rand, "RANGE", "RANGE", "GROUPS"))
	total := s.unique != nil && !g.oneIn(3)
	if total {
		order, frame = form(fixed, "@1, @2", order, pin(list(pinned(s.unique)...))), g.frame("ROWS")
	}
	switch {
	case g.oneIn(6):
		return form(k, "@1 OVER (@2)", call, partition)
	case k == integer && g.oneIn(3):
		call, frame = form(fixed, pick(g.Rand, "RANK()", "DENSE_RANK()")), form(fixed, "")
		if total {
			call = form(fixed, pick(g.Rand, "ROW_NUMBER()", "NTILE(3)"))
		}
	case total && g.oneIn(4):
		call, frame = g.cook(uniform(pick(g.Rand, "LAG(@1)", "LEAD(@1, 2)", "LAG(@1, 1, @2)"), k), s, fixed, 0), form(fixed, "")
	case total && g.oneIn(3):
		call = g.cook(of(pick(g.Rand, "FIRST_VALUE(@1)", "LAST_VALUE(@1)", "NTH_VALUE(@1, 2)"), k), s, fixed, 0)
	}
	return form(k, "@1 OVER (@2@3@4)", call, partition, order, frame)
}

// pinned returns copies that cannot be replaced.
func pinned(nodes []*Node) (copies []*Node) {
	for _, n := range nodes {
		c := *n
		copies = append(copies, pin(&c))
	}
	return copies
}

func (g *generator) frame(unit string) *Node {
	bounds := []string{"UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "2 FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.IntN(len(bounds) - 1)
	end := max(1, start+g.IntN(len(bounds)-start))
	if g.oneIn(4) {
		return form(optional, "")
	}
	return word(optional, " %s BETWEEN %s AND %s", unit, bounds[start], bounds[end])
}
