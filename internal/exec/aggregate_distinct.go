package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

// A call with DISTINCT has an aggregation of its own, with no calls, whose keys are those of the aggregate and then the
// arguments. When the input has ended, its groups are the rows that the call takes.

// distinctArgs is what the goroutines share of such a call.
type distinctArgs struct {
	grouping
	args []*group.Vocabulary
}

// seen is one goroutine's part of it.
type seen struct {
	*aggregation
	argCoders coders
	columns   []*vector.Vector
	own       []vector.Vector
}

// distinctCalls returns what each call of n needs, or nothing if none has DISTINCT.
func distinctCalls(n *plan.Aggregate, vocabularies func(args []*expr.Node) []*group.Vocabulary) (calls []*distinctArgs) {
	for i, spec := range n.Calls {
		if !spec.Distinct {
			continue
		}
		if calls == nil {
			calls = make([]*distinctArgs, len(n.Calls))
		}
		calls[i] = &distinctArgs{grouping{Aggregate: &plan.Aggregate{Keys: slices.Concat(n.Keys, spec.Args)}}, vocabularies(spec.Args)}
	}
	return calls
}

func (r *run) newSeen(d *distinctArgs) *seen {
	return &seen{aggregation: r.newAggregation(&d.grouping, 0), argCoders: newCoders(d.args), own: make([]vector.Vector, len(d.Keys))}
}

// onlyDistinct reports whether noting the arguments is all that a row needs, since its group will come with them.
func (a *aggregation) onlyDistinct() bool {
	return len(a.calls) > 0 && a.calls[0].sieve == nil && !slices.ContainsFunc(a.node.Calls, func(c plan.AggregateCall) bool { return !c.Distinct })
}

// note gives each call with DISTINCT its arguments.
func (a *aggregation) note(keys []*vector.Vector, all *vector.Batch) error {
	for i := range a.calls {
		c := &a.calls[i]
		if c.seen == nil {
			continue
		}
		b, rows, err := c.sift(all)
		if err != nil {
			return err
		} else if b == nil {
			continue
		}
		args, err := c.seen.argCoders.eval(c.args, a.node.Calls[i].Args, b)
		if err != nil {
			return err
		}
		s := c.seen
		s.columns = append(append(s.columns[:0], keys...), args...)
		for k := 0; k < len(keys) && rows != nil; k++ {
			s.own[k].Take(keys[k], rows)
			s.columns[k] = &s.own[k]
		}
		if err := s.addKeyed(s.columns, b); err != nil {
			return err
		}
	}
	return nil
}

// addDistinct gives the calls with DISTINCT their rows. It returns parts, with more if more goroutines took a share.
func (r *run) addDistinct(parts []*aggregation) ([]*aggregation, error) {
	n, noted := parts[0].node, slices.Clone(parts)
	for i := range n.Calls {
		if noted[0].calls[i].seen == nil {
			continue
		}
		seens := make([]*aggregation, len(noted))
		for j, a := range noted {
			seens[j], a.calls[i].seen = a.calls[i].seen.aggregation, nil
		}
		used := 0
		err := r.conclude(seens, func() sink {
			if used++; used > len(parts) {
				parts = append(parts, r.newAggregation(n, 0))
			}
			return parts[used-1].distinctSink(i)
		})
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// distinctSink returns a sink for the keys and arguments of a call, which do not repeat.
func (a *aggregation) distinctSink(call int) sink {
	var columns []*vector.Vector
	spec, keys := a.node.Calls[call], len(a.node.Keys)
	coders, decoded := newCoders(a.node.distinct[call].args), make([]vector.Vector, len(spec.Args))
	return func(b *vector.Batch) error {
		columns = allColumns(columns, b)
		for i := 0; i < len(decoded) && spec.Func.Name != "count"; i++ { // Encoding keeps nulls, and COUNT sees no more.
			columns[keys+i] = coders.decode(i, columns[keys+i], &decoded[i])
		}
		groups := a.find(columns[:keys])
		if err := a.calls[call].state.Add(b.N, groups, columns[keys:]); err != nil {
			return err
		}
		return a.fit()
	}
}
