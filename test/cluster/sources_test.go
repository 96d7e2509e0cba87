package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// The records have no ids, so any that a second tailer read again would be counted twice.
func TestASourceMovesWithItsShard(t *testing.T) {
	t.Parallel()
	root, name := t.TempDir(), db.Name{Workspace: db.DefaultWorkspace, Name: "docs"}
	c := harness.NewCluster(t)
	c.TTL = 2 * time.Second
	c.Configure = func(_ string, opts *db.Options) { opts.Sources.FileRoots = []string{root} }
	c.Start("first", cluster.Tailer)
	front := c.Start("front", cluster.Aggregator|cluster.Leaf)
	admin := front.Admin()
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	add := func(file string) {
		path, past := filepath.Join(root, "_"+file), time.Now().Add(-time.Minute)
		check(nil, os.WriteFile(path, []byte(strings.Repeat(`{"n": 1}`+"\n", 10)), 0o600))
		check(nil, os.Chtimes(path, past, past))
		check(nil, os.Rename(path, filepath.Join(root, file)))
	}
	expect := func(records int64, state source.State) {
		t.Helper()
		harness.Eventually(t, "the source is "+string(state), func() bool {
			found, err := admin.Source(name, "s")
			return err == nil && found.Status.State == state && found.Status.Records >= records
		})
		if info, err := front.Query("SELECT 1 FROM docs", nil); err != nil || len(info.Rows) != int(records) {
			t.Fatalf("there are %d documents, %v; want %d", len(info.Rows), err, records)
		}
	}
	add("a.json")
	execute(t, front, "CREATE COLLECTION docs WITH (shards = 2)", "CREATE SOURCE s FOR docs TYPE folder WITH (path = '.')")
	expect(10, source.Watching)

	c.Start("second", cluster.Tailer)
	c.Crash("first")
	add("b.json")
	expect(20, source.Watching)

	check(admin.SuspendSource(t.Context(), name, "s", 0))
	expect(20, source.Suspended)
	add("c.json")
	check(admin.ResumeSource(t.Context(), name, "s"))
	expect(30, source.Watching)

	expectAnswer(t, admin, "ALTER SOURCE s FOR docs RESYNC", "unsupported") // Only the tailer that runs it says so.

	check(admin.DeleteSource(t.Context(), name, "s"))
	node, store, err := c.Join(t.Context(), cluster.Member{ID: "witness"})
	check(nil, err)
	defer func() { node.Close(); check(nil, store.Close()) }()
	stored, err := catalog.Open(t.Context(), store)
	check(nil, err)
	harness.Eventually(t, "a tailer has cleaned up", func() bool {
		retired, err := stored.RetiredSources(t.Context())
		return err == nil && len(retired) == 0
	})
}
