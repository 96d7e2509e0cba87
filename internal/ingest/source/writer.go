package source

import (
	"maps"
	"time"

	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/shard"
)

// A Record is one message or changed row.
type Record = ingest.Record

// The operations of a [Record].
const (
	Put     = shard.Put     // Replace the document, unless it has an _op that says otherwise.
	Replace = shard.Repsert // Replace or insert it.
	Merge   = shard.Upsert  // Set the top-level fields given, and keep the others.
	Delete  = shard.Delete
)

// At says where a record lies upstream, for whoever must mend it. It should be the same if the record is read again.
type At struct {
	Part   string // A partition, shard, log file or object.
	Offset int64
}

// A Mark ends a transaction.
type Mark struct {
	// Positions are stored with the changes, under names of the source's choosing. Those not named stay as they are, and
	// an empty one is forgotten. Each commit copies them all, so keep them few and small.
	Positions map[string]string
	// Time, if known, is when the last change was made upstream.
	Time time.Time
	// AtEnd says that upstream has no more for now, so that nothing is gained by waiting.
	AtEnd bool
	// Durable, if set, is called once the transaction is durable and visible, in order of commit. It must not block or use
	// the feed. A crash may come first.
	Durable func()
}

// A group is a run of changes that is parsed as one: whole transactions, or part of a large one.
type group struct {
	records []Record
	at      []At
	size    int
	refused []Rejected
	loaded  Counts // Of files, which pass the queue by.
	// foresee, if set, is shown the changes before they are made. No other group then shares the transaction.
	foresee func(*prepared, shard.Batch) error

	truncate bool // The source's documents are deleted after the records.
	open     bool // The next group goes on with its transaction.
	solitary bool // It is, or ends, a transaction of several groups.

	positions map[string]string
	time      time.Time
	atEnd     bool
	durable   []func()
}

// absorb appends the whole transactions of another group.
func (g *group) absorb(next *group) {
	if g.atEnd = next.atEnd; g.records == nil && next.size >= groupSize/8 { // More of the same is likely.
		n := len(next.records) * (1 + groupSize/next.size)
		g.records, g.at = make([]Record, 0, n), make([]At, 0, n)
	}
	g.records, g.at, g.size = append(g.records, next.records...), append(g.at, next.at...), g.size+next.size
	g.refused, g.durable = append(g.refused, next.refused...), append(g.durable, next.durable...)
	if next.foresee != nil {
		g.foresee = next.foresee
	}
	if g.loaded.add(next.loaded); g.positions == nil {
		g.positions = map[string]string{}
	}
	if maps.Copy(g.positions, next.positions); !next.time.IsZero() {
		g.time = next.time
	}
}

// A Writer takes transactions, each of which becomes visible whole, however large. One that is never committed leaves
// nothing. A source without transactions should commit every few hundred records and whenever it would wait: commits are
// cheap, and share syncs.
//
// A writer is for one goroutine, but a feed may have many. Its methods wait while the collection is behind. After an
// error Run must return.
type Writer struct {
	feed *Feed
	open group
	turn bool // Part of its transaction is queued, so other writers wait.
}

// Add adds a change. The feed keeps the record's memory, which must not be reused.
func (w *Writer) Add(at At, r Record) error {
	const perRecord = 128
	weight, _ := patch.Weigh(r.Doc, shard.MaxDocument)
	w.open.records, w.open.at = append(w.open.records, r), append(w.open.at, at)
	return w.grow(perRecord + len(r.JSON) + weight)
}

// Refuse keeps a record that cannot be decoded, with the reason, among the collection's bad records.
func (w *Writer) Refuse(at At, raw []byte, reason error) error {
	w.open.refused = append(w.open.refused, Rejected{At: at, Raw: raw, Err: reason})
	return w.grow(len(raw) + 256)
}

func (w *Writer) grow(size int) error {
	if w.open.size += size; w.open.size < 4*groupSize {
		return nil
	}
	return w.send(true)
}

// Truncate deletes every document of this source, as part of the transaction.
func (w *Writer) Truncate() error {
	w.open.truncate = true
	return w.send(true)
}

// Commit ends a transaction, which may be empty. It returns before the transaction is durable, and keeps nothing of
// m.Positions.
func (w *Writer) Commit(m Mark) error {
	if w.open.positions, w.open.time, w.open.atEnd = m.Positions, m.Time, m.AtEnd; m.Durable != nil {
		w.open.durable = append(w.open.durable, m.Durable)
	}
	return w.send(false)
}

func (w *Writer) send(open bool) error {
	f := w.feed
	if !w.turn {
		select {
		case f.turn <- struct{}{}:
		case <-f.ctx.Done():
			return f.err()
		}
	}
	w.open.open, w.open.solitary, w.turn = open, open || w.turn, open
	err := f.enqueue(&w.open)
	clear(w.open.records)
	if w.open = (group{records: w.open.records[:0], at: w.open.at[:0]}); !open {
		<-f.turn
	}
	return err
}

// Flush waits until all that was committed, by any writer, is durable. The writer must be between transactions.
func (w *Writer) Flush() error { return w.commitAndWait(Mark{}) }

func (w *Writer) commitAndWait(m Mark) error {
	done, also := make(chan struct{}), m.Durable
	m.Durable = func() {
		if also != nil {
			also()
		}
		close(done)
	}
	w.open.size += groupSize // Nothing is gained by waiting for more.
	if err := w.Commit(m); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-w.feed.ctx.Done():
		return w.feed.err()
	}
}

// BeginSnapshot starts a copy of the whole table, and commits m. The rows follow in any number of transactions, whose
// positions let a later Run go on with the copy; one that must start over calls BeginSnapshot again. No other writer may
// be in use during the call.
func (w *Writer) BeginSnapshot(m Mark) error {
	if err := w.Flush(); err != nil {
		return err
	}
	w.feed.beginSnapshot()
	return w.commitAndWait(m)
}

// EndSnapshot deletes the source's documents that were not written since BeginSnapshot, and commits m with that. No
// other writer may be in use during the call.
func (w *Writer) EndSnapshot(m Mark) error {
	if err := w.Flush(); err != nil {
		return err
	}
	w.feed.endSnapshot()
	return w.commitAndWait(m)
}
