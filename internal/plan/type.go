package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Type is what the values of a column or expression may be, besides null.
type Type struct {
	Kinds    value.KindSet
	Elem     *Type  // Of its arrays, if they are declared or computed; nil where they may hold anything.
	Declared string // The spelling of the type of the column that it comes from unchanged, if there is one.

	places   []Place       // Where its stored values lie.
	computed value.KindSet // The kinds of its other values.
	known    value.Value   // Set for a literal.
	slot     int           // 1 + the slot of the parameter that it is.
}

// Place is a path in one of a plan's collections. Its subscripts stand for every element.
type Place struct {
	Source int
	Path   value.Path
}

// TypeOf returns the type of computed values of some kinds.
func TypeOf(kinds value.KindSet) Type { return Type{Kinds: kinds, computed: kinds} }

// ArrayOf returns the type of computed arrays.
func ArrayOf(elem Type) Type {
	t := TypeOf(value.Array.Set())
	elem.known, elem.slot = value.Value{}, 0
	t.Elem = &elem
	return t
}

// TypeOfValue returns the narrowest type that holds v.
func TypeOfValue(v value.Value) Type {
	if v.Kind() != value.Array {
		return TypeOf(v.Kind().Set())
	}
	var kinds value.KindSet
	for _, elem := range v.Elems() {
		kinds |= elem.Kind().Set()
	}
	return ArrayOf(TypeOf(kinds))
}

// Places returns where the objects of a type are stored, and whether some are computed instead.
func (t Type) Places() (places []Place, computed bool) { return t.places, t.computed.Has(value.Object) }

// Or returns the type that holds the values of both.
func (t Type) Or(u Type) Type {
	both := Type{Kinds: t.Kinds | u.Kinds, computed: t.computed | u.computed, places: t.places}
	for _, place := range u.places {
		if !slices.ContainsFunc(t.places, func(p Place) bool { return p.Source == place.Source && slices.Equal(p.Path, place.Path) }) {
			both.places = append(slices.Clip(both.places), place)
		}
	}
	switch {
	case u.Kinds == 0 || t.Declared == u.Declared:
		both.Declared = t.Declared
	case t.Kinds == 0:
		both.Declared = u.Declared
	}
	switch {
	case !u.Kinds.Has(value.Array):
		both.Elem = t.Elem
	case !t.Kinds.Has(value.Array):
		both.Elem = u.Elem
	case t.Elem != nil && u.Elem != nil:
		both.Elem = new(t.Elem.Or(*u.Elem))
	}
	return both
}

func unite(types ...Type) (all Type) {
	for _, t := range types {
		all = all.Or(t)
	}
	return all
}

// Statistics gives the type of the values at a place, of which it sets only the exported fields.
type Statistics func(Place) Type

// Types returns the type of each output, given the slots of the plan. The types in params, by name, stand for the
// values of those parameters.
func (p *Plan) Types(stats Statistics, slots []value.Value, params map[string]Type) []Type {
	if p.Explain {
		return []Type{TypeOf(value.String.Set())}
	}
	return p.newTyper(stats, slots, params).node(p.Root)
}

// Wants returns, by name, the types that the parameters are compared with or used as.
func (p *Plan) Wants(stats Statistics, slots []value.Value, params map[string]Type) map[string]Type {
	t := p.newTyper(stats, slots, params)
	t.wants = map[string]Type{}
	t.node(p.Root)
	return t.wants
}

func (p *Plan) newTyper(stats Statistics, slots []value.Value, params map[string]Type) *typer {
	return &typer{stats: stats, slots: slots, names: p.params, literals: len(slots) - len(p.params) - 1, params: params}
}
