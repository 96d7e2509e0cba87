package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/outbound"
)

func (f fixture) with(key string) fixture {
	f.apiKey = key
	return f
}

func queryJSON(sql string) string { return `{"sql":{"query":` + string(must(json.Marshal(sql))) + `}}` }

func (f fixture) post(path, body string) answer {
	f.t.Helper()
	return f.do("POST", Prefix+"/"+path, strings.NewReader(body))
}

func (f fixture) get(path string) answer { return f.do("GET", Prefix+"/"+path, nil) }

// run runs statements that must succeed, and returns the last one's reply.
func (f fixture) run(statements ...string) (a answer) {
	f.t.Helper()
	for _, sql := range statements {
		if a = f.query(sql); a.code != http.StatusOK {
			f.t.Fatalf("%s: %s", sql, a.body)
		}
	}
	return a
}

// field returns the first string of that name in the reply.
func (a answer) field(name string) string {
	match := regexp.MustCompile(`"` + name + `":"([^"]*)"`).FindStringSubmatch(a.body)
	if match == nil {
		panic("no " + name + " in " + a.body)
	}
	return match[1]
}

// key returns a client with the key that a statement makes.
func (f fixture) key(sql string) fixture {
	f.t.Helper()
	return f.with(f.run(sql).field("key"))
}

func (f fixture) rows(sql, want string) {
	f.t.Helper()
	f.want(f.query(sql), 200, `"results":`+want+",")
}

func (f fixture) refuses(code int, text string, statements ...string) {
	f.t.Helper()
	for _, sql := range statements {
		if a := f.query(sql); a.code != code || !strings.Contains(a.body, text) {
			f.t.Errorf("%s\ngot %d %.300s\nwant %d with %s", sql, a.code, a.body, code, text)
		}
	}
}

// await repeats a GET until its reply holds text.
func (f fixture) await(path, text string) answer {
	f.t.Helper()
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if a := f.get(path); strings.Contains(a.body, text) {
			return a
		} else if time.Since(began) > time.Minute {
			f.t.Fatalf("%s never had %s: %s", path, text, a.body)
		}
	}
}

func tenants(t *testing.T) fixture {
	f := start(t)
	f.want(f.post("ws/commons/collections/c/docs", `{"data":[{"_id":"a","tenant":7,"s":"1"},{"_id":"b","tenant":8,"s":"hidden"},{"_id":"c","s":"hidden"}]}`), 200, "")
	return f
}

// endless runs until it is stopped.
const endless = "SELECT COUNT(*) FROM UNNEST(SEQUENCE(1, 9000) AS x) a, UNNEST(SEQUENCE(x, 18000) AS y) b, UNNEST(SEQUENCE(y, 27000) AS z) c WHERE x * y % 7 = z"

func (f fixture) submit(sql string) string {
	a := f.post("queries", `{"async":true,`+queryJSON(sql)[1:])
	f.want(a, 200, `"status":"QUEUED"`)
	return "queries/" + a.field("query_id")
}

func TestRowPolicies(t *testing.T) {
	admin := tenants(t)
	admin.run("CREATE ALIAS a FOR c", "CREATE VIEW v AS SELECT _id FROM c", "CREATE QUERY LAMBDA l AS SELECT _id FROM v",
		"CREATE QUERY LAMBDA wipe AS DELETE FROM c")
	seven := admin.key("CREATE API KEY seven WITH row_policies = [{'filter': 'tenant = 7 -- a comment'}]")
	eight := admin.key("CREATE API KEY eight")
	eight.rows("SELECT COUNT(*) n FROM c", `[{"n":3}]`)
	admin.run("CREATE ROW POLICY ON c FOR API KEY eight USING (tenant = 8)")
	for _, sql := range []string{
		"SELECT _id FROM c", "SELECT _id FROM a", "SELECT _id FROM v", "EXECUTE QUERY LAMBDA l", "SELECT _id FROM c WHERE TRUE OR tenant = 8",
		"SELECT x._id FROM c x JOIN c y ON TRUE", "SELECT (SELECT MAX(_id) FROM c) AS _id",
	} {
		admin.run(sql) // Puts the unfiltered plan in the cache.
		seven.rows(sql, `[{"_id":"a"}]`)
		eight.rows(sql, `[{"_id":"b"}]`)
	}
	seven.rows("SELECT _id FROM c WHERE _id = 'b'", `[]`)
	seven.rows("SELECT _id FROM c WHERE CAST(s AS int) = 1", `[{"_id":"a"}]`) // The cast would quote a hidden value.
	seven.refuses(403, "FORBIDDEN", "INSERT INTO c SELECT 'b' _id, 7 tenant", "UPDATE c SET tenant = 8", "TRUNCATE c", "DROP TABLE c",
		"EXECUTE QUERY LAMBDA wipe", "CREATE ROLE r", "SELECT * FROM _system.audit")
	seven.refuses(501, "row policy", "DESCRIBE c")
	seven.want(seven.post("ws/commons/collections/c/docs", `{"data":[{"_id":"b"}]}`), 403, "row policy")
	seven.want(seven.post("backup", "{}"), 403, "")
	seven.refuses(404, "", "DROP ROW POLICY FOR API KEY seven", "DROP API KEY eight")

	admin.run("CREATE COLLECTION d", "CREATE ROW POLICY ON d FOR API KEY eight USING (FALSE)")
	admin.refuses(400, "key admin/eight", "ALTER COLLECTION d RENAME TO e")

	// What a bound key makes stays bound, even once that key is gone.
	child := seven.key("CREATE API KEY child WITH role = admin")
	link := seven.run("CREATE VIEW mine AS SELECT _id FROM c", "CREATE QUERY LAMBDA p WITH is_public AS SELECT _id FROM c").field("public_access_id")
	admin.run("DROP API KEY seven")
	child.rows("SELECT _id FROM c", `[{"_id":"a"}]`)
	admin.rows("SELECT _id FROM mine", `[{"_id":"a"}]`)
	admin.want(admin.with("").do("POST", "/v1/public/shared_lambdas/"+link, nil), 200, `"results":[{"_id":"a"}]`)
	eight.rows("SELECT public_access_id p FROM _system.query_lambdas WHERE name = 'p'", `[{"p":null}]`)
	eight.rows("SELECT DISTINCT key FROM _system.query_history", `[{"key":"eight"}]`)

	for _, filter := range []string{"", "a) OR (TRUE", "TRUE LIMIT 1", "tenant = :t", "TRUE; SELECT 1", "a /*"} {
		admin.want(admin.post("roles", fmt.Sprintf(`{"role_name":"r","row_policies":[{"filter":%q}]}`, filter)), 400, "is not valid")
	}
}

func TestRolesAddUp(t *testing.T) {
	admin := tenants(t)
	for _, n := range []string{"7", "8"} {
		admin.run("CREATE ROLE t"+n, "GRANT QUERY_DATA_WS ON commons TO ROLE t"+n, "CREATE ROW POLICY FOR ROLE t"+n+" USING (tenant = "+n+")")
	}
	u := admin.key(admin.setUp("CREATE USER u WITH roles = ['t7']", "CREATE API KEY k FOR USER u"))
	for _, step := range [][2]string{
		{"CREATE ROLE idle", "1"}, {"GRANT ROLE idle TO USER u", "1"}, {"GRANT ROLE t8 TO USER u", "2"},
		{"GRANT ROLE 'read-only' TO USER u", "3"}, {"REVOKE ROLE 'read-only', t7 FROM USER u", "1"},
	} {
		admin.run(step[0])
		u.rows("SELECT COUNT(*) n FROM c", `[{"n":`+step[1]+`}]`)
	}
	admin.refuses(400, "held by user u", "DROP ROLE t8")
	admin.run("REVOKE ALL_WORKSPACE_ACTIONS ON ALL FROM ROLE t8")
	u.refuses(403, "QUERY_DATA_WS", "SELECT COUNT(*) n FROM c") // Its plan is cached.
	admin.run("GRANT ALL_WORKSPACE_ACTIONS ON ALL TO ROLE idle")
	admin.refuses(409, "wider", "REVOKE QUERY_DATA_WS ON commons FROM ROLE idle")
}

// setUp runs all statements but the last, which it returns.
func (f fixture) setUp(statements ...string) string {
	f.t.Helper()
	f.run(statements[:len(statements)-1]...)
	return statements[len(statements)-1]
}

func TestNoEscalation(t *testing.T) {
	admin := tenants(t)
	admin.run("CREATE WORKSPACE own", "CREATE ROLE clerk", "GRANT ALL_GLOBAL_ACTIONS TO ROLE clerk", "GRANT ALL_WORKSPACE_ACTIONS ON own TO ROLE clerk",
		"CREATE USER u WITH roles = ['clerk']", "CREATE USER boss WITH roles = ['member']")
	for i, clerk := range []fixture{admin.key("CREATE API KEY k FOR USER u"), admin.key("CREATE API KEY limited WITH role = clerk")} {
		clerk.refuses(403, "FORBIDDEN",
			"GRANT QUERY_DATA_WS ON commons TO ROLE clerk", "GRANT QUERY_DATA_WS ON ALL TO ROLE clerk", "GRANT ROLE admin TO USER u",
			"CREATE USER v WITH roles = ['read-only']", "DROP USER boss", "ALTER USER boss SET roles = []", "CREATE API KEY k FOR USER boss",
			"CREATE ROLE r WITH privileges = [{'action': 'WRITE_DATA_WS', 'resource_name': 'commons'}]",
			"CREATE VIEW own.v AS SELECT * FROM commons.c", "CREATE ALIAS own.a FOR commons.c", "CREATE QUERY LAMBDA own.l AS SELECT * FROM commons.c")
		clerk.refuses(400, "a lambda holds", "CREATE QUERY LAMBDA own.l AS GRANT ROLE admin TO USER u")
		clerk.want(clerk.post("backup", "{}"), 403, "")
		clerk.key(fmt.Sprint("CREATE API KEY wider", i, " WITH role = admin")).refuses(403, "QUERY_DATA_WS", "SELECT * FROM c")
	}
	admin.refuses(400, "INVALIDINPUT", "DROP USER admin", "ALTER USER admin SET roles = []", "DROP API KEY admin", "DROP ROLE member")

	// A lambda lends its maker's right to read, for as long as the maker has it.
	boss := admin.key("CREATE API KEY k FOR USER boss")
	boss.run("CREATE QUERY LAMBDA own.n AS SELECT COUNT(*) n FROM c", "CREATE QUERY LAMBDA own.wipe AS DELETE FROM c",
		"CREATE QUERY LAMBDA own.users AS SELECT * FROM _system.users")
	caller := admin.key(admin.setUp("CREATE ROLE caller", "GRANT EXECUTE_QUERY_LAMBDA_WS ON own TO ROLE caller", "CREATE API KEY app WITH role = caller"))
	caller.rows("EXECUTE QUERY LAMBDA own.n", `[{"n":3}]`)
	caller.refuses(403, "is needed", "SELECT COUNT(*) n FROM c", "EXECUTE QUERY LAMBDA own.wipe", "EXECUTE QUERY LAMBDA own.users")
	admin.run("ALTER USER boss SET roles = []")
	caller.refuses(403, "QUERY_DATA_WS", "EXECUTE QUERY LAMBDA own.n")
	admin.run("DROP USER boss", "CREATE USER boss WITH roles = ['member']")
	caller.refuses(403, "has been deleted", "EXECUTE QUERY LAMBDA own.n")
	boss.refuses(401, "not valid", "SELECT 1")

	brief := admin.key("CREATE API KEY brief WITH expiry_time = '2999-01-01T00:00:00Z'")
	brief.want(brief.query("CREATE API KEY heir"), 200, `"expiry_time":"2999-01-01T00:00:00`)
	brief.refuses(403, "outlast", "CREATE API KEY later WITH expiry_time = '3000-01-01T00:00:00Z'", "ALTER API KEY heir SET clear_expiry_time")
	brief.refuses(404, "", "ALTER API KEY brief SET clear_expiry_time")
}

func TestRevocation(t *testing.T) {
	admin := start(t)
	k := admin.key("CREATE API KEY k")
	session, running := must(admin.db.Authenticate(k.apiKey)), k.submit(endless)
	admin.run("ALTER API KEY k SET state = SUSPENDED")
	admin.want(admin.await(running, `"status":"ERROR"`), 200, "suspended")
	k.refuses(401, "suspended", "SELECT 1")
	if _, err := session.Query(t.Context(), db.Query{SQL: "SELECT 1"}, nil); err == nil || session.Check() == nil {
		t.Error("a session outlived its key")
	}
	admin.run("ALTER API KEY k SET state = ACTIVE")
	k.run("SELECT 1")
	admin.want(admin.post("users/self/apikeys/k", `{"expiry_time":"`+time.Now().Add(time.Second).Format(time.RFC3339Nano)+`"}`), 200, "last_access_time")
	k.await("ws", "has expired")
}

func TestQuotas(t *testing.T) {
	admin := tenants(t)
	throttled := func(f fixture, sql, text, retryAfter string) {
		t.Helper()
		a := f.query(sql)
		if f.want(a, 429, text); !regexp.MustCompile(`^` + retryAfter + `$`).MatchString(a.header.Get("Retry-After")) {
			t.Errorf("Retry-After is %q, want %s", a.header.Get("Retry-After"), retryAfter)
		}
	}
	k := admin.key("CREATE API KEY k WITH role = member")
	child := k.key("CREATE API KEY child")
	admin.run("ALTER QUOTA ON API KEY k SET queries_per_second = 0.001")
	k.run("SELECT 1")
	throttled(k, "SELECT 1", "queries a second", `(9\d\d|1000)`)
	throttled(child, "SELECT 1", "RATELIMITEXCEEDED", `\d+`)

	admin.run("DROP QUOTA ON API KEY k", "ALTER QUOTA ON ROLE member SET concurrency = 1")
	running := k.submit(endless)
	throttled(child, "SELECT 1", "at once", "1")
	k.want(k.post("queries", `{"async":true,"sql":{"query":"SELECT 1"}}`), 429, "at once")
	child.want(child.do("DELETE", Prefix+"/"+running, nil), 404, "")
	admin.rows("SELECT key FROM _system.running_queries WHERE sql LIKE '%SEQUENCE(1, 9000)%' AND key = 'k'", `[{"key":"k"}]`)
	k.want(k.do("DELETE", Prefix+"/"+running, nil), 200, "CANCELLED")
	child.run("SELECT 1")

	admin.run("ALTER QUOTA ON ROLE member SET concurrency = NULL, timeout_ms = 20")
	k.refuses(408, "20ms", endless)
	admin.run("ALTER QUOTA ON ROLE member SET timeout_ms = 0, memory_bytes = 1000")
	if a := k.query("SELECT CARDINALITY(ARRAY_AGG(x)) FROM UNNEST(SEQUENCE(1, 500000) AS x)"); a.code == 200 || !strings.Contains(a.body, "limit of 1 MiB") {
		t.Errorf("past its memory, a query gave %s", a.body)
	}
	admin.run("ALTER QUOTA ON ROLE member SET cpu_seconds_per_day = 1e-6")
	throttled(k, "SELECT 1", "CPU-seconds", `\d+`)

	admin.run("ALTER QUOTA ON WORKSPACE commons SET timeout_ms = 20")
	admin.refuses(408, "20ms", strings.Replace(endless, "FROM", "FROM commons.c t,", 1))
	admin.run("ALTER QUOTA ON WORKSPACE commons SET timeout_ms = 0, queries_per_second = 0.001", "SELECT * FROM c x, c y", "SELECT 1")
	throttled(admin, "SELECT * FROM c", "workspace commons", `\d+`)
	admin.rows("SELECT SUM(running) n FROM _system.quotas", `[{"n":0}]`)
	admin.refuses(400, "INVALIDINPUT", "ALTER QUOTA ON ROLE member SET concurrency = -1", "ALTER QUOTA ON ROLE member SET speed = 1")
	admin.refuses(404, "", "ALTER QUOTA ON WORKSPACE none SET concurrency = 1")
}

func TestStoredResults(t *testing.T) {
	const room = 1 << 20
	dir := t.TempDir()
	admin := startWith(t, db.Options{Dir: dir, ResultDisk: room})
	other := admin.key("CREATE API KEY other WITH role = member")
	store := func(f fixture, rows int) answer {
		return f.post("queries", fmt.Sprintf(`{"max_initial_results":1,"sql":{"query":"SELECT n, 'a\nb' s FROM UNNEST(SEQUENCE(1, %d) AS n) ORDER BY n"}}`, rows))
	}
	pages := func(a answer) string { return "queries/" + a.field("query_id") + "/pages" }
	kept, first := pages(store(other, 3000)), pages(store(admin, 15_000))
	other.want(other.get(first), 404, "")
	admin.want(admin.get(first+"?cursor=1020&offset=3&docs=2"), 200, `"results":[{"n":1024,"s":"a\nb"},{"n":1025,"s":"a\nb"}]`)
	admin.want(admin.get(first+"?cursor=14999"), 200, `"next_cursor":null`)
	admin.want(admin.get(first+"?cursor=99999"), 200, `"results":[]`)
	for _, bad := range []string{"cursor=-1", "docs=0", "docs=100001", "offset=x"} {
		admin.want(admin.get(first+"?"+bad), 400, "not valid")
	}
	for range 5 {
		admin.want(store(admin, 15_000), 200, `"results_total_doc_count":15000`)
	}
	admin.want(store(admin, 40_000), 429, "no room")
	admin.want(admin.get(first), 404, "")
	other.want(other.get(kept), 200, `"current_page_doc_count":3000`)
	var used int64
	for _, entry := range must(os.ReadDir(filepath.Join(dir, "results"))) {
		used += must(entry.Info()).Size()
	}
	if used == 0 || used > room {
		t.Errorf("the results take %d bytes", used)
	}
	other.want(other.do("DELETE", Prefix+"/"+strings.TrimSuffix(kept, "/pages"), nil), 200, "CANCELLED")
	other.want(other.get(kept), 499, "QUERY_CANCELLED")

	admin.want(admin.await(admin.submit("SELECT 1 / 0"), "ERROR"), 200, `"status_code":400`)
	admin.await(admin.submit("INSERT INTO c SELECT 1 n"), `},"last_offset":"1"}`)
	inserted := admin.run("INSERT INTO c SELECT 2 n")
	admin.want(admin.get("queries/"+inserted.field("query_id")), 200, `},"last_offset":"`+inserted.field("last_offset"))
	admin.want(admin.query("SELECT n FROM c"), 200, `"freshness":{"commons.c":"2"}`)
	admin.want(admin.post("queries", `{"async_options":{"client_timeout_ms":60000},"sql":{"query":"SELECT 1 n"}}`), 200, `"results":[{"n":1}]`)
}

func TestLambdas(t *testing.T) {
	options := db.Options{Dir: t.TempDir()}
	f := startWith(t, options)
	const l = "ws/commons/lambdas/l"
	old := f.post("ws/commons/lambdas", `{"name":"l","is_public":true,"sql":{"query":"SELECT TYPEOF(:at) t, :n n","default_parameters":[
		{"name":"at","type":"timestamp","value":"2020-01-01T00:00:00Z"},{"name":"n","type":"int","value":"1"}]}}`)
	f.want(f.post(l+"/tags", `{"tag_name":"live","version":"`+old.field("version")+`"}`), 200, "")
	f.run("CREATE OR REPLACE QUERY LAMBDA l AS SELECT :Needed n FROM c")
	f.stop()

	f = startWith(t, options)
	f.want(f.post(l+"/tags/live", ""), 200, `"results":[{"t":"timestamp","n":1}]`)
	f.want(f.post(l+"/tags/live", `{"parameters":[{"name":"n","value":"5"}]}`), 200, `"n":5}`)
	f.want(f.post(l+"/tags/live", `{"parameters":[{"name":"n","value":"five"}]}`), 400, "parameter")
	f.want(f.post(l+"/tags/latest", ""), 400, "no value was given")
	f.rows("EXECUTE QUERY LAMBDA l WITH Needed = 1", "[]")
	link := "/v1/public/shared_lambdas/" + old.field("public_access_id")
	f.want(f.with("").do("POST", link, nil), 200, "commons.l::"+old.field("version"))
	f.want(f.with("").do("POST", link, strings.NewReader(`{"async":true}`)), 400, "unknown field")

	f.refuses(400, "lambda commons.l", "DROP COLLECTION c")
	f.refuses(400, "is tagged live", "DROP QUERY LAMBDA l VERSION '"+old.field("version")+"'")
	f.refuses(400, "always names", "DROP QUERY LAMBDA l TAG latest")
	f.refuses(400, "cannot write", "CREATE QUERY LAMBDA w WITH is_public AS DELETE FROM c")
	f.refuses(404, "does not exist", "CREATE QUERY LAMBDA bad AS SELECT * FROM none", "CREATE QUERY LAMBDA none.l AS SELECT 1")
	f.refuses(409, "", "CREATE QUERY LAMBDA l AS SELECT 1")
	f.run("CREATE WORKSPACE w", "CREATE QUERY LAMBDA w.l AS SELECT 1", "DROP QUERY LAMBDA l")
	f.refuses(400, "lambda w.l", "DROP WORKSPACE w")
	f.want(f.with("").do("POST", link, nil), 404, "")
}

func TestSchedules(t *testing.T) {
	type delivery struct{ auth, id, body string }
	deliveries, answers := make(chan delivery), make(chan int)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deliveries <- delivery{r.Header.Get("Authorization"), r.Header.Get("Idempotency-Key"), string(must(io.ReadAll(r.Body)))}
		select {
		case code := <-answers:
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	defer hook.Close()
	options := db.Options{Dir: t.TempDir(), Outbound: outbound.Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}}
	f := startWith(t, options)
	rrn := f.run("CREATE QUERY LAMBDA l AS SELECT '{{QUERY_ID}}' s", `CREATE SCHEDULED LAMBDA FOR l WITH cron_string = '@every 1s',
		total_times_to_execute = 2, webhook_url = '`+hook.URL+`/in?token=s3cret', webhook_auth_header = 'Bearer s3cret',
		webhook_payload = '{"rows": {{QUERY_RESULTS}}}'`).field("rrn")
	path := "ws/commons/scheduled_lambdas/" + rrn
	first := <-deliveries
	if first.auth != "Bearer s3cret" || first.body != `{"rows": [{"s":"{{QUERY_ID}}"}]}` {
		t.Errorf("the webhook got %q", first)
	}
	f.query("CREATE SCHEDULED LAMBDA FOR l WITH webhook_auth_header 'Bearer s3cret'")
	f.query("CRATE SCHEDULED LAMBDA FOR l WITH webhook_auth_header = 's3cret")
	for _, a := range []answer{f.get(path), f.run("SELECT * FROM _system.query_history"), f.run("SELECT * FROM _system.audit"), f.run("SHOW SCHEDULED LAMBDAS")} {
		if strings.Contains(a.body, "s3cret") || !strings.Contains(strings.ToLower(a.body), "schedule") && !strings.Contains(a.body, rrn) {
			t.Errorf("a reply shows a secret, or nothing: %s", a.body)
		}
	}
	f.stop()

	// The run that the stop cut short is made again, and tried until the webhook takes it.
	f = startWith(t, options)
	for _, code := range []int{503, 200} {
		if again := <-deliveries; again != first {
			t.Errorf("the webhook got %q, then %q", first, again)
		}
		answers <- code
	}
	if second := <-deliveries; second.id == first.id {
		t.Error("two runs have one Idempotency-Key")
	}
	answers <- 404
	if a := f.await(path, `"execution_count":2`); !strings.Contains(a.body, `{"state":"ERROR","message":"the webhook answered with status 404"}`) || strings.Contains(a.body, "next_execution") {
		t.Errorf("the schedule ended as %s", a.body)
	}
	f.want(f.post(path, `{"total_times_to_execute":9}`), 200, `"ERROR"`)
	f.refuses(400, rrn, "DROP QUERY LAMBDA l")
	member := f.key("CREATE API KEY m WITH role = member")
	member.want(member.post(path, `{"webhook_url":"`+hook.URL+`"}`), 403, "another key")
	member.want(member.post(path, `{"apikey":"`+member.apiKey+`","resume_permanent_error":true}`), 200, "next_execution_date")
	f.run("DROP API KEY m")
	f.await(path, `"query_execution_status":{"state":"ERROR","message":"the API key is not valid"}`)

	f.refuses(400, "INVALIDINPUT", "CREATE SCHEDULED LAMBDA FOR l", "CREATE SCHEDULED LAMBDA FOR l WITH cron_string = '0 0 30 2 *'",
		"CREATE SCHEDULED LAMBDA FOR l WITH cron_string = 'CRON_TZ=UTC'", "CREATE SCHEDULED LAMBDA FOR l WITH cron_string = '@daily', webhook_url = 'file:///x'")
	f.refuses(403, "private address", "CREATE SCHEDULED LAMBDA FOR l WITH cron_string = '0 0 29 2 *', webhook_url = 'http://127.0.0.2:1/'")
}

func TestCrossOrigin(t *testing.T) {
	f := start(t)
	const allowed = "Access-Control-Allow-Origin"
	if a := f.send("OPTIONS", docs, nil, "Origin", testOrigin, "Authorization", ""); a.code != 204 || a.header.Get(allowed) != testOrigin {
		t.Errorf("a preflight got %d %v", a.code, a.header)
	}
	for origin, want := range map[string]string{testOrigin: testOrigin, testOrigin + ".example.org": "", "null": ""} {
		if got := f.do("GET", docs, nil, "Origin", origin).header.Get(allowed); got != want {
			t.Errorf("%s is answered with %q", origin, got)
		}
	}
}

func TestOversight(t *testing.T) {
	f := start(t)
	f.run("CREATE WORKSPACE w", "CREATE ROLE r")
	f.key("CREATE API KEY k WITH role = r").query("SELECT * FROM c")
	f.post("ws/commons/collections/c/docs", `{"data":[{"_id":"a"},{"_id":[]}]}`)
	f.rows("SELECT action FROM _system.audit WHERE key <> '' ORDER BY \"time\"",
		`[{"action":"create workspace"},{"action":"create role"},{"action":"create key"},{"action":"refuse"}]`)
	f.rows("SELECT collection FROM _system.ingest_errors", `[{"collection":"c"}]`)
	f.rows("SELECT key, error_kind FROM _system.query_history WHERE status = 'ERROR'", `[{"key":"k","error_kind":"forbidden"}]`)
	for _, line := range []string{
		"basalt_query_latency_seconds_count 7", "basalt_data_latency_seconds_count 1", `basalt_query_errors_total{kind="forbidden"} 1`,
		`basalt_collection_documents{collection_name="c",workspace_name="commons"} 1`, "basalt_ingest_errors_total 1",
	} {
		if a := f.get("metrics"); !strings.Contains(a.body, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}
