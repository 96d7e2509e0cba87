package expr

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// recentDictionaries is how many a step remembers. A scan finishes with one segment before it starts the next.
	recentDictionaries = 8
	// A dictionary is evaluated once the rows met reach this fraction of its entries, so that a query of a few rows
	// never pays for a large one, and a scan wastes little before it does.
	dictionaryFraction = 4
)

// perDictionary evaluates a subtree that reads one column. If that is coded, it evaluates the dictionary instead.
type perDictionary struct {
	inner  condition
	column int
	recent []mapping // Newest last.
	out    vector.Vector
}

// mapping is what is known of one dictionary.
type mapping struct {
	from, to *vector.Vector
	rows     int
	failed   bool // Perhaps in an entry that no row uses, so the rows must decide.
}

func (p *perDictionary) eval(s *scope) (*vector.Vector, error) {
	if v := p.coded(s); v != nil {
		return v, nil
	}
	return p.inner.eval(s)
}

func (p *perDictionary) filter(s *scope, into *selection) ([]uint32, error) {
	if v := p.coded(s); v != nil {
		return into.whereTrue(v, nil)
	}
	return p.inner.rows(s)
}

// coded returns the result as a coded vector, or nil if the rows must be evaluated.
func (p *perDictionary) coded(s *scope) *vector.Vector {
	v := s.batch.Column(p.column)
	if v.Dict == nil {
		return nil
	}
	if unchanged(p.inner.step, v) {
		return v
	}
	m := p.mapping(v.Dict)
	if m.to == nil && !m.failed {
		if m.rows += v.N; m.rows*dictionaryFraction >= v.Dict.N {
			m.to = p.evaluate(v.Dict)
			m.failed = m.to == nil
		}
	}
	if m.to == nil {
		return nil
	}
	p.out = vector.Vector{N: v.N, Kind: m.to.Kind, Dict: m.to, Codes: v.Codes}
	return &p.out
}

// unchanged reports whether a step only casts the column v to the kind that it has.
func unchanged(s step, v *vector.Vector) bool {
	switch s := s.(type) {
	case column:
		return true
	case *try:
		return unchanged(s.arg, v)
	case *cast:
		return s.keeps(v) && unchanged(s.call.args[0], v)
	}
	return false
}

func (p *perDictionary) mapping(dict *vector.Vector) *mapping {
	for i := len(p.recent) - 1; i >= 0; i-- {
		if p.recent[i].from == dict {
			return &p.recent[i]
		}
	}
	if len(p.recent) == recentDictionaries {
		p.recent = append(p.recent[:0], p.recent[1:]...)
	}
	p.recent = append(p.recent, mapping{from: dict})
	return &p.recent[len(p.recent)-1]
}

// evaluate returns a new dictionary of the results for dict's entries, or nil if any fails.
func (p *perDictionary) evaluate(dict *vector.Vector) *vector.Vector {
	var (
		batch      vector.Batch
		part, flat vector.Vector
	)
	columns := make([]*vector.Vector, p.column+1)
	columns[p.column] = &part
	s, result, heap := &scope{batch: &batch}, new(vector.Vector), dict.Heap
	for first := 0; first < dict.N; first += vector.Size {
		end := min(first+vector.Size, dict.N)
		part = vector.Vector{
			N: end - first, Kind: dict.Kind, Packed: dict.Packed, Tags: window(dict.Tags, first, end),
			Words: window(dict.Words, first, end), Texts: window(dict.Texts, first, end), Nested: window(dict.Nested, first, end),
		}
		if dict.Packed {
			size := 0
			for _, text := range part.Texts {
				size += len(text)
			}
			part.Heap, heap = heap[:size], heap[size:]
		}
		batch.Hold(part.N, columns...)
		v, err := p.inner.eval(s)
		if err != nil {
			return nil
		}
		if first == 0 {
			result.Reset(v.Value(0).Kind(), dict.N)
		}
		if !keep(result, v.Flat(&flat), first) {
			return nil
		}
	}
	result.Hoist()
	return result
}

func window[T any](s []T, first, end int) []T {
	if len(s) == 0 {
		return nil
	}
	return s[first:end]
}

// keep copies the flat vector src into dst from row first on, borrowing nothing. It reports false if src's texts are
// so long that a dictionary of them would hold far more memory than evaluating batch by batch.
func keep(dst, src *vector.Vector, first int) bool {
	const maxBytes = 1 << 20
	if src.Kind == dst.Kind && src.Kind.IsWord() && src.Tags == nil {
		copy(dst.Words[first:], src.Words)
		return true
	}
	size := 0
	for i := range src.N {
		x := src.Value(i)
		if x.Kind().IsText() {
			if size += len(x.Text()); size > maxBytes {
				return false
			}
			x = value.NewText(x.Kind(), dst.Keep(x.Text()))
		} else {
			x = x.Clone()
		}
		dst.Set(first+i, x)
	}
	return true
}
