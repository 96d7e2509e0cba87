package syntax

import (
	"slices"
	"strings"
)

// CreateTable is CREATE TABLE or CREATE COLLECTION.
type CreateTable struct {
	Command
	IfNotExists bool
	Name        *Table
	Elements
	With   []Setting
	Names  []Name // Of the columns of As, if they are given.
	As     *Query
	NoData bool
}

// Elements is what stands between a table's brackets.
type Elements struct {
	Columns    []ColumnDefinition
	PrimaryKey []Name
	Checks     []Source
	Unenforced []Name // The kinds of the UNIQUE and FOREIGN KEY constraints.
}

// ColumnDefinition declares one column.
type ColumnDefinition struct {
	Name        Name
	Type        Type
	NotNull     bool
	Serial      bool   // Its type was serial, or it is an identity.
	Default     Source // Empty for none.
	DefaultExpr Expr
}

// AlterTable is ALTER TABLE or ALTER COLLECTION.
type AlterTable struct {
	Command
	IfExists    bool
	Name        *Table
	RenameTo    Name
	Add         Elements
	IfNotExists bool // Of the columns added.
	Set         []Setting
	Reset       []Name
}

// CreateIndex is a plain CREATE [UNIQUE] INDEX.
type CreateIndex struct {
	Command
	Unique bool
	On     *Table
}

func init() {
	define((*parser).createTable, "CREATE TABLE", "CREATE COLLECTION")
	define((*parser).alterTable, "ALTER TABLE", "ALTER COLLECTION")
	define((*parser).createIndex, "CREATE INDEX", "CREATE UNIQUE INDEX")
	define((*parser).dropIndexes, "DROP INDEX")
}

func (p *parser) createTable(c Command) *CreateTable {
	t := &CreateTable{Command: c, IfNotExists: p.ifNotExists(), Name: p.tableName()}
	switch {
	case p.key != "(":
	case p.peek(2) == "," || p.peek(2) == ")":
		t.Names = bracketed(p, p.anyName)
	default:
		p.advance()
		listUntil(p, ")", func() bool { return p.element(&t.Elements) })
	}
	t.With = slices.Concat(p.primaryIndex(), p.with(), p.primaryIndex())
	if p.key == "AS" && t.Columns == nil || t.Names != nil {
		p.expect("AS")
		t.As = p.query()
		t.NoData = !p.accept("WITH", "DATA") && p.accept("WITH", "NO", "DATA")
	}
	return t
}

var serialTypes = wordSet("serial bigserial smallserial serial2 serial4 serial8")

var constraintWords = wordSet("CONSTRAINT PRIMARY UNIQUE CHECK FOREIGN")

// element parses a column or a table's constraint into e. Its result only lets it be the item of a list.
func (p *parser) element(e *Elements) bool {
	if p.key == "CONSTRAINT" || constraintWords[p.key] && (p.peek(1) == "(" || p.peek(1) == "KEY") {
		if !p.constraint(e, nil) {
			p.expected("PRIMARY KEY, UNIQUE, CHECK or FOREIGN KEY")
		}
		return true
	}
	c := ColumnDefinition{Name: p.name("a column"), Type: p.typeName()}
	if c.Serial = serialTypes[c.Type.Text]; c.Serial {
		c.Type.Text = "bigint"
	}
	for p.constraint(e, &c) {
	}
	e.Columns = append(e.Columns, c)
	return true
}

// constraint parses a constraint, of column c or else of the table, and reports whether there was one.
func (p *parser) constraint(e *Elements, c *ColumnDefinition) bool {
	if p.accept("CONSTRAINT") {
		p.anyName()
	}
	columns := func() []Name {
		if c != nil {
			return []Name{c.Name}
		}
		return bracketed(p, p.anyName)
	}
	switch pos := p.pos(); {
	case p.accept("PRIMARY", "KEY"):
		if e.PrimaryKey != nil {
			p.fail(pos, "a table can have only one primary key")
		}
		e.PrimaryKey = columns()
	case p.accept("CHECK", "("):
		_, check := source(p, p.expr)
		p.expect(")")
		e.Checks = append(e.Checks, check)
	case p.accept("UNIQUE"):
		columns()
		e.Unenforced = append(e.Unenforced, Name{pos, "UNIQUE"})
	case c == nil && p.accept("FOREIGN", "KEY"), c != nil && p.key == "REFERENCES":
		columns()
		p.references()
		e.Unenforced = append(e.Unenforced, Name{pos, "FOREIGN KEY"})
	case c == nil:
		return false
	case p.accept("NOT", "NULL"):
		c.NotNull = true
	case p.accept("NULL"):
	case p.accept("DEFAULT"):
		c.DefaultExpr, c.Default = source(p, func() Expr { return p.exprAbove(bindsMatch) }) // A NOT after it starts NOT NULL.
	case p.accept("GENERATED", "BY", "DEFAULT", "AS", "IDENTITY"):
		c.Serial = true
	case p.key == "GENERATED" || p.key == "COLLATE":
		p.unsupported(p.key)
	default:
		return false
	}
	return true
}

func (p *parser) references() {
	p.expect("REFERENCES")
	if p.tableName(); p.key == "(" {
		bracketed(p, p.anyName)
	}
	for p.accept("ON", "DELETE") || p.accept("ON", "UPDATE") {
		switch p.oneOf("CASCADE", "RESTRICT", "NO", "SET") {
		case "NO":
			p.expect("ACTION")
		case "SET":
			p.oneOf("NULL", "DEFAULT")
		}
	}
}

func (p *parser) alterTable(c Command) *AlterTable {
	t := &AlterTable{Command: c, IfExists: p.ifExists(), Name: p.tableName()}
	if t.Set = p.primaryIndex(); t.Set != nil {
		return t
	}
	if pos := p.pos(); p.accept("DROP", "PRIMARY", "INDEX") {
		t.Reset = []Name{{pos, "primary_index"}}
		return t
	}
	if p.key == "DROP" || p.key == "ALTER" || p.key == "RENAME" && p.peek(1) != "TO" {
		p.unsupported("changing or dropping a column or constraint")
	}
	switch p.oneOf("RENAME", "ADD", "SET", "RESET") {
	case "RENAME":
		p.expect("TO")
		t.RenameTo = p.name("a name")
	case "ADD":
		for more := true; more; more = p.accept(",", "ADD") {
			p.accept("COLUMN")
			t.IfNotExists = p.ifNotExists() || t.IfNotExists
			p.element(&t.Add)
		}
	case "SET":
		t.Set = p.settings()
	case "RESET":
		t.Reset = bracketed(p, p.anyName)
	}
	return t
}

func (p *parser) createIndex(c Command) *CreateIndex {
	index := &CreateIndex{Command: c, Unique: strings.Contains(c.Words, "UNIQUE")}
	p.accept("CONCURRENTLY")
	if p.ifNotExists() || p.key != "ON" {
		p.name("a name for the index")
	}
	p.expect("ON")
	index.On = p.tableName()
	if p.accept("USING") {
		p.oneOf("BTREE", "HASH", "BRIN", "GIN")
	}
	bracketed(p, func() Expr {
		e := p.expr()
		_ = p.accept("ASC") || p.accept("DESC")
		_ = p.accept("NULLS", "FIRST") || p.accept("NULLS", "LAST")
		return e
	})
	if p.accept("INCLUDE") {
		bracketed(p, p.anyName)
	}
	p.optional("WHERE")
	return index
}
