// Package shards_test checks that neither the number of shards nor the node that takes a write changes any answer.
package shards_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/test/internal/harness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(harness.Explain(err))
	}
	return v
}

func named(collection string) db.Name {
	return db.Name{Workspace: db.DefaultWorkspace, Name: collection}
}

// ask returns a statement's rows in sorted order, or the kind of its error.
func ask(t *testing.T, s *db.Session, sql string) string {
	var result harness.Result
	if _, err := s.Query(t.Context(), db.Query{SQL: sql}, &result); err != nil {
		if kind := fault.KindOf(err); kind == fault.Exists || kind == fault.Invalid {
			return kind.String()
		}
		t.Errorf("%s: %s", sql, harness.Explain(err))
	}
	var rows []string
	for _, row := range result.Rows {
		rows = append(rows, harness.ShowRow(row))
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

func lines(n int, format string) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf(format, i))
	}
	return all
}

func array(docs []string) []byte { return []byte("[" + strings.Join(docs, ",") + "]") }

const script = `
CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n < 1000), s text) WITH (shards = #)
INSERT INTO t SELECT i, i, 'word ' || CAST(i % 7 AS string) FROM UNNEST(SEQUENCE(1, 60)) AS u(i)
INSERT INTO t SELECT i, 0, 'twice' FROM UNNEST(SEQUENCE(60, 90)) AS u(i)
INSERT INTO t SELECT i, 0, 'new' FROM UNNEST(SEQUENCE(50, 70)) AS u(i) ON CONFLICT DO NOTHING RETURNING id
INSERT INTO t SELECT i, 5, 'x' FROM UNNEST(SEQUENCE(65, 75)) AS u(i) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n RETURNING id, n
VACUUM t
UPDATE t SET id = id + 1
UPDATE t SET id = 2 WHERE id > 70
UPDATE t SET n = n * 100
DELETE FROM t WHERE id % 5 = 0 RETURNING id
ALTER TABLE t ADD COLUMN d int DEFAULT 3
ALTER TABLE t SET (shards = 7)
CREATE TEXT INDEX ON t (s)
INSERT INTO t VALUES (200, 1, 'word word 3'), (201, 1, 'another word')
SELECT id, ROUND(SCORE(), 9) FROM t WHERE TEXT_MATCH(s, 'word 3')
SELECT * FROM t
CREATE COLLECTION copied WITH (shards = #) AS SELECT _id, n, s FROM t
CREATE AGGREGATING INDEX sums ON copied (s, SUM(n))
INSERT INTO copied SELECT CAST(i AS string) AS _id, i AS n, 'many' AS s FROM UNNEST(SEQUENCE(50, 999)) AS u(i)
SELECT s, SUM(n) FROM copied GROUP BY s
TRUNCATE copied
INSERT INTO copied SELECT 'only' AS _id
SELECT _id FROM copied
CREATE COLLECTION rolled WITH (shards = #, field_mapping_query = 'SELECT n % 9 AS k, COUNT(*) AS c, SUM(n) AS s FROM _input GROUP BY 1')
INSERT INTO rolled SELECT n FROM t
INSERT INTO rolled SELECT n + 1 AS n FROM t
SELECT k, c, s FROM rolled
CREATE COLLECTION docs WITH (shards = #)
CREATE COLLECTION bulk WITH (shards = #, primary_index = 'n')`

const (
	docsQuery = "SELECT * EXCEPT (_event_time) FROM docs"
	bulkQuery = "SELECT COUNT(*), COUNT(DISTINCT _id), SUM(n), COUNT(again) FROM bulk"
)

var (
	patches = array(lines(50, `{"_id":"k%d","patch":[{"op":"INCREMENT","path":"/n","value":1},{"op":"ADD","path":"/a~1b","value":[1]}]}`))
	once    = db.WriteOptions{Op: db.OpPatch, Key: "once"}
)

// story writes in every way through one session, reads through another, and returns all that they were told.
func story(t *testing.T, writer, reader *db.Session, shards int) (told []string) {
	ctx := t.Context()
	tell := func(what ...any) { told = append(told, fmt.Sprint(what...)) }
	for i, sql := range strings.Split(script, "\n")[1:] {
		tell(sql, ": ", ask(t, []*db.Session{writer, reader}[i%2], strings.ReplaceAll(sql, "#", fmt.Sprint(shards))))
	}
	tell(must(writer.Write(ctx, named("t"), array(lines(9, `{"_id":"1%d","patch":[{"op":"REPLACE","path":"/n","value":"%[1]d00%[1]d"}]}`)), db.WriteOptions{Op: db.OpPatch})).Documents)

	first := must(writer.AddDocuments(ctx, named("docs"), array(lines(40, `{"_id":"k%d","n":%[1]d}`))))
	patched := must(writer.Write(ctx, named("docs"), patches, once))
	again := must(reader.Write(ctx, named("docs"), patches, once))
	tell(patched.Documents, again.Documents, again.Replayed)
	deleted := must(writer.DeleteDocuments(ctx, named("docs"), lines(9, "k1%d")))
	if fence := must(reader.Offset(named("docs"))); first.Offset >= patched.Offset || patched.Offset >= deleted || deleted > fence {
		t.Errorf("the offsets are %d, %d and %d, and the fence is at %d", first.Offset, patched.Offset, deleted, fence)
	}
	tell(ask(t, reader, docsQuery))

	// Generated ids differ from one try to the next, and so would their shards.
	text := strings.Join(append(lines(40_000, `{"n":%d}`), lines(900, `{"_id":"%d","n":1}`)...), "\n")
	cut := io.MultiReader(strings.NewReader(text[:len(text)/2]), iotest.ErrReader(errors.New("cut")))
	if _, err := writer.LoadOnce(ctx, named("bulk"), cut, db.LoadOptions{Key: "load"}); err == nil {
		t.Error("a load that was cut short succeeded")
	}
	for _, s := range []*db.Session{reader, writer} {
		tell(must(s.LoadOnce(ctx, named("bulk"), strings.NewReader(text), db.LoadOptions{Key: "load"})).Loaded)
	}
	must(writer.Load(ctx, named("bulk"), strings.NewReader(strings.Join(lines(1000, `{"_id":"%d","again":1}`), "\n"))))
	must(0, errors.Join(writer.Seal(ctx, named("bulk")), reader.Merge(ctx, named("bulk"))))
	tell(ask(t, reader, bulkQuery), must(writer.Collection(named("bulk"))).Documents)

	transact(t, writer)
	return append(told, ask(t, reader, "SELECT * FROM t"))
}

func TestAnswersAreTheSame(t *testing.T) {
	one := harness.Open(t).Admin()
	want := story(t, one, one, 1)
	compare := func(t *testing.T, got []string) {
		for i := range want {
			if got[i] != want[i] {
				t.Errorf("got  %.600s\nwant %.600s", got[i], want[i])
			}
		}
	}
	t.Run("one node", func(t *testing.T) {
		d := harness.Open(t)
		compare(t, story(t, d.Admin(), d.Admin(), 4))
		d.Reopen()
		wantSame(t, d.Admin(), one)
	})
	for _, shards := range []int{1, 3} {
		t.Run(fmt.Sprint("cluster with ", shards), func(t *testing.T) {
			c := harness.NewCluster(t)
			c.TTL = time.Minute
			c.Start("tailer", cluster.Tailer)
			east, west := c.Start("east", cluster.AllRoles).Admin(), c.Start("west", cluster.Aggregator).Admin()
			compare(t, story(t, west, east, shards))
		})
	}
	if all := strings.Join(want, "\n"); strings.Count(all, ": exists") != 2 || strings.Count(all, ": invalid") != 2 {
		t.Errorf("other statements fail than are meant to:\n%s", all)
	}
}

func wantSame(t *testing.T, got, want *db.Session) {
	t.Helper()
	for _, sql := range []string{docsQuery, bulkQuery, "SELECT * FROM t", "SELECT k, c, s FROM rolled"} {
		if got, want := ask(t, got, sql), ask(t, want, sql); got != want {
			t.Errorf("%s\n got %.400s\nwant %.400s", sql, got, want)
		}
	}
	if !must(got.Write(t.Context(), named("docs"), patches, once)).Replayed {
		t.Error("an idempotency key was forgotten")
	}
}

func backUp(t *testing.T, s *db.Session) (bucket.Bucket, *backup.Index) {
	var stream bytes.Buffer
	must(0, s.Backup(t.Context(), nil, func() io.Writer { return &stream }))
	place := must(bucket.OpenFolder(t.TempDir()))
	index, _, err := backup.Receive(t.Context(), &stream, place, nil)
	return place, must(index, err)
}

func TestDataMovesToAClusterAndBack(t *testing.T) {
	ctx, origin := t.Context(), harness.Open(t).Admin()
	story(t, origin, origin, 3)
	place, index := backUp(t, origin)

	c := harness.NewCluster(t)
	c.TTL = time.Minute
	member, store, err := c.Join(ctx, cluster.Member{ID: "restore"})
	must(0, err)
	member.Close()
	defer func() { _ = store.Close() }()
	into := db.Options{Dir: t.TempDir(), Cluster: member, Meta: store, Bucket: c.Bucket}
	if db.RestoreCluster(ctx, must(bucket.OpenFolder(t.TempDir())), index, into) == nil {
		t.Fatal("a backup without its files was restored")
	} else if _, err := db.Open(ctx, into); fault.KindOf(err) != fault.Conflict {
		t.Fatalf("a node started on half a restore: %v", err)
	}
	must(0, db.RestoreCluster(ctx, place, index, into))
	c.Start("tailer", cluster.Tailer)
	moved := c.Start("front", cluster.Leaf|cluster.Aggregator).Admin()
	wantSame(t, moved, origin)
	if err := db.RestoreCluster(ctx, place, index, into); fault.KindOf(err) != fault.Exists {
		t.Errorf("restoring over a running cluster: %v", err)
	}

	for _, s := range []*db.Session{origin, moved} {
		ask(t, s, "UPDATE t SET d = id")
	}
	place, index = backUp(t, moved)
	dir := filepath.Join(t.TempDir(), "data")
	must(0, db.Restore(ctx, place, index, dir))
	back := must(db.Open(ctx, db.Options{Dir: dir, Manual: true}))
	defer func() { _ = back.Close() }()
	wantSame(t, back.Admin(), origin)
}

// Every write adds one to each of some counters, so one that is lost, doubled or stored in part shows.
func TestWritesOutliveTheirTailers(t *testing.T) {
	c := harness.NewCluster(t)
	c.TTL = time.Second
	c.Start("a", cluster.Tailer)
	c.Start("b", cluster.Tailer)
	s := c.Start("front", cluster.Leaf|cluster.Aggregator).Admin()
	ask(t, s, "CREATE COLLECTION counters WITH (shards = 3)")
	must(s.AddDocuments(t.Context(), named("counters"), array(lines(12, `{"_id":"%d","patched":0,"updated":0}`))))
	increments := array(lines(12, `{"_id":"%d","patch":[{"op":"INCREMENT","path":"/patched","value":1}]}`))
	var counts [2]atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for i, write := range []func(){
		func() {
			if _, err := s.Write(t.Context(), named("counters"), increments, db.WriteOptions{Op: db.OpPatch}); err != nil {
				t.Error(err)
			}
		},
		func() { ask(t, s, "UPDATE counters SET updated = updated + 1") },
	} {
		writers.Go(func() {
			for ; !stop.Load(); counts[i].Add(1) {
				write()
			}
		})
	}
	progress := func() {
		patched, updated := counts[0].Load(), counts[1].Load()
		harness.Eventually(t, "writes go on", func() bool { return counts[0].Load() > patched+3 && counts[1].Load() > updated+3 })
	}
	progress()
	c.Crash("a")
	progress()
	c.Start("c", cluster.Tailer)
	c.Stop("b")
	progress()
	stop.Store(true)
	writers.Wait()
	got := ask(t, s, "SELECT patched, updated, COUNT(*) AS n FROM counters GROUP BY 1, 2")
	if want := ask(t, s, fmt.Sprintf("SELECT %d AS patched, %d AS updated, 12 AS n", counts[0].Load(), counts[1].Load())); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// transact runs a transaction that must fail as a whole, and one that must commit.
func transact(t *testing.T, s *db.Session) {
	c := must(s.Connect("basalt", 1, nil))
	defer c.Close()
	run := func(sql string) error {
		_, err := c.Run(t.Context(), must(c.Prepare(sql, nil)), nil, nil, false)
		return err
	}
	const insert = "INSERT INTO t SELECT i, 1, 'held' FROM UNNEST(SEQUENCE(%d, %[1]d + 20)) AS u(i)"
	must(0, errors.Join(run("BEGIN"), run("UPDATE t SET n = 7 WHERE id < 30"), run(fmt.Sprintf(insert, 300))))
	ask(t, s, "INSERT INTO t VALUES (310, 2, 'first')")
	if err := run("COMMIT"); fault.KindOf(err) != fault.Exists {
		t.Errorf("a commit of a duplicate key: %v", err)
	}
	must(0, errors.Join(run("BEGIN"), run("DELETE FROM t WHERE id BETWEEN 40 AND 50"), run(fmt.Sprintf(insert, 400)), run("COMMIT")))
}
