package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/basalt-db/basalt/internal/fault"
)

// restore rebuilds the state. It deletes nothing unless all of it succeeds.
func (s *Shard) restore(ctx context.Context) error {
	names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, ok := s.fileNumber(name, manifestSuffix); ok {
			s.manifests = append(s.manifests, name)
		}
	}
	if len(s.manifests) > 0 {
		name := s.manifests[len(s.manifests)-1]
		if err := s.readManifest(ctx, name); err != nil {
			return fmt.Errorf("manifest %s: %w", name, err)
		}
	}
	if err := s.replay(ctx); err != nil {
		return err
	}
	if err := s.openParts(ctx); err != nil {
		return err
	}
	s.lastID.Store(s.state.lastID)
	// A crash can bring back an orphan whose ID has since gone to a tail, so only segments count as owners.
	segments := s.state.parts.segments()
	for _, name := range names {
		if id, ok := s.fileNumber(name, segmentSuffix); ok && segments.find(id) < 0 {
			s.remove(name)
		}
	}
	s.restoreIndexes(ctx, names)
	return nil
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
		e, err := decodeEntry(data)
		if err == nil && offset > covered {
			err = st.apply(offset, e, len(data), s.limits)
		} else if err == nil {
			if i := st.parts.find(e.tail); i >= 0 && st.parts[i].tail != nil {
				st.parts[i].extend(e.rows)
				for _, t := range e.rows {
					missing -= t.Rows()
				}
			}
			st.countLogged(len(data))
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

// openParts opens the segments that are left once the log is replayed, and indexes the tails.
func (s *Shard) openParts(ctx context.Context) error {
	for i := range s.state.parts {
		p := &s.state.parts[i]
		if p.tail != nil {
			p.Table = p.tail.builder.View()
			p.tail.ids, _ = indexed(keysOf(p.Table))
			continue
		}
		opened, err := s.openSegment(ctx, p.ID)
		if err != nil {
			return err
		}
		p.Table, p.file = opened.Table, opened.file
		if opened.size != p.size {
			return fault.New(fault.Corrupt, "segment %s has %d rows in %d bytes, but was written with %d in %d",
				p.file.name, opened.size.rows, opened.size.bytes, p.size.rows, p.size.bytes)
		}
	}
	return nil
}
