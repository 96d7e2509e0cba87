//go:build !race

package socket

import (
	"syscall"
	"unsafe"
)

// send writes without telling the Go scheduler. The call never blocks, but the kernel often runs the client in the
// middle of it, and the scheduler would take that for blocking and move this thread's work to another.
func send(fd uintptr, p []byte) (int, error) {
	const most = 256 << 10 // The collector cannot stop the goroutine meanwhile.
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(min(len(p), most)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
