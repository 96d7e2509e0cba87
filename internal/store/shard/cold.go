package shard

import (
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// sideEnd is how much of an optional index's file stays local, beside its checksums: enough for most footers and headers.
const sideEnd = 128 << 10

// coolsAt returns when all of a segment's documents are older than the rules keep local.
func (r *Rules) coolsAt(p *Part) int64 {
	if r.LocalFor > 0 && p.file != nil {
		if _, newest, ok := p.Table.TimeSpan(); ok {
			return newest + r.LocalFor.Microseconds()
		}
	}
	return never
}

// Cold reports whether a part is past the time for which the rules keep it local.
func (s *Snapshot) Cold(p *Part, now int64) bool { return s.rules.coolsAt(p) <= now }

func (f *file) cached() bool {
	_, is := f.data.(bucket.Cached)
	return is
}

// nextCooling returns the segment whose files are first to move to the object store, if any, and when.
func (s *Shard) nextCooling(snap *Snapshot) (first *Part, at int64) {
	at = never
	if tiers, ok := s.opts.Bucket.(*bucket.Tiers); !ok || snap.rules.LocalFor == 0 || !tiers.HasStore() {
		return nil, at
	}
	for i := range parts(snap.Parts).segments() {
		p := &snap.Parts[i]
		for f := range p.files {
			if due := snap.rules.coolsAt(p); due < at && !f.cached() {
				first, at = p, due
			}
		}
	}
	return first, at
}

func (s *Shard) coolingDue(snap *Snapshot) bool {
	p, at := s.nextCooling(snap)
	return p != nil && at <= s.now()
}

// coolStep moves one segment that is due.
func (s *Shard) coolStep(ctx context.Context) error {
	snap := s.acquire() // It keeps the files from being deleted meanwhile.
	defer snap.Release()
	p, at := s.nextCooling(snap)
	if p == nil || at > s.now() {
		return nil
	}
	for f := range p.files {
		size := int64(len(f.data.Bytes()))
		keep := max(size-segment.ChecksumSize(size)-sideEnd, 0)
		if f == p.file {
			keep = p.Table.Essentials()
		}
		if err := s.opts.Bucket.(*bucket.Tiers).Move(ctx, f.name, keep); err != nil {
			return err
		}
	}
	_, err := s.reopen(ctx, p.file)
	return err
}

// evictable lets the cache replace a file that has just been opened.
func (s *Shard) evictable(f *file) {
	cached, is := f.data.(bucket.Cached)
	if !is {
		return
	}
	cached.OnEvict(func() (replaced bool) {
		err := s.runLocally(func(ctx context.Context) (err error) {
			replaced, err = s.reopen(ctx, f)
			return err
		})
		if err != nil && s.ctx.Err() == nil {
			s.opts.Logger.Warn("cannot drop a file from the cache", "file", f.name, "error", err)
		}
		return replaced
	})
}

// runLocally runs a job that changes nothing stored, and so suits a follower too. Close waits for it.
func (s *Shard) runLocally(job func(context.Context) error) error {
	s.mu.Lock()
	err := s.ctx.Err()
	if err == nil && s.refusal != errClosed { //nolint:errorlint // It is set as it is.
		s.busy.Add(1)
		defer s.busy.Done()
	} else {
		err = errClosed
	}
	if s.mu.Unlock(); err != nil {
		return err
	}
	return job(s.ctx)
}

// reopen opens anew the segment that has a file, with its indexes, for all later snapshots. It reports whether it did.
func (s *Shard) reopen(ctx context.Context, old *file) (replaced bool, err error) {
	// An index that is being built would keep the old table.
	err = s.indexer.turn.do(ctx, func() error {
		snap := s.acquire()
		defer snap.Release()
		i := slices.IndexFunc(snap.Parts, func(p Part) bool { return slices.Contains(slices.Collect(p.files), old) })
		if i < 0 {
			return nil
		}
		was := &snap.Parts[i]
		next, err := s.openSegment(ctx, was.ID)
		if err != nil {
			return err
		}
		defer func() {
			if !replaced { // Otherwise its indexes are the writer's by now.
				for _, f := range next.file.withIndexes() {
					f.discard()
				}
			}
		}()
		if err := s.reopenSides(ctx, was, &next); err != nil {
			return err
		}
		return s.writer.do(ctx, func() error {
			i := s.state.parts.find(was.ID)
			if replaced = i >= 0 && s.state.parts[i].file == was.file && s.state.parts[i].sides == was.sides; !replaced {
				return nil
			}
			// An old file may still fetch from its object, so it keeps the new one, and with it the object, in use.
			for f := range was.files {
				f.successor = next.file.withIndexes()[slices.IndexFunc(next.file.withIndexes(), func(n *file) bool { return n.name == f.name })]
				f.successor.refs.Add(1)
			}
			next.file.offered = was.file.offered
			next.file.shunned.Store(was.file.shunned.Load())
			p := &s.state.parts[i]
			p.Table, p.file, p.sides = next.Table, next.file, nil
			s.publish()
			return nil
		})
	})
	return replaced, err
}

func (s *Shard) reopenSides(ctx context.Context, was, next *Part) error {
	if was.sides == nil {
		return nil
	}
	wanted := was.file.wanted(was.sides.rules)
	for _, x := range was.sides.built {
		if x.file != nil {
			var err error
			d := wanted[slices.IndexFunc(wanted, func(d index.Definition) bool { return d.Key() == x.key })]
			if x, err = s.openSide(ctx, next, d, x.file.name); err != nil {
				return err
			}
		}
		next.file.sides = append(next.file.sides, x)
	}
	return nil
}
