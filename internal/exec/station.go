package exec

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// pinAfter is the age at which a query asks its leaves to keep its snapshots. They keep any for longer than this.
var pinAfter = 2 * time.Second

// Station is a node's part in distributed queries, as an aggregator and as a leaf. It is safe for concurrent use.
type Station struct {
	Node *cluster.Node
	// SnapshotAt returns a shard as of one entry, and may wait for it. The caller releases it.
	SnapshotAt func(context.Context, shard.At) (*shard.Snapshot, error)
	// Budget returns the memory for one fragment, given its query's limit or zero.
	Budget   func(limit int64) *memory.Budget
	SpillDir string
	Logger   *slog.Logger // Told of leaves that fail.

	suspects   sync.Map // By a member's ID, the time until which it is avoided.
	placements [256]atomic.Pointer[placement]
	held       sync.Map // Each *holding, by name.

	mu     sync.Mutex
	lent   map[string][]*shard.Snapshot // By [request.Lent].
	pinned map[shard.At]*pinned
}

// pinned is a snapshot that long queries have asked a leaf to keep.
type pinned struct {
	*shard.Snapshot
	users int
}

// Start makes the node take fragments.
func (st *Station) Start() {
	st.lent, st.pinned = map[string][]*shard.Snapshot{}, map[shard.At]*pinned{}
	st.Node.Handle(fragmentMethod, st.serve)
	st.Node.Handle(partMethod, st.servePart)
	st.Node.Handle(pinMethod, st.servePin)
}

// lend lets a fragment that this node sends to itself read its query's own snapshots.
func (st *Station) lend(name string, snapshots []*shard.Snapshot) (end func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.lent[name] = snapshots
	return func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		delete(st.lent, name)
	}
}

// open returns a collection as the aggregator saw it. The caller releases it.
func (st *Station) open(ctx context.Context, s share, lent string) (*shard.Snapshot, error) {
	if lent != "" {
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.lent[lent] == nil {
			return nil, context.Canceled
		}
		return st.lent[lent][s.Source].Retain(), nil
	}
	each := make([]*shard.Snapshot, len(s.Shards))
	for i, at := range s.Shards {
		var err error
		if each[i], err = st.shardAt(ctx, at); err != nil {
			for _, taken := range each[:i] {
				taken.Release()
			}
			return nil, err
		}
	}
	return shard.Join(each...), nil
}

func (st *Station) shardAt(ctx context.Context, at shard.At) (*shard.Snapshot, error) {
	soon, cancel := context.WithTimeout(ctx, st.Node.TTL()/2) // A leaf that lags so far is no better than a dead one.
	defer cancel()
	s, err := st.SnapshotAt(soon, at)
	if err == nil {
		return s.Expiring(at), nil
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if p := st.pinned[at]; p != nil {
		return p.Retain(), nil
	}
	return nil, cmp.Or[error](ctx.Err(), fault.New(fault.Unavailable, "leaf %s lacks entry %d of a log: %v", st.Node.Self().ID, at.Offset, err))
}

// pinSoon has the leaves keep the query's snapshots, if it turns out long, for fragments that it sends late. A leaf that
// does not will fail such a fragment, so errors here are of no account.
func (f *fleet) pinSoon(ctx context.Context) {
	var places []shard.At
	for _, s := range f.snapshots {
		places = append(places, s.Shards()...)
	}
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(pinAfter, func() {
		for _, leaf := range f.first {
			go func() { _, _ = cluster.Ask[struct{}](ctx, f.Node, leaf, pinMethod, places) }()
		}
	})
	f.unpin = func() {
		timer.Stop()
		cancel()
	}
}

func (st *Station) servePin(ctx context.Context, s *cluster.Stream) error {
	var places []shard.At
	if err := s.RecvJSON(&places); err != nil {
		return err
	}
	for _, at := range places {
		if snapshot, err := st.shardAt(ctx, at); err == nil {
			defer st.pin(at, snapshot)()
		}
	}
	<-ctx.Done()
	return nil
}

// pin takes over a use of a snapshot.
func (st *Station) pin(at shard.At, s *shard.Snapshot) (unpin func()) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.pinned[at] == nil {
		st.pinned[at] = &pinned{Snapshot: s}
	} else {
		s.Release()
	}
	p := st.pinned[at]
	p.users++
	return func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		if p.users--; p.users == 0 {
			delete(st.pinned, at)
			p.Release()
		}
	}
}
