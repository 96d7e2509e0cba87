package function

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// Operand is what is known of an argument before any row is read.
type Operand struct {
	Kinds value.KindSet
	Known value.Value // Its value, if it is a literal.
}

// maxTrials bounds the combinations of kinds that are tried for one call.
const maxTrials = 1024

// sampleTexts stand for an unknown string. A function is tried with each until one suits it.
var sampleTexts = []string{"2024-03-04T05:06:07Z", "UTC", "day", "1 day", "05:06:07", "1"}

// gives records the kind of an overload's result, if its Go type has just one.
func gives[R sqlType](o overload) overload {
	if p := paramOf[R](); p.exact&(p.exact-1) == 0 {
		o.result = value.KindSet(p.exact)
	}
	return o
}

// Sample returns an ordinary value of a kind.
func Sample(kind value.Kind) value.Value {
	switch kind {
	case value.Float:
		return value.NewFloat(0.5)
	case value.Decimal, value.U256:
		v, _ := value.TryCast(value.NewInt(1), kind)
		return v
	case value.Array:
		return value.NewArray([]value.Value{value.NewObject(nil)})
	case value.Object:
		return value.NewObject(nil)
	case value.Geography:
		v, _ := value.TryCast(value.NewString(`{"type":"Point","coordinates":[1,1]}`), kind)
		return v
	case value.String, value.Bytes:
		return value.NewText(kind, "1")
	case value.MicroInterval:
		return value.NewWord(kind, value.MicrosPerDay)
	case value.Null, value.Undefined:
		return value.NewNull()
	}
	return value.NewWord(kind, 1)
}

// trials unites what try gives for every combination of the operands' kinds. try reports whether its arguments suited.
func trials(operands []Operand, try func(args []*vector.Vector) (kinds value.KindSet, suited bool)) (kinds value.KindSet) {
	count, choices := 1, make([][]value.Kind, len(operands))
	args := make([]*vector.Vector, len(operands))
	for i, o := range operands {
		if choices[i], args[i] = slices.Collect(o.Kinds.All), new(vector.Vector); o.Kinds == 0 {
			choices[i] = []value.Kind{value.Null}
		}
		if count *= len(choices[i]); count > maxTrials {
			return value.AnyKind
		}
	}
	for trial := range count {
		found := value.AnyKind
		for _, text := range sampleTexts {
			rest, varies := trial, false
			for i, o := range operands {
				v := Sample(choices[i][rest%len(choices[i])])
				if rest /= len(choices[i]); !o.Known.IsNull() {
					v = o.Known
				} else if v.Kind() == value.String {
					v, varies = value.NewString(text), true
				}
				args[i].SetConst(v, 1)
			}
			got, suited := try(args)
			if suited {
				found = got
			}
			if suited || !varies {
				break
			}
		}
		kinds |= found
	}
	return kinds
}

// textResults are the functions that give text or null, according to values that no sample stands for.
var textResults = []string{"->>", "#>>", "jsonb_extract_path_text", "json_extract_scalar"}

// Result returns the kinds that a call may give. Most overloads state theirs by their Go type. The others give a kind
// that follows from their arguments' kinds, and are run on samples.
func (s *Scalar) Result(operands []Operand) value.KindSet {
	if first := s.overloads[0].result; first != 0 && !slices.ContainsFunc(s.overloads, func(o overload) bool { return o.result != first }) {
		return first
	}
	if slices.Contains(textResults, s.Name) {
		return value.String.Set()
	}
	return trials(operands, func(args []*vector.Vector) (value.KindSet, bool) {
		o := s.choose(args)
		switch {
		case o == nil, !s.TakesNulls && slices.ContainsFunc(args, func(v *vector.Vector) bool { return v.Kind.IsNull() }):
			return 0, true
		case o.result != 0:
			return o.result, true
		case strings.Contains(s.Name, "json"):
			return value.AnyKind, true
		}
		c := Call{N: 1, Args: slices.Clone(args), Out: new(vector.Vector)}
		if s.Run(&c) != nil {
			return 0, false
		}
		return sampled(c.Out.Value(0))
	})
}

// sampled returns what the result of a trial stands for. The element of a sample array is an object, so a function that
// gave one may have picked it out, and could give anything.
func sampled(v value.Value) (value.KindSet, bool) {
	if v.Kind() == value.Object {
		return value.AnyKind, true
	}
	return v.Kind().Set(), !v.IsNull()
}

// Accepts returns the kinds that argument i may have without conversion, in a call whose others are as given.
func (s *Scalar) Accepts(i int, operands []Operand) (kinds value.KindSet) {
	for _, o := range s.overloads {
		fits := len(operands) >= o.least && (len(operands) <= len(o.params) || o.variadic)
		for j := 0; j < len(operands) && fits; j++ {
			p := o.param(j)
			fits = j == i || operands[j].Kinds == 0 || value.KindSet(p.exact|p.converts)&operands[j].Kinds != 0
		}
		if fits {
			kinds |= value.KindSet(o.param(i).exact) & value.AnyKind
		}
	}
	return kinds
}

// Result returns the kinds that an aggregate may give, by running it on samples.
func (a *Aggregate) Result(operands []Operand) value.KindSet {
	const rows = 4
	kinds := trials(operands, func(args []*vector.Vector) (value.KindSet, bool) {
		for i, v := range args {
			if kind := v.Kind; i == 0 && kind.IsNull() {
				return 0, true
			} else if operands[i].Known.IsNull() && (kind == value.Int || kind == value.Float) && (i == 0 || !strings.Contains(a.Name, "percentile")) {
				fill(v, rows, func(row int) value.Value { // Statistics need values that differ.
					x, _ := value.TryCast(value.NewInt(1<<row), kind)
					return x
				})
			}
			v.N = rows
		}
		state, out := a.New(), new(vector.Vector)
		if state.Grow(1); state.Add(rows, nil, args) != nil {
			return 0, true
		}
		if state.Result(nil, out) != nil {
			return 0, false
		}
		return sampled(out.Value(0))
	})
	if a.Name == "sum" && kinds.Has(value.Int) { // Past 64 bits.
		kinds |= value.Decimal.Set()
	}
	return kinds
}
