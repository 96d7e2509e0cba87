package pgwire

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// maxPrepared bounds the memory of one connection's prepared statements. Each counts as its text and a little more.
	maxPrepared   = 64 << 20
	statementSize = 1 << 10
	parameterSize = 32
	// maxPortals bounds one connection's portals and cursors.
	maxPortals = 256
	// maxBound bounds their names, texts and parameters together.
	maxBound = 2 * maxMessage
)

// statement is a prepared statement. An empty one has no SQL.
type statement = db.Statement

// query runs the statements of a simple query until one fails.
func (c *conn) query(script string) {
	c.forget("")
	c.closePortal("")
	all := syntax.Statements(script)
	if len(all) == 0 {
		c.signal('I')
	}
	rest := script
	for i, sql := range all {
		c.session.Batch(i < len(all)-1)
		_, rest, _ = strings.Cut(rest, sql)
		st, err := c.session.Prepare(sql, nil)
		if err == nil {
			p := c.newPortal(st)
			p.simple, p.describing = true, true
			err = c.execute(p, 0)
			c.retire(p)
		}
		if err != nil {
			c.check(moved(err, script[:len(script)-len(rest)-len(sql)]), script)
			return
		}
	}
}

// moved returns err with its place counted from the start of the text that came before its statement.
func moved(err error, before string) error {
	inner, ok := errors.AsType[*fault.Error](err)
	if !ok || inner.Line == 0 {
		return err
	}
	whole, start := *inner, syntax.ErrorAt(before, syntax.Pos(len(before)), inner.Kind, "")
	if whole.Line += start.Line - 1; inner.Line == 1 {
		whole.Column += start.Column - 1
	}
	return &whole
}

func (c *conn) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		c.forget("")
	}
	sql := m.Query
	switch statements := len(syntax.Statements(sql)); {
	case c.statements[m.Name] != nil:
		return newError("42P05", "prepared statement %.100q already exists", m.Name)
	case c.prepared+len(sql)+len(m.Name) > maxPrepared:
		return fault.New(fault.TooLarge, "the prepared statements of a connection may take at most %d MiB", maxPrepared>>20)
	case statements > 1:
		return newError("42601", "cannot insert multiple commands into a prepared statement")
	case statements == 0:
		sql = ""
	}
	st, err := c.session.Prepare(sql, m.ParameterOIDs)
	if err == nil && sql != "" {
		err = c.session.Admits(st)
	}
	if err != nil {
		return err
	}
	c.statements[m.Name], c.prepared = st, c.prepared+sizeOf(m.Name, st)
	c.signal('1')
	return nil
}

func sizeOf(name string, st *statement) int {
	return statementSize + len(name) + len(st.SQL) + parameterSize*len(st.Params)
}

func (c *conn) forget(name string) {
	if st := c.statements[name]; st != nil {
		c.prepared -= sizeOf(name, st)
		delete(c.statements, name)
	}
}

func (c *conn) statement(name string) (*statement, error) {
	if st := c.statements[name]; st != nil {
		return st, nil
	}
	return nil, newError("26000", "prepared statement %.100q does not exist", name)
}

// isBinary reports whether item i is in binary form, given a message's format codes.
func isBinary(formats []int16, i int) bool {
	return len(formats) > 0 && formats[min(i, len(formats)-1)] == 1
}

func (c *conn) bind(m *pgproto3.Bind) error {
	st, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(st.Params) || len(m.ParameterFormatCodes) > 1 && len(m.ParameterFormatCodes) != len(st.Params) {
		return newError("08P01", "bind message supplies %d parameters, but the statement requires %d", len(m.Parameters), len(st.Params))
	}
	if err := c.session.TypeParameters(c.ctx, st); err != nil {
		return err
	}
	if m.DestinationPortal == "" {
		c.closePortal("")
	}
	p := c.newPortal(st)
	p.formats = m.ResultFormatCodes
	for i, raw := range m.Parameters {
		param := &st.Params[i]
		v, err := c.decode(param, bytes.Clone(raw), isBinary(m.ParameterFormatCodes, i))
		if err != nil {
			return newError("22P02", "parameter $%s: %v", param.Name, err)
		}
		p.params[param.Name], p.size = v, p.size+len(raw)+parameterSize
	}
	if err := c.open(m.DestinationPortal, p); err != nil {
		return err
	}
	c.signal('2')
	return nil
}

// describe answers for a statement at once. A portal's answer waits for the next message: that is nearly always its
// Execute, and then one plan and one snapshot serve both.
func (c *conn) describe(m *pgproto3.Describe) {
	if m.ObjectType != 'S' {
		p, err := c.portal(m.Name)
		if c.check(err, "") {
			c.undescribed = p
		}
		return
	}
	st, err := c.statement(m.Name)
	if !c.check(err, "") {
		return
	}
	var columns []db.Column
	if cursor := c.fetched(st); cursor != nil {
		columns, err = c.columnsOf(cursor)
	} else if st.SQL != "" {
		columns, err = c.session.Announce(c.ctx, st)
	}
	if c.check(err, st.SQL) {
		oids := make([]uint32, len(st.Params))
		for i, param := range st.Params {
			oids[i] = param.Type.OID
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.sendColumns(columns, nil)
	}
}

func (c *conn) describeNow() error {
	p := c.undescribed
	c.undescribed = nil
	columns, err := c.columnsOf(p)
	if err == nil {
		c.sendColumns(columns, p.formats)
	}
	return err
}

// fetched returns the cursor that a FETCH reads, or nil.
func (c *conn) fetched(st *statement) *portal {
	if st.Control != nil && st.Control.Words == "FETCH" {
		return c.portals[st.Control.Name]
	}
	return nil
}

func (c *conn) columnsOf(p *portal) ([]db.Column, error) {
	if cursor := c.fetched(p.statement); cursor != nil {
		p = cursor
	}
	if p.columns != nil || p.SQL == "" {
		return p.columns, nil
	}
	return c.session.Describe(c.ctx, p.statement, p.params)
}

// execute runs a portal until it has given limit more rows, or for zero, all.
func (c *conn) execute(p *portal, limit int64) error {
	if c.undescribed == p {
		p.describing, c.undescribed = true, nil
		p.Refresh()
	}
	if p.SQL == "" {
		p.noResult()
		c.signal('I')
		return nil
	}
	if err := c.session.Admits(p.statement); err != nil {
		return err
	}
	if p.Control != nil && !p.ended {
		if tag, handled, err := c.control(p, p.Control); handled {
			if p.ended = true; err == nil {
				p.noResult()
				c.complete(tag, -1)
			}
			return err
		}
	}
	wasOpen := c.session.Status() != 'I'
	if err := p.advance(limit); err != nil {
		return err
	}
	if !p.ended {
		c.signal('s')
		return nil
	}
	p.noResult()
	c.finish(&p.stats, p.given)
	if wasOpen && c.session.Status() == 'I' {
		c.closePortals(false)
	}
	return nil
}

// finish sends a statement's notices and its tag. rows counts those sent for this Execute.
func (c *conn) finish(stats *db.Stats, rows int64) {
	c.notify("warning", "WARNING", "01000", stats.Warnings)
	c.notify("notice", "NOTICE", "00000", stats.Notices)
	switch stats.Tag {
	case "INSERT":
		c.complete("INSERT 0", stats.Affected)
	case "SELECT":
		if stats.Written.Name != "" { // CREATE TABLE AS.
			rows = stats.Affected
		}
		c.complete(stats.Tag, rows)
	case "UPDATE", "DELETE", "COPY":
		c.complete(stats.Tag, stats.Affected)
	default:
		c.complete(stats.Tag, -1)
	}
}

// complete sends a command's tag, with a count unless that is negative.
func (c *conn) complete(tag string, count int64) {
	c.warnings()
	start := len(c.out)
	if c.out = append(append(c.out, 'C', 0, 0, 0, 0), tag...); count >= 0 {
		c.out = strconv.AppendInt(append(c.out, ' '), count, 10)
	}
	c.out = seal(append(c.out, 0), start)
}

// control runs a statement if it is about portals, prepared statements or COPY.
func (c *conn) control(p *portal, s *syntax.Control) (tag string, handled bool, err error) {
	switch tag = s.Words; tag {
	case "DECLARE CURSOR":
		err = c.declare(p)
	case "FETCH", "MOVE":
		var n int64
		n, err = c.fetch(p)
		tag += " " + strconv.FormatInt(n, 10)
	case "CLOSE CURSOR":
		if s.Name == "" {
			c.closePortals(true)
		} else if _, err = c.portal(s.Name); err == nil {
			c.closePortal(s.Name)
		}
	case "DEALLOCATE":
		if s.Name == "" {
			clear(c.statements)
			tag, c.prepared = "DEALLOCATE ALL", 0
		} else if _, err = c.statement(s.Name); err == nil {
			c.forget(s.Name)
		}
	case "DISCARD ALL":
		if _, err = c.session.Run(c.ctx, p.statement, nil, nil, false); err == nil {
			clear(c.statements)
			c.prepared = 0
			c.closePortals(true)
		}
	case syntax.CopyIn, syntax.CopyOut:
		var n int64
		p.noResult()
		n, err = c.copy(p)
		tag = "COPY " + strconv.FormatInt(n, 10)
	default:
		return "", false, nil
	}
	return tag, true, err
}

func (c *conn) declare(p *portal) error {
	if c.session.Status() == 'I' && !p.Control.Hold {
		return newError("25P01", "DECLARE CURSOR can only be used in transaction blocks")
	}
	cursor := &portal{conn: c, statement: p.Inner(), params: map[string]value.Value{}, held: p.Control.Hold, size: p.size}
	for name, v := range p.params {
		cursor.params[name] = v
	}
	if err := c.open(p.Control.Name, cursor); err != nil {
		return err
	}
	cursor.begin()
	err := cursor.resume(0) // Up to its first row, so that its snapshot is of now.
	if err != nil {
		c.closePortal(p.Control.Name)
	}
	return err
}

func (c *conn) fetch(p *portal) (int64, error) {
	cursor, err := c.portal(p.Control.Name)
	if err != nil {
		return 0, err
	}
	if cursor.Control != nil {
		return 0, newError("55000", "portal %.100q is not that of a query", p.Control.Name)
	}
	if cursor.discarding = p.Control.Words == "MOVE"; !cursor.discarding {
		cursor.formats, cursor.describing, p.describing = p.formats, p.describing, false
	}
	err = cursor.advance(max(p.Control.Count, 0))
	cursor.discarding = false
	return cursor.given, err
}
