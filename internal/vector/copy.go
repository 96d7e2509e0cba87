package vector

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Gather returns dst resized and filled with src[at[i]]. dst must not overlap src.
func Gather[T any](dst, src []T, at []uint32) []T {
	dst = Resize(dst, len(at))
	for i, j := range at {
		dst[i] = src[j]
	}
	return dst
}

// Sequence returns dst resized and filled with the n numbers from first.
func Sequence(dst []uint32, first, n int) []uint32 {
	dst = Resize(dst, n)
	for i := range dst {
		dst[i] = uint32(first + i)
	}
	return dst
}

// Take makes v the given rows of src, in src's form, borrowing src's texts. Rows may repeat; v must not be src.
func (v *Vector) Take(src *Vector, rows []uint32) {
	switch {
	case src.Const:
		v.SetConst(src.Value(0), len(rows))
		return
	case src.Dict != nil:
		v.SetCoded(src.Dict, len(rows))
		Gather(v.Codes, src.Codes, rows)
		return
	}
	v.Reset(value.Undefined, len(rows))
	v.Kind = src.Kind
	if len(src.Words) > 0 {
		v.Words = Gather(v.Words, src.Words, rows)
	}
	if len(src.Texts) > 0 {
		v.Texts = Gather(v.Texts, src.Texts, rows)
	}
	if len(src.Nested) > 0 {
		v.Nested = Gather(v.Nested, src.Nested, rows)
	}
	if src.Tags != nil && len(rows) > 0 {
		v.tags = Gather(v.tags, src.Tags, rows)
		v.Tags = v.tags
		if v.Kind == Mixed {
			v.Hoist()
		}
	}
}

// Flat returns v if it is flat, and otherwise scratch filled with its rows.
func (v *Vector) Flat(scratch *Vector) *Vector {
	switch {
	case v.Const:
		x := v.Value(0)
		scratch.Reset(x.Kind(), v.N)
		for i := range v.N {
			scratch.Set(i, x)
		}
	case v.Dict != nil:
		scratch.Take(v.Dict, v.Codes)
	default:
		return v
	}
	return scratch
}

// Scatter stores row i of src, in any form, in row rows[i] of the flat vector v, borrowing src's texts.
func (v *Vector) Scatter(src *Vector, rows []uint32) {
	if src.Const || src.Dict != nil || src.Tags != nil || src.Kind.IsNull() || src.Kind.IsNested() {
		for i, row := range rows {
			v.Set(int(row), src.Value(i))
		}
		return
	}
	v.Admit(src.Kind)
	for _, row := range rows {
		v.Tags[row] = src.Kind
	}
	if src.Kind.IsWord() {
		for i, row := range rows {
			v.Words[row] = src.Words[i]
		}
		return
	}
	v.Packed = false
	for i, row := range rows {
		v.Texts[row] = src.Texts[i]
	}
}

// Append adds the rows of src, in any form, to the flat vector v, which may grow past [Size]. It borrows nothing.
func (v *Vector) Append(src *Vector) {
	if src.N == 0 {
		return
	}
	if v.N == 0 {
		heap := v.Heap
		v.Reset(src.Kind, 0)
		v.Heap = heap
	}
	switch tagged := v.Tags != nil || src.Tags != nil; {
	case src.Kind != v.Kind || src.Dict != nil && src.Dict.Tags != nil:
	case v.Kind.IsWord():
		v.appendWords(src, tagged)
		return
	case v.Kind.IsText() && !tagged && !src.Const:
		v.appendTexts(src)
		return
	}
	for i := range src.N {
		v.Push(src.Value(i))
	}
}

// appendWords adds rows of v's kind, among which may be nulls.
func (v *Vector) appendWords(src *Vector, tagged bool) {
	old := v.N
	if tagged {
		v.tag()
		if v.tags = append(Room(v.Tags, src.N), src.Tags...)[:old+src.N]; src.Tags == nil {
			fill(v.tags[old:], v.Kind)
		}
		v.Tags = v.tags
	}
	v.N += src.N
	v.Words = Room(v.Words, src.N)[:v.N]
	switch added := v.Words[old:]; {
	case src.Const:
		fill(added, src.Words[0])
	case src.Dict != nil:
		Gather(added, src.Dict.Words, src.Codes)
	default:
		copy(added, src.Words)
	}
	if len(v.Texts) > 0 || len(v.Nested) > 0 { // Left from when it held other kinds.
		v.Texts, v.Nested = v.Texts[:0], v.Nested[:0]
	}
}

func fill[T any](s []T, x T) {
	for i := range s {
		s[i] = x
	}
}

// appendTexts adds rows of v's kind.
func (v *Vector) appendTexts(src *Vector) {
	old, size := v.N, 0
	v.N += src.N
	v.Texts = Room(v.Texts, src.N)[:v.N]
	added := v.Texts[old:]
	if src.Dict != nil {
		Gather(added, src.Dict.Texts, src.Codes)
	} else {
		copy(added, src.Texts)
	}
	for _, text := range added {
		size += len(text)
	}
	v.reserve(size)
	for i, text := range added {
		added[i] = v.Keep(text)
	}
}

// Push adds one row to the flat vector v. It borrows nothing.
func (v *Vector) Push(x value.Value) {
	switch kind := x.Kind(); {
	case kind.IsText():
		x = value.NewText(kind, v.Keep(x.Text()))
	case kind.IsNested():
		x = x.Clone()
	}
	if v.N == 0 {
		heap := v.Heap
		v.Reset(x.Kind(), 1)
		v.Heap = heap
	} else {
		v.N++
		v.Words, v.Texts, v.Nested = extend(v.Words), extend(v.Texts), extend(v.Nested)
		if v.Tags != nil {
			v.tags = append(v.Tags, value.Undefined)
			v.Tags = v.tags
		}
	}
	v.Set(v.N-1, x)
}

// extend lengthens an array that is in use.
func extend[T any](s []T) []T {
	if len(s) == 0 {
		return s
	}
	var zero T
	return append(Room(s, 1), zero)
}

// Room returns s with room for n more. It doubles where append would grow a long slice by a quarter, and so copy it far
// more often.
func Room[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return slices.Grow(s, max(n, len(s)))
}

func (v *Vector) reserve(bytes int) {
	const maxChunk = 1 << 20
	if cap(v.Heap)-len(v.Heap) < bytes {
		v.Heap = make([]byte, 0, max(bytes, min(2*cap(v.Heap)+256, maxChunk)))
	}
}

// Keep copies s into v's Heap and returns the copy. A full Heap is left to the texts in it, not moved.
func (v *Vector) Keep(s string) string {
	v.reserve(len(s))
	start := len(v.Heap)
	v.Heap = append(v.Heap, s...)
	return value.Borrow(v.Heap[start:])
}
