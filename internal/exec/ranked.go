package exec

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// rankedScan is a scan of which only the first rows in the order of one path are wanted.
//
// It asks a part's index for the value that a few times that many rows reach, and adds that as one more filter. If too
// few rows pass, it goes on to the next, wider band of values. So the usual choice of access path decides between
// walking the order and starting from another filter.
type rankedScan struct {
	*plan.Scan
	path   value.Path
	asTime bool
	desc   bool
	wanted int

	// In place of a path there may be a function that an optional index can rank by.
	key  *expr.Node
	ties bool // Other keys follow.

	cutoff value.Value // Enough rows at least this good were sent. Guarded by the scan's lock.
}

const (
	// A band is made this many times as wide as it should need to be, and each next one this much wider again.
	bandMargin = 2
	bandGrowth = 8
	// Sorting this many rows costs less than narrowing them.
	fewRanked = 64
	// Fetching this many costs less than the round trips that each band takes.
	fewDistant = 256
)

// rank returns the input of a sort, narrowed to the first rows if it is a scan that can do that.
func rank(n *plan.Sort, wanted int) plan.Node {
	scan, ok := n.Input.(*plan.Scan)
	if !ok || wanted > segment.MaxRows/8 || scan.Access == segment.ByScan {
		return n.Input
	}
	key, asTime := n.Keys[0].Expr, false
	searched := key.Op == expr.Call && index.LookupSearch(key.Func.Name) != nil || key.Op == expr.Column && scan.Columns[key.Index].Call != nil
	if searched && !n.Keys[0].NullsFirst && scan.Unnests == nil {
		return &rankedScan{Scan: scan, key: key, ties: len(n.Keys) > 1, desc: n.Keys[0].Desc, wanted: wanted}
	}
	if key.Op == expr.Try {
		key = key.Args[0]
	}
	if key.Op == expr.Cast && key.Kind == value.Timestamp {
		key, asTime = key.Args[0], true
	}
	if key.Op != expr.Column || scan.Columns[key.Index].Level != 0 || scan.Columns[key.Index].Ordinal {
		return n.Input
	}
	return &rankedScan{Scan: scan, path: scan.Columns[key.Index].Path, asTime: asTime, desc: n.Keys[0].Desc, wanted: wanted}
}

func (k *rankedScan) terms() []plan.Term {
	if k == nil {
		return nil
	}
	return []plan.Term{{Path: k.path}}
}

// better reports whether a comes before b.
func (k *rankedScan) better(a, b value.Value) bool {
	order := value.Compare(a, b)
	return order != 0 && order > 0 == k.desc
}

// band returns the values from worst up to, but without, best. Either may be undefined.
func (k *rankedScan) band(worst, best value.Value) segment.Predicate {
	within := segment.Range{Lo: best, LoOpen: true, Hi: worst}
	if k.desc {
		within = segment.Range{Lo: worst, Hi: best, HiOpen: true}
	}
	return segment.Predicate{{Path: k.path, Cast: k.asTime, Ranges: []segment.Range{within}}}
}

// narrows reports whether the rows that pass a filter are too many to read them all.
func (k *rankedScan) narrows(t *segment.Table, filter segment.Filter) bool {
	return filter.Estimate() > fewRanked && (!t.Distant() || filter.Expected() > fewDistant)
}

// readRanked reads the best rows of a part, and returns false without reading any if it cannot narrow them.
func (w *worker) readRanked(t *task) (bool, error) {
	part, filter := t.part, t.filter
	s, k, rows := w.scan, w.scan.ranked, part.Table.Rows()
	if !k.narrows(part.Table, filter) {
		return false, nil
	}
	var selections []*segment.Selection
	var reached value.Value
	before := w.emitted
	for width, last := bandMargin*k.wanted*rows/filter.Estimate(), false; !last; width *= bandGrowth {
		worst, ok := part.Table.Ranked(k.path, k.asTime, k.desc, width)
		if !ok {
			return false, nil
		}
		last = width >= rows
		s.mu.Lock()
		if k.cutoff.Kind() == worst.Kind() && !k.better(worst, k.cutoff) {
			worst, last = k.cutoff, true
		}
		s.mu.Unlock()

		band := &task{part: part, mask: t.mask, masked: t.masked, answered: t.answered}
		band.choose(filter.With(k.band(worst, reached)), s.node.Access)
		selections, reached = append(selections, band.selection), worst
		if err := w.readTask(band); err != nil {
			return true, err
		}
		if w.emitted-before >= k.wanted {
			s.mu.Lock()
			if k.cutoff.IsNull() || k.better(worst, k.cutoff) {
				k.cutoff = worst
			}
			s.mu.Unlock()
			break
		}
	}
	s.record(t, selections...)
	return true, nil
}
