package shard

import "github.com/basalt-db/basalt/internal/store/segment"

// Transient returns a snapshot of rows that belong to no shard, so that queries can read them like any others.
func Transient(rows *segment.Table) *Snapshot {
	s := &Snapshot{}
	if rows.Rows() > 0 {
		s.Parts = []Part{{Table: rows}}
		s.fields = s.fields.missing([]*segment.Table{rows})
	}
	s.refs.Store(1)
	return s
}
