package shard

import (
	"context"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// A request is one caller's change, waiting for the writer.
type request struct {
	batch *Batch
	keys  keys // Of each change.
	size  amount
	tx    *Txn         // That it commits, if any.
	alone func() error // If set, what the writer does in place of a batch.

	done   chan struct{} // Closed once the rest is set.
	result Result
	err    error
}

// Apply makes the changes of a batch, and returns once they are durable and visible. It keeps nothing of the pieces.
//
// After an error nothing was written, unless it is [wal.ErrBroken]: then a restart may find all the changes, or none.
func (s *Shard) Apply(ctx context.Context, b Batch) (Result, error) { return s.apply(ctx, &b, nil) }

// Write is [Shard.Apply] for the rows of unsealed tables, all or none.
func (s *Shard) Write(ctx context.Context, rows ...*segment.Table) (offset uint64, err error) {
	b := Batch{Atomic: true}
	for _, t := range rows {
		b.Pieces = append(b.Pieces, Piece{Rows: t})
	}
	result, err := s.Apply(ctx, b)
	return result.Offset, err
}

// Delete is [Shard.Apply] for deletes. Unknown ids are ignored.
func (s *Shard) Delete(ctx context.Context, ids []string) (offset uint64, err error) {
	result, err := s.Apply(ctx, deletion(ids))
	return result.Offset, err
}

func deletion(ids []string) Batch {
	changes := make([]Change, len(ids))
	for i, id := range ids {
		changes[i] = Change{Op: Delete, ID: id}
	}
	return Batch{Pieces: []Piece{{Changes: changes}}}
}

func newRequest(b *Batch, tx *Txn) *request {
	r := &request{batch: b, tx: tx, done: make(chan struct{})}
	for _, p := range b.Pieces {
		r.size = r.size.plus(p.measure())
	}
	r.keys = keysOfPieces(b.Pieces, r.size.rows)
	return r
}

func (s *Shard) apply(ctx context.Context, b *Batch, tx *Txn) (Result, error) {
	r := newRequest(b, tx)
	if err := s.checkSize(r.size); err != nil {
		return Result{}, err
	}
	return s.submit(ctx, r)
}

// alone has the writer run fn, in its place among the writes.
func (s *Shard) alone(ctx context.Context, tx *Txn, fn func() error) (offset uint64, err error) {
	result, err := s.submit(ctx, &request{tx: tx, alone: fn, done: make(chan struct{})})
	return result.Offset, err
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
func (s *Shard) submit(ctx context.Context, r *request) (Result, error) {
	if err := s.enqueue(ctx, r); err != nil {
		return Result{}, err
	}
	for {
		select {
		case <-r.done:
			return r.result, r.err
		case s.writer <- struct{}{}:
			select {
			case <-r.done:
			default:
				s.commitGroup()
			}
			<-s.writer
		case <-ctx.Done():
			if s.withdraw(r) {
				return Result{}, ctx.Err()
			}
			<-r.done // A writer has it, and the caller must learn the outcome.
			return r.result, r.err
		}
	}
}

// enqueue adds a request to the queue. It first waits, for a time, until nothing holds it back.
func (s *Shard) enqueue(ctx context.Context, r *request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var patience <-chan time.Time
	for {
		obstacle := s.obstacle(r)
		switch {
		case s.refusal != nil:
			return s.refusal
		case ctx.Err() != nil:
			return ctx.Err()
		case obstacle == "":
			s.queue = append(s.queue, r)
			return nil
		case obstacle == sealsBehind && s.sealer.err != nil:
			return fault.New(fault.Unavailable, "the write was not stored, because earlier ones cannot be sealed: %v", s.sealer.err)
		case s.progress == nil:
			s.progress = make(chan struct{})
		}
		if patience == nil && r.alone == nil && r.tx == nil && !r.batch.resumes { // Loads and statements have too much to lose.
			patience = time.After(s.limits.patience)
		}
		progress, late := s.progress, false
		s.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		case <-patience:
			late = true
		}
		if s.mu.Lock(); late {
			return &fault.Error{Kind: fault.Throttled, RetryAfter: time.Second, Message: "the write was not stored, because " + obstacle}
		}
	}
}

const sealsBehind = "writes are arriving faster than they can be indexed"

// obstacle says what holds a request back, if anything. The caller holds s.mu.
func (s *Shard) obstacle(r *request) string {
	ps := parts(s.current.Load().Parts)
	switch {
	case s.owner != nil && s.owner != r.tx && (!s.owner.pausing || !r.finishes()):
		return "a long transaction has the collection to itself"
	case s.opts.Manual || r.alone != nil || r.batch.onlyDeletes():
		return ""
	case len(ps.frozen()) >= s.limits.frozen, len(ps.frozen()) > 0 && s.opts.Memory.Used() > s.opts.Memory.Limit():
		return sealsBehind
	case s.merger.running && s.merger.err == nil && len(ps.segments().small(s.limits.segment)) >= s.limits.small:
		return "writes are arriving faster than they can be merged"
	}
	return ""
}

// finishes reports whether a request only serves to finish a write that is committed.
func (r *request) finishes() bool {
	return r.tx != nil && r.tx.owed || r.batch != nil && (r.batch.owed || r.batch.void)
}

func (b *Batch) onlyDeletes() bool {
	return !slices.ContainsFunc(b.Pieces, func(p Piece) bool {
		return p.Rows != nil || slices.ContainsFunc(p.Changes, func(c Change) bool { return c.Op != Delete })
	})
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

// solitary reports whether a request needs an entry of its own.
func (r *request) solitary() bool { return r.alone != nil || r.tx != nil || r.batch.truncate }

// nextGroup takes the oldest requests that can share an entry, up to a tail's worth. The caller holds s.mu.
func (s *Shard) nextGroup() []*request {
	var size amount
	var seen map[string]bool
	n := 0
	for ; n < len(s.queue); n++ {
		r := s.queue[n]
		if size = size.plus(r.size); n > 0 && (s.queue[0].solitary() || r.solitary() || !size.within(s.limits.tail) || seen[r.batch.Receipt.Key] || seen[r.batch.once]) {
			break
		}
		if r.batch != nil && (r.batch.Receipt.Key != "" || r.batch.once != "") {
			if seen == nil {
				seen = map[string]bool{}
			}
			seen[r.batch.Receipt.Key], seen[r.batch.once] = true, true
			delete(seen, "")
		}
	}
	group := slices.Clone(s.queue[:n])
	s.queue = slices.Delete(s.queue, 0, n)
	return group
}

// commitGroup commits the next group of requests. The caller is the writer.
func (s *Shard) commitGroup() {
	s.mu.Lock()
	group, err := s.nextGroup(), s.refusal
	s.mu.Unlock()
	if err == nil && len(group) > 0 {
		err = fault.Guard(func() error {
			if group[0].alone != nil {
				return group[0].alone()
			}
			return s.commitBatches(group)
		})
	}
	for _, r := range group {
		switch {
		case r.result.Replayed, r.result.repeated:
		case err != nil:
			r.result, r.err = Result{}, err
			r.tx.fail()
		case r.err == nil:
			r.result.Offset, r.result.voided = s.state.offset, r.batch != nil && r.batch.void
		}
		close(r.done)
	}
}

func (s *Shard) commitBatches(group []*request) error {
	var fresh []*request
	var all keys
	var pieces []Piece
	for _, r := range group {
		if result, answered, err := s.answer(r.batch); answered {
			r.result, r.err = result, err
		} else if r.err = r.tx.validate(r.keys.hashes); r.err == nil {
			all.ids, all.hashes = append(all.ids, r.keys.ids...), append(all.hashes, r.keys.hashes...)
			fresh, pieces = append(fresh, r), append(pieces, r.batch.Pieces...)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	e, resolver := &entry{clear: fresh[0].batch.truncate}, s.newResolver(s.rules, all)
	if !e.clear {
		resolver.lookIn(s.state.parts)
	}
	for _, r := range fresh {
		if r.result, r.err = resolver.run(r.batch, r.size.rows); r.err != nil && r.batch.owed {
			for i := range r.size.rows {
				r.result.Skips = append(r.result.Skips, Skip{i, r.err})
			}
			r.err = nil
		}
		if r.err == nil {
			if err := r.tx.settle(r.result); err != nil { // A transaction is alone in its group.
				return err
			}
			if r.batch.marker != nil {
				r.batch.Mark = r.batch.marker(r.result.Skips)
			}
			e.note(r.batch.Mark, r.result)
		} else {
			e.clear = false
		}
	}
	resolver.ended(e)
	tables, added, tombstones := resolver.begun(pieces)
	if e.rows = tables; len(tables) > 0 {
		var size amount
		for _, t := range tables {
			size = size.plus(amountOf(t))
		}
		if err := s.checkSize(size); err != nil {
			return err
		}
		if open := s.state.parts.open(); open != nil && !e.clear && open.size.plus(size).within(s.limits.segment) {
			e.tail = open.ID
			for i := range tombstones {
				tombstones[i] += uint32(open.size.rows)
			}
		} else {
			e.tail = s.lastID.Add(1)
		}
		e.bury(e.tail, tombstones)
		e.fields = s.state.fields.missing(tables)
	}
	if e.empty() {
		return nil
	}
	if err := s.commit(e); err != nil {
		return err
	}
	if len(tables) > 0 {
		s.state.parts[len(s.state.parts)-1].tail.ids.add(added.copied())
	}
	s.witness(all.hashes, e.clear)
	return nil
}

var errOusted = fault.New(fault.Conflict, "the same load or source has been started again on another node")

func (b *Batch) admitted() error {
	if b.admit == nil || b.void {
		return nil
	}
	return b.admit()
}

// answer returns the outcome of a batch that is not to be applied. The caller is the writer.
func (s *Shard) answer(b *Batch) (result Result, answered bool, err error) {
	if r := s.state.ledger.byKey[b.once]; r != nil {
		return Result{Offset: r.offset, Applied: r.applied, Skips: r.skips, repeated: true, voided: r.void}, true, nil
	} else if err := b.admitted(); err != nil {
		return result, true, err
	} else if err := s.checkBans(b.built); err != nil && !b.owed {
		return result, true, err
	} else if r := s.known(b.claim.Key); r != nil && r.Note != b.claim.Note {
		return result, true, errOusted
	} else if r := s.known(b.Receipt.Key); r != nil && !b.resumes {
		result, err = r.replay(b.Receipt)
		return result, true, err
	}
	return result, false, nil
}

// known returns the receipt with a key, or nil. The caller is the writer.
func (s *Shard) known(key string) *receipt {
	if r := s.state.ledger.byKey[key]; r != nil && !r.expired(s.now()) {
		return r
	}
	return nil
}
