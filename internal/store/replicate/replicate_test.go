package replicate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/wal"
)

const (
	short = time.Second // A lease that a test waits out.
	long  = time.Hour   // One that outlasts the test.
)

var errCut = errors.New("the bucket cannot be reached")

func cut(context.Context, string, string, func() error) error { return errCut }

func (n *node) awaitOffset(offset uint64) {
	n.rig.t.Helper()
	eventually(n.rig.t, n.id+" has the entry", func() bool { return n.replicas[0].Local().Offset() >= offset })
}

func TestFollowersNeedNoBucketForEntries(t *testing.T) {
	r := newRig(t, long, "s")
	r.start("t", tailer)
	r.add("a")
	leaf := r.start("q", reader)
	_, writer := r.writer(0)
	eventually(t, "the writer feeds the leaf", func() bool { return leaf.replicas[0].confirmed.Load() > 0 })
	reads := leaf.reads.Load()
	r.add("b", "c")
	check(t, writer.Seal(t.Context()))
	r.add("d")
	if leaf.awaitOffset(writer.Offset()); leaf.reads.Load() != reads {
		t.Errorf("the leaf read the log %d times", leaf.reads.Load()-reads)
	}
	leaf.setMischief(cut)
	head := leaf.expect(4)

	for back, want := range []int64{4, 3, 3, 2, 1} {
		snap, err := leaf.replicas[0].SnapshotAt(t.Context(), head-uint64(back))
		check(t, err)
		if got, err := count(snap); got != want || err != nil {
			t.Errorf("%d entries back the count is %d, %v; want %d", back, got, err, want)
		}
		snap.Release()
	}
	if _, err := leaf.replicas[0].SnapshotAt(t.Context(), 1); fault.KindOf(err) != fault.Unavailable {
		t.Errorf("a snapshot from before the leaf started gave %v", err)
	}
	if err := add(t.Context(), leaf.replicas[0].Local(), "e"); fault.KindOf(err) != fault.Unavailable {
		t.Errorf("writing to a follower gave %v", err)
	}
}

// The lease never ends here, so only the bucket can have answered.
func TestQueriesOutliveTheirWriter(t *testing.T) {
	r := newRig(t, long, "s")
	r.start("t", tailer)
	leaf := r.start("q", reader)
	r.add("a")
	leaf.expect(1)
	r.twin.Cut("t", "q")
	r.add("b")
	leaf.expect(2)

	// The leaf's place in the log is trimmed away, and a segment comes and goes.
	_, writer := r.writer(0)
	for _, key := range []string{"c", "d"} {
		r.add(key)
		check(t, writer.Seal(t.Context()))
	}
	check(t, writer.Merge(t.Context()))
	r.twin.Pause("t")
	leaf.expect(4)
}

// An entry is in the bucket, and its writer has not heard so. Once one node has seen it, none may go without.
func TestNoQueryGoesBack(t *testing.T) {
	r := newRig(t, long, "s")
	writer, prober, asker := r.start("t", cluster.AllRoles), r.start("p", reader), r.start("q", reader)
	r.add("a")
	asker.expect(1)
	r.twin.Cut("t", "p")
	prober.expect(1) // From now on it goes straight to the bucket.
	stored, answer := make(chan struct{}), make(chan struct{})
	writer.setMischief(func(_ context.Context, verb, _ string, send func() error) error {
		err := send()
		if verb == "create" {
			close(stored)
			<-answer
		}
		return err
	})
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { r.add("b") })
	<-stored
	prober.expect(2)
	asker.expect(2)
	time.AfterFunc(slow, func() { close(answer) })
	writer.expect(2)
}

func TestFollowersOpenASegmentBeforeItsEntry(t *testing.T) {
	r := newRig(t, long, "s")
	writing, leaf := r.start("t", tailer), r.start("q", reader)
	r.add("a")
	eventually(t, "the writer feeds the leaf", func() bool { return leaf.replicas[0].link.Load() != nil && leaf.replicas[0].confirmed.Load() > 1 })
	_, writer := r.writer(0)
	commit := make(chan struct{})
	writing.setMischief(func(_ context.Context, verb, _ string, send func() error) error {
		if verb == "create" {
			<-commit
		}
		return send()
	})
	sealed := make(chan error)
	go func() { sealed <- writer.Seal(t.Context()) }()
	eventually(t, "both have the segment open", func() bool { return r.bucket.OpenFiles() == 2 })
	leaf.setMischief(cut)
	close(commit)
	check(t, <-sealed)
	if offset := leaf.expect(1); offset != writer.Offset() {
		t.Errorf("the leaf is at entry %d of %d", offset, writer.Offset())
	}
}

func TestAStaleWriterIsFenced(t *testing.T) {
	r := newRig(t, short, "s")
	r.start("t1", tailer)
	r.add("a")
	old, stale := r.writer(0)

	// It is building a segment and appending an entry when it stops.
	var stuck atomic.Int64
	wake := make(chan struct{})
	old.setMischief(func(_ context.Context, verb, _ string, send func() error) error {
		if verb != "get" {
			stuck.Add(1)
			<-wake
		}
		return send()
	})
	sealed, added := make(chan error), make(chan error)
	go func() { sealed <- stale.Seal(context.Background()) }()
	eventually(t, "it seals", func() bool { return stuck.Load() == 1 })
	go func() { added <- add(context.Background(), stale, "lost") }()
	eventually(t, "it appends", func() bool { return stuck.Load() == 2 })
	r.twin.Cut("t1", cluster.Etcd)

	next := r.start("t2", tailer)
	eventually(t, "t2 takes over", func() bool { n, _ := r.writing(0); return n == next })
	r.add("b", "c")
	_, writer := r.writer(0)
	check(t, writer.Seal(t.Context()))
	close(wake)
	if err := <-added; !errors.Is(err, wal.ErrBroken) {
		t.Errorf("the stale write gave %v", err)
	}
	if err := <-sealed; err == nil {
		t.Error("the stale seal succeeded")
	}
	r.twin.Heal()
	for _, n := range []*node{old, next, r.start("new", reader)} {
		n.expect(3)
	}

	// Whatever it stored and then forgot goes too.
	check(t, r.bucket.CreateNew(t.Context(), fmt.Sprintf("s/%020d.segment", uint64(1)<<32+99), nil))
	r.add("d")
	_, writer = r.writer(0)
	check(t, writer.Seal(t.Context()))
	check(t, writer.Merge(t.Context()))
	eventually(t, "one segment is left", func() bool { return len(r.files(".segment")) == 1 })
}

func TestATailerWithoutTheBucketStandsBack(t *testing.T) {
	r := newRig(t, short, "s")
	first := r.start("t1", tailer)
	r.add("a")
	second := r.start("t2", tailer)
	first.setMischief(cut)
	r.add("b")
	late := r.start("q", reader)
	if n, _ := r.writer(0); n != second {
		t.Errorf("%s is the writer", n.id)
	}
	late.expect(2)
	first.setMischief(nil)
	first.expect(2)
}

func TestATailerThatNoAggregatorReachesStandsBack(t *testing.T) {
	r := newRig(t, short, "s")
	r.start("t1", tailer)
	r.add("a")
	aggregator, second := r.start("q", reader), r.start("t2", tailer)
	r.twin.Cut("t1", "q")
	eventually(t, "t2 takes over", func() bool { n, _ := r.writing(0); return n == second })
	r.add("b")
	aggregator.expect(2)
}

func TestTailersShareOutShards(t *testing.T) {
	r := newRig(t, short, "a", "b", "c", "d", "e", "f")
	expect := func(want map[string]int) {
		t.Helper()
		eventually(t, fmt.Sprint("the tailers have ", want), func() bool {
			got := map[string]int{}
			for i := range r.shards {
				if n, _ := r.writing(i); n != nil {
					got[n.id]++
				}
			}
			return fmt.Sprint(got) == fmt.Sprint(want)
		})
	}
	r.start("q", reader)
	first := r.start("t1", tailer)
	expect(map[string]int{"t1": 6})
	second := r.start("t2", tailer)
	r.start("t3", tailer)
	expect(map[string]int{"t1": 2, "t2": 2, "t3": 2})
	r.kill(first)
	expect(map[string]int{"t2": 3, "t3": 3})
	second.close()
	expect(map[string]int{"t3": 6})
}

func TestFilesOutliveEverySnapshot(t *testing.T) {
	r := newRig(t, short, "s")
	r.start("t", tailer)
	aggregator := r.start("q", cluster.Aggregator)
	seal := func(key string) {
		r.add(key)
		_, writer := r.writer(0)
		check(t, writer.Seal(t.Context()))
	}
	seal("a")
	snap, err := aggregator.replicas[0].Snapshot(t.Context())
	check(t, err)
	held := r.files(".segment")[0]
	seal("b")
	_, writer := r.writer(0)
	check(t, writer.Merge(t.Context()))
	eventually(t, "the segment that nobody reads goes", func() bool { return len(r.files(".segment")) < 3 })
	if files := r.files(".segment"); !slices.Contains(files, held) {
		t.Errorf("%s is in use, and the bucket has %q", held, files)
	}
	snap.Release()
	check(t, writer.Purge(t.Context()))
	if files := r.files(".segment"); len(files) != 1 {
		t.Errorf("after a purge the bucket has %q", files)
	}
	aggregator.expect(2)

	for _, n := range r.all() {
		n.close()
	}
	check(t, aggregator.replicas[0].host.Purge(t.Context(), "s"))
	if files := r.files(""); len(files) != 0 {
		t.Errorf("a deleted shard leaves %q", files)
	}
}

func init() {
	index.Register(index.Kind{
		Name:  "plain",
		Build: func(*index.Build) (any, error) { return "header", nil },
		Open:  func(*index.File) (any, error) { return "reader", nil },
	})
}

func TestIndexesReachFollowers(t *testing.T) {
	r := newRig(t, short, "s")
	first := r.start("t1", tailer)
	r.add("a")
	_, writer := r.writer(0)
	check(t, writer.Seal(t.Context()))
	second, leaf := r.start("t2", tailer), r.start("q", reader)
	expect := func(defined ...index.Definition) {
		t.Helper()
		rules := counting()
		rules.Indexes = defined
		for _, n := range slices.Backward(r.all()) { // The leaf hears last.
			check(t, n.replicas[0].SetRules(t.Context(), rules))
		}
		eventually(t, "the leaf and the bucket have just those indexes", func() bool {
			snap := leaf.replicas[0].Local().Snapshot()
			defer snap.Release()
			return len(snap.Parts) == 1 && len(snap.Parts[0].Search().Indexes) == len(defined) && len(r.files(".index")) == len(defined)
		})
	}
	plain := index.Definition{Name: "i", Kind: "plain"}
	expect(plain)
	built := r.files(".index")
	first.close()
	if n, _ := r.writer(0); n != second {
		t.Fatalf("%s is the writer", n.id)
	}
	if expect(plain); !slices.Equal(r.files(".index"), built) {
		t.Errorf("the new writer has %q in place of %q", r.files(".index"), built)
	}
	expect()
	expect(plain)
}

func TestOneRoundServesManyCallers(t *testing.T) {
	var rs rounds
	var callers sync.WaitGroup
	entered, leave := make(chan struct{}), make(chan error)
	job := func() error { entered <- struct{}{}; return <-leave }
	callers.Go(func() { _ = rs.join(t.Context(), job) })
	<-entered
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for range 10 {
		_ = rs.join(gone, job)
	}
	second := rs.next
	leave <- nil
	<-entered
	leave <- errCut
	if <-second.done; !errors.Is(second.err, errCut) {
		t.Errorf("those who came during the first run got %v", second.err)
	}
	callers.Wait()
	eventually(t, "there is no third run", func() bool { rs.mu.Lock(); defer rs.mu.Unlock(); return !rs.running })
}
