package formats

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/test/internal/harness"
)

var makeVersion = flag.Int("make", 0, "write the folder of this version of the formats, which must have none yet")

// TestMake writes a folder. Its answers are those of a twin that was given the same writes, and has only fresh rows.
func TestMake(t *testing.T) {
	if *makeVersion == 0 {
		t.Skip("only with -make")
	}
	twin := &maker{t: t, DB: open(t, t.TempDir()), plain: true}
	twin.fill()
	e := expected{Reads: reads, Writes: writes}
	for _, answers := range [][]answer{e.Reads, e.Writes} {
		for i := range answers {
			a, _, err := ask(twin.DB, twin.key, answers[i])
			if answers[i] = a; err != nil || a.Rows == 0 {
				t.Errorf("%s: %d rows, %v", a.SQL, a.Rows, err)
			}
		}
	}
	if t.Failed() {
		return
	}

	m := &maker{t: t, dir: t.TempDir()}
	m.DB = open(t, m.dir)
	m.fill()
	e.Key = m.key
	m.crashInMerge("history")
	check(os.WriteFile(filepath.Join(m.dir, expectedFile), must(json.MarshalIndent(e, "", "\t")), 0o600))
	out := must(os.OpenFile(fmt.Sprintf("testdata/v%d.zip", *makeVersion), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	archive := zip.NewWriter(out)
	check(archive.AddFS(os.DirFS(m.dir)))
	check(archive.Close())
	check(out.Close())
}

type maker struct {
	*db.DB
	t     *testing.T
	dir   string
	plain bool // It makes no segment and no index.
	key   string
}

func named(collection string) db.Name {
	return db.Name{Workspace: db.DefaultWorkspace, Name: collection}
}

func (m *maker) run(sql string) {
	if _, err := m.Admin().Query(m.t.Context(), db.Query{SQL: sql}, new(harness.Result)); err != nil {
		m.t.Fatalf("%s: %v", sql, err)
	}
}

func (m *maker) index(sql string) {
	if !m.plain {
		m.run(sql)
	}
}

func (m *maker) seal(collection string) {
	if !m.plain {
		check(m.Admin().Seal(m.t.Context(), named(collection)))
	}
}

func (m *maker) merge(collection string) {
	if m.seal(collection); !m.plain {
		check(m.Admin().Merge(m.t.Context(), named(collection)))
	}
}

func (m *maker) write(collection string, opts db.WriteOptions, docs ...string) {
	must(m.Admin().Write(m.t.Context(), named(collection), []byte("["+strings.Join(docs, ",")+"]"), opts))
}

// load takes the path of bulk loads, which build segments at once.
func (m *maker) load(collection string, docs []string) {
	if m.plain {
		m.write(collection, db.WriteOptions{}, docs...)
		return
	}
	must(m.Admin().LoadOnce(m.t.Context(), named(collection), strings.NewReader(strings.Join(docs, "\n")), db.LoadOptions{Source: "file"}))
}

// crashInMerge closes the database as a crash would leave it that came between a merge and its checkpoint.
func (m *maker) crashInMerge(collection string) {
	folder := filepath.Join(m.dir, "bucket", must(m.Admin().Collection(named(collection))).ID)
	before := m.t.TempDir()
	check(os.CopyFS(before, os.DirFS(folder)))
	check(m.Admin().Merge(m.t.Context(), named(collection)))
	check(m.Close())
	for _, manifest := range must(filepath.Glob(filepath.Join(folder, "*.manifest"))) {
		check(os.Remove(manifest))
	}
	for _, f := range must(fs.ReadDir(os.DirFS(before), ".")) {
		check(os.WriteFile(filepath.Join(folder, f.Name()), must(os.ReadFile(filepath.Join(before, f.Name()))), 0o600))
	}
}

// documents returns n documents, numbered from first, with the members that more gives.
func documents(first, n int, more func(i int) string) (docs []string) {
	for i := first; i < first+n; i++ {
		docs = append(docs, fmt.Sprintf(`{"_id":"d%d","_event_time":%d,"n":%d,%s}`, i, 1_700_000_000_000_000+i*1_000_000, i, more(i)))
	}
	return docs
}

// everyEncoding has a member for each way of storing and indexing a column.
func everyEncoding(rng *rand.Rand, i int) string {
	var b bytes.Buffer
	fmt.Fprintf(&b, `"few":%d,"word":"w%d","far":%d,"usual":%d,"often":%d,"rising":%d,"run":%d,"serial":"00000000-0000-4000-8000-%012x"`,
		i%5, i%3, i%4<<40, max(0, i%197-195)*i, max(0, i%5-3)*(i%4000), 1000*i+i%3, i/700*37%11, 3*i)
	add := func(every int, format string, args ...any) {
		if i%every == 0 {
			fmt.Fprintf(&b, ","+format, args...)
		}
	}
	add(2, `"price":%d.%02d`, i%7, i%4*25)
	add(3, `"list":[%d,{"sku":"s%d"},[null]]`, i%9, i%11)
	add(4, `"mixed":%s`, []string{"1", "2.5", `"1"`, "null", "[]", "{}", "true", "18446744073709551616"}[i/4%8])
	add(5, `"skewed":%d`, max(0, rng.IntN(2_000_000)-1_000_000))
	add(6, `"tag":"t%d"`, rng.IntN(400))
	add(7, `"map":{"k%d":%d}`, i, i%3)
	add(16, `"name":"%x"`, rng.Uint32())
	add(17, `"real":%v`, rng.NormFloat64())
	add(18, `"at":"2024-03-%02dT10:%02d:00%s"`, 1+rng.IntN(28), rng.IntN(60), []string{"Z", "+02:00"}[i/18%2])
	add(19, `"hidden":%d`, i%13)
	add(30, `"long":"%d%s"`, i, strings.Repeat("a basalt", 1000))
	add(100, `"uuid":"%08x-0000-4000-8000-%012x"`, rng.Uint32(), i)
	add(500, `"narrow":[%s0.5],"wide":[%s0.1]`, strings.Repeat("1.5,", 39), strings.Repeat("1.1,", 39))
	return b.String()
}

const everyKind = `INSERT INTO encodings SELECT 'kinds' || n AS _id, TIMESTAMP '2024-01-01T00:00:00Z' AS _event_time, -n AS n,
	CAST(DATE '2024-02-29' + DAYS(n) AS date) AS day, TIME '10:20:30' AS hour, DATETIME '2024-02-29 10:20:30' AS local, SECONDS(n) AS short,
	MONTHS(n) AS months, CAST(n AS decimal) / 8 AS exact, CAST(n AS u256) AS huge, CAST('b' || n AS bytes) AS raw,
	ST_GEOGPOINT(n, n) AS spot FROM UNNEST(SEQUENCE(%d, %d) AS n)`

const century = 100 * 365 * 24 * 3600

func (m *maker) fill() {
	rng := rand.New(rand.NewPCG(1, 1))
	m.run(`CREATE COLLECTION encodings WITH (unindexed = ['hidden'])`)
	m.load("encodings", documents(0, 8400, func(i int) string { return everyEncoding(rng, i) }))
	m.run(fmt.Sprintf(everyKind, 1, 9))
	m.merge("encodings")
	m.run(`DELETE FROM encodings WHERE n % 1000 = 1`)
	m.run(fmt.Sprintf(everyKind, 10, 12))
	m.write("encodings", db.WriteOptions{}, documents(8400, 300, func(i int) string { return fmt.Sprintf(`"map":{"k%d":[%d,"x"]}`, i, i) })...)

	m.run(`CREATE COLLECTION searched`)
	words := strings.Fields("basalt cools into columns when lava flows slowly over the old valley floor")
	m.load("searched", documents(0, 400, func(i int) string {
		return fmt.Sprintf(`"body":"%s %s %s","kind":%d,"client":"10.%d.0.%d","place":"POINT(%d %d)","v":[%d,%d,%d,1]`,
			words[i%13], words[i%7], words[i%11], i%4, i%9, i%200, i%40, i/40, i, rng.IntN(9), rng.IntN(9))
	}))
	m.merge("searched")
	m.index(`CREATE TEXT INDEX words ON searched (body)`)
	m.index(`CREATE TEXT INDEX grams ON searched (body) WITH (trigrams)`)
	m.index(`CREATE SIMILARITY INDEX nearest ON searched (v) WITH (dimension = 4, metric = 'l2')`)
	m.index(`CREATE GEOGRAPHY INDEX places ON searched (place)`)
	m.index(`CREATE IP INDEX clients ON searched (client)`)
	m.index(`CREATE AGGREGATING INDEX totals ON searched (kind, SUM(n), MAX(body), APPROX_DISTINCT(client))`)
	m.run(`DELETE FROM searched WHERE n % 50 = 3`)

	m.run(`CREATE COLLECTION ordered PRIMARY INDEX shop, n DESC`)
	shop := func(i int) string { return fmt.Sprintf(`"shop":%d`, i%7) }
	m.load("ordered", documents(0, 100, shop))
	m.merge("ordered")

	m.run(fmt.Sprintf(`CREATE COLLECTION history WITH (version_field = 'n', tombstone_secs = %d)`, century))
	m.write("history", db.WriteOptions{Key: "first", Positions: map[string]string{"feed": "1"}}, documents(0, 30, shop)...)
	m.write("history", db.WriteOptions{}, `{"_id":"d5","_op":"DELETE","n":500}`)
	m.seal("history")
	m.write("history", db.WriteOptions{}, documents(20, 30, shop)...)
	m.seal("history")
	m.write("history", db.WriteOptions{Key: "second", Positions: map[string]string{"feed": "2"}},
		append(documents(45, 10, shop), `{"_id":"d6","_op":"DELETE","n":600}`, `{"_id":"d7","_op":"INSERT","n":7}`, `{"_id":"d8","n":1}`)...)

	m.run(`CREATE COLLECTION cleared`)
	m.load("cleared", documents(0, 20, shop))
	m.run(`TRUNCATE cleared`)
	m.write("cleared", db.WriteOptions{}, documents(20, 3, shop)...)

	m.run(`CREATE COLLECTION spread WITH (shards = 3)`)
	var many []string // Enough for a load to build segments of its own, which no shard has numbered.
	for i := range 33_000 {
		many = append(many, fmt.Sprintf(`{"_id":"00000000-0000-4000-8000-%012x","_event_time":1700000000000000}`, i))
	}
	m.load("spread", many)
	m.write("spread", db.WriteOptions{}, documents(0, 90, shop)...)
	m.write("spread", db.WriteOptions{Key: "third"}, documents(80, 30, shop)...)
	m.run(`UPDATE spread SET shop = 9 WHERE n % 4 = 0`)

	m.run(`CREATE COLLECTION rolled WITH field_mapping_query = 'SELECT shop, COUNT(*) AS orders, AVG(n) AS mean,
		APPROX_DISTINCT(n) AS buyers, APPROX_PERCENTILE(n, 0.5) AS middle, MAX(n) AS last FROM _input GROUP BY shop'`)
	m.write("rolled", db.WriteOptions{}, documents(0, 50, shop)...)
	m.seal("rolled")
	m.write("rolled", db.WriteOptions{}, documents(50, 3, shop)...)

	m.run(`CREATE WORKSPACE bank`)
	m.run(`CREATE TABLE bank.accounts (id bigint PRIMARY KEY, balance numeric(9, 2) NOT NULL DEFAULT 5 CHECK (balance >= 0))`)
	m.run(`INSERT INTO bank.accounts VALUES (1, 10.25), (2, 20)`)
	m.run(`CREATE VIEW rich AS SELECT id FROM bank.accounts WHERE balance > 15`)
	m.run(`CREATE ALIAS latest FOR ordered`)
	m.run(`CREATE ROLE reader`)
	m.run(`GRANT QUERY_DATA_WS ON commons TO ROLE reader`)
	var made harness.Result
	must(m.Admin().Query(m.t.Context(), db.Query{SQL: `CREATE API KEY shop3 WITH role = reader, row_policies = [{'filter': 'shop = 3'}]`}, &made))
	for _, member := range made.Rows[0] {
		if member.Key == "key" {
			m.key = member.Value.Text()
		}
	}
	must(m.Admin().SaveLambda(m.t.Context(), named("count"), db.LambdaSpec{SQL: `SELECT COUNT(*) FROM ordered`}, db.SaveMode{Create: true}))
}

var reads = []answer{
	{SQL: `SELECT * FROM encodings ORDER BY _id`},
	{SQL: `SELECT * FROM searched ORDER BY _id`},
	{SQL: `SELECT * FROM ordered ORDER BY _id`},
	{SQL: `SELECT * FROM history ORDER BY _id`},
	{SQL: `SELECT * FROM cleared ORDER BY _id`},
	{SQL: `SELECT * FROM spread ORDER BY _id`},
	{SQL: `SELECT * EXCEPT (_event_time) FROM rolled ORDER BY shop`},
	{SQL: `SELECT id, balance FROM bank.accounts ORDER BY id`},

	{SQL: `SELECT n FROM encodings WHERE _id IN ('d77', 'd8399', 'kinds3') ORDER BY n`, Index: "_id"},
	{SQL: `SELECT n FROM encodings WHERE n BETWEEN 4000 AND 4010 ORDER BY n`, Index: "n"},
	{SQL: `SELECT n FROM encodings WHERE few = 2 AND word = 'w1' AND far > 0 AND run = 4 AND price < 3 ORDER BY n`},
	{SQL: `SELECT n FROM encodings WHERE usual > 5000 ORDER BY n`, Index: "usual"},
	{SQL: `SELECT n FROM encodings WHERE often > 3000 AND rising < 7500000 ORDER BY n`},
	{SQL: `SELECT n FROM encodings WHERE serial = '00000000-0000-4000-8000-000000000300'`, Index: "serial"},
	{SQL: `SELECT n FROM encodings WHERE skewed BETWEEN 500000 AND 550000 ORDER BY n`, Index: "skewed"},
	{SQL: `SELECT n FROM encodings WHERE tag IN ('t7', 't399') ORDER BY n`, Index: "tag"},
	{SQL: `SELECT n FROM encodings WHERE name LIKE 'c%' ORDER BY n`, Index: "name"},
	{SQL: `SELECT n FROM encodings WHERE "real" > 1.5 ORDER BY n`, Index: "real"},
	{SQL: `SELECT n FROM encodings WHERE CAST(at AS timestamp) < TIMESTAMP '2024-03-03T00:00:00Z' ORDER BY n`, Index: "at"},
	{SQL: `SELECT n FROM encodings WHERE uuid > 'c' ORDER BY n`, Index: "uuid"},
	{SQL: `SELECT n FROM encodings WHERE long LIKE '30%' ORDER BY n`, Index: "long"},
	{SQL: `SELECT n FROM encodings WHERE exact > 0.5 ORDER BY n`, Index: "exact"},
	{SQL: `SELECT n FROM encodings WHERE hidden = 5 ORDER BY n`},
	{SQL: `SELECT e.n FROM encodings e WHERE e.map.k8393 = 2`, Index: "map.k8393"},
	{SQL: `SELECT e.n FROM encodings e, UNNEST(e.list) AS x WHERE x.sku = 's4' ORDER BY e.n`, Index: "list[*].sku"},

	{SQL: `SELECT n FROM searched WHERE TEXT_MATCH(body, '"valley lava"') ORDER BY n`, Index: "words"},
	{SQL: `SELECT n FROM searched WHERE body LIKE '%lley la%' ORDER BY n`, Index: "grams"},
	{SQL: `SELECT n FROM searched ORDER BY APPROX_EUCLIDEAN_DIST(v, [0, 4, 4, 1]) LIMIT 1`, Index: "nearest"},
	{SQL: `SELECT n FROM searched WHERE ST_DISTANCE(place, ST_GEOGPOINT(5, 5)) < 120000 ORDER BY n`, Index: "places"},
	{SQL: `SELECT n FROM searched WHERE client << '10.3.0.0/26' ORDER BY n`, Index: "clients"},
	{SQL: `SELECT kind, SUM(n), MAX(body), APPROX_DISTINCT(client) FROM searched GROUP BY kind ORDER BY kind`, Index: "totals"},
	{SQL: `SELECT n FROM ordered ORDER BY shop, n DESC LIMIT 5`, Index: "primary index"},

	{SQL: `SELECT MERGE_STATE(_state.mean) AS mean, MERGE_STATE(_state.buyers) AS buyers, MERGE_STATE(_state.middle) AS middle FROM rolled`},
	{SQL: `SELECT * FROM rich`},
	{SQL: `SELECT n FROM latest ORDER BY n`, AsUser: true},
	{SQL: `SELECT workspace, name FROM _system.query_lambdas`},
}

var writes = []answer{
	{SQL: `INSERT INTO history (_id, n) VALUES ('d5', 499), ('d6', 599), ('d9', 8), ('d10', 11)`},
	{SQL: `SELECT _id, n FROM history ORDER BY _id`},
	{SQL: `INSERT INTO rolled (shop, n) VALUES (1, 1), (2, 1000)`},
	{SQL: `SELECT * EXCEPT (_event_time) FROM rolled ORDER BY shop`},
	{SQL: `INSERT INTO bank.accounts (id) VALUES (2), (3) ON CONFLICT DO NOTHING`},
	{SQL: `SELECT id, balance FROM bank.accounts ORDER BY id`},
	{SQL: `INSERT INTO spread (_id, n) SELECT 'd' || n, -n FROM UNNEST(SEQUENCE(1, 20) AS n)`},
	{SQL: `SELECT _id, n FROM spread WHERE n IS NOT NULL ORDER BY _id`},
}
