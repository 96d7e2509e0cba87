// Package vector holds a batch of values in flat arrays, so that loops over them test no types.
//
// A [Vector] belongs to the operator that filled it and is valid until that operator's next batch. Its texts and
// nested values borrow memory with the same life; whoever keeps them longer uses [Vector.Append] or clones them.
package vector

import (
	"unsafe"

	"github.com/basalt-db/basalt/internal/value"
)

// Size is the most rows in a batch.
const Size = 2048

// Mixed is the [Vector.Kind] of a vector whose non-null rows are not all of one kind.
const Mixed = value.Kinds

// Vector is a column of N values in one of three forms.
//
//   - Flat: row i has kind Tags[i], or Kind when Tags is nil, and lies at index i of the array for that kind. Only the
//     arrays that some row needs are sized. A null row holds the zero value there, so a sum need not test it.
//   - Constant: Const is set, and the arrays hold the one value of every row.
//   - Coded: row i is row Codes[i] of Dict, a flat vector. Kind is Dict's, and the other arrays are unused. A Dict never
//     changes and lives as long as the query, so results may be cached under its address. It may hold entries that no
//     live row uses, and equal entries.
type Vector struct {
	N    int
	Kind value.Kind   // Of every row that is not null; Null or Undefined when all are; else Mixed.
	Tags []value.Kind // Nil when every row is of Kind.

	Words  []int64       // Rows of a word kind. See also Floats.
	Texts  []string      // Rows of a text kind.
	Nested []value.Value // Arrays and objects.

	Const bool
	Codes []uint32
	Dict  *Vector

	// Heap is room for the bytes of Texts: append to it and borrow the result. Reset empties it.
	Heap []byte
	// Packed says that Texts lie back to back in Heap, from its start, so that one search can cover them all.
	Packed bool

	// Backing is for whoever fills the vector, to keep other memory that its rows borrow.
	Backing any

	tags []value.Kind // Kept for reuse while Tags is nil.
}

// Resize returns s with length n, reusing its memory if it is large enough. The contents are unspecified.
func Resize[T any](s []T, n int) []T {
	if cap(s) >= n {
		return s[:n]
	}
	return make([]T, n, max(n, min(2*cap(s), Size)))
}

// Zeroed is [Resize] with the contents cleared.
func Zeroed[T any](s []T, n int) []T {
	s = Resize(s, n)
	clear(s)
	return s
}

// Reset makes v a flat vector of n rows of one kind, whose values the caller must all set.
func (v *Vector) Reset(kind value.Kind, n int) {
	v.N, v.Kind, v.Tags, v.Const, v.Dict, v.Packed = n, kind, nil, false, nil, false
	v.Words, v.Texts, v.Nested, v.Heap = v.Words[:0], v.Texts[:0], v.Nested[:0], v.Heap[:0]
	switch {
	case kind.IsWord():
		v.Words = Resize(v.Words, n)
	case kind.IsText():
		v.Texts = Resize(v.Texts, n)
	case kind.IsNested():
		v.Nested = Resize(v.Nested, n)
	}
}

// Blank makes v a flat vector of n undefined rows, to be filled with [Vector.Set].
func (v *Vector) Blank(n int) {
	v.Reset(value.Undefined, n)
	v.tag()
}

// tag gives a flat vector its Tags.
func (v *Vector) tag() {
	if v.Tags != nil {
		return
	}
	v.tags = Resize(v.tags, max(v.N, 1))[:v.N]
	v.Tags = v.tags
	for i := range v.Tags {
		v.Tags[i] = v.Kind
	}
}

// Admit readies a flat vector for rows of the given kind: afterwards the caller may set Tags[i] to kind and store in
// that kind's array.
func (v *Vector) Admit(kind value.Kind) {
	v.tag()
	switch {
	case kind.IsNull() || kind == v.Kind:
		return
	case v.Kind.IsNull():
		v.Kind = kind
	default:
		v.Kind = Mixed
	}
	switch {
	case kind.IsWord() && len(v.Words) != v.N:
		v.Words = Zeroed(v.Words, v.N)
	case kind.IsText() && len(v.Texts) != v.N:
		v.Texts = Zeroed(v.Texts, v.N)
	case kind.IsNested() && len(v.Nested) != v.N:
		v.Nested = Zeroed(v.Nested, v.N)
	}
}

// Set stores x, of any kind, in row i of a flat vector. It borrows x's memory.
func (v *Vector) Set(i int, x value.Value) {
	kind := x.Kind()
	if kind != v.Kind {
		v.Admit(kind)
	}
	if v.Tags != nil {
		v.Tags[i] = kind
	}
	switch {
	case kind.IsWord():
		v.Words[i] = x.Word()
	case kind.IsText():
		v.Texts[i], v.Packed = x.Text(), false
	case kind.IsNested():
		v.Nested[i] = x
	default:
		if i < len(v.Words) {
			v.Words[i] = 0
		}
		if i < len(v.Texts) {
			v.Texts[i], v.Packed = "", false
		}
		if i < len(v.Nested) {
			v.Nested[i] = value.Value{}
		}
	}
}

// Hoist drops the Tags of a flat vector whose rows turned out to be all of one kind, and narrows a stale Kind.
func (v *Vector) Hoist() {
	if v.Tags == nil {
		return
	}
	var seen uint32
	for _, t := range v.Tags {
		seen |= 1 << (t & 31)
	}
	for kind := range value.Kinds {
		if seen == 1<<kind {
			v.Kind, v.Tags = kind, nil
			return
		}
		if seen&^(1<<value.Null|1<<value.Undefined) == 1<<kind {
			v.Kind = kind
		}
	}
}

// SetConst makes v a constant vector of n rows.
func (v *Vector) SetConst(x value.Value, n int) {
	v.Reset(x.Kind(), 1)
	v.Set(0, x)
	v.N, v.Const = n, true
}

// SetCoded makes v a coded vector of n rows, whose Codes the caller must all set.
func (v *Vector) SetCoded(dict *Vector, n int) {
	v.Reset(value.Undefined, n)
	v.Kind, v.Dict, v.Codes = dict.Kind, dict, Resize(v.Codes, n)
}

// Floats returns Words seen as floats.
func (v *Vector) Floats() []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(v.Words))), len(v.Words))
}

// KindAt returns the kind of row i of a flat vector.
func (v *Vector) KindAt(i int) value.Kind {
	if v.Tags != nil {
		return v.Tags[i]
	}
	return v.Kind
}

// Value returns row i of a vector in any form.
func (v *Vector) Value(i int) value.Value {
	switch {
	case v.Const:
		i = 0
	case v.Dict != nil:
		v, i = v.Dict, int(v.Codes[i])
	}
	switch kind := v.KindAt(i); {
	case kind.IsWord():
		return value.NewWord(kind, v.Words[i])
	case kind.IsText():
		return value.NewText(kind, v.Texts[i])
	case kind.IsNested():
		return v.Nested[i]
	default:
		return value.NewWord(kind, 0)
	}
}
