package db

import (
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// Definition implements [plan.Collection].
func (p *pin) Definition() plan.Definition { return plan.Definition{} }

// Tables implements [plan.Collection].
func (p *pin) Tables() []*segment.Table {
	tables := make([]*segment.Table, len(p.Parts))
	for i := range p.Parts {
		tables[i] = p.Parts[i].Table
	}
	return tables
}
