package expr

import (
	"slices"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
)

// Op says what a [Node] computes.
type Op uint8

// The operations. Whatever evaluates all its arguments, operators included, is a Call.
const (
	Const    Op = iota // Value.
	Param              // Env.Params[Index]: a query parameter or a lifted literal.
	Column             // Column Index of the batch.
	Call               // Func of Args.
	Cast               // Args[0] as Kind.
	And                // Args, left to right; a later one is evaluated only for rows not yet false.
	Or                 // Likewise, for rows not yet true.
	Case               // Args are condition, result, ..., and last the ELSE; only the chosen result is evaluated.
	Coalesce           // The first of Args that is not null; later ones are evaluated only where needed.
	Try                // Args[0], or null in the rows where it fails.
	In                 // Whether Args[0] equals one of the other Args, in three-valued logic.
	Apply              // Higher of Args: the values, then the lambdas.
	// Lambda is an argument of an Apply, with Index parameters. Args[0] is its body, which holds no Column. The other
	// Args are expressions over the enclosing rows, which the lambda captures.
	Lambda
	// Local is, in the body of the nearest Lambda, parameter Index or, past the parameters, what it captures.
	Local
)

// Node is a bound expression. It is immutable, so that cached plans can share it.
type Node struct {
	Op     Op
	Args   []*Node
	Index  int
	Value  value.Value
	Kind   value.Kind
	Func   *function.Scalar
	Higher *function.HigherOrder
}

// isConstant reports whether n is the same for every row.
func (n *Node) isConstant() bool { return !n.varies(true) }

// varies reports whether n is volatile or, if inputs count, reads one.
func (n *Node) varies(inputs bool) bool {
	for i, arg := range n.Args {
		if arg.varies(inputs && (n.Op != Lambda || i > 0)) {
			return true
		}
	}
	return inputs && (n.Op == Column || n.Op == Local) || n.Op == Call && n.Func.Volatile
}

// computed reports whether n does more than name a value.
func (n *Node) computed() bool { return n.Op != Column && n.Op != Const && n.Op != Param }

// plainComparison reports whether n compares values that it only names. That cannot fail, and costs less for every row
// than picking some rows out.
func (n *Node) plainComparison() bool {
	return n.Op == Call && n.Func.Compares() && !slices.ContainsFunc(n.Args, (*Node).computed)
}

// Volatile reports whether n may give another result for the same row.
func (n *Node) Volatile() bool { return n.varies(false) }

// MarkColumns notes the columns of its input that an expression, which may be nil, reads.
func MarkColumns(n *Node, read []bool) {
	if n == nil {
		return
	}
	if n.Op == Column {
		read[n.Index] = true
	}
	for _, arg := range n.Args {
		MarkColumns(arg, read)
	}
}
