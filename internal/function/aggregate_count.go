package function

import (
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func init() {
	const f = aggregateFamily
	f.aggregate("count", "COUNT(*), COUNT(x)", "The number of rows, or of those where x is not null.",
		"COUNT(x) FROM UNNEST([1, NULL, 3] AS x)", "2", 0, 1, func() Accumulator { return new(counter) })
	f.aggregate("count_if", "(b)", "The number of rows where b is true.",
		"COUNT_IF(x > 1) FROM UNNEST([1, 2, 3] AS x)", "2", 1, 1, func() Accumulator { return &counter{onlyTrue: true} })
}

type counter struct {
	counts   []int64
	onlyTrue bool

	weights []int64
	flat    vector.Vector
	partial vector.Vector
}

func (c *counter) Grow(groups int) { c.counts = enlarged(c.counts, groups) }

func (c *counter) Clear() { c.counts = c.counts[:0] }

func (c *counter) Free() { c.counts = freed(c.counts) }

func (c *counter) Bytes() int { return sizeOf(c.counts) }

func (c *counter) Add(n int, groups []uint32, args []*vector.Vector) error {
	if len(args) == 0 {
		c.addOnes(n, groups)
		return nil
	}
	v := args[0]
	switch {
	case v.Kind.IsNull():
	case !c.onlyTrue && v.Tags == nil && (v.Dict == nil || v.Dict.Tags == nil):
		c.addOnes(n, groups)
	case c.onlyTrue && v.Kind == value.Bool:
		c.addWeights(groups, v.Flat(&c.flat).Words[:n])
	default:
		v = v.Flat(&c.flat)
		c.weights = vector.Resize(c.weights, n)
		for i := range c.weights {
			if kind := v.KindAt(i); c.onlyTrue {
				c.weights[i] = bit(kind == value.Bool && v.Words[i] != 0)
			} else {
				c.weights[i] = bit(!kind.IsNull())
			}
		}
		c.addWeights(groups, c.weights)
	}
	return nil
}

func (c *counter) addOnes(n int, groups []uint32) {
	counts := c.counts
	switch {
	case groups == nil:
		counts[0] += int64(n)
	case len(counts) <= kernel.FewGroups:
		kernel.CountGroups(counts, groups[:n])
	default:
		for _, g := range groups[:n] {
			counts[g]++
		}
	}
}

func (c *counter) addWeights(groups []uint32, weights []int64) {
	counts := c.counts
	switch {
	case groups == nil:
		_, total := kernel.SumInt64(weights)
		counts[0] += int64(total)
	case len(counts) <= kernel.FewGroups:
		kernel.SumGroups(counts, groups, weights)
	default:
		for i, g := range groups[:len(weights)] {
			counts[g] += weights[i]
		}
	}
}

func (c *counter) Partial(first, n int) []*vector.Vector {
	c.partial.Reset(value.Int, n)
	copy(c.partial.Words, c.counts[first:first+n])
	return []*vector.Vector{&c.partial}
}

func (c *counter) Combine(groups []uint32, partial []*vector.Vector) error {
	c.addWeights(groups, partial[0].Flat(&c.flat).Words)
	return nil
}

func (c *counter) Result(groups []uint32, out *vector.Vector) error {
	groups = wanted(groups)
	out.Reset(value.Int, len(groups))
	vector.Gather(out.Words, c.counts, groups)
	return nil
}
