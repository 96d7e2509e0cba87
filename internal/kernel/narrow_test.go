//go:build unix

package kernel

import "testing"

func TestRangePacked(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for width := range uint(33) {
			for _, n := range []int{0, 1, 63, 64, 65, 128, 200, 2048, 2200} {
				for first := range 8 {
					top := uint32(1<<width - 1)
					a, b := r.Uint32()&top, r.Uint32()&top
					near := []uint32{a - 1, a, a + 1, b - 1, b, b + 1, 0, top, r.Uint32()}
					codes := fill(first+n, func(int) uint32 { return near[r.IntN(len(near))] & top })
					src, dst := guarded(r, Pack(nil, codes, width)), random[uint64](r, (n+63)/64)
					for _, bounds := range [][2]uint32{{a, b}, {a, a}, {0, a}, {a, top}} {
						RangePacked(dst, src, first, n, width, bounds[0], bounds[1])
						want := bitmapOf(n, func(i int) bool { return bounds[0] <= codes[first+i] && codes[first+i] <= bounds[1] })
						equal(r, dst, want, width, first, n, bounds)
					}
				}
			}
		}
	})
}

func TestSpread(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, n := range lengths {
			density, usual := []float64{0, 0.03, 0.5, 1}[r.IntN(4)], r.Uint32()
			mask := bitmapOf(n+r.IntN(64), func(int) bool { return r.Float64() < density })
			var dense []uint32
			want := fill(n, func(i int) uint32 {
				if !has(mask, i) {
					return usual
				}
				dense = append(dense, r.Uint32())
				return dense[len(dense)-1]
			})
			dst := random[uint32](r, n)
			Spread32(dst, guarded(r, mask), guarded(r, dense), usual)
			equal(r, dst, want, density)
		}
	})
}

func TestAddSlope(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, n := range lengths {
			src, base, slope := random[uint32](r, n), r.Uint32(), r.Uint32()>>r.IntN(32)
			places := guarded(r, fill(n, func(int) uint32 { return r.Uint32N(1 << SlopeBits) }))
			dst := random[uint32](r, n)
			AddSlope(dst, src, places, base, slope)
			equal(r, dst, fill(n, func(i int) uint32 { return src[i] + base + uint32(int64(places[i])*int64(slope)/2048) }), slope)
			AddSlope(dst, src, src, base, 0)
			equal(r, dst, fill(n, func(i int) uint32 { return src[i] + base }), "level")
		}
	})
}

func TestAddGaps(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for _, n := range lengths {
			gaps, before, mask := random[uint32](r, n), r.Uint32(), uint32(1)<<r.IntN(33)-1
			place := before
			want := fill(n, func(i int) uint32 {
				place = (place + 1 + gaps[i]) & mask
				return place
			})
			AddGaps(gaps, before, mask)
			equal(r, gaps, want, mask)
		}
	})
}
