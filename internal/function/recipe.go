package function

import "sync"

// Recipe tells another process how to make one of a query's aggregates.
type Recipe struct {
	Name       string
	Descending bool // See [WithinGroup].
	// If Ordered is set, the rest are the arguments of [Ordered].
	Ordered, Distinct   bool
	Args, Limit, Offset int
	Keys                []OrderKey
}

// Make returns the aggregate, or nil if there is no such.
func (r *Recipe) Make() *Aggregate {
	a := LookupAggregate(r.Name)
	if r.Descending {
		a = WithinGroup(a, true)
	}
	if a != nil && r.Ordered {
		a = Ordered(a, r.Args, r.Keys, r.Distinct, r.Limit, r.Offset)
	}
	return a
}

// Key returns a name under which [LookupScalar] finds the function. Its own may have come to stand for more overloads.
func (s *Scalar) Key() string { return scalarKeys()[s] }

var scalarKeys = sync.OnceValue(func() map[*Scalar]string {
	keys := make(map[*Scalar]string, len(scalars))
	for name, s := range scalars {
		keys[s] = name
	}
	return keys
})
