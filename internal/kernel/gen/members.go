package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
	"github.com/mmcloughlin/avo/reg"
)

// members reads the set as 32-bit words. AVX-512 permutes them, which is several times as quick as a gather, if the set
// fits eight registers or the words of a vector all lie within 32 of the first.
func (s isa) members() {
	function("members"+s.name, "(dst []uint64, codes []uint32, set []uint64, base, step uint64)")
	dst, codes, set, words := address("dst"), address("codes"), address("set"), length("set")
	ADDQ(words, words)
	lastWord := clone(words)
	DECQ(lastWord)
	base, step, wrap := s.broadcast(4, argument("base")), s.broadcast(4, argument("step")), s.broadcast(4, lastWord)
	lowBits, one := s.constant(4, 31), s.constant(4, 1)
	// each runs the loop, in which fetch sets v to the set's words.
	each := func(label string, fetch func(word, v vector)) {
		i := zero()
		loop(label, i, length("codes"), s.bytes/4, func() {
			bit, word, v := s.vector(), s.vector(), s.vector()
			VPMULLD(at(codes, i, 4), step, bit)
			VPADDD(base, bit, bit)
			VPSRLD(U8(5), bit, word)
			s.and(wrap, word, word)
			fetch(word, v)
			if s == avx512 {
				mask := K()
				VPRORVD(bit, v, v)
				VPTESTMD(one, v, mask)
				KMOVW(mask, Mem{Base: dst})
			} else {
				signs := GP32()
				VPANDN(lowBits, bit, bit)
				VPSLLVD(bit, v, v)
				VMOVMSKPS(v, signs)
				MOVB(signs.As8(), Mem{Base: dst})
			}
			ADDQ(U8(s.bytes/32), dst)
		})
		leave()
	}
	if s == avx2 {
		each("vector", func(word, v vector) {
			mask := YMM()
			VPXOR(word, word, v)
			VPCMPEQD(word, word, mask)
			VPGATHERDD(mask, Mem{Base: set, Index: word, Scale: 4}, v)
		})
		return
	}

	CMPQ(words, U8(32))
	JEQ(LabelRef("windows"))
	CMPQ(words, U32(128))
	JA(LabelRef("windows"))
	var parts [8]vector
	for k := range parts { // A set of half the size is loaded twice.
		first := immediate(uint64(16 * k))
		ANDQ(lastWord, first)
		parts[k] = s.load(at(set, first, 4))
	}
	odd, upper := s.constant(4, 32), s.constant(4, 64)
	each("registers", func(word, v vector) {
		var quarters [4]vector
		for k := range quarters {
			quarters[k] = s.load(word)
			VPERMI2D(parts[2*k+1], parts[2*k], quarters[k])
		}
		mask := K()
		VPTESTMD(odd, word, mask)
		VPBLENDMD(quarters[1], quarters[0], mask, quarters[0])
		VPBLENDMD(quarters[3], quarters[2], mask, quarters[2])
		VPTESTMD(upper, word, mask)
		VPBLENDMD(quarters[2], quarters[0], mask, v)
	})

	Label("windows")
	SUBQ(U8(32), words)
	lastWindow := s.broadcast(4, words)
	each("window", func(word, v vector) {
		start, first, mask := ZMM(), GP64(), K()
		VPBROADCASTD(word.AsX(), start)
		VPMINUD(lastWindow, start, start)
		VPSUBD(start, word, v)
		s.stopAbove(v, lowBits, "far")
		VMOVD(start.AsX(), first.As32())
		VPERMI2D(at(set, first, 4).Offset(64), s.load(at(set, first, 4)), v)
		JMP(LabelRef("fetched"))
		Label("far")
		KXNORW(reg.K0, reg.K0, mask)
		VPGATHERDD(Mem{Base: set, Index: word, Scale: 4}, mask, v)
		Label("fetched")
	})
}
