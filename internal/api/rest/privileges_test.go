package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/syntax"
)

// callers are in order of what they may do. "key" has a valid key and no privilege.
var callers = []string{"anyone", "key", "read-only", "member", "admin"}

// everyCall holds every route and statement, in an order in which each succeeds, after the least caller who may make
// it. $name is the last value that a reply gave for that field.
const everyCall = `
anyone    GET /
anyone    GET /healthz
anyone    GET /identity?challenge=x
anyone    GET /openapi.json
read-only GET /v1/orgs/self
member    GET metrics
read-only GET deploymentsettings
read-only GET virtualinstances
read-only GET virtualinstances/main

member    POST ws {"name":"w"}
read-only GET ws
read-only GET ws/w
member    POST ws/w/collections {"name":"c"}
member    PUT ws/w/collections/c {"description":"d"}
key       GET collections
read-only GET ws/w/collections
read-only GET ws/w/collections/c
member    POST ws/w/collections/c/docs {"data":[{"_id":"a","n":1},{"_id":"b"}]}
member    PATCH ws/w/collections/c/docs {"data":[{"_id":"a","patch":[{"op":"ADD","path":"/m","value":2}]}]}
member    DELETE ws/w/collections/c/docs {"data":[{"_id":"b"}]}
member    POST ws/w/collections/c/load [{"n":2}]
member    POST ws/w/collections/c/uploads [{"n":2}]
member    DELETE ws/w/collections/c/load?run=r
read-only POST ws/w/collections/c/offsets/commit {"name":["1"]}
read-only GET ws/w/collections/c/offsets/commit?fence=1
key       GET virtualinstances/main/mounts
read-only GET virtualinstances/main/mounts/w.c
read-only POST virtualinstances/main/mounts/w.c/offsets/commit {"name":["1"]}
admin     POST backup {}

member    POST integrations {"name":"i","s3":{"endpoint":"http://127.0.0.1:1"}}
member    PUT integrations/i {"description":"d"}
read-only GET integrations
read-only GET integrations/i
member    DELETE integrations/i
member    POST ws/w/collections/c/sources {"name":"s","folder":{"path":"."}}
member    PUT ws/w/collections/c/sources/s {"folder":{"settings":{"folder_scan_frequency":"PT1M"}}}
read-only GET ws/w/collections/c/sources
read-only GET ws/w/collections/c/sources/s
member    POST ws/w/collections/c/sources/s/suspend {"resume_after_duration":"PT5M"}
member    POST ws/w/collections/c/sources/s/resume
member    DELETE ws/w/collections/c/sources/s
member    POST ws/w/collections/c/sources {"name":"s","silent":{}}
member    POST ws/w/collections/c/sources/s/resync
member    POST ws/w/collections/c/ingest_errors/replay {}
member    DELETE ws/w/collections/c/ingest_errors
key       GET functions
member    GET activity?after_ms=0
member    POST ws/w/samples/file [{"n":2}]
member    POST ws/w/samples/source {"folder":{"path":"."}}
key       POST transformations/preview {"sql":"SELECT n + 1 AS m FROM _input","data":[{"n":1}]}

member    POST ws/w/aliases {"name":"a","collections":["w.c"]}
member    POST ws/w/aliases/a {"collections":["w.c"]}
key       GET aliases
read-only GET ws/w/aliases
read-only GET ws/w/aliases/a
member    POST ws/w/views {"name":"v","query":"SELECT n FROM w.a"}
member    POST ws/w/views/v {"query":"SELECT n, m FROM w.a"}
key       GET views
read-only GET ws/w/views
read-only GET ws/w/views/v

read-only POST queries {"sql":{"query":"SELECT n, unknown FROM w.v"}}
read-only POST virtualinstances/main/queries {"sql":{"query":"SELECT * FROM w.a"}}
read-only POST queries/validations {"sql":{"query":"SELECT * FROM w.v WHERE n = :n LIMIT :most"}}
key       POST queries {"sql":{"query":"SELECT 1"},"async":true}
key       POST queries {"sql":{"query":"SELECT * FROM UNNEST([1, 2, 3] AS n)"},"max_initial_results":1}
key       GET queries
key       GET virtualinstances/main/queries
key       GET queries/$query_id
key       GET queries/$query_id/pages?cursor=1&docs=1
key       DELETE queries/$query_id

member    POST ws/w/lambdas {"name":"l","sql":{"query":"SELECT n FROM w.c"}}
member    POST ws/w/lambdas/l/versions {"sql":{"query":"SELECT :x x FROM w.c","default_parameters":[{"name":"x","type":"int","value":"1"}]},"is_public":true}
member    POST ws/w/lambdas/l/tags {"tag_name":"t","version":"$version"}
anyone    POST /v1/public/shared_lambdas/$public_access_id {}
read-only POST ws/w/lambdas/l/versions/$version {}
read-only POST ws/w/lambdas/l/tags/t
key       GET lambdas
read-only GET ws/w/lambdas
read-only GET ws/w/lambdas/l/versions
read-only GET ws/w/lambdas/l/versions/$version
read-only GET ws/w/lambdas/l/tags
read-only GET ws/w/lambdas/l/tags/t
member    POST ws/w/scheduled_lambdas {"ql_name":"l","cron_string":"0 0 29 2 *"}
member    POST ws/w/scheduled_lambdas/$rrn {"total_times_to_execute":2}
read-only GET ws/w/scheduled_lambdas
read-only GET ws/w/scheduled_lambdas/$rrn
member    DELETE ws/w/scheduled_lambdas/$rrn
member    DELETE ws/w/lambdas/l/tags/t
member    DELETE ws/w/lambdas/l/version/$version
member    DELETE ws/w/lambdas/l
member    DELETE ws/w/views/v
member    DELETE ws/w/aliases/a
member    DELETE ws/w/collections/c
member    DELETE ws/w

admin     POST roles {"role_name":"r","privileges":[{"action":"QUERY_DATA_WS","resource_name":"w","cluster":"*ALL*"}]}
admin     POST roles/r {"row_policies":[{"filter":"n = 1"}]}
member    GET roles
member    GET roles/r
admin     POST users {"email":"u@example.com","roles":["r"]}
admin     POST users/u@example.com {"first_name":"U"}
member    GET users
member    GET users/u%40example.com
read-only GET users/self
admin     POST users/u@example.com/apikeys {"name":"k"}
admin     GET users/u@example.com/apikeys
admin     DELETE users/u@example.com/apikeys/k
member    POST users/self/apikeys {"name":"k","expiry_time":"2999-01-01T00:00:00Z"}
member    POST users/self/apikeys/k {"state":"SUSPENDED"}
member    GET users/self/apikeys
member    GET users/self/apikeys/k
member    DELETE users/self/apikeys/k
admin     DELETE users/u@example.com
admin     DELETE roles/r

member    SQL CREATE WORKSPACE w
member    SQL CREATE SCHEMA x
member    SQL CREATE COLLECTION w.c
member    SQL CREATE TABLE w.t (n int PRIMARY KEY)
member    SQL ALTER TABLE w.t ADD COLUMN m int
member    SQL ALTER COLLECTION w.c SET description = 'd'
member    SQL CREATE INDEX i ON w.t (m)
member    SQL CREATE UNIQUE INDEX j ON w.t (n)
member    SQL CREATE TEXT INDEX words ON w.c (s)
member    SQL DROP TEXT INDEX w.words
member    SQL DROP INDEX i
member    SQL INSERT INTO w.c SELECT 1 AS n
member    SQL UPDATE w.c SET n = 2
member    SQL DELETE FROM w.c WHERE n = 3
member    SQL TRUNCATE w.t
member    SQL VACUUM w.c
member    SQL COPY w.c TO 'c.json'
member    SQL COPY w.c FROM 'c.json'
member    SQL CREATE INTEGRATION i TYPE gcs
member    SQL ALTER INTEGRATION i SET description = 'd'
read-only SQL SHOW INTEGRATIONS
member    SQL DROP INTEGRATION i
member    SQL CREATE LOCATION l WITH URL = 'in/'
member    SQL CREATE OR REPLACE LOCATION l WITH URL = 'in/'
member    SQL ALTER LOCATION l RENAME TO m
read-only SQL SHOW LOCATIONS
member    SQL DROP LOCATION m
member    SQL CREATE SOURCE s FOR w.c TYPE silent
member    SQL ALTER SOURCE s FOR w.c RESYNC
key       SQL SHOW SOURCES
member    SQL DROP SOURCE s FOR w.c
member    SQL REPLAY INGEST ERRORS FOR w.c
member    SQL CLEAR INGEST ERRORS FOR w.c
member    SQL CREATE VIEW w.v AS SELECT n FROM w.c
member    SQL CREATE OR REPLACE VIEW w.v AS SELECT n FROM w.c
member    SQL ALTER VIEW w.v AS SELECT n FROM w.c
member    SQL CREATE ALIAS w.a FOR w.c
member    SQL CREATE OR REPLACE ALIAS w.a FOR w.c
member    SQL ALTER ALIAS w.a FOR w.t
read-only SQL SELECT * FROM w.c
read-only SQL EXPLAIN SELECT * FROM w.c
read-only SQL DESCRIBE w.c
read-only SQL SHOW WORKSPACES
read-only SQL SHOW SCHEMAS
key       SQL SHOW TABLES
key       SQL SHOW COLLECTIONS
key       SQL SHOW VIEWS
key       SQL SHOW ALIASES
key       SQL SHOW INDEXES
member    SQL CREATE AGGREGATING INDEX totals ON w.c (n, COUNT(*))
member    SQL DROP AGGREGATING INDEX w.totals
key       SQL SHOW ADVICE
member    SQL CREATE SIMILARITY INDEX w.near ON FIELD w.c:v DIMENSION 2 AS 'faiss::IVF4,Flat'
member    SQL DROP SIMILARITY INDEX w.near
member    SQL CREATE GEOGRAPHY INDEX places ON w.c (g)
member    SQL DROP GEOGRAPHY INDEX w.places
member    SQL CREATE IP INDEX hosts ON w.c (ip)
member    SQL DROP IP INDEX w.hosts
read-only SQL SHOW CREATE TABLE w.t
read-only SQL SHOW CREATE COLLECTION w.c
read-only SQL SHOW CREATE VIEW w.v
read-only SQL SHOW CREATE ALIAS w.a

member    SQL CREATE QUERY LAMBDA w.l AS SELECT n FROM w.c
member    SQL CREATE OR REPLACE QUERY LAMBDA w.l WITH default_parameters = {'x': 1} AS SELECT :x FROM w.c
member    SQL ALTER QUERY LAMBDA w.l SET TAG t = '$version'
read-only SQL EXECUTE QUERY LAMBDA w.l TAG t WITH x = 2
member    SQL CREATE SCHEDULED LAMBDA FOR w.l WITH cron_string = '0 0 29 2 *'
member    SQL ALTER SCHEDULED LAMBDA '$rrn' SET total_times_to_execute = 1
key       SQL SHOW QUERY LAMBDAS
key       SQL SHOW SCHEDULED LAMBDAS
member    SQL DROP SCHEDULED LAMBDA '$rrn'
member    SQL DROP QUERY LAMBDA w.l TAG t
member    SQL DROP QUERY LAMBDA w.l VERSION '$version'
member    SQL DROP QUERY LAMBDA w.l
key       SQL SHOW RUNNING QUERIES
key       SQL CANCEL QUERY '$query_id'

admin     SQL CREATE ROLE r
admin     SQL ALTER ROLE r SET description = 'd'
admin     SQL GRANT QUERY_DATA_WS, WRITE_DATA_WS ON w TO ROLE r
admin     SQL REVOKE WRITE_DATA_WS ON w FROM ROLE r
admin     SQL CREATE ROW POLICY ON w.* FOR ROLE r USING (n = 1)
admin     SQL DROP ROW POLICY ON w.* FOR ROLE r
admin     SQL CREATE USER u WITH roles = ['read-only']
admin     SQL ALTER USER u SET last_name = 'U'
admin     SQL GRANT ROLE r TO USER u
admin     SQL REVOKE ROLE r FROM USER u
member    SQL CREATE API KEY k WITH role = r
member    SQL ALTER API KEY k SET state = SUSPENDED
admin     SQL ALTER QUOTA ON ROLE r SET concurrency = 1
admin     SQL SHOW QUOTAS
admin     SQL DROP QUOTA ON ROLE r
member    SQL SHOW USERS
member    SQL SHOW ROLES
member    SQL SHOW API KEYS
member    SQL DROP API KEY k
admin     SQL DROP USER u
admin     SQL DROP ROLE r
admin     SQL SELECT * FROM _system.audit
admin     SQL SELECT * FROM _system.quotas
member    SQL SELECT * FROM _system.users
member    SQL SELECT * FROM _system.roles
member    SQL SELECT * FROM _system.api_keys
key       SQL SELECT * FROM _system.query_history
key       SQL SELECT * FROM _system.ingest_errors

member    SQL DROP VIEW w.v
member    SQL DROP ALIAS w.a
member    SQL DROP TABLE w.t
member    SQL DROP COLLECTION w.c
member    SQL DROP WORKSPACE w
member    SQL DROP SCHEMA x
`

// everyClusterCall is like everyCall, for what a single server refuses.
const everyClusterCall = `
member    POST virtualinstances {"name":"e","type":"LARGE","auto_suspend_seconds":900,"mount_type":"LIVE"}
member    POST virtualinstances/e {"new_size":"XLARGE2","description":"d"}
member    POST virtualinstances/e/mounts {"collection_paths":["commons.c"]}
read-only GET virtualinstances/e/mounts/commons.c
member    DELETE virtualinstances/e/mounts/commons.c
member    POST virtualinstances/e/suspend
member    POST virtualinstances/e/resume
member    PUT deploymentsettings {"default_query_vi":"main"}
member    DELETE virtualinstances/e
member    SQL CREATE ENGINE e WITH NODES = 1
member    SQL ALTER ENGINE e SET AUTO_STOP = 5
member    SQL STOP ENGINE e
member    SQL START ENGINE e
read-only SQL USE ENGINE e
key       SQL USE ENGINE main
read-only SQL SHOW ENGINES
read-only SQL SELECT * FROM _system.engines
member    SQL DROP ENGINE e
`

// startCluster is [start] on a cluster of one node.
func startCluster(t testing.TB) fixture {
	twin := &cluster.Twin{TTL: time.Minute}
	node, store, err := twin.Join(t.Context(), cluster.Member{ID: "only", Roles: cluster.AllRoles})
	must(0, err)
	t.Cleanup(func() { node.Close(); must(0, store.Close()) })
	return startWith(t, db.Options{Dir: t.TempDir(), Manual: true, Cluster: node, Meta: store, Bucket: bucket.NewTwin(func(string) error { return nil })})
}

var remembered = regexp.MustCompile(`"(query_id|version|rrn|public_access_id)":"([^"]+)"`)

// TestEveryCall makes each call as each caller. The admin repeats one that is refused, which shows that the refusal
// changed nothing. Requests and replies are checked against the served OpenAPI description.
func TestEveryCall(t *testing.T) {
	for rank, caller := range callers {
		t.Run(caller, func(t *testing.T) {
			made := map[string]bool{}
			start(t).makeCalls(t, everyCall, rank, made)
			startCluster(t).makeCalls(t, everyClusterCall, rank, made)
			for _, r := range routes {
				if method, path := r.split(); !made[method+" "+path] {
					t.Errorf("the route %s was not called", r.pattern)
				}
			}
			for _, form := range syntax.Forms() {
				if !made[form.Words] {
					t.Errorf("the statement %s was not run", form.Words)
				}
			}
		})
	}
}

// makeCalls makes calls as one of the callers, and notes which routes and statements they were.
func (f fixture) makeCalls(t *testing.T, calls string, rank int, made map[string]bool) {
	admin, caller := f, callers[rank]
	f = admin.with("")
	if roles := "['" + caller + "']"; caller != "anyone" {
		admin.run("CREATE USER caller WITH roles = " + strings.Replace(roles, "'key'", "", 1))
		f = admin.key("CREATE API KEY first FOR USER caller")
	}
	description, last := admin.description(), map[string]string{}
	for line := range strings.Lines(calls) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		for name, value := range last {
			line = strings.ReplaceAll(line, "$"+name, value)
		}
		method, rest, _ := strings.Cut(line[len("read-only "):], " ")
		path, body, _ := strings.Cut(rest, " ")
		if method == "SQL" {
			if command, ok := must(syntax.Parse(rest)).Statement.(interface{ Tag() string }); ok {
				made[command.Tag()] = true
			}
			method, path, body = "POST", "queries", queryJSON(rest)
		}
		if path[0] != '/' {
			path = Prefix + "/" + path
		}
		a := f.send(method, path, strings.NewReader(body))
		if rank < slices.Index(callers, strings.Fields(line)[0]) {
			if want := map[bool]int{true: 401, false: 403}[rank == 0]; a.code != want {
				t.Errorf("%s\ngot %d %.200s, want %d", line, a.code, a.body, want)
				continue
			}
			a = admin.send(method, path, strings.NewReader(body))
		}
		if a.code != http.StatusOK {
			t.Errorf("%s\ngot %d %.300s", line, a.code, a.body)
			continue
		}
		for _, match := range remembered.FindAllStringSubmatch(a.body, -1) {
			if method == "POST" {
				last[match[1]] = match[2]
			}
		}
		_, pattern := admin.Config.Handler.(*server).mux.Handler(httptest.NewRequest(method, path, nil))
		made[method+" "+pattern] = true
		if err := conforms(description.Paths.Value(strings.TrimSuffix(pattern, "{$}")).GetOperation(method), body, a.body); err != nil {
			t.Errorf("%s\n%.600v", line, err)
		}
	}
}

// description returns the served description, made to refuse any field that it does not name.
func (f fixture) description() *openapi3.T {
	text := strings.ReplaceAll(f.do("GET", openAPIPath, nil).body, `"properties":`, `"additionalProperties":false,"properties":`)
	description := must(openapi3.NewLoader().LoadFromData([]byte(text)))
	must(0, description.Validate(f.t.Context()))
	return description
}

func conforms(op *openapi3.Operation, request, reply string) error {
	check := func(content openapi3.Content, text string) error {
		media := content.Get("application/json")
		if (media != nil) != json.Valid([]byte(text)) {
			return fmt.Errorf("the description and %.100q disagree on being JSON", text)
		} else if media == nil {
			return nil
		}
		var v any
		must(0, json.Unmarshal([]byte(text), &v))
		return media.Schema.Value.VisitJSON(v)
	}
	if request != "" {
		if err := check(op.RequestBody.Value.Content, request); err != nil {
			return err
		}
	}
	return check(op.Responses.Status(http.StatusOK).Value.Content, reply)
}
