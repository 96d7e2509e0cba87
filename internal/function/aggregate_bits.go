package function

import (
	"strings"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	for _, a := range []struct {
		names, description, values, result string
		bitFolder
	}{
		{"bool_and every", "Whether every value is true.", "TRUE, NULL, FALSE", "false", bitFolder{kind: value.Bool, flip: 1}},
		{"bool_or", "Whether any value is true.", "TRUE, NULL, FALSE", "true", bitFolder{kind: value.Bool}},
		{"bitwise_and_agg bit_and", "The bits that are set in every value.", "6, 3", "2", bitFolder{kind: value.Int, flip: -1}},
		{"bitwise_or_agg bit_or", "The bits that are set in any value.", "6, 3", "7", bitFolder{kind: value.Int}},
		{"bitwise_xor_agg bit_xor", "The bits that are set in an odd number of values.", "6, 3", "5", bitFolder{kind: value.Int, cancel: -1}},
	} {
		a.name = strings.Fields(a.names)[0]
		aggregateFamily.aggregate(a.names, "(x)", a.description, strings.ToUpper(a.name)+"(x) FROM UNNEST(["+a.values+"] AS x)", a.result, 1, 1,
			func() Accumulator { fresh := a.bitFolder; return &fresh })
	}
}

// bitFolder is OR over the bits of bools or ints. AND is that with the bits flipped, and in XOR two set bits cancel.
type bitFolder struct {
	name         string
	kind         value.Kind
	flip, cancel int64

	bits          []int64
	seen          []bool
	flat, partial vector.Vector
}

func (b *bitFolder) Grow(groups int) { b.bits, b.seen = grown(b.bits, groups), grown(b.seen, groups) }
func (b *bitFolder) Bytes() int      { return sizeOf(b.bits) + sizeOf(b.seen) }

func (b *bitFolder) fold(g uint32, x int64) {
	b.bits[g], b.seen[g] = (b.bits[g]|x)&^(b.bits[g]&x&b.cancel), true
}

func (b *bitFolder) Add(n int, groups []uint32, args []*vector.Vector) error {
	v := args[0].Flat(&b.flat)
	for i, g := range groupsOf(groups, n) {
		if kind := v.KindAt(i); kind == b.kind {
			b.fold(g, v.Words[i]^b.flip)
		} else if !kind.IsNull() {
			return wrongKind(b.name, b.kind.String()+"s", kind)
		}
	}
	return nil
}

func (b *bitFolder) result(g uint32) value.Value {
	if !b.seen[g] {
		return value.NewNull()
	}
	return value.NewWord(b.kind, b.bits[g]^b.flip)
}

func (b *bitFolder) Partial(first, n int) []*vector.Vector {
	fill(&b.partial, n, func(i int) value.Value { return b.result(uint32(first + i)) })
	return []*vector.Vector{&b.partial}
}

func (b *bitFolder) Combine(groups []uint32, partial []*vector.Vector) error {
	return b.Add(partial[0].N, groups, partial)
}

func (b *bitFolder) Result(groups []uint32, out *vector.Vector) error {
	return finalValues(groups, out, func(g uint32) (value.Value, error) { return b.result(g), nil })
}
