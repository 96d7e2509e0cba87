// Package pgwire tests the PostgreSQL door as a driver sees it.
package pgwire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/node"
)

const key = "a-key-for-the-tests-of-the-wire"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t testing.TB) *node.Node {
	n := must(node.Start(t.Context(), node.Config{
		Data: t.TempDir(), KeyDir: t.TempDir(), HTTP: "127.0.0.1:0", PG: "127.0.0.1:0", AdminKey: key, Logger: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { must(0, n.Stop()) })
	return n
}

type client struct {
	*pgx.Conn
	t       testing.TB
	notices []string
}

func connect(t testing.TB, address, password string) (*client, error) {
	c, config := &client{t: t}, must(pgx.ParseConfig("postgres://anyone:"+password+"@"+address+"/basalt"))
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notices = append(c.notices, n.Message) }
	var err error
	if c.Conn, err = pgx.ConnectConfig(t.Context(), config); err == nil {
		t.Cleanup(func() { _ = c.Close(context.Background()) })
	}
	return c, err
}

func stateOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// say runs a simple query and spells its last result: the rows, else the tag, else the SQLSTATE.
func (c *client) say(sql string) string {
	results, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll()
	if err != nil {
		c.t.Log(sql, ":", err)
		return stateOf(err)
	}
	last := results[len(results)-1]
	var rows []string
	for _, row := range last.Rows {
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	if rows == nil {
		return last.CommandTag.String()
	}
	return strings.Join(rows, " ")
}

// script checks lines of the form statement => outcome. One without an arrow must not fail.
func (c *client) script(lines string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		if sql, want, checked := strings.Cut(strings.TrimSpace(line), " => "); !checked {
			if _, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll(); err != nil {
				c.t.Fatalf("%s: %v", sql, err)
			}
		} else if got := c.say(sql); got != want {
			c.t.Errorf("%s gives %s, want %s", sql, got, want)
		}
	}
}

func TestStatements(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	c.script(`
		CREATE TABLE t (id serial PRIMARY KEY, n int NOT NULL CHECK (n > 0), at timestamptz); CREATE COLLECTION d
		INSERT INTO t (n) VALUES (1), (2) RETURNING id => 1 2
		INSERT INTO t VALUES (1, 1) => 23505
		INSERT INTO t (n) VALUES (NULL) => 23502
		INSERT INTO t (n) VALUES (0) => 23514
		DELETE FROM t WHERE typo IS NULL => 42703
		SELECT 1 / 0 => 22012
		SELECT 'x'::int => 22P02
		SELECT nope() => 42883
		SELECT FROM => 42601
		SELECT 1 "the column " "GROUP BY" => 42601
		SELECT "cannot cast" FROM t => 42703
		SELECT * FROM "workspace" => 42P01
		CREATE TABLE "duplicate_key" (a varchar(1), u uuid); CREATE TABLE "duplicate_key" (a int) => 42P07
		INSERT INTO duplicate_key (a) VALUES ('xx') => 22001
		INSERT INTO duplicate_key (u) VALUES ('xx') => 22P02
		CREATE SCHEMA commons => 42P06
		DROP SCHEMA collection => 3F000
		SELECT * FROM nope => 42P01
		SET nope = 1 => 42704
		SET extra_float_digits = 3; SET application_name TO 'x'; SHOW application_name => x
		SET TIME ZONE 'Europe/Berlin'
		SELECT x, x::date, x::timestamp without time zone, x::text FROM (SELECT '2024-05-01T23:30:00.5Z'::timestamptz x) => 2024-05-02 01:30:00.5+02|2024-05-02|2024-05-02 01:30:00.5|2024-05-02T01:30:00.5+02
		SELECT UNIX_SECONDS('1970-01-02 00:00'::timestamptz), UNIX_SECONDS(DATE '1970-01-02'::timestamptz) => 82800|82800
		BEGIN; SET TIME ZONE 'GMT-05:30'; SELECT TIMESTAMP_SECONDS(0) => 1970-01-01 05:30:00+05:30
		ROLLBACK; SHOW timezone => Europe/Berlin
		DISCARD ALL; SHOW timezone => UTC
		BEGIN ISOLATION LEVEL SERIALIZABLE => 0A000
		BEGIN READ ONLY; DELETE FROM t => 25006
		SELECT 1 => 25P02
		COMMIT => ROLLBACK
		BEGIN; DELETE FROM t => DELETE 2
		SELECT COUNT(*) FROM t => 0A000
		ROLLBACK; SELECT COUNT(*) FROM t => 2
		BEGIN; INSERT INTO t VALUES (7, 7); INSERT INTO d (a) VALUES (1) => 0A000
		ROLLBACK; BEGIN; INSERT INTO t VALUES (7, 7); UPDATE t SET n = 9 WHERE n = 7 => 0A000
		ROLLBACK; BEGIN; UPDATE t SET n = 9 WHERE id = 1; DELETE FROM t WHERE n = 1 => 0A000
		ROLLBACK; BEGIN; UPDATE t SET n = 3 WHERE id = 1; UPDATE t SET n = 4 WHERE id = 2 => UPDATE 1
		INSERT INTO t VALUES (2, 1), (8, 8) ON CONFLICT DO NOTHING RETURNING id => 8
		SAVEPOINT a; INSERT INTO t VALUES (9, 9); INSERT INTO t VALUES (9, 9) => 23505
		ROLLBACK TO a; COMMIT; SELECT id, n FROM t ORDER BY id => 1|3 2|4 8|8
		BEGIN; DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id; MOVE c; FETCH 1 FROM c => 2
		FETCH ALL c => 8
		FETCH c => FETCH 0
		COMMIT; FETCH c => 34000
		INSERT INTO d (n) VALUES (9007199254740993), (0.5); SELECT n FROM d ORDER BY n => 0.5 9007199254740993
		BEGIN; CREATE TABLE kept (a int); ROLLBACK; SELECT COUNT(*) FROM kept => 0`)
	if last := c.notices[len(c.notices)-1]; !strings.Contains(last, "does not undo DDL") {
		t.Errorf("the last notice is %q", last)
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	address := start(t).PG
	a, b := must(connect(t, address, key)), must(connect(t, address, key))
	a.script("CREATE TABLE t (n int); INSERT INTO t VALUES (0)\nBEGIN; UPDATE t SET n = n + 1")
	b.script("SELECT n FROM t => 0\nUPDATE t SET n = n + 10")
	a.script("COMMIT => 40001\nSELECT n FROM t => 10")
}

func TestTypes(t *testing.T) {
	c, ctx := must(connect(t, start(t).PG, key)), t.Context()
	c.script(`CREATE COLLECTION d; INSERT INTO d VALUES ({'i': 1, 'f': 1.5, 'm': 1, 'x': 1, 's': 'a', 'o': {'k': [true]}}), ({'m': 0.1, 'x': 'a'})`)
	for sql, want := range map[string]string{
		"SELECT * FROM d": "_event_time timestamptz _id text f float8 i int8 m numeric o jsonb s text x jsonb",
		"SELECT COUNT(*), SUM(i), AVG(i), MAX(s), ARRAY_AGG(s) FROM d":                            "count int8 sum numeric avg float8 max text array_agg _text",
		"SELECT i + f, o.k[1] AS k, s::date, DATE_TRUNC('day', _event_time) AS t, o->>'k' FROM d": "?column? float8 k bool s date t timestamptz ?column? text",
		"SELECT CASE WHEN i > 0 THEN s END, RANK() OVER (ORDER BY i), LAG(f) OVER () FROM d":      "case text rank int8 lag float8",
		"SELECT i FROM d UNION SELECT f FROM d":                                                   "i numeric",
	} {
		c.wantColumns(sql, want)
	}
	sql := "SELECT COUNT(*) FROM d WHERE i = ANY($1) AND f BETWEEN $2 AND 2 AND s LIKE $3 OR m = $4 LIMIT $5"
	if got := must(c.Prepare(ctx, "", sql)).ParamOIDs; !reflect.DeepEqual(got, []uint32{1016, 701, 25, 1700, 20}) {
		t.Errorf("the parameters have the types %v", got)
	}
	var n int
	if must(0, c.QueryRow(ctx, sql, []int{1, 2}, 1.0, "a%", 0.1, 5).Scan(&n)); n != 2 {
		t.Errorf("%d rows match, want 2", n)
	}
	for i, sql := range []string{"SELECT i FROM d", "SELECT * FROM d"} {
		must(c.Prepare(ctx, sql, sql))
		c.script([]string{"INSERT INTO d (i) VALUES (1.5)", "INSERT INTO d (new) VALUES (1)"}[i])
		if _, err := pgx.CollectRows(must(c.Query(ctx, sql)), pgx.RowToMap); stateOf(err) != "0A000" {
			t.Errorf("%s, once outgrown: %v", sql, err)
		}
	}
}

func TestValuesSurviveEveryFormat(t *testing.T) {
	c, ctx := must(connect(t, start(t).PG, key)), t.Context()
	c.script(`CREATE TABLE t (i bigint, f float8, d numeric, s text, b bytea, ok bool, day date, at timestamptz, span interval, u uuid, j jsonb, a text[])`)
	row := []any{int64(-9007199254740993), 0.1, "-12345.000670", "a\t\"b\",\\\n", []byte{0, 255}, true, time.Date(1999, 1, 2, 0, 0, 0, 0, time.UTC),
		time.UnixMicro(1714557600123456), -25 * time.Hour, "0e8f5a52-3c1d-4f6e-8a90-123456789abc", map[string]any{"k": []any{1}}, []*string{new("x y"), nil, new("")}}
	must(c.Exec(ctx, "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", row...))
	want := "-9007199254740993|0.1|-12345.000670|a\t\"b\",\\\n|\\x00ff|t|1999-01-02|2024-05-01 10:00:00.123456+00|-1 days -01:00:00|" +
		`0e8f5a52-3c1d-4f6e-8a90-123456789abc|{"k":[1]}|{"x y",NULL,""} ` + strings.Repeat("|", 11)
	c.script("INSERT INTO t DEFAULT VALUES")
	for _, format := range []string{"(FORMAT text)", "CSV HEADER", "(FORMAT binary)"} {
		var data bytes.Buffer
		must(c.PgConn().CopyTo(ctx, &data, "COPY t TO STDOUT "+format))
		c.script("TRUNCATE t")
		if _, err := c.PgConn().CopyFrom(ctx, strings.NewReader(data.String()+"bad"), "COPY t FROM STDIN "+format); err == nil && !strings.Contains(format, "binary") {
			t.Errorf("%s took a bad row", format)
		} else if err == nil {
			c.script("TRUNCATE t")
		}
		must(c.PgConn().CopyFrom(ctx, &data, "COPY t FROM STDIN "+format))
		if got := c.say("SELECT * FROM t ORDER BY i"); got != want {
			t.Errorf("after %s:\n%q, want\n%q", format, got, want)
		}
	}
	got := must(pgx.CollectOneRow(must(c.Query(ctx, "SELECT * FROM t WHERE ok")), func(r pgx.CollectableRow) ([]any, error) { return r.Values() }))
	must(c.CopyFrom(ctx, pgx.Identifier{"t"}, strings.Fields("i f d s b ok day at span u j a"), pgx.CopyFromRows([][]any{got})))
	c.script("SELECT COUNT(*), COUNT(DISTINCT (i, f, d, s, b, day, at, span, u, j, a)) FROM t WHERE ok => 2|1")
}

func TestPortalIsFetchedInParts(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	c.script("BEGIN")
	wire, rows := c.PgConn().Frontend(), 0
	wire.Send(&pgproto3.Parse{Query: "SELECT * FROM GENERATE_SERIES(1, 1000000000)"})
	wire.Send(&pgproto3.Bind{DestinationPortal: "p"})
	for fetch := 1; fetch <= 20; fetch++ {
		wire.Send(&pgproto3.Execute{Portal: "p", MaxRows: 500})
		wire.Send(&pgproto3.Sync{})
		for must(0, wire.Flush()); ; {
			message := must(wire.Receive())
			if row, ok := message.(*pgproto3.DataRow); ok && string(row.Values[0]) == fmt.Sprint(rows+1) {
				rows++
			} else if _, ok := message.(*pgproto3.ReadyForQuery); ok {
				break
			}
		}
		if rows != 500*fetch {
			t.Fatalf("%d rows after %d fetches", rows, fetch)
		}
	}
	c.script("COMMIT => COMMIT\nFETCH p => 34000")
}

func TestCancel(t *testing.T) {
	const endless = "SELECT COUNT(*) FROM GENERATE_SERIES(1, 1000000000) a, GENERATE_SERIES(1, 1000) b WHERE a + b < 0"
	c, ended := must(connect(t, start(t).PG, key)), make(chan string)
	go func() { ended <- c.say(endless) }()
	for state := ""; state != "57014"; {
		must(0, c.PgConn().CancelRequest(t.Context()))
		select {
		case state = <-ended:
		case <-time.After(20 * time.Millisecond):
		}
	}
	c.script("SET statement_timeout = '10ms'; " + endless + " => 57014\nRESET ALL; SELECT 1 => 1")
}

func TestKeys(t *testing.T) {
	n := start(t)
	if _, err := connect(t, n.PG, "wrong"); stateOf(err) != "28P01" {
		t.Errorf("a wrong key: %v", err)
	}
	keys := n.DB.Keys()
	made, secret, err := keys.CreateKey(t.Context(), keys.Owner(), auth.Key{Name: "k", User: n.DB.Admin().User(), Role: "read-only"})
	c := must(connect(t, n.PG, must(secret, err)))
	c.script("CREATE TABLE t (n int) => 42501")
	must(keys.DeleteKey(t.Context(), keys.Owner(), made.User, made.Name))
	if _, err := c.PgConn().ReceiveMessage(t.Context()); stateOf(err) != "28P01" {
		t.Errorf("an idle connection of a deleted key: %v", err)
	}
}

func TestOversizedMessageBeforeAuthentication(t *testing.T) {
	socket := must(net.Dial("tcp", start(t).PG))
	hello := must((&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "u"}}).Encode(nil))
	must(socket.Write(append(hello, 'p', 0, 1, 0, 0)))
	wire := pgproto3.NewFrontend(socket, socket)
	must(wire.Receive())
	if e, ok := must(wire.Receive()).(*pgproto3.ErrorResponse); !ok || e.Code != "08P01" {
		t.Errorf("got %v", e)
	}
	must(0, socket.Close())
}
