package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/wal"
)

const (
	segmentSuffix  = ".segment"
	manifestSuffix = ".manifest"
)

// fileName names a segment by its ID, or a manifest by its offset, so that names sort as the numbers do.
func (s *Shard) fileName(number uint64, suffix string) string {
	return fmt.Sprintf("%s%020d%s", s.opts.Prefix, number, suffix)
}

// fileNumber is the inverse of fileName.
func (s *Shard) fileNumber(name, suffix string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, s.opts.Prefix), suffix), 10, 64)
	return number, err == nil && name == s.fileName(number, suffix)
}

// A file is an open segment file.
type file struct {
	shard    *Shard
	name     string
	data     bucket.File
	rawSize  int64        // Of its rows before they were sealed.
	refs     atomic.Int64 // The snapshots that have it.
	obsolete atomic.Bool  // The log has no more use for it.
	shunned  atomic.Bool  // A merge that read it met damage, so others leave it out.
}

// discard closes a file that nobody can read any more, and deletes it if it is obsolete.
func (f *file) discard() {
	s := f.shard
	if err := f.data.Close(); err != nil {
		s.opts.Logger.Warn("cannot close a segment", "file", f.name, "error", err)
	}
	// After Close the name may be somebody else's.
	if f.obsolete.Load() && s.ctx.Err() == nil {
		s.remove(f.name)
	}
}

// remove deletes a file that nothing refers to. If that fails, the next start tries again.
func (s *Shard) remove(name string) {
	if err := s.opts.Bucket.Delete(context.Background(), name); err != nil {
		s.opts.Logger.Warn("cannot delete an unused file", "file", name, "error", err)
	}
}

// openSegment returns the segment with this ID, with no rows dead.
func (s *Shard) openSegment(ctx context.Context, id uint64) (Part, error) {
	name := s.fileName(id, segmentSuffix)
	data, err := s.opts.Bucket.Open(ctx, name)
	if fault.KindOf(err) == fault.NotFound {
		return Part{}, fault.New(fault.Corrupt, "a segment is missing: %v", err)
	} else if err != nil {
		return Part{}, err
	}
	p := Part{ID: id, file: &file{shard: s, name: name, data: data}}
	err = fault.Guard(func() (err error) {
		p.Table, err = segment.Open(name, data)
		return err
	})
	if err != nil {
		p.file.discard()
		return Part{}, err
	}
	p.size, p.file.rawSize = amountOf(p.Table), p.Table.RawSize()
	return p, nil
}

// addSegment builds a segment when one of slots is free, makes it durable, and has commit put it in the log. If either
// fails the file is deleted, unless the log may name it after all.
func (s *Shard) addSegment(ctx context.Context, slots turn, inputs []segment.Input, commit func(Part) error) error {
	id := s.lastID.Add(1)
	name := s.fileName(id, segmentSuffix)
	err := slots.do(ctx, func() error {
		return s.opts.Bucket.Create(ctx, name, func(w io.Writer) error {
			return fault.Guard(func() error { return segment.Write(ctx, w, inputs) })
		})
	})
	var p Part
	if err == nil {
		p, err = s.openSegment(ctx, id)
	}
	if err == nil {
		if err = fault.Guard(func() error { return commit(p) }); err != nil && p.file.refs.Load() == 0 {
			p.file.discard()
		}
	}
	if err != nil && !errors.Is(err, wal.ErrBroken) {
		s.remove(name)
	}
	return err
}
