package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Relation is what FROM gives. Every table of a statement has its own slot in a [Row], which holds a document, so a
// correlated subquery simply starts from the row of the query around it.
type Relation struct {
	SQL   string
	Slots []int
	rows  func(outer Row) []Row
}

// Field is a top-level field of the table in a slot.
func Field(slot int, key string) Expr { return Path(slot, alias(slot), value.Path{{Key: key}}) }

// Column is an output of the subquery in a slot.
func Column(slot, i int) Expr { return Field(slot, outputName(i)) }

func alias(slot int) string { return fmt.Sprint("t", slot) }

// with returns a copy of r that has v in a slot.
func (r Row) with(slot int, v value.Value) Row {
	copied := make(Row, max(len(r), slot+1))
	copy(copied, r)
	copied[slot] = v
	return copied
}

// Table is a collection.
func Table(slot int, name string, docs []value.Value) Relation {
	return Relation{name + " " + alias(slot), []int{slot}, func(outer Row) (rows []Row) {
		for _, doc := range docs {
			rows = append(rows, outer.with(slot, doc))
		}
		return rows
	}}
}

// Derived is a subquery in FROM.
func Derived(slot int, s Select) Relation {
	return Relation{"(" + s.SQL + ") " + alias(slot), []int{slot}, func(outer Row) (rows []Row) {
		for _, values := range s.rows(outer) {
			var members []value.Member
			for i, v := range values {
				members = append(members, value.Member{Key: outputName(i), Value: v})
			}
			rows = append(rows, outer.with(slot, value.NewObject(members)))
		}
		return rows
	}}
}

// Join is an INNER, LEFT, RIGHT, FULL or CROSS join, or one of the first two followed by LATERAL.
func Join(left Relation, kind string, lateral bool, right Relation, on Expr) Relation {
	rightSQL := right.SQL
	if len(right.Slots) > 1 {
		rightSQL = "(" + rightSQL + ")"
	}
	sql := left.SQL + " " + kind + " JOIN " + when(lateral, "LATERAL ") + rightSQL + when(on.Eval != nil, " ON "+on.SQL)
	blank := func(r Row, slots []int) Row {
		for _, slot := range slots {
			r = r.with(slot, null)
		}
		return r
	}
	return Relation{sql, slices.Concat(left.Slots, right.Slots), func(outer Row) (rows []Row) {
		matched := map[int]bool{} // By position, which is the same for every left row unless the join is lateral.
		for _, l := range left.rows(outer) {
			before := len(rows)
			for i, r := range right.rows(l) {
				if on.holds(r) {
					rows, matched[i] = append(rows, r), true
				}
			}
			if len(rows) == before && (kind == "LEFT" || kind == "FULL") {
				rows = append(rows, blank(l, right.Slots))
			}
		}
		if kind == "RIGHT" || kind == "FULL" {
			for i, r := range right.rows(outer) {
				if !matched[i] {
					rows = append(rows, blank(r, left.Slots))
				}
			}
		}
		return rows
	}}
}

// Select is a query whose rows have no order. Its outputs are named as [Column] expects.
type Select struct {
	SQL  string
	rows func(outer Row) []Row
}

func (r Relation) filtered(outer Row, where Expr) []Row {
	return slices.DeleteFunc(r.rows(outer), func(row Row) bool { return !where.holds(row) })
}

func selectSQL(from Relation, where Expr, outputs []Expr, more ...string) string {
	var list []string
	for _, e := range outputs {
		list = append(list, e.SQL)
	}
	list = append(list, more...)
	for i := range list {
		list[i] += " AS " + outputName(i)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + from.SQL + when(where.Eval != nil, " WHERE "+where.SQL)
}

// Project is SELECT outputs FROM from WHERE where.
func Project(from Relation, where Expr, outputs []Expr) Select {
	return Select{selectSQL(from, where, outputs), func(outer Row) (rows []Row) {
		for _, r := range from.filtered(outer, where) {
			rows = append(rows, (&Query{Select: outputs}).project(r))
		}
		return rows
	}}
}

// Group outputs the keys, of which there may be none, and then one aggregate.
func Group(from Relation, where Expr, keys []Expr, call Aggregate) Select {
	q := &Query{Select: keys, Aggregates: []Aggregate{call}}
	return Select{selectSQL(from, where, keys, call.SQL()) + when(len(keys) > 0, " GROUP BY "+join(keys, ", ")), func(outer Row) (rows []Row) {
		for _, group := range q.groups(from.filtered(outer, where)) {
			rows = append(rows, q.summarize(group).values)
		}
		return rows
	}}
}

// First keeps the first n rows in the order of all the outputs, of which s has width.
func First(s Select, width, n int) Select {
	order := make([]string, width)
	for i := range order {
		order[i] = fmt.Sprint(i + 1)
	}
	return Select{fmt.Sprintf("%s ORDER BY %s LIMIT %d", s.SQL, strings.Join(order, ", "), n), func(outer Row) []Row {
		rows := s.rows(outer)
		slices.SortFunc(rows, func(a, b Row) int { return slices.CompareFunc(a, b, value.Compare) })
		return rows[:min(n, len(rows))]
	}}
}

// key is the same for rows that are not distinct.
func (r Row) key() string {
	var key []byte
	for _, v := range r {
		key = value.AppendKey(key, v)
	}
	return string(key)
}

// tally counts rows by key, and adds an example of each to examples.
func tally(rows []Row, examples map[string]Row) map[string]int {
	counts := map[string]int{}
	for _, r := range rows {
		counts[r.key()]++
		examples[r.key()] = r
	}
	return counts
}

// SetOperation is a UNION, INTERSECT or EXCEPT.
func SetOperation(a Select, op string, all bool, b Select) Select {
	return Select{fmt.Sprintf("(%s) %s%s (%s)", a.SQL, op, when(all, " ALL"), b.SQL), func(outer Row) (rows []Row) {
		examples := map[string]Row{}
		left, right := tally(a.rows(outer), examples), tally(b.rows(outer), examples)
		for _, key := range slices.Sorted(maps.Keys(examples)) {
			m, n := left[key], right[key]
			if !all {
				m, n = min(m, 1), min(n, 1)
			}
			count := map[string]int{"UNION": m + n, "INTERSECT": min(m, n), "EXCEPT": max(m-n, 0)}[op]
			if !all {
				count = min(count, 1)
			}
			rows = append(rows, slices.Repeat([]Row{examples[key]}, count)...)
		}
		return rows
	}}
}

// Exists is EXISTS (s).
func Exists(s Select) Expr {
	return Expr{SQL: "EXISTS (" + s.SQL + ")", Eval: func(r Row) value.Value { return value.NewBool(len(s.rows(r)) > 0) }}
}

// Scalar is the value of a subquery with one output and at most one row.
func Scalar(s Select) Expr {
	return Expr{SQL: "(" + s.SQL + ")", Eval: func(r Row) value.Value { return append(s.rows(r), Row{null})[0][0] }}
}

// Quantified is x op ANY (s), or x op ALL (s).
func Quantified(x Expr, op string, all bool, s Select) Expr {
	return Expr{SQL: fmt.Sprintf("(%s %s %s (%s))", x.SQL, op, map[bool]string{false: "ANY", true: "ALL"}[all], s.SQL), Eval: func(r Row) value.Value {
		var terms []Expr
		for _, row := range s.rows(r) {
			terms = append(terms, Compare(Const(x.Eval(r), ""), op, Const(row[0], "")))
		}
		return connect("", !all, terms).Eval(r)
	}}
}

// InQuery is x [NOT] IN (s).
func InQuery(x Expr, negated bool, s Select) Expr {
	return infix(Quantified(x, "=", false, s), x.SQL, negated, "IN ("+s.SQL+")")
}

// Check says what is wrong with the engine's rows, if anything. Values that are not distinct stand for each other.
func (s Select) Check(got [][]value.Member, width int) error {
	rows := make([]Row, len(got))
	for i, fields := range got {
		object := value.NewObject(slices.Clone(fields))
		for c := range width {
			rows[i] = append(rows[i], object.Field(outputName(c)))
		}
	}
	examples := map[string]Row{}
	have, want := tally(rows, examples), tally(s.rows(nil), examples)
	for _, key := range slices.Sorted(maps.Keys(examples)) {
		if have[key] != want[key] {
			return fmt.Errorf("got the row %v %d times, want it %d times", examples[key], have[key], want[key])
		}
	}
	return nil
}
