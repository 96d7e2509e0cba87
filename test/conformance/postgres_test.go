//go:build services

package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/basalt-db/basalt/test/internal/service"
)

type postgres struct {
	*service.Server
	port int
}

func startPostgres(t *testing.T, walLevel string) *postgres {
	dir, p := service.Dir(t), &postgres{port: service.Port(t)}
	initdb := service.Command(t, dir, service.Conda(t, "postgresql=18", "initdb"), "-D", "data", "-U", "postgres", "-E", "UTF8", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must(t, os.WriteFile(filepath.Join(dir, "data", "pg_hba.conf"), []byte("host all postgres all trust\nhost all all all scram-sha-256\n"), 0o600))
	cmd := service.Command(t, dir, service.Conda(t, "postgresql=18", "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", fmt.Sprint(p.port), "-k", "",
		"-c", "wal_level="+walLevel, "-c", "fsync=off", "-c", "max_replication_slots=20", "-c", "max_wal_senders=20",
		"-c", "timezone=Asia/Kolkata", "-c", "datestyle=SQL,DMY", "-c", "bytea_output=escape")
	p.Server = service.Start(t, cmd, func() error {
		_, err := p.try("SELECT 1")
		return err
	})
	t.Cleanup(p.crash)
	return p
}

// crash ends the server without a checkpoint. Its backends are in process groups of their own, which a kill would miss.
func (p *postgres) crash() { p.Stop(syscall.SIGQUIT) }

func (p *postgres) uri(user string) object {
	return object{"connection_uri": fmt.Sprintf("postgres://%s@127.0.0.1:%d/postgres", user, p.port)}
}

// try runs statements, and returns the last value of their results.
func (p *postgres) try(sql string) (last string, err error) {
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, p.uri("postgres")["connection_uri"].(string)+"?sslmode=disable")
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, sql).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			last = string(row[0])
		}
	}
	return last, err
}

func (p *postgres) run(t *testing.T, sql string) string {
	t.Helper()
	last, err := p.try(sql)
	must(t, err)
	return last
}

func (p *postgres) await(t *testing.T, condition string) {
	t.Helper()
	eventually(t, func() error {
		if p.run(t, condition) != "t" {
			return fmt.Errorf("never true: %s", condition)
		}
		return nil
	})
}

func TestPostgresConforms(t *testing.T) {
	t.Parallel()
	p := startPostgres(t, "logical")
	// Every text is stored out of line, so that updates leave it out of the log.
	p.run(t, `CREATE TABLE docs (id int PRIMARY KEY, n bigint, text text STORAGE EXTERNAL, padding char(2000) STORAGE PLAIN DEFAULT '', e int DEFAULT 7)`)
	p.run(t, `ALTER TABLE docs SET (toast_tuple_target = 128); CREATE PUBLICATION narrow FOR TABLE docs (id, n, text, e)`)
	g := newGate(t, p.port)
	conform(t, upstream{
		kind: "postgres", integration: object{"connection_uri": "postgres://postgres@" + g.address + "/postgres"},
		settings: object{"table_name": "docs", "publication_name": "narrow"},
		apply:    func(changes []change) { p.run(t, statements(changes)) },
		restart:  func() { p.crash(); p.Restart() },
		reshape:  func() { p.run(t, `ALTER TABLE docs RENAME e TO d`) },
		gate:     g, initial: 6000, atomic: true,
	})
}

// A typeCase is a column's type, a value as the server reads it, and the type and JSON that Basalt gives.
type typeCase struct{ column, literal, kind, json string }

// checkTypes copies a row with a column for each case, and then streams another. Both must be as the cases say.
func checkTypes(b *basalt, run func(string), follow func(), cases []typeCase) {
	var columns, literals, selected, want []string
	for i, c := range cases {
		columns, literals = append(columns, fmt.Sprintf("c%d %s", i, c.column)), append(literals, c.literal)
		selected, want = append(selected, fmt.Sprintf("[TYPEOF(c%d), c%[1]d] AS c%[1]d", i)), append(want, fmt.Sprintf(`"c%d": [%q, %s]`, i, c.kind, c.json))
	}
	run("CREATE TABLE types (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")")
	for id := range 2 {
		if run(fmt.Sprintf("INSERT INTO types VALUES (%d, %s)", id, strings.Join(literals, ", "))); id == 0 {
			follow()
		}
		b.await(`SELECT COUNT(*) AS n FROM types`, fmt.Sprintf(`[{"n": %d}]`, id+1))
		for i := range cases {
			b.expect(fmt.Sprintf("SELECT %s FROM types WHERE id = %d", selected[i], id), "[{"+want[i]+"}]", cases[i].column)
		}
	}
}

func wrapped(kind string, v any) string {
	return fmt.Sprintf(`{"__rockset_type": %q, "value": %#v}`, kind, v)
}

var postgresTypes = []typeCase{
	{"bool", "true", "bool", "true"},
	{"bigint", "-9223372036854775808", "int", "-9223372036854775808"},
	{"real", "0.1", "float", "0.1"},
	{"float8", "0.30000000000000004", "float", "0.30000000000000004"},
	{"numeric(30,10)", "12345678901234567890.1234567890", "decimal", "12345678901234567890.1234567890"},
	{"numeric", "0.1234567890123456789012345678901234567891", "string", `"0.1234567890123456789012345678901234567891"`},
	{"text", `E'a\n"é😀'`, "string", `"a\n\"é😀"`},
	{"text", "NULL", "null", "null"},
	{"bytea", `'\x00ff5c'`, "bytes", `"AP9c"`},
	{"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "string", `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
	{"date", "'2024-02-29'", "date", wrapped("date", "2024-02-29")},
	{"date", "'0044-03-15 BC'", "string", `"0044-03-15 BC"`},
	{"time", "'23:59:59.000001'", "time", wrapped("time", "23:59:59.000001")},
	{"timestamp", "'1969-12-31 23:59:59.5'", "datetime", wrapped("datetime", "1969-12-31T23:59:59.500000")},
	{"timestamptz", "'2024-06-01 12:00:00.123456+02'", "timestamp", `"2024-06-01T10:00:00.123456Z"`},
	{"timestamptz", "'infinity'", "string", `"infinity"`},
	{"interval", "'-1 day 00:00:01.5'", "microsecond_interval", wrapped("microsecond_interval", -86398500000)},
	{"interval", "'1 year 2 months'", "month_interval", wrapped("month_interval", 14)},
	{"interval", "'1 month 1 day'", "string", `"1 mon 1 day"`},
	{"jsonb", `'{"a": [1, 2.5, null, {"b": 18446744073709551616}]}'`, "object", `{"a": [1, 2.5, null, {"b": 18446744073709551616}]}`},
	{"int[]", "'{{1,2},{3,NULL}}'", "array", "[[1, 2], [3, null]]"},
	{"int[]", "'{}'", "array", "[]"},
	{"text[]", `ARRAY['a,b', 'NULL', NULL, '"\', '']`, "array", `["a,b", "NULL", null, "\"\\", ""]`},
	{"price[]", "'[0:1]={1.5,2}'", "array", "[1.50, 2.00]"},
	{"mood", "'glad'", "string", `"glad"`},
	{"inet", "'10.0.0.0/8'", "string", `"10.0.0.0/8"`},
	{"box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", "string", `"{(1,1),(0,0);(2,2),(0,0)}"`},
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	p := startPostgres(t, "logical")
	// None of these may reach a connection.
	server := startBasalt(t, "PGPASSWORD=open-sesame", "PGOPTIONS=-c no_such_setting=1", "PGSSLMODE=verify-full", "PGDATABASE=none")
	test := func(name string, body func(b *basalt, run func(string), follow func(table string))) {
		t.Run(name, func(t *testing.T) {
			b := server.in(t)
			body(b, func(sql string) { t.Helper(); p.run(t, sql) }, func(table string) {
				must(t, b.follow(name, "postgres", p.uri("postgres"), object{"table_name": table}))
			})
		})
	}

	test("types", func(b *basalt, run func(string), follow func(string)) {
		run(`CREATE DOMAIN price AS numeric(5,2); CREATE TYPE mood AS ENUM ('glad')`)
		checkTypes(b, run, func() { follow("types") }, postgresTypes)
	})

	test("toast", func(b *basalt, run func(string), follow func(string)) {
		run(`CREATE TABLE toast (id int PRIMARY KEY, n int, big text STORAGE EXTERNAL); INSERT INTO toast VALUES (5, 0, repeat('x', 200000))`)
		follow("toast")
		const q = `SELECT _id, n, LENGTH(big) AS big FROM toast`
		b.await(q, `[{"_id": "5", "n": 0, "big": 200000}]`)
		run(`UPDATE toast SET n = 1`)
		b.await(q, `[{"_id": "5", "n": 1, "big": 200000}]`)
		run(`UPDATE toast SET id = 7; UPDATE toast SET id = 6`)
		b.await(q, `[{"_id": "6", "n": 1, "big": 200000}]`)
		run(`ALTER TABLE toast REPLICA IDENTITY FULL; UPDATE toast SET n = NULL`)
		b.await(q, `[{"_id": "6", "n": null, "big": 200000}]`)
		run(`INSERT INTO toast VALUES (1, 1, ''); TRUNCATE toast; INSERT INTO toast VALUES (2, 2, '')`)
		b.await(q, `[{"_id": "2", "n": 2, "big": 0}]`)
		run(`TRUNCATE toast`)
		b.await(q, `[]`)
	})

	test("transformed", func(b *basalt, run func(string), _ func(string)) {
		run(`CREATE TABLE transformed (id int PRIMARY KEY, n int, big text STORAGE EXTERNAL); INSERT INTO transformed VALUES (1, 1, repeat('x', 200000))`)
		for _, sql := range []string{
			fmt.Sprintf(`CREATE INTEGRATION shop TYPE postgres WITH (connection_uri = '%s')`, p.uri("postgres")["connection_uri"]),
			`CREATE COLLECTION transformed`,
			`CREATE SOURCE FOR transformed TYPE postgres WITH (integration_name = 'shop', table_name = 'transformed') AS SELECT n * 2 AS twice, big FROM _input WHERE n > 0`,
		} {
			b.query(sql, nil)
		}
		const q = `SELECT _id, twice, LENGTH(big) AS big FROM transformed`
		b.await(q, `[{"_id": "1", "twice": 2, "big": 200000}]`)
		run(`UPDATE transformed SET n = 2`)
		b.await(q, `[{"_id": "1", "twice": 4, "big": 200000}]`)
		run(`UPDATE transformed SET n = 0`)
		b.await(q, `[]`)
	})

	test("names", func(b *basalt, run func(string), follow func(string)) {
		const table = `"a;b"."it's ""x"""`
		run(`CREATE SCHEMA "a;b"; CREATE TABLE ` + table + ` ("k""1" text, k2 int, _op text, _id int, twice int GENERATED ALWAYS AS (k2 * 2) STORED, PRIMARY KEY (k2, "k""1"));
			INSERT INTO ` + table + ` VALUES ('a', 1, 'DELETE', 9), ('b', 1, '', 9)`)
		follow(table)
		const q = `SELECT _id, _op_, _id_, twice FROM names ORDER BY _id`
		b.await(q, `[{"_id": "[1,\"a\"]", "_op_": "DELETE", "_id_": 9, "twice": 2}, {"_id": "[1,\"b\"]", "_op_": "", "_id_": 9, "twice": 2}]`)
		run(`DELETE FROM ` + table + ` WHERE _op = ''; UPDATE ` + table + ` SET k2 = 2`)
		b.await(q, `[{"_id": "[2,\"a\"]", "_op_": "DELETE", "_id_": 9, "twice": 4}]`)
	})

	test("shapes", func(b *basalt, run func(string), follow func(string)) {
		run(`CREATE TABLE shapes (id int PRIMARY KEY, v int, gone int); INSERT INTO shapes VALUES (1, 1, 1)`)
		follow("shapes")
		const q = `SELECT * EXCEPT (_id, _meta, _event_time) FROM shapes ORDER BY id`
		b.await(q, `[{"id": 1, "v": 1, "gone": 1}]`)
		run(`ALTER TABLE shapes ADD extra text; INSERT INTO shapes VALUES (2, 2, 2, 'x')`)
		b.await(q, `[{"id": 1, "v": 1, "gone": 1}, {"id": 2, "v": 2, "gone": 2, "extra": "x"}]`)
		run(`ALTER TABLE shapes ALTER v TYPE text, DROP gone, ADD d int DEFAULT 7; UPDATE shapes SET v = 'two' WHERE id = 2`)
		b.await(q, `[{"id": 1, "v": "1", "extra": null, "d": 7}, {"id": 2, "v": "two", "extra": "x", "d": 7}]`)
		run(`DROP TABLE shapes`)
		b.awaitError("shapes", "there is no table")
		run(`CREATE TABLE shapes (id int PRIMARY KEY); INSERT INTO shapes VALUES (3)`)
		b.await(q, `[{"id": 3}]`)
	})

	test("parts", func(b *basalt, run func(string), follow func(string)) {
		run(`CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE part1 PARTITION OF parts FOR VALUES IN (1, 11); INSERT INTO parts VALUES (1), (11)`)
		follow("parts")
		const q = `SELECT id FROM parts ORDER BY id`
		b.await(q, `[{"id": 1}, {"id": 11}]`)
		run(`CREATE TABLE part2 PARTITION OF parts FOR VALUES IN (2); UPDATE parts SET id = 2 WHERE id = 11; CREATE TABLE part3 (id int PRIMARY KEY); INSERT INTO part3 VALUES (3)`)
		b.await(q, `[{"id": 1}, {"id": 2}]`)
		run(`ALTER TABLE parts ATTACH PARTITION part3 FOR VALUES IN (3)`)
		b.await(q, `[{"id": 1}, {"id": 2}, {"id": 3}]`)
		run(`TRUNCATE part1`)
		b.await(q, `[{"id": 2}, {"id": 3}]`)
	})

	test("slots", func(b *basalt, run func(string), follow func(string)) {
		t := b.t
		run(`CREATE TABLE slots (id int PRIMARY KEY); INSERT INTO slots VALUES (1), (2)`)
		follow("slots")
		const q = `SELECT id FROM slots ORDER BY id`
		b.await(q, `[{"id": 1}, {"id": 2}]`)
		s := b.source("slots")
		slot, path := "'basalt_"+strings.ReplaceAll(s.ID, "-", "")+"'", sources("slots")+"/"+s.ID

		end := p.run(t, `CREATE TABLE noise AS SELECT generate_series(1, 50000); SELECT pg_current_wal_insert_lsn()`)
		p.await(t, `SELECT confirmed_flush_lsn >= '`+end+`' FROM pg_replication_slots WHERE slot_name = `+slot)
		if retained, _ := b.source("slots").Postgres["retained_wal_bytes"].(float64); retained <= 0 {
			t.Errorf("the status is %v", b.source("slots"))
		}

		must(t, b.call("POST", path+"/suspend", object{}, nil))
		p.await(t, `SELECT NOT active FROM pg_replication_slots WHERE slot_name = `+slot)
		run(`DELETE FROM slots WHERE id = 1; SELECT pg_drop_replication_slot(` + slot + `)`)
		must(t, b.call("POST", path+"/resume", object{}, nil))
		b.awaitError("slots", "is gone")
		b.resync("slots")
		b.await(q, `[{"id": 2}]`)

		must(t, b.call("DELETE", path, nil, nil))
		p.await(t, `SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = `+slot+`) AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = `+slot+`)`)
	})

	test("checks", func(b *basalt, run func(string), _ func(string)) {
		run(`CREATE TABLE keyless (id int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
			CREATE TABLE fine (id int PRIMARY KEY); CREATE PUBLICATION whole FOR TABLE fine; CREATE PUBLICATION filtered FOR TABLE fine WHERE (id > 0);
			CREATE USER plain PASSWORD 'open-sesame'; CREATE USER reader REPLICATION PASSWORD 'open-sesame'`)
		for table, words := range map[string]string{
			"keyless": "ADD PRIMARY KEY", "deferred": "not deferrable", "unlogged": "SET LOGGED", "missing": "there is no table", "fine; DROP TABLE fine": "table",
		} {
			b.refused("postgres", p.uri("postgres"), object{"table_name": table}, words)
		}
		fine, reader := object{"table_name": "fine"}, p.uri("reader:open-sesame")
		b.refused("postgres", p.uri("reader"), fine, "password authentication failed")
		b.refused("postgres", p.uri("plain:open-sesame"), fine, "REPLICATION")
		b.refused("postgres", reader, fine, "CREATE PUBLICATION")
		b.refused("postgres", reader, object{"table_name": "fine", "publication_name": "filtered"}, "no row filter")
		fine["publication_name"] = "whole"
		b.refused("postgres", reader, fine, "needs SELECT")
		b.refused("postgres", object{"connection_uri": reader["connection_uri"].(string) + "?sslmode=require"}, fine, "sslmode=disable")
		run(`GRANT SELECT ON fine TO reader; INSERT INTO fine VALUES (1)`)
		must(b.t, b.follow("fine", "postgres", reader, fine))
		b.await(`SELECT id FROM fine`, `[{"id": 1}]`)
	})
}

func TestPostgresNeedsLogicalLog(t *testing.T) {
	t.Parallel()
	startBasalt(t).refused("postgres", startPostgres(t, "replica").uri("postgres"), object{"table_name": "docs"}, "SET wal_level = logical")
}
