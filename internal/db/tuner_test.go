package db

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// tunable opens a database that tunes itself when told to, with a collection that is just large enough.
func tunable(t *testing.T) *Session {
	d := must(Open(t.Context(), Options{Dir: t.TempDir(), Manual: true, SelfTuning: true}))
	t.Cleanup(func() { must(0, d.Close()) })
	s := d.Admin()
	must(answer(t, s, "CREATE COLLECTION sales"))
	var docs strings.Builder
	for i := range minTunedDocuments {
		fmt.Fprintf(&docs, `{"_id":"%d","shop":"s%d","kind":%d,"customer":%d,"seller":%d,"n":%d,"ts":"2024-01-%02dT%02d:30:00Z"}`+"\n",
			i, i%7, i%3, i*7919%200, i*31%190, i, 1+i*9/minTunedDocuments, i%24)
	}
	must(s.Load(t.Context(), Name{Workspace: DefaultWorkspace, Name: "sales"}, strings.NewReader(docs.String())))
	return s
}

func repeat(t *testing.T, s *Session, later time.Duration, queries ...string) {
	t.Helper()
	for range 2 * minSamples {
		must(answer(t, s, strings.Join(queries, ";")))
	}
	must(0, s.Tune(t.Context(), time.Now().Add(later)))
}

func wantAdvice(t *testing.T, s *Session, want ...string) {
	t.Helper()
	got := mapped(s.Advice(), func(a Advice) string { return a.Action + " " + a.Definition })
	// On a slow machine faded evidence can still be enough to be weighed, and declined, once more.
	for len(want) > 0 && len(got) > len(want) && strings.HasPrefix(got[len(got)-1], "declined") {
		got = got[:len(got)-1]
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Fatalf("the advice is %q, want %q", got, want)
	}
}

func TestSelfTuningIndexes(t *testing.T) {
	s := tunable(t)
	const byKind = "SELECT kind, AVG(n) AS mean FROM sales WHERE UPPER(shop) = 'SECRET' OR shop = 's1' GROUP BY kind ORDER BY kind"
	const recent = "SELECT MAX(n) AS most FROM sales WHERE CAST(ts AS timestamp) < TIMESTAMP '2024-01-04T00:00:00Z'"
	answers := func() string { return must(answer(t, s, byKind)) + must(answer(t, s, recent)) }
	before := answers()
	must(0, s.Tune(t.Context(), time.Now()))
	wantAdvice(t, s)

	repeat(t, s, 0, byKind, recent)
	const made = "DATE_TRUNC('day', CAST(ts AS timestamp)), kind, shop, COUNT(*), MAX(n), SUM(n)"
	wantAdvice(t, s, "created "+made)
	if after := answers(); after != before {
		t.Errorf("the answers changed from %s to %s", before, after)
	}
	if plan := must(answer(t, s, "EXPLAIN ANALYZE "+byKind)); !strings.Contains(plan, "aggregating index: tuned_") {
		t.Errorf("the index was not used:\n%s", plan)
	}

	repeat(t, s, time.Hour, byKind, "SELECT n, COUNT(*) AS c FROM sales GROUP BY n ORDER BY c, n LIMIT 1")
	wantAdvice(t, s, "created "+made, "declined n, COUNT(*)")
	must(0, s.Tune(t.Context(), time.Now().Add(tenure+time.Hour)))
	if wantAdvice(t, s, "created "+made, "declined n, COUNT(*)", "dropped "+made); len(s.Indexes("")) > 0 {
		t.Error("the unused index is still there")
	}
}

// Any index is large beside a collection that takes a few bits a row.
func TestSelfTuningOfANarrowCollection(t *testing.T) {
	s := tunable(t)
	must(answer(t, s, "CREATE COLLECTION narrow"))
	var docs strings.Builder
	for i := range minTunedDocuments {
		fmt.Fprintf(&docs, `{"shop":%d,"n":%d}`+"\n", i/25, i)
	}
	must(s.Load(t.Context(), Name{Workspace: DefaultWorkspace, Name: "narrow"}, strings.NewReader(docs.String())))
	repeat(t, s, 0, "SELECT shop, SUM(n) AS total FROM narrow GROUP BY shop")
	wantAdvice(t, s, "created shop, COUNT(*), SUM(n)")
}

func TestSelfTuningOrder(t *testing.T) {
	s := tunable(t)
	const byCustomer, bySeller = "SELECT n FROM sales WHERE customer = 5", "SELECT n FROM sales WHERE seller = 5"
	repeat(t, s, 0, byCustomer, "SELECT n FROM sales WHERE n BETWEEN 100 AND 200")
	wantAdvice(t, s, "created customer")
	must(0, s.Merge(t.Context(), Name{Workspace: DefaultWorkspace, Name: "sales"}))
	if status := s.Advice()[0].Status; status != "ready" {
		t.Errorf("after a merge the status is %q", status)
	}
	repeat(t, s, tenure/2, bySeller, bySeller, bySeller, byCustomer)
	wantAdvice(t, s, "created customer")

	must(answer(t, s, "ALTER COLLECTION sales PRIMARY INDEX shop"))
	repeat(t, s, 0, bySeller)
	must(0, s.Tune(t.Context(), time.Now().Add(tenure+time.Hour)))
	if got := must(answer(t, s, "SHOW CREATE COLLECTION sales")); !strings.Contains(got, "primary_index = 'shop'") {
		t.Errorf("an explicit order did not stay: %s", got)
	}
}

func TestSelfTuningYields(t *testing.T) {
	s := tunable(t)
	const byShop = "SELECT shop, SUM(n) AS total FROM sales GROUP BY shop"
	must(answer(t, s, "ALTER COLLECTION sales SET self_tuning = false"))
	repeat(t, s, 0, byShop)
	wantAdvice(t, s)

	must(answer(t, s, "ALTER COLLECTION sales RESET (self_tuning)"))
	repeat(t, s, 0, byShop)
	must(answer(t, s, "DROP AGGREGATING INDEX "+s.Advice()[0].Name))
	if repeat(t, s, time.Hour, byShop); len(s.Indexes("")) > 0 {
		t.Error("an index that was dropped by hand came back")
	}
}

func TestLayoutRefusals(t *testing.T) {
	_, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE TABLE t (shop text, n int) PRIMARY INDEX shop, n DESC WITH (description = 'x'); CREATE COLLECTION c"))
	for sql, kind := range map[string]fault.Kind{
		"CREATE AGGREGATING INDEX i ON c (a, ARRAY_AGG(b))":             fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a, SUM(b ORDER BY a))":        fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a > NOW(), SUM(b))":           fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a, SUM(b * RAND()))":          fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a IN (SELECT a FROM t))":      fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a) WITH (leaf_size = 0)":      fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a) WITH (leaves = 1)":         fault.Invalid,
		"CREATE AGGREGATING INDEX i ON c (a, NOSUCH(b))":                fault.Query,
		"CREATE AGGREGATING INDEX i ON t (SHOP)":                        fault.Query,
		"ALTER TABLE t PRIMARY INDEX other":                             fault.Query,
		"ALTER COLLECTION c PRIMARY INDEX 1":                            fault.Invalid,
		"ALTER COLLECTION c PRIMARY INDEX SUM(a)":                       fault.Invalid,
		"ALTER COLLECTION c SET primary_index = 'a LIMIT 1'":            fault.Invalid,
		"ALTER COLLECTION c SET primary_index = 'a, RANK() OVER ()'":    fault.Invalid,
		"ALTER COLLECTION c SET primary_index = 'a; DROP COLLECTION c'": fault.Query,
	} {
		wantRefusal(t, s, sql, kind)
	}
	if got := must(answer(t, s, "ALTER TABLE t DROP PRIMARY INDEX; SHOW CREATE TABLE t")); strings.Contains(got, "primary_index") {
		t.Errorf("the order is still there: %s", got)
	}
}
