package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

// compareRange tests code-lo <= span, unsigned, for whole groups of 64 codes.
func (s isa) compareRange(size int) {
	function(fmt.Sprint("range", 8*size, s.name),
		fmt.Sprintf("(dst []uint64, codes []%s, lo, span uint64)", element[size]))
	dst, codes, n, i := address("dst"), address("codes"), length("codes"), zero()
	lo, span := s.broadcast(size, argument("lo")), s.broadcast(size, argument("span"))
	if s == avx2 { // It compares only signed numbers, so flip the sign of both sides.
		sign := s.constant(size, 1<<(8*size-1))
		s.xor(sign, lo, lo)
		s.xor(sign, span, span)
	}
	offset := func(k int) vector {
		v := s.load(at(codes, i, size).Offset(k * s.bytes))
		subtracts[size](lo, v, v)
		return v
	}
	loop("word", i, n, 64, func() {
		for line := range size {
			PREFETCHT1(at(codes, i, size).Offset(batch*size + 64*line))
		}
		if s == avx512 {
			KMOVQ(within512(size, offset, span), Mem{Base: dst})
		} else {
			for half := range 2 {
				bits := above256(size, func(k int) vector { return offset(half*size + k) }, span)
				NOTL(bits.As32())
				MOVL(bits.As32(), Mem{Base: dst, Disp: 4 * half})
			}
		}
		ADDQ(U8(8), dst)
	})
	leave()
}

// within512 returns a mask of which of 64 elements are at most span.
func within512(size int, offset func(int) vector, span vector) Op {
	const lessOrEqual = U8(2)
	compare := map[int]instruction{1: VPCMPUB, 2: VPCMPUW, 4: VPCMPUD, 8: VPCMPUQ}[size]
	join := map[int]func(low, high, to Op){8: KUNPCKBW, 16: KUNPCKWD, 32: KUNPCKDQ}
	var within func(k, count int) Op
	within = func(k, count int) Op {
		mask := K()
		if count == 1 {
			compare(lessOrEqual, span, offset(k), mask)
		} else {
			low, high := within(k, count/2), within(k+count/2, count/2)
			join[count/2*64/size](low, high, mask)
		}
		return mask
	}
	return within(0, size)
}

// above256 returns a bit for each of 32 elements that is greater than span.
func above256(size int, offset func(int) vector, span vector) scalar {
	compare := map[int]instruction{1: VPCMPGTB, 2: VPCMPGTW, 4: VPCMPGTD, 8: VPCMPGTQ}[size]
	above := func(k int) vector {
		v := offset(k)
		compare(span, v, v)
		return v
	}
	// narrow packs count vectors of results into one. Packing works within 16-byte halves, hence the reordering.
	var narrow func(k, count int) vector
	narrow = func(k, count int) vector {
		if count == 1 {
			return above(k)
		}
		low, high := narrow(k, count/2), narrow(k+count/2, count/2)
		VPACKSSWB(high, low, low)
		VPERMQ(U8(0b11_01_10_00), low, low)
		return low
	}
	bits := GP64()
	VPMOVMSKB(narrow(0, size), bits.As32())
	return bits
}

// candidate returns the first position below count at which the first, middle and last bytes of the needle match,
// or else where less than a step of 64 positions is left.
func (s isa) candidate() {
	function("candidate"+s.name, "(haystack, needle string, count int) int")
	haystack, needle, last := address("haystack"), address("needle"), length("needle")
	middle := clone(last)
	SHRQ(U8(1), middle)
	DECQ(last)
	starts := []scalar{zero(), middle, last}
	var wanted []vector
	for _, start := range starts {
		v := s.vector()
		VPBROADCASTB(at(needle, start, 1), v)
		wanted = append(wanted, v)
		ADDQ(haystack, start)
	}
	i, bits := zero(), GP64()
	// matches sets a bit of to for each position of one vector.
	matches := func(offset int, to scalar) {
		differ := s.vector()
		s.xor(at(starts[0], i, 1).Offset(offset), wanted[0], differ)
		for k := 1; k < len(starts); k++ {
			v := s.vector()
			s.xor(at(starts[k], i, 1).Offset(offset), wanted[k], v)
			s.or(v, differ, differ)
		}
		if s == avx512 {
			mask := K()
			VPTESTNMB(differ, differ, mask)
			KMOVQ(mask, to)
			return
		}
		none := s.vector()
		s.xor(none, none, none)
		VPCMPEQB(none, differ, differ)
		VPMOVMSKB(differ, to.As32())
	}
	loop("scan", i, argument("count"), 64, func() {
		matches(0, bits)
		if s == avx2 {
			high := GP64()
			matches(32, high)
			SHLQ(U8(32), high)
			ORQ(high, bits)
		}
		TESTQ(bits, bits)
		JNZ(LabelRef("found"))
	})
	Store(i, ReturnIndex(0))
	leave()
	Label("found")
	TZCNTQ(bits, bits)
	ADDQ(bits, i)
	Store(i, ReturnIndex(0))
	leave()
}
