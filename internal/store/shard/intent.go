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

func anyIntents(*intent) bool { return true }

func heldIntents(in *intent) bool { return in.held }

// unfinished returns those of the chosen intents whose shares this node has not seen in all of their shards.
func (c *Collection) unfinished(chosen func(*intent) bool) (open []intent) {
	for _, m := range c.members {
		intents := m.Local().current.Load().intents
		for i := range intents {
			if in := &intents[i]; in.progress.Load() != intentDone && chosen(in) {
				open = append(open, *in)
			}
		}
	}
	if open == nil {
		return nil
	}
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

// each calls visit with every shard that the intent has a share for.
func (in *intent) each(visit func(shard int, encoded []byte) error) error {
	d := &decoder{rest: []byte(in.shares)}
	for owed := in.owed; owed != 0; owed &= owed - 1 {
		if encoded := d.sized(); !d.failed {
			if err := visit(bits.TrailingZeros64(owed), encoded); err != nil {
				return err
			}
		}
	}
	return d.finish()
}

// finish sends the shares of unfinished intents again. Their own nodes may be sending them too.
func (c *Collection) finish(ctx context.Context, chosen func(*intent) bool) error {
	open, err := c.stillOpen(ctx, chosen)
	if err != nil {
		return err
	}
	return c.resend(ctx, open)
}

// stillOpen is unfinished as of now. A share must not be sent on old news, for its shard forgets that it had it.
func (c *Collection) stillOpen(ctx context.Context, chosen func(*intent) bool) ([]intent, error) {
	if len(c.unfinished(chosen)) == 0 {
		return nil, nil
	} else if err := c.heads(ctx); err != nil {
		return nil, err
	}
	return c.unfinished(chosen), nil
}

func (c *Collection) resend(ctx context.Context, open []intent) error {
	for _, in := range open {
		err := in.each(func(shard int, encoded []byte) error {
			_, err := c.send(ctx, shard, append([]byte{byte(opApply)}, encoded...))
			return err
		})
		if err != nil {
			return err
		}
		in.progress.Store(intentDone)
	}
	return nil
}

// CatchUp returns once this node has every acknowledged write, and the whole of every write that was committed.
func (c *Collection) CatchUp(ctx context.Context) error {
	if err := c.heads(ctx); err != nil || len(c.unfinished(anyIntents)) == 0 {
		return err
	}
	if err := c.Finish(ctx); err != nil {
		return err
	}
	return c.heads(ctx)
}

// Finish returns once the writes whose commit this node has seen are in all of their shards.
func (c *Collection) Finish(ctx context.Context) error { return c.finish(ctx, anyIntents) }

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

// Recover finishes the writes that a crash interrupted, and deletes the files of those that never committed. It is for
// a collection that no other node has, before its first write.
func (c *Collection) Recover(ctx context.Context) error {
	return c.sweep(ctx, func(uint64) bool { return true })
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
			now := c.first().opts.Now()
			err = c.sweep(ctx, func(id uint64) bool { return now.Sub(builtAt(id)) > looseLife+looseGrace })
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
	open, err := c.stillOpen(ctx, anyIntents)
	if err != nil {
		return err
	}
	// One that is new is most likely on its way.
	open = slices.DeleteFunc(open, func(in intent) bool { return in.progress.CompareAndSwap(intentNew, intentSeen) })
	return errors.Join(c.resend(ctx, open), c.forgetFinished(ctx, Member.Writes))
}

// sweep deletes the loose files that are due and that no snapshot has, in the shards that are written here.
func (c *Collection) sweep(ctx context.Context, due func(id uint64) bool) error {
	if !slices.ContainsFunc(c.members, Member.Writes) {
		return nil
	} else if err := c.CatchUp(ctx); err != nil {
		return err
	}
	for _, m := range c.members {
		if !m.Writes() {
			continue
		}
		s := m.Local()
		names, err := s.opts.Bucket.List(ctx, s.opts.Prefix)
		if err != nil {
			return err
		}
		snap := s.current.Load()
		s.mu.Lock()
		retired := slices.Clone(s.retired) // Queries still read these.
		s.mu.Unlock()
		for _, name := range names {
			id := s.segmentOf(name)
			if loose(id) && due(id) && !snap.Closed && parts(snap.Parts).find(id) < 0 &&
				!slices.ContainsFunc(retired, func(f *file) bool { return f.name == name }) {
				s.remove(name)
			}
		}
	}
	return nil
}

// Export begins an export of each shard, which the caller must release. Together they have all of each write or none,
// though some of it may be in an intent.
func (c *Collection) Export(ctx context.Context) ([]*Export, error) {
	for {
		if err := c.CatchUp(ctx); err != nil {
			return nil, err
		}
		all := make([]*Export, len(c.members))
		for i, m := range c.members {
			all[i] = m.Local().Export()
		}
		if len(all) == 1 {
			return all, nil
		}
		err := c.heads(ctx)
		if err == nil && c.whole(all) {
			return all, nil
		}
		for _, x := range all {
			x.Release()
		}
		if err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
	}
}

// whole reports whether every write that is in some export can be finished from the exports alone.
func (c *Collection) whole(all []*Export) bool {
	has := make([]map[string]bool, len(all))
	for i, x := range all {
		has[i] = make(map[string]bool, len(x.snap.onces))
		for _, r := range x.snap.onces {
			has[i][r.Key] = true
		}
	}
	whole, intended := true, map[string]bool{}
	for _, x := range all {
		for _, in := range x.snap.intents {
			intended[in.key] = true
			_ = in.each(func(shard int, encoded []byte) error { // A damaged one stays so, here and in the export.
				whole = whole && (has[shard][in.key] || len((&decoder{rest: encoded}).share().segments) == 0)
				return nil
			})
		}
	}
	for i, x := range all {
		for _, r := range c.members[i].Local().current.Load().onces {
			if r.offset > x.Offset && !intended[r.Key] && slices.ContainsFunc(has, func(keys map[string]bool) bool { return keys[r.Key] }) {
				return false
			}
		}
	}
	return whole
}
