package kernel

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	edges := []int64{math.MaxInt64, math.MinInt64, 1 << 62, 1<<62 - 1, -1 << 62, 1 << 31, 1<<31 - 1, -1 << 31, 0}
	for _, l := range Levels() {
		restore := Use(l)
		for range 2000 {
			n, op, plain := 1+random.IntN(40), "+-*/"[random.IntN(4)], true
			operand := func() (ints []int64, floats []float64) {
				for range []int{1, n, n}[random.IntN(3)] {
					x := 1 + 2*random.Int64N(1000) - 1000
					if random.IntN(2*n) == 0 {
						x, plain = edges[random.IntN(len(edges))], false
					}
					ints, floats = append(ints, x), append(floats, float64(x)/4)
				}
				return ints, floats
			}
			a, x := operand()
			b, y := operand()
			ints, floats, finite := make([]int64, n), make([]float64, n), true
			fits, gotFinite := op != '/' && Ints(op, ints, a, b), Floats(op, floats, x, y)
			for i := range n {
				p, q, exact := big.NewInt(a[i%len(a)]), big.NewInt(b[i%len(b)]), new(big.Int)
				if fits && map[byte]func(p, q *big.Int) *big.Int{'+': exact.Add, '-': exact.Sub, '*': exact.Mul}[op](p, q).Cmp(big.NewInt(ints[i])) != 0 {
					t.Fatalf("%v: %v %c %v gave %d", l, p, op, q, ints[i])
				}
				want := apply(op, x[i%len(x)], y[i%len(y)])
				if finite = finite && !math.IsNaN(want) && !math.IsInf(want, 0); floats[i] != want && !math.IsNaN(want) {
					t.Fatalf("%v: %c gave %v, want %v", l, op, floats[i], want)
				}
			}
			if gotFinite != finite || plain && op != '/' && !fits {
				t.Fatalf("%v: %v %c %v: finite is %v and fits is %v", l, a, op, b, gotFinite, fits)
			}
		}
		restore()
	}
}
