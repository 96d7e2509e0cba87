package segment

import (
	"slices"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Table is a set of documents, fresh or sealed.
type Table struct {
	root    *node
	rows    int
	rawSize int64
	order   string // Names what its rows are sorted by, if anything.
	memo    *sync.Map

	packedSize int64 // Not zero if it came from [Table.Pack].

	// Only a sealed table has these.
	file  *file
	ids   rowIndex
	terms *termIndex // Nil when there is no residue.
	sizes Sizes
}

// Memo returns a place for what readers work out from the rows, which all the views of one [Builder] share. For any other
// table it is nil.
func (t *Table) Memo() *sync.Map { return t.memo }

// Sizes is the bytes of a sealed table, by purpose.
type Sizes struct {
	Columns  int64 `json:"columns"`
	Index    int64 `json:"index"`
	RowIndex int64 `json:"row_index"`
}

// node is one path.
type node struct {
	key      string
	slots    int
	columns  []*column
	residue  *column // Of objects in binary form; nil if no member lacks a node.
	children []*node // In key order.
	elem     *node   // Set exactly when there is an array column.
}

// Slots picks N rows, slots or positions: those in At, or when At is nil a run from First.
type Slots struct {
	First, N int
	At       []uint32
}

func listed(at []uint32) Slots { return Slots{N: len(at), At: at} }

// Get returns the i-th pick.
func (s Slots) Get(i int) uint32 {
	if s.At != nil {
		return s.At[i]
	}
	return uint32(s.First + i)
}

// Slice returns the picks from lo up to hi.
func (s Slots) Slice(lo, hi int) Slots {
	if s.At != nil {
		return listed(s.At[lo:hi])
	}
	return Slots{First: s.First + lo, N: hi - lo}
}

// Take returns the given picks, kept in buf.
func (s Slots) Take(picks []uint32, buf *[]uint32) Slots {
	if s.At != nil {
		*buf = vector.Gather(*buf, s.At, picks)
		return listed(*buf)
	}
	at := vector.Resize(*buf, len(picks))
	for i, p := range picks {
		at[i] = uint32(s.First) + p
	}
	*buf = at
	return listed(at)
}

// Rows returns the number of documents, dead ones included.
func (t *Table) Rows() int { return t.rows }

// Size returns the bytes of the table's file, or of its memory if it is fresh.
func (t *Table) Size() int64 {
	if t.file != nil {
		return int64(len(t.file.data))
	}
	return t.rawSize
}

// RawSize returns about the bytes that the rows take when fresh.
func (t *Table) RawSize() int64 { return t.rawSize }

// Sizes splits the size by purpose.
func (t *Table) Sizes() Sizes {
	if t.file == nil {
		return Sizes{Columns: t.rawSize}
	}
	return t.sizes
}

// IDs appends every row's key. The strings borrow the table's memory.
func (t *Table) IDs(dst []string) []string {
	if t.rows == 0 {
		return dst
	}
	var ids vector.Vector
	ids.Texts = slices.Grow(dst, t.rows)
	dst = ids.Texts[:len(dst)+t.rows]
	ids.Texts = dst[len(dst)-t.rows:]
	t.idColumn().read(Slots{N: t.rows}, &ids, new(scratch))
	return dst
}

func (t *Table) idColumn() *column { return t.root.child(IDField).column(value.String) }

// Fields yields the names of top-level members, some more than once. They borrow the table's memory.
func (t *Table) Fields(yield func(string) bool) {
	for _, child := range t.root.children {
		if !yield(child.key) {
			return
		}
	}
	if rest := t.root.residue; rest != nil {
		for i := range rest.Present.Count {
			for _, m := range rest.members(i, new(arena)) {
				if !yield(m.Key) {
					return
				}
			}
		}
	}
}

func (n *node) child(key string) *node {
	i, ok := slices.BinarySearchFunc(n.children, key, func(c *node, key string) int { return strings.Compare(c.key, key) })
	if !ok {
		return nil
	}
	return n.children[i]
}

func (n *node) column(kind value.Kind) *column {
	for _, c := range n.columns {
		if c.Kind == kind {
			return c
		}
	}
	return nil
}

// follow takes the leading steps of path that name children, and returns the rest.
func (n *node) follow(path value.Path) (*node, value.Path) {
	for len(path) > 0 && path[0].Index == 0 {
		child := n.child(path[0].Key)
		if child == nil {
			break
		}
		n, path = child, path[1:]
	}
	return n, path
}

// descend is follow that also passes through arrays, taking any subscript for every element. It returns their nodes.
func (n *node) descend(path value.Path) (last *node, arrays []*node, rest value.Path) {
	for {
		if n, path = n.follow(path); len(path) == 0 || path[0].Index == 0 || n.elem == nil {
			return n, arrays, path
		}
		n, arrays, path = n.elem, append(arrays, n), path[1:]
	}
}

// elementRows returns the row of each slot of n.elem, given those of n's slots.
func (n *node) elementRows(rows Slots) Slots {
	arrays, of := n.column(value.Array), make([]uint32, 0, n.elem.slots)
	for position, slot := range arrays.Present.all {
		for range arrays.Offsets.at(position+1) - uint32(len(of)) {
			of = append(of, rows.Get(int(slot)))
		}
	}
	return listed(of)
}
