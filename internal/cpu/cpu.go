// Package cpu shares the cores among long jobs, so that short ones are never queued behind them.
//
// The Go scheduler is fair to goroutines, not to requests, and looks at the network only every 10 ms while all its
// threads are busy. So no more long jobs run at once than there are cores, taking turns, and the runtime is given
// spare threads, one of which is then always waiting on the network.
package cpu

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

const (
	// free is how long a job runs before it needs a turn.
	free = 2 * time.Millisecond
	// A short job can pass that time just waiting for the system's scheduler, and must not then queue behind long ones.
	// So it may take graceSteps more, until it is as old as grace.
	graceSteps = 48
	grace      = 20 * time.Millisecond
	// slice is the length of a turn.
	slice = 10 * time.Millisecond
	// lapse is when a turn ends by itself, so that a job which is blocked on its client holds no core.
	lapse = 3 * slice

	// MaxWaiting is how many jobs may wait for a turn. One more is refused.
	MaxWaiting = 512

	// spareWhileBusy is how long the spare threads stay. They would slow a stream of short jobs, by spinning.
	spareWhileBusy = time.Second
)

var (
	cores     = runtime.GOMAXPROCS(0)
	turns     = make(chan struct{}, cores) // One element for each job whose turn it is. Its senders queue in order.
	waiting   atomic.Int32
	helping   atomic.Int32
	lastStart atomic.Int64
	epoch     = time.Now()
)

// Cores returns how many goroutines it takes to use the whole machine. Use it in place of GOMAXPROCS.
func Cores() int { return cores }

// Now returns a monotonic time, more cheaply than [time.Now].
func Now() time.Duration { return time.Since(epoch) }

// Job is one piece of work, such as a query, on any number of goroutines.
type Job struct {
	began  time.Duration
	until  atomic.Int64 // When it must next ask for a turn.
	mu     sync.Mutex
	timer  *time.Timer // Runs during a turn.
	queued time.Duration
	graced int
}

// Start begins a job, which must later End.
func (j *Job) Start() {
	j.began = Now()
	j.until.Store(int64(j.began + free))
	lastStart.Store(int64(j.began))
}

// Short reports whether the job has only just started.
func (j *Job) Short() bool { return Now() < j.began+free }

// Crowded reports whether the job is still short and others have started since. The cores that [Reserve] takes for idle
// are then probably busy with those.
func (j *Job) Crowded() bool {
	return time.Duration(lastStart.Load()) > j.began && j.Short()
}

// Pace is called between small steps of the work. It waits if others are due, and fails once ctx has ended.
func (j *Job) Pace(ctx context.Context) error {
	if Now() >= time.Duration(j.until.Load()) {
		if err := j.takeTurn(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (j *Job) takeTurn(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	asked := Now()
	if asked < time.Duration(j.until.Load()) { // Another of its goroutines has waited.
		return nil
	}
	if j.graced++; j.graced <= graceSteps && asked < j.began+grace {
		return nil
	}
	j.endTurn()
	select {
	case turns <- struct{}{}:
	default:
		defer waiting.Add(-1)
		if waiting.Add(1) > MaxWaiting && j.timer == nil {
			return fault.New(fault.Throttled, "the server is overloaded: %d long jobs are waiting; try again later", MaxWaiting)
		}
		select {
		case turns <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if j.timer == nil {
		j.timer = time.AfterFunc(lapse, func() { <-turns })
	} else {
		j.timer.Reset(lapse)
	}
	Busy()
	now := Now()
	j.queued += now - asked
	j.until.Store(int64(now + slice))
	return nil
}

func (j *Job) endTurn() {
	if j.timer != nil && j.timer.Stop() {
		<-turns
	}
}

// End gives up the job's turn, once all its goroutines have stopped, and returns how long it waited in all.
func (j *Job) End() (queued time.Duration) {
	j.endTurn()
	return j.queued
}

// Reserve claims a core for one more goroutine of a job, if one is idle. The caller must then call [Unreserve].
func Reserve() bool {
	n := helping.Load()
	return int(n)+max(len(turns), 1) < cores && helping.CompareAndSwap(n, n+1)
}

// Idle reports whether there are several cores, and no job is long or has helpers.
func Idle() bool { return cores > 1 && len(turns) == 0 && helping.Load() == 0 }

// Unreserve gives back a core.
func Unreserve() { helping.Add(-1) }

var spare struct {
	sync.Mutex
	timer *time.Timer // Runs while there are spare threads.
}

// Busy says that long work is going on, and keeps spare threads for a while. Work that takes no turns, such as building
// a segment, calls it now and then.
func Busy() {
	spare.Lock()
	defer spare.Unlock()
	if spare.timer == nil {
		spare.timer = time.AfterFunc(spareWhileBusy, func() { runtime.GOMAXPROCS(cores) })
	}
	spare.timer.Reset(spareWhileBusy)
	if threads := 4 * cores; runtime.GOMAXPROCS(0) != threads {
		runtime.GOMAXPROCS(threads)
	}
}
