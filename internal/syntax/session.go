package syntax

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Control is a statement about a connection rather than about data. Its Words are its command tag.
type Control struct {
	Command
	Name     string    // Of the setting, savepoint, cursor or prepared statement; empty for ALL.
	Settings []Setting // What SET gives, or the modes of a transaction. Each Value is a string [Constant], or nil for DEFAULT.
	Local    bool      // SET LOCAL.
	Chain    bool      // AND CHAIN.
	Hold     bool      // WITH HOLD.
	Count    int64     // Of FETCH and MOVE; negative for ALL.
	Query    string    // Of DECLARE, and of COPY TO.

	// Of COPY, whose options are its Settings.
	Table   *Table
	Columns []Name
}

// The Words of the forms that have no tag of their own.
const (
	CopyIn     = "COPY FROM"
	CopyOut    = "COPY TO"
	RollbackTo = "ROLLBACK TO"
)

var controlWords = wordSet(`ABORT BEGIN CLOSE COMMIT COPY DEALLOCATE DECLARE DISCARD END FETCH MOVE RELEASE RESET ROLLBACK
	SAVEPOINT SET SHOW START UNLISTEN`)

// ParseControl parses a statement that only a connection can run. It returns nil for any other.
func ParseControl(sql string) (*Control, error) {
	if kind, start, end := next(sql, 0); kind != tokenWord || end-start > len("DEALLOCATE") || sql[start:end] == "SELECT" || !controlWords[upperASCII(sql[start:end])] {
		return nil, nil
	}
	var c *Control
	_, err := parse(sql, func(p *parser) Statement {
		if c = p.control(); c == nil {
			p.i, p.key = len(p.tokens)-1, ""
		}
		return c
	})
	return c, err
}

// Parameters returns the highest number among the $n of sql.
func Parameters(sql string) (highest int64) {
	for kind, start, end := next(sql, pastCopyColumns(sql)); kind != tokenEnd; kind, start, end = next(sql, end) {
		if kind == tokenParam {
			n, _ := value.TryCast(value.NewString(sql[start+1:end]), value.Int)
			highest = max(highest, n.Word())
		}
	}
	return highest
}

// identifier parses a name as PostgreSQL does, in lower case unless it is quoted.
func (p *parser) identifier() string {
	if p.kind(0) == tokenWord {
		return strings.ToLower(p.anyName().Text)
	}
	return p.anyName().Text
}

func (p *parser) nameOrAll() string {
	if p.accept("ALL") {
		return ""
	}
	return p.identifier()
}

func (c *Control) set(name, text string) {
	c.Settings = append(c.Settings, Setting{Name{Text: name}, &Constant{Value: value.NewString(text)}})
}

func (p *parser) control() *Control {
	c := &Control{Command: Command{p.pos(), p.advance()}}
	switch c.Words {
	case "START":
		if p.key == "ENGINE" {
			return nil
		}
		p.expect("TRANSACTION")
		c.Words = "BEGIN"
		p.transactionModes(c, "transaction_")
	case "BEGIN":
		_ = p.accept("WORK") || p.accept("TRANSACTION")
		p.transactionModes(c, "transaction_")
	case "COMMIT", "END", "ROLLBACK", "ABORT":
		c.Words = strings.NewReplacer("END", "COMMIT", "ABORT", "ROLLBACK").Replace(c.Words)
		_ = p.accept("WORK") || p.accept("TRANSACTION")
		if c.Words == "ROLLBACK" && p.accept("TO") {
			p.accept("SAVEPOINT")
			c.Words, c.Name = RollbackTo, p.identifier()
		}
		c.Chain = !p.accept("AND", "NO", "CHAIN") && p.accept("AND", "CHAIN")
	case "SAVEPOINT", "RELEASE":
		_ = p.isName(1) && p.accept("SAVEPOINT")
		c.Name = p.identifier()
	case "SET":
		p.setStatement(c)
	case "SHOW":
		for _, f := range forms["SHOW"] {
			if p.key == f.keys[1] || p.key == "COLUMNS" {
				return nil
			}
		}
		fallthrough
	case "RESET":
		if !p.accept("ALL") {
			c.Name = p.settingName()
		}
	case "DISCARD":
		c.Words += " " + p.oneOf("ALL", "PLANS", "SEQUENCES", "TEMP", "TEMPORARY")
	case "UNLISTEN":
		if !p.accept("*") {
			p.anyName()
		}
	case "DEALLOCATE":
		p.accept("PREPARE")
		c.Name = p.nameOrAll()
	case "CLOSE":
		c.Words, c.Name = "CLOSE CURSOR", p.nameOrAll()
	case "DECLARE":
		p.declare(c)
	case "FETCH", "MOVE":
		p.fetch(c)
	case "COPY":
		return p.clientCopy(c)
	}
	return c
}

func (p *parser) transactionModes(c *Control, prefix string) {
	for {
		switch {
		case p.accept("ISOLATION", "LEVEL"):
			level := p.oneOf("SERIALIZABLE", "REPEATABLE", "READ")
			if level != "SERIALIZABLE" {
				level += " " + p.oneOf("READ", "COMMITTED", "UNCOMMITTED")
			}
			c.set(prefix+"isolation", level)
		case p.accept("READ", "ONLY"):
			c.set(prefix+"read_only", "on")
		case p.accept("READ", "WRITE"):
			c.set(prefix+"read_only", "off")
		case !p.accept(",") && !p.accept("DEFERRABLE") && !p.accept("NOT", "DEFERRABLE"):
			return
		}
	}
}

func (p *parser) settingName() string {
	switch {
	case p.accept("TIME", "ZONE"):
		return "timezone"
	case p.accept("TRANSACTION", "ISOLATION", "LEVEL"):
		return "transaction_isolation"
	case p.accept("SESSION", "AUTHORIZATION"):
		return "session_authorization"
	}
	name := p.anyName().Text
	for p.accept(".") {
		name += "." + p.anyName().Text
	}
	return strings.ToLower(name)
}

// word parses a name, string or signed number, and returns its text.
func (p *parser) word() string {
	if p.isName(0) {
		return p.anyName().Text
	}
	sign := ""
	if p.key == "-" || p.key == "+" {
		sign = p.advance()
	}
	if p.kind(0) < tokenNumber {
		p.expected("a value")
	}
	lit := p.primary().(*Literal)
	if lit.Value.Kind() == value.String {
		return lit.Value.Text()
	}
	return sign + lit.Text
}

func (p *parser) setStatement(c *Control) {
	if p.accept("SESSION", "CHARACTERISTICS", "AS", "TRANSACTION") {
		p.transactionModes(c, "default_transaction_")
		return
	}
	if c.Local = p.accept("LOCAL"); p.peek(1) != "AUTHORIZATION" {
		p.accept("SESSION")
	}
	name := ""
	switch {
	case p.accept("TRANSACTION"):
		c.Local = true
		p.transactionModes(c, "transaction_")
		return
	case p.accept("NAMES"):
		name = "client_encoding"
	case p.accept("SCHEMA"):
		name = "search_path"
	case p.key == "TIME" || p.key == "SESSION" || p.key == "ROLE" && p.peek(1) != "=" && p.peek(1) != "TO":
		name = p.settingName()
	default:
		name = p.settingName()
		p.oneOf("=", "TO")
	}
	if p.accept("DEFAULT") || name == "timezone" && p.accept("LOCAL") {
		c.Settings = []Setting{{Name: Name{Text: name}}}
		return
	}
	c.set(name, strings.Join(list(p, p.word), ", "))
}

// queryText parses a query and returns it as written.
func (p *parser) queryText() string {
	start := p.pos()
	p.query()
	return p.sql[start:p.tokens[p.i-1].end]
}

func (p *parser) declare(c *Control) {
	c.Words, c.Name = "DECLARE CURSOR", p.identifier()
	for more := true; more; {
		more = p.accept("NO", "SCROLL") || p.accept("INSENSITIVE") || p.accept("ASENSITIVE")
	}
	if p.key == "SCROLL" || p.key == "BINARY" {
		p.unsupported("a " + p.key + " cursor")
	}
	p.expect("CURSOR")
	c.Hold = !p.accept("WITHOUT", "HOLD") && p.accept("WITH", "HOLD")
	p.expect("FOR")
	c.Query = p.queryText()
}

func (p *parser) fetch(c *Control) {
	switch p.key {
	case "PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-":
		p.unsupported("moving a cursor in any way but forward")
	}
	_ = p.accept("NEXT") || p.accept("FORWARD")
	switch c.Count = 1; {
	case p.accept("ALL"):
		c.Count = -1
	case p.kind(0) == tokenNumber:
		lit := p.primary().(*Literal)
		if c.Count = lit.Value.Word(); lit.Value.Kind() != value.Int || c.Count == 0 {
			p.fail(lit.Pos, "expected a whole number of rows above zero")
		}
	}
	_ = p.accept("FROM") || p.accept("IN")
	c.Name = p.identifier()
}

// clientCopy parses COPY, unless its other end is not the client.
func (p *parser) clientCopy(c *Control) *Control {
	switch {
	case p.accept("("):
		c.Query = p.queryText()
		p.expect(")")
	case p.key == "INTO":
		return nil
	default:
		if c.Table = p.tableName(); p.key == "(" {
			c.Columns = bracketed(p, p.anyName)
		}
	}
	switch {
	case p.accept("TO", "STDOUT"):
		c.Words = CopyOut
	case c.Table != nil && p.accept("FROM", "STDIN"):
		c.Words = CopyIn
	default:
		return nil
	}
	if p.accept("WITH"); p.key == "(" {
		bracketed(p, func() bool {
			name, text := p.identifier(), "true"
			if p.key == "(" || p.key == "*" {
				p.unsupported("the option " + name)
			} else if p.key != "," && p.key != ")" {
				text = p.word()
			}
			c.set(name, text)
			return true
		})
	}
	for p.kind(0) == tokenWord { // The older spelling.
		switch name := strings.ToLower(p.oneOf("BINARY", "CSV", "HEADER", "DELIMITER", "NULL", "QUOTE", "ESCAPE")); name {
		case "binary", "csv":
			c.set("format", name)
		case "header":
			c.set(name, "true")
		default:
			p.accept("AS")
			c.set(name, p.word())
		}
	}
	return c
}
