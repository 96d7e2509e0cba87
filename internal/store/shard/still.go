package shard

import (
	"context"
	"hash/crc32"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// A still is a shared shard as of one entry, which outlasts that entry's place in the log. It is a follower that never
// moves. Its segments stay where they are, and its having them open keeps them from being deleted.

// Still returns what [OpenStill] needs beside the segments: a manifest, the rows of the tails, and a checksum.
func (x *Export) Still() ([]byte, error) {
	if x.snap.Closed {
		return nil, errClosed
	}
	st := &state{parts: x.snap.Parts, offset: x.Offset, lastID: looseBit - 1, fields: x.snap.fields}
	dst := appendSized(nil, func(dst []byte) []byte { return append(dst, encodeManifest(st)...) })
	for _, p := range st.parts.tails() {
		dst = appendSized(dst, p.Table.Encode)
	}
	return le.AppendUint32(dst, crc32.Checksum(dst, castagnoli)), nil
}

// OpenStill opens what [Export.Still] returned. Its snapshots have the name, in [At].
func OpenStill(ctx context.Context, opts Options, files Keeper, name string, data []byte) (*Shard, error) {
	s := newShard(opts, defaultLimits, &sharing{Sharing: Sharing{Files: files}, stopped: make(chan struct{})})
	s.still = name
	return s.start(func() (err error) {
		if s.state, err = decodeStill(data); err != nil {
			return err
		}
		names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
		if err != nil {
			return err
		}
		if err := s.openParts(ctx, s.state.parts.segments()); err != nil {
			return err
		}
		s.state.following = true
		s.consider(s.offersAmong(names))
		return nil
	})
}

func decodeStill(data []byte) (state, error) {
	n := len(data) - crc32.Size
	if n < 0 || le.Uint32(data[n:]) != crc32.Checksum(data[:n], castagnoli) {
		return state{}, fault.New(fault.Corrupt, "a snapshot fails its checksum")
	}
	d := &decoder{rest: data[:n]}
	st, err := decodeManifest(d.sized())
	if err != nil {
		return state{}, err
	}
	tails := st.parts.tails()
	for i := range tails {
		rows, err := segment.Decode(d.sized())
		if err != nil {
			return state{}, err
		}
		d.require(rows.Rows() == tails[i].size.rows)
		tails[i].extend([]*segment.Table{rows})
	}
	return st, d.finish()
}
