package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/ingest/source/mirror"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// tick is how often the lag is measured, and the position is moved while the table is idle.
	tick = time.Second
	// mostPrepared bounds the bytes that are kept of XA transactions that await their outcome.
	mostPrepared = 64 << 20
	// mostAhead bounds the bytes of log that are read ahead after a change of definition.
	mostAhead = 32 << 20
)

// A position lies between two transactions.
type position struct {
	file   string
	offset uint32
	born   uint32 // When the file was begun, if known. It tells a file from its namesake after the log has been reset.
}

func (p position) String() string { return fmt.Sprint(p.offset, " ", p.born, " ", p.file) }

// before compares places in one log, whose files are numbered.
func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(len(p.file), len(q.file)), cmp.Compare(p.file, q.file), cmp.Compare(p.offset, q.offset)) < 0
}

func parsePosition(text string) (p position, err error) {
	parts := strings.SplitN(text, " ", 3)
	if _, err := fmt.Sscan(text, &p.offset, &p.born); err != nil || len(parts) < 3 {
		return p, fmt.Errorf("%q is no position in a binary log", text)
	}
	p.file = parts[2]
	return p, nil
}

type detail struct {
	Phase  string `json:"phase"`
	File   string `json:"binlog_file,omitzero"`
	Offset uint32 `json:"binlog_position,omitzero"`
}

// openLog starts reading the log. Only the followed table's rows are decoded.
func (s *session) openLog(ctx context.Context, from position) (_ *replication.BinlogStreamer, stop func(), err error) {
	ctx, disconnect := context.WithCancel(ctx)
	var dialed atomic.Bool
	config := replication.BinlogSyncerConfig{
		ServerID: crc32.ChecksumIEEE([]byte(s.env.ID)) | 1<<31, Flavor: mysql.MySQLFlavor,
		Host: s.server.Host, Port: s.server.Port, User: s.server.User, Password: s.server.Password, TLSConfig: s.server.TLS[s.tls],
		Localhost: "basalt", Logger: slog.New(slog.DiscardHandler), HeartbeatPeriod: tick, ReadTimeout: silence,
		DisableRetrySync: true, VerifyChecksum: true, DiscardGTIDSet: true, EventCacheCount: 64,
		TimestampStringLocation: time.UTC, RenderJSONAsMySQLText: true,
		// On closing, the library would connect again to KILL its connection's number, which after a restart is another's.
		Dialer: func(connecting context.Context, network, address string) (net.Conn, error) {
			if dialed.Swap(true) {
				return nil, net.ErrClosed
			}
			return s.dial(ctx)(connecting, network, address)
		},
		RowsEventDecodeFunc: func(e *replication.RowsEvent, data []byte) error {
			at, err := e.DecodeHeader(data)
			if err != nil || !s.ours(e.Table) {
				return err
			}
			return e.DecodeData(at, data)
		},
	}
	if s.mariaDB() {
		config.Flavor = mysql.MariaDBFlavor
	}
	syncer := replication.NewBinlogSyncer(config)
	stop = func() {
		disconnect()
		syncer.Close()
	}
	log, err := syncer.StartSync(mysql.Position{Name: from.file, Pos: from.offset})
	if err != nil {
		stop()
	}
	return log, stop, err
}

func (s *session) ours(t *replication.TableMapEvent) bool {
	return s.same(value.Borrow(t.Table), s.TableName) && s.same(value.Borrow(t.Schema), s.DatabaseName)
}

type stream struct {
	*session
	feed     *source.Feed
	writer   *mirror.Writer
	next     func() (*replication.BinlogEvent, error)
	ahead    []*replication.BinlogEvent // Read, but not yet applied.
	seen     position                   // Past those.
	table    *table
	copied   mirror.Shape
	old, row []value.Value

	read, saved position
	end         position // Of the log, a tick ago.
	open        bool     // Inside a transaction,
	touched     bool     // of which the writer has some.

	// An XA transaction is logged when it is prepared, and its outcome later.
	xa       *prepared // The one being read.
	prepared map[string]*prepared
	kept     int
}

type prepared struct {
	records []source.Record
	size    int
	lost    bool // It was too large to keep.
}

// Follow implements [mirror.Session].
func (s *session) Follow(ctx context.Context, feed *source.Feed, w *mirror.Writer) error {
	positions := feed.Positions()
	from, err := parsePosition(positions[mirror.PositionLog])
	if err != nil {
		return err
	} else if positions[positionServer] != s.identity() {
		return source.Expired("the server is not the one whose log was read up to %s:%d, so the changes since cannot be found", from.file, from.offset)
	}
	st := &stream{session: s, feed: feed, writer: w, copied: mirror.DecodeShape(positions[mirror.PositionShape]), read: from, saved: from, seen: from, prepared: map[string]*prepared{}}
	log, stop, err := s.openLog(ctx, from)
	if err != nil {
		return err
	}
	defer stop()
	st.next = func() (*replication.BinlogEvent, error) { return log.GetEvent(ctx) }
	err = st.redefine(w.Resumed())
	for reported := (time.Time{}); err == nil; {
		if len(st.ahead) == 0 {
			err = st.fetch()
		}
		if err == nil {
			event := st.ahead[0]
			st.ahead[0], st.ahead = nil, st.ahead[1:]
			err = st.apply(event.Header, event)
		}
		if err == nil && len(st.ahead) == 0 && !st.open {
			s.passed.Store(new(st.seen))
		}
		if err == nil && time.Since(reported) > tick/2 {
			reported, err = time.Now(), st.report()
		}
	}
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok && refusal.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && !strings.Contains(refusal.Message, "same server_") {
		return source.Expired("the server cannot give the changes after %s:%d (%s); see how long it keeps its binary log", st.read.file, st.read.offset, refusal.Message)
	}
	return err
}

// fetch reads one more event.
func (s *stream) fetch() error {
	event, err := s.next()
	if err != nil {
		return err
	}
	if e, ok := event.Event.(*replication.RotateEvent); ok {
		s.seen = position{file: string(e.NextLogName), offset: uint32(e.Position)}
	} else {
		s.seen.offset = max(s.seen.offset, event.Header.LogPos)
	}
	s.ahead = append(s.ahead, event)
	return nil
}

// redefine reads the catalog, and starts a refresh if that or the caller says that rows have changed.
func (s *stream) redefine(rewritten bool) (err error) {
	if s.table, err = s.describe(); err != nil {
		return err
	}
	if rewritten = rewritten || !s.table.shape.Keeps(s.copied); rewritten {
		if s.open {
			return mirror.ErrStale
		} else if err := s.dropOutdated(); err != nil {
			return err
		}
	}
	s.old, s.row, s.copied = make([]value.Value, len(s.table.columns)), make([]value.Value, len(s.table.columns)), s.table.shape
	return s.writer.Reshape(s.copied, rewritten)
}

// dropOutdated reads ahead to the end of the log, since the catalog may be that far on. Rows that were logged before the
// table's last change of definition cannot be read by it, and are left to the refresh.
func (s *stream) dropOutdated() error {
	end, err := s.logEnd()
	size := 0
	for _, event := range s.ahead {
		size += len(event.RawData)
	}
	for err == nil && s.seen.before(end) {
		if size > mostAhead {
			return mirror.ErrStale
		} else if err = s.fetch(); err == nil {
			size += len(s.ahead[len(s.ahead)-1].RawData)
		}
	}
	outdated := false
	var visit func([]*replication.BinlogEvent)
	visit = func(events []*replication.BinlogEvent) {
		for _, event := range slices.Backward(events) {
			switch e := event.Event.(type) {
			case *replication.TransactionPayloadEvent:
				visit(e.Events)
			case *replication.QueryEvent:
				outdated = outdated || s.effect(string(e.Query), string(e.Schema)) >= extends
			case *replication.RowsEvent:
				if outdated {
					e.Rows = nil
				}
			}
		}
	}
	visit(s.ahead)
	return err
}

func (s *stream) effect(sql, database string) effect {
	return subject{s.DatabaseName, s.TableName, s.same}.judge(sql, database)
}

// report gives the lag, and saves how far the changes of other tables have been passed over.
func (s *stream) report() (err error) {
	lag := int64(s.end.offset) - int64(s.read.offset)
	if s.end.file != s.read.file {
		files, err := s.query("SHOW BINARY LOGS")
		if err != nil {
			return err
		}
		place := func(file string) int {
			return slices.IndexFunc(files, func(row []string) bool { return row[0] == file })
		}
		first, last := max(0, place(s.read.file)), place(s.end.file)
		for i := first; i < last; i++ {
			size, _ := strconv.ParseInt(files[i][1], 10, 64) // A number.
			lag += size
		}
		if last < first {
			lag = 0
		}
	}
	s.feed.Report(source.Progress{LagBytes: max(0, lag), Detail: detail{"PROCESSING_STREAM", s.read.file, s.read.offset}})
	if s.end, err = s.logEnd(); err != nil || s.touched || s.read == s.saved {
		return err
	}
	return s.save(time.Time{})
}

func (s *stream) save(at time.Time) error {
	s.saved, s.touched = s.read, false
	return s.writer.Commit(source.Mark{Positions: map[string]string{mirror.PositionLog: s.read.String()}, Time: at})
}

// finish ends a transaction at an event.
func (s *stream) finish(h *replication.EventHeader) error {
	if s.open, s.xa = false, nil; h.LogPos > s.read.offset { // Past 4 GiB offsets wrap, and the file then ends.
		s.read.offset = h.LogPos
	}
	if !s.touched {
		return nil
	}
	return s.save(time.Unix(int64(h.Timestamp), 0))
}

// apply takes an event, which has the header h or is packed inside the event that has.
func (s *stream) apply(h *replication.EventHeader, event *replication.BinlogEvent) error {
	const preparedXA = 64 // A flag of MariaDB's.
	switch e := event.Event.(type) {
	case *replication.RotateEvent:
		if name := string(e.NextLogName); name != s.read.file {
			if s.read = (position{file: name, offset: uint32(e.Position)}); s.touched {
				return mirror.ErrStale // A crash cut a transaction short.
			}
			s.open, s.xa = false, nil
		}
	case *replication.FormatDescriptionEvent:
		if s.read.born != 0 && s.read.born != h.Timestamp {
			return source.Expired("the binary log has been reset, and with it the changes after %s:%d", s.read.file, s.read.offset)
		}
		s.read.born = h.Timestamp
	case *replication.TransactionPayloadEvent:
		for _, inner := range e.Events {
			if err := s.apply(h, inner); err != nil {
				return err
			}
		}
	case *replication.MariadbGTIDEvent:
		if s.open = !e.IsStandalone(); e.Flags&preparedXA != 0 {
			s.xa = new(prepared)
		}
	case *replication.RowsEvent:
		if s.ours(e.Table) && len(e.Rows) > 0 {
			return s.rows(source.At{Part: s.read.file, Offset: int64(h.LogPos)}, e)
		}
	case *replication.XIDEvent:
		return s.finish(h)
	case *replication.QueryEvent:
		return s.statement(h, string(e.Query), string(e.Schema))
	}
	switch event.Header.EventType {
	case replication.XA_PREPARE_LOG_EVENT:
		if e, ok := event.Event.(*replication.GenericEvent); ok && len(e.Data) > 0 && e.Data[0] != 0 { // In one phase.
			for xid, p := range s.prepared {
				if p == s.xa {
					return s.settle(h, xid, true)
				}
			}
		}
		return s.finish(h)
	case replication.INCIDENT_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT: // Changes were not logged as rows.
		return mirror.ErrStale
	case replication.FORMAT_DESCRIPTION_EVENT, replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
		return s.finish(h) // These stand alone.
	}
	return nil
}

func (s *stream) statement(h *replication.EventHeader, sql, database string) error {
	if rest, ok := strings.CutPrefix(sql, "XA "); ok {
		switch verb, xid, _ := strings.Cut(rest, " "); verb {
		case "START":
			s.open, s.xa = true, new(prepared)
		case "END":
			s.prepared[xid] = s.xa
		default:
			return s.settle(h, xid, verb == "COMMIT")
		}
		return nil
	}
	switch {
	case sql == "BEGIN":
		s.open = true
		return nil
	case strings.HasPrefix(sql, "ROLLBACK") && (s.touched || s.xa != nil): // Logged when a table without transactions took part.
		return mirror.ErrStale
	case sql == "COMMIT" || sql == "ROLLBACK":
		return s.finish(h)
	}
	var err error
	switch effect := s.effect(sql, database); effect {
	case extends, rewrites:
		err = s.redefine(effect == rewrites)
	case truncates:
		s.touched, err = true, s.writer.Truncate()
	}
	if err != nil || s.open {
		return err
	}
	return s.finish(h)
}

// settle takes the outcome of an XA transaction.
func (s *stream) settle(h *replication.EventHeader, xid string, commits bool) error {
	p := s.prepared[xid]
	if delete(s.prepared, xid); commits && (p == nil || p.lost) { // Nil if it was prepared before this stream began.
		return mirror.ErrStale
	} else if p != nil {
		s.kept -= p.size
	}
	s.xa = nil
	for i := 0; commits && i < len(p.records); i++ {
		if err := s.add(source.At{Part: s.read.file, Offset: int64(h.LogPos)}, p.records[i]); err != nil {
			return err
		}
	}
	return s.finish(h)
}

func (s *stream) add(at source.At, r source.Record) error {
	if s.xa == nil {
		s.touched = true
		return s.writer.Add(at, r)
	}
	size, _ := patch.Weigh(r.Doc, mostPrepared)
	if s.xa.lost = s.xa.lost || s.kept+size > mostPrepared; !s.xa.lost {
		s.xa.records, s.xa.size, s.kept = append(s.xa.records, r), s.xa.size+size, s.kept+size
	}
	return nil
}

func (s *stream) rows(at source.At, e *replication.RowsEvent) error {
	if slices.ContainsFunc(e.SkippedColumns, func(skipped []int) bool { return len(skipped) > 0 }) {
		return mirror.ErrStale // A session has its own binlog_row_image.
	}
	s.relabel(e.Table)
	for rows := e.Rows; len(rows) > 0; rows = rows[1:] {
		if !s.decode(s.row, rows[0]) {
			return mirror.ErrStale
		}
		var r source.Record
		switch e.Type() {
		case replication.EnumRowsEventTypeInsert:
			r = s.table.Put(s.row)
		case replication.EnumRowsEventTypeDelete:
			r = s.table.Delete(s.row)
		default:
			if s.old, s.row, rows = s.row, s.old, rows[1:]; !s.decode(s.row, rows[0]) {
				return mirror.ErrStale
			}
			r = s.table.Update(s.old, s.row)
		}
		if err := s.add(at, r); err != nil {
			return err
		}
	}
	return nil
}

// relabel takes the labels of enums and sets from the log, if it has them.
func (s *stream) relabel(t *replication.TableMapEvent) {
	for _, all := range [...]map[int][]string{t.EnumStrValueMap(), t.SetStrValueMap()} {
		for i, labels := range all {
			if i < len(s.table.columns) && s.table.columns[i].charset == "utf8mb4" {
				s.table.columns[i].labels = labels
			}
		}
	}
}

// decode fills row. The log may lack columns that were added later, and may have hidden ones after the others.
func (s *stream) decode(row []value.Value, logged []any) (ok bool) {
	for i := range row {
		if row[i] = value.NewNull(); i < len(logged) {
			if row[i], ok = s.table.columns[i].logged(logged[i]); !ok {
				return false
			}
		}
	}
	return true
}
