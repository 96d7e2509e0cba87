package similarity

import (
	"cmp"
	"slices"
	"sync"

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

	cutoff index.Cutoff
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
	return s, nil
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

func byCost(a, b index.Costed) int { return cmp.Compare(a.Cost, b.Cost) }

// probing is the search of one part.
type probing struct {
	*search
	scanner scanner
	column  column
	part    index.Part
	want    index.Wanted

	lists, candidates, found []index.Costed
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
	if err := p.readLists(cmp.Or(s.nprobe, r.nprobe)); err != nil {
		return nil, false, err
	}
	return s.cutoff.Best(&part, &want, p.found, r.odd)
}

// readLists reads the lists that may hold one of the first rows, or else the nprobe closest and more until k are found.
func (p *probing) readLists(nprobe int) error {
	s := &p.scanner
	p.read(s.closest)
	p.lists = p.lists[:0]
	for l, worst := 0, p.cutoff.Worst(); l < len(s.all); l++ {
		if l == s.closest || s.all[l].First == s.all[l].End {
			continue
		}
		if nprobe > 0 {
			p.lists = append(p.lists, index.Costed{Cost: s.toLists[l], Row: uint32(l)})
		} else if least := s.leastCost(l); least <= worst {
			p.lists = append(p.lists, index.Costed{Cost: least, Row: uint32(l)})
		}
	}
	slices.SortFunc(p.lists, byCost)
	for i, l := range p.lists {
		if nprobe == 0 && l.Cost > p.cutoff.Worst() || nprobe > 0 && i+1 >= nprobe && p.cutoff.Reached() {
			break
		}
		if err := p.Pace(); err != nil {
			return err
		}
		p.read(int(l.Row))
	}
	return nil
}

// read finds the rows of one list that beat the worst so far.
func (p *probing) read(l int) {
	s, list := &p.scanner, &p.scanner.all[l]
	entries, codes, size := s.entries(list), s.codes(list), s.width/2
	p.picked, p.candidates = p.picked[:0], p.candidates[:0]
	for i := range entries {
		if p.want.Allows(&p.part, entries[i].Row) {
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
	worst := p.cutoff.Worst()
	for _, i := range p.picked {
		var dot int32
		if all != nil {
			dot = all[i]
		} else {
			dot = s.multiply(codes[i*size:][:size])[0]
		}
		if cost, margin := s.estimate(&entries[i], dot); cost-margin <= worst {
			p.candidates = append(p.candidates, index.Costed{Cost: cost - margin, Row: entries[i].Row})
		}
	}
	slices.SortFunc(p.candidates, byCost)
	for _, c := range p.candidates {
		if c.Cost > p.cutoff.Worst() {
			break
		}
		if cost := p.exact(c.Row); p.cutoff.Admit(cost, p.want.K) {
			p.found = append(p.found, index.Costed{Cost: cost, Row: c.Row})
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
