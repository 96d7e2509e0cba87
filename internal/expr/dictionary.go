package expr

import (
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// recentDictionaries is how many a step remembers. A scan finishes with one segment before it starts the next.
	recentDictionaries = 8
	// A dictionary is evaluated if as many rows are expected as it has entries, or once the rows met reach this fraction
	// of them. So a query of a few rows never pays for a large one.
	dictionaryFraction = 2
)

// perDictionary evaluates a subtree that reads one column. If that is coded, it evaluates the dictionary instead.
type perDictionary struct {
	inner  condition
	column int
	recent []mapping // Newest last.
	out    vector.Vector
	stored vector.Spelling
}

// mapping is what is known of one dictionary.
type mapping struct {
	from   vector.Lexicon
	to     *vector.Vector
	rows   int
	failed bool // Perhaps in an entry that no row uses, so the rows must decide.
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
	var spelling vector.Spelling
	if !unchanged(p.inner.step, &someStrings) && s.batch.Spell(p.column, &p.stored) {
		spelling = p.stored
	} else {
		v := s.batch.Column(p.column)
		if v.Dict == nil {
			return nil
		} else if unchanged(p.inner.step, v) {
			return v
		}
		spelling = v.Spelling()
	}
	m := p.mapping(spelling.Lexicon)
	if n := m.from.Len(); m.to == nil && !m.failed {
		if m.rows += s.batch.N; m.rows*dictionaryFraction >= n || spelling.Expected >= n {
			m.to = p.evaluate(m.from)
			m.failed = m.to == nil
		}
	}
	if m.to == nil {
		return nil
	}
	p.out = vector.Vector{N: s.batch.N, Kind: m.to.Kind, Dict: m.to, Codes: spelling.Codes}
	return &p.out
}

var someStrings = vector.Vector{Kind: value.String}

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

func (p *perDictionary) mapping(dict vector.Lexicon) *mapping {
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
func (p *perDictionary) evaluate(dict vector.Lexicon) *vector.Vector {
	var (
		batch      vector.Batch
		part, flat vector.Vector
	)
	columns := make([]*vector.Vector, p.column+1)
	columns[p.column] = &part
	s, result := &scope{batch: &batch}, new(vector.Vector)
	for first := 0; first < dict.Len(); first += vector.Size {
		dict.Read(vector.Picks{First: first, N: min(vector.Size, dict.Len()-first)}, &part)
		batch.Hold(part.N, columns...)
		v, err := p.inner.eval(s)
		if err != nil {
			return nil
		}
		if first == 0 {
			result.Reset(v.Value(0).Kind(), dict.Len())
		}
		if !keep(result, v.Flat(&flat), first) {
			return nil
		}
	}
	result.Hoist()
	return result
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
