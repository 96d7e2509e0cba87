package kernel

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func identity(n int) []uint32 { return fill(n, func(i int) uint32 { return uint32(i) }) }

func stableOrder[T cmp.Ordered](values []T) []uint32 {
	order := identity(len(values))
	slices.SortStableFunc(order, func(a, b uint32) int { return cmp.Compare(values[a], values[b]) })
	return order
}

func keyKinds(rng *rand.Rand) map[string]func(int) uint64 {
	return map[string]func(int) uint64{
		"random":   func(int) uint64 { return rng.Uint64() },
		"few":      func(int) uint64 { return rng.Uint64N(200) },
		"ids":      func(int) uint64 { return 1<<63 + rng.Uint64N(1<<20) },
		"times":    func(int) uint64 { return 1.7e15 + rng.Uint64N(1<<32)*1000 },
		"floats":   func(int) uint64 { return math.Float64bits(rng.ExpFloat64()) },
		"gaps":     func(int) uint64 { return rng.Uint64() & 0x8100_00f0_0000_0301 },
		"skewed":   func(int) uint64 { return rng.Uint64() >> rng.IntN(65) },
		"sorted":   func(i int) uint64 { return uint64(i / 3) },
		"reversed": func(i int) uint64 { return ^uint64(i) },
	}
}

func textKinds(rng *rand.Rand) map[string]func(int) string {
	zipf := rand.NewZipf(rng, 1.1, 2, 5000)
	return map[string]func(int) string{
		"urls": func(int) string {
			return fmt.Sprintf("https://shop%d.example.com/products/%d?ref=%d", rng.IntN(20), rng.IntN(1e5), rng.IntN(9))
		},
		"duplicates": func(int) string { return fmt.Sprintf("Mozilla/5.0 (X11; Linux) Build/%d Safari", zipf.Uint64()) },
		"sentences": func(int) string {
			return strings.Join(fill(3+rng.IntN(12), func(int) string { return fmt.Sprintf("%x", zipf.Uint64()*40503) }), " ")
		},
		"zeros": func(int) string {
			return string(fill(rng.IntN(18), func(int) byte { return byte(rng.IntN(9)/8) * 255 }))
		},
		"nested": func(int) string {
			return strings.Repeat("a", []int{0, 128, 384}[rng.IntN(3)]+rng.IntN(9)) + "b"[:rng.IntN(2)]
		},
	}
}

var sortLengths = []int{0, 1, 2, 10, 11, 32, 33, 64, 100, 1000, 20000}

func TestSortPairs(t *testing.T) {
	var scratch SortScratch
	source := rand.NewPCG(0, 0)
	for name, kind := range keyKinds(rand.New(source)) {
		source.Seed(1, 1)
		for _, n := range sortLengths {
			values := fill(n, kind)
			keys, rows := slices.Clone(values), identity(n)
			SortPairs(keys, rows, &scratch)
			if !slices.Equal(rows, stableOrder(values)) || !slices.Equal(keys, slices.Sorted(slices.Values(values))) {
				t.Errorf("%d %s keys are out of order", n, name)
			}
		}
	}
}

func TestSortStrings(t *testing.T) {
	var scratch SortScratch
	source := rand.NewPCG(0, 0)
	for name, kind := range textKinds(rand.New(source)) {
		source.Seed(1, 1)
		for _, n := range sortLengths {
			values, order := fill(n, kind), identity(n)
			SortStrings(order, func(i uint32) string { return values[i] }, &scratch)
			if !slices.Equal(order, stableOrder(values)) {
				t.Errorf("%d %s strings are out of order", n, name)
			}
		}
	}
}

func TestSortStringsSkipsHugePrefixes(t *testing.T) {
	huge := strings.Repeat("x", 1<<20) + "yz"
	values, order := fill(50, func(i int) string { return huge[:len(huge)-i%3] }), identity(50)
	calls := 0
	SortStrings(order, func(i uint32) string { calls++; return values[i] }, new(SortScratch))
	if !slices.Equal(order, stableOrder(values)) || calls > 30*len(values) {
		t.Errorf("got %v after %d calls", order, calls)
	}
}

const benchSortLength = 1 << 20

func BenchmarkSortPairs(b *testing.B) {
	var scratch SortScratch
	for name, kind := range keyKinds(rand.New(rand.NewPCG(1, 1))) {
		b.Run(name, func(b *testing.B) {
			values, keys, rows := fill(benchSortLength, kind), make([]uint64, benchSortLength), identity(benchSortLength)
			for b.Loop() {
				copy(keys, values)
				SortPairs(keys, rows, &scratch)
			}
		})
	}
}

func BenchmarkSortStrings(b *testing.B) {
	var scratch SortScratch
	for name, kind := range textKinds(rand.New(rand.NewPCG(1, 1))) {
		b.Run(name, func(b *testing.B) {
			values := fill(benchSortLength, kind)
			for b.Loop() {
				SortStrings(identity(len(values)), func(i uint32) string { return values[i] }, &scratch)
			}
		})
	}
}
