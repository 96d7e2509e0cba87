package plan

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Node is an operator of a plan. Its expressions read the columns of its input by position. A plan is immutable and
// holds no data and no parameter values, so any number of queries may run it at once.
type Node interface {
	// Width is the number of columns that the operator produces.
	Width() int
}

// Scan reads a collection, and the elements of its arrays, straight from columns.
type Scan struct {
	Source  int // Index into Plan.Collections.
	Columns []ScanColumn
	// Unnests[i] makes level i+1: a row for each element. Level 0 is the document.
	Unnests []ScanUnnest
	// Filters are the conjuncts over Columns, applied in order. Those that cannot fail come first.
	Filters []ScanFilter
	Access  segment.Access
}

// ScanColumn is the value at Path from the document or element of Level.
type ScanColumn struct {
	Level int
	Path  value.Path
	// Ordinal says that the column is not stored. It is the result of Call, or else the element's position, from 1.
	Ordinal bool
	Call    *ScanCall
	// AsTime says that the column is only ever cast to a timestamp, so stored text may arrive as one already.
	AsTime bool
}

// ScanCall is a function of a document's field that also depends on the rest of the collection.
type ScanCall struct {
	Function   string
	Path       value.Path
	Args       []*expr.Node // Constant; nil for the field.
	Restricted bool         // A row policy hides some documents.
}

// ScanUnnest names an array by its Path from the document or element of an earlier Level.
type ScanUnnest struct {
	Level int
	Path  value.Path
}

// ScanFilter is one conjunct.
type ScanFilter struct {
	Expr *expr.Node
	// Terms, if any, restate Expr for the index: a document can pass only if it meets one of them.
	Terms []Term
	// Exact says that meeting a term is also enough, so that Expr need not be evaluated where the index answered.
	Exact bool
}

// Term compares the value at Path, from the document, with constants. Path may hold [value.AnyElement] steps.
type Term struct {
	Path value.Path
	Cast bool // The value is first cast to a timestamp, by CAST or TRY_CAST.
	Op   TermOp
	Args []*expr.Node // They read no column and are not volatile.
}

// TermOp is the comparison of a [Term].
type TermOp uint8

// The comparisons. Each takes one argument unless it says otherwise.
const (
	Equal TermOp = iota // To any of the arguments.
	NotEqual
	Less
	LessEqual
	Greater
	GreaterEqual
	Like    // A pattern with the default escape; its literal prefix, if it has one, bounds the value.
	NotNull // No arguments.
)

// Values is literal rows. A SELECT without FROM reads one row of no columns.
type Values struct {
	Columns int
	Rows    [][]*expr.Node
}

// Describe lists a collection's paths as the columns field, type, occurrences and total.
type Describe struct {
	Source   int
	MaxDepth int // Zero for no limit.
}

// Filter keeps the rows for which Cond is true.
type Filter struct {
	Input Node
	Cond  *expr.Node
}

// Project computes new columns.
type Project struct {
	Input Node
	Exprs []*expr.Node
}

// Unnest repeats each row for the elements of a computed array, adding the element and its position from 1.
// A value that is not an array gives no rows.
type Unnest struct {
	Input Node
	Array *expr.Node
}

// Aggregate produces Keys, then Calls, for each group; without Keys there is exactly one. Null and undefined keys fall
// in one group, whose key is null.
type Aggregate struct {
	Input Node
	Keys  []*expr.Node
	Calls []AggregateCall
	// Groups is the planner's estimate, or zero if it needed none.
	Groups float64
}

// AggregateCall is one aggregate function.
type AggregateCall struct {
	Func     *function.Aggregate
	Args     []*expr.Node
	Distinct bool
	Filter   *expr.Node // Nil for every row.
}

// Sort orders its input, if there are Keys, and then cuts it. It reads the input's other columns only for the rows that
// may be kept, so a Project belongs above it.
type Sort struct {
	Input         Node
	Keys          []SortKey
	Limit, Offset *expr.Node // Constant; nil when absent.
	// Early says that other rows are yet to be merged with these, so those that Offset would skip are kept.
	Early bool
}

// SortKey is one term of ORDER BY.
type SortKey struct {
	Expr       *expr.Node
	Desc       bool
	NullsFirst bool
}

// Width implements [Node].
func (n *Scan) Width() int { return len(n.Columns) }

// Width implements [Node].
func (n *Values) Width() int { return n.Columns }

// Width implements [Node].
func (n *Describe) Width() int { return 4 }

// Width implements [Node].
func (n *Filter) Width() int { return n.Input.Width() }

// Width implements [Node].
func (n *Project) Width() int { return len(n.Exprs) }

// Width implements [Node].
func (n *Unnest) Width() int { return n.Input.Width() + 2 }

// Width implements [Node].
func (n *Aggregate) Width() int { return len(n.Keys) + len(n.Calls) }

// Width implements [Node].
func (n *Sort) Width() int { return n.Input.Width() }
