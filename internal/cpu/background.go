package cpu

import (
	"runtime"
	"time"
)

// linger is how long a background thread waits for more work.
const linger = 2 * time.Second

var idleThreads = make(chan func())

// The first thread stands for the process, and cannot end. This keeps it for the main goroutine.
func init() { runtime.LockOSThread() }

// Background starts bulk work, which takes no turns, on a thread that the system holds back in favour of queries.
func Background(work func()) {
	Busy()
	select {
	case idleThreads <- work:
	default:
		go serve(work)
	}
}

func serve(work func()) {
	// A priority cannot be raised again without privileges, so the thread stays locked, and ends with this goroutine.
	runtime.LockOSThread()
	lowerPriority()
	for {
		work()
		select {
		case work = <-idleThreads:
		case <-time.After(linger):
			return
		}
	}
}
