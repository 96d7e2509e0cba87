package replicate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	tailer = cluster.Tailer
	reader = cluster.Leaf | cluster.Aggregator

	// forever ends a test that hangs.
	forever = time.Minute
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(forever); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

func counting() shard.Rules { return shard.Rules{Merge: map[string]patch.Rule{"n": patch.Add}} }

// A rig is a cluster in one process, whose nodes all hold the same shards.
type rig struct {
	t      *testing.T
	twin   cluster.Twin
	bucket *bucket.Twin
	shards []string
	ended  sync.WaitGroup

	mu    sync.Mutex
	nodes map[string]*node
}

func newRig(t *testing.T, ttl time.Duration, shards ...string) *rig {
	t.Parallel()
	r := &rig{t: t, bucket: bucket.NewTwin(nil), shards: shards, nodes: map[string]*node{}}
	r.twin.TTL = ttl
	t.Cleanup(func() {
		r.twin.Heal()
		for _, n := range r.all() {
			r.ended.Go(n.close)
		}
		if r.ended.Wait(); r.bucket.OpenFiles() != 0 {
			t.Errorf("%d files are still open", r.bucket.OpenFiles())
		}
	})
	return r
}

// A node is one run of a process, and its way to the bucket.
type node struct {
	*bucket.Twin
	rig      *rig
	id       string
	replicas []*Replica
	close    func()

	gate     func(step string) error
	mischief atomic.Pointer[mischief]
	reads    atomic.Int64 // Of the log.
}

// mischief comes between a node and the bucket. It may send the request, now or later, any number of times.
type mischief func(ctx context.Context, verb, name string, send func() error) error

func (r *rig) start(id string, roles cluster.Role) *node {
	member, store, err := r.twin.Join(r.t.Context(), cluster.Member{ID: id, Roles: roles})
	check(r.t, err)
	n := &node{Twin: r.bucket, rig: r, id: id, gate: r.twin.Gate(id)}
	logger := slog.New(slog.DiscardHandler)
	if testing.Verbose() {
		logger = slog.New(slog.NewTextHandler(r.t.Output(), nil)).With("node", id)
	}
	host := NewHost(member, n, n, logger)
	for _, id := range r.shards {
		replica, err := host.Open(r.t.Context(), id, shard.Options{Logger: logger, Rules: counting()})
		check(r.t, err)
		n.replicas = append(n.replicas, replica)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { host.Run(ctx) })
	n.close = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		for _, replica := range n.replicas {
			if err := replica.Close(); err != nil {
				r.t.Error(err)
			}
		}
		member.Close()
		_ = store.Close()
	})
	_ = member.SetReady(ctx, true) // If this fails it is said again.
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[id] = n
	return n
}

// kill crashes a node. Nothing of it outlives that but what the bucket has.
func (r *rig) kill(n *node) {
	r.twin.Kill(n.id)
	r.ended.Go(n.close)
}

func (r *rig) all() (nodes []*node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(a.id, b.id) })
	return nodes
}

// writing returns the node that says it writes a shard, or nil.
func (r *rig) writing(i int) (*node, *shard.Shard) {
	for _, n := range r.all() {
		if s, _, _ := n.replicas[i].Writer(); s != nil {
			return n, s
		}
	}
	return nil, nil
}

func (r *rig) writer(i int) (n *node, s *shard.Shard) {
	r.t.Helper()
	eventually(r.t, "the shard has a writer", func() bool { n, s = r.writing(i); return n != nil })
	return n, s
}

// add counts some keys in the first shard.
func (r *rig) add(keys ...string) {
	r.t.Helper()
	for _, key := range keys {
		eventually(r.t, "a write succeeds", func() bool { _, s := r.writer(0); return add(r.t.Context(), s, key) == nil })
	}
}

func (r *rig) files(suffix string) []string {
	names, err := r.bucket.List(r.t.Context(), "")
	check(r.t, err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (n *node) setMischief(m mischief) {
	if m == nil {
		n.mischief.Store(nil)
	} else {
		n.mischief.Store(&m)
	}
}

// request sends a request. As with a stopped process, a pause can fall before it or after it, and heeds no context.
func (n *node) request(ctx context.Context, verb, name string, send func() error) error {
	err := n.gate("")
	if m := n.mischief.Load(); err == nil && m != nil {
		err = (*m)(ctx, verb, name, send)
	} else if err == nil {
		err = send()
	}
	return errors.Join(n.gate(""), err)
}

// fetch is request for one that has a result, and so is sent once at most.
func fetch[T any](ctx context.Context, n *node, name string, send func() (T, error)) (result T, err error) {
	err = n.request(ctx, "get", name, func() (err error) { result, err = send(); return err })
	return result, err
}

func (n *node) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	return n.request(ctx, "put", name, func() error {
		if _, err := n.Twin.Read(ctx, name); err == nil && !strings.HasSuffix(name, ".manifest") {
			n.rig.t.Errorf("%s overwrites %s", n.id, name)
		}
		return n.Twin.Create(ctx, name, write)
	})
}

func (n *node) CreateNew(ctx context.Context, name string, data []byte) error {
	return n.request(ctx, "create", name, func() error { return n.Twin.CreateNew(context.Background(), name, data) })
}

func (n *node) Delete(ctx context.Context, name string) error {
	return n.request(ctx, "delete", name, func() error { return n.Twin.Delete(ctx, name) })
}

func (n *node) Read(ctx context.Context, name string) ([]byte, error) {
	n.reads.Add(1)
	return fetch(ctx, n, name, func() ([]byte, error) { return n.Twin.Read(ctx, name) })
}

func (n *node) List(ctx context.Context, prefix string) ([]string, error) {
	return fetch(ctx, n, prefix, func() ([]string, error) { return n.Twin.List(ctx, prefix) })
}

func (n *node) Open(ctx context.Context, name string) (bucket.File, error) {
	f, err := fetch(ctx, n, name, func() (bucket.File, error) { return n.Twin.Open(ctx, name) })
	if err != nil && f != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, err
}

const total = "total"

// add adds one to the document with a key and to the total, once however often it is called.
func add(ctx context.Context, s *shard.Shard, key string) error {
	var changes []shard.Change
	for _, id := range []string{key, total} {
		changes = append(changes, shard.Change{ID: id, Doc: value.NewObject([]value.Member{
			{Key: "_id", Value: value.NewString(id)}, {Key: "_event_time", Value: value.NewWord(value.Timestamp, 0)},
			{Key: "n", Value: value.NewInt(1)},
		})})
	}
	_, err := s.Apply(ctx, shard.Batch{Pieces: []shard.Piece{{Changes: changes}}, Atomic: true, Mark: shard.Mark{Receipt: shard.Receipt{Key: key}}})
	return err
}

// count returns a snapshot's total, once it has seen that it is the number of keys and that each was counted once.
func count(snap *shard.Snapshot) (sum int64, err error) {
	err = fault.Guard(func() error {
		var keys int64
		for _, p := range snap.Parts {
			for _, row := range p.Dead.Live(p.Table.Rows()) {
				if id, n := p.Table.Field(row, "_id").Text(), p.Table.Field(row, "n").Word(); id == total {
					sum += n
				} else if keys++; n != 1 {
					return fmt.Errorf("%s was counted %d times", id, n)
				}
			}
		}
		if keys != sum {
			return fmt.Errorf("at entry %d the total is %d, of %d keys", snap.Offset, sum, keys)
		}
		return nil
	})
	return sum, err
}

// expect checks the count of the first shard on a node, and returns the offset that it is of.
func (n *node) expect(want int64) uint64 {
	t := n.rig.t
	t.Helper()
	snap, err := n.replicas[0].Snapshot(t.Context())
	check(t, err)
	defer snap.Release()
	if got, err := count(snap); got != want || err != nil {
		t.Fatalf("%s counts %d, %v; want %d", n.id, got, err, want)
	}
	return snap.Offset
}
