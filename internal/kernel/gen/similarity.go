package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

// lanes is the number of partial sums of a measure. It is the same at every level, and so the rounding is too.
const lanes = 16

// measure sums the products of two vectors ("dot"), those and the squares of x ("cosine"), or their squared differences.
func (s isa) measure(kind string, size int) {
	function(fmt.Sprint(kind, 8*size, s.name), fmt.Sprintf("(x []float%d, q []float64) (sum, squares float64)", 8*size))
	ways, none := lanes*8/s.bytes, s.constant(8, 0)
	sums, squares := s.accumulators(none)[:ways], s.accumulators(none)[:ways]
	x, q, i := address("x"), address("q"), zero()
	loop("lanes", i, length("x"), lanes, func() {
		PREFETCHT0(at(x, i, size).Offset(1024))
		for way := range ways {
			v, other := s.vector(), at(q, i, 8).Offset(way*s.bytes)
			if from := at(x, i, size).Offset(way * s.bytes * size / 8); size == 4 {
				VCVTPS2PD(from, v)
			} else {
				s.move(from, v)
			}
			switch kind {
			case "distance":
				VSUBPD(other, v, v)
				VMULPD(v, v, v)
			case "cosine":
				square := s.vector()
				VMULPD(v, v, square)
				VADDPD(square, squares[way], squares[way])
				fallthrough
			default:
				VMULPD(other, v, v)
			}
			VADDPD(v, sums[way], sums[way])
		}
	})
	for result, all := range [][]vector{sums, squares} {
		if ways == 4 {
			VADDPD(all[2], all[0], all[0])
			VADDPD(all[3], all[1], all[1])
		}
		sum := XMM()
		VMOVQ(s.reduce(all[:2], 8, VADDPD), sum)
		place, _ := ReturnIndex(result).Resolve()
		VMOVSD(sum, place.Addr)
	}
	leave()
}

// eachRow sets every element of dst to the sum of what step adds to a vector of int32, for each width elements of q.
// A step uses up so many bytes of codes.
func (s isa) eachRow(width, bytes int, step func(codes Mem, q, i scalar, sum vector)) {
	dst, codes, q, n, row := address("dst"), address("codes"), address("q"), length("q"), zero()
	loop("row", row, length("dst"), 1, func() {
		sum, i := s.vector(), zero()
		s.xor(sum, sum, sum)
		loop("block", i, n, width, func() {
			PREFETCHT0(Mem{Base: codes, Disp: 2048})
			step(Mem{Base: codes}, q, i, sum)
			ADDQ(U32(bytes), codes)
		})
		MOVL(s.reduce([]vector{sum}, 4, VPADDD).As32(), at(dst, row, 4))
	})
	leave()
}

func (s isa) dotBytes() {
	function("dotBytes"+s.name, "(dst []int32, codes []int8, q []int16)")
	s.eachRow(64, 64, func(codes Mem, q, i scalar, sum vector) {
		for at16 := 0; at16 < 64; at16 += s.bytes / 2 {
			v := s.vector()
			VPMOVSXBW(codes.Offset(at16), v)
			VPMADDWD(at(q, i, 2).Offset(2*at16), v, v)
			VPADDD(v, sum, sum)
		}
	})
}

// dotNibbles waits on memory, so wider vectors would not help.
func dotNibbles() {
	function("dotNibblesAVX2", "(dst []int32, codes []uint8, q []int8)")
	mask, ones := avx2.constant(1, 15), avx2.constant(2, 1)
	avx2.eachRow(64, 32, func(codes Mem, q, i scalar, sum vector) {
		low, high := avx2.load(codes), YMM()
		VPSRLW(U8(4), low, high)
		for half, v := range []vector{low, high} {
			VPAND(mask, v, v)
			VPMADDUBSW(at(q, i, 1).Offset(32*half), v, v)
		}
		VPADDW(high, low, low)
		VPMADDWD(ones, low, low)
		VPADDD(low, sum, sum)
	})
}
