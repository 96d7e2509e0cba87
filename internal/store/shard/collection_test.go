package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

type rigMember struct{ *rig }

func (m rigMember) Local() *Shard { return m.Shard }

func (m rigMember) Head(context.Context) (*Snapshot, error) { return m.Snapshot(), nil }

func (rigMember) Writes() bool { return true }

// A fleet is a collection on rigs, as its own node has it and as another does, whose links can fail.
type fleet struct {
	rigs         []*rig
	home, remote *Collection
	fail         atomic.Pointer[func() error] // Asked before each message is sent, and before each reply is passed on.
}

func newFleet(t *testing.T, shards int, rules Rules) *fleet {
	f := new(fleet)
	var members []Member
	for range shards {
		r := newRig(t, true)
		r.rules = rules
		check(t, r.restart())
		f.rigs, members = append(f.rigs, r), append(members, rigMember{r})
	}
	f.failWith(func() error { return nil })
	f.home = NewCollection(members, Peers{})
	f.remote = NewCollection(members, Peers{Call: func(ctx context.Context, shard int) (Link, error) {
		return &flaky{f.remote.callHere(ctx, shard), f}, nil
	}})
	return f
}

func (f *fleet) failWith(fail func() error) { f.fail.Store(&fail) }

// failAt lets so many steps pass, and then fails the given number of them.
func (f *fleet) failAt(step, steps int64, err error) {
	var n atomic.Int64
	f.failWith(func() error {
		if now := n.Add(1); now > step && now-step <= steps {
			return err
		}
		return nil
	})
}

type flaky struct {
	Link
	fleet *fleet
}

func (l *flaky) Send(message []byte) error {
	if err := (*l.fleet.fail.Load())(); err != nil {
		return err
	}
	return l.Link.Send(message)
}

func (l *flaky) Recv() ([]byte, error) {
	message, err := l.Link.Recv()
	if lost := (*l.fleet.fail.Load())(); lost != nil {
		return nil, lost
	}
	return message, err
}

func held(t *testing.T, c *Collection) model {
	t.Helper()
	snap := c.Local()
	defer snap.Release()
	m, err := contents(snap)
	check(t, err)
	for name, position := range c.Positions() {
		m["@"+name], _ = strconv.ParseInt(position, 10, 64)
	}
	maps.DeleteFunc(m, func(name string, _ int64) bool { return strings.HasPrefix(name, "@"+banPrefix) })
	return m
}

// randomWrite returns a write of some kind, which gives the same result on collections that hold the same.
func randomWrite(t *testing.T, rng *rand.Rand, n int64) func(*Collection) (Result, error) {
	ctx, plain := t.Context(), rng.IntN(2) == 0
	pick := func() doc { return doc{fmt.Sprint("k", rng.IntN(90)), n - int64(rng.IntN(4))} }
	pieces := make([]Piece, 1+rng.IntN(7))
	for i := range pieces {
		var ds []doc
		var changes []Change
		for range 1 + rng.IntN(14) {
			d, op := pick(), []Op{Put, Upsert, Insert, Replace, Delete, Patch, Put, Upsert}[rng.IntN(8)]
			switch ds = append(ds, d); {
			case op == Patch:
				changes = append(changes, patchChange(t, d.id, `[{"op":"INCREMENT","path":"/n","value":7}]`))
			case rng.IntN(60) == 0:
				changes = append(changes, d.change(Create))
			case op == Upsert && rng.IntN(3) == 0: // Its own fields are too few to make a document.
				moved := Change{Op: Update, ID: d.id, Doc: parsed(t, `{"_id":%q}`, d.id), Moved: true}
				changes = append(changes, Change{Op: Delete, ID: pick().id}, moved)
			default:
				changes = append(changes, d.change(op))
			}
		}
		if pieces[i].Changes = changes; plain || rng.IntN(3) == 0 {
			pieces[i] = Piece{Rows: table(ds...)}
		}
	}
	mark := Mark{Positions: map[string]string{"p": fmt.Sprint(n)}}
	atomically, settles := rng.IntN(4) == 0, rng.IntN(2) == 0
	fill := func(tx *Txn) error {
		if tx.Atomic, tx.Mark = atomically, mark; settles {
			tx.Settle = func(skips []Skip) error {
				tx.Positions = map[string]string{"p": fmt.Sprint(n), "skips": fmt.Sprint(len(skips))}
				return nil
			}
		}
		for _, p := range pieces {
			if err := tx.Add(p); err != nil {
				return err
			}
		}
		return nil
	}
	switch rng.IntN(16) {
	case 0:
		return func(c *Collection) (Result, error) { return c.Apply(ctx, Batch{truncate: true}) }
	case 1, 2, 3, 4:
		return func(c *Collection) (Result, error) { return c.Edit(ctx, fill) }
	case 5, 6, 7, 8, 9:
		return func(c *Collection) (Result, error) { return c.Transact(ctx, fill) }
	}
	b := Batch{Pieces: pieces[:min(len(pieces), 2)], Atomic: atomically}
	if settles && !atomically {
		b.Receipt = Receipt{Key: fmt.Sprint("key", n), Digest: "d"}
	}
	return func(c *Collection) (Result, error) {
		first, err := c.Apply(ctx, b)
		if err != nil || b.Receipt.Key == "" {
			return first, err
		}
		again, err := c.Apply(ctx, b)
		if fault.KindOf(err) == fault.Unavailable { // A move cannot be tried again by itself.
			return c.Apply(ctx, b)
		}
		return again, err
	}
}

func outcome(r Result, err error) string {
	if err != nil {
		return "failed"
	}
	return fmt.Sprint(r.Applied, r.Skips, r.Replayed)
}

// One shard is the model for several, and for one that is written elsewhere. Links break at random, and the writing
// node dies, after which every shard crashes too.
func TestShardsActAsOne(t *testing.T) {
	down := fault.New(fault.Unavailable, "the link broke")
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			rng, rules := rand.New(rand.NewPCG(seed, 1)), []Rules{{}, {}, {Version: "n"}}[seed%3]
			one, f := newFleet(t, 1, rules).home, newFleet(t, []int{3, 1, 3, 5}[seed%4], rules)
			for n := int64(10); n < 70; n++ {
				write, before := randomWrite(t, rng, n), held(t, one)
				dies := rng.IntN(4) == 0
				if f.failAt(rng.Int64N(24), 1+rng.Int64N(2), down); dies {
					f.failAt(rng.Int64N(20), 1<<30, errInjected)
				}
				got, err := write(f.remote)
				f.failWith(func() error { return nil })
				time.Sleep(time.Second) // Doubts are settled meanwhile.
				if synctest.Wait(); dies {
					for _, r := range f.rigs {
						check(t, r.restart())
					}
					check(t, f.home.Recover(t.Context()))
				}
				unsure := dies && err != nil || fault.KindOf(err) == fault.Unavailable
				if unsure && maps.Equal(held(t, f.home), before) {
					continue
				}
				want := outcome(write(one))
				if !unsure && outcome(got, err) != want || unsure && !dies {
					t.Fatalf("seed %d, write %d: got %s (%v), want %s", seed, n, outcome(got, err), err, want)
				}
				if got, want := held(t, f.home), held(t, one); !maps.Equal(got, want) {
					t.Fatalf("seed %d, write %d (%v): the shards hold\n%v\nwant\n%v", seed, n, err, got, want)
				}
				if n%8 == 0 {
					check(t, errors.Join(f.remote.Seal(t.Context()), f.remote.Merge(t.Context()), f.remote.tend(t.Context())))
				}
			}
			check(t, f.remote.Purge(t.Context()))
			for _, r := range f.rigs {
				if left := r.current.Load().intents; len(left) > 0 {
					t.Errorf("seed %d: %d intents outlast a purge", seed, len(left))
				}
			}
		})
	}
}

// Edits move a unit between documents, while other writes that span the shards come and go.
func TestEditsAcrossShardsLoseNothing(t *testing.T) {
	f, ctx := newFleet(t, 3, Rules{}), t.Context()
	_, err := f.remote.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(docs("k", 6, 700)...)}}})
	check(t, err)
	add := func(id string, n int) Change {
		return patchChange(t, id, `[{"op":"INCREMENT","path":"/n","value":%d}]`, 7*n)
	}
	var writers sync.WaitGroup
	for w := range 6 {
		writers.Go(func() {
			for i := range 30 {
				a, b := fmt.Sprint("k", (w+i)%6), fmt.Sprint("k", (w+i+1+i%5)%6)
				var err error
				if w < 2 {
					_, err = f.remote.Apply(ctx, Batch{Pieces: []Piece{{Changes: []Change{add(a, -1), add(b, 2)}}}, Atomic: w == 0})
				} else {
					_, err = f.remote.Edit(ctx, func(tx *Txn) error {
						now := held(t, f.home)
						return tx.Add(Piece{Rows: table(doc{a, now[a] - 7}, doc{b, now[b] + 14})})
					})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	var sum int64
	for _, n := range held(t, f.home) {
		sum += n
	}
	if want := int64(6*700 + 6*30*7); sum != want {
		t.Errorf("the documents add up to %d, want %d", sum, want)
	}
}

// An edit's links break at some step, while a patch for the last shard is waiting to get in ahead of the edit's share.
func TestNoWriteOvertakesAShareThatIsOwed(t *testing.T) {
	for step := range int64(16) {
		synctest.Test(t, func(t *testing.T) {
			f, ctx, all := newFleet(t, 2, Rules{}), t.Context(), docs("k", 8, 7)
			_, err := f.remote.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(all...)}}})
			check(t, err)
			last := all[slices.IndexFunc(all, func(d doc) bool { return f.remote.shardOf(d.id) == 1 })].id
			var patched sync.WaitGroup
			var steps atomic.Int64
			editor := NewCollection(f.remote.members, Peers{Call: f.remote.peers.Call})
			other := NewCollection(f.remote.members, Peers{Call: func(ctx context.Context, shard int) (Link, error) {
				return f.remote.callHere(ctx, shard), nil
			}})
			patch := Batch{Pieces: []Piece{{Changes: []Change{patchChange(t, last, `[{"op":"INCREMENT","path":"/n","value":70}]`)}}}}
			overtake := sync.OnceFunc(func() {
				patched.Go(func() {
					if _, err := other.Apply(ctx, patch); err != nil {
						t.Error(err)
					}
				})
				synctest.Wait()
			})
			f.failWith(func() error {
				if steps.Add(1)-1 != step {
					return nil
				}
				overtake()
				return fault.New(fault.Unavailable, "the link broke")
			})
			_, err = editor.Edit(ctx, func(tx *Txn) error {
				var next []doc
				for id, n := range held(t, f.home) {
					next = append(next, doc{id, n + 7})
				}
				return tx.Add(Piece{Rows: table(next...)})
			})
			check(t, err)
			overtake()
			patched.Wait()
			time.Sleep(time.Second)
			if got := held(t, f.home)[last]; got != 84 {
				t.Errorf("with a break at step %d the document has %d, want 84", step, got)
			}
		})
	}
}

// lapsing is a member whose lease is found to have run out once, after that is asked for.
type lapsing struct {
	Member
	lapsed atomic.Bool
}

func (m *lapsing) Writes() bool { return !m.lapsed.Swap(false) }

// The last shard's writer sleeps through a take-over, in the middle of an edit, and so misses a write.
func TestADeposedWriterVouchesForNoShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx, all := newFleet(t, 2, Rules{}), t.Context(), docs("k", 8, 7)
		sleeper := &lapsing{Member: f.remote.members[1]}
		f.remote.members = []Member{f.remote.members[0], sleeper}
		_, err := f.remote.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(all...)}}})
		check(t, err)
		last := all[slices.IndexFunc(all, func(d doc) bool { return f.remote.shardOf(d.id) == 1 })].id
		takeOver := sync.OnceFunc(func() {
			r := f.rigs[1]
			r.mu.Lock()
			r.watcher = nil
			r.mu.Unlock()
			r.write(doc{last, 77})
			sleeper.lapsed.Store(true)
		})
		_, err = f.remote.Edit(ctx, func(tx *Txn) error {
			var next []doc
			for id, n := range held(t, f.home) {
				next = append(next, doc{id, n + 7})
			}
			takeOver()
			return tx.Add(Piece{Rows: table(next...)})
		})
		check(t, err)
		if got := held(t, f.home)[last]; got != 84 {
			t.Errorf("the document has %d, want 84", got)
		}
	})
}

func TestALaterClaimOustsTheEarlier(t *testing.T) {
	f, ctx := newFleet(t, 3, Rules{}), t.Context()
	stale, release, err := f.remote.Claim(ctx, "source", "")
	check(t, err)
	release()
	fresh, release, err := f.remote.Claim(ctx, "source", "")
	check(t, err)
	defer release()
	for i, c := range []*Collection{fresh, stale} {
		l := c.NewLoad(ctx)
		err := l.Add(Piece{Rows: table(docs("k", 100, int64(i))...)}, func([]Skip) Mark { return Mark{Positions: map[string]string{"source": fmt.Sprint(i)}} })
		if _, failure := l.Finish(); (errors.Join(err, failure) != nil) != (c == stale) {
			t.Errorf("load %d: %v, %v", i, err, failure)
		}
	}
	if got, want := held(t, f.home), (model{"@source": 0}).with(docs("k", 100, 0)...); !maps.Equal(got, want) {
		t.Errorf("the shards hold %v, want %v", got, want)
	}
	check(t, f.home.Recover(ctx))
	for _, r := range f.rigs {
		if files, parts := r.files(segmentSuffix), r.current.Load().Parts; len(files) != 1 || len(parts) != 1 || !loose(parts[0].ID) {
			t.Errorf("a shard has the files %v for %d parts, want one loose segment", files, len(parts))
		}
	}
}

// The lead cannot drop its intent for a long time, in which the other shard takes many writes.
func TestAShardRemembersItsShareWhileTheIntentLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx, all := newFleet(t, 2, Rules{}), t.Context(), docs("k", 8, 7)
		last := all[slices.IndexFunc(all, func(d doc) bool { return f.home.shardOf(d.id) == 1 })]
		f.rigs[1].write(last)
		patch := Piece{Changes: []Change{patchChange(t, last.id, `[{"op":"INCREMENT","path":"/n","value":70}]`)}}
		_, err := f.home.Apply(ctx, Batch{Pieces: []Piece{patch}, Mark: Mark{Positions: map[string]string{"p": "1"}}})
		check(t, err)
		for range fewOnces + 10 {
			_, err := f.rigs[1].Apply(ctx, Batch{Mark: Mark{once: newOnce()}})
			check(t, err)
		}
		time.Sleep(2 * onceLife)
		forget := func() {
			census, err := f.home.forgetOnces(ctx, nil)
			check(t, err)
			_, err = f.home.forgetOnces(ctx, census)
			check(t, err)
			f.rigs[1].seal(doc{"other", 1})
		}
		forget()
		if kept := len(f.rigs[1].current.Load().onces); kept != fewOnces {
			t.Errorf("%d receipts are kept, want %d", kept, fewOnces)
		}
		check(t, errors.Join(f.rigs[0].restart(), f.rigs[1].restart(), f.home.Recover(ctx)))
		if got := held(t, f.home)[last.id]; got != 77 {
			t.Errorf("the document has %d, want 77", got)
		}
	})
}

// A transaction has built segments, and then stalls while the shards are swept.
func TestASweepNeverTakesPartOfAWrite(t *testing.T) {
	for _, stall := range []time.Duration{looseLife - time.Minute, looseLife + looseGrace + 2*sweepEvery} {
		synctest.Test(t, func(t *testing.T) {
			f, all := newFleet(t, 2, Rules{}), docs("k", 40, 1)
			files := func() int { return len(f.rigs[0].files(segmentSuffix)) + len(f.rigs[1].files(segmentSuffix)) }
			ctx, stop := context.WithCancel(t.Context())
			var tending sync.WaitGroup
			tender := f.remote
			if stall > looseLife { // It does not hear from the transaction's node.
				tender = NewCollection(f.remote.members, f.remote.peers)
			}
			tending.Go(func() { tender.Tend(ctx) })
			defer tending.Wait()
			defer stop()
			left := 0
			_, err := f.remote.Transact(ctx, func(tx *Txn) error {
				err := errors.Join(tx.Add(Piece{Rows: table(all[:20]...)}), tx.Add(Piece{Rows: table(all[20:]...)}))
				time.Sleep(stall)
				left = files()
				return err
			})
			want, wantLeft, wantErr := model{}.with(all...), 2, error(nil)
			if stall > looseLife {
				want, wantLeft, wantErr = model{}, 0, errTooSlow
			}
			if got := held(t, f.home); !errors.Is(err, wantErr) || left != wantLeft || !maps.Equal(got, want) {
				t.Errorf("after %v: %v, with %d files and %d documents", stall, err, left, len(got))
			}
		})
	}
}

// Data that was restored from a cluster has loose segments, which a crash after a merge can leave behind.
func TestOneShardIsSweptAtTheStart(t *testing.T) {
	f := newFleet(t, 1, Rules{})
	r := f.rigs[0]
	ctx, done := f.home.loosely(t.Context())
	defer done()
	built, err := r.buildSegment(ctx, largeSlots, []segment.Input{{Table: table(doc{"a", 1})}})
	check(t, err)
	r.letGo(built)
	check(t, errors.Join(r.restart(), f.home.Recover(t.Context())))
	if files := r.files(segmentSuffix); len(files) > 0 {
		t.Errorf("%v is left", files)
	}
}

// Whatever the bytes, a request is refused or survives another trip.
func FuzzRequest(f *testing.F) {
	h := share{ended: []string{"a"}, segments: []looseSegment{{looseBit, []uint32{1}, nil, []string{"x"}}}}
	h.Pieces = []Piece{{Rows: table(docs("k", 2, 1)...)}, {Changes: []Change{doc{"a", 1}.change(Upsert), {Op: Delete, ID: "b"}, {Op: Patch}}}}
	h.intents, h.places = []intent{{key: "k", owed: 2, shares: "s"}}, places{3, noPlace}
	f.Add(h.request(opApply))
	f.Fuzz(func(t *testing.T, message []byte) {
		o, first, err := decodeRequest(message)
		if err != nil {
			return
		}
		encoded := first.request(o)
		if _, second, err := decodeRequest(encoded); err != nil || len(second.Pieces) != len(first.Pieces) || !slices.Equal(second.ended, first.ended) {
			t.Fatalf("it does not decode again: %v", err)
		}
	})
}
