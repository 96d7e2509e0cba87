package plan

import "testing"

func TestJoinsArePlacedByCost(t *testing.T) {
	d := distributor{Topology: Topology{Leaves: 8}}
	for name, c := range map[string]struct {
		kind    JoinKind
		sizes   JoinSizes
		reduced bool
		want    JoinStrategy
	}{
		"a few keys with a few matches":    {Inner, JoinSizes{1e9, 10, 50, true}, true, Lookup},
		"a dimension under an aggregate":   {Inner, JoinSizes{1e9, 1e4, 1e9, true}, true, Broadcast},
		"a few keys that narrow nothing":   {Inner, JoinSizes{1e9, 10, 50, false}, false, Broadcast},
		"a left join under a limit":        {ProbeOuter, JoinSizes{1e9, 10, 1e9, true}, true, Broadcast},
		"two large sides":                  {Inner, JoinSizes{1e9, 1e8, 1e9, true}, true, Shuffle},
		"two small sides":                  {FullOuter, JoinSizes{1e3, 1e3, 1e3, true}, true, Lookup},
		"build rows that need all matches": {BuildAnti, JoinSizes{1e9, 1e6, 1e5, true}, true, Shuffle},
		"IN, which must see every null":    {MarkIn, JoinSizes{1e10, 1e8, 1e10, true}, true, Broadcast},
	} {
		if got := d.placement(&Join{Kind: c.kind, Keys: []JoinKey{{}}, Sizes: c.sizes}, c.reduced, true); got != c.want {
			t.Errorf("%s: got strategy %d, want %d", name, got, c.want)
		}
	}
}
