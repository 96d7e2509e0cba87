package syntax

import "strings"

// EngineCommand is CREATE, ALTER, START, STOP or DROP ENGINE.
type EngineCommand struct {
	Command
	Excused bool // By IF EXISTS or IF NOT EXISTS.
	Name    Name
	Rename  Name
	With    []Setting
}

// UseEngine chooses the engine of the statements that follow.
type UseEngine struct {
	Command
	Name Name
	Then Pos // Where the next statement of the same text starts, or zero if there is none.
}

func init() {
	define((*parser).engineCommand, "CREATE ENGINE", "ALTER ENGINE", "START ENGINE", "STOP ENGINE", "DROP ENGINE")
	define((*parser).useEngine, "USE ENGINE")
	define(func(_ *parser, c Command) *ShowSystem { return &ShowSystem{c} }, "SHOW ENGINES")
}

// Verb returns the command's first keyword.
func (c *EngineCommand) Verb() string { return c.Words[:strings.IndexByte(c.Words, ' ')] }

func (p *parser) engineCommand(c Command) *EngineCommand {
	e := &EngineCommand{Command: c}
	verb := e.Verb()
	e.Excused = verb == "CREATE" && p.ifNotExists() || verb != "CREATE" && p.ifExists()
	switch e.Name = p.name("an engine"); {
	case verb == "ALTER" && p.accept("RENAME"):
		p.expect("TO")
		e.Rename = p.name("an engine")
	case verb == "ALTER":
		p.expect("SET")
		e.With = p.engineOptions()
	case (verb == "CREATE" || verb == "STOP") && p.accept("WITH"):
		e.With = p.engineOptions()
	}
	return e
}

// engineOptions is [parser.settings] in which commas may be left out, as in Firebolt.
func (p *parser) engineOptions() []Setting {
	all := p.settings()
	for p.isName(0) {
		all = append(all, p.settings()...)
	}
	return all
}

func (p *parser) useEngine(c Command) *UseEngine {
	u, ended := &UseEngine{Command: c, Name: p.name("an engine")}, false
	for p.accept(";") {
		ended = true
	}
	if ended && p.kind(0) != tokenEnd {
		u.Then, p.i, p.key = p.pos(), len(p.tokens)-1, ""
	}
	return u
}
