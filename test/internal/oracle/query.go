package oracle

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Query is a SELECT from one collection, whose alias is t. Its outputs are Select and then Aggregates.
type Query struct {
	From    string // The collection, or a subquery that gives the same documents.
	Unnests []Expr // The arrays. See [Element] for the columns that they add.
	Where   Expr   // Zero for every row.
	Select  []Expr
	// Grouped makes Select the keys of groups, and Having and Order then read the outputs. With keys but no
	// aggregates it is spelled SELECT DISTINCT.
	Grouped    bool
	Aggregates []Aggregate
	Having     Expr
	Order      []Order
	Limit      int // Negative for none.
	Offset     int
}

// Order is a term of ORDER BY.
type Order struct {
	Expr
	Desc, NullsFirst bool
}

// Element is the value at a path from the element of the i-th UNNEST.
func Element(i int, path value.Path) Expr { return Path(1+2*i, fmt.Sprintf("u%d.v", i), path) }

// Position is the position of that element.
func Position(i int) Expr { return Path(2+2*i, fmt.Sprintf("u%d.n", i), nil) }

func outputName(i int) string { return "c" + strconv.Itoa(i) }

// SQL spells the query.
func (q *Query) SQL() string {
	var outputs, keys []string
	for i, e := range q.Select {
		outputs, keys = append(outputs, e.SQL+" AS "+outputName(i)), append(keys, strconv.Itoa(i+1))
	}
	for _, a := range q.Aggregates {
		outputs = append(outputs, a.SQL()+" AS "+outputName(len(outputs)))
	}
	distinct := q.Grouped && len(q.Aggregates) == 0
	sql := "SELECT " + when(distinct, "DISTINCT ") + strings.Join(outputs, ", ") + " FROM " + q.From + " t"
	for i, array := range q.Unnests {
		sql += fmt.Sprintf(", UNNEST(%s AS v WITH ORDINALITY AS n) AS u%d", array.SQL, i)
	}
	return sql + when(q.Where.Eval != nil, " WHERE "+q.Where.SQL) +
		when(q.Grouped && !distinct && keys != nil, " GROUP BY "+strings.Join(keys, ", ")) +
		when(q.Having.Eval != nil, " HAVING "+q.Having.SQL) +
		orderSQL(q.Order) +
		when(q.Limit >= 0, " LIMIT "+strconv.Itoa(q.Limit)) +
		when(q.Offset > 0, " OFFSET "+strconv.Itoa(q.Offset))
}

func orderSQL(order []Order) string {
	var terms []string
	for _, o := range order {
		terms = append(terms, o.SQL+when(o.Desc, " DESC")+when(o.NullsFirst, " NULLS FIRST"))
	}
	return when(terms != nil, " ORDER BY "+strings.Join(terms, ", "))
}

func when(cond bool, text string) string {
	if cond {
		return text
	}
	return ""
}

// Answer is all the rows of a query, before LIMIT and OFFSET.
type Answer struct {
	query *Query
	rows  []output
}

type output struct {
	values, sortKeys Row
	slack            []float64 // For each aggregate.
}

// Run answers the query on some documents.
func (q *Query) Run(docs []value.Value) Answer {
	var rows []Row
	for _, doc := range docs {
		rows = q.expand(rows, Row{doc})
	}
	a := Answer{query: q}
	add := func(o output, from Row) {
		for _, term := range q.Order {
			o.sortKeys = append(o.sortKeys, term.Eval(from))
		}
		a.rows = append(a.rows, o)
	}
	if q.Grouped {
		for _, group := range q.groups(rows) {
			if o := q.summarize(group); q.Having.holds(o.values) {
				add(o, o.values)
			}
		}
	} else {
		for _, r := range rows {
			add(output{values: q.project(r)}, r)
		}
	}
	slices.SortFunc(a.rows, q.compare)
	return a
}

// expand appends the rows that r unnests to and that pass the filter.
func (q *Query) expand(rows []Row, r Row) []Row {
	if level := len(r) / 2; level < len(q.Unnests) {
		if array := q.Unnests[level].Eval(r); array.Kind() == value.Array {
			for i, elem := range array.Elems() {
				rows = q.expand(rows, append(slices.Clip(r), elem, value.NewInt(int64(i+1))))
			}
		}
	} else if q.Where.holds(r) {
		rows = append(rows, r)
	}
	return rows
}

func (q *Query) project(r Row) (values Row) {
	for _, e := range q.Select {
		values = append(values, e.Eval(r))
	}
	return values
}

func (q *Query) groups(rows []Row) (groups [][]Row) {
	if len(q.Select) == 0 {
		return [][]Row{rows}
	}
	numbers := map[string]int{}
	for _, r := range rows {
		key := q.project(r).key()
		number, ok := numbers[key]
		if !ok {
			number, groups = len(groups), append(groups, nil)
			numbers[key] = number
		}
		groups[number] = append(groups[number], r)
	}
	return groups
}

func (q *Query) summarize(group []Row) (o output) {
	for _, e := range q.Select {
		key := null // Of equal keys, such as 1 and 1.0, the least stands for all.
		for _, r := range group {
			if v := e.Eval(r); value.CompareStrict(v, key) < 0 {
				key = v
			}
		}
		o.values = append(o.values, key)
	}
	for _, a := range q.Aggregates {
		v, slack := a.over(group)
		o.values, o.slack = append(o.values, v), append(o.slack, slack)
	}
	return o
}

// identity is the same for outputs that may stand for each other.
func (q *Query) identity(values Row) string {
	var key []byte
	for i, e := range q.Select {
		v := values[i]
		if v.IsNull() && !e.Stored {
			v = null
		} else if v.Kind() == value.Float && math.IsNaN(v.Float()) {
			v = value.NewFloat(math.NaN()) // Its sign and payload do not show.
		}
		key = value.AppendBinary(key, v)
	}
	return string(key)
}

func (q *Query) compare(a, b output) int {
	for i, term := range q.Order {
		x, y := a.sortKeys[i], b.sortKeys[i]
		order, reverse := value.Compare(x, y), term.Desc
		if x.IsNull() || y.IsNull() {
			reverse = term.NullsFirst
		}
		if reverse {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// Check says what is wrong with the engine's rows, if anything. Rows that tie may come in any order, and any of them
// may be the ones that LIMIT keeps.
func (a Answer) Check(got [][]value.Member) error {
	q := a.query
	want := max(len(a.rows)-q.Offset, 0)
	if q.Limit >= 0 {
		want = min(want, q.Limit)
	}
	if len(got) != want {
		return fmt.Errorf("got %d rows, want %d", len(got), want)
	}
	var ties map[string][]output
	end := 0
	for i, fields := range got {
		for end <= q.Offset+i {
			ties = map[string][]output{}
			for first := a.rows[end]; end < len(a.rows) && q.compare(first, a.rows[end]) == 0; end++ {
				key := q.identity(a.rows[end].values)
				ties[key] = append(ties[key], a.rows[end])
			}
		}
		object, values := value.NewObject(slices.Clone(fields)), make(Row, len(q.Select)+len(q.Aggregates))
		for c := range values {
			values[c] = object.Field(outputName(c))
		}
		key := q.identity(values)
		if len(ties[key]) == 0 {
			return fmt.Errorf("row %d is %v, which does not belong there; %v does", i, values, a.rows[q.Offset+i].values)
		}
		match := ties[key][0]
		ties[key] = ties[key][1:]
		for j, slack := range match.slack {
			if c := len(q.Select) + j; !agree(values[c], match.values[c], slack, q.Aggregates[j]) {
				return fmt.Errorf("row %d has the wrong %s: got %v, want %v", i, outputName(c), values, match.values)
			}
		}
	}
	return nil
}

func agree(got, want value.Value, slack float64, a Aggregate) bool {
	if a.Exact() || want.Kind() != value.Float {
		return value.CompareStrict(got, want) == 0
	}
	return got.Kind() == value.Float &&
		(value.Compare(got, want) == 0 || !math.IsInf(slack, 0) && math.Abs(got.Float()-want.Float()) <= slack)
}
