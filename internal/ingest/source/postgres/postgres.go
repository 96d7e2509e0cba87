// Package postgres follows a PostgreSQL table by logical replication.
//
// A source makes a publication and a slot, copies the table in the snapshot at which the slot begins, and then reads the
// slot. The server is told of a position only once it is durable here. A snapshot does not outlive its connection, so an
// interrupted copy starts over with a new slot.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	source.Register(source.Kind[integration, settings]{Name: "postgres", Mirror: true, Open: open})
}

type integration mirror.Integration

func (i integration) server() (mirror.Server, error) {
	return mirror.Integration(i).Server([]string{"postgres", "postgresql"}, "5432", "application_name", "channel_binding")
}

func (i integration) Validate() error {
	_, err := i.server()
	return err
}

type settings struct {
	TableName       string `json:"table_name"`
	PublicationName string `json:"publication_name"` // One that exists, for a user who does not own the table.
}

func (s settings) Validate() error {
	if s.TableName == "" {
		return errors.New("table_name is required")
	}
	return nil
}

type tailer struct {
	settings
	mirror.Loop
	env         source.Env
	server      mirror.Server
	slot        string
	publication string
}

func open(env source.Env, i integration, s settings) (source.Source, error) {
	server, err := i.server()
	t := &tailer{settings: s, env: env, server: server, slot: "basalt_" + strings.ReplaceAll(env.ID, "-", ""), publication: s.PublicationName}
	if t.publication == "" {
		t.publication = t.slot
	}
	t.Loop = mirror.Loop{Logger: env.Logger, With: func(ctx context.Context, use func(context.Context, mirror.Session) error) error {
		return t.with(ctx, func(s *session) error { return use(ctx, s) })
	}}
	return t, err
}

// inert gives a value to all that pgconn would otherwise look for in the environment or the home folder.
const inert = "host=- port=1 user=- password=- dbname=- sslmode=disable sslcertmode=allow sslnegotiation=postgres connect_timeout=15 " +
	"target_session_attrs=any min_protocol_version=3.0 max_protocol_version=3.0 channel_binding=prefer require_auth=''"

func (t *tailer) connect(ctx context.Context, replication bool) (conn, error) {
	c, err := pgconn.ParseConfig(inert)
	if err != nil {
		return conn{}, err
	}
	s := t.server
	c.Host, c.Port, c.User, c.Password, c.Database, c.TLSConfig = s.Host, s.Port, s.User, s.Password, s.Database, s.TLS[0]
	for _, config := range s.TLS[1:] {
		c.Fallbacks = append(c.Fallbacks, &pgconn.FallbackConfig{Host: s.Host, Port: s.Port, TLSConfig: config})
	}
	c.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	c.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return t.env.Dial(ctx, "tcp", s.Address()) }
	// The copy and the stream must print values alike. With row_security off, a policy is an error and not a filter.
	c.RuntimeParams = map[string]string{
		"application_name": "basalt", "client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC", "IntervalStyle": "postgres",
		"bytea_output": "hex", "extra_float_digits": "3", "lc_monetary": "C", "row_security": "off",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
	}
	if name := s.Options.Get("application_name"); name != "" && !strings.Contains(name, "\x00") {
		c.RuntimeParams["application_name"] = name
	}
	if s.Options.Has("channel_binding") {
		c.ChannelBinding = s.Options.Get("channel_binding")
	}
	if replication {
		c.RuntimeParams["replication"], c.RuntimeParams["wal_sender_timeout"] = "database", fmt.Sprint(silence.Milliseconds()/2)
	}
	pg, err := pgconn.ConnectConfig(ctx, c)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && replication && refusal.Code == "42501" {
		return conn{}, fmt.Errorf("%w; run ALTER ROLE %s REPLICATION (on Amazon RDS, GRANT rds_replication)", refusal, quote(s.User))
	} else if err != nil {
		return conn{}, s.Unreachable(err)
	}
	return conn{pg}, nil
}

// A session is the connections of one call.
type session struct {
	*tailer
	control, replication conn
	received             atomic.Uint64 // The log has been read up to here.
}

func (t *tailer) with(ctx context.Context, use func(*session) error) (err error) {
	s := &session{tailer: t}
	if s.control, err = t.connect(ctx, false); err != nil {
		return err
	}
	defer s.control.close()
	if err := s.checkServer(ctx); err != nil {
		return err
	}
	if s.replication, err = t.connect(ctx, true); err != nil {
		return err
	}
	defer s.replication.close()
	return use(s)
}

func (t *tailer) Check(ctx context.Context) error {
	return t.with(ctx, func(s *session) error {
		table, err := s.describe(ctx)
		if err != nil {
			return err
		}
		return s.checkRights(ctx, table)
	})
}

func (t *tailer) Drop(ctx context.Context) error {
	c, err := t.connect(ctx, false)
	if err != nil {
		return err
	}
	defer c.close()
	return t.drop(ctx, c)
}

func (t *tailer) drop(ctx context.Context, c conn) error {
	for {
		// A sender whose connection has just closed may still hold the slot.
		_, err := c.query(ctx, `SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text ELSE pg_drop_replication_slot(slot_name)::text END
			FROM pg_replication_slots WHERE slot_name = $1`, t.slot)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != "55006") {
			return err
		}
		if left, err := c.query(ctx, `SELECT 1 FROM pg_replication_slots WHERE slot_name = $1`, t.slot); err != nil {
			return err
		} else if len(left) == 0 {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	_, err := c.query(ctx, "DROP PUBLICATION IF EXISTS "+t.slot)
	return err
}

// Copy makes a new slot and copies the table as it is where the slot begins.
func (s *session) Copy(ctx context.Context, feed *source.Feed) error {
	table, err := s.describe(ctx)
	if err != nil {
		return err
	}
	w, err := mirror.BeginCopy(feed)
	if err != nil {
		return err
	}
	if err := s.drop(ctx, s.control); err != nil {
		return err
	}
	if err := s.publish(ctx, table); err != nil {
		return err
	}
	feed.Report(source.Progress{Detail: detail{Slot: s.slot, Phase: "WAITING_FOR_OPEN_TRANSACTIONS"}})
	slot, err := pglogrepl.CreateReplicationSlot(ctx, s.replication.PgConn, s.slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return err
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(slot.SnapshotName, "'", "''") + "'"
	if err := s.control.Exec(ctx, begin).Close(); err != nil {
		return err
	}
	if table, err = s.describe(ctx); err != nil { // As the snapshot has it.
		return err
	}
	feed.Report(source.Progress{Detail: detail{Slot: s.slot, Phase: "SCANNING_TABLE"}})
	return mirror.Copy(w, s.scan(ctx, table), map[string]string{mirror.PositionLog: slot.ConsistentPoint, mirror.PositionShape: table.shape.Encode()})
}

// scan reads the table in the open transaction, and ends that.
func (s *session) scan(ctx context.Context, table *table) mirror.Scan {
	return func(each func(source.Record) error) error {
		rows, err := s.newRelation(ctx, table.columns, table.types, table.key)
		if err != nil {
			return err
		}
		result := s.control.ExecParams(ctx, table.selectAll(), nil, nil, nil, nil)
		for row := make([]value.Value, len(table.columns)); result.NextRow(); {
			for i, text := range result.Values() {
				if row[i] = value.NewNull(); text != nil {
					row[i] = rows.decoders[i](string(text))
				}
			}
			if err := each(rows.Put(row)); err != nil {
				return err
			}
		}
		if _, err := result.Close(); err != nil {
			return err
		}
		_, err = s.control.query(ctx, "COMMIT")
		return err
	}
}

// Rescan implements [mirror.Session].
func (s *session) Rescan(ctx context.Context, begin func() error, use func(mirror.Scan) error) (err error) {
	side, err := s.connect(ctx, false)
	if err != nil {
		return err
	}
	defer side.close()
	reader := &session{tailer: s.tailer}
	if reader.control, err = s.connect(ctx, false); err != nil {
		return err
	}
	defer reader.control.close()
	if err := s.catchUp(ctx, side); err != nil {
		return err
	} else if err := begin(); err != nil {
		return err
	}
	// A commit is sent before it becomes visible, so wait for the transactions that have begun.
	newest, err := side.query(ctx, "SELECT pg_current_xact_id()")
	if err != nil {
		return err
	}
	err = mirror.Await(ctx, func() (bool, error) {
		rows, err := side.query(ctx, "SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::xid8", newest[0][0])
		return err == nil && rows[0][0] == "t", err
	})
	if err != nil {
		return err
	}
	table, err := reader.describe(ctx)
	if err != nil {
		return err
	}
	// The lock comes before the snapshot, to which a table that is rewritten after it would look empty.
	err = reader.control.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK "+table.only()+" IN ACCESS SHARE MODE").Close()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42501" { // The user may read only some columns.
		return mirror.ErrStale
	} else if err != nil {
		return err
	}
	if table, err = reader.describe(ctx); err != nil {
		return err
	}
	// An ALTER that waits for the lock could hold up the stream, and so this wait, and behind it the table's users.
	soon, cancel := context.WithTimeout(ctx, 10*tick)
	defer cancel()
	if err := s.catchUp(soon, side); err != nil {
		return fmt.Errorf("waiting for the stream before reading the table again: %w", err)
	}
	return use(reader.scan(ctx, table))
}

// catchUp waits until the stream has passed the present end of the log. Taking a transaction id logs a commit after that
// end, so that even an idle server gets there.
func (s *session) catchUp(ctx context.Context, c conn) error {
	rows, err := c.query(ctx, "SELECT pg_current_wal_insert_lsn(), pg_current_xact_id()")
	if err != nil {
		return err
	}
	end, err := pglogrepl.ParseLSN(rows[0][0])
	return mirror.Await(ctx, func() (bool, error) { return s.received.Load() >= uint64(end), err })
}

// A conn is a connection whose results are text.
type conn struct{ *pgconn.PgConn }

func (c conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // Nothing is left to lose.
}

// query runs a short statement. Null is returned as the empty string.
func (c conn) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	result := c.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, text := range row {
			rows[i] = append(rows[i], string(text))
		}
	}
	return rows, result.Err
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
