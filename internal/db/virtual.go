package db

import (
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// SystemWorkspace holds the virtual collections that describe the database itself.
const SystemWorkspace = "_system"

// virtual is a collection whose documents are made for each query that reads it.
type virtual struct {
	// columns, if there are any, are what * gives, in order, and are known even when there are no documents.
	columns []virtualColumn
	// documents calls add with each object that r.session may see. add copies it.
	documents func(r *run, add func(doc value.Value)) error
}

// virtualColumn is a declared column. A kind of undefined allows any value.
type virtualColumn struct {
	name string
	kind value.Kind
}

var virtuals = map[Name]*virtual{}

// defineVirtual adds a virtual collection. Call it from init.
func defineVirtual(name Name, v virtual) { virtuals[name] = &v }

func (v *virtual) relation(r *run, name Name) (relation, error) {
	rows := segment.NewBuilder()
	if err := v.documents(r, rows.Add); err != nil {
		return relation{}, err
	}
	var columns []plan.Column
	for _, c := range v.columns {
		columns = append(columns, plan.Column{Name: c.name, Kind: c.kind})
	}
	return transient(name, columns, rows), nil
}
