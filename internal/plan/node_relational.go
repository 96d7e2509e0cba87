package plan

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
)

// Join reads all of Build, then streams Probe past it, so Build should be the smaller. The executor uses Build's keys
// to narrow the scans under Probe wherever that cannot change the result.
//
// A pair of rows matches if all their keys are equal and Cond is true. Without keys every pair is tried.
type Join struct {
	Kind         JoinKind
	Probe, Build Node
	Keys         []JoinKey
	Cond         *expr.Node // Over Probe's columns and then Build's; nil for true.
	// Columns picks the output from Probe's columns, then Build's, then for a Mark join the mark. Probe's are read late,
	// and only those of Build's that are picked here or read by Cond are kept.
	Columns  []int
	Strategy JoinStrategy
	Sizes    JoinSizes
	// Placement is set, to Lookup, Broadcast or Shuffle, where a cluster's leaves give the probe side.
	Placement JoinStrategy
}

// JoinSizes is what the planner expects of a [Join], in rows.
type JoinSizes struct {
	Probe, Build, Result float64
	Narrows              bool // A key can narrow a scan under Probe.
}

// JoinKey is two expressions, each over its own side's columns, that must be equal.
type JoinKey struct {
	Probe, Build *expr.Node
	// Same asks for sameness as GROUP BY has it, where null equals null, in place of SQL's "=".
	Same bool
}

// JoinKind says which rows a [Join] gives.
type JoinKind uint8

// The kinds of join. The side that a row lacks is null.
const (
	Inner      JoinKind = iota // The matching pairs.
	ProbeOuter                 // Those, and the probe rows without a match.
	BuildOuter                 // Those, and the build rows without a match.
	FullOuter                  // Those, and the rows of both without a match.
	Single                     // As ProbeOuter, but a second match for a probe row is an error: a scalar subquery.
	ProbeSemi                  // Each probe row that has a match, once.
	ProbeAnti                  // Each probe row that has none.
	BuildSemi                  // Each build row that has a match, once.
	BuildAnti                  // Each build row that has none.
	Mark                       // Each probe row, with whether it has a match: EXISTS.
	// MarkIn is Mark in three-valued logic, for IN. Its last key is the one compared: the mark is null if no pair
	// matches but, in some pair that meets the other keys and Cond, that comparison is null.
	MarkIn
)

// JoinStrategy is a hint's override of how a [Join] runs.
type JoinStrategy uint8

// The strategies.
const (
	Adaptive  JoinStrategy = iota // Hash, with index look-ups where Build has few keys.
	Hash                          // No index look-ups.
	Lookup                        // Index look-ups however many keys there are. In a cluster, only the keys go to the leaves.
	Broadcast                     // As Adaptive, but in a cluster all of Build goes to every leaf.
	Shuffle                       // As Adaptive, but in a cluster both sides are split among the leaves by key.
)

// Union is the rows of all its inputs, which are equally wide.
type Union struct {
	Inputs []Node
}

// Shared is an input that several operators of one plan read. It runs once, and they all get the same rows.
// No other node may appear twice in a plan.
type Shared struct {
	Input Node
}

// Recursive gives Seed's rows, then runs Step on the rows of the round before until a round gives none.
// A [Shared] under Step that reads Previous runs again in each round.
type Recursive struct {
	Seed, Step Node
	Previous   *Previous // How Step reads the round before.
	Distinct   bool      // A row that was given before is dropped.
}

// Previous is the rows of the last round of the [Recursive] that points to it. It may appear more than once.
type Previous struct {
	Columns int
}

// Expand gives, for each input row, one row for each of Rows, which are equally wide. It serves grouping sets.
type Expand struct {
	Input Node
	Rows  [][]*expr.Node
}

// Window adds a column to its input for each of Calls. Its rows come in no set order.
type Window struct {
	Input     Node
	Partition []*expr.Node
	Order     []SortKey
	Calls     []WindowCall
}

// WindowCall is a window function, or an aggregate over a frame.
type WindowCall struct {
	Func        *function.Window    // Set if Aggregate is not.
	Aggregate   *function.Aggregate // Set if Func is not.
	Args        []*expr.Node
	Distinct    bool
	IgnoreNulls bool
	Filter      *expr.Node
	Frame       Frame // Always set; the planner fills in the default.
}

// Frame is the rows of a partition that a [WindowCall] sees from one row.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
}

// FrameUnit is what a [FrameBound] counts.
type FrameUnit uint8

// The units.
const (
	FrameRange  FrameUnit = iota // Distance in the one sort key. The current row stands for all its peers.
	FrameRows                    // Rows.
	FrameGroups                  // Runs of peers.
)

// FrameBound is one end of a [Frame].
type FrameBound struct {
	Kind   BoundKind
	Offset *expr.Node // Constant; for Preceding and Following.
}

// BoundKind is where a [FrameBound] lies.
type BoundKind uint8

// The bounds.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Width implements [Node].
func (n *Join) Width() int { return len(n.Columns) }

// Width implements [Node].
func (n *Union) Width() int { return n.Inputs[0].Width() }

// Width implements [Node].
func (n *Shared) Width() int { return n.Input.Width() }

// Width implements [Node].
func (n *Recursive) Width() int { return n.Seed.Width() }

// Width implements [Node].
func (n *Previous) Width() int { return n.Columns }

// Width implements [Node].
func (n *Expand) Width() int { return len(n.Rows[0]) }

// Width implements [Node].
func (n *Window) Width() int { return n.Input.Width() + len(n.Calls) }
