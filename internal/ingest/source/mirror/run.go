package mirror

import (
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/source"
)

// The names of the positions that all mirrors have.
const (
	PositionLog     = "log" // There is none until the first copy is complete.
	PositionShape   = "shape"
	positionRefresh = "refresh" // Set until a refresh is complete.
)

// A Scan passes on each row of a snapshot.
type Scan func(each func(source.Record) error) error

// A Session is a source's connections to its server.
type Session interface {
	// Copy copies the table, and stores the place in the log at which it did so.
	Copy(ctx context.Context, feed *source.Feed) error
	// Follow writes the changes after the stored place, until it fails or ctx ends.
	Follow(ctx context.Context, feed *source.Feed, w *Writer) error
	// Rescan runs beside Follow. It waits until Follow has passed the present end of the log, and calls begin. It then
	// opens a snapshot that has all that Follow had written, waits until Follow has passed that too, and calls use.
	Rescan(ctx context.Context, begin func() error, use func(Scan) error) error
}

// A Loop is the Run of a source that copies a table and then follows its log.
type Loop struct {
	Logger *slog.Logger
	// With connects, and calls use with a context that ends no later than the connections.
	With func(ctx context.Context, use func(context.Context, Session) error) error

	stale bool // The table must be copied again. After a restart, whatever showed that shows it again.
}

// Run implements [source.Source].
func (l *Loop) Run(ctx context.Context, feed *source.Feed) error {
	for {
		w := newWriter(feed)
		err := l.With(ctx, func(ctx context.Context, s Session) error {
			if l.stale || feed.Positions()[PositionLog] == "" {
				if err := s.Copy(ctx, feed); err != nil {
					return err
				}
				l.stale = false
			}
			if feed.Positions()[positionRefresh] != "" {
				w.request()
			}
			group, ctx := errgroup.WithContext(ctx)
			w.ctx = ctx
			group.Go(func() error { return w.refreshAll(ctx, s) })
			group.Go(func() error { return fault.Guard(func() error { return s.Follow(ctx, feed, w) }) })
			return group.Wait()
		})
		if !errors.Is(err, ErrStale) {
			return err
		}
		if l.stale = true; w.open { // Only the end of Run abandons a transaction.
			return err
		}
		l.Logger.Info(err.Error())
	}
}

// BeginCopy forgets the place in the log, and returns the writer for [Copy].
func BeginCopy(feed *source.Feed) (*source.Writer, error) {
	w := feed.Writer()
	return w, w.BeginSnapshot(source.Mark{Positions: map[string]string{PositionLog: "", positionRefresh: ""}})
}

// Copy writes a snapshot's rows, deletes all others, and stores the positions that go with it.
func Copy(w *source.Writer, scan Scan, positions map[string]string) error {
	at := source.At{Part: "snapshot"}
	err := scan(func(r source.Record) error {
		at.Offset++
		if err := w.Add(at, r); err != nil || at.Offset%Batch != 0 {
			return err
		}
		return w.Commit(source.Mark{})
	})
	if err != nil {
		return err
	} else if err := w.Commit(source.Mark{}); err != nil {
		return err
	}
	return w.EndSnapshot(source.Mark{Positions: positions})
}
