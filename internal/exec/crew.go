package exec

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
)

// shortWork is how long a query works alone. Waking another core costs a good part of this.
const shortWork = 150 * time.Microsecond

// crew is the goroutines that share one job.
type crew struct {
	wg   sync.WaitGroup
	mu   sync.Mutex
	err  error
	stop atomic.Bool
	busy atomic.Int64 // Nanoseconds that recruits worked.
}

// start runs work on a core claimed by [cpu.Reserve].
func (c *crew) start(work func() error) {
	c.wg.Go(func() {
		defer cpu.Unreserve()
		began := cpu.Now()
		c.do(work)
		c.busy.Add(int64(cpu.Now() - began))
	})
}

// do runs work on this goroutine. The first failure asks everyone to stop.
func (c *crew) do(work func() error) {
	if err := fault.Guard(work); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.stop.Swap(true) {
			c.err = err
		}
	}
}

func (c *crew) wait() error {
	c.wg.Wait()
	return c.err
}

// reduce merges all the items into the first, in pairs that use spare cores.
func reduce[T any](items []T, merge func(into, from T) error) error {
	for stride := 1; stride < len(items); stride *= 2 {
		var c crew
		for i := 0; i+stride < len(items); i += 2 * stride {
			work := func() error { return merge(items[i], items[i+stride]) }
			if i+3*stride < len(items) && cpu.Reserve() {
				c.start(work)
			} else {
				c.do(work)
			}
		}
		if err := c.wait(); err != nil {
			return err
		}
	}
	return nil
}

// share does n pieces of work on this goroutine and the spare cores. It calls start on this one, for each that helps.
func (r *run) share(n int, start func() func(piece int) error) error {
	var c crew
	var next atomic.Int64
	work := func(do func(int) error, before func()) func() error {
		return func() error {
			for piece := int(next.Add(1) - 1); piece < n && !c.stop.Load(); piece = int(next.Add(1) - 1) {
				before()
				if err := do(piece); err != nil {
					return err
				}
			}
			return nil
		}
	}
	c.do(work(start(), func() {
		for left := n - int(next.Load()); left > 0 && cpu.Reserve(); left-- {
			c.start(work(start(), func() {}))
		}
	}))
	return r.finish(&c)
}
