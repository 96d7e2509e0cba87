package cluster

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// slack is how far, in percent, a member's share may exceed the mean. With none, each new key would move several others.
const slack = 10

// Place gives each key to a member by rendezvous hashing with bounded load, and returns, for each key, its member's
// index. The choice depends on the sets of keys and of IDs, not on their order, and few keys move when either changes.
// It returns nil if there are no members.
func Place(keys []string, members []Member) []int {
	if len(members) == 0 {
		return nil
	}
	seeds := make([]uint64, len(members))
	for i, m := range members {
		seeds[i] = xxh3.HashString(m.ID)
	}
	hashes, order := make([]uint64, len(keys)), make([]int, len(keys))
	for i, key := range keys {
		hashes[i], order[i] = xxh3.HashString(key), i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(hashes[a], hashes[b]) })
	limit := max((len(keys)+len(members)-1)/len(members), len(keys)*(100+slack)/(100*len(members)))
	placed, loads := make([]int, len(keys)), make([]int, len(members))
	for _, k := range order {
		best, bestScore := -1, uint64(0)
		for i, seed := range seeds {
			if score := mix(hashes[k] ^ seed); loads[i] < limit && (best < 0 || score > bestScore) {
				best, bestScore = i, score
			}
		}
		placed[k] = best
		loads[best]++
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
