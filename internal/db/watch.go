package db

import (
	"cmp"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/value"
)

// MaxAsyncTimeout is [MaxTimeout] for a query that no caller waits for.
const MaxAsyncTimeout = 30 * time.Minute

// QueryID names one run of a statement. It is unique, not secret.
type QueryID [16]byte

// NewQueryID returns a version 4 UUID from the cheap generator.
func NewQueryID() (id QueryID) {
	binary.BigEndian.PutUint64(id[:8], rand.Uint64()&^0xf000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	return id
}

func (id QueryID) String() string { return string(value.AppendUUID(nil, id)) }

// Label is how a statement is known while it runs and afterwards.
type Label struct {
	ID        QueryID       // Zero takes a new one.
	LogSlower time.Duration // The server logs the statement if it takes longer. Zero is never.

	lambda *LambdaVersion
	job    *Job
}

// Freshness says which writes a query saw of one collection: all up to Offset.
type Freshness struct {
	Name
	Offset uint64
}

// Trace is the part of [Stats] that concerns the statement as a whole.
type Trace struct {
	ID        QueryID
	Freshness []Freshness
}

// watch is a run's share of quotas, cancellation and history.
type watch struct {
	stopper      stoppable
	origin       origin
	memory       int64 // The most that quotas let the query use; zero is no limit.
	meters       []*auth.Meter
	timer        *time.Timer // Ends the query at a workspace's time limit.
	slot         int         // 1 + its place in its ledger's running list.
	firstMeters  [2]*auth.Meter
	firstReading [1]Freshness
}

// begin runs before every statement, with r.session, r.query and r.started set. It may refuse the statement, settles
// r.query.Timeout, and returns the context to run it under.
func (r *run) begin(ctx context.Context) (context.Context, error) {
	q := &r.query
	if q.ID == (QueryID{}) {
		q.ID = NewQueryID()
	}
	r.stats.ID, r.stats.Freshness, r.meters, r.stopper.Context = q.ID, r.firstReading[:0], r.firstMeters[:0], ctx
	longest := MaxTimeout
	if q.job != nil && q.job.async || q.conn != nil {
		longest = MaxAsyncTimeout
	}
	if q.Timeout <= 0 || q.Timeout > longest {
		q.Timeout = longest
	}
	// Listed first, so that a revocation either is seen below or finds the run.
	r.db.history.ledger(q.ID).enter(r)
	if err := cmp.Or(r.db.awaitStep(), r.session.Check()); err != nil {
		return nil, err
	}
	for _, m := range r.session.payer().who.Rights().Meters() {
		timeout, err := r.charge(m)
		if err != nil {
			return nil, err
		}
		q.Timeout = min(q.Timeout, timeout)
	}
	if q.job != nil {
		close(q.job.admitted)
	}
	return &r.stopper, nil
}

// charge counts the run against a quota, and returns how long that lets it take.
func (r *run) charge(m *auth.Meter) (time.Duration, error) {
	if err := m.Enter(r.started); err != nil {
		for _, entered := range r.meters {
			entered.Undo()
		}
		r.meters = nil
		return 0, err
	}
	r.meters = append(r.meters, m)
	quota := m.Quota()
	if quota.MemoryBytes > 0 {
		r.memory = min(cmp.Or(r.memory, quota.MemoryBytes), quota.MemoryBytes)
	}
	return cmp.Or(time.Duration(quota.TimeoutMillis)*time.Millisecond, MaxAsyncTimeout), nil
}

// opened is called for each stored collection that the statement reads, before it runs, with the snapshot's offset.
func (r *run) opened(name Name, offset uint64) error {
	if r.stopper.Context == nil { // It is not a statement.
		return nil
	}
	seen := slices.DeleteFunc(r.stats.Freshness, func(f Freshness) bool { return f.Name == name })
	r.stats.Freshness = append(seen, Freshness{name, offset})
	m := r.db.keys.WorkspaceMeter(name.Workspace)
	if m == nil || slices.Contains(r.meters, m) {
		return nil
	}
	timeout, err := r.charge(m)
	if err == nil && timeout < r.query.Timeout {
		if r.query.Timeout = timeout; r.timer != nil {
			r.timer.Stop()
		}
		r.timer = time.AfterFunc(timeout-time.Since(r.started), func() { r.stopper.stop(errTooSlow(timeout)) })
	}
	return err
}

func errTooSlow(timeout time.Duration) error {
	return fault.New(fault.Timeout, "the query did not finish within %v", timeout)
}

// settle gives back the run's share of quotas. If the run failed because it was stopped, it returns the reason.
func (r *run) settle(err error) error {
	if r.timer != nil {
		r.timer.Stop()
	}
	if reason := r.stopper.release(); reason != nil && err != nil {
		err = reason
	}
	for _, m := range r.meters {
		m.Leave(r.started, r.stats.cpu())
	}
	return err
}

// end runs after every statement, refused or not, with r.stats complete. It returns the error that the caller gets.
func (r *run) end(err error) error {
	err = r.settle(err)
	r.db.history.ledger(r.query.ID).leave(r, err)
	r.db.metrics.observe(r, err)
	if r.query.lambda != nil {
		r.query.lambda.usage.note(r, err)
	}
	if elapsed := r.stats.Elapsed(); r.query.LogSlower > 0 && elapsed > r.query.LogSlower {
		r.db.opts.Logger.Info("a query was slow", "query_id", r.query.ID, "user", r.session.user, "elapsed", elapsed,
			"plan", r.stats.Plan, "rows_scanned", r.stats.RowsScanned, "indexes", r.stats.Indexes)
	}
	return err
}

// Elapsed returns the whole time that the statement took.
func (s *Stats) Elapsed() time.Duration { return s.Plan + s.Execute }

// cpu returns the time to charge. A command's work is not all the executor's, so it pays for the time that it took.
func (s *Stats) cpu() time.Duration {
	if s.Tag == "SELECT" {
		return s.Plan + s.CPU
	}
	return max(s.Plan+s.CPU, s.Elapsed()-s.Queue)
}

// budget returns the memory that the run may use. A quarter of the whole is always left to others.
func (r *run) budget() *memory.Budget {
	if r.db.memory == nil && r.memory == 0 {
		return nil
	}
	most := r.db.memory.Limit() / 4 * 3
	return r.db.memory.Share(min(most, cmp.Or(r.memory, most)))
}

// stoppable is [context.WithCancelCause] that links itself to its parent only when somebody waits on it. A short query
// only polls Err.
type stoppable struct {
	context.Context
	reason atomic.Pointer[error]
	once   sync.Once
	linked context.Context
	cancel context.CancelFunc
}

func (c *stoppable) link() context.Context {
	c.once.Do(func() { c.linked, c.cancel = context.WithCancel(c.Context) })
	return c.linked
}

func (c *stoppable) stop(reason error) {
	c.reason.CompareAndSwap(nil, &reason)
	if c.link(); c.cancel != nil {
		c.cancel()
	}
}

// release frees the link, and returns why the context was stopped, if it was.
func (c *stoppable) release() error {
	if c.once.Do(func() { c.linked = c.Context }); c.cancel != nil {
		c.cancel()
	}
	if reason := c.reason.Load(); reason != nil {
		return *reason
	}
	return nil
}

func (c *stoppable) Done() <-chan struct{} { return c.link().Done() }

func (c *stoppable) Value(key any) any { return c.link().Value(key) }

func (c *stoppable) Err() error {
	if c.reason.Load() == nil && c.Context.Err() == nil {
		return nil
	}
	return c.link().Err()
}
