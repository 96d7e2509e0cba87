package db

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/backup"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/value"
)

// keyed returns the session of a new key of the admin user.
func keyed(t *testing.T, d *DB, name string, spec KeySpec) *Session {
	return must(d.Authenticate(must(d.Admin().CreateAPIKey(t.Context(), auth.Admin, name, spec)).Key))
}

func upload(t *testing.T, s *Session, text string) error {
	_, err := s.Upload(t.Context(), docs, Upload{Name: "a.json", Body: strings.NewReader(text)})
	return err
}

// A transformation could relabel the upstream rows of other tenants.
func TestPolicyTakesAwayUpstream(t *testing.T) {
	root := t.TempDir()
	d := must(Open(t.Context(), Options{Dir: t.TempDir(), Sources: SourceOptions{FileRoots: []string{root}}}))
	defer func() { check(t, d.Close()) }()
	must(answer(t, d.Admin(), "CREATE INTEGRATION lake TYPE s3 WITH (endpoint = 'http://127.0.0.1:1')"))
	tenant := keyed(t, d, "tenant", KeySpec{Policies: []auth.Policy{{Filter: "tenant = 7"}}})
	for _, source := range []string{`{"folder": {"path": "."}}`, `{"integration_name": "lake", "s3": {"bucket": "b"}}`} {
		_, err := tenant.CreateCollectionFrom(t.Context(), docs, []value.Value{must(value.ParseJSON([]byte(source)))})
		wantKind(t, err, fault.Forbidden)
	}
	for _, sql := range []string{"COPY (SELECT 1) TO 'a.json'", "ALTER INTEGRATION lake SET (description = 'x')", "DROP INTEGRATION lake"} {
		wantRefusal(t, tenant, sql, fault.Forbidden)
	}
}

func TestNarrowedKeySeesOnlyItsOwnBadRecords(t *testing.T) {
	d, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE COLLECTION docs WITH (field_mapping_query = 'SELECT CAST(card AS int) % 10 AS last FROM _input')"))
	first, second := keyed(t, d, "first", KeySpec{Role: "member"}), keyed(t, d, "second", KeySpec{Role: "member"})
	check(t, upload(t, first, `{"card": "private"}`))
	must(first.AddDocuments(t.Context(), docs, []byte(`[{"card": "private"}]`)))
	const sql = "SELECT COUNT(*) AS n, COUNT_IF(message LIKE '%private%' OR record LIKE '%private%') AS shown FROM _system.ingest_errors"
	wantAnswer(t, s, sql, "n=2 shown=2")
	wantAnswer(t, first, sql, "n=2 shown=2")
	wantAnswer(t, second, sql, "n=2 shown=0")
}

func TestCheckRunsNoSource(t *testing.T) {
	root, dir := t.TempDir(), t.TempDir()
	d := must(Open(t.Context(), Options{Dir: dir, Sources: SourceOptions{FileRoots: []string{root}}}))
	must(answer(t, d.Admin(), "CREATE COLLECTION docs; CREATE SOURCE s FOR docs TYPE folder WITH (path = '.')"))
	check(t, d.Close())
	d = must(Open(t.Context(), checkOptions(dir)))
	for id := range d.following.Range {
		t.Errorf("source %s has been started", id)
	}
	check(t, d.Close())
}

// afterView is a store that calls a function once, after a read.
type afterView struct {
	meta.Store
	then func()
}

func (a *afterView) View(ctx context.Context, fn func(meta.Reader) error) error {
	err := a.Store.View(ctx, fn)
	if then := a.then; then != nil {
		a.then = nil
		then()
	}
	return err
}

func TestRestoreRepeatsNoSerialNumber(t *testing.T) {
	d, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE TABLE docs (id serial, n int)"))
	d.meta = &afterView{d.meta, func() { must(s.AddDocuments(t.Context(), docs, []byte(`[{"n": 1}]`))) }}
	var stream bytes.Buffer
	check(t, s.Backup(t.Context(), nil, func() io.Writer { return &stream }))
	place, dir := must(bucket.OpenFolder(t.TempDir())), t.TempDir()
	index, _, err := backup.Receive(t.Context(), &stream, place, nil)
	check(t, err)
	check(t, Restore(t.Context(), place, index, dir))
	_, restored := open(t, dir)
	wantAnswer(t, restored, "INSERT INTO docs (n) VALUES (2); SELECT COUNT(*) - COUNT(DISTINCT id) AS repeats FROM docs", "repeats=0")
}

func TestQuotasCoverWrites(t *testing.T) {
	for _, subject := range []string{"API KEY app", "WORKSPACE commons"} {
		d, s := open(t, t.TempDir())
		app := keyed(t, d, "app", KeySpec{})
		must(answer(t, s, "CREATE COLLECTION docs; ALTER QUOTA ON "+subject+" SET queries_per_second = 0.001"))
		must(app.AddDocuments(t.Context(), docs, []byte(`[{}]`)))
		_, err := app.AddDocuments(t.Context(), docs, []byte(`[{}]`))
		wantKind(t, err, fault.Throttled)
		wantKind(t, upload(t, app, "{}"), fault.Throttled)

		must(answer(t, s, "ALTER QUOTA ON "+subject+" SET queries_per_second = 0, concurrency = 1"))
		check(t, upload(t, app, "{}"))
		wantAnswer(t, app, "SELECT COUNT(*) AS n FROM docs", "n=2")
	}
}

func TestEveryWriteIsMeasured(t *testing.T) {
	d, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE COLLECTION docs; INSERT INTO docs (n) VALUES (1), (2); SELECT * FROM docs"))
	must(s.AddDocuments(t.Context(), docs, []byte(`[{}]`)))
	check(t, upload(t, s, "{} {} {}"))
	got := map[string]float64{}
	for _, family := range must(d.metrics.registry.Gather()) {
		m := family.GetMetric()[0]
		got[family.GetName()] = m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
	}
	if got["basalt_data_latency_seconds"] != 3 || got["basalt_ingested_documents_total"] != 6 {
		t.Errorf("three writes of six documents give %v", got)
	}
}

func TestAuditNamesWhoChangedAnIndex(t *testing.T) {
	d, s := open(t, t.TempDir())
	fill(t, s)
	must(answer(t, keyed(t, d, "app", KeySpec{}), "CREATE AGGREGATING INDEX x ON docs (n, COUNT(*)); DROP INDEX x"))
	wantAnswer(t, s, "SELECT key FROM _system.audit WHERE action = 'update collection'", `key="app"; key="app"`)
}

func TestInsertNamesATransformationsInput(t *testing.T) {
	_, s := open(t, t.TempDir())
	wantAnswer(t, s, `CREATE TABLE docs (id int, size int) WITH (field_mapping_query = 'SELECT id, LENGTH(email) AS size FROM _input');
		INSERT INTO docs (id, email) VALUES (1, 'a@b'); SELECT * FROM docs`, "id=1 size=3")
}

func TestSerialPassesTheNumbersThatRowsBring(t *testing.T) {
	dir := t.TempDir()
	d, s := open(t, dir)
	must(answer(t, s, "CREATE TABLE docs (id serial PRIMARY KEY, n int)"))
	check(t, upload(t, s, `{"id": 1, "n": 1} {"id": 2, "n": 2}`))
	must(s.AddDocuments(t.Context(), docs, []byte(`[{"n": 3}, {"id": 1026, "n": 4}, {"id": 1027, "n": 5}]`)))
	wantAnswer(t, s, "SELECT id FROM docs WHERE n <= 3", "id=1; id=2; id=3")
	check(t, d.Close())
	d, s = open(t, dir)
	wantAnswer(t, s, "INSERT INTO docs (n) VALUES (6) RETURNING id > 1027 AS above", "above=true")
	wantRefusal(t, s, "INSERT INTO docs VALUES (9223372036854775807, 7), (DEFAULT, 8)", fault.Invalid)

	must(answer(t, s, "DROP TABLE docs"))
	for _, p := range must(readPairs(t.Context(), d.meta)) {
		if bytes.HasPrefix(p.Key, []byte("serial/")) {
			t.Errorf("%s outlives its table", p.Key)
		}
	}
}

func TestShownStatementCanBeRun(t *testing.T) {
	_, s := open(t, t.TempDir())
	const statement = "CREATE COLLECTION commons.docs WITH (merge_rules = {'n': 'add'}, unindexed = ['a', 'b'])"
	wantAnswer(t, s, statement+"; SHOW CREATE TABLE docs", `statement="`+statement+`"`)
}

func TestWorkspacePolicyCoversItsAliases(t *testing.T) {
	d, s := open(t, t.TempDir())
	must(answer(t, s, `CREATE WORKSPACE raw; CREATE COLLECTION raw.a AS SELECT t FROM UNNEST([7, 8]) AS t; CREATE COLLECTION raw.b AS SELECT 9 AS t;
		CREATE ALIAS one FOR raw.a; CREATE ALIAS two FOR raw.a, raw.b; CREATE ROLE reader; GRANT QUERY_DATA_WS ON commons TO ROLE reader`))
	tenant := keyed(t, d, "tenant", KeySpec{Role: "reader", Policies: []auth.Policy{{Workspace: "commons", Filter: "t = 7"}}})
	wantAnswer(t, tenant, "SELECT t FROM one", "t=7")
	wantAnswer(t, tenant, "SELECT t FROM two", "t=7")
}

func TestRollupUnderAPolicy(t *testing.T) {
	d, s := open(t, t.TempDir())
	must(answer(t, s, "CREATE COLLECTION docs WITH (field_mapping_query = 'SELECT t, SUM(n) AS n FROM _input GROUP BY t'); CREATE ALIAS a FOR docs"))
	check(t, upload(t, s, `{"t": 7, "n": 1} {"t": 8, "n": 2} {"t": 7, "n": 4}`))
	tenant := keyed(t, d, "tenant", KeySpec{Policies: []auth.Policy{{Filter: "t = 7"}}})
	wantAnswer(t, tenant, "SELECT * FROM docs UNION ALL SELECT * FROM a", "t=7 n=5; t=7 n=5")
}
