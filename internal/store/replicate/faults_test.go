package replicate

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
)

var seeds = flag.Int("seeds", 2, "how many histories TestFaults runs")

// counter is the model: an operation with no output adds one, and any other reads the count.
var counter = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, _, output any) (bool, any) {
		if output == nil {
			return true, state.(int64) + 1
		}
		return output == state, state
	},
}

// A trial is clients that write and read one shard while nodes, links and the bucket fail.
type trial struct {
	*rig
	began time.Time

	recording     sync.Mutex
	history       []porcupine.Operation
	writes, reads int64
}

// The seed fixes the faults and their order. The scheduler decides the rest.
func TestFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			x := &trial{rig: newRig(t, 400*time.Millisecond, "s"), began: time.Now()}
			x.run(rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

var trialRoles = map[string]cluster.Role{"n0": tailer, "n1": cluster.AllRoles, "n2": reader, "n3": reader}

func (x *trial) run(rng *rand.Rand) {
	t := x.t
	for id, roles := range trialRoles {
		x.start(id, roles)
	}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer x.heal()
	defer stop()
	for i, client := range []func(context.Context, *rand.Rand){x.write, x.write, x.write, x.read, x.read, x.read, x.maintain} {
		own := rand.New(rand.NewPCG(rng.Uint64(), uint64(i)))
		clients.Go(func() {
			for pause(ctx, time.Duration(own.IntN(30))*time.Millisecond) {
				client(ctx, own)
			}
		})
	}
	faults := x.faults(rng)
	for _, i := range rng.Perm(len(faults)) {
		writer, _ := x.writer(0)
		t.Log(faults[i].name, "while", writer.id, "writes")
		faults[i].begin(writer)
		if faults[i].survived {
			time.Sleep(x.twin.TTL * 5 / 4)
			x.awaitService()
		} else {
			time.Sleep(x.twin.TTL * 3 / 2)
		}
		x.heal()
		x.awaitService()
	}
	stop()
	clients.Wait()

	x.recording.Lock() // A query that was given up on may still end.
	history := slices.Clone(x.history)
	x.recording.Unlock()
	if result := porcupine.CheckOperationsTimeout(counter, history, forever); result != porcupine.Ok {
		t.Errorf("whether %d operations are linearizable: %s", len(history), result)
	}
	for _, n := range x.all() {
		n.expect(x.writes)
		x.kill(n)
	}
	x.start("heir", reader).expect(x.writes)
	t.Logf("%d operations, of which %d are writes", len(history), x.writes)
}

type mishap struct {
	name     string
	survived bool // Service must come back while it lasts.
	begin    func(writer *node)
}

func (x *trial) faults(rng *rand.Rand) []mishap {
	restart := func(n *node) {
		x.kill(n)
		x.start(n.id, trialRoles[n.id])
	}
	leaf := func() *node { return x.all()[2+rng.IntN(2)] }
	return []mishap{
		{"the writer is killed and loses its disk", true, restart},
		{"the writer is paused", true, func(w *node) { x.twin.Pause(w.id) }},
		{"the writer is cut from etcd", true, func(w *node) { x.twin.Cut(w.id, cluster.Etcd) }},
		{"the writer is cut from a leaf", true, func(w *node) { x.twin.Cut(w.id, leaf().id) }},
		{"the writer is cut from the bucket", false, func(w *node) { w.setMischief(cut) }},
		{"a leaf is killed", true, func(*node) { restart(leaf()) }},
		{"a leaf is paused", false, func(*node) { x.twin.Pause(leaf().id) }},
		{"etcd is paused", false, func(*node) { x.twin.Pause(cluster.Etcd) }},
		{"the bucket is unreliable", true, func(*node) { x.unreliable(rng.Uint64()) }},
		{"the bucket is unreliable, and the writer cut from a leaf and then paused", true, func(w *node) {
			x.unreliable(rng.Uint64())
			x.twin.Cut(w.id, leaf().id)
			time.Sleep(x.twin.TTL)
			x.twin.Pause(w.id)
		}},
	}
}

// unreliable has requests fail, time out after succeeding, arrive twice, and arrive after their sender gave up.
func (x *trial) unreliable(seed uint64) {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(seed, 0))
	for _, n := range x.all() {
		n.setMischief(func(_ context.Context, verb, _ string, send func() error) error {
			mu.Lock()
			roll, delay := rng.IntN(20), time.Duration(rng.Int64N(int64(2*doubt)))
			mu.Unlock()
			switch {
			case roll == 0:
				return errCut
			case roll <= 3 && verb != "get":
				_ = send()
				time.Sleep(delay)
				return context.DeadlineExceeded
			case roll == 4 && verb == "create":
				_ = send()
			case roll == 5 && verb == "create":
				time.AfterFunc(4*delay, func() { _ = send() })
				return context.DeadlineExceeded
			}
			return send()
		})
	}
}

func (x *trial) heal() {
	x.twin.Heal()
	for _, n := range x.all() {
		n.setMischief(nil)
	}
}

func (x *trial) done() (writes, reads int64) {
	x.recording.Lock()
	defer x.recording.Unlock()
	return x.writes, x.reads
}

func (x *trial) awaitService() {
	x.t.Helper()
	writes, reads := x.done()
	eventually(x.t, "service is back", func() bool { w, r := x.done(); return w > writes+1 && r > reads+1 })
}

func (x *trial) record(call time.Duration, output any) {
	x.recording.Lock()
	defer x.recording.Unlock()
	x.history = append(x.history, porcupine.Operation{Call: int64(call), Output: output, Return: int64(time.Since(x.began))})
	if output == nil {
		x.writes++
	} else {
		x.reads++
	}
}

// try runs fn on a client's behalf, and gives up on it as the client of a paused node would. fn goes on.
func (x *trial) try(fn func() error) bool {
	outcome := make(chan error, 1)
	x.ended.Go(func() { outcome <- fn() })
	select {
	case err := <-outcome:
		return err == nil
	case <-time.After(x.twin.TTL):
		return false
	}
}

// write sends one addition until it is acknowledged.
func (x *trial) write(_ context.Context, rng *rand.Rand) {
	key, call := fmt.Sprint(rng.Uint64()), time.Since(x.began)
	for end := time.Now().Add(forever); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if _, s := x.writing(0); s != nil && x.try(func() error { return add(context.Background(), s, key) }) {
			x.record(call, nil)
			return
		}
	}
	x.t.Error("a write was never acknowledged")
}

// read counts on any node, and again on a leaf at the same offset.
func (x *trial) read(ctx context.Context, rng *rand.Rand) {
	nodes, call := x.all(), time.Since(x.began)
	first, leaf := nodes[rng.IntN(len(nodes))], nodes[1+rng.IntN(len(nodes)-1)]
	counted := func(snap *shard.Snapshot, err error) (int64, bool) {
		if err != nil {
			if ctx.Err() == nil && fault.KindOf(err) != fault.Unavailable {
				x.t.Errorf("a query failed with %v", err)
			}
			return 0, false
		}
		defer snap.Release()
		n, err := count(snap)
		if err != nil {
			x.t.Error(err)
		}
		return n, true
	}
	x.try(func() error {
		snap, err := first.replicas[0].Snapshot(ctx)
		if n, ok := counted(snap, err); ok && ctx.Err() == nil {
			x.record(call, n)
			if again, ok := counted(leaf.replicas[0].SnapshotAt(ctx, snap.Offset)); ok && again != n {
				x.t.Errorf("at entry %d, %s counts %d and %s %d", snap.Offset, first.id, n, leaf.id, again)
			}
		}
		return nil
	})
}

// maintain keeps segments, manifests and trimming in play.
func (x *trial) maintain(ctx context.Context, rng *rand.Rand) {
	if _, s := x.writing(0); s != nil && rng.IntN(10) == 0 {
		x.try(func() error { return s.Seal(ctx) })
	}
}
