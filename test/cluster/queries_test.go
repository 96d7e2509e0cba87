package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// onThreeLeaves runs a test on a fake clock. The collection numbers has 0 to 699, in 12 segments and 2 tails.
func onThreeLeaves(t *testing.T, test func(t *testing.T, c *harness.Cluster, top *harness.Node)) {
	synctest.Test(t, func(t *testing.T) {
		c := harness.NewCluster(t)
		c.Start("tailer", cluster.Tailer)
		top := c.Start("top", cluster.Aggregator)
		for i := range 3 {
			c.Start(fmt.Sprint("leaf", i), cluster.Leaf)
		}
		execute(t, top, `CREATE COLLECTION numbers WITH (shards = 2)`)
		for i := range 7 {
			if addNumbers(t, top, 100*i); i < 6 {
				top.Seal("numbers")
			}
		}
		test(t, c, top)
	})
}

// addNumbers adds a hundred.
func addNumbers(t *testing.T, n *harness.Node, first int) {
	execute(t, n, fmt.Sprintf(`INSERT INTO numbers SELECT CAST(n AS string) AS _id, n FROM UNNEST(SEQUENCE(%d, %d) AS n)`, first, first+99))
}

// watcher is a result that calls a function at its first row.
type watcher struct {
	harness.Result
	first func()
}

func (w *watcher) Row(fields []value.Member) error {
	if len(w.Rows) == 0 && w.first != nil {
		w.first()
	}
	return w.Result.Row(fields)
}

// sumTwice sums the first 700 numbers in two rounds of fragments, and calls between after the first.
func sumTwice(t *testing.T, n *harness.Node, engine string, between func()) db.Stats {
	t.Helper()
	const sql = `SELECT SUM(n) AS s FROM numbers UNION ALL SELECT SUM(a.n) FROM numbers a JOIN numbers b ON a.n = b.n HINT(join_strategy=shuffle)`
	w := watcher{first: between}
	stats, err := n.Admin().Query(t.Context(), db.Query{SQL: sql, Engine: engine}, &w)
	if err != nil || len(w.Rows) != 2 || harness.Show(w.Rows[0][0].Value) != "244650" || harness.Show(w.Rows[1][0].Value) != "244650" {
		t.Errorf("the sums are %v, with %v", w.Rows, err)
	}
	return stats
}

func TestLeavesFailInMidQuery(t *testing.T) {
	for name, fail := range map[string]func(*harness.Cluster){
		"crashed": func(c *harness.Cluster) { c.Crash("leaf1") },
		"stopped": func(c *harness.Cluster) { c.Stop("leaf1") },
		"paused":  func(c *harness.Cluster) { c.Pause("leaf1") },
		"cut off": func(c *harness.Cluster) { c.Cut("leaf1", "top") },
		"parted":  func(c *harness.Cluster) { c.Cut("leaf1", "leaf2") },
		"all":     func(c *harness.Cluster) { c.Crash("leaf0"); c.Crash("leaf1"); c.Crash("leaf2") },
	} {
		t.Run(name, func(t *testing.T) {
			onThreeLeaves(t, func(t *testing.T, c *harness.Cluster, top *harness.Node) {
				if stats := sumTwice(t, top, "", func() { fail(c) }); stats.Retries == 0 {
					t.Error("nothing was tried again")
				}
			})
		})
	}
}

func TestLeavesAnswerAtTheAggregatorsPosition(t *testing.T) {
	onThreeLeaves(t, func(t *testing.T, _ *harness.Cluster, top *harness.Node) {
		stats := sumTwice(t, top, "", func() {
			addNumbers(t, top, 700)
			execute(t, top, `DELETE FROM numbers WHERE n < 100`)
			top.Seal("numbers")
			top.Merge("numbers")
			time.Sleep(time.Minute)
		})
		if stats.Retries != 0 {
			t.Errorf("%d leaves had lost the query's snapshot", stats.Retries)
		}
		expectAnswer(t, top.Admin(), `SELECT COUNT(*), MIN(n), MAX(n) FROM numbers`, "700 100 799")
	})
}

// metered watches what a node fetches.
type metered struct {
	bucket.Shared
	whole atomic.Int64 // The segments that were fetched in one go.
}

type meteredFile struct {
	bucket.File
	of *metered
}

func (m *metered) Open(ctx context.Context, name string) (bucket.File, error) {
	f, err := m.Shared.Open(ctx, name)
	if err != nil || !strings.HasSuffix(name, ".segment") {
		return f, err
	}
	return meteredFile{f, m}, nil
}

func (f meteredFile) Fetch(offset, n int64) error {
	if n == int64(len(f.Bytes())) {
		f.of.whole.Add(1)
	}
	return f.File.Fetch(offset, n)
}

func TestQueriesRunOnTheirEngine(t *testing.T) {
	onThreeLeaves(t, func(t *testing.T, c *harness.Cluster, top *harness.Node) {
		_, err := top.Admin().Query(t.Context(), db.Query{SQL: `SELECT MAX(n) FROM numbers`, Engine: "reports"}, new(harness.Result))
		if fault.KindOf(err) != fault.NotFound {
			t.Errorf("an engine that no node is of gave %v", err)
		}
		if _, err := top.Admin().Query(t.Context(), db.Query{SQL: `SELECT 1`, Engine: "reports"}, new(harness.Result)); err != nil {
			t.Errorf("a query that needs no leaf gave %v", err)
		}
		c.StartMember(cluster.Member{ID: "other", Roles: cluster.Leaf, Engine: "reports"})
		for i := range 3 {
			c.Pause(fmt.Sprint("leaf", i))
		}
		if stats := sumTwice(t, top, "reports", nil); stats.Retries != 0 || stats.Fragments != 4 {
			t.Errorf("%d fragments and %d retries on the one leaf", stats.Fragments, stats.Retries)
		}
	})
}

func TestLeafIsWarmBeforeItIsReady(t *testing.T) {
	onThreeLeaves(t, func(t *testing.T, c *harness.Cluster, _ *harness.Node) {
		fetches := &metered{Shared: c.Bucket}
		c.Configure = func(_ string, opts *db.Options) { opts.Bucket = fetches }
		c.Start("leaf3", cluster.Leaf)
		if n := fetches.whole.Load(); n != 3 {
			t.Errorf("one of 4 leaves fetched %d of 12 segments", n)
		}
		for i := range 3 {
			c.Stop(fmt.Sprint("leaf", i))
		}
		harness.Eventually(t, "the last leaf has every segment", func() bool { return fetches.whole.Load() == 12 })
	})
}

func TestPoliciesHoldOnTheLeaves(t *testing.T) {
	onThreeLeaves(t, func(t *testing.T, _ *harness.Cluster, top *harness.Node) {
		key := newKey(t, top, "app")
		execute(t, top, `CREATE ROW POLICY ON commons.numbers FOR API KEY app USING (n < 10 AND CURRENT_USER IS NOT NULL)`)
		expectAnswer(t, logIn(t, top, key), `SELECT COUNT(*), SUM(100 / (a.n - 500)) FROM numbers a JOIN numbers b ON a.n = b.n + 1`, "9 0")
	})
}

func TestRowsExpireAtOneMomentForAQuery(t *testing.T) {
	onThreeLeaves(t, func(t *testing.T, _ *harness.Cluster, top *harness.Node) {
		execute(t, top, `CREATE COLLECTION brief WITH (retention_secs = 3600)`,
			`INSERT INTO brief SELECT NOW() - INTERVAL 1 SECOND * (3600 - n) AS _event_time, n FROM UNNEST([1, 3, 100] AS n)`)
		time.Sleep(2 * time.Second)
		w := watcher{first: func() { time.Sleep(1500 * time.Millisecond) }}
		_, err := top.Admin().Query(t.Context(), db.Query{SQL: `SELECT SUM(n) AS s FROM brief UNION ALL SELECT MIN(n) FROM brief`}, &w)
		if err != nil || len(w.Rows) != 2 || harness.Show(w.Rows[0][0].Value) != "103" || harness.Show(w.Rows[1][0].Value) != "3" {
			t.Errorf("a query during which a row expired gave %v, with %v", w.Rows, err)
		}
		expectAnswer(t, top.Admin(), `SELECT SUM(n) FROM brief`, "100")
	})
}
