package oracle

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Unbounded is the offset of a frame's bound that reaches the partition's edge.
const Unbounded = math.MaxInt32

// Window is a call of ROW_NUMBER, RANK, DENSE_RANK, LAG, LEAD, FIRST_VALUE, LAST_VALUE or an aggregate, over a window.
type Window struct {
	Call      Aggregate
	Partition []Expr
	Order     []Order
	// Frame is ROWS, RANGE, or empty for the default. Its bounds are offsets from the current row, and negative ones
	// precede it. A RANGE with a bounded offset but zero needs one term of Order, whose values are ints or null.
	Frame      string
	Start, End int
}

// SQL spells the call.
func (w Window) SQL() string {
	call := w.Call.SQL()
	if w.Call.Name != "COUNT" {
		call = strings.Replace(call, "(*)", "()", 1)
	}
	bound := func(offset int) string {
		size := max(offset, -offset)
		if offset == 0 {
			return "CURRENT ROW"
		}
		return when(size == Unbounded, "UNBOUNDED") + when(size != Unbounded, fmt.Sprint(size)) + when(offset < 0, " PRECEDING") + when(offset > 0, " FOLLOWING")
	}
	return call + " OVER (" + when(w.Partition != nil, "PARTITION BY "+join(w.Partition, ", ")) + orderSQL(w.Order) +
		when(w.Frame != "", " "+w.Frame+" BETWEEN "+bound(w.Start)+" AND "+bound(w.End)) + ")"
}

// Windowed outputs some expressions and then a window function.
func Windowed(from Relation, where Expr, outputs []Expr, w Window) Select {
	return Select{selectSQL(from, where, outputs, w.SQL()), func(outer Row) (rows []Row) {
		for _, partition := range (&Query{Select: w.Partition}).groups(from.filtered(outer, where)) {
			slices.SortFunc(partition, w.compare)
			for i, r := range partition {
				rows = append(rows, append((&Query{Select: outputs}).project(r), w.at(partition, i)))
			}
		}
		return rows
	}}
}

func (w Window) compare(a, b Row) int {
	var x, y output
	for _, term := range w.Order {
		x.sortKeys, y.sortKeys = append(x.sortKeys, term.Eval(a)), append(y.sortKeys, term.Eval(b))
	}
	return (&Query{Order: w.Order}).compare(x, y)
}

func (w Window) at(rows []Row, i int) value.Value {
	argAt := func(rows []Row, i int) value.Value {
		if i < 0 || i >= len(rows) {
			return null
		}
		return w.Call.Arg.Eval(rows[i])
	}
	peer := func(a, b Row) bool { return w.compare(a, b) == 0 }
	var frame []Row
	for j, r := range rows {
		if w.within(rows, i, j) {
			frame = append(frame, r)
		}
	}
	switch w.Call.Name {
	case "ROW_NUMBER":
		return value.NewInt(int64(i + 1))
	case "RANK":
		return value.NewInt(int64(1 + slices.IndexFunc(rows, func(r Row) bool { return peer(r, rows[i]) })))
	case "DENSE_RANK":
		return value.NewInt(int64(len(slices.CompactFunc(slices.Clone(rows[:i+1]), peer))))
	case "LAG":
		return argAt(rows, i-1)
	case "LEAD":
		return argAt(rows, i+1)
	case "FIRST_VALUE":
		return argAt(frame, 0)
	case "LAST_VALUE":
		return argAt(frame, len(frame)-1)
	}
	result, _ := w.Call.over(frame)
	return result
}

// within reports whether row j is in the frame of row i.
func (w Window) within(rows []Row, i, j int) bool {
	order := w.compare(rows[j], rows[i])
	if w.Frame == "" {
		return order <= 0
	}
	distance := order * (Unbounded - 1) // Only a peer is near a null.
	if w.Frame == "ROWS" {
		distance = j - i
	} else if len(w.Order) == 1 {
		if a, b := w.Order[0].Eval(rows[i]), w.Order[0].Eval(rows[j]); a.Kind() == value.Int && b.Kind() == value.Int {
			distance = order * int(max(a.Word()-b.Word(), b.Word()-a.Word()))
		} else if order == 0 { // Any offset from null is null.
			return true
		}
	}
	return distance >= w.Start && distance <= w.End
}
