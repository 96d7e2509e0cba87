package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// IsSegment reports whether a file of a shard is a segment.
func IsSegment(name string) bool { return strings.HasSuffix(name, segmentSuffix) }

// An Export is a shard as of one entry, as files that need no log. A shard that is opened on them, and on an empty log
// that starts after Offset, has the same documents, tombstones, positions and receipts.
type Export struct {
	Offset    uint64
	Documents int64

	shard *Shard
	snap  *Snapshot
}

// Export begins an export, which the caller must release. Writes go on meanwhile.
func (s *Shard) Export() *Export {
	snap := s.acquire()
	return &Export{Offset: snap.Offset, Documents: snap.Documents(), shard: s, snap: snap}
}

// longestPause bounds the time for which an export holds writes back.
const longestPause = 2 * time.Second

// Export begins an export of each shard, which the caller must release. They are of one moment, at which no write was
// in only some of its shards. If writes leave no such moment, it holds new ones back to make one.
func (c *Collection) Export(ctx context.Context) (all []*Export, err error) {
	for {
		if all, err = c.exportIfStill(ctx); all != nil || err != nil {
			return all, err
		}
		brief, cancel := context.WithTimeout(ctx, longestPause)
		w := c.newSpread(brief)
		_, _ = w.run(brief, func(*Txn) error { // A shard that cannot be held may be still anyway.
			if w.begin(opPause) == nil {
				all, err = c.exportIfStill(ctx)
			}
			return nil
		})
		if cancel(); all != nil || err != nil {
			return all, err
		}
	}
}

// exportIfStill returns nil unless the shards, which it looks at one by one, have not moved when it looks again.
func (c *Collection) exportIfStill(ctx context.Context) ([]*Export, error) {
	if err := cmp.Or(ctx.Err(), c.CatchUp(ctx)); err != nil {
		return nil, err
	}
	all := make([]*Export, len(c.members))
	for i, m := range c.members {
		all[i] = m.Local().Export()
	}
	if len(all) == 1 {
		return all, nil
	}
	still := len(c.unfinished()) == 0
	err := c.heads(ctx)
	for i, m := range c.members {
		still = still && m.Local().Offset() == all[i].Offset
	}
	if still && err == nil {
		return all, nil
	}
	for _, x := range all {
		x.Release()
	}
	return nil, err
}

// Release lets go of the shard's files.
func (x *Export) Release() { x.snap.Release() }

// Files calls visit with each file's name in the bucket and its bytes, which are valid during the call.
func (x *Export) Files(ctx context.Context, visit func(name string, file segment.File) error) error {
	s := x.shard
	if x.snap.Closed {
		return errClosed
	} else if x.Offset == 0 {
		return nil
	}
	st := s.stateOf(x.snap)
	st.parts, st.lastID = slices.Clone(st.parts), 0
	for i := range st.parts {
		p := &st.parts[i]
		if !loose(p.ID) {
			st.lastID = max(st.lastID, p.ID)
		}
		var data segment.File
		if p.tail == nil {
			data = p.file.data
		} else {
			// A segment has each id once, so a tail's dead rows are left out and its tombstones move up.
			var built bytes.Buffer
			in := p.input()
			if p.live() == 0 {
				p.ID = 0
				continue
			} else if err := segment.Write(ctx, &built, []segment.Input{in}); err != nil {
				return err
			}
			tombstones := renumber(nil, p.Dead.Since(p.gone), in, 0)
			*p = Part{ID: p.ID, size: amount{p.live(), int64(built.Len())}}
			p.Dead, data = p.Dead.With(tombstones), bucket.InMemory(built.Bytes())
		}
		if err := visit(s.fileName(p.ID, segmentSuffix), data); err != nil {
			return err
		}
	}
	st.parts = slices.DeleteFunc(st.parts, func(p Part) bool { return p.ID == 0 })
	return visit(s.fileName(x.Offset, manifestSuffix), bucket.InMemory(encodeManifest(st)))
}

// Verify reads every page of every segment and index again, and returns an error for each file that is damaged. Opening the
// shard has checked its manifest and its log.
func (s *Shard) Verify(ctx context.Context) (files int, size int64, err error) {
	snap := s.acquire()
	defer snap.Release()
	var errs []error
	for _, p := range parts(snap.Parts).segments() {
		t, err := segment.Open(p.file.name, p.file.data)
		if err == nil {
			err = t.Verify()
		}
		files, size, errs = files+1, size+p.size.bytes, append(errs, err, p.verifyIndexes())
		if ctx.Err() != nil {
			return files, size, ctx.Err()
		}
	}
	return files, size, errors.Join(errs...)
}
