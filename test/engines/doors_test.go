package engines

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/basalt-db/basalt/internal/api/pgwire"
	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/test/internal/harness"
)

var quiet = slog.New(slog.DiscardHandler)

func TestVirtualInstances(t *testing.T) {
	f := start(t)
	api := rest.New(rest.Options{DB: f.front.Facade(), NoAuth: true, Logger: quiet})
	call := func(request string) string {
		method, rest, _ := strings.Cut(request, " ")
		path, body, _ := strings.Cut(rest, " ")
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, "/v1/orgs/self/"+path, strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		api.ServeHTTP(w, r)
		return w.Result().Status + " " + w.Body.String()
	}
	var made struct{ Data struct{ ID, RRN string } }
	must(0, json.Unmarshal([]byte(strings.TrimPrefix(call(`POST virtualinstances {"name":"e","type":"SMALL"}`), "200 OK")), &made))
	harness.Eventually(t, "e is active", func() bool { return strings.Contains(call("GET virtualinstances/"+made.Data.RRN), `"state":"ACTIVE"`) })
	f.run("CREATE VIEW v AS SELECT n FROM t", "CREATE QUERY LAMBDA l AS SELECT SUM(n) s FROM t")
	next := fmt.Sprint(must(f.admin.Offset(db.Name{Workspace: "commons", Name: "t"})) + 1)
	spell := strings.NewReplacer("$NEXT", next, "$V", "virtualinstances/"+made.Data.ID, "$RRN", made.Data.RRN, "$SUM", `"sql":{"query":"SELECT SUM(n) s FROM v"}`)
	for _, step := range [][2]string{
		{`POST $V/queries {$SUM}`, "commons.t is not mounted on engine e"},
		{`POST $V/mounts {"collection_paths":["commons.t","commons.missing"]}`, "404"},
		{`GET $V/mounts`, `"data":[]`},
		{`POST $V/mounts {"collection_paths":["commons.t"]}`, `"collection_path":"commons.t"`},
		{`POST $V/queries {$SUM}`, sum},
		{`POST queries {"engine":"e",$SUM}`, sum},
		{`POST queries {"sql":{"query":"USE ENGINE e"}}`, `"results":[{"engine":"e"}]`},
		{`GET $V`, "last_queried_ms"},
		{`POST $V {"auto_suspend_seconds":900}`, `"auto_suspend_seconds":900`},
		{`GET $V/mounts/commons.t`, `"stats":{"last_queried_ms"`},
		{`POST $V {"mount_refresh_interval_seconds":null}`, `"mount_type":"STATIC","mount_refresh_interval_seconds":null`},
		{`GET $V/mounts/commons.t`, `"snapshot_expiration_time_millis"`},
		{`POST ws/commons/collections/t/docs {"data":[{"_id":"x","n":1}]}`, "200"},
		{`POST $V/queries {$SUM}`, sum},
		{`POST $V/mounts/commons.t/offsets/commit {"name":["$NEXT"]}`, `"passed":false`},
		{`POST $V/mounts {"collection_paths":["commons.t"]}`, `"type":"STATIC","state":"ACTIVE"`},
		{`POST $V/mounts/commons.t/offsets/commit {"name":["$NEXT"]}`, `"passed":true`},
		{`POST $V/queries {$SUM}`, `{"s":499501}`},
		{`DELETE ws/commons/collections/t/docs {"data":[{"_id":"x"}]}`, "200"},
		{`POST $V {"mount_type":"LIVE","mount_refresh_interval_seconds":60}`, "only STATIC mounts"},
		{`POST $V {"mount_refresh_interval_seconds":0}`, `"mount_type":"LIVE"`},
		{`POST $V/queries {$SUM}`, sum},
		{`POST virtualinstances/main {"mount_type":"STATIC"}`, "always LIVE"},
		{`POST $V {"auto_scaling_policy":{"enabled":true,"min_size":"LARGE","max_size":"SMALL"}}`, "in that order"},
		{`POST $V {"auto_scaling_policy":{"enabled":true,"min_size":"MEDIUM","max_size":"XLARGE2"}}`, `"desired_size":"MEDIUM"`},
		{`POST $V {"auto_scaling_policy":{"enabled":false}}`, `"auto_scaling_policy":{"enabled":false,"min_size":"MEDIUM","max_size":"XLARGE2"}`},
		{`POST $V {"name":"main"}`, "already exists"},
		{`POST $V {"name":"f"}`, `"rrn":"$RRN","name":"f"`},
		{`POST virtualinstances/f/queries {$SUM}`, sum},
		{`POST $V {"name":"e"}`, `"name":"e"`},
		{`POST $V {"new_size":"HUGE"}`, "400"},
		{`PUT deploymentsettings {"default_query_vi":"$RRN"}`, "200"},
		{`GET deploymentsettings`, "$RRN"},
		{`DELETE $V`, "first make another the default"},
		{`POST $V/suspend`, `"state":"SUSPEND`},
		{`POST queries {$SUM}`, "engine e is stopped"},
		{`PUT deploymentsettings {"default_query_vi":"main"}`, "200"},
		{`POST queries {$SUM}`, sum},
		{`POST queries {"engine":"e",$SUM}`, "engine e is stopped"},
		{`POST ws/commons/lambdas/l/tags/latest {"virtual_instance_id":"$RRN"}`, "engine e is stopped"},
		{`POST $V/resume`, "200"},
		{`POST ws/commons/lambdas/l/tags/latest {"virtual_instance_id":"$RRN"}`, sum},
		{`POST $V {"enable_remount_on_resume":false}`, `"enable_remount_on_resume":false`},
		{`POST $V/suspend`, "200"},
		{`GET $V/mounts`, `"data":[]`},
		{`POST $V {"mount_all":true}`, "200"},
		{`DELETE $V/mounts/commons.t`, "DELETING"},
		{`GET $V/mounts/commons.t`, "404"},
		{`POST $V/queries {$SUM}`, "not mounted"},
		{`DELETE virtualinstances/main/mounts/commons.t`, "every collection is mounted on engine main"},
		{`DELETE $V`, `"state":"DELETED"`},
		{`GET $V`, "404"},
	} {
		if got := call(spell.Replace(step[0])); !strings.Contains(got, spell.Replace(step[1])) {
			t.Errorf("%s\ngave %.400s\nwant %s", step[0], got, step[1])
		}
	}
	f.awaitNodes(0)
}

func TestPostgresWire(t *testing.T) {
	f, ctx := start(t), t.Context()
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), pgwire.New(pgwire.Options{DB: f.front.Facade(), NoAuth: true, Logger: quiet})
	go func() { _ = server.Serve(listener) }()
	defer server.Close(context.Background())
	url := "postgres://anyone@" + listener.Addr().String() + "/basalt"
	conn := must(pgx.Connect(ctx, url))
	defer func() { _ = conn.Close(ctx) }()
	engineOf := func(conn *pgx.Conn) (name string) {
		must(0, conn.QueryRow(ctx, "SHOW engine").Scan(&name))
		return name
	}

	must(conn.Exec(ctx, "CREATE ENGINE e WITH NODES = 1 INITIALLY_STOPPED = true; START ENGINE e; CREATE COLLECTION u"))
	must(conn.Exec(ctx, "SELECT COUNT(*) AS before FROM t; USE ENGINE e; SELECT COUNT(*) AS after FROM t"))
	f.want("SELECT engine FROM _system.query_history WHERE sql LIKE 'SELECT COUNT%' ORDER BY started_at", `{"engine":"main"}{"engine":"e"}`)
	must(conn.Exec(ctx, "SET app.tag = 'mine'"))
	var tag string
	must(0, conn.QueryRow(ctx, "INSERT INTO u SELECT current_setting('app.tag') AS tag FROM t WHERE n = $1 RETURNING tag", 7).Scan(&tag))
	must(conn.Exec(ctx, "BEGIN; INSERT INTO u SELECT n FROM t; USE ENGINE main; ROLLBACK"))
	if f.want("SELECT COUNT(*) n FROM u", `{"n":1}`); tag != "mine" || engineOf(conn) != "e" {
		t.Errorf("the tag is %q and the engine %q", tag, engineOf(conn))
	}
	if must(conn.Exec(ctx, "RESET engine")); engineOf(conn) != "" {
		t.Error("RESET kept the engine")
	}
	if _, err := conn.Exec(ctx, "SET engine = missing"); err == nil {
		t.Error("a connection took an engine that does not exist")
	}
	second := must(pgx.Connect(ctx, url+"?engine=e"))
	defer func() { _ = second.Close(ctx) }()
	if engineOf(second) != "e" {
		t.Error("the connection's parameter was ignored")
	}
}
