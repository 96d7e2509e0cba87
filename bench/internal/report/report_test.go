package report

import (
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

var twoQueries = &suite.Suite{Tables: []suite.Table{{Docs: 1000}}, Queries: []suite.Query{
	{Name: "a", Class: suite.Selective}, {Name: "b", Class: suite.Selective},
}}

func result(name suite.Engine, a, b, load time.Duration) measure.Result {
	return measure.Result{
		Engine: name,
		Load:   engine.Load{Time: load * time.Second, Bytes: int64(load) * 1e6},
		Runs:   map[string][]measure.Run{"a": {{Time: a * time.Millisecond}}, "b": {{Time: b * time.Millisecond}}},
	}
}

func wantLines(t *testing.T, report string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(report), " "), line) {
			t.Errorf("no %q in:\n%s", line, report)
		}
	}
}

func TestComparison(t *testing.T) {
	results := []measure.Result{result(suite.Basalt, 1, 4, 1), result(suite.ClickHouse, 2, 50, 2), result(suite.DuckDB, 8, 32, 4)}
	results[2].Reused = true
	wantLines(t, Comparison(twoQueries, results),
		"| a | 1.00 ms | 2.00 ms | 8.00 ms | 2.00× | 1 |",
		"| **Geometric mean** | 2.00 ms | 10.0 ms | 16.0 ms | 4.00× | |",
		"| DuckDB | 4.00 s | 250 | 4.00× | 4.00 MB | 0.250× |",
		"DuckDB's load figures are from an earlier run.")

	delete(results[0].Runs, "b")
	wantLines(t, Comparison(twoQueries, results), "| **Geometric mean** | | 10.0 ms | 16.0 ms | | |")
}

func TestTargets(t *testing.T) {
	scans := &suite.Suite{Tables: twoQueries.Tables, Queries: []suite.Query{{Name: "a", Class: suite.Scan}, {Name: "b", Class: suite.Scan}}}
	results := []measure.Result{result(suite.Basalt, 1, 4, 3), result("basalt+wire", 1, 1, 3), result(suite.ClickHouse, 18, 2, 2), result(suite.Postgres, 20, 20, 9)}
	results[0].Crowd = measure.Crowd{Clients: 16, Rate: 900, P99: time.Millisecond}
	results[3].Crowd = measure.Crowd{Clients: 16, Rate: 300, P99: 2 * time.Millisecond}
	wantLines(t, Comparison(scans, results),
		"| Scans | the fastest peer for each | 3.00× | at least 2× | Met |",
		"| Scans: the worst, b | the same | 0.500× | at least 0.7× | **Missed** |",
		"| Scans (wire) | the fastest peer for each | 6.00× |",
		"OpenSearch | 3.00× | at least 2× | Met |", "| 0.500× | at most 1× | Met |",
		"| Bulk load | the fastest peer | 0.667× | at least 2× | **Missed** |",
		"DuckDB | 1.50× | at most 1.25× | **Missed** |")
}

func TestBaseline(t *testing.T) {
	r := result(suite.Basalt, 1, 6, 1)
	r.Runs["b"][0].Baseline = 4 * time.Millisecond
	wantLines(t, Comparison(twoQueries, []measure.Result{r}), "| a | 1.00 ms | | 1 |", "| b | 6.00 ms | 1.50× | 1 |")
}

func TestChange(t *testing.T) {
	wantLines(t, Change(twoQueries, [2]string{"Before", "After"}, result(suite.Basalt, 2, 2, 1), result(suite.Basalt, 2, 8, 1)),
		"| b | 2.00 ms | 8.00 ms | 4.00× |",
		"| **Geometric mean** | 2.00 ms | 4.00 ms | 2.00× |")
}
