package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/store/segment"
)

// idOn returns an id that belongs to a shard.
func (f *fleet) idOn(shard int) string {
	for i := 0; ; i++ {
		if id := fmt.Sprint("k", i); f.home.shardOf(id) == shard {
			return id
		}
	}
}

// ledBy returns a batch that a given shard commits.
func (f *fleet) ledBy(shard int, p Piece) Batch {
	for i := 0; ; i++ {
		if key := fmt.Sprintf("%x-%d", newOnce(), i); f.home.shardOf(key) == shard {
			return Batch{Pieces: []Piece{p}, Mark: Mark{Receipt: Receipt{Key: key}}}
		}
	}
}

func (f *fleet) addToAll(t *testing.T, c *Collection, n int64) error {
	_, err := c.Edit(t.Context(), func(tx *Txn) error {
		var next []doc
		for id, was := range held(t, f.home) {
			next = append(next, doc{id, was + n})
		}
		return tx.Add(Piece{Rows: table(next...)})
	})
	return err
}

// An edit has committed in its lead when the last shard's disk fails, while another write waits for that shard.
func TestNoWriteOvertakesAShareThatTheDiskRefused(t *testing.T) {
	for _, waiting := range []string{"edit", "patch", "share"} {
		for variant := range 4 {
			synctest.Test(t, func(t *testing.T) {
				f, ctx := newFleet(t, 2, Rules{}), t.Context()
				c, last := []*Collection{f.home, f.remote}[variant%2], f.idOn(1)
				_, err := c.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(doc{f.idOn(0), 7}, doc{last, 7})}}})
				check(t, err)
				patch := Piece{Changes: []Change{patchChange(t, last, `[{"op":"INCREMENT","path":"/n","value":70}]`)}}
				overtake := func() (err error) {
					if waiting == "edit" {
						return f.addToAll(t, c, 70)
					}
					_, err = c.Apply(ctx, f.ledBy(map[string]int{"patch": 1, "share": 0}[waiting], patch))
					return err
				}
				var other sync.WaitGroup
				var appends atomic.Int64
				var refusal error
				f.rigs[1].at("log append", func() error {
					if appends.Load() == 0 {
						other.Go(func() { refusal = overtake() })
						synctest.Wait()
					}
					return map[bool]error{true: errInjected}[appends.Add(1) <= int64(1+variant/2)]
				})
				_ = f.addToAll(t, c, 7) // It is committed, whatever it says.
				other.Wait()
				check(t, c.CatchUp(ctx))
				time.Sleep(time.Second)
				if got := held(t, f.home)[last]; got != 84 && (refusal == nil || got != 14) {
					t.Errorf("%s, variant %d: the document has %d (%v), want 84", waiting, variant, got, refusal)
				}
			})
		}
	}
}

// The lead's sync fails, so that only a restart can tell that the edit is in. Nothing may be written under it meanwhile.
func TestNoWriteOvertakesAShareThatARestartMayFind(t *testing.T) {
	f, ctx := newFleet(t, 2, Rules{}), t.Context()
	last := f.idOn(1)
	_, err := f.home.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(doc{f.idOn(0), 7}, doc{last, 7})}}})
	check(t, err)
	f.rigs[0].at("log sync", func() error { return errInjected })
	if f.addToAll(t, f.home, 7) == nil {
		t.Fatal("the edit succeeded")
	}
	want := int64(14)
	if _, err := f.home.Apply(ctx, Batch{Pieces: []Piece{{Changes: []Change{patchChange(t, last, `[{"op":"INCREMENT","path":"/n","value":70}]`)}}}}); err == nil {
		want += 70
	}
	lead := f.rigs[0]
	lead.onStep(func(string) error { return nil })
	lead.close()
	lead.log = lead.log.Crash(true)
	check(t, errors.Join(lead.open(), f.home.Recover(ctx)))
	if got := held(t, f.home)[last]; got != want {
		t.Errorf("the document has %d, want %d", got, want)
	}
}

// Writes that were committed while a shard's disk was failing come before those that follow, whoever led them.
func TestOwedSharesKeepTheirOrder(t *testing.T) {
	for variant := range 4 {
		synctest.Test(t, func(t *testing.T) {
			f, ctx := newFleet(t, 3, Rules{}), t.Context()
			c, id := []*Collection{f.home, f.remote}[variant%2], f.idOn(0)
			f.rigs[0].at("log append", func() error { return errInjected })
			for n, lead := range []int{2, 1} {
				if _, err := c.Apply(ctx, f.ledBy(lead, Piece{Rows: table(doc{id, int64(n)})})); err == nil {
					t.Fatal("the write succeeded")
				}
				time.Sleep(time.Second)
			}
			want := int64(len(f.rigs[1].current.Load().intents)) // The second may have been refused whole.
			f.rigs[0].onStep(func(string) error { return nil })
			if variant >= 2 {
				want = 9
				_, err := c.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(doc{id, want})}}})
				check(t, err)
			}
			check(t, c.CatchUp(ctx))
			time.Sleep(time.Second)
			if got := held(t, f.home); !maps.Equal(got, model{id: want}) {
				t.Errorf("variant %d: the shards hold %v, want %d", variant, got, want)
			}
		})
	}
}

// meddled is a member that calls a function whenever it is looked at.
type meddled struct {
	Member
	meddle func()
}

func (m meddled) Local() *Shard {
	m.meddle()
	return m.Member.Local()
}

// restored returns what a collection holds once it has been started on exports, which it releases.
func restored(t *testing.T, exports []*Export) model {
	f, ctx := newFleet(t, len(exports), Rules{}), t.Context()
	for i, x := range exports {
		r := f.rigs[i]
		check(t, x.Files(ctx, func(name string, file segment.File) error {
			return r.bucket.Create(ctx, name, func(w io.Writer) error {
				_, err := w.Write(file.Bytes())
				return err
			})
		}))
		x.Release()
		for range x.Offset {
			_, err := r.log.Append(ctx, nil)
			check(t, err)
		}
		check(t, errors.Join(r.log.Trim(ctx, x.Offset+1), r.restart()))
	}
	check(t, f.home.Recover(ctx))
	return held(t, f.home)
}

// Three writes happen at each step of an export in turn. It has all of them, in their order, or none.
func TestAnExportIsOfOneMoment(t *testing.T) {
	for step, reached := 0, true; reached; step++ {
		f, ctx, steps := newFleet(t, 3, Rules{}), t.Context(), 0
		id := f.idOn(0)
		f.rigs[0].write(doc{id, 7})
		meddle := func() {
			if steps++; steps != step+1 {
				return
			}
			f.rigs[0].write(doc{"alone", 1})
			for n, lead := range []int{2, 1} {
				_, err := f.home.Apply(ctx, f.ledBy(lead, Piece{Rows: table(doc{id, int64(n)})}))
				check(t, err)
			}
		}
		members := slices.Clone(f.home.members)
		for i := range members {
			members[i] = meddled{members[i], meddle}
		}
		exports, err := NewCollection(members, Peers{}).Export(ctx)
		check(t, err)
		reached = steps > step
		if got := restored(t, exports); !maps.Equal(got, model{id: 7}) && !maps.Equal(got, model{id: 1, "alone": 1}) {
			t.Errorf("with writes at step %d the export has %v", step, got)
		}
	}
}

// Every write sets the documents of all shards alike, and one is always under way when an export looks.
func TestAnExportEndsUnderSteadyWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 3, Rules{})
		ctx, stop := context.WithCancel(t.Context())
		for _, r := range f.rigs {
			r.at("log append", func() error { time.Sleep(time.Millisecond); return nil })
		}
		var writers sync.WaitGroup
		for w := range 4 {
			writers.Go(func() {
				for n := int64(0); ctx.Err() == nil; n++ {
					_, _ = f.remote.Apply(ctx, Batch{Pieces: []Piece{{Rows: table(docs(fmt.Sprint("w", w, "-"), 8, n)...)}}}) // It fails at the end.
				}
			})
		}
		time.Sleep(50 * time.Millisecond)
		exports, err := f.remote.Export(ctx)
		stop()
		writers.Wait()
		check(t, err)
		got := restored(t, exports)
		for id, n := range got {
			if len(got) != 32 || n != got[id[:3]+"0"] {
				t.Fatalf("the export has part of a write: %v", got)
			}
		}
		time.Sleep(time.Second)
	})
}

// A purge leaves the segments of a write that its node vouches for. Those of another go, and that write then fails whole.
func TestAPurgeTakesUncommittedSegments(t *testing.T) {
	for _, vouched := range []bool{true, false} {
		for _, shards := range []int{1, 2} {
			synctest.Test(t, func(t *testing.T) {
				f, all, ctx := newFleet(t, shards, Rules{}), docs("k", 40, 1), t.Context()
				purger := map[bool]*Collection{true: f.remote, false: NewCollection(f.remote.members, f.remote.peers)}[vouched]
				left := 0
				_, err := f.remote.Transact(ctx, func(tx *Txn) error {
					err := errors.Join(tx.Add(Piece{Rows: table(all[:20]...)}), tx.Add(Piece{Rows: table(all[20:]...)}), purger.Purge(ctx))
					for _, r := range f.rigs {
						left += len(r.files(segmentSuffix))
					}
					tx.Positions = map[string]string{"p": "1"}
					return err
				})
				want, wantLeft := model{"@p": 1}.with(all...), shards
				if !vouched {
					want, wantLeft = model{}, 0
				}
				if got := held(t, f.home); (err == nil) != vouched || left != wantLeft || !maps.Equal(got, want) {
					t.Errorf("vouched for: %v. Got %v, with %d files and %d documents", vouched, err, left, len(got))
				}
			})
		}
	}
}

// The lead has no segment of its own to miss, so only the sweep's note tells it that the write cannot be finished.
func TestASweptWriteCannotCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFleet(t, 2, Rules{}), t.Context()
		all := slices.DeleteFunc(docs("k", 200, 1), func(d doc) bool { return f.home.shardOf(d.id) == 0 })
		_, err := f.remote.Transact(ctx, func(tx *Txn) error {
			tx.Positions = map[string]string{"p": "1"}
			return errors.Join(tx.Add(Piece{Rows: table(all[:20]...)}), tx.Add(Piece{Rows: table(all[20:40]...)}), f.home.Purge(ctx))
		})
		if got := held(t, f.home); err == nil || len(got) > 0 {
			t.Errorf("got %v, and the shards hold %v", err, got)
		}
	})
}

// A crash comes between a manifest and the trim that it allows.
func TestOpeningFinishesATrim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, true)
		r.write(doc{"a", 1})
		r.at("log trim", func() error { return errInjected })
		if errors.Join(r.Seal(t.Context()), r.checkpointer.takeStep(t.Context())) == nil {
			t.Fatal("the log was trimmed")
		}
		r.onStep(func(string) error { return nil })
		r.manual = false
		check(t, r.restart())
		if synctest.Wait(); r.log.Len() > 0 {
			t.Errorf("the log still has %d entries", r.log.Len())
		}
	})
}
