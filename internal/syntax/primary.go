package syntax

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// primary parses an operand, without the operators around it.
func (p *parser) primary() Expr {
	t := p.token(0)
	pos := t.start
	switch {
	case t.kind >= tokenNumber:
		lit, err := readLiteral(p.sql, t.kind, int(t.start), int(t.end), int(t.link))
		if err != nil {
			panic(err)
		}
		p.advance()
		return &lit
	case t.kind == tokenParam:
		p.advance()
		return p.param(pos, p.sql[t.start+1:t.end])
	case p.accept(":"):
		return p.param(pos, p.anyName().Text)
	case p.accept("?"):
		p.anonymous++
		return p.param(pos, strconv.Itoa(p.anonymous))
	case p.bracketsQuery(0):
		return &Subquery{Pos: pos, Query: p.bracketedQuery()}
	case p.accept("("):
		elems := listUntil(p, ")", p.expr)
		if len(elems) == 1 {
			return elems[0]
		}
		return &Row{pos, elems}
	case p.accept("["):
		return &Array{pos, listUntil(p, "]", p.expr)}
	case p.accept("{"):
		return &Object{pos, slices.Concat(listUntil(p, "}", func() []Expr {
			key := p.expr()
			p.expect(":")
			return []Expr{key, p.expr()}
		})...)}
	}
	if e := p.keywordForm(pos); e != nil {
		return e
	}
	switch {
	case t.kind == tokenQuoted && p.peek(1) == "(": // PostgreSQL prints some functions so, and tools copy it.
		p.key = upperASCII(p.sql[t.start+1 : t.end-1])
		return p.call()
	case t.kind != tokenWord || !p.startsName():
	case p.peek(1) == "(":
		return p.call()
	case p.peek(1) == "." && p.kind(2) == tokenWord && p.peek(3) == "(" && (p.key == "PG_CATALOG" || p.key == "INFORMATION_SCHEMA"):
		p.expect(p.key, ".")
		return p.call()
	case p.kind(1) == tokenString || p.startsZoneClause(1) && p.kind(4) == tokenString:
		return &Cast{Pos: pos, Type: p.typeName(), Expr: p.primary()}
	}
	return new(Ident(p.name("an expression")))
}

func (p *parser) param(pos Pos, name string) Expr {
	index, ok := p.paramAt[name]
	if !ok {
		if p.paramAt == nil {
			p.paramAt = map[string]int{}
		}
		index = len(p.params)
		p.paramAt[name], p.params = index, append(p.params, Name{pos, name})
	}
	return &Param{pos, index}
}

// keywordForm parses an operand that starts with a keyword, or returns nil.
func (p *parser) keywordForm(pos Pos) Expr {
	switch p.key {
	case "NULL":
		p.advance()
		return &Constant{pos, value.NewNull()}
	case "UNDEFINED":
		p.advance()
		return &Constant{Pos: pos}
	case "TRUE", "FALSE":
		return &Constant{pos, value.NewBool(p.advance() == "TRUE")}
	case "CASE":
		return p.caseExpr(pos)
	case "INTERVAL":
		return p.interval(pos)
	case "CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_DATETIME", "LOCALTIME", "LOCALTIMESTAMP",
		"CURRENT_USER", "SESSION_USER", "CURRENT_ROLE", "CURRENT_SCHEMA", "CURRENT_CATALOG":
		if p.peek(1) != "(" {
			return &Call{Pos: pos, Name: p.advance()}
		}
	case "ARRAY", "EXISTS":
		if p.accept("ARRAY", "[") {
			return &Array{pos, listUntil(p, "]", p.expr)}
		}
		if p.bracketsQuery(1) {
			exists := p.advance() == "EXISTS"
			return &Subquery{Pos: pos, Exists: exists, Array: !exists, Query: p.bracketedQuery()}
		}
	case "ROW":
		if p.accept("ROW", "(") {
			return &Row{pos, listUntil(p, ")", p.expr)}
		}
	case "CAST", "TRY_CAST", "STATIC_CAST", "TRY_STATIC_CAST":
		if name := p.key; p.accept(name, "(") {
			c := &Cast{Pos: pos, Try: name[0] == 'T', Static: strings.Contains(name, "STATIC"), Expr: p.expr()}
			p.expect("AS")
			c.Type = p.typeName()
			p.expect(")")
			return c
		}
	}
	return nil
}

func (p *parser) caseExpr(pos Pos) Expr {
	p.advance()
	c := &Case{Pos: pos}
	if p.key != "WHEN" {
		c.Operand = p.expr()
	}
	for c.Whens == nil || p.key == "WHEN" {
		p.expect("WHEN")
		cond := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{cond, p.expr()})
	}
	if c.Else = p.optional("ELSE"); c.Else == nil {
		p.oneOf("WHEN", "ELSE", "END")
	} else {
		p.expect("END")
	}
	return c
}

var intervalUnits = wordSet("YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND")

// unit returns the unit of time that the token n ahead names, or "".
func (p *parser) unit(n int) string {
	if unit := strings.TrimSuffix(p.peek(n), "S"); intervalUnits[unit] {
		return unit
	}
	return ""
}

// interval parses an interval literal, or returns nil where INTERVAL is a field's name.
func (p *parser) interval(pos Pos) Expr {
	unitAt := 0
	switch next := p.peek(1); {
	case next == "-" || next == "+" || next == ":":
		unitAt = 3
	case next == "(":
		unitAt = p.pastBracket(1)
	case next == "?" || p.kind(1) == tokenParam || p.isName(1) && !reserved[next]:
		unitAt = 2
	}
	if p.kind(1) < tokenNumber && p.unit(unitAt) == "" {
		return nil
	}
	p.advance()
	interval := &Interval{Pos: pos}
	quoted := p.kind(0) == tokenString
	if quoted {
		interval.Value = p.primary()
	} else {
		interval.Value = p.exprAbove(bindsPostfix)
	}
	readUnit := func() string {
		unit := p.unit(0)
		if unit == "" {
			p.expected("a unit of time, such as DAY")
		}
		p.advance()
		return unit
	}
	if !quoted || p.unit(0) != "" {
		interval.Unit = readUnit()
		if p.accept("TO") {
			interval.To = readUnit()
		}
	}
	return interval
}

func (p *parser) startsZoneClause(n int) bool {
	return (p.peek(n) == "WITH" || p.peek(n) == "WITHOUT") && p.peek(n+1) == "TIME" && p.peek(n+2) == "ZONE"
}

func (p *parser) typeName() Type {
	p.accept("PG_CATALOG", ".")
	if !p.isName(0) {
		p.expected("a type")
	}
	first := p.key
	t := Type{Name: p.anyName()}
	if first == "DOUBLE" && p.key == "PRECISION" || (first == "CHARACTER" || first == "CHAR") && p.key == "VARYING" {
		t.Text += " " + p.advance()
	}
	if p.key == "(" {
		t.Modifiers = bracketed(p, p.expr)
	}
	if p.startsZoneClause(0) {
		t.Text += " " + p.advance() + " " + p.advance() + " " + p.advance()
	}
	for p.accept("[", "]") {
		t.Array = true
	}
	t.Text = strings.ToLower(t.Text)
	return t
}
