package function

import (
	"math"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

const windowFamily family = "Window functions"

// Window is a function of a row's place in an ordered partition. It is immutable.
type Window struct {
	Name             string
	MinArgs, MaxArgs int
	Kind             WindowKind
}

// WindowKind tells the executor, which owns the sorted rows, what a [Window] computes.
type WindowKind uint8

// The window functions. Those from Lag on pick a value from another row.
const (
	RowNumber WindowKind = iota
	Rank
	DenseRank
	PercentRank
	CumeDist
	Ntile
	Lag
	Lead
	FirstValue
	LastValue
	NthValue
)

// SkipsNulls reports whether the function accepts IGNORE NULLS.
func (w *Window) SkipsNulls() bool { return w.Kind >= Lag }

var windows = map[string]*Window{}

// LookupWindow returns the window function with a name, in any case, or nil. Aggregates are not among them.
func LookupWindow(name string) *Window { return windows[strings.ToLower(name)] }

// window registers a window function. Its example is a call over x = 10, 20, 20, 40, of which the third row is shown.
func (f family) window(name, signature, description, call, result string, kind WindowKind, minArgs, maxArgs int) {
	example := call + " FROM (VALUES (1, 10), (2, 20), (3, 20), (4, 40)) AS t(id, x) ORDER BY id LIMIT 1 OFFSET 2"
	f.describe(name, signature+" OVER (...)", description, example, result)
	windows[name] = &Window{name, minArgs, maxArgs, kind}
}

func init() {
	f := windowFamily
	f.window("row_number", "()", "The row's position in its partition, from 1.",
		"ROW_NUMBER() OVER (ORDER BY id)", "3", RowNumber, 0, 0)
	f.window("rank", "()", "The position of the first row that ties with this one.",
		"RANK() OVER (ORDER BY x)", "2", Rank, 0, 0)
	f.window("dense_rank", "()", "The rank, with no gaps after ties.",
		"DENSE_RANK() OVER (ORDER BY x DESC)", "2", DenseRank, 0, 0)
	f.window("percent_rank", "()", "The rank on a scale from 0 for the first row to 1 for the last.",
		"ROUND(PERCENT_RANK() OVER (ORDER BY x), 2)", "0.33", PercentRank, 0, 0)
	f.window("cume_dist", "()", "The share of the partition's rows that come before this one or tie with it.",
		"CUME_DIST() OVER (ORDER BY x)", "0.75", CumeDist, 0, 0)
	f.window("ntile", "(n)", "Which of n nearly equal runs of the partition the row is in, from 1.",
		"NTILE(2) OVER (ORDER BY id)", "2", Ntile, 1, 1)
	f.window("lag", "(x[, offset[, default]]) [IGNORE NULLS]", "x in the row offset rows before, 1 unless given; default if there is none.",
		"LAG(x, 2) OVER (ORDER BY id)", "10", Lag, 1, 3)
	f.window("lead", "(x[, offset[, default]]) [IGNORE NULLS]", "x in the row offset rows after, 1 unless given; default if there is none.",
		"LEAD(x) OVER (ORDER BY id)", "40", Lead, 1, 3)
	f.window("first_value", "(x) [IGNORE NULLS]", "x in the first row of the frame.",
		"FIRST_VALUE(x) OVER (ORDER BY id)", "10", FirstValue, 1, 1)
	f.window("last_value", "(x) [IGNORE NULLS]", "x in the last row of the frame.",
		"LAST_VALUE(x) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)", "40", LastValue, 1, 1)
	f.window("nth_value", "(x, n) [IGNORE NULLS]", "x in the nth row of the frame, from 1.",
		"NTH_VALUE(x, 2) OVER (ORDER BY id)", "20", NthValue, 2, 2)
}

// Displace returns where a RANGE frame ends: at a sort key plus an offset, or minus it if back is set. It reports
// beyond instead if that is past every value of the key's type.
func Displace(key, offset value.Value, back bool) (end value.Value, beyond bool, err error) {
	kind, word, by := key.Kind(), key.Word(), offset.Word()
	if back {
		by = -by
	}
	if kind == value.Date {
		kind, word = value.Datetime, word*value.MicrosPerDay
	}
	switch unit := offset.Kind(); {
	case kind == unit && (kind == value.Int || kind == value.MicroInterval || kind == value.MonthInterval),
		kind.IsTemporal() && unit == value.MicroInterval:
		word, err = add(word, by)
	case kind.IsTemporal() && kind != value.Time && unit == value.MonthInterval:
		word, err = shiftMonths(nil, word, months(by))
	case !kind.IsNumber() || !unit.IsNumber():
		return key, false, asFault(problemf("a RANGE over values of type %s cannot have an offset of type %s", key.Kind(), unit))
	default:
		end, beyond = displaceNumber(key, offset, back)
		return end, beyond, nil
	}
	return value.NewWord(kind, word), err != nil, nil
}

func displaceNumber(key, offset value.Value, back bool) (end value.Value, beyond bool) {
	if key.Kind() != value.Float {
		x, xOK := key.AsDec()
		by, byOK := offset.AsDec()
		if back {
			by = by.Neg()
		}
		if sum, err := x.Add(by); xOK && byOK && err == nil {
			return value.NewDecimal(sum), false
		}
	}
	x, _ := key.AsFloat()
	by, _ := offset.AsFloat()
	if back {
		by = -by
	}
	return value.NewFloat(x + by), math.IsNaN(x+by) && !math.IsNaN(x)
}
