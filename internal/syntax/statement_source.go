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
	define((*parser).sourceCommand, "CREATE SOURCE", "ALTER SOURCE", "DROP SOURCE")
	define(func(_ *parser, c Command) *ShowSystem { return &ShowSystem{Command: c} }, "SHOW INTEGRATIONS", "SHOW SOURCES")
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
