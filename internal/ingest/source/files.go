package source

import (
	"context"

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

// Loaded adds a file's records to the source's counts.
func (w *Writer) Loaded(file string, r ingest.Report) {
	w.open.loaded.add(Counts{Records: r.Loaded + r.Ignored + r.Refused, Refused: r.Refused, Dropped: r.Ignored, LastItem: file})
}
