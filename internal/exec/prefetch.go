package exec

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// A scan that is done within prefetchAfter found its pages in the cache.
	prefetchAfter = time.Millisecond
	// How many parts ahead of the scan have their indexes searched, and how many at most have whole columns fetched.
	searchAhead  = 128
	columnsAhead = 4
	// A filter is selective if it leaves one row in so many. Its rows are fetched at once, within columnsAhead parts' worth.
	selectiveShare = 8
)

// prefetcher goes ahead of a scan through the parts that are in an object store, and requests what it will read. Each has a
// goroutine, so the scan waits for as many round trips as one part takes.
type prefetcher struct {
	scan    *scan
	timer   *time.Timer
	running sync.WaitGroup
	demand  demand
	spare   atomic.Int64 // The rows whose columns may yet be fetched out of turn.

	mu      sync.Mutex
	changed sync.Cond
	taken   int // Parts that the scan has started.
	stopped bool
}

// newPrefetcher returns nil if every part is at hand.
func (s *scan) newPrefetcher() *prefetcher {
	distant := false
	for i := range s.waiting {
		distant = s.waiting[i].Table.Distant() || distant
	}
	if !distant {
		return nil
	}
	p, parts := &prefetcher{scan: s}, slices.Clone(s.waiting)
	if p.changed.L = &p.mu; s.ranked != nil && s.ranked.desc {
		slices.Reverse(parts)
	}
	p.running.Add(1)
	p.timer = time.AfterFunc(prefetchAfter, func() {
		defer p.running.Done()
		if p.demand = (demand{limited: true}); s.Plan != nil {
			if d, ok := demandOn(s.node, s.Plan.Root, demand{}); ok {
				p.demand = d
			}
		}
		p.spare.Store(columnsAhead * segment.MaxRows)
		for i, part := range parts {
			if !p.await(func() bool { return i < p.taken+searchAhead }) {
				return
			}
			if part.Table.Distant() {
				// The scan meets any failure again.
				p.running.Go(func() { _ = fault.Guard(func() error { return p.fetch(i, part) }) })
			}
		}
	})
	return p
}

// await reports false if the scan ends before due is true.
func (p *prefetcher) await(due func() bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.stopped && !due() {
		p.changed.Wait()
	}
	return !p.stopped
}

func (p *prefetcher) update(change func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		change()
		p.changed.Broadcast()
	}
}

func (p *prefetcher) advance() { p.update(func() { p.taken++ }) }

// stop returns once nothing reads the parts any more.
func (p *prefetcher) stop() {
	if p == nil {
		return
	}
	if p.update(func() { p.stopped = true }); p.timer.Stop() {
		p.running.Done()
	}
	p.running.Wait()
}

func (p *prefetcher) fetch(i int, part shard.Part) error {
	s := p.scan
	filter := part.Table.Filter(s.predicates)
	selection := filter.Select(part.Dead, s.node.Access)
	if selection.Pieces() == 0 || s.ranked != nil && s.ranked.narrows(part.Table, filter) {
		return nil
	}
	if selection.Examined() > vector.Size && (s.ranker != nil || s.finders != nil || !p.awaitTurn(i, part, selection)) {
		return nil
	}
	var prefetch segment.Prefetch
	defer prefetch.Wait()
	runs, listed := prefetch.Select(selection), s.listedLevel(selection)
	for _, c := range p.columnsRead(selection) {
		if listed > 0 && c.Level == listed && prefetch.AddElements(selection, levelPath(s.node, listed, nil), c.Path) {
			continue
		}
		for _, rows := range runs {
			prefetch.Add(part.Table, levelPath(s.node, c.Level, c.Path), rows)
		}
	}
	return nil
}

// awaitTurn waits until many rows of a part are worth fetching, and reports false if the scan ends first.
func (p *prefetcher) awaitTurn(i int, part shard.Part, selection *segment.Selection) bool {
	if p.demand.limited { // The longer it has gone on, the less likely it is to end soon.
		return p.await(func() bool { return i < p.taken+min(p.taken-1, columnsAhead) })
	}
	return selection.Expected <= part.Table.Rows()/selectiveShare && p.spare.Add(-int64(selection.Reach())) >= 0 ||
		p.await(func() bool { return i < p.taken+columnsAhead })
}

// columnsRead returns what the scan will read in the selected documents.
func (p *prefetcher) columnsRead(selection *segment.Selection) (columns []plan.ScanColumn) {
	n := p.scan.node
	read := slices.Clone(p.demand.read)
	if read == nil {
		read = slices.Repeat([]bool{true}, n.Width())
	}
	for i, f := range n.Filters {
		if !p.scan.exact[i] || !selection.Answered[i] {
			expr.MarkColumns(f.Expr, read)
		}
	}
	entered := make([]bool, len(n.Unnests)+1) // Whether some path leads through the level's arrays.
	for _, u := range n.Unnests {
		entered[u.Level] = true
	}
	for i, c := range n.Columns {
		if read[i] && !c.Ordinal && c.Call == nil {
			columns, entered[c.Level] = append(columns, c), true
		}
	}
	for level := 1; level < len(entered); level++ {
		if !entered[level] {
			columns = append(columns, plan.ScanColumn{Level: level})
		}
	}
	return columns
}

// demand is what the rest of a plan asks of an operator.
type demand struct {
	read    []bool // Its columns that are read; nil for any.
	limited bool   // A limit may end it early.
}

// demandOn returns the demand on a scan, given that on a node, and whether the scan is under the node.
func demandOn(scan *plan.Scan, n plan.Node, d demand) (demand, bool) {
	var exprs []*expr.Node
	aggregate := func(a *plan.Aggregate) {
		d, exprs = demand{read: make([]bool, a.Input.Width())}, slices.Clone(a.Keys)
		for _, call := range a.Calls {
			exprs = append(append(exprs, call.Args...), call.Filter)
		}
	}
	switch n := n.(type) {
	case *plan.Scan:
		return d, n == scan
	case *plan.Project:
		d.read, exprs = make([]bool, n.Input.Width()), n.Exprs
	case *plan.Aggregate:
		aggregate(n)
	case *plan.Partial:
		aggregate(&n.Aggregate)
	case *plan.Gather:
		d.read = n.Read
	case *plan.Filter:
		exprs = []*expr.Node{n.Cond}
	case *plan.Sort:
		d.limited = len(n.Keys) == 0
		for _, key := range n.Keys {
			exprs = append(exprs, key.Expr)
		}
	default:
		d.read = nil
	}
	d.read = slices.Clone(d.read)
	for _, e := range exprs {
		if e != nil && d.read != nil {
			expr.MarkColumns(e, d.read)
		}
	}
	for _, input := range plan.Inputs(n) {
		if d, ok := demandOn(scan, input, d); ok {
			return d, true
		}
	}
	return d, false
}
