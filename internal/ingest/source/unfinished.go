package source

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// A file of CSV that ends without a line ending may be finished, or cut short within its last cell. Only more bytes can
// tell. So the row is loaded, but what it replaces or is merged with is first put in the ledger, to be put back if the row
// turns out to be longer.
const (
	undoKey = "undo"
	// mostUndo is how many bytes of such notes a source keeps, and longestUndo for how long.
	mostUndo    = 256 << 10
	longestUndo = 24 * time.Hour
)

var (
	errHeld = fault.New(fault.Invalid, "the row has no line ending, and could not be taken back once merged; "+
		"it loads when the rest arrives, or replay it if the file is complete")
	errStays = fault.New(fault.Invalid, "this row was loaded while it was cut short, and that could not be taken back, "+
		"since it has been merged with later records; the whole row was loaded as well")
)

// An undo is what the unfinished record of a file did.
type undo struct {
	Seed    string // Of the record.
	At      time.Time
	Dropped int
	Effects []shard.Effect
}

func (f *Feed) merges() bool { return len(f.shards.Rules().Merge) > 0 }

// undoTime is how long a document may be kept, in time for the collection's promise to erase it.
func (r *Runner) undoTime() time.Duration {
	return min(longestUndo, cmp.Or(r.Shard.Rules().EraseWithin, shard.DefaultEraseWithin)/2)
}

// changeUndos drops the undos that are too old, adds more, and stores what there is room for if that differs. It returns
// the list, oldest first, which the caller must not change.
func (r *Runner) changeUndos(ctx context.Context, more ...undo) ([]undo, error) {
	r.undoing.Lock()
	defer r.undoing.Unlock()
	if r.undoText == nil {
		text, err := r.Ledger.GetSecret(ctx, undoKey)
		if err != nil {
			return nil, err
		}
		_ = json.Unmarshal(text, &r.undos) // There are none at first.
		r.undoText, _ = json.Marshal(r.undos)
	}
	kept := r.undoTime()
	undos := slices.DeleteFunc(slices.Clone(r.undos), func(old undo) bool {
		return time.Since(old.At) > kept || slices.ContainsFunc(more, func(u undo) bool { return u.Seed == old.Seed })
	})
	if len(undos) == len(r.undos) && more == nil {
		return undos, nil
	}
	undos = append(undos, more...)
	text, err := json.Marshal(undos)
	for len(text) > mostUndo {
		undos = undos[(len(undos)+3)/4:]
		text, err = json.Marshal(undos)
	}
	if err == nil && !slices.Equal(text, r.undoText) {
		err = r.Ledger.PutSecret(ctx, undoKey, text)
	}
	if err == nil {
		r.undos, r.undoText = undos, text
	}
	return undos, err
}

// Expire keeps erasing old undos until ctx ends. It must run whether or not the source does.
func (r *Runner) Expire(ctx context.Context) {
	for ctx.Err() == nil {
		if _, err := r.changeUndos(ctx); err != nil && ctx.Err() == nil {
			r.Logger.Warn("erasing the documents that a source kept; it will be tried again", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(r.undoTime()/2, 10*time.Second)):
		}
	}
}

// Venture adds the rows that a file ended with, which [Feed.Load] left out, so that [Writer.Retract] can take them back.
// It must begin the transaction, which must be flushed before another begins.
//
// That fails if they are merged with later ones. So if the file's writer is known to end its lines, and the collection
// merges, they wait among the bad records instead.
func (w *Writer) Venture(file string, end *format.Ending, endsLines bool) error {
	f, u := w.feed, end.Unfinished
	if err := w.Flush(); err != nil {
		return err
	} else if endsLines && f.merges() {
		for _, row := range end.Rows {
			w.RefuseAll(RejectedOf(file, []format.Refusal{{Line: row.Line, Err: errHeld, Text: string(value.AppendJSON(nil, row.Doc))}}, format.Options{Format: "json"}))
		}
		u.Refused = u.Records
		return nil
	}
	w.open.foresee = func(p *prepared, b shard.Batch) error {
		if !f.merges() && p.Dropped == 0 && slices.Equal(p.Piece.IDs(nil), u.IDs()) { // They have no key.
			return nil
		}
		effects, err := f.shards.Foresee(f.ctx, b)
		if err != nil {
			return err
		}
		_, err = f.runner.changeUndos(f.ctx, undo{u.Seed.String(), time.Now().UTC(), p.Dropped, effects})
		return err
	}
	for _, row := range end.Rows {
		w.open.records, w.open.at = append(w.open.records, Record{Op: Put, Doc: u.Named(row)}), append(w.open.at, At{file, row.Line})
	}
	return nil
}

// Retract takes back the unfinished record of a file at once, and out of the source's counts with the transaction.
func (w *Writer) Retract(file string, u *format.Unfinished) error {
	f, undone, dropped := w.feed, u.Records == u.Refused, 0
	undos, err := f.runner.changeUndos(f.ctx)
	if err == nil && !undone {
		target, done := f.target()
		if i := slices.IndexFunc(undos, func(x undo) bool { return x.Seed == u.Seed.String() }); i >= 0 {
			undone, err = target.Shard.Undo(f.ctx, undos[i].Effects)
			dropped = undos[i].Dropped
		} else if !f.shards.Rules().AppendOnly {
			_, err = target.Shard.Delete(f.ctx, u.IDs())
		}
		done()
	}
	if err != nil {
		return err
	}
	withdrawn, err := f.runner.Sink.Withdraw(f.ctx, file, u.First, u.Last)
	if err != nil {
		return err
	}
	w.open.loaded.add(Counts{Records: -u.Records, Refused: -max(withdrawn, u.Refused), Dropped: -int64(dropped)})
	if !undone && f.merges() { // Elsewhere, a later write has replaced it.
		return w.Refuse(At{file, u.First}, nil, errStays)
	}
	return nil
}
