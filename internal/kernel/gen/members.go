package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
	"github.com/mmcloughlin/avo/reg"
)

// members reads the set as 32-bit words. Where those of a vector all lie within 32 of the first, AVX-512 permutes them,
// which is several times as quick as a gather.
func (s isa) members() {
	function("members"+s.name, "(dst []uint64, codes []uint32, set []uint64, base, step uint64)")
	dst, codes, set, words, i := address("dst"), address("codes"), address("set"), length("set"), zero()
	ADDQ(words, words)
	lastWord := clone(words)
	DECQ(lastWord)
	base, step, wrap := s.broadcast(4, argument("base")), s.broadcast(4, argument("step")), s.broadcast(4, lastWord)
	lowBits := s.constant(4, 31)
	var lastWindow, one vector
	if s == avx512 {
		SUBQ(U8(32), words)
		lastWindow, one = s.broadcast(4, words), s.constant(4, 1)
	}
	loop("vector", i, length("codes"), s.bytes/4, func() {
		bit, word, v := s.vector(), s.vector(), s.vector()
		VPMULLD(at(codes, i, 4), step, bit)
		VPADDD(base, bit, bit)
		VPSRLD(U8(5), bit, word)
		s.and(wrap, word, word)
		from := Mem{Base: set, Index: word, Scale: 4}
		if s == avx2 {
			mask, signs := YMM(), GP32()
			VPXOR(word, word, v)
			VPCMPEQD(word, word, mask)
			VPGATHERDD(mask, from, v)
			VPANDN(lowBits, bit, bit)
			VPSLLVD(bit, v, v)
			VMOVMSKPS(v, signs)
			MOVB(signs.As8(), Mem{Base: dst})
			INCQ(dst)
			return
		}
		start, first, mask := ZMM(), GP64(), K()
		VPBROADCASTD(word.AsX(), start)
		VPMINUD(lastWindow, start, start)
		VPSUBD(start, word, v)
		s.stopAbove(v, lowBits, "far")
		VMOVD(start.AsX(), first.As32())
		VPERMI2D(at(set, first, 4).Offset(64), s.load(at(set, first, 4)), v)
		JMP(LabelRef("test"))
		Label("far")
		KXNORW(reg.K0, reg.K0, mask)
		VPGATHERDD(from, mask, v)
		Label("test")
		VPRORVD(bit, v, v)
		VPTESTMD(one, v, mask)
		KMOVW(mask, Mem{Base: dst})
		ADDQ(U8(2), dst)
	})
	leave()
}
