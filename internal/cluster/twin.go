package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// Etcd stands for the registry where a [Twin] takes the ID of a node.
const Etcd = "etcd"

// Twin is a cluster in one process, for tests. Its nodes run the real code, over links in memory and a [meta.Memory].
// The zero value is ready.
type Twin struct {
	TTL time.Duration // Zero is [DefaultTTL]. Shorter makes failures quicker, and on a busy machine causes some.

	memory  meta.Memory
	changed meta.Signal

	mu     sync.Mutex
	hosts  map[string]*host // The latest of each ID.
	cut    map[[2]string]bool
	paused map[string]bool
}

// host is one run of a node.
type host struct {
	twin     *Twin
	id       string
	listener *bufconn.Listener
	alive    context.Context
	kill     context.CancelFunc
}

// Join adds a node, whose Addr is its ID. An ID may join again once its node is killed or closed. The caller closes the
// node, and the store, which is that node's view of the shared one.
func (t *Twin) Join(ctx context.Context, self Member) (*Node, *meta.Shared, error) {
	h := &host{twin: t, id: self.ID, listener: bufconn.Listen(256 << 10)}
	h.alive, h.kill = context.WithCancel(context.Background())
	t.change(func() { t.hosts[h.id] = h })
	store, err := meta.OpenShared(ctx, h)
	if err != nil {
		return nil, nil, err
	}
	self.Addr = self.ID
	node, err := Join(ctx, Config{Self: self, Registry: h, Listener: h.listener, TTL: t.TTL, dial: h.dial})
	if err != nil {
		_ = store.Close() // It never fails.
		return nil, nil, err
	}
	return node, store, nil
}

func (t *Twin) change(fn func()) {
	defer t.changed.Raise()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosts == nil {
		t.hosts, t.cut, t.paused = map[string]*host{}, map[[2]string]bool{}, map[string]bool{}
	}
	fn()
}

func link(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

// Cut silences the link between two nodes, or between a node and [Etcd].
func (t *Twin) Cut(a, b string) { t.change(func() { t.cut[link(a, b)] = true }) }

// Pause silences every link of a node, or of [Etcd]. Its goroutines go on; [Twin.Gate] stops those that use a bucket.
func (t *Twin) Pause(id string) { t.change(func() { t.paused[id] = true }) }

// Resume undoes Pause.
func (t *Twin) Resume(id string) { t.change(func() { delete(t.paused, id) }) }

// Heal undoes every Cut and Pause.
func (t *Twin) Heal() { t.change(func() { clear(t.cut); clear(t.paused) }) }

// Kill breaks a node's links for good, as a crash does, so that closing it frees nothing before its lease runs out.
func (t *Twin) Kill(id string) { t.change(func() { t.hosts[id].kill(); delete(t.paused, id) }) }

// Gate returns a function that blocks while the present run of a node is paused, and fails once it is killed. It fits
// the Fail of the other twins.
func (t *Twin) Gate(id string) func(step string) error {
	h := t.host(id)
	return func(string) error { return h.pass(context.Background(), "") }
}

func (t *Twin) host(id string) *host {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hosts[id]
}

var errKilled = fault.New(fault.Unavailable, "the node was killed")

// pass waits until the link to another node is open.
func (h *host) pass(ctx context.Context, to string) error {
	t := h.twin
	err := t.changed.Until(ctx, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return h.alive.Err() != nil || !t.paused[h.id] && !t.paused[to] && !t.cut[link(h.id, to)]
	})
	if h.alive.Err() != nil {
		return errKilled
	}
	return err
}

func (h *host) dial(ctx context.Context, addr string) (net.Conn, error) {
	to := h.twin.host(addr)
	if to == nil || to.alive.Err() != nil || h.alive.Err() != nil {
		return nil, errKilled
	}
	conn, err := to.listener.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	// Two relays join the ends, so that a silent link holds bytes back while deadlines run.
	near, far := net.Pipe()
	open, cancel := context.WithCancel(h.alive)
	stop := context.AfterFunc(to.alive, cancel)
	context.AfterFunc(open, func() { _, _, _ = stop(), conn.Close(), far.Close() })
	relay := func(dst, src net.Conn) {
		defer cancel()
		for buffer := make([]byte, 32<<10); ; {
			n, err := src.Read(buffer)
			if err != nil || h.pass(open, addr) != nil || to.alive.Err() != nil {
				return
			}
			if _, err := dst.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go relay(conn, far)
	go relay(far, conn)
	return near, nil
}

// A host is its node's way to the registry.

func (h *host) Load(ctx context.Context, prefix string) ([]meta.Entry, int64, error) {
	if err := h.pass(ctx, Etcd); err != nil {
		return nil, 0, err
	}
	return h.twin.memory.Load(ctx, prefix)
}

func (h *host) Watch(ctx context.Context, prefix string, after int64, each func([]meta.Entry)) error {
	return h.twin.memory.Watch(ctx, prefix, after, func(changes []meta.Entry) {
		if h.pass(ctx, Etcd) == nil {
			each(changes)
		}
	})
}

func (h *host) Commit(ctx context.Context, guards []meta.Guard, changes ...meta.Entry) (int64, error) {
	if err := h.pass(ctx, Etcd); err != nil {
		return 0, err
	}
	return h.twin.memory.Commit(ctx, guards, changes...)
}

func (h *host) Grant(ctx context.Context, ttl time.Duration) (int64, error) {
	if err := h.pass(ctx, Etcd); err != nil {
		return 0, err
	}
	return h.twin.memory.Grant(ctx, ttl)
}

func (h *host) Renew(ctx context.Context, lease int64) (bool, error) {
	if err := h.pass(ctx, Etcd); err != nil {
		return false, err
	}
	return h.twin.memory.Renew(ctx, lease)
}

func (h *host) Revoke(ctx context.Context, lease int64) error {
	if err := h.pass(ctx, Etcd); err != nil {
		return err
	}
	return h.twin.memory.Revoke(ctx, lease)
}

func (h *host) Close() error { return nil }
