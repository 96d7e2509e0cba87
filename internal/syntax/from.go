package syntax

func (p *parser) from() Relation {
	siblings := p.enter()
	left := p.joined()
	for p.accept(",") && !p.startsClause() {
		left = &Join{Pos: p.pos(), Kind: "CROSS", Left: left, Right: p.joined()}
		p.grow()
	}
	p.leave(siblings)
	return left
}

func (p *parser) joined() Relation {
	left := p.relation()
	for {
		j := Join{Pos: p.pos(), Left: left, Natural: p.accept("NATURAL")}
		if j.Kind = p.joinKind(); j.Kind == "" {
			if j.Natural {
				p.expected("JOIN")
			}
			return left
		}
		j.Right = p.relation()
		switch {
		case j.Kind == "CROSS" || j.Natural:
		case p.oneOf("ON", "USING") == "ON":
			j.On = p.expr()
		default:
			j.Using = bracketed(p, p.anyName)
		}
		j.Hints = p.options("HINT")
		left = new(j)
		p.grow()
	}
}

// joinKind parses the words up to and including JOIN, or returns "" if they do not come next.
func (p *parser) joinKind() string {
	kind := "INNER"
	switch p.key {
	case "JOIN":
	case "INNER", "CROSS", "SEMI", "ANTI":
		kind = p.advance()
	case "LEFT", "RIGHT", "FULL":
		kind = p.advance()
		if !p.accept("OUTER") && kind == "LEFT" && (p.key == "SEMI" || p.key == "ANTI") {
			kind = p.advance()
		}
	default:
		return ""
	}
	p.expect("JOIN")
	return kind
}

func (p *parser) relation() Relation {
	pos := p.pos()
	lateral := (p.peek(1) == "(" || p.peek(2) == "(") && p.accept("LATERAL")
	_ = p.peek(3) == "(" && p.accept("PG_CATALOG", ".")
	switch {
	case p.bracketsQuery(0):
		return &Derived{Pos: pos, Lateral: lateral, Query: p.bracketedQuery(), Suffix: p.suffix()}
	case p.accept("("):
		inner := p.from()
		p.expect(")")
		suffix := p.suffix()
		if suffix.Alias.Name.Text == "" && suffix.Sample == nil {
			if join, ok := inner.(*Join); ok {
				join.Hints = append(join.Hints, suffix.Hints...)
			} else {
				own := SuffixOf(inner)
				own.Hints = append(own.Hints, suffix.Hints...)
			}
			return inner
		}
		p.grow()
		all := &Select{Pos: pos, Items: []Item{{Expr: &Star{Pos: pos}}}, From: inner}
		return &Derived{Pos: pos, Query: &Query{Pos: pos, Body: all}, Suffix: suffix}
	case p.peek(1) == "(" && p.accept("VALUES"):
		return &Derived{Pos: pos, Query: &Query{Pos: pos, Body: p.values(pos)}, Suffix: p.suffix()}
	case p.accept("PG_GET_KEYWORDS", "(", ")"):
		return &Table{Pos: pos, Workspace: "pg_catalog", Name: "pg_get_keywords", Suffix: p.suffix()}
	case p.accept("UNNEST", "("):
		return p.unnest(pos)
	case p.peek(1) == "(" && p.key != "" && p.startsName():
		return &Table{Pos: pos, Call: p.call(), Suffix: p.suffix()}
	}
	t := p.tableName()
	t.Suffix = p.suffix()
	return t
}

func (p *parser) tableName() *Table {
	t := &Table{Pos: p.pos()}
	t.Name = p.name("a collection").Text
	for i := 0; i < 2 && p.accept("."); i++ { // A database's name may come first. There is only one.
		t.Workspace, t.Name = t.Name, p.anyName().Text
	}
	if p.key == "-" && p.pos() == p.tokens[p.i-1].end {
		p.fail(t.Pos, "a name with a hyphen needs double quotes")
	}
	return t
}

func (p *parser) unnest(pos Pos) *Unnest {
	u := &Unnest{Pos: pos, Arrays: list(p, p.expr)}
	u.Element = p.aliasName()
	if u.Ordinality = p.accept("WITH", "ORDINALITY"); u.Ordinality {
		u.Ordinal = p.aliasName()
	}
	p.expect(")")
	u.Ordinality = u.Ordinality || p.accept("WITH", "ORDINALITY")
	u.Suffix = p.suffix()
	return u
}

func (p *parser) suffix() Suffix {
	s := Suffix{Alias: Alias{Name: p.aliasName()}}
	if s.Alias.Name.Text != "" && p.key == "(" {
		s.Alias.Columns = bracketed(p, p.anyName)
	}
	s.Hints = p.options("HINT")
	if pos := p.pos(); p.accept("TABLESAMPLE") {
		s.Sample = &Sample{Pos: pos, Method: p.oneOf("BERNOULLI", "SYSTEM"), Percent: p.bracketedExpr()}
		if p.accept("REPEATABLE") {
			s.Sample.Seed = p.bracketedExpr()
		}
		s.Hints = append(s.Hints, p.options("HINT")...)
	}
	return s
}

// SuffixOf returns what follows a relation, or nil for a join.
func SuffixOf(item Relation) *Suffix {
	switch item := item.(type) {
	case *Table:
		return &item.Suffix
	case *Derived:
		return &item.Suffix
	case *Unnest:
		return &item.Suffix
	}
	return nil
}
