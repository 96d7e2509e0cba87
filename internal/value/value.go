// Package value is one SQL value: its kinds, order, hash, casts and encodings.
//
// A [Value] is immutable and borrows the memory it was made from. Whoever keeps one past the life of that memory
// calls [Value.Clone].
package value

import (
	"math"
	"slices"
	"strings"
	"unsafe"
)

// Value is a value of any kind. The zero Value is undefined. Compare values with [Compare], never with ==.
type Value struct {
	_    [0]func()
	data unsafe.Pointer // The bytes, elements or members.
	word int64          // The value itself, or the length of data.
	kind Kind
}

// Member is one field of an object.
type Member struct {
	Key   string
	Value Value
}

// NewNull returns null.
func NewNull() Value { return Value{kind: Null} }

// NewWord returns the value of a word kind, or of null or undefined, whose [Value.Word] is w.
func NewWord(kind Kind, w int64) Value { return Value{kind: kind, word: w} }

// NewText returns the value of a text kind whose [Value.Text] is s.
func NewText(kind Kind, s string) Value {
	return Value{kind: kind, data: unsafe.Pointer(unsafe.StringData(s)), word: int64(len(s))}
}

// NewBool returns a bool.
func NewBool(b bool) Value {
	if b {
		return NewWord(Bool, 1)
	}
	return NewWord(Bool, 0)
}

// NewInt returns an int.
func NewInt(i int64) Value { return NewWord(Int, i) }

// NewFloat returns a float.
func NewFloat(f float64) Value { return NewWord(Float, int64(math.Float64bits(f))) }

// NewString returns a string.
func NewString(s string) Value { return NewText(String, s) }

// NewArray returns an array that borrows elems, none of which may be undefined.
func NewArray(elems []Value) Value {
	return Value{kind: Array, data: unsafe.Pointer(unsafe.SliceData(elems)), word: int64(len(elems))}
}

// NewSortedObject returns an object that borrows members, whose keys must strictly ascend and whose values must not
// be undefined.
func NewSortedObject(members []Member) Value {
	return Value{kind: Object, data: unsafe.Pointer(unsafe.SliceData(members)), word: int64(len(members))}
}

// NewObject returns an object, reordering members in place. The last of a repeated key wins, and undefined members
// are left out.
func NewObject(members []Member) Value {
	slices.SortStableFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	kept := members[:0]
	for i, m := range members {
		if m.Value.kind != Undefined && (i+1 == len(members) || members[i+1].Key != m.Key) {
			kept = append(kept, m)
		}
	}
	return NewSortedObject(kept)
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is null or undefined.
func (v Value) IsNull() bool { return v.kind.IsNull() }

// Word returns the 64 bits of a word kind: 0 or 1 for a bool, the IEEE bits of a float, else the count.
func (v Value) Word() int64 { return v.word }

// Bool returns a bool's value.
func (v Value) Bool() bool { return v.word != 0 }

// Float returns a float's value.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.word)) }

// Text returns the bytes of a text kind: the content of a string or bytes, else the kind's stored form.
func (v Value) Text() string { return unsafe.String((*byte)(v.data), v.word) }

// Elems returns an array's elements.
func (v Value) Elems() []Value { return unsafe.Slice((*Value)(v.data), v.word) }

// Members returns an object's members, in key order.
func (v Value) Members() []Member { return unsafe.Slice((*Member)(v.data), v.word) }

// Field returns the member named key, or undefined if v is not an object that has it.
func (v Value) Field(key string) Value {
	if v.kind != Object {
		return Value{}
	}
	members := v.Members()
	i, ok := slices.BinarySearchFunc(members, key, func(m Member, key string) int { return strings.Compare(m.Key, key) })
	if !ok {
		return Value{}
	}
	return members[i].Value
}

// Element returns the element at a position counted from 1, or undefined if v is not an array that long.
func (v Value) Element(position int64) Value {
	if v.kind != Array || position < 1 || position > v.word {
		return Value{}
	}
	return v.Elems()[position-1]
}

// Clone returns a copy of v that borrows nothing.
func (v Value) Clone() Value {
	switch {
	case v.kind.IsText():
		return NewText(v.kind, strings.Clone(v.Text()))
	case v.kind == Array:
		elems := make([]Value, v.word)
		for i, e := range v.Elems() {
			elems[i] = e.Clone()
		}
		return NewArray(elems)
	case v.kind == Object:
		members := make([]Member, v.word)
		for i, m := range v.Members() {
			members[i] = Member{strings.Clone(m.Key), m.Value.Clone()}
		}
		return NewSortedObject(members)
	}
	return v
}

// Size returns about the bytes that v and its parts take in memory, as if it shared none.
func (v Value) Size() int {
	size := int(unsafe.Sizeof(v))
	switch {
	case v.kind.IsText():
		size += len(v.Text())
	case v.kind == Array:
		for _, e := range v.Elems() {
			size += e.Size()
		}
	case v.kind == Object:
		for _, m := range v.Members() {
			size += int(unsafe.Sizeof(m.Key)) + len(m.Key) + m.Value.Size()
		}
	}
	return size
}

// Borrow returns b as a string without copying. The caller must not change b while the string is in use.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// borrowBytes returns the bytes of s, which must not be changed.
func borrowBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
