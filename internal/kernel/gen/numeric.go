package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

func (s isa) max32() {
	function("max32"+s.name, "(codes []uint32) uint32")
	most := s.accumulators(s.constant(4, 0))
	s.sweep("codes", 4, func(way int, from Mem) { VPMAXUD(from, most[way], most[way]) })
	Store(s.reduce(most, 4, VPMAXUD).As32(), ReturnIndex(0))
	leave()
}

// sumInt64 returns the sum modulo 1<<64, and the sum of the upper halves, each biased by 1<<31 to be unsigned.
func (s isa) sumInt64() {
	function("sumInt64"+s.name, "(v []int64) (wrapped, uppers uint64)")
	none, sign := s.constant(8, 0), s.constant(8, 1<<63)
	wrapped, uppers := s.accumulators(none), s.accumulators(none)
	s.sweep("v", 8, func(way int, from Mem) {
		v := s.load(from)
		VPADDQ(v, wrapped[way], wrapped[way])
		s.xor(sign, v, v)
		VPSRLQ(U8(32), v, v)
		VPADDQ(v, uppers[way], uppers[way])
	})
	Store(s.reduce(wrapped, 8, VPADDQ), Return("wrapped"))
	Store(s.reduce(uppers, 8, VPADDQ), Return("uppers"))
	leave()
}

func (s isa) sumFloat64() {
	function("sumFloat64"+s.name, "(v []float64) float64")
	sums, sum := s.accumulators(s.constant(8, 0)), XMM()
	s.sweep("v", 8, func(way int, from Mem) { VADDPD(from, sums[way], sums[way]) })
	VMOVQ(s.reduce(sums, 8, VADDPD), sum)
	VZEROUPPER()
	Store(sum, ReturnIndex(0))
	RET()
}

func (s isa) minMaxInt64() {
	function("minMaxInt64"+s.name, "(v []int64) (lo, hi int64)")
	least, most := instruction(VPMINSQ), instruction(VPMAXSQ)
	if s == avx2 {
		keep := func(ifGreater, otherwise int) instruction {
			return func(ops ...Op) {
				greater := YMM()
				VPCMPGTQ(ops[1], ops[0], greater)
				VBLENDVPD(greater, ops[ifGreater], ops[otherwise], ops[2])
			}
		}
		least, most = keep(1, 0), keep(0, 1)
	}
	lo, hi := s.accumulators(s.constant(8, 1<<63-1)), s.accumulators(s.constant(8, 1<<63))
	s.sweep("v", 8, func(way int, from Mem) {
		v := s.load(from)
		least(v, lo[way], lo[way])
		most(v, hi[way], hi[way])
	})
	Store(s.reduce(lo, 8, least), Return("lo"))
	Store(s.reduce(hi, 8, most), Return("hi"))
	leave()
}

func (s isa) unscale() {
	function("unscale"+s.name, "(dst []float64, src []int64, divisorBits uint64)")
	dst, divisor := address("dst"), s.broadcast(8, argument("divisorBits"))
	convert := func(v vector) { VCVTQQ2PD(v, v) }
	divide := func(v vector) { VDIVPD(divisor, v, v) }
	if s == avx512 {
		// Multiplying by the reciprocal is nearly right, and correcting that twice by the exact remainder rounds as
		// division does (Markstein's theorem), in a third of the time.
		reciprocal := s.constant(8, math.Float64bits(1))
		VDIVPD(divisor, reciprocal, reciprocal)
		divide = func(v vector) {
			x := s.load(v)
			VMULPD(reciprocal, x, v)
			for range 2 {
				remainder := s.load(x)
				VFNMADD231PD(divisor, v, remainder)
				VFMADD231PD(reciprocal, remainder, v)
			}
		}
	} else {
		// Each half of the integer is planted in the mantissa of a power of two. Taking the powers away is exact,
		// so only the last addition rounds.
		lowPower := s.constant(8, math.Float64bits(1<<52))
		highPower := s.constant(8, math.Float64bits(1<<84+1<<63))
		both := s.constant(8, math.Float64bits(1<<84+1<<63+1<<52))
		convert = func(v vector) {
			low := YMM()
			VPBLENDD(U8(0b01010101), v, lowPower, low)
			VPSRLQ(U8(32), v, v)
			VPXOR(highPower, v, v)
			VSUBPD(both, v, v)
			VADDPD(low, v, v)
		}
	}
	s.sweep("src", 8, func(_ int, from Mem) {
		v := s.load(from)
		convert(v)
		divide(v)
		s.move(v, beside(from, dst))
	})
	leave()
}
