package syntax

import "strings"

// Holder is a user, role, key or workspace.
type Holder struct {
	Kind string // USER, ROLE, KEY or WORKSPACE.
	Name string
	User string // The owner of a key; empty for the caller.
}

// Manage is CREATE, ALTER or DROP of a user, role or API key.
type Manage struct {
	Command
	Holder
	Excused bool // By IF EXISTS or IF NOT EXISTS.
	With    []Setting
}

// Verb returns the command's first keyword.
func (c Command) Verb() string { return strings.Fields(c.Words)[0] }

// Grant is GRANT or REVOKE: of actions to a role, or of roles to a user.
type Grant struct {
	Command
	What     []string
	Resource string // "*" for ON ALL, and empty without ON.
	To       Holder
}

// RowPolicy is CREATE or DROP ROW POLICY.
type RowPolicy struct {
	Command
	Workspace, Collection string // "*" for all. The workspace is empty if only a collection is named.
	To                    Holder
	Filter                Source
}

// Quota is ALTER or DROP QUOTA.
type Quota struct {
	Command
	On   Holder
	With []Setting
}

// LambdaName names a query lambda, and perhaps one of its versions.
type LambdaName struct {
	Lambda           *Table
	Version, TagName string
}

// CreateLambda is CREATE [OR REPLACE] QUERY LAMBDA.
type CreateLambda struct {
	Command
	Saving
	Lambda *Table
	With   []Setting
	Body   Source
}

// UseLambda is ALTER, DROP or EXECUTE QUERY LAMBDA, or CREATE SCHEDULED LAMBDA.
type UseLambda struct {
	Command
	LambdaName
	IfExists bool
	With     []Setting
}

// ByID is ALTER or DROP SCHEDULED LAMBDA, or CANCEL QUERY.
type ByID struct {
	Command
	ID   Expr
	With []Setting
}

// ShowSystem lists the rows of a collection in _system.
type ShowSystem struct{ Command }

func init() {
	define((*parser).manage, "CREATE USER", "ALTER USER", "DROP USER", "CREATE ROLE", "ALTER ROLE", "DROP ROLE",
		"CREATE API KEY", "ALTER API KEY", "DROP API KEY")
	define((*parser).grant, "GRANT", "REVOKE")
	define((*parser).rowPolicy, "CREATE ROW POLICY", "DROP ROW POLICY")
	define((*parser).quota, "ALTER QUOTA", "DROP QUOTA")
	define((*parser).createLambda, "CREATE QUERY LAMBDA", "CREATE OR REPLACE QUERY LAMBDA")
	define((*parser).useLambda, "ALTER QUERY LAMBDA", "DROP QUERY LAMBDA", "EXECUTE QUERY LAMBDA", "CREATE SCHEDULED LAMBDA")
	define(func(p *parser, c Command) *ByID { return &ByID{c, p.expr(), p.settingsOf(c)} },
		"ALTER SCHEDULED LAMBDA", "DROP SCHEDULED LAMBDA", "CANCEL QUERY")
	define(func(_ *parser, c Command) *ShowSystem { return &ShowSystem{c} }, "SHOW USERS", "SHOW ROLES", "SHOW API KEYS",
		"SHOW QUOTAS", "SHOW QUERY LAMBDAS", "SHOW SCHEDULED LAMBDAS", "SHOW RUNNING QUERIES")
}

// label parses a name that may also be written as a string, as suits an email address or read-only.
func (p *parser) label() string {
	if t := p.token(0); t.kind == tokenString && p.sql[t.start] == '\'' {
		p.advance()
		return unquote(p.sql[t.start:t.end])
	}
	return p.anyName().Text
}

func (p *parser) nonEmptyLabel() string {
	pos := p.pos()
	label := p.label()
	if label == "" {
		p.fail(pos, "a name cannot be empty")
	}
	return label
}

// settingsOf parses the settings that a command's verb calls for.
func (p *parser) settingsOf(c Command) []Setting {
	switch c.Verb() {
	case "ALTER":
		p.expect("SET")
		return p.settings()
	case "CREATE", "EXECUTE":
		return p.with()
	}
	return nil
}

// holder parses the name of one of the given kinds, after its keyword.
func (p *parser) holder(kinds ...string) Holder {
	kind := p.oneOf(kinds...)
	if kind == "API" {
		kind = p.oneOf("KEY")
	}
	return p.holderOf(kind)
}

func (p *parser) holderOf(kind string) Holder {
	h := Holder{Kind: kind, Name: p.nonEmptyLabel()}
	if kind == "KEY" && p.accept("FOR", "USER") {
		h.User = p.nonEmptyLabel()
	}
	return h
}

func (p *parser) manage(c Command) *Manage {
	excused := c.Verb() == "CREATE" && p.ifNotExists() || c.Verb() == "DROP" && p.ifExists()
	return &Manage{c, p.holderOf(c.kind()), excused, p.settingsOf(c)}
}

func (p *parser) grant(c Command) *Grant {
	g, kind := &Grant{Command: c}, "ROLE"
	if p.accept("ROLE") {
		kind = "USER"
	}
	if g.What = list(p, p.nonEmptyLabel); kind == "ROLE" && p.accept("ON") {
		if g.Resource = "*"; !p.accept("ALL") {
			g.Resource = p.nonEmptyLabel()
		}
	}
	p.expect(map[string]string{"GRANT": "TO", "REVOKE": "FROM"}[c.Words])
	g.To = p.holder(kind)
	return g
}

func (p *parser) rowPolicy(c Command) *RowPolicy {
	s := &RowPolicy{Command: c, Workspace: "*", Collection: "*"}
	if p.accept("ON") {
		if s.Workspace, s.Collection = "", p.name("a collection").Text; p.accept(".") {
			if s.Workspace, s.Collection = s.Collection, "*"; !p.accept("*") {
				s.Collection = p.anyName().Text
			}
		}
	}
	p.expect("FOR")
	if s.To = p.holder("ROLE", "API"); c.Verb() == "CREATE" {
		p.expect("USING", "(")
		_, s.Filter = source(p, p.expr)
		p.expect(")")
	}
	return s
}

func (p *parser) quota(c Command) *Quota {
	p.expect("ON")
	return &Quota{c, p.holder("API", "ROLE", "WORKSPACE"), p.settingsOf(c)}
}

func (p *parser) createLambda(c Command) *CreateLambda {
	s := &CreateLambda{Command: c, Saving: p.saving(c), Lambda: p.tableName(), With: p.with()}
	p.expect("AS")
	// The body's parameters are not this statement's, so they go with the rest of its tree.
	before := *p
	p.params, p.paramAt, p.anonymous = nil, nil, 0
	if p.key == "CREATE" {
		p.expected("a query, INSERT, UPDATE or DELETE")
	}
	start := p.pos()
	p.command()
	s.Body = Source{start, p.sql[start:p.tokens[p.i-1].end]}
	p.params, p.paramAt, p.anonymous = before.params, before.paramAt, before.anonymous
	return s
}

func (p *parser) useLambda(c Command) *UseLambda {
	s := &UseLambda{Command: c, IfExists: c.Verb() == "DROP" && p.ifExists()}
	if c.Verb() == "CREATE" {
		p.expect("FOR")
	}
	switch s.Lambda = p.tableName(); {
	case c.Verb() == "ALTER":
		p.expect("SET", "TAG")
		s.TagName = p.nonEmptyLabel()
		p.expect("=")
		s.Version = p.nonEmptyLabel()
		return s
	case p.accept("TAG"):
		s.TagName = p.nonEmptyLabel()
	case p.accept("VERSION"):
		s.Version = p.nonEmptyLabel()
	}
	s.With = p.settingsOf(c)
	return s
}
