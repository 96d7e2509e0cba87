package syntax

import (
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Copy is COPY FROM, COPY TO, or an INSERT INTO a URL.
type Copy struct {
	Command
	Table   *Table // Nil if a query is copied.
	Columns []CopyColumn
	Query   *Query // Set exactly when rows go out.
	URL     Expr   // An [Ident] may be the name of a location.
	// Options are flat: those inside CREDENTIALS = (…) and FORMAT = (…) stand among the others.
	// Those of ERROR_FILE_CREDENTIALS start with error_file_.
	Options []Setting
	Where   Expr // Chooses files.
}

// NoCredentials names the option that stands for CREDENTIALS = ().
const NoCredentials = "credentials = ()"

// FileFact starts the names by which COPY FROM gives facts about a file.
const FileFact = "$source_file_"

// CopyColumn is a field to fill.
type CopyColumn struct {
	Name, From Name // From is absent if it is the same.
	Position   int  // Of the source column, from 1, if it is given so.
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
	if p.key == "STDIN" || p.key == "STDOUT" {
		p.unsupported(p.key + " outside the PostgreSQL protocol")
	} else if p.isName(0) {
		s.URL = (*Ident)(new(p.anyName()))
	} else {
		s.URL = p.primary()
	}
	s.Options = p.copyOptions(func() bool { return !p.isName(0) || p.key == "WHERE" })
	if s.Query == nil && p.accept("WHERE") {
		s.Where = p.expr()
	}
	return s
}

// pastCopyColumns returns where the parameters of a statement may start: among the columns of COPY, $1 is a position.
func pastCopyColumns(sql string) int {
	kind, start, end := next(sql, 0)
	if kind != tokenWord || !strings.EqualFold(sql[start:end], "COPY") {
		return 0
	} else if _, second, _ := next(sql, end); at(sql, second) == '(' {
		return 0
	}
	for depth := 0; kind != tokenEnd; kind, start, end = next(sql, end) {
		if text := sql[start:end]; text == "(" {
			depth++
		} else if text == ")" {
			depth--
		} else if depth == 0 && strings.EqualFold(text, "FROM") {
			return end
		}
	}
	return 0
}

func (p *parser) copyColumn() CopyColumn {
	c := CopyColumn{Name: p.anyName()}
	if p.accept("DEFAULT") {
		_, c.Default = source(p, p.expr)
	}
	if t := p.token(0); t.kind == tokenParam {
		if c.Position, _ = strconv.Atoi(p.sql[t.start+1 : t.end]); c.Position < 1 {
			p.fail(t.start, "the columns of a file are numbered from $1")
		}
		p.advance()
	} else if p.key != "," && p.key != ")" {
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
		}
		s := Setting{Name: p.anyName()}
		_ = strings.EqualFold(s.Name.Text, "PARTITION") && p.accept("BY")
		switch assigned := p.accept("=") || p.accept("AS") || p.accept("TO"); {
		case p.accept("("):
			first := len(options)
			inner()
			if len(options) == first && strings.EqualFold(s.Name.Text, "CREDENTIALS") {
				options = append(options, Setting{Name: Name{s.Name.Pos, NoCredentials}})
			}
			for i := first; i < len(options) && strings.EqualFold(s.Name.Text, "ERROR_FILE_CREDENTIALS"); i++ {
				options[i].Name.Text = "error_file_" + options[i].Name.Text
			}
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
