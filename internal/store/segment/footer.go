package segment

import (
	"encoding/binary"
	"hash/crc32"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/symtab"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	magic         = "BASALTsg"
	formatVersion = 2
	// The trailer holds the body's length, a checksum of all that follows the body, the version and the magic.
	trailerSize = 8 + 4 + 4 + len(magic)
	usualFooter = 64 << 10
)

// ChecksumSize returns about how many bytes of a file of the given size are checksums, which opening it reads.
func ChecksumSize(size int64) int64 { return 4 * (size/pageSize + 1) }

// footer locates every part of a file.
type footer struct {
	Rows    int          `json:"rows"`
	RawSize int64        `json:"raw_size"`
	Order   string       `json:"order,omitzero"`
	Sizes   Sizes        `json:"sizes"`
	Summary int          `json:"summary"` // Where the small parts that guide searches start, after the row index and all else.
	IDs     rowIndex     `json:"ids"`
	Terms   *termIndex   `json:"terms,omitzero"`
	Nodes   []footerNode `json:"nodes"` // The root first; parents before children; siblings in key order.
}

type footerNode struct {
	Parent  int       `json:"parent"`
	Key     []byte    `json:"key,omitzero"`
	Element bool      `json:"element,omitzero"`
	Slots   int       `json:"slots"`
	Columns []*column `json:"columns"`
	Residue *column   `json:"residue,omitzero"`
}

func (f *footer) add(n *node, parent int, element bool) {
	self := len(f.Nodes)
	f.Nodes = append(f.Nodes, footerNode{parent, []byte(n.key), element, n.slots, n.columns, n.residue})
	for _, child := range n.children {
		f.add(child, self, false)
	}
	if n.elem != nil {
		f.add(n.elem, self, true)
	}
}

// appendEnd appends what follows a body of the given length, after its page checksums, which dst holds.
func appendEnd(dst []byte, f *footer, body int) ([]byte, error) {
	text, err := json.Marshal(f)
	if err != nil {
		return nil, err
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, text...), uint64(body))
	dst = binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst, castagnoli))
	return append(binary.LittleEndian.AppendUint32(dst, formatVersion), magic...), nil
}

// Open reads the footer of a sealed segment. The name is for error messages.
func Open(name string, source File) (*Table, error) {
	f := newFile(name, source)
	var t *Table
	err := fault.Guard(func() error {
		foot, err := f.readFooter()
		if err == nil {
			t, err = foot.table(f)
		}
		return err
	})
	if err != nil && fault.KindOf(err) == fault.Internal {
		err = f.damaged("its footer does not fit the file: %v", err)
	}
	return t, err
}

func (f *file) readFooter() (*footer, error) {
	size := len(f.data)
	if size < trailerSize {
		return nil, f.damaged("it is cut short")
	}
	if f.remote != nil { // The checksums and most footers then come with the trailer.
		tail := min(ChecksumSize(int64(size))+usualFooter, int64(size))
		f.remote.Prefetch(int64(size)-tail, tail)
	}
	trailer := f.fetch(size-trailerSize, size)
	if string(trailer[16:]) != magic {
		return nil, f.damaged("it does not end as a segment does")
	}
	if version := binary.LittleEndian.Uint32(trailer[12:]); version != formatVersion {
		return nil, fault.New(fault.Corrupt, "segment %s has format version %d, which this release cannot read", f.name, version)
	}
	body := binary.LittleEndian.Uint64(trailer)
	if body > uint64(size-trailerSize) {
		return nil, f.damaged("its trailer is wrong")
	}
	f.body = int(body)
	end := f.fetch(f.body, size-trailerSize+8)
	if crc32.Checksum(end, castagnoli) != binary.LittleEndian.Uint32(trailer[8:]) {
		return nil, f.damaged("wrong checksum in the footer")
	}
	pages := pagesTo(f.body)
	f.checksums, f.checked = end[:4*pages], make([]atomic.Uint64, (pages+63)/64)
	f.unchecked.Store(int64(pages))
	foot := new(footer)
	return foot, json.Unmarshal(end[4*pages:len(end)-8], foot)
}

func (f *footer) table(in *file) (*Table, error) {
	nodes := make([]node, len(f.Nodes))
	for i, stored := range f.Nodes {
		n := &nodes[i]
		*n = node{key: value.Borrow(stored.Key), slots: stored.Slots, columns: stored.Columns, residue: stored.Residue}
		switch {
		case i == 0:
		case stored.Element:
			nodes[:i][stored.Parent].elem = n
		default:
			parent := &nodes[:i][stored.Parent]
			parent.children = append(parent.children, n)
		}
		for _, c := range n.columns {
			if err := c.bind(in); err != nil {
				return nil, err
			}
		}
		if n.residue != nil {
			if err := n.residue.bind(in); err != nil {
				return nil, err
			}
		}
	}
	in.summary = f.Summary
	f.IDs.Table.bind(in)
	if f.Terms != nil {
		f.Terms.Keys.bind(in)
		f.Terms.Rows.bind(in)
	}
	return &Table{
		root: &nodes[0], rows: f.Rows, rawSize: f.RawSize, order: f.Order,
		file: in, ids: f.IDs, terms: f.Terms, sizes: f.Sizes,
	}, nil
}

func (c *column) bind(f *file) (err error) {
	c.file = f
	c.Present.Stored.bind(f)
	c.Present.bind()
	if c.Dictionary.bind(f); c.Dictionary != nil {
		c.decoded = new(decoded)
	}
	c.Offsets.Sealed.bind(f)
	c.Text.bind(f)
	c.Series.bind(f)
	if c.Numbers != nil {
		c.Numbers.Codes.bind(f)
	}
	if c.Times != nil {
		c.Times.Of.bind(f)
	}
	if x := c.Index; x != nil {
		x.Zones.bind(f)
		x.Sketch.bind(f)
		x.Counts.bind(f)
		if x.Order.bind(f); x.Steps != nil {
			x.Steps.Codes.bind(f)
			x.Steps.Ranks.bind(f)
		}
		x.Samples.bind(f)
		x.Fences.bind(f)
	}
	if c.Symbols != nil {
		c.symbols, err = symtab.Parse(c.Symbols)
	}
	return err
}

func (p *packed) bind(f *file) {
	if p == nil {
		return
	}
	p.Frames.bind(f)
	if p.Bits.bind(f); p.Marks != nil {
		p.Marks.Values.bind(f)
	}
}

func (s *fences) bind(f *file) {
	if s != nil {
		s.Texts.Text.bind(f)
		s.Texts.Offsets.Sealed.bind(f)
	}
}
