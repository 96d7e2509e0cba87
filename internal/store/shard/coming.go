package shard

import (
	"context"
	"time"
)

// Opening a segment takes an object store several round trips, during which a follower applies no entry and its queries
// wait. So the writer names each segment as soon as it is stored, and followers open it while the writer is checking and
// committing it.

// comingLife is how long a follower keeps such a segment for an entry that may never come.
const comingLife = 10 * time.Second

// foretell names a segment that has been stored to the followers, if this is their writer.
func (s *Shard) foretell(ctx context.Context, id uint64) {
	if s.shared == nil || s.refused() != nil {
		return
	}
	_ = s.writer.do(ctx, func() error { // It is only a hint.
		s.shared.feed(update{offset: s.state.offset, coming: id})
		return nil
	})
}

// expect begins to open a segment that the writer has foretold.
func (s *Shard) expect(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.Stopped(): // Close may be waiting already.
		return
	default:
	}
	taken := make(chan Part) // Whoever receives the segment takes it over.
	s.shared.coming.Store(id, taken)
	s.busy.Go(func() {
		defer s.shared.coming.Delete(id)
		defer close(taken)
		ctx, cancel := context.WithTimeout(s.ctx, comingLife)
		defer cancel()
		if p, err := s.openSegment(ctx, id); err == nil { // Otherwise the entry meets the error itself.
			select {
			case taken <- p:
			case <-ctx.Done():
				p.file.discard()
			}
		}
	})
}

// openExpected is openSegment for one that may have been opened ahead.
func (s *Shard) openExpected(ctx context.Context, id uint64) (Part, error) {
	if s.shared != nil {
		if taken, ok := s.shared.coming.Load(id); ok {
			select {
			case p, ok := <-taken.(chan Part):
				if ok {
					return p, nil
				}
			case <-ctx.Done():
			}
		}
	}
	return s.openSegment(ctx, id)
}
