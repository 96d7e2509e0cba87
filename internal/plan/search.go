package plan

import (
	"math"
	"math/bits"
	"slices"
)

// maxExhaustive is the most leaves for which every order is weighed.
const maxExhaustive = 11

// maxRows bounds estimates, so that their products stay finite.
const maxRows = 1e30

// Costs, where probing a small hash table with one row is 1.
const (
	buildCost   = 4
	missCost    = 2 // More for each probe of a table that is larger than cachedRows.
	cachedRows  = 1 << 16
	testCost    = 0.2 // Dropping a row in its scan by the keys of a build side.
	lookupCost  = 10  // Finding a row in an index by them.
	pairingCost = 0.5 // Trying one pair of rows where there is no key.
)

// tree is one way to join some leaves of a region.
type tree struct {
	set         leafSet
	left, right *tree
	buildLeft   bool
	hint        JoinStrategy
	rows        float64

	// The rows of one leaf, the driver, stream through all the joins on its way up. That costs flow, which shrinks if a
	// join above narrows the driver's scan; the hash tables cost fixed.
	driver      leafSet
	fixed, flow float64
}

func (t *tree) cost() float64 { return t.fixed + t.flow }

// search returns the cheapest tree of a small region, and a cheap one of a large one.
func (r *region) search() *tree {
	trees := make([]*tree, len(r.leaves))
	for i, l := range r.leaves {
		trees[i] = &tree{set: 1 << i, driver: 1 << i, rows: l.rows, flow: l.work}
	}
	if len(trees) <= maxExhaustive {
		trees = r.exhaust(trees)
	}
	for len(trees) > 1 {
		trees = r.joinBest(trees)
	}
	return trees[0]
}

// exhaust returns the cheapest trees for the largest sets of leaves that conditions connect.
func (r *region) exhaust(leaves []*tree) (trees []*tree) {
	best := make([]*tree, 1<<len(leaves))
	for _, t := range leaves {
		best[t.set] = t
	}
	all := leafSet(len(best) - 1)
	r.spend(len(best))
	for set := leafSet(3); set <= all; set++ {
		for part := (set - 1) & set; part != 0; part = (part - 1) & set {
			if left, right := best[part], best[set&^part]; left != nil && right != nil && r.connected(left, right) {
				if t, ok := r.pair(left, right); ok && (best[set] == nil || t.cost() < best[set].cost()) {
					best[set] = new(t)
				}
			}
		}
	}
	for all != 0 {
		var largest *tree
		for set := all; set != 0; set = (set - 1) & all {
			if best[set] != nil && (largest == nil || bits.OnesCount64(uint64(set)) > bits.OnesCount64(uint64(largest.set))) {
				largest = best[set]
			}
		}
		trees, all = append(trees, largest), all&^largest.set
	}
	return trees
}

// joinBest joins the two trees that grow least by it, or failing any condition between two, that give fewest rows.
func (r *region) joinBest(trees []*tree) []*tree {
	r.spend(len(trees) * len(trees) / 8)
	for _, cross := range []bool{false, true} {
		var best *tree
		least := 0.0
		for _, left := range trees {
			for _, right := range trees {
				if left == right || !cross && !r.connected(left, right) {
					continue
				}
				t, ok := r.pair(left, right)
				score := t.rows - max(left.rows, right.rows) + (t.cost()-left.cost()-right.cost())/buildCost
				if cross {
					score = t.rows
				}
				if ok && (best == nil || score < least) {
					best, least = new(t), score
				}
			}
		}
		if best != nil {
			return append(slices.DeleteFunc(trees, func(t *tree) bool { return best.set.has(t.set) }), best)
		}
	}
	panic("plan: the leaves of a region cannot be joined")
}

func (r *region) connected(left, right *tree) bool {
	if r.dependent(right) != nil {
		return true
	}
	for set := right.set; set != 0; set &= set - 1 {
		if r.leaves[set.first()].near&left.set != 0 {
			return true
		}
	}
	return slices.ContainsFunc(r.conds, func(e edge) bool { return e.joins(left.set, right.set) })
}

func (e edge) joins(x, y leafSet) bool {
	return (x | y).has(e.reads) && e.reads&x != 0 && e.reads&y != 0
}

// pair joins two trees, if they can be. An inner join builds on the right; another kind builds on the cheaper side.
func (r *region) pair(left, right *tree) (t tree, ok bool) {
	join := r.dependent(right)
	if r.dependent(left) != nil || join != nil && !left.set.has(r.leaves[right.set.first()].needs) {
		return t, false
	}
	t = tree{set: left.set | right.set, left: left, right: right}
	later := right // Of the two, it has the hint for joining what came before it.
	if left.set > right.set && join == nil {
		later = left
	}
	if later.left == nil {
		t.hint = r.leaves[later.set.first()].hint
	}
	t.rows = r.rowsOf(t.set)
	r.price(&t, join)
	if join == nil {
		return t, t.hint != Lookup || later == left
	}
	if _, can := buildingLeft[join.kind]; can {
		other := t
		other.buildLeft = true
		if r.price(&other, join); other.cost() < t.cost() || t.hint == Lookup {
			return other, true
		}
	}
	return t, true
}

func (r *region) price(t *tree, join *joinOp) {
	probe, build := t.left, t.right
	if t.buildLeft {
		probe, build = build, probe
	}
	keyed, kept := false, 1.0 // The share of the driver's rows that the build side's keys leave.
	key := func(probed, built *member) {
		if keyed = true; probed.leaf == probe.driver && narrowed(probed.value) != nil {
			kept = min(kept, min(built.distinct, build.rows)/probed.distinct)
		}
	}
	if join == nil {
		for i := range r.classes {
			if c := &r.classes[i]; c.leaves&probe.set != 0 && c.leaves&build.set != 0 {
				probed, fewest := c.in(probe.driver), slices.IndexFunc(c.members, func(m member) bool { return build.set.has(m.leaf) })
				if probed == nil {
					probed = c.in(probe.set)
				}
				key(probed, &c.members[fewest])
			}
		}
		for _, e := range r.conds {
			if e.sides[0].value != nil && e.joins(probe.set, build.set) {
				for i := range e.sides {
					if probe.set.has(e.sides[i].leaf) && build.set.has(e.sides[1-i].leaf) {
						key(&e.sides[i], &e.sides[1-i])
					}
				}
			}
		}
	} else {
		for _, k := range r.leaves[t.right.set.first()].keys {
			if t.buildLeft {
				key(&k[1], &k[0])
			} else if keyed = true; join.kind == ProbeSemi {
				key(&k[0], &k[1])
			}
		}
		keyed = keyed || join.kind == MarkIn
	}
	each := 1.0
	if !keyed {
		each += build.rows * pairingCost
	} else if build.rows > cachedRows {
		each += missCost
	}
	t.driver, t.fixed = probe.driver, probe.fixed+build.cost()+build.rows*buildCost
	if t.flow = (probe.flow+probe.rows*each)*kept + t.rows; kept < 1 {
		t.flow += r.leaves[probe.driver.first()].rows * min(testCost, kept*lookupCost)
	}
}

// rowsOf estimates the rows of some leaves once joined, in whatever order.
func (r *region) rowsOf(set leafSet) float64 {
	if rows, ok := r.rows[set]; ok {
		return rows
	}
	logRows := 0.0 // Of many leaves, the product alone would overflow.
	for rest := set; rest != 0; rest &= rest - 1 {
		i, factor := rest.first(), 1.0
		for _, p := range r.pairs[i] {
			if set.has(p.with) {
				factor = max(factor, p.factor)
			}
		}
		if l := &r.leaves[i]; l.join != nil {
			logRows += math.Log(l.gives)
		} else {
			logRows += math.Log(l.rows * factor)
		}
	}
	for _, c := range r.classes {
		if (c.leaves & set).single() {
			continue
		}
		first := true
		for _, m := range c.members {
			if set.has(m.leaf) {
				if !first {
					logRows -= math.Log(m.distinct)
				}
				first = false
			}
		}
	}
	for _, e := range r.conds {
		if set.has(e.reads) {
			logRows += math.Log(e.share)
		}
	}
	r.rows[set] = min(max(math.Exp(logRows), 1), maxRows)
	return r.rows[set]
}
