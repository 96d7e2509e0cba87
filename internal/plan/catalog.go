package plan

import (
	"github.com/basalt-db/basalt/internal/store/dead"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// DefaultWorkspace holds the collections that a query names without one, unless its request says otherwise.
const DefaultWorkspace = "commons"

// CollectionName is a collection's full name.
type CollectionName struct{ Workspace, Name string }

func (n CollectionName) String() string { return n.Workspace + "." + n.Name }

// Catalog finds collections and views, as one user may see them.
type Catalog interface {
	// Collection returns a [fault.NotFound] error if there is none of that name. It is asked again for each run of a
	// cached plan, so it is the place to check rights.
	Collection(name CollectionName) (Collection, error)
}

// Collection is what planning needs to know of a collection or view.
type Collection interface {
	// Version changes when it is recreated, given a new top-level name or given another definition.
	Version() uint64
	// Holds reports whether any document has ever had the top-level field.
	Holds(field string) bool
	// Fields lists the top-level names.
	Fields() []string
	// Definition is the zero value for a plain collection.
	Definition() Definition
	// Documents returns the number of live rows.
	Documents() int64
	// Tables returns the stored rows, for their statistics.
	Tables() []*segment.Table
}

// Keyed is a [Collection] in which the planner may look for fields that tell documents apart.
type Keyed interface {
	// Dead returns the rows of each of Tables that are not live. It returns nil unless the collection is a stored one, whose
	// live rows all have different ids.
	Dead() []*dead.Set
}

// Definition is what has been declared of a collection or view.
type Definition struct {
	// Columns are the only names that a table has, in order. For a view they rename its first outputs.
	Columns []Column
	// View is a query that stands for the collection, which is then never scanned.
	View *Stored
	// Policy is a condition on the collection's fields. The query sees only the rows for which it is true, and nothing
	// that can fail is evaluated for any other. A row for which the policy itself fails is hidden.
	Policy *Stored
}

// Column is a declared column. Its Kind is [value.Undefined] if it may hold anything.
type Column struct {
	Name string
	Kind value.Kind
}

// Stored is SQL that is kept in the catalog. It has no parameters.
type Stored struct {
	SQL       string
	Workspace string  // Of the names that it gives without one.
	Catalog   Catalog // Finds those names, with the rights of its maker. Nil for the catalog that found its owner.
}

// origin says which catalog finds one of a plan's collections.
type origin struct {
	owner  int  // 1 + the index of the collection whose stored SQL names it; zero for the request's text.
	policy bool // That SQL is its policy, not its view.
}

// Direct reports whether the request's own text names Collections[i], rather than a view or policy.
func (p *Plan) Direct(i int) bool { return p.origins[i].owner == 0 }

// Open appends to dst, which must be empty, each of the plan's Collections as found by the catalog that found it when
// the plan was made. Views are among them. One name appears more than once if several catalogs were asked for it.
func (p *Plan) Open(dst []Collection, cat Catalog) ([]Collection, error) {
	for i, name := range p.Collections {
		through := p.catalog(p.origins[i], dst, cat)
		if through == nil {
			return nil, errRedefined
		}
		c, err := through.Collection(name)
		if err != nil {
			return nil, err
		}
		dst = append(dst, c)
	}
	return dst, nil
}

// catalog returns nil if the stored SQL is gone.
func (p *Plan) catalog(o origin, opened []Collection, cat Catalog) Catalog {
	if o.owner == 0 {
		return cat
	}
	definition := opened[o.owner-1].Definition()
	stored := definition.View
	if o.policy {
		stored = definition.Policy
	}
	switch {
	case stored == nil:
		return nil
	case stored.Catalog != nil:
		return stored.Catalog
	}
	return p.catalog(p.origins[o.owner-1], opened, cat)
}
