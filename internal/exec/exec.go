// Package exec runs plans.
//
// Operators push batches to the one above. A scan may do so from several goroutines, so an operator gives its input a
// way to open sinks: each goroutine gets its own, with private state that the operator merges when the input ends.
// A query starts on its caller's goroutine and recruits others only once it has proved not to be short.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/exec/spill"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/vector"
)

// Query is a plan with everything that it reads.
type Query struct {
	Plan      *plan.Plan
	Env       expr.Env
	Snapshots []*shard.Snapshot // One for each of Plan.Collections.
	Memory    *memory.Budget    // Nil for no limit.
	SpillDir  string            // Where rows go that do not fit in Memory; "" is the system's temporary folder.
	Engine    *Engine           // Nil to do all the work here.
}

// Stats is the work that a query did.
type Stats struct {
	Segments        int64    // Segments and tails considered.
	SegmentsSkipped int64    // Of those, the ones in which no row was looked at.
	RowsScanned     int64    // Rows that were scanned or that an index listed.
	RowsSaved       int64    // The other rows.
	Indexes         []string // The paths whose index listed rows.
	Warnings        []string

	Queue   time.Duration // Spent waiting for a core.
	CPU     time.Duration // Spent working, summed over goroutines, without the time that the receiver took.
	Filter  time.Duration // Of CPU, finding rows.
	Fetch   time.Duration // Of CPU, reading their columns. The rest is aggregating, joining and sorting.
	Spilled int64         // Bytes written to disk.

	// In a cluster, the above include the leaves' work, and the longest of their waits for each fragment.
	Fragments int64 // Runs of a fragment on a leaf.
	Retries   int64 // Times that a leaf failed and its work was done again.
	Moved     int64 // Bytes of rows that passed between nodes.
}

// sink takes batches, which are never empty and are valid only during the call.
type sink func(*vector.Batch) error

// opener returns a sink for one more goroutine. It is called by one goroutine at a time.
type opener func() sink

// run is one execution of a query.
type run struct {
	Query
	ctx      context.Context
	stats    Stats
	profiles map[plan.Node]*profile // Nil unless the plan is being explained.
	job      cpu.Job

	spools     map[plan.Node]*spool // The rows that a shared node gave, or that a recursion's last round did.
	narrowings map[*plan.Scan][]narrowing
	pools      map[*plan.ScanCall]func(counts []int64) // See [index.Call.Pool].
	spillFile  *spill.File                             // Guarded by leases.mu.
	leases     leases
	idle       time.Duration // Spent waiting for the receiver, or for other nodes.

	fleet *fleet    // On an aggregator, the leaves that it uses.
	leaf  *leafWork // On a leaf.
}

// leases is what a query has drawn on its budget, so that nothing stays leased however the query ends.
type leases struct {
	mu   sync.Mutex
	held map[*memory.Lease]bool
}

func (l *leases) note(lease *memory.Lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = map[*memory.Lease]bool{}
	}
	l.held[lease] = true
}

// release gives a lease back, and lets go of whatever it is part of.
func (l *leases) release(lease *memory.Lease) {
	if lease.Size() > 0 {
		lease.Release()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, lease)
	}
}

// pace is called before each batch. It lets other queries run, and fails once this one is cancelled.
func (r *run) pace() error { return r.job.Pace(r.ctx) }

// finish waits for a crew.
func (r *run) finish(c *crew) error {
	began := cpu.Now()
	err := c.wait()
	r.stats.CPU += time.Duration(c.busy.Load()) - (cpu.Now() - began)
	return err
}

func (r *run) end() (err error) {
	if r.fleet != nil {
		r.fleet.unpin()
	}
	for lease := range r.leases.held {
		lease.Release()
	}
	if r.spillFile != nil {
		err = r.spillFile.Close()
	}
	return err
}

// serial returns an opener whose goroutines take turns at one sink.
func serial(s sink) opener {
	var mu sync.Mutex
	return func() sink {
		return func(b *vector.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			return s(b)
		}
	}
}

// Run executes a query. It calls emit from one goroutine at a time, in result order, with columns that, like all that
// they borrow, are valid only during the call.
func Run(ctx context.Context, q Query, emit func(columns []*vector.Vector, n int) error) (Stats, error) {
	if q.mayStall() {
		return runDetached(ctx, q, emit)
	}
	return runHere(ctx, q, emit)
}

func runHere(ctx context.Context, q Query, emit func(columns []*vector.Vector, n int) error) (Stats, error) {
	r := &run{Query: q, ctx: ctx}
	var mu sync.Mutex
	deliver := func() sink {
		var columns []*vector.Vector
		return func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			asked := cpu.Now()
			mu.Lock()
			defer mu.Unlock()
			err := emit(columns, b.N)
			r.idle += cpu.Now() - asked
			return err
		}
	}
	err := r.timed(func() error {
		if q.Engine != nil {
			if err := r.distribute(); err != nil {
				return err
			}
		}
		if q.Plan.Explain {
			return r.explain(deliver)
		}
		return r.node(r.Plan.Root, deliver)
	})
	err = cmp.Or(err, r.end())
	return r.stats, err
}

// timed does all of a run's work as one job, and completes its statistics.
func (r *run) timed(work func() error) error {
	r.Env.Context = r.ctx
	r.job.Start()
	began := cpu.Now()
	err := fault.Guard(work)
	queued := r.job.End()
	r.stats.Queue += queued
	r.stats.CPU = max(r.stats.CPU+cpu.Now()-began-r.idle-queued, r.stats.Filter+r.stats.Fetch)
	if r.spillFile != nil {
		r.stats.Spilled += r.spillFile.Size()
	}
	return err
}

// wait runs fn, which waits for other nodes, while no other goroutine works for the run. It holds no core meanwhile,
// and comes back as a short job.
func (r *run) wait(fn func()) {
	r.job.End()
	began := cpu.Now()
	fn()
	r.idle += cpu.Now() - began
	r.job.Start()
}

// node runs an operator to its end.
func (r *run) node(n plan.Node, open opener) error {
	if p := r.profiles[n]; p != nil {
		defer p.start()()
		open = p.watch(open)
	}
	switch n := n.(type) {
	case *plan.Scan:
		return r.scan(n, nil, open)
	case *rankedScan:
		return r.scan(n.Scan, n, open)
	case *plan.Values:
		return r.values(n, open)
	case *plan.Describe:
		return r.describe(n, open)
	case *plan.Filter:
		return r.filter(n, open)
	case *plan.Project:
		return r.project(n, open)
	case *plan.Unnest:
		return r.unnest(n, open)
	case *plan.Aggregate:
		return r.aggregate(n, open)
	case *plan.Sort:
		return r.sort(n, nil, open)
	case *leanSort:
		return r.sort(n.Sort, n.read, open)
	case *plan.Join:
		return r.join(n, 0, open)
	case *plan.Union:
		return r.union(n, open)
	case *plan.Shared:
		return r.shared(n, open)
	case *plan.Recursive:
		return r.recursive(n, open)
	case *plan.Previous:
		return r.replay(r.spools[n], open)
	case *plan.Expand:
		return r.expand(n, open)
	case *plan.Window:
		return r.window(n, open)
	case *plan.Partial:
		return r.partial(n, open)
	case *plan.Combine:
		return r.combine(n, open)
	case *plan.Gather:
		return r.gather(n, open)
	case *plan.Exchange:
		return r.receive(n, open)
	case *parcel:
		return r.unpack(n, open)
	case *spool:
		return r.replay(n, open)
	}
	return fmt.Errorf("no operator runs %T", n)
}

// programs are expressions compiled for one goroutine, with room for their results.
type programs struct {
	exprs    []*expr.Node
	compiled []*expr.Program // Nil for a column, which needs none.
	results  []*vector.Vector
}

func (r *run) compile(exprs []*expr.Node) (p programs) {
	p.compile(exprs, &r.Env, nil)
	return p
}

// compile reuses p's memory. shared may be nil.
func (p *programs) compile(exprs []*expr.Node, env *expr.Env, shared *expr.Shared) {
	p.exprs, p.compiled, p.results = exprs, vector.Zeroed(p.compiled, len(exprs)), vector.Resize(p.results, len(exprs))
	for i, e := range exprs {
		if e.Op == expr.Column {
			continue
		}
		if shared == nil {
			shared = new(expr.Shared)
		}
		p.compiled[i] = shared.Compile(e, env)
	}
}

// evalOne returns the values of expression i.
func (p *programs) evalOne(i int, b *vector.Batch) (*vector.Vector, error) {
	if p.compiled[i] == nil {
		return b.Column(p.exprs[i].Index), nil
	}
	return p.compiled[i].Eval(b)
}

func (p *programs) eval(b *vector.Batch) (results []*vector.Vector, err error) {
	for i := range p.exprs {
		if p.results[i], err = p.evalOne(i, b); err != nil {
			return nil, err
		}
	}
	return p.results, nil
}

// batches calls each for n rows, a batch at a time, until the query is cancelled.
func (r *run) batches(n int, each func(first, n int) error) error {
	for first := 0; first < n; first += vector.Size {
		if err := r.pace(); err != nil {
			return err
		}
		if err := each(first, min(vector.Size, n-first)); err != nil {
			return err
		}
	}
	return nil
}

// table is rows held in flat vectors of any length. As a source it gives those picked in rows.
type table struct {
	columns []vector.Vector
	rows    []uint32
	picked  []uint32
}

// Fill implements [vector.Source].
func (t *table) Fill(column int, rows []uint32, out *vector.Vector) {
	out.Take(&t.columns[column], vector.Compose(t.rows, rows, &t.picked))
}

// emit sends the given rows of a table, in that order.
func (r *run) emit(columns []vector.Vector, rows []uint32, open opener) error {
	t, next := table{columns: columns}, open()
	var b vector.Batch
	return r.batches(len(rows), func(first, n int) error {
		t.rows = rows[first : first+n]
		b.Defer(n, len(columns), &t)
		return next(&b)
	})
}

var compose = vector.Compose
