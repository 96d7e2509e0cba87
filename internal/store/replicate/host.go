// Package replicate holds a cluster's shards on one node. Every node has a [Replica] of every shard: the writer on the
// one tailer that has the shard's lease, and a follower everywhere else.
//
// What is durable rests on the log alone, which fences a writer whatever it believes of its lease. The lease says who
// should write, and lets the writer vouch for the log's head without a request to the bucket. That counts on the nodes'
// clocks running at about one rate, but not on their agreeing. docs/durability.md gives the protocol.
package replicate

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/meta"
)

// Host is what the replicas on one node share. It is safe for concurrent use.
type Host struct {
	node   *cluster.Node
	logs   bucket.Shared
	keeper *keeper
	logger *slog.Logger

	history     time.Duration // Of snapshots, on a leaf.
	aggregators atomic.Int64  // The feeds from here to aggregators.

	opened meta.Signal // Raised when a replica opens.
	roles  meta.Signal // Raised when one begins or ceases to be the writer.

	mu       sync.Mutex
	replicas map[string]*Replica
}

// NewHost has a node answer for its replicas. Segments and manifests are in files, and logs in logs, which may be the same.
func NewHost(node *cluster.Node, files, logs bucket.Shared, logger *slog.Logger) *Host {
	h := &Host{node: node, logs: logs, logger: logger, replicas: map[string]*Replica{}}
	h.keeper = newKeeper(h, files)
	if node.Self().Roles.Has(cluster.Leaf) {
		h.history = node.TTL() * 5 / 2 // An aggregator can try again after it has given up on another leaf.
	}
	node.Handle(feedMethod, h.serveFeed)
	node.Handle(relayMethod, h.serveRelay)
	return h
}

// Run takes this node's share of the shards and deletes unused files, until ctx ends.
func (h *Host) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	if h.node.Self().Roles.Has(cluster.Tailer) {
		tasks.Go(func() { (&steward{Host: h, needed: time.Now()}).run(ctx) })
	}
	h.keeper.run(ctx)
	tasks.Wait()
}

// RolesChanged returns a channel that is closed when a replica here next begins or ceases to be the writer.
func (h *Host) RolesChanged() <-chan struct{} { return h.roles.Next() }

// beat is the unit of the waits that follow from a lease's life: a second, by default.
func (h *Host) beat() time.Duration { return h.node.TTL() / 4 }

func (h *Host) find(id string) *Replica {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.replicas[id]
}

// all returns the replicas in order of ID.
func (h *Host) all() (all []*Replica) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(h.replicas)) {
		all = append(all, h.replicas[id])
	}
	return all
}

func folderOf(id string) string { return id + "/" }

func logOf(id string) string { return "log/" + id + "/" }

func leaseOf(id string) string { return "shard/" + id }

// pause waits for a time, and reports whether ctx is still going.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poke fills a channel of one place, unless it is full.
func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
