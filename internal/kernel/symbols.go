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
	dst, ends = s.expandRunGo(dst, codes, ends)
	for i := range ends {
		ends[i] = uint32(len(dst))
	}
	return dst
}

// expandRunGo returns the result and the ends that it did not rewrite, all at or past the last code.
func (s *Symbols) expandRunGo(dst, codes []byte, ends []uint32) ([]byte, []uint32) {
	var offsets [expandBlock]uint16
	for start := 0; start < len(codes); {
		block := codes[start:min(start+expandBlock, len(codes))]
		dst = slices.Grow(dst, MaxSymbol*len(block))
		read, written := s.expandBlockGo(dst[len(dst):cap(dst)], block, &offsets)
		for len(ends) > 0 && ends[0]-uint32(start) < uint32(read) {
			ends[0] = uint32(len(dst)) + uint32(offsets[ends[0]-uint32(start)])
			ends = ends[1:]
		}
		dst = dst[:len(dst)+written]
		if read == 0 {
			break
		}
		start += read
	}
	return dst, ends
}

// expandBlockGo expands block into out, which has room for the longest symbols, leaving a final lone escape unread.
func (s *Symbols) expandBlockGo(out, block []byte, offsets *[expandBlock]uint16) (read, written int) {
	to := unsafe.Pointer(unsafe.SliceData(out))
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
