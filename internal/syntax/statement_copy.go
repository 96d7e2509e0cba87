package syntax

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Copy is COPY FROM, COPY TO, or an INSERT INTO a URL.
type Copy struct {
	Command
	Table   *Table // Nil if a query is copied.
	Columns []CopyColumn
	Query   *Query // Set exactly when rows go out.
	URL     Expr
	// Options are flat: those inside CREDENTIALS = (…) and FORMAT = (…) stand among the others.
	Options []Setting
}

// CopyColumn is a field to fill.
type CopyColumn struct {
	Name, From Name // From is absent if it is the same.
	Default    Source
}

func init() { define((*parser).copyCommand, "COPY") }

func (p *parser) copyCommand(c Command) *Copy {
	s := &Copy{Command: c}
	if p.accept("(") {
		s.Query = p.query()
		p.expect(")")
		p.expect("TO")
	} else {
		p.accept("INTO")
		if s.Table = p.tableName(); p.key == "(" {
			s.Columns = bracketed(p, p.copyColumn)
		}
		if p.oneOf("FROM", "TO") == "TO" {
			all := &Select{Pos: c.Pos, From: s.Table}
			for _, column := range s.Columns {
				all.Items = append(all.Items, Item{Expr: (*Ident)(&column.Name)})
			}
			if all.Items == nil {
				all.Items = []Item{{Expr: &Star{Pos: c.Pos}}}
			}
			s.Query = &Query{Pos: c.Pos, Body: all}
		}
	}
	s.URL = p.primary()
	s.Options = p.copyOptions(func() bool { return !p.isName(0) })
	return s
}

func (p *parser) copyColumn() CopyColumn {
	c := CopyColumn{Name: p.anyName()}
	if p.accept("DEFAULT") {
		_, c.Default = source(p, p.expr)
	}
	if p.key != "," && p.key != ")" {
		c.From = p.anyName()
	}
	return c
}

// copyOptions parses options as any of PostgreSQL, Firebolt and Rockset write them: with or without WITH, brackets,
// commas and equals signs.
func (p *parser) copyOptions(ends func() bool) (options []Setting) {
	siblings := p.enter()
	defer p.leave(siblings)
	inner := func() {
		options = append(options, p.copyOptions(func() bool { return p.key == ")" })...)
		p.expect(")")
	}
	for p.key == "(" && !p.bracketsQuery(0) || !ends() {
		if p.accept("WITH") {
			continue
		} else if p.accept("(") {
			inner()
			continue
		} else if p.key == "WHERE" {
			p.unsupported("WHERE in COPY")
		}
		s := Setting{Name: p.anyName()}
		_ = strings.EqualFold(s.Name.Text, "PARTITION") && p.accept("BY")
		switch assigned := p.accept("=") || p.accept("AS"); {
		case p.accept("("):
			inner()
			p.accept(",")
			continue
		case p.isName(0) && p.key != "TRUE" && p.key != "FALSE":
			if assigned || !flags[strings.ToUpper(s.Name.Text)] {
				s.Value = &Constant{Pos: p.pos(), Value: value.NewString(p.anyName().Text)}
			}
		case assigned || p.key != "," && p.key != ")" && (p.isName(0) || !ends() || p.kind(0) == tokenString || p.kind(0) == tokenNumber):
			s.Value = p.primary()
		}
		options = append(options, s)
		p.accept(",")
	}
	return options
}

// flags are the options that may stand alone, so that a word after one is the next option.
var flags = wordSet("CSV HEADER OVERWRITE")

// export parses the rest of INSERT INTO 'url'.
func (p *parser) export(c Command) *Copy {
	s := &Copy{Command: c, URL: p.primary()}
	s.Options = p.copyOptions(func() bool { return p.key != "INTEGRATION" && p.key != "CREDENTIALS" && p.key != "FORMAT" })
	if s.Query = p.query(); p.accept("PARTITION", "BY") {
		field := p.anyName()
		s.Options = append(s.Options, Setting{Name: Name{field.Pos, "partition"}, Value: (*Ident)(&field)})
	}
	return s
}
