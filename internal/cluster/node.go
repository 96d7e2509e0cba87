// Package cluster lets the nodes of a cluster find and call each other, and agree on who does what.
//
// A node holds one lease in etcd. Its membership, its claims and its notes all hang on that lease, so they end together
// when it stops renewing. A node reckons the lease's end from when it asked for the renewal, so it knows of a loss
// before any other node can. Calls are streams of bytes over gRPC, with mutual TLS from the cluster's secret.
//
// [Join] starts a node, and a [Twin] runs the same code in one process over links that fail on demand.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/basalt-db/basalt/internal/meta"
)

// Role is a set of the jobs that a node does.
type Role uint8

// The roles.
const (
	Tailer     Role = 1 << iota // Writes shards and follows sources.
	Leaf                        // Scans segments.
	Aggregator                  // Serves clients.

	AllRoles = Tailer | Leaf | Aggregator
)

// RoleNames names each role.
var RoleNames = map[string]Role{"tailer": Tailer, "leaf": Leaf, "aggregator": Aggregator}

// Has reports whether r includes every role of want.
func (r Role) Has(want Role) bool { return r&want == want }

func (r Role) String() string {
	var names []string
	for name, role := range RoleNames {
		if r.Has(role) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

const (
	// DefaultEngine is the engine of a node that names none.
	DefaultEngine = "main"
	// DefaultTTL is how long a node stays a member after it was last heard from. A peer is given up after half of it.
	DefaultTTL = 4 * time.Second

	nodesPrefix  = "nodes/"
	memberPrefix = nodesPrefix + "member/" // Then the lease, so that a restarted node does not hide its predecessor.
	claimPrefix  = nodesPrefix + "claim/"
	notePrefix   = "notes/"
)

// Member describes a node.
type Member struct {
	ID     string // The same after a restart, so that the node is given the segments that it has cached.
	Addr   string // Where other nodes call it.
	Roles  Role
	Engine string
	Slot   int  // From 1 among the nodes that were started for its engine; zero if it was run by hand.
	Ready  bool // It takes work.
}

// Config says how a node joins.
type Config struct {
	Self     Member        // ID defaults to Addr, and Engine to [DefaultEngine].
	Registry meta.Registry // The caller closes it, after the node.
	Secret   Secret
	Listener net.Listener  // For calls from other nodes. The node closes it.
	TTL      time.Duration // Zero is [DefaultTTL].
	Logger   *slog.Logger  // Nil discards.

	dial func(ctx context.Context, addr string) (net.Conn, error)
}

// Node is this process's part in a cluster. It is safe for concurrent use.
type Node struct {
	config Config
	ctx    context.Context // Ends on Close.
	cancel context.CancelCauseFunc
	tasks  sync.WaitGroup

	nodes, notes *meta.Mirror
	roster       atomic.Pointer[roster]
	changed      meta.Signal // Raised after roster or session changes.
	session      atomic.Pointer[session]
	self         atomic.Pointer[Member]

	announcing sync.Mutex        // Orders what the node puts under its lease.
	published  map[string][]byte // Its notes by topic. Under announcing.

	server   *grpc.Server
	dialing  []grpc.DialOption
	handlers sync.Map // Of Handler, by method.
	calls    calls
	peersMu  sync.Mutex
	peers    map[string]*grpc.ClientConn // By address.
}

// roster is an immutable view of members and claims.
type roster struct {
	members  []Member
	byLease  map[int64]Member
	holders  map[string]Member
	revision int64 // The newest that it shows.
}

// Join makes this process a member, not yet ready unless config says so.
func Join(ctx context.Context, config Config) (_ *Node, err error) {
	config.Self.ID, config.Self.Engine = cmp.Or(config.Self.ID, config.Self.Addr), cmp.Or(config.Self.Engine, DefaultEngine)
	config.TTL, config.Logger = cmp.Or(config.TTL, DefaultTTL), cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	n := &Node{config: config, published: map[string][]byte{}, peers: map[string]*grpc.ClientConn{}}
	n.self.Store(&config.Self)
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	if err := n.serve(); err != nil {
		return nil, err
	}
	if err := n.checkSecret(ctx); err != nil {
		return nil, err
	}
	if err := n.register(ctx); err != nil {
		return nil, err
	}
	if n.nodes, err = meta.OpenMirror(ctx, config.Registry, nodesPrefix); err != nil {
		return nil, err
	}
	if n.notes, err = meta.OpenMirror(ctx, config.Registry, notePrefix); err != nil {
		return nil, err
	}
	n.readRoster()
	n.tasks.Go(func() { _ = n.nodes.Until(n.ctx, func() bool { n.readRoster(); return false }) })
	n.tasks.Go(n.stayRegistered)
	return n, nil
}

func (n *Node) readRoster() {
	r := &roster{byLease: map[int64]Member{}, holders: map[string]Member{}}
	all := n.nodes.List(nodesPrefix)
	slices.SortFunc(all, func(a, b meta.Entry) int { return cmp.Compare(b.Revision, a.Revision) })
	seen := map[string]bool{}
	for _, entry := range all {
		r.revision = max(r.revision, entry.Revision)
		var m Member
		if strings.HasPrefix(entry.Key, memberPrefix) && json.Unmarshal(entry.Value, &m) == nil {
			if r.byLease[entry.Lease] = m; !seen[m.ID] {
				seen[m.ID], r.members = true, append(r.members, m)
			}
		}
	}
	for _, entry := range all {
		if name, ok := strings.CutPrefix(entry.Key, claimPrefix); ok {
			r.holders[name] = r.byLease[entry.Lease]
		}
	}
	slices.SortFunc(r.members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	n.roster.Store(r)
	n.changed.Raise()
}

// Self describes this node.
func (n *Node) Self() Member { return *n.self.Load() }

// Secret returns the cluster's secret.
func (n *Node) Secret() Secret { return n.config.Secret }

// TTL is how long a silent node stays a member.
func (n *Node) TTL() time.Duration { return n.config.TTL }

// Members returns the nodes in order of ID, this one too, without asking etcd. The caller must not change them.
func (n *Node) Members() []Member { return n.roster.Load().members }

// Serving returns the ready members that have a role and are of an engine, or of any engine for "".
func (n *Node) Serving(role Role, engine string) []Member {
	return slices.DeleteFunc(slices.Clone(n.Members()), func(m Member) bool {
		return !m.Ready || !m.Roles.Has(role) || engine != "" && m.Engine != engine
	})
}

// Changed returns a channel that is closed when the members or claims next change. Take it before reading them.
func (n *Node) Changed() <-chan struct{} { return n.changed.Next() }

// SetReady tells the others whether this node takes work. After an error they learn it when the node next registers.
func (n *Node) SetReady(ctx context.Context, ready bool) error {
	n.announcing.Lock()
	defer n.announcing.Unlock()
	self := n.Self()
	self.Ready = ready
	n.self.Store(&self)
	revision, err := n.announce(ctx, n.memberEntry(n.session.Load()))
	if err != nil {
		return err
	}
	return n.reach(ctx, revision)
}

// reach waits until the roster shows a revision that put a member or a claim.
func (n *Node) reach(ctx context.Context, revision int64) error {
	ctx, cancel := n.bounded(ctx)
	defer cancel()
	return n.changed.Until(ctx, func() bool { return n.roster.Load().revision >= revision })
}

// Close leaves the cluster, which frees the node's claims at once, and waits for its handlers.
func (n *Node) Close() {
	n.cancel(errLeft)
	n.stopServing()
	n.tasks.Wait()
	if s := n.session.Load(); s != nil {
		n.abandon(s)
	}
	for _, mirror := range []*meta.Mirror{n.nodes, n.notes} {
		if mirror != nil {
			mirror.Close()
		}
	}
}
