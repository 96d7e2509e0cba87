package mirror

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/document"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/value"
)

// mostNoted bounds the bytes that a refresh keeps about changed rows. Past it, changes wait for a plain copy.
const mostNoted = 128 << 20

var errSuperseded = errors.New("the refresh must start over")

// A Writer takes the changes of a table's log, and refreshes the table's rows between its transactions.
//
// A server logs no rows when a column is dropped, renamed or retyped, so they must be read again. That need not hold up
// the log. A refresh notes the rows that the log changes from before its snapshot is opened, and writes nothing until
// the log has passed the snapshot. A row that was not noted is then the same in the snapshot as at the log's present
// place, and one that was is already newer. So no row goes back in time, and transactions stay whole.
type Writer struct {
	ctx  context.Context
	feed *source.Feed
	open bool // The log is inside a transaction, and has the turn.

	requests atomic.Int64
	wake     chan struct{}

	turn    chan struct{} // Its holder may use what follows.
	writer  *source.Writer
	changed *changed // Nil between refreshes.
}

func newWriter(feed *source.Feed) *Writer {
	return &Writer{feed: feed, writer: feed.Writer(), turn: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
}

func (w *Writer) take(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Writer) begin() (err error) {
	if !w.open {
		err = w.take(w.ctx)
		w.open = err == nil
	}
	return err
}

// Add is [source.Writer.Add].
func (w *Writer) Add(at source.At, r source.Record) error {
	if err := w.begin(); err != nil {
		return err
	}
	if w.changed != nil {
		if w.changed.note(r); w.changed.size > mostNoted {
			return ErrStale
		}
	}
	return w.writer.Add(at, r)
}

// Truncate is [source.Writer.Truncate].
func (w *Writer) Truncate() error {
	if err := w.begin(); err != nil {
		return err
	}
	if w.changed != nil {
		w.changed.all = true
	}
	return w.writer.Truncate()
}

// Commit is [source.Writer.Commit].
func (w *Writer) Commit(m source.Mark) error {
	if err := w.begin(); err != nil {
		return err
	}
	defer func() { <-w.turn }()
	w.open = false
	return w.writer.Commit(m)
}

// Reshape stores the table's new shape, between transactions, and starts a refresh if the stored rows need one.
func (w *Writer) Reshape(shape Shape, refresh bool) error {
	if err := w.begin(); err != nil {
		return err
	}
	positions := map[string]string{PositionShape: shape.Encode()}
	if refresh {
		positions[positionRefresh] = "due"
		w.request()
	}
	return w.Commit(source.Mark{Positions: positions})
}

// Resumed reports whether a refresh has been asked for, perhaps by an earlier Run.
func (w *Writer) Resumed() bool { return w.requests.Load() > 0 }

func (w *Writer) request() {
	w.requests.Add(1)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) refreshAll(ctx context.Context, s Session) error {
	for served := int64(0); ; {
		for w.requests.Load() == served {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-w.wake:
			}
		}
		served = w.requests.Load()
		if err := fault.Guard(func() error { return w.refresh(ctx, s, served) }); err != nil && !errors.Is(err, errSuperseded) {
			return err
		}
	}
}

func (w *Writer) refresh(ctx context.Context, s Session, request int64) error {
	inTurn := func(do func() error) error {
		if err := w.take(ctx); err != nil {
			return err
		}
		defer func() { <-w.turn }()
		if w.requests.Load() != request {
			w.changed = nil
			return errSuperseded
		}
		return do()
	}
	var rows []source.Record
	at := source.At{Part: "snapshot"}
	write := func() error {
		for _, r := range rows {
			if at.Offset++; w.changed.update(&r) {
				if err := w.writer.Add(at, r); err != nil {
					return err
				}
			}
		}
		rows = rows[:0]
		return w.writer.Commit(source.Mark{})
	}
	begin := func() error {
		w.changed = &changed{rows: map[string]value.Value{}}
		return w.writer.BeginSnapshot(source.Mark{})
	}
	err := s.Rescan(ctx, func() error { return inTurn(begin) }, func(scan Scan) error {
		size := 0
		return scan(func(r source.Record) error {
			weight, _ := patch.Weigh(r.Doc, document.MaxSize)
			if rows, size = append(rows, r), size+weight; len(rows) < Batch && size < 1<<20 {
				return nil
			}
			size = 0
			if err := inTurn(write); err != nil {
				return err
			}
			return w.feed.Writer().Flush() // A change then waits behind one batch at most.
		})
	})
	if err != nil {
		return err
	}
	return inTurn(func() error {
		err, again := write(), w.changed.lost
		if w.changed = nil; err != nil {
			return err
		} else if again {
			w.request()
			return nil
		}
		return w.writer.EndSnapshot(source.Mark{Positions: map[string]string{positionRefresh: ""}})
	})
}

// changed is the rows that the log has written since a refresh began.
type changed struct {
	// rows has, by id, the fields that were written if those were not all: the log leaves out large values that an update
	// kept. For a row that was written whole, or deleted, it has undefined.
	rows map[string]value.Value
	size int
	all  bool // The table was truncated.
	lost bool // A row took such a value to a new key, under which the snapshot may not have it.
}

func (c *changed) whole(id string) bool {
	fields, ok := c.rows[id]
	return c.all || ok && fields.Kind() == value.Undefined
}

func (c *changed) note(r source.Record) {
	partial := r.Op == source.Merge && !c.whole(r.ID)
	if !r.Old.IsNull() {
		old := r.Old.Field(document.ID).Text()
		c.lost, partial = c.lost || r.Op == source.Merge && !c.whole(old), false
		c.set(old, value.Value{})
	}
	var fields value.Value
	if partial {
		fields = overlay(c.rows[r.ID], r.Doc).Clone()
	}
	c.set(r.ID, fields)
}

func (c *changed) set(id string, fields value.Value) {
	const perRow = 96
	before, known := c.rows[id]
	if !known {
		c.size += perRow + len(id)
	}
	freed, _ := patch.Weigh(before, mostNoted)
	taken, _ := patch.Weigh(fields, mostNoted)
	c.rows[strings.Clone(id)], c.size = fields, c.size+taken-freed
}

// update brings a row of the snapshot up to date, or reports false if there is no need to write it.
func (c *changed) update(r *source.Record) bool {
	if fields := c.rows[r.ID]; fields.Kind() == value.Object {
		r.Doc = overlay(r.Doc, fields)
	}
	return !c.whole(r.ID)
}

func overlay(doc, fields value.Value) value.Value {
	if doc.Kind() != value.Object {
		return fields
	}
	for _, m := range fields.Members() {
		doc = patch.With(doc, m.Key, m.Value)
	}
	return doc
}

// Await asks until done says so.
func Await(ctx context.Context, done func() (bool, error)) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
