package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
)

// TestPlans reads cases from testdata. After a deliberate change, run it with -rewrite and review the difference.
func TestPlans(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		p, cat := NewPlanner(), newCatalog()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			req := Request{SQL: d.Input, Params: testParams}
			d.MaybeScanArgs(t, "limit", &req.DefaultLimit)
			first := show(p, cat, req)
			if again := show(p, cat, req); again != first {
				t.Errorf("%s: from the cache:\n%s", d.Pos, again)
			}
			return first
		})
	})
}

// series joins a format applied to 0 to n-1.
func series(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i, i+1)
	}
	return strings.Join(parts, separator)
}

func TestLargeQueries(t *testing.T) {
	for name, sql := range map[string]string{
		"IN list":    "SELECT a FROM t WHERE a IN (" + series(50000, "%[1]d", ",") + ")",
		"OR chain":   "SELECT a FROM t WHERE " + series(20000, "a = %[1]d", " OR "),
		"AND chain":  "SELECT a FROM t WHERE " + series(20000, "f%[1]d <> 1", " AND "),
		"+ chain":    "SELECT " + series(syntax.MaxHeight-10, "f%[1]d", " + ") + " FROM t",
		"aggregates": "SELECT " + series(maxColumns, "SUM(a + %[1]d)", ",") + " FROM t GROUP BY b",
		"columns":    "SELECT " + series(5000, "x%[1]d", ",") + " FROM (SELECT " + series(5000, "a AS x%[1]d", ",") + " FROM t)",
		"joins":      "SELECT 1 FROM t t0 " + series(maxRelations-1, "JOIN t t%[2]d ON t%[2]d.a = t%[1]d.b", " "),
		"one class":  "SELECT 1 FROM t t0 " + series(63, "JOIN t t%[2]d ON t%[2]d.a = t%[1]d.a", " "),
		"unions":     series(2000, "SELECT %[1]d", " UNION "),
		"shared":     "WITH c0 AS (SELECT a FROM t), " + series(40, "c%[2]d AS (SELECT a FROM c%[1]d UNION SELECT a FROM c%[1]d)", ",") + " SELECT a FROM c40",
		"VALUES":     "VALUES " + series(20000, "(%d, '%d')", ","),
		"doubling":   "WITH c0 AS (SELECT a FROM t), " + series(100, "c%[2]d AS (SELECT a + a AS a FROM c%[1]d)", ",") + " SELECT a FROM c100",
	} {
		if _, _, err := NewPlanner().Plan(newCatalog(), Request{SQL: sql}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, sql := range map[string]string{
		"too complex": "SELECT " + strings.Repeat("(", 100) + "a" + strings.Repeat(" BETWEEN 1 AND 2)", 100) + " FROM t",
		"columns":     "WITH c0 AS (SELECT a FROM t), " + series(60, "c%[2]d AS (SELECT *, * FROM c%[1]d)", ",") + " SELECT 1 FROM c60",
		"levels deep": "WITH c0 AS (SELECT a FROM t), " + series(900, "c%[2]d AS (SELECT a FROM c%[1]d)", ",") + " SELECT a FROM c900",
		"relations":   "SELECT 1 FROM t, " + series(maxRelations, "UNNEST(t.tags) u%[1]d", ","),
	} {
		_, _, err := NewPlanner().Plan(newCatalog(), Request{SQL: sql})
		if fault.KindOf(err) != fault.Query || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func FuzzPlan(f *testing.F) {
	for _, template := range templates {
		f.Add(strings.NewReplacer("#", "1", "$", "'a'", "~", "0.5").Replace(template))
	}
	f.Fuzz(func(t *testing.T, sql string) {
		p, req := NewPlanner(), Request{SQL: sql, Params: testParams}
		if first, again := show(p, newCatalog(), req), show(p, newCatalog(), req); first != again {
			t.Errorf("first:\n%sthen:\n%s", first, again)
		}
	})
}
