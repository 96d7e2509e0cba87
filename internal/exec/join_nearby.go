package exec

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/geography"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// nearby spares a join without keys most of its pairs, where its condition wants two shapes to be near each other or an
// address to lie in a range. The condition is still tested on the pairs that are left.
type nearby struct {
	// What each side gives, the probe's first: a shape or address, and on one side perhaps a distance. Those of the
	// build side read the columns of a pair, as the condition does.
	operands [2][]*expr.Node
	filing
	odd   []uint32 // Build rows that cannot be filed, and so are tried with every probe row.
	lease memory.Lease
}

// filing is an index of the build side. Its methods report false for a value that they cannot read.
type filing interface {
	add(row uint32, v value.Value, metres float64) bool
	// finish is called after each batch, to learn the bytes held, and last of all with done.
	finish(done bool) (bytes int)
	find(s *seeker, v value.Value, metres float64) bool
}

// minNearby is the fewest build rows that are worth an index.
const minNearby = 4

// nearbyOf returns nil unless the condition, or an operand of its AND, relates a value of each side in one of the ways
// that can be indexed.
func (j *join) nearbyOf(e *expr.Node) *nearby {
	if e.Op == expr.And {
		for _, arg := range e.Args {
			if n := j.nearbyOf(arg); n != nil {
				return n
			}
		}
	}
	if e.Op != expr.Call {
		return nil
	}
	n, args := &nearby{filing: &shapeFiling{most: min(max(1<<16/j.rows.n, 6), 64)}}, e.Args
	how, addresses := function.Containments[e.Func.Name]
	if less := slices.Index([]string{"<", ">", "<=", ">="}, e.Func.Name); less >= 0 {
		distance := args[less%2]
		if distance.Op != expr.Call || distance.Func.Name != "st_distance" {
			return nil
		}
		args = append(slices.Clip(distance.Args), args[1-less%2])
	} else if !addresses && e.Func.Name != "st_dwithin" && !slices.Contains(function.Touching, e.Func.Name) {
		return nil
	}
	for i, arg := range args {
		read := make([]bool, j.node.Probe.Width()+j.rows.Width())
		markColumns(arg, read)
		side := 1
		if slices.Contains(read[:j.node.Probe.Width()], true) {
			side = 0
		}
		if side == 0 && slices.Contains(read[j.node.Probe.Width():], true) || isVolatile(arg) || i < 2 && n.operands[side] != nil {
			return nil
		}
		if n.operands[side] = append(n.operands[side], arg); addresses && i == how.Range {
			n.filing = &addressFiling{ranges: side == 1, rows: map[netip.Prefix][]uint32{}}
		}
	}
	return n
}

func isVolatile(e *expr.Node) bool {
	return e.Op == expr.Call && e.Func.Volatile || slices.ContainsFunc(e.Args, isVolatile)
}

// operandsAt returns one row of a side's operands. It reports false if either is null, when nothing can match.
func operandsAt(columns []*vector.Vector, row int) (v value.Value, metres float64, ok bool) {
	if v, ok = columns[0].Value(row), true; len(columns) > 1 {
		metres, ok = columns[1].Value(row).AsFloat()
	}
	return v, metres, ok && !v.IsNull()
}

// indexNearby sets j.nearby, unless the join must try every pair. An operand that fails for some row makes it do so,
// since the rest of the condition may be guarding it.
func (j *join) indexNearby() error {
	if len(j.node.Keys) > 0 || j.node.Cond == nil || j.rows.n < minNearby {
		return nil
	}
	n := j.nearbyOf(j.node.Cond)
	if n == nil {
		return nil
	}
	n.lease = j.Memory.Lease()
	operands, pairs := j.compile(n.operands[1]), joined{prober: &prober{join: j}}
	var b vector.Batch
	for first := 0; first < j.rows.n; first += vector.Size {
		pairs.builds = vector.Sequence(pairs.builds, first, min(vector.Size, j.rows.n-first))
		b.Defer(len(pairs.builds), j.node.Probe.Width()+j.rows.Width(), &pairs)
		columns, err := operands.eval(&b)
		if err != nil || !j.hold(&n.lease, n.finish(false)) {
			n.free(j.run)
			return nil
		}
		for i, row := range pairs.builds {
			if v, metres, ok := operandsAt(columns, i); ok && !n.add(row, v, metres) {
				n.odd = append(n.odd, row)
			}
			if err := j.pace(); err != nil {
				return err
			}
		}
	}
	n.finish(true)
	j.nearby = n
	return nil
}

func (n *nearby) free(r *run) {
	if n != nil {
		r.leases.release(&n.lease)
	}
}

// seeker is one prober's memory for using a [nearby].
type seeker struct {
	operands programs
	columns  []*vector.Vector
	shape    geography.Shape
	rows     []uint32
}

// start evaluates the operands of a batch, and reports whether it could.
func (s *seeker) start(p *prober) bool {
	if s.operands.compiled == nil {
		s.operands = p.compile(p.nearby.operands[0])
	}
	var err error
	s.columns, err = s.operands.eval(p.input)
	return err == nil
}

func (s *seeker) add(rows []uint32) { s.rows = append(s.rows, rows...) }

// candidates returns those of all the build rows that may match a probe row, in order.
func (s *seeker) candidates(n *nearby, row int, all []uint32) []uint32 {
	s.rows = append(s.rows[:0], n.odd...)
	if v, metres, ok := operandsAt(s.columns, row); !ok {
		return nil
	} else if !n.find(s, v, metres) {
		return all
	}
	slices.Sort(s.rows)
	return slices.Compact(s.rows)
}

// shapeFiling covers each shape with a margin, so that a point need look only in its own cells.
type shapeFiling struct {
	cells geography.Cells
	most  int // Cells for one shape.
	shape geography.Shape
}

func (f *shapeFiling) add(row uint32, v value.Value, metres float64) bool {
	if f.shape.Set(v) != nil {
		return false
	}
	f.cells.Add(row, &f.shape, geography.Reach(metres), f.most)
	return true
}

func (f *shapeFiling) finish(done bool) int {
	if done {
		f.cells.Sort()
	}
	return 24 * len(f.cells.IDs)
}

func (f *shapeFiling) find(s *seeker, v value.Value, metres float64) bool {
	if s.shape.Set(v) != nil {
		return false
	}
	reach := geography.Reach(metres)
	if metres == 0 {
		reach = 0
	}
	f.cells.Near(&s.shape, reach, s.add)
	return true
}

// addressFiling files addresses, or the ranges that they are to lie in.
type addressFiling struct {
	ranges  bool
	rows    map[netip.Prefix][]uint32
	lengths [129]bool      // Of the prefixes.
	sorted  []netip.Prefix // Of addresses.
}

func byAddress(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) }

func networkOf(v value.Value) (netip.Prefix, bool) {
	if v.Kind() != value.String {
		return netip.Prefix{}, false
	}
	return function.ParseNetwork(v.Text())
}

func (f *addressFiling) add(row uint32, v value.Value, _ float64) bool {
	network, ok := networkOf(v)
	if ok {
		f.rows[network], f.lengths[network.Bits()] = append(f.rows[network], row), true
	}
	return ok || !f.ranges && v.Kind() == value.String // Text that is no address lies in no range.
}

func (f *addressFiling) finish(done bool) int {
	if done && !f.ranges {
		f.sorted = slices.SortedFunc(maps.Keys(f.rows), byAddress)
	}
	return 128 * len(f.rows)
}

func (f *addressFiling) find(s *seeker, v value.Value, _ float64) bool {
	network, ok := networkOf(v)
	for bits := 0; f.ranges && bits <= network.Bits(); bits++ {
		if f.lengths[bits] {
			s.add(f.rows[netip.PrefixFrom(network.Addr(), bits).Masked()])
		}
	}
	i, _ := slices.BinarySearchFunc(f.sorted, network, byAddress)
	for ; i < len(f.sorted) && network.Contains(f.sorted[i].Addr()); i++ {
		s.add(f.rows[f.sorted[i]])
	}
	return ok || f.ranges && v.Kind() == value.String
}
