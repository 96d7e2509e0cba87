package shard

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/wal"
)

var (
	errInjected = errors.New("injected failure")
	quiet       = slog.New(slog.DiscardHandler)
	tiny        = limits{
		segment: amount{120, 1 << 30}, tail: amount{16, 1 << 20}, idleRows: 4, idleTime: 2 * time.Second,
		frozen: 2, small: 64, patience: time.Minute, stage: amount{24, 1 << 20}, receipts: amount{8, 1 << 20},
		logBytes: 4 << 10, ahead: 2 << 10, retry: time.Millisecond,
	}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A doc has an id, and a number under a name that depends on it.
type doc struct {
	id string
	n  int64
}

func fieldOf(n int64) string { return fmt.Sprint("f", n%7) }

func docs(prefix string, count int, n int64) []doc {
	ds := make([]doc, count)
	for i := range ds {
		ds[i] = doc{fmt.Sprint(prefix, i), n}
	}
	return ds
}

// value returns the document. Its event time is n seconds.
func (d doc) value() value.Value {
	return value.NewObject([]value.Member{
		{Key: "_id", Value: value.NewString(d.id)},
		{Key: "_event_time", Value: value.NewWord(value.Timestamp, d.n*value.MicrosPerSecond)},
		{Key: "n", Value: value.NewInt(d.n)},
		{Key: fieldOf(d.n), Value: value.NewBool(true)},
	})
}

func (d doc) change(op Op) Change { return Change{Op: op, ID: d.id, Doc: d.value()} }

func table(ds ...doc) *segment.Table {
	b := segment.NewBuilder()
	for _, d := range ds {
		b.Add(d.value())
	}
	return b.View()
}

// A model is what a shard should hold: documents by id, tombstones by "-" and id, and positions by "@" and name.
type model map[string]int64

func (m model) with(ds ...doc) model {
	next := model{}
	maps.Copy(next, m)
	for _, d := range ds {
		next[d.id] = d.n
	}
	return next
}

// contents reads a snapshot, and checks what must be true of all of them.
func contents(snap *Snapshot) (model, error) {
	m := model{}
	return m, fault.Guard(func() error {
		for _, p := range snap.Parts {
			for _, row := range p.Dead.Live(p.Table.Rows()) {
				d := p.Table.Document(row)
				id, n := strings.Clone(d.Field("_id").Text()), d.Field("n").Word()
				if _, twice := m[id]; twice || !snap.Holds(fieldOf(n)) || !d.Field(fieldOf(n)).Bool() {
					return fmt.Errorf("%q is live twice, or its field is unknown or missing", id)
				}
				m[id] = n
			}
		}
		if snap.Documents() != int64(len(m)) {
			return fmt.Errorf("%d documents are counted as %d", len(m), snap.Documents())
		}
		for _, p := range snap.Parts {
			for row := range p.Dead.Since(p.gone) {
				if version := p.Table.Field(row, tombstoneField); !version.IsNull() {
					m["-"+p.Table.Field(row, "_id").Text()] = version.Word()
				}
			}
		}
		for name, position := range snap.positions {
			m["@"+name], _ = strconv.ParseInt(position, 10, 64)
		}
		return nil
	})
}

// A rig is a shard on twins.
type rig struct {
	*Shard
	t      testing.TB
	log    *wal.Twin
	bucket *bucket.Twin
	manual bool
	rules  Rules
	clock  func() time.Time
	hook   atomic.Pointer[func(step string) error]
}

func newRig(t testing.TB, manual bool) *rig {
	r := &rig{t: t, manual: manual}
	r.onStep(func(string) error { return nil })
	fail := func(step string) error { return (*r.hook.Load())(step) }
	r.log, r.bucket = wal.NewTwin(fail), bucket.NewTwin(fail)
	check(t, r.open())
	t.Cleanup(r.close)
	return r
}

func (r *rig) onStep(hook func(step string) error) { r.hook.Store(&hook) }

// at runs fn whenever one step is reached, and lets all others succeed.
func (r *rig) at(step string, fn func() error) {
	r.onStep(func(reached string) error {
		if reached == step {
			return fn()
		}
		return nil
	})
}

func (r *rig) open() error {
	s, err := open(r.t.Context(), Options{Log: r.log, Bucket: r.bucket, Prefix: "c/1", Logger: quiet, Manual: r.manual, Rules: r.rules, Now: r.clock}, tiny)
	if err == nil {
		r.Shard = s
	}
	return err
}

func (r *rig) close() {
	check(r.t, r.Close())
	if n := r.bucket.OpenFiles(); n != 0 {
		r.t.Errorf("%d files are still open", n)
	}
}

func (r *rig) restart() error {
	r.close()
	r.log = r.log.Crash(false)
	return r.open()
}

func (r *rig) write(ds ...doc) {
	r.t.Helper()
	_, err := r.Write(r.t.Context(), table(ds...))
	check(r.t, err)
}

func (r *rig) seal(ds ...doc) {
	r.t.Helper()
	r.write(ds...)
	check(r.t, r.Seal(r.t.Context()))
}

func (r *rig) files(suffix string) (names []string) {
	all, err := r.bucket.List(r.t.Context(), "")
	check(r.t, err)
	for _, name := range all {
		if strings.HasSuffix(name, suffix) {
			names = append(names, name)
		}
	}
	return names
}

// expect returns whichever of the allowed models the shard holds.
func expect(t testing.TB, s *Shard, allowed ...model) model {
	t.Helper()
	snap := s.Snapshot()
	defer snap.Release()
	got, err := contents(snap)
	check(t, err)
	for _, m := range allowed {
		if maps.Equal(got, m) {
			return m
		}
	}
	t.Fatalf("the shard holds\n%v\nwant one of\n%v", got, allowed)
	return nil
}

func load(t testing.TB, s *Shard, batches ...[]doc) error {
	l := s.NewLoad(t.Context())
	for _, ds := range batches {
		if err := l.Add(Piece{Rows: table(ds...)}, nil); err != nil {
			l.Abort()
			return err
		}
	}
	_, err := l.Finish()
	return err
}
