package replicate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	// slow is how long a follower waits for the writer before it turns to the bucket.
	slow = 100 * time.Millisecond

	// doubt keeps reads linearizable. An entry is in the bucket before its writer knows that, so a query that found it
	// there could be followed by one that the writer tells an earlier head. Hence a writer stops vouching once an append
	// has taken this long, and a query that has an entry no writer has confirmed waits this long. Waiting for every
	// append would be simpler, and would add the store's latency to each query.
	doubt = 100 * time.Millisecond

	// patience is how long a query waits for a node that has lost both the writer and the bucket.
	patience = 10 * time.Second
)

var errStopped = fault.New(fault.Unavailable, "the collection is being opened again")

// head returns the writer's offset, if it can vouch for it. The lease comes first: the offset read next was the log's
// head at some time after that.
func (ro *role) head() (uint64, bool) {
	if ro.writes() {
		if offset, sure := ro.shard.Head(doubt); sure {
			return offset, true
		}
	}
	return 0, false
}

// Snapshot returns a snapshot with every write that was acknowledged, or seen by a query on any node, before the call.
// The caller must release it.
func (r *Replica) Snapshot(ctx context.Context) (*shard.Snapshot, error) {
	return r.persist(ctx, func(ro *role) (*shard.Snapshot, error) {
		if _, sure := ro.head(); sure {
			return ro.shard.Snapshot(), nil
		} else if ro.lease != nil {
			return ro.unlessOvertaken(ctx)
		}
		if err := r.heads.join(ctx, r.reachHead); err != nil {
			return nil, err
		}
		snap := r.Local().Snapshot()
		if !r.await(ctx, doubt, func() bool { return r.confirmed.Load() >= snap.Offset }) {
			if ctx.Err() != nil {
				snap.Release()
				return nil, ctx.Err()
			}
			r.confirm(snap.Offset)
		}
		return snap, nil
	})
}

// unlessOvertaken returns the snapshot of a writer in doubt, if the bucket has no entry after it.
func (ro *role) unlessOvertaken(ctx context.Context) (*shard.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTime/5)
	defer cancel()
	err := ro.log.Read(ctx, ro.shard.Offset()+1, func(uint64, []byte) error {
		return fault.New(fault.Unavailable, "the collection's writer is behind its log")
	})
	if err != nil {
		return nil, err
	}
	return ro.shard.Snapshot(), nil
}

// SnapshotAt returns the snapshot at exactly an offset that another node's snapshot has, and waits for it if need be. If
// it is too long ago, the error is [fault.Unavailable]. The caller must release it.
func (r *Replica) SnapshotAt(ctx context.Context, offset uint64) (*shard.Snapshot, error) {
	snap, err := r.persist(ctx, func(ro *role) (*shard.Snapshot, error) {
		if err := r.reach(ctx, ro, offset); err != nil {
			return nil, err
		}
		return ro.shard.SnapshotAt(offset), nil
	})
	if snap == nil && err == nil {
		err = fault.New(fault.Unavailable, "this node no longer has shard %s as of entry %d", r.id, offset)
	}
	return snap, err
}

// persist calls try until it succeeds, through changes of role and failures of the bucket.
func (r *Replica) persist(ctx context.Context, try func(*role) (*shard.Snapshot, error)) (snap *shard.Snapshot, err error) {
	var failing time.Time
	for wait := time.Millisecond; ; wait = min(2*wait, slow) {
		if ro := r.role.Load(); ro.stopped() {
			err = errors.Join(errStopped, ro.why)
		} else if snap, err = try(ro); err == nil && (snap == nil || !snap.Closed) {
			return snap, nil
		} else if err == nil {
			snap.Release()
			err = errStopped
		}
		if failing.IsZero() {
			failing = time.Now()
		}
		switch {
		case r.ctx.Err() != nil:
			return nil, errClosed
		case time.Since(failing) > patience:
			return nil, fault.New(fault.Unavailable, "the collection's log cannot be read: %v", err)
		case !pause(ctx, wait):
			return nil, context.Cause(ctx)
		}
	}
}

// reachHead brings a follower to where the log ended at some time during the call.
func (r *Replica) reachHead() error {
	ro := r.role.Load()
	if ro.lease != nil || ro.stopped() {
		return errStopped
	}
	if l := r.link.Load(); l != nil {
		if head, ok := l.ask(); ok {
			r.confirm(head)
			return r.reach(r.ctx, ro, head)
		}
	}
	return r.catchUp(ro, 0)
}

// reach waits for an entry that is known to be in the log: for a while from the writer, and then from the bucket.
func (r *Replica) reach(ctx context.Context, ro *role, offset uint64) error {
	reached := func() bool { return ro.shard.Offset() >= offset }
	if reached() || r.link.Load() != nil && r.await(ctx, slow, reached) {
		return nil
	}
	if ro.lease == nil {
		if err := r.catchUp(ro, offset); err != nil {
			return err
		}
	}
	if !reached() {
		return fault.New(fault.Unavailable, "entry %d has not arrived", offset)
	}
	return nil
}

// await reports whether done becomes true within a time.
func (r *Replica) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	if done() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return r.changed.Until(ctx, done) == nil
}

func (r *Replica) confirm(offset uint64) {
	for was := r.confirmed.Load(); was < offset && !r.confirmed.CompareAndSwap(was, offset); {
		was = r.confirmed.Load()
	}
	r.changed.Raise()
}

// rounds runs a job once for many callers. Each gets a run that began after its call, which singleflight would not give.
type rounds struct {
	mu      sync.Mutex
	next    *round
	running bool
}

type round struct {
	done chan struct{}
	err  error
}

func (rs *rounds) join(ctx context.Context, job func() error) error {
	rs.mu.Lock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
	}
	mine := rs.next
	if !rs.running {
		rs.running = true
		go rs.run(job)
	}
	rs.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (rs *rounds) run(job func() error) {
	for {
		rs.mu.Lock()
		now := rs.next
		rs.next, rs.running = nil, now != nil
		rs.mu.Unlock()
		if now == nil {
			return
		}
		now.err = fault.Guard(job)
		close(now.done)
	}
}
