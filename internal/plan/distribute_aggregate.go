package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/value"
)

// minShuffledGroups is the fewest groups, or distinct arguments, that are merged on the leaves and not on the aggregator.
const minShuffledGroups = 100_000

// aggregate has each leaf group its own rows.
func (d *distributor) aggregate(n *Aggregate, want demand) placed {
	exprs, divisible := slices.Clone(n.Keys), true
	var distinct []*expr.Node // The first argument of each such call.
	for _, call := range n.Calls {
		if exprs = append(append(exprs, call.Args...), call.Filter); call.Distinct {
			distinct = append(distinct, call.Args[0])
			divisible = divisible && (call.Filter == nil || !call.Filter.Volatile())
		}
	}
	read := reading(n.Input, nil, exprs...)
	p := d.place(n.Input, demand{read, true})
	if !p.spread || !divisible {
		c := *n
		c.Input = p.gathered(read)
		return placed{Node: &c}
	}

	partial, combine := divide(n, p.Node)
	shuffleBy := func(keys ...*expr.Node) Node {
		return &Exchange{Input: partial, Read: everyColumn(partial), Keys: keys, Grouping: true, Spread: true}
	}
	forced, several := d.Prefer == Shuffle, d.Leaves > 1
	switch {
	case len(distinct) == 1 && (forced || several && d.varied(n.Input, distinct) && !d.varied(n.Input, n.Keys)):
		// Each leaf gets all the repeats of some arguments, so the states that it makes of them merge like any others.
		plain := Aggregate{Keys: n.Keys, Calls: slices.Clone(n.Calls)}
		for i := range plain.Calls {
			plain.Calls[i].Distinct = false
		}
		_, last := divide(&plain, nil)
		combine.Input, combine.Early = shuffleBy(columnAt(len(n.Keys))), true
		last.Input, last.Of = &Gather{combine, everyColumn(combine)}, n
		return placed{Node: last}
	case len(n.Keys) > 0 && (forced || several && want.reduced && (n.Groups >= minShuffledGroups || n.Groups == 0 && d.varied(n.Input, n.Keys))):
		// Shuffled groups travel twice, which pays only if few go on to the aggregator.
		combine.Input = shuffleBy(combine.Keys...)
		return placed{combine, true}
	}
	combine.Input = &Gather{partial, everyColumn(partial)}
	return placed{Node: combine}
}

// divide returns the two halves of an aggregate over another input. The arguments of a DISTINCT call become further keys
// of the first half. The second has no input yet.
func divide(n *Aggregate, input Node) (*Partial, *Combine) {
	partial := &Partial{Aggregate{Input: input, Keys: slices.Clone(n.Keys)}}
	combine := &Combine{Aggregate: Aggregate{Keys: firstColumns(len(n.Keys))}, States: make([][2]int, len(n.Calls)), Of: n}
	key := func(e *expr.Node) *expr.Node {
		partial.Keys = append(partial.Keys, e)
		return columnAt(len(partial.Keys) - 1)
	}
	for _, call := range n.Calls {
		merged := AggregateCall{Func: call.Func, Distinct: call.Distinct}
		for i := 0; call.Distinct && i < len(call.Args); i++ {
			arg := call.Args[i]
			if call.Filter != nil { // It may fail for the rows that are left out.
				arg = &expr.Node{Op: expr.Case, Args: []*expr.Node{call.Filter, arg, {Value: value.NewNull()}}}
			}
			merged.Args = append(merged.Args, key(arg))
		}
		if call.Distinct && call.Filter != nil {
			merged.Filter = key(call.Filter)
		}
		combine.Calls = append(combine.Calls, merged)
	}
	width := len(partial.Keys)
	for i, call := range n.Calls {
		if !call.Distinct {
			combine.States[i] = [2]int{width, width + call.stateWidth()}
			partial.Calls, width = append(partial.Calls, call), combine.States[i][1]
		}
	}
	return partial, combine
}

// varied reports whether one of some expressions is a stored field with many values, in a scan that picks no rows by
// equality. Counting the rows that it does pick would have the aggregator read every segment's index.
func (d *distributor) varied(input Node, exprs []*expr.Node) bool {
	scan, ok := input.(*Scan)
	if !ok || slices.ContainsFunc(scan.Filters, func(f ScanFilter) bool { return f.Terms != nil && (f.Terms[0].Op == Equal || f.Terms[0].Op == Among) }) {
		return false
	}
	return slices.ContainsFunc(exprs, func(e *expr.Node) bool {
		if e.Op != expr.Column {
			return false
		}
		c := &scan.Columns[e.Index]
		return c.Level == 0 && !c.Ordinal && len(c.Path) > 0 && d.Varied(scan.Source, c.Path, minShuffledGroups)
	})
}
