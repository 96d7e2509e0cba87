package segment

import (
	"encoding/binary"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

// freshVersion is the first byte of encoded fresh rows.
const freshVersion = 1

// Bits of an encoded column's first byte, above its kind.
const (
	sparseFlag  = 1 << 7
	residueFlag = 1 << 6
)

// Encode appends a fresh table in the form that the log stores and [Decode] reads.
func (t *Table) Encode(dst []byte) []byte {
	dst = slices.Grow(dst, int(t.rawSize+t.rawSize/64)+1024)
	dst = binary.AppendUvarint(append(dst, freshVersion), uint64(t.rows))
	return t.root.encode(dst)
}

func (n *node) encode(dst []byte) []byte {
	if n.residue != nil {
		dst = n.residue.encode(dst, residueFlag)
	}
	for _, c := range n.columns {
		dst = c.encode(dst, 0)
	}
	dst = binary.AppendUvarint(append(dst, 0), uint64(len(n.children)))
	for _, child := range n.children {
		dst = append(binary.AppendUvarint(dst, uint64(len(child.key))), child.key...)
		dst = child.encode(dst)
	}
	if n.elem != nil {
		dst = n.elem.encode(dst)
	}
	return dst
}

func (c *column) encode(dst []byte, flags byte) []byte {
	if c.Present.list != nil {
		flags |= sparseFlag
	}
	dst = binary.AppendUvarint(append(dst, byte(c.Kind)|flags), uint64(c.Present.Count))
	for _, array := range [...][]byte{kernel.Bytes(c.Present.list), kernel.Bytes(c.words), kernel.Bytes(c.Offsets.fresh), c.Text.data} {
		dst = append(dst, array...)
	}
	return dst
}

// Decode returns the table that [Table.Encode] wrote. It borrows encoded.
func Decode(encoded []byte) (*Table, error) {
	t := &Table{rawSize: int64(len(encoded))}
	err := fault.Guard(func() error {
		d := &decoder{rest: encoded}
		if version := d.take(1)[0]; version != freshVersion {
			return fault.New(fault.Corrupt, "rows in the log have format version %d, which this release cannot read", version)
		}
		t.rows = d.count()
		t.root = d.node(t.rows, 0)
		d.require(len(d.rest) == 0, "bytes after the end")
		t.rawSize = max(t.rawSize, d.values)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// decoder panics with a *fault.Error at the first thing that an encoder would not have written.
type decoder struct {
	rest   []byte
	values int64
}

func (d *decoder) require(ok bool, otherwise string) {
	if !ok {
		panic(fault.New(fault.Corrupt, "rows in the log are damaged: %s", otherwise))
	}
}

func (d *decoder) take(n int) []byte {
	d.require(n <= len(d.rest), "they end early")
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) count() int {
	n, size := binary.Uvarint(d.rest)
	d.require(size > 0 && n < 1<<31, "a bad count")
	d.take(size)
	return int(n)
}

func (d *decoder) node(slots, depth int) *node {
	d.require(depth <= value.MaxDepth+1, "they nest too deeply")
	n := &node{slots: slots}
	for head := d.take(1)[0]; head != 0; head = d.take(1)[0] {
		c := d.column(head, slots)
		if head&residueFlag != 0 {
			d.require(c.Kind == value.Bytes, "a bad residue")
			n.residue = c
		} else {
			d.require(n.column(c.Kind) == nil, "a repeated column")
			n.columns = append(n.columns, c)
		}
	}
	for i := range d.count() {
		key := value.Borrow(d.take(d.count()))
		d.require(i == 0 || n.children[i-1].key < key, "keys out of order")
		child := d.node(slots, depth+1)
		child.key = key
		n.children = append(n.children, child)
	}
	if arrays := n.column(value.Array); arrays != nil {
		n.elem = d.node(int(arrays.Offsets.at(arrays.Present.Count)), depth+1)
	}
	return n
}

func (d *decoder) column(head byte, slots int) *column {
	count := d.count()
	c := &column{Kind: value.Kind(head &^ (sparseFlag | residueFlag)), Present: presence{Count: count}}
	d.require(c.Kind > value.Undefined && c.Kind < value.Kinds && count > 0 && count <= slots, "a bad column")
	d.values += int64(count)
	if head&sparseFlag != 0 {
		list := kernel.View[uint32](d.take(4 * count))
		d.require(slices.IsSorted(list) && int(list[count-1]) < slots, "slots out of order")
		c.Present.list = list
	}
	if c.Kind.IsWord() {
		c.words = kernel.View[int64](d.take(8 * count))
	}
	if hasOffsets(c.Kind) {
		c.Offsets.fresh = kernel.View[uint32](d.take(4 * (count + 1)))
		d.require(c.Offsets.fresh[0] == 0 && slices.IsSorted(c.Offsets.fresh), "offsets out of order")
	}
	if c.Kind.IsText() {
		c.Text.data = d.take(int(c.Offsets.fresh[count]))
	}
	return c
}
