// Package answer compares the rows that two engines returned.
package answer

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"
)

// Row is one row's values in select order. A value is nil, a bool, an int64, a float64, a string,
// a time.Time, or a []any or map[string]any of those.
type Row []any

// Floats may differ by the relative tolerance, or by the residue that a sum which cancels leaves.
// Two integers must be equal.
const (
	tolerance = 1e-9
	residue   = 1e-10
)

// InOrder reports the first difference between two lists of rows.
func InOrder(a, b []Row) error {
	if len(a) != len(b) {
		return fmt.Errorf("%d rows against %d", len(a), len(b))
	}
	for i := range a {
		if !a[i].equal(b[i]) {
			return fmt.Errorf("row %d differs: %v against %v", i+1, a[i], b[i])
		}
	}
	return nil
}

// AnyOrder reports a difference between two multisets of rows.
func AnyOrder(a, b []Row) error {
	return Ranking{sorted(b)}.Check(sorted(a), len(b))
}

// sorted puts rows that are equal at nearly the same places, so that matching them is quick.
func sorted(rows []Row) []Row {
	byKey := map[string][]Row{}
	var key []byte
	for _, row := range rows {
		key = key[:0]
		for _, v := range row {
			if n, ok := v.(int64); ok {
				v = float64(n)
			} else if t, ok := instant(v); ok {
				v = t.Unix()
			} else if v == 0.0 {
				v = 0.0 // Without its sign.
			}
			key = fmt.Appendf(key, "%.7v ", v)
		}
		byKey[string(key)] = append(byKey[string(key)], row)
	}
	out := make([]Row, 0, len(rows))
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		out = append(out, byKey[key]...)
	}
	return out
}

// Ranking is a full answer as groups of rows that tie under ORDER BY.
type Ranking [][]Row

// Rank finds the ties, given an answer with its ties broken one way, and the opposite way. A group
// ends wherever the two have listed the same rows.
func Rank(up, down []Row) (Ranking, error) {
	if len(up) != len(down) {
		return nil, fmt.Errorf("%d rows against %d", len(up), len(down))
	}
	var groups Ranking
	for start := 0; start < len(up); {
		// A group's first row in one order is its last in the other.
		size := slices.IndexFunc(down[start:], up[start].equal) + 1
		if size == 0 {
			return nil, fmt.Errorf("row %v is in one order only", up[start])
		}
		for start+size < len(up) && down[start+size].equal(up[start]) {
			size++
		}
		groups = append(groups, up[start:start+size])
		start += size
	}
	return groups, nil
}

// Check reports why rows are not the first n of the ranking, under any way of breaking its ties.
func (r Ranking) Check(rows []Row, n int) error {
	if len(rows) != n {
		return fmt.Errorf("%d rows against %d", len(rows), n)
	}
	var unused []Row
	for i, row := range rows {
		if len(unused) == 0 && len(r) > 0 {
			unused, r = slices.Clone(r[0]), r[1:]
		}
		at := slices.IndexFunc(unused, row.equal)
		if at < 0 {
			return fmt.Errorf("row %d is %v, against %d tied such as %v", i+1, row, len(unused), unused[:min(1, len(unused))])
		}
		unused[at] = unused[0]
		unused = unused[1:]
	}
	return nil
}

func (r Row) equal(other Row) bool { return slices.EqualFunc(r, other, equal) }

func equal(a, b any) bool {
	switch x := a.(type) {
	case float64:
		return near(x, b)
	case []any:
		y, ok := b.([]any)
		return ok && Row(x).equal(y)
	case map[string]any:
		return reflect.DeepEqual(a, b)
	}
	if y, ok := b.(float64); ok {
		return near(y, a)
	}
	if a == b {
		return true
	}
	x, ok := instant(a)
	if !ok {
		return false
	}
	y, ok := instant(b)
	return ok && x.Equal(y)
}

func near(x float64, v any) bool {
	y, ok := v.(float64)
	if n, isInt := v.(int64); isInt {
		y, ok = float64(n), true
	}
	return ok && (x == y || math.Abs(x-y) <= residue+tolerance*min(math.Abs(x), math.Abs(y)))
}

// instant reads a time, or a string that spells one: engines print different numbers of digits,
// and JSON has no dates.
func instant(v any) (time.Time, bool) {
	if s, ok := v.(string); ok && len(s) >= len(time.DateOnly) && s[4] == '-' {
		for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04:05", time.DateTime} {
			if t, err := time.Parse(layout, s); err == nil {
				return t, true
			}
		}
	}
	t, ok := v.(time.Time)
	return t, ok
}
