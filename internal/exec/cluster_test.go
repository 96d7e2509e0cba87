package exec

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index"
	_ "github.com/basalt-db/basalt/internal/store/index/text"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
	"github.com/basalt-db/basalt/internal/wal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testCollection is a collection of the tests' catalog.
type testCollection struct {
	*shard.Snapshot
	policy string
}

func (s testCollection) Version() uint64          { return 1 }
func (s testCollection) Tables() []*segment.Table { return tablesOf(s.Snapshot) }

func (s testCollection) Definition() (d plan.Definition) {
	if s.policy != "" {
		d.Policy = &plan.Stored{SQL: s.policy}
	}
	return d
}

// world is some collections, which every node of a test reads from the same shards.
type world struct {
	collections map[string]testCollection
	shards      map[string]*shard.Snapshot
}

func (w *world) Collection(name plan.CollectionName) (plan.Collection, error) {
	return w.collections[name.Name], nil
}

// add makes a collection of shards that each have some segments and a tail, all of so many rows, and a few dead ones.
func (w *world) add(name string, rules shard.Rules, shards, segments, rows int, fields func(n int) string) {
	check := func(_ any, err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx, n := context.Background(), 0
	var each []*shard.Snapshot
	for i := range shards {
		id := fmt.Sprint(name, i)
		s, err := shard.Open(ctx, shard.Options{Log: wal.NewTwin(nil), Bucket: bucket.NewTwin(nil), Prefix: id + "/", Manual: true, Rules: rules})
		check(nil, err)
		for part := range segments + 1 {
			b := segment.NewBuilder()
			for range rows {
				doc, err := value.ParseJSON(fmt.Appendf(nil, `{"_id": "%d", "n": %d, %s}`, n, n, fields(n)))
				check(nil, err)
				b.Add(doc)
				n++
			}
			if check(s.Apply(ctx, shard.Batch{Pieces: []shard.Piece{{Rows: b.View()}}})); part < segments {
				check(nil, s.Seal(ctx))
			}
			check(s.Delete(ctx, []string{fmt.Sprint(n - rows/2)}))
		}
		check(nil, s.BuildIndexes(ctx))
		w.shards[id] = s.Snapshot()
		each = append(each, w.shards[id])
	}
	w.collections[name] = testCollection{Snapshot: shard.Join(each...)}
}

// wideRows is the size of each part of the collection wide: more than a batch, and than a chunk.
const wideRows = vector.Size + 100

var testWorld = sync.OnceValue(func() *world {
	w, random := &world{map[string]testCollection{}, map[string]*shard.Snapshot{}}, rand.New(rand.NewPCG(1, 1))
	pick := func(choices string) string {
		list := strings.Fields(choices)
		return list[random.IntN(len(list))]
	}
	const mixed, words = `1 1.0 2 2.5 "1" "a" null true [1] {"k":1} "2024-01-02"`, "lava ash flow rock basalt dust rare"
	tree := index.Definition{Name: "by_kind", Kind: AggregatingKind, Options: map[string]string{OptionOf: "kind, SUM(price)"}}
	w.add("orders", shard.Rules{Indexes: []index.Definition{tree}}, 2, 2, 300, func(n int) string {
		return fmt.Sprintf(`"customer": %d, "name": "c%d", "kind": "%s", "price": %d, "x": %s, "tags": ["%s", "%s"], "v": [%d, %d],
			"ts": "2024-01-%02dT%02d:00:00Z", "note": "%s %s%s"`, random.IntN(150), random.IntN(150), pick("a b c ann"), random.IntN(100), pick(mixed),
			pick(words), pick(words), n, random.IntN(50), 1+n%28, n%24, pick(words), pick(words), strings.Repeat(" ash", n/400))
	})
	w.add("customers", shard.Rules{}, 1, 3, 30, func(n int) string {
		return fmt.Sprintf(`"name": "c%d", "region": %d, "x": %s, "day": "2024-01-%02d"`, n, n%7, pick(mixed), 1+n%28)
	})
	w.add("regions", shard.Rules{}, 1, 0, 6, func(n int) string { return fmt.Sprintf(`"label": "r%d"`, n) })
	w.add("wide", shard.Rules{}, 1, 6, wideRows, func(n int) string { return fmt.Sprintf(`"text": "%060d"`, n) })
	w.collections["owned"] = testCollection{w.collections["orders"].Snapshot, "kind = CURRENT_USER"}
	return w
})

// rig is an aggregator and three leaves.
type rig struct {
	*testing.T
	twin     cluster.Twin
	station  *Station // The aggregator's.
	others   []*Station
	leaves   []cluster.Member
	memory   *memory.Budget // Of all the nodes.
	limit    int64          // Of each query and fragment.
	prefer   plan.JoinStrategy
	asked    func() error          // Called for each question to the session.
	snapshot func(id string) error // Called when a leaf looks for a snapshot.
}

func newRig(t *testing.T, ttl time.Duration) *rig {
	r, w := &rig{T: t, twin: cluster.Twin{TTL: ttl}, memory: memory.New(1 << 30), limit: 1 << 30}, testWorld()
	var nodes []*cluster.Node
	for i, id := range []string{"l0", "l1", "l2", "top"} {
		role := []cluster.Role{cluster.Leaf, cluster.Aggregator}[i/3]
		node, store, err := r.twin.Join(t.Context(), cluster.Member{ID: id, Roles: role, Engine: "main"})
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		r.station = &Station{
			Node: node, SpillDir: t.TempDir(), Budget: r.memory.Share, Logger: slog.New(slog.DiscardHandler),
			SnapshotAt: func(_ context.Context, at shard.At) (*shard.Snapshot, error) {
				if r.snapshot != nil {
					if err := r.snapshot(id); err != nil {
						return nil, err
					}
				}
				return w.shards[at.Shard].Retain(), nil
			},
		}
		if r.station.Start(); role == cluster.Leaf {
			r.others = append(r.others, r.station)
		}
		must(t, node.SetReady(t.Context(), true))
		nodes = append(nodes, node)
	}
	t.Cleanup(func() {
		r.twin.Heal()
		for _, node := range nodes {
			node.Close()
		}
		if used := r.memory.Used(); used != 0 {
			t.Errorf("%d bytes are still leased", used)
		}
	})
	for top := r.station.Node; len(r.leaves) < 3; time.Sleep(time.Millisecond) {
		r.leaves = top.Serving(cluster.Leaf, "main")
	}
	return r
}

func (r *rig) Answer(name string, _ []value.Value) (value.Value, error) {
	if name == "current_setting" {
		return value.Value{}, fault.New(fault.Query, "no such setting")
	} else if r.asked != nil {
		return value.NewString("ann"), r.asked()
	}
	return value.NewString("ann"), nil
}

// run returns a query's rows, in order if it has an ORDER BY.
func (r *rig) run(ctx context.Context, sql string, spread bool) (rows []string, stats Stats, err error) {
	r.Helper()
	p, params, err := plan.NewPlanner().Plan(testWorld(), plan.Request{SQL: sql, Params: map[string]value.Value{"p": value.NewInt(40)}})
	must(r, err)
	q := Query{Plan: p, Env: expr.Env{Params: params, Now: 1704412800e6, Zone: "Asia/Tokyo", Session: r}, Memory: r.memory.Share(r.limit), SpillDir: r.station.SpillDir}
	for _, name := range p.Collections {
		q.Snapshots = append(q.Snapshots, testWorld().collections[name.Name].Snapshot)
	}
	if spread {
		q.Engine = &Engine{Station: r.station, Name: "main", Memory: r.limit, prefer: r.prefer}
		q.Engine.Leaves = func(context.Context) ([]cluster.Member, error) { return r.leaves, nil }
	}
	stats, err = Run(ctx, q, func(columns []*vector.Vector, n int) error {
		for i := range n {
			var row []byte
			for _, v := range columns {
				row = append(append(row, v.Value(i).String()...), ' ')
			}
			rows = append(rows, string(row))
		}
		return nil
	})
	if !strings.Contains(sql[strings.LastIndex(sql, "FROM"):], "ORDER BY") && !p.Explain {
		slices.Sort(rows)
	}
	return rows, stats, err
}

// agree checks that the leaves give the rows that one node gives. It calls before, if set, in between.
func (r *rig) agree(sql string, before func()) Stats {
	r.Helper()
	want, _, err := r.run(r.Context(), sql, false)
	if must(r, err); before != nil {
		before()
	}
	got, stats, err := r.run(r.Context(), sql, true)
	if err != nil || !slices.Equal(got, want) || len(want) == 0 || stats.Fragments == 0 {
		r.Errorf("%s\npreferring %d: %v after %d fragments, %d rows %.300s\nwant %d rows %.300s", sql, r.prefer, err, stats.Fragments,
			len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	return stats
}

func (r *rig) explain(sql string) string {
	rows, _, err := r.run(r.Context(), sql, true)
	must(r, err)
	return strings.Join(rows, "\n")
}

var scanQueries = []string{
	`SELECT * FROM orders WHERE price = :p`,
	`SELECT COUNT(*) FROM orders`,
	`SELECT COUNT(*), SUM(price), MIN(x), MAX(name) FROM orders WHERE price > 1000`,
	`SELECT n, t, x FROM orders o, UNNEST(o.tags) AS t WHERE price < 5`,
	`SELECT n, u FROM orders o, UNNEST(SEQUENCE(1, o.price)) AS u WHERE price < 4`,
	`SELECT n, TRANSFORM(tags, t -> CONCAT(t, kind)), CASE WHEN price IN (1, 2) THEN 1 END, TRY(1 / (price - 1)) FROM orders WHERE price < 4`,
	`SELECT n, NOW(), CAST(CAST(ts AS timestamp) AS date) FROM orders WHERE CAST(ts AS timestamp) > NOW() - INTERVAL 1 DAY AND price < 9`,
	`SELECT n, kind, TRY(CURRENT_SETTING(kind)) FROM owned WHERE price < 20`,
	`SELECT n, name FROM orders ORDER BY price DESC, n LIMIT 7 OFFSET 30`,
	`SELECT n FROM orders ORDER BY CAST(ts AS timestamp), n LIMIT 9`,
	`SELECT n FROM orders ORDER BY TYPEOF(x), n`,
	`SELECT COUNT(*) FROM (SELECT n FROM orders LIMIT 700 OFFSET 1000)`,
	`SELECT COUNT(DISTINCT n), MIN(kind) IS NULL FROM (SELECT n, kind FROM orders ORDER BY RAND() LIMIT 50)`,
	`SELECT n, BM25('ash rare', note) AS s FROM orders ORDER BY s DESC, n LIMIT 20`,
	`SELECT n, BM25('lava', note), BM25('ash', note) FROM orders WHERE TEXT_MATCH(note, 'lava ash') AND price < 10`,
	`SELECT n FROM orders ORDER BY EUCLIDEAN_DIST(v, [700, 3]), n LIMIT 5`,
	`SELECT n, RANK() OVER (PARTITION BY kind ORDER BY price), SUM(customer) FILTER (WHERE n > 5) OVER () FROM orders WHERE price < 9`,
	`SELECT n FROM orders WHERE price = 3 UNION ALL SELECT n FROM customers UNION ALL SELECT 7`,
}

var relationalQueries = []string{
	`SELECT kind, COUNT(*), SUM(price) FROM orders GROUP BY kind`,
	`SELECT name, AVG(price), APPROX_DISTINCT(kind), ARRAY_AGG(n ORDER BY price DESC, n LIMIT 3), STRING_AGG(kind, ',' ORDER BY n),
		PERCENTILE_DISC(0.3) WITHIN GROUP (ORDER BY price DESC), MAX_BY(kind, n) FROM orders GROUP BY name`,
	`SELECT kind, COUNT(DISTINCT x), SUM(DISTINCT 100 / price) FILTER (WHERE price > 0 AND n % 2 = 0), SUM(price) FILTER (WHERE n < 900) FROM orders GROUP BY kind`,
	`SELECT COUNT(DISTINCT customer), COUNT(*), COUNT(DISTINCT name) FROM orders`,
	`SELECT COUNT(DISTINCT x), AVG(price) FROM orders`,
	`SELECT kind, MIN(name), AVG(DISTINCT price) FILTER (WHERE n > 9) FROM orders GROUP BY kind`,
	`SELECT COUNT(*), SUM(n) FROM orders GROUP BY x`,
	`SELECT kind, price % 3, COUNT(*) FROM orders GROUP BY ROLLUP (kind, price % 3)`,
	`SELECT customer, SUM(price) AS total FROM orders GROUP BY customer HAVING COUNT(*) > 3 ORDER BY total DESC, customer LIMIT 5`,
	`SELECT kind FROM orders INTERSECT SELECT 'a' FROM customers`,
	`SELECT COUNT(*), MAX(n) FROM (SELECT n FROM orders UNION SELECT n FROM customers)`,
	`SELECT o.n, c.name FROM orders o JOIN customers c ON o.customer = c.n WHERE c.region = 2`,
	`SELECT c.region, SUM(o.price) FROM orders o JOIN customers c ON o.name = c.name AND o.price > c.n GROUP BY c.region`,
	`SELECT r.label, COUNT(*) FROM orders o JOIN customers c ON o.customer = c.n JOIN regions r ON c.region = r.n WHERE r.label <> 'r1' GROUP BY r.label`,
	`SELECT o.n, c.n FROM orders o LEFT JOIN customers c ON o.customer = c.n AND c.region < 3 WHERE o.price < 9`,
	`SELECT c.n, COUNT(o.n) FROM customers c LEFT JOIN orders o ON o.customer = c.n AND o.price < 9 GROUP BY c.n`,
	`SELECT o.n, c.n FROM (SELECT * FROM orders WHERE price < 9) o FULL JOIN customers c ON o.customer = c.n`,
	`SELECT COUNT(*), SUM(o.n * c.n) FROM orders o JOIN customers c ON o.x = c.x`,
	`SELECT COUNT(*) FROM orders o JOIN customers c ON CAST(CAST(o.ts AS timestamp) AS date) = c.day`,
	`SELECT COUNT(*) FROM orders o JOIN customers c ON o.x IS NOT DISTINCT FROM c.x`,
	`SELECT COUNT(*) FROM orders o, regions r WHERE o.price < r.n`,
	`SELECT n FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer = c.n AND o.price < 3)`,
	`SELECT n FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.name = c.name AND o.price < 9)`,
	`SELECT COUNT(*) FROM orders WHERE customer NOT IN (SELECT n FROM customers)`,
	`SELECT n, x IN (SELECT x FROM customers WHERE n < 9), (SELECT name FROM customers c WHERE c.n = o.customer) FROM orders o WHERE price < 9`,
	`SELECT n FROM orders o WHERE price > (SELECT AVG(price) + 40 FROM orders p WHERE p.customer = o.customer)`,
	`SELECT o.n, v.b FROM orders o JOIN (VALUES (3, 'x'), (null, 'y'), (9, 'z')) AS v(a, b) ON o.customer = v.a`,
	`SELECT COUNT(*) FROM orders o JOIN customers c ON o.customer = c.n WHERE c.region = 99`,
	`WITH t AS (SELECT customer, SUM(price) AS s FROM orders GROUP BY customer) SELECT * FROM t WHERE s = (SELECT MAX(s) FROM t)`,
	`WITH RECURSIVE up(n) AS (SELECT 100 UNION SELECT o.customer FROM up JOIN orders o ON o.n = up.n) SELECT * FROM up`,
}

func TestLeavesAnswerAsOneNodeDoes(t *testing.T) {
	r := newRig(t, time.Minute)
	for _, sql := range scanQueries {
		r.agree(sql, nil)
	}
	for _, r.prefer = range []plan.JoinStrategy{plan.Adaptive, plan.Lookup, plan.Broadcast, plan.Shuffle} {
		for _, sql := range relationalQueries {
			r.agree(sql, nil)
		}
	}
}

func TestLeavesSendLittle(t *testing.T) {
	r := newRig(t, time.Minute)
	for _, sql := range []string{
		`SELECT text FROM wide ORDER BY n % 1000, n LIMIT 3`,
		`SELECT n % 2, MAX(text) FROM wide GROUP BY n % 2`,
		`SELECT w.text FROM wide w JOIN regions r ON w.n = r.n`,
		`SELECT n FROM wide WHERE text LIKE '%000' ORDER BY n`,
	} {
		if stats := r.agree(sql, nil); stats.Moved > 1000 {
			t.Errorf("%s moved %d bytes", sql, stats.Moved)
		}
	}
	const byKind = `SELECT kind, SUM(price) FROM orders GROUP BY kind`
	if stats := r.agree(byKind, nil); !slices.Contains(stats.Indexes, "by_kind") || stats.Segments != 6 {
		t.Errorf("%s read %d segments by %v", byKind, stats.Segments, stats.Indexes)
	}
}

func TestExplainShowsWhereWorkRuns(t *testing.T) {
	r := newRig(t, time.Minute)
	const join = ` FROM orders o JOIN customers c ON o.customer = c.n`
	for sql, wants := range map[string][]string{
		`EXPLAIN SELECT o.n` + join + ` WHERE c.name = 'c3'`:              {"(inner, look-up)", "Gather from 3 of the leaves of engine main"},
		`EXPLAIN SELECT COUNT(*)` + join:                                  {"(inner, broadcast)", "Broadcast", "Partial aggregate COUNT(*)"},
		`EXPLAIN SELECT COUNT(*)` + join + ` HINT(join_strategy=shuffle)`: {"(inner, shuffle)", "Shuffle by customer", "Shuffle by n"},
		`EXPLAIN ANALYZE SELECT kind, MAX(n) FROM orders GROUP BY kind`:   {"Combine MAX(n) by kind  (rows=4 ", "Scan commons.orders  (rows=1794 ", "1800 examined of 1800"},
	} {
		got := r.explain(sql)
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", sql, want, got)
			}
		}
	}
}

// late is true, and asks the session near the end of each part of wide, when rows of it have been sent already.
var late = fmt.Sprintf(`(w.n %% %d < %d OR PG_GET_USERBYID(w.n) = 'ann')`, wideRows, wideRows-5)

var (
	streaming = `SELECT n, text FROM wide w WHERE ` + late
	shuffling = `SELECT w.n % 5, COUNT(*), SUM(v.n) FROM wide w JOIN wide v ON w.text = v.text AND CASE WHEN v.n >= 0 THEN ` + late +
		` END GROUP BY w.n % 5 HINT(join_strategy=shuffle)`
)

// midway calls fn once, at a moment when all three leaves are in the middle of their work.
func (r *rig) midway(fn func()) {
	var waiting atomic.Int32
	over := make(chan struct{})
	r.asked = func() error {
		if waiting.Add(1) == 3 {
			fn()
			close(over)
		}
		<-over
		return nil
	}
}

func TestFailedLeavesAreReplaced(t *testing.T) {
	for name, fail := range map[string]func(*cluster.Twin){
		"killed":     func(twin *cluster.Twin) { twin.Kill("l1") },
		"paused":     func(twin *cluster.Twin) { twin.Pause("l1") },
		"cut off":    func(twin *cluster.Twin) { twin.Cut("l1", "top") },
		"all killed": func(twin *cluster.Twin) { twin.Kill("l0"); twin.Kill("l1"); twin.Kill("l2") },
	} {
		for kind, sql := range map[string]string{"streaming": streaming, "shuffling": shuffling} {
			t.Run(name+" while "+kind, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, time.Second)
				if stats := r.agree(sql, func() { r.midway(func() { fail(&r.twin) }) }); stats.Retries == 0 {
					t.Error("nothing was tried again")
				}
			})
		}
	}
	t.Run("cut from a peer", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, time.Second)
		if stats := r.agree(shuffling, func() { r.twin.Cut("l0", "l2") }); stats.Retries == 0 {
			t.Error("nothing was tried again")
		}
	})
	t.Run("lagging", func(t *testing.T) {
		r := newRig(t, time.Minute)
		r.snapshot = func(id string) error { return map[string]error{"l2": errors.New("too old")}[id] }
		if stats := r.agree(streaming, nil); stats.Retries != 1 {
			t.Errorf("%d retries", stats.Retries)
		}
	})
}

func TestQuerysOwnFailuresEndIt(t *testing.T) {
	r := newRig(t, time.Minute)
	_, stats, err := r.run(t.Context(), `SELECT SUM(1 / (n - 77)) FROM orders`, true)
	if fault.KindOf(err) != fault.Query || !strings.Contains(err.Error(), "zero") || stats.Retries != 0 {
		t.Errorf("dividing by zero gave %v after %d retries", err, stats.Retries)
	}
	for _, sql := range []string{streaming, shuffling} {
		ctx, cancel := context.WithCancel(t.Context())
		r.midway(cancel)
		if _, stats, err := r.run(ctx, sql, true); fault.KindOf(err) != fault.Cancelled || stats.Retries != 0 {
			t.Errorf("a cancelled query gave %v after %d retries", err, stats.Retries)
		}
	}
	r.asked, r.limit, r.prefer = nil, 1, plan.Broadcast
	if _, _, err := r.run(t.Context(), `SELECT COUNT(*) FROM wide a JOIN wide b ON a.text < b.text`, true); fault.KindOf(err) != fault.Exhausted {
		t.Errorf("a join beyond the query's memory gave %v", err)
	}
}

func TestFragmentsSpill(t *testing.T) {
	r := newRig(t, time.Minute)
	r.limit, r.prefer = 1, plan.Shuffle
	for _, sql := range []string{shuffling, `SELECT COUNT(DISTINCT text) FROM wide`, `SELECT text, MIN(text), COUNT(DISTINCT n) FROM wide GROUP BY text`} {
		if stats := r.agree(sql, nil); stats.Spilled == 0 {
			t.Errorf("%s spilled nothing", sql)
		}
	}
}

func TestTimesAsJoinKeys(t *testing.T) {
	r := newRig(t, time.Minute)
	r.prefer = plan.Shuffle
	const instant = `CAST(o.ts AS timestamp)`
	for _, on := range []string{
		`o.ts = p.ts`, instant + ` = p.ts`, `CAST(o.ts AS date) = p.ts`, `CAST(o.ts AS time) = p.ts`, instant + ` = CAST(p.ts AS date)`,
		`CASE WHEN o.n % 2 = 0 THEN ` + instant + ` ELSE CAST(o.ts AS date) END = p.ts`, `o.kind = p.kind AND p.ts = ` + instant,
	} {
		r.agree(`SELECT COUNT(*), SUM(o.n * p.n), COUNT(p.n) FROM orders o LEFT JOIN orders p ON `+on+` AND p.price < 20`, nil)
	}
	r.agree(`SELECT o.n FROM orders o JOIN (VALUES (DATE '2024-01-02'), (DATE '2024-01-05')) AS v(d) ON o.ts = v.d`, nil)

	// Keys that all hashed alike could be neither spread nor spilled.
	r.limit = 1
	const moments = `(SELECT n, text, TIMESTAMP_SECONDS(n) AS t, CAST(TIMESTAMP_SECONDS(n) AS string) AS s FROM wide)`
	want, _, err := r.run(t.Context(), `SELECT COUNT(*), MAX(text), MIN(text) FROM wide`, false)
	must(t, err)
	for _, on := range []string{`a.t = b.t`, `a.s = b.s`, `a.s = b.t`} {
		for _, spread := range []bool{false, true} {
			got, stats, err := r.run(t.Context(), `SELECT COUNT(*), MAX(a.text), MIN(b.text) FROM `+moments+` a JOIN `+moments+` b ON `+on, spread)
			if err != nil || !slices.Equal(got, want) || stats.Spilled == 0 {
				t.Errorf("on %s: %v, %v after spilling %d bytes; want %v", on, got, err, stats.Spilled, want)
			}
		}
	}
}

func TestLongResultsComeAPartAtATime(t *testing.T) {
	defer func(was int) { maxWithheld = was }(maxWithheld)
	maxWithheld = 1000
	r := newRig(t, time.Minute)
	if stats := r.agree(streaming, nil); stats.Fragments != 7 {
		t.Errorf("7 parts took %d fragments", stats.Fragments)
	}
	r.leaves = r.leaves[:1]
	r.agree(`SELECT n, BM25('ash', note) FROM orders`, nil)
}

func TestLongQueriesKeepTheirSnapshots(t *testing.T) {
	defer func(was time.Duration) { pinAfter = was }(pinAfter)
	pinAfter = 0
	r := newRig(t, time.Minute)
	var forgotten atomic.Bool
	r.snapshot = func(string) error { return map[bool]error{true: errors.New("too old")}[forgotten.Load()] }
	stats := r.agree(`SELECT CURRENT_USER UNION ALL SELECT MAX(text) FROM wide`, func() {
		r.asked = func() error {
			for _, st := range r.others {
				for pinned := 0; pinned == 0; time.Sleep(time.Millisecond) {
					st.mu.Lock()
					pinned = len(st.pinned)
					st.mu.Unlock()
				}
			}
			forgotten.Store(true)
			return nil
		}
	})
	if stats.Retries != 0 || !forgotten.Load() {
		t.Errorf("%d retries", stats.Retries)
	}
}
