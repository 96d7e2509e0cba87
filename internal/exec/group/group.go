// Package group numbers the distinct rows of some key columns.
//
// Each column's values are first numbered on their own, by a table made for their kind, and those numbers are then
// paired off. So a string is hashed once for each dictionary it is in, and keys with few values never reach a hash
// table: small numbers index an array.
package group

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Table gives each distinct row of keys a number, from zero in order of arrival. Keys are equal when value.Compare says
// so. One goroutine uses it, and it borrows nothing from what it is given.
type Table struct {
	columns []column
	pairs   []pairs // pairs[i] joins the numbers for the columns up to i with those of column i+1.
	keys    []*vector.Vector
	groups  []uint32
}

// column is one key.
type column struct {
	values
	numbers []uint32 // Of the last batch.
	// spelled is each group's own value, kept once the column has met a kind that can equal another, as 1.0 equals 1.
	// The least by value.CompareStrict is kept, so that the order of arrival does not show.
	spelled *vector.Vector
}

// New returns an empty table for a number of key columns, at least one.
func New(keys int) *Table {
	return &Table{columns: make([]column, keys), pairs: make([]pairs, keys-1)}
}

// Len returns the number of groups.
func (t *Table) Len() int {
	if n := len(t.pairs); n > 0 {
		return int(t.pairs[n-1].count)
	}
	return t.columns[0].distinct.N
}

// Bytes returns about how much memory the table holds.
func (t *Table) Bytes() (n int) {
	for i := range t.columns {
		n += t.columns[i].bytes()
	}
	for i := range t.pairs {
		n += t.pairs[i].table.bytes()
	}
	return n
}

// Finder returns a view of t for one more goroutine, whose Add adds nothing and gives [Missing] for a new row.
// Nothing may be added to t afterwards.
func (t *Table) Finder() *Table {
	f := New(len(t.columns))
	for i := range t.columns {
		c := &t.columns[i]
		f.columns[i].values = values{
			distinct: c.distinct, words: c.words, strings: stringTable{slots: c.strings.slots}, others: c.others, frozen: true,
		}
	}
	for i, p := range t.pairs {
		f.pairs[i] = pairs{table: p.table, shift: p.shift, frozen: true}
	}
	return f
}

// Add returns the group of each row, valid until the next call.
func (t *Table) Add(keys []*vector.Vector) []uint32 {
	for i, key := range keys {
		if c := &t.columns[i]; c.spelled == nil && !c.frozen && manySpellings(key.Kind) {
			spelled, piece := new(vector.Vector), new(vector.Vector)
			t.Key(i, vector.Sequence(nil, 0, t.Len()), piece)
			spelled.Append(piece)
			c.spelled = spelled
		}
	}
	var groups []uint32
	for i, key := range keys {
		c := &t.columns[i]
		c.numbers = vector.Resize(c.numbers, key.N)
		c.number(key, c.numbers)
		if i > 0 {
			t.pairs[i-1].number(groups, c.numbers, c.distinct.N)
		} else {
			groups = c.numbers
		}
	}
	for i, key := range keys {
		if spelled := t.columns[i].spelled; spelled != nil {
			respell(spelled, key, groups, t.Len())
		}
	}
	return groups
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
	if c := &t.columns[column]; c.spelled != nil {
		out.Take(c.spelled, groups)
	} else {
		out.Take(&c.distinct, t.numbersOf(column, groups))
	}
	out.Hoist()
}

// numbersOf returns the numbers that one column gave to the keys of some groups.
func (t *Table) numbersOf(column int, groups []uint32) []uint32 {
	if len(t.pairs) == 0 {
		return groups
	}
	t.groups = append(t.groups[:0], groups...)
	for i := len(t.pairs); i >= max(column, 1); i-- {
		t.pairs[i-1].split(t.groups, i == column)
	}
	return t.groups
}

// Keys returns the keys of n groups from first, valid until the next call. Nothing may be added afterwards.
func (t *Table) Keys(first, n int) []*vector.Vector {
	for len(t.keys) < len(t.columns) {
		t.keys = append(t.keys, new(vector.Vector))
	}
	groups := vector.Sequence(t.columns[0].numbers, first, n)
	for i, out := range t.keys {
		if c := &t.columns[i]; len(t.pairs) > 0 && c.spelled == nil {
			out.SetCoded(&c.distinct, n)
			copy(out.Codes, t.numbersOf(i, groups))
		} else {
			t.Key(i, groups, out)
		}
	}
	return t.keys
}

// pairs numbers pairs of numbers, packed into one word as tightly as the second's range allows.
type pairs struct {
	table  wordTable
	count  uint32
	shift  uint
	packed []int64
	frozen bool
}

// number replaces each of left by the number of its pair. All of right are below limit.
func (p *pairs) number(left, right []uint32, limit int) {
	if old := p.shift; limit > 1<<old && !p.frozen {
		for limit > 1<<p.shift {
			p.shift++
		}
		if p.table.slots != nil && len(p.table.words) > smallWindow {
			p.shift = 32 // Tightness no longer matters, and repacking a large table is slow.
		}
		p.table.repack(func(w int64) int64 { return w>>old<<p.shift | w&(1<<old-1) })
	}
	p.packed = vector.Resize(p.packed, len(left))
	packed, shift := p.packed, p.shift&63
	right = right[:len(left)]
	for i, l := range left {
		packed[i] = int64(int32(l))<<shift | int64(int32(right[i])) // Negative, as no pair is, if either is Missing.
	}
	if p.frozen {
		p.table.number(packed, left, nil)
	} else {
		p.table.number(packed, left, &p.count)
	}
}

// split replaces the numbers of pairs by their left or right halves.
func (p *pairs) split(numbers []uint32, right bool) {
	for i, n := range numbers {
		if w := p.table.words[n]; right {
			numbers[i] = uint32(w & (1<<p.shift - 1))
		} else {
			numbers[i] = uint32(w >> p.shift)
		}
	}
}
