package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

func narrow() {
	rangePacked(1)
	rangePacked(2)
	widen()
	spread()
	avx2.addSlope()
	avx512.addSlope()
	addGaps()
}

// rangePacked is compareRange for packed values, which it moves to elements of the given size. The lanes are followed by
// their shifts.
func rangePacked(size int) {
	s := avx512
	function(fmt.Sprint("rangePacked", 8*size, s.name), "(dst []uint64, src []byte, lanes *[64]byte, width uint, lo, span uint64)")
	dst, src, lanes, width, i := address("dst"), address("src"), argument("lanes"), argument("width"), zero()
	bytes, shifts := s.load(Mem{Base: lanes}), s.load(Mem{Base: lanes, Disp: 64})
	lo, span := s.broadcast(size, argument("lo")), s.broadcast(size, argument("span"))
	mask, ahead := s.lowBits(size, width), batchBytes(width)
	loop("word", i, length("dst"), 1, func() {
		KMOVQ(within512(size, func(int) vector {
			v := s.vector()
			PREFETCHT1(at(src, ahead, 1))
			VPERMB(Mem{Base: src}, bytes, v)
			VPMULTISHIFTQB(v, shifts, v)
			s.and(mask, v, v)
			subtracts[size](lo, v, v)
			LEAQ(at(src, width, 8/size), src)
			return v
		}, span), at(dst, i, 8))
	})
	leave()
}

// widen fills each word of dst with the next step bits of src, deposited on a mask. It takes words in pairs, which use a
// whole number of bytes.
func widen() {
	function("widenAVX2", "(dst, src []byte, bit, step uint, mask uint64)")
	dst, src, mask, i := address("dst"), address("src"), argument("mask"), zero()
	stride, shifts, offsets := argument("step"), [2]scalar{argument("bit"), argument("bit")}, [2]scalar{}
	ADDQ(stride, shifts[1])
	SHRQ(U8(2), stride)
	for k, shift := range shifts {
		offsets[k] = clone(shift)
		SHRQ(U8(3), offsets[k])
		ANDQ(U8(7), shift)
	}
	loop("pair", i, length("dst"), 16, func() {
		for k, shift := range shifts {
			word := GP64()
			SHRXQ(shift, at(src, offsets[k], 1), word)
			PDEPQ(mask, word, word)
			MOVQ(word, at(dst, i, 1).Offset(8*k))
		}
		ADDQ(stride, src)
	})
	RET()
}

// spread takes whole words of the mask.
func spread() {
	s := avx512
	function("spreadAVX512", "(dst []uint32, mask []uint64, dense []uint32, usual uint64)")
	dst, mask, dense, i := address("dst"), address("mask"), address("dense"), zero()
	usual := s.broadcast(4, argument("usual"))
	loop("vector", i, length("dst"), 16, func() {
		bits, taken, v := GP64(), K(), s.load(usual)
		MOVWQZX(Mem{Base: mask}, bits)
		KMOVW(bits.As32(), taken)
		VPEXPANDD(Mem{Base: dense}, taken, v)
		s.move(v, at(dst, i, 4))
		POPCNTQ(bits, bits)
		LEAQ(at(dense, bits, 4), dense)
		ADDQ(U8(2), mask)
	})
	leave()
}

// addSlope multiplies by the whole part of the slope and by its fraction apart, so that both products fit 32 bits.
func (s isa) addSlope() {
	const slopeBits = 11
	function("addSlope"+s.name, "(dst, src, places []uint32, base, slope uint64)")
	dst, src, places, i := address("dst"), address("src"), address("places"), zero()
	base, whole, fraction := s.broadcast(4, argument("base")), s.broadcast(4, argument("slope")), s.constant(4, 1<<slopeBits-1)
	s.and(whole, fraction, fraction)
	VPSRLD(U8(slopeBits), whole, whole)
	loop("vector", i, length("dst"), s.bytes/4, func() {
		v, part := s.load(at(places, i, 4)), s.vector()
		VPMADDWD(fraction, v, part)
		VPSRLD(U8(slopeBits), part, part)
		VPMULLD(whole, v, v)
		VPADDD(at(src, i, 4), part, part)
		VPADDD(base, v, v)
		VPADDD(part, v, v)
		s.move(v, at(dst, i, 4))
	})
	leave()
}

// addGaps sums each vector in four steps, by adding it to itself moved up.
func addGaps() {
	s := avx512
	function("addGapsAVX512", "(gaps []uint32, before, mask uint64)")
	gaps, i := address("gaps"), zero()
	before, mask := s.broadcast(4, argument("before")), s.broadcast(4, argument("mask"))
	none, one, last := s.constant(4, 0), s.constant(4, 1), s.constant(4, 15)
	loop("vector", i, length("gaps"), 16, func() {
		v, moved := s.vector(), s.vector()
		VPADDD(at(gaps, i, 4), one, v)
		for by := 1; by < 16; by *= 2 {
			VALIGND(U8(16-by), none, v, moved)
			VPADDD(moved, v, v)
		}
		VPADDD(before, v, v)
		VPERMD(v, last, before)
		s.and(mask, v, v)
		s.move(v, at(gaps, i, 4))
	})
	leave()
}
