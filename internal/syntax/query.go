package syntax

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

func (p *parser) statement() Statement {
	if !p.accept("EXPLAIN") {
		return p.plainStatement()
	}
	e := &Explain{Analyze: p.accept("ANALYZE") || p.accept("ANALYSE")}
	p.accept("VERBOSE")
	if p.key == "(" && !p.bracketsQuery(0) {
		// Only ANALYZE changes anything: the output is always text.
		for _, analyze := range bracketed(p, p.explainOption) {
			e.Analyze = e.Analyze || analyze
		}
	}
	e.Statement = p.plainStatement()
	return e
}

// explainOption parses one option and reports whether it turns ANALYZE on.
func (p *parser) explainOption() bool {
	name, setting := p.key, ""
	p.anyName()
	if p.kind(0) == tokenWord {
		setting = p.advance()
	}
	return name == "ANALYZE" && setting != "FALSE" && setting != "OFF"
}

func (p *parser) plainStatement() Statement {
	switch p.key {
	case "SELECT", "WITH", "VALUES", "TABLE", "(":
		return p.query()
	case "INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "TRUNCATE":
		panic(ErrorAt(p.sql, p.pos(), fault.Unsupported, "%s statements are not supported", p.key))
	}
	if !p.accept("DESCRIBE") && !p.accept("DESC") && !p.accept("SHOW", "COLUMNS", "FROM") {
		p.expected("SELECT, WITH, VALUES, DESCRIBE or EXPLAIN")
	}
	return &Describe{Table: p.tableName(), Options: p.options("OPTION")}
}

// bracketsQuery reports whether the token n ahead is a bracket that holds a query and nothing else.
func (p *parser) bracketsQuery(n int) bool {
	if p.peek(n) != "(" {
		return false
	}
	switch p.peek(n + 1) {
	case "SELECT", "WITH":
		return true
	case "VALUES":
		return p.peek(n+2) == "("
	case "(":
		switch p.peek(p.pastBracket(n + 1)) {
		case ")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH":
			return p.bracketsQuery(n + 1)
		}
	}
	return false
}

func (p *parser) bracketedQuery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() *Query {
	siblings := p.enter()
	q := &Query{Pos: p.pos()}
	if p.accept("WITH") {
		q.Recursive = p.peek(1) != "AS" && p.accept("RECURSIVE")
		q.With = list(p, p.cte)
	}
	q.Body = p.setOperation()
	q.Hints = p.options("HINT")
	q.OrderBy = p.orderBy()
	q.Limit, q.Offset = p.limits()
	q.Hints = append(q.Hints, p.options("HINT")...)
	p.grow()
	p.leave(siblings)
	return q
}

func (p *parser) cte() CTE {
	c := CTE{Alias: Alias{Name: p.name("a name for the query")}}
	if p.key == "(" {
		c.Columns = bracketed(p, p.anyName)
	}
	p.expect("AS")
	if !p.accept("MATERIALIZED") {
		p.accept("NOT", "MATERIALIZED")
	}
	c.Query = p.bracketedQuery()
	return c
}

func (p *parser) setOperation() Body {
	first := p.body()
	var steps []SetStep
	for p.key == "UNION" || p.key == "INTERSECT" || p.key == "EXCEPT" {
		step := SetStep{Pos: p.pos()}
		step.Op = p.advance()
		step.All = !p.accept("DISTINCT") && p.accept("ALL")
		step.Right = p.body()
		steps = append(steps, step)
	}
	if steps == nil {
		return first
	}
	return &SetOp{First: first, Steps: steps}
}

func (p *parser) body() Body {
	pos := p.pos()
	switch {
	case p.key == "(":
		return p.bracketedQuery()
	case p.accept("VALUES"):
		return p.values(pos)
	case p.accept("TABLE"):
		return &Select{Pos: pos, Items: []Item{{Expr: &Star{Pos: pos}}}, From: p.tableName()}
	}
	return p.selectBlock()
}

func (p *parser) values(pos Pos) *Values {
	width := 0
	return &Values{Pos: pos, Rows: list(p, func() []Expr {
		start := p.pos()
		var row []Expr
		if p.key == "(" {
			row = bracketed(p, p.expr)
		} else {
			row = []Expr{p.expr()}
		}
		if width != 0 && len(row) != width {
			p.fail(start, "expected %d values in this row, found %d", width, len(row))
		}
		width = len(row)
		return row
	})}
}

func (p *parser) selectBlock() *Select {
	s := &Select{Pos: p.pos()}
	p.expect("SELECT")
	switch {
	case p.accept("DISTINCT", "ON"):
		s.DistinctOn = bracketed(p, p.expr)
	case p.accept("DISTINCT"):
		s.Distinct = true
	default:
		p.acceptAll()
	}
	s.Items = trailingList(p, p.item)
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.Where = p.optional("WHERE")
	if p.accept("GROUP") {
		p.expect("BY")
		if s.GroupAll = p.accept("ALL"); !s.GroupAll {
			s.GroupBy = trailingList(p, p.grouping)
		}
	}
	s.Having = p.optional("HAVING")
	if p.accept("WINDOW") {
		s.Windows = list(p, func() NamedWindow {
			name := p.name("a name for the window")
			p.expect("AS")
			return NamedWindow{name, p.window()}
		})
	}
	s.Qualify = p.optional("QUALIFY")
	return s
}

// acceptAll steps over the quantifier ALL, but not over a field of that name.
func (p *parser) acceptAll() {
	switch p.peek(1) {
	case ",", ".", ")", "AS", "FROM":
	default:
		p.accept("ALL")
	}
}

// optional parses the expression after keyword, or returns nil if the keyword does not come next.
func (p *parser) optional(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

// trailingList parses the items of a clause, which may end in a comma.
func trailingList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") && !p.startsClause() {
		items = append(items, item())
	}
	return items
}

func (p *parser) startsClause() bool {
	switch p.key {
	case "FROM", "WHERE", "HAVING", "UNION", "INTERSECT", "EXCEPT", ")", ";":
		return true
	case "GROUP", "ORDER":
		return p.peek(1) == "BY"
	case "LIMIT", "OFFSET":
		return p.kind(1) == tokenNumber || p.kind(1) == tokenParam || p.peek(1) == ":" || p.peek(1) == "ALL"
	}
	return p.kind(0) == tokenEnd
}

func (p *parser) item() Item {
	star := &Star{Pos: p.pos()}
	if !p.accept("*") {
		e := p.expr()
		if !p.accept(".", "*") {
			return Item{Expr: e, Alias: p.aliasName()}
		}
		switch e.(type) {
		case *Operator, *In, *Quantified:
			p.fail(e.Place(), "expected a relation or an object before .*")
		}
		star.Of = e
	}
	if (p.key == "EXCEPT" || p.key == "EXCLUDE") && p.peek(1) == "(" && !p.bracketsQuery(1) {
		p.advance()
		star.Except = bracketed(p, p.anyName)
	}
	return Item{Expr: star}
}

func (p *parser) grouping() Expr {
	pos := p.pos()
	if (p.key != "ROLLUP" && p.key != "CUBE" || p.peek(1) != "(") && (p.key != "GROUPING" || p.peek(1) != "SETS") {
		return p.expr()
	}
	siblings := p.enter()
	p.accept("GROUPING")
	sets := &GroupingSets{Pos: pos, Kind: p.advance()}
	sets.Elems = bracketed(p, p.grouping)
	p.grow()
	p.leave(siblings)
	return sets
}

func (p *parser) orderBy() []Order {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return trailingList(p, func() Order {
		o := Order{Expr: p.expr()}
		o.Desc = !p.accept("ASC") && p.accept("DESC")
		o.NullsFirst = p.accept("NULLS") && p.oneOf("FIRST", "LAST") == "FIRST"
		return o
	})
}

// limits parses LIMIT or FETCH, and OFFSET, in either order.
func (p *parser) limits() (limit, offset Expr) {
	for {
		switch pos := p.pos(); {
		case limit == nil && p.accept("LIMIT", "ALL"):
			limit = &Constant{pos, value.NewNull()}
		case limit == nil && p.accept("LIMIT"):
			limit = p.expr()
		case limit == nil && p.accept("FETCH"):
			p.oneOf("FIRST", "NEXT")
			limit = &Constant{pos, value.NewInt(1)}
			if p.key != "ROW" && p.key != "ROWS" {
				limit = p.expr()
			}
			p.oneOf("ROW", "ROWS")
			p.expect("ONLY")
		case offset == nil && p.accept("OFFSET"):
			offset = p.expr()
			if !p.accept("ROWS") {
				p.accept("ROW")
			}
		default:
			return limit, offset
		}
	}
}
