package plan

import "github.com/basalt-db/basalt/internal/expr"

// In a cluster, the operators under a [Gather] or an [Exchange] are a fragment, which runs once on each leaf. There a
// [Scan] reads only that leaf's share of the collection. See [Distribute].

// Gather is the rows that all the leaves get from Input.
type Gather struct {
	Input Node
	Read  []bool // The other columns do not travel, and are undefined.
}

// Exchange brings rows into a fragment. Each leaf gets those whose Keys hash to it, or without Keys all of them.
type Exchange struct {
	Input Node
	Read  []bool // As in [Gather].
	Keys  []*expr.Node
	// Grouping says that the keys are compared as GROUP BY does, and not by SQL's "=".
	Grouping bool
	// Spread says that Input is a fragment too, whose rows go from leaf to leaf. Otherwise the aggregator runs it.
	Spread bool
}

// Partial is an [Aggregate] that produces, after the keys, the columns of each call's mergeable state.
type Partial struct{ Aggregate }

// Combine finishes an [Aggregate] from the rows of a [Partial]. A DISTINCT call takes its arguments from their keys.
// Any other has none, and merges a state.
type Combine struct {
	Aggregate
	States [][2]int   // For each call, the first of its state's columns and the one after the last.
	Of     *Aggregate // What it stands for.
	Early  bool       // It produces states again, as a [Partial] does.
}

// Width implements [Node].
func (n *Gather) Width() int { return len(n.Read) }

// Width implements [Node].
func (n *Exchange) Width() int { return len(n.Read) }

// Width implements [Node].
func (n *Partial) Width() int { return n.statesWidth() }

// Width implements [Node].
func (n *Combine) Width() int {
	if n.Early {
		return n.statesWidth()
	}
	return n.Aggregate.Width()
}

func (n *Aggregate) statesWidth() int {
	width := len(n.Keys)
	for _, c := range n.Calls {
		width += c.stateWidth()
	}
	return width
}

func (c *AggregateCall) stateWidth() int { return len(c.Func.New().Partial(0, 0)) }

// Inputs returns the operators that one reads.
func Inputs(n Node) []Node {
	switch n := n.(type) {
	case *Filter:
		return []Node{n.Input}
	case *Project:
		return []Node{n.Input}
	case *Unnest:
		return []Node{n.Input}
	case *Aggregate:
		return []Node{n.Input}
	case *Sort:
		return []Node{n.Input}
	case *Window:
		return []Node{n.Input}
	case *Expand:
		return []Node{n.Input}
	case *Shared:
		return []Node{n.Input}
	case *Gather:
		return []Node{n.Input}
	case *Exchange:
		return []Node{n.Input}
	case *Partial:
		return []Node{n.Input}
	case *Combine:
		return []Node{n.Input}
	case *Join:
		return []Node{n.Probe, n.Build}
	case *Recursive:
		return []Node{n.Seed, n.Step}
	case *Union:
		return n.Inputs
	}
	return nil
}

// Fragment appends the operators of a fragment, each before its inputs. It goes as far as each [Exchange].
func Fragment(dst []Node, n Node) []Node {
	dst = append(dst, n)
	if _, ok := n.(*Exchange); !ok {
		for _, input := range Inputs(n) {
			dst = Fragment(dst, input)
		}
	}
	return dst
}

// Travelling returns the columns of input that are read, with undefined for the others, and then some keys.
func Travelling(input Node, read []bool, keys []*expr.Node) Node {
	exprs := firstColumns(len(read))
	for i := range exprs {
		if !read[i] {
			exprs[i] = &expr.Node{Op: expr.Const}
		}
	}
	return &Project{input, append(exprs, keys...)}
}
