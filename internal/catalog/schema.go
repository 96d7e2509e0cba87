package catalog

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Schema is what CREATE TABLE declares. A plain collection has none of it.
type Schema struct {
	Columns    []Column `json:"columns,omitempty"`
	PrimaryKey []string `json:"primary_key,omitempty"`
	Checks     []string `json:"checks,omitempty"` // SQL conditions, none of which may be false of a row.
}

// Column is a declared column.
type Column struct {
	Name string `json:"name"`
	Type
	Serial  bool   `json:"serial,omitempty"` // A row that lacks it gets the next number.
	NotNull bool   `json:"not_null,omitempty"`
	Default string `json:"default,omitempty"` // A SQL expression.
}

// Type is what a column may hold, besides null.
type Type struct {
	Spelling string     `json:"type"` // As declared, without modifiers or [].
	Kind     value.Kind `json:"kind"` // Undefined for any value.
	Array    bool       `json:"array,omitempty"`
	Length   int        `json:"length,omitempty"` // The most characters of a string, or digits of a decimal; zero is any.
	Scale    int        `json:"scale,omitempty"`  // Of a decimal that has a Length.
}

// Find returns the position of the column with a name, exactly or else ignoring case; or -1.
func (s *Schema) Find(name string) int {
	if i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(s.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Holds returns the kind of the column's values, or undefined if they may differ.
func (t *Type) Holds() value.Kind {
	switch {
	case t.Array:
		return value.Array
	case t.Spelling == "interval":
		return value.Undefined
	}
	return t.Kind
}

// Cast returns v as it is stored in a column of this type.
func (t *Type) Cast(v value.Value) (value.Value, error) {
	if !t.Array || v.IsNull() {
		return t.castScalar(v)
	}
	v, err := value.Cast(v, value.Array)
	if err != nil {
		return v, err
	}
	elems := slices.Clone(v.Elems())
	for i, e := range elems {
		if e.Kind() == value.Array {
			elems[i], err = t.Cast(e)
		} else {
			elems[i], err = t.castScalar(e)
		}
		if err != nil {
			return v, err
		}
	}
	return value.NewArray(elems), nil
}

func (t *Type) castScalar(v value.Value) (_ value.Value, err error) {
	switch kind := v.Kind(); {
	case kind.IsNull() || t.Kind == value.Undefined:
		return v, nil
	case t.Kind == value.Int && kind == value.Float: // An assignment rounds, where a cast truncates.
		if d, ok := v.AsDec(); ok {
			v = value.NewDecimal(d)
		}
	case t.Spelling == "interval" && kind == value.MonthInterval:
		return v, nil
	case t.Spelling == "interval" && kind == value.String:
		if interval, ok := value.ParseInterval(v.Text()); ok {
			return interval, nil
		}
	}
	if v.Kind() != t.Kind {
		if v, err = value.Cast(v, t.Kind); err != nil {
			return v, err
		}
	}
	switch {
	case t.Spelling == "uuid":
		v = value.NewString(strings.ToLower(v.Text()))
		if _, ok := value.ParseUUID(v.Text()); !ok {
			return v, fault.New(fault.Query, "%s is not a UUID", v.Brief())
		}
	case t.Length == 0:
	case t.Kind == value.Decimal:
		return t.fit(v.Dec())
	case len(v.Text()) > t.Length && utf8.RuneCountInString(v.Text()) > t.Length:
		return v, fault.New(fault.Query, "%s is longer than %d characters", v.Brief(), t.Length)
	}
	return v, nil
}

// fit rounds d to the type's scale, and checks its precision.
func (t *Type) fit(d value.Dec) (value.Value, error) {
	rounded, err := d.Round(t.Scale)
	var room [2 + 2*value.DecimalDigits]byte
	whole, _, _ := strings.Cut(value.Borrow(rounded.Abs().Append(room[:0])), ".")
	if err != nil || len(strings.TrimLeft(whole, "0")) > t.Length-t.Scale {
		return value.Value{}, fault.New(fault.Query, "%s is too large for %s(%d, %d)", d, t.Spelling, t.Length, t.Scale)
	}
	return value.NewDecimal(rounded), nil
}
