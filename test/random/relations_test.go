package random

import (
	"fmt"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
	"github.com/basalt-db/basalt/test/internal/oracle"
)

// pools are the values of each field: few, so that rows match, and with equal values of different kinds.
var pools = map[string][]value.Value{
	"n": parseAll(`[0, 1, 1, 2, 3, 5, null]`),
	"s": parseAll(`["", "a", "a", "b", "2024-01-01", null]`),
	"x": parseAll(`[1, 1.0, 2, 2.5, -0.0, 0, {"__rockset_type": "decimal", "value": "2.50"}, null]`),
	"m": parseAll(`[1, 1.0, 2, "a", "1", true, [1], [1.0], {"k": 1}, "2024-01-01", {"__rockset_type": "date", "value": "2024-01-01"}, null]`),
}

var poolNames = []string{"n", "n", "n", "s", "x", "m"}

func parseAll(list string) []value.Value { return must(value.ParseJSON([]byte(list))).Elems() }

// TestRelationsAgainstOracle checks joins, subqueries, set operations and windows on small collections. The queries
// grow, so the first to fail is among the simplest that do.
func TestRelationsAgainstOracle(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed, queries int) {
		r, db := &relator{dice: newDice(uint64(seed))}, harness.Open(t)
		for i := range r.tables {
			r.tables[i] = r.fill(db, fmt.Sprint("r", i))
		}
		for i := range 4 * queries {
			r.slots, r.budget = 0, 1+i/queries
			width := 1 + r.IntN(2)
			q, hint := r.query(nil, width), pick(r.dice, joinHints...)
			result, err := db.Query(q.SQL+hint, nil)
			if err == nil {
				err = q.Check(result.Rows, width)
			}
			if err != nil {
				t.Fatalf("%s\n%s%s\n%v", harness.Explain(err), q.SQL, hint, r.tables)
			}
		}
	})
}

var joinHints = []string{"", "", " HINT(join_strategy=hash)", " HINT(join_strategy=lookup)", " HINT(join_strategy=nested_loop)"}

// relator makes queries over several collections.
type relator struct {
	dice
	tables [3][]value.Value
	slots  int
	budget int // How many more joins, subqueries and set operations the query may have.
}

// columns are the expressions that a part of a query can read.
type columns []oracle.Expr

func (r *relator) fill(db *harness.DB, name string) (docs []value.Value) {
	var texts []string
	for i := range pick(r.dice, 0, 1, 3, 5, 5, 8, 8, 12) {
		members := []value.Member{{Key: "_id", Value: value.NewString(fmt.Sprint(i))}}
		for _, key := range poolNames[2:] {
			if !r.oneIn(7) {
				members = append(members, value.Member{Key: key, Value: pick(r.dice, pools[key]...)})
			}
		}
		docs = append(docs, value.NewObject(members))
		texts = append(texts, harness.JSON(docs[i]))
	}
	sealed := r.IntN(len(texts) + 1)
	db.Write(name, texts[:sealed])
	db.Seal(name)
	db.Write(name, texts[sealed:])
	return docs
}

// spends takes from the budget, one time in n.
func (r *relator) spends(n int) bool {
	if r.budget == 0 || !r.oneIn(n) {
		return false
	}
	r.budget--
	return true
}

func (r *relator) slot() int { r.slots++; return r.slots - 1 }

func (r *relator) table() (table oracle.Relation, own columns) {
	slot, i := r.slot(), r.IntN(len(r.tables))
	for _, key := range poolNames {
		own = append(own, oracle.Field(slot, key))
	}
	return oracle.Table(slot, fmt.Sprint("r", i), r.tables[i]), own
}

func (r *relator) derived(outer columns) (oracle.Relation, columns) {
	slot := r.slot()
	return oracle.Derived(slot, r.query(outer, 2)), columns{oracle.Column(slot, 0), oracle.Column(slot, 1)}
}

func (r *relator) from(outer columns) (oracle.Relation, columns) {
	if r.spends(7) {
		return r.derived(outer)
	} else if !r.spends(3) {
		return r.table()
	}
	left, a := r.from(outer)
	kind, lateral := pick(r.dice, "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "CROSS"), false
	var right oracle.Relation
	var b columns
	if lateral = kind != "RIGHT" && kind != "FULL" && r.oneIn(8); lateral {
		right, b = r.derived(a)
	} else {
		right, b = r.from(outer)
	}
	var on oracle.Expr
	switch kind {
	case "CROSS":
	case "FULL": // Its condition may not have a subquery that reads both sides.
		on = (&relator{dice: r.dice}).linking(a, b)
	default:
		on = r.linking(a, b)
	}
	return oracle.Join(left, kind, lateral, right, on), slices.Concat(a, b)
}

// linking returns a condition that ties two sets of columns, most often by equality.
func (r *relator) linking(a, b columns) oracle.Expr {
	link := oracle.Compare(r.plain(a), pick(r.dice, "=", "=", "=", "=", pick(r.dice, oracle.Operators...)), r.plain(b))
	if r.oneIn(3) {
		return pick(r.dice, oracle.And, oracle.And, oracle.Or)(link, r.condition(slices.Concat(a, b)))
	}
	return link
}

func (r *relator) constant() oracle.Expr {
	n := r.Int64N(4)
	return oracle.Const(value.NewInt(n), fmt.Sprint(n))
}

// plain returns a column, or at times something that is not null where the column is.
func (r *relator) plain(from columns) oracle.Expr {
	if r.oneIn(8) {
		return oracle.Coalesce(pick(r.dice, from...), r.constant())
	}
	return pick(r.dice, from...)
}

func (r *relator) expression(from columns) oracle.Expr {
	switch {
	case r.spends(12):
		return r.scalar(from)
	case r.oneIn(8):
		return r.condition(from)
	}
	return r.plain(from)
}

func (r *relator) aggregate(own columns) oracle.Aggregate {
	if r.oneIn(3) {
		return oracle.Aggregate{Name: "COUNT"}
	}
	return oracle.Aggregate{Name: pick(r.dice, "COUNT", "MIN", "MAX"), Arg: pick(r.dice, own...), Distinct: r.oneIn(6)}
}

func (r *relator) scalar(outer columns) oracle.Expr {
	from, own := r.from(outer)
	if r.oneIn(4) {
		return oracle.Scalar(oracle.First(oracle.Project(from, r.where(own, outer), columns{r.plain(own)}), 1, 1))
	}
	return oracle.Scalar(oracle.Group(from, r.where(own, outer), nil, r.aggregate(own)))
}

func (r *relator) condition(from columns) oracle.Expr {
	x, op := r.plain(from), pick(r.dice, oracle.Operators...)
	if !r.spends(2) {
		return pick(r.dice, oracle.Compare(x, op, r.constant()), oracle.Compare(x, op, r.plain(from)), oracle.IsNull(x, r.oneIn(2)))
	}
	switch r.IntN(8) {
	case 0:
		return oracle.Exists(r.query(from, 1))
	case 1:
		return oracle.Not(oracle.Exists(r.query(from, 1)))
	case 2, 3, 4:
		return oracle.InQuery(x, r.oneIn(2), r.query(from, 1))
	case 5:
		return oracle.Quantified(x, op, r.oneIn(2), r.query(from, 1))
	}
	return oracle.Compare(x, op, r.scalar(from))
}

func (r *relator) where(own, outer columns) oracle.Expr {
	switch {
	case outer != nil && !r.oneIn(3):
		return r.linking(own, outer)
	case r.oneIn(3):
		return oracle.Expr{}
	case r.oneIn(3):
		return pick(r.dice, oracle.And, oracle.Or)(r.condition(own), r.condition(own))
	}
	return r.condition(own)
}

func (r *relator) query(outer columns, width int) oracle.Select {
	outputs := func(n int, own columns, one func(columns) oracle.Expr) (list columns) {
		for range n {
			list = append(list, one(own))
		}
		return list
	}
	switch {
	case r.spends(8):
		return oracle.SetOperation(r.query(outer, width), pick(r.dice, "UNION", "INTERSECT", "EXCEPT"), r.oneIn(2), r.query(outer, width))
	case r.oneIn(7):
		table, own := r.table()
		return oracle.Windowed(table, r.where(own, outer), outputs(width-1, own, r.plain), r.window(table.Slots[0], own))
	}
	from, own := r.from(outer)
	where := r.where(own, outer)
	switch r.IntN(8) {
	case 0, 1:
		return oracle.Group(from, where, outputs(width-1, own, r.plain), r.aggregate(own))
	case 2:
		return oracle.First(oracle.Project(from, where, outputs(width, own, r.plain)), width, 1+r.IntN(3))
	}
	return oracle.Project(from, where, outputs(width, own, r.expression))
}

func (r *relator) window(slot int, own columns) oracle.Window {
	term := func(e oracle.Expr) oracle.Order {
		return oracle.Order{Expr: e, Desc: r.oneIn(2), NullsFirst: r.oneIn(3)}
	}
	w := oracle.Window{Call: r.aggregate(own), Order: []oracle.Order{term(r.plain(own))}, Frame: pick(r.dice, "", "ROWS", "RANGE")}
	w.Call.Distinct = false
	if r.oneIn(2) {
		w.Partition = columns{r.plain(own)}
	}
	bounds := []int{-oracle.Unbounded, -2, -1, 0, 1, 2, oracle.Unbounded}
	start := r.IntN(len(bounds) - 1)
	w.Start, w.End = bounds[start], pick(r.dice, bounds[max(start, 1):]...)
	positional := w.Frame == "ROWS"
	switch r.IntN(6) {
	case 0:
		w.Call, w.Frame = oracle.Aggregate{Name: pick(r.dice, "RANK", "DENSE_RANK")}, ""
	case 1:
		w.Call, w.Frame, positional = pick(r.dice, oracle.Aggregate{Name: "ROW_NUMBER"}, oracle.Aggregate{Name: pick(r.dice, "LAG", "LEAD"), Arg: r.plain(own)}), "", true
	case 2:
		w.Call, w.Frame, positional = oracle.Aggregate{Name: pick(r.dice, "FIRST_VALUE", "LAST_VALUE"), Arg: r.plain(own)}, "ROWS", true
	case 3:
		w.Call = oracle.Aggregate{Name: "SUM", Arg: oracle.Field(slot, "n")}
	}
	if positional { // Ties would leave the answer open.
		w.Order = append(w.Order, term(oracle.Field(slot, "_id")))
	} else if w.Frame == "RANGE" {
		w.Order[0].Expr = oracle.Field(slot, "n")
	}
	return w
}
