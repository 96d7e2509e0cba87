package source

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/store/shard"
)

const (
	// groupSize is about how many bytes of records are parsed as one.
	groupSize = 1 << 20
	// mostQueued is how many bytes may wait for the committer before writers do.
	mostQueued = 8 * groupSize
)

// A Feed is the way into a collection for one call of [Source.Run]. It is safe for concurrent use.
type Feed struct {
	runner *Runner
	shards *shard.Collection // The runner's, under its claim.
	ctx    context.Context   // Ends if committing fails.
	turn   chan struct{}     // Held by the writer that may add to the queue.

	mu      sync.Mutex
	changed sync.Cond
	queue   []*group
	queued  int  // Bytes.
	ended   bool // Run has returned.
	step    step // For the committer to take with the next groups.

	sampled map[string]string // If the feed is a sample's, and so has no collection: its positions.
}

// A step is what a commit does to the snapshot.
type step uint8

const (
	noStep step = iota
	begins
	ends
)

func (f *Feed) err() error { return context.Cause(f.ctx) }

// Positions returns the source's durable positions. A new or resynced source has none.
func (f *Feed) Positions() (positions map[string]string) {
	if f.sampled == nil {
		return f.runner.positions()
	}
	f.locked(func() { positions = maps.Clone(f.sampled) })
	return positions
}

// Writer returns a new writer.
func (f *Feed) Writer() *Writer { return &Writer{feed: f} }

// WantsMeta reports whether a transformation reads _meta. If not, records need no Meta.
func (f *Feed) WantsMeta() bool { return f.sampled != nil || f.runner.Sink.WantsMeta() }

// Progress is what a source knows of itself.
type Progress struct {
	// LagRecords and LagBytes are how much upstream has that is not yet read, as far as the source can tell.
	LagRecords, LagBytes int64
	// Detail, if set, is a struct or map whose JSON members join the source's block in the REST API.
	Detail any
}

// Report replaces the source's progress, and says that it works. Call it once connected, and then as often as is useful.
func (f *Feed) Report(p Progress) {
	f.runner.update(func(s *Status) { s.Progress, s.State, s.Message = p, Watching, "" })
}

func (f *Feed) beginSnapshot() { f.locked(func() { f.step = begins }) }
func (f *Feed) endSnapshot()   { f.locked(func() { f.step = ends }) }

func (f *Feed) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.changed.Broadcast()
}

// enqueue queues a copy of g, with the group before it if that has room.
func (f *Feed) enqueue(g *group) error {
	f.locked(func() {
		for f.queued >= mostQueued && f.ctx.Err() == nil {
			f.changed.Wait()
		}
		if n := len(f.queue); n == 0 || g.solitary || f.queue[n-1].solitary || f.queue[n-1].size >= groupSize {
			f.queue = append(f.queue, &group{truncate: g.truncate, open: g.open, solitary: g.solitary})
		}
		f.queue[len(f.queue)-1].absorb(g)
		f.queued += g.size
	})
	return f.err()
}

// take returns the oldest groups: whole transactions, or parts of one. It returns none if the feed has ended, or if
// none come within patience, unless that is zero.
func (f *Feed) take(patience time.Duration) (groups []*group, s step) {
	late := false
	if patience > 0 {
		defer time.AfterFunc(patience, func() { f.locked(func() { late = true }) }).Stop()
	}
	f.locked(func() {
		for len(f.queue) == 0 && !f.ended && !late && f.ctx.Err() == nil {
			f.changed.Wait()
		}
		n := 0
		for n < len(f.queue) && f.queue[n].solitary == f.queue[0].solitary && f.ctx.Err() == nil {
			g := f.queue[n]
			if n, f.queued = n+1, f.queued-g.size; g.solitary && !g.open {
				break
			}
		}
		groups = slices.Clone(f.queue[:n])
		if f.queue = slices.Delete(f.queue, 0, n); n > 0 {
			s, f.step = f.step, noStep
		}
	})
	return groups, s
}
