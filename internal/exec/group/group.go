// Package group numbers the distinct rows of some key columns.
//
// Each column's values are first numbered on their own, by a table made for their kind, and then the tuples of those
// numbers are. So a string is hashed once for each dictionary it is in, and keys with few values never reach a hash
// table: small numbers index an array.
package group

import (
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Table gives each distinct row of keys a number. The new rows of a batch get the next numbers, from zero, in any order.
// Keys are equal when value.Compare says so. One goroutine uses it, and it borrows nothing from what it is given.
type Table struct {
	columns []column
	tuples  // Unused for one column.
	lean    bool
	frozen  bool // The tables are shared, and only read.
	keys    []*vector.Vector
	picked  []uint32
	listed  []uint32
}

// column is one key.
type column struct {
	values
	numbers []uint32 // Of the last batch.
	// spelled is each group's own value, kept once the column has met a kind that can equal another, as 1.0 equals 1.
	// The least by value.CompareStrict is kept, so that the order of arrival does not show.
	spelled *vector.Vector

	// Among several columns:
	kept []int64 // Each group's number in this one.
	bits uint    // That those take.
	// raw, if a word kind, is that of all the column's values. Its words then stand in for numbers, which saves a look-up.
	raw            value.Kind
	batch, widened []int64
	flat           vector.Vector
}

// New returns an empty table for a number of key columns, at least one.
func New(keys int) *Table { return &Table{columns: make([]column, keys)} }

// NewLean is [New] for a table that is quicker with many groups, but has no [Table.Distinct] or [Table.Finder].
func NewLean(keys int) *Table { return &Table{columns: make([]column, keys), lean: true} }

// Clear forgets all groups, and keeps the memory for the next. [Table.Keys] must not have been called.
func (t *Table) Clear() {
	for i := range t.columns {
		c := &t.columns[i]
		c.clear()
		c.spelled, c.kept = nil, c.kept[:0]
	}
	t.count = 0
	t.window.clear()
	t.index.clear()
}

// Free gives back the memory of a table that nothing will use or borrow from again.
func (t *Table) Free() {
	for i := range t.columns {
		t.columns[i].free()
		kernel.GiveBack(t.columns[i].kept)
	}
	kernel.GiveBack(t.window)
	t.index.slots.Free()
	*t = Table{}
}

// Len returns the number of groups.
func (t *Table) Len() int {
	if len(t.columns) > 1 {
		return t.count
	}
	return t.columns[0].distinct.N
}

// Dense reports whether the keys are words that lie so close together that finding them needs no hashing, or soon will not.
func (t *Table) Dense() bool {
	const near = 1 << 22
	if len(t.columns) > 1 {
		return !t.hashed
	}
	c := &t.columns[0]
	if !c.distinct.Kind.IsWord() {
		return false
	}
	w := c.words[c.distinct.Kind]
	return w != nil && (w.window != nil || uint64(w.hi-w.lo) < near)
}

// Bytes returns about how much memory the table holds.
func (t *Table) Bytes() int {
	n := 4*len(t.window) + t.index.bytes()
	for i := range t.columns {
		n += t.columns[i].bytes() + 8*cap(t.columns[i].kept)
	}
	return n
}

// Finder returns a view of t for one more goroutine, whose Add adds nothing and gives [Missing] for a new row.
// Nothing may be added to t afterwards.
func (t *Table) Finder() *Table {
	f := New(len(t.columns))
	f.frozen, f.tuples = true, tuples{count: t.count, window: t.window, hashed: t.hashed, index: t.index}
	for i := range t.columns {
		c := &t.columns[i]
		f.columns[i] = column{kept: c.kept, bits: c.bits, values: values{
			distinct: c.distinct, words: c.words, strings: stringTable{index: c.strings.index}, others: c.others, null: c.null, frozen: true,
		}}
	}
	return f
}

// Add returns the group of each row, valid until the next call.
func (t *Table) Add(keys []*vector.Vector) []uint32 {
	if keys[0].N == 0 {
		return []uint32{}
	}
	for i, key := range keys {
		if c := &t.columns[i]; c.spelled == nil && !c.frozen && manySpellings(key.Kind) {
			spelled, piece := new(vector.Vector), new(vector.Vector)
			t.Key(i, vector.Sequence(nil, 0, t.Len()), piece)
			spelled.Append(piece)
			c.spelled = spelled
		}
	}
	for i, key := range keys {
		c := &t.columns[i]
		if c.raw.IsWord() {
			if flat := key.Flat(&c.flat); flat.Kind == c.raw && flat.Tags == nil {
				c.batch = flat.Words
				continue
			}
			c.renumber()
			t.rehash()
		}
		c.numbers = vector.Resize(c.numbers, key.N)
		c.number(key, c.numbers)
	}
	groups := t.columns[0].numbers
	if len(keys) > 1 {
		t.combine(keys[0].N)
		groups = t.groups
	}
	for i, key := range keys {
		if spelled := t.columns[i].spelled; spelled != nil {
			respell(spelled, key, groups, t.Len())
		}
	}
	return groups
}

// unnumber makes the column raw, if that is allowed and its values are words of one kind.
func (c *column) unnumber(allowed bool) {
	all := &c.distinct
	if !allowed || c.spelled != nil || all.Tags != nil || !all.Kind.IsWord() {
		return
	}
	for g, number := range c.kept {
		c.kept[g] = all.Words[number]
	}
	c.widened = vector.Gather(c.widened, all.Words, c.numbers)
	c.batch, c.raw = c.widened, all.Kind
	c.free()
}

// renumber undoes unnumber.
func (c *column) renumber() {
	for rest := c.kept; len(rest) > 0; rest = rest[len(c.numbers):] {
		c.numbers = vector.Resize(c.numbers, min(len(rest), vector.Size))
		c.numberWords(c.raw, rest[:len(c.numbers)], c.numbers)
		for i, number := range c.numbers {
			rest[i] = int64(number)
		}
	}
	c.raw = value.Undefined
}

func manySpellings(kind value.Kind) bool {
	return kind.IsNumber() && kind != value.Int || kind.IsNested() || kind == vector.Mixed
}

func respell(spelled, key *vector.Vector, groups []uint32, count int) {
	for spelled.N < count {
		spelled.Push(value.NewNull())
	}
	for i, g := range groups {
		if v := key.Value(i); value.CompareStrict(v, spelled.Value(int(g))) < 0 {
			spelled.Set(int(g), v.Clone())
		}
	}
}

// Distinct returns the distinct values of one key. It borrows from the table.
func (t *Table) Distinct(column int) *vector.Vector { return &t.columns[column].distinct }

// Key sets out to one key of the given groups. It borrows from the table.
func (t *Table) Key(column int, groups []uint32, out *vector.Vector) {
	switch c := &t.columns[column]; {
	case c.spelled != nil:
		out.Take(c.spelled, groups)
	case c.raw.IsWord():
		out.Reset(c.raw, len(groups))
		vector.Gather(out.Words, c.kept, groups)
	default:
		out.Take(&c.distinct, t.numbersOf(column, groups))
	}
	out.Hoist()
}

// numbersOf returns the numbers that one column gave to the keys of some groups.
func (t *Table) numbersOf(column int, groups []uint32) []uint32 {
	if len(t.columns) == 1 {
		return groups
	}
	t.picked = vector.Resize(t.picked, len(groups))
	for i, g := range groups {
		t.picked[i] = uint32(t.columns[column].kept[g])
	}
	return t.picked
}

// Keys returns the keys of n groups from first, valid until the next call. Nothing may be added afterwards.
func (t *Table) Keys(first, n int) []*vector.Vector {
	for len(t.keys) < len(t.columns) {
		t.keys = append(t.keys, new(vector.Vector))
	}
	t.listed = vector.Sequence(t.listed, first, n)
	for i, out := range t.keys {
		if c := &t.columns[i]; len(t.columns) > 1 && c.spelled == nil && !c.raw.IsWord() {
			out.SetCoded(&c.distinct, n)
			copy(out.Codes, t.numbersOf(i, t.listed))
		} else {
			t.Key(i, t.listed, out)
		}
	}
	return t.keys
}
