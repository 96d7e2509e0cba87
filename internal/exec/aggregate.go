package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// grouping is what the goroutines of one aggregate share.
type grouping struct {
	*plan.Aggregate
	keys []*group.Vocabulary
	args [][]*group.Vocabulary // By call; only for DISTINCT.
	// partial says that the calls give their states, and not their results.
	partial bool
}

// aggregation is one goroutine's groups and their states.
type aggregation struct {
	*run
	node    *grouping
	keys    programs
	coders  coders
	coded   vector.Vector
	groups  *group.Table // Nil without keys, when there is one group.
	calls   []call
	rows    []uint32         // The groups being put out,
	results []*vector.Vector // and their columns after the keys.
	picked  []uint32
	single  *aggregation // Without keys, for batches that are all of one group.

	lease   memory.Lease
	splits  int       // How often its input has been split.
	spilled *splitter // The states that did not fit; nil if all did.
}

// call is the state of one aggregate function.
type call struct {
	args  programs
	state function.Accumulator
	sieve *sieve
	// With DISTINCT, rows are only noted here, by group and arguments, until every goroutine's have been merged.
	seen    *group.Table
	coders  coders
	unseen  *spool // What seen held when memory ran out, with keys in place of groups.
	numbers vector.Vector
	key     []*vector.Vector
	results vector.Vector
}

func (r *run) newAggregation(n *grouping, splits int) *aggregation {
	a := &aggregation{run: r, coders: newCoders(n.keys), calls: make([]call, len(n.Calls)), lease: r.Memory.Lease(), splits: splits}
	for i, spec := range n.Calls {
		if spec.Distinct {
			a.calls[i].coders = newCoders(n.args[i])
		}
	}
	a.takeRows(n)
	a.reset()
	return a
}

// takeRows readies a for the input of n. Any groups that it has must be of the same keys and calls.
func (a *aggregation) takeRows(n *grouping) {
	a.node, a.keys = n, a.compile(n.Keys)
	var shared expr.Shared
	for i, spec := range n.Calls {
		if c := &a.calls[i]; spec.Filter == nil {
			c.args, c.sieve = a.compileShared(spec.Args, &shared), nil
		} else {
			c.args, c.sieve = a.compile(spec.Args), &sieve{condition: expr.Compile(spec.Filter, &a.Env)}
		}
	}
}

// reset forgets all groups.
func (a *aggregation) reset() {
	if len(a.node.Keys) > 0 {
		a.groups = group.New(len(a.node.Keys))
	}
	for i, spec := range a.node.Calls {
		if a.calls[i].state = spec.Func.New(); spec.Distinct {
			a.calls[i].seen = group.New(min(len(a.node.Keys), 1) + len(spec.Args))
		}
	}
	a.grow()
	a.leases.release(&a.lease)
}

func (r *run) aggregate(node *plan.Aggregate, open opener) error {
	parts, err := r.groupsOf(node)
	if err != nil {
		return err
	}
	return r.conclude(parts, open)
}

// groupsOf runs an aggregate's input, and returns each goroutine's groups.
func (r *run) groupsOf(node *plan.Aggregate) ([]*aggregation, error) {
	if parts, err := r.preaggregate(node); err != nil || parts != nil {
		return parts, err
	}
	return r.fold(node, func(a *aggregation) sink { return a.add })
}

// fold gives an aggregate's input to a sink of each goroutine's groups.
func (r *run) fold(node *plan.Aggregate, sinkOf func(*aggregation) sink) (parts []*aggregation, err error) {
	n := &grouping{Aggregate: node, keys: r.vocabularies(node.Input, node.Keys)}
	for i, spec := range n.Calls {
		if spec.Distinct {
			n.args = append(n.args, make([][]*group.Vocabulary, i+1-len(n.args))...)
			n.args[i] = r.vocabularies(n.Input, spec.Args)
		}
	}
	err = r.node(n.Input, func() sink {
		parts = append(parts, r.newAggregation(n, 0))
		return sinkOf(parts[len(parts)-1])
	})
	if len(parts) == 0 {
		parts = append(parts, r.newAggregation(n, 0))
	}
	return parts, err
}

func (r *run) partial(n *plan.Partial, open opener) error {
	parts, err := r.groupsOf(&n.Aggregate)
	if err != nil {
		return err
	}
	return r.concludeAs(true, parts, open)
}

// concludeAs is conclude that gives the calls' states, if partial is set.
func (r *run) concludeAs(partial bool, parts []*aggregation, open opener) error {
	for _, a := range parts {
		a.node.partial = partial
	}
	return r.conclude(parts, open)
}

func (r *run) combine(n *plan.Combine, open opener) error {
	parts, err := r.fold(&n.Aggregate, func(a *aggregation) sink {
		var columns []*vector.Vector
		merge := func(i int, b *vector.Batch, groups []uint32) error {
			if n.Calls[i].Distinct {
				return a.addCall(i, b, groups)
			}
			return a.calls[i].state.Combine(groups, columns[n.States[i][0]:n.States[i][1]])
		}
		return func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			if err := a.eachCall(b, a.find(columns[:len(n.Keys)]), merge); err != nil {
				return err
			}
			return a.fit()
		}
	})
	if err != nil {
		return err
	}
	return r.concludeAs(n.Early, parts, open)
}

// conclude merges the goroutines' groups and sends them.
func (r *run) conclude(parts []*aggregation, open opener) error {
	slices.SortFunc(parts, func(a, b *aggregation) int { return b.bytes() - a.bytes() })
	all, bytes := parts[0], 0
	for _, a := range parts {
		bytes += a.bytes()
	}
	if slices.ContainsFunc(parts, (*aggregation).hasSpilled) || len(parts) > 1 && !r.hold(&all.lease, bytes) {
		return r.concludeSpilled(parts, open)
	}
	if err := reduce(parts, (*aggregation).merge); err != nil {
		return err
	}
	defer r.leases.release(&all.lease)
	return all.finish(open())
}

func (a *aggregation) len() int {
	if a.groups == nil {
		return 1
	}
	return a.groups.Len()
}

func (a *aggregation) bytes() (n int) {
	if a.groups != nil {
		n = a.groups.Bytes()
	}
	for i := range a.calls {
		if n += a.calls[i].state.Bytes(); a.calls[i].seen != nil {
			n += a.calls[i].seen.Bytes()
		}
	}
	return n
}

func (a *aggregation) grow() {
	for i := range a.calls {
		a.calls[i].state.Grow(a.len())
	}
}

// find returns the group of each row, making new ones as needed, or nil if there are no keys.
func (a *aggregation) find(keys []*vector.Vector) []uint32 {
	if a.groups == nil {
		return nil
	}
	before := a.groups.Len()
	groups := a.groups.Add(keys)
	if a.groups.Len() > before {
		a.grow()
	}
	return groups
}

func (a *aggregation) add(all *vector.Batch) error {
	keys, err := a.keys.eval(all)
	if err != nil {
		return err
	}
	if keys = a.coders.encode(keys); a.isRun(keys) {
		return a.addRun(keys, all)
	}
	if err := a.eachCall(all, a.find(keys), a.addCall); err != nil {
		return err
	}
	return a.fit()
}

// eachCall gives fold, for each call, the rows that pass its filter and their groups.
func (a *aggregation) eachCall(all *vector.Batch, allGroups []uint32, fold func(call int, b *vector.Batch, groups []uint32) error) (err error) {
	for i := range a.calls {
		b, groups := all, allGroups
		if sieve := a.calls[i].sieve; sieve != nil {
			var rows []uint32
			if b, rows, err = sieve.apply(all); err != nil {
				return err
			} else if b == nil {
				continue
			}
			if groups != nil {
				groups = vector.Compose(groups, rows, &a.picked)
			}
		}
		if err := fold(i, b, groups); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregation) addCall(i int, b *vector.Batch, groups []uint32) error {
	c := &a.calls[i]
	if groups == nil && c.seen == nil && a.node.Calls[i].Func.Name == "sum" { // ARRAY_SUM's elements can be added directly.
		return c.args.compiled[0].Addends(b, func(v *vector.Vector) error {
			c.args.results[0] = v
			return c.state.Add(v.N, nil, c.args.results)
		})
	}
	args, err := c.args.eval(b)
	if err != nil {
		return err
	}
	if c.seen == nil {
		return c.state.Add(b.N, groups, args)
	}
	c.note(groups, c.coders.encode(args))
	return nil
}

func (c *call) note(groups []uint32, args []*vector.Vector) {
	if groups != nil {
		c.numbers.Reset(value.Int, len(groups))
		for i, g := range groups {
			c.numbers.Words[i] = int64(g)
		}
		c.key = append(append(c.key[:0], &c.numbers), args...)
		args = c.key
	}
	c.seen.Add(args)
}

// eachSeen calls visit with the distinct arguments of a call and their groups.
func (a *aggregation) eachSeen(c *call, visit func(groups []uint32, args []*vector.Vector) error) error {
	var groups []uint32
	var flat vector.Vector
	return a.batches(c.seen.Len(), func(first, n int) error {
		args := c.seen.Keys(first, n)
		if a.groups != nil {
			groups = vector.Resize(groups, n)
			for i, g := range args[0].Flat(&flat).Words {
				groups[i] = uint32(g)
			}
			args = args[1:]
		}
		return visit(groups, args)
	})
}

func (a *aggregation) merge(from *aggregation) error {
	var renumbered []uint32
	err := a.batches(from.len(), func(first, n int) error {
		var groups []uint32
		if a.groups != nil {
			groups = a.find(from.groups.Keys(first, n))
			renumbered = append(renumbered, groups...)
		}
		for i := range a.calls {
			if c := &a.calls[i]; c.seen == nil {
				if err := c.state.Combine(groups, from.calls[i].state.Partial(first, n)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	for i := range a.calls {
		if c := &a.calls[i]; c.seen != nil && err == nil {
			err = from.eachSeen(&from.calls[i], func(groups []uint32, args []*vector.Vector) error {
				kernel.Lookup32(groups, renumbered, groups)
				c.note(groups, args)
				return nil
			})
		}
	}
	from.reset()
	return err
}

// addSeen folds in arguments that are known to be distinct.
func (c *call) addSeen(groups []uint32, args []*vector.Vector) error {
	c.key = append(c.key[:0], args...)
	for i := range c.coders {
		c.key[i] = c.coders.decode(i, args[i], new(vector.Vector))
	}
	return c.state.Add(args[0].N, groups, c.key)
}

func (a *aggregation) finish(next sink) error {
	for i := range a.calls {
		if c := &a.calls[i]; c.seen != nil {
			if err := a.eachSeen(c, c.addSeen); err != nil {
				return err
			}
		}
	}
	var b vector.Batch
	return a.batches(a.len(), func(first, n int) error {
		a.rows = vector.Sequence(a.rows, first, n)
		a.results = a.results[:0]
		for i := range a.calls {
			c := &a.calls[i]
			if a.node.partial {
				a.results = append(a.results, c.state.Partial(first, n)...)
				continue
			}
			if err := c.state.Result(a.rows, &c.results); err != nil {
				return err
			}
			a.results = append(a.results, &c.results)
		}
		b.Defer(n, len(a.keys.compiled)+len(a.results), a)
		return next(&b)
	})
}

// Fill implements [vector.Source].
func (a *aggregation) Fill(column int, rows []uint32, out *vector.Vector) {
	keys := len(a.keys.compiled)
	if column < keys {
		groups := vector.Compose(a.rows, rows, &a.picked)
		if column < len(a.coders) && a.coders[column] != nil {
			a.groups.Key(column, groups, &a.coded)
			a.coders.decode(column, &a.coded, out)
		} else {
			a.groups.Key(column, groups, out)
		}
		return
	}
	if rows == nil {
		a.picked = vector.Sequence(a.picked, 0, len(a.rows))
		rows = a.picked
	}
	out.Take(a.results[column-keys], rows)
}
