//go:build services

// Package faults runs clients against a cluster of real processes, on etcd and SeaweedFS, while parts of it fail.
package faults

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/basalt-db/basalt/test/internal/harness"
	"github.com/basalt-db/basalt/test/internal/service"
)

var (
	rounds = flag.Int("rounds", 1, "how many times each fault strikes")
	seed   = flag.Uint64("seed", 1, "decides the order of the faults")

	recovery = flag.Duration("recovery", time.Minute, "how soon service must be back; 10s on a machine with no other work")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A node is a process with its own links to etcd and the bucket, and from the other nodes.
type node struct {
	*harness.Server
	etcd, bucket, peers link
	held, refused       atomic.Int64 // Of its appends: those that met a cut link, and those that found their slot taken.
}

type trial struct {
	t           *testing.T
	store       store
	nodes       []*node
	aggregators []*node
	began       time.Time

	mu     sync.Mutex
	writes []write
	reads  []porcupine.Operation
	served [2]time.Duration // When the last write, and the last query, to succeed began.
}

// A write adds one to the document with its key, and to the total.
type write struct {
	key          string
	call, answer time.Duration // The answer is zero if there was none.
}

func TestClusterFaults(t *testing.T) {
	servers := harness.StartServices(t)
	x := &trial{t: t, store: store{t: t, host: strings.TrimPrefix(servers.S3, "http://")}}
	for _, roles := range []string{"tailer", "tailer", "leaf,aggregator", "leaf,aggregator"} {
		n, rpc := &node{}, fmt.Sprint("127.0.0.1:", service.Port(t))
		n.Server = servers.Start(roles, "--rpc", rpc, "--advertise", n.peers.relay(t, rpc),
			"--meta", "etcd://"+n.etcd.relay(t, servers.EtcdAddr), "--bucket", harness.BucketURL(x.store.endpoint(n), "data"))
		x.nodes = append(x.nodes, n)
	}
	x.aggregators, x.began = x.nodes[2:], time.Now()
	must(t, x.aggregators[0].Call(t.Context(), "POST", "/ws/commons/collections", map[string]any{
		"name": "counts", "merge_rules": map[string]string{"n": "add"},
	}, nil))

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for i, client := range []func(context.Context, *rand.Rand){x.write, x.write, x.write, x.read, x.read, x.maintain} {
		rng := rand.New(rand.NewPCG(*seed, uint64(i)))
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(rng.IntN(60)) * time.Millisecond) {
				client(ctx, rng)
			}
		})
	}
	x.awaitService()
	faults, rng := x.faults(), rand.New(rand.NewPCG(*seed, 99))
	for range *rounds {
		for _, i := range rng.Perm(len(faults)) {
			mend := faults[i].strike(x.store.writer.Load())
			took := x.awaitService()
			if t.Logf("%s: service is back after %.1f s", faults[i].name, took.Seconds()); took > *recovery {
				t.Errorf("that is over %v", *recovery)
			}
			mend()
			x.awaitService()
		}
	}
	stop()
	clients.Wait()
	x.check()
}

type mishap struct {
	name   string
	strike func(writer *node) (mend func())
}

func (x *trial) faults() []mishap {
	t := x.t
	wipe := func(n *node) func() {
		must(t, n.LoseDisk())
		return n.Restart
	}
	cut := func(l *link) func() {
		l.set(true)
		return func() { l.set(false) }
	}
	return []mishap{
		{"the writer is killed and loses its disk", wipe},
		{"a leaf is killed and loses its disk", func(*node) func() { return wipe(x.aggregators[1]) }},
		{"the writer is paused in the middle of an append", func(w *node) func() {
			held, refused := w.held.Load(), w.refused.Load()
			w.bucket.set(true)
			harness.Eventually(t, "an append is on its way", func() bool { return w.held.Load() > held })
			w.Signal(syscall.SIGSTOP)
			return func() {
				w.bucket.set(false)
				harness.Eventually(t, "the stale append is refused", func() bool { return w.refused.Load() > refused })
				w.Signal(syscall.SIGCONT)
			}
		}},
		{"the writer is cut from etcd", func(w *node) func() {
			mend := cut(&w.etcd)
			return func() { // It may write for as long as its lease lasts, so the outage is still to come.
				began := time.Now()
				harness.Eventually(t, "another tailer writes", func() bool { return x.store.writer.Load() != w })
				if x.awaitService(); time.Since(began) > *recovery {
					t.Errorf("the take-over took %v", time.Since(began))
				}
				mend()
			}
		}},
		{"the writer is cut from the bucket", func(w *node) func() { return cut(&w.bucket) }},
		{"the other nodes are cut from the writer", func(w *node) func() { return cut(&w.peers) }},
		{"the bucket loses replies to puts that succeeded", func(*node) func() {
			lost := x.store.lost.Load()
			x.store.puts.Store(0)
			x.store.lossy.Store(true)
			harness.Eventually(t, "replies are lost", func() bool { return x.store.lost.Load() >= lost+3 })
			return func() { x.store.lossy.Store(false) }
		}},
	}
}

// awaitService returns how long it is until a write and a query that began after the call have succeeded.
func (x *trial) awaitService() time.Duration {
	x.t.Helper()
	from := x.now()
	harness.Eventually(x.t, "service is back", func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		return min(x.served[0], x.served[1]) > from
	})
	return x.now() - from
}

func (x *trial) now() time.Duration { return time.Since(x.began) }

// write sends one write. Half have an idempotency key, and are repeated until they are acknowledged. The rest are sent
// once, so only Basalt's own retries could double them.
func (x *trial) write(ctx context.Context, rng *rand.Rand) {
	w, repeated := write{key: fmt.Sprint("k", rng.Uint64()), call: x.now()}, rng.IntN(2) == 0
	for again := true; again; again = repeated && ctx.Err() == nil {
		if x.post(x.aggregators[rng.IntN(2)], w.key, repeated) {
			w.answer = x.now()
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.writes = append(x.writes, w); w.answer > 0 {
		x.served[0] = max(x.served[0], w.call)
	}
}

func (x *trial) post(n *node, key string, idempotent bool) bool {
	body := fmt.Sprintf(`{"data": [{"_id": %q, "n": 1}, {"_id": "total", "n": 1}]}`, key)
	request, _ := http.NewRequestWithContext(x.t.Context(), "POST", n.URL+"/v1/orgs/self/ws/commons/collections/counts/docs", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"ApiKey " + harness.AdminKey}, "Content-Type": {"application/json"}}
	if idempotent {
		request.Header.Set("Idempotency-Key", key)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = reply.Body.Close() }()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusServiceUnavailable || strings.Contains(string(text), `"ERROR"`) {
		x.t.Errorf("a write got %s: %s", reply.Status, text)
	}
	return err == nil && reply.StatusCode == http.StatusOK
}

func query[Row any](ctx context.Context, n *node, sql string) (rows []Row, err error) {
	text, err := n.SQL(ctx, sql)
	if err != nil {
		return nil, err
	}
	return rows, json.Unmarshal([]byte(text), &rows)
}

func (x *trial) read(ctx context.Context, rng *rand.Rand) {
	call := x.now()
	rows, err := query[struct{ Total, Keys, Counted int64 }](ctx, x.aggregators[rng.IntN(2)], `SELECT
		SUM(n) FILTER (WHERE _id = 'total') AS total, COUNT(*) FILTER (WHERE _id <> 'total') AS keys,
		SUM(n) FILTER (WHERE _id <> 'total') AS counted FROM counts`)
	if err != nil {
		if text := err.Error(); strings.HasPrefix(text, "4") || strings.HasPrefix(text, "500") {
			x.t.Errorf("a query got %v", err)
		}
		return
	}
	if r := rows[0]; r.Total != r.Keys || r.Counted != r.Keys {
		x.t.Errorf("a query saw %+v", r)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.reads = append(x.reads, porcupine.Operation{Call: int64(call), Output: rows[0].Total, Return: int64(x.now())})
	x.served[1] = max(x.served[1], call)
}

// maintain keeps segments, manifests and trimming in play. A fault may interrupt it.
func (x *trial) maintain(ctx context.Context, _ *rand.Rand) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // The rest of it is waiting for old files to go.
	defer cancel()
	_, _ = x.aggregators[0].SQL(ctx, "VACUUM counts")
	<-ctx.Done()
}

// check restarts every node on an empty disk, and compares what they find with what the clients were told.
func (x *trial) check() {
	t := x.t
	for _, n := range x.nodes {
		must(t, n.LoseDisk())
	}
	last := x.aggregators[0]
	last.Restart()
	rows, err := query[struct {
		ID string
		N  int
	}](t.Context(), last, "SELECT _id AS id, n FROM counts")
	must(t, err)
	stored := map[string]int{}
	for _, r := range rows {
		stored[r.ID] = r.N
	}
	history, unanswered := x.reads, 0
	for _, w := range x.writes {
		switch n := stored[w.key]; {
		case n > 1, n == 0 && w.answer > 0:
			t.Errorf("the write %+v is stored %d times", w, n)
		case w.answer > 0:
			history = append(history, porcupine.Operation{Call: int64(w.call), Return: int64(w.answer)})
		case n == 1:
			history = append(history, porcupine.Operation{Call: int64(w.call), Return: math.MaxInt64})
			fallthrough
		default:
			unanswered++
		}
	}
	if applied := len(history) - len(x.reads); stored["total"] != applied {
		t.Errorf("the total is %d, of %d writes", stored["total"], applied)
	}
	counter := porcupine.Model{
		Init: func() any { return int64(0) },
		Step: func(state, _, read any) (bool, any) {
			if read == nil {
				return true, state.(int64) + 1
			}
			return read == state, state
		},
	}
	if result := porcupine.CheckOperationsTimeout(counter, history, time.Minute); result != porcupine.Ok {
		t.Errorf("whether the history is linearizable: %s", result)
	}
	t.Logf("%d queries and %d writes, of which %d were not acknowledged", len(x.reads), len(x.writes), unanswered)
}
