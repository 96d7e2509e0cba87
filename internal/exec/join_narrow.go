package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// lookupCost is how many rows can be scanned in the time of looking one key up in one segment and fetching its rows.
	lookupCost = 1000
	// Among ints that are less than narrowInts apart, an index finds one by a count that it keeps for each.
	narrowInts       = 1 << 16
	narrowLookupCost = 300
	// A keySet's bitmap may have this many bits for each key, or else minBits.
	bitsPerKey = 64
	minBits    = 1 << 23
)

// keySet is the values that one key of a join has on the build side. A scan under the probe side may drop any row
// whose value is not among them.
type keySet struct {
	values   *vector.Vector // Seldom repeated, and perhaps null. Nil if runs is set, unless they may travel.
	kinds    kindSet
	strategy plan.JoinStrategy

	intSet     // For ints, once it is needed.
	runs   int // Of ints without a gap, if the bitmap is known not to wrap.
}

// narrowing applies a keySet to a path of a scan.
type narrowing struct {
	*keySet
	path   value.Path
	column int // Of the scan.
}

// narrowProbe hands the build side's keys to the scans under the probe side, and returns how to take them back.
func (j *join) narrowProbe() (undo func()) {
	var scans []*plan.Scan
	for k, key := range j.node.Keys {
		if key.Same || key.Probe.Op != expr.Column {
			continue
		}
		set := j.keySet(k)
		set.trace(j.node.Probe, key.Probe.Index, func(scan *plan.Scan, column int) {
			scans = append(scans, scan)
			j.narrow(scan, column, set)
		})
	}
	return func() {
		for _, scan := range scans {
			j.narrowings[scan] = j.narrowings[scan][:len(j.narrowings[scan])-1]
		}
	}
}

func (j *join) keySet(k int) *keySet {
	set := &keySet{kinds: j.kinds[k], strategy: j.node.Strategy}
	switch d := j.exact.dense; {
	case d == nil:
		set.values = j.exact.groups.Distinct(k)
	case d.keys[k].numbers != nil:
		set.values = d.keys[k].numbers.Distinct(0)
	case d.keys[k].ranking == nil:
		set.values = &vector.Vector{N: len(d.keys[k].ints), Kind: value.Int, Words: d.keys[k].ints}
	default:
		r := d.keys[k].ranking
		if set.intSet, set.runs = r.intSet, r.runs; j.fleet != nil {
			set.values = r.list()
		}
	}
	return set
}

func (r *run) narrow(scan *plan.Scan, column int, set *keySet) {
	if r.narrowings == nil {
		r.narrowings = map[*plan.Scan][]narrowing{}
	}
	r.narrowings[scan] = append(r.narrowings[scan], narrowing{set, scan.Columns[column].Path, column})
}

// trace finds the scan columns that a column comes from, unchanged, through operators which then at worst turn the rows
// that are dropped into rows with null there.
func (s *keySet) trace(n plan.Node, column int, found func(*plan.Scan, int)) {
	through := func(input plan.Node, e *expr.Node) {
		if e.Op == expr.Column {
			s.trace(input, e.Index, found)
		}
	}
	switch n := n.(type) {
	case *plan.Scan:
		if c := n.Columns[column]; c.Level == 0 && !c.AsTime && len(c.Path) > 0 &&
			!slices.ContainsFunc(c.Path, func(s value.Step) bool { return s.Index == value.AnyElement }) {
			found(n, column)
		}
	case *plan.Filter:
		s.trace(n.Input, column, found)
	case *plan.Project:
		through(n.Input, n.Exprs[column])
	case *plan.Unnest:
		if column < n.Input.Width() {
			s.trace(n.Input, column, found)
		}
	case *plan.Aggregate:
		if column < len(n.Keys) {
			through(n.Input, n.Keys[column])
		}
	case *plan.Partial:
		s.trace(&n.Aggregate, column, found)
	case *plan.Combine:
		s.trace(&n.Aggregate, column, found)
	case *plan.Gather:
		s.trace(n.Input, column, found)
	case *plan.Exchange: // On a leaf it has no input.
		s.trace(n.Input, column, found)
	case *plan.Window:
		if slices.ContainsFunc(n.Partition, func(e *expr.Node) bool { return isColumn(e, column) }) {
			s.trace(n.Input, column, found)
		}
	case *plan.Union:
		for _, input := range n.Inputs {
			s.trace(input, column, found)
		}
	case *plan.Join:
		s.traceJoin(n, n.Columns[column], found)
	}
}

func isColumn(e *expr.Node, column int) bool { return e.Op == expr.Column && e.Index == column }

// traceJoin keeps to a side whose rows are not replaced by nulls, since an operator between the joins might let the
// null rows through in some other form. It crosses to the other side by a key, where equality is transitive.
func (s *keySet) traceJoin(n *plan.Join, column int, found func(*plan.Scan, int)) {
	rules, build := joinKinds[n.Kind], column-n.Probe.Width()
	switch {
	case build < 0 && !rules.buildAlone:
		s.trace(n.Probe, column, found)
	case build >= 0 && build < n.Build.Width() && !rules.probeAlone:
		s.trace(n.Build, build, found)
	default:
		return
	}
	for i, key := range n.Keys {
		switch {
		case s.kinds&^numberKinds != 0 || n.Kind == plan.MarkIn && i == len(n.Keys)-1:
		case build < 0 && isColumn(key.Probe, column) && key.Build.Op == expr.Column:
			s.trace(n.Build, key.Build.Index, found)
		case build >= 0 && isColumn(key.Build, build) && key.Probe.Op == expr.Column:
			s.trace(n.Probe, key.Probe.Index, found)
		}
	}
}

// predicate restates the set for the indexes of so many rows in so many parts, or returns nil if that would not help.
// It is exact if it lists the keys, or their runs.
func (s narrowing) predicate(rows, parts int) (p segment.Predicate, exact bool) {
	lookups, cost := s.runs, lookupCost
	if s.runs == 0 {
		lookups = s.values.N
	} else if s.hi-s.lo < narrowInts {
		cost = narrowLookupCost
	}
	if s.strategy == plan.Lookup || s.strategy != plan.Hash && lookups*parts <= max(rows/cost, 4*parts) {
		ranges := make([]segment.Range, 0, lookups)
		if s.runs > 0 {
			s.eachRun(func(lo, hi int64) { ranges = append(ranges, segment.Range{Lo: value.NewInt(lo), Hi: value.NewInt(hi)}) })
		}
		for i := 0; s.runs == 0 && i < lookups; i++ {
			if v := s.values.Value(i); !v.IsNull() {
				ranges = append(ranges, segment.Range{Lo: v, Hi: v})
			}
		}
		return segment.Predicate{{Path: s.path, Ranges: ranges}}, true
	}
	if s.kinds != setOf(value.Int) {
		return nil, false
	}
	if s.bitmap == nil {
		s.makeBitmap()
	}
	if s.strategy == plan.Hash {
		return nil, false
	}
	return segment.Predicate{{Path: s.path, Ranges: []segment.Range{{Lo: value.NewInt(s.lo), Hi: value.NewInt(s.hi)}}}}, false
}

// makeBitmap counts the zero that stands in a null's place as a key, which does no harm.
func (s *keySet) makeBitmap() {
	words := s.values.Words
	s.lo, s.hi = kernel.MinMaxInt64(words)
	s.fill(words, min(uint64(s.hi-s.lo), uint64(max(bitsPerKey*len(words), minBits))))
}
