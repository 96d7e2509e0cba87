package shard

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
)

// restore rebuilds the state. It deletes nothing unless all of it succeeds.
func (s *Shard) restore(ctx context.Context) error {
	names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
	if err != nil {
		return err
	}
	if s.manifests = s.manifestsAmong(names); len(s.manifests) > 0 {
		name := s.manifests[len(s.manifests)-1]
		if err := s.readManifest(ctx, name); err != nil {
			return fmt.Errorf("manifest %s: %w", name, err)
		}
	}
	if err := s.replay(ctx); err != nil {
		return err
	}
	if err := s.openParts(ctx, s.state.parts.segments()); err != nil {
		return err
	}
	if s.state.following = s.shared != nil; !s.state.following {
		s.takeCharge(ctx, names)
	} else {
		s.consider(s.offersAmong(names))
	}
	return nil
}

func (s *Shard) manifestsAmong(names []string) (manifests []string) {
	for _, name := range names {
		if _, ok := s.fileNumber(name, manifestSuffix); ok {
			manifests = append(manifests, name)
		}
	}
	return manifests
}

// takeCharge prepares for writing: it indexes the tails, and deletes those of the named files that nothing refers to.
func (s *Shard) takeCharge(ctx context.Context, names []string) {
	if len(s.manifests) > 1 || len(s.manifests) == 1 && s.opts.Log.Trimmable(s.needed) {
		// A crash cut the last checkpoint short. Its manifest may not be durable, so all of it is done again.
		s.checkpointed.Store(0)
		s.state.checkpointDue = s.state.offset
	}
	s.lastID.Store(s.state.lastID)
	for _, p := range s.state.parts.tails() {
		p.tail.ids, _ = indexed(keysOf(p.tail.builder.View()))
	}
	// A crash can bring back an orphan whose ID has since gone to a tail, so only segments count as owners.
	segments := s.state.parts.segments()
	for _, name := range names {
		if id, ok := s.fileNumber(name, segmentSuffix); ok && !loose(id) && segments.find(id) < 0 {
			s.remove(name)
		}
	}
	s.restoreIndexes(ctx, names)
}

func (s *Shard) readManifest(ctx context.Context, name string) (err error) {
	f, err := s.opts.Bucket.Open(ctx, name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if err := f.Fetch(0, int64(len(f.Bytes()))); err != nil {
		return err
	}
	if s.state, err = decodeManifest(f.Bytes()); err != nil {
		return err
	}
	if name != s.fileName(s.state.offset, manifestSuffix) {
		return fault.New(fault.Corrupt, "it is of entry %d, not as its name says", s.state.offset)
	}
	s.checkpointed.Store(s.state.offset)
	s.needed = s.state.replayFrom()
	return nil
}

// replay reads the log. Entries that the manifest covers only refill its tails; later ones are applied in full.
func (s *Shard) replay(ctx context.Context) error {
	st := &s.state
	covered, next := st.offset, st.replayFrom()
	missing := 0 // Rows of the manifest's tails.
	for _, p := range st.parts.tails() {
		missing += p.size.rows
	}
	err := s.opts.Log.Read(ctx, next, func(offset uint64, data []byte) error {
		next = offset + 1
		e, err := decodeLogged(data)
		if err == nil && offset > covered {
			err = st.apply(offset, e, len(data), s.limits)
		} else if err == nil {
			if i := st.parts.find(e.tail); i >= 0 && st.parts[i].tail != nil {
				st.parts[i].extend(e.rows)
				for _, t := range e.rows {
					missing -= t.Rows()
				}
			}
			st.countLogged(max(len(data), s.limits.entryBytes))
		}
		if err != nil {
			return fmt.Errorf("entry %d in the log of %s: %w", offset, s.opts.Prefix, err)
		}
		return nil
	})
	if err == nil && (next <= covered || missing != 0) {
		return fault.New(fault.Corrupt, "the log of %s lacks rows or entries that its manifest, of entry %d, counts on", s.opts.Prefix, covered)
	}
	return err
}

// openingAtOnce is how many segments are opened together, since each may take an object store several round trips.
const openingAtOnce = 16

// openParts opens segments of which the log gave the IDs and sizes. After an error some may be open.
func (s *Shard) openParts(ctx context.Context, segments parts) error {
	var group errgroup.Group
	group.SetLimit(openingAtOnce)
	for i := range segments {
		p := &segments[i]
		group.Go(func() error {
			opened, err := s.openExpected(ctx, p.ID)
			if err != nil {
				return err
			}
			if p.Table, p.file = opened.Table, opened.file; opened.size != p.size {
				return fault.New(fault.Corrupt, "segment %s has %d rows in %d bytes, but was written with %d in %d",
					p.file.name, opened.size.rows, opened.size.bytes, p.size.rows, p.size.bytes)
			}
			return nil
		})
	}
	return group.Wait()
}

// discard closes the files of segments that no snapshot has had.
func (ps parts) discard() {
	for _, p := range ps {
		if p.file != nil {
			p.file.discard()
		}
	}
}
