package shard

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
)

func (r *rig) do(changes ...Change) Result {
	r.t.Helper()
	result, err := r.Apply(r.t.Context(), Batch{Pieces: []Piece{{Changes: changes}}})
	check(r.t, err)
	return result
}

func (r *rig) rows() (n int) {
	for _, p := range r.current.Load().Parts {
		n += p.Table.Rows()
	}
	return n
}

func TestExpiryIsExactAndThenFreesSpace(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r, now := newRig(t, false), time.Now().Unix()
		check(t, r.SetRules(t.Context(), Rules{Retention: time.Hour}))
		r.seal(doc{"sealed", now})
		r.write(doc{"fresh", now}, doc{"later", now + 100})
		time.Sleep(time.Hour - time.Microsecond)
		expect(t, r.Shard, model{"sealed": now, "fresh": now, "later": now + 100})
		time.Sleep(time.Microsecond)
		expect(t, r.Shard, model{"later": now + 100})
		if r.do(doc{"sealed", now + 50}.change(Update)).Applied != 0 {
			t.Error("an expired document was updated")
		}
		check(t, r.SetRules(t.Context(), Rules{Retention: 2 * time.Hour, EraseWithin: time.Hour}))
		expect(t, r.Shard, model{"later": now + 100})
		time.Sleep(2*time.Hour + 100*time.Second)
		if r.settle(); r.rows() != 0 || r.log.Len() != 0 || r.alarmAt != never {
			t.Errorf("%d rows and %d entries are left, and an alarm at %d", r.rows(), r.log.Len(), r.alarmAt)
		}
	})
}

func TestTombstonesLastTheirTime(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		r.rules = Rules{Version: "n", Tombstones: time.Hour}
		check(t, r.restart())
		r.do(doc{"a", 3}.change(Delete))
		check(t, r.Purge(t.Context()))
		time.Sleep(time.Hour - time.Second)
		check(t, r.restart())
		r.write(doc{"a", 2})
		expect(t, r.Shard, model{"-a": 3})
		time.Sleep(time.Minute)
		r.settle()
		expect(t, r.Shard, model{})
		r.write(doc{"a", 2})
		expect(t, r.Shard, model{"a": 2})
	})
}

func TestDeadRowsAreErasedInTimeAcrossRestarts(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		r.seal(docs("sealed", 10, 1)...)
		r.write(docs("fresh", 3, 1)...)
		r.do(doc{"sealed0", 0}.change(Delete), doc{"fresh0", 0}.change(Delete))
		for range 7 {
			check(t, r.restart())
			time.Sleep(DefaultEraseWithin / 7)
		}
		if r.rows() != 11 || r.log.Len() != 0 {
			t.Errorf("11 documents take %d rows and %d entries", r.rows(), r.log.Len())
		}
	})
}

func TestPurgeLeavesNoBytes(t *testing.T) {
	dir := t.TempDir()
	s := openLocal(t, dir)
	holders := func(secret string) (n int) {
		check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) { // Folders read as nothing.
				n++
			}
			return err
		}))
		return n
	}
	_, err := s.Write(t.Context(), table(doc{"top-secret", 1}, doc{"other", 1}))
	check(t, err)
	if holders("top-secret") == 0 {
		t.Fatal("the search finds nothing even before the delete")
	}
	_, err = s.Delete(t.Context(), []string{"top-secret"})
	check(t, err)
	// Rows that arrive during the purge keep their part of the log, which must not be the part with the secret.
	check(t, s.freeze(t.Context(), func(parts) bool { return true }))
	_, err = s.Write(t.Context(), table(doc{"newer", 1}))
	check(t, errors.Join(err, s.sealer.takeStep(t.Context()), s.checkpointer.takeStep(t.Context())))
	if n := holders("top-secret"); n != 0 {
		t.Errorf("%d files have the secret once its tail is sealed", n)
	}
	_, err = s.Delete(t.Context(), []string{"newer"})
	if check(t, errors.Join(err, s.Purge(t.Context()))); holders("newer") != 0 {
		t.Error("a purged id is still on disk")
	}
	expect(t, s, model{"other": 1})
}

func TestReceiptsAreBounded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, true)
		send := func(key, digest string) (Result, error) {
			return r.Apply(t.Context(), Batch{Mark: Mark{Receipt: Receipt{Key: key, Digest: digest}}})
		}
		for i := range tiny.receipts.rows + 1 {
			_, err := send(fmt.Sprint(i), "d")
			check(t, err)
		}
		r.seal(doc{"a", 1})
		check(t, r.restart())
		if _, err := send("1", "other"); fault.KindOf(err) != fault.Invalid {
			t.Errorf("a reused key gave %v", err)
		}
		_, oldest := r.Receipt("0")
		_, next := r.Receipt("1")
		time.Sleep(ReceiptLife)
		if late, _ := send("1", "d"); oldest || !next || late.Replayed {
			t.Errorf("kept: the oldest %t, the next %t, the next a day later %t", oldest, next, late.Replayed)
		}
	})
}

func TestWritersAreToldToRetry(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := newRig(t, false)
		_, err := r.Edit(t.Context(), func(tx *Txn) error {
			check(t, tx.own())
			_, err := r.Write(t.Context(), table(doc{"a", 1}))
			return err
		})
		if fault.KindOf(err) != fault.Throttled {
			t.Errorf("a write that was held back gave %v", err)
		}
		r.write(doc{"b", 1})
		expect(t, r.Shard, model{"b": 1})
	})
}

func TestMemoryIsLeasedAndReturned(t *testing.T) {
	r, budget := newRig(t, true), memory.New(2<<10)
	s, err := open(t.Context(), Options{Log: r.log, Bucket: r.bucket, Memory: budget, Manual: true}, tiny)
	check(t, err)
	check(t, load(t, s, docs("a", 50, 1), docs("b", 50, 1), docs("c", 3, 1)))
	_, err = s.Write(t.Context(), table(doc{"fresh", 1}))
	check(t, err)
	used := budget.Used()
	if check(t, s.Close()); used == 0 || budget.Used() != 0 {
		t.Errorf("%d bytes were leased with a tail, and %d at the end", used, budget.Used())
	}
}

// Writes, patches, deletes, edits and reads race with seals and merges.
func TestHistoriesAreLinearizable(t *testing.T) {
	type call struct {
		op  Op // Store stands for an edit that doubles, and Insert for a read.
		doc doc
	}
	r := newRig(t, false)
	read := func(id string) int64 {
		snap := r.Snapshot()
		defer snap.Release()
		m, err := contents(snap)
		if err != nil {
			t.Error(err)
		}
		return m[id]
	}
	// perform returns what was read, or how many changes were applied.
	perform := func(c call) (int64, error) {
		change := c.doc.change(c.op)
		switch change.Patch = addSeven; c.op {
		case Insert:
			return read(c.doc.id), nil
		case Store:
			result, err := r.Edit(t.Context(), func(tx *Txn) error {
				return tx.Add(Piece{Changes: []Change{doc{c.doc.id, 2*read(c.doc.id)%1001 + 1}.change(Store)}})
			})
			return int64(result.Applied), err
		}
		result, err := r.Apply(t.Context(), Batch{Pieces: []Piece{{Changes: []Change{change}}}})
		return int64(result.Applied), err
	}
	var clock atomic.Int64
	var clients sync.WaitGroup
	const perClient = 300
	history := make([]porcupine.Operation, 4*perClient)
	for client := range 4 {
		clients.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(client), 0))
			for i := range perClient {
				c := call{[]Op{Put, Patch, Delete, Store, Insert, Insert}[rng.IntN(6)], doc{fmt.Sprint(rng.IntN(2)), 1 + rng.Int64N(1000)}}
				start := clock.Add(1)
				out, err := perform(c)
				if err != nil {
					t.Error(err)
				}
				history[client*perClient+i] = porcupine.Operation{ClientId: client, Input: c, Call: start, Output: out, Return: clock.Add(1)}
			}
		})
	}
	clients.Wait()
	registers := porcupine.Model{
		Init: func() any { return [2]int64{} }, // Zero is absent.
		Step: func(state, input, output any) (bool, any) {
			c, next, want := input.(call), state.([2]int64), int64(1)
			switch n := &next[c.doc.id[0]-'0']; c.op {
			case Insert:
				want = *n
			case Put:
				*n = c.doc.n
			case Store:
				*n = 2**n%1001 + 1
			case Delete:
				want, *n = min(*n, 1), 0
			case Patch:
				want = min(*n, 1)
				*n += 7 * want
			}
			return output == want, next
		},
	}
	if !porcupine.CheckOperations(registers, history) {
		t.Error("no order of the operations explains their results")
	}
}

func TestLargeEditEndsBesideABusyWriter(t *testing.T) {
	r := newRig(t, false)
	all := docs("k", 100, 7)
	r.write(all...)
	bump := Change{Op: Patch, ID: "k0", Patch: addSeven}
	calls := 0
	_, err := r.Edit(t.Context(), func(tx *Txn) error {
		snap := r.Snapshot()
		defer snap.Release()
		m, err := contents(snap)
		if calls++; calls == 1 {
			r.do(bump)
		}
		for id, n := range m {
			err = errors.Join(err, tx.Add(Piece{Changes: []Change{doc{id, 2 * n}.change(Set)}}))
		}
		return err
	})
	if check(t, err); calls != 2 {
		t.Errorf("the edit ran %d times", calls)
	}
	expect(t, r.Shard, model{}.with(docs("k", 100, 14)...).with(doc{"k0", 28}))
}
