package db

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/exec"
	"github.com/basalt-db/basalt/internal/fault"
)

// An engine's leaves form clusters, each of which caches all the data and answers a query by itself. Those that are
// run by hand are cluster 0. The others are counted off by their slots: with 2 nodes, slots 1 and 2 are cluster 1.
func (e *Engine) clusterOf(m cluster.Member) int {
	if m.Slot == 0 {
		return 0
	}
	return (m.Slot-1)/max(e.Nodes, 1) + 1
}

// readyClusters returns the ready leaves of each cluster that should run, in order of ID.
func (d *DB) readyClusters(e *Engine) [][]cluster.Member {
	clusters := make([][]cluster.Member, e.Clusters+1)
	for _, m := range d.members() {
		if m.Engine == e.Pool && m.Ready && m.Roles.Has(cluster.Leaf) && m.Slot <= e.slots() {
			clusters[e.clusterOf(m)] = append(clusters[e.clusterOf(m)], m)
		}
	}
	return clusters
}

// ownCluster returns this node's engine, and the ready leaves of its cluster.
func (d *DB) ownCluster() (Engine, []cluster.Member) {
	self := d.opts.Cluster.Self()
	e, _ := d.engineAt(self.Engine) // One that was dropped mounts nothing.
	return e, slices.DeleteFunc(d.opts.Cluster.Serving(cluster.Leaf, self.Engine), func(m cluster.Member) bool {
		return e.clusterOf(m) != e.clusterOf(self)
	})
}

// engineUse is what this node's statements ask of an engine. Those that read no stored rows do not count.
type engineUse struct {
	starting atomic.Bool // An auto-start is being stored.

	mu      sync.Mutex
	running map[*booking]int // The last slot of each one's cluster, which must run until it ends.
	crowd   map[int]int      // How many have each such slot.
	turn    int
	since   engineLoad // Since the controller last asked.
	last    time.Time
	read    map[string]time.Time // When each collection was last, by ID.
}

// engineLoad sums the statements that have ended.
type engineLoad struct {
	Ended       int
	Queued, CPU time.Duration
}

// unseated stands for the slot of a statement that waits for nodes.
const unseated = -1

func (d *DB) useOf(pool string) *engineUse {
	use, ok := d.engines.use.Load(pool)
	if !ok {
		use, _ = d.engines.use.LoadOrStore(pool, &engineUse{running: map[*booking]int{}, crowd: map[int]int{}, read: map[string]time.Time{}})
	}
	return use.(*engineUse)
}

// booking is one plan's, or one forwarded statement's, hold on an engine.
type booking struct {
	*run
	pool  string
	loads bool       // The statement itself runs there.
	use   *engineUse // Nil until it needs leaves.
}

// end gives the leaves back.
func (b *booking) end(stats *exec.Stats) {
	u := b.use
	if u == nil {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.crowd[u.running[b]]--
	delete(u.running, b)
	u.since, u.last = engineLoad{u.since.Ended + 1, u.since.Queued + stats.Queue, u.since.CPU + stats.CPU}, time.Now()
	for i := range b.relations {
		if c := b.relations[i].collection; c != nil {
			u.read[c.id] = u.last
		}
	}
}

func (u *engineUse) terminate(reason error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for b := range u.running {
		if b.stopper.Context != nil {
			b.stopper.stop(reason)
		}
	}
}

// seat chooses the least busy of an engine's whole clusters, or else of those with any leaf ready. It reads the
// definition under u.mu, so that the controller is never told that a cluster is unused just before it is chosen.
func (b *booking) seat() (e Engine, leaves []cluster.Member, err error) {
	u := b.use
	u.mu.Lock()
	defer u.mu.Unlock()
	slot := unseated
	if e, err = b.db.engineAt(b.pool); err == nil && e.Clusters > 0 {
		clusters, whole := b.db.readyClusters(&e), false
		u.turn++
		for i := range clusters {
			k := (i + u.turn) % len(clusters)
			isWhole := k == 0 || len(clusters[k]) >= e.Nodes
			if len(clusters[k]) > 0 && (leaves == nil || isWhole && !whole || isWhole == whole && u.crowd[k*e.Nodes] < u.crowd[slot]) {
				leaves, slot, whole = clusters[k], k*e.Nodes, isWhole
			}
		}
	}
	if old, ok := u.running[b]; ok {
		u.crowd[old]--
	}
	u.running[b], u.last = slot, b.started
	u.crowd[slot]++
	return e, leaves, err
}

// engineName returns the engine of the run's statement.
func (r *run) engineName() string {
	if r.query.Engine != "" {
		return r.query.Engine
	}
	return r.db.defaultEngine()
}

// useEngine checks that the session may choose an engine. Anybody may have main, and what choosing none gives.
func (s *Session) useEngine(name string) (Engine, error) {
	if name != MainEngine && name != s.db.defaultEngine() {
		if err := s.caller().allowOnEngine(auth.QueryVI, name); err != nil {
			return Engine{}, err
		}
	}
	return s.db.engine(name)
}

// checkEngine refuses a run that reads a collection, unless its engine may do that for it.
func (r *run) checkEngine(name string) (err error) {
	var e Engine
	for i := range r.relations {
		c := r.relations[i].collection
		if c == nil {
			continue
		}
		if e.Name == "" {
			if e, err = r.session.useEngine(name); err != nil {
				return err
			}
		}
		if !e.Mounts(c.id) {
			return ErrNotMounted(r.relations[i].name, name)
		}
	}
	return nil
}

// leaves returns those on which the work is to run, starting their engine if need be.
func (b *booking) leaves(ctx context.Context) (leaves []cluster.Member, err error) {
	d := b.db
	if b.query.forwarded { // The node that it came from has booked this cluster.
		if _, leaves = d.ownCluster(); len(leaves) == 0 {
			leaves = append(leaves, d.opts.Cluster.Self())
		}
		return leaves, nil
	}
	b.use = d.useOf(b.pool)
	err = d.awaitEngine(ctx, b.pool, func() (done bool, err error) {
		var e Engine
		switch e, leaves, err = b.seat(); {
		case err != nil || e.Clusters > 0:
		case !e.AutoStart:
			err = fault.New(fault.Conflict, "engine %s is stopped, and does not start by itself; use START ENGINE", e.Name)
		case b.use.starting.CompareAndSwap(false, true):
			// The query holds collections, so it must not wait for the lock on definitions, which Close takes.
			d.lifetime.spawn(func() { d.autoStart(e.Pool, b.use) })
		}
		return leaves != nil, err
	})
	return leaves, err
}

func (d *DB) autoStart(pool string, use *engineUse) {
	err := d.redefinePool(d.lifetime.ctx, pool, func(e *Engine) error {
		if e.Clusters > 0 || !e.AutoStart {
			return errUnchanged
		}
		e.resize(e.MinClusters)
		return nil
	})
	if use.starting.Store(false); unlessUnchanged(err) == nil {
		d.engines.redefined.Raise() // It may have been stopped again already.
	} else if d.lifetime.ctx.Err() == nil {
		d.opts.Logger.Warn("starting an engine for a query", "engine", d.nameOfPool(pool), "error", err)
	}
}

// awaitEngine calls ready after each change of members or definitions, until it is true. It gives up after a while
// unless the controller is starting nodes for the engine without trouble.
func (d *DB) awaitEngine(ctx context.Context, pool string, ready func() (bool, error)) error {
	if done, err := ready(); done || err != nil {
		return err
	}
	node, began := d.opts.Cluster, time.Now()
	for tick := time.Tick(controlEvery / 2); ; {
		regrouped, redefined := node.Changed(), d.engines.redefined.Next()
		if done, err := ready(); done || err != nil {
			return err
		}
		select {
		case <-regrouped:
		case <-redefined:
		case <-ctx.Done():
			return ctx.Err()
		case <-d.lifetime.ctx.Done():
			return errClosed
		case <-tick:
			if e, _ := d.engineAt(pool); d.provisions(&e) {
				if problem := d.surveyEngines(false).of[pool].Problem; problem != "" {
					return fault.New(fault.Unavailable, "engine %s is not ready: %s", e.Name, problem)
				}
				began = time.Now()
			} else if time.Since(began) > 2*node.TTL() {
				return fault.New(fault.Unavailable, "engine %s has no leaf that is ready", d.nameOfPool(pool))
			}
		}
	}
}

// provisions reports whether some node starts and stops an engine's nodes.
func (d *DB) provisions(e *Engine) bool {
	if e.Nodes == 0 || d.opts.Cluster == nil {
		return false
	}
	_, held := d.opts.Cluster.Holder(controllerLease)
	return held
}
