package wal

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

// A limit on file size stands in for a full disk: the write stops part of the way.
func TestFullDiskIsNotForEver(t *testing.T) {
	l := openFiles(t, t.TempDir())
	add(t, l, "one")
	var usual unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	_, err := l.Append(t.Context(), make([]byte, 2<<20))
	check(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &usual))
	if err == nil || errors.Is(err, ErrBroken) {
		t.Fatalf("got %v, want a passing failure", err)
	}
	add(t, l, "two")
	expect(t, openFiles(t, l.dir), 1, "one", "two")
}
