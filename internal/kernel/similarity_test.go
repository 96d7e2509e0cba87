//go:build unix

package kernel

import (
	"math"
	"testing"
)

func allMeasures[T Float](x []T, q []float64) []float64 {
	sum, squares := DotAndSquares(x, q)
	return []float64{Dot(x, q), sum, squares, SquaredDistance(x, q)}
}

func TestMeasures(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for n := range 100 {
			narrow := guarded(r, fill(n, func(int) float32 { return float32(r.NormFloat64()) }))
			wide := guarded(r, fill(n, func(i int) float64 { return float64(narrow[i]) }))
			q := guarded(r, fill(n, func(int) float64 { return r.NormFloat64() }))
			restore := Use(Portable)
			want := allMeasures(wide, q)
			restore()
			equal(r, allMeasures(narrow, q), want, n)
			equal(r, allMeasures(wide, q), want, n)

			var naive [4]float64
			for i, x := range wide {
				naive = [4]float64{naive[0] + x*q[i], naive[1] + x*q[i], naive[2] + x*x, naive[3] + (x-q[i])*(x-q[i])}
			}
			for i := range naive {
				if math.Abs(naive[i]-want[i]) > 1e-11 {
					t.Fatalf("measure %d of %d elements is %v, want %v", i, n, want[i], naive[i])
				}
			}
		}
	})
}

func TestQuantizedProducts(t *testing.T) {
	eachLevel(t, func(r *rig) {
		for width := CodeBlock; width <= 4*CodeBlock; width += CodeBlock {
			for rows := range 5 {
				dst, codes, q := random[int32](r, rows), random[int8](r, rows*width), random[int16](r, width)
				DotBytes(dst, codes, q)
				equal(r, dst, fill(rows, func(row int) (sum int32) {
					for i := range q {
						sum += int32(codes[row*width+i]) * int32(q[i])
					}
					return sum
				}), "DotBytes")

				dst, nibbles, small := random[int32](r, rows), random[uint8](r, rows*width/2), random[int8](r, width)
				DotNibbles(dst, nibbles, small)
				equal(r, dst, fill(rows, func(row int) (sum int32) {
					for i := range small {
						sum += int32(nibbles[row*width/2+i/64*32+i%32]>>(i/32%2*4)&15) * int32(small[i])
					}
					return sum
				}), "DotNibbles")
			}
		}
	})
}
