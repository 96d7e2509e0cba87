package cluster

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// slack is how far a member's load may exceed the mean. A query waits for the most loaded leaf, so it is small; with
// none, each new key would move several others.
const slack = 1.03

// Place is [PlaceWeighted] for keys that weigh the same.
func Place(keys []string, members []Member) []int {
	return PlaceWeighted(keys, slices.Repeat([]int64{1}, len(keys)), members)
}

// PlaceWeighted gives each key to a member by rendezvous hashing with bounded load, and returns, for each key, its
// member's index. Heavy keys choose first, and one that fits nowhere goes to the least loaded member. The choice depends
// on the sets of keys and of IDs, not on their order, and few keys move when either changes. It returns nil if there
// are no members.
func PlaceWeighted(keys []string, weights []int64, members []Member) []int {
	if len(members) == 0 {
		return nil
	}
	seeds := make([]uint64, len(members))
	for i, m := range members {
		seeds[i] = xxh3.HashString(m.ID)
	}
	hashes, order, total := make([]uint64, len(keys)), make([]int, len(keys)), int64(0)
	for i, key := range keys {
		hashes[i], order[i], total = xxh3.HashString(key), i, total+weights[i]
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(hashes[a], hashes[b]))
	})
	limit := int64(slack * float64(total) / float64(len(members)))
	placed, loads := make([]int, len(keys)), make([]int64, len(members))
	for _, k := range order {
		best, leastOver, bestScore := -1, int64(0), uint64(0)
		for i, seed := range seeds {
			over, score := max(0, loads[i]+weights[k]-limit), mix(hashes[k]^seed)
			if best < 0 || over < leastOver || over == leastOver && score > bestScore {
				best, leastOver, bestScore = i, over, score
			}
		}
		placed[k] = best
		loads[best] += weights[k]
	}
	return placed
}

// mix spreads every bit of x over the result.
func mix(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * odd
	return x ^ x>>32
}
