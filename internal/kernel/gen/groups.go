package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

// groupRegisters returns, for each of count groups, its number in every element and a vector of zeros.
func groupRegisters(count int) (numbers, totals []vector) {
	for g := range count {
		numbers, totals = append(numbers, avx512.constant(4, uint64(g))), append(totals, avx512.constant(8, 0))
	}
	return numbers, totals
}

// tally stores the sum of each of count groups, whose totals stay in registers. It takes rows 16 at a time.
func tally(kind string, count int, add instruction) {
	s := avx512
	function(fmt.Sprint("sum", count, kind, s.name), "(sums *[8]int64, groups []uint32, rows []int64)")
	groups, rows, i := address("groups"), address("rows"), zero()
	numbers, totals := groupRegisters(count)
	_, others := groupRegisters(count)
	loop("vector", i, length("groups"), 16, func() {
		of, low, high := s.load(at(groups, i, 4)), s.load(at(rows, i, 8)), s.load(at(rows, i, 8).Offset(64))
		for g := range count {
			mask := K()
			VPCMPEQD(numbers[g], of, mask)
			add(low, totals[g], mask, totals[g])
			KSHIFTRW(U8(8), mask, mask)
			add(high, others[g], mask, others[g])
		}
	})
	sums := argument("sums")
	for g := range count {
		MOVQ(s.reduce([]vector{totals[g], others[g]}, 8, add), Mem{Base: sums, Disp: 8 * g})
	}
	leave()
}

// countGroups stores how many rows each of 8 groups has. It takes rows 128 at a time: each adds one to its group's 4
// bits of a counter, and then the counters are widened.
func countGroups() {
	s := avx512
	function("count8"+s.name, "(counts *[8]uint32, groups []uint32)")
	groups, i := address("groups"), zero()
	one, nibble := s.constant(4, 1), s.constant(4, 15)
	_, totals := groupRegisters(8)
	const vectors = 8
	loop("block", i, length("groups"), 16*vectors, func() {
		counters := s.constant(4, 0)
		for k := range vectors {
			v := ZMM()
			VPSLLD(U8(2), at(groups, i, 4).Offset(64*k), v)
			VPSLLVD(v, one, v)
			VPADDD(v, counters, counters)
		}
		for _, total := range totals {
			v := ZMM()
			s.and(nibble, counters, v)
			VPADDD(v, total, total)
			VPSRLD(U8(4), counters, counters)
		}
	})
	counts := argument("counts")
	for g, total := range totals {
		MOVL(s.reduce([]vector{total}, 4, VPADDD).As32(), Mem{Base: counts, Disp: 4 * g})
	}
	leave()
}
