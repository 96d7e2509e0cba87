package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/value"
)

// fragment is operators that are ready to be sent to the leaves.
type fragment struct {
	nodes   []plan.Node // As [plan.Fragment] lists them.
	width   int
	encoded []byte
	request request     // What is the same for all slots.
	shares  [][]share   // By slot.
	sent    [][]*parcel // For each exchange that the aggregator feeds: by slot, or one for all.
	stages  []*fragment // For each that the leaves feed.
	joined  []int       // The stages that are the probe side of a join whose build side is the next.
}

func (f *fragment) free() {
	for _, p := range slices.Concat(f.sent...) {
		p.free()
	}
	for _, stage := range f.stages {
		stage.free()
	}
}

// sharesOf returns what each slot reads for some operators.
func (r *run) sharesOf(nodes []plan.Node) [][]share {
	shares, seen := make([][]share, len(r.fleet.first)), map[int]bool{}
	for _, n := range nodes {
		scan, ok := n.(*plan.Scan)
		if !ok || seen[scan.Source] {
			continue
		}
		seen[scan.Source] = true
		snapshot := r.Snapshots[scan.Source]
		for i, slot := range r.fleet.Place(snapshot, r.fleet.first) {
			if own := shares[slot]; own == nil || own[len(own)-1].Source != scan.Source {
				shares[slot] = append(own, share{Source: scan.Source, Shards: snapshot.Shards()})
			}
			last := &shares[slot][len(shares[slot])-1]
			last.Parts = append(last.Parts, snapshot.Parts[i].Key())
		}
	}
	return shares
}

func isShuffle(n plan.Node) bool {
	exchange, ok := n.(*plan.Exchange)
	return ok && exchange.Keys != nil
}

// busy returns the slots that have work to do in a fragment.
func (f *fragment) busy() (slots []int) {
	all := slices.ContainsFunc(f.nodes, isShuffle)
	for slot, shares := range f.shares {
		if all || shares != nil {
			slots = append(slots, slot)
		}
	}
	return slots
}

func (r *run) busySlots(root plan.Node) int {
	return len(r.newFragment(root, routing{Parts: 1}).busy())
}

func (r *run) newFragment(root plan.Node, route routing) *fragment {
	f := &fragment{nodes: plan.Fragment(nil, root), width: root.Width() - route.Keys, request: request{
		Collections: r.Plan.Collections, Now: r.Env.Now, Zone: r.Env.Zone, Memory: r.Engine.Memory, Route: route,
	}}
	f.shares = r.sharesOf(f.nodes)
	return f
}

// prepare readies a fragment, and runs those of its inputs that are the aggregator's.
func (r *run) prepare(root plan.Node, route routing) (*fragment, error) {
	f, values := r.newFragment(root, route), slices.Clip(r.Env.Params)
	f.request.Profile = r.profiles != nil
	for i, n := range f.nodes {
		scan, ok := n.(*plan.Scan)
		if !ok {
			continue
		}
		for _, narrowing := range r.narrowings[scan] {
			if keys, strategy, ok := narrowing.travelling(); ok {
				f.request.Lookups, values = append(f.request.Lookups, lookup{i, narrowing.column, strategy}), append(values, keys)
			}
		}
		if err := r.addTotals(f, i, scan); err != nil {
			return nil, err
		}
	}
	f.encoded = plan.Encode(root, values)

	feeds := map[plan.Node][]*parcel{}
	if err := r.feed(f, root, feeds); err != nil {
		return nil, err
	}
	for _, n := range f.nodes {
		if parcels := feeds[n]; parcels != nil {
			f.sent = append(f.sent, parcels)
		}
	}
	return f, nil
}

// travelling returns the keys as an array and how a leaf is to use them, unless they are too many to send.
func (s *keySet) travelling() (keys value.Value, strategy plan.JoinStrategy, ok bool) {
	most, strategy := plan.MaxLookupKeys, plan.Lookup // Looking a key up costs less than sending the rows that lack it.
	if s.kinds == setOf(value.Int) {
		most, strategy = 16*most, s.strategy
	}
	if s.values.N > most {
		return keys, strategy, false
	}
	listed := make([]value.Value, 0, s.values.N)
	for i := range s.values.N {
		if v := s.values.Value(i); !v.IsNull() {
			listed = append(listed, v)
		}
	}
	return value.NewArray(listed), strategy, true
}

// addTotals has the leaves count what a scan's computed columns need to know of the whole collection.
func (r *run) addTotals(f *fragment, place int, scan *plan.Scan) error {
	if !slices.ContainsFunc(scan.Columns, func(c plan.ScanColumn) bool { return c.Call != nil && !c.Call.Restricted }) {
		return nil
	}
	counting := r.newFragment(scan, routing{Parts: 1})
	if len(counting.busy()) < 2 {
		return nil
	}
	counting.encoded, counting.request.Tally = plan.Encode(scan, r.Env.Params), true
	totals := map[int][]int64{}
	err := r.dispatch(counting, func(o *outcome) error {
		for _, t := range o.Tallies {
			for i, count := range totals[t.Column] {
				t.Counts[i] += count
			}
			totals[t.Column] = t.Counts
		}
		return nil
	})
	for column, counts := range totals {
		f.request.Totals = append(f.request.Totals, tally{place, column, counts})
	}
	return err
}

// feed readies the exchanges under an operator. As on one node, a join's build side comes first, and narrows the scans
// under its probe side: here those that are not in the fragment itself, which the leaves see to.
func (r *run) feed(f *fragment, n plan.Node, feeds map[plan.Node][]*parcel) (err error) {
	inputs := inputsOf(n)
	switch n := n.(type) {
	case *plan.Exchange:
		root, route := plan.Travelling(n.Input, n.Read, n.Keys), routing{Parts: 1, Keys: len(n.Keys), Grouping: n.Grouping}
		if n.Keys != nil {
			route.Parts = len(f.shares)
		}
		if !n.Spread {
			feeds[n], _, err = r.parcels(root, route)
			return err
		}
		stage, err := r.prepare(root, route)
		f.stages = append(f.stages, stage)
		return err
	case *plan.Join:
		if n.Placement == plan.Shuffle {
			return r.feedShuffle(f, n, feeds)
		}
		if err := r.feed(f, n.Build, feeds); err != nil {
			return err
		}
		inputs = inputs[:1]
		if joinKinds[n.Kind].probeAlone || !slices.ContainsFunc(plan.Fragment(nil, n.Probe), func(n plan.Node) bool {
			_, ok := n.(*plan.Exchange)
			return ok
		}) {
			break
		}
		built := *n
		built.Build = feeds[n.Build][0]
		j := r.newJoin(&built)
		defer j.rows.free()
		if err := j.gather(); err != nil {
			return err
		}
		if j.rows.runs == nil && j.rows.n > 0 {
			if j.exact, err = j.newIndex(nil); err != nil {
				return err
			}
			defer j.narrowProbe()()
		}
	}
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = r.feed(f, inputs[i], feeds)
	}
	return err
}

// feedShuffle readies both sides of a shuffle join.
func (r *run) feedShuffle(f *fragment, n *plan.Join, feeds map[plan.Node][]*parcel) error {
	if err := r.feed(f, n.Probe, feeds); err != nil {
		return err
	}
	probe, build := len(f.stages)-1, n.Build.(*plan.Exchange)
	if build.Spread {
		f.joined = append(f.joined, probe)
		return r.feed(f, build, feeds)
	}
	// The aggregator's rows are split only once, so as to suit any keys that the probe side may have.
	route := &f.stages[probe].request.Route
	route.Met = timeKinds
	var err error
	feeds[build], _, err = r.parcels(plan.Travelling(build.Input, build.Read, build.Keys), *route)
	return err
}

// reroute takes the kinds that the keys of each stage had, and reports whether some stages must split their rows anew.
func (f *fragment) reroute(kinds [][]kindSet) (again bool) {
	for _, i := range f.joined {
		probe, build := &f.stages[i].request.Route, &f.stages[i+1].request.Route
		if met := probe.Met | timesMet(kinds[i], kinds[i+1]); met != probe.Met {
			probe.Met, build.Met, again = met, met, true
		}
	}
	return again
}

// divisible reports whether running the fragment on one part at a time costs little more than on all at once.
func (f *fragment) divisible() bool {
	return !slices.ContainsFunc(f.nodes, func(n plan.Node) bool {
		switch n := n.(type) {
		case *plan.Scan: // A computed column would be counted over each part alone.
			return slices.ContainsFunc(n.Columns, func(c plan.ScanColumn) bool { return c.Call != nil })
		case *plan.Filter, *plan.Project, *plan.Unnest, *plan.Expand, *plan.Union:
			return false
		}
		return true
	})
}
