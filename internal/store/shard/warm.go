package shard

import (
	"context"
	"slices"
	"sync/atomic"
)

// mostWarmed bounds what a process reads ahead of need when it has no memory budget.
const mostWarmed = 4 << 30

var (
	warmSlot = newTurn(1)
	warmed   atomic.Int64 // By all shards.
)

// warm verifies the segments found at the start, newest first, so that the first queries need not. It stops once the
// process has read about as much as its memory can keep.
func (s *Shard) warm(ctx context.Context) error {
	limit := int64(mostWarmed)
	if s.opts.Memory != nil {
		limit = s.opts.Memory.Limit()
	}
	return warmSlot.do(ctx, func() error {
		snap := s.acquire()
		defer snap.Release()
		for _, p := range slices.Backward(parts(snap.Parts).segments()) {
			if p.file.cached() {
				continue
			}
			if ctx.Err() != nil || warmed.Add(p.size.bytes) > limit {
				break
			}
			if err := p.Table.Verify(); err != nil {
				s.opts.Logger.Error("a segment is damaged", "error", err)
			}
		}
		return nil
	})
}
