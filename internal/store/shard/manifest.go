package shard

import (
	"bytes"
	"context"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	manifestMagic   = "BSLTMAN\n"
	manifestVersion = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encodeManifest returns all of a state but the rows of its tails, which stay in the log.
func encodeManifest(st *state) []byte {
	dst := appendNumbers([]byte(manifestMagic), manifestVersion, st.offset, st.lastID, uint64(len(st.parts)))
	for _, p := range st.parts {
		var first uint64
		if p.tail != nil {
			first = p.tail.first
		}
		dst = appendNumbers(dst, p.ID, first, uint64(p.size.rows), uint64(p.size.bytes), uint64(p.diedAt))
		var hidden *dead.Set
		if p.Dead != p.gone {
			hidden = p.Dead
		}
		dst = appendBitmaps(appendBitmaps(dst, p.gone, p.size.rows), hidden, p.size.rows)
	}
	dst = appendMarks(appendFields(dst, st.fields), st.ledger.marks)
	return le.AppendUint32(dst, crc32.Checksum(dst, castagnoli))
}

func appendBitmaps(dst []byte, set *dead.Set, rows int) []byte {
	var pages []int
	for i := 0; i*vector.Size < rows; i++ {
		if set.Page(i) != nil {
			pages = append(pages, i)
		}
	}
	dst = appendNumbers(dst, uint64(len(pages)))
	for _, i := range pages {
		dst = appendNumbers(dst, uint64(i*vector.Size), vector.Size/64)
		for _, word := range set.Page(i) {
			dst = le.AppendUint64(dst, word)
		}
	}
	return dst
}

// decodeManifest returns a state whose segments are not open and whose tails are empty, though their sizes are set. It
// borrows nothing.
func decodeManifest(data []byte) (state, error) {
	n := len(data) - crc32.Size
	if n < len(manifestMagic) || !bytes.HasPrefix(data, []byte(manifestMagic)) || le.Uint32(data[n:]) != crc32.Checksum(data[:n], castagnoli) {
		return state{}, fault.New(fault.Corrupt, "it fails its checksum")
	}
	d := &decoder{rest: data[len(manifestMagic):n]}
	if err := checkVersion(d.number(), manifestVersion); err != nil {
		return state{}, err
	}
	st := state{offset: d.number(), lastID: d.number()}
	for n := d.count(); n > 0 && !d.failed; n-- {
		p := Part{ID: d.number()}
		d.require(p.ID <= st.lastID || loose(p.ID))
		if first := d.upTo(st.offset); first != 0 {
			p.tail = &tail{first: first, builder: segment.NewBuilder()}
		}
		p.size, p.diedAt = d.amount(), d.time()
		p.gone = p.gone.With(d.deadRows(p.size.rows))
		p.Dead = p.gone.With(d.deadRows(p.size.rows))
		d.require(p.ID != 0 && (p.tail != nil || st.parts.open() == nil))
		st.freeze()
		st.parts = append(st.parts, p)
	}
	st.fields = d.fields()
	st.ledger.record(d.marks(), 0, amount{math.MaxInt, math.MaxInt64})
	return st, d.finish()
}

// deadRows reads the bitmaps of a part that has so many rows.
func (d *decoder) deadRows(limit int) []uint32 {
	var rows []uint32
	for range d.count() {
		first := int(d.upTo(maxPartRows))
		for w := range d.count() {
			for word := d.word(); word != 0; word &= word - 1 {
				row := first + w*64 + bits.TrailingZeros64(word)
				if d.require(row < limit); d.failed {
					return nil
				}
				rows = append(rows, uint32(row))
			}
		}
	}
	return rows
}

// replayFrom returns the first entry that recovery needs, given a manifest of this state.
func (st *state) replayFrom() uint64 {
	if tails := st.parts.tails(); len(tails) > 0 {
		return tails[0].tail.first
	}
	return st.offset + 1
}

// stateOf returns what a manifest records of a snapshot.
func (s *Shard) stateOf(snap *Snapshot) *state {
	return &state{parts: snap.Parts, offset: snap.Offset, lastID: s.lastID.Load(), fields: snap.fields, ledger: ledger{marks: snap.marks}}
}

// checkpoint writes a manifest and then drops what that makes needless: the start of the log, and older manifests.
// Nothing is dropped on the strength of a manifest merely found in the bucket, which may not be durable.
func (s *Shard) checkpoint(ctx context.Context) error {
	return s.checkpointPast(ctx, s.current.Load().checkpointDue)
}

// checkpointPast writes a manifest unless one covers the offset already.
func (s *Shard) checkpointPast(ctx context.Context, offset uint64) error {
	snap := s.current.Load() // No table is read, so no reference is needed.
	if offset <= s.checkpointed.Load() {
		return nil
	}
	st := s.stateOf(snap)
	name := s.fileName(st.offset, manifestSuffix)
	if !slices.Contains(s.manifests, name) {
		s.manifests = append(s.manifests, name) // Even a failed Create may leave it.
	}
	err := s.opts.Bucket.Create(ctx, name, func(w io.Writer) error {
		_, err := w.Write(encodeManifest(st))
		return err
	})
	if err != nil {
		return err
	}
	if err := s.opts.Log.Trim(ctx, st.replayFrom()); err != nil {
		return err
	}
	for ; s.manifests[0] != name; s.manifests = s.manifests[1:] {
		if err := s.opts.Bucket.Delete(ctx, s.manifests[0]); err != nil {
			return err
		}
	}
	if err := s.discardStrays(ctx, st); err != nil {
		return err
	}
	s.checkpointed.Store(st.offset)
	return nil
}
