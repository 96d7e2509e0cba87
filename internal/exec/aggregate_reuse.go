package exec

import (
	"sync"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/vector"
)

// aggregationPool keeps the buffers and states of short queries' aggregates, which would otherwise be a third of what
// such a query allocates.
var aggregationPool = sync.Pool{New: func() any { return new(aggregation) }}

// blankAggregation returns an aggregation that has only its run, its node and its calls' empty states.
func (r *run) blankAggregation(n *grouping) *aggregation {
	a := aggregationPool.Get().(*aggregation)
	*a = aggregation{
		run: r, node: n, keys: a.keys.emptied(), calls: vector.Resize(a.calls, len(n.Calls)),
		out: a.out, rows: a.rows, results: a.results, picked: a.picked,
	}
	for i, spec := range n.Calls {
		c := &a.calls[i]
		if state, ok := c.state.(function.Clearer); ok && c.of == spec.Func {
			state.Clear()
		} else {
			c.state = spec.Func.New()
		}
		*c = call{of: spec.Func, state: c.state, args: c.args.emptied(), results: c.results}
	}
	return a
}

func (p *programs) emptied() programs {
	return programs{compiled: p.compiled[:0], results: p.results[:0]}
}

// retire lets go of an aggregation. Only a short query's is reused, since whatever that still points to is small.
func (a *aggregation) retire() {
	if a.job.Short() && a.lease.Size() == 0 {
		aggregationPool.Put(a)
	}
}
