package cpu

import "golang.org/x/sys/unix"

// niceness gives a background thread about a sixth of the weight of any other.
const niceness = 8

// lowerPriority is only a hint. On Linux a thread has a priority of its own.
func lowerPriority() {
	// The system call gives 20 less the niceness.
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0); err == nil {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 20-priority+niceness)
	}
}
