package shard

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Part is a segment or a tail, as of one snapshot.
type Part struct {
	ID    uint64 // Never shared with another part of the shard. A row's address is this and its number.
	Shard int    // Its shard's place in a snapshot that [Join] made.
	Table *segment.Table
	Dead  *dead.Set // The rows that queries must not see.

	size   amount // Dead rows included. The bytes are a segment's file, or a tail's columns.
	file   *file  // Of a segment.
	sides  *sides // Of a segment.
	tail   *tail  // Of a tail.
	frozen bool   // A tail that takes no more rows.

	gone     *dead.Set // Dead without the tombstones, and the same pointer if there are none. Merges drop these rows.
	diedAt   int64     // When the first of them went, or zero.
	expires  int64     // No row that is kept expires earlier,
	reviewed int       // among this many.
}

// live returns how many rows the part keeps.
func (p *Part) live() int { return p.size.rows - p.gone.Count() }

// end marks rows as gone.
func (p *Part) end(rows []uint32, now int64) {
	shared := p.Dead == p.gone
	if p.gone = p.gone.With(rows); !shared {
		p.Dead = p.Dead.With(rows)
	}
	if shared || p.Dead.Count() == p.gone.Count() {
		p.Dead = p.gone
	}
	p.diedAt = cmp.Or(p.diedAt, now)
}

// parts is a shard's parts: the segments, then the frozen tails, then the open tail if there is one.
type parts []Part

func (ps parts) find(id uint64) int {
	for i := len(ps) - 1; i >= 0; i-- {
		if ps[i].ID == id {
			return i
		}
	}
	return -1
}

func (ps parts) segments() parts {
	n := len(ps)
	for n > 0 && ps[n-1].tail != nil {
		n--
	}
	return ps[:n]
}

func (ps parts) tails() parts { return ps[len(ps.segments()):] }

func (ps parts) frozen() parts {
	tails := ps.tails()
	if ps.open() != nil {
		return tails[:len(tails)-1]
	}
	return tails
}

// open returns the tail that takes new rows, or nil.
func (ps parts) open() *Part {
	if n := len(ps); n > 0 && ps[n-1].tail != nil && !ps[n-1].frozen {
		return &ps[n-1]
	}
	return nil
}

// Snapshot is a shard as of one log entry. It never changes, and any number of goroutines may read it.
type Snapshot struct {
	Parts  []Part // Oldest first, tails last.
	Offset uint64 // Of the last entry it reflects.
	Closed bool   // The shard was closed, so this snapshot is empty and must not answer a query.

	facts
	asOfTime int64        // When rows that no entry had ended were found expired, or zero.
	joined   []*Snapshot  // Of each shard, if there are several. They hold the files.
	refs     atomic.Int64 // Once zero, it stays zero.
}

// facts is what a snapshot knows beside its rows.
type facts struct {
	marks
	prefix, still string // The shard's.
	fields        fieldSet
	rules         *Rules
	expires       int64 // The least of the parts'.
	checkpointDue uint64
}

// Snapshot returns the newest snapshot, which holds every acknowledged write and no expired document. It takes no
// lock. The caller must release it. Finding what has expired reads segments, so it can panic as their readers do.
func (s *Shard) Snapshot() *Snapshot {
	snap := s.acquire()
	if snap.rules.Retention > 0 {
		if now := s.now(); snap.expires <= now {
			return snap.asOf(now)
		}
	}
	return snap
}

// acquire returns the snapshot that was last published, which the caller must release.
func (s *Shard) acquire() *Snapshot {
	for {
		// A snapshot with no references has been replaced, so the next load finds a newer one.
		snap := s.current.Load()
		if n := snap.refs.Load(); n > 0 && snap.refs.CompareAndSwap(n, n+1) {
			return snap
		}
	}
}

// Release ends one use of the snapshot. Nothing borrowed from its tables may be read afterwards.
func (s *Snapshot) Release() {
	if s.refs.Add(-1) != 0 {
		return
	}
	if s.joined != nil {
		for _, one := range s.joined {
			one.Release()
		}
		return
	}
	for i := range s.Parts {
		for f := range s.Parts[i].files {
			if f.refs.Add(-1) == 0 {
				f.discardSoon()
			}
		}
	}
}

// Documents returns the number of live rows.
func (s *Snapshot) Documents() int64 {
	var n int64
	for _, p := range s.Parts {
		n += int64(p.Table.Rows() - p.Dead.Count())
	}
	return n
}

// Holds reports whether any document ever had this top-level field. Once there are too many names to keep, it is true
// of every name.
func (s *Snapshot) Holds(field string) bool { return s.fields.holds(field) }

// Fields returns the top-level names that are kept, in order. The caller must not change them. They stay valid after
// the snapshot is released.
func (s *Snapshot) Fields() []string { return slices.Clip(s.fields.names) }

// FieldsVersion returns a number that rises whenever an answer of Holds changes.
func (s *Snapshot) FieldsVersion() uint64 { return s.fields.version() }

// publish shows the state to queries and starts any work that it calls for. The caller is the writer.
func (s *Shard) publish() {
	st := &s.state
	st.freezeIfFull(s.limits)
	s.charge()
	f := facts{marks: st.ledger.marks, prefix: s.opts.Prefix, still: s.still, fields: st.fields, rules: s.rules, expires: never, checkpointDue: st.checkpointDue}
	for i := range st.parts {
		p := &st.parts[i]
		if p.Table == nil {
			p.Table = p.tail.builder.View()
		}
		p.review(s.rules)
		s.reviewIndexes(p)
		f.expires = min(f.expires, p.expires)
	}
	s.swap(&Snapshot{Parts: slices.Clone(st.parts), Offset: st.offset, facts: f})
	s.schedule()
}

// charge leases the tails' memory. When the budget is spent it freezes the open tail, unless that would free little.
func (s *Shard) charge() {
	const worthSealing, perRow = 256 << 10, 48 // A row's share of the index of ids.
	var total int64
	for _, p := range s.state.parts.tails() {
		total += p.size.bytes*5/4 + int64(p.size.rows)*perRow
	}
	if s.lease.Resize(total) {
		return
	}
	s.lease.Force(total)
	if open := s.state.parts.open(); open != nil && open.size.bytes >= worthSealing {
		s.state.freeze()
	}
}

// hold gives a new snapshot its first user, and keeps its files open.
func (s *Snapshot) hold() {
	for i := range s.Parts {
		for f := range s.Parts[i].files {
			f.refs.Add(1)
		}
	}
	s.refs.Store(1)
}

func (s *Shard) swap(next *Snapshot) {
	next.hold()
	if old := s.current.Swap(next); old != nil {
		old.Release()
	}
}
