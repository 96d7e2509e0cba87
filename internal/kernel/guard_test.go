//go:build unix

package kernel

import (
	"math/rand/v2"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

const regionSize = 1 << 17

// rig hands a test seeded randomness, and slices that lie against memory which faults when touched.
type rig struct {
	*testing.T
	*rand.Rand
	regions [4][]byte
	next    int
	atEnd   bool // Whether slices end at a guard page, or start at one.
}

// eachLevel runs check at every level, once with slices against each guard page. Those that end at one start at
// every alignment as their lengths vary.
func eachLevel(t *testing.T, check func(r *rig)) {
	r := &rig{}
	page := os.Getpagesize()
	for i := range r.regions {
		all, err := unix.Mmap(-1, 0, regionSize+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := unix.Munmap(all); err != nil {
				t.Error(err)
			}
		})
		r.regions[i] = all[page : page+regionSize]
		if err := unix.Mprotect(r.regions[i], unix.PROT_READ|unix.PROT_WRITE); err != nil {
			t.Fatal(err)
		}
	}
	for _, l := range Levels() {
		t.Run(l.String(), func(t *testing.T) {
			defer Use(l)()
			r.T, r.Rand = t, rand.New(rand.NewPCG(1, 2))
			for _, r.atEnd = range []bool{true, false} {
				check(r)
			}
		})
	}
}

// guarded returns a copy of values against a guard page. Only the last few such slices stay valid.
func guarded[T any](r *rig, values []T) []T {
	region := r.regions[r.next%len(r.regions)]
	r.next++
	all := unsafe.Slice((*T)(unsafe.Pointer(&region[0])), regionSize/unsafe.Sizeof(values[0]))
	if r.atEnd && len(values) > 0 {
		all = all[len(all)-len(values):]
	}
	return all[:copy(all, values):len(values)]
}

// random returns n guarded random values.
func random[T rangeCode | int8 | int16 | int32 | uint64 | float64](r *rig, n int) []T {
	return guarded(r, fill(n, func(int) T { return T(r.Uint64()) }))
}

// lengths has every length up to several unrolled loops, and some around a batch.
var lengths = append(fill(270, func(i int) int { return i }), 2047, 2048, 2049)

func equal[T comparable](r *rig, got, want []T, context ...any) {
	r.Helper()
	if len(got) != len(want) {
		r.Fatalf("%v: got %d values, want %d", context, len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			r.Fatalf("%v: value %d of %d is %v, want %v", context, i, len(want), got[i], want[i])
		}
	}
}
