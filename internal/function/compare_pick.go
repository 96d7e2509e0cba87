package function

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// pick is GREATEST, or with a negative sign LEAST.
func pick(sign int) overload {
	return fnRow(func(_ *Call, args []value.Value) (value.Value, error) {
		best := args[0]
		for _, x := range args[1:] {
			order, ok := value.CompareSQL(x, best)
			if !ok {
				return value.NewNull(), nil
			}
			if order*sign > 0 {
				best = x
			}
		}
		return best, nil
	}, anyParam).repeated(1).whenAlike(func(c *Call) error {
		r := greater
		if sign < 0 {
			r = less
		}
		best, beats := c.Args[0], c.truths()
		for _, x := range c.Args[1:] {
			r.compareAlike(beats, x, best)
			c.blend(beats, x, best)
			best = c.Out
		}
		return nil
	})
}

// whenAlike gives an overload a quicker way for two or more arguments that are all words or all strings, of one kind and with no null.
func (o overload) whenAlike(run func(*Call) error) overload {
	general := o.run
	o.run = func(c *Call) error {
		if kind := c.Args[0].Kind; len(c.Args) > 1 && (kind.IsWord() || kind == value.String) && alike(c.Args) {
			return run(c)
		}
		return general(c)
	}
	return o
}

// alike reports whether all the rows of some vectors are of one kind.
func alike(args []*vector.Vector) bool {
	return !slices.ContainsFunc(args, func(v *vector.Vector) bool { return v.Kind != args[0].Kind || v.Tags != nil })
}

// truths returns scratch memory for a bool in each row.
func (c *Call) truths() []truth {
	v := &c.temp().vector
	v.Reset(value.Bool, c.N)
	return storage[truth](v)
}

// blend makes c.Out the rows of a where first is true, and otherwise of b, which may be c.Out.
func (c *Call) blend(first []truth, a, b *vector.Vector) {
	if a.Kind.IsWord() {
		x, y := words(a), words(b)
		c.Out.Reset(a.Kind, c.N)
		for i, out := 0, c.Out.Words; i < len(out); i++ {
			out[i] = y.at(i) ^ (x.at(i)^y.at(i))&-int64(first[i])
		}
		return
	}
	from, out := [2]column[string]{columnOf(b, b.Texts), columnOf(a, a.Texts)}, results[string](c)
	for i := range out {
		out[i] = from[first[i]&1].at(i)
	}
}

func nullIfEqual(c *Call) error {
	a, hits := c.Args[0], c.truths()
	equal.compareAlike(hits, a, c.Args[1])
	c.blend(hits, a, a)
	for i, hit := range hits {
		if hit != 0 {
			c.nulls = append(c.nulls, uint32(i))
		}
	}
	return nil
}
