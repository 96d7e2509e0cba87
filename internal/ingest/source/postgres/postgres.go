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

// The names of the positions. There is no LSN until a copy is complete.
const (
	positionLSN   = "lsn"
	positionShape = "shape"
)

type tailer struct {
	settings
	env         source.Env
	server      mirror.Server
	slot        string
	publication string
	stale       bool // The table must be copied again. After a restart, whatever showed that shows it again.
}

func open(env source.Env, i integration, s settings) (source.Source, error) {
	server, err := i.server()
	t := &tailer{settings: s, env: env, server: server, slot: "basalt_" + strings.ReplaceAll(env.ID, "-", ""), publication: s.PublicationName}
	if t.publication == "" {
		t.publication = t.slot
	}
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

func (t *tailer) Run(ctx context.Context, feed *source.Feed) error {
	for {
		err := t.with(ctx, func(s *session) error {
			if t.stale || feed.Positions()[positionLSN] == "" {
				if err := s.copy(ctx, feed); err != nil {
					return err
				}
				t.stale = false
			}
			return s.follow(ctx, feed)
		})
		if !errors.Is(err, mirror.ErrStale) {
			return err
		}
		t.env.Logger.Info(err.Error())
		t.stale = true
	}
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

// copy makes a new slot and copies the table as it is where the slot begins.
func (s *session) copy(ctx context.Context, feed *source.Feed) error {
	table, err := s.describe(ctx)
	if err != nil {
		return err
	}
	w := feed.Writer()
	if err := w.BeginSnapshot(source.Mark{Positions: map[string]string{positionLSN: ""}}); err != nil {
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
	rows, err := s.newRelation(ctx, table.columns, table.types, table.key)
	if err != nil {
		return err
	}
	feed.Report(source.Progress{Detail: detail{Slot: s.slot, Phase: "SCANNING_TABLE"}})
	result := s.control.ExecParams(ctx, table.selectAll(), nil, nil, nil, nil)
	row := make([]value.Value, len(table.columns))
	for at := (source.At{Part: "snapshot"}); result.NextRow(); {
		for i, text := range result.Values() {
			if row[i] = value.NewNull(); text != nil {
				row[i] = rows.decoders[i](string(text))
			}
		}
		at.Offset++
		if err = w.Add(at, rows.Put(row)); err == nil && at.Offset%mirror.Batch == 0 {
			err = w.Commit(source.Mark{})
		}
		if err != nil {
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	if _, err := s.control.query(ctx, "COMMIT"); err != nil {
		return err
	}
	if err := w.Commit(source.Mark{}); err != nil {
		return err
	}
	return w.EndSnapshot(source.Mark{Positions: map[string]string{positionLSN: slot.ConsistentPoint, positionShape: table.shape.Encode()}})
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
