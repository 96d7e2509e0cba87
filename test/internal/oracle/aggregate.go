package oracle

import (
	"math"
	"math/big"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Aggregate is a call of COUNT, MIN, MAX, SUM or AVG. The last two take only ints and floats.
type Aggregate struct {
	Name     string
	Arg      Expr // Zero for COUNT(*).
	Distinct bool
	Filter   Expr // Zero for every row.
}

// SQL spells the call.
func (a Aggregate) SQL() string {
	arg := a.Arg.SQL
	if a.Arg.Eval == nil {
		arg = "*"
	} else if a.Distinct {
		arg = "DISTINCT " + arg
	}
	sql := a.Name + "(" + arg + ")"
	if a.Filter.Eval != nil {
		sql += " FILTER (WHERE " + a.Filter.SQL + ")"
	}
	return sql
}

// Exact reports whether the result has no rounding that depends on the order of the rows.
func (a Aggregate) Exact() bool { return a.Name != "SUM" && a.Name != "AVG" }

// over returns the result for a group, and by how much rounding may move it.
func (a Aggregate) over(rows []Row) (result value.Value, slack float64) {
	var values []value.Value
	for _, r := range rows {
		v := value.NewBool(true)
		if a.Arg.Eval != nil {
			v = a.Arg.Eval(r)
		}
		if !v.IsNull() && a.Filter.holds(r) {
			values = append(values, v)
		}
	}
	if a.Distinct && a.Name != "MAX" { // DISTINCT keeps the least of equal values, but must not change a maximum.
		slices.SortFunc(values, value.CompareStrict)
		values = slices.CompactFunc(values, func(a, b value.Value) bool { return value.Compare(a, b) == 0 })
	}
	switch {
	case a.Name == "COUNT":
		return value.NewInt(int64(len(values))), 0
	case len(values) == 0:
		return null, 0
	case a.Name == "MIN":
		return slices.MinFunc(values, value.CompareStrict), 0
	case a.Name == "MAX":
		return slices.MaxFunc(values, value.CompareStrict), 0
	}

	const precision = 1e-11
	exact, rounded, floats := new(big.Int), 0.0, false
	for _, v := range values {
		f, _ := v.AsFloat()
		rounded, slack = rounded+f, slack+math.Abs(f)*precision
		if floats = floats || v.Kind() == value.Float; !floats {
			exact.Add(exact, big.NewInt(v.Word()))
		}
	}
	switch n := float64(len(values)); {
	case a.Name == "AVG":
		return value.NewFloat(rounded / n), slack / n
	case floats:
		return value.NewFloat(rounded), slack
	}
	result, _ = value.ParseNumber(exact.String()) // An int, or past 64 bits a decimal.
	return result, 0
}
