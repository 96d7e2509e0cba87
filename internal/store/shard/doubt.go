package shard

import (
	"context"
	"sync"

	"github.com/basalt-db/basalt/internal/fault"
)

var (
	errInDoubt = fault.New(fault.Unavailable, "a shard is finding out what became of an earlier write")
	errDeposed = fault.New(fault.Unavailable, "the node has stopped being the shard's writer")
)

// A doubt is a shard's not knowing whether it owes a share that was worked out from the documents as they are now. Any
// other write that came before that share would be lost, so none is let in. A shard of a cluster is in doubt when it
// has a new writer, and when it was waiting for a decision that did not come.
//
// Such a write is led by the first of its shards, which holds other writes back from before the others do until it
// commits or gives up. So the doubt ends once every earlier shard has let a request through, and their intents are
// finished.
type doubt struct {
	mu       sync.Mutex
	settled  *Shard // The writer that is free of doubt, if any.
	raised   int
	settling bool
}

// raiseDoubt must be called while the shard still holds other writes back.
func (c *Collection) raiseDoubt(shard int) {
	d := &c.doubts[shard]
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settled, d.raised = nil, d.raised+1
}

// admit fails if a shard is in doubt. It cannot wait, since its caller may be holding the shards that would have to answer.
func (c *Collection) admit(shard int, writer *Shard) error {
	switch {
	case c.peers.Call == nil:
		return nil
	case !c.members[shard].Writes():
		// Working out a share logs nothing, so the log cannot fence it. A successor may have settled its doubt, and taken
		// writes, before the lead began to hold others back.
		return errDeposed
	case shard == 0:
		return nil
	}
	d := &c.doubts[shard]
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.settled == writer {
		return nil
	}
	if raised := d.raised; !d.settling {
		d.settling = true
		go func() {
			err := writer.run(context.Background(), func(ctx context.Context) error { return c.settle(ctx, shard) })
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.settling = false; err == nil && d.raised == raised { // Else the next write tries again.
				d.settled = writer
			}
		}()
	}
	return errInDoubt
}

func (c *Collection) settle(ctx context.Context, shard int) error {
	nothing := (&share{Batch: Batch{Mark: Mark{void: true}, resumes: true}}).request(opApply)
	err := c.each(func(earlier int) (err error) {
		if earlier < shard {
			_, err = c.send(ctx, earlier, nothing)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.CatchUp(ctx)
}
