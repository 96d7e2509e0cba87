// Package plan turns a query's text into operators.
//
// Binding builds a tree of logical operators whose expressions name columns by identity, not by position. A subquery's
// select list is not an operator: the outer query uses its expressions directly, so a path reaches the scan through any
// number of subqueries. Each filter sinks as far as it may when it is added, and each subquery in an expression
// becomes a join. Once all is bound, joins are ordered by cost. Lowering then keeps the columns that
// something reads, numbers them and produces [Node] values.
//
// A plan holds no literals, only slots in the parameters, so that texts which differ in their literals share it. The
// binder may look at a slot's value only by pinning it, which limits the plan to texts with the same value there.
package plan

import (
	"encoding/binary"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// Plan is a statement ready to run. It is shared between queries and must not be changed.
type Plan struct {
	Root        Node
	Outputs     []Output         // One for each column of Root; under Explain, the one column of text.
	Collections []CollectionName // See [Plan.Open].
	Warnings    []string
	Explain     bool
	Analyze     bool

	origins []origin // One for each of Collections.
	params  []syntax.Name
}

// Output describes one column of a result. Names may repeat; a door that needs distinct ones adds suffixes.
type Output struct {
	Name  string
	Label string // What PostgreSQL would call it, if that differs.
	// Spread says that the value is an object whose members, less Except, become columns. A named output beats a
	// member of its name.
	Spread bool
	Except []string
}

// Request is a statement with its arguments.
type Request struct {
	SQL          string
	Params       map[string]value.Value // $1, and the first ?, are named "1".
	DefaultLimit int64                  // Applies if the statement has no LIMIT; zero is none.
	Workspace    string                 // Of names given without one; empty for [DefaultWorkspace].
	// Scope keeps apart the cached plans of requests to which the catalog gives different definitions.
	Scope string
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
	key = req.appendKey(key)
	var stale *entry
	if entries := p.cache.get(key); entries != nil {
		slots, missing := fillSlots(literals, entries[0].params, req)
		for _, e := range entries {
			if missing != nil || !e.fits(literals, slots) {
				continue
			}
			current, suits := e.check(cat, slots)
			if suits {
				return e.plan, slots, nil
			}
			if !current {
				stale = e
				break
			}
		}
	}

	req.SQL, req.Workspace = strings.Clone(req.SQL), strings.Clone(req.Workspace) // The plan outlives the request.
	script, err := syntax.Parse(req.SQL)
	if err != nil {
		return nil, nil, err
	}
	e, slots, err := planScript(cat, req, script, literals)
	if err != nil {
		return nil, nil, err
	}
	p.cache.put(string(key), e, stale)
	return e.plan, slots, nil
}

// Embedded plans a query that is part of another statement, or is put together from its parts. The statement was parsed
// from req.SQL, with the parameters params. The plan is not cached, and borrows the text.
func Embedded(cat Catalog, req Request, params []syntax.Name, q *syntax.Query) (*Plan, []value.Value, error) {
	_, literals, err := syntax.Shape(nil, nil, req.SQL)
	if err != nil {
		return nil, nil, err
	}
	e, slots, err := planScript(cat, req, syntax.Script{Statement: q, Params: params}, literals)
	if err != nil {
		return nil, nil, err
	}
	return e.plan, slots, nil
}

// ErrNotQuery is what [Planner.Plan] returns for a valid statement that is not a query, DESCRIBE or EXPLAIN of one.
var ErrNotQuery = fault.New(fault.Query, "the statement is not a query")

var errRedefined = fault.New(fault.Query, "a view or policy changed while the query was planned")

func planScript(cat Catalog, req Request, script syntax.Script, literals []syntax.Literal) (*entry, []value.Value, error) {
	slots, missing := fillSlots(literals, script.Params, req)
	if missing != nil {
		return nil, nil, syntax.ErrorAt(req.SQL, missing.Pos, fault.Query, "no value was given for the parameter %q", missing.Text)
	}
	e, err := bind(cat, req, script, slots)
	return e, slots, err
}

// appendKey appends what, besides the shape of its text, tells one request's plan from another's. It can be read from
// the end in only one way.
func (req *Request) appendKey(key []byte) []byte {
	key = binary.LittleEndian.AppendUint32(append(key, req.Workspace...), uint32(len(req.Workspace)))
	key = binary.LittleEndian.AppendUint32(append(key, req.Scope...), uint32(len(req.Scope)))
	return append(key, byte(min(max(req.DefaultLimit, 0), 1)))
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
