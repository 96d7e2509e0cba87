package vector

import "github.com/basalt-db/basalt/internal/value"

// List is a column of arrays that have not been built: each row is a span of some [Elements].
type List struct {
	Starts, Ends []uint32
	// Order, if not nil, is what the spans lie in; it holds the numbers of the elements.
	Order    []uint32
	Elements Elements

	Absent []uint32 // The rows that hold no array, in order. Their spans are empty.
	Others bool     // Some of those may hold a value that is not null.

	// Backing is for whoever fills the list.
	Backing any
}

// Len returns the length of a row's array.
func (l *List) Len(row int) int { return int(l.Ends[row] - l.Starts[row]) }

// Element returns the number of the element at an offset in a row's array.
func (l *List) Element(row uint32, offset int) uint32 {
	at := l.Starts[row] + uint32(offset)
	if l.Order != nil {
		return l.Order[at]
	}
	return at
}

// Picks is N elements: those in At, or when At is nil a run from First.
type Picks struct {
	First, N int
	At       []uint32
}

// Get returns the i-th pick.
func (p Picks) Get(i int) uint32 {
	if p.At != nil {
		return p.At[i]
	}
	return uint32(p.First + i)
}

// Take returns the given picks, kept in buf, or all of them when picks is nil.
func (p Picks) Take(picks []uint32, buf *[]uint32) Picks {
	if picks == nil {
		return p
	}
	*buf = Resize(*buf, len(picks))
	for i, pick := range picks {
		(*buf)[i] = p.Get(int(pick))
	}
	return Picks{N: len(picks), At: *buf}
}

// Elements is the elements of some arrays, by number, read a part at a time.
type Elements interface {
	// Read sets out to the value at a path inside each picked element. asTime lets text come as the instant it spells.
	Read(path value.Path, asTime bool, at Picks, out *Vector)
	// Enter sets out to the arrays at a path inside each picked element, or reports that they must be read.
	Enter(path value.Path, at Picks, out *List) bool
}

// Lister is a [Source] that can give a column's arrays without building them.
type Lister interface {
	// Enter is like [Source.Fill]. It reports false if the column must be read.
	Enter(column int, rows []uint32, out *List) bool
}

// Enter sets out to the arrays of column i, or reports that the column must be read.
func (b *Batch) Enter(i int, out *List) bool {
	lister, ok := b.source.(Lister)
	return ok && lister.Enter(i, b.sourceRows(), out)
}

// Values is [Elements] that are built already.
type Values []value.Value

// Read implements [Elements].
func (vs *Values) Read(path value.Path, _ bool, at Picks, out *Vector) {
	out.Reset((*vs)[at.Get(0)].At(path).Kind(), at.N)
	for i := range at.N {
		out.Set(i, (*vs)[at.Get(i)].At(path))
	}
}

// Enter implements [Elements].
func (*Values) Enter(value.Path, Picks, *List) bool { return false }
