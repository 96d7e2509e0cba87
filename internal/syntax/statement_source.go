package syntax

import "strings"

// IntegrationCommand is CREATE, ALTER or DROP INTEGRATION.
type IntegrationCommand struct {
	Command
	Excused bool // IF EXISTS or IF NOT EXISTS.
	Name    Name
	Kind    string
	With    []Setting
}

// LocationCommand is CREATE, ALTER or DROP LOCATION.
type LocationCommand struct {
	Command
	Excused, Replace bool
	Name, NewName    Name
	With             []Setting // Flat, as in a [Copy].
}

// SourceCommand is CREATE, ALTER or DROP SOURCE.
type SourceCommand struct {
	Command
	Excused bool
	Name    string // Or its id. A new source need have none.
	Table   *Table
	Kind    string
	Action  string // Of ALTER: SUSPEND, RESUME, RESYNC or SET.
	With    []Setting
	Query   Source // The transformation.
}

// IngestErrors is REPLAY or CLEAR INGEST ERRORS.
type IngestErrors struct {
	Command
	Table *Table
	With  []Setting
}

func init() {
	define((*parser).integration, "CREATE INTEGRATION", "ALTER INTEGRATION", "DROP INTEGRATION")
	define((*parser).location, "CREATE LOCATION", "CREATE OR REPLACE LOCATION", "ALTER LOCATION", "DROP LOCATION")
	define((*parser).sourceCommand, "CREATE SOURCE", "ALTER SOURCE", "DROP SOURCE")
	define(func(_ *parser, c Command) *ShowSystem { return &ShowSystem{Command: c} }, "SHOW INTEGRATIONS", "SHOW LOCATIONS", "SHOW SOURCES")
	define(func(p *parser, c Command) *IngestErrors {
		p.expect("FOR")
		return &IngestErrors{c, p.tableName(), p.with()}
	}, "REPLAY INGEST ERRORS", "CLEAR INGEST ERRORS")
}

func (p *parser) excused(c Command) bool {
	return c.Verb() == "CREATE" && p.ifNotExists() || c.Verb() == "DROP" && p.ifExists()
}

func (p *parser) sourceKind() string {
	p.expect("TYPE")
	return strings.ToLower(p.anyName().Text)
}

func (p *parser) integration(c Command) *IntegrationCommand {
	s := &IntegrationCommand{Command: c, Excused: p.excused(c), Name: p.name("an integration")}
	switch c.Verb() {
	case "CREATE":
		s.Kind, s.With = p.sourceKind(), p.with()
	case "ALTER":
		p.expect("SET")
		s.With = p.settings()
	}
	return s
}

func (p *parser) location(c Command) *LocationCommand {
	s := &LocationCommand{Command: c, Replace: strings.HasPrefix(c.Words, "CREATE OR")}
	s.Excused, s.Name = p.excused(c) || c.Verb() == "ALTER" && p.ifExists(), p.name("a location")
	switch {
	case c.Verb() == "DROP":
		_ = p.accept("WITH", "FORCE") || p.accept("FORCE") // Nothing depends on a location.
	case c.Verb() == "ALTER" && p.oneOf("SET", "RENAME") == "RENAME":
		p.expect("TO")
		s.NewName = p.name("a location")
	default:
		s.With = p.copyOptions(func() bool { return !p.isName(0) })
	}
	return s
}

func (p *parser) sourceCommand(c Command) *SourceCommand {
	s := &SourceCommand{Command: c, Excused: p.excused(c)}
	if p.key != "FOR" || c.Verb() != "CREATE" {
		s.Name = p.name("a source").Text
	}
	p.expect("FOR")
	s.Table = p.tableName()
	switch c.Verb() {
	case "CREATE":
		s.Kind, s.With = p.sourceKind(), p.with()
	case "ALTER":
		if p.key == "AS" {
			break
		}
		if s.Action = p.oneOf("SUSPEND", "RESUME", "RESYNC", "SET"); s.Action == "SET" {
			s.With = p.settings()
		}
		return s
	default:
		return s
	}
	if p.accept("AS") {
		_, s.Query = source(p, p.query)
	}
	return s
}
