package shards_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// The source's own transformation computes a field from the merged document, on whichever node has that.
func TestASourcesMergesGetItsComputedFields(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	c := harness.NewCluster(t)
	c.TTL = time.Minute
	c.Configure = func(_ string, opts *db.Options) { opts.Sources.FileRoots = []string{root} }
	c.Start("tailer", cluster.Tailer)
	s := c.Start("front", cluster.AllRoles).Admin()

	records := append(lines(20, `{"_id": "%d", "a": 1, "b": 2}`), lines(20, `{"_id": "%d", "_op": "UPDATE", "a": 10}`)...)
	path, past := filepath.Join(root, "a.json"), time.Now().Add(-time.Minute)
	must(0, os.WriteFile(path, []byte(strings.Join(append(records, `{"a": oops}`, ""), "\n")), 0o600))
	must(0, os.Chtimes(path, past, past))
	ask(t, s, "CREATE COLLECTION docs WITH (shards = 3)")
	ask(t, s, "CREATE SOURCE s FOR docs TYPE folder WITH (path = '.') AS SELECT *, a + b AS total FROM _input")
	harness.Eventually(t, "the file is read", func() bool { return must(s.Source(named("docs"), "s")).Status.Records > 40 })

	var bad harness.Result
	must(s.Query(t.Context(), db.Query{SQL: "SELECT id FROM _system.ingest_errors"}, &bad))
	must(s.ReplayIngestErrors(t.Context(), named("docs"), bad.Rows[0][0].Value.Text(), `{"_id": "7", "_op": "UPDATE", "a": 100}`))
	for total, n := range map[int]int{12: 19, 102: 1} {
		got := ask(t, s, fmt.Sprint("SELECT COUNT(*) AS n FROM docs WHERE total = ", total))
		if got != ask(t, s, fmt.Sprint("SELECT ", n, " AS n")) {
			t.Errorf("%s documents have the total %d, want %d", got, total, n)
		}
	}
}
