package segment

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
)

// Extent locates one part of a [Side].
type Extent struct {
	Offset int `json:"at"`
	Length int `json:"length"`
}

// SideWriter makes a side file: parts of any meaning, paged, checksummed and ended as a segment is. The last bytes of
// the body are a header, which says where the parts are, and its length.
type SideWriter struct{ w writer }

// NewSideWriter starts a side file.
func NewSideWriter(out io.Writer) *SideWriter {
	return &SideWriter{writer{out: bufio.NewWriterSize(out, 1<<20)}}
}

// Put appends one part, which is the pieces joined, and starts at a multiple of 8 bytes. It is safe for concurrent use.
func (s *SideWriter) Put(pieces ...[]byte) Extent {
	if len(pieces) == 0 {
		return Extent{}
	}
	p := s.w.put(&s.w.sizes.Index, pieces...)
	return Extent{p.Offset, p.Length}
}

// Finish ends the file, and reports any error in writing it.
func (s *SideWriter) Finish(header []byte) error {
	w := &s.w
	s.Put(header, binary.LittleEndian.AppendUint64(nil, uint64(len(header))))
	if w.offset%pageSize != 0 {
		w.endPage()
	}
	end, err := appendEnd(w.checksums, new(footer), w.offset)
	if err != nil {
		return err
	}
	_, _ = w.out.Write(end) // Flush reports any error.
	return w.out.Flush()
}

// Side is an open side file. Like a sealed [Table], it checks each page on first use and panics on damage.
type Side struct{ file *file }

// OpenSide returns a side file and its header.
func OpenSide(name string, source File) (s Side, header []byte, err error) {
	s.file = newFile(name, source)
	err = fault.Guard(func() error {
		if _, err := s.file.readFooter(); err != nil {
			return err
		}
		end := s.file.body - 8
		n := int(binary.LittleEndian.Uint64(s.Part(Extent{end, 8}).All()))
		header = s.Part(Extent{end - n, n}).All()
		return nil
	})
	return s, header, err
}

// Size returns the bytes of the file.
func (s Side) Size() int64 { return int64(len(s.file.data)) }

// Verify checks every page now.
func (s Side) Verify() error { return (&Table{file: s.file}).Verify() }

// Part returns the part at an extent, without reading it.
func (s Side) Part(e Extent) *SidePart {
	p := &SidePart{part{Offset: e.Offset, Length: e.Length}}
	p.part.bind(s.file)
	return p
}

// SidePart is one part of a [Side]. The bytes that it gives are the file's own.
type SidePart struct{ part part }

// HeldPart returns a part that is in memory.
func HeldPart(data []byte) *SidePart { return &SidePart{part{Length: len(data), data: data}} }

// Len returns the number of bytes.
func (p *SidePart) Len() int { return p.part.Length }

// Bytes returns the bytes from lo up to hi.
func (p *SidePart) Bytes(lo, hi int) []byte { return p.part.bytes(lo, hi) }

// All returns every byte.
func (p *SidePart) All() []byte { return p.part.bytes(0, p.part.Length) }

// Given stands, among predicates, for the rows given to [Filter.Among].
const Given = -1

// Among returns f limited to some rows, which ascend. Whether a selection keeps to them is a matter of cost, so the
// caller must still check its rows. If it does, [Selection.Indexed] has [Given].
func (f Filter) Among(rows []uint32) Filter {
	f.conditions = append(slices.Clip(f.conditions), condition{hits: rows, count: len(rows), source: Given})
	return f
}
