// Package engines tests engines on clusters, through each door.
package engines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/provision"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a cluster in this process, whose collection t has the numbers below 1,000. It is its own provider.
type fixture struct {
	*harness.Cluster
	t     *testing.T
	front *harness.Node // An aggregator, which does not control the engines.
	admin *db.Session
	files string // Only the nodes of engines other than main can read it.

	mu      sync.Mutex
	nodes   map[string]int
	refusal error
}

func start(t *testing.T) *fixture {
	f := &fixture{Cluster: harness.NewCluster(t), t: t, files: t.TempDir(), nodes: map[string]int{}}
	f.TTL = time.Minute // Nothing fails here, however busy the machine is.
	f.Configure = func(id string, opts *db.Options) {
		if strings.HasPrefix(id, "control") {
			opts.Provider = f
		} else if id != "front" {
			opts.Sources.FileRoots = []string{f.files}
		}
	}
	f.Start("control", cluster.Tailer)
	f.front = f.Start("front", cluster.Aggregator|cluster.Leaf)
	f.admin = f.front.Admin()
	f.run("CREATE COLLECTION t", "INSERT INTO t SELECT n FROM UNNEST(SEQUENCE(0, 999) AS n)")
	harness.Eventually(t, "there is a controller", func() bool { _, held := f.front.Member.Holder("engines"); return held })
	return f
}

func (f *fixture) Scale(_ context.Context, g provision.Group) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refusal != nil || f.t.Context().Err() != nil {
		return f.refusal
	}
	for n := f.nodes[g.Engine]; n != g.Nodes; f.nodes[g.Engine] = n {
		if n < g.Nodes {
			n++
			f.StartMember(cluster.Member{ID: fmt.Sprint(g.Engine, n), Roles: cluster.Leaf, Engine: g.Engine, Slot: n})
		} else {
			f.Stop(fmt.Sprint(g.Engine, n))
			n--
		}
	}
	return nil
}

func (f *fixture) Keep(ctx context.Context, engines []string) error {
	if slices.Contains(engines, "e") {
		return nil
	}
	return f.Scale(ctx, provision.Group{Engine: "e"})
}

func (*fixture) Release() {}

// running counts the nodes of the engine e.
func (f *fixture) running() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes["e"]
}

func (f *fixture) awaitNodes(n int) {
	f.t.Helper()
	harness.Eventually(f.t, fmt.Sprint("e has ", n, " nodes"), func() bool { return f.running() == n })
}

func (f *fixture) as(s *db.Session, sql string) (string, error) {
	var out harness.Result
	_, err := s.Query(f.t.Context(), db.Query{SQL: sql, Params: map[string]value.Value{"most": value.NewInt(2)}}, &out)
	var rows []string
	for _, row := range out.Rows {
		rows = append(rows, string(db.AppendRow(nil, row)))
	}
	return strings.Join(rows, ""), err
}

func (f *fixture) run(statements ...string) (rows string) {
	f.t.Helper()
	for _, sql := range statements {
		var err error
		if rows, err = f.as(f.admin, sql); err != nil {
			f.t.Fatalf("%s: %s", sql, harness.Explain(err))
		}
	}
	return rows
}

func (f *fixture) want(sql, part string) {
	f.t.Helper()
	if rows := f.run(sql); !strings.Contains(rows, part) {
		f.t.Errorf("%s\ngave %s\nwant %s", sql, rows, part)
	}
}

func (f *fixture) refuses(s *db.Session, sql string, kind fault.Kind, part string) {
	f.t.Helper()
	if _, err := f.as(s, sql); err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), part) {
		f.t.Errorf("%s\ngave %v, want %v with %q", sql, err, kind, part)
	}
}

// user returns the session of a new user with some grants.
func (f *fixture) user(name string, grants ...string) *db.Session {
	f.run("CREATE ROLE "+name, "CREATE USER "+name+" WITH roles = ['"+name+"']")
	for _, grant := range grants {
		f.run("GRANT " + grant + " TO ROLE " + name)
	}
	var made struct{ Key string }
	must(0, json.Unmarshal([]byte(f.run("CREATE API KEY k FOR USER "+name)), &made))
	return must(f.front.Facade().Authenticate(made.Key))
}

// stalled is a query on e that has begun its result, and waits.
type stalled struct {
	began, proceed chan struct{}
	once           sync.Once
	ended          chan error
}

func (s *stalled) Start(db.Header) error { return nil }

func (s *stalled) Row([]value.Member) error {
	s.once.Do(func() { close(s.began); <-s.proceed })
	return nil
}

func (s *stalled) finish() error {
	close(s.proceed)
	return <-s.ended
}

func (f *fixture) stall() *stalled {
	s := &stalled{began: make(chan struct{}), proceed: make(chan struct{}), ended: make(chan error, 1)}
	go func() {
		_, err := f.admin.Query(f.t.Context(), db.Query{SQL: "SELECT n, m FROM t, UNNEST(SEQUENCE(1, 50) AS m)", Engine: "e"}, s)
		s.ended <- err
	}()
	select {
	case <-s.began:
	case err := <-s.ended:
		f.t.Fatal(err)
	}
	return s
}

// settle returns once the controller has acted on every definition so far, since it starts a node for a later one.
func (f *fixture) settle() {
	name := fmt.Sprint("later", time.Now().UnixNano())
	f.run("CREATE ENGINE "+name+"a WITH NODES = 1", "CREATE ENGINE "+name+"b WITH NODES = 1")
}

const (
	sumOnE = "USE ENGINE e; SELECT SUM(n) s FROM t"
	sum    = `{"s":499500}`
	status = "SELECT state, clusters, ready_nodes FROM _system.engines WHERE name = 'e'"
)

func TestLifeOfAnEngine(t *testing.T) {
	f := start(t)
	f.run("CREATE ENGINE e WITH TYPE = S NODES = 2 AUTO_START = false", "CREATE ENGINE IF NOT EXISTS e")
	f.want(status, `{"state":"RUNNING","clusters":1,"ready_nodes":2}`)
	f.want(sumOnE, sum)
	f.want("USE ENGINE e; EXPLAIN SELECT SUM(n) FROM t", "leaves of engine e")
	f.want("USE ENGINE e; SELECT COUNT(*) n FROM information_schema.engine_query_history", `{"n":2}`)

	f.run("ALTER ENGINE e SET NODES = 1")
	f.awaitNodes(1)
	query := f.stall()
	f.run("STOP ENGINE e")
	f.refuses(f.admin, sumOnE, fault.Conflict, "START ENGINE")
	f.settle()
	if f.want(status, "STOPPING"); f.running() != 1 {
		t.Error("a node was stopped under a query")
	}
	must(0, query.finish())
	harness.Eventually(t, "e has stopped", func() bool { return strings.Contains(f.run(status), "STOPPED") })

	f.run("START ENGINE e")
	query = f.stall()
	f.run("STOP ENGINE e WITH TERMINATE = true")
	if err := query.finish(); fault.KindOf(err) != fault.Cancelled || !strings.Contains(err.Error(), "engine e was stopped") {
		t.Errorf("a terminated query ended with %v", err)
	}

	f.run("START ENGINE e")
	f.Start("control2", cluster.Tailer)
	f.Stop("control")
	f.run("ALTER ENGINE e SET NODES = 2")
	f.awaitNodes(2)
	f.run("DROP ENGINE e", "DROP ENGINE IF EXISTS e", "STOP ENGINE IF EXISTS e")
	f.awaitNodes(0)
	f.refuses(f.admin, sumOnE, fault.NotFound, `engine "e" does not exist`)
}

func TestAutoStopAndStart(t *testing.T) {
	f := start(t)
	f.run("CREATE ENGINE e WITH NODES = 1, INITIALLY_STOPPED = true, AUTO_STOP = INTERVAL 100 MILLISECOND")
	f.want(status, "STOPPED")
	f.want("USE ENGINE e; SELECT COUNT(*) n FROM _system.engines WHERE state = 'STOPPED'", `{"n":1}`) // This needs no leaf.
	for range 2 {
		var queries sync.WaitGroup
		for range 4 {
			queries.Go(func() {
				if rows, err := f.as(f.admin, sumOnE); rows != sum {
					t.Errorf("got %s, %v", rows, err)
				}
			})
		}
		queries.Wait()
		f.awaitNodes(0)
	}
}

func TestQueriesShareOutClusters(t *testing.T) {
	f := start(t)
	f.run("CREATE ENGINE e WITH NODES = 1, CLUSTERS = 2")
	first, second := f.stall(), f.stall()
	f.run("ALTER ENGINE e SET CLUSTERS = 1")
	if f.settle(); f.running() != 2 {
		t.Error("the second cluster had neither query, or was stopped under one")
	}
	must(0, errors.Join(first.finish(), second.finish()))
	f.awaitNodes(1)
}

func TestAutoscaling(t *testing.T) {
	const quickly = "SCALE_OUT_AFTER = INTERVAL 100 MILLISECOND, SCALE_IN_AFTER = INTERVAL 200 MILLISECOND"
	t.Run("clusters", func(t *testing.T) { crowd(t, "NODES = 1, MAX_CLUSTERS = 2, "+quickly, `"clusters":2`) })
	t.Run("sizes", func(t *testing.T) {
		crowd(t, "AUTO_SIZE = true, MIN_SIZE = XLARGE, MAX_SIZE = XLARGE2, "+quickly, `"nodes":2`)
	})
}

// crowd queues queries on an engine of one node until it has two, which its row must then show.
func crowd(t *testing.T, options, shows string) {
	f := start(t)
	f.run("CREATE ENGINE e WITH " + options)
	var enough atomic.Bool
	var clients sync.WaitGroup
	for range 8 * cpu.Cores() {
		clients.Go(func() {
			for !enough.Load() {
				if rows, err := f.as(f.admin, "USE ENGINE e; SELECT COUNT(*) n FROM t, UNNEST(SEQUENCE(n, n + 199) AS m) WHERE m >= n"); rows != `{"n":200000}` {
					t.Errorf("got %s, %v", rows, err)
					return
				}
			}
		})
	}
	func() {
		defer clients.Wait()
		defer enough.Store(true)
		f.awaitNodes(2)
		f.want("SHOW ENGINES", shows)
	}()
	f.awaitNodes(1)
}

func TestRenaming(t *testing.T) {
	f := start(t)
	f.run("CREATE ENGINE e WITH NODES = 1")
	query := f.stall()
	f.run("ALTER ENGINE e RENAME TO reports")
	f.refuses(f.admin, sumOnE, fault.NotFound, `engine "e" does not exist`)
	f.want("USE ENGINE reports; SELECT SUM(n) s FROM t", sum)
	f.want("USE ENGINE reports; INSERT INTO t SELECT 0 AS n FROM t WHERE n = 1", `"num_docs_inserted":1`)
	must(0, query.finish())

	f.run("CREATE ENGINE e WITH NODES = 2") // It shares no node with the first.
	f.want("SELECT engine, COUNT(*) n FROM _system.nodes WHERE engine <> 'main' GROUP BY 1 ORDER BY 1", `{"engine":"e","n":2}{"engine":"reports","n":1}`)
	f.want(sumOnE, sum)
	f.refuses(f.admin, "ALTER ENGINE e RENAME TO Reports", fault.Exists, "engine reports already")
	f.refuses(f.admin, "ALTER ENGINE main RENAME TO x", fault.Conflict, "main")
	f.refuses(f.admin, `ALTER ENGINE e RENAME TO "../x"`, fault.Invalid, "not a valid")
	f.refuses(f.user("keeper", "UPDATE_VI ON e"), "ALTER ENGINE e RENAME TO x", fault.Forbidden, "CREATE_VI")
	f.run("DROP ENGINE reports")
	f.awaitNodes(0)
}

func TestAProblemReachesWhoeverWaits(t *testing.T) {
	f := start(t)
	f.mu.Lock()
	f.refusal = errors.New("the quota is used up")
	f.mu.Unlock()
	f.refuses(f.admin, "CREATE ENGINE e", fault.Unavailable, "the quota is used up")
	f.want("SHOW ENGINES", `"problem":"the quota is used up"`)
}

func TestLoadsRunOnTheEngine(t *testing.T) {
	f := start(t)
	f.run("CREATE ENGINE e WITH NODES = 2, INITIALLY_STOPPED = true", "CREATE COLLECTION u")
	file := filepath.Join(f.files, "more.json")
	must(0, os.WriteFile(file, []byte(`{"n": 1} {"n": 2}`), 0o600))
	if _, err := f.as(f.admin, "COPY u FROM '"+file+"'"); err == nil {
		t.Fatal("the aggregator read the file")
	}
	f.want("USE ENGINE e; COPY u FROM '"+file+"'", `"num_docs_inserted":2`)
	f.want("USE ENGINE e; INSERT INTO u SELECT n, DATE(2020, 1, 2) d FROM t WHERE n = :most RETURNING n, d", `{"n":2,"d":{"__rockset_type":"date","value":"2020-01-02"}}`)
	f.want("USE ENGINE e; INSERT INTO u SELECT n FROM t", `{"num_docs_inserted":1000}`)
	f.want("SELECT COUNT(*) n FROM u", `{"n":1003}`)
	export := "USE ENGINE e; INSERT INTO 'file://" + f.files + "/out/' SELECT n FROM t"
	f.run(export, export)
	f.want("USE ENGINE e; COPY exported FROM '"+f.files+"/out/'", `"num_docs_inserted":2000`)
	f.run("USE ENGINE e; CREATE TABLE v AS SELECT n FROM t")
	f.want("SELECT SUM(n) s FROM v", sum)

	f.refuses(f.admin, "USE ENGINE e; COPY u FROM 'ftp://x' WITH CREDENTIALS = (AWS_SECRET_ACCESS_KEY = 'hush')", fault.Invalid, "not ftp://")
	if history := f.run("SELECT * FROM _system.query_history"); strings.Contains(history, "hush") {
		t.Error("the history shows a credential")
	}
	_, err := f.as(f.admin, "USE ENGINE e;\nINSERT INTO u SELECT nothing(n) FROM t")
	if e, ok := errors.AsType[*fault.Error](err); !ok || e.Line != 2 || e.Column != 22 {
		t.Errorf("got %#v, want an error at 2:22", err)
	}

	// The caller's privileges and policies go with the statement.
	f.run("CREATE WORKSPACE w", "CREATE COLLECTION w.own")
	tenant := f.user("tenant", "QUERY_DATA_WS ON commons", "WRITE_DATA_WS ON w", "QUERY_VI ON e")
	f.run("CREATE ROW POLICY ON commons.t FOR ROLE tenant USING (n < 3)")
	f.refuses(tenant, "USE ENGINE e; INSERT INTO u SELECT n FROM t", fault.Forbidden, "WRITE_DATA_WS")
	must(f.as(tenant, "USE ENGINE e; INSERT INTO w.own SELECT n FROM t"))
	f.want("SELECT COUNT(*) n FROM w.own", `{"n":3}`)
}

func TestRefusals(t *testing.T) {
	f := start(t)
	f.StartMember(cluster.Member{ID: "by-hand", Roles: cluster.Leaf, Engine: "own"})
	f.run("CREATE ENGINE e WITH NODES = 1, INITIALLY_STOPPED = true")
	f.want("USE ENGINE own; SELECT SUM(n) s FROM t", sum)
	for sql, want := range map[string]fault.Error{
		"CREATE ENGINE E":                                         {Kind: fault.Exists, Message: "engine e already"},
		"CREATE ENGINE main":                                      {Kind: fault.Exists},
		`CREATE ENGINE "../x"`:                                    {Kind: fault.Invalid, Message: "not a valid engine name"},
		"CREATE ENGINE x WITH NODES = 129":                        {Kind: fault.Invalid, Message: "at most 128"},
		"CREATE ENGINE x WITH TYPE = XXL":                         {Kind: fault.Invalid, Message: "S, M, L or XL"},
		"CREATE ENGINE x WITH MIN_CLUSTERS = 3, MAX_CLUSTERS = 2": {Kind: fault.Invalid, Message: "in that order"},
		"ALTER ENGINE e SET AUTO_STOP = 9223372036854775807":      {Kind: fault.Invalid, Message: "up to a year"},
		"ALTER ENGINE e SET INITIALLY_STOPPED = true":             {Kind: fault.Invalid, Message: "for a new engine"},
		"ALTER ENGINE e SET colour = red":                         {Kind: fault.Invalid, Message: "no setting"},
		"ALTER ENGINE main SET AUTO_STOP = 1":                     {Kind: fault.Conflict},
		"STOP ENGINE main":                                        {Kind: fault.Conflict},
		"DROP ENGINE main":                                        {Kind: fault.Conflict},
		"DROP ENGINE own":                                         {Kind: fault.Conflict, Message: "--engine"},
		"START ENGINE x":                                          {Kind: fault.NotFound},
		"USE ENGINE x":                                            {Kind: fault.NotFound},
		"USE ENGINE e; USE ENGINE e; SELECT 1":                    {Kind: fault.Query, Message: "one USE ENGINE"},
		"USE ENGINE e; SELECT 1; SELECT 2":                        {Kind: fault.Query, Message: "found a second"},
	} {
		f.refuses(f.admin, sql, want.Kind, want.Message)
	}

	reader := f.user("reader", "QUERY_DATA_WS ON commons", "QUERY_VI ON own")
	must(f.as(reader, "SELECT SUM(n) FROM t"))
	must(f.as(reader, "USE ENGINE own; SELECT SUM(n) FROM t"))
	f.refuses(reader, sumOnE, fault.Forbidden, "QUERY_VI")
	f.refuses(reader, "STOP ENGINE own", fault.Forbidden, "SUSPEND_RESUME_VI")
	for _, sql := range []string{"SELECT SUM(n) FROM t", "INSERT INTO t SELECT n FROM t"} {
		if _, err := reader.Query(t.Context(), db.Query{SQL: sql, Engine: "e"}, new(harness.Result)); fault.KindOf(err) != fault.Forbidden {
			t.Errorf("%s, on an engine that was not granted: %v", sql, err)
		}
	}
	f.want(status, "STOPPED")

	if _, err := harness.Open(t).Query("CREATE ENGINE e", nil); !harness.OnlyClusters() && (err == nil || !strings.Contains(err.Error(), "--meta")) {
		t.Errorf("on one server: %v", err)
	}
}
