//go:build !linux || race

package socket

import "syscall"

// send is the usual call, from which the race detector learns that a reply comes before what its reader does next.
func send(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
