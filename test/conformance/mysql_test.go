//go:build services

package conformance

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/basalt-db/basalt/test/internal/service"
)

type mySQL struct {
	*service.Server
	port int
}

func startMySQL(t *testing.T, mariaDB bool) *mySQL {
	dir, m := service.Dir(t), &mySQL{port: service.Port(t)}
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--innodb-buffer-pool-size=64M", "--innodb-use-native-aio=0", "--skip-performance-schema"}
	serving := append(slices.Clone(common), "--bind-address=127.0.0.1", fmt.Sprint("--port=", m.port), "--socket="+filepath.Join(dir, "socket"),
		"--log-bin=log", "--binlog-format=ROW", "--server-id=1", "--default-time-zone=+05:30", "--character-set-server=utf8mb4")
	var prepare, serve *exec.Cmd
	if mariaDB {
		usr := filepath.Join(service.Debian(t, "mariadb-server-core", "liburing2"), "usr")
		common, serving = append(common, "--basedir="+usr, "--innodb-log-file-size=16M"), append(serving, "--basedir="+usr, "--innodb-log-file-size=16M")
		prepare, serve = service.Command(t, dir, usr+"/sbin/mariadbd", append(common, "--bootstrap")...), service.Command(t, dir, usr+"/sbin/mariadbd", serving...)
		script := "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n"
		for _, name := range []string{"mysql_system_tables.sql", "mysql_system_tables_data.sql"} {
			text, err := os.ReadFile(usr + "/share/mysql/" + name)
			must(t, err)
			script += string(text)
		}
		must(t, os.Mkdir(filepath.Join(dir, "data"), 0o777))
		must(t, os.Chmod(filepath.Join(dir, "data"), 0o777))
		libraries, _ := filepath.Glob(usr + "/lib/*-linux-gnu")
		prepare.Env = append(prepare.Env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
		prepare.Stdin, serve.Env = strings.NewReader(script), prepare.Env
	} else {
		program := service.Conda(t, "mysql-server=8.4", "mysqld")
		prepare, serve = service.Command(t, dir, program, append(common, "--initialize-insecure")...), service.Command(t, dir, program, append(serving, "--mysqlx=OFF")...)
	}
	if out, err := prepare.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	m.Server = service.Start(t, serve, func() error { return m.try("CREATE DATABASE IF NOT EXISTS app", "") })
	return m
}

func (m *mySQL) try(sql, database string) error {
	conn, err := client.Connect(fmt.Sprint("127.0.0.1:", m.port), "root", "", database, func(c *client.Conn) error { return c.SetCapability(mysql.CLIENT_MULTI_STATEMENTS) })
	if err != nil {
		return err
	}
	defer func() { _ = conn.Quit() }()
	var failed error
	_, err = conn.ExecuteMultiple("SET NAMES utf8mb4, sql_mode = ''; "+sql, func(_ *mysql.Result, err error) { failed = cmp.Or(failed, err) })
	return cmp.Or(failed, err)
}

func (m *mySQL) uri(user string) object {
	return object{"connection_uri": fmt.Sprintf("mysql://%s@127.0.0.1:%d/app", user, m.port)}
}

var mySQLTypes = []typeCase{
	{"tinyint", "-128", "int", "-128"},
	{"tinyint unsigned", "255", "int", "255"},
	{"mediumint", "-8388608", "int", "-8388608"},
	{"mediumint unsigned", "16777215", "int", "16777215"},
	{"int(12) unsigned zerofill", "4294967295", "int", "4294967295"},
	{"bigint unsigned", "18446744073709551615", "decimal", "18446744073709551615"},
	{"bit(64)", "0x8000000000000001", "decimal", "9223372036854775809"},
	{"bit(3)", "5", "int", "5"},
	{"year", "2155", "int", "2155"},
	{"decimal(30,10)", "-12345678901234567890.0123456780", "decimal", "-12345678901234567890.0123456780"},
	{"decimal(65,2) zerofill", "1234567890123456789012345678901234567890.5", "string", `"1234567890123456789012345678901234567890.50"`},
	{"decimal(65,30)", "1234567890.5", "decimal", "1234567890.5000000000000000000000000000"},
	{"float", "1.2345678", "float", "1.2345678"},
	{"float(7,2)", "0.1", "float", "0.1"},
	{"double", "0.30000000000000004e0", "float", "0.30000000000000004"},
	{"date", "'2024-02-29'", "date", wrapped("date", "2024-02-29")},
	{"date", "'0000-00-00'", "string", `"0000-00-00"`},
	{"datetime(3)", "'1969-12-31 23:59:59.5'", "datetime", wrapped("datetime", "1969-12-31T23:59:59.500000")},
	{"datetime(2)", "'2024-00-00 00:00:00'", "string", `"2024-00-00 00:00:00.00"`},
	{"timestamp(6) NULL", "'2024-06-01 12:00:00.123456'", "timestamp", `"2024-06-01T06:30:00.123456Z"`},
	{"timestamp(1) NULL", "0", "string", `"0000-00-00 00:00:00.0"`},
	{"time(6)", "'23:59:59.000001'", "time", wrapped("time", "23:59:59.000001")},
	{"time(1)", "'-838:59:58.5'", "microsecond_interval", wrapped("microsecond_interval", -3020398500000)},
	{"time", "'100:00:00'", "microsecond_interval", wrapped("microsecond_interval", 360000000000)},
	{`enum('a', 'it''s, \\ é')`, "2", "string", `"it's, \\ é"`},
	{"enum('a') CHARSET latin1", "'none'", "string", `""`},
	{"set('a', 'b', 'é') CHARSET latin1", "'é,a'", "array", `["a", "é"]`},
	{"set('a')", "''", "array", `[]`},
	{"json", `'{"b": [1, 2.5, 1.0, null, 18446744073709551615], "a": "é\\n"}'`, "object", `{"a": "é\n", "b": [1, 2.5, 1.0, null, 18446744073709551615]}`},
	{"char(100)", "'😀 a '", "string", `"😀 a"`},
	{"char(4) CHARSET utf16", "'😀 '", "string", `"😀"`},
	{"varchar(9) CHARSET latin1", "'€é '", "string", `"€é "`},
	{"text CHARSET koi8r", "'Жук'", "string", `"Жук"`},
	{"varchar(9) CHARSET sjis", "'日本'", "string", `"日本"`},
	{"varchar(9)", "''", "string", `""`},
	{"text", "NULL", "null", "null"},
	{"binary(4)", "0x00ff", "bytes", `"AP8AAA=="`},
	{"blob", "0x00ff00", "bytes", `"AP8A"`},
	{"point", "POINT(0, 0)", "bytes", `"AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA=="`},
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	testMySQL(t, false, []typeCase{
		{"json", "JSON_OBJECT('d', 1.50, 't', TIMESTAMP '2024-01-02 03:04:05')", "object", `{"d": 1.5, "t": "2024-01-02 03:04:05.000000"}`},
	})
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	testMySQL(t, true, []typeCase{
		{"uuid", "'123e4567-e89b-12d3-a456-426655440000'", "string", `"123e4567-e89b-12d3-a456-426655440000"`},
		{"inet6", "'2001:db8::'", "string", `"2001:db8::"`},
		{"inet4", "'10.0.0.0'", "string", `"10.0.0.0"`},
	})
}

func testMySQL(t *testing.T, mariaDB bool, ownTypes []typeCase) {
	m, server := startMySQL(t, mariaDB), startBasalt(t)
	test := func(name string, body func(b *basalt, run func(string), follow func())) {
		t.Run(name, func(t *testing.T) {
			b := server.in(t)
			body(b, func(sql string) { t.Helper(); must(t, m.try(sql, "app")) }, func() {
				must(t, b.follow(name, "mysql", m.uri("root"), object{"table_name": name}))
			})
		})
	}

	test("conforms", func(b *basalt, run func(string), _ func()) {
		run(`CREATE TABLE docs (id int PRIMARY KEY, n bigint, text text)`)
		g := newGate(b.t, m.port)
		conform(b.t, upstream{
			kind: "mysql", integration: object{"connection_uri": "mysql://root@" + g.address + "/app"}, settings: object{"table_name": "docs"},
			apply: func(changes []change) { run(statements(changes)) }, restart: m.Restart, gate: g, initial: 6000, atomic: true,
			reshape: func() { run(`ALTER TABLE docs MODIFY n int, ADD d int DEFAULT 7 FIRST`) },
		})
	})

	test("types", func(b *basalt, run func(string), follow func()) {
		checkTypes(b, run, follow, slices.Concat(mySQLTypes, ownTypes))
	})

	test("keyed", func(b *basalt, run func(string), follow func()) {
		run("CREATE TABLE keyed (`a``b` varchar(5), k int, v int, PRIMARY KEY (k, `a``b`)); INSERT INTO keyed VALUES ('x', 5, 0), ('y', 5, 0)")
		follow()
		const q = `SELECT _id, v FROM keyed ORDER BY _id`
		b.await(q, `[{"_id": "[5,\"x\"]", "v": 0}, {"_id": "[5,\"y\"]", "v": 0}]`)
		run("FLUSH LOGS; DELETE FROM keyed WHERE `a``b` = 'y'; UPDATE keyed SET k = 6")
		b.await(q, `[{"_id": "[6,\"x\"]", "v": 0}]`)
		for i, session := range []string{
			"SET binlog_format = STATEMENT; UPDATE keyed SET v = 1",
			"SET binlog_row_image = MINIMAL; UPDATE keyed SET v = 2",
			"XA START 'a'; UPDATE keyed SET v = 3; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'; XA START 'b'; DELETE FROM keyed; XA END 'b'; XA PREPARE 'b'; XA ROLLBACK 'b'",
			"XA START 'c'; UPDATE keyed SET v = 4; XA END 'c'; XA COMMIT 'c' ONE PHASE",
			"CREATE TABLE loose (a int) ENGINE = MyISAM; BEGIN; UPDATE keyed SET v = 5; SAVEPOINT s; UPDATE keyed SET k = 9; INSERT INTO loose VALUES (1); ROLLBACK TO s; COMMIT",
			map[bool]string{false: "SET binlog_transaction_compression = ON", true: "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"}[mariaDB] + "; UPDATE keyed SET v = 6",
		} {
			run(session)
			b.await(q, fmt.Sprintf(`[{"_id": "[6,\"x\"]", "v": %d}]`, i+1))
		}
		run("TRUNCATE keyed")
		b.await(q, `[]`)
	})

	test("shapes", func(b *basalt, run func(string), follow func()) {
		run(`CREATE TABLE shapes (id int PRIMARY KEY, v int, gone int); INSERT INTO shapes VALUES (1, 1, 1)`)
		follow()
		const q = `SELECT * EXCEPT (_id, _meta, _event_time) FROM shapes ORDER BY id`
		b.await(q, `[{"id": 1, "v": 1, "gone": 1}]`)
		run(`ALTER TABLE shapes ADD extra text; CREATE INDEX v ON shapes (v); INSERT INTO shapes VALUES (2, 2, 2, 'x')`)
		b.await(q, `[{"id": 1, "v": 1, "gone": 1}, {"id": 2, "v": 2, "gone": 2, "extra": "x"}]`)
		run(`ALTER TABLE shapes MODIFY v varchar(9), DROP gone; UPDATE shapes SET v = 'two' WHERE id = 2; ALTER TABLE shapes ADD d int DEFAULT 7 FIRST`)
		b.await(q, `[{"id": 1, "v": "1", "extra": null, "d": 7}, {"id": 2, "v": "two", "extra": "x", "d": 7}]`)
		run(`CREATE TABLE ghost (id int PRIMARY KEY); INSERT INTO ghost VALUES (3); RENAME TABLE shapes TO old, ghost TO shapes`)
		b.await(q, `[{"id": 3}]`)
	})

	test("labels", func(b *basalt, run func(string), follow func()) {
		run(`CREATE TABLE labels (id int PRIMARY KEY, e enum('😀', 'why?')); INSERT INTO labels VALUES (1, 1)`)
		b.refused("mysql", m.uri("root"), object{"table_name": "labels"}, "binlog_row_metadata")
		run(`SET GLOBAL binlog_row_metadata = 'FULL'`)
		follow()
		b.await(`SELECT e FROM labels`, `[{"e": "😀"}]`)
		run(`INSERT INTO labels VALUES (2, 1), (3, 2)`)
		b.await(`SELECT e FROM labels ORDER BY id`, `[{"e": "😀"}, {"e": "😀"}, {"e": "why?"}]`)
	})

	test("checks", func(b *basalt, run func(string), _ func()) {
		run(`CREATE TABLE keyless (id int); CREATE TABLE unsafe (id int PRIMARY KEY) ENGINE = MyISAM; CREATE TABLE fine (id int PRIMARY KEY);
			CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES fine (id) ON DELETE CASCADE); INSERT INTO fine VALUES (1);
			CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'open-sesame'; GRANT SELECT, LOCK TABLES ON app.* TO reader@'127.0.0.1'`)
		for table, words := range map[string]string{
			"keyless": "ADD PRIMARY KEY", "unsafe": "ENGINE = InnoDB", "child": "ignore_cascades", "fine`; DROP TABLE fine; -- ": "there is no table",
		} {
			b.refused("mysql", m.uri("root"), object{"table_name": table}, words)
		}
		fine, reader := object{"table_name": "app.fine"}, m.uri("reader:open-sesame")
		b.refused("mysql", m.uri("reader:wrong-one"), fine, "Access denied")
		for _, privilege := range []string{"REPLICATION CLIENT", "REPLICATION SLAVE"} {
			b.refused("mysql", reader, fine, "GRANT "+privilege)
			run("GRANT " + privilege + " ON *.* TO reader@'127.0.0.1'")
		}
		run(`SET GLOBAL binlog_row_image = MINIMAL`)
		b.refused("mysql", reader, fine, "SET GLOBAL binlog_row_image = 'FULL'")
		run(`SET GLOBAL binlog_row_image = FULL`)
		must(b.t, b.follow("fine", "mysql", reader, fine))
		b.await(`SELECT id FROM fine`, `[{"id": 1}]`)
	})

	test("lost", func(b *basalt, run func(string), follow func()) {
		run(`CREATE TABLE lost (id int PRIMARY KEY); INSERT INTO lost VALUES (1), (2)`)
		follow()
		b.await(`SELECT id FROM lost ORDER BY id`, `[{"id": 1}, {"id": 2}]`)
		path := sources("lost") + "/" + b.source("lost").ID
		must(b.t, b.call("POST", path+"/suspend", object{}, nil))
		run(`DELETE FROM lost WHERE id = 1; ` + map[bool]string{false: "RESET BINARY LOGS AND GTIDS", true: "RESET MASTER"}[mariaDB])
		must(b.t, b.call("POST", path+"/resume", object{}, nil))
		b.awaitError("lost", "the changes after")
		b.resync("lost")
		b.await(`SELECT id FROM lost`, `[{"id": 2}]`)
	})
}
