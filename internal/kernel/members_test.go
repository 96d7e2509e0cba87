//go:build unix

package kernel

import "testing"

func TestMembers(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, n := range lengths {
			for _, top := range []uint64{0, 1024, 4000, 70_000} {
				set := random[uint64](r, len(NewMembers(top)))
				first, rise := r.Uint32(), []uint32{0, 3, 90, 1 << 31}[r.IntN(4)]
				codes := guarded(r, fill(n, func(i int) uint32 { return first + uint32(i)*rise/2 + r.Uint32N(rise+1) }))
				base, step, dst := r.Uint32(), 1+r.Uint32N(2)*r.Uint32N(9), random[uint64](r, (n+63)/64)
				Members(dst, codes, set, base, step)
				equal(r, dst, bitmapOf(n, func(i int) bool { return has(set, int(base+step*codes[i])%(64*len(set))) }), n, top, rise)
			}
		}
	})
}
