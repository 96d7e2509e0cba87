package shard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// minAmended is the fewest rows for which copying column by column is quicker than rebuilding each document.
const minAmended = 16

// An amendment stands for a stored row with some top-level fields changed. The others are never rebuilt as values.
type amendment struct {
	fields []string    // In order.
	values value.Value // An object of those that are still there.
}

// excerpt returns just the fields of a stored document that a change reads or writes, or nil if it needs the whole.
func (r *resolver) excerpt(c *Change, op Op, old, in *holding) *amendment {
	if len(r.held) < minAmended || old.is != present || old.table == nil || !old.table.Sealed() || c.Moved {
		return nil
	}
	// These rows are not weighed, so they must be known to be light enough, singly and together.
	if weight, ok := old.table.MaxWeight(); !ok || weight > min(MaxDocument/2, r.limit/len(r.held)) {
		return nil
	}
	fields := []string{segment.TimeField}
	if op != Patch {
		for _, m := range in.document().Members() {
			fields = append(fields, m.Key)
		}
	} else if fields = c.Patch.AppendFields(fields); fields == nil {
		return nil
	}
	if old.amended != nil {
		fields = append(fields, old.amended.fields...)
	}
	slices.Sort(fields)
	fields = slices.Compact(fields)
	members := make([]value.Member, 0, len(fields))
	for _, key := range fields {
		if v := old.field(key); v.Kind() != value.Undefined {
			members = append(members, value.Member{Key: key, Value: v})
		}
	}
	return &amendment{fields, value.NewSortedObject(members)}
}

// amendedRow is an amended holding, with the number of its change.
type amendedRow struct {
	*holding
	change int
}

// amendedTables returns tables of the rows, which it puts in the same order.
func amendedTables(rows []amendedRow) (tables []*segment.Table) {
	places := map[*segment.Table]int{}
	for _, r := range rows {
		places[r.table] = cmp.Or(places[r.table], len(places)+1)
	}
	slices.SortFunc(rows, func(a, b amendedRow) int {
		return cmp.Or(slices.Compare(a.amended.fields, b.amended.fields), places[a.table]-places[b.table], cmp.Compare(a.row, b.row))
	})
	var whole *segment.Builder // The rows since the last table.
	flush := func() {
		if whole != nil {
			tables, whole = append(tables, whole.View()), nil
		}
	}
	for len(rows) > 0 {
		alike := leading(rows, func(r amendedRow) bool { return slices.Equal(r.amended.fields, rows[0].amended.fields) })
		rows = rows[len(alike):]
		if t := copyAmended(alike); t != nil {
			flush()
			tables = append(tables, t)
			continue
		}
		if whole == nil {
			whole = segment.NewBuilder()
		}
		for _, r := range alike {
			whole.Add(r.document())
		}
	}
	flush()
	return tables
}

// copyAmended returns a table of rows that amend the same fields, or nil if they are better rebuilt one by one.
func copyAmended(rows []amendedRow) *segment.Table {
	if len(rows) < minAmended {
		return nil
	}
	fields := rows[0].amended.fields
	others := func(key string) []string {
		if _, amended := slices.BinarySearchFunc(fields, key, strings.Compare); amended {
			return nil
		}
		return []string{key}
	}
	kept, changed := segment.NewBuilder(), segment.NewBuilder()
	kept.Expect(len(rows))
	var picked []uint32
	for len(rows) > 0 {
		run := leading(rows, func(r amendedRow) bool { return r.table == rows[0].table })
		rows, picked = rows[len(run):], picked[:0]
		for _, r := range run {
			picked = append(picked, r.row)
			changed.Add(r.amended.values)
		}
		source := run[0].table.Project(others, nil)
		if source == nil {
			return nil
		}
		kept.Append(source, picked)
	}
	return kept.View().Project(others, changed.View())
}

// leading returns the first items, up to one that does not belong.
func leading[T any](items []T, belongs func(T) bool) []T {
	n := 0
	for n < len(items) && belongs(items[n]) {
		n++
	}
	return items[:n]
}
