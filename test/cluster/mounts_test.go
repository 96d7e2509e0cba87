package cluster

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/test/internal/harness"
)

const (
	liveSum   = "SELECT COUNT(*), SUM(n) FROM t"
	staticSum = "USE ENGINE e; " + liveSum
)

var tableT = db.Name{Workspace: db.DefaultWorkspace, Name: "t"}

// withEngine starts a node of every role, and two leaves of the engine e.
func withEngine(c *harness.Cluster) *harness.Node {
	for _, id := range []string{"e1", "e2"} {
		c.StartMember(cluster.Member{ID: id, Roles: cluster.Leaf, Engine: "e"})
	}
	return c.Start("front", cluster.AllRoles)
}

func mountFiles(t *testing.T, c *harness.Cluster) []string {
	names, err := c.Bucket.List(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, "/mount-") })
}

func TestAStaticMountOutlastsItsSegmentsAndEveryNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := harness.NewCluster(t)
		n := withEngine(c)
		execute(t, n, "CREATE COLLECTION t WITH (shards = 2)", "INSERT INTO t SELECT n, 'word' AS s FROM UNNEST(SEQUENCE(1, 90) AS n)", "CREATE TEXT INDEX words ON t (s)")
		n.Seal("t")
		execute(t, n, "INSERT INTO t SELECT n FROM UNNEST(SEQUENCE(91, 101) AS n)", "DELETE FROM t WHERE n IN (1, 100)",
			"CREATE ENGINE e WITH NODES = 0, MOUNT_TYPE = STATIC", "UPDATE t SET n = 1", "CREATE COLLECTION later AS SELECT 1 AS n")
		const was = "99 5050"
		expectAnswer(t, n.Admin(), staticSum, was)
		expectAnswer(t, n.Admin(), liveSum, "99 99")
		expectAnswer(t, n.Admin(), "USE ENGINE e; SELECT COUNT(*) >= 0 FROM later", "true")
		n.Seal("t")
		n.Merge("t")
		time.Sleep(time.Minute)

		c.StopAll()
		withEngine(c)
		time.Sleep(time.Minute) // The new writers delete what their shards do not have.
		c.StopAll()
		n = withEngine(c)
		result, err := n.Query("USE ENGINE e; SELECT SUM(n) FROM t WHERE TEXT_MATCH(s, 'word')", nil)
		if err != nil || harness.Show(result.Rows[0][0].Value) != "4094" || !slices.Contains(result.Stats.Indexes, "words") || result.Stats.Retries > 0 {
			t.Errorf("got %v, %v, with %+v", result.Rows, err, result.Stats.Stats)
		}
		expectAnswer(t, n.Admin(), staticSum, was)

		// What a statement changes, it reads as it is now.
		execute(t, n, "USE ENGINE e; UPDATE t SET n = n + 1", "USE ENGINE e; CREATE TABLE copy AS SELECT n FROM t")
		expectAnswer(t, n.Admin(), liveSum, "99 198")
		expectAnswer(t, n.Admin(), "SELECT COUNT(*), SUM(n) FROM copy", was)

		expectAnswer(t, n.Admin(), "VACUUM t", "dependent")
		execute(t, n, "ALTER ENGINE e SET MOUNT_TYPE = STATIC")
		expectAnswer(t, n.Admin(), staticSum, "99 198")
		execute(t, n, "DROP COLLECTION later", "ALTER ENGINE e SET MOUNT_TYPE = LIVE", "TRUNCATE t", "VACUUM t")
		names, _ := c.Bucket.List(t.Context(), collectionT(t, n).ID)
		if left := slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".manifest") }); len(left)+len(mountFiles(t, c)) > 0 {
			t.Errorf("%v and %v are left", left, mountFiles(t, c))
		}
	})
}

func TestStaticMountsAreRefreshedOrExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := harness.NewCluster(t)
		n := withEngine(c)
		execute(t, n, "CREATE TABLE t (n int) WITH (erase_within_secs = 80)", "INSERT INTO t VALUES (1)",
			"CREATE ENGINE e WITH NODES = 0, MOUNT_TYPE = STATIC, MOUNT_REFRESH = 10", "INSERT INTO t VALUES (2)", "ALTER TABLE t ADD m int DEFAULT 7")
		expectAnswer(t, n.Admin(), "USE ENGINE e; SELECT * FROM t", "1")
		expectAnswer(t, n.Admin(), "SELECT * FROM t WHERE n = 1", "1 7")
		time.Sleep(11 * time.Second)
		expectAnswer(t, n.Admin(), "USE ENGINE e; SELECT * FROM t ORDER BY n", "1 7 2 7")
		if files := mountFiles(t, c); len(files) != 2 {
			t.Errorf("one snapshot has the objects %v", files)
		}

		execute(t, n, "ALTER ENGINE e SET MOUNT_REFRESH = 0")
		time.Sleep(62 * time.Second)
		expectAnswer(t, n.Admin(), staticSum, "conflict")
		_, mounts, err := n.Admin().MountedOn("e", []db.Collection{collectionT(t, n)})
		if err != nil || mounts[0].State != db.MountExpired || len(mountFiles(t, c)) > 0 {
			t.Errorf("got %+v, %v, with the objects %v", mounts, err, mountFiles(t, c))
		}
		if _, err := n.Admin().Mount(t.Context(), "e", []db.Name{tableT}, true); err != nil {
			t.Fatal(err)
		}
		expectAnswer(t, n.Admin(), staticSum, "2 3")
	})
}

func collectionT(t *testing.T, n *harness.Node) db.Collection {
	c, err := n.Admin().Collection(tableT)
	if err != nil {
		t.Fatal(err)
	}
	return c
}
