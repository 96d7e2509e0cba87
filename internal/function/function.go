// Package function is the library of scalar functions, operators and aggregates, with a file for each family.
//
// Each function is written once, and serves queries and constant folding alike. A scalar is a list of overloads, of
// which [Scalar.Run] picks one for a whole batch from the kinds of its arguments. Nulls, mixed kinds and dictionaries
// are its caller's business, so an overload is one typed loop. The registry also holds each function's manual entry.
package function

//go:generate go run ./manual ../../docs/functions.md

import (
	"slices"
	"strings"
	"unicode"
)

// Scalar is a function of one row. It is immutable.
type Scalar struct {
	Name             string
	MinArgs, MaxArgs int  // MaxArgs is -1 when there is no limit.
	Volatile         bool // Two calls with the same arguments may differ.
	Infallible       bool // No value in a column makes it fail.
	// TakesNulls says that the function sees null and mixed arguments. For any other, a null argument gives null.
	TakesNulls bool
	// KeepsUndefined says that an undefined first argument gives undefined instead.
	KeepsUndefined bool
	// Options are the names that OPTION(name = value) may give after a call. They arrive as one more argument, an object.
	Options []string

	overloads []overload
	relation  relation // Set for the comparison operators.
}

// Aggregate is a function of a group of rows. It is immutable.
type Aggregate struct {
	Name             string
	MinArgs, MaxArgs int
	New              func() Accumulator
	Recipe           Recipe
}

// Entry is what the manual says of a function.
type Entry struct {
	Family      string
	Names       []string // The name, then its aliases.
	Signature   string
	Description string
	Example     string // What follows SELECT in a query of one row and one column.
	Result      string // That value, as [value.Value.String] spells it.
}

// Example is a query of one row and one column, with that value as [value.Value.String] spells it.
type Example struct{ Name, SQL, Result string }

// The registry is filled while the package starts, and only read afterwards.
var (
	scalars    = map[string]*Scalar{}
	aggregates = map[string]*Aggregate{}
	entries    []Entry
)

// LookupScalar returns the scalar function or operator with a name, in any case, or nil.
func LookupScalar(name string) *Scalar { return scalars[strings.ToLower(name)] }

// LookupAggregate returns the aggregate with a name, in any case, or nil. COUNT(*) is count with no arguments.
func LookupAggregate(name string) *Aggregate { return aggregates[strings.ToLower(name)] }

// Names returns the names of the functions in order, leaving out operators that are spelled with symbols.
func Names() []string {
	var names []string
	for _, e := range entries {
		names = append(names, e.Names...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !unicode.IsLetter(rune(name[0])) })
}

// Entries returns the manual's entries, family by family.
func Entries() []Entry { return slices.Clone(entries) }

// Examples returns the manual's examples.
func Examples() []Example {
	examples := make([]Example, len(entries))
	for i, e := range entries {
		examples[i] = Example{e.Names[0], "SELECT " + e.Example, e.Result}
	}
	return examples
}

// family is a heading of the manual.
type family string

// describe records an entry and returns its names, which are given parted by spaces. A signature that starts with a
// bracket gets the name in front.
func (f family) describe(names, signature, description, example, result string) []string {
	list := strings.Fields(names)
	if signature[0] == '(' {
		signature = strings.ToUpper(list[0]) + signature
	}
	entries = append(entries, Entry{string(f), list, signature, description, example, result})
	return list
}

// scalar registers a scalar function. Earlier overloads are preferred. Families may share a name if they take
// different kinds; such a function is fallible and sees no nulls.
func (f family) scalar(names, signature, description, example, result string, overloads ...overload) *Scalar {
	list := f.describe(names, signature, description, example, result)
	s := newScalar(list[0], overloads...)
	for _, name := range list {
		if other := scalars[name]; other != nil {
			scalars[name] = newScalar(name, slices.Concat(other.overloads, overloads)...)
		} else {
			scalars[name] = s
		}
	}
	return s
}

// aggregate registers an aggregate function.
func (f family) aggregate(names, signature, description, example, result string, minArgs, maxArgs int, create func() Accumulator) {
	list := f.describe(names, signature, description, example, result)
	a := &Aggregate{list[0], minArgs, maxArgs, create, Recipe{Name: list[0]}}
	for _, name := range list {
		aggregates[name] = a
	}
}

func newScalar(name string, overloads ...overload) *Scalar {
	s := &Scalar{Name: name, overloads: overloads, MinArgs: overloads[0].least}
	for _, o := range overloads {
		s.MinArgs = min(s.MinArgs, o.least)
		if o.variadic || s.MaxArgs < 0 {
			s.MaxArgs = -1
		} else {
			s.MaxArgs = max(s.MaxArgs, len(o.params))
		}
	}
	return s
}

func (s *Scalar) infallible() *Scalar { s.Infallible = true; return s }
func (s *Scalar) takesNulls() *Scalar { s.TakesNulls = true; return s }
func (s *Scalar) volatile() *Scalar   { s.Volatile = true; return s }
