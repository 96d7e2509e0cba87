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
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// MaxTimeout is the longest that a query may run, and how long it may by default.
const MaxTimeout = 2 * time.Minute

// Query is a statement to run.
type Query struct {
	Label
	wire
	SQL          string
	Params       map[string]value.Value
	Workspace    string        // Of the names given without one; empty for [DefaultWorkspace].
	DefaultLimit int64         // Applies when the text has no LIMIT; zero is none.
	Timeout      time.Duration // Zero, or anything longer, is MaxTimeout.
	Engine       string        // In a cluster, whose leaves do the work; empty for this node's default engine.

	chained   bool // The text began with USE ENGINE.
	forwarded bool // Another node has the caller.
}

// Header is what is known of a result before its first row.
type Header struct {
	Collections    []Name // Those that are read, with views and aliases seen through.
	Aliases, Views []Name
	Named          []Name   // What the text itself names.
	Columns        []string // In select order, made distinct. Nil when a * leaves them to each row.
	Silent         bool     // The statement is a command with no result. Any row only restates [Outcome.Affected].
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
	Trace
	Rows    int64
	Plan    time.Duration
	Execute time.Duration // Includes the time that the receiver took.
}

// Query runs one statement of any kind, on one snapshot of each collection that it names, and streams the result to
// out. [syntax.Statements] cuts a script into statements.
func (s *Session) Query(ctx context.Context, q Query, out Receiver) (Stats, error) {
	r := s.newRun(q, out)
	ctx, err := r.begin(ctx)
	if err == nil {
		r.ctx.parent, r.ctx.deadline = ctx, r.started.Add(r.query.Timeout)
		err = fault.Guard(r.dispatch)
		r.finish()
	}
	if err != nil && fault.KindOf(err) == fault.Timeout {
		err = errTooSlow(r.query.Timeout)
	}
	r.stats.Execute = time.Since(r.started) - r.stats.Plan
	err = r.end(err)
	return r.stats, err
}

// run is the state of one statement, in one allocation.
type run struct {
	watch
	pgState
	db      *DB
	session *Session
	query   Query
	script  syntax.Script // Of a command.
	out     Receiver
	replied bool // out has been started.
	ctx     lazyDeadline
	started time.Time
	rows    rowMaker
	stats   Stats

	relations     []relation
	resolver      resolver
	firstRelation [1]relation
	firstPin      [1]pin
	firstOpened   [1]plan.Collection
}

func (s *Session) newRun(q Query, out Receiver) *run {
	r := &run{db: s.db, session: s, query: q, out: out, started: time.Now()}
	r.relations, r.resolver = r.firstRelation[:0], resolver{run: r, session: s, pins: r.firstPin[:0]}
	return r
}

// aside runs fn, which may plan and run queries, for a call that is not a statement.
func (s *Session) aside(ctx context.Context, fn func(*run) error) error {
	r := s.newRun(Query{}, nil)
	r.ctx.parent, r.ctx.deadline = ctx, r.started.Add(MaxTimeout)
	defer r.finish()
	return fault.Guard(func() error { return fn(r) })
}

func (r *run) finish() {
	r.ctx.stop()
	r.release()
}

func (r *run) request() plan.Request {
	q := &r.query
	return plan.Request{SQL: q.SQL, Params: q.Params, Workspace: q.Workspace, Scope: r.session.Scope()}
}

// prepared is a plan with its arguments and what it reads.
type prepared struct {
	*plan.Plan
	params []value.Value
	opened []plan.Collection // Each is a *pin.
}

// steadily runs fn, which resolves names, until it succeeds or fails with no name having changed meanwhile. An alias
// may be repointed, and its old collection deleted, between the look-up of one and of the other.
func (r *run) steadily(fn func() error) error {
	for {
		before := r.db.relisted.Load()
		err := fn()
		if err == nil || fault.KindOf(err) != fault.NotFound || r.db.relisted.Load() == before || r.ctx.Err() != nil {
			return err
		}
		r.release()
	}
}

// selectRows runs a query.
func (r *run) selectRows() error {
	r.stats.Tag = "SELECT"
	var p prepared
	err := r.steadily(func() (err error) {
		p, err = r.planQuery()
		return err
	})
	if err != nil {
		return err
	}
	r.stats.Plan = time.Since(r.started)
	if r.query.table != nil {
		return r.tabulate(p, r.query.table)
	}
	header := p.header()
	header.Columns = r.rows.start(p.Outputs, r.out)
	if err := r.start(header); err != nil {
		return err
	}
	r.stats.Stats, err = r.execute(p, r.rows.emit)
	r.stats.Rows, r.stats.Affected = r.rows.count, r.rows.count
	return err
}

// planQuery plans the run's text, which is a query.
func (r *run) planQuery() (p prepared, err error) {
	req := r.request()
	req.DefaultLimit = r.query.DefaultLimit
	if p.Plan, p.params, err = r.db.planner.Plan(&r.resolver, req); err == nil {
		p.opened, err = p.Open(r.firstOpened[:0], &r.resolver)
	}
	return p, err
}

// prepare plans a query that is made from the parts of the run's statement.
func (r *run) prepare(q *syntax.Query) (p prepared, err error) {
	if p.Plan, p.params, err = plan.Embedded(&r.resolver, r.request(), r.script.Params, q); err == nil {
		p.opened, err = p.Open(nil, &r.resolver)
	}
	return p, err
}

// header sorts the names that p reads.
func (p prepared) header() (h Header) {
	if !slices.ContainsFunc(p.opened, func(c plan.Collection) bool { return c.(*pin).maker != nil || c.(*pin).policy != "" }) {
		return Header{Collections: p.Collections, Named: p.Collections}
	}
	add := func(list *[]Name, name Name, belongs bool) {
		if belongs && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
	for i, c := range p.opened {
		c := c.(*pin)
		isView := c.view != nil && !c.view.Alias
		add(&h.Collections, c.name, c.view == nil)
		add(&h.Views, c.asked, isView)
		add(&h.Aliases, c.asked, c.maker != nil && !isView)
		add(&h.Named, c.asked, p.Direct(i))
	}
	return h
}

func (r *run) execute(p prepared, emit func(columns []*vector.Vector, n int) error) (exec.Stats, error) {
	if err := r.refuseOwnWrites(p); err != nil {
		return exec.Stats{}, err
	}
	snapshots := make([]*shard.Snapshot, len(p.opened))
	for i, c := range p.opened {
		snapshots[i] = c.(*pin).Snapshot
	}
	env := expr.Env{Params: p.params, Now: r.started.UnixMicro(), Zone: r.query.zone, Session: r}
	stats, err := r.runPlan(exec.Query{Plan: p.Plan, Env: env, Snapshots: snapshots, Memory: r.budget(), SpillDir: r.db.spillDir}, emit)
	r.observe(p, snapshots, env, stats.CPU, err)
	stats.Warnings = slices.Concat(p.Warnings, stats.Warnings)
	return stats, err
}
