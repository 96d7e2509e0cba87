package shard

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
)

// lead chooses the shard whose entry commits the write, or returns -1 if there is nothing to write.
func (w *spread) lead(once string) int {
	switch {
	case w.tx.Receipt.Key != "":
		return w.shardOf(w.tx.Receipt.Key)
	case w.claimant != "":
		return w.home
	case w.tx.Settle != nil || len(w.tx.Positions) > 0:
		return 0
	}
	from := w.shardOf(once) // Intents weigh on their leads, so any shard may be one,
	if w.begun() || w.tx.Atomic && !w.all(Piece.blind) {
		from = 0 // but see doubt.
	}
	for i := range w.legs {
		if shard := (from + i) % len(w.legs); w.legs[shard].used {
			return shard
		}
	}
	return -1
}

func newOnce() string {
	var key [12]byte
	_, _ = rand.Read(key[:]) // It never fails.
	return oncePrefix + string(key[:])
}

func (w *spread) commit() (Result, error) {
	tx, once, used, built := w.tx, newOnce(), 0, false
	for i := range w.legs {
		l := &w.legs[i]
		l.Batch, l.outcome = Batch{Pieces: l.Pieces, Mark: Mark{once: once}}, Result{}
		l.used, built = l.used || tx.truncate, built || len(l.segments) > 0
	}
	lead := w.lead(once)
	if lead < 0 {
		return Result{Offset: w.Offset()}, nil
	}
	w.legs[lead].used, w.legs[lead].Receipt, w.legs[lead].claim = true, tx.Receipt, w.claim
	for i := range w.legs {
		used += int(bit(w.legs[i].used))
	}
	if err := w.settleUsed(); err != nil {
		return Result{}, err
	}
	if built && !w.begun() && w.all(Piece.onlyRows) {
		if err := w.build(); err != nil {
			return Result{}, err
		}
	}
	held := w.begun() || tx.Settle != nil && !w.all(Piece.onlyRows) || tx.Atomic && used > 1 && !w.all(Piece.blind)
	if held {
		if err := w.prepare(built); err != nil {
			return Result{}, err
		} else if known := w.legs[lead].outcome; known.Replayed {
			return w.recall(lead, known)
		}
	}
	if tx.Settle != nil {
		if err := tx.Settle(w.result().Skips); err != nil {
			return Result{}, err
		}
	}
	w.address(lead, held)

	if err := cmp.Or(w.ctx.Err(), w.checkAge()); err != nil {
		return Result{}, err
	}
	if held {
		w.detach() // The writers wait for nothing else now.
	}
	known, err := w.decide(lead, held && tx.Atomic && tx.Settle == nil)
	if err != nil {
		return Result{}, err
	} else if known.Replayed {
		return w.recall(lead, known)
	}
	if w.detach(); len(w.legs[lead].intents) > 0 {
		if err := w.deliver(lead); err != nil {
			return Result{}, fault.New(fault.Unavailable, "the write is committed, but some shards will get their part later: %v", err)
		}
	}
	if len(tx.Positions) > 0 { // The caller reads them back from here.
		if err := w.head(context.WithoutCancel(w.ctx), 0); err != nil {
			return Result{}, err
		}
	}
	return w.result(), nil
}

// settleUsed refuses on one node a write that some shard is known to be unable to take, before any other commits it.
func (w *spread) settleUsed() (err error) {
	for i := 0; i < len(w.legs) && err == nil && w.peers.Call == nil && !w.begun(); i++ {
		if w.legs[i].used {
			_, err = w.settleFor(w.ctx, w.admit(i, w.members[i].Local()))
		}
	}
	return err
}

// prepare has the shards work out their shares and wait for the decision.
func (w *spread) prepare(built bool) error {
	return w.persist(w.ctx, func() (repeatable bool, err error) {
		repeatable = !w.reads && !w.spilled
		if built && !w.begun() {
			err = w.begin(opOwn)
		}
		o := opPrepare
		if w.spilled {
			o = opResolve
		}
		for i := 0; i < len(w.legs) && err == nil; i++ {
			l := &w.legs[i]
			if !l.used {
				l.hangUp()
				continue
			}
			var r reply
			if r, err = w.ask(i, w.unsent(i).request(o)); err == nil && w.spilled {
				l.Pieces, l.segments, l.ended = nil, r.segments, r.ended
			}
			l.outcome = r.Result
		}
		if err != nil {
			w.hangUp()
		}
		return repeatable, err
	})
}

// address completes the shares, and gives the lead the intent of the others.
func (w *spread) address(lead int, held bool) {
	tx, in := w.tx, intent{key: w.legs[lead].once, held: held}
	if len(tx.Positions) > 0 {
		w.legs[0].Positions, w.legs[0].used = tx.Positions, true
	}
	var shares []byte
	var all []uint64
	for i := range w.legs {
		l := &w.legs[i]
		l.truncate, l.claimant = tx.truncate, cmp.Or(tx.Source, w.claimant)
		if tx.Receipt.Key != "" && !tx.resumes { // Each shard keeps its part of the outcome.
			l.Receipt, l.places = Receipt{Key: tx.Receipt.Key}, l.order
		}
		for _, built := range l.segments {
			all = append(all, built.id)
		}
		if i == lead {
			l.Receipt, l.Atomic, l.resumes = tx.Receipt, tx.Atomic, tx.resumes
		} else if l.used {
			l.resumes, l.owed = true, true
			in.owed, shares = in.owed|1<<i, appendSized(shares, l.encode)
		}
	}
	w.legs[lead].built = all
	if in.shares = string(shares); in.owed != 0 {
		w.legs[lead].intents = []intent{in}
	}
}

func (l *leg) decision() []byte {
	return (&share{Batch: Batch{Mark: l.Mark, resumes: l.resumes}}).request(opCommit)
}

// decide commits the lead's share. With whole it does so only while every shard is held.
func (w *spread) decide(lead int, whole bool) (result Result, err error) {
	l := &w.legs[lead]
	w.decided = true
	if l.link != nil {
		r, err := exchange(l.link, l.decision())
		if l.hangUp(); !w.lost(err) {
			l.outcome.Offset, w.decided = r.Offset, !r.Replayed
			return r.Result, err
		}
	}
	w.hangUp() // The lead may be held by now for a write that waits for the other shards.
	h := &l.share
	if w.reads || w.spilled || whole {
		// Others may have written since the share was worked out. So learn whether it is in, and see that it never gets in.
		h = &share{Batch: Batch{Mark: Mark{once: l.once, void: true}, resumes: true}}
	}
	if result, err = w.send(w.ctx, lead, h.request(opApply)); err == nil && result.voided {
		w.decided = false
		return result, errWriterLost
	}
	l.outcome, w.decided = result, !result.Replayed
	return result, err
}

// deliver commits the shares that are owed.
func (w *spread) deliver(lead int) error {
	return w.eachLeg(func(shard int, l *leg) error {
		if shard == lead {
			return nil
		} else if l.link != nil {
			r, err := exchange(l.link, l.decision())
			if l.hangUp(); err == nil {
				l.outcome.Offset = r.Offset
				return nil
			}
		}
		result, err := w.send(context.WithoutCancel(w.ctx), shard, l.request(w.legs[lead].intents[0].op()))
		if w.spilled { // What was skipped is not in the share.
			result.Skips = l.outcome.Skips
		}
		l.outcome = result
		return err
	})
}

// result adds up the outcomes of the legs.
func (w *spread) result() (all Result) {
	for i := range w.legs {
		l := &w.legs[i]
		all.Skips = append(all.Skips, l.order.skips(l.outcome.Skips)...)
		all.Offset += max(l.outcome.Offset, w.members[i].Local().Offset())
	}
	slices.SortFunc(all.Skips, compareSkips)
	all.Applied = w.changes - len(all.Skips)
	return all
}

func compareSkips(a, b Skip) int { return a.Index - b.Index }

// recall returns the outcome of the earlier write with the same key, given the lead's part of it.
func (w *spread) recall(lead int, all Result) (Result, error) {
	if w.hangUp(); len(w.legs) == 1 {
		return all, nil
	}
	if err := w.CatchUp(w.ctx); err != nil {
		return Result{}, err
	}
	// A shard may still have the receipt of a yet older write, which the lead has forgotten.
	key := w.tx.Receipt.Key
	first := w.members[lead].Local().receipt(key)
	for i, m := range w.members {
		if r := m.Local().receipt(key); i != lead && r != nil && first != nil && r.once == first.once {
			all.Applied, all.Skips = all.Applied+r.applied, append(slices.Clip(all.Skips), r.skips...)
		}
	}
	slices.SortFunc(all.Skips, compareSkips)
	all.Offset = w.Offset()
	return all, nil
}
