package similarity

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/index"
)

// exactPerList is how many rows can be read exactly in the time that it takes to try a list under a filter.
const exactPerList = 3

// search is one query's, and is shared by the parts.
type search struct {
	*index.Call
	metric function.Metric
	probe  function.Probe
	query  []float64 // Standardized.
	nprobe int

	limit atomic.Uint64 // The bits of the k-th least cost so far, or of infinity.
	mu    sync.Mutex
	best  costs
}

func newSearch(metric function.Metric, call *index.Call) (index.Search, error) {
	s := &search{Call: call, metric: metric}
	if call.Arg > 1 || call.Compare != "" {
		return nil, nil
	}
	if err := s.probe.Set(call.Args[1-call.Arg]); err != nil {
		return nil, err
	}
	if s.query = slices.Clone(s.probe.Elems); !standardize(metric, s.query) {
		return nil, nil
	}
	if n, ok := call.Args[len(call.Args)-1].Field("nprobe").ExactInt(); ok {
		s.nprobe = int(min(max(n, 1), maxLists))
	}
	s.limit.Store(math.Float64bits(math.Inf(1)))
	return s, nil
}

// costs is a heap with the greatest on top.
type costs []float64

func (c costs) Len() int           { return len(c) }
func (c costs) Less(i, j int) bool { return c[i] > c[j] }
func (c costs) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *costs) Push(x any)        { *c = append(*c, x.(float64)) }
func (c *costs) Pop() any          { panic("the costs never shrink") }

// worst returns the greatest cost that can be among the first rows. It allows for the function's last rounding, which
// can make unequal costs tie.
func (s *search) worst() float64 {
	limit := math.Float64frombits(s.limit.Load())
	return limit + 1e-12*math.Abs(limit)
}

func (s *search) note(cost float64, k int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.best) < k {
		heap.Push(&s.best, cost)
	} else if cost < s.best[0] {
		s.best[0] = cost
		heap.Fix(&s.best, 0)
	}
	if len(s.best) == k {
		s.limit.Store(math.Float64bits(s.best[0]))
	}
}

// Ranks implements [index.Ranker].
func (s *search) Ranks(p index.Part, desc bool) *index.Index {
	for _, x := range p.Indexes {
		r, ok := x.Reader.(*reader)
		if ok && r.metric == s.metric && r.dimension == len(s.query) && desc == (s.metric != function.Euclidean) && slices.Equal(x.Path, s.Path) {
			return x
		}
	}
	return nil
}

// costed is a row or list with its cost, or a bound on that.
type costed struct {
	cost float64
	at   uint32
}

func byCost(a, b costed) int { return cmp.Compare(a.cost, b.cost) }

// probing is the search of one part.
type probing struct {
	*search
	scanner scanner
	column  column
	part    index.Part
	want    index.Wanted

	lists, candidates, found []costed
	picked                   []int
}

var probings = sync.Pool{New: func() any { return new(probing) }}

// Best implements [index.Ranker].
func (s *search) Best(part index.Part, x *index.Index, want index.Wanted) (rows []uint32, ok bool, err error) {
	r := x.Reader.(*reader)
	if want.Count <= max(exactPerList*len(r.all), 4*want.K) {
		return nil, false, nil
	}
	p := probings.Get().(*probing)
	defer probings.Put(p)
	p.search, p.part, p.want, p.found = s, part, want, p.found[:0]
	p.column.table, p.column.path = part.Table, s.Path
	p.scanner.start(r, s.query)
	if err := p.readLists(cmp.Or(s.nprobe, r.nprobe)); err != nil || math.IsInf(s.worst(), 1) {
		return nil, false, err
	}
	for _, f := range p.found {
		if f.cost <= s.worst() {
			rows = append(rows, f.at)
		}
	}
	for _, row := range r.odd {
		if p.allowed(row) {
			rows = append(rows, row)
		}
	}
	return rows, true, nil
}

func (p *probing) allowed(row uint32) bool {
	if p.want.Allowed != nil {
		return p.want.Allowed[row/64]>>(row%64)&1 != 0
	}
	return !p.part.Dead.Has(row)
}

// readLists reads the lists that may hold one of the first rows, or else the nprobe closest and more until k are found.
func (p *probing) readLists(nprobe int) error {
	s := &p.scanner
	p.read(s.closest)
	p.lists = p.lists[:0]
	for l, worst := 0, p.worst(); l < len(s.all); l++ {
		if l == s.closest || s.all[l].First == s.all[l].End {
			continue
		}
		if nprobe > 0 {
			p.lists = append(p.lists, costed{s.toLists[l], uint32(l)})
		} else if least := s.leastCost(l); least <= worst {
			p.lists = append(p.lists, costed{least, uint32(l)})
		}
	}
	slices.SortFunc(p.lists, byCost)
	for i, l := range p.lists {
		if nprobe == 0 && l.cost > p.worst() || nprobe > 0 && i+1 >= nprobe && !math.IsInf(p.worst(), 1) {
			break
		}
		if err := p.Pace(); err != nil {
			return err
		}
		p.read(int(l.at))
	}
	return nil
}

// read finds the rows of one list that beat the worst so far.
func (p *probing) read(l int) {
	s, list := &p.scanner, &p.scanner.all[l]
	entries, codes, size := s.entries(list), s.codes(list), s.width/2
	p.picked, p.candidates = p.picked[:0], p.candidates[:0]
	for i := range entries {
		if p.allowed(entries[i].Row) {
			p.picked = append(p.picked, i)
		}
	}
	if len(p.picked) == 0 {
		return
	}
	s.aim(l)
	var all []int32
	if 4*len(p.picked) >= len(entries) {
		all = s.multiply(codes)
	}
	worst := p.worst()
	for _, i := range p.picked {
		var dot int32
		if all != nil {
			dot = all[i]
		} else {
			dot = s.multiply(codes[i*size:][:size])[0]
		}
		if cost, margin := s.estimate(&entries[i], dot); cost-margin <= worst {
			p.candidates = append(p.candidates, costed{cost - margin, entries[i].Row})
		}
	}
	slices.SortFunc(p.candidates, byCost)
	for _, c := range p.candidates {
		if c.cost > p.worst() {
			break
		}
		if cost := p.exact(c.at); cost <= p.worst() {
			p.found = append(p.found, costed{cost, c.at})
			p.note(cost, p.want.K)
		}
	}
}

func (p *probing) exact(row uint32) float64 {
	raw, _ := p.probe.Raw(p.metric, p.column.at(row))
	switch p.metric {
	case function.InnerProduct:
		return -raw
	case function.Cosine:
		return 2 - 2*raw
	}
	return raw
}
