package segment

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

func TestInternerTellsShortTextsApart(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	texts := make([]string, 20000)
	for i := range texts {
		for range rng.IntN(12) {
			texts[i] += []string{"\x00", "a"}[rng.IntN(2)]
		}
	}
	var x interner
	x.reset()
	for i, code := range x.add(nil, texts) {
		if x.distinct[code] != texts[i] {
			t.Fatalf("%q is taken for %q", texts[i], x.distinct[code])
		}
	}
	if want := len(slices.Compact(slices.Sorted(slices.Values(texts)))); len(x.distinct) != want {
		t.Errorf("%d distinct texts, want %d", len(x.distinct), want)
	}
}

// Only some subtrees are copied when paths gain or lose their columns, and the inputs disagree on which those are.
func TestReshapingKeepsDocuments(t *testing.T) {
	shapes := []string{
		`"a":{"same":"x","map":{"k%d":1}}`, `"a":%d`, `"a":{"map":[{"k%d":1},2]}`, `"b":[{"same":1,"map":{"k%d":[1]}}]`, `"c":{"same":%d}`, `"k%d":1`,
	}
	for seed := range uint64(8) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var inputs []Input
		var want []value.Value
		for part := range 3 {
			var docs []value.Value
			var rows []uint32
			for row := range 1500 {
				members := fmt.Sprintf(shapes[rng.IntN(len(shapes)-int(seed%2))], rng.IntN(1+part*1000))
				doc, err := value.ParseJSON(fmt.Appendf(nil, `{"_id":"%d %d",%s,"t":"%s"}`, part, row, members, strings.Repeat("y", row%5)))
				if docs = append(docs, doc); err != nil {
					t.Fatal(err)
				} else if rng.IntN(4) > 0 {
					rows, want = append(rows, uint32(row)), append(want, doc)
				}
			}
			table := freshTable(docs)
			if form := rng.IntN(3); form == 0 {
				table = table.Pack()
			} else if form == 1 {
				table, _ = sealed(t, Input{Table: table})
			}
			inputs = append(inputs, Input{Table: table, Rows: rows})
		}
		merged, _ := sealed(t, inputs...)
		if err := firstDifference(merged, want); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, row := range []int{len(want) / 2, len(want) - 1, len(want) - 2, len(want) - 3} {
			path, v := value.Path{}, want[row]
			for v.Kind() == value.Object {
				m := v.Members()[min(1, len(v.Members())-1)]
				if len(path) > 0 {
					m = v.Members()[0]
				}
				path, v = append(path, value.Path{{Key: m.Key}}...), m.Value
			}
			got, _ := selected(merged, Predicate{{Path: path, Ranges: []Range{{Lo: v, Hi: v}}}}, ByIndex)
			if v.Kind() != value.Array && !slices.Contains(got, uint32(row)) {
				t.Errorf("seed %d: the index does not find %s", seed, want[row])
			}
		}
	}
}
