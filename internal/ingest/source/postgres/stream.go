package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// tick is how often the position is confirmed and the catalog is read.
	tick = time.Second
	// silence is how long a server may say nothing before it is taken for dead.
	silence = 2 * time.Minute
)

type detail struct {
	Slot          string `json:"slot_name"`
	Phase         string `json:"phase"`
	ConfirmedLSN  string `json:"confirmed_lsn,omitzero"`
	RetainedBytes int64  `json:"retained_wal_bytes"`
}

// A stream reads the slot in one goroutine, and tends it in another, which goes on while the collection makes the first wait.
type stream struct {
	*session
	feed  *source.Feed
	table *table // As it was when the stream began.

	catalog sync.Mutex // Guards the control connection.
	durable atomic.Uint64
	shape   atomic.Pointer[mirror.Shape] // A new one for the reader to judge.

	writer   *mirror.Writer
	copied   mirror.Shape
	relation *relation
	id       uint32 // Of the relation.
	old, row []value.Value
	open     bool // Inside a transaction.
	idled    time.Time
}

// Follow implements [mirror.Session].
func (s *session) Follow(ctx context.Context, feed *source.Feed, w *mirror.Writer) error {
	positions := feed.Positions()
	from, err := pglogrepl.ParseLSN(positions[mirror.PositionLog])
	if err != nil {
		return err
	}
	st := &stream{session: s, feed: feed, writer: w, copied: mirror.DecodeShape(positions[mirror.PositionShape])}
	st.received.Store(uint64(from))
	st.durable.Store(uint64(from))
	if _, err := st.report(ctx, 0); err != nil {
		return err
	}
	if st.table, err = s.describe(ctx); err != nil {
		return err
	} else if err := st.judge(st.table.shape); err != nil {
		return err
	}
	names := strings.ReplaceAll(quote(s.publication), "'", "''")
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + names + "'"}}
	if err := pglogrepl.StartReplication(ctx, s.replication.PgConn, s.slot, from, options); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	socket := s.replication.Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })() // Cheaper than watching ctx for each message.
	group.Go(func() error { return st.tend(ctx) })
	err = st.read(ctx)
	group.Go(func() error { return err })
	return group.Wait()
}

// report checks that the slot still has all that follows the position, and reports the lag behind an end of the log.
// It returns the present end.
func (s *stream) report(ctx context.Context, end pglogrepl.LSN) (pglogrepl.LSN, error) {
	durable := pglogrepl.LSN(s.durable.Load())
	rows, err := s.control.query(ctx, `SELECT wal_status, confirmed_flush_lsn, pg_current_wal_flush_lsn(), pg_current_wal_lsn() - restart_lsn,
		confirmed_flush_lsn > $2 FROM pg_replication_slots WHERE slot_name = $1`, s.slot, durable.String())
	switch {
	case err != nil:
		return 0, err
	case len(rows) == 0:
		return 0, source.Expired("the replication slot %s is gone, and with it the changes after %s", s.slot, durable)
	case rows[0][0] == "lost":
		return 0, source.Expired("the server has discarded the log of the replication slot %s, with the changes after %s; see its max_slot_wal_keep_size", s.slot, durable)
	case rows[0][4] == "t":
		return 0, source.Expired("the replication slot %s was moved to %s by another reader, past the changes after %s", s.slot, rows[0][1], durable)
	}
	now, err := pglogrepl.ParseLSN(rows[0][2])
	if err == nil && now < durable {
		return 0, source.Expired("the server's log ends at %s, before %s, which was already read: it has been restored or replaced", now, durable)
	}
	retained, _ := strconv.ParseInt(rows[0][3], 10, 64) // Null while the slot is being invalidated.
	s.feed.Report(source.Progress{
		LagBytes: max(0, int64(end)-int64(s.received.Load())),
		Detail:   detail{Slot: s.slot, Phase: "PROCESSING_STREAM", ConfirmedLSN: rows[0][1], RetainedBytes: retained},
	})
	return now, err
}

func (s *stream) tend(ctx context.Context) error {
	var end pglogrepl.LSN
	for ticks := time.Tick(tick); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		s.catalog.Lock()
		table, err := s.describe(ctx)
		if err == nil {
			s.shape.Store(&table.shape)
			end, err = s.report(ctx, end)
		}
		s.catalog.Unlock()
		if err != nil {
			return err
		}
		// The reply says how far the server has read, which moves the slot while the table is idle.
		update := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(s.durable.Load()), ReplyRequested: true}
		if err := pglogrepl.SendStandbyStatusUpdate(ctx, s.replication.PgConn, update); err != nil {
			return err
		}
	}
}

// judge takes the table's present shape. It returns [mirror.ErrStale] if the slot cannot go on with it.
func (s *stream) judge(shape mirror.Shape) error {
	keeps := shape.Keeps(s.copied)
	if keeps && len(shape) == len(s.copied) {
		return nil
	} else if shape.Differs(s.copied, "table", "publication", "key") {
		return mirror.ErrStale
	}
	s.copied = shape
	return s.writer.Reshape(shape, !keeps)
}

func (s *stream) read(ctx context.Context) error {
	for {
		if err := s.replication.Conn().SetReadDeadline(time.Now().Add(silence)); err != nil {
			return err
		}
		message, err := s.replication.ReceiveMessage(context.Background())
		switch m := message.(type) {
		case *pgproto3.CopyData:
			err = s.receive(ctx, m.Data)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server ended the stream, as it does when it shuts down")
		}
		if err == nil && !s.open {
			if shape := s.shape.Swap(nil); shape != nil {
				err = s.judge(*shape)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) receive(ctx context.Context, data []byte) error {
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		m, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil || s.open {
			return err
		}
		// Every transaction that committed before this point has been sent.
		s.received.Store(max(s.received.Load(), uint64(m.ServerWALEnd)))
		if uint64(m.ServerWALEnd) <= s.durable.Load() || uint64(m.ServerWALEnd) < s.received.Load() || time.Since(s.idled) < tick/2 {
			return nil
		}
		s.idled = time.Now()
		return s.commit(m.ServerWALEnd, time.Time{})
	}
	log, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(log.WALData)
	if err != nil {
		return err
	}
	return s.apply(ctx, source.At{Part: "wal", Offset: int64(log.WALStart)}, message)
}

func (s *stream) commit(end pglogrepl.LSN, at time.Time) error {
	s.received.Store(uint64(end))
	return s.writer.Commit(source.Mark{
		Positions: map[string]string{mirror.PositionLog: end.String()}, Time: at, Durable: func() { s.durable.Store(uint64(end)) },
	})
}

func (s *stream) apply(ctx context.Context, at source.At, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		s.open = true
	case *pglogrepl.CommitMessage:
		s.open = false
		return s.commit(m.TransactionEndLSN, m.CommitTime)
	case *pglogrepl.RelationMessage:
		if fmt.Sprint(m.RelationID) == s.table.oid {
			return s.redefine(ctx, m)
		}
	case *pglogrepl.InsertMessage:
		if m.RelationID == s.id {
			return s.writer.Add(at, s.relation.Put(s.decode(s.row, m.Tuple, false)))
		}
	case *pglogrepl.UpdateMessage:
		if m.RelationID == s.id {
			return s.writer.Add(at, s.update(m))
		}
	case *pglogrepl.DeleteMessage:
		if m.RelationID == s.id {
			return s.writer.Add(at, s.relation.Delete(s.decode(s.old, m.OldTuple, true)))
		}
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if id == s.id {
				return s.writer.Truncate()
			}
		}
	}
	return nil
}

// redefine takes the columns that the following rows have.
func (s *stream) redefine(ctx context.Context, m *pglogrepl.RelationMessage) (err error) {
	var columns, types []string
	for _, c := range m.Columns {
		columns, types = append(columns, c.Name), append(types, fmt.Sprint(c.DataType))
	}
	s.catalog.Lock()
	defer s.catalog.Unlock()
	s.id, s.old, s.row = m.RelationID, make([]value.Value, len(columns)), make([]value.Value, len(columns))
	s.relation, err = s.newRelation(ctx, columns, types, s.table.key)
	return err
}

// decode fills row. A large value that an update left alone is not sent, and is undefined; so are the nulls of an old row,
// which stand for every column outside the replica identity.
func (s *stream) decode(row []value.Value, tuple *pglogrepl.TupleData, old bool) []value.Value {
	clear(row)
	for i, c := range tuple.Columns {
		if c.DataType == pglogrepl.TupleDataTypeText {
			row[i] = s.relation.decoders[i](value.Borrow(c.Data))
		} else if c.DataType == pglogrepl.TupleDataTypeNull && !old {
			row[i] = value.NewNull()
		}
	}
	return row
}

func (s *stream) update(m *pglogrepl.UpdateMessage) source.Record {
	row := s.decode(s.row, m.NewTuple, false)
	if m.OldTuple == nil {
		return s.relation.Put(row)
	}
	old := s.decode(s.old, m.OldTuple, true)
	for i := range row {
		if row[i].Kind() == value.Undefined {
			row[i] = old[i]
		}
	}
	return s.relation.Update(old, row)
}
