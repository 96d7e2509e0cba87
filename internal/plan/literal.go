package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// exactNumber is the value of number literals under + - and *, before any rounding to a float.
type exactNumber struct {
	value.Dec
	ok      bool // It is within the range of a decimal and was written without an exponent.
	point   bool // Some literal has a point.
	decimal bool // Some literal is an integer past 64 bits.
}

func (b *binder) literal(lit *syntax.Literal) *scalar {
	s := scalar{op: expr.Param, slot: lit.Index, text: lit.Text}
	if b.what != "" { // Stored SQL has no slots.
		s = scalar{op: expr.Const, value: lit.Value, text: lit.Text}
	}
	if kind := lit.Value.Kind(); kind.IsNumber() {
		s.exact = &exactNumber{point: kind == value.Float, decimal: kind == value.Decimal}
		if !strings.ContainsAny(lit.Text, "eE") {
			s.exact.Dec, s.exact.ok = value.ParseDecimal(lit.Text)
		}
	}
	return b.build(s)
}

// typed gives s, if it is a quoted literal, the declared type of the value that it is compared with.
func (b *binder) typed(s, other *scalar) *scalar {
	kind := other.declaredKind()
	if kind == value.Undefined || kind == value.String || kind.IsNested() || s.text == "" ||
		(s.op != expr.Param || b.slots[s.slot].Kind() != value.String) && (s.op != expr.Const || s.value.Kind() != value.String) {
		return s
	}
	return b.build(scalar{op: expr.Cast, kind: kind, args: []*scalar{s}})
}

// pinAll pins the literals of an expression.
func (b *binder) pinAll(s *scalar) {
	b.spend(1)
	b.known(s)
	for _, arg := range s.args {
		b.pinAll(arg)
	}
}

// arithmetic binds + - * or neg. Among literals of which one has a point, it is done here, exactly.
func (b *binder) arithmetic(op string, args []*scalar) *scalar {
	s := b.apply(op, args...)
	x, y := args[0].exact, args[len(args)-1].exact
	if x == nil || y == nil {
		return s
	}
	s.exact = &exactNumber{point: x.point || y.point, decimal: x.decimal || y.decimal}
	var err error
	switch op {
	case "neg":
		s.exact.Dec = x.Neg()
	case "+":
		s.exact.Dec, err = x.Add(y.Dec)
	case "-":
		s.exact.Dec, err = x.Sub(y.Dec)
	default:
		s.exact.Dec, err = x.Mul(y.Dec)
	}
	s.exact.ok = x.ok && y.ok && err == nil

	// Whether to pin depends only on the literals' types, which every text that shares the plan has in common.
	negated := op == "neg" && args[0].op == expr.Param
	if negated && !x.decimal || !negated && !s.exact.point {
		return s
	}
	b.pinAll(s)
	v := value.NewDecimal(s.exact.Dec)
	i, whole := v.ExactInt()
	switch {
	case !s.exact.ok:
		s.exact = nil
		return s
	case negated && whole: // The least int is written as minus a number that is not one.
		v, s.exact.decimal = value.NewInt(i), false
	case !s.exact.decimal:
		v = value.NewFloat(s.exact.Float())
	}
	return b.build(scalar{op: expr.Const, value: v, exact: s.exact})
}

func (b *binder) cast(e *syntax.Cast, operand *scalar) *scalar {
	kind, ok := value.KindNamed(e.Type.Text)
	switch {
	case e.Type.Array:
		if operand.op == expr.Param || operand.op == expr.Const { // It may be spelt {a,b}.
			operand = b.build(scalar{op: expr.Cast, kind: value.Array, args: []*scalar{operand}})
		}
		element := *e
		element.Type.Array = false
		return b.applyHigher("transform", operand, b.lambdaOf(func(x *scalar) *scalar { return b.cast(&element, x) }))
	case e.Type.Text == "json" || e.Type.Text == "jsonb":
		s := b.borrowed(e.Type.Pos, "a cast to this type", "to_json_value", operand)
		if e.Try {
			return b.node(expr.Try, s)
		}
		return s
	case strings.HasPrefix(e.Type.Text, "reg") && slices.Contains([]string{"regclass", "regtype", "regnamespace", "regproc"}, e.Type.Text):
		return b.apply(e.Type.Text, operand)
	case !ok:
		near := nearest{to: e.Type.Text}
		for kind := range value.Kinds {
			near.consider(kind.String())
		}
		b.fail(e.Type.Pos, "unknown type %s%s", quote(e.Type.Text), near.suggestion())
	case e.Static:
	case kind == value.Timestamp && operand.reachable():
		operand = b.inside(operand, childKey{asTime: true})
	case kind == value.Decimal && operand.exact != nil && operand.exact.point: // Keep the digits that a float would lose.
		if b.pinAll(operand); operand.exact.ok {
			operand = b.constant(value.NewDecimal(operand.exact.Dec))
		}
	case e.Type.Text == "interval": // The text says which kind.
		if v := b.known(operand); v.Kind() == value.String {
			if interval, ok := value.ParseInterval(v.Text()); ok {
				return b.constant(interval)
			}
		}
	}
	s := b.build(scalar{op: expr.Cast, kind: kind, args: []*scalar{operand}})
	if e.Static {
		s = b.apply("static_cast", operand, b.constant(value.NewString(kind.String())))
	}
	if kind == value.Decimal && e.Type.Modifiers != nil { // Other modifiers are lengths and precisions, which are ignored.
		scale := b.constant(value.NewInt(0))
		if len(e.Type.Modifiers) > 1 {
			scale = b.expr(e.Type.Modifiers[1], &scope{clause: "a type"})
		}
		s = b.borrowed(e.Type.Pos, "a decimal's scale", "to_decimal", s, b.expr(e.Type.Modifiers[0], &scope{clause: "a type"}), scale)
	}
	if e.Try {
		return b.node(expr.Try, s)
	}
	return s
}

func (b *binder) interval(e *syntax.Interval, count *scalar) *scalar {
	lit, ok := e.Value.(*syntax.Literal)
	if !ok {
		if e.To != "" {
			b.fail(e.Pos, "an interval with TO needs a quoted value")
		}
		unit, _ := value.ParseInterval("1 " + e.Unit)
		return b.apply("*", count, b.constant(unit))
	}
	text := lit.Text
	if v := b.known(count); v.Kind() == value.String {
		text = v.Text()
	}
	v, ok := value.ParseInterval(spellInterval(strings.TrimSpace(text), e.Unit, e.To))
	if !ok {
		b.fail(lit.Pos, "%s is not an interval: expected years and months, or else days and smaller units", quote(text))
	}
	return b.constant(v)
}

// intervalFields are the units of a range such as DAY TO SECOND, with what follows each in the text.
var intervalFields = []struct{ unit, separator string }{
	{"YEAR", "-"}, {"MONTH", ""}, {"DAY", " "}, {"HOUR", ":"}, {"MINUTE", ":"}, {"SECOND", ""},
}

// spellInterval gives each number in text its unit, so that '3-4' YEAR TO MONTH is 3 YEAR 4 MONTH. It returns an empty
// string if text does not fit the range.
func spellInterval(text, from, to string) string {
	if to == "" {
		return text + " " + from
	}
	sign := ""
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, text = "-", rest
	}
	spelt := ""
	for _, field := range intervalFields {
		if spelt == "" && field.unit != from {
			continue
		}
		if field.unit == to {
			return spelt + sign + text + " " + to
		}
		number, rest, ok := strings.Cut(text, field.separator)
		if !ok || number == "" {
			break
		}
		spelt, text = spelt+sign+number+" "+field.unit+" ", rest
	}
	return ""
}
