package db

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// serialRun is how many numbers are reserved on disk at a time. A restart skips the rest of a run.
	serialRun = 1024

	serialMethod = "serial"
	// serialAsks is how many numbers a node asks another for before it takes the counter over, as a load should.
	serialAsks = 256
)

// counters numbers the rows of serial columns. A number is never given twice, even across a crash, nor after a row has
// brought it along: the new row would replace that one. So in a cluster one node has each counter, under a lease.
type counters struct {
	byKey sync.Map // Of *counter.
}

type counter struct {
	mu             sync.Mutex
	loaded         bool
	lease          *cluster.Lease // In a cluster, under which it was loaded.
	last, reserved int64

	asking sync.Mutex // Held to get the counter, or to ask its holder. Taken before mu.
	asks   int
}

// serialRequest asks for the next number, or tells of one that a row has brought.
type serialRequest struct {
	Key     string
	Next    bool
	Brought int64
	Yield   bool // The holder should give the counter up afterwards.
}

var errCounterMoved = fault.New(fault.Unavailable, "the counter of a serial column is moving between nodes; try again")

// serial returns the numbers of a collection's column.
func (d *DB) serial(collectionID, column string) serialColumn {
	return serialColumn{d, serialPrefix(collectionID) + column}
}

func serialPrefix(collectionID string) string { return "serial/" + collectionID + "/" }

type serialColumn struct {
	db  *DB
	key string
}

// next gives out a number.
func (c serialColumn) next() (value.Value, error) {
	n, err := c.count(serialRequest{Key: c.key, Next: true})
	return value.NewInt(n), err
}

// pass keeps later numbers above one that a row has brought.
func (c serialColumn) pass(n int64) error {
	_, err := c.count(serialRequest{Key: c.key, Brought: n})
	return err
}

func (c serialColumn) counter() *counter {
	found, ok := c.db.counters.byKey.Load(c.key)
	if !ok {
		found, _ = c.db.counters.byKey.LoadOrStore(c.key, new(counter))
	}
	return found.(*counter)
}

func (c serialColumn) count(r serialRequest) (int64, error) {
	state, node := c.counter(), c.db.opts.Cluster
	n, err := c.countHere(state, r)
	if !errors.Is(err, errCounterMoved) {
		return n, err
	}
	ctx, cancel := context.WithTimeoutCause(c.db.lifetime.ctx, 2*node.TTL(), errCounterMoved)
	defer cancel()
	state.asking.Lock()
	defer state.asking.Unlock()
	for r.Yield = false; ; r.Yield = false {
		changed := node.Changed()
		if n, err := c.countHere(state, r); !errors.Is(err, errCounterMoved) {
			return n, err
		}
		if holder, held := node.Holder(c.key); held {
			state.asks++
			r.Yield = state.asks%serialAsks == 0
			if n, err := cluster.Ask[int64](ctx, node, holder, serialMethod, r); fault.KindOf(err) != fault.Unavailable {
				return n, err
			}
		} else if lease, err := node.Claim(ctx, c.key); err == nil {
			state.mu.Lock()
			state.lease, state.loaded = lease, false
			state.mu.Unlock()
			continue
		}
		select {
		case <-changed:
		case <-time.After(node.TTL() / 100):
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

func (d *DB) serveSerials() {
	cluster.Answer(d.opts.Cluster, serialMethod, func(_ context.Context, r serialRequest) (int64, error) {
		c := serialColumn{d, r.Key}
		return c.countHere(c.counter(), r)
	})
}

// countHere fails with errCounterMoved unless this node has the counter.
func (c serialColumn) countHere(state *counter, r serialRequest) (int64, error) {
	state.mu.Lock()
	defer state.mu.Unlock()
	if c.db.opts.Cluster != nil && (state.lease == nil || !state.lease.Valid()) {
		return 0, errCounterMoved
	}
	if !state.loaded {
		err := c.db.meta.View(context.Background(), func(r meta.Reader) (err error) {
			state.reserved, err = counterAt(r, c.key)
			return err
		})
		if state.last, state.loaded = state.reserved, err == nil; err != nil {
			return 0, err
		}
	}
	n, spare := r.Brought, max(serialRun, r.Brought/16) // More are reserved as they grow, so that a load syncs seldom.
	if r.Next && state.last == math.MaxInt64 {
		return 0, fault.New(fault.Invalid, "there are no more numbers")
	} else if r.Next {
		n, spare = state.last+1, serialRun-1
	}
	if n > state.reserved {
		if err := c.reserve(state, n+min(spare, math.MaxInt64-n)); err != nil {
			return 0, err
		}
	}
	if state.last = max(state.last, n); r.Yield {
		_ = c.reserve(state, state.last) // Or the next holder skips the rest of the run.
		state.lease.Release()
	}
	return n, nil
}

// reserve stores the highest number that may have been given, unless a later holder has stored its own.
func (c serialColumn) reserve(state *counter, n int64) error {
	err := c.db.meta.Update(context.Background(), func(tx meta.Tx) error {
		if stored, err := counterAt(tx, c.key); err != nil {
			return err
		} else if state.lease != nil && (stored != state.reserved || !state.lease.Valid()) {
			return errCounterMoved
		}
		return tx.Put(c.key, strconv.AppendInt(nil, n, 10))
	})
	state.reserved, state.loaded = n, err == nil
	return err
}

// forgetDropped gives up the leases on the counters of collections that are gone.
func (cs *counters) forgetDropped(d *DB) {
	for key, found := range cs.byKey.Range {
		if _, err := d.replicaOf(strings.Split(key.(string), "/")[1]); err != nil {
			state := found.(*counter)
			state.mu.Lock()
			if state.lease != nil {
				state.lease.Release()
			}
			state.mu.Unlock()
			cs.byKey.Delete(key)
		}
	}
}
