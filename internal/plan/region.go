package plan

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
)

// maxLeaves is the most inputs that are ordered together. Any more are ordered among themselves first.
const maxLeaves = 64

// leafSet has a bit for each of some leaves of a region.
type leafSet uint64

func (s leafSet) has(some leafSet) bool { return s&some == some }
func (s leafSet) single() bool          { return s&(s-1) == 0 }
func (s leafSet) first() int            { return bits.TrailingZeros64(uint64(s)) }

// region is joins whose order is free. Besides inner joins it holds those that act on each left row alone: left, semi,
// anti and the like. The right side of one of those may be joined to any rows that have what its conditions read.
type region struct {
	*estimator
	leaves  []leaf
	owners  map[operator]leafSet
	conds   []edge
	classes []class
	last    []*scalar // Conditions that stay above all the joins.
	pairs   [][]pairing
	rows    map[leafSet]float64
}

type leaf struct {
	op operator
	estimate
	hint  JoinStrategy
	near  leafSet // Those that it is equated with.
	join  *joinOp // Set unless it is joined by an inner join.
	needs leafSet // Then what must have been joined before.
	keys  [][2]member
	gives float64 // And the rows that it gives for each that it is joined to.
}

// edge is a condition on several leaves.
type edge struct {
	cond  *scalar
	reads leafSet
	share float64
	sides [2]member // Of an equality.
}

// class is expressions that are all equal, at most one for each leaf.
type class struct {
	members []member // Those with fewest values first.
	leaves  leafSet
}

type member struct {
	value    *scalar
	leaf     leafSet
	distinct float64
}

// pairing corrects the estimate for a leaf that is joined to an earlier one on several keys, which seldom vary apart.
type pairing struct {
	with   leafSet
	factor float64
}

func startsRegion(op operator) bool {
	switch op := op.(type) {
	case *filterOp:
		return startsRegion(op.input) && !slices.ContainsFunc(op.conds, func(s *scalar) bool { return s.has(volatile) })
	case *joinOp:
		return op.kind != FullOuter
	}
	return false
}

func (e *estimator) orderRegion(op *operator) estimate {
	r := &region{estimator: e, owners: map[operator]leafSet{}, rows: map[leafSet]float64{}}
	var conds []*scalar
	room := maxLeaves - 1
	r.collect(*op, &conds, &room)
	for _, cond := range conds {
		r.place(cond)
	}
	r.spreadConstants()
	for i := range r.leaves {
		r.leaves[i].estimate = e.optimize(&r.leaves[i].op)
	}
	r.measure()
	best := r.search()
	if *op = r.build(best); r.last != nil {
		*op = &filterOp{*op, r.last}
	}
	return estimate{best.rows, best.fixed + best.flow}
}

// collect takes joins apart into leaves and conditions. It returns the leaves of op.
func (r *region) collect(op operator, conds *[]*scalar, room *int) leafSet {
	if *room == 0 || !startsRegion(op) {
		return r.addLeaf(op)
	}
	if filter, ok := op.(*filterOp); ok {
		set := r.collect(filter.input, conds, room)
		*conds = append(*conds, filter.conds...)
		return set
	}
	*room--
	join := op.(*joinOp)
	left := r.collect(join.left, conds, room)
	var right leafSet
	if join.kind == Inner {
		right = r.collect(join.right, conds, room)
		*conds = append(*conds, join.conds...)
	} else {
		right = r.addLeaf(join.right)
		l := &r.leaves[right.first()]
		l.join, r.owners[join] = join, right
		for _, s := range scalarsOf(join) {
			if l.needs |= r.reads(*s) &^ right; (*s).has(volatile) {
				l.needs |= left
			}
		}
		if join.kind == Single { // It fails for two matches, so it must meet no row that would have been dropped.
			l.needs |= left
		}
	}
	if right.single() {
		r.leaves[right.first()].hint = cmp.Or(r.leaves[right.first()].hint, join.hint)
	}
	return left | right
}

func (r *region) addLeaf(op operator) leafSet {
	set := leafSet(1) << len(r.leaves)
	r.leaves = append(r.leaves, leaf{op: op})
	var own func(op operator)
	own = func(op operator) {
		r.spend(1)
		r.owners[op] = set
		for _, input := range inputsOf(op) {
			own(*input)
		}
	}
	own(op)
	return set
}

func (r *region) reads(s *scalar) (set leafSet) {
	r.eachColumn(s, func(c *column) { set |= r.owners[c.owner] })
	return set
}

// inner reports whether a set is one leaf that is joined by an inner join.
func (r *region) inner(set leafSet) bool {
	return set != 0 && set.single() && r.leaves[set.first()].join == nil
}

func (r *region) restrict(set leafSet, cond *scalar) {
	l := &r.leaves[set.first()]
	l.op = r.filtered(l.op, cond)
}

// place decides where a condition is applied.
func (r *region) place(cond *scalar) {
	reads := r.reads(cond)
	operands, same := equated(cond)
	switch {
	case cond.guarded() != nil:
	case reads == 0 || cond.has(volatile) || reads.single() && cond.has(fallible):
		r.last = append(r.last, cond)
	case r.inner(reads):
		r.restrict(reads, cond)
	case operands != nil && !same && r.transitive(operands[0]) && r.transitive(operands[1]):
		r.equate(operands[0], operands[1])
	case cond.op == expr.Or && r.imply(cond, reads):
		r.conds = append(r.conds, edge{cond: cond, reads: reads, share: 0.5})
	default:
		r.conds = append(r.conds, edge{cond: cond, reads: reads, share: share(cond)})
	}
}

// transitive reports whether s may join a class.
func (r *region) transitive(s *scalar) bool {
	return s.op == expr.Column && r.inner(r.owners[s.column.owner]) && r.timeless(s)
}

// equate puts two columns in one class. Two of one leaf are compared there.
func (r *region) equate(x, y *scalar) {
	var merged class
	add := func(s *scalar) {
		set := r.owners[s.column.owner]
		if i := slices.IndexFunc(merged.members, func(m member) bool { return m.leaf == set }); i < 0 {
			merged.members, merged.leaves = append(merged.members, member{value: s, leaf: set}), merged.leaves|set
		} else if other := merged.members[i].value; other.column != s.column {
			r.restrict(set, r.apply("=", other, s))
		}
	}
	r.spend(len(r.classes))
	r.classes = slices.DeleteFunc(r.classes, func(c class) bool {
		if !slices.ContainsFunc(c.members, func(m member) bool { return m.value.column == x.column || m.value.column == y.column }) {
			return false
		}
		for _, m := range c.members {
			add(m.value)
		}
		return true
	})
	add(x)
	add(y)
	r.classes = append(r.classes, merged)
}

// imply gives each leaf what every branch of an OR asks of it, and reports whether there was any such thing.
func (r *region) imply(or *scalar, reads leafSet) (some bool) {
	branches := operands(nil, or, expr.Or)
	for ; reads != 0; reads &= reads - 1 {
		set := reads & -reads
		var implied []*scalar
		for _, branch := range branches {
			own := slices.DeleteFunc(operands(nil, branch, expr.And), func(s *scalar) bool { return s.has(fallible) || r.reads(s) != set })
			if len(own) == 0 {
				break
			}
			implied = append(implied, r.chain(expr.And, own))
		}
		if len(implied) == len(branches) && r.inner(set) {
			r.restrict(set, r.chain(expr.Or, implied))
			some = true
		}
	}
	return some
}

// spreadConstants gives all of a class the first list of constants that one of its scans is held to.
func (r *region) spreadConstants() {
	lists := func(s *scalar, c *column) bool {
		return (s.op == expr.In || s.calls("=")) && s.args[0].column == c &&
			!slices.ContainsFunc(s.args[1:], func(arg *scalar) bool { return !arg.constant() })
	}
	for _, c := range r.classes {
		for _, from := range c.members {
			scan := from.value.column.scan()
			if scan == nil || r.leaves[from.leaf.first()].op != scan {
				continue
			}
			r.spend(len(scan.conds) / 8)
			i := slices.IndexFunc(scan.conds, func(s *scalar) bool { return lists(s, from.value.column) })
			if i < 0 {
				continue
			}
			for _, to := range c.members {
				if to != from {
					r.restrict(to.leaf, r.replace(scan.conds[i], map[*column]*scalar{from.value.column: to.value}))
				}
			}
			break
		}
	}
}

func (r *region) member(s *scalar) member {
	m := member{s, r.reads(s), r.combinations(s)}
	if m.leaf.single() {
		m.distinct = min(m.distinct, r.leaves[m.leaf.first()].rows)
	}
	return m
}

// measure works out what each condition keeps.
func (r *region) measure() {
	products := map[[2]int][]float64{}
	for _, c := range r.classes {
		for i, m := range c.members {
			c.members[i] = r.member(m.value)
			r.leaves[m.leaf.first()].near |= c.leaves
		}
		slices.SortStableFunc(c.members, func(x, y member) int { return cmp.Compare(x.distinct, y.distinct) })
		r.spend(len(c.members) * len(c.members) / 8)
		for i, x := range c.members {
			for _, y := range c.members[:i] {
				pair := [2]int{min(x.leaf, y.leaf).first(), max(x.leaf, y.leaf).first()}
				products[pair] = append(products[pair], x.distinct)
			}
		}
	}
	r.pairs = make([][]pairing, len(r.leaves))
	for pair, distincts := range products {
		if len(distincts) > 1 {
			factor := product(distincts) / max(slices.Max(distincts), min(r.unfiltered(pair[0]), r.unfiltered(pair[1])))
			r.pairs[pair[1]] = append(r.pairs[pair[1]], pairing{1 << pair[0], factor})
		}
	}
	for i, e := range r.conds {
		if operands, _ := equated(e.cond); operands != nil && !operands[0].constant() && !operands[1].constant() {
			x, y := r.member(operands[0]), r.member(operands[1])
			r.conds[i].sides, r.conds[i].share = [2]member{x, y}, 1/max(x.distinct, y.distinct)
		}
	}
	for i := range r.leaves {
		if r.leaves[i].join != nil {
			r.measureJoin(&r.leaves[i])
		}
	}
}

func product(factors []float64) float64 {
	p := 1.0
	for _, f := range factors {
		p = min(p*f, maxRows)
	}
	return p
}

func (r *region) unfiltered(i int) float64 {
	if scan, ok := r.leaves[i].op.(*scanOp); ok {
		return float64(r.sources[scan.source].Documents())
	}
	return r.leaves[i].rows
}

func (r *region) measureJoin(l *leaf) {
	var ours, theirs []float64
	rest := 1.0
	for _, cond := range l.join.conds {
		if right, left, _ := r.key(cond, madeBy(l.op)); right != nil {
			key := [2]member{r.member(left), r.member(right)}
			l.keys, theirs, ours = append(l.keys, key), append(theirs, key[0].distinct), append(ours, key[1].distinct)
		} else {
			rest *= share(cond)
		}
	}
	left, right := product(theirs), min(product(ours), l.rows)
	if l.needs.single() && l.needs != 0 {
		left = min(left, r.leaves[l.needs.first()].rows)
	}
	matched := min(right/left, 1) * rest
	switch l.gives = 1; l.join.kind {
	case ProbeSemi:
		l.gives = matched
	case ProbeAnti:
		l.gives = max(1-matched, 0.2)
	case ProbeOuter:
		l.gives = max(l.rows*rest/max(left, right), 1)
	}
}

// build makes the operators of a tree.
func (r *region) build(t *tree) operator {
	if t.left == nil {
		return r.leaves[t.set.first()].op
	}
	var conds []*scalar
	for _, c := range r.classes {
		if x, y := c.in(t.left.set), c.in(t.right.set); x != nil && y != nil {
			conds = append(conds, r.apply("=", cmp.Or(c.in(t.left.driver), x).value, y.value))
		}
	}
	for _, e := range r.conds {
		if t.set.has(e.reads) && (!t.left.set.has(e.reads) || t.left.left == nil) && (!t.right.set.has(e.reads) || t.right.left == nil) {
			conds = append(conds, e.cond)
		}
	}
	join := r.dependent(t.right)
	if join == nil {
		join = &joinOp{conds: conds}
		conds = nil
	}
	join.left, join.right, join.buildLeft, join.hint = r.build(t.left), r.build(t.right), t.buildLeft, t.hint
	join.rows = [3]float64{t.left.rows, t.right.rows, t.rows}
	if conds != nil {
		return &filterOp{join, conds}
	}
	return join
}

// dependent returns the join of a tree that is one leaf with a join of its own, or nil.
func (r *region) dependent(t *tree) *joinOp {
	if t.left != nil {
		return nil
	}
	return r.leaves[t.set.first()].join
}

// in returns a member in some leaves, or nil. It is the one with most values, whose scan has most to gain from
// being narrowed.
func (c *class) in(set leafSet) *member {
	for i := len(c.members) - 1; i >= 0 && c.leaves&set != 0; i-- {
		if set.has(c.members[i].leaf) {
			return &c.members[i]
		}
	}
	return nil
}
