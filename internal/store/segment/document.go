package segment

import (
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
)

// arena is memory for rebuilt values, handed out from growing chunks.
type arena struct {
	text    []byte
	elems   []value.Value
	members []value.Member
	pending []value.Member // A stack of the unfinished objects' members.
}

// reset ends the life of everything made so far.
func (a *arena) reset() { a.text, a.elems, a.members = a.text[:0], a.elems[:0], a.members[:0] }

// room returns an empty slice to append one text to, which must then go to keep.
func (a *arena) room() []byte {
	const usual = 256
	if cap(a.text)-len(a.text) < usual {
		a.text = make([]byte, 0, min(2*cap(a.text)+2*usual, 1<<20))
	}
	return a.text[len(a.text):]
}

func (a *arena) keep(kind value.Kind, text []byte) value.Value {
	if free := a.text[len(a.text):cap(a.text)]; len(text) > 0 && &free[0] == &text[0] {
		a.text = a.text[:len(a.text)+len(text)]
	}
	return value.NewText(kind, value.Borrow(text))
}

// carve returns n items from the end of chunk, starting a larger chunk if they do not fit.
func carve[T any](chunk *[]T, n int) []T { return kernel.Carve(chunk, n, 1<<16) }

// Document rebuilds a row. It borrows the table's memory.
func (t *Table) Document(row uint32) value.Value { return t.root.value(row, new(arena)) }

// value rebuilds the value in a slot, which is undefined if there is none.
func (n *node) value(slot uint32, a *arena) value.Value {
	for _, c := range n.columns {
		position, ok := c.Present.rank(slot)
		switch {
		case !ok:
		case c.Kind == value.Object:
			return n.object(slot, a)
		case c.Kind == value.Array:
			first := c.Offsets.at(position)
			elems := carve(&a.elems, int(c.Offsets.at(position+1)-first))
			if floats := n.elem.floats(); floats != nil && floats.Float32 {
				for i, x := range floats.narrow(int(first), len(elems)) {
					elems[i] = value.NewFloat(float64(x))
				}
				return value.NewArray(elems)
			}
			for i := range elems {
				elems[i] = n.elem.value(first+uint32(i), a)
			}
			return value.NewArray(elems)
		default:
			return c.value(position, a)
		}
	}
	return value.Value{}
}

func (n *node) object(slot uint32, a *arena) value.Value {
	rare, base := n.rareMembers(slot, a), len(a.pending)
	for _, child := range n.children {
		if v := child.value(slot, a); v.Kind() != value.Undefined {
			for ; len(rare) > 0 && rare[0].Key < child.key; rare = rare[1:] {
				a.pending = append(a.pending, rare[0])
			}
			a.pending = append(a.pending, value.Member{Key: child.key, Value: v})
		}
	}
	a.pending = append(a.pending, rare...)
	members := carve(&a.members, len(a.pending)-base)
	copy(members, a.pending[base:])
	a.pending = a.pending[:base]
	return value.NewSortedObject(members)
}

// rareMembers returns the residue of the object in a slot.
func (n *node) rareMembers(slot uint32, a *arena) []value.Member {
	if n.residue != nil {
		if position, ok := n.residue.Present.rank(slot); ok {
			return n.residue.members(position, a)
		}
	}
	return nil
}

// members decodes one position of a residue column.
func (c *column) members(position int, a *arena) []value.Member {
	object := decodeResidue(c.value(position, a).Text())
	if object.Kind() != value.Object {
		panic(fault.New(fault.Corrupt, "a stored document is damaged: its residue is no object"))
	}
	return object.Members()
}

func decodeResidue(encoded string) value.Value {
	v, err := value.DecodeBinary(encoded)
	if err != nil {
		panic(fault.New(fault.Corrupt, "a stored document is damaged: %v", err))
	}
	return v
}
