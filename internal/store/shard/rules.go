package shard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// The times that [Rules] leave at zero.
const (
	DefaultTombstones  = 24 * time.Hour
	DefaultEraseWithin = 7 * 24 * time.Hour
)

// longestTime keeps sums of times far from overflow.
const longestTime = 200 * 365 * 24 * time.Hour

// Rules say how a collection's documents change and when they go. The catalog stores them; the shard does not.
type Rules struct {
	// Unindexed are the top-level fields that new segments leave out of the inverted index.
	Unindexed []string `json:"unindexed,omitempty"`
	// Version names a top-level field that every written document must have. A change whose version is below the
	// stored one is ignored. On a tie the later arrival wins, unless a merge rule would count it twice.
	Version string `json:"version,omitempty"`
	// Tombstones is how long the version of a delete is remembered.
	Tombstones time.Duration `json:"tombstones,omitzero,format:nano"`
	// Indexes are the optional indexes that its segments get.
	Indexes []index.Definition `json:"indexes,omitempty"`
	// KeepFirst ignores a Put, Repsert or Upsert for an id that has a document.
	KeepFirst bool `json:"keep_first,omitzero"`
	// Merge has a rule for some top-level fields. With any, a Put merges.
	Merge map[string]patch.Rule `json:"merge,omitempty"`
	// Retention, unless zero, is how long after its _event_time a document exists.
	Retention time.Duration `json:"retention,omitzero,format:nano"`
	// EraseWithin is how soon a deleted, replaced or expired value leaves the disk.
	EraseWithin time.Duration `json:"erase_within,omitzero,format:nano"`
	// LocalFor, unless zero, is how long after its _event_time a document is kept on a node's own disk.
	LocalFor time.Duration `json:"local_for,omitzero,format:nano"`

	// Order, unless empty, is the list of SQL expressions by which each segment is sorted.
	Order string `json:"order,omitempty"`
	// OrderTuned says that self-tuning chose the order, so that old segments are sorted at leisure.
	OrderTuned bool `json:"order_tuned,omitzero"`
	// AppendOnly, which is for rollups, refuses every change but a Put or an Upsert.
	AppendOnly bool `json:"append_only,omitzero"`
	// Untuned keeps self-tuning away from the collection.
	Untuned bool `json:"untuned,omitzero"`

	derived atomic.Value // Only on the shard's own copy.
}

// ErrAppendOnly refuses an update or a delete under [Rules.AppendOnly].
var ErrAppendOnly = fault.New(fault.Invalid, "a rollup keeps no events, so they can be added but not updated or deleted")

// Derived returns what derive first made of the snapshot's rules: state that lasts as long as they are in force.
func (s *Snapshot) Derived(derive func(*Rules) any) any {
	if s.rules == nil {
		return nil
	}
	if s.rules.derived.Load() == nil {
		s.rules.derived.CompareAndSwap(nil, derive(s.rules))
	}
	return s.rules.derived.Load()
}

// Validate refuses rules that are out of range or contradict each other.
func (r *Rules) Validate() error {
	for _, d := range []time.Duration{r.Tombstones, r.Retention, r.EraseWithin, r.LocalFor} {
		if d != 0 && (d < time.Second || d > longestTime) {
			return fault.New(fault.Invalid, "a time in a collection's rules must be from 1 second to 200 years, not %v", d)
		}
	}
	switch {
	case r.KeepFirst && (r.Version != "" || len(r.Merge) > 0):
		return fault.New(fault.Invalid, "a collection that keeps the first document cannot have a version field or merge rules")
	case r.Version == segment.IDField || r.Version == tombstoneField:
		return fault.New(fault.Invalid, "%s cannot be the version field", r.Version)
	case r.Version == "" && r.Tombstones != 0:
		return fault.New(fault.Invalid, "deletes are remembered only in a collection with a version field")
	}
	for field, rule := range r.Merge {
		if err := rule.Validate(); err != nil {
			return err
		}
		if field == segment.IDField || field == segment.TimeField || r.Version != "" && field == r.Version {
			return fault.New(fault.Invalid, "%s cannot have a merge rule", field)
		}
	}
	return nil
}

// Effective returns what an operation does under the rules.
func (r *Rules) Effective(op Op) Op {
	switch {
	case r.KeepFirst && (op == Put || op == Repsert || op == Upsert):
		return Insert
	case op == Put && len(r.Merge) > 0:
		return Upsert
	}
	return op
}

// plain reports whether a Put simply replaces, so that the stored document need not be read.
func (r *Rules) plain() bool { return r.Version == "" && !r.KeepFirst && len(r.Merge) == 0 }

// accumulates reports whether merging a document twice differs from merging it once.
func (r *Rules) accumulates() bool {
	for _, rule := range r.Merge {
		if rule == patch.Add || rule == patch.Append {
			return true
		}
	}
	return false
}

// expiry returns when a document, or a tombstone, with this _event_time ceases to exist.
func (r *Rules) expiry(eventTime int64, tombstone bool) int64 {
	switch {
	case tombstone:
		return eventTime + cmp.Or(r.Tombstones, DefaultTombstones).Microseconds()
	case r.Retention > 0:
		return eventTime + r.Retention.Microseconds()
	}
	return never
}

// ErasureDelay returns how long a dead row may be left alone. The rest of EraseWithin is for the work.
func (r *Rules) ErasureDelay() time.Duration {
	return cmp.Or(r.EraseWithin, DefaultEraseWithin) / 4 * 3
}

// erasure returns when a part is to be rewritten for the sake of its dead rows.
func (r *Rules) erasure(p *Part) int64 {
	if p.diedAt == 0 {
		return never
	}
	return p.diedAt + r.ErasureDelay().Microseconds()
}

// Rules returns the rules in force, which the caller must not change.
func (s *Shard) Rules() *Rules { return s.current.Load().rules }

// SetRules changes the rules for all later writes and snapshots. A document that has expired stays gone.
func (s *Shard) SetRules(ctx context.Context, rules Rules) error {
	if err := rules.Validate(); err != nil {
		return err
	}
	rules.Merge, rules.derived = maps.Clone(rules.Merge), atomic.Value{}
	return s.writer.do(ctx, func() error {
		if err := s.refused(); err == nil {
			if err := s.expire(); err != nil {
				return err
			}
		} else if !errors.Is(err, errFollower) {
			return err
		}
		s.rules = &rules
		for i := range s.state.parts {
			s.state.parts[i].reviewed = 0
		}
		s.publish()
		s.announce(nil)
		return nil
	})
}
