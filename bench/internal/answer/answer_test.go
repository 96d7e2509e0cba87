package answer

import "testing"

// rows makes a row of each pair of characters: a sort key, and a value.
func rows(pairs string) (out []Row) {
	for i := 0; i < len(pairs); i += 2 {
		out = append(out, Row{pairs[i : i+1], pairs[i+1 : i+2]})
	}
	return out
}

func TestRankingAllowsOnlyTies(t *testing.T) {
	ranking, err := Rank(rows("1a2a2a2b2c3a3b"), rows("1a2c2b2a2a3b3a"))
	if err != nil || len(ranking) != 3 {
		t.Fatalf("got %v, %v; want three groups", ranking, err)
	}
	for firstFour, right := range map[string]bool{
		"1a2a2a2b": true, "1a2c2a2b": true,
		"2a1a2a2b": false, "1a2b2b2c": false, "1a2a2b3a": false, "1a2a2b": false, "1a2a2b2d": false,
	} {
		if err := ranking.Check(rows(firstFour), 4); (err == nil) != right {
			t.Errorf("%s: got %v", firstFour, err)
		}
	}
}

func TestAnyOrderCountsRepeats(t *testing.T) {
	if err := AnyOrder(rows("1a2b1a"), rows("2b1a1a")); err != nil {
		t.Error(err)
	}
	if AnyOrder(rows("1a2b2b"), rows("2b1a1a")) == nil {
		t.Error("different multisets agree")
	}
}
