package patch

import (
	"fmt"
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// A Rule says how a field's new value combines with the stored one. Under every rule but [Overwrite], if one of the two
// is null or absent the other is kept.
type Rule string

// The rules.
const (
	Overwrite Rule = "overwrite"
	Keep      Rule = "keep" // The stored value stays.
	Add       Rule = "add"
	Min       Rule = "min"
	Max       Rule = "max"
	Append    Rule = "append" // To an array. A value that is no array counts as an array of one.
	Union     Rule = "union"  // As Append, but without repeats.
)

// Validate refuses a name that is no rule.
func (r Rule) Validate() error {
	if !slices.Contains([]Rule{Overwrite, Keep, Add, Min, Max, Append, Union}, r) {
		return invalid("%q is not a merge rule; the rules are overwrite, keep, add, min, max, append and union", r)
	}
	return nil
}

// Merge returns stored, which may be undefined, with the top-level fields of update merged in. A field without a rule
// is overwritten.
func Merge(stored, update value.Value, rules map[string]Rule) (value.Value, error) {
	var rest []value.Member
	if stored.Kind() == value.Object {
		rest = stored.Members()
	}
	members := make([]value.Member, 0, len(rest)+len(update.Members()))
	for _, m := range update.Members() {
		for ; len(rest) > 0 && rest[0].Key < m.Key; rest = rest[1:] {
			members = append(members, rest[0])
		}
		var old value.Value
		if len(rest) > 0 && rest[0].Key == m.Key {
			old, rest = rest[0].Value, rest[1:]
		}
		if rule, ok := rules[m.Key]; ok && rule != Overwrite {
			var err error
			if m.Value, err = rule.combine(old, m.Value); err != nil {
				return value.Value{}, fmt.Errorf("merging field %q by rule %s: %w", m.Key, rule, err)
			}
		}
		members = append(members, m)
	}
	return value.NewSortedObject(append(members, rest...)), nil
}

func (r Rule) combine(old, v value.Value) (value.Value, error) {
	switch {
	case v.IsNull() && !old.IsNull():
		return old, nil
	case v.IsNull():
		return v, nil
	case r == Append:
		return value.NewArray(slices.Concat(elements(old), elements(v))), nil
	case r == Union:
		return value.NewArray(distinct(slices.Concat(elements(old), elements(v)))), nil
	case old.IsNull() && r == Add:
		return add(value.NewInt(0), v)
	case old.IsNull():
		return v, nil
	case r == Add:
		return add(old, v)
	case r == Keep:
		return old, nil
	}
	order, err := Order(v, old)
	if r == Min && order < 0 || r == Max && order > 0 {
		return v, err
	}
	return old, err
}

// Order compares two values as SQL does, except that two strings which are both timestamps compare as instants.
func Order(a, b value.Value) (int, error) {
	if a.Kind() == value.String && b.Kind() == value.String {
		if x, ok := value.ParseTimestamp(a.Text()); ok {
			if y, ok := value.ParseTimestamp(b.Text()); ok {
				a, b = value.NewInt(x), value.NewInt(y)
			}
		}
	}
	order, ok := value.CompareSQL(a, b)
	if !ok {
		return 0, invalid("the %s %s cannot be compared with the stored %s", a.Kind(), a.Brief(), b.Kind())
	}
	return order, nil
}

func elements(v value.Value) []value.Value {
	switch {
	case v.IsNull():
		return nil
	case v.Kind() == value.Array:
		return v.Elems()
	}
	return []value.Value{v}
}

// distinct drops, in place, the values that came before.
func distinct(values []value.Value) []value.Value {
	seen := make(map[string]bool, len(values))
	var key []byte
	return slices.DeleteFunc(values, func(v value.Value) bool {
		key = value.AppendKey(key[:0], v)
		repeated := seen[string(key)]
		seen[string(key)] = true
		return repeated
	})
}

// add sums two numbers. Integers stay integers, and an overflow is an error.
func add(a, b value.Value) (value.Value, error) {
	if a.Kind() == value.Int && b.Kind() == value.Int {
		sum := a.Word() + b.Word()
		if (sum > a.Word()) != (b.Word() > 0) {
			return a, invalid("%d + %d overflows an integer", a.Word(), b.Word())
		}
		return value.NewInt(sum), nil
	}
	if a.Kind() == value.Decimal || b.Kind() == value.Decimal {
		x, xOK := value.TryCast(a, value.Decimal)
		y, yOK := value.TryCast(b, value.Decimal)
		if xOK && yOK && a.Kind().IsNumber() && b.Kind().IsNumber() {
			sum, err := x.Dec().Add(y.Dec())
			if err != nil {
				return a, invalid("%v", err)
			}
			return value.NewDecimal(sum), nil
		}
	} else if a.Kind() != value.U256 && b.Kind() != value.U256 {
		x, xOK := a.AsFloat()
		y, yOK := b.AsFloat()
		if xOK && yOK && !math.IsInf(x+y, 0) {
			return value.NewFloat(x + y), nil
		}
	}
	return a, invalid("the %s %s cannot be added to the %s %s", b.Kind(), b.Brief(), a.Kind(), a.Brief())
}

var (
	errTooDeep  = fault.New(fault.TooLarge, "the document would nest more than %d deep", value.MaxDepth)
	errTooLarge = fault.New(fault.TooLarge, "the document would grow past the size limit")
)

// Weigh returns the bytes of a value's keys and texts, and two for each value in it, which is about the least that it
// takes as JSON. It stops with an error once that passes limit, or if the value nests too deeply to be stored.
func Weigh(v value.Value, limit int) (int, error) {
	weight := 0
	err := weigh(v, &weight, limit, 0)
	return weight, err
}

func weigh(v value.Value, weight *int, limit, depth int) error {
	*weight += 2
	switch kind := v.Kind(); {
	case kind.IsText():
		*weight += len(v.Text())
	case kind.IsNested() && depth == value.MaxDepth:
		return errTooDeep
	case kind == value.Array:
		for _, e := range v.Elems() {
			if err := weigh(e, weight, limit, depth+1); err != nil {
				return err
			}
		}
	case kind == value.Object:
		for _, m := range v.Members() {
			*weight += len(m.Key)
			if err := weigh(m.Value, weight, limit, depth+1); err != nil {
				return err
			}
		}
	}
	if *weight > limit {
		return errTooLarge
	}
	return nil
}
