package cluster

import (
	"context"
	"errors"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// ErrHeld is the error of a claim on a name that is held, here or on another node.
var ErrHeld error = fault.New(fault.Conflict, "another node holds the lease")

// Lease is the sole right to a name. A holder can be paused between checking and acting, so whatever must never happen
// twice needs a fence of its own as well.
type Lease struct {
	node     *Node
	session  *session
	name     string
	revision int64
	ctx      context.Context
	cancel   context.CancelFunc
	release  sync.Once
}

// Claim takes a name, or fails at once with [ErrHeld].
func (n *Node) Claim(ctx context.Context, name string) (*Lease, error) {
	s := n.session.Load()
	if !s.valid() {
		return nil, context.Cause(s.ctx)
	}
	if _, held := s.held.LoadOrStore(name, true); held {
		return nil, ErrHeld
	}
	bounded, cancel := n.bounded(context.WithoutCancel(ctx))
	defer cancel()
	key := claimPrefix + name
	revision, err := n.config.Registry.Commit(bounded, []meta.Guard{{Key: key}}, meta.Entry{Key: key, Value: []byte(n.Self().ID), Lease: s.lease})
	if err != nil {
		s.cancel(errLapsed) // The claim may have been made, and nobody would release it.
		return nil, err
	}
	if revision == 0 {
		s.held.Delete(name)
		return nil, ErrHeld
	}
	l := &Lease{node: n, session: s, name: name, revision: revision}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	_ = n.reach(ctx, revision) // Only so that Holder agrees at once.
	return l, nil
}

// Await takes a name as soon as it is free.
func (n *Node) Await(ctx context.Context, name string) (*Lease, error) {
	for {
		changed := n.Changed()
		if _, held := n.Holder(name); !held {
			if lease, err := n.Claim(ctx, name); !errors.Is(err, ErrHeld) {
				return lease, err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-n.ctx.Done():
			return nil, errLeft
		}
	}
}

// Lead runs fn whenever this node can get the name, with a context that ends when it loses it. It returns when ctx ends.
func (n *Node) Lead(ctx context.Context, name string, fn func(context.Context)) {
	for again := true; again; again = sleep(ctx, n.config.TTL/(2*renewals)) && n.ctx.Err() == nil {
		if lease, err := n.Await(ctx, name); err == nil {
			stop := context.AfterFunc(ctx, lease.cancel)
			fn(lease.ctx)
			stop()
			lease.Release()
		}
	}
}

// Holder says who has a name, without asking etcd. After a restart it may name a node whose earlier process held it.
func (n *Node) Holder(name string) (Member, bool) {
	m, held := n.roster.Load().holders[name]
	return m, held
}

// Lost returns a channel that is closed once the lease is lost or released.
func (l *Lease) Lost() <-chan struct{} { return l.ctx.Done() }

// Valid reports whether the lease is held at this instant. Unlike Lost, it is right just after a pause too.
func (l *Lease) Valid() bool { return l.session.valid() && l.ctx.Err() == nil }

// Release gives the name up. It may be called again, and after a loss.
func (l *Lease) Release() {
	l.release.Do(func() {
		l.cancel()
		l.session.held.Delete(l.name)
		if !l.session.valid() {
			return
		}
		ctx, cancel := l.node.bounded(l.session.ctx)
		defer cancel()
		key := claimPrefix + l.name
		if _, err := l.node.config.Registry.Commit(ctx, []meta.Guard{{Key: key, Revision: l.revision}}, meta.Entry{Key: key}); err != nil {
			l.session.cancel(errLapsed) // Or the name would stay taken.
		}
	})
}
