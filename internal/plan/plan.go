// Package plan turns a query's text into operators.
//
// Binding builds a tree of logical operators whose expressions name columns by identity, not by position. A subquery's
// select list is not an operator: the outer query uses its expressions directly, so a path reaches the scan through any
// number of subqueries. Each filter sinks as far as it may when it is added. Lowering then keeps the columns that
// something reads, numbers them and produces [Node] values.
//
// A plan holds no literals, only slots in the parameters, so that texts which differ in their literals share it. The
// binder may look at a slot's value only by pinning it, which limits the plan to texts with the same value there.
package plan

import (
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// DefaultWorkspace holds the collections that a query names without one.
const DefaultWorkspace = "commons"

// Plan is a statement ready to run. It is shared between queries and must not be changed.
type Plan struct {
	Root        Node
	Outputs     []Output // One for each column of Root; under Explain, the one column of text.
	Collections []CollectionName
	Warnings    []string
	Explain     bool
	Analyze     bool
}

// Output describes one column of a result. Names may repeat; a door that needs distinct ones adds suffixes.
type Output struct {
	Name string
	// Spread says that the value is an object whose members, less Except, become columns. A named output beats a
	// member of its name.
	Spread bool
	Except []string
}

// CollectionName is a collection's full name.
type CollectionName struct{ Workspace, Name string }

func (n CollectionName) String() string { return n.Workspace + "." + n.Name }

// Catalog finds collections.
type Catalog interface {
	// Collection returns a [fault.NotFound] error if there is none of that name.
	Collection(name CollectionName) (Collection, error)
}

// Collection is what binding needs to know of one.
type Collection interface {
	// Version changes when the collection is recreated or given a new top-level name.
	Version() uint64
	// Holds reports whether any document has ever had the top-level field.
	Holds(field string) bool
	// Fields lists the top-level names.
	Fields() []string
}

// Request is a statement with its arguments.
type Request struct {
	SQL          string
	Params       map[string]value.Value // $1, and the first ?, are named "1".
	DefaultLimit int64                  // Applies if the statement has no LIMIT; zero is none.
}

// Planner plans the statements of one database and remembers the plans. It is safe for concurrent use.
type Planner struct{ cache cache }

// NewPlanner returns a planner with an empty cache.
func NewPlanner() *Planner { return &Planner{cache{shapes: map[string]*shape{}}} }

// Plan returns the plan of a request and the values of its parameter slots, which borrow from the request.
func (p *Planner) Plan(cat Catalog, req Request) (*Plan, []value.Value, error) {
	var keyRoom [1024]byte
	var literalRoom [16]syntax.Literal
	key, literals, err := syntax.Shape(keyRoom[:0], literalRoom[:0], req.SQL)
	if err != nil {
		return nil, nil, err
	}
	if req.DefaultLimit > 0 {
		key = append(key, 0)
	}
	var stale *entry
	if entries := p.cache.get(key); entries != nil {
		slots, missing := fillSlots(literals, entries[0].params, req)
		for _, e := range entries {
			if missing != nil || !e.fits(literals, slots) {
				continue
			}
			if e.current(cat) {
				return e.plan, slots, nil
			}
			stale = e
			break
		}
	}

	sql := strings.Clone(req.SQL) // The plan outlives the request.
	script, err := syntax.Parse(sql)
	if err != nil {
		return nil, nil, err
	}
	slots, missing := fillSlots(literals, script.Params, req)
	if missing != nil {
		return nil, nil, syntax.ErrorAt(sql, missing.Pos, fault.Query, "no value was given for the parameter %q", missing.Text)
	}
	e, err := bind(cat, sql, script, slots, req.DefaultLimit > 0)
	if err != nil {
		return nil, nil, err
	}
	p.cache.put(string(key), e, stale)
	return e.plan, slots, nil
}

// fillSlots returns the literals, then the parameters, then the default limit; or else a parameter that has no value.
func fillSlots(literals []syntax.Literal, params []syntax.Name, req Request) (slots []value.Value, missing *syntax.Name) {
	slots = make([]value.Value, 0, len(literals)+len(params)+1)
	for i := range literals {
		slots = append(slots, literals[i].Value)
	}
	for i := range params {
		v, ok := req.Params[params[i].Text]
		if !ok {
			return nil, &params[i]
		}
		slots = append(slots, v)
	}
	return append(slots, value.NewInt(req.DefaultLimit)), nil
}
