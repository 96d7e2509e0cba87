package exec

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

// An index that leads to some arrays has listed the very elements that may pass. Their neighbours need not be read.

// listedLevel returns the level of whose elements only those can pass that the selection has listed, or zero.
func (s *scan) listedLevel(selection *segment.Selection) int {
	if selection == nil || selection.Elements == nil {
		return 0
	}
	i := selection.Elements.Predicate
	if i < 0 || i >= len(s.node.Filters) {
		return 0
	}
	e := s.node.Filters[i].Expr
	if level := s.depthOf(e); s.readsOnly(e, level) {
		return level
	}
	return 0
}

func (s *scan) readsOnly(e *expr.Node, level int) bool {
	if e.Op == expr.Column {
		return s.node.Columns[e.Index].Level == level
	}
	for _, arg := range e.Args {
		if !s.readsOnly(arg, level) {
			return false
		}
	}
	return true
}

// listedElements is the memory for narrowing a stage's batch.
type listedElements struct {
	rows     []uint32
	narrowed vector.Batch
}

// narrowToListed is [sieve.apply] for the stage's batch and the elements that were listed, if any were.
func (st *stage) narrowToListed() (*vector.Batch, []uint32) {
	selection, l := st.task.selection, &st.listed
	if st.depth == 0 || st.scan.listedLevel(selection) != st.depth {
		return &st.batch, nil
	}
	l.rows = selection.Elements.Among(st.level, l.rows[:0])
	switch len(l.rows) {
	case 0:
		return nil, nil
	case st.batch.N:
		return &st.batch, nil
	}
	l.narrowed.Select(&st.batch, l.rows)
	return &l.narrowed, l.rows
}
