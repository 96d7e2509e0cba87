package db

import (
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Parameter is a named argument as a caller spells it.
type Parameter struct {
	Name  string
	Type  string // If there is one, Value is read as a literal of that type.
	Value value.Value
}

// Bind returns the values of parameters, and of the defaults, sorted by name, that they leave out. Text given without a
// type takes its default's.
func Bind(given []Parameter, defaults []value.Member) (values map[string]value.Value, err error) {
	if len(given)+len(defaults) == 0 {
		return nil, nil
	}
	values = make(map[string]value.Value, max(len(given), len(defaults)))
	for _, p := range given {
		if _, repeated := values[p.Name]; repeated {
			return nil, fault.New(fault.Invalid, "parameter %.100q is given twice", p.Name)
		}
		if p.Type == "" && p.Value.Kind() == value.String && len(defaults) > 0 {
			if kind := value.NewSortedObject(defaults).Field(p.Name).Kind(); !kind.IsNull() && kind != value.String {
				p.Type = kind.String()
			}
		}
		if values[p.Name], err = parameter(p.Type, p.Value); err != nil {
			return nil, fault.New(fault.Invalid, "parameter %.100q: %v", p.Name, err)
		}
	}
	for _, m := range defaults {
		if _, ok := values[m.Key]; !ok {
			values[m.Key] = m.Value
		}
	}
	return values, nil
}

// parameter returns the value that a parameter spells: v itself, or with a type, v read as a literal of that type.
func parameter(typeName string, v value.Value) (value.Value, error) {
	kind, known := value.KindNamed(typeName)
	switch {
	case typeName != "" && !known:
		return v, fault.New(fault.Invalid, "%.100q is not a type", typeName)
	case typeName != "" && kind.IsNull():
		return value.NewWord(kind, 0), nil
	case v.Kind() == value.Undefined:
		return v, fault.New(fault.Invalid, `it has no "value"`)
	case typeName == "":
		return v, nil
	case kind == value.Timestamp && v.Kind() == value.Int:
		return value.ReadTimestamp(v, time.UTC)
	case kind == value.Int && !v.IsNull():
		return exactInt(v)
	}
	return value.Cast(v, kind)
}

// exactInt reads an integer of any size, where a cast would round a fraction and refuse more than 64 bits.
func exactInt(v value.Value) (value.Value, error) {
	n := v
	if v.Kind() == value.String {
		var err error
		if n, err = value.ParseNumber(strings.TrimSpace(v.Text())); err != nil {
			return v, err
		}
	}
	if i, ok := n.ExactInt(); ok && n.Kind().IsNumber() {
		return value.NewInt(i), nil
	}
	if n.Kind() == value.U256 || n.Kind() == value.Decimal && !strings.Contains(value.Borrow(value.AppendText(nil, n)), ".") {
		return n, nil
	}
	return v, fault.New(fault.Invalid, "%s is not an integer", v.Brief())
}
