package syntax

// Change is what INSERT, UPDATE and DELETE have in common.
type Change struct {
	Command
	Table     *Table // With its alias.
	Returning []Item
}

// Insert is INSERT INTO.
type Insert struct {
	Change
	Columns  []Name
	Query    *Query // Nil for DEFAULT VALUES. In a body that is VALUES, DEFAULT is a [*Default].
	Conflict *Conflict
	Export   *Copy // If it is set, the target is a URL and the rest is unused.
}

// Conflict is ON CONFLICT. With no Set it is DO NOTHING.
type Conflict struct {
	Pos
	Key   []Name
	Set   []Assignment
	Where Expr
}

// Update is UPDATE.
type Update struct {
	Change
	Set   []Assignment
	From  Relation
	Where Expr
}

// Assignment gives a field, or a member some way inside it, a new value, which may be a [*Default].
type Assignment struct {
	Path  []Name
	Value Expr
}

// Default is the keyword DEFAULT in place of a value.
type Default struct{ Pos }

// Delete is DELETE FROM.
type Delete struct {
	Change
	Using Relation
	Where Expr
}

// Truncate is TRUNCATE.
type Truncate struct {
	Command
	Tables []*Table
}

// Vacuum is VACUUM, which removes deleted values from the disk.
type Vacuum struct {
	Command
	Tables []*Table // None for all.
}

func init() {
	define((*parser).insert, "INSERT")
	define((*parser).update, "UPDATE")
	define((*parser).delete, "DELETE")
	define((*parser).truncate, "TRUNCATE")
	define((*parser).vacuum, "VACUUM")
}

func (p *parser) insert(c Command) *Insert {
	if p.expect("INTO"); p.kind(0) == tokenString {
		return &Insert{Change: Change{Command: c}, Export: p.export(c)}
	}
	s := &Insert{Change: Change{Command: c, Table: p.tableName()}}
	if p.key == "AS" {
		s.Table.Alias.Name = p.aliasName()
	}
	if p.key == "(" && !p.bracketsQuery(0) {
		s.Columns = bracketed(p, p.anyName)
	}
	if s.Columns != nil || !p.accept("DEFAULT", "VALUES") {
		s.Query = p.query()
		if values, ok := s.Query.Body.(*Values); ok {
			for _, row := range values.Rows {
				for i := range row {
					row[i] = p.orDefault(row[i])
				}
			}
		}
	}
	if pos := p.pos(); p.accept("ON", "CONFLICT") {
		s.Conflict = &Conflict{Pos: pos}
		if p.key == "(" {
			s.Conflict.Key = bracketed(p, p.anyName)
		}
		if p.expect("DO"); p.oneOf("NOTHING", "UPDATE") == "UPDATE" {
			s.Conflict.Set, s.Conflict.Where = p.assignments(), p.optional("WHERE")
		}
	}
	s.Returning = p.returning()
	return s
}

// orDefault turns the bare word DEFAULT, which elsewhere is a field, into a [*Default].
func (p *parser) orDefault(e Expr) Expr {
	if name, ok := e.(*Ident); ok && len(name.Text) == len("DEFAULT") && p.upper[name.Pos:][:len(name.Text)] == "DEFAULT" {
		return &Default{name.Pos}
	}
	return e
}

// target parses the collection of an UPDATE or DELETE, and its alias.
func (p *parser) target(c Command) Change {
	t := p.tableName()
	if p.key != "SET" {
		t.Alias.Name = p.aliasName()
	}
	return Change{Command: c, Table: t}
}

func (p *parser) update(c Command) *Update {
	s := &Update{Change: p.target(c), Set: p.assignments()}
	if p.accept("FROM") {
		s.From = p.from()
	}
	s.Where, s.Returning = p.optional("WHERE"), p.returning()
	return s
}

func (p *parser) assignments() (all []Assignment) {
	path := func() []Name {
		names := []Name{p.name("a field")}
		for p.accept(".") {
			if names = append(names, p.anyName()); len(names) > MaxDepth {
				p.tooDeep(p.pos())
			}
		}
		return names
	}
	given := func() Expr { return p.orDefault(p.expr()) }
	p.expect("SET")
	for more := true; more; more = p.accept(",") {
		if p.key != "(" {
			a := Assignment{Path: path()}
			p.expect("=")
			a.Value = given()
			all = append(all, a)
			continue
		}
		paths := bracketed(p, path)
		p.expect("=")
		p.accept("ROW")
		pos := p.pos()
		if p.bracketsQuery(0) {
			p.unsupported("setting several fields from one subquery")
		}
		values := bracketed(p, given)
		if len(values) != len(paths) {
			p.fail(pos, "expected %d values, found %d", len(paths), len(values))
		}
		for i := range paths {
			all = append(all, Assignment{paths[i], values[i]})
		}
	}
	return all
}

func (p *parser) delete(c Command) *Delete {
	p.expect("FROM")
	s := &Delete{Change: p.target(c)}
	if p.accept("USING") {
		s.Using = p.from()
	}
	s.Where, s.Returning = p.optional("WHERE"), p.returning()
	return s
}

func (p *parser) returning() []Item {
	if !p.accept("RETURNING") {
		return nil
	}
	return list(p, p.item)
}

func (p *parser) truncate(c Command) *Truncate {
	_ = p.isName(1) && (p.accept("TABLE") || p.accept("COLLECTION"))
	return &Truncate{c, list(p, p.tableName)}
}

func (p *parser) vacuum(c Command) *Vacuum {
	s := &Vacuum{Command: c}
	p.accept("FULL")
	p.accept("ANALYZE")
	if p.isName(0) {
		s.Tables = list(p, p.tableName)
	}
	return s
}
