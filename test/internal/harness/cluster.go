package harness

import (
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/meta"
)

// Cluster is a cluster in this process, on twins of etcd, the network and the object store. It lasts as long as the
// test, and its methods may be called concurrently. With BASALT_TEST_LOG set, its nodes log to the test.
type Cluster struct {
	cluster.Twin               // Cuts links and pauses nodes. Set its TTL before the first node starts.
	Bucket       bucket.Shared // What the nodes share.
	// Configure, unless it is nil, may change a node's options before it opens, such as to wrap its bucket.
	Configure func(id string, opts *db.Options)

	t     testing.TB
	mu    sync.Mutex
	nodes map[string]*Node
}

// Node is one run of a node of a [Cluster]. The methods of its DB go through that node.
type Node struct {
	*DB
	Member *cluster.Node
	store  *meta.Shared
}

// NewCluster returns a cluster without nodes. They seal and merge only when told to.
func NewCluster(t testing.TB) *Cluster {
	c := &Cluster{Bucket: bucket.NewTwin(func(string) error { return nil }), t: t, nodes: map[string]*Node{}}
	t.TempDir() // Registers the removal of the nodes' folders before, and so runs it after, what follows.
	t.Cleanup(c.StopAll)
	return c
}

// Start runs a node of the default engine, on an empty disk.
func (c *Cluster) Start(id string, roles cluster.Role) *Node {
	return c.StartMember(cluster.Member{ID: id, Roles: roles})
}

// StartMember runs a node on an empty disk, and returns once it is ready.
func (c *Cluster) StartMember(self cluster.Member) *Node {
	n := &Node{DB: &DB{t: c.t, dir: c.t.TempDir()}}
	var err error
	n.Member, n.store, err = c.Join(c.t.Context(), self)
	n.must(err)
	opts := db.Options{Dir: n.dir, Manual: true, Cluster: n.Member, Meta: n.store, Bucket: c.Bucket}
	if os.Getenv("BASALT_TEST_LOG") != "" {
		opts.Logger = slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", self.ID)
	}
	if c.Configure != nil {
		c.Configure(self.ID, &opts)
	}
	n.db, err = db.Open(c.t.Context(), opts)
	n.must(err)
	n.reader = n.db
	c.mu.Lock()
	c.nodes[self.ID] = n
	c.mu.Unlock()
	Eventually(c.t, "node "+self.ID+" is ready", func() bool { return n.Member.Self().Ready })
	return n
}

// Node returns the running node with an ID, or nil.
func (c *Cluster) Node(id string) *Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[id]
}

// Stop ends a node cleanly.
func (c *Cluster) Stop(id string) {
	if err := c.end(id); err != nil {
		c.t.Errorf("stopping node %s: %v", id, err)
	}
}

// Crash ends a node without its telling etcd or the others. Wrap its bucket in [cluster.Twin.Gate] to keep it from
// storing anything as it closes.
func (c *Cluster) Crash(id string) {
	c.Kill(id)
	_ = c.end(id) // It can reach nothing.
}

func (c *Cluster) end(id string) error {
	c.mu.Lock()
	n := c.nodes[id]
	delete(c.nodes, id)
	c.mu.Unlock()
	_ = n.Member.SetReady(c.t.Context(), false)
	err := n.db.Close()
	n.Member.Close()
	_ = n.store.Close() // It never fails.
	return err
}

// StopAll mends every link and stops every node.
func (c *Cluster) StopAll() {
	c.Heal()
	c.mu.Lock()
	var ids []string
	for id := range c.nodes {
		ids = append(ids, id)
	}
	c.mu.Unlock()
	for _, id := range ids {
		c.Stop(id)
	}
}

// openReal, if set, takes the place of the twins.
var openReal func(testing.TB) *DB

// OpenCluster is [Open] on three nodes: a tailer, and two that are both leaf and aggregator. Documents are written
// through one of those and statements run on the other. Reopen restarts all three on empty disks.
func OpenCluster(t testing.TB) *DB {
	if openReal != nil {
		return openReal(t)
	}
	c, d := NewCluster(t), &DB{t: t}
	d.reopen = func() {
		c.StopAll()
		c.Start("tailer", cluster.Tailer)
		d.db, d.reader = c.Start("east", cluster.Leaf|cluster.Aggregator).db, c.Start("west", cluster.Leaf|cluster.Aggregator).db
	}
	d.reopen()
	return d
}

// InCluster reports whether the database is a cluster.
func (d *DB) InCluster() bool { return d.db != d.reader }

// Eventually waits until done is true, and ends the test if that takes a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for pause, start := 100*time.Microsecond, time.Now(); !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("still waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
