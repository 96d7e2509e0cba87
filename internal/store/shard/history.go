package shard

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// mostRemembered bounds a history by the parts that its snapshots list, which is what most of them cost.
const mostRemembered = 1 << 17

// A history keeps snapshots for a while after they are replaced, so that a leaf can answer at the offset that an
// aggregator chose.
type history struct {
	mu    sync.Mutex
	past  []remembered // By offset.
	parts int
	timer *time.Timer // Set while there are any.
}

type remembered struct {
	snap  *Snapshot
	until time.Time
}

// advance is publish for a state that may be of a later offset. The caller is the writer.
func (s *Shard) advance() {
	if x := s.shared; x != nil && x.History > 0 && s.Offset() < s.state.offset {
		x.history.add(s.acquire(), x.History)
	}
	s.publish()
}

// add takes over the caller's use of a snapshot.
func (h *history) add(snap *Snapshot, life time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.past, h.parts = append(h.past, remembered{snap, time.Now().Add(life)}), h.parts+len(snap.Parts)+1
	for h.parts > mostRemembered && len(h.past) > 1 {
		h.drop()
	}
	if h.timer == nil {
		h.timer = time.AfterFunc(life, func() { h.expire(life / 8) })
	}
}

func (h *history) expire(again time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for now := time.Now(); len(h.past) > 0 && !now.Before(h.past[0].until); {
		h.drop()
	}
	if len(h.past) == 0 {
		h.timer, h.past = nil, nil
	} else {
		h.timer.Reset(again)
	}
}

// drop forgets the oldest snapshot. The caller holds h.mu.
func (h *history) drop() {
	snap := h.past[0].snap
	h.past[0], h.past, h.parts = remembered{}, h.past[1:], h.parts-len(snap.Parts)-1
	snap.Release()
}

func (h *history) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.past) > 0 {
		h.drop()
	}
	if h.timer != nil {
		h.timer.Stop()
	}
}

func (h *history) find(offset uint64) *Snapshot {
	h.mu.Lock()
	defer h.mu.Unlock()
	i, found := slices.BinarySearchFunc(h.past, offset, func(r remembered, offset uint64) int { return cmp.Compare(r.snap.Offset, offset) })
	if !found {
		return nil
	}
	h.past[i].snap.refs.Add(1)
	return h.past[i].snap
}

// SnapshotAt returns a shared shard as of exactly one offset, or nil if that is yet to come, or too long ago. The rows
// that have expired since are still there: see [Snapshot.Expiring].
func (s *Shard) SnapshotAt(offset uint64) *Snapshot {
	snap := s.acquire()
	if snap.Offset != offset || snap.Closed {
		snap.Release()
		if snap = s.shared.history.find(offset); snap == nil {
			return nil
		}
	}
	return snap
}
