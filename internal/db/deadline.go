package db

import (
	"context"
	"sync"
	"time"
)

// lazyDeadline is [context.WithDeadline] that starts its timer only when somebody waits on it. A short query only
// polls Err, and so pays for no timer.
type lazyDeadline struct {
	parent   context.Context
	deadline time.Time

	once   sync.Once
	timed  context.Context
	cancel context.CancelFunc
}

func (c *lazyDeadline) arm() context.Context {
	c.once.Do(func() { c.timed, c.cancel = context.WithDeadline(c.parent, c.deadline) })
	return c.timed
}

// stop frees the timer, if there is one, and prevents a later one.
func (c *lazyDeadline) stop() {
	c.once.Do(func() { c.timed = c.parent })
	if c.cancel != nil {
		c.cancel()
	}
}

func (c *lazyDeadline) Deadline() (time.Time, bool) { return c.arm().Deadline() }

func (c *lazyDeadline) Done() <-chan struct{} { return c.arm().Done() }

func (c *lazyDeadline) Value(key any) any { return c.arm().Value(key) }

func (c *lazyDeadline) Err() error {
	if c.parent.Err() == nil && time.Until(c.deadline) > 0 {
		return nil
	}
	return c.arm().Err()
}
