// Package oracle answers queries the slow and plain way, a row at a time, to check the engine against.
//
// It parses nothing: a query is built from parts that each know their SQL and their meaning. Of the engine it uses
// only package value. No expression here can fail.
package oracle

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
)

// Row is a document followed by an element and its position for each UNNEST, or a group's keys and aggregates.
type Row []value.Value

// Expr is an expression.
type Expr struct {
	SQL  string
	Eval func(Row) value.Value
	// Stored says that the value comes straight from a document, so that null and undefined must stay apart.
	Stored bool
}

var null = value.NewNull()

// Const is a value, spelled as sql.
func Const(v value.Value, sql string) Expr {
	return Expr{SQL: sql, Eval: func(Row) value.Value { return v }}
}

// Path is the value at a path from one column of the row, whose name is given.
func Path(column int, name string, path value.Path) Expr {
	for _, step := range path {
		if step.Index != 0 {
			name += fmt.Sprintf("[%d]", step.Index)
		} else {
			name += `."` + strings.ReplaceAll(step.Key, `"`, `""`) + `"`
		}
	}
	return Expr{SQL: name, Stored: true, Eval: func(r Row) value.Value { return r[column].At(path) }}
}

// Operators are those that [Compare] takes.
var Operators = []string{"=", "<>", "<", "<=", ">", ">="}

// Compare is a op b.
func Compare(a Expr, op string, b Expr) Expr {
	less, equal, greater := strings.Contains(op, "<"), strings.Contains(op, "="), strings.Contains(op, ">")
	return Expr{SQL: fmt.Sprintf("(%s %s %s)", a.SQL, op, b.SQL), Eval: func(r Row) value.Value {
		order, ok := value.CompareSQL(a.Eval(r), b.Eval(r))
		if !ok {
			return null
		}
		return value.NewBool(order < 0 && less || order == 0 && equal || order > 0 && greater)
	}}
}

// And is the conjunction of terms.
func And(terms ...Expr) Expr { return connect(" AND ", false, terms) }

// Or is the disjunction of terms.
func Or(terms ...Expr) Expr { return connect(" OR ", true, terms) }

func connect(word string, decisive bool, terms []Expr) Expr {
	return Expr{SQL: "(" + join(terms, word) + ")", Eval: func(r Row) value.Value {
		result := value.NewBool(!decisive)
		for _, term := range terms {
			if v := term.Eval(r); v.Kind() != value.Bool {
				result = null
			} else if v.Bool() == decisive {
				return v
			}
		}
		return result
	}}
}

func join(exprs []Expr, separator string) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.SQL
	}
	return strings.Join(texts, separator)
}

// unary applies f to x, and is spelled by a format.
func unary(format string, x Expr, f func(value.Value) value.Value) Expr {
	return Expr{SQL: fmt.Sprintf(format, x.SQL), Eval: func(r Row) value.Value { return f(x.Eval(r)) }}
}

// Not is NOT x.
func Not(x Expr) Expr {
	return unary("(NOT %s)", x, func(v value.Value) value.Value {
		if v.Kind() != value.Bool {
			return null
		}
		return value.NewBool(!v.Bool())
	})
}

// infix spells a test that has NOT, if negated, between its subject and the rest.
func infix(test Expr, subject string, negated bool, rest string) Expr {
	if negated {
		test, rest = Not(test), "NOT "+rest
	}
	return Expr{SQL: "(" + subject + " " + rest + ")", Eval: test.Eval}
}

// Between is x [NOT] BETWEEN lo AND hi.
func Between(x Expr, negated bool, lo, hi Expr) Expr {
	return infix(And(Compare(x, ">=", lo), Compare(x, "<=", hi)), x.SQL, negated, "BETWEEN "+lo.SQL+" AND "+hi.SQL)
}

// In is x [NOT] IN (list).
func In(x Expr, negated bool, list []Expr) Expr {
	test := Expr{Eval: func(r Row) value.Value {
		v, result := x.Eval(r), value.NewBool(false)
		for _, item := range list {
			if order, ok := value.CompareSQL(v, item.Eval(r)); !ok {
				result = null
			} else if order == 0 {
				return value.NewBool(true)
			}
		}
		return result
	}}
	return infix(test, x.SQL, negated, "IN ("+join(list, ", ")+")")
}

// Like is x [NOT] LIKE pattern, for a constant pattern.
func Like(x Expr, negated bool, pattern Expr) Expr {
	re, escaped := "(?s)^", false
	for _, c := range pattern.Eval(nil).Text() {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, c):
			re += regexp.QuoteMeta(string(c))
		case c == '%':
			re += ".*"
		case c == '_':
			re += "."
		}
		escaped = !escaped && c == '\\'
	}
	matcher := regexp.MustCompile(re + "$")
	return infix(unary("%s", x, func(v value.Value) value.Value {
		if v.Kind() != value.String {
			return null
		}
		return value.NewBool(matcher.MatchString(v.Text()))
	}), x.SQL, negated, "LIKE "+pattern.SQL)
}

// IsNull is x IS [NOT] NULL.
func IsNull(x Expr, negated bool) Expr {
	return infix(unary("%s", x, func(v value.Value) value.Value { return value.NewBool(v.IsNull()) }), x.SQL+" IS", negated, "NULL")
}

// IsUndefined is x IS [NOT] UNDEFINED.
func IsUndefined(x Expr, negated bool) Expr {
	test := unary("%s", x, func(v value.Value) value.Value { return value.NewBool(v.Kind() == value.Undefined) })
	return infix(test, x.SQL+" IS", negated, "UNDEFINED")
}

// Contains is whether x is an array with an element equal to item.
func Contains(x, item Expr) Expr {
	sql := fmt.Sprintf("(TYPEOF(%s) = 'array' AND ARRAY_CONTAINS(%[1]s, %s) IS TRUE)", x.SQL, item.SQL)
	return Expr{SQL: sql, Eval: func(r Row) value.Value {
		array := x.Eval(r)
		return value.NewBool(array.Kind() == value.Array && slices.ContainsFunc(array.Elems(), func(elem value.Value) bool {
			order, ok := value.CompareSQL(elem, item.Eval(r))
			return ok && order == 0
		}))
	}}
}

// Arithmetic is TRY(a op b), where op is + or - or *, and the operands are ints, floats or null.
func Arithmetic(a Expr, op byte, b Expr) Expr {
	exact := map[byte]func(z, x, y *big.Int) *big.Int{'+': (*big.Int).Add, '-': (*big.Int).Sub, '*': (*big.Int).Mul}[op]
	return Expr{SQL: fmt.Sprintf("TRY(%s %c %s)", a.SQL, op, b.SQL), Eval: func(r Row) value.Value {
		x, y := a.Eval(r), b.Eval(r)
		if x.IsNull() || y.IsNull() {
			return null
		}
		if x.Kind() == value.Int && y.Kind() == value.Int {
			if z := exact(new(big.Int), big.NewInt(x.Word()), big.NewInt(y.Word())); z.IsInt64() {
				return value.NewInt(z.Int64())
			}
			return null
		}
		p, _ := x.AsFloat()
		q, _ := y.AsFloat()
		z := map[rune]float64{'+': p + q, '-': p - q, '*': p * q}[rune(op)]
		if math.IsInf(z, 0) && !math.IsInf(p, 0) && !math.IsInf(q, 0) {
			return null
		}
		return value.NewFloat(z)
	}}
}

// TypeOf is TYPEOF(x).
func TypeOf(x Expr) Expr {
	return unary("TYPEOF(%s)", x, func(v value.Value) value.Value { return value.NewString(v.Kind().String()) })
}

// Cast is TRY_CAST(x AS kind), or, if every value is sure to convert, CAST.
func Cast(x Expr, kind value.Kind, sure bool) Expr {
	format := "CAST(%s AS " + kind.String() + ")"
	if !sure {
		format = "TRY_" + format
	}
	return unary(format, x, func(v value.Value) value.Value {
		if cast, ok := value.TryCast(v, kind); ok {
			return cast
		}
		return null
	})
}

// Case is CASE WHEN cond THEN a ELSE b END.
func Case(cond, a, b Expr) Expr {
	return Expr{SQL: fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", cond.SQL, a.SQL, b.SQL), Eval: func(r Row) value.Value {
		if cond.holds(r) {
			return a.Eval(r)
		}
		return b.Eval(r)
	}}
}

// Coalesce is COALESCE(a, b).
func Coalesce(a, b Expr) Expr {
	return Expr{SQL: fmt.Sprintf("COALESCE(%s, %s)", a.SQL, b.SQL), Eval: Case(IsNull(a, true), a, b).Eval}
}

// holds reports whether a condition is true. The zero Expr always is.
func (e Expr) holds(r Row) bool {
	if e.Eval == nil {
		return true
	}
	v := e.Eval(r)
	return v.Kind() == value.Bool && v.Bool()
}
