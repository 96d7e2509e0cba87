package main

import (
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
	"github.com/mmcloughlin/avo/reg"
)

// isa is an instruction set. Its methods hide the differences that kernels do not care about.
type isa struct {
	name  string
	bytes int // In a vector.
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

type (
	vector = reg.VecVirtual
	scalar = reg.GPVirtual
	// instruction takes its operands in Go's order, the destination last.
	instruction = func(...Op)
)

// Instructions by the size of an element in bytes.
var (
	broadcasts = map[int]instruction{1: VPBROADCASTB, 2: VPBROADCASTW, 4: VPBROADCASTD, 8: VPBROADCASTQ}
	adds       = map[int]instruction{1: VPADDB, 2: VPADDW, 4: VPADDD, 8: VPADDQ}
	subtracts  = map[int]instruction{1: VPSUBB, 2: VPSUBW, 4: VPSUBD, 8: VPSUBQ}
	rightBy    = map[int]instruction{4: VPSRLVD, 8: VPSRLVQ}
	leftBy     = map[int]instruction{4: VPSLLVD, 8: VPSLLVQ}
	right      = map[int]instruction{4: VPSRLD, 8: VPSRLQ}
)

// element is the Go type of each size.
var element = map[int]string{1: "uint8", 2: "uint16", 4: "uint32", 8: "int64"}

func (s isa) vector() vector {
	if s == avx512 {
		return ZMM()
	}
	return YMM()
}

func (s isa) move(from, to Op) {
	if s == avx512 {
		VMOVDQU64(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

func (s isa) load(from Op) vector {
	v := s.vector()
	s.move(from, v)
	return v
}

// logic returns the one of two spellings of a bitwise instruction that s has.
func (s isa) logic(narrow func(a, b, to Op), wide instruction) instruction {
	if s == avx512 {
		return wide
	}
	return func(ops ...Op) { narrow(ops[0], ops[1], ops[2]) }
}

func (s isa) and(ops ...Op)    { s.logic(VPAND, VPANDQ)(ops...) }
func (s isa) andNot(ops ...Op) { s.logic(VPANDN, VPANDNQ)(ops...) }
func (s isa) or(ops ...Op)     { s.logic(VPOR, VPORQ)(ops...) }
func (s isa) xor(ops ...Op)    { s.logic(VPXOR, VPXORQ)(ops...) }

// broadcast returns a vector with the low size bytes of r in every element.
func (s isa) broadcast(size int, r scalar) vector {
	v := s.vector()
	VMOVQ(r, v.AsX())
	broadcasts[size](v.AsX(), v)
	return v
}

// constant returns a vector with value in every element.
func (s isa) constant(size int, value uint64) vector { return s.broadcast(size, immediate(value)) }

func immediate(value uint64) scalar {
	r := GP64()
	MOVQ(U64(value), r)
	return r
}

func clone(from Op) scalar {
	r := GP64()
	MOVQ(from, r)
	return r
}

func zero() scalar {
	r := GP64()
	XORL(r.As32(), r.As32())
	return r
}

// argument loads a 64-bit parameter.
func argument(name string) scalar {
	r := GP64()
	Load(Param(name), r)
	return r
}

// address and length load the parts of a slice or string parameter.
func address(name string) scalar {
	r := GP64()
	Load(Param(name).Base(), r)
	return r
}

func length(name string) scalar {
	r := GP64()
	Load(Param(name).Len(), r)
	return r
}

// at addresses element i of an array.
func at(base, i scalar, size int) Mem { return Mem{Base: base, Index: i, Scale: uint8(size)} }

var tables = map[string]Mem{}

// table returns read-only data of count elements of the given size, defined once for each name.
func table(name string, count, size int, value func(i int) int) Mem {
	if m, ok := tables[name]; ok {
		return m
	}
	var data []byte
	for i := range count {
		data = binary.LittleEndian.AppendUint64(data, uint64(value(i)))[:len(data)+size]
	}
	tables[name] = GLOBL(name, RODATA|NOPTR)
	for i := 0; i < len(data); i += 8 {
		DATA(i, U64(binary.LittleEndian.Uint64(data[i:])))
	}
	return tables[name]
}

// counting returns a vector's worth of the numbers from zero up.
func counting(size int) Mem {
	return table(fmt.Sprint("counting", 8*size), 64/size, size, func(i int) int { return i })
}

// loop runs body for i from its present value in steps, while a whole step fits below n.
func loop(name string, i, n scalar, step int, body func()) {
	last := GP64()
	LEAQ(Mem{Base: n, Disp: -step}, last)
	JMP(LabelRef(name + "_test"))
	Label(name)
	body()
	ADDQ(U32(step), i)
	Label(name + "_test")
	CMPQ(i, last)
	JLE(LabelRef(name))
}

const unroll = 4

// sweep runs body on each vector of a slice parameter, unrolled. way tells the copies of the body apart.
func (s isa) sweep(name string, size int, body func(way int, from Mem)) {
	base, n, i := address(name), length(name), zero()
	for _, ways := range []int{unroll, 1} {
		loop(fmt.Sprint("by", ways), i, n, ways*s.bytes/size, func() {
			for way := range ways {
				body(way, at(base, i, size).Offset(way*s.bytes))
			}
		})
	}
}

// beside returns the place in another array that corresponds to m.
func beside(m Mem, base scalar) Mem {
	m.Base = base
	return m
}

// accumulators returns a copy of start for each way of a sweep.
func (s isa) accumulators(start vector) []vector {
	all := make([]vector, unroll)
	for way := range all {
		all[way] = s.load(start)
	}
	return all
}

// reduce folds every element of the vectors into one with op, and returns it in the low size bytes.
func (s isa) reduce(all []vector, size int, op instruction) scalar {
	v, other := all[0], s.vector()
	for _, next := range all[1:] {
		op(next, v, v)
	}
	if s == avx512 {
		VALIGNQ(U8(4), v, v, other)
		op(other, v, v)
		VALIGNQ(U8(2), v, v, other)
	} else {
		VEXTRACTI128(U8(1), v, other.AsX())
	}
	op(other, v, v)
	for bytes := 8; bytes >= size; bytes /= 2 {
		VPSRLDQ(U8(bytes), v, other)
		op(other, v, v)
	}
	r := GP64()
	VMOVQ(v.AsX(), r)
	return r
}

// leave returns from a routine that used vectors.
func leave() {
	VZEROUPPER()
	RET()
}
