package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/wal"
)

var errWriterLost = fault.New(fault.Unavailable, "the write was not stored, because a shard's writer changed meanwhile")

// A spread is a write on its way to shards whose writers may be several, and on other nodes.
//
// It commits in one shard, the lead, whose log entry also has an intent: the shares of the other shards. From then on
// any node can finish the write, and each shard takes its share once. If the outcome must be known before the commit,
// every shard first works out its share and holds other writes back. Shards are always taken in order.
type spread struct {
	*Collection
	ctx    context.Context
	cancel context.CancelFunc
	detach func() bool     // Makes ctx outlast the caller's.
	loose  context.Context // The same, for building segments,
	done   func()          // which are on their way until this is called.
	tx     *Txn            // Has the settings and the mark.
	lease  memory.Lease

	legs    []leg
	changes int    // So far.
	size    amount // Of the pieces that the legs keep.
	reads   bool   // What it writes depends on what the writers keep still for it.
	spilled bool   // The writers have pieces that the legs have let go of.
	decided bool   // It may have been committed.
}

// A leg is what one shard has to do with a spread.
type leg struct {
	share
	used    bool
	order   places // Of every change that its writer gets as a piece.
	link    Link   // To its writer's transaction, if it has one,
	sent    int    // which has so many of the pieces,
	started bool   // and the segments.
	outcome Result
}

func (c *Collection) newSpread(ctx context.Context) *spread {
	w := &spread{Collection: c, legs: make([]leg, len(c.members)), lease: c.first().opts.Memory.Lease()}
	w.tx = &Txn{spread: w}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.loose, w.done = c.loosely(w.ctx)
	if w.detach = context.AfterFunc(ctx, w.cancel); ctx.Err() != nil {
		w.cancel()
	}
	return w
}

// run commits what fn adds. ctx is the one that the spread was made with.
func (w *spread) run(ctx context.Context, fn func(*Txn) error) (result Result, err error) {
	err = fault.Guard(func() (err error) {
		if err := fn(w.tx); err != nil {
			return err
		}
		return w.persist(ctx, func() (repeatable bool, err error) {
			result, err = w.commit()
			return errors.Is(err, errWriterLost) && !w.reads && !w.spilled, err
		})
	})
	w.hangUp()
	w.detach()
	w.cancel()
	w.done()
	w.lease.Release()
	for i := 0; i < len(w.legs) && !w.decided; i++ {
		s := w.members[i].Local()
		for _, l := range w.legs[i].segments {
			for _, name := range append(l.indexes, s.fileName(l.id, segmentSuffix)) {
				s.remove(name)
			}
		}
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = ctx.Err()
	}
	return result, err
}

// hangUp ends the writers' transactions, which undoes those that have not committed.
func (w *spread) hangUp() {
	for i := range w.legs {
		w.legs[i].hangUp()
	}
}

func (l *leg) hangUp() {
	if l.link != nil {
		l.link.Close()
	}
	l.link, l.sent, l.started = nil, 0, false
}

func (w *spread) begun() bool { return w.legs[0].link != nil }

// begin begins a transaction on every shard.
func (w *spread) begin(o op) error {
	return w.persist(w.ctx, func() (_ bool, err error) {
		for i := 0; i < len(w.legs) && err == nil; i++ {
			_, err = w.ask(i, new(share).request(o))
		}
		if err != nil {
			w.hangUp()
		}
		return true, err
	})
}

// ask sends a request to a shard's transaction.
func (w *spread) ask(shard int, request []byte) (reply, error) {
	l := &w.legs[shard]
	if l.link == nil {
		link, err := w.call(w.ctx, shard)
		if err != nil {
			return reply{}, err
		}
		l.link = link
	}
	return exchange(l.link, request)
}

// unsent returns what a shard's transaction has not had yet.
func (w *spread) unsent(shard int) *share {
	l := &w.legs[shard]
	h := l.share
	h.Atomic, h.truncate, h.resumes, h.claimant = w.tx.Atomic, w.tx.truncate, w.tx.resumes, cmp.Or(w.tx.Source, w.claimant)
	if h.Pieces = h.Pieces[l.sent:]; l.started {
		h.segments = nil
	}
	l.sent, l.started = len(l.Pieces), true
	return &h
}

// add is [Txn.Add].
func (w *spread) add(p Piece) error {
	size, s := p.measure(), w.first()
	if err := s.checkSize(size); err != nil {
		return err
	}
	if w.size.rows > 0 && !w.size.plus(size).within(s.limits.stage) {
		if err := w.spill(); err != nil {
			return err
		}
	}
	if err := w.route(p); err != nil {
		return err
	}
	w.size = w.size.plus(size)
	w.lease.Force(w.size.bytes * bytesPerStaged)
	return w.ctx.Err()
}

// route gives each change to its shard's leg.
func (w *spread) route(p Piece) error {
	first := uint32(w.changes)
	w.changes += p.Len()
	if len(w.legs) == 1 {
		for i := range uint32(p.Len()) {
			w.legs[0].order = append(w.legs[0].order, first+i)
		}
		w.legs[0].keep(p)
		return nil
	}
	if p.Rows == nil {
		return w.routeChanges(p.Changes, first)
	}
	rows := make([][]uint32, len(w.legs))
	for row, id := range p.IDs(nil) {
		i := w.shardOf(id)
		rows[i], w.legs[i].order = append(rows[i], uint32(row)), append(w.legs[i].order, first+uint32(row))
	}
	for i, rows := range rows {
		if len(rows) > 0 {
			b := segment.NewBuilder()
			b.Append(p.Rows, rows)
			w.legs[i].keep(Piece{Rows: b.View()})
		}
	}
	return nil
}

func (l *leg) keep(p Piece) {
	if p.Len() > 0 {
		l.Pieces, l.used = append(l.Pieces, p), true
	}
}

func (w *spread) routeChanges(changes []Change, first uint32) error {
	gathered := make([][]Change, len(w.legs))
	give := func(shard int, c Change, place uint32) {
		gathered[shard], w.legs[shard].order = append(gathered[shard], c), append(w.legs[shard].order, place)
	}
	flush := func() {
		for i := range gathered {
			w.legs[i].keep(Piece{Changes: gathered[i]})
		}
		clear(gathered)
	}
	var carried []Change
	for n, c := range changes {
		shard := w.shardOf(c.ID)
		if c.Moved && n > 0 && w.shardOf(changes[n-1].ID) != shard {
			// The document is on another shard. Here it is stored and deleted at once, so that the merge finds it.
			for _, old := range carried {
				give(shard, old, noPlace)
				give(shard, Change{Op: Delete, ID: old.ID}, noPlace)
			}
			c.Moved = len(carried) > 0
		}
		if n+1 < len(changes) && changes[n+1].Moved && w.shardOf(changes[n+1].ID) != shard {
			flush()
			var err error
			if carried, err = w.peek(shard, c.ID); err != nil {
				return err
			}
		}
		give(shard, c, first+uint32(n))
	}
	flush()
	return nil
}

// peek returns the change that stores what an id stands for by now, if anything.
func (w *spread) peek(shard int, id string) ([]Change, error) {
	if !w.begun() {
		if err := w.begin(opOwn); err != nil {
			return nil, err
		}
	}
	if w.reads = true; len(w.legs[shard].order) > mostPeeked {
		if err := w.spill(); err != nil {
			return nil, err
		}
	}
	h := w.unsent(shard)
	h.ended = []string{id}
	r, err := w.ask(shard, h.request(opPeek))
	if err != nil {
		return nil, err
	}
	return r.Pieces[0].Changes, nil
}

// all reports whether the rules are plain, and every piece that the legs keep passes a test.
func (w *spread) all(test func(Piece) bool) bool {
	return w.Rules().plain() && !slices.ContainsFunc(w.legs, func(l leg) bool {
		return slices.ContainsFunc(l.Pieces, func(p Piece) bool { return !test(p) })
	})
}

func (p Piece) blind() bool { return !p.reads() }

func (p Piece) onlyRows() bool { return p.Rows != nil }

// spill frees the pieces. Plain rows become segments here; whatever needs the stored documents goes to the writers.
func (w *spread) spill() error {
	if err := w.checkAge(); err != nil {
		return err
	}
	w.size = amount{}
	if !w.begun() && w.all(Piece.onlyRows) {
		return w.build()
	}
	if !w.begun() {
		if err := w.begin(opOwn); err != nil {
			return err
		}
	}
	w.spilled = true
	for i := range w.legs {
		l := &w.legs[i]
		if err := tell(l.link, w.unsent(i).request(opAdd)); err != nil {
			return err
		}
		l.Pieces, l.sent = nil, 0
	}
	return nil
}

// checkAge fails if some of the segments are so old that a sweep would take them without a ban.
func (w *spread) checkAge() error {
	for i := range w.legs {
		for _, l := range w.legs[i].segments {
			if w.first().opts.Now().Sub(builtAt(l.id)) > looseLife {
				return errTooSlow
			}
		}
	}
	return nil
}

// build turns the legs' pieces, which are all rows, into loose segments.
func (w *spread) build() error {
	return w.eachLeg(func(shard int, l *leg) error {
		s := w.members[shard].Local()
		for l.order = nil; len(l.Pieces) > 0; {
			var tables []*segment.Table
			var size amount
			for ; len(l.Pieces) > 0 && (tables == nil || size.plus(l.Pieces[0].measure()).within(s.limits.segment)); l.Pieces = l.Pieces[1:] {
				tables, size = append(tables, l.Pieces[0].Rows), size.plus(l.Pieces[0].measure())
			}
			_, superseded := indexed(keysOf(tables...))
			slices.Sort(superseded)
			err := s.addSorted(w.loose, largeSlots, distinctInputs(tables, superseded), func(built Part, _ []uint32) error {
				l.segments = append(l.segments, looseOf(built))
				s.letGo(built)
				return nil
			})
			if err != nil {
				return err
			}
		}
		l.Pieces = nil
		return nil
	})
}

// letGo closes a segment that was not committed here, and leaves its files.
func (s *Shard) letGo(built Part) { s.abandon(parts{built}, wal.ErrBroken) }

// eachLeg calls fn for all the legs that are used, at once.
func (w *spread) eachLeg(fn func(shard int, l *leg) error) error {
	var group errgroup.Group
	for i := range w.legs {
		if w.legs[i].used {
			group.Go(func() error { return fault.Guard(func() error { return fn(i, &w.legs[i]) }) })
		}
	}
	return group.Wait()
}
