package kernel

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

const (
	// Escape is the code that has no symbol: the byte after it stands for itself.
	Escape = 255
	// MaxSymbol is the most bytes that one code stands for.
	MaxSymbol = 8

	expandBlock = 2048 // The codes expanded between two passes over the ends.
	wideMinimum = 64   // Fewer codes do not repay transposing the symbols.
)

// Symbols maps one-byte codes to short strings. In the zero value every code stands for nothing.
type Symbols struct {
	words   [256]uint64
	lengths [256]uint8 // At most MaxSymbol, which the unchecked stores rely on.
}

// Set makes code stand for the first length bytes of word, little-endian.
func (s *Symbols) Set(code uint8, word uint64, length int) {
	if code == Escape || uint(length) > MaxSymbol {
		panic("kernel: invalid symbol")
	}
	s.words[code], s.lengths[code] = word, uint8(length)
}

// Get returns what code stands for.
func (s *Symbols) Get(code uint8) (word uint64, length int) {
	return s.words[code], int(s.lengths[code])
}

// Expand appends what codes stand for to dst, whose spare capacity it may overwrite. A final lone [Escape] is dropped.
func (s *Symbols) Expand(dst, codes []byte) []byte {
	for i := 0; i < len(codes); i++ {
		if code := codes[i]; code != Escape {
			end := len(dst) + int(s.lengths[code])
			dst = binary.LittleEndian.AppendUint64(dst, s.words[code])[:end]
		} else if i++; i < len(codes) {
			dst = append(dst, codes[i])
		}
	}
	return dst
}

// ExpandRun is [Symbols.Expand] for many strings back to back. On entry ends[i] is where string i ends in codes; on
// return, where it ends in the result. Ends that are out of order or range become arbitrary positions in the result.
//
// Codes are expanded a block at a time with no regard for strings, noting where each lands; the ends are then looked
// up in those notes. So no branch depends on a string's length.
func (s *Symbols) ExpandRun(dst, codes []byte, ends []uint32) []byte {
	if len(ends) == 0 {
		return dst
	}
	codes = codes[:min(len(codes), int(ends[len(ends)-1]))]
	var wide *wideExpander
	if level == AVX512 && len(codes) >= wideMinimum {
		wide = new(wideExpander)
		wide.load(s)
	}
	for start := 0; start < len(codes); {
		block := codes[start:min(start+expandBlock, len(codes))]
		dst = slices.Grow(dst, MaxSymbol*((len(block)+63)&^63))
		var read int
		if wide != nil {
			dst, ends, read = wide.expand(dst, block, ends, start)
		} else {
			dst, ends, read = s.expandGo(dst, block, ends, start)
		}
		if read == 0 {
			break
		}
		start += read
	}
	for i := range ends {
		ends[i] = uint32(len(dst))
	}
	return dst
}

// expandGo appends a block of codes, which is at start in its run, to dst, which has room for the longest symbols.
// It rewrites the leading ends that fall before the block's end and returns the others. It leaves a final lone
// escape unread.
func (s *Symbols) expandGo(dst, block []byte, ends []uint32, start int) (_ []byte, _ []uint32, read int) {
	var offsets [expandBlock]uint16
	read, written := s.copySymbols(unsafe.Pointer(unsafe.SliceData(dst[len(dst):])), block, &offsets)
	for ; len(ends) > 0 && uint(ends[0])-uint(start) < uint(read); ends = ends[1:] {
		ends[0] = uint32(len(dst)) + uint32(offsets[int(ends[0])-start])
	}
	return dst[:len(dst)+written], ends, read
}

// copySymbols is the inner loop of expandGo, apart so that its variables fit in registers.
func (s *Symbols) copySymbols(to unsafe.Pointer, block []byte, offsets *[expandBlock]uint16) (read, written int) {
	var i, n uint
	for ; i < uint(len(block)); i++ {
		code := block[i]
		offsets[i%expandBlock] = uint16(n)
		if code != Escape {
			binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(to, n))[:], s.words[code])
			n += uint(s.lengths[code])
			continue
		}
		if i+1 >= uint(len(block)) {
			break
		}
		i++
		offsets[i%expandBlock] = uint16(n)
		*(*byte)(unsafe.Add(to, n)) = block[i]
		n++
	}
	return int(i), int(n)
}

// wideExpander expands 64 codes at a time with AVX-512. It lives on the stack for one run.
type wideExpander struct {
	planes  [(MaxSymbol+1)*256 + 63]byte // The symbols, transposed, from skip on.
	skip    uintptr                      // Aligns the planes, for speed alone: the stack may move.
	masks   [expandBlock]byte            // For each code, a bit for each byte that it wrote.
	offsets [expandBlock / 8]uint32      // Where each group of 8 codes landed.
}

func (w *wideExpander) load(s *Symbols) {
	w.skip = -uintptr(unsafe.Pointer(&w.planes)) % 64
	splitPlanesAVX512(w.planes[w.skip:], &s.words, &s.lengths)
}

// expand is the twin of [Symbols.expandGo].
func (w *wideExpander) expand(dst, block []byte, ends []uint32, start int) (_ []byte, _ []uint32, read int) {
	written, lone := expandBlockAVX512(dst[len(dst):cap(dst)], block, w.planes[w.skip:], w.masks[:], w.offsets[:])
	read = len(block) - lone
	placed := placeEndsAVX512(ends, w.masks[:], w.offsets[:], start, read, len(dst))
	return dst[:len(dst)+written], ends[placed:], read
}
