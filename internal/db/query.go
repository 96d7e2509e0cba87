package db

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// MaxTimeout is the longest that a query may run, and how long it may by default.
const MaxTimeout = 2 * time.Minute

// Query is a statement to run.
type Query struct {
	SQL          string
	Params       map[string]value.Value
	DefaultLimit int64         // Applies when the text has no LIMIT; zero is none.
	Timeout      time.Duration // Zero, or anything longer, is MaxTimeout.
}

// Header is what is known of a result before its first row.
type Header struct {
	Collections []Name
	Columns     []string // In select order, made distinct. Nil when a * leaves them to each row.
	Silent      bool     // The statement is a command that gives no rows.
}

// Receiver takes a query's result. Its methods are called by one goroutine at a time and must neither change nor keep
// their arguments. An error from either ends the query.
type Receiver interface {
	// Start is called once, before any row.
	Start(h Header) error
	// Row gets the fields of one row, in select order, with distinct keys and no undefined values. They may borrow
	// from mapped files: see [value.Value.Clone].
	Row(fields []value.Member) error
}

// Stats says how a query ran. Its Warnings include the planner's.
type Stats struct {
	exec.Stats
	Outcome
	Rows    int64
	Plan    time.Duration
	Execute time.Duration // Includes the time that the receiver took.
}

// Query runs one statement of any kind, on one snapshot of each collection that it names, and streams the result to
// out. [syntax.Statements] cuts a script into statements.
func (s *Session) Query(ctx context.Context, q Query, out Receiver) (Stats, error) {
	if q.Timeout <= 0 || q.Timeout > MaxTimeout {
		q.Timeout = MaxTimeout
	}
	r := &run{db: s.db, session: s, query: q, out: out, started: time.Now()}
	r.pins = r.firstPin[:0]
	ctx, err := r.begin(ctx)
	if err == nil {
		r.ctx.parent, r.ctx.deadline = ctx, r.started.Add(r.query.Timeout)
		err = fault.Guard(r.dispatch)
		r.finish()
	}
	if err != nil && fault.KindOf(err) == fault.Timeout {
		err = fault.New(fault.Timeout, "the query did not finish within %v", r.query.Timeout)
	}
	r.stats.Execute = time.Since(r.started) - r.stats.Plan
	err = r.end(err)
	return r.stats, err
}

// run is the state of one query, in one allocation. It is also the planner's catalog, so that a query is planned
// against the very snapshots that it reads.
type run struct {
	db       *DB
	session  *Session
	query    Query
	script   syntax.Script // Of a command.
	out      Receiver
	replied  bool // out has been started.
	ctx      lazyDeadline
	started  time.Time
	pins     []pin
	firstPin [1]pin
	rows     rowMaker
	stats    Stats
}

// pin holds one collection open at one snapshot.
type pin struct {
	*shard.Snapshot
	name       Name
	collection *collection // Nil for a virtual one.
	virtual    *virtual
}

// Version implements [plan.Collection].
func (p *pin) Version() uint64 {
	if p.virtual != nil {
		return xxh3.HashString(strings.Join(p.Fields(), "\x00"))
	}
	return p.collection.serial<<40 ^ p.FieldsVersion()
}

// Collection implements [plan.Catalog].
func (r *run) Collection(name Name) (plan.Collection, error) {
	p, err := r.pin(name)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (r *run) pin(name Name) (*pin, error) {
	for i := range r.pins {
		if r.pins[i].name == name {
			return &r.pins[i], nil
		}
	}
	c, err := r.db.acquire(name)
	switch v := virtuals[name]; {
	case err == nil:
		r.pins = append(r.pins, pin{Snapshot: c.shard.Snapshot(), name: name, collection: c})
	case v == nil:
		return nil, err
	default:
		snapshot, err := v.snapshot(r)
		if err != nil {
			return nil, err
		}
		r.pins = append(r.pins, pin{Snapshot: snapshot, name: name, virtual: v})
	}
	return &r.pins[len(r.pins)-1], nil
}

// selectRows runs a query.
func (r *run) selectRows() error {
	q := &r.query
	r.stats.Tag = "SELECT"
	p, params, err := r.db.planner.Plan(r, plan.Request{SQL: q.SQL, Params: q.Params, DefaultLimit: q.DefaultLimit})
	if err != nil {
		return err
	}
	snapshots := make([]*shard.Snapshot, len(p.Collections))
	for i, name := range p.Collections {
		pinned, err := r.pin(name)
		if err != nil {
			return err
		}
		snapshots[i] = pinned.Snapshot
	}
	r.stats.Plan = time.Since(r.started)

	if err := r.start(Header{Collections: p.Collections, Columns: r.rows.start(p.Outputs, r.out)}); err != nil {
		return err
	}
	env := expr.Env{Params: params, Now: r.started.UnixMicro()}
	r.stats.Stats, err = exec.Run(&r.ctx, exec.Query{Plan: p, Env: env, Snapshots: snapshots}, r.rows.emit)
	r.stats.Warnings = slices.Concat(p.Warnings, r.stats.Warnings)
	r.stats.Rows, r.stats.Affected = r.rows.count, r.rows.count
	return err
}

func (r *run) finish() {
	r.ctx.stop()
	for _, p := range r.pins {
		p.Release()
		if p.collection != nil {
			p.collection.release()
		}
	}
}
