package cluster

import (
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

// The tailer keeps its lease, and the other aggregator gives it no reason to hand the shard on.
func TestWritesGoAroundACutLink(t *testing.T) {
	onTwoAggregators(t, func(t *testing.T, c *harness.Cluster, a, b *harness.Node) {
		execute(t, a, "CREATE COLLECTION docs", "INSERT INTO docs SELECT 1 AS n")
		c.Cut("a", "store")
		execute(t, a, "INSERT INTO docs SELECT 2 AS n")
		if refused := a.Write("docs", []string{`{"n": 3}`}); len(refused) > 0 {
			t.Fatal(refused)
		}
		for _, n := range []*harness.Node{a, b} {
			expectAnswer(t, n.Admin(), "SELECT COUNT(*), SUM(n) FROM docs", "3 6")
		}
	})
}
