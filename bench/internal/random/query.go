package random

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// maxRows bounds the rows of a query, times the rows of the queries around it. Past it, only the
// smallest table is chosen.
const maxRows = 40_000

type generator struct {
	*rand.Rand
	names int
	ctes  []relation
}

// relation is a query or a table.
type relation struct {
	node  *Node
	names []string
	kinds []kind
	rows  int  // An upper bound.
	table bool // Its first column is unique.
}

// Query returns the query that a seed and a number decide.
func Query(seed, number uint64) *Node {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, number))}
	s := scope{rows: 1, nesting: pick(g.Rand, 0, 1, 1, 2)}
	var definitions []*Node
	recursive := ""
	for g.oneIn(5) {
		cte := g.query(scope{rows: maxRows / 1000, nesting: g.IntN(2)}, g.kinds())
		name := g.name("w")
		if g.oneIn(4) {
			recursive, cte = "RECURSIVE ", g.recursion(name)
		}
		definitions = append(definitions, form(fixed, name+" AS (@1)", cte.node))
		cte.node = form(fixed, name)
		g.ctes = append(g.ctes, cte)
	}
	body := g.query(s, g.kinds()).node
	if len(definitions) == 0 {
		return body
	}
	// Shrinking may put an unordered query in the body's place, so its order is not checked.
	return form(query, "@1@2", form(optional, "WITH "+recursive+"@1 ", list(definitions...)), body)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// maybe makes a clause one time in n, and otherwise nothing.
func (g *generator) maybe(n int, text string, parts ...*Node) *Node {
	if g.oneIn(n) {
		return form(optional, text, parts...)
	}
	return form(optional, "")
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *generator) kinds() []kind {
	kinds := []kind{g.kind()}
	for range g.IntN(3) {
		kinds = append(kinds, g.kind())
	}
	return kinds
}

func (g *generator) recursion(name string) relation {
	step := pick(g.Rand, "SELECT r.n + 1, r.v * 2 FROM %s r WHERE r.n < 4", "SELECT r.n + 1, t.b FROM %s r JOIN t2 t ON t.id = r.v WHERE r.n < 4")
	text := "SELECT t.a AS n, t.b AS v FROM t2 t " + pick(g.Rand, "UNION", "UNION ALL") + " " + step
	return relation{node: word(fixed, text, name), names: []string{"n", "v"}, kinds: []kind{integer, integer}, rows: 75}
}

// query makes a query with columns of the given kinds.
func (g *generator) query(s scope, kinds []kind) relation {
	ordered := g.oneIn(4)
	q := g.selection(s, kinds, false)
	switch {
	case g.oneIn(7):
		for more := true; more; more = g.oneIn(4) {
			other := g.selection(s, kinds, false)
			operator := pick(g.Rand, "UNION", "UNION", "INTERSECT", "EXCEPT") + pick(g.Rand, "", " ALL")
			q.node, q.rows = form(query, "(@1) "+operator+" (@2)", q.node, other.node), q.rows+other.rows
		}
	case g.oneIn(12):
		q, ordered = g.selection(s, kinds, true), true
	}
	if ordered {
		var keys []string
		for _, name := range q.names {
			keys = append(keys, name+g.direction())
		}
		limit := g.maybe(2, fmt.Sprintf(" LIMIT %d@1", g.IntN(8)), g.maybe(3, " OFFSET 2"))
		q.node = form(query, "@1 ORDER BY "+strings.Join(keys, ", ")+"@2", q.node, limit)
		q.node.Ordered = true
	}
	return q
}

// selection makes one SELECT. With distinctOn, the caller must order it by all its columns.
func (g *generator) selection(s scope, kinds []kind, distinctOn bool) relation {
	from, s := g.from(s)
	where, group := g.where(s), form(fixed, "")
	if g.oneIn(3) {
		group, s = g.group(s)
	}
	q := relation{kinds: kinds, rows: s.rows}
	windows := g.oneIn(5)
	var items []*Node
	for _, k := range kinds {
		item := g.expr(s, k, 2)
		if windows && !g.oneIn(3) {
			item = g.window(s, k)
		}
		q.names = append(q.names, g.name("c"))
		items = append(items, form(fixed, "@1 AS "+q.names[len(items)], item))
	}
	qualify := form(fixed, "")
	if windows {
		qualify = g.maybe(3, " QUALIFY @1 <= 2", pin(g.window(s, integer)))
	}
	distinct, k := g.maybe(7, "DISTINCT "), query
	if distinctOn {
		distinct, k = word(optional, "DISTINCT ON (%s) ", q.names[0]), fixed
	}
	q.node = form(k, "SELECT @1@2 FROM @3@4@5@6", distinct, list(items...), from, where, group, qualify)
	return q
}

func (g *generator) where(s scope) *Node {
	if len(s.outer) == 0 {
		return g.maybe(2, " WHERE @1", g.expr(s, boolean, 2))
	}
	return form(optional, " WHERE @1", g.link(s, s.outer, s.columns))
}

// link makes a condition between two sets of columns, most often an equality.
func (g *generator) link(s scope, left, right []*Node) *Node {
	k := g.kind()
	operator := pick(g.Rand, "=", "=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM")
	n := form(boolean, "(@1 "+operator+" @2)", g.column(left, k), g.column(right, k))
	switch g.IntN(8) {
	case 0:
		return form(boolean, pick(g.Rand, "(@1 AND @2)", "(@1 OR @2)"), n, g.link(s, left, right))
	case 1, 2:
		return form(boolean, "(@1 AND @2)", n, g.expr(s, boolean, 1))
	}
	return n
}

// group makes GROUP BY and HAVING, and the scope after them.
func (g *generator) group(s scope) (*Node, scope) {
	after := scope{outer: s.outer, grouped: &s, rows: s.rows, nesting: s.nesting}
	var clause *Node
	for range g.IntN(4) {
		if key := pick(g.Rand, s.columns...); !slices.ContainsFunc(after.columns, func(c *Node) bool { return c.basalt == key.basalt }) {
			after.columns = append(after.columns, key)
		}
	}
	if keys := pinned(after.columns); len(keys) == 0 {
		clause = form(fixed, pick(g.Rand, "", " GROUP BY ()"))
	} else if g.oneIn(3) {
		sets := pick(g.Rand, "GROUPING SETS ((@2), (@1))", "@2, ROLLUP (@1)")
		// In a correlated subquery DuckDB loses the empty set's row when no input row matches.
		if len(s.outer) == 0 && !g.oneIn(3) {
			sets = pick(g.Rand, "ROLLUP (@1)", "CUBE (@1)", "GROUPING SETS ((@1), (@2), ())")
		}
		clause, after.rows = form(fixed, " GROUP BY "+sets, list(keys...), keys[0]), s.rows*2
		after.nesting = 0 // A subquery could not read GROUPING.
		after.columns = append(after.columns, form(integer, "GROUPING(@1)", list(keys...)))
	} else {
		clause, after.unique = form(fixed, " GROUP BY @1", list(keys...)), after.columns
	}
	return form(fixed, "@1@2", clause, g.maybe(3, " HAVING @1", g.expr(after, boolean, 1))), after
}

// from makes relations and joins, and the scope that they give.
func (g *generator) from(s scope) (*Node, scope) {
	from, first, rows := g.relation(s, s.rows)
	s.columns, s.unique, s.rows = first.columns, first.unique, s.rows*rows
	for joins, comma := 0, false; !comma && joins < 3 && g.IntN(5) < 2 && s.rows*tables[0].Docs <= maxRows; joins++ {
		join := pick(g.Rand, " JOIN", " JOIN", " JOIN", " LEFT JOIN", " LEFT JOIN", " RIGHT JOIN", " FULL JOIN", " CROSS JOIN", ",")
		comma = join == ","
		around, size := s, s.rows
		byKey := !comma && join != " CROSS JOIN" && g.oneIn(4)
		if byKey {
			around.nesting, size = 0, 1
		} else if s.nesting > 0 && join != " RIGHT JOIN" && join != " FULL JOIN" && g.oneIn(4) {
			around.outer, size = slices.Concat(s.outer, s.columns), lateral
		}
		right, added, rows := g.relation(around, size)
		left := s.columns
		s.columns = slices.Concat(left, added.columns)
		if s.unique = slices.Concat(s.unique, added.unique); len(s.unique) != joins+2 {
			s.unique = nil
		}
		on := form(fixed, "")
		switch {
		case byKey && added.unique != nil:
			on, s.rows = form(fixed, " ON @1 = @2", pin(g.column(left, integer)), pinned(added.unique)[0]), s.rows+rows
		case comma || join == " CROSS JOIN":
			s.rows *= rows
		default:
			s.rows *= rows
			on = form(fixed, " ON @1", g.link(s.local(), left, added.columns))
		}
		from = form(fixed, "@1@2", from, form(optional, join+" @1@2", right, on))
	}
	return from, s
}

// lateral, as a size, asks for a subquery that reads the relations before it.
const lateral = -1

// relation makes an item of FROM that may be paired with size rows. It returns its columns, and a bound on its rows.
func (g *generator) relation(s scope, size int) (*Node, scope, int) {
	var r relation
	inner := scope{outer: s.outer, rows: max(s.rows, maxRows/1000), nesting: s.nesting - 1}
	switch {
	case size == lateral || s.nesting > 0 && g.oneIn(4):
		r = g.query(inner, g.kinds())
		r.node, r.rows = form(fixed, "(@1)", r.node), max(1, r.rows/inner.rows)
		if size == lateral {
			r.node = form(fixed, "LATERAL @1", r.node)
		}
	case len(g.ctes) > 0 && size < 100 && g.oneIn(2):
		r = pick(g.Rand, g.ctes...)
		r.rows = min(r.rows, 1000)
	default:
		t := tables[pick(g.Rand, 0, 1, 1, 1, 2, 2, 2, 3)]
		if t.Docs*size > maxRows {
			t = tables[0]
		}
		r = relation{
			node: form(fixed, t.Name), rows: t.Docs, table: true,
			names: []string{"id", "a", "a", "b", "f", "s", "p", "d"}, kinds: []kind{integer, integer, integer, integer, float, text, boolean, date},
		}
	}
	alias := g.name("x")
	var added scope
	for i, name := range r.names {
		column := word(r.kinds[i], "%s.%s", alias, name)
		if r.table && name == "d" {
			column = word(date, "CAST(%s.d AS date)", alias) // JSON holds it as a string.
		}
		added.columns = append(added.columns, column)
	}
	if r.table {
		added.unique = added.columns[:1]
	}
	return form(fixed, "@1 "+alias, r.node), added, r.rows
}
