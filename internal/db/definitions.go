package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// Every node of a cluster holds the definitions in memory, so that a query asks etcd nothing. Three rules keep the
// copies right:
//
//   - A change is checked against its node's copy, and commits only if that copy was of the latest version. A lease
//     makes changes take turns, so that they seldom fail that way.
//   - A change returns only when every member has noted in etcd that it has that version, or has stopped being one.
//   - A node serves clients only while it has been a member ever since it last caught up, and is not stuck. outage.go
//     has the exception, for queries while etcd is down.
const (
	versionKey       = "definitions" // Counts the changes.
	definitionsLease = "definitions"
	progressTopic    = "definitions"

	// patienceTerms is how many of the cluster's TTLs a change waits for its turn, and then for the other nodes.
	patienceTerms = 4
)

// A family is the keys under a prefix, which every node holds in memory. They are written only under DB.ddl.
type family struct {
	prefix string
	// apply takes in the pairs that have changed on the way to a state, with nil values for those deleted. It must bear
	// being given the node's own changes, or any change twice.
	apply func(d *DB, ctx context.Context, state meta.Reader, changes []meta.Pair) error
}

// families are all but the keys, which go first so that a revocation does not wait for a collection to open.
var families []family

func init() {
	families = append(families,
		family{catalog.CollectionPrefix, (*DB).applyCollections},
		family{catalog.ViewPrefix, (*DB).applyViews},
		family{tagsPrefix, (*DB).applyLambdas},
		family{schedulePrefix, (*DB).applySchedules},
		family{catalog.IntegrationPrefix, func(d *DB, _ context.Context, _ meta.Reader, _ []meta.Pair) error {
			d.ddl.steerSoon()
			return nil
		}},
	)
}

var (
	errOvertaken = fault.New(fault.Unavailable, "another node changed the definitions meanwhile; try again")
	errOutOfStep = fault.New(fault.Unavailable, "this node has lost touch with etcd or fallen behind it, so its keys and definitions may be out of date")
)

// definitions is the lock on changes to what is defined, and on a node of a cluster the state of its copy.
type definitions struct {
	db *DB

	turn  sync.Mutex // Held from Lock to Unlock.
	lease *cluster.Lease

	applying  sync.Mutex // Held as well, and to take in others' changes. It guards what follows.
	applied   meta.State
	committed int64    // The version of the holder's last change, if it made any.
	touched   []string // The keys of this node's changes since applied.

	version atomic.Int64              // Of the copy.
	newest  atomic.Int64              // The version of this node's own last change.
	term    atomic.Int64              // The [cluster.Node.Term] in which the copy last caught up.
	trusted atomic.Pointer[time.Time] // Until when the copy is right, though that term has ended.
	moved   meta.Signal               // Raised when either changes.
	resteer chan struct{}
}

// progress is a node's note of how far it has got.
type progress struct {
	Version int64    `json:"version"`
	Dropped []string `json:"dropped,omitzero"` // The dropped shards that it still has open.
}

// Lock takes the sole right to change definitions, with this node's copy up to date. If etcd cannot be reached it
// returns all the same, and the change then fails to commit.
func (f *definitions) Lock() {
	f.turn.Lock()
	d := f.db
	if d.opts.Cluster == nil || d.lifetime.ctx.Err() != nil {
		f.applying.Lock()
		return
	}
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, patienceTerms*d.opts.Cluster.TTL())
	defer cancel()
	var err error
	if f.lease, err = d.opts.Cluster.Await(ctx, definitionsLease); err == nil {
		err = d.opts.Meta.Sync(ctx)
	}
	f.applying.Lock()
	if err = errors.Join(err, f.apply(d.lifetime.ctx)); err != nil && d.lifetime.ctx.Err() == nil {
		d.opts.Logger.Warn("taking the turn to change definitions", "error", err)
	}
}

// Unlock gives up the right, and waits until the other nodes have what was changed.
func (f *definitions) Unlock() {
	d, lease, committed := f.db, f.lease, f.committed
	f.lease, f.committed = nil, 0
	f.applying.Unlock()
	if lease != nil {
		lease.Release()
	}
	f.turn.Unlock()
	if committed == 0 {
		return
	}
	if err := d.confirm(committed); err != nil && d.lifetime.ctx.Err() == nil {
		d.opts.Logger.Warn("a change is stored, but some node has not confirmed it", "error", err)
	}
}

func progressOf(note []byte) (p progress) {
	_ = json.Unmarshal(note, &p) // A damaged note shows no progress.
	return p
}

// counterAt returns the number that is stored under a key, or zero if there is none.
func counterAt(r meta.Reader, key string) (int64, error) {
	stored, err := r.Get(key)
	if stored == nil {
		return 0, err
	}
	return strconv.ParseInt(string(stored), 10, 64)
}

// fencedStore counts the transactions that change definitions, and refuses one that rests on an old copy.
type fencedStore struct {
	meta.Store
	copy *definitions
}

type fencedTx struct {
	meta.Tx
	touched []string // The keys of definitions.
}

func (t *fencedTx) touch(key string) meta.Tx {
	if strings.HasPrefix(key, auth.Prefix) || slices.ContainsFunc(families, func(f family) bool { return strings.HasPrefix(key, f.prefix) }) {
		t.touched = append(t.touched, key)
	}
	return t.Tx
}

func (t *fencedTx) Put(key string, value []byte) error { return t.touch(key).Put(key, value) }

func (t *fencedTx) Delete(key string) error { return t.touch(key).Delete(key) }

func (s fencedStore) Update(ctx context.Context, fn func(meta.Tx) error) error {
	var next int64
	var fenced *fencedTx
	err := s.Store.Update(ctx, func(tx meta.Tx) error {
		fenced, next = &fencedTx{Tx: tx}, 0
		if err := fn(fenced); err != nil || fenced.touched == nil {
			return err
		}
		version, err := counterAt(tx, versionKey)
		if err != nil {
			return err
		}
		if version != max(s.copy.version.Load(), s.copy.newest.Load()) {
			return errOvertaken
		}
		next = version + 1
		return tx.Put(versionKey, strconv.AppendInt(nil, next, 10))
	})
	if err == nil && next != 0 {
		s.copy.committed, s.copy.touched = next, append(s.copy.touched, fenced.touched...)
		s.copy.newest.Store(next)
	}
	return err
}

// apply brings the copy up to the state that this node has of the store. The caller holds f.applying.
func (f *definitions) apply(ctx context.Context) error {
	d, state := f.db, f.db.opts.Meta.State()
	version, err := counterAt(state, versionKey)
	if err = cmp.Or(err, ctx.Err()); err != nil || version < f.newest.Load() {
		return err
	}
	changes := state.Since(f.applied)
	for _, key := range f.touched { // What this node made and another has deleted since is in neither state.
		if value, _ := state.Get(key); value == nil {
			changes = append(changes, meta.Pair{Key: key})
		}
	}
	under := func(prefix string) []meta.Pair {
		return slices.DeleteFunc(slices.Clone(changes), func(p meta.Pair) bool { return !strings.HasPrefix(p.Key, prefix) })
	}
	if access := under(auth.Prefix); len(access) > 0 {
		err = d.keys.Apply(access)
		d.stopRevoked()
	}
	for _, family := range families {
		if pairs := under(family.prefix); len(pairs) > 0 {
			err = errors.Join(err, family.apply(d, ctx, state, pairs))
		}
	}
	if err == nil {
		f.applied, f.touched = state, nil
		f.version.Store(version)
	}
	return err
}

func (f *definitions) steerSoon() {
	select {
	case f.resteer <- struct{}{}:
	default:
	}
}

// sameJSON reports whether an object is stored as text.
func sameJSON(object any, text []byte) bool {
	own, _ := json.Marshal(object) // It has been stored.
	return bytes.Equal(own, text)
}

// followDefinitions keeps the copy up to date, and tells the others how far it is, until the database closes.
func (d *DB) followDefinitions() {
	f, node, ctx := &d.ddl, d.opts.Cluster, d.lifetime.ctx
	var noted []byte
	for tick := time.Tick(node.TTL() / 4); ctx.Err() == nil; {
		changed, regrouped := d.opts.Meta.Changed(), node.Changed()
		if err := f.catchUp(ctx, &noted); err != nil && ctx.Err() == nil {
			d.opts.Logger.Warn("following the cluster's definitions", "error", err)
		}
		select {
		case <-changed:
		case <-regrouped:
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (f *definitions) catchUp(ctx context.Context, noted *[]byte) error {
	d, node := f.db, f.db.opts.Cluster
	term := node.Term()
	if term == 0 {
		return nil
	}
	if term != f.term.Load() {
		// The note comes first: a later change waits for it, and Sync finds any earlier one.
		if err := f.note(ctx, noted); err != nil {
			return err
		}
		if err := d.opts.Meta.Sync(ctx); err != nil {
			return err
		}
	}
	f.applying.Lock()
	err := f.apply(ctx)
	f.applying.Unlock()
	if err != nil {
		term = 0
	}
	if f.term.Swap(term) != term {
		f.moved.Raise()
	}
	return errors.Join(err, f.note(ctx, noted))
}

// watchProgress takes the node out of service if it is stuck behind a change, before whoever made that stops waiting.
func (d *DB) watchProgress() {
	f := &d.ddl
	for due, tick := int64(0), time.Tick(d.opts.Cluster.TTL()*3/2); ; {
		select {
		case <-tick:
		case <-d.lifetime.ctx.Done():
			return
		}
		if max(f.version.Load(), f.newest.Load()) < due {
			f.term.Store(0)
		}
		due, _ = counterAt(d.opts.Meta.State(), versionKey) // followDefinitions reports damage.
	}
}

// note publishes the node's progress, unless it is what was last noted.
func (f *definitions) note(ctx context.Context, noted *[]byte) error {
	d, p := f.db, progress{Version: f.version.Load()}
	dropped, _ := d.opts.Meta.State().List(catalog.DroppedPrefix) // It never fails.
	for _, pair := range dropped {
		id := pair.Key[len(catalog.DroppedPrefix):]
		if _, err := d.replicaOf(id); err == nil {
			p.Dropped = append(p.Dropped, id)
		}
	}
	if sameJSON(p, *noted) {
		return nil
	}
	*noted, _ = json.Marshal(p)
	return d.opts.Cluster.Publish(ctx, progressTopic, *noted) // After a failure, the node publishes it on joining again.
}

// inStep reports whether this node has been a member ever since it last caught up.
func (d *DB) inStep() bool {
	if d.opts.Cluster == nil {
		return true
	}
	term := d.ddl.term.Load()
	return term != 0 && term == d.opts.Cluster.Term()
}

// awaitStep gives a node that is not [DB.Serving] a moment to get there.
func (d *DB) awaitStep() error {
	if d.Serving() {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(d.lifetime.ctx, d.opts.Cluster.TTL()/2, errOutOfStep)
	defer cancel()
	return d.ddl.moved.Until(ctx, d.Serving)
}
