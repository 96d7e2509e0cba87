package main

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive,staticcheck // Reads as assembly.
	. "github.com/mmcloughlin/avo/operand" //nolint:revive,staticcheck // Reads as assembly.
)

// Symbols are expanded from planes: nine tables of 256 bytes, indexed by code. Plane p holds byte p of each symbol;
// the last holds a mask with a bit for each byte that the symbol has.
const (
	planeBytes = 256
	maskPlane  = 8
)

// splitPlanes writes the planes of 256 symbols.
func splitPlanes() {
	function("splitPlanesAVX512", "(planes []byte, words *[256]uint64, lengths *[256]uint8)")
	planes, words, lengths := address("planes"), argument("words"), argument("lengths")
	evens := avx512.load(table("evenBytes", 64, 1, func(i int) int { return 2 * i }))
	odds := avx512.constant(1, 1)
	VPADDB(evens, odds, odds)
	masks := avx512.load(table("lengthMasks", 64, 1, func(i int) int { return 1<<min(i, 8) - 1 }))
	code := zero()
	loop("quarter", code, immediate(planeBytes), 64, func() {
		var rows [8]vector
		for k := range rows {
			rows[k] = avx512.load(at(words, code, 8).Offset(64 * k))
		}
		for range 3 { // Parting even bytes from odd ones three times transposes 64 by 8.
			var next [8]vector
			for k := range next {
				next[k] = avx512.load([]vector{evens, odds}[k/4])
				VPERMI2B(rows[k%4*2+1], rows[k%4*2], next[k])
			}
			rows = next
		}
		for p, row := range rows {
			VMOVDQU64(row, at(planes, code, 1).Offset(p*planeBytes))
		}
		v := avx512.load(at(lengths, code, 1))
		VPERMB(masks, v, v)
		VMOVDQU64(v, at(planes, code, 1).Offset(maskPlane*planeBytes))
	})
	leave()
}

// planeReader returns a function that looks 64 codes up in a plane. Of each half of a plane, kept holds the
// first 64 bytes in a register.
func planeReader(planes scalar, kept [][2]vector, codes vector) func(plane int) vector {
	halves := [2]Op{K(), K()}
	VPMOVB2M(codes, halves[1])
	KNOTQ(halves[1], halves[0])
	return func(plane int) vector {
		v := avx512.load(codes)
		for half, mask := range halves {
			from := Mem{Base: planes, Disp: plane*planeBytes + 128*half}
			VPERMI2B(from.Offset(64), kept[plane][half], mask, v)
		}
		return v
	}
}

// interleave turns 8 planes of 64 symbols into 8 vectors of 8 symbols. It works within 16-byte lanes, so symbols
// 2r and 2r+1 of each lane land in vector r.
func interleave(rows [8]vector) [8]vector {
	steps := [][2]instruction{{VPUNPCKLBW, VPUNPCKHBW}, {VPUNPCKLWD, VPUNPCKHWD}, {VPUNPCKLDQ, VPUNPCKHDQ}}
	for step, unpack := range steps {
		var next [8]vector
		run := 1 << step
		for group := 0; group < 8; group += 2 * run {
			for k := range run {
				for half, op := range unpack {
					v := ZMM()
					op(rows[group+run+k], rows[group+k], v)
					next[group+2*k+half] = v
				}
			}
		}
		rows = next
	}
	return rows
}

// findLiterals drops from escapes the bits of bytes that only look like one, and returns the bits of the literals.
// pending is 1 if the first byte is a literal.
func findLiterals(escapes, pending scalar) scalar {
	literals, both := GP64(), GP64()
	JMP(LabelRef("literals"))
	Label("not_escape")
	BLSIQ(both, both)
	XORQ(both, escapes)
	Label("literals")
	LEAQ(at(pending, escapes, 2), literals)
	MOVQ(literals, both)
	ANDQ(escapes, both)
	JNZ(LabelRef("not_escape"))
	return literals
}

// expandBlock expands a block of any length but zero into out, which needs room for 8 bytes a code, counting codes
// in whole vectors. It leaves each code's mask in masks, and in offsets where each group of 8 codes starts in out.
// lone is 1 if the block ends in a lone escape.
func expandBlock() {
	function("expandBlockAVX512", "(out, block, planes, masks []byte, offsets []uint32) (written, lone int)")
	out, block, planes := address("out"), address("block"), address("planes")
	masks, offsets, left := address("masks"), address("offsets"), length("block")
	order := avx512.load(table("laneOrder", 64, 1, func(i int) int { return i%16/2*8 + i/16*2 + i%2 }))
	escape, one := avx512.constant(1, 255), avx512.constant(1, 1)
	kept := make([][2]vector, maskPlane+1)
	for p := range kept {
		for half := range 2 {
			kept[p][half] = avx512.load(Mem{Base: planes, Disp: p*planeBytes + 128*half})
		}
	}
	written, pending, escapes := zero(), zero(), GP64()

	Label("vector")
	count, valid, present, codes := immediate(64), immediate(1<<64-1), K(), avx512.load(escape)
	CMPQ(left, count)
	CMOVQLT(left, count)
	BZHIQ(count, valid, valid)
	KMOVQ(valid, present)
	VMOVDQU8(Mem{Base: block}, present, codes) // Escapes stand in for missing codes, since they expand to nothing.
	literal := K()
	VPCMPEQB(escape, codes, present, literal)
	KMOVQ(literal, escapes)
	literals := findLiterals(escapes, pending)
	ANDQ(valid, literals)
	KMOVQ(literals, literal)
	MOVQ(escapes, pending)
	SHRQ(U8(63), pending)

	mask := planeReader(planes, kept, codes)(maskPlane)
	VMOVDQU8(one, literal, mask)
	VMOVDQU64(mask, Mem{Base: masks})

	// Reorder the codes so that interleaving puts the symbols back in order.
	flags := ZMM()
	VPERMB(codes, order, codes)
	VPMOVM2B(literal, flags)
	VPERMB(flags, order, flags)
	VPMOVB2M(flags, literal)
	var rows [8]vector
	read := planeReader(planes, kept, codes)
	for p := range rows {
		rows[p] = read(p)
	}
	VMOVDQU8(codes, literal, rows[0])
	for r, row := range interleave(rows) {
		keep, size := K(), GP64()
		KMOVQ(Mem{Base: masks, Disp: 8 * r}, keep)
		POPCNTQ(Mem{Base: masks, Disp: 8 * r}, size)
		VPCOMPRESSB(row, keep, row)
		VMOVDQU64(row, at(out, written, 1))
		MOVL(written.As32(), Mem{Base: offsets, Disp: 4 * r})
		ADDQ(size, written)
	}
	ADDQ(U8(64), block)
	ADDQ(U8(64), masks)
	ADDQ(U8(4*8), offsets)
	SUBQ(U8(64), left)
	JG(LabelRef("vector"))

	DECQ(left) // Modulo 64, this is the place of the last code.
	SHRXQ(left, escapes, escapes)
	ANDQ(U8(1), escapes)
	Store(written, Return("written"))
	Store(escapes, Return("lone"))
	leave()
}

// placeEnds rewrites the leading ends that lie among the read codes from start on, as base plus their place in the
// expanded block, and returns how many it rewrote.
func placeEnds() {
	function("placeEndsAVX512", "(ends []uint32, masks []byte, offsets []uint32, start, read, base int) int")
	ends, masks, offsets, i := address("ends"), address("masks"), address("offsets"), zero()
	start, read, base := argument("start"), argument("read"), argument("base")
	loop("end", i, length("ends"), 1, func() {
		code := GP64()
		MOVL(at(ends, i, 4), code.As32())
		SUBQ(start, code)
		CMPQ(code, read)
		JAE(LabelRef("done"))
		group := clone(code)
		SHRQ(U8(3), group)
		ANDL(U8(7), code.As32())
		SHLL(U8(3), code.As32())
		BZHIQ(code, at(masks, group, 8), code)
		POPCNTQ(code, code)
		ADDL(at(offsets, group, 4), code.As32())
		ADDL(base.As32(), code.As32())
		MOVL(code.As32(), at(ends, i, 4))
	})
	Label("done")
	Store(i, ReturnIndex(0))
	RET()
}
