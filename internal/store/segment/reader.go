package segment

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Level is some documents of a table, or some elements of their arrays. Narrow it by changing Slots.
type Level struct {
	Slots Slots

	node  *node
	loose []value.Value // In place of a node, for elements that came out of a residue.
}

// Documents returns the given rows.
func (t *Table) Documents(rows Slots) Level { return Level{Slots: rows, node: t.root} }

// Reader reads one path, batch after batch, from any tables. What it returns is valid until its next call.
// One goroutine uses it at a time.
type Reader struct {
	Path value.Path
	// AsTime lets strings that are stored as instants come as timestamps.
	AsTime bool
	// Dictionaries, if set, are those of the current table, and let texts come as coded vectors.
	Dictionaries *Dictionaries

	scratch
	arena
	pieces []vector.Vector // One for each column of a node.
	rest   *Reader         // For the path after a subscript.
	arrays *arrayReader
	picks  []uint32
	slots  []uint32
	loose  []value.Value
}

// Read sets out to the value at the path from each of from's slots.
func (r *Reader) Read(from Level, out *vector.Vector) {
	r.reset()
	slots := from.Slots
	if from.node == nil {
		out.Blank(slots.N)
		for i := range slots.N {
			out.Set(i, from.loose[slots.Get(i)].At(r.Path))
		}
		out.Hoist()
		return
	}
	switch n, rest := from.node.follow(r.Path); {
	case len(rest) == 0:
		r.readNode(n, slots, out)
	case rest[0].Index == 0 && n.residue != nil:
		r.readResidue(n.residue, rest, slots, out)
	case rest[0].Index > 0 && n.elem != nil:
		r.readElement(n, rest, slots, out)
	default:
		out.SetConst(value.Value{}, slots.N)
	}
}

func (r *Reader) readNode(n *node, slots Slots, out *vector.Vector) {
	if c := n.codedColumn(); c != nil && r.Dictionaries != nil && c.Entries <= r.Dictionaries.Expected {
		r.readCoded(n, c, slots, out)
		return
	}
	if len(n.columns) == 1 && n.columns[0].Present.Count == n.slots && !n.columns[0].Kind.IsNested() {
		r.readScalars(n.columns[0], slots, out)
		return
	}
	out.Blank(slots.N)
	if len(r.pieces) < len(n.columns) {
		r.pieces = make([]vector.Vector, len(n.columns))
	}
	for i, c := range n.columns {
		which, positions := c.Present.locate(slots, &r.scratch)
		switch {
		case which.N == 0:
		case c.Kind == value.Array && n.elem != nil && which.N >= manyArrays:
			r.readArrays(n, c, which, positions, out)
		case c.Kind.IsNested():
			for j := range which.N {
				row := int(which.Get(j))
				out.Set(row, n.value(slots.Get(row), &r.arena))
			}
		case which.N == slots.N:
			r.readScalars(c, positions, out)
			return
		default:
			r.readScalars(c, positions, &r.pieces[i])
			out.Scatter(&r.pieces[i], r.list(which))
		}
	}
	if out.Kind.IsNested() || out.Kind.IsNull() {
		out.Hoist()
	}
}

func (r *Reader) list(s Slots) []uint32 {
	if s.At != nil {
		return s.At
	}
	r.picks = vector.Sequence(r.picks, s.First, s.N)
	return r.picks
}

func (r *Reader) readScalars(c *column, positions Slots, out *vector.Vector) {
	if r.AsTime {
		c.readUnprinted(positions, out, &r.scratch)
	} else {
		c.read(positions, out, &r.scratch)
	}
}

// codedColumn returns the node's dictionary of texts, if it has nothing else but nulls.
func (n *node) codedColumn() (coded *column) {
	for _, c := range n.columns {
		switch {
		case c.Kind == value.Null:
		case coded != nil || c.Dictionary == nil || c.Numbers != nil:
			return nil
		default:
			coded = c
		}
	}
	return coded
}

// readCoded returns codes into the whole dictionary.
func (r *Reader) readCoded(n *node, c *column, slots Slots, out *vector.Vector) {
	out.SetCoded(lexicon{n, c}.whole(), slots.N)
	r.readCodes(lexicon{n, c}, slots, out.Codes)
}

// Spell sets out to the codes of the strings at a path from each slot. It reports false if they have no dictionary.
func (l Level) Spell(path value.Path, out *vector.Spelling) bool {
	if l.node == nil {
		return false
	}
	n, rest := l.node.follow(path)
	c := n.codedColumn()
	if len(rest) > 0 || c == nil {
		return false
	}
	r, _ := out.Backing.(*Reader)
	if r == nil {
		r = new(Reader)
		out.Backing = r
	}
	if words := (lexicon{n, c}); out.Lexicon != words {
		out.Lexicon = words
	}
	out.Codes = vector.Resize(out.Codes, l.Slots.N)
	r.readCodes(lexicon{n, c}, l.Slots, out.Codes)
	return true
}

func (r *Reader) readCodes(words lexicon, slots Slots, codes []uint32) {
	n, c := words.node, words.column
	if words.full() {
		c.Dictionary.read(codes, slots)
		return
	}
	undefined := uint32(c.Entries)
	for i := range codes {
		codes[i] = undefined
	}
	which, positions := c.Present.locate(slots, &r.scratch)
	r.entries = c.Dictionary.read(r.entries, positions)
	for i, row := range r.list(which) {
		codes[row] = r.entries[i]
	}
	if nulls := n.column(value.Null); nulls != nil {
		which, _ = nulls.Present.locate(slots, &r.scratch)
		for _, row := range r.list(which) {
			codes[row] = undefined + 1
		}
	}
}

func (r *Reader) readResidue(residue *column, path value.Path, slots Slots, out *vector.Vector) {
	out.Blank(slots.N)
	which, positions := residue.Present.locate(slots, &r.scratch)
	for i := range which.N {
		object := residue.value(int(positions.Get(i)), &r.arena)
		if member, ok := value.BinaryField(object.Text(), path[0].Key); ok {
			out.Set(int(which.Get(i)), decodeResidue(member).At(path[1:]))
		}
	}
	out.Hoist()
}

// readElement reads a path that starts with a subscript of the arrays at n.
func (r *Reader) readElement(n *node, path value.Path, slots Slots, out *vector.Vector) {
	arrays := n.column(value.Array)
	which, positions := arrays.Present.locate(slots, &r.scratch)
	starts, ends := arrays.Offsets.spans(positions, &r.scratch)
	r.picks, r.slots = r.picks[:0], r.slots[:0]
	for i, start := range starts {
		if path[0].Index <= int(ends[i]-start) {
			r.picks = append(r.picks, which.Get(i))
			r.slots = append(r.slots, start+uint32(path[0].Index-1))
		}
	}
	if r.rest == nil {
		r.rest = new(Reader)
	}
	r.rest.Path, r.rest.AsTime, r.rest.Dictionaries = path[1:], r.AsTime, r.Dictionaries
	elements := Level{Slots: listed(r.slots), node: n.elem}
	switch len(r.picks) {
	case 0:
		out.SetConst(value.Value{}, slots.N)
	case slots.N:
		r.rest.Read(elements, out)
	default:
		r.pieces = vector.Resize(r.pieces, 1)
		r.rest.Read(elements, &r.pieces[0])
		out.Blank(slots.N)
		out.Scatter(&r.pieces[0], r.picks)
	}
}

// Unnest returns the elements of the arrays at the path, which may be more than a batch. The elements of the array
// from's slot which[i] leads to are numbered from bounds[i] up to bounds[i+1].
func (r *Reader) Unnest(from Level) (elements Level, which Slots, bounds []uint32) {
	if from.node != nil {
		n, rest := from.node.follow(r.Path)
		if len(rest) == 0 && n.elem != nil {
			arrays := n.column(value.Array)
			which, positions := arrays.Present.locate(from.Slots, &r.scratch)
			slots, bounds := arrays.Offsets.flatten(positions, &r.slots, &r.scratch)
			return Level{Slots: slots, node: n.elem}, which, bounds
		}
		if len(rest) == 0 {
			return Level{}, Slots{}, nil
		}
	}
	var arrays vector.Vector
	r.Read(from, &arrays)
	r.loose, r.slots = r.loose[:0], append(r.slots[:0], 0)
	for i := range arrays.N {
		if v := arrays.Value(i); v.Kind() == value.Array {
			r.loose = append(r.loose, v.Elems()...)
		}
		r.slots = append(r.slots, uint32(len(r.loose)))
	}
	return Level{Slots: Slots{N: len(r.loose)}, loose: r.loose}, Slots{N: arrays.N}, r.slots
}

// flatten returns the slots of the elements of the picked arrays, kept in buf if they are no run, and the offsets of
// the arrays among them, kept in s.
func (o *offsets) flatten(positions Slots, buf *[]uint32, s *scratch) (elements Slots, bounds []uint32) {
	starts, ends := o.spans(positions, s)
	if positions.At == nil {
		bounds = s.starts
		first := bounds[0]
		for i := range bounds {
			bounds[i] -= first
		}
		return Slots{First: int(first), N: int(bounds[positions.N])}, bounds
	}
	// Lengths are hard to predict, so each array writes four slots whatever its own, and the next overwrites the excess.
	const ahead = 4
	total, ends := 0, ends[:len(starts)]
	for i, start := range starts {
		total += int(ends[i] - start)
	}
	slots, at := vector.Room((*buf)[:0], total+ahead)[:total+ahead], uint32(0)
	for i, start := range starts {
		n, first := ends[i]-start, (*[ahead]uint32)(slots[at:])
		first[0], first[1], first[2], first[3] = start, start+1, start+2, start+3
		for k := uint32(ahead); k < n; k++ {
			slots[at+k] = start + k
		}
		starts[i], at = at, at+n
	}
	*buf, s.starts = slots[:total], append(starts, at)
	return listed(*buf), s.starts
}
