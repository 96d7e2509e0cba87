// Package cluster tests whole clusters: in this process on twins, and with the tag services as real processes.
package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// onTwoAggregators runs a test on a fake clock, where leases run out and schedules come due at no cost.
func onTwoAggregators(t *testing.T, test func(t *testing.T, c *harness.Cluster, a, b *harness.Node)) {
	synctest.Test(t, func(t *testing.T) {
		c := harness.NewCluster(t)
		c.Start("store", cluster.Tailer|cluster.Leaf)
		test(t, c, c.Start("a", cluster.Aggregator), c.Start("b", cluster.Aggregator))
	})
}

// answer returns a statement's rows, or the kind of its error.
func answer(t *testing.T, s *db.Session, sql string) string {
	t.Helper()
	var result harness.Result
	if _, err := s.Query(t.Context(), db.Query{SQL: sql}, &result); fault.KindOf(err) == fault.Internal && err != nil {
		t.Errorf("%s: %s", sql, harness.Explain(err))
	} else if err != nil {
		return fault.KindOf(err).String()
	}
	var values []string
	for _, row := range result.Rows {
		for _, field := range row {
			values = append(values, harness.Show(field.Value))
		}
	}
	return strings.Join(values, " ")
}

func expectAnswer(t *testing.T, s *db.Session, sql, want string) {
	t.Helper()
	if got := answer(t, s, sql); got != want {
		t.Errorf("%s gives %s, not %s", sql, got, want)
	}
}

func execute(t *testing.T, n *harness.Node, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := n.Query(sql, nil); err != nil {
			t.Fatalf("%s: %s", sql, harness.Explain(err))
		}
	}
}

func newKey(t *testing.T, n *harness.Node, name string) string {
	t.Helper()
	key, err := n.Admin().CreateAPIKey(t.Context(), "self", name, db.KeySpec{})
	if err != nil {
		t.Fatal(err)
	}
	return key.Key
}

func logIn(t *testing.T, n *harness.Node, secret string) *db.Session {
	t.Helper()
	s, err := n.Facade().Authenticate(secret)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestChangesAreSeenEverywhereOnReturn(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		steps := [][3]string{
			{"CREATE TABLE t (n int)", "SELECT COUNT(*) FROM t", "0"},
			{"INSERT INTO t VALUES (1), (2)", "SELECT SUM(n) FROM t", "3"},
			{"ALTER TABLE t RENAME TO u", "SELECT SUM(n) FROM u", "3"},
			{"CREATE TABLE t (n int)", "SELECT COUNT(*) FROM t", "0"},
			{"DROP TABLE t", "SELECT COUNT(*) FROM t", "not_found"},
			{"CREATE VIEW v AS SELECT MAX(n) m FROM u", "SELECT * FROM v", "2"},
			{"CREATE OR REPLACE VIEW v AS SELECT MIN(n) m FROM u", "SELECT * FROM v", "1"},
			{"CREATE QUERY LAMBDA l AS SELECT * FROM v", "DROP VIEW v", "dependent"},
			{"CREATE OR REPLACE QUERY LAMBDA l AS SELECT 7", "EXECUTE QUERY LAMBDA l", "7"},
			{"DROP VIEW v", "SELECT * FROM v", "not_found"},
			{"CREATE ROLE r", "SELECT COUNT(*) FROM _system.roles WHERE role_name = 'r'", "1"},
			{"ALTER QUOTA ON ROLE r SET concurrency = 3", "SELECT concurrency FROM _system.quotas", "3"},
			{"DROP ROLE r", "SELECT COUNT(*) FROM _system.quotas", "0"},
			{"CREATE USER ann", "CREATE USER ann", "exists"},
		}
		for _, step := range steps {
			execute(t, a, step[0])
			expectAnswer(t, b.Admin(), step[1], step[2])
			a, b = b, a
		}
		audit := answer(t, a.Admin(), "SELECT action FROM _system.audit")
		c.StopAll()
		n := c.Start("new", cluster.AllRoles)
		expectAnswer(t, n.Admin(), "SELECT SUM(n) FROM u", "3")
		expectAnswer(t, n.Admin(), "EXECUTE QUERY LAMBDA l", "7")
		expectAnswer(t, n.Admin(), "SELECT action FROM _system.audit", audit)
		expectAnswer(t, n.Admin(), "SELECT id, roles, state FROM _system.nodes", `"new" "aggregator,leaf,tailer" "ready"`)
		if strings.Count(audit, "create collection") != 2 {
			t.Errorf("the audit trail has %s", audit)
		}
	})
}

func TestARevokedKeyWorksNowhere(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		first, second := newKey(t, a, "first"), newKey(t, a, "second")
		one, two := logIn(t, b, first), logIn(t, b, second)
		execute(t, a, "DROP API KEY first")
		expectAnswer(t, one, "SELECT 1", "unauthenticated")

		c.Cut("b", cluster.Etcd)
		expectAnswer(t, two, "SELECT 1", "1")
		execute(t, a, "DROP API KEY second")
		expectAnswer(t, two, "SELECT 1", "unavailable")
		if _, err := b.Facade().Authenticate(second); fault.KindOf(err) != fault.Unavailable {
			t.Errorf("a node that is cut off answers %v", err)
		}
		c.Heal()
		harness.Eventually(t, "the node is back", b.Facade().Serving)
		expectAnswer(t, two, "SELECT 1", "unauthenticated")
		time.Sleep(time.Minute) // The record of the keys' last use must not bring them back.
		expectAnswer(t, a.Admin(), "SELECT COUNT(*) FROM _system.api_keys", "0")
	})
}

func TestQueriesOutlastEtcd(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE COLLECTION t WITH (shards = 2)", "INSERT INTO t SELECT n FROM UNNEST(SEQUENCE(1, 9) AS n)")
		key := newKey(t, a, "k")
		for range 2 {
			c.Pause(cluster.Etcd)
			time.Sleep(time.Minute)
			expectAnswer(t, logIn(t, b, key), "SELECT SUM(n) FROM t", "45")
			expectAnswer(t, a.Admin(), "INSERT INTO t SELECT 100 AS n", "unavailable")
			c.Heal()
			time.Sleep(10 * time.Second)
			execute(t, a, "INSERT INTO t SELECT 0 AS n", "CREATE OR REPLACE VIEW v AS SELECT 1")
		}
	})
}

// The node that is cut off hears from no other, so only the bucket can tell it that etcd is not down.
func TestANodeAloneServesUntilSomethingChanges(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		s := logIn(t, b, newKey(t, a, "k"))
		c.Cut("b", cluster.Etcd)
		time.Sleep(time.Minute)
		expectAnswer(t, s, "SELECT 1", "unavailable") // The others would serve its clients better.
		c.Pause("b")
		time.Sleep(time.Minute)
		expectAnswer(t, s, "SELECT 1", "1")
		execute(t, a, "DROP API KEY k")
		expectAnswer(t, s, "SELECT 1", "unavailable")
	})
}

// A change is stored, and etcd goes down before a node that lacks it can be found out.
func TestAChangeJustBeforeAnOutageIsNotMissed(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		s := logIn(t, b, newKey(t, a, "k"))
		c.Pause("b")
		time.AfterFunc(time.Second, func() { c.Pause(cluster.Etcd) })
		execute(t, a, "DROP API KEY k")
		expectAnswer(t, s, "SELECT 1", "unavailable")
		expectAnswer(t, a.Admin(), "SELECT 1", "1")
	})
}

// flakyBucket fails or hangs as it is told.
type flakyBucket struct {
	bucket.Shared
	before *atomic.Pointer[func(context.Context) error]
}

func (b flakyBucket) List(ctx context.Context, prefix string) ([]string, error) {
	if before := b.before.Load(); before != nil {
		return nil, (*before)(ctx)
	}
	return b.Shared.List(ctx, prefix)
}

func TestANodeWithoutItsBucketStillLearnsOfRevocations(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, _ *harness.Node) {
		var before atomic.Pointer[func(context.Context) error]
		c.Configure = func(_ string, opts *db.Options) { opts.Bucket = flakyBucket{opts.Bucket, &before} }
		flaky := c.Start("flaky", cluster.Aggregator)
		session := logIn(t, flaky, newKey(t, a, "k"))
		before.Store(new(func(ctx context.Context) error {
			select {
			case <-ctx.Done():
			case <-time.After(time.Minute):
			}
			return fault.New(fault.Unavailable, "the bucket does not answer")
		}))
		execute(t, a, "CREATE TABLE t AS SELECT 1 AS n")
		time.Sleep(10 * time.Second)
		execute(t, a, "DROP API KEY k")
		expectAnswer(t, session, "SELECT 1", "unauthenticated")
		expectAnswer(t, flaky.Admin(), "SELECT n FROM t", "unavailable")
		before.Store(nil)
		time.Sleep(2 * time.Minute)
		expectAnswer(t, flaky.Admin(), "SELECT n FROM t", "1")
	})
}

func TestRacingChangesTakeTurns(t *testing.T) {
	c := harness.NewCluster(t)
	c.TTL = time.Minute
	nodes := []*harness.Node{c.Start("a", cluster.AllRoles), c.Start("b", cluster.AllRoles)}
	race := func(statements ...string) (failed []string) {
		errs := make([]error, len(statements))
		var racers sync.WaitGroup
		for i, sql := range statements {
			racers.Go(func() { _, errs[i] = nodes[i].Query(sql, nil) })
		}
		racers.Wait()
		for _, err := range slices.DeleteFunc(errs, func(err error) bool { return err == nil }) {
			failed = append(failed, fault.KindOf(err).String())
		}
		return failed
	}
	for i := range 10 {
		name := fmt.Sprint("t", i)
		if failed := race("CREATE TABLE "+name+" (n int)", "CREATE TABLE "+name+" (n int)"); !slices.Equal(failed, []string{"exists"}) {
			t.Errorf("two creations of one table: %v", failed)
		}
		if failed := race("ALTER TABLE "+name+" ADD COLUMN x int", "ALTER TABLE "+name+" ADD COLUMN y int"); failed != nil {
			t.Errorf("two new columns: %v", failed)
		}
		execute(t, nodes[0], "INSERT INTO "+name+" VALUES (1, 2, 3)")
		if failed := race("CREATE VIEW v"+name+" AS SELECT * FROM "+name, "DROP TABLE "+name); len(failed) != 1 {
			t.Errorf("a view of a table that is being dropped: %v", failed)
		}
		race("CREATE TABLE brief"+name+" (n int)", "DROP TABLE brief"+name)
		expectAnswer(t, nodes[0].Admin(), "SELECT * FROM brief"+name, answer(t, nodes[1].Admin(), "SELECT * FROM brief"+name))
	}
}

func TestANewColumnReachesRowsWrittenMeanwhile(t *testing.T) {
	c := harness.NewCluster(t)
	c.TTL = time.Minute
	a, b := c.Start("a", cluster.AllRoles), c.Start("b", cluster.Aggregator)
	execute(t, a, "CREATE TABLE t (n int)")
	writing, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(func() {
			for writing.Err() == nil {
				expectAnswer(t, b.Admin(), "INSERT INTO t (n) VALUES (1) RETURNING n", "1")
			}
		})
	}
	defer writers.Wait()
	defer stop()
	for i := range 5 {
		execute(t, a, fmt.Sprintf("ALTER TABLE t ADD COLUMN c%d int DEFAULT 7", i))
		expectAnswer(t, a.Admin(), fmt.Sprintf("SELECT COUNT(*) FROM t WHERE c%d IS NULL", i), "0")
	}
}

func TestSerialNumbersComeFromOneCounter(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE TABLE t (id serial PRIMARY KEY, n int)", "INSERT INTO t (n) VALUES (0)")
		execute(t, b, "INSERT INTO t (n) VALUES (0)", "INSERT INTO t VALUES (3, 0)")
		execute(t, a, "INSERT INTO t (n) VALUES (0)")
		execute(t, b, "INSERT INTO t (n) SELECT x FROM UNNEST(SEQUENCE(1, 600)) AS x") // Takes the counter over.
		execute(t, a, "INSERT INTO t (n) VALUES (0)")
		expectAnswer(t, a.Admin(), "SELECT COUNT(*), MAX(id) FROM t", "605 605")
		c.Crash("b")
		execute(t, a, "INSERT INTO t (n) VALUES (0)")
		expectAnswer(t, a.Admin(), "SELECT COUNT(*) FROM t", "606")
	})
}

func TestAScheduleRunsOnceAndMovesOn(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE TABLE runs (n int)", "CREATE QUERY LAMBDA l AS INSERT INTO runs VALUES (1)")
		lambda := db.Selector{Name: db.Name{Workspace: db.DefaultWorkspace, Name: "l"}}
		if _, err := b.Admin().CreateSchedule(t.Context(), lambda, db.ScheduleSpec{Cron: "* * * * *"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(90 * time.Second)
		expectAnswer(t, b.Admin(), "SELECT COUNT(*) FROM runs", "1")
		if holder, _ := b.Member.Holder("schedules"); holder.ID != "a" {
			t.Fatalf("node %q runs the schedules", holder.ID)
		}
		c.Crash("a")
		time.Sleep(time.Minute)
		expectAnswer(t, b.Admin(), "SELECT COUNT(*) FROM runs", "2")
		expectAnswer(t, b.Admin(), "SELECT execution_count FROM _system.scheduled_lambdas", "2")
	})
}

func TestCPUQuotasAreShared(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, _ *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "ALTER QUOTA ON WORKSPACE commons SET cpu_seconds_per_day = 10")
		for _, n := range []*harness.Node{a, b} {
			meter := n.Facade().Keys().WorkspaceMeter("commons")
			if err := meter.Enter(time.Now()); err != nil {
				t.Fatal(err)
			}
			meter.Leave(time.Now(), 3*time.Second)
		}
		time.Sleep(25 * time.Second)
		for _, n := range []*harness.Node{a, b} {
			expectAnswer(t, n.Admin(), "SELECT CAST(cpu_seconds_today AS int) FROM _system.quotas", "6")
		}
	})
}

func TestOneTunerWeighsEverybodysQueries(t *testing.T) {
	c := harness.NewCluster(t)
	c.TTL, c.Configure = time.Minute, func(_ string, opts *db.Options) { opts.SelfTuning = true }
	a := c.Start("a", cluster.AllRoles)
	harness.Eventually(t, "a node tunes", func() bool { _, held := a.Member.Holder("tuner"); return held })
	b := c.Start("b", cluster.Aggregator)
	docs := make([]string, 50_000)
	for i := range docs {
		// The noise keeps the collection large beside the index.
		docs[i] = fmt.Sprintf(`{"kind": %d, "shop": "s%d", "n": %d, "noise": "%x"}`, i%3, i%7, i, sha256.Sum256(fmt.Append(nil, i)))
	}
	a.Load("sales", docs)
	for range 10 {
		execute(t, b, "SELECT kind, SUM(n) FROM sales WHERE UPPER(shop) = 'S1' GROUP BY kind")
	}
	for _, step := range []struct {
		by   *harness.Node
		want string
	}{{b, ""}, {a, `"created"`}} {
		if err := step.by.Admin().Tune(t.Context(), time.Now()); err != nil {
			t.Fatal(err)
		}
		expectAnswer(t, b.Admin(), "SELECT action FROM _system.advice", step.want)
	}
}

func TestSecretsAndBadRecordsNeedNoDisk(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE TABLE t (n int)")
		report, err := a.Admin().Load(t.Context(), db.Name{Workspace: db.DefaultWorkspace, Name: "t"}, strings.NewReader(`{"n": "many"}`))
		if err != nil || report.Refused != 1 {
			t.Fatalf("got %+v, %v", report, err)
		}
		a.Write("t", []string{`{"n": "few"}`})
		expectAnswer(t, b.Admin(), "SELECT COUNT(*) FROM _system.ingest_errors", "2")
		c.StopAll()
		// A kept record is sealed with the key that seals credentials.
		expectAnswer(t, c.Start("new", cluster.AllRoles).Admin(), "SELECT record FROM _system.ingest_errors", `"{\"n\":\"many\"}"`)
	})
}

func TestABackupOfAClusterRestoresToOneServer(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, _ *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE TABLE t (id serial PRIMARY KEY, n int) WITH (shards = 2)", "INSERT INTO t (n) VALUES (1), (2)")
		a.Seal("t")
		execute(t, a, "INSERT INTO t (n) VALUES (3)", "CREATE VIEW v AS SELECT SUM(n) FROM t")
		var stream bytes.Buffer
		place, dir := bucket.NewTwin(func(string) error { return nil }), filepath.Join(t.TempDir(), "restored")
		if err := b.Admin().Backup(t.Context(), nil, func() io.Writer { return &stream }); err != nil {
			t.Fatal(err)
		}
		index, _, err := backup.Receive(t.Context(), &stream, place, nil)
		if err == nil {
			err = db.Restore(t.Context(), place, index, dir)
		}
		if err != nil {
			t.Fatal(err)
		}
		server, err := db.Open(t.Context(), db.Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		expectAnswer(t, server.Admin(), "INSERT INTO t (n) VALUES (4) RETURNING n", "4")
		expectAnswer(t, server.Admin(), "SELECT * FROM v", "10")
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
}

// stalled is a client that does not read its result until it is let go.
type stalled struct {
	harness.Result
	resume <-chan struct{}
}

func (s *stalled) Start(db.Header) error {
	<-s.resume
	return nil
}

func TestQueriesAreSeenAndCancelledFromAnywhere(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, _ *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE TABLE t AS SELECT 1 AS n", "CREATE ROLE reader", "GRANT QUERY_DATA_WS ON commons TO ROLE reader")
		var keys []string
		for _, name := range []string{"owner", "stranger"} {
			key, err := a.Admin().CreateAPIKey(t.Context(), "self", name, db.KeySpec{Role: "reader"})
			if err != nil {
				t.Fatal(err)
			}
			keys = append(keys, key.Key)
		}
		q, outcome := db.Query{SQL: "SELECT * FROM t", Label: db.Label{ID: db.NewQueryID()}}, make(chan error, 1)
		hold, resume := context.WithCancel(t.Context())
		defer resume()
		session := logIn(t, a, keys[0])
		go func() {
			_, err := session.Query(t.Context(), q, &stalled{resume: hold.Done()})
			outcome <- err
		}()
		synctest.Wait()
		owner, stranger := logIn(t, b, keys[0]), logIn(t, b, keys[1])
		if own, others := owner.Queries(false), stranger.Queries(false); len(own) != 1 || own[0].ID != q.ID || len(others) != 0 {
			t.Errorf("its owner sees %v, and another %v", own, others)
		}
		if _, err := stranger.CancelQuery(q.ID.String()); fault.KindOf(err) != fault.NotFound {
			t.Errorf("another's cancelling gives %v", err)
		}
		_, err := owner.CancelQuery(q.ID.String())
		if resume(); err != nil || fault.KindOf(<-outcome) != fault.Cancelled {
			t.Errorf("the query was not cancelled: %v", err)
		}
		if info, err := owner.QueryInfo(q.ID.String()); info.Status != db.Cancelled || fault.KindOf(info.Err) != fault.Cancelled {
			t.Errorf("afterwards it is %+v, %v", info, err)
		}
	})
}

func TestStoredResultsOutliveTheirNode(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE ROLE nothing")
		secret := newKey(t, a, "owner")
		job, err := logIn(t, a, secret).Submit(db.Query{SQL: "SELECT x FROM UNNEST(SEQUENCE(0, 2999)) AS x ORDER BY x"}, true)
		if err != nil {
			t.Fatal(err)
		}
		<-job.Done()
		c.Crash("a")
		id, owner := job.ID.String(), logIn(t, b, secret)
		var rows []string
		if job, err = owner.Result(id); err == nil {
			err = job.Page(2998, 10, func(row []byte) error { rows = append(rows, string(row)); return nil })
		}
		if info, _ := owner.QueryInfo(id); err != nil || fmt.Sprint(rows) != `[{"x":2998} {"x":2999}]` || !info.Stored {
			t.Errorf("got %v, %v, and %+v", rows, err, info)
		}
		other, err := b.Admin().CreateAPIKey(t.Context(), "self", "other", db.KeySpec{Role: "nothing"})
		if _, denied := logIn(t, b, other.Key).Result(id); err != nil || fault.KindOf(denied) != fault.NotFound {
			t.Errorf("another key gets %v, %v", denied, err)
		}
		if _, err := owner.CancelQuery(id); err != nil {
			t.Error(err)
		}
		if _, err := owner.Result(id); fault.KindOf(err) != fault.NotFound {
			t.Errorf("a cancelled result gives %v", err)
		}
	})
}

func TestADroppedCollectionsFilesGoAfterItsLastQuery(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		a.Write("t", []string{`{"n": 1}`})
		a.Seal("t")
		info, err := a.Admin().Collection(db.Name{Workspace: db.DefaultWorkspace, Name: "t"})
		if err != nil {
			t.Fatal(err)
		}
		files := func() []string {
			names, _ := c.Bucket.List(t.Context(), "")
			return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, info.ID) })
		}
		hold, resume := context.WithCancel(t.Context())
		defer resume()
		client, outcome := &stalled{resume: hold.Done()}, make(chan error, 1)
		go func() {
			_, err := b.Admin().Query(t.Context(), db.Query{SQL: "SELECT n FROM t"}, client)
			outcome <- err
		}()
		synctest.Wait()
		execute(t, a, "DROP COLLECTION t")
		time.Sleep(10 * time.Second)
		if len(files()) == 0 {
			t.Error("the files went while a query needed them")
		}
		if resume(); <-outcome != nil || len(client.Rows) != 1 {
			t.Errorf("the query gave %v", client.Rows)
		}
		time.Sleep(10 * time.Second)
		if left := files(); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	})
}
