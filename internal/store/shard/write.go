package shard

import (
	"context"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// A request is one caller's write or delete, waiting for the writer.
type request struct {
	rows []*segment.Table // None for a delete.
	keys keys             // Of the rows, in order, or to delete.
	size amount

	done   chan struct{} // Closed once the rest is set.
	offset uint64
	err    error
}

// Write stores the rows of unsealed tables, each replacing any row with its _id; of rows that share one, the last wins.
// They become visible together, once durable, and before Write returns the offset of their entry. The tables are not
// kept.
//
// After an error nothing was written, unless it is [wal.ErrBroken]: then a restart may find all the rows, or none.
func (s *Shard) Write(ctx context.Context, rows ...*segment.Table) (offset uint64, err error) {
	r := &request{}
	for _, t := range rows {
		if t.Rows() > 0 {
			r.rows, r.size = append(r.rows, t), r.size.plus(amountOf(t))
		}
	}
	if err := s.checkSize(r.size); err != nil {
		return 0, err
	}
	r.keys = keysOf(r.rows...).copied() // The tail's index keeps them.
	return s.submit(ctx, r)
}

// Delete removes the rows with these ids, as one change with the guarantees of [Shard.Write]. Unknown ids are ignored.
func (s *Shard) Delete(ctx context.Context, ids []string) (offset uint64, err error) {
	return s.submit(ctx, &request{keys: hashed(ids), size: amount{rows: len(ids)}})
}

func (s *Shard) checkSize(size amount) error {
	if limit := s.limits.segment; !size.within(limit) {
		return fault.New(fault.TooLarge, "%d documents in %d bytes are too much for one write; the limits are %d and %d",
			size.rows, size.bytes, limit.rows, limit.bytes)
	}
	return nil
}

// submit queues a request and waits until some writer, perhaps this caller, has committed it. Requests that arrive
// during one sync thus share the next.
func (s *Shard) submit(ctx context.Context, r *request) (uint64, error) {
	r.done = make(chan struct{})
	if err := s.enqueue(ctx, r); err != nil {
		return 0, err
	}
	for {
		select {
		case <-r.done:
			return r.offset, r.err
		case s.writer <- struct{}{}:
			select {
			case <-r.done:
			default:
				s.commitGroup()
			}
			<-s.writer
		case <-ctx.Done():
			if s.withdraw(r) {
				return 0, ctx.Err()
			}
			<-r.done // A writer has it, and the caller must learn the outcome.
			return r.offset, r.err
		}
	}
}

// enqueue adds a request to the queue, first waiting for sealing to catch up if it is behind.
func (s *Shard) enqueue(ctx context.Context, r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.refusal != nil:
			return s.refusal
		case ctx.Err() != nil:
			return ctx.Err()
		case s.opts.Manual || len(r.rows) == 0 || len(parts(s.current.Load().Parts).frozen()) < s.limits.frozen:
			s.queue = append(s.queue, r)
			return nil
		case s.sealer.err != nil:
			return fault.New(fault.Unavailable, "the write was not stored, because earlier ones cannot be sealed: %v", s.sealer.err)
		case s.progress == nil:
			s.progress = make(chan struct{})
		}
		progress := s.progress
		s.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
}

// wake has waiting writers look again. The caller holds s.mu.
func (s *Shard) wake() {
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
}

// withdraw takes a request out of the queue, and reports whether it was still there.
func (s *Shard) withdraw(r *request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.queue, r)
	if i >= 0 {
		s.queue = slices.Delete(s.queue, i, i+1)
	}
	return i >= 0
}

// commitGroup commits the oldest requests, up to a tail's worth, as one entry. The caller is the writer.
func (s *Shard) commitGroup() {
	s.mu.Lock()
	var size amount
	n := 0
	for ; n < len(s.queue) && (n == 0 || size.plus(s.queue[n].size).within(s.limits.tail)); n++ {
		size = size.plus(s.queue[n].size)
	}
	group := slices.Clone(s.queue[:n])
	s.queue = slices.Delete(s.queue, 0, n)
	err := s.refusal
	s.mu.Unlock()

	if err == nil {
		err = fault.Guard(func() error { return s.commitRequests(group, size) })
	}
	for _, r := range group {
		if r.err = err; err == nil {
			r.offset = s.state.offset
		}
		close(r.done)
	}
}

func (s *Shard) commitRequests(group []*request, size amount) error {
	e := &entry{}
	var all keys
	var rowOf []int32 // For each of all, its place among the new rows, or -1 for a delete.
	var added int32
	for _, r := range group {
		e.rows = append(e.rows, r.rows...)
		all.ids, all.hashes = append(all.ids, r.keys.ids...), append(all.hashes, r.keys.hashes...)
		for range r.keys.ids {
			if len(r.rows) == 0 {
				rowOf = append(rowOf, -1)
			} else {
				rowOf, added = append(rowOf, added), added+1
			}
		}
	}
	_, superseded := indexed(all)

	if added > 0 {
		// A row that the group itself replaces or deletes is logged, and born dead. Cutting it out would cost a copy.
		var base uint32
		if open := s.state.parts.open(); open != nil && open.size.plus(size).within(s.limits.segment) {
			e.tail, base = open.ID, uint32(open.size.rows)
		} else {
			e.tail = s.lastID.Add(1)
		}
		var rows []uint32
		for _, i := range superseded {
			if rowOf[i] >= 0 {
				rows = append(rows, base+uint32(rowOf[i]))
			}
		}
		e.kill(e.tail, rows)
		e.fields = s.state.fields.missing(e.rows)
	}

	// An id has one live row at most, so one that is found is not looked for in older parts.
	wanted := all.without(superseded)
	for i := len(s.state.parts) - 1; i >= 0 && len(wanted.ids) > 0; i-- {
		p := &s.state.parts[i]
		rows, found := p.locate(wanted)
		e.kill(p.ID, rows)
		wanted = wanted.without(found)
	}
	if added == 0 && len(e.kills) == 0 {
		return nil
	}
	if err := s.commit(e); err != nil {
		return err
	}
	for _, r := range group {
		if len(r.rows) > 0 {
			s.state.parts[len(s.state.parts)-1].tail.ids.add(r.keys)
		}
	}
	return nil
}
