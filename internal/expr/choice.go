package expr

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// choice is CASE.
type choice struct {
	args   []condition // Condition, result, ..., else.
	scopes []*subscope // One for each, since a result may borrow from the columns fetched for it.
	// plain says that the conditions are comparisons and the results only name values. None can fail or costs much, so
	// each condition is tried on every row, last to first, and earlier results overwrite later ones.
	plain  bool
	labels *vector.Vector // If the results are literal texts, these, as the dictionary of a coded result.
	open   selection
	taken  []uint32
	flat   vector.Vector
	out    vector.Vector
}

func newChoice(n *Node, args []step) *choice {
	c := &choice{args: conditions(args), scopes: make([]*subscope, len(args)), plain: true, labels: labelsOf(args)}
	for i, arg := range n.Args {
		if i%2 == 0 && i < len(args)-1 {
			c.plain = c.plain && arg.plainComparison()
		} else {
			c.plain = c.plain && !arg.computed()
		}
	}
	return c
}

func labelsOf(args []step) *vector.Vector {
	var labels *vector.Vector
	for i := range (len(args) + 1) / 2 {
		k, ok := args[min(2*i+1, len(args)-1)].(*constant)
		if !ok || k.pending != nil || k.out.Kind != value.String && !k.out.Kind.IsNull() {
			return nil
		} else if i == 0 {
			labels = new(vector.Vector)
			labels.Blank((len(args) + 1) / 2)
		}
		labels.Set(i, k.out.Value(0))
	}
	labels.Hoist()
	return labels
}

func (c *choice) eval(s *scope) (*vector.Vector, error) {
	filled := c.start(s)
	if filled && c.plain {
		return c.overwrite(s)
	}
	n, last := s.batch.N, len(c.args)-1
	open := c.open.all(n)
	for i := 0; len(open) > 0 && (i < last || !filled); i++ {
		taken := open
		if i == last {
			open = nil
		} else {
			hits, err := c.args[i].rows(s.narrow(&c.scopes[i], open))
			if err != nil {
				return nil, err
			}
			if i++; len(hits) == 0 {
				continue
			}
			if taken = hits; len(open) < n {
				c.taken = vector.Gather(c.taken, open, hits)
				taken = c.taken
			}
			if !filled || i+1 < last {
				open = without(open, hits)
			}
		}
		if len(taken) == n && c.labels == nil {
			return c.args[i].eval(s)
		} else if err := c.place(s, i, taken); err != nil {
			return nil, err
		}
	}
	c.out.Hoist()
	return &c.out, nil
}

func (c *choice) overwrite(s *scope) (*vector.Vector, error) {
	for i := len(c.args) - 3; i >= 0; i -= 2 {
		hits, err := c.args[i].rows(s)
		if err == nil && len(hits) > 0 {
			err = c.place(s, i+1, hits)
		}
		if err != nil {
			return nil, err
		}
	}
	c.out.Hoist()
	return &c.out, nil
}

// place gives some rows the result that is argument i.
func (c *choice) place(s *scope, i int, rows []uint32) error {
	if c.labels != nil {
		spread(c.out.Codes, rows, uint32(i/2))
		return nil
	}
	v, err := c.args[i].eval(s.narrow(&c.scopes[i], rows))
	if err != nil {
		return err
	} else if v.Dict != nil {
		v = v.Flat(&c.flat)
	}
	place(&c.out, v, rows)
	return nil
}

// start readies the result. If the ELSE is a label, a literal word or null, or in a plain CASE a column of words, it goes
// in every row at once, and start reports true.
func (c *choice) start(s *scope) bool {
	n := s.batch.N
	if c.labels != nil {
		c.out.SetCoded(c.labels, n)
		setAll(c.out.Codes, uint32(c.labels.N-1))
		return true
	}
	switch arg := c.args[len(c.args)-1].step.(type) {
	case *constant:
		if kind := arg.out.Kind; arg.pending == nil && arg.err == nil && (kind.IsWord() || kind.IsNull()) {
			c.out.Reset(kind, n)
			setAll(c.out.Words, arg.out.Value(0).Word())
			return true
		}
	case column:
		if !c.plain {
			break
		}
		if v := s.batch.Column(int(arg)); v.Kind.IsWord() && v.Tags == nil && v.Dict == nil && !v.Const {
			c.out.Reset(v.Kind, n)
			copy(c.out.Words, v.Words)
			return true
		}
	}
	c.out.Blank(n)
	return false
}

// setAll doubles what it has set, since copy is far quicker than a loop.
func setAll[T any](s []T, x T) {
	for done := copy(s, []T{x}); done < len(s); {
		done += copy(s[done:], s[:done])
	}
}
