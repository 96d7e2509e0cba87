package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/index"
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

// segmentOf returns the ID of the segment that a file is, or is an index of; otherwise zero.
func (s *Shard) segmentOf(name string) uint64 {
	number, _, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(name, s.opts.Prefix), segmentSuffix), "-")
	id, _ := strconv.ParseUint(number, 10, 64)
	return id
}

// fileNumber is the inverse of fileName.
func (s *Shard) fileNumber(name, suffix string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, s.opts.Prefix), suffix), 10, 64)
	return number, err == nil && name == s.fileName(number, suffix)
}

// A file is an open segment file, or that of one of its optional indexes.
type file struct {
	shard     *Shard
	name      string
	data      bucket.File
	closed    chan struct{}
	lease     memory.Lease // For what an index keeps on the heap.
	successor *file        // The same file opened anew, on which this one has a reference.
	rawSize   int64        // Of its rows before they were sealed.
	refs      atomic.Int64 // The snapshots that have it.
	obsolete  atomic.Bool  // The log has no more use for it.
	shunned   atomic.Bool  // A merge that read it met damage, so others leave it out.

	unasked []index.Definition
	sides   []side  // Guarded by the writer, once the segment is committed.
	offered []offer // On a follower, the indexes that the shard's writer has. Guarded likewise.
}

func (s *Shard) newFile(name string, data bucket.File) *file {
	if s.shared != nil {
		s.shared.Files.Use(name, 1)
	}
	return &file{shard: s, name: name, data: data, closed: make(chan struct{}), lease: s.opts.Memory.Lease()}
}

// discardSoon is discard for a query or the writer, which should not wait the milliseconds that a large file takes.
func (f *file) discardSoon() {
	if len(f.data.Bytes()) < 4<<20 {
		f.discard()
	} else {
		go f.discard()
	}
}

// discard closes a file that nobody can read any more, and deletes it if it is obsolete.
func (f *file) discard() {
	s := f.shard
	defer close(f.closed)
	f.lease.Release()
	if err := f.data.Close(); err != nil {
		s.opts.Logger.Warn("cannot close a segment", "file", f.name, "error", err)
	}
	if s.shared != nil {
		s.shared.Files.Use(f.name, -1)
	}
	if f.successor != nil && f.successor.refs.Add(-1) == 0 {
		f.successor.discard()
	}
	// After Close the name may be somebody else's.
	if f.obsolete.Load() && s.ctx.Err() == nil && s.remove(f.name) {
		s.forget(f)
	}
}

// remove deletes a file that nothing refers to, and reports success. If it fails, the next start tries again.
func (s *Shard) remove(name string) bool {
	err := s.deleteFile(context.Background(), name)
	if err != nil {
		s.opts.Logger.Warn("cannot delete an unused file", "file", name, "error", err)
	}
	return err == nil
}

func (s *Shard) deleteFile(ctx context.Context, name string) error {
	if s.shared == nil {
		return s.opts.Bucket.Delete(ctx, name)
	}
	s.shared.Files.Discard(name)
	return nil
}

// retire has files deleted when their last reader lets go.
func (s *Shard) retire(files []*file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		for _, f := range f.withIndexes() {
			f.obsolete.Store(true)
			s.retired = append(s.retired, f)
		}
	}
}

func (f *file) withIndexes() []*file {
	all := []*file{f}
	for _, x := range f.sides {
		if x.file != nil {
			all = append(all, x.file)
		}
	}
	return all
}

func (s *Shard) forget(f *file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = slices.DeleteFunc(s.retired, func(other *file) bool { return other == f })
}

// removeRetired returns once the files that are obsolete now have been deleted.
func (s *Shard) removeRetired(ctx context.Context) error {
	s.mu.Lock()
	files := slices.Clone(s.retired)
	s.mu.Unlock()
	for _, f := range files {
		select {
		case <-f.closed:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.deleteFile(ctx, f.name); err != nil {
			return err
		}
		s.forget(f)
	}
	return nil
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
	p := Part{ID: id, file: s.newFile(name, data)}
	err = fault.Guard(func() (err error) {
		if p.Table, err = segment.Open(name, data); err == nil {
			p.file.unasked = index.Unasked(p.Table)
		}
		return err
	})
	if err != nil {
		p.file.discard()
		return Part{}, err
	}
	p.size, p.file.rawSize = amountOf(p.Table), p.Table.RawSize()
	s.evictable(p.file)
	return p, nil
}

// buildBytesPerRow is about the scratch memory that encoding a segment takes.
const buildBytesPerRow = 96

// A busyWriter tells the scheduler that long work is going on for as long as it is written to.
type busyWriter struct{ io.Writer }

func (w busyWriter) Write(p []byte) (int, error) {
	if len(p) >= 16<<10 { // A tiny segment is no long work.
		cpu.Busy()
	}
	return w.Writer.Write(p)
}

// buildSegment makes a durable segment when one of slots is free. Reading it back checks what the disk was given, and
// spares the first queries the work. The caller must commit it or abandon it.
func (s *Shard) buildSegment(ctx context.Context, slots turn, inputs []segment.Input) (p Part, err error) {
	id := s.newSegmentID(ctx)
	name := s.fileName(id, segmentSuffix)
	err = slots.do(ctx, func() error {
		// A build cannot wait for memory, since it is what frees some. Its lease makes others wait or spill.
		lease, rows := s.opts.Memory.Lease(), 0
		defer lease.Release()
		for _, in := range inputs {
			rows += cmp.Or(len(in.Rows), in.Table.Rows())
		}
		lease.Force(int64(rows) * buildBytesPerRow)
		return s.opts.Bucket.Create(ctx, name, func(w io.Writer) error {
			return fault.Guard(func() error { return segment.Write(ctx, busyWriter{w}, inputs, s.Rules().Unindexed...) })
		})
	})
	if err == nil {
		s.foretell(ctx, id)
		p, err = s.openSegment(ctx, id)
	}
	if err != nil {
		s.remove(name)
		return Part{}, err
	}
	if err := p.Table.Verify(); err != nil {
		s.abandon(parts{p}, err)
		return Part{}, fault.New(fault.Internal, "a new segment does not read back: %v", err) // Its inputs are sound.
	}
	// Only a seal leaves its indexes to the background: its rows had none before, and writers may be waiting for it.
	if s.opts.Manual || slots == largeSlots {
		s.buildSides(ctx, &p)
	}
	return p, nil
}

// abandon closes segments that were not committed, and deletes them unless the log may name them after all.
func (s *Shard) abandon(built parts, why error) {
	for _, p := range built {
		for _, f := range p.file.withIndexes() {
			if f.refs.Load() == 0 {
				f.discard()
			}
			if !errors.Is(why, wal.ErrBroken) {
				s.remove(f.name)
			}
		}
	}
}

// addSegment builds a segment and has commit put it in the log.
func (s *Shard) addSegment(ctx context.Context, slots turn, inputs []segment.Input, commit func(Part) error) error {
	p, err := s.buildSegment(ctx, slots, inputs)
	if err == nil {
		if err = fault.Guard(func() error { return commit(p) }); err != nil {
			s.abandon(parts{p}, err)
		}
	}
	return err
}
