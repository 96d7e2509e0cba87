package kernel

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHuge asks for huge pages in a range. It is only a hint, so a refusal is ignored.
func adviseHuge(start unsafe.Pointer, size uintptr) {
	skip := -uintptr(start) % hugePage
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Add(start, skip)), (size-skip)&^(hugePage-1)), unix.MADV_HUGEPAGE)
}
