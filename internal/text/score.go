package text

import "math"

// MaxLength is the most tokens, and repeats of a word, that a score takes into account.
const MaxLength = math.MaxUint16

// A Score is a multiple of 2^-32. Being an integer, it is the same in whatever order its parts are added.
type Score int64

const scoreUnit = 1 << 32

// Float returns the score as SQL gives it.
func (s Score) Float() float64 { return float64(s) / scoreUnit }

// Statistics is what scores need to know of the live texts of a collection.
type Statistics struct {
	Texts   int64   // Those with any token.
	Length  int64   // The sum of their lengths, each at most [MaxLength].
	Holding []int64 // For each word of the query, the texts that have it.
}

// Add counts the text that m last read.
func (s *Statistics) Add(m *Matcher) {
	if m.Length > 0 {
		s.Texts, s.Length = s.Texts+1, s.Length+int64(min(m.Length, MaxLength))
	}
	for _, i := range m.seen {
		s.Holding[i]++
	}
}

// Scorer computes BM25. A prefix or a fuzzy word counts as one word, which occurs wherever one of its tokens does.
type Scorer struct {
	weights        []float64
	base, perToken float64
}

// NewScorer returns the scorer of a query. Without statistics, all words are equally rare and all texts of average length.
func NewScorer(q *Query, stats *Statistics) *Scorer {
	s := &Scorer{weights: make([]float64, len(q.Words)), base: q.K}
	if stats != nil && stats.Texts > 0 {
		s.base, s.perToken = q.K*(1-q.B), q.K*q.B*float64(stats.Texts)/float64(stats.Length)
	}
	for i, w := range q.Words {
		s.weights[i] = w.Weight * (q.K + 1) * scoreUnit
		if stats != nil {
			s.weights[i] *= math.Log1p((float64(stats.Texts-stats.Holding[i]) + 0.5) / (float64(stats.Holding[i]) + 0.5))
		}
	}
	return s
}

// Of returns what a word that occurs count times adds to the score of a text. It rises with count, falls with length,
// and is never zero.
func (s *Scorer) Of(word int, count, length uint32) Score {
	n := float64(min(count, MaxLength))
	// The conversion forbids a fused multiply and add, which some processors would use in some callers.
	return Score(s.weights[word]*(n/(n+s.base+float64(s.perToken*float64(length))))) + 1
}

// Total returns the score of the text that m last read.
func (s *Scorer) Total(m *Matcher) (total Score) {
	for _, i := range m.seen {
		if m.Words[i].Weight > 0 {
			total += s.Of(i, uint32(len(m.Positions[i])), min(m.Length, MaxLength))
		}
	}
	return total
}
