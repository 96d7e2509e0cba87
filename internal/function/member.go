package function

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// Member returns the function "x IN (list)". It builds its sets as it meets kinds, so one goroutine may use it.
func Member(list []value.Value) *Scalar {
	var sets [value.Kinds]*memberSet
	return newScalar("in", loop(func(c *Call) error {
		kind := c.Args[0].Kind
		if sets[kind] == nil {
			sets[kind] = newMemberSet(list, kind)
		}
		sets[kind].test(c)
		return nil
	}, anyParam)).infallible()
}

// memberSet is a list of constants as it looks to values of one kind.
type memberSet struct {
	words   wordSet
	texts   textSet
	sorted  []value.Value // For the kinds that are neither.
	times   []value.Value // Dates and times, as which a string must be read.
	unknown bool          // Some constant cannot be compared, so a miss is null.
}

func newMemberSet(list []value.Value, kind value.Kind) *memberSet {
	s := new(memberSet)
	for _, k := range list {
		switch {
		case unlike(kind, k.Kind()):
			s.unknown = true
		case kind.IsWord():
			s.addWord(k, kind)
		case kind == value.String && k.Kind() == kind:
			s.texts.add(k.Text())
		case kind == value.String:
			s.times = append(s.times, k)
		default:
			s.sorted = append(s.sorted, k)
		}
	}
	slices.SortFunc(s.sorted, value.Compare)
	slices.SortFunc(s.times, value.Compare)
	return s
}

func (s *memberSet) addWord(k value.Value, kind value.Kind) {
	word, order, ok := nearest(k, kind)
	f := math.Float64frombits(uint64(word))
	switch {
	case !ok:
		s.unknown = s.unknown || k.Kind() == value.String
	case order != 0:
	case kind == value.Float && math.IsNaN(f): // It has many spellings.
		s.sorted = append(s.sorted, k)
	case kind == value.Float && f == 0:
		s.words.add(0)
		s.words.add(math.MinInt64)
	default:
		s.words.add(word)
	}
}

func (s *memberSet) test(c *Call) {
	v, out := c.Args[0], results[truth](c)
	switch {
	case v.Kind.IsWord():
		s.words.test(out, words(v))
	case v.Kind == value.String:
		s.texts.test(out, columnOf(v, v.Texts))
	default:
		clear(out)
	}
	if !s.unknown && s.sorted == nil && s.times == nil {
		return
	}
	for i := range out {
		if out[i] != 0 {
			continue
		}
		found, unknown := s.search(v.Value(i))
		if out[i] = truthOf(found); !found && unknown {
			c.nulls = append(c.nulls, uint32(i))
		}
	}
}

func (s *memberSet) search(x value.Value) (found, unknown bool) {
	unknown = s.unknown
	for kind := value.Date; kind <= value.Timestamp && s.times != nil; kind++ {
		at, _ := slices.BinarySearchFunc(s.times, value.NewWord(kind, math.MinInt64), value.Compare)
		if at == len(s.times) || s.times[at].Kind() != kind {
			continue
		}
		word, ok := value.ParseTemporal(x.Text(), kind)
		if _, hit := slices.BinarySearchFunc(s.times, value.NewWord(kind, word), value.Compare); ok && hit {
			return true, false
		}
		unknown = unknown || !ok
	}
	_, found = slices.BinarySearchFunc(s.sorted, x, value.Compare)
	return found, unknown
}
