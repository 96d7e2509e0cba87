// Package shard keeps one collection's rows: it logs writes, publishes snapshots, and seals and merges segments.
//
// Every change is a log entry, made by one writer at a time in four steps: work out the entry, append it, apply it to
// the state, publish a snapshot. Only the first two can fail, and they change nothing in memory. Recovery applies the
// same entries with the same code. The writer is a role, not a goroutine: whoever has a change takes its turn, so an
// idle shard has no goroutine, timer or open descriptor.
//
// Among the live rows of a snapshot, each _id occurs once. docs/durability.md gives the protocol and the formats.
package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/wal"
)

// Options says where a shard lives.
type Options struct {
	Log    wal.Log       // The shard's alone. The caller closes it, after the shard.
	Bucket bucket.Bucket // May be shared with other shards.
	Prefix string        // The shard's own folder in the bucket.
	Logger *slog.Logger  // Told of failures in the background; nil means the default logger.
	Rules  Rules
	Memory *memory.Budget   // For tails, loads and builds. Nil means no limit.
	Now    func() time.Time // Nil means the system's clock.
	Manual bool             // No background work: only Seal and Merge build segments, and writers never wait for them.
}

// An amount of rows, and their bytes.
type amount struct {
	rows  int
	bytes int64
}

func amountOf(t *segment.Table) amount { return amount{t.Rows(), t.Size()} }

func (a amount) plus(b amount) amount { return amount{a.rows + b.rows, a.bytes + b.bytes} }

func (a amount) minus(b amount) amount { return amount{a.rows - b.rows, a.bytes - b.bytes} }

func (a amount) reaches(limit amount) bool { return a.rows >= limit.rows || a.bytes >= limit.bytes }

func (a amount) within(limit amount) bool { return a.rows <= limit.rows && a.bytes <= limit.bytes }

// limits are the sizes and times at which a shard acts. Tests shrink them.
type limits struct {
	segment  amount // The most input for one segment.
	tail     amount // A tail is frozen at this size, since queries scan it without an index.
	idleRows int    // A tail with more rows is frozen too, once nothing has happened for idleTime.
	idleTime time.Duration
	frozen   int           // Writers wait while this many tails await sealing.
	small    int           // They also wait while this many small segments await merging.
	patience time.Duration // So long at most.
	stage    amount        // The most that a transaction keeps in memory.
	receipts amount
	logBytes int64         // So much log freezes the tail that pins it, and calls for a checkpoint.
	ahead    int64         // The bytes that a load collects during a build. Builds use every core, so more only swells the heap.
	retry    time.Duration // The first pause after background work fails.

	entryBytes int // The least that an entry counts for toward logBytes.
}

var defaultLimits = limits{
	segment:  amount{segment.MaxRows, segment.MaxBytes},
	tail:     amount{32 << 10, 32 << 20},
	idleRows: 2048,
	idleTime: 2 * time.Second,
	frozen:   4,
	small:    64,
	patience: 10 * time.Second,
	stage:    amount{256 << 10, 32 << 20},
	receipts: amount{100_000, 16 << 20},
	logBytes: 64 << 20,
	ahead:    64 << 20,
	retry:    250 * time.Millisecond,
}

var (
	errClosed    = fault.New(fault.Unavailable, "the collection is closed")
	errNotLogged = fault.New(fault.Unavailable, "the write was not stored")
)

// Shard is one collection's rows. Its methods may be called concurrently.
type Shard struct {
	opts   Options
	limits limits
	ctx    context.Context // Ends at Close.
	cancel context.CancelFunc
	busy   sync.WaitGroup // Whatever Close must wait for.
	shared *sharing       // Nil on one node.
	still  string         // Its name, if it is one.

	current      atomic.Pointer[Snapshot]
	lastID       atomic.Uint64 // The highest part ID given out.
	checkpointed atomic.Uint64 // The offset of the newest manifest.
	occupied     atomic.Int64  // The loads and long jobs that are running.

	writer turn
	// Guarded by writer.
	state   state
	rules   *Rules
	lease   memory.Lease // For the tails.
	needed  uint64       // The first entry that the manifest which it was opened on needs.
	logging uint64       // The tail whose rows the newest log file has, if any.

	transactions turn     // Held by an edit, or by a transaction that is the owner.
	reserved     sync.Map // The names of running loads.

	sealer, merger, checkpointer, sweeper, indexer, cooler lane
	manifests                                              []string // Those in the bucket. Guarded by checkpointer.turn.

	mu       sync.Mutex
	queue    []*request
	refusal  error         // Why nothing more can be written.
	progress chan struct{} // If not nil, waiting writers want it closed when anything changes.
	idle     *time.Timer
	alarm    *time.Timer // For the next expiry or erasure.
	alarmAt  int64
	owner    *Txn    // Holds all other writes back.
	watcher  *Txn    // Is told what others write.
	retired  []*file // Obsolete, and not yet deleted.
}

// A turn is a lock whose waiters are served in order and can give up.
type turn chan struct{}

func newTurn(holders int) turn { return make(turn, holders) }

// do runs fn in its turn, under a guard.
func (t turn) do(ctx context.Context, fn func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return fault.Guard(fn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Open recovers a shard from its newest manifest and its log, or starts an empty one, which stores nothing yet.
func Open(ctx context.Context, opts Options) (*Shard, error) {
	s, err := open(ctx, opts, defaultLimits.within(opts.Memory.Limit()))
	if err == nil && !opts.Manual && len(parts(s.current.Load().Parts).segments()) > 0 {
		s.busy.Go(func() { _ = s.warm(s.ctx) }) // Fails only at Close.
	}
	return s, err
}

// within returns limits that suit a memory budget.
func (l limits) within(budget int64) limits {
	l.segment.bytes = min(l.segment.bytes, max(budget/4, 2*MaxDocument))
	share := max(budget/16, 1<<20)
	l.tail.bytes, l.stage.bytes, l.ahead = min(l.tail.bytes, share), min(l.stage.bytes, share), min(l.ahead, share)
	return l
}

func open(ctx context.Context, opts Options, limits limits) (*Shard, error) {
	return openShared(ctx, opts, limits, nil)
}

func newShard(opts Options, limits limits, shared *sharing) *Shard {
	if opts.Logger == nil {
		opts.Logger = slog.Default()
	}
	if opts.Prefix != "" && !strings.HasSuffix(opts.Prefix, "/") {
		opts.Prefix += "/"
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Shard{opts: opts, limits: limits, shared: shared, writer: newTurn(1), transactions: newTurn(1)}
	if shared != nil {
		s.refusal = errFollower
	}
	s.rules, s.lease = &s.opts.Rules, opts.Memory.Lease()
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.makeLanes()
	return s
}

func openShared(ctx context.Context, opts Options, limits limits, shared *sharing) (*Shard, error) {
	if err := opts.Rules.Validate(); err != nil {
		return nil, err
	}
	s := newShard(opts, limits, shared)
	return s.start(func() error { return s.restore(ctx) })
}

// start has restore give a new shard its state, and publishes that.
func (s *Shard) start(restore func() error) (*Shard, error) {
	if err := fault.Guard(restore); err != nil {
		s.cancel()
		s.state.parts.discard()
		return nil, err
	}
	if open := s.state.parts.open(); open != nil {
		s.logging = open.ID
	}
	s.writer <- struct{}{}
	s.publish()
	<-s.writer
	return s, nil
}

// Close stops background work and waits for writes under way. All that was acknowledged is durable already. Snapshots
// still held stay readable until they are released.
func (s *Shard) Close() error {
	s.refuse(errClosed)
	s.cancel()
	s.busy.Wait()
	return s.writer.do(context.Background(), func() error {
		s.state = state{}
		s.lease.Release()
		s.shared.close()
		s.swap(&Snapshot{Closed: true, facts: facts{rules: s.rules, expires: never}})
		return nil
	})
}

// refuse ends all writing.
func (s *Shard) refuse(why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = why
	s.shared.stop()
	s.wake()
	for _, timer := range []*time.Timer{s.idle, s.alarm} {
		if timer != nil {
			timer.Stop()
		}
	}
}

func (s *Shard) refused() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal
}

// run runs a caller's long job so that Close cancels it and waits for it.
func (s *Shard) run(ctx context.Context, job func(context.Context) error) error {
	s.mu.Lock()
	err := s.refusal
	if err == nil {
		s.busy.Add(1)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer s.busy.Done()
	s.occupied.Add(1)
	defer s.occupied.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	err = fault.Guard(func() error { return job(ctx) })
	if errors.Is(err, context.Canceled) && s.ctx.Err() != nil {
		return errClosed
	}
	return err
}

// buffers holds encoded entries, for all shards, so that an idle one keeps none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// commit makes an entry durable and then visible. The caller is the writer.
func (s *Shard) commit(e *entry) error {
	if err := s.refused(); err != nil {
		return err
	}
	e.time = s.now()
	for _, r := range e.receipts {
		r.time, r.offset = e.time, s.state.offset+1
	}
	for i := range e.intents {
		e.intents[i].time = e.time
	}
	// No log file has the rows of two tails, so sealing one lets all its bytes be trimmed.
	logging := e.tail
	if open := s.state.parts.open(); open != nil && logging == 0 && !e.clear {
		logging = open.ID
	}
	if s.logging != 0 && s.logging != logging {
		s.opts.Log.Cut()
	}
	var dropped []*file
	for _, id := range e.drop {
		if f := s.state.parts[s.state.parts.find(id)].file; f != nil {
			dropped = append(dropped, f)
		}
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = e.encode((*buffer)[:0])

	// No caller's context applies: the entry may be shared, and giving up half way would leave its fate unknown.
	s.shared.appending()
	defer s.shared.appended()
	offset, err := s.opts.Log.Append(context.Background(), *buffer)
	if errors.Is(err, wal.ErrBroken) {
		return s.halt(err)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errNotLogged, err)
	}
	err = fault.Guard(func() error {
		if err := s.state.apply(offset, e, len(*buffer), s.limits); err != nil {
			return err
		}
		s.logging = logging
		s.retire(dropped)
		s.advance()
		s.announce(*buffer)
		return nil
	})
	if err != nil {
		return s.halt(fmt.Errorf("%w: applying entry %d: %w", wal.ErrBroken, offset, err))
	}
	return nil
}

// halt ends writing because memory may no longer match the log. Queries go on, on the last snapshot.
func (s *Shard) halt(err error) error {
	s.opts.Logger.Error("collection refuses writes", "prefix", s.opts.Prefix, "error", err)
	s.refuse(err)
	return err
}
