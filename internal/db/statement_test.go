package db

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
)

// answer runs a script, and returns the sorted rows of its last statement.
func answer(t testing.TB, s *Session, script string) (string, error) {
	var out rowText
	for _, sql := range syntax.Statements(script) {
		out.rows = nil
		if _, err := s.Query(t.Context(), Query{SQL: sql}, &out); err != nil {
			return "", err
		}
	}
	slices.Sort(out.rows)
	return strings.Join(out.rows, "; "), nil
}

func wantAnswer(t *testing.T, s *Session, script, want string) {
	t.Helper()
	if got, err := answer(t, s, script); err != nil || got != want {
		t.Errorf("%s gives %q, %v; want %q", script, got, err, want)
	}
}

func wantRefusal(t *testing.T, s *Session, script string, kind fault.Kind) {
	t.Helper()
	if got, err := answer(t, s, script); err == nil || fault.KindOf(err) != kind {
		t.Errorf("%s gives %q, %v; want an error of kind %d", script, got, err, kind)
	}
}

func TestEveryCommandHasAHandler(t *testing.T) {
	for _, form := range syntax.Forms() {
		if handlers[form.Type] == nil {
			t.Errorf("%s has no handler", form.Words)
		}
	}
}

// Each version is built, put in use and its predecessor dropped, while readers look at the alias twice in one query.
func TestRepointUnderLoad(t *testing.T) {
	_, s := open(t, t.TempDir())
	build := func(v int) string {
		return fmt.Sprintf("CREATE COLLECTION v%d AS SELECT %[1]d AS v FROM UNNEST([1, 2, 3]);", v)
	}
	must(answer(t, s, build(0)+"CREATE ALIAS live FOR v0; CREATE VIEW seen AS SELECT v FROM live"))
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for !done.Load() {
				got, err := answer(t, s, "SELECT COUNT(*) AS n, COUNT(DISTINCT v) AS versions FROM (SELECT v FROM live UNION ALL SELECT v FROM seen)")
				if err != nil || got != "n=6 versions=1" {
					t.Errorf("got %q, %v", got, err)
					return
				}
			}
		})
	}
	for v := 1; v <= 15; v++ {
		wantAnswer(t, s, build(v)+fmt.Sprintf("ALTER ALIAS live FOR v%d; DROP TABLE v%d; SELECT MIN(v) AS v FROM seen", v, v-1), fmt.Sprint("v=", v))
	}
	done.Store(true)
	readers.Wait()
}

// The worst timing of a repoint: after a query has found the alias, and before it finds the collection.
func TestRepointDuringPlanning(t *testing.T) {
	_, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE COLLECTION v1; CREATE COLLECTION v2; CREATE ALIAS live FOR v1"))
	live, tries := Name{Workspace: DefaultWorkspace, Name: "live"}, 0
	check(t, s.aside(t.Context(), func(r *run) error {
		return r.steadily(func() error {
			must(r.relation(live))
			if tries++; tries == 1 {
				must(answer(t, s, "ALTER ALIAS live FOR v2; DROP TABLE v1"))
			}
			p, err := r.resolver.pin(live)
			if err == nil && p.name.Name != "v2" {
				t.Errorf("the alias stands for %s", p.name)
			}
			return err
		})
	}))
}

func TestNoUpdateIsLost(t *testing.T) {
	_, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE TABLE docs (id text PRIMARY KEY, n int); INSERT INTO docs VALUES ('a', 0)"))
	var writers sync.WaitGroup
	for _, increment := range []func(){
		func() { must(answer(t, s, "UPDATE docs SET n = n + 1")) },
		func() {
			must(answer(t, s, "INSERT INTO docs VALUES ('a', 1) ON CONFLICT (id) DO UPDATE SET n = docs.n + excluded.n"))
		},
		func() {
			patch := `[{"_id": "a", "patch": [{"op": "INCREMENT", "path": "/n", "value": 1}]}]`
			check(t, must(s.Write(t.Context(), docs, []byte(patch), WriteOptions{Op: OpPatch})).Documents[0].Err)
		},
	} {
		writers.Go(func() {
			for range 25 {
				increment()
			}
		})
	}
	writers.Wait()
	wantAnswer(t, s, "SELECT n FROM docs", "n=75")
}

func TestViewsReachNoFurtherThanTheirMaker(t *testing.T) {
	d, admin := open(t, t.TempDir())
	must(answer(t, admin, `CREATE SCHEMA private; CREATE SCHEMA secret; CREATE COLLECTION secret.c;
		CREATE COLLECTION private.c AS SELECT t AS tenant FROM UNNEST([1, 2, 3] AS t)`))
	sessionWith := func(role string, policies []auth.Policy, workspaces ...string) *Session {
		r := auth.Role{Name: role, Policies: policies}
		for _, workspace := range workspaces {
			r.Privileges = append(r.Privileges, auth.Privilege{Action: "ALL_WORKSPACE_ACTIONS", Resource: workspace})
		}
		must(d.keys.CreateRole(t.Context(), admin.who, r))
		_, secret, err := d.keys.CreateKey(t.Context(), admin.who, auth.Key{Name: role, User: auth.Admin, Role: role})
		check(t, err)
		return must(d.Authenticate(secret))
	}
	maker := sessionWith("maker", []auth.Policy{{Workspace: "private", Filter: "tenant <= 2"}}, "commons", "private")
	reader := sessionWith("reader", nil, "commons")
	tenant := sessionWith("tenant", []auth.Policy{{Workspace: "private", Filter: "tenant >= 2"}}, "commons")

	wantRefusal(t, maker, "CREATE VIEW v AS SELECT * FROM secret.c", fault.Forbidden)
	wantRefusal(t, maker, "CREATE ALIAS a FOR secret.c", fault.Forbidden)
	must(answer(t, maker, "CREATE VIEW v AS SELECT tenant FROM private.c; CREATE ALIAS a FOR private.c"))
	for _, sql := range []string{"SELECT tenant FROM v", "SELECT tenant FROM a"} {
		wantAnswer(t, admin, sql, "tenant=1; tenant=2")
		wantAnswer(t, reader, sql, "tenant=1; tenant=2")
		wantAnswer(t, tenant, sql, "tenant=2")
	}
	wantAnswer(t, admin, "SELECT COUNT(*) AS n FROM private.c", "n=3")
	wantRefusal(t, reader, "SELECT COUNT(*) AS n FROM private.c", fault.Forbidden) // Though its plan is cached.
	wantRefusal(t, reader, "DELETE FROM a", fault.Forbidden)
	wantRefusal(t, reader, "DESCRIBE a", fault.Unsupported)
	wantRefusal(t, maker, "UPDATE private.c SET tenant = 1", fault.Forbidden)
	wantAnswer(t, maker, "CREATE TABLE copy AS SELECT tenant FROM private.c; SELECT * FROM copy", "tenant=1; tenant=2")
	wantAnswer(t, maker, "SELECT name, documents FROM _system.collections", `name="c" documents=0; name="copy" documents=2`)

	must(d.keys.UpdateRole(t.Context(), admin.who, "maker", func(r *auth.Role) error {
		r.Privileges = r.Privileges[:0]
		return nil
	}))
	wantRefusal(t, admin, "SELECT tenant FROM v", fault.Forbidden)
	wantRefusal(t, admin, "SELECT tenant FROM a", fault.Forbidden)
}

func openForBenchmark(b *testing.B) *Session {
	d := must(Open(b.Context(), Options{Dir: b.TempDir()}))
	b.Cleanup(func() { _ = d.Close() })
	return d.Admin()
}

func BenchmarkLifecycle(b *testing.B) {
	s := openForBenchmark(b)
	for i := range 10_000 {
		must(s.CreateCollection(b.Context(), Name{Workspace: DefaultWorkspace, Name: fmt.Sprint("c", i)}, ""))
	}
	for b.Loop() {
		must(answer(b, s, `CREATE WORKSPACE w; CREATE COLLECTION w.c; CREATE ALIAS w.a FOR w.c; INSERT INTO w.c (n) VALUES (1);
			SELECT * FROM w.a; DROP ALIAS w.a; DROP COLLECTION w.c; DROP WORKSPACE w`))
	}
}

func BenchmarkInsertSelect(b *testing.B) {
	const rows = 500_000
	s := openForBenchmark(b)
	must(answer(b, s, `CREATE COLLECTION source AS SELECT a * 1000 + b AS id, 'name ' || b AS name, a / 8.0 AS x
		FROM UNNEST(SEQUENCE(1, 500) AS a), UNNEST(SEQUENCE(1, 1000) AS b)`))
	for _, kind := range [][2]string{{"collection", ""}, {"keyed", "(id int PRIMARY KEY, name text, x float)"}} {
		b.Run(kind[0], func(b *testing.B) {
			for b.Loop() {
				must(answer(b, s, "CREATE TABLE t "+kind[1]+"; INSERT INTO t SELECT id, name, x FROM source; DROP TABLE t"))
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
