package shard

import (
	"cmp"
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"
)

const (
	tendEvery   = time.Second
	forgetEvery = 10 * time.Second
	sweepEvery  = time.Hour
)

// How far an intent has come, as this node knows.
const (
	intentNew int32 = iota
	intentSeen
	intentDone
)

// unfinished returns the intents whose shares this node has not seen in all of their shards, in the order in which
// those must take them: first the held, of which a shard owes one at most, and then the oldest.
func (c *Collection) unfinished() (open []intent) {
	for _, m := range c.members {
		intents := m.Local().current.Load().intents
		for i := range intents {
			if in := &intents[i]; in.progress.Load() != intentDone {
				open = append(open, *in)
			}
		}
	}
	if open == nil {
		return nil
	}
	slices.SortStableFunc(open, func(a, b intent) int {
		return cmp.Or(cmp.Compare(bit(b.held), bit(a.held)), cmp.Compare(a.time, b.time))
	})
	owed := make(map[string]uint64, len(open))
	for _, in := range open {
		owed[in.key] = in.owed
	}
	for shard, m := range c.members {
		sought := 0
		for _, in := range open {
			sought += int(in.owed >> shard & 1)
		}
		onces := m.Local().current.Load().onces
		for i := len(onces) - 1; i >= 0 && sought > 0; i-- {
			if key := onces[i].Key; owed[key]>>shard&1 == 1 {
				owed[key], sought = owed[key]&^(1<<shard), sought-1
			}
		}
	}
	return slices.DeleteFunc(open, func(in intent) bool {
		if owed[in.key] == 0 {
			in.progress.Store(intentDone)
		}
		return owed[in.key] == 0
	})
}

// op returns how the intent's shares are sent. Those that are held are what a shard in doubt is waiting for.
func (in *intent) op() op {
	if in.held {
		return opFinish
	}
	return opApply
}

// sendShares sends an intent's shares again, to the shards in a set of bits. Their own nodes may be sending them too.
func (c *Collection) sendShares(ctx context.Context, in *intent, to uint64, o op) error {
	d := &decoder{rest: []byte(in.shares)}
	for owed := in.owed; owed != 0; owed &= owed - 1 {
		if shard, encoded := bits.TrailingZeros64(owed), d.sized(); !d.failed && to>>shard&1 == 1 {
			if _, err := c.send(ctx, shard, append([]byte{byte(o)}, encoded...)); err != nil {
				return err
			}
		}
	}
	return d.finish()
}

// stillOpen is unfinished as of now. A share must not be sent on old news, for its shard forgets that it had it.
func (c *Collection) stillOpen(ctx context.Context) ([]intent, error) {
	if len(c.unfinished()) == 0 {
		return nil, nil
	} else if err := c.heads(ctx); err != nil {
		return nil, err
	}
	return c.unfinished(), nil
}

func (c *Collection) resend(ctx context.Context, open []intent) error {
	for _, in := range open {
		if err := c.sendShares(ctx, &in, in.owed, in.op()); err != nil {
			return err
		}
		in.progress.Store(intentDone)
	}
	return nil
}

// CatchUp returns once this node has every acknowledged write, and the whole of every write that was committed.
func (c *Collection) CatchUp(ctx context.Context) error {
	if err := c.heads(ctx); err != nil || len(c.unfinished()) == 0 {
		return err
	}
	if err := c.Finish(ctx); err != nil {
		return err
	}
	return c.heads(ctx)
}

// Finish returns once the writes whose commit this node has seen are in all of their shards.
func (c *Collection) Finish(ctx context.Context) error {
	open, err := c.stillOpen(ctx)
	if err != nil {
		return err
	}
	return c.resend(ctx, open)
}

// forgetFinished drops the finished intents of the shards that are chosen.
func (c *Collection) forgetFinished(ctx context.Context, chosen func(Member) bool) error {
	for shard, m := range c.members {
		h := share{Batch: Batch{resumes: true}}
		for _, in := range m.Local().current.Load().intents {
			if in.progress.Load() == intentDone {
				h.intents = append(h.intents, intent{key: in.key})
			}
		}
		if h.intents != nil && chosen(m) {
			if _, err := c.send(ctx, shard, h.request(opApply)); err != nil {
				return err
			}
		}
	}
	return nil
}

// A census is the intents that there were once each shard had reached some offset. A write's intent is logged before
// any of its shares, so a share up to those offsets whose key is not among them is never owed again.
type census struct {
	offsets []uint64 // By shard.
	keys    map[string]bool
}

// forgetOnces has this node's shards drop the receipts that the last census, which may be nil, shows to be spent. It
// returns the next. The pause between the two lets a share arrive that was sent just before its intent was dropped.
func (c *Collection) forgetOnces(ctx context.Context, last *census) (*census, error) {
	next, crowded := &census{make([]uint64, len(c.members)), map[string]bool{}}, false
	for shard, m := range c.members {
		s := m.Local()
		err := s.writer.do(ctx, func() error {
			if last != nil {
				spent := func(r *receipt) bool { return r.offset <= last.offsets[shard] && !last.keys[r.Key] }
				s.state.ledger.forgetOnces(spent, s.now(), s.limits.receipts.rows)
			}
			next.offsets[shard], crowded = s.state.offset, crowded || len(s.state.ledger.onces) > fewOnces
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if !crowded {
		return nil, nil
	} else if len(c.members) == 1 {
		return next, nil
	}
	for _, m := range c.members {
		snap, err := m.Head(ctx)
		if err != nil {
			return nil, err
		}
		for _, in := range snap.intents {
			next.keys[in.key] = true
		}
		if snap.Release(); snap.Closed {
			return nil, nil
		}
	}
	return next, nil
}

// Tend runs until ctx ends. It finishes the writes that other calls or nodes left half done, and clears up after them.
func (c *Collection) Tend(ctx context.Context) {
	if c.direct() != nil {
		return
	}
	sweeps := time.NewTicker(sweepEvery)
	defer sweeps.Stop()
	forgets := time.NewTicker(forgetEvery)
	defer forgets.Stop()
	var ticks <-chan time.Time
	if len(c.members) > 1 {
		ticker := time.NewTicker(tendEvery)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for last := (*census)(nil); ; {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			err = c.tend(ctx)
		case <-forgets.C:
			last, err = c.forgetOnces(ctx, last)
		case <-sweeps.C:
			err = c.sweep(ctx, Member.Writes)
		}
		if err != nil && ctx.Err() == nil {
			c.first().opts.Logger.Warn("cannot finish or clear up after a write to several shards; it will be tried again", "error", err)
		}
	}
}

func (c *Collection) tend(ctx context.Context) error {
	if !slices.ContainsFunc(c.members, Member.Writes) {
		return nil
	}
	open, err := c.stillOpen(ctx)
	if err != nil {
		return err
	}
	// One that is new is most likely on its way.
	open = slices.DeleteFunc(open, func(in intent) bool { return in.progress.CompareAndSwap(intentNew, intentSeen) })
	return errors.Join(c.resend(ctx, open), c.forgetFinished(ctx, Member.Writes))
}
