package shard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// bubble runs a test in fake time. The process's build slots are swapped for ones that belong to the bubble.
func bubble(t *testing.T, test func(*testing.T)) {
	defer func(seal, large turn) { sealSlots, largeSlots = seal, large }(sealSlots, largeSlots)
	synctest.Test(t, func(t *testing.T) {
		sealSlots, largeSlots = newTurn(1), newTurn(1)
		test(t)
	})
}

func (r *rig) settle() {
	for r.Jobs() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
}

// Each writer rewrites its own sets of documents, a whole set at a time and with a rising number, while seals, merges
// and failures go on. Readers must see every set whole, and no older than was last acknowledged.
func TestWritersAndReaders(t *testing.T) {
	const writers, sets, rounds = 4, 24, 150
	r := newRig(t, false)
	set := func(i int, n int64) []doc { return docs(fmt.Sprint(i, "/"), 2+i%5*4, n) }
	want := model{}
	for i := range sets {
		r.write(set(i, 0)...)
		want = want.with(set(i, 0)...)
	}
	var steps atomic.Int64
	r.onStep(func(step string) error {
		if step != "log sync" && steps.Add(1)%53 == 0 {
			return errInjected
		}
		return nil
	})
	var acknowledged [sets]atomic.Int64
	var writing, reading sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(w), 0))
			for n := int64(1); n <= rounds; n++ {
				i := rng.IntN(sets/writers)*writers + w
				var err error
				if w == 0 {
					err = load(t, r.Shard, set(i, n))
				} else {
					_, err = r.Write(t.Context(), table(set(i, n)...))
				}
				if err == nil {
					acknowledged[i].Store(n)
				} else if !errors.Is(err, errInjected) && fault.KindOf(err) != fault.Unavailable {
					t.Error(err)
				}
			}
		})
	}
	var done atomic.Bool
	for reader := range 2 {
		reading.Go(func() {
			for i := reader; !done.Load() && !t.Failed(); i = (i + 1) % sets {
				least := acknowledged[i].Load()
				snap := r.Snapshot()
				got, err := contents(snap)
				snap.Release()
				ds := set(i, 0)
				if first, last := got[ds[0].id], got[ds[len(ds)-1].id]; err != nil || len(got) != len(want) || first != last || first < least {
					t.Errorf("%d of %d documents; set %d is at %d and %d, but %d was acknowledged; %v", len(got), len(want), i, first, last, least, err)
				}
			}
		})
	}
	writing.Wait()
	r.settle()
	done.Store(true)
	reading.Wait()
	for i := range sets {
		want = want.with(set(i, acknowledged[i].Load())...)
	}
	r.onStep(func(string) error { return nil })
	expect(t, r.Shard, want)
	check(t, r.restart())
	expect(t, r.Shard, want)
}

func TestRequestsShareASync(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, true)
		r.at("log sync", func() error { time.Sleep(time.Second); return nil })
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		var wg sync.WaitGroup
		for i, ctx := range []context.Context{impatient, t.Context(), t.Context(), t.Context(), impatient} {
			wg.Go(func() {
				// The first is past giving up; the last is still in the queue.
				if _, err := r.Write(ctx, table(doc{fmt.Sprint(i), 1}, doc{"shared", int64(i)})); (err != nil) != (i == 4) {
					t.Errorf("request %d: %v", i, err)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
		expect(t, r.Shard, model{"0": 1, "1": 1, "2": 1, "3": 1, "shared": 3})
		if r.log.Len() != 2 {
			t.Errorf("the log has %d entries, want 2", r.log.Len())
		}
	})
}

func TestWritersWaitForSealing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		outcome := make(chan error)
		r.at("bucket create", func() error { return <-outcome })
		for i := range tiny.frozen {
			r.write(docs(fmt.Sprint(i), tiny.tail.rows, 1)...)
		}
		result := make(chan error, 1)
		go func() {
			_, err := r.Write(t.Context(), table(doc{"late", 1}))
			result <- err
		}()
		if synctest.Wait(); len(result) > 0 {
			t.Fatalf("the writer did not wait: %v", <-result)
		}
		outcome <- errInjected
		if err := <-result; fault.KindOf(err) != fault.Unavailable {
			t.Errorf("while sealing fails, a write gives %v", err)
		}
		close(outcome)
		r.settle()
		r.write(doc{"late", 1})
	})
}

func TestIdleTailIsSealed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		r.write(docs("a", tiny.idleRows, 1)...)
		if time.Sleep(time.Hour); r.Jobs() != 0 || r.idle != nil || len(r.files("")) != 0 {
			t.Fatal("a very small tail caused work")
		}
		r.write(doc{"b", 1})
		if r.Jobs() != 1 {
			t.Errorf("%d jobs are due, want 1", r.Jobs())
		}
		if time.Sleep(tiny.idleTime + time.Second); r.Jobs() != 0 || len(r.files(segmentSuffix)) != 1 || r.log.Len() != 0 {
			t.Errorf("after a pause there are %d jobs, files %q and %d entries", r.Jobs(), r.files(""), r.log.Len())
		}
	})
}

func TestSpaceReturnsUnasked(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		ds := docs("a", 3*tiny.segment.rows, 1)
		check(t, load(t, r.Shard, ds[:120], ds[120:240], ds[240:]))
		if r.settle(); r.lastID.Load() != 3 {
			t.Errorf("full segments were rewritten: %q", r.files(""))
		}
		r.write(doc{"pin", 1}) // A tail this small is sealed only because it keeps the log from being trimmed.
		for i, d := range ds[:350] {
			_, err := r.Delete(t.Context(), []string{d.id})
			check(t, err)
			if i%50 == 0 {
				r.settle()
			}
		}
		r.settle()
		expect(t, r.Shard, model{"pin": 1}.with(ds[350:]...))
		rows := 0
		for _, p := range r.current.Load().Parts {
			rows += p.Table.Rows()
		}
		if rows > 22 || len(r.files(segmentSuffix)) != 2 || r.log.Len() >= 350 {
			t.Errorf("11 documents take %d rows, files %q and %d entries", rows, r.files(""), r.log.Len())
		}
	})
}

func TestCloseEndsALoad(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		largeSlots <- struct{}{}
		result := make(chan error)
		go func() { result <- load(t, r.Shard, docs("a", 100, 1)) }()
		synctest.Wait()
		r.close()
		if err := <-result; !errors.Is(err, errClosed) || len(r.files("")) != 0 {
			t.Errorf("got %v and files %q", err, r.files(""))
		}
	})
}
