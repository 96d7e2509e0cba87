package source

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/format"
)

// A Ledger is a source's durable set of keys, for what is too much to keep in positions. It is not written together
// with rows, so an entry must stay in a position until the ledger has it.
type Ledger interface {
	// Has reports which of some keys were added.
	Has(ctx context.Context, keys []string) ([]bool, error)
	Add(ctx context.Context, keys []string) error
	// Get returns the text that was last put under a key, or "".
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, texts map[string]string) error
	// GetSecret and PutSecret are for what quotes records, and so is stored encrypted.
	GetSecret(ctx context.Context, key string) ([]byte, error)
	PutSecret(ctx context.Context, key string, text []byte) error
}

// Ledger returns the source's ledger.
func (f *Feed) Ledger() Ledger { return f.runner.Ledger }

// Load loads a file in bulk, and keeps its bad records. Its progress is the position with the given name, from which it
// resumes. The source must then count the file with [Writer.Loaded], in the transaction that replaces that position.
func (f *Feed) Load(position string, in format.Input, opts format.Options) (ingest.Report, error) {
	target, done := f.target()
	defer done()
	return target.LoadFile(f.ctx, in, ingest.LoadOptions{
		Source: f.runner.prefix() + position, Format: opts,
		Reject: func(bad []format.Refusal, replay format.Options) error {
			return f.runner.Sink.Reject(f.ctx, RejectedOf(in.Name, bad, replay))
		},
	})
}

// RejectedOf describes the bad records of a file.
func RejectedOf(file string, bad []format.Refusal, replay format.Options) []Rejected {
	rejected := make([]Rejected, len(bad))
	for i, r := range bad {
		rejected[i] = Rejected{At: At{file, r.Line}, Raw: []byte(r.Text), Format: &replay, Err: r.Err}
	}
	return rejected
}

// RefuseAll keeps bad records, as part of the transaction.
func (w *Writer) RefuseAll(bad []Rejected) { w.open.refused = append(w.open.refused, bad...) }

// ID returns the source's id.
func (f *Feed) ID() string { return f.runner.ID }

const (
	notesKey = "notes"
	// mostNotes is how many a source's status shows.
	mostNotes = 20
)

// storedNotes returns the notes on the latest files, which the caller must not change.
func (r *Runner) storedNotes(ctx context.Context) ([]string, error) {
	if r.notes.Load() == nil {
		text, err := r.Ledger.GetSecret(ctx, notesKey)
		if err != nil {
			return nil, err
		}
		var notes []string
		_ = json.Unmarshal(text, &notes) // There are none at first.
		r.notes.CompareAndSwap(nil, &notes)
	}
	return *r.notes.Load(), nil
}

// Loaded adds a file's records to the source's counts, and its notes to the status in place of any earlier ones.
func (w *Writer) Loaded(file string, r ingest.Report) error {
	f := w.feed
	old, err := f.runner.storedNotes(f.ctx)
	notes := slices.DeleteFunc(slices.Clone(old), func(note string) bool { return strings.HasPrefix(note, file+": ") })
	for _, note := range r.Notes {
		notes = append(notes, file+": "+note)
	}
	if notes = notes[max(0, len(notes)-mostNotes):]; err == nil && !slices.Equal(notes, old) {
		text, _ := json.Marshal(notes) // Strings cannot fail.
		if err = f.Ledger().PutSecret(f.ctx, notesKey, text); err == nil {
			f.runner.notes.Store(&notes)
		}
	}
	if err == nil {
		w.open.loaded.add(Counts{Records: r.Loaded + r.Ignored + r.Refused, Refused: r.Refused, Dropped: r.Ignored, LastItem: file})
	}
	return err
}
