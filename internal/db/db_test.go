package db

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

var docs = Name{Workspace: DefaultWorkspace, Name: "docs"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, err error, kind fault.Kind) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind {
		t.Errorf("got %v, want an error of kind %d", err, kind)
	}
}

func open(t *testing.T, dir string) (*DB, *Session) {
	d := must(Open(t.Context(), Options{Dir: dir, Manual: true}))
	t.Cleanup(func() { check(t, d.Close()) })
	return d, d.Admin()
}

// fill makes docs with one sealed and one fresh document, and returns its id.
func fill(t *testing.T, s *Session) string {
	info := must(s.CreateCollection(t.Context(), docs, ""))
	must(s.AddDocuments(t.Context(), docs, []byte(`[{"_id":"a","n":1,"o":{"x":1,"y":2},"p":{"x":3}}]`)))
	check(t, s.Seal(t.Context(), docs))
	must(s.AddDocuments(t.Context(), docs, []byte(`[{"_id":"b","n":2}]`)))
	return info.ID
}

func filesOf(dir, id string) []string { return must(filepath.Glob(filepath.Join(dir, "*", id, "*"))) }

// rowText gathers rows as "key=JSON" pairs, and calls onStart if it is set.
type rowText struct {
	rows    []string
	onStart func()
}

func (r *rowText) Start(Header) error {
	if r.onStart != nil {
		r.onStart()
	}
	return nil
}

func (r *rowText) Row(fields []value.Member) error {
	var pairs []string
	for _, f := range fields {
		pairs = append(pairs, f.Key+"="+string(value.AppendJSON(nil, f.Value)))
	}
	r.rows = append(r.rows, strings.Join(pairs, " "))
	return nil
}

func ask(s *Session, sql string, onStart func()) (string, error) {
	out := rowText{onStart: onStart}
	_, err := s.Query(context.Background(), Query{SQL: sql}, &out)
	return strings.Join(out.rows, "; "), err
}

func TestRows(t *testing.T) {
	_, s := open(t, t.TempDir())
	fill(t, s)
	for sql, want := range map[string]string{
		`SELECT n, d.o.x, null AS z FROM docs d ORDER BY n`:                 "n=1 x=1 z=null; n=2 z=null",
		`SELECT n, n, 7 AS n0, n FROM docs WHERE n = 1`:                     "n=1 n1=1 n0=7 n2=1",
		`SELECT * EXCEPT (_event_time, o, p) FROM docs ORDER BY n`:          `_id="a" n=1; _id="b" n=2`,
		`SELECT d.o.*, 9 AS x FROM docs d ORDER BY n`:                       "y=2 x=9; x=9",
		`SELECT d.o.*, d.p.* FROM docs d WHERE n = 1`:                       "x=1 y=2 x0=3",
		`SELECT d.o.*, d.p.*, 0 AS x0, 0 AS y FROM docs d WHERE _id = 'a' `: "x=1 x1=3 x0=0 y=0",
	} {
		if got, err := ask(s, sql, nil); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", sql, got, err, want)
		}
	}
}

func TestDeleteUnderQuery(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	id := fill(t, s)
	const sql = "SELECT n FROM docs ORDER BY n"
	got := must(ask(s, sql, func() {
		must(s.DeleteCollection(t.Context(), docs))
		must(s.CreateCollection(t.Context(), docs, ""))
		must(s.AddDocuments(t.Context(), docs, []byte(`[{"n":3}]`)))
	}))
	if got != "n=1; n=2" {
		t.Errorf("the running query gave %s", got)
	}
	if got := must(ask(s, sql, nil)); got != "n=3" {
		t.Errorf("the new collection gave %s", got)
	}
	check(t, d.Close())
	if left := filesOf(dir, id); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
	_, err := ask(s, sql, nil)
	wantKind(t, err, fault.Unavailable)
}

func TestDeleteUnderLoad(t *testing.T) {
	_, s := open(t, t.TempDir())
	fill(t, s)
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := s.Load(t.Context(), docs, r)
		done <- err
	}()
	must(io.WriteString(w, "{\"n\":3}\n"))
	must(s.DeleteCollection(t.Context(), docs))
	check(t, w.Close())
	wantKind(t, <-done, fault.NotFound)
}

func TestChurn(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	ctx, stop := context.WithCancel(t.Context())
	var users sync.WaitGroup
	for _, use := range []func() error{
		func() error { _, err := s.AddDocuments(t.Context(), docs, []byte(`[{"n":1}]`)); return err },
		func() error { _, err := ask(s, "SELECT SUM(n) FROM docs", nil); return err },
		func() error { _, err := s.Collections(t.Context(), ""); return err },
		func() error { return s.Seal(t.Context(), docs) },
	} {
		users.Go(func() {
			for ctx.Err() == nil {
				if err := use(); err != nil && fault.KindOf(err) != fault.NotFound {
					t.Error(err)
					return
				}
				time.Sleep(100 * time.Microsecond)
			}
		})
	}
	for range 20 {
		fill(t, s)
		must(s.DeleteCollection(t.Context(), docs))
	}
	stop()
	users.Wait()
	check(t, d.Close())
	if left := filesOf(dir, "*"); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestInterruptedDeleteIsFinished(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	id := fill(t, s)
	check(t, d.catalog.DropCollection(t.Context(), catalog.Name(docs))) // All that precedes the crash.
	check(t, d.Close())
	if len(filesOf(dir, id)) == 0 {
		t.Fatal("the collection has no files")
	}
	d, s = open(t, dir)
	_, err := s.Collection(docs)
	wantKind(t, err, fault.NotFound)
	if left := append(filesOf(dir, id), must(d.catalog.Dropped(t.Context()))...); len(left) > 0 {
		t.Errorf("left over: %v", left)
	}
}

func TestDamagedCollectionIsOfflineAlone(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	id := fill(t, s)
	must(s.CreateCollection(t.Context(), Name{Workspace: DefaultWorkspace, Name: "other"}, ""))
	check(t, d.Close())
	for _, file := range filesOf(dir, id) {
		check(t, os.WriteFile(file, []byte(strings.Repeat("damage", 100)), 0o600))
	}
	_, s = open(t, dir)
	_, err := ask(s, "SELECT COUNT(*) FROM docs", nil)
	wantKind(t, err, fault.Corrupt)
	if got := must(ask(s, "SELECT COUNT(*) AS n FROM other", nil)); got != "n=0" {
		t.Errorf("the sound collection gave %s", got)
	}
	if info := must(s.DeleteCollection(t.Context(), docs)); info.Offline == nil || len(filesOf(dir, id)) > 0 {
		t.Error("the damaged collection was not reported, or not removed")
	}
}

func TestTimeout(t *testing.T) {
	_, s := open(t, t.TempDir())
	fill(t, s)
	out := &rowText{onStart: func() { time.Sleep(time.Millisecond) }}
	_, err := s.Query(t.Context(), Query{SQL: "SELECT SUM(n) FROM docs", Timeout: time.Microsecond}, out)
	wantKind(t, err, fault.Timeout)
}

func TestLazyDeadline(t *testing.T) {
	parent, cancel := context.WithCancel(t.Context())
	polled := &lazyDeadline{parent: parent, deadline: time.Now().Add(time.Hour)}
	if polled.Err() != nil || polled.timed != nil {
		t.Error("polling failed or started a timer")
	}
	cancel()
	if err := polled.Err(); !errors.Is(err, context.Canceled) {
		t.Errorf("after the parent ended: %v", err)
	}

	child, stop := context.WithCancel(&lazyDeadline{parent: t.Context(), deadline: time.Now().Add(time.Millisecond)})
	defer stop()
	<-child.Done()
	if err := child.Err(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a child ended with %v", err)
	}
}

func TestReopen(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	fill(t, s)
	if _, err := Open(t.Context(), Options{Dir: dir}); err == nil {
		t.Error("a folder was opened twice")
	}
	must(s.DeleteDocuments(t.Context(), docs, []string{"a", "unknown"}))
	check(t, s.Merge(t.Context(), docs))
	check(t, d.Close())
	_, s = open(t, dir)
	got := fmt.Sprint(must(ask(s, "SELECT n FROM docs", nil)), " ", must(s.Collection(docs)).Documents,
		must(s.Workspace(t.Context(), DefaultWorkspace)).Collections)
	if got != "n=2 1 1" {
		t.Errorf("rows, documents and collections are %s", got)
	}
}
