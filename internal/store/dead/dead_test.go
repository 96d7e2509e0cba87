package dead

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/vector"
)

// Every version is checked after all are built, so a page that is changed in place shows.
func TestSetsMatchModel(t *testing.T) {
	const n = 9 * vector.Size
	rng := rand.New(rand.NewPCG(1, 2))
	sets, models := []*Set{nil}, []map[uint32]bool{{}}
	for i := range 40 {
		model := maps.Clone(models[i])
		rows := make([]uint32, rng.IntN(i*i+1))
		for j := range rows {
			rows[j] = rng.Uint32N(n - vector.Size)
			model[rows[j]] = true
		}
		sets, models = append(sets, sets[i].With(rows)), append(models, model)
	}
	for i, s := range sets {
		model, earlier := models[i], rng.IntN(i+1)
		var live, since []uint32
		for row := range uint32(n) {
			page := s.Page(int(row / vector.Size))
			if inPage := page != nil && page[row%vector.Size/64]>>(row%64)&1 == 1; inPage != model[row] || s.Has(row) != model[row] {
				t.Fatalf("set %d, row %d: Page says %v and Has %v, want %v", i, row, inPage, s.Has(row), model[row])
			}
			if !model[row] {
				live = append(live, row)
			} else if !models[earlier][row] {
				since = append(since, row)
			}
		}
		if s.Count() != len(model) || s.Page(n/vector.Size-1) != nil {
			t.Fatalf("set %d counts %d, want %d, or has a page with no dead row", i, s.Count(), len(model))
		}
		if !slices.Equal(s.Live(n), live) || !slices.Equal(slices.Collect(s.Since(sets[earlier])), since) {
			t.Fatalf("set %d: Live or Since(set %d) differs from the model", i, earlier)
		}
	}
}
