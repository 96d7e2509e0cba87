package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// SyncData makes a file's contents and length durable, without waiting for its times.
func SyncData(f *os.File) error {
	for {
		if err := unix.Fdatasync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}

// startWriting is only a hint. The sync that follows reports any failure.
func startWriting(f *os.File, offset, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, n, unix.SYNC_FILE_RANGE_WRITE)
}
