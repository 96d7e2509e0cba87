package exec

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/exec/group"
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/vector"
)

// grouping is what the goroutines of one aggregate share.
type grouping struct {
	*plan.Aggregate
	keys     []*group.Vocabulary
	distinct []*distinctArgs // By call.
	// partial says that the calls give their states, and not their results.
	partial  bool
	shelving shelving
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
	shared  expr.Shared // By the calls' arguments.
	out     vector.Batch
	rows    []uint32         // The groups being put out,
	results []*vector.Vector // and their columns after the keys.
	picked  []uint32
	single  *aggregation // Without keys, for batches that are all of one group.
	args    []*vector.Vector
	widths  []int // Of each call's partial state.

	lately  growth
	backlog *backlog // Nil until rows are shelved.

	lease   memory.Lease
	splits  int       // How often its input has been split.
	spilled *splitter // The states that did not fit; nil if all did.
}

// call is the state of one aggregate function.
type call struct {
	args    programs
	of      *function.Aggregate
	state   function.Accumulator
	sieve   *sieve
	seen    *seen // With DISTINCT.
	results vector.Vector
}

// newAggregation returns an aggregation that takes shelved rows and states.
func (r *run) newAggregation(n *grouping, splits int) *aggregation {
	a := r.blankAggregation(n)
	a.coders, a.lease, a.splits = newCoders(n.keys), r.Memory.Lease(), splits
	if len(n.Keys) > 0 {
		a.groups = group.NewLean(len(n.Keys))
	}
	a.grow()
	return a
}

// newFolder returns an aggregation that takes the rows of n's input.
func (r *run) newFolder(n *grouping) *aggregation {
	a := r.newAggregation(n, 0)
	for i, d := range n.distinct {
		if d != nil {
			a.calls[i].seen = r.newSeen(d)
		}
	}
	a.takeRows(n)
	return a
}

// takeRows readies a for the input of n. Any groups that it has must be of the same keys and calls.
func (a *aggregation) takeRows(n *grouping) {
	a.node, a.shared = n, expr.Shared{}
	a.keys.compile(n.Keys, &a.Env, nil)
	for i, spec := range n.Calls {
		if c := &a.calls[i]; spec.Filter == nil {
			c.sieve = nil
			c.args.compile(spec.Args, &a.Env, &a.shared)
		} else {
			c.args, c.sieve = a.compile(spec.Args), &sieve{condition: expr.Compile(spec.Filter, &a.Env)}
		}
	}
}

// free gives back the memory of an aggregation that has ended.
func (a *aggregation) free() {
	if a.groups != nil {
		a.groups.Free()
	}
	for i := range a.calls {
		if state, ok := a.calls[i].state.(function.Clearer); ok && a.groups != nil {
			state.Free()
		}
	}
}

// forget drops all groups, with their memory.
func (a *aggregation) forget() {
	a.free()
	if len(a.node.Keys) > 0 {
		a.groups = group.NewLean(len(a.node.Keys))
	}
	for i, spec := range a.node.Calls {
		a.calls[i].state = spec.Func.New()
	}
	a.grow()
}

// clear drops all groups, and keeps what memory it can for the next.
func (a *aggregation) clear() {
	if a.groups != nil {
		a.groups.Clear()
	}
	for i, spec := range a.node.Calls {
		if state, ok := a.calls[i].state.(function.Clearer); ok {
			state.Clear()
		} else {
			a.calls[i].state = spec.Func.New()
		}
	}
	a.grow()
}

func (r *run) aggregate(node *plan.Aggregate, open opener) error {
	parts, err := r.groupsOf(node)
	if err != nil {
		return err
	}
	defer parts[0].retire()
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
	n.distinct = distinctCalls(node, func(args []*expr.Node) []*group.Vocabulary { return r.vocabularies(node.Input, args) })
	err = r.node(n.Input, func() sink {
		parts = append(parts, r.newFolder(n))
		return sinkOf(parts[len(parts)-1])
	})
	if len(parts) == 0 {
		parts = append(parts, r.newFolder(n))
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
		merge := func(i int, _ *vector.Batch, groups []uint32) error {
			return a.calls[i].state.Combine(groups, columns[n.States[i][0]:n.States[i][1]])
		}
		return func(b *vector.Batch) error {
			columns = allColumns(columns, b)
			if err := a.eachCall(b, columns[:len(n.Keys)], merge); err != nil {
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
func (r *run) conclude(parts []*aggregation, open opener) (err error) {
	if parts, err = r.addDistinct(parts); err != nil {
		return err
	}
	slices.SortFunc(parts, func(a, b *aggregation) int { return b.bytes() - a.bytes() })
	all, bytes, shelved := parts[0], 0, false
	for _, a := range parts {
		bytes, shelved = bytes+a.bytes(), shelved || a.backlog != nil
		defer r.leases.release(&a.lease)
	}
	switch {
	case slices.ContainsFunc(parts, (*aggregation).hasSpilled) || (shelved || len(parts) > 1) && !r.hold(&all.lease, bytes):
		return r.concludeSpilled(parts, open)
	case shelved || len(parts) > 2 && parts[2].len() > manyGroups:
		return r.concludeInParts(parts, open)
	}
	if err := reduce(parts, (*aggregation).merge); err != nil {
		return err
	}
	defer all.free()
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
		n += a.calls[i].state.Bytes()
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

func (a *aggregation) add(b *vector.Batch) error {
	keys, err := a.coders.eval(a.keys, a.node.Keys, b)
	if err != nil {
		return err
	}
	if a.isRun(keys) {
		return a.addRun(keys, b)
	}
	return a.addKeyed(keys, b)
}

// addKeyed adds rows whose keys are known.
func (a *aggregation) addKeyed(keys []*vector.Vector, b *vector.Batch) error {
	if a.onlyDistinct() {
		return a.note(keys, b)
	}
	if a.shelves(b.N) {
		if done, err := a.shelve(keys, b); done || err != nil {
			return cmp.Or(err, a.note(keys, b))
		}
	}
	if err := a.eachCall(b, keys, a.addCall); err != nil {
		return err
	}
	return a.fit()
}

// eachCall gives fold, for each call without DISTINCT, the rows that pass its filter and their groups. It notes the
// arguments of the others.
func (a *aggregation) eachCall(all *vector.Batch, keys []*vector.Vector, fold func(call int, b *vector.Batch, groups []uint32) error) error {
	allGroups := a.find(keys)
	for i := range a.calls {
		if a.calls[i].seen != nil {
			continue
		}
		b, rows, err := a.calls[i].sift(all)
		if b != nil && allGroups != nil {
			err = fold(i, b, vector.Compose(allGroups, rows, &a.picked))
		} else if b != nil {
			err = fold(i, b, nil)
		}
		if err != nil {
			return err
		}
	}
	return a.note(keys, all)
}

// sift is [sieve.apply] for the call's filter, if it has one.
func (c *call) sift(b *vector.Batch) (*vector.Batch, []uint32, error) {
	if c.sieve == nil {
		return b, nil, nil
	}
	return c.sieve.apply(b)
}

func (a *aggregation) addCall(i int, b *vector.Batch, groups []uint32) error {
	c := &a.calls[i]
	if groups == nil && a.node.Calls[i].Func.Name == "sum" && c.args.compiled[0] != nil { // ARRAY_SUM's elements can be added directly.
		return c.args.compiled[0].Addends(b, func(v *vector.Vector) error {
			c.args.results[0] = v
			return c.state.Add(v.N, nil, c.args.results)
		})
	}
	args, err := c.args.eval(b)
	if err != nil {
		return err
	}
	return c.state.Add(b.N, groups, args)
}

// eachState calls visit with the keys and the partial states of a batch of groups at a time.
func (a *aggregation) eachState(visit func(keys, states []*vector.Vector) error) error {
	return a.batches(a.len(), func(first, n int) error {
		var keys []*vector.Vector
		if a.groups != nil {
			keys = a.groups.Keys(first, n)
		}
		a.args = a.args[:0]
		for i := range a.calls {
			a.args = append(a.args, a.calls[i].state.Partial(first, n)...)
		}
		return visit(keys, a.args)
	})
}

// stateWidths returns how many columns each call's partial state has.
func (a *aggregation) stateWidths() []int {
	for i := len(a.widths); i < len(a.calls); i++ {
		a.widths = append(a.widths, len(a.calls[i].state.Partial(0, 0)))
	}
	return a.widths
}

// addStates folds in columns that are keys and then partial states.
func (a *aggregation) addStates(columns []*vector.Vector) error {
	return a.combine(columns[:len(a.node.Keys)], columns[len(a.node.Keys):])
}

func (a *aggregation) combine(keys, states []*vector.Vector) error {
	groups := a.find(keys)
	for i, width := range a.stateWidths() {
		if err := a.calls[i].state.Combine(groups, states[:width]); err != nil {
			return err
		}
		states = states[width:]
	}
	return nil
}

func (a *aggregation) merge(from *aggregation) error {
	err := from.eachState(a.combine)
	from.forget()
	a.leases.release(&from.lease)
	return err
}

func (a *aggregation) finish(next sink) error {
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
		a.out.Defer(n, len(a.node.Keys)+len(a.results), a)
		return next(&a.out)
	})
}

// Fill implements [vector.Source].
func (a *aggregation) Fill(column int, rows []uint32, out *vector.Vector) {
	keys := len(a.node.Keys)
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
