package exec

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/vector"
)

// scan shares the parts of a snapshot among goroutines. Each takes a part of its own while there are any, because what
// it works out from a part's dictionaries is private, and after that takes pieces from the others'.
type scan struct {
	*run
	node       *plan.Scan
	ranked     *rankedScan // Nil unless only the best rows are wanted.
	predicates []segment.Predicate
	exact      []bool
	open       opener
	began      time.Duration
	narrowings []narrowing // Their predicates follow those of the filters.
	filterers  []narrowing // Those that are applied by bitmap.
	finders    []*finder   // For each filter, if an optional index may serve it.
	ranker     index.Ranker
	valuers    []index.Valuer // For each column that is computed.
	searches   *searchMemory
	crew       crew
	prefetcher *prefetcher
	filtering  atomic.Int64 // Nanoseconds.
	fetching   atomic.Int64

	mu      sync.Mutex
	waiting []shard.Part
	started []*task
	access  access
}

// task is the selected rows of one part.
type task struct {
	part         shard.Part
	filter       segment.Filter
	selection    *segment.Selection
	dictionaries segment.Dictionaries
	next         atomic.Int32 // The first piece that nobody has taken.

	// What optional indexes have done.
	searched []*index.Index
	mask     *index.Rows // No other rows can pass.
	masked   int         // How many those are.
	answered []bool      // For each filter, whether they all pass it.
	passed   []uint64    // If set, rows that pass are noted here and not sent on.
}

func (s *scan) newTask(part shard.Part) *task {
	t := &task{part: part, filter: part.Table.Filter(s.predicates)}
	if s.finders != nil {
		t.answered = make([]bool, len(s.finders))
	}
	return t
}

// choose picks the access path for a filter.
func (t *task) choose(filter segment.Filter, access segment.Access) {
	t.selection = filter.Select(t.part.Dead, access)
	expected := t.selection.Expected
	if t.mask != nil {
		expected = min(expected, t.masked)
	}
	if expected >= minCoded {
		t.dictionaries.Expected = expected
	}
}

// answers reports whether every row of the task is known to pass a filter.
func (s *scan) answers(t *task, filter int) bool {
	return t.answered != nil && t.answered[filter] || s.exact[filter] && t.selection.Answered[filter]
}

func (t *task) left() int { return t.selection.Pieces() - int(t.next.Load()) }

// access is how a scan found its rows.
type access struct {
	byIndex, byScan, skipped int64 // Parts.
	examined, rows           int64
	indexed                  []int // Filters.
	searched                 []string
}

func (a *access) use(x *index.Index) {
	if name := x.Label(); !slices.Contains(a.searched, name) {
		a.searched = append(a.searched, name)
	}
}

func (r *run) newScan(n *plan.Scan, ranked *rankedScan) *scan {
	s := &scan{
		run: r, node: n, ranked: ranked, waiting: r.Snapshots[n.Source].Parts,
		predicates: make([]segment.Predicate, len(n.Filters)), exact: make([]bool, len(n.Filters)),
	}
	for i, f := range n.Filters {
		s.predicates[i], s.exact[i] = f.Predicate(&r.Env)
	}
	s.narrowings = r.narrowings[n]
	for _, narrowing := range s.narrowings {
		p, exact := narrowing.predicate(int(r.Snapshots[n.Source].Documents()), len(s.waiting))
		if s.predicates = append(s.predicates, p); !exact && narrowing.bitmap != nil {
			s.filterers = append(s.filterers, narrowing)
		}
	}
	s.prepareSearches()
	return s
}

func (r *run) scan(n *plan.Scan, ranked *rankedScan, open opener) error {
	s := r.newScan(n, ranked)
	if err := s.prepareColumns(); err != nil {
		return err
	}
	s.open, s.began = open, cpu.Now()
	s.prefetcher = s.newPrefetcher()
	defer s.prefetcher.stop()
	first := s.newWorker()
	first.leads = true
	s.crew.do(first.work)
	err := r.finish(&s.crew)
	if s.searches != nil {
		r.leases.release(&s.searches.lease)
	}

	r.stats.Filter += time.Duration(s.filtering.Load())
	r.stats.Fetch += time.Duration(s.fetching.Load())
	r.stats.Segments += s.access.byIndex + s.access.byScan + s.access.skipped
	r.stats.SegmentsSkipped += s.access.skipped
	r.stats.RowsScanned += s.access.examined
	r.stats.RowsSaved += max(s.access.rows-s.access.examined, 0)
	r.stats.Indexes = append(r.stats.Indexes, s.indexNames()...)
	if p := r.profiles[n]; p != nil {
		p.scan, p.elapsed = s, p.elapsed+time.Duration(s.crew.busy.Load())
	}
	return err
}

func (s *scan) indexNames() (names []string) {
	slices.Sort(s.access.indexed)
	names = slices.Sorted(slices.Values(s.access.searched))
	for _, i := range s.access.indexed {
		terms := s.ranked.terms()
		if i < len(s.node.Filters) {
			terms = s.node.Filters[i].Terms
		} else if i < len(s.predicates) {
			terms = []plan.Term{{Path: s.narrowings[i-len(s.node.Filters)].path}}
		}
		for _, term := range terms {
			if name := term.Path.String(); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// record notes how the rows of a part were found, in one selection or several.
func (s *scan) record(t *task, selections ...*segment.Selection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.access
	a.rows += int64(t.part.Table.Rows())
	how := &a.skipped
	examined := 0
	for _, selection := range selections {
		examined += selection.Examined()
		if selection.Pieces() > 0 && how != &a.byScan {
			if how = &a.byIndex; selection.Indexed == nil {
				how = &a.byScan
			}
		}
		for _, i := range selection.Indexed {
			if i != segment.Given && !slices.Contains(a.indexed, i) {
				a.indexed = append(a.indexed, i)
			}
		}
	}
	if t.mask != nil && (selections == nil || t.masked < examined) {
		if examined, how = t.masked, &a.byIndex; examined == 0 {
			how = &a.skipped
		}
	}
	for _, x := range t.searched {
		a.use(x)
	}
	a.examined += int64(examined)
	*how++
}

// take returns a part that nobody has started. Later parts hold later rows, so a descending order starts with them.
func (s *scan) take() (part shard.Part, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch last := len(s.waiting) - 1; {
	case last < 0:
		return part, false
	case s.ranked != nil && s.ranked.desc:
		part, s.waiting = s.waiting[last], s.waiting[:last]
	default:
		part, s.waiting = s.waiting[0], s.waiting[1:]
	}
	return part, true
}

// share lets other goroutines take pieces of a task.
func (s *scan) share(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = append(slices.DeleteFunc(s.started, func(t *task) bool { return t.left() <= 0 }), t)
}

// busiest returns the shared task with the most pieces left, or nil.
func (s *scan) busiest() (best *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.started {
		if t.left() > 0 && (best == nil || t.left() > best.left()) {
			best = t
		}
	}
	return best
}

// recruit starts helpers on the spare cores, if the scan is not short and has work for them.
func (s *scan) recruit(t *task) {
	if cpu.Now()-s.began < shortWork || s.job.Crowded() {
		return
	}
	s.mu.Lock()
	work := len(s.waiting)
	s.mu.Unlock()
	if s.ranked == nil {
		work += t.left() / 4
	}
	for ; work > 0 && cpu.Reserve(); work-- {
		s.crew.start(s.newWorker().work)
	}
}

func (w *worker) work() error {
	s := w.scan
	defer w.retire()
	for !s.crew.stop.Load() {
		part, ok := s.take()
		if !ok {
			break
		}
		s.prefetcher.advance()
		if err := w.readPart(part); err != nil {
			return err
		}
	}
	for t := s.busiest(); t != nil && !s.crew.stop.Load(); t = s.busiest() {
		if err := w.readTask(t); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) readPart(part shard.Part) error {
	s, began := w.scan, cpu.Now()
	if s.ranker != nil {
		if done, err := w.readBest(part); done || err != nil {
			return err
		}
	}
	t := s.newTask(part)
	if err := s.search(t); err != nil {
		return err
	}
	if s.ranked != nil && s.ranked.key == nil {
		if done, err := w.readRanked(t); done || err != nil {
			return err
		}
	}
	t.choose(t.filter, s.node.Access)
	s.record(t, t.selection)
	s.filtering.Add(int64(cpu.Now() - began))
	if t.selection.Pieces() == 0 {
		return nil
	}
	if t.selection.Pieces() > 1 {
		s.share(t)
	}
	return w.readTask(t)
}

// survey records how the rows would be found, without reading them.
func (s *scan) survey() {
	for _, part := range s.waiting {
		t := s.newTask(part)
		_ = s.search(t) // It fails only if the query has ended.
		s.record(t, t.filter.Select(part.Dead, s.node.Access))
	}
}

// minCoded is the fewest rows for which working on dictionary codes repays setting it up.
const minCoded = 64

const (
	// recruitEvery is how many batches pass between looks for a spare core, after the first few.
	recruitEvery = 16
	// maxStride is the most pieces that make one batch.
	maxStride = 16
)

func (w *worker) readTask(t *task) error {
	s := w.scan
	w.task = t
	sifter := newSifter(s.filterers)
	// Pieces that leave few rows are taken several at a time and make one batch, which spreads the cost of each batch.
	pieces := t.selection.Pieces()
	stride := min(max(pieces*vector.Size/(2*t.selection.Expected+1), 1), maxStride)
	if sifter.filters != nil {
		stride = maxStride
	}
	w.gathered = w.gathered[:0]
	for !s.crew.stop.Load() {
		first := int(t.next.Add(int32(stride))) - stride
		if first >= pieces {
			break
		}
		if err := s.pace(); err != nil {
			return err
		}
		w.since = cpu.Now()
		for piece := first; piece < min(first+stride, pieces); piece++ {
			rows := t.selection.Piece(piece, &w.matcher)
			if t.mask != nil && !slices.Contains(t.selection.Indexed, segment.Given) {
				rows = t.mask.Keep(rows, &w.masked)
			}
			rows = sifter.apply(t.part.Table, rows)
			if err := w.gather(rows, piece == min(first+stride, pieces)-1); err != nil {
				return err
			}
		}
		if w.pieces++; w.leads && (w.pieces < recruitEvery || w.pieces%recruitEvery == 0) {
			s.recruit(t)
		}
	}
	return nil
}

// gather adds rows to the next batch, and sends that if it is full enough or they are the last for now.
func (w *worker) gather(rows segment.Slots, last bool) error {
	if len(w.gathered) > 0 || !last && rows.N < vector.Size/2 {
		if rows.At != nil && len(w.gathered)+rows.N <= vector.Size || rows.N == 0 {
			if w.gathered, rows = append(w.gathered, rows.At[:rows.N]...), (segment.Slots{}); !last {
				return nil
			}
		}
		gathered := segment.Slots{At: w.gathered, N: len(w.gathered)}
		w.gathered = w.gathered[:0]
		if err := w.send(gathered); err != nil || rows.N == 0 {
			return err
		}
	}
	return w.send(rows)
}

func (w *worker) send(rows segment.Slots) (err error) {
	w.filtering += cpu.Now() - w.since
	if rows.N > 0 {
		err = w.stages[0].push(w.task.part.Table.Documents(rows))
	}
	w.since = cpu.Now()
	return err
}
