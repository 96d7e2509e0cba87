package pgwire

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/value"
)

// wantColumns checks the names and types that a statement announces.
func (c *client) wantColumns(sql, want string) {
	c.t.Helper()
	described, err := c.Prepare(c.t.Context(), "", sql)
	if err != nil {
		c.t.Errorf("%s: %v", sql, err)
		return
	}
	var got []string
	for _, f := range described.Fields {
		got = append(got, f.Name, db.PGTypeOf(f.DataTypeOID).Name)
	}
	if strings.Join(got, " ") != want {
		c.t.Errorf("%s has %v, want %s", sql, got, want)
	}
}

func repeated(n int, format string) (docs string) {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format+",", i)
	}
	return b.String()
}

// TestAwkwardData loads JSON, sealing between requests, and reads it through the wire both fresh and sealed.
func TestAwkwardData(t *testing.T) {
	const thrice = `{"_id":"k","n":1},{"_id":"k","n":2},{"_id":"k","n":3}`
	n := start(t)
	admin := n.DB.Admin()
	for _, test := range []struct {
		name     string
		requests []string
		script   string
	}{
		{"U1 replaced", []string{`{"_id":"t1","state":"open"}`, `{"_id":"t1","state":"done"}`}, `
			SELECT COUNT(*) FROM d => 1
			SELECT COUNT(*) FROM d WHERE state = 'open' => 0
			SELECT COUNT(*) FROM d WHERE state = 'done' => 1`},
		{"U3 repeated id", []string{thrice, thrice}, `SELECT _id, n FROM d => k|3`},
		{"J1 late types", []string{repeated(3000, `{"x":%d}`) + `{"x":2.5},{"x":true},{"x":"n/a"},{"x":[1]},{"x":{"k":1}}`}, `
			SELECT COUNT(DISTINCT TYPEOF(x)), COUNT(*) FROM d => 6|3005
			SELECT x FROM d WHERE TYPEOF(x) <> 'int' OR x = 7 ORDER BY TYPEOF(x) => [1] true 2.5 7 {"k":1} "n/a"`},
		{"J2 late field", []string{repeated(3000, `{"x":%d}`) + `{"late":1}`}, `
			SELECT late FROM d WHERE late = 1 => 1
			SELECT udt_name FROM information_schema.columns WHERE column_name = 'late' => int8`},
		{"J3 dotted key", []string{`{"_id":"1","os.name":"a","os":{"name":"b"}}`}, `
			SELECT d."os.name", d.os.name FROM d WHERE d."os.name" = 'a' AND d.os.name = 'b' => a|b
			SELECT 1 FROM d WHERE d."os.name" = 'b' OR d.os.name = 'a' => SELECT 0
			SELECT * EXCEPT (_event_time) FROM d => 1|{"name":"b"}|a`},
		{"J4 odd keys", []string{`{"":1,".":2,".x":3,"x.":4,"a b":5,"Id":6,"id":7}`}, `
			SELECT d."", d.".", d.".x", d."x.", d."a b", d."Id", d."id" FROM d => 1|2|3|4|5|6|7
			SELECT * EXCEPT (_id, _event_time) FROM d => 1|2|3|6|5|7|4`},
		{"J5 empty shapes", []string{`{"_id":"1"},{"_id":"2","f":null},{"_id":"3","f":{}},{"_id":"4","f":[]}`}, `
			SELECT f, f IS NULL, f IS UNDEFINED FROM d ORDER BY _id => |t|t |t|f {}|f|f []|f|f`},
		{"J6 unique keys", []string{repeated(3000, `{"n":1,"by_user":{"u%d":true}}`) + `{"n":2}`}, `
			SELECT by_user, d.by_user.u2999 FROM d WHERE d.by_user.u2999 => {"u2999":true}|t
			SELECT * EXCEPT (_id, _event_time) FROM d WHERE n = 2 => |2
			SELECT d.by_user.* FROM d => 54000`},
		{"J7 across types", []string{`{"x":1},{"x":2},{"x":"1"},{"x":null},{}`}, `
			SELECT x FROM d WHERE x > 0 ORDER BY x => 1 2
			SELECT (SELECT COUNT(*) FROM d WHERE x <> 1) = COUNT_IF(x <> 1), (SELECT COUNT(*) FROM d WHERE NOT (x = 1)) = COUNT_IF(x <> 1) FROM d => t|t
			SELECT COUNT(*) FROM d WHERE x <> 1 AND x IS NULL => 0
			SELECT x FROM d WHERE x IS NOT NULL ORDER BY x => 1 2 "1"`},
		{"J8 past a float", []string{`{"n":9007199254740993},{"n":9007199254740992}`}, `
			SELECT n FROM d WHERE n = 9007199254740993 => 9007199254740993
			SELECT n, COUNT(*) FROM d GROUP BY n ORDER BY n => 9007199254740992|1 9007199254740993|1`},
		{"J9 past an int", []string{`{"n":18446744073709551615},{"n":1}`}, `SELECT n FROM d ORDER BY n => 1 18446744073709551615`},
		{"J10 large sum", []string{repeated(3, `{"i":%d,"n":4000000000000000000}`) + "{}"}, `SELECT SUM(n) FROM d => 12000000000000000000`},
		{"T1 long day", []string{repeated(12, `{"h":%d}`) + `{"h":24}`, repeated(12, `{"h":12,"more":%d}`) + "{}"}, `
			SET TIME ZONE 'Europe/Berlin'
			SELECT DATE_TRUNC('day', TIMESTAMP_SECONDS(1729980000 + 3600 * (h + COALESCE(more, 0)))), COUNT(*) FROM d WHERE h >= 0 GROUP BY 1 => 2024-10-27 00:00:00+02|25`},
		{"T2 weeks", []string{`{"at":"2024-03-06T12:00:00Z"},{"at":"2024-03-13T12:00:00Z"}`}, `
			SET TIME ZONE 'America/New_York'
			SELECT DATE_TRUNC('week', at::timestamptz) FROM d GROUP BY 1 ORDER BY 1 => 2024-03-04 00:00:00-05 2024-03-11 00:00:00-04`},
		{"T3 offsets", []string{`{"a":"2024-05-01T12:00:00.123456+02:00","b":"2024-05-01T10:00:00.123456Z"}`}, `
			SET TIME ZONE 'Asia/Kathmandu'
			SELECT a::timestamptz FROM d WHERE a::timestamptz = b::timestamptz => 2024-05-01 15:45:00.123456+05:45`},
	} {
		t.Run(test.name, func(t *testing.T) {
			c, name := must(connect(t, n.PG, key)), db.Name{Workspace: db.DefaultWorkspace, Name: "d"}
			c.script("DROP COLLECTION IF EXISTS d; CREATE COLLECTION d")
			for i, docs := range test.requests {
				must(admin.AddDocuments(t.Context(), name, []byte("["+docs+"]")))
				if i == len(test.requests)-1 {
					c.script(test.script)
				}
				must(0, admin.Seal(t.Context(), name))
			}
			c.script(test.script)
		})
	}
}

// TestParametersInEveryMode is W1 for pgx, and J8 by parameter.
func TestParametersInEveryMode(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	c.script("SET extra_float_digits = 3; SET application_name TO 'w'; CREATE COLLECTION d; INSERT INTO d (n) VALUES (9007199254740993), (9007199254740992)")
	for mode := pgx.QueryExecModeCacheStatement; mode <= pgx.QueryExecModeExec; mode++ {
		rows := must(c.Query(t.Context(), "SELECT n FROM d WHERE n = $1", mode, int64(9007199254740993)))
		if got, err := pgx.CollectRows(rows, pgx.RowTo[int64]); !slices.Equal(got, []int64{9007199254740993}) {
			t.Errorf("%v gives %v, %v", mode, got, err)
		}
	}
	if err := c.PgConn().ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte("x")}, []uint32{db.PGUUID.OID}, nil, []int16{1}).Read().Err; stateOf(err) != "22P02" {
		t.Errorf("a malformed UUID: %v", err)
	}
}

func TestAnyOfAParameterUsesTheIndex(t *testing.T) {
	n, ctx, name := start(t), t.Context(), db.Name{Workspace: db.DefaultWorkspace, Name: "d"}
	admin, c := n.DB.Admin(), must(connect(t, n.PG, key))
	c.script("CREATE COLLECTION d AS SELECT i * 7919 % 20011 AS n FROM GENERATE_SERIES(1, 20010) i")
	must(0, admin.Seal(ctx, name))
	for _, sql := range []string{"SELECT n FROM d WHERE n = ANY($1)", "SELECT n FROM d WHERE n = ANY($1::bigint[])"} {
		session := must(admin.Connect("", 0, nil))
		st := must(session.Prepare(sql, nil))
		must(session.Announce(ctx, st))
		list := value.NewArray([]value.Value{value.NewInt(5), value.NewInt(15000)})
		if stats := must(session.Run(ctx, st, map[string]value.Value{"1": list}, nowhere{}, false)); stats.Rows != 2 || stats.RowsScanned != 2 {
			t.Errorf("%s scans %d rows for %d", sql, stats.RowsScanned, stats.Rows)
		}
	}
}

type nowhere struct{}

func (nowhere) Start([]db.Column) error { return nil }
func (nowhere) Row([]value.Value) error { return nil }
