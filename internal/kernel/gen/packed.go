package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
	"github.com/mmcloughlin/avo/reg"
)

// scaled declares a routine that writes values of the given size; 64-bit ones are scaled by a base and a step.
// It runs body once for each way of scaling, with a name for labels and a function that scales a vector in place.
func (s isa) scaled(name string, size int, parameters, results string, body func(label string, scale func(vector))) {
	parameters = fmt.Sprintf("dst []%s, src []byte, %s, width uint", element[size], parameters)
	name = fmt.Sprint(name, 8*size, s.name)
	if size == 4 {
		function(name, "("+parameters+")"+results)
		body("plain", func(vector) {})
		return
	}
	function(name, "("+parameters+", base, step int64)"+results)
	base, step := s.broadcast(8, argument("base")), argument("step")
	CMPQ(step, U8(1))
	JNE(LabelRef("multiply"))
	body("plain", func(v vector) { VPADDQ(base, v, v) })
	Label("multiply")
	steps := s.broadcast(8, step)
	body("stepped", func(v vector) {
		s.multiply(steps, v)
		VPADDQ(base, v, v)
	})
}

// multiply sets v to the low 64 bits of v*by.
func (s isa) multiply(by, v vector) {
	if s == avx512 {
		VPMULLQ(by, v, v)
		return
	}
	cross, other := YMM(), YMM()
	VPSRLQ(U8(32), v, cross)
	VPMULUDQ(by, cross, cross)
	VPSRLQ(U8(32), by, other)
	VPMULUDQ(v, other, other)
	VPADDQ(other, cross, cross)
	VPSLLQ(U8(32), cross, cross)
	VPMULUDQ(by, v, v)
	VPADDQ(cross, v, v)
}

// lowBits returns a vector with the low width bits of each element set.
func (s isa) lowBits(size int, width scalar) vector {
	ones := immediate(1<<64 - 1)
	BZHIQ(width, ones, ones)
	return s.broadcast(size, ones)
}

// extractor returns a function that loads a vector of packed values, the first at the given bit of its first byte,
// and moves each to the bottom of its own element. A value is cut from the two elements that it straddles.
func (s isa) extractor(size int, bit, width scalar) func(from Mem) vector {
	shift, low, high := s.broadcast(size, width), s.vector(), s.vector()
	VPMULLD(counting(size), shift, shift)
	adds[size](s.broadcast(size, bit), shift, shift)
	right[size](U8(map[int]int{4: 5, 8: 6}[size]), shift, low)
	s.and(s.constant(size, uint64(8*size-1)), shift, shift)
	if size == 8 { // VPERMD moves halves, so element k is the pair 2k, 2k+1.
		VPSHUFD(U8(0b10_10_00_00), low, low)
		VPADDD(low, low, low)
		VPADDD(s.constant(8, 1<<32), low, low)
	}
	VPADDD(s.constant(4, uint64(size/4)), low, high)
	var back vector
	if s == avx2 {
		back = s.constant(size, uint64(8*size))
		subtracts[size](shift, back, back)
	}
	return func(from Mem) vector {
		v, next := s.load(from), s.vector()
		VPERMD(v, high, next)
		VPERMD(v, low, v)
		if s == avx512 {
			map[int]instruction{4: VPSHRDVD, 8: VPSHRDVQ}[size](shift, next, v)
			return v
		}
		rightBy[size](shift, v, v)
		leftBy[size](back, next, next)
		s.or(next, v, v)
		return v
	}
}

// batch is how many values a scan reads at a time. Routines that read a column ask for the next batch as they go,
// because the processor's own prefetcher stops at the end of each small page of a mapped file.
const batch = 2048

func batchBytes(width scalar) scalar {
	bytes := GP64()
	IMUL3Q(U32(batch/8), width, bytes)
	return bytes
}

// unpack fills dst, in groups of 16, with the values that start at the given bit of src. A group is a whole number
// of bytes, so each of its vectors has the same layout every time.
func (s isa) unpack(size int) {
	s.scaled("unpack", size, "bit", "", func(label string, scale func(vector)) {
		lanes := s.bytes / size
		step := max(lanes, 8)
		src, width := address("src"), argument("width")
		var offsets []scalar
		var extracts []func(Mem) vector
		for lane := 0; lane < step; lane += lanes {
			bit := GP64()
			IMUL3Q(U8(lane), width, bit)
			ADDQ(argument("bit"), bit)
			offset := clone(bit)
			SHRQ(U8(3), offset)
			ANDQ(U8(7), bit)
			offsets, extracts = append(offsets, offset), append(extracts, s.extractor(size, bit, width))
		}
		dst, mask, i, ahead := address("dst"), s.lowBits(size, width), zero(), batchBytes(width)
		loop(label, i, length("dst"), 16, func() {
			PREFETCHT1(at(src, ahead, 1))
			for lane := 0; lane < 16; lane += step {
				for k, extract := range extracts {
					v := extract(at(src, offsets[k], 1))
					s.and(mask, v, v)
					scale(v)
					s.move(v, at(dst, i, size).Offset(lane*size+k*s.bytes))
				}
				LEAQ(at(src, width, step/8), src)
			}
		})
		leave()
	})
}

// stopAbove jumps to label if a 32-bit element of v is above its limit, unsigned.
func (s isa) stopAbove(v, limit vector, label string) {
	if s == avx512 {
		const greater = U8(6)
		mask := K()
		VPCMPUD(greater, limit, v, mask)
		KORTESTW(mask, mask)
	} else {
		most := YMM()
		VPMAXUD(v, limit, most)
		VPXOR(limit, most, most)
		VPTEST(most, most)
	}
	JNZ(LabelRef(label))
}

// indices loads as many 32-bit numbers as a vector has elements of the given size, widened to that size.
func (s isa) indices(size int, from Mem) vector {
	if size == 4 {
		return s.load(from)
	}
	v := s.vector()
	VPMOVZXDQ(from, v)
	return v
}

// fetch loads 8 bytes from each of the offsets after base.
func (s isa) fetch(base scalar, offsets vector) vector {
	v, from := s.vector(), Mem{Base: base, Index: offsets, Scale: 1}
	s.xor(offsets, offsets, v) // Breaks the dependency on the last gather.
	if s == avx512 {
		mask := K()
		KXNORW(reg.K0, reg.K0, mask)
		VPGATHERQQ(from, mask, v)
	} else {
		mask := YMM()
		VPCMPEQD(offsets, offsets, mask)
		VPGATHERQQ(mask, from, v)
	}
	return v
}

// gather reads the values at whole vectors of rows, stops before a vector with a row above last, and returns how
// many it read.
func (s isa) gather(size int) {
	s.scaled("gather", size, "rows []uint32, last", " int", func(label string, scale func(vector)) {
		dst, src, rows, width, i := address("dst"), address("src"), address("rows"), argument("width"), zero()
		last, widths := s.broadcast(4, argument("last")), s.broadcast(8, width)
		mask, seven := s.lowBits(8, width), s.constant(8, 7)
		loop(label, i, length("rows"), s.bytes/8, func() {
			bit, offset := s.indices(8, at(rows, i, 4)), s.vector()
			s.stopAbove(bit, last, label+"_done")
			VPMULUDQ(widths, bit, bit)
			VPSRLQ(U8(3), bit, offset)
			s.and(seven, bit, bit)
			v := s.fetch(src, offset)
			VPSRLVQ(bit, v, v)
			s.and(mask, v, v)
			scale(v)
			switch to := at(dst, i, size); {
			case size == 8:
				s.move(v, to)
			case s == avx512:
				VPMOVQD(v, to)
			default:
				VPSHUFD(U8(0b10_00_10_00), v, v)
				VPERMQ(U8(0b10_00_10_00), v, v)
				VMOVDQU(v.AsX(), to)
			}
		})
		Label(label + "_done")
		Store(i, ReturnIndex(0))
		leave()
	})
}

// pick is gather for rows that ascend in small steps, as those that a filter leaves do. It cuts each vector's values
// from the 128 bytes that start at the multiple of 8 rows before its first, which is several times quicker than
// fetching them one by one. It stops before a vector whose rows do not all lie in such a window, or whose window starts
// after row last.
func pick(size int) {
	s := avx512
	s.scaled("pick", size, "rows []uint32, last, span", " int", func(label string, scale func(vector)) {
		dst, src, rows, width, last, i := address("dst"), address("src"), address("rows"), argument("width"), argument("last"), zero()
		span, widths, ahead := s.broadcast(size, argument("span")), s.broadcast(size, width), batchBytes(width)
		mask, one, aligned := s.lowBits(size, width), s.constant(size, 1), s.constant(size, 1<<32-8)
		ADDQ(src, ahead)
		permute := map[int]instruction{4: VPERMI2D, 8: VPERMI2Q}[size]
		loop(label, i, length("rows"), s.bytes/size, func() {
			first, bit, start := GP64(), s.indices(size, at(rows, i, 4)), ZMM()
			MOVL(at(rows, i, 4), first.As32())
			CMPQ(first, last)
			JHI(LabelRef(label + "_done"))
			VPANDD_BCST(at(rows, i, 4), aligned, start)
			VPSUBD(start, bit, bit)
			s.stopAbove(bit, span, label+"_done")
			SHRQ(U8(3), first)
			IMULQ(width, first)
			PREFETCHT1(at(ahead, first, 1))
			low, high := s.load(at(src, first, 1)), s.load(at(src, first, 1).Offset(64))
			v, next := ZMM(), ZMM()
			VPMULLW(widths, bit, bit)
			right[size](U8(map[int]int{4: 5, 8: 6}[size]), bit, v)
			VPADDD(one, v, next)
			permute(high, low, v)
			permute(high, low, next)
			map[int]instruction{4: VPSHRDVD, 8: VPSHRDVQ}[size](bit, next, v)
			s.and(mask, v, v)
			scale(v)
			s.move(v, at(dst, i, size))
		})
		Label(label + "_done")
		Store(i, ReturnIndex(0))
		leave()
	})
}

// lookup keeps a table of at most four vectors, and not empty, in registers. It stops before a vector with a code
// out of range, and returns how many codes it looked up.
func lookup(size int) {
	function(fmt.Sprint("lookup", 8*size, "AVX512"), fmt.Sprintf("(dst, table []%s, codes []uint32) int", element[size]))
	s, lanes := avx512, 64/size
	load := map[int]func(from, mask, to Op){4: VMOVDQU32_Z, 8: VMOVDQU64_Z}[size]
	permute := map[int]instruction{4: VPERMI2D, 8: VPERMI2Q}[size]
	test := map[int]instruction{4: VPTESTMD, 8: VPTESTMQ}[size]
	dst, table, codes, entries := address("dst"), address("table"), address("codes"), length("table")
	present := immediate(1<<64 - 1)
	BZHIQ(entries, present, present)
	var parts [4]vector
	for k := range parts {
		mask := K()
		parts[k] = ZMM()
		KMOVQ(present, mask)
		load(Mem{Base: table, Disp: 64 * k}, mask, parts[k])
		SHRQ(U8(lanes), present)
	}
	DECQ(entries)
	last, half, i := s.broadcast(4, entries), s.constant(size, uint64(2*lanes)), zero()
	loop("vector", i, length("codes"), lanes, func() {
		v, upper, lower := s.indices(size, at(codes, i, 4)), K(), K()
		s.stopAbove(v, last, "done")
		test(half, v, upper)
		KNOTW(upper, lower)
		permute(parts[1], parts[0], lower, v)
		permute(parts[3], parts[2], upper, v)
		s.move(v, at(dst, i, size))
	})
	Label("done")
	Store(i, ReturnIndex(0))
	leave()
}

// prefetch takes any number of slots.
func prefetch() {
	function("prefetchAVX2", "(table uintptr, slots []uint32, shift uint)")
	base, slots, shift, i := argument("table"), address("slots"), argument("shift"), zero()
	loop("slot", i, length("slots"), 1, func() {
		offset := GP64()
		MOVL(at(slots, i, 4), offset.As32())
		SHLXQ(shift, offset, offset)
		PREFETCHT0(at(base, offset, 1))
	})
	RET()
}
