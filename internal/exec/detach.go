package exec

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// patience is how long the caller of a cancelled query waits for it to notice.
const patience = 200 * time.Millisecond

// mayStall reports whether the query could wait here for an object store.
func (q *Query) mayStall() bool {
	return q.Engine == nil && slices.ContainsFunc(q.Snapshots, func(s *shard.Snapshot) bool {
		for i := range s.Parts {
			if s.Parts[i].Table.Distant() {
				return true
			}
		}
		return false
	})
}

// tether is all that a detached query has of its caller, who may cut it.
type tether struct {
	mu      sync.RWMutex
	cut     bool
	session function.Session
}

func (t *tether) use(call func() error) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.cut {
		return context.Canceled
	}
	return call()
}

// Answer implements [function.Session].
func (t *tether) Answer(name string, args []value.Value) (v value.Value, err error) {
	err = t.use(func() (err error) {
		v, err = t.session.Answer(name, args)
		return err
	})
	return v, err
}

// runDetached is [Run] for a query that may stall. Pages are read in inner loops and shared among queries, so a wait for
// one cannot be interrupted. The query therefore gets a goroutine, and its own hold on all that it reads, and the caller
// can leave it behind to end when the wait does.
func runDetached(ctx context.Context, q Query, emit func([]*vector.Vector, int) error) (Stats, error) {
	if err := ctx.Err(); err != nil {
		return Stats{}, err
	}
	t := &tether{session: q.Env.Session}
	if t.session != nil {
		q.Env.Session = t
	}
	q.Env.Params = slices.Clone(q.Env.Params)
	for i, param := range q.Env.Params {
		q.Env.Params[i] = param.Clone()
	}
	held := slices.Clone(q.Snapshots)
	for _, s := range held {
		s.Retain()
	}
	q.Snapshots = slices.Clone(held)
	own, cancel := context.WithCancel(context.Background())
	defer cancel()

	var stats Stats
	done := make(chan error, 1)
	go func() {
		err := fault.Guard(func() (err error) {
			stats, err = runHere(own, q, func(columns []*vector.Vector, n int) error {
				return t.use(func() error { return emit(columns, n) })
			})
			return err
		})
		for _, s := range held {
			s.Release()
		}
		done <- err
	}()
	select {
	case err := <-done:
		return stats, err
	case <-ctx.Done():
	}
	cancel()
	select {
	case err := <-done:
		if fault.KindOf(err) == fault.Cancelled {
			err = ctx.Err()
		}
		return stats, err
	case <-time.After(patience):
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = true
	return Stats{}, ctx.Err()
}
