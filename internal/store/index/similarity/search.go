package similarity

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// exactLists is how many centres can be compared in the time that it takes to read one vector exactly.
	exactLists = 8
	// If a filter leaves at most one row in so many, the code of each is tried.
	sparseShare = 32
)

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

// Sifts implements [index.Sifter].
func (*search) Sifts() {}

// probing is the search of one part.
type probing struct {
	*search
	scanner scanner
	column  column
	part    index.Part
	want    index.Wanted

	lists, candidates index.Queue
	found             []index.Costed
	rows              []uint32
	gathered          []entry
	codes             []byte
}

var probings = sync.Pool{New: func() any { return new(probing) }}

// Best implements [index.Ranker].
func (s *search) Best(part index.Part, x *index.Index, want index.Wanted) (rows []uint32, ok bool, err error) {
	r := x.Reader.(*reader)
	if want.Count <= max(len(r.all)/exactLists, 4*want.K) {
		return nil, false, nil
	}
	p := probings.Get().(*probing)
	defer probings.Put(p)
	p.search, p.part, p.want, p.found, p.candidates = s, part, want, p.found[:0], p.candidates[:0]
	p.column.table, p.column.path = part.Table, s.Path
	p.scanner.start(r, s.query)
	if want.Allowed != nil && want.Count <= part.Table.Rows()/sparseShare {
		err = p.readAllowed()
	} else {
		err = p.readLists(cmp.Or(s.nprobe, r.nprobe))
	}
	if err != nil {
		return nil, false, err
	}
	return s.cutoff.Best(&part, &want, p.found, r.odd)
}

// readAllowed tries the code of every row that is allowed.
func (p *probing) readAllowed() error {
	s := &p.scanner
	places := s.places()
	for rows := range slices.Chunk(index.Rows{Bits: p.want.Allowed}.Listed(), vector.Size) {
		if err := p.Pace(); err != nil {
			return err
		}
		p.rows = p.rows[:0]
		for _, row := range rows {
			if places[row] != unlisted {
				p.rows = append(p.rows, places[row])
			}
		}
		p.tryEach(p.rows)
		p.settle()
	}
	return nil
}

// tryEach tries some scattered entries.
func (p *probing) tryEach(places []uint32) {
	s := &p.scanner
	for some := range slices.Chunk(places, 64) {
		p.gathered, p.codes = p.gathered[:0], p.codes[:0]
		for _, at := range some {
			p.gathered, p.codes = append(p.gathered, s.entries(at, at+1)[0]), append(p.codes, s.codes(at, at+1)...)
		}
		p.try(p.gathered, p.codes)
	}
}

// try adds to the candidates those of some entries that may beat the worst so far.
func (p *probing) try(entries []entry, codes []byte) {
	s, worst := &p.scanner, p.cutoff.Worst()
	list, fixed, perStep := uint32(unlisted), 0.0, 0.0
	for i, dot := range s.multiply(codes) {
		e := &entries[i]
		if e.List != list {
			list = e.List
			fixed, perStep = s.doubt(int(list))
		}
		if least := s.estimate(e, dot) - fixed - perStep*float64(e.Step); least <= worst && p.want.Allows(&p.part, e.Row) {
			p.candidates = append(p.candidates, index.Costed{Cost: least, Row: e.Row})
		}
	}
}

// readLists reads the lists that may hold one of the first rows, or else the nprobe closest and more until k are found.
func (p *probing) readLists(nprobe int) error {
	s := &p.scanner
	p.read(s.closest)
	p.lists = p.lists[:0]
	longest, alignment := math.Inf(1), 1.0
	tighten := func() {
		if nprobe == 0 {
			longest, alignment = s.bounds(p.cutoff.Worst())
		}
	}
	tighten()
	for l := range s.all {
		if detour := s.detour(l); detour <= longest && l != s.closest && s.all[l].First < s.all[l].End {
			p.lists = append(p.lists, index.Costed{Cost: detour, Row: uint32(l)})
		}
	}
	p.lists.Order()
	for read := 1; len(p.lists) > 0 && p.lists[0].Cost <= longest && (nprobe == 0 || read < nprobe || !p.cutoff.Reached()); {
		if l := int(p.lists.Pop().Row); nprobe > 0 || s.leastCost(l, alignment) <= p.cutoff.Worst() {
			if err := p.Pace(); err != nil {
				return err
			}
			p.read(l)
			tighten()
			read++
		}
	}
	return nil
}

// read finds the rows of one list that beat the worst so far.
func (p *probing) read(l int) {
	s, list := &p.scanner, &p.scanner.all[l]
	for first := list.First; first < list.End; first += vector.Size {
		end := min(first+vector.Size, list.End)
		entries := s.entries(first, end)
		if p.want.Allowed == nil || p.want.Count > p.part.Table.Rows()/8 {
			p.try(entries, s.codes(first, end))
		} else {
			p.rows = p.rows[:0]
			for i := range entries {
				if p.want.Allows(&p.part, entries[i].Row) {
					p.rows = append(p.rows, first+uint32(i))
				}
			}
			p.tryEach(p.rows)
		}
		p.settle()
	}
}

// settle measures exactly those candidates that pass the filter and can still win, and forgets them all. They are at most
// a batch, in order of row.
func (p *probing) settle() {
	if p.want.Sift != nil && len(p.candidates) > 0 {
		p.rows = p.rows[:0]
		for _, c := range p.candidates {
			p.rows = append(p.rows, c.Row)
		}
		passed, kept := p.want.Sift(p.rows), p.candidates[:0]
		for _, c := range p.candidates {
			if len(kept) < len(passed) && passed[len(kept)] == c.Row {
				kept = append(kept, c)
			}
		}
		p.candidates = kept
	}
	for p.candidates.Order(); len(p.candidates) > 0 && p.candidates[0].Cost <= p.cutoff.Worst(); {
		row := p.candidates.Pop().Row
		if cost := p.exact(row); p.cutoff.Admit(cost, p.want.K) {
			p.found = append(p.found, index.Costed{Cost: cost, Row: row})
		}
	}
	p.candidates = p.candidates[:0]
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
