package replicate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/wal"
)

const (
	// openAttempts allows for the writer's deleting the manifest or the entries that a new follower is reading.
	openAttempts = 4
	// stepTime bounds a probe and a take-over, so that a request which hangs is sent again. What was applied stays.
	stepTime   = 5 * time.Second
	firstPause = 10 * time.Millisecond
)

var errClosed = fault.New(fault.Unavailable, "the collection is closed")

// Replica is one shard on this node. Its methods may be called concurrently.
type Replica struct {
	host   *Host
	id     string
	ctx    context.Context // Ends at Close.
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	role    atomic.Pointer[role]      // Replaced only by the replica's goroutine.
	changed meta.Signal               // Raised when the role is replaced, or a follower moves on.
	chosen  chan struct{}             // The steward would have this node write the shard.
	yield   chan struct{}             // It would have another do so.
	shy     atomic.Pointer[time.Time] // Until when it leaves the shard to others.

	lastWriter string // The ID of the last node seen to hold the lease. It is the steward's.

	link      atomic.Pointer[link]   // To the writer, if there is one.
	unreached atomic.Pointer[string] // The ID of the writer, if the last call to it did not get through.
	confirmed atomic.Uint64          // No writer will vouch for a lower offset than this.
	heads     rounds

	mu   sync.Mutex // Keeps a change of rules from missing a shard that is being opened.
	opts shard.Options
}

// A role is what a replica is for a time. A follower becomes the writer in place. The way back, which is rare, is to
// open the shard anew, since a writer has much under way that a follower must not.
type role struct {
	shard *shard.Shard
	log   *wal.Shared
	lease *cluster.Lease // If it is the writer.
	why   error          // If it has stopped and no other can be opened.
}

func (ro *role) stopped() bool {
	select {
	case <-ro.shard.Stopped():
		return true
	default:
		return false
	}
}

func (ro *role) writes() bool { return ro.lease != nil && ro.lease.Valid() && !ro.stopped() }

// Open opens a shard, or starts an empty one. It fills in the log, bucket and prefix of opts. Only damage is an error: if
// the bucket cannot be reached, the replica goes on trying.
func (h *Host) Open(ctx context.Context, id string, opts shard.Options) (*Replica, error) {
	if err := opts.Rules.Validate(); err != nil {
		return nil, err
	}
	opts.Bucket, opts.Prefix = h.keeper.files, folderOf(id)
	r := &Replica{host: h, id: id, opts: opts, chosen: make(chan struct{}, 1), yield: make(chan struct{}, 1)}
	r.shy.Store(new(time.Time))
	first, err := r.open(ctx)
	if kind := fault.KindOf(err); kind == fault.Corrupt || kind == fault.Unsupported || err != nil && ctx.Err() != nil {
		return nil, err
	} else if err != nil {
		first = &role{shard: shard.Vacant(opts, fault.New(fault.Unavailable, "the collection is not open yet: %v", err)), why: err}
	}
	r.role.Store(first)
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	h.mu.Lock()
	h.replicas[id] = r
	h.mu.Unlock()
	h.opened.Raise()
	r.tasks.Go(r.run)
	return r, nil
}

func (r *Replica) open(ctx context.Context) (_ *role, err error) {
	r.mu.Lock()
	opts := r.opts
	r.mu.Unlock()
	next := &role{log: wal.OpenShared(r.host.logs, logOf(r.id))}
	for range openAttempts {
		next.shard, err = shard.OpenFollower(ctx, opts, shard.Sharing{Log: next.log, History: r.host.history, Files: r.host.keeper})
		if err == nil {
			return next, nil
		}
	}
	return nil, err
}

// Close ends the use of the shard on this node, and frees its lease. Snapshots still held stay readable.
func (r *Replica) Close() error {
	h := r.host
	h.mu.Lock()
	if h.replicas[r.id] == r {
		delete(h.replicas, r.id)
	}
	h.mu.Unlock()
	r.cancel(errClosed)
	r.tasks.Wait()
	return r.Local().Close()
}

// Local returns the shard as it is here, which may lag and may refuse writes. It can be replaced, so do not keep it.
func (r *Replica) Local() *shard.Shard { return r.role.Load().shard }

// Writer returns the shard if this node writes it, and otherwise nil and the node that does. Ask anew for each request:
// one that logs nothing is answered from the writer's memory, which only the lease shows to be current.
func (r *Replica) Writer() (*shard.Shard, cluster.Member, error) {
	self := r.host.node.Self()
	if ro := r.role.Load(); ro.writes() {
		return ro.shard, self, nil
	}
	if holder, held := r.host.node.Holder(leaseOf(r.id)); held && holder.ID != self.ID {
		return nil, holder, nil
	}
	return nil, cluster.Member{}, fault.New(fault.Unavailable, "no tailer is writing the collection at present")
}

// SetRules changes the rules on this node.
func (r *Replica) SetRules(ctx context.Context, rules shard.Rules) error {
	if err := rules.Validate(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opts.Rules = rules
	ro := r.role.Load()
	if err := ro.shard.SetRules(ctx, rules); !ro.stopped() { // Its successor will have them.
		return err
	}
	return nil
}

func (r *Replica) become(next *role) {
	was := r.role.Swap(next)
	r.changed.Raise()
	if was.lease != next.lease {
		r.host.roles.Raise()
	}
}

// run follows whoever writes the shard, and writes it when chosen.
func (r *Replica) run() {
	node := r.host.node
	for wait := firstPause; r.ctx.Err() == nil; {
		changed, ro := node.Changed(), r.role.Load()
		var retry <-chan time.Time
		if ro.stopped() {
			r.reopen()
			continue
		}
		if holder, held := node.Holder(leaseOf(r.id)); held && holder.ID != node.Self().ID {
			began := time.Now()
			err := r.follow(ro, holder)
			if r.opts.Logger.Debug("the feed from the writer ended", "writer", holder.ID, "error", err); ro.stopped() {
				continue
			}
			if cluster.Unreachable(err) {
				r.unreached.Store(&holder.ID)
			}
			took := time.Since(began)
			if wait = min(2*wait, r.host.beat()); took > node.TTL() {
				wait = firstPause
			}
			if took+wait >= r.host.beat() {
				_ = r.catchUp(ro, 0) // Only so as not to fall behind the log's start.
			}
			retry = time.After(wait)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ro.shard.Stopped():
		case <-r.chosen:
			r.lead(ro)
		case <-r.ctx.Done():
		}
	}
}

// reopen puts a new follower in the place of a shard that has stopped.
func (r *Replica) reopen() {
	old := r.Local()
	for wait := firstPause; ; wait = min(2*wait, r.host.beat()) {
		next, err := r.open(r.ctx)
		if err == nil {
			r.mu.Lock()
			_ = next.shard.SetRules(context.Background(), r.opts.Rules) // A follower refuses none that are valid.
			r.become(next)
			r.mu.Unlock()
			_ = old.Close() // Nor can this fail.
			return
		}
		if r.role.Load().why == nil && r.ctx.Err() == nil {
			r.opts.Logger.Error("the collection cannot be opened; this will be tried again", "error", err)
		}
		if r.become(&role{shard: old, why: err}); !pause(r.ctx, wait) {
			return
		}
	}
}

// check stops a follower after an error which says that it cannot go on.
func (r *Replica) check(ro *role, err error) error {
	if (errors.Is(err, wal.ErrTrimmed) || fault.KindOf(err) == fault.Corrupt) && r.role.Load() == ro && !ro.stopped() {
		r.opts.Logger.Warn("the collection is opened again, from its newest manifest", "error", err)
		ro.shard.Resign()
	}
	return err
}

// catchUp reads the log from the bucket, through an offset or, for zero, to its end.
func (r *Replica) catchUp(ro *role, through uint64) error {
	ctx, cancel := context.WithTimeout(r.ctx, stepTime)
	defer cancel()
	defer r.changed.Raise()
	from := ro.shard.Offset()
	err := ro.shard.CatchUp(ctx, through)
	// A feed that is only slow still has the entries, and opening the shard anew costs far more than waiting for it.
	if errors.Is(err, wal.ErrTrimmed) && r.link.Load() != nil && r.await(ctx, 3*slow, func() bool { return ro.shard.Offset() > from }) {
		return err
	}
	return r.check(ro, err)
}

// lead writes the shard for as long as this node can and should.
func (r *Replica) lead(ro *role) {
	lease, err := r.host.node.Claim(r.ctx, leaseOf(r.id))
	if err != nil {
		return
	}
	defer lease.Release()
	ctx, cancel := context.WithTimeout(r.ctx, stepTime)
	defer cancel()
	if err := r.check(ro, ro.shard.Lead(ctx)); errors.Is(err, wal.ErrTrimmed) {
		return // It is chosen again once it has opened the shard anew.
	} else if err != nil {
		r.standBack(2, err)
		return
	}
	r.opts.Logger.Info("this node writes the shard", "shard", r.id, "offset", ro.shard.Offset())
	r.become(&role{shard: ro.shard, log: ro.log, lease: lease})
	select {
	case <-ro.shard.Stopped():
		r.standBack(2, errors.New("it could not append to the log"))
	case <-lease.Lost():
	case <-r.yield:
	case <-r.ctx.Done():
	}
	ro.shard.Resign() // Before the lease is free.
	r.host.keeper.abandon(folderOf(r.id))
	r.become(&role{shard: ro.shard})
	for _, stale := range []chan struct{}{r.chosen, r.yield} {
		select {
		case <-stale:
		default:
		}
	}
}

// standBack leaves the shard to the other tailers for some beats, since the fault may be this node's.
func (r *Replica) standBack(beats int, why error) {
	if r.ctx.Err() != nil {
		return
	}
	r.opts.Logger.Warn("this node gives up writing the shard", "shard", r.id, "error", why)
	wait := r.host.beat() / 4
	if len(r.host.node.Serving(cluster.Tailer, "")) > 1 {
		wait = time.Duration(beats) * r.host.beat()
	}
	r.shy.Store(new(time.Now().Add(wait)))
}
