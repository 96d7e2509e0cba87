package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

func hashWords() {
	s := avx512
	function("hashWords"+s.name, "(hashes []uint32, words []int64, seed uint64)")
	hashes, words, seed, i := address("hashes"), address("words"), s.broadcast(8, argument("seed")), zero()
	spread, first, second := s.constant(8, 0x9e3779b1), s.constant(8, 0x9e3779b97f4a7c15), s.constant(8, 0xd6e8feb86659fd93)
	one := s.constant(8, 1)
	loop("vector", i, length("hashes"), 8, func() {
		x, other := s.load(at(words, i, 8)), s.indices(8, at(hashes, i, 4))
		VPMULUDQ(spread, other, other)
		s.xor(seed, x, x)
		VPADDQ(other, x, x)
		VPMULLQ(first, x, x)
		VPSRLQ(U8(32), x, other)
		s.xor(other, x, x)
		VPMULLQ(second, x, x)
		VPSRLQ(U8(32), x, x)
		VPMAXUD(one, x, x)
		VPMOVQD(x, at(hashes, i, 4))
	})
	leave()
}

// probe looks each hash up in four slots at once, and takes no branch unless all four hold others. So it neither
// mispredicts nor waits for one cache miss before starting the next. It takes at least one hash.
func probe() {
	function("probeAVX2", "(slots []uint64, shift uint, numbers, places, hashes []uint32)")
	const window, ahead = 4, 24
	slots, shift, hashes, last, i := address("slots"), argument("shift"), address("hashes"), length("hashes"), zero()
	numbers, places, missing, none := address("numbers"), address("places"), immediate(1<<32-1), avx2.constant(8, 0)
	DECQ(last)

	place, found, wanted := GP64(), GP64(), YMM()
	home := func(row scalar) {
		MOVL(at(hashes, row, 4), place.As32())
		SHRXQ(shift, place, place)
	}
	Label("row")
	LEAQ(Mem{Base: i, Disp: ahead}, found)
	CMPQ(found, last)
	CMOVQGT(last, found)
	home(found)
	PREFETCHT0(at(slots, place, 8))
	PREFETCHT0(at(slots, place, 8).Offset(8 * (window - 1)))
	VPBROADCASTD(at(hashes, i, 4), wanted)
	home(i)

	Label("window")
	held, free := avx2.load(at(slots, place, 8)), YMM()
	VPCMPEQQ(none, held, free)
	VPCMPEQD(wanted, held, held)
	VPOR(free, held, held)
	VMOVMSKPD(held, found.As32())
	TZCNTL(found.As32(), found.As32())
	JCS(LabelRef("onward"))
	ADDQ(found, place)
	MOVQ(at(slots, place, 8), found)
	TESTQ(found, found)
	CMOVQEQ(missing, found)
	MOVL(found.As32(), at(numbers, i, 4))
	MOVL(place.As32(), at(places, i, 4))
	INCQ(i)
	CMPQ(i, last)
	JLE(LabelRef("row"))
	leave()

	Label("onward")
	ADDQ(U8(window), place)
	LEAQ(Mem{Base: place, Disp: window}, found)
	CMPQ(found, length("slots"))
	JLE(LabelRef("window"))
	XORL(place.As32(), place.As32())
	JMP(LabelRef("window"))
}

func narrowWords() {
	s := avx512
	function("narrow"+s.name, "(dst []uint32, words []int64, base int64, limit uint64)")
	dst, words, i := address("dst"), address("words"), zero()
	base, limit := s.broadcast(8, argument("base")), s.broadcast(8, argument("limit"))
	loop("vector", i, length("dst"), 8, func() {
		v := s.load(at(words, i, 8))
		VPSUBQ(base, v, v)
		VPMINUQ(limit, v, v)
		VPMOVQD(v, at(dst, i, 4))
	})
	leave()
}

func (s isa) shiftIn() {
	function("shiftIn"+s.name, "(dst, codes []uint32, bits uint)")
	dst, bits := address("dst"), s.broadcast(4, argument("bits"))
	s.sweep("codes", 4, func(_ int, from Mem) {
		v := s.load(beside(from, dst))
		VPSLLVD(bits, v, v)
		s.or(from, v, v)
		s.move(v, beside(from, dst))
	})
	leave()
}
