package plan

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

// templates are queries whose plans may depend on their literals: # is an int, ~ any number and $ a string.
var templates = []string{
	"SELECT a, b FROM t WHERE a = # AND s LIKE $ AND c BETWEEN ~ AND ~ ORDER BY # DESC LIMIT # OFFSET #",
	"SELECT tags[#], user[$], items[:p].x, user -> $ ->> # FROM t WHERE tags[#] IN ($, $)",
	"SELECT a + #, COUNT(*) FROM t GROUP BY a + #",
	"SELECT a + ~, b, SUM(c * #) FROM t GROUP BY #, # HAVING SUM(c * #) > ~ ORDER BY SUM(c * #)",
	"SELECT a + #, COUNT(#) FILTER (WHERE s = $) FROM t GROUP BY a + #, b",
	"SELECT DISTINCT a + :p, s || $ FROM t ORDER BY s || $, a + :p",
	"SELECT ~ + ~ * -~, -~, (# + #) * ~, CAST(~ AS decimal), CAST(# * ~ AS decimal)",
	"SELECT INTERVAL # DAY, INTERVAL $ HOUR, INTERVAL $, $::interval, INTERVAL :p MONTH, TIMESTAMP $",
	"SELECT FIELD($), FIELD($, :p) FROM TABLE($) HINT(access_path = $)",
	"SELECT 1 FROM t HINT(access_path = :p)",
	"DESCRIBE t OPTION(max_field_depth = #)",
	"SELECT SUM(y) AS y FROM (SELECT a, a + # AS y FROM t) GROUP BY a + # HAVING y > #",
	"SELECT x FROM (SELECT a + # AS x, a + # AS x FROM t)",
	"WITH w AS (SELECT *, # AS k FROM t WHERE CAST(ts AS timestamp) > $) SELECT tags[k], u.x, i FROM w, UNNEST(items WITH ORDINALITY i) u",
	"SELECT CASE a WHEN # THEN $ ELSE $ END, * EXCEPT(a) FROM (VALUES (#, $), (~, NULL)) v(a, b) WHERE NOT (a < # OR b IS NULL)",
}

func fill(template string, r *rand.Rand) string {
	choices := map[string][]string{
		"#": {"1", "1", "2", "2", "0"},
		"~": {"1", "0.1", "0.10", "0.10000000000000001", "0.7", "1e1", "9223372036854775808", "9223372036854775809"},
		"$": {"'t'", "'t'", "'1'", "'2 days'", "'1 year'", "'column_scan'"},
	}
	return regexp.MustCompile(`[#~$]`).ReplaceAllStringFunc(template, func(hole string) string {
		return choices[hole][r.IntN(len(choices[hole]))]
	})
}

// withoutRepeats drops repeated keys and calls, which a plan made for unequal literals does not know to share.
func withoutRepeats(shown string) string {
	lines := strings.Split(shown, "\n")
	for i, line := range lines {
		if rest, ok := strings.CutPrefix(line, "group by ("); ok {
			items := strings.Split(strings.Replace(rest, ") ", ", ", 1), ", ")
			slices.Sort(items)
			lines[i] = fmt.Sprint(slices.Compact(items))
		}
	}
	return strings.Join(lines, "\n")
}

func TestCachedPlansAgreeWithFreshOnes(t *testing.T) {
	params := []value.Value{
		value.NewInt(1), value.NewInt(2), value.NewFloat(1), value.NewString("a"), value.NewString("index_scan"),
		value.NewNull(), value.NewArray(nil),
	}
	shared, cat := NewPlanner(), newCatalog()
	var wg sync.WaitGroup
	for seed := range uint64(4) {
		wg.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 1500 {
				req := Request{
					SQL:          fill(templates[r.IntN(len(templates))], r),
					Params:       map[string]value.Value{"p": params[r.IntN(len(params))]},
					DefaultLimit: r.Int64N(3),
				}
				cached, fresh := show(shared, cat, req), show(NewPlanner(), cat, req)
				if withoutRepeats(cached) != withoutRepeats(fresh) {
					t.Errorf("%s with %v\ncached:\n%sfresh:\n%s", req.SQL, req.Params, cached, fresh)
					return
				}
			}
		})
	}
	wg.Wait()
}

func mustPlan(t testing.TB, p *Planner, cat Catalog, sql string) *Plan {
	t.Helper()
	plan, _, err := p.Plan(cat, Request{SQL: sql})
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return plan
}

func TestWhichTextsShareAPlan(t *testing.T) {
	for _, c := range []struct {
		first, second string
		shared        bool
	}{
		{"SELECT a FROM t WHERE a = 1 AND s = 'x' LIMIT 5", "SELECT a\nFROM t /* again */ WHERE a=22 AND s='it''s' LIMIT 9", true},
		{"SELECT a FROM t WHERE a > -1.5", "SELECT a FROM t WHERE a > -2.5", true},
		{"SELECT a FROM t WHERE ts > TIMESTAMP '2020-01-01'", "SELECT a FROM t WHERE ts > TIMESTAMP '2021-01-01'", true},
		{"SELECT a % 2 FROM t GROUP BY a % 2", "SELECT a % 3 FROM t GROUP BY a % 3", true},
		{"SELECT tags[1] FROM t WHERE a = 1", "SELECT tags[1] FROM t WHERE a = 2", true},
		{"SELECT tags[1] FROM t", "SELECT tags[2] FROM t", false},
		{"SELECT a FROM t WHERE a = 1", "SELECT a FROM t WHERE a = 1.0", false},
		{"SELECT id FROM t", "SELECT Id FROM t", false},
	} {
		p, cat := NewPlanner(), newCatalog()
		first := mustPlan(t, p, cat, c.first)
		if shared := mustPlan(t, p, cat, c.second) == first; shared != c.shared {
			t.Errorf("%s and %s: shared is %v", c.first, c.second, shared)
		}
		if mustPlan(t, p, cat, c.first) != first {
			t.Errorf("%s was forgotten", c.first)
		}
	}
}

func TestCatalogChangesInvalidate(t *testing.T) {
	p, cat, name := NewPlanner(), newCatalog(), CollectionName{"commons", "t"}
	const sql = "SELECT fresh FROM t"
	if plan := mustPlan(t, p, cat, sql); len(plan.Warnings) != 1 {
		t.Errorf("before the field exists: %q", plan.Warnings)
	}
	cat[name].fields = append(cat[name].fields, "fresh")
	if plan := mustPlan(t, p, cat, sql); plan.Warnings != nil || p.cache.plans != 1 {
		t.Errorf("once it exists: %q, with %d plans cached", plan.Warnings, p.cache.plans)
	}
	delete(cat, name)
	if got := show(p, cat, Request{SQL: sql}); !strings.HasPrefix(got, "not found at 1:19") {
		t.Errorf("after the drop: %s", got)
	}
}

func TestMissingParameterOnACacheHit(t *testing.T) {
	p, cat := NewPlanner(), newCatalog()
	show(p, cat, Request{SQL: "SELECT :n", Params: testParams})
	if got := show(p, cat, Request{SQL: "SELECT\n  :n"}); !strings.HasPrefix(got, "error at 2:3") {
		t.Error(got)
	}
}

func TestCacheIsBounded(t *testing.T) {
	p, cat := NewPlanner(), newCatalog()
	check := func(wantPlans func(int) bool) {
		t.Helper()
		var counted cache
		for _, s := range p.cache.shapes {
			counted.count(s, 1)
		}
		if counted.full() || counted.plans != p.cache.plans || counted.bytes != p.cache.bytes || !wantPlans(counted.plans) {
			t.Fatalf("%d plans in %d bytes, recorded as %d in %d", counted.plans, counted.bytes, p.cache.plans, p.cache.bytes)
		}
	}
	mustPlan(t, p, cat, "SELECT 1"+strings.Repeat(" ", maxEntryBytes))
	check(func(n int) bool { return n == 0 })
	for i := range 100 {
		mustPlan(t, p, cat, fmt.Sprintf("SELECT tags[%d] FROM t", i))
	}
	check(func(n int) bool { return n == maxVariants })
	for i := range 2 * maxCachedPlans {
		mustPlan(t, p, cat, fmt.Sprintf("SELECT 1 AS c%d", i))
	}
	check(func(n int) bool { return n > maxCachedPlans-maxVariants })
	for i := range 80 {
		mustPlan(t, p, cat, fmt.Sprintf("SELECT '%s' AS c%d", strings.Repeat("x", maxEntryBytes/2), i))
	}
	check(func(n int) bool { return n < maxCachedPlans })
}

const shortQuery = `SELECT _id, ts, user.name FROM t
	WHERE userId = 12345 AND CAST(ts AS timestamp) >= TIMESTAMP '2024-05-01 00:00:00' ORDER BY ts DESC LIMIT 20`

func TestCacheHitAllocatesOnlyItsSlots(t *testing.T) {
	p, cat := NewPlanner(), newCatalog()
	if n := testing.AllocsPerRun(20, func() { mustPlan(t, p, cat, shortQuery) }); n > 1 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkPlan(b *testing.B) {
	cat, warm := newCatalog(), NewPlanner()
	for name, planner := range map[string]func() *Planner{"hit": func() *Planner { return warm }, "miss": NewPlanner} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := planner().Plan(cat, Request{SQL: shortQuery}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestJoinsAreOrderedAgainWhenSizesChange(t *testing.T) {
	p, cat := NewPlanner(), newCatalog()
	const sql = "SELECT 1 FROM t JOIN shop.orders USING (id)"
	first, small := mustPlan(t, p, cat, sql), cat[CollectionName{"commons", "t"}]
	if small.documents++; mustPlan(t, p, cat, sql) != first {
		t.Error("one more row made a new plan")
	}
	small.documents = 1e9
	if build := mustPlan(t, p, cat, sql).Root.(*Project).Input.(*Join).Build.(*Scan); build.Source != 1 || p.cache.plans != 1 {
		t.Errorf("builds on source %d, with %d plans cached", build.Source, p.cache.plans)
	}
}
