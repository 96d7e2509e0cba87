// Package mysql follows a MySQL or MariaDB table through the binary log.
//
// A source copies the table in a snapshot whose place in the log is known, and then reads the log from there. By default
// the log does not name columns, so rows are read as the catalog has the table. That is sound because every statement
// that might move or retype a column is in the log too, and the catalog is then read again.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	source.Register(source.Kind[integration, settings]{Name: "mysql", Mirror: true, Open: open})
}

type integration mirror.Integration

func (i integration) server() (mirror.Server, error) {
	return mirror.Integration(i).Server([]string{"mysql", "mariadb"}, "3306")
}

func (i integration) Validate() error {
	_, err := i.server()
	return err
}

type settings struct {
	DatabaseName   string `json:"database_name"`
	TableName      string `json:"table_name"`
	IgnoreCascades bool   `json:"ignore_cascades"`
}

// positionServer names the server whose log is read.
const positionServer = "server"

// silence is how long a server may say nothing before it is taken for dead.
const silence = 2 * time.Minute

type tailer struct {
	settings
	mirror.Loop
	env    source.Env
	server mirror.Server
}

func open(env source.Env, i integration, s settings) (source.Source, error) {
	server, err := i.server()
	if err != nil {
		return nil, err
	}
	if database, table, ok := strings.Cut(s.TableName, "."); s.DatabaseName == "" && ok {
		s.DatabaseName, s.TableName = database, table
	} else if s.DatabaseName == "" {
		s.DatabaseName = server.Database
	}
	if s.DatabaseName == "" || s.TableName == "" {
		return nil, errors.New("table_name is required, and so is a database: in connection_uri, in database_name, or before a dot in table_name")
	}
	t := &tailer{settings: s, env: env, server: server}
	t.Loop = mirror.Loop{Logger: env.Logger, With: func(ctx context.Context, use func(context.Context, mirror.Session) error) error {
		return t.with(ctx, func(ctx context.Context, s *session) error { return use(ctx, s) })
	}}
	return t, nil
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (t *tailer) name() string { return quote(t.DatabaseName) + "." + quote(t.TableName) }

// dial returns a dialer whose connections close when ctx ends, since the client takes no context.
func (t *tailer) dial(ctx context.Context) client.Dialer {
	return func(connecting context.Context, _, _ string) (net.Conn, error) {
		socket, err := t.env.Dial(connecting, "tcp", t.server.Address())
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}
}

// A conn is a connection. Its client refuses a server's request for a local file.
type conn struct {
	*client.Conn
	tls int // Which of the server's ways worked.
}

func (t *tailer) connect(ctx context.Context) (c conn, err error) {
	s := t.server
	for c.tls = range s.TLS {
		c.Conn, err = client.ConnectWithDialer(ctx, "tcp", s.Address(), s.User, s.Password, "", t.dial(ctx), func(own *client.Conn) error {
			own.SetTLSConfig(s.TLS[c.tls])
			own.ReadTimeout, own.WriteTimeout = silence, silence
			return nil
		})
		if err == nil {
			// The server must wait for a copy while the collection is behind.
			_, err = c.Execute("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', sql_quote_show_create = 1, lock_wait_timeout = 5, net_write_timeout = 3600")
			return c, err
		} else if !strings.Contains(strings.ToLower(err.Error()), "tls") {
			break
		}
	}
	return c, s.Unreachable(err)
}

// query returns the rows of a statement as text. Null is the empty string.
func (c conn) query(sql string, args ...any) ([][]string, error) {
	result, err := c.Execute(sql, args...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	if result.Resultset == nil {
		return nil, nil
	}
	rows := make([][]string, result.RowNumber())
	for i := range rows {
		for j := range result.ColumnNumber() {
			text, err := result.GetString(i, j)
			if err != nil {
				return nil, err
			}
			rows[i] = append(rows[i], strings.Clone(text))
		}
	}
	return rows, nil
}

// pairs returns the result of SHOW VARIABLES or SHOW STATUS.
func (c conn) pairs(sql string) (map[string]string, error) {
	rows, err := c.query(sql)
	pairs := map[string]string{}
	for _, row := range rows {
		pairs[strings.ToLower(row[0])] = row[1]
	}
	return pairs, err
}

// A session is the connection of one call.
type session struct {
	*tailer
	conn
	variables map[string]string
	passed    atomic.Pointer[position] // The log has been read up to here.
}

func (t *tailer) with(ctx context.Context, use func(context.Context, *session) error) (err error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	s := &session{tailer: t}
	if s.conn, err = t.connect(ctx); err != nil {
		return err
	}
	defer func() { _ = s.Quit() }()
	if err := s.checkServer(); err != nil {
		return err
	}
	return use(ctx, s)
}

func (t *tailer) Check(ctx context.Context) error {
	return t.with(ctx, func(ctx context.Context, s *session) error {
		at, _, err := s.beginSnapshot(ctx)
		if err != nil {
			return err
		}
		log, stop, err := s.openLog(ctx, at)
		if err == nil {
			defer stop()
			_, err = log.GetEvent(ctx)
		}
		if err != nil {
			return fmt.Errorf("%w; to read the binary log, GRANT REPLICATION SLAVE ON *.* TO %s", err, quote(t.server.User))
		}
		return nil
	})
}

// beginSnapshot opens a transaction, and returns its place in the log and the table as it then is.
func (s *session) beginSnapshot(ctx context.Context) (at position, t *table, err error) {
	if _, err = s.describe(); err != nil {
		return at, nil, err
	} else if at, err = s.logEnd(); err != nil {
		return at, nil, err
	}
	if !s.mariaDB() {
		// MySQL cannot say where a snapshot lies, so the table's writers wait for the moment that it takes to look.
		locker, err := s.connect(ctx)
		if err != nil {
			return at, nil, err
		}
		defer func() { _ = locker.Quit() }() // Which unlocks.
		if _, err := locker.Execute("LOCK TABLES " + s.name() + " READ"); err != nil {
			return at, nil, fmt.Errorf("%w; the user needs LOCK TABLES on the database, and no transaction may keep the table for long", err)
		} else if at, err = s.logEnd(); err != nil {
			return at, nil, err
		}
	}
	// Reading the table keeps its definition from changing until the transaction ends.
	for _, sql := range []string{"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SELECT * FROM " + s.name() + " LIMIT 0"} {
		if _, err := s.query(sql); err != nil {
			return at, nil, err
		}
	}
	if s.mariaDB() {
		status, err := s.pairs("SHOW STATUS LIKE 'binlog_snapshot_%'")
		if err != nil {
			return at, nil, err
		} else if at, err = parsePosition(status["binlog_snapshot_position"] + " 0 " + status["binlog_snapshot_file"]); err != nil {
			return at, nil, err
		}
	}
	t, err = s.describe()
	return at, t, err
}

// Copy implements [mirror.Session].
func (s *session) Copy(ctx context.Context, feed *source.Feed) error {
	from, table, err := s.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	w, err := mirror.BeginCopy(feed)
	if err != nil {
		return err
	}
	feed.Report(source.Progress{Detail: detail{Phase: "SCANNING_TABLE"}})
	return mirror.Copy(w, s.scan(table), map[string]string{mirror.PositionLog: from.String(), positionServer: s.identity(), mirror.PositionShape: table.shape.Encode()})
}

// scan reads the table in the open transaction, and ends that.
func (s *session) scan(table *table) mirror.Scan {
	return func(each func(source.Record) error) error {
		selected := make([]string, len(table.columns))
		for i, c := range table.columns {
			selected[i] = "CAST(" + c.selected + " AS BINARY)"
		}
		row := make([]value.Value, len(selected))
		var refused error // The client may not wrap it.
		err := s.ExecuteSelectStreaming("SELECT "+strings.Join(selected, ", ")+" FROM "+s.name(), new(mysql.Result), func(fields []mysql.FieldValue) error {
			for i := range fields {
				if row[i] = value.NewNull(); fields[i].Type != mysql.FieldValueTypeNull {
					row[i] = table.columns[i].decode(string(fields[i].AsString()))
				}
			}
			refused = each(table.Put(row))
			return refused
		}, nil)
		if err != nil {
			return cmp.Or(refused, err)
		}
		return s.Commit()
	}
}

// Rescan implements [mirror.Session].
func (s *session) Rescan(ctx context.Context, begin func() error, use func(mirror.Scan) error) error {
	catchUp := func(to position) error {
		return mirror.Await(ctx, func() (bool, error) {
			passed := s.passed.Load()
			return passed != nil && !passed.before(to), nil
		})
	}
	return s.with(ctx, func(ctx context.Context, reader *session) error {
		end, err := reader.logEnd()
		if err != nil {
			return err
		} else if err := catchUp(end); err != nil {
			return err
		} else if err := begin(); err != nil {
			return err
		}
		written, err := reader.logEnd()
		if err != nil {
			return err
		}
		var table *table
		err = mirror.Await(ctx, func() (_ bool, err error) { // MariaDB sends a commit before it becomes visible.
			if end, table, err = reader.beginSnapshot(ctx); err != nil || !end.before(written) {
				return true, err
			}
			return false, reader.Rollback()
		})
		if err != nil {
			return err
		} else if err := catchUp(end); err != nil {
			return err
		}
		return use(reader.scan(table))
	})
}
