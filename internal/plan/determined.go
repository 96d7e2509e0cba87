package plan

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// minDetermined is the fewest rows whose grouping is worth a further join to shorten.
const minDetermined = 4 * smallCount

// fetchLate takes out of each aggregate under op the keys that another determines: the other fields of a document whose
// unique field is a key. They are joined back afterwards, and after a limit if they do not bear on it. So they are not
// carried through joins, hashed or compared, and perhaps read for only a few groups.
func (e *estimator) fetchLate(op *operator, seen map[operator]bool) {
	if seen[*op] {
		return
	}
	e.spend(1)
	seen[*op] = true
	path := []*operator{op} // Down to an aggregate, through operators that only drop rows or add columns.
	for passesRows(*path[len(path)-1]) {
		path = append(path, inputsOf(*path[len(path)-1])[0])
	}
	last := *path[len(path)-1]
	if read, ok := last.(*readOp); ok {
		e.fetchLate(new(operator(read.shared)), seen)
	}
	for _, input := range inputsOf(last) {
		e.fetchLate(input, seen)
	}
	groups, ok := last.(*aggregateOp)
	if !ok || groups.sets != nil || groups.erased != nil {
		return
	}
	for _, kind := range []value.Kind{value.Int, value.String} { // Ints are the cheaper to keep.
		for _, key := range slices.Clone(groups.keys) {
			if fields := e.determined(groups, key, kind); fields != nil {
				path = e.joinBack(path, key, fields)
			}
		}
	}
}

func passesRows(op operator) bool {
	switch op.(type) {
	case *sortOp, *filterOp, *computeOp:
		return true
	}
	return false
}

func isField(s *scalar) bool { return s.stored() && s.column.level == 0 && s.column.parent != nil }

// determined returns the keys that one key of some kind determines, if it pays to find that out and to fetch them late.
func (e *estimator) determined(groups *aggregateOp, key computed, kind value.Kind) (fields []computed) {
	if key.column.owner != groups || !isField(key.value) {
		return nil
	}
	scan := key.value.column.scan()
	for _, other := range groups.keys {
		if other.column != key.column && isField(other.value) && other.value.column.owner == scan {
			fields = append(fields, other)
		}
	}
	rows, documents := e.known[groups.input].rows, float64(e.sources[scan.source].Documents())
	if fields == nil || groups.input == scan || rows < minDetermined || rows*float64(len(fields)) < documents {
		return nil
	}
	at := storedPath{scan.source, key.value.column.path()}
	holds := func(t *segment.Table) bool { return t.Kinds(at.path, nil)&kind.Set() != 0 }
	if !slices.ContainsFunc(e.sources[scan.source].Tables(), holds) || e.distinct(key.value.column) < 0.8*documents || !e.unique(at) {
		return nil
	}
	return fields
}

// joinBack moves some keys of the aggregate at the end of a path to a join with a new scan, and returns the part of the
// path that is still directly above the aggregate.
func (e *estimator) joinBack(path []*operator, key computed, fields []computed) []*operator {
	at := len(path) - 1
	groups := (*path[at]).(*aggregateOp)
	scan, late := &scanOp{source: key.value.column.scan().source}, new(computeOp)
	document := e.ref(e.newColumn(scan, "*"), 0)
	again := func(field *scalar) *scalar {
		s := document
		for _, step := range field.column.path() {
			s = e.step(s, step)
		}
		s.column.kind = field.column.kind
		return s
	}
	for _, field := range fields { // As a key, undefined is null.
		late.computed = append(late.computed, computed{field.column, e.node(expr.Coalesce, again(field.value), e.null())})
		field.column.owner = late
	}
	groups.keys = slices.DeleteFunc(groups.keys, func(key computed) bool { return key.column.owner == late })

	var order []sortKey
	for ; at > 0; at-- {
		above := *path[at-1]
		sort, sorts := above.(*sortOp)
		if slices.ContainsFunc(scalarsOf(above), func(s **scalar) bool { return e.reads(*s, late) || (*s).has(volatile) }) ||
			sorts && (sort.limit == nil || order != nil) {
			break
		}
		if sorts && sort.keys != nil {
			order = slices.Clone(sort.keys)
		}
	}
	// A null key is of the rows that an outer join made up, whose fields are all null.
	join := &joinOp{kind: ProbeOuter, left: *path[at], right: scan, buildLeft: true}
	join.conds = []*scalar{e.apply("=", e.ref(key.column, 0), again(key.value))}
	rows := e.known[join.left].rows
	join.rows = [3]float64{rows, float64(e.sources[scan.source].Documents()), rows}
	if late.input, *path[at] = join, late; order != nil {
		*path[at] = &sortOp{input: late, keys: order}
	}
	return append([]*operator{&join.left}, path[at+1:]...)
}
