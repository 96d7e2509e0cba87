package exec

import (
	"slices"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// A scan that is done within prefetchAfter found its pages in the cache.
	prefetchAfter = time.Millisecond
	// How many parts ahead of the scan have their indexes searched, and how many at most have whole columns fetched.
	searchAhead  = 128
	columnsAhead = 4
)

// prefetcher goes ahead of a scan through the parts that are in an object store, and requests what it will read. Each has a
// goroutine, so the scan waits for as many round trips as one part takes.
type prefetcher struct {
	scan    *scan
	timer   *time.Timer
	running sync.WaitGroup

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
	var searches crew
	for j := 1; j < len(s.predicates); j++ {
		searches.wg.Go(func() {
			searches.do(func() error {
				part.Table.Filter(s.predicates[j : j+1])
				return nil
			})
		})
	}
	defer searches.wg.Wait()
	selection := part.Table.Filter(s.predicates).Select(part.Dead, s.node.Access)
	// Many rows are fetched only as the scan nears them, since a limit may end it, and not at all if an order picks among them.
	if selection.Examined() > vector.Size && (s.ranked != nil || s.ranker != nil || s.finders != nil ||
		!p.await(func() bool { return i < p.taken+min(p.taken-1, columnsAhead) })) {
		return nil
	}
	var prefetch segment.Prefetch
	defer prefetch.Wait()
	runs := selection.Runs()
	for _, path := range s.pathsRead(selection) {
		for _, rows := range runs {
			prefetch.Add(part.Table, path, rows)
		}
	}
	return nil
}

// pathsRead returns the paths of the scan's documents that it will probably read. Those that only an index has compared
// with one value are seldom shown.
func (s *scan) pathsRead(selection *segment.Selection) (paths []value.Path) {
	settled := map[int]bool{}
	for _, i := range selection.Indexed {
		if i >= 0 && i < len(s.node.Filters) && s.exact[i] {
			if e := s.node.Filters[i].Expr; e.Op == expr.Call && e.Func.Name == "=" && e.Args[0].Op == expr.Column {
				settled[e.Args[0].Index] = true
			}
		}
	}
	for i, c := range s.node.Columns {
		if c.Level == 0 && !c.Ordinal && !settled[i] {
			paths = append(paths, c.Path)
		}
	}
	for _, u := range s.node.Unnests {
		if u.Level == 0 {
			paths = append(paths, u.Path)
		}
	}
	return paths
}
