package cluster

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

var (
	errLeft   = fault.New(fault.Unavailable, "the node is shutting down")
	errLapsed = fault.New(fault.Unavailable, "this node has lost touch with etcd")
)

// renewals is how many times a lease is renewed in its time to live.
const renewals = 5

// session is one lease in etcd. Once it has lapsed it is never valid again, and the node starts another.
type session struct {
	lease   int64
	ctx     context.Context
	cancel  context.CancelCauseFunc
	expires atomic.Pointer[time.Time]
	held    sync.Map // The names that are claimed, or being claimed, under it.
}

// valid reads the clock, because a process that wakes from a pause runs before its timers do.
func (s *session) valid() bool {
	if time.Until(*s.expires.Load()) <= 0 {
		s.cancel(errLapsed)
	}
	return s.ctx.Err() == nil
}

// Term numbers this node's present spell as a member, and is zero while it is out of touch with etcd. For as long as
// it stays the same, every other node has counted this one as a member.
func (n *Node) Term() int64 {
	if s := n.session.Load(); s.valid() {
		return s.lease
	}
	return 0
}

// bounded limits a request to etcd to the time after which the lease would have lapsed anyway.
func (n *Node) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, n.config.TTL, errLapsed)
}

// registration is what etcd has of a member.
type registration struct {
	Member
	Fingerprint string
}

// checkSecret keeps out a node that could take leases, but that no other could call.
func (n *Node) checkSecret(ctx context.Context) error {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	entries, _, err := n.config.Registry.Load(ctx, memberPrefix)
	for _, entry := range entries {
		if other := (registration{}); json.Unmarshal(entry.Value, &other) == nil && other.Fingerprint != n.config.Secret.fingerprint() {
			return fault.New(fault.Unauthenticated, "BASALT_CLUSTER_SECRET is not the one that node %s has", other.ID)
		}
	}
	return err
}

func (n *Node) memberEntry(s *session) meta.Entry {
	value, _ := json.Marshal(registration{n.Self(), n.config.Secret.fingerprint()}) // Strings and numbers always encode.
	return meta.Entry{Key: memberPrefix + strconv.FormatInt(s.lease, 16), Value: value, Lease: s.lease}
}

// announce changes entries of the present session. If that fails, their state is unknown, so the session is given up
// and the next one states them all afresh. The caller's leaving is no such failure.
func (n *Node) announce(ctx context.Context, entry meta.Entry) (int64, error) {
	ctx, cancel := n.bounded(context.WithoutCancel(ctx))
	defer cancel()
	s := n.session.Load()
	if !s.valid() {
		return 0, context.Cause(s.ctx)
	}
	revision, err := n.config.Registry.Commit(ctx, nil, entry)
	if err != nil {
		s.cancel(errLapsed)
	}
	return revision, err
}

func (n *Node) register(ctx context.Context) (err error) {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	s, expires := new(session), time.Now().Add(n.config.TTL)
	if s.lease, err = n.config.Registry.Grant(ctx, n.config.TTL); err != nil {
		return err
	}
	n.announcing.Lock()
	defer n.announcing.Unlock()
	entries := []meta.Entry{n.memberEntry(s)}
	if n.Self().Roles.Has(Aggregator) {
		entries = append(entries, meta.Entry{Key: termKey(s.lease), Value: []byte(n.Self().ID)})
	}
	for topic, value := range n.published {
		entries = append(entries, noteEntry(s, topic, value))
	}
	if _, err := n.config.Registry.Commit(ctx, nil, entries...); err != nil {
		return err
	}
	s.expires.Store(&expires)
	s.ctx, s.cancel = context.WithCancelCause(n.ctx)
	n.session.Store(s)
	n.changed.Raise()
	return nil
}

func (n *Node) stayRegistered() {
	for {
		s := n.session.Load()
		if n.renew(s); n.ctx.Err() != nil {
			return
		}
		n.config.Logger.Warn("this node's lease in etcd has lapsed; joining again")
		n.changed.Raise()
		n.abandon(s)
		for n.register(n.ctx) != nil {
			if !sleep(n.ctx, n.config.TTL/(2*renewals)) {
				return
			}
		}
	}
}

// renew keeps a session alive, and returns when it is over.
func (n *Node) renew(s *session) {
	for sleep(s.ctx, min(n.config.TTL/renewals, time.Until(*s.expires.Load()))) && s.valid() {
		expires := time.Now().Add(n.config.TTL)
		// Each try is short, so that one silent member of etcd leaves time to ask another.
		ctx, cancel := context.WithTimeout(s.ctx, min(n.config.TTL/3, time.Until(*s.expires.Load())))
		alive, err := n.config.Registry.Renew(ctx, s.lease)
		cancel()
		if err == nil && !alive {
			s.cancel(errLapsed)
		} else if err == nil && s.valid() {
			s.expires.Store(&expires)
		}
	}
}

// abandon frees what a finished session held, sooner than its expiry would.
func (n *Node) abandon(s *session) {
	ctx, cancel := context.WithTimeout(context.Background(), n.config.TTL/renewals)
	defer cancel()
	if n.ctx.Err() != nil && n.Self().Roles.Has(Aggregator) {
		_ = n.Forget(ctx, s.lease) // Or the next change of definitions does it.
	}
	_ = n.config.Registry.Revoke(ctx, s.lease)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
