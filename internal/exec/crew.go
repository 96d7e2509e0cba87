package exec

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// shortWork is how long a query works alone. Waking another core costs a good part of this.
const shortWork = 150 * time.Microsecond

// recruited counts the goroutines that are helping queries. With each query's own goroutine they fill the cores, so a
// new query is never queued behind more helpers than there are cores.
var recruited atomic.Int32

// crew is the goroutines that share one job.
type crew struct {
	wg   sync.WaitGroup
	mu   sync.Mutex
	err  error
	stop atomic.Bool
	busy atomic.Int64 // Nanoseconds that recruits worked.
}

// reserve claims a core, if one is spare. The caller must then call start.
func reserve() bool {
	n := recruited.Load()
	return int(n) < runtime.GOMAXPROCS(0)-1 && recruited.CompareAndSwap(n, n+1)
}

// start runs work on a reserved core.
func (c *crew) start(work func() error) {
	c.wg.Go(func() {
		defer recruited.Add(-1)
		began := time.Now()
		c.do(work)
		c.busy.Add(int64(time.Since(began)))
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
			if i+3*stride < len(items) && reserve() {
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
