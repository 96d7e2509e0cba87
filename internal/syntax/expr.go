package syntax

// How tightly operators bind, loosest first.
const (
	bindsOr = iota + 1
	bindsAnd
	bindsNot
	bindsIs
	bindsCompare
	bindsMatch // BETWEEN, IN and LIKE.
	bindsOther // || and the JSON, pattern, bit, address and vector operators.
	bindsAdd
	bindsMultiply
	bindsPower
	bindsSign
	bindsZone
	bindsPostfix
)

func (p *parser) expr() Expr { return p.exprAbove(0) }

func (p *parser) bracketedExpr() Expr {
	p.expect("(")
	e := p.expr()
	p.expect(")")
	return e
}

// exprAbove parses an expression whose operators all bind tighter than floor.
func (p *parser) exprAbove(floor int) Expr {
	siblings := p.enter()
	e := p.prefix()
	p.grow()
	for binds := p.binding(); binds > floor; binds = p.binding() {
		e = p.infix(e, binds)
		p.grow()
	}
	p.leave(siblings)
	return e
}

func (p *parser) prefix() Expr {
	binds := bindsSign
	switch p.key {
	case "NOT":
		binds = bindsNot
	case "-", "+", "~":
	default:
		return p.primary()
	}
	return &Operator{Pos: p.pos(), Op: p.advance(), Args: []Expr{p.exprAbove(binds)}}
}

// binding returns how tightly the current token binds as an infix or postfix operator; zero if it is neither.
func (p *parser) binding() int {
	switch p.key {
	case "OR":
		return bindsOr
	case "AND":
		return bindsAnd
	case "IS", "ISNULL", "NOTNULL":
		return bindsIs
	case "=", "<>", "!=", "<", "<=", ">", ">=":
		return bindsCompare
	case "BETWEEN", "IN", "LIKE", "ILIKE", "NOT":
		return bindsMatch
	case "||", "->", "->>", "#>", "#>>", "#-", "@>", "<@", "?", "?|", "?&", "&&", "~", "~*", "!~", "!~*", "&", "|", "#", "<<", ">>",
		"<<=", ">>=", "<->", "<=>", "<#>":
		return bindsOther
	case "+", "-":
		return bindsAdd
	case "*", "/", "%":
		return bindsMultiply
	case "^":
		return bindsPower
	case "[", "::":
		return bindsPostfix
	case ".":
		if p.peek(1) != "*" {
			return bindsPostfix
		}
	case "OPERATOR":
		if p.peek(1) == "(" {
			return bindsOther
		}
	case "COLLATE":
		if p.isName(1) && !reserved[p.peek(1)] {
			return bindsPostfix
		}
	case "SIMILAR":
		if p.peek(1) == "TO" {
			return bindsMatch
		}
	case "AT":
		if p.peek(1) == "TIME" {
			return bindsZone
		}
	}
	return 0
}

func (p *parser) infix(left Expr, binds int) Expr {
	pos := p.pos()
	switch binds {
	case bindsPostfix:
		return p.postfix(left)
	case bindsIs:
		return p.is(left)
	case bindsMatch:
		not := p.accept("NOT")
		return negate(p.match(pos, left), not)
	case bindsZone:
		p.expect("AT", "TIME", "ZONE")
		return &Operator{pos, "AT TIME ZONE", []Expr{left, p.exprAbove(binds)}}
	case bindsAnd, bindsOr:
		chain := &Operator{pos, p.key, []Expr{left}}
		for p.accept(chain.Op) {
			chain.Args = append(chain.Args, p.exprAbove(binds))
		}
		return chain
	}
	op := p.advance()
	if op == "OPERATOR" {
		p.expect("(")
		p.accept("PG_CATALOG", ".")
		if p.kind(0) != tokenSymbol {
			p.expected("an operator")
		}
		op = p.advance()
		p.expect(")")
	}
	if op == "!=" {
		op = "<>"
	}
	return p.rightOperand(pos, op, left, binds)
}

// rightOperand parses what follows a binary operator, which for a predicate may be ANY(...) or ALL(...).
func (p *parser) rightOperand(pos Pos, op string, left Expr, binds int) Expr {
	if binds <= bindsMatch && (p.key == "ANY" || p.key == "SOME" || p.key == "ALL") && p.peek(1) == "(" {
		return &Quantified{Pos: pos, Op: op, Left: left, All: p.advance() == "ALL", Right: p.primary()}
	}
	return &Operator{pos, op, []Expr{left, p.exprAbove(binds)}}
}

func negate(e Expr, not bool) Expr {
	if !not {
		return e
	}
	if q, ok := e.(*Quantified); ok { // x NOT LIKE ANY (...) is NOT (x LIKE ALL (...)).
		q.All = !q.All
	}
	return &Operator{e.Place(), "NOT", []Expr{e}}
}

var byteOrders = wordSet("DEFAULT C POSIX UCS_BASIC")

func (p *parser) postfix(of Expr) Expr {
	pos := p.pos()
	switch p.advance() {
	case ".":
		return &Field{Of: of, Name: p.anyName()}
	case "COLLATE":
		p.accept("PG_CATALOG", ".")
		if name := p.anyName(); !byteOrders[upperASCII(name.Text)] {
			p.fail(name.Pos, "strings are ordered by their bytes, so the only collation is \"C\"")
		}
		return of
	case "::":
		return &Cast{Pos: pos, Expr: of, Type: p.typeName()}
	}
	var from, to Expr
	if p.key != ":" || p.isName(1) {
		from = p.expr()
	}
	if p.oneOf("]", ":") == "]" {
		return &Subscript{pos, of, from}
	}
	if p.key != "]" {
		to = p.expr()
	}
	p.expect("]")
	return &Slice{pos, of, from, to}
}

func (p *parser) is(left Expr) Expr {
	test := &Operator{p.pos(), "IS NULL", []Expr{left}}
	if word := p.advance(); word != "IS" {
		return negate(test, word == "NOTNULL")
	}
	not := p.accept("NOT")
	switch word := p.oneOf("NULL", "UNDEFINED", "TRUE", "FALSE", "UNKNOWN", "DISTINCT"); word {
	case "NULL", "UNKNOWN":
	case "DISTINCT":
		p.expect("FROM")
		test.Op, test.Args = "IS DISTINCT FROM", append(test.Args, p.exprAbove(bindsIs))
	default:
		test.Op = "IS " + word
	}
	return negate(test, not)
}

func (p *parser) match(pos Pos, left Expr) Expr {
	op := p.oneOf("BETWEEN", "IN", "LIKE", "ILIKE", "SIMILAR")
	switch op {
	case "IN":
		if p.bracketsQuery(0) {
			return &In{Pos: pos, Expr: left, Query: p.bracketedQuery()}
		}
		return &In{Pos: pos, Expr: left, List: bracketed(p, p.expr)}
	case "BETWEEN":
		low := p.exprAbove(bindsMatch)
		p.expect("AND")
		return &Operator{pos, op, []Expr{left, low, p.exprAbove(bindsMatch)}}
	case "SIMILAR":
		p.expect("TO")
		op = "SIMILAR TO"
	}
	e := p.rightOperand(pos, op, left, bindsMatch)
	if like, ok := e.(*Operator); ok && p.accept("ESCAPE") {
		like.Args = append(like.Args, p.exprAbove(bindsMatch))
	}
	return e
}
