package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/format"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
)

// The pause before a retry doubles from the first to the second.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 15 * time.Second
)

// A Sink is the collection that a source fills.
type Sink interface {
	// Target returns the way in, as the collection and the source are now defined, which holds until done.
	Target() (_ ingest.Target, done func())
	// WantsMeta reports whether a transformation reads _meta.
	WantsMeta() bool
	// Reject keeps bad records durably. Keeping one again changes nothing.
	Reject(ctx context.Context, bad []Rejected) error
	// Withdraw discards the bad records at some lines of a file, and returns how many.
	Withdraw(ctx context.Context, file string, first, last int64) (int64, error)
}

// Rejected is a record that was left out.
type Rejected struct {
	At
	Record *Record         // Nil if it could not be decoded,
	Raw    []byte          // and then this is what came.
	Format *format.Options // That reads Raw, if it is part of a file.
	Err    error
}

// State is what a source is doing, as the REST API spells it.
type State string

// The states.
const (
	Initializing State = "INITIALIZING"
	Watching     State = "WATCHING"
	Processing   State = "PROCESSING"
	Completed    State = "COMPLETED"
	Failed       State = "ERROR"
	Suspended    State = "SUSPENDED"
)

// Status describes a source.
type Status struct {
	State   State
	Message string
	Expired bool     // It waits for a resync.
	Notes   []string // What was decided about the latest files. They quote cells, so they are stored encrypted.
	Counts
	Progress
	Delay time.Duration // From the last change upstream until it was visible, if known.
}

// Counts are stored with a source's positions, so they are exact across restarts.
type Counts struct {
	Records  int64     `json:"n,omitzero"` // All that were read, of which
	Refused  int64     `json:"r,omitzero"` // these were bad
	Dropped  int64     `json:"d,omitzero"` // and these were left out by a transformation.
	LastItem string    `json:"i,omitzero"`
	LastAt   time.Time `json:"t,omitzero"`
}

// state is the runner's own position.
type state struct {
	Counts
	Snapshot int64 `json:"s,omitzero"` // How many have begun.
	Copying  bool  `json:"c,omitzero"`
}

func (s *state) encode() string {
	text, _ := json.Marshal(s) // Numbers, strings and the present time cannot fail.
	return string(text)
}

func (s *state) count(p *prepared) {
	more := Counts{Records: int64(len(p.records) + len(p.refused) - len(p.Refused)), Dropped: int64(p.Dropped)}
	if len(p.at) > 0 {
		more.LastItem = p.at[len(p.at)-1].String()
	}
	s.add(more)
	s.add(p.loaded)
}

func (c *Counts) add(more Counts) {
	c.Records, c.Refused, c.Dropped = c.Records+more.Records, c.Refused+more.Refused, c.Dropped+more.Dropped
	if more.LastItem != "" {
		c.LastItem, c.LastAt = more.LastItem, time.Now().UTC()
	}
}

func (a At) String() string { return a.Part + ":" + strconv.FormatInt(a.Offset, 10) }

// The members of a mirrored document's _meta.
const (
	originSnapshot = "snapshot"
	originSource   = "source"
)

// A Runner keeps one source going. Set its exported fields, and then call Run.
type Runner struct {
	ID     string
	Source Source
	Mirror bool // As in its [Kind].
	Shard  *shard.Collection
	Sink   Sink
	Ledger Ledger
	Scrub  func(string) string
	Logger *slog.Logger

	notes atomic.Pointer[[]string] // As in the ledger, once read.

	undoing  sync.Mutex
	undos    []undo // Likewise.
	undoText []byte // Their JSON; nil until they are read.

	mu       sync.Mutex
	status   Status // Without the counts.
	advanced bool   // Something was committed since the last failure.
}

func (r *Runner) prefix() string { return r.ID + "/" }

func (r *Runner) origin(snapshot int64) value.Value {
	return value.NewSortedObject([]value.Member{
		{Key: originSnapshot, Value: value.NewInt(snapshot)}, {Key: originSource, Value: value.NewString(r.ID)},
	})
}

// Stamped returns a target whose documents count as this source's.
func (r *Runner) Stamped(t ingest.Target) ingest.Target {
	if r.Mirror {
		t.Origin = r.origin(r.state().Snapshot)
	}
	return t
}

func (r *Runner) state() (s state) {
	_ = json.Unmarshal([]byte(r.Shard.Position(r.ID)), &s) // A new source has none.
	return s
}

func (r *Runner) positions() map[string]string {
	positions := map[string]string{}
	for name, position := range r.Shard.Positions() {
		if own, ok := strings.CutPrefix(name, r.prefix()); ok {
			positions[own] = position
		}
	}
	return positions
}

func (r *Runner) update(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.status)
}

func (r *Runner) committed(upstream time.Time) {
	r.update(func(s *Status) {
		if s.State, s.Message, r.advanced = Watching, "", true; !upstream.IsZero() {
			s.Delay = max(0, time.Since(upstream))
		}
	})
}

// Status describes the source. It may be called at any time.
func (r *Runner) Status() (s Status) {
	r.update(func(now *Status) { s = *now })
	stored := r.state()
	s.State, s.Counts = cmp.Or(s.State, Initializing), stored.Counts
	if s.State == Watching && (stored.Copying || s.LagRecords > 0 || s.LagBytes > 0) {
		s.State = Processing
	}
	// What the status says was read should be there for a query, in every shard.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if r.Shard.Finish(ctx) != nil && s.State == Watching {
		s.State = Processing
	}
	s.Notes, _ = r.storedNotes(ctx) // The rest is worth showing without them.
	return s
}

// Run runs the source until ctx ends, the source is complete or its position has expired.
func (r *Runner) Run(ctx context.Context) {
	r.update(func(s *Status) { *s = Status{} })
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := r.attempt(ctx)
		if ctx.Err() != nil {
			return
		} else if err == nil {
			r.update(func(s *Status) { s.State, s.Message = Completed, "" })
			return
		}
		message, expired := r.Scrub(err.Error()), errors.Is(err, errExpired)
		r.Logger.Warn("a source failed", "error", message)
		r.update(func(s *Status) {
			if s.State, s.Message, s.Expired = Failed, message, expired; r.advanced {
				pause, r.advanced = shortestPause, false
			}
		})
		if expired {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// attempt calls the source's Run once, and then commits the transactions that it finished.
func (r *Runner) attempt(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The claim refuses the writes of a node that ran the source before, and has not noticed that it no longer does.
	claimed, release, err := r.Shard.Claim(ctx, r.ID, "")
	if err != nil {
		return err
	}
	defer release()
	f := &Feed{runner: r, shards: claimed, ctx: ctx, turn: make(chan struct{}, 1)}
	f.changed.L = &f.mu
	context.AfterFunc(ctx, func() { f.locked(func() {}) })
	committed := make(chan error, 1)
	go func() {
		err := fault.Guard(f.commitAll)
		if committed <- err; err != nil {
			fail(err)
		}
	}()
	err = fault.Guard(func() error { return r.Source.Run(ctx, f) })
	f.locked(func() { f.ended = true })
	return cmp.Or(<-committed, err)
}

// Reset removes what the source keeps upstream and forgets its positions, so that it starts again. The source must not
// be running.
func (r *Runner) Reset(ctx context.Context) error {
	if s, ok := r.Source.(Resyncer); ok && s.MayResync() != nil {
		return s.MayResync()
	}
	if err := r.Drop(ctx); err != nil {
		return err
	}
	return r.forget(ctx, map[string]string{})
}

// Drop removes what the source keeps upstream. The source must not be running.
func (r *Runner) Drop(ctx context.Context) error {
	if d, ok := r.Source.(Dropper); ok {
		if err := fault.Guard(func() error { return d.Drop(ctx) }); err != nil {
			return Explain(err, r.Scrub)
		}
	}
	return nil
}

// Forget removes the positions and counts of a deleted source.
func (r *Runner) Forget(ctx context.Context) error { return r.forget(ctx, map[string]string{r.ID: ""}) }

func (r *Runner) forget(ctx context.Context, positions map[string]string) error {
	claimed, release, err := r.Shard.Claim(ctx, r.ID, "")
	if err != nil {
		return err
	}
	defer release()
	for name := range r.positions() {
		positions[r.prefix()+name] = ""
	}
	_, err = claimed.Apply(ctx, shard.Batch{Mark: shard.Mark{Positions: positions}})
	return err
}
