package syntax

import (
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
)

// CreateWorkspace is CREATE WORKSPACE or CREATE SCHEMA.
type CreateWorkspace struct {
	Command
	IfNotExists bool
	Name        Name
	With        []Setting
}

// CreateView is CREATE [OR REPLACE] VIEW, or ALTER VIEW … AS.
type CreateView struct {
	Command
	Saving
	Name    *Table
	Columns []Name
	With    []Setting
	Query   Source
}

// CreateAlias is CREATE [OR REPLACE] ALIAS, or ALTER ALIAS … FOR.
type CreateAlias struct {
	Command
	Saving
	Name    *Table
	Targets []*Table
	With    []Setting
}

// Saving says what to do about an object that has the name already.
type Saving struct{ IfNotExists, Replace, MustExist bool }

// Drop removes objects of one kind.
type Drop struct {
	Command
	Kind     string // TABLE, VIEW, ALIAS or WORKSPACE.
	IfExists bool
	Names    []*Table
	Cascade  bool
}

// Show lists the objects of one kind.
type Show struct {
	Command
	Kind      string // TABLES, VIEWS, ALIASES or WORKSPACES.
	Workspace Name   // Absent for all.
}

// ShowCreate asks for the statement that would make an object.
type ShowCreate struct {
	Command
	Name *Table
}

func init() {
	define((*parser).createWorkspace, "CREATE WORKSPACE", "CREATE SCHEMA")
	define((*parser).createView, "CREATE VIEW", "CREATE OR REPLACE VIEW", "ALTER VIEW")
	define((*parser).createAlias, "CREATE ALIAS", "CREATE OR REPLACE ALIAS", "ALTER ALIAS")
	define((*parser).drop, "DROP TABLE", "DROP COLLECTION", "DROP VIEW", "DROP ALIAS", "DROP WORKSPACE", "DROP SCHEMA")
	define((*parser).show, "SHOW TABLES", "SHOW COLLECTIONS", "SHOW VIEWS", "SHOW ALIASES", "SHOW WORKSPACES", "SHOW SCHEMAS")
	define(func(p *parser, c Command) *ShowCreate { return &ShowCreate{c, p.tableName()} },
		"SHOW CREATE TABLE", "SHOW CREATE COLLECTION", "SHOW CREATE VIEW", "SHOW CREATE ALIAS")
}

var synonyms = strings.NewReplacer("COLLECTION", "TABLE", "SCHEMA", "WORKSPACE")

// kind returns the command's last keyword, with one spelling for each kind of object.
func (c Command) kind() string {
	return synonyms.Replace(c.Words[strings.LastIndexByte(c.Words, ' ')+1:])
}

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }
func (p *parser) ifExists() bool    { return p.accept("IF", "EXISTS") }

// with parses WITH and its settings, if they are there.
func (p *parser) with() []Setting {
	if !p.accept("WITH") {
		return nil
	}
	return p.settings()
}

// unsupported refuses valid SQL at the current token.
func (p *parser) unsupported(what string) {
	panic(ErrorAt(p.sql, p.pos(), fault.Unsupported, "%s is not supported", what))
}

func (p *parser) createWorkspace(c Command) *CreateWorkspace {
	return &CreateWorkspace{Command: c, IfNotExists: p.ifNotExists(), Name: p.name("a workspace"), With: p.with()}
}

func (p *parser) saving(c Command) Saving {
	s := Saving{MustExist: strings.HasPrefix(c.Words, "ALTER")}
	s.Replace = s.MustExist || strings.HasPrefix(c.Words, "CREATE OR")
	s.IfNotExists = !s.Replace && p.ifNotExists()
	return s
}

func (p *parser) createView(c Command) *CreateView {
	v := &CreateView{Command: c, Saving: p.saving(c), Name: p.tableName()}
	if p.key == "(" {
		v.Columns = bracketed(p, p.anyName)
	}
	v.With = p.with()
	p.expect("AS")
	_, v.Query = source(p, p.query)
	return v
}

func (p *parser) createAlias(c Command) *CreateAlias {
	a := &CreateAlias{Command: c, Saving: p.saving(c), Name: p.tableName()}
	p.expect("FOR")
	a.Targets, a.With = list(p, p.tableName), p.with()
	return a
}

func (p *parser) drop(c Command) *Drop {
	d := &Drop{Command: c, Kind: c.kind(), IfExists: p.ifExists()}
	d.Names = list(p, func() *Table {
		if d.Kind == "WORKSPACE" {
			return &Table{Pos: p.pos(), Name: p.name("a workspace").Text}
		}
		return p.tableName()
	})
	d.Cascade = !p.accept("RESTRICT") && p.accept("CASCADE")
	return d
}

func (p *parser) show(c Command) *Show {
	s := &Show{Command: c, Kind: c.kind()}
	if s.Kind != "WORKSPACES" && (p.accept("FROM") || p.accept("IN")) {
		s.Workspace = p.name("a workspace")
	}
	return s
}

// QuoteName spells a name so that it is read back as it is.
func QuoteName(name string) string {
	upper := upperASCII(name)
	if kind, start, end := next(name, 0); kind == tokenWord && end-start == len(name) && !reserved[upper] &&
		!connectives[upper] && !constraintWords[upper] {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString spells a string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
