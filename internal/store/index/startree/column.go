package startree

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// A column of states is a vector of any length that stays constant for as long as it can, since most of the columns
// of most aggregates are.

func plainWords(v *vector.Vector) bool {
	return !v.Const && v.Dict == nil && v.Tags == nil && v.Kind.IsWord()
}

func same(a, b value.Value) bool {
	if a.Kind().IsWord() {
		return a.Kind() == b.Kind() && a.Word() == b.Word()
	}
	return a.Kind() == b.Kind() && value.CompareStrict(a, b) == 0
}

func flatten(v *vector.Vector) {
	if v.Const {
		constant := *v
		*v = vector.Vector{}
		constant.Flat(v)
	}
}

// extend appends some rows of src to dst. It may borrow their texts.
func extend(dst, src *vector.Vector, rows []uint32) {
	start := dst.N
	switch {
	case len(rows) == 0:
	case start == 0:
		dst.Take(src, rows)
	case dst.Const && src.Const && same(dst.Value(0), src.Value(0)):
		dst.N += len(rows)
	case plainWords(dst) && plainWords(src) && dst.Kind == src.Kind:
		dst.Words, dst.N = slices.Grow(dst.Words, len(rows))[:start+len(rows)], start+len(rows)
		vector.Gather(dst.Words[start:], src.Words, rows)
	default:
		flatten(dst)
		for _, row := range rows {
			dst.Push(src.Value(int(row)))
		}
	}
}

// store sets one row of a column of states. It borrows nothing.
func store(column *vector.Vector, row int, x value.Value) {
	if column.Const && same(column.Value(0), x) {
		return
	}
	flatten(column)
	column.Set(row, x.Clone())
}

// coder numbers values from zero. It tells apart whatever an expression could: 1 from 1.0, and null from undefined.
type coder struct {
	values []value.Value
	words  map[wordKey]uint32
	texts  map[string]uint32 // Strings.
	others map[string]uint32 // By their binary form.

	dict    *vector.Vector
	entries []uint32 // One more than the code of each entry of dict, or zero.
	key     []byte
}

type wordKey struct {
	kind int64
	word int64
}

func newCoder() *coder {
	return &coder{words: map[wordKey]uint32{}, texts: map[string]uint32{}, others: map[string]uint32{}}
}

func (c *coder) code(x value.Value) (code uint32) {
	var known bool
	switch kind := x.Kind(); {
	case kind.IsWord():
		key := wordKey{int64(kind), x.Word()}
		if code, known = c.words[key]; !known {
			code = c.add(x)
			c.words[key] = code
		}
	case kind == value.String:
		if code, known = c.texts[x.Text()]; !known {
			code = c.add(x)
			c.texts[c.values[code].Text()] = code
		}
	default:
		c.key = value.AppendBinary(c.key[:0], x)
		if code, known = c.others[string(c.key)]; !known {
			code = c.add(x)
			c.others[string(c.key)] = code
		}
	}
	return code
}

func (c *coder) add(x value.Value) uint32 {
	c.values = append(c.values, x.Clone())
	return uint32(len(c.values) - 1)
}

// codeAll sets the code of each row of v.
func (c *coder) codeAll(codes []uint32, v *vector.Vector) {
	if v.Dict != nil {
		if c.dict != v.Dict {
			c.dict, c.entries = v.Dict, vector.Zeroed(c.entries, v.Dict.N)
		}
		for i, entry := range v.Codes {
			if c.entries[entry] == 0 {
				c.entries[entry] = c.code(v.Dict.Value(int(entry))) + 1
			}
			codes[i] = c.entries[entry] - 1
		}
		return
	}
	plain := plainWords(v)
	for i := range v.N {
		if i > 0 && (v.Const || plain && v.Words[i] == v.Words[i-1]) {
			codes[i] = codes[i-1]
		} else {
			codes[i] = c.code(v.Value(i))
		}
	}
}
