package kernel

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"
)

func fill[T any](n int, value func(i int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = value(i)
	}
	return all
}

type operation struct {
	name string
	run  func()
}

// operations returns a typical call of each kernel on n values.
func operations(n int) []operation {
	rng := rand.New(rand.NewPCG(1, 1))
	below := func(limit uint32) []uint32 { return fill(n, func(int) uint32 { return rng.Uint32N(limit) }) }
	words := (n + 63) / 64
	bitmap := func(density float64) []uint64 {
		return fill(words, func(int) (word uint64) {
			for range 64 {
				if word <<= 1; rng.Float64() < density {
					word++
				}
			}
			return word
		})
	}
	var (
		bytes, shorts, codes, few = make([]uint8, n), make([]uint16, n), below(4096), below(20)
		near, fewer               = fill(n, func(i int) uint32 { return uint32(3 * i / 2) }), below(4)
		ints, floats              = fill(n, func(int) int64 { return rng.Int64() }), make([]float64, n)
		bits, out32, out64        = make([]uint64, words), make([]uint32, 64*words), make([]int64, n)
		sparse, some, dense       = bitmap(0.01), bitmap(0.15), bitmap(0.9)
		table32, table64          = make([]uint32, 4096), make([]int64, 4096)
		packed                    = make([]byte, PackedSize(max(n, 4096), 64))
		text                      = strings.Repeat("the search for these other things ", 1+n)
		symbols, ends             = new(Symbols), make([]uint32, 1)
	)
	symbols.Set(0, 0, 4)
	return []operation{
		{"Range8", func() { Range8(bits, bytes, 3, 90) }},
		{"Range16", func() { Range16(bits, shorts, 3, 90) }},
		{"Range32", func() { Range32(bits, codes, 3, 2000) }},
		{"RangeInt64", func() { RangeInt64(bits, ints, 3, 1<<62) }},
		{"SelectSparse", func() { Select(out32, sparse, 0) }},
		{"SelectSome", func() { Select(out32, some, 0) }},
		{"SelectDense", func() { Select(out32, dense, 0) }},
		{"Count", func() { Count(some) }},
		{"And", func() { And(bits, some) }},
		{"Or", func() { Or(bits, some) }},
		{"AndNot", func() { AndNot(bits, some) }},
		{"Deposit", func() { Deposit(bits, dense, some) }},
		{"Pack", func() { Pack(packed[:0], codes, 20) }},
		{"Unpack32", func() { Unpack32(out32[:n], packed, 0, 20) }},
		{"Unpack64", func() { Unpack64(out64, packed, 0, 41, 7, 1) }},
		{"Unpack64Step", func() { Unpack64(out64, packed, 0, 41, 7, 1000) }},
		{"Gather32", func() { Gather32(out32, packed, codes, 20) }},
		{"Gather64", func() { Gather64(out64, packed, codes, 41, 7, 1) }},
		{"Gather32Near", func() { Gather32(out32, packed, near, 20) }},
		{"Gather64Near", func() { Gather64(out64, packed, near, 20, 7, 1) }},
		{"CountGroups", func() { CountGroups(table64[:20], few) }},
		{"CountGroupsFewer", func() { CountGroups(table64[:4], fewer) }},
		{"SumGroups", func() { SumGroups(table64[:20], few, ints) }},
		{"SumGroupsFewer", func() { SumGroups(table64[:4], fewer, ints) }},
		{"Lookup32", func() { Lookup32(out32, table32, codes) }},
		{"Lookup64", func() { Lookup64(out64, table64, codes) }},
		{"Lookup32Small", func() { Lookup32(out32, table32[:20], few) }},
		{"Lookup64Small", func() { Lookup64(out64, table64[:20], few) }},
		{"Max32", func() { Max32(codes) }},
		{"SumInt64", func() { SumInt64(ints) }},
		{"SumFloat64", func() { SumFloat64(floats) }},
		{"MinMaxInt64", func() { MinMaxInt64(ints) }},
		{"Unscale", func() { Unscale(floats, ints, 100) }},
		{"Index", func() { Index(text, "theatre") }},
		{"Prefetch", func() { Prefetch(unsafe.Pointer(&table64[0]), codes, 3) }},
		{"ExpandRun", func() { ends[0] = uint32(n); symbols.ExpandRun(packed[:0], bytes, ends) }},
	}
}

func BenchmarkKernels(b *testing.B) {
	for _, n := range []int{4, 20, 2048} {
		for _, op := range operations(n) {
			for _, l := range Levels() {
				b.Run(fmt.Sprintf("%s/%d/%v", op.name, n, l), func(b *testing.B) {
					defer Use(l)()
					for b.Loop() {
						op.run()
					}
				})
			}
		}
	}
}
