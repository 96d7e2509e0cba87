package pgwire

import (
	"context"
	"encoding/binary"
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// portal is a statement with its parameters, and the [db.Table] that encodes its result.
type portal struct {
	*statement
	conn    *conn
	params  map[string]value.Value
	formats []int16
	columns []db.Column // Set once it has started.
	stats   db.Stats
	size    int // What it counts for against maxBound.

	simple     bool // It is of a simple query, which has no message for the lack of a result.
	describing bool // The client awaits its columns.
	held       bool // It outlasts its transaction.
	discarding bool // Its rows are being skipped.
	ended      bool
	given      int64 // Rows since the client last asked.
	wanted     int64 // How many it asked for.

	suspension *suspension // Nil unless it runs on its own goroutine.
}

// suspension lets a portal's statement wait between fetches, holding its snapshot and one batch of rows. Its goroutine
// uses the connection only between a send on wake and the next on asleep.
type suspension struct {
	wake   chan struct{} // Closed to end it.
	asleep chan struct{} // Closed once it has ended, with err set.
	cancel context.CancelFunc
	err    error
	closed bool
}

func (c *conn) newPortal(st *statement) *portal {
	p := c.spare
	if c.spare = nil; p == nil {
		p = &portal{params: map[string]value.Value{}}
	}
	*p = portal{conn: c, statement: st, params: p.params}
	return p
}

func (c *conn) open(name string, p *portal) error {
	switch p.size += len(name) + len(p.SQL); {
	case c.portals[name] != nil:
		return newError("42P03", "cursor %.100q already exists", name)
	case len(c.portals) == maxPortals:
		return fault.New(fault.TooLarge, "a connection may have at most %d portals and cursors", maxPortals)
	case c.bound+p.size > maxBound:
		return fault.New(fault.TooLarge, "the portals and cursors of a connection may take at most %d MiB", maxBound>>20)
	}
	c.portals[name], c.bound = p, c.bound+p.size
	return nil
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, newError("34000", "cursor %.100q does not exist", name)
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		delete(c.portals, name)
		c.bound -= p.size
		c.retire(p)
	}
}

// closePortals closes those that end with a transaction, or all.
func (c *conn) closePortals(all bool) {
	for name, p := range c.portals {
		if all || !p.held {
			c.closePortal(name)
		}
	}
}

func (c *conn) retire(p *portal) {
	if s := p.suspension; s != nil {
		if s.cancel(); !p.ended {
			close(s.wake)
			<-s.asleep
		}
	}
	clear(p.params)
	c.spare = p
}

// advance runs the portal until it has given limit more rows, or for zero, all.
func (p *portal) advance(limit int64) (err error) {
	if p.given = 0; p.columns != nil {
		p.announce()
	}
	switch {
	case p.ended && p.suspension != nil:
		return p.suspension.err
	case p.ended:
		p.stats.Notices, p.stats.Warnings = nil, nil
		return nil
	case p.suspension == nil && (limit <= 0 || p.Control != nil):
		p.ended = true
		p.stats, err = p.conn.session.Run(p.conn.ctx, p.statement, p.params, p, false)
		return err
	case p.suspension == nil:
		p.begin()
	}
	if limit <= 0 {
		limit = math.MaxInt64
	}
	return p.resume(limit)
}

// begin gives the portal its goroutine.
func (p *portal) begin() {
	ctx, cancel := context.WithCancel(context.Background())
	s := &suspension{wake: make(chan struct{}), asleep: make(chan struct{}), cancel: cancel}
	p.suspension = s
	go func() {
		defer close(s.asleep)
		if _, woken := <-s.wake; woken {
			s.err = fault.Guard(func() (err error) {
				p.stats, err = p.conn.session.Run(ctx, p.statement, p.params, p, true)
				return err
			})
		}
	}()
}

func (p *portal) resume(rows int64) error {
	s := p.suspension
	defer context.AfterFunc(p.conn.ctx, s.cancel)()
	p.wanted = rows
	s.wake <- struct{}{}
	if _, alive := <-s.asleep; alive {
		return nil
	}
	p.ended = true
	return s.err
}

// pause waits until the client wants more rows.
func (s *suspension) pause() error {
	if !s.closed {
		s.asleep <- struct{}{}
		_, woken := <-s.wake
		s.closed = !woken
	}
	if s.closed {
		return context.Canceled
	}
	return nil
}

func (p *portal) announce() {
	if p.describing {
		p.describing = false
		p.conn.sendColumns(p.columns, p.formats)
	}
}

// noResult tells a client that awaits columns that there are none.
func (p *portal) noResult() {
	if p.describing && !p.simple {
		p.conn.signal('n')
	}
	p.describing = false
}

// Start implements [db.Table].
func (p *portal) Start(columns []db.Column) error {
	if len(p.formats) > 1 && len(p.formats) != len(columns) {
		return db.ErrOutgrown
	}
	p.columns = columns
	p.announce()
	return nil
}

// Row implements [db.Table].
func (p *portal) Row(values []value.Value) error {
	for p.suspension != nil && p.given == p.wanted {
		if err := p.suspension.pause(); err != nil {
			return err
		}
	}
	if p.given++; p.discarding {
		return nil
	}
	c := p.conn
	c.out = seal(c.appendRow(append(c.out, 'D', 0, 0, 0, 0), p.columns, p.formats, values), len(c.out))
	return c.drain()
}

// drain writes what has been gathered, if that is enough.
func (c *conn) drain() error {
	if len(c.out) >= sendAfter {
		c.flush()
	}
	return c.broken
}

// seal sets the length of the message that starts at an offset and ends the buffer.
func seal(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-1))
	return b
}

// appendRow appends the count of a row's values, and each with its length.
func (c *conn) appendRow(b []byte, columns []db.Column, formats []int16, values []value.Value) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(len(values)))
	for i, v := range values {
		b = c.appendField(b, columns[i].Type, v, isBinary(formats, i))
	}
	return b
}

func (c *conn) appendField(b []byte, t *db.PGType, v value.Value, inBinary bool) []byte {
	start := len(b)
	switch b = append(b, 0xff, 0xff, 0xff, 0xff); {
	case v.IsNull():
		return b
	case inBinary:
		b = c.appendBinary(b, t, v)
	default:
		b = c.appendText(b, t, v)
	}
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}

// sendColumns describes a result, or for nil, the lack of one. It is sent for most look-ups, so it allocates nothing.
func (c *conn) sendColumns(columns []db.Column, formats []int16) {
	if columns == nil {
		c.signal('n')
		return
	}
	b := binary.BigEndian.AppendUint16(append(c.out, 'T', 0, 0, 0, 0), uint16(len(columns)))
	for i, column := range columns {
		b = append(append(b, strings.ReplaceAll(column.Name, "\x00", "\uFFFD")...), 0, 0, 0, 0, 0, 0, 0) // Of no table.
		b = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(b, column.Type.OID), uint16(column.Type.Size))
		if b = append(b, 0xff, 0xff, 0xff, 0xff, 0, 0); isBinary(formats, i) {
			b[len(b)-1] = 1
		}
	}
	c.out = seal(b, len(c.out))
}
