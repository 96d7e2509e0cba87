package shard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/fault"
)

var (
	errInDoubt = fault.New(fault.Unavailable, "a shard is finding out what became of an earlier write")
	errDeposed = fault.New(fault.Unavailable, "the node has stopped being the shard's writer")
)

// A doubt is a shard's not knowing whether it owes a share of a write that is committed. If the share was worked out from
// the documents as they are now, any other write that came before it would be lost, so none is let in: not even another
// write's share. A shard is in doubt when it has a new writer, when it has worked out a share and not stored it, and when
// it has failed to store one that is owed.
//
// A write that is worked out is led by the first of its shards, which holds other writes back from before the others do
// until it commits or gives up. So the doubt ends once the shard and every earlier one have let a request through, and
// it has taken its shares of the intents that there are then.
type doubt struct {
	turn     turn        // Held while it is being settled.
	settling atomic.Bool // A goroutine has been started to do that.

	mu      sync.Mutex
	settled *Shard // The writer that is free of doubt, if any.
	raised  int
}

func newDoubts(shards int) []doubt {
	all := make([]doubt, shards)
	for i := range all {
		all[i].turn = newTurn(1)
	}
	return all
}

// raise must be called while the shard still holds other writes back, if it has worked out a share.
func (d *doubt) raise() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settled, d.raised = nil, d.raised+1
}

func (d *doubt) state(writer *Shard) (raised int, settled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.raised, d.settled == writer
}

// admit fails if a shard is in doubt. It cannot wait, since its caller may be holding the shards that would have to answer.
func (c *Collection) admit(shard int, writer *Shard) error {
	if !c.members[shard].Writes() {
		// Working out a share logs nothing, so the log cannot fence it. A successor may have settled its doubt, and taken
		// writes, before the lead began to hold others back.
		return errDeposed
	}
	d := &c.doubts[shard]
	if _, settled := d.state(writer); settled || len(c.members) == 1 {
		return nil
	}
	if c.peers.Call != nil && d.settling.CompareAndSwap(false, true) {
		go func() {
			defer d.settling.Store(false)
			_ = c.settle(context.Background(), shard, writer) // Else the next write tries again.
		}()
	}
	return doubted{shard, errInDoubt}
}

// doubted is [errInDoubt] with its shard. On one node the write settles the doubt itself, and so learns why that fails.
type doubted struct {
	shard int
	error
}

func (e doubted) Unwrap() error { return e.error }

// settleFor settles the doubt that an error tells of, if it is this node's to settle. The caller must hold no shard.
func (c *Collection) settleFor(ctx context.Context, failure error) (tried bool, err error) {
	e, is := errors.AsType[doubted](failure)
	if !is || c.peers.Call != nil {
		return false, nil
	}
	return true, c.settle(ctx, e.shard, c.members[e.shard].Local())
}

func (c *Collection) settle(ctx context.Context, shard int, writer *Shard) error {
	d := &c.doubts[shard]
	return d.turn.do(ctx, func() error {
		raised, settled := d.state(writer)
		if settled {
			return nil
		}
		if err := writer.run(ctx, func(ctx context.Context) error { return c.takeOwed(ctx, shard) }); err != nil {
			return err
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.raised == raised {
			d.settled = writer
		}
		return nil
	})
}

// takeOwed gives a shard that is in doubt all that it may owe.
func (c *Collection) takeOwed(ctx context.Context, shard int) error {
	nothing := (&share{Batch: Batch{Mark: Mark{void: true}, resumes: true}}).request(opApply)
	err := c.each(func(earlier int) (err error) {
		if earlier <= shard {
			_, err = c.send(ctx, earlier, nothing)
		}
		return err
	})
	if err == nil {
		err = c.heads(ctx)
	}
	if err != nil {
		return err
	}
	for _, in := range c.unfinished() {
		err := c.sendShares(ctx, &in, 1<<shard, opFinish)
		// A share that can never be stored must not close the shard for good, if others can come first without harm.
		if kind := fault.KindOf(err); err != nil && (in.held || kind != fault.Corrupt && kind != fault.TooLarge) {
			return err
		}
	}
	return nil
}
