package startree

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/segment"
)

// A tail is covered by trees for runs of its rows, the longest first, which queries build as they meet new rows. Two
// runs make way for one that is twice as long, so there are few, and a row is taken in a few times at most.
const (
	shortestRun = 32
	longestRun  = 16384
	runGrowth   = 2

	// tailLife is how long a tail that no query meets keeps its trees, once there is a newer one.
	tailLife = 10 * time.Second
)

type tails struct {
	mu   sync.Mutex
	list []*tail // The newest last.
}

type tail struct {
	id    uint64
	used  time.Duration           // Guarded by tails.mu.
	trees atomic.Pointer[[]*Tree] // For consecutive runs, from the first row.

	building sync.Mutex
	failed   bool // An expression fails for one of its rows.
}

func (ts *tails) find(id uint64) *tail {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	now := cpu.Now()
	for _, t := range slices.Backward(ts.list) {
		if t.id == id {
			t.used = now
			return t
		}
	}
	t := &tail{id: id, used: now}
	t.trees.Store(new([]*Tree))
	ts.list = append(slices.DeleteFunc(ts.list, func(t *tail) bool { return now-t.used > tailLife }), t)
	return t
}

func (t *Tree) first() int { return t.plots[0].first }

func (t *Tree) rows() int { return t.plots[0].rows }

func covered(trees []*Tree) int {
	if len(trees) == 0 {
		return 0
	}
	return trees[len(trees)-1].first() + trees[len(trees)-1].rows()
}

// cover returns the trees of a tail, after extending them to the rows of table unless another query is doing so.
func (t *tail) cover(x *Index, table *segment.Table, pace func() error) []*Tree {
	if table.Rows()-covered(*t.trees.Load()) < shortestRun || !t.building.TryLock() {
		return *t.trees.Load()
	}
	defer t.building.Unlock()
	old := *t.trees.Load()
	if t.failed || table.Rows()-covered(old) < shortestRun {
		return old
	}
	var trees []*Tree
	for run := longestRun; run >= shortestRun; run /= runGrowth {
		for covered(trees)+run <= table.Rows() {
			if i := len(trees); i < len(old) && old[i].first() == covered(trees) && old[i].rows() == run {
				trees = append(trees, old[i])
				continue
			}
			c, err := x.gather(table, covered(trees), run, pace)
			if err != nil {
				t.failed = fault.KindOf(err) == fault.Query
				return old
			}
			trees = append(trees, x.plant(c))
		}
	}
	t.trees.Store(&trees)
	return trees
}
