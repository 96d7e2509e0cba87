package db

import (
	"context"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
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
	Rows    int64
	Plan    time.Duration
	Execute time.Duration // Includes the time that the receiver took.
}

// Query runs a statement on one snapshot of each collection that it names, and streams the result to out.
func (s *Session) Query(ctx context.Context, q Query, out Receiver) (Stats, error) {
	if q.Timeout <= 0 || q.Timeout > MaxTimeout {
		q.Timeout = MaxTimeout
	}
	r := &run{db: s.db, started: time.Now()}
	r.pins = r.firstPin[:0]
	r.ctx.parent, r.ctx.deadline = ctx, r.started.Add(q.Timeout)
	defer r.finish()
	err := fault.Guard(func() error { return r.execute(q, out) })
	if err != nil && fault.KindOf(err) == fault.Timeout {
		err = fault.New(fault.Timeout, "the query did not finish within %v", q.Timeout)
	}
	return r.stats, err
}

// run is the state of one query, in one allocation. It is also the planner's catalog, so that a query is planned
// against the very snapshots that it reads.
type run struct {
	db       *DB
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
	collection *collection
}

// Version implements [plan.Collection].
func (p *pin) Version() uint64 { return p.collection.serial<<40 ^ p.FieldsVersion() }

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
	if err != nil {
		return nil, err
	}
	r.pins = append(r.pins, pin{Snapshot: c.shard.Snapshot(), name: name, collection: c})
	return &r.pins[len(r.pins)-1], nil
}

func (r *run) execute(q Query, out Receiver) error {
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

	if err := out.Start(Header{Collections: p.Collections, Columns: r.rows.start(p.Outputs, out)}); err != nil {
		return err
	}
	env := expr.Env{Params: params, Now: r.started.UnixMicro()}
	r.stats.Stats, err = exec.Run(&r.ctx, exec.Query{Plan: p, Env: env, Snapshots: snapshots}, r.rows.emit)
	r.stats.Warnings = slices.Concat(p.Warnings, r.stats.Warnings)
	r.stats.Rows = r.rows.count
	r.stats.Execute = time.Since(r.started) - r.stats.Plan
	return err
}

func (r *run) finish() {
	r.ctx.stop()
	for _, p := range r.pins {
		p.Release()
		p.collection.release()
	}
}
