// Package syntax turns SQL text into a tree. It knows the grammar and nothing of names, types or functions.
//
// A word is a keyword only where the grammar leaves no choice, because documents have fields called order, date or
// value. The shape of a tree never depends on a literal's value: every literal is a [Literal] node, so two texts with
// one [Shape] differ only in those nodes. Trees are at most [MaxHeight] tall, so callers may recurse over them.
package syntax

import "github.com/basalt-db/basalt/internal/value"

// The limits on one statement.
const (
	MaxLength = 4 << 20 // Bytes of text.
	MaxDepth  = 500     // Brackets, subqueries and prefix operators inside one another.
	MaxHeight = 2000    // Levels of the tree. Each link of a+b+c adds one; lists, AND, OR and UNION chains are flat.
)

// Pos is a byte offset into the text. Every node embeds the place that an error about it should point at.
type Pos int32

// Place returns p.
func (p Pos) Place() Pos { return p }

// Script is one parsed statement with the names of its parameters.
type Script struct {
	Statement Statement
	Params    []Name // At and in order of their first use. $1, and the first ?, are named "1".
}

// Statement is a [*Query], [*Describe] or [*Explain].
type Statement interface{ statement() }

// Describe is DESCRIBE, DESC or SHOW COLUMNS FROM.
type Describe struct {
	Table   *Table
	Options []Option
}

// Explain is EXPLAIN [ANALYZE].
type Explain struct {
	Analyze   bool
	Statement Statement
}

func (*Query) statement()    {}
func (*Describe) statement() {}
func (*Explain) statement()  {}

// Name is an identifier, without its quotes. An absent one has no Text.
type Name struct {
	Pos
	Text string
}

// Option is one item of HINT(...) or OPTION(...).
type Option struct {
	Name  Name
	Value Expr // Nil when absent.
}

// Query is a body with the clauses that apply to all of it.
type Query struct {
	Pos
	With          []CTE
	Recursive     bool
	Body          Body
	OrderBy       []Order
	Limit, Offset Expr // Nil when absent. LIMIT ALL is a null.
	Hints         []Option
}

// CTE is one query named by WITH.
type CTE struct {
	Alias
	Query *Query
}

// Alias names a relation and, optionally, its first columns.
type Alias struct {
	Name    Name
	Columns []Name
}

// Order is one term of ORDER BY.
type Order struct {
	Expr       Expr
	Desc       bool
	NullsFirst bool
}

// Body is a [*Select], [*Values], [*SetOp] or bracketed [*Query].
type Body interface{ body() }

// Select is one SELECT block.
type Select struct {
	Pos
	Distinct   bool
	DistinctOn []Expr
	Items      []Item
	From       Relation // Nil when absent.
	Where      Expr
	GroupBy    []Expr // May hold [*GroupingSets].
	GroupAll   bool   // GROUP BY ALL.
	Having     Expr
	Windows    []NamedWindow
	Qualify    Expr
}

// Item is one entry of a select list. Its Expr may be a [*Star].
type Item struct {
	Expr  Expr
	Alias Name
}

// Values is literal rows of one width.
type Values struct {
	Pos
	Rows [][]Expr
}

// SetOp applies Steps to First, left to right. INTERSECT binds no tighter than the others.
type SetOp struct {
	First Body
	Steps []SetStep
}

// SetStep is one link of a [SetOp].
type SetStep struct {
	Pos
	Op    string // UNION, INTERSECT or EXCEPT.
	All   bool
	Right Body
}

func (*Select) body() {}
func (*Values) body() {}
func (*SetOp) body()  {}
func (*Query) body()  {}

// Relation is a [*Table], [*Derived], [*Unnest] or [*Join].
type Relation interface {
	Place() Pos
	relation()
}

// Suffix is what may follow any relation but a join.
type Suffix struct {
	Alias  Alias
	Sample *Sample
	Hints  []Option
}

// Sample is TABLESAMPLE.
type Sample struct {
	Pos
	Method        string // BERNOULLI or SYSTEM.
	Percent, Seed Expr
}

// Table is a collection or CTE by name, or the result of a function such as TABLE('name').
type Table struct {
	Pos
	Suffix
	Workspace, Name string
	Call            *Call // When set, there is no name.
}

// Derived is a subquery in FROM.
type Derived struct {
	Pos
	Suffix
	Query   *Query
	Lateral bool
}

// Unnest is UNNEST(array [AS Element] [WITH ORDINALITY [AS] Ordinal]), or the form with ORDINALITY outside.
type Unnest struct {
	Pos
	Suffix
	Arrays           []Expr
	Element, Ordinal Name
	Ordinality       bool
}

// Join is two relations. A comma is a CROSS join.
type Join struct {
	Pos
	Kind        string // CROSS, INNER, LEFT, RIGHT, FULL, SEMI or ANTI.
	Natural     bool
	Left, Right Relation
	On          Expr
	Using       []Name
	Hints       []Option
}

func (*Table) relation()   {}
func (*Derived) relation() {}
func (*Unnest) relation()  {}
func (*Join) relation()    {}

// Expr is an expression.
type Expr interface{ Place() Pos }

// Literal is a number, a string or bytes.
type Literal struct {
	Pos
	Index int    // Its number among the text's literals, from 0.
	Text  string // As written.
	Value value.Value
}

// Constant is NULL, UNDEFINED, TRUE or FALSE, or a value that a keyword stands for.
type Constant struct {
	Pos
	Value value.Value
}

// Param is the parameter named Script.Params[Index].
type Param struct {
	Pos
	Index int
}

// Ident is a bare name.
type Ident Name

// Field is Of.Name.
type Field struct {
	Of   Expr
	Name Name
}

// Place returns where the path starts.
func (f *Field) Place() Pos { return f.Of.Place() }

// Subscript is Of[Index].
type Subscript struct {
	Pos
	Of, Index Expr
}

// Slice is Of[From:To]. Either bound may be nil.
type Slice struct {
	Pos
	Of, From, To Expr
}

// Star is * or Of.*.
type Star struct {
	Pos
	Of     Expr
	Except []Name
}

// Operator is a prefix, postfix or infix operator. Op is its symbol, with != spelt <>, or one of NOT, AND, OR, LIKE,
// ILIKE, SIMILAR TO, BETWEEN, IS NULL, IS UNDEFINED, IS TRUE, IS FALSE, IS DISTINCT FROM and AT TIME ZONE.
// AND and OR have any number of Args; a third argument of LIKE is its ESCAPE. A negated form is NOT of the plain one.
type Operator struct {
	Pos
	Op   string
	Args []Expr
}

// In is Expr IN (List), or IN (Query).
type In struct {
	Pos
	Expr  Expr
	List  []Expr
	Query *Query
}

// Quantified is Left Op ANY (Right), or ALL. Right is an array or a [*Subquery].
type Quantified struct {
	Pos
	Op          string
	All         bool
	Left, Right Expr
}

// Subquery is a query used as a value, or under EXISTS or ARRAY.
type Subquery struct {
	Pos
	Query         *Query
	Exists, Array bool
}

// Case is either form of CASE. Operand and Else may be nil.
type Case struct {
	Pos
	Operand Expr
	Whens   []When
	Else    Expr
}

// When is one branch of a [Case].
type When struct{ Cond, Then Expr }

// Cast is one of the four cast functions, ::, or a typed literal such as DATE '2020-01-01'.
type Cast struct {
	Pos
	Expr        Expr
	Type        Type
	Try, Static bool
}

// Type is a type's name in lower case, with one space between words.
type Type struct {
	Name
	Modifiers []Expr // As in decimal(10, 2).
	Array     bool   // Followed by [].
}

// Interval is INTERVAL Value [Unit [TO To]]. Units are singular and in upper case.
type Interval struct {
	Pos
	Value    Expr
	Unit, To string
}

// Array is [Elems] or ARRAY[Elems].
type Array struct {
	Pos
	Elems []Expr
}

// Object is {key: value, ...}. Pairs holds each key, then its value.
type Object struct {
	Pos
	Pairs []Expr
}

// Row is (a, b), ROW(a) or ().
type Row struct {
	Pos
	Elems []Expr
}

// GroupingSets is GROUPING SETS, ROLLUP or CUBE, inside GROUP BY.
type GroupingSets struct {
	Pos
	Kind  string // SETS, ROLLUP or CUBE.
	Elems []Expr
}

// Lambda is Params -> Body.
type Lambda struct {
	Pos
	Params []Name
	Body   Expr
}

// Call is a function call. Forms with keywords, such as EXTRACT(part FROM x), are given as plain arguments.
type Call struct {
	Pos
	Name           string // In upper case.
	Args           []Expr
	Star, Distinct bool
	OrderBy        []Order
	WithinGroup    bool // OrderBy came from WITHIN GROUP.
	Limit, Offset  Expr
	IgnoreNulls    bool
	Filter         Expr
	Over           *Window
	Options        []Option
}

// NamedWindow is one entry of a WINDOW clause.
type NamedWindow struct {
	Name   Name
	Window *Window
}

// Window is what follows OVER.
type Window struct {
	Pos
	Base        Name // A window of the WINDOW clause that this one extends.
	PartitionBy []Expr
	OrderBy     []Order
	Frame       *Frame
}

// Frame is the rows that a window function sees.
type Frame struct {
	Unit       string // ROWS, RANGE or GROUPS.
	Start, End Bound
	Exclude    string // Empty, CURRENT ROW, GROUP or TIES.
}

// Bound is one end of a [Frame].
type Bound struct {
	Side   int  // -1 for PRECEDING, 0 for CURRENT ROW, 1 for FOLLOWING.
	Offset Expr // Nil for UNBOUNDED and CURRENT ROW.
}
