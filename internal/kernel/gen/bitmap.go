package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
	"github.com/mmcloughlin/avo/reg"
)

// combine applies a bitwise operation to dst and src. For "and" it returns the union of the resulting words.
func (s isa) combine(name string) {
	op := map[string]instruction{"and": s.and, "or": s.or, "andNot": s.andNot}[name]
	var left vector
	if name == "and" {
		function(name+s.name, "(dst, src []uint64) uint64")
		left = s.constant(8, 0)
	} else {
		function(name+s.name, "(dst, src []uint64)")
	}
	src := address("src")
	s.sweep("dst", 8, func(_ int, dst Mem) {
		v := s.load(beside(dst, src))
		op(dst, v, v)
		s.move(v, dst)
		if left != nil {
			s.or(v, left, left)
		}
	})
	if left != nil {
		Store(s.reduce([]vector{left}, 8, s.or), ReturnIndex(0))
	}
	leave()
}

func countAVX2() {
	function("countAVX2", "(bits []uint64) int")
	total := zero()
	avx2.sweep("bits", 8, func(_ int, from Mem) {
		for k := range 4 {
			n := clone(from.Offset(8 * k))
			POPCNTQ(n, n)
			ADDQ(n, total)
		}
	})
	Store(total, ReturnIndex(0))
	RET()
}

func countAVX512() {
	function("countAVX512", "(bits []uint64) int")
	total := avx512.constant(8, 0)
	avx512.sweep("bits", 8, func(_ int, from Mem) {
		n := ZMM()
		VPOPCNTQ(from, n)
		VPADDQ(n, total, total)
	})
	Store(avx512.reduce([]vector{total}, 8, VPADDQ), ReturnIndex(0))
	leave()
}

// selectWords is the frame of Select. For each word, emit writes at least count positions at out, then falls
// through or jumps to "next". bases holds the word's first position in every element.
func (s isa) selectWords(emit func(word, count, out scalar, bases vector)) {
	function("select"+s.name, "(dst []uint32, bits []uint64, base uint64) int")
	dst, bits, i, n := address("dst"), address("bits"), zero(), zero()
	bases, stride := s.broadcast(4, argument("base")), s.constant(4, 64)
	loop("word", i, length("bits"), 1, func() {
		word, count, out := clone(at(bits, i, 8)), GP64(), GP64()
		POPCNTQ(word, count)
		LEAQ(at(dst, n, 4), out)
		ADDQ(count, n)
		emit(word, count, out, bases)
		Label("next")
		VPADDD(stride, bases, bases)
	})
	Store(n, ReturnIndex(0))
	leave()
}

// selectAVX2 peels a fixed number of bits off a sparse word, and looks up each byte of a dense one.
func selectAVX2() {
	const sparse = 4
	positions := table("bitPositions", 256*8, 1, func(i int) int {
		b := uint(i / 8)
		for range i % 8 {
			b &= b - 1
		}
		return bits.TrailingZeros(b) % 8
	})
	eights := table("eights", 8, 4, func(int) int { return 8 })
	avx2.selectWords(func(word, count, out scalar, bases vector) {
		CMPQ(count, U8(sparse))
		JA(LabelRef("dense"))
		base := GP32()
		VMOVD(bases.AsX(), base)
		for k := range sparse {
			position := GP64()
			TZCNTQ(word, position)
			BLSRQ(word, word)
			ADDL(base, position.As32())
			MOVL(position.As32(), Mem{Base: out, Disp: 4 * k})
		}
		JMP(LabelRef("next"))
		Label("dense")
		rows, start := GP64(), avx2.load(bases)
		LEAQ(positions, rows)
		for range 8 {
			b, v := GP64(), YMM()
			MOVBLZX(word.As8(), b.As32())
			SHRQ(U8(8), word)
			VPMOVZXBD(at(rows, b, 8), v)
			VPADDD(start, v, v)
			VMOVDQU(v, Mem{Base: out})
			VPADDD(eights, start, start)
			POPCNTQ(b, b)
			LEAQ(at(out, b, 4), out)
		}
	})
}

// selectAVX512 compresses a word's positions as bytes, then widens 16, 32 or all 64 of them.
func selectAVX512() {
	positions := counting(1)
	avx512.selectWords(func(word, count, out scalar, bases vector) {
		mask, packed := K(), avx512.load(positions)
		KMOVQ(word, mask)
		VPCOMPRESSB(packed, mask, packed)
		for quarter := range 4 {
			if quarter == 1 || quarter == 2 {
				CMPQ(count, U8(16*quarter))
				JBE(LabelRef("next"))
			}
			v, part := ZMM(), packed
			if quarter > 0 {
				VEXTRACTI32X4(U8(quarter), packed, v.AsX())
				part = v
			}
			VPMOVZXBD(part.AsX(), v)
			VPADDD(bases, v, v)
			VMOVDQU32(v, Mem{Base: out, Disp: 64 * quarter})
		}
	})
}

// deposit takes any number of words. dense must not be empty; reads past its end are moved to its last word.
func deposit() {
	function("depositAVX2", "(dst, mask, dense []uint64)")
	dst, mask, dense, last, i := address("dst"), address("mask"), address("dense"), length("dense"), zero()
	DECQ(last)
	used := reg.RCX // SHRD counts in CL.
	XORQ(used, used)
	loop("word", i, length("mask"), 1, func() {
		var words [2]scalar
		for k := range words {
			words[k] = clone(used)
			SHRQ(U8(6), words[k])
			if k > 0 {
				INCQ(words[k])
			}
			CMPQ(words[k], last)
			CMOVQHI(last, words[k])
			MOVQ(at(dense, words[k], 8), words[k])
		}
		SHRQ(reg.CL, words[1], words[0])
		m := clone(at(mask, i, 8))
		PDEPQ(m, words[0], words[0])
		MOVQ(words[0], at(dst, i, 8))
		POPCNTQ(m, m)
		ADDQ(m, used)
	})
	RET()
}
