package segment

import (
	"slices"
	"strings"
	"sync"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Builder collects documents in column form. One goroutine uses it at a time. It only appends, which is what lets a
// [Builder.View] share its memory.
type Builder struct {
	root     *Node
	rows     int
	nodes    int
	expected int       // Rows.
	crowded  bool      // Some key was refused a node.
	memo     *sync.Map // See [Table.Memo].
}

// Node collects the values of one path. Each slot gets at most one value, and slots must ascend. The slot of a
// document is [Builder.Rows]; a member has its object's slot; elements count on from [Node.Elements].
type Node struct {
	// First and Next are the caller's, for guessing an object's first key and the key after this one.
	First, Next *Node

	key      string
	builder  *Builder
	filled   uint32 // One past the last slot with a value.
	recent   *buffer
	buffers  []*buffer
	residue  buffer
	children map[string]*Node
	sorted   []*Node
	elem     *Node
	closed   bool // No more children.
}

// buffer is a growing column.
type buffer struct {
	kind    value.Kind
	count   uint32
	sparse  bool     // The slots are not simply 0 to count-1.
	slots   []uint32 // When sparse.
	words   []int64
	offsets []uint32 // Of texts or elements, one more than count.
	text    []byte
}

// NewBuilder returns an empty builder.
func NewBuilder() *Builder {
	b := new(Builder)
	b.plant()
	return b
}

func (b *Builder) plant() {
	*b = Builder{}
	b.root = b.newNode("")
	b.root.Child(IDField)
	b.root.Child(TimeField)
}

func (b *Builder) newNode(key string) *Node {
	b.nodes++
	return &Node{key: key, builder: b, residue: buffer{kind: value.Bytes, offsets: []uint32{0}}}
}

// Expect says how many rows will be appended in all, so that columns can be given their room at once.
func (b *Builder) Expect(rows int) { b.expected = rows }

// Root returns the node of the documents themselves. It may change at [Builder.Reset].
func (b *Builder) Root() *Node { return b.root }

// Rows returns the number of finished documents.
func (b *Builder) Rows() int { return b.rows }

// EndRow finishes the document whose members were added under [Builder.Root].
func (b *Builder) EndRow() {
	b.root.AddObject(uint32(b.rows))
	b.rows++
}

// Add appends a document, which must be an object.
func (b *Builder) Add(doc value.Value) {
	b.root.addMembers(uint32(b.rows), doc.Members())
	b.EndRow()
}

// Rollback drops what was added since the last finished document.
func (b *Builder) Rollback() { b.root.truncate(uint32(b.rows)) }

// Reset empties the builder and ends the life of its views. It keeps its nodes and memory, but if it ran out of nodes,
// only those that were well used.
func (b *Builder) Reset() {
	if b.crowded {
		if b.crowded, b.nodes = false, b.root.prune(max(2, b.rows/64)); b.nodes > maxNestedKeys { // The next rows may be unlike these.
			b.plant()
		}
	}
	b.rows, b.memo = 0, nil
	b.Rollback()
}

// prune drops the members that have fewer values than least, and returns how many nodes are left.
func (n *Node) prune(least int) (nodes int) {
	n.First = nil
	n.sorted = slices.DeleteFunc(n.sorted, func(child *Node) bool {
		values := 0
		for _, b := range child.buffers {
			values += int(b.count)
		}
		child.Next = nil
		if values < least && (n != n.builder.root || child.key != IDField && child.key != TimeField) {
			delete(n.children, child.key)
			return true
		}
		nodes += child.prune(least)
		return false
	})
	if n.elem != nil {
		nodes += n.elem.prune(least)
	}
	return nodes + 1
}

// Size returns the bytes that the rows take.
func (b *Builder) Size() int { return b.root.size() }

// View returns the finished rows as a table, which stays valid while more are added.
func (b *Builder) View() *Table {
	if b.memo == nil {
		b.memo = new(sync.Map)
	}
	return &Table{root: b.root.view(b.rows), memo: b.memo, rows: b.rows, rawSize: int64(b.Size())}
}

// Key returns the member name that leads to n.
func (n *Node) Key() string { return n.key }

// Has reports whether slot has a value already, as it does when a document repeats a key.
func (n *Node) Has(slot uint32) bool { return n.filled > slot }

// Child returns the node for a member, or nil if that member belongs in the residue. It does not keep key.
func (n *Node) Child(key string) *Node {
	if child := n.children[key]; child != nil {
		return child
	}
	b := n.builder
	if n.closed || b.nodes >= maxNodes || n != b.root && len(n.children) >= maxNestedKeys {
		b.crowded = true
		return nil
	}
	return n.addChild(key)
}

func (n *Node) addChild(key string) *Node {
	child := n.builder.newNode(strings.Clone(key))
	if n.children == nil {
		n.children = map[string]*Node{}
	}
	n.children[child.key] = child
	i, _ := slices.BinarySearchFunc(n.sorted, key, func(c *Node, key string) int { return strings.Compare(c.key, key) })
	n.sorted = slices.Insert(n.sorted, i, child)
	return child
}

// Elements returns the node for the elements of arrays at n, and the slot of the next array's first element.
func (n *Node) Elements() (elem *Node, slot uint32) {
	if n.elem == nil {
		n.elem = n.builder.newNode("")
		n.elem.closed = n.closed
	}
	return n.elem, n.buffer(value.Array).end()
}

// AddWord stores a value of a word kind.
func (n *Node) AddWord(slot uint32, kind value.Kind, word int64) {
	b := n.claim(slot, kind)
	b.words = append(b.words, word)
}

// AddText stores a copy of a value of a text kind.
func (n *Node) AddText(slot uint32, kind value.Kind, text string) {
	b := n.claim(slot, kind)
	b.text = append(b.text, text...)
	b.offsets = append(b.offsets, uint32(len(b.text)))
}

// AddNull stores null.
func (n *Node) AddNull(slot uint32) { n.claim(slot, value.Null) }

// AddObject stores an object. Its members go to the children and the residue, before or after.
func (n *Node) AddObject(slot uint32) { n.claim(slot, value.Object) }

// AddArray stores an array whose length elements went to [Node.Elements].
func (n *Node) AddArray(slot uint32, length int) {
	b := n.claim(slot, value.Array)
	b.offsets = append(b.offsets, b.end()+uint32(length))
}

// AddResidue stores, as one object, all the members of the object in slot that have no [Node.Child].
func (n *Node) AddResidue(slot uint32, members value.Value) {
	b := &n.residue
	b.mark(slot)
	b.text = value.AppendBinary(b.text, members)
	b.offsets = append(b.offsets, uint32(len(b.text)))
}

// AddValue stores a value of any kind.
func (n *Node) AddValue(slot uint32, v value.Value) {
	switch kind := v.Kind(); {
	case kind.IsWord():
		n.AddWord(slot, kind, v.Word())
	case kind.IsText():
		n.AddText(slot, kind, v.Text())
	case kind == value.Array:
		elem, first := n.Elements()
		for i, e := range v.Elems() {
			elem.AddValue(first+uint32(i), e)
		}
		n.AddArray(slot, len(v.Elems()))
	case kind == value.Object:
		n.addMembers(slot, v.Members())
		n.AddObject(slot)
	default:
		n.AddNull(slot)
	}
}

func (n *Node) addMembers(slot uint32, members []value.Member) {
	var rare []value.Member
	for _, m := range members {
		if child := n.Child(m.Key); child != nil {
			child.AddValue(slot, m.Value)
		} else {
			rare = append(rare, m)
		}
	}
	if rare != nil {
		n.AddResidue(slot, value.NewObject(rare))
	}
}

func (n *Node) claim(slot uint32, kind value.Kind) *buffer {
	b := n.recent
	if b == nil || b.kind != kind {
		b = n.buffer(kind)
		n.recent = b
	}
	n.filled = slot + 1
	b.mark(slot)
	return b
}

func (n *Node) buffer(kind value.Kind) *buffer {
	for _, b := range n.buffers {
		if b.kind == kind {
			return b
		}
	}
	b := &buffer{kind: kind}
	if hasOffsets(kind) {
		b.offsets = []uint32{0}
	}
	n.buffers = append(n.buffers, b)
	return b
}

func hasOffsets(kind value.Kind) bool { return kind.IsText() || kind == value.Array }

func (b *buffer) end() uint32 { return b.offsets[len(b.offsets)-1] }

func (b *buffer) mark(slot uint32) {
	if b.sparse || slot != b.count {
		b.list(slot)
	}
	b.count++
}

func (b *buffer) list(slot uint32) {
	if !b.sparse {
		b.sparse, b.slots = true, vector.Sequence(b.slots, 0, int(b.count))
	}
	b.slots = append(b.slots, slot)
}

// truncate drops the values in slots from the given one on.
func (n *Node) truncate(slots uint32) {
	n.filled = min(n.filled, slots)
	n.residue.truncate(slots)
	for _, b := range n.buffers {
		b.truncate(slots)
	}
	for _, child := range n.sorted {
		child.truncate(slots)
	}
	if n.elem != nil {
		n.elem.truncate(n.buffer(value.Array).end())
	}
}

func (b *buffer) truncate(slots uint32) {
	if b.sparse {
		kept, _ := slices.BinarySearch(b.slots, slots)
		b.count, b.slots, b.sparse = uint32(kept), b.slots[:kept], kept > 0
	} else {
		b.count = min(b.count, slots)
	}
	if b.kind.IsWord() {
		b.words = b.words[:b.count]
	}
	if b.offsets != nil {
		b.offsets = b.offsets[:b.count+1]
	}
	if b.kind.IsText() {
		b.text = b.text[:b.end()]
	}
}

func (n *Node) size() int {
	size := n.residue.size()
	for _, b := range n.buffers {
		size += b.size()
	}
	for _, child := range n.sorted {
		size += child.size()
	}
	if n.elem != nil {
		size += n.elem.size()
	}
	return size
}

// size counts a byte even for a null or an object, so that it also bounds the number of slots.
func (b *buffer) size() int {
	return max(int(b.count), 4*len(b.slots)+8*len(b.words)+4*max(len(b.offsets)-1, 0)+len(b.text))
}

func (n *Node) view(slots int) *node {
	v := &node{key: n.key, slots: slots}
	for _, b := range n.buffers {
		if b.count > 0 {
			v.columns = append(v.columns, b.view())
		}
	}
	if n.residue.count > 0 {
		v.residue = n.residue.view()
	}
	for _, child := range n.sorted {
		if c := child.view(slots); len(c.columns) > 0 {
			v.children = append(v.children, c)
		}
	}
	if arrays := v.column(value.Array); arrays != nil {
		elem, count := n.Elements()
		v.elem = elem.view(int(count))
	}
	return v
}

func (b *buffer) view() *column {
	c := &column{Kind: b.kind, Present: presence{Count: int(b.count)}, words: b.words}
	if b.sparse {
		c.Present.list = b.slots
	}
	c.Offsets.fresh, c.Text.data = b.offsets, b.text
	return c
}
