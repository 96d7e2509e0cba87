package exec

import (
	"cmp"
	"slices"

	"github.com/basalt-db/basalt/internal/store/segment"
)

// sifter is one goroutine's use of the bitmaps of a scan's key sets. It tries first those that drop most, and rests those
// that drop few.
type sifter struct {
	filters []*keyFilter
	pieces  int
}

type keyFilter struct {
	segment.Sieve
	tried, passed float64 // Rows, of which the later count for more.
	resting       int     // Rounds.
}

func newSifter(sets []narrowing) (s sifter) {
	for _, set := range sets {
		s.filters = append(s.filters, &keyFilter{Sieve: segment.Sieve{Path: set.path, Set: set.bitmap, Lo: set.lo}})
	}
	return s
}

// apply drops some or all of the rows whose keys are not in the sets.
func (s *sifter) apply(t *segment.Table, rows segment.Slots) segment.Slots {
	const round = 4 // Pieces.
	for _, f := range s.filters {
		if f.resting == 0 && rows.N > 0 {
			f.tried += float64(rows.N)
			rows = f.Keep(t, rows)
			f.passed += float64(rows.N)
		}
	}
	if s.pieces++; s.pieces%round == 0 {
		s.review()
	}
	return rows
}

func (s *sifter) review() {
	const rest, mostPassed = 16, 0.75
	share := func(f *keyFilter) float64 { return f.passed / (f.tried + 1) }
	for _, f := range s.filters {
		if f.resting > 0 {
			f.resting--
			continue
		}
		if f.tried, f.passed = f.tried/2, f.passed/2; share(f) > mostPassed {
			f.resting = rest
		}
	}
	slices.SortStableFunc(s.filters, func(a, b *keyFilter) int { return cmp.Compare(share(a), share(b)) })
}
