package shard

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Times in a shard are microseconds since the Unix epoch.
const never = math.MaxInt64

// sweepDelay is how long expired rows collect before an entry ends them. Until then each snapshot hides them itself.
const sweepDelay = 5 * time.Second

func (s *Shard) now() int64 { return s.opts.Now().UnixMicro() }

// review keeps p.expires at or before the expiry of every row that p keeps.
func (p *Part) review(rules *Rules) {
	from := p.reviewed
	if from == 0 {
		p.expires = never
	}
	if p.reviewed = p.size.rows; from == p.size.rows || rules.Retention == 0 && p.Dead == p.gone {
		return
	}
	if first, _, ok := p.Table.TimeSpan(); ok && p.Dead == p.gone { // No page is read, which may be far away.
		p.expires = rules.expiry(first, false)
		return
	}
	err := fault.Guard(func() error {
		p.expiries(from, rules, func(_ uint32, at int64) { p.expires = min(p.expires, at) })
		return nil
	})
	if err != nil {
		p.expires = 0 // Queries and the sweeper then meet the damage themselves, and report it.
	}
}

// expiries visits the rows that p keeps, from the given one on, with the time at which each expires.
func (p *Part) expiries(from int, rules *Rules, visit func(row uint32, at int64)) {
	p.Table.Times(from, func(row uint32, eventTime int64) {
		if !p.gone.Has(row) {
			visit(row, rules.expiry(eventTime, p.Dead.Has(row)))
		}
	})
}

// expire ends the documents and tombstones whose time has come. The caller is the writer.
func (s *Shard) expire() error {
	e, now := &entry{}, s.now()
	next := map[uint64]int64{}
	for _, p := range s.state.parts {
		if p.expires > now {
			continue
		}
		var rows []uint32
		first := int64(never)
		p.expiries(0, s.rules, func(row uint32, at int64) {
			if at <= now {
				rows = append(rows, row)
			} else {
				first = min(first, at)
			}
		})
		e.kill(p.ID, rows)
		next[p.ID] = first
	}
	if len(e.kills) > 0 {
		if err := s.commit(e); err != nil {
			return err
		}
	}
	for id, first := range next {
		s.state.parts[s.state.parts.find(id)].expires = first
	}
	return nil
}

// sweepStep ends expired rows, and freezes a tail whose dead rows are due to leave the disk.
func (s *Shard) sweepStep(ctx context.Context) error {
	return s.writer.do(ctx, func() error {
		if err := s.expire(); err != nil {
			return err
		}
		if open := s.state.parts.open(); open != nil && s.rules.erasure(open) <= s.now() {
			s.state.freeze()
		}
		s.publish()
		return nil
	})
}

// nextSweep returns when the sweeper next has work.
func (s *Snapshot) nextSweep() int64 {
	at := int64(never)
	if s.expires != never {
		at = s.expires + sweepDelay.Microseconds()
	}
	if open := parts(s.Parts).open(); open != nil {
		at = min(at, s.rules.erasure(open))
	}
	return at
}

// asOf returns a snapshot without the documents that have expired by now. It takes over the caller's use of s.
func (s *Snapshot) asOf(now int64) *Snapshot {
	defer s.Release()
	next := &Snapshot{Parts: slices.Clone(s.Parts), Offset: s.Offset, facts: s.facts, asOfTime: now}
	cutoff := now - s.rules.Retention.Microseconds()
	expired := []segment.Predicate{{{
		Path:   value.Path{{Key: segment.TimeField}},
		Ranges: []segment.Range{{Hi: value.NewWord(value.Timestamp, cutoff)}},
	}}}
	var matcher segment.Matcher
	for i := range next.Parts {
		p := &next.Parts[i]
		if p.expires > now {
			continue
		}
		// Rows before this were ended by a sweep, and an index need not list them again.
		expired[0][0].Ranges[0].Lo = value.NewWord(value.Timestamp, max(p.expires-s.rules.Retention.Microseconds(), value.MinMicros))
		if p.expires == 0 {
			expired[0][0].Ranges[0].Lo = value.Value{}
		}
		found := p.Table.Filter(expired).Select(p.Dead, segment.Cheapest)
		var rows []uint32
		for piece := range found.Pieces() {
			slots := found.Piece(piece, &matcher)
			for j := range slots.N {
				if row := slots.Get(j); found.Answered[0] || p.Table.Field(row, segment.TimeField).Word() <= cutoff {
					rows = append(rows, row)
				}
			}
		}
		p.Dead = p.Dead.With(rows)
	}
	next.hold()
	return next
}

// Purge returns once no file, the log included, holds a value that was deleted, replaced or expired before the call.
// That means waiting for the queries that still read such files.
func (s *Shard) Purge(ctx context.Context) error {
	return s.run(ctx, func(ctx context.Context) error {
		if err := s.sweeper.takeStep(ctx); err != nil {
			return err
		}
		if err := s.Seal(ctx); err != nil {
			return err
		}
		err := s.merger.turn.do(ctx, func() error {
			snap := s.acquire()
			defer snap.Release()
			for _, p := range parts(snap.Parts).segments() {
				if p.gone.Count() > 0 {
					if err := s.rewrite(ctx, largeSlots, parts{p}); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		// Entries without rows make no checkpoint due, but must leave the log too.
		err = s.checkpointer.turn.do(ctx, func() error { return s.checkpointPast(ctx, s.Offset()) })
		if err != nil {
			return err
		}
		if err := s.removeRetired(ctx); err != nil {
			return err
		}
		return s.awaitDeletions(ctx)
	})
}

// awaitDeletions returns once the files that this node has given up are gone from the bucket.
func (s *Shard) awaitDeletions(ctx context.Context) error {
	if s.shared == nil {
		return nil
	}
	return s.shared.Files.Settle(ctx, s.opts.Prefix)
}
