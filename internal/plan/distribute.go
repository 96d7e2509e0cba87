package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/value"
)

// Costs in a cluster are in rows that pass through one node's link.
const (
	// shuffleCost stands for the further round of requests that a shuffle takes.
	shuffleCost = 50_000
	// MaxLookupKeys is the most keys that a look-up join sends to the leaves.
	MaxLookupKeys = 1 << 16
)

// Topology is what [Distribute] needs to know of an engine and its data.
type Topology struct {
	Leaves int
	// Stored reports whether the leaves can read one of the plan's collections.
	Stored func(source int) bool
	// Varied reports whether a path is known to have at least so many values.
	Varied func(source int, path value.Path, least int) bool
	// Prefer is a hint for every join that has none. Shuffle also applies to groups.
	Prefer JoinStrategy
}

// Distribute returns operators that give the rows of root, with as much of the work as pays moved to the leaves.
func Distribute(root Node, t Topology) Node {
	d := distributor{Topology: t}
	return d.local(root, everyColumn(root))
}

type distributor struct {
	Topology
	shared map[*Shared]*Shared
}

// demand is what the operators above want of one.
type demand struct {
	read    []bool // Its columns.
	reduced bool   // If its rows are on the leaves, few of them need leave.
}

// placed is an operator and where it runs.
type placed struct {
	Node
	spread bool // Each leaf runs it, and gets some of its rows.
}

func everyColumn(n Node) []bool { return slices.Repeat([]bool{true}, n.Width()) }

// reading returns the columns of input that are read above, which are its first, or by some expressions.
func reading(input Node, above []bool, exprs ...*expr.Node) []bool {
	read := make([]bool, input.Width())
	copy(read, above)
	for _, e := range exprs {
		expr.MarkColumns(e, read)
	}
	return read
}

func columnAt(i int) *expr.Node { return &expr.Node{Op: expr.Column, Index: i} }

func firstColumns(n int) (columns []*expr.Node) {
	for i := range n {
		columns = append(columns, columnAt(i))
	}
	return columns
}

func keyExprs(keys []SortKey) (exprs []*expr.Node) {
	for _, key := range keys {
		exprs = append(exprs, key.Expr)
	}
	return exprs
}

// gathered returns p's rows on the aggregator.
func (p placed) gathered(read []bool) Node {
	if p.spread {
		return &Gather{p.Node, read}
	}
	return p.Node
}

func (d *distributor) local(n Node, read []bool) Node {
	return d.place(n, demand{read: read}).gathered(read)
}

// place copies an operator and those under it.
func (d *distributor) place(n Node, want demand) placed {
	// over puts an operator that takes its rows one by one wherever they are.
	over := func(copied Node, input *Node, above []bool, exprs ...*expr.Node) placed {
		p := d.place(*input, demand{reading(*input, above, exprs...), want.reduced})
		*input = p.Node
		return placed{copied, p.spread}
	}
	switch n := n.(type) {
	case *Scan:
		return placed{n, d.Stored(n.Source)}
	case *Filter:
		c := *n
		return over(&c, &c.Input, want.read, n.Cond)
	case *Project:
		c := *n
		return over(&c, &c.Input, nil, n.Exprs...)
	case *Unnest:
		c := *n
		return over(&c, &c.Input, want.read, n.Array)
	case *Expand:
		c := *n
		return over(&c, &c.Input, nil, slices.Concat(n.Rows...)...)
	case *Aggregate:
		return d.aggregate(n, want)
	case *Sort:
		return placed{Node: d.sort(n, want)}
	case *Join:
		return d.join(n, want)
	case *Union:
		return d.union(n, want)
	case *Window:
		c, exprs := *n, append(keyExprs(n.Order), n.Partition...)
		for _, call := range n.Calls {
			exprs = append(append(exprs, call.Args...), call.Filter)
		}
		c.Input = d.local(n.Input, reading(n.Input, want.read, exprs...))
		return placed{Node: &c}
	case *Recursive:
		c := *n
		c.Seed, c.Step = d.local(n.Seed, everyColumn(n)), d.local(n.Step, everyColumn(n))
		return placed{Node: &c}
	case *Shared:
		if d.shared == nil {
			d.shared = map[*Shared]*Shared{}
		}
		if d.shared[n] == nil {
			d.shared[n] = &Shared{d.local(n.Input, everyColumn(n))}
		}
		return placed{Node: d.shared[n]}
	}
	return placed{Node: n}
}

func (d *distributor) union(n *Union, want demand) placed {
	inputs, spread := make([]placed, len(n.Inputs)), true
	for i, input := range n.Inputs {
		inputs[i] = d.place(input, want)
		spread = spread && inputs[i].spread
	}
	c := new(Union)
	for _, p := range inputs {
		p.spread = p.spread && !spread
		c.Inputs = append(c.Inputs, p.gathered(want.read))
	}
	return placed{c, spread}
}

// sort has each leaf send only the rows that may be among the first.
func (d *distributor) sort(n *Sort, want demand) Node {
	c, read := *n, reading(n.Input, want.read, keyExprs(n.Keys)...)
	p := d.place(n.Input, demand{read, n.Limit != nil})
	if !p.spread || n.Limit == nil {
		c.Input = p.gathered(read)
		return &c
	}
	if slices.ContainsFunc(keyExprs(n.Keys), (*expr.Node).Volatile) { // Both sorts must see the same keys.
		drawn := &Project{p.Node, firstColumns(len(read))}
		c.Keys = slices.Clone(n.Keys)
		for i := range c.Keys {
			drawn.Exprs, c.Keys[i].Expr = append(drawn.Exprs, c.Keys[i].Expr), columnAt(len(drawn.Exprs))
			read = append(read, true)
		}
		p.Node = drawn
	}
	c.Input = &Gather{&Sort{Input: p.Node, Keys: c.Keys, Limit: n.Limit, Offset: n.Offset, Early: true}, read}
	if len(read) > n.Width() {
		return &Project{&c, firstColumns(n.Width())}
	}
	return &c
}

func (d *distributor) join(n *Join, want demand) placed {
	c, probes := *n, n.Probe.Width()
	read := n.Reads(want.read)
	probeRead, buildRead := read[:probes], read[probes:]
	probe := d.place(n.Probe, demand{probeRead, want.reduced})
	build := d.place(n.Build, demand{read: buildRead})
	if probe.spread {
		c.Placement = d.placement(n, want.reduced, build.spread)
	}
	switch c.Placement {
	case Broadcast:
		c.Probe, c.Build = probe.Node, &Exchange{Input: build.gathered(buildRead), Read: buildRead}
	case Shuffle:
		probeKeys, buildKeys := n.KeyExprs()
		c.Probe = &Exchange{Input: probe.Node, Read: probeRead, Keys: probeKeys, Spread: true}
		c.Build = &Exchange{Input: build.Node, Read: buildRead, Keys: buildKeys, Spread: build.spread}
	default:
		c.Probe, c.Build = probe.gathered(probeRead), build.gathered(buildRead)
		return placed{Node: &c}
	}
	return placed{&c, true}
}

// placement chooses how to join a probe side that is on the leaves, by the rows that pass through the busiest link.
func (d *distributor) placement(n *Join, reduced, buildSpread bool) JoinStrategy {
	size, leaves := n.Sizes, float64(d.Leaves)
	var gathering, result float64
	if buildSpread {
		gathering = size.Build
	}
	if !reduced {
		result = size.Result
	}
	costs := [...]float64{
		Lookup:    gathering + size.Probe,
		Broadcast: gathering + size.Build*leaves + result,
		Shuffle:   shuffleCost + size.Build - gathering + 2*(size.Probe+gathering)/leaves + result,
	}
	if n.LooksUp() && size.Build <= MaxLookupKeys {
		costs[Lookup] = gathering + size.Build + min(size.Probe, size.Result)
	}
	switch n.Kind {
	case BuildOuter, FullOuter, BuildSemi, BuildAnti: // One leaf must see all the matches of a build row.
		costs[Broadcast] = math.Inf(1)
	}
	if len(n.Keys) == 0 || n.Kind == MarkIn { // A null on the build side of IN concerns every probe row.
		costs[Shuffle] = math.Inf(1)
	}
	if hint := cmp.Or(n.Strategy, d.Prefer); hint >= Lookup && !math.IsInf(costs[hint], 1) {
		return hint
	}
	return slices.MinFunc([]JoinStrategy{Lookup, Broadcast, Shuffle}, func(a, b JoinStrategy) int { return cmp.Compare(costs[a], costs[b]) })
}

// LooksUp reports whether the build side's keys can spare the leaves sending probe rows that have no match.
func (n *Join) LooksUp() bool {
	return n.Sizes.Narrows && !slices.Contains([]JoinKind{ProbeOuter, FullOuter, Single, ProbeAnti, Mark, MarkIn}, n.Kind)
}

// KeyExprs returns the two sides of the keys.
func (n *Join) KeyExprs() (probe, build []*expr.Node) {
	for _, key := range n.Keys {
		probe, build = append(probe, key.Probe), append(build, key.Build)
	}
	return probe, build
}

// Reads returns which of Probe's columns, and then of Build's, the join needs to give some of its own, or for nil all.
func (n *Join) Reads(wanted []bool) []bool {
	probes := n.Probe.Width()
	read := make([]bool, probes+n.Build.Width()+1)
	for i, column := range n.Columns {
		read[column] = read[column] || wanted == nil || wanted[i]
	}
	expr.MarkColumns(n.Cond, read)
	for _, key := range n.Keys {
		expr.MarkColumns(key.Probe, read)
		expr.MarkColumns(key.Build, read[probes:])
	}
	return read[:len(read)-1]
}
