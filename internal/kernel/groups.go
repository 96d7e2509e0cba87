package kernel

import "unsafe"

// FewGroups is the most groups for [CountGroups] and [SumGroups].
const FewGroups = 64

const (
	// registerGroups is how many groups' totals AVX-512 keeps in registers.
	registerGroups = 8
	// Consecutive rows often update one place in memory, and each would wait for the last. So Go spreads each group's
	// total over several ways.
	ways = 4
)

// CountGroups adds to counts[g] how many of groups are g. All must be below len(counts).
func CountGroups(counts []int64, groups []uint32) {
	if l, n := split(len(groups), 128); l == AVX512 && len(counts) <= registerGroups {
		var some [registerGroups]uint32
		count8AVX512(&some, groups[:n])
		for g := range counts {
			counts[g] += int64(some[g])
		}
		groups = groups[n:]
	}
	if len(groups) >= 2*ways*len(counts) {
		var spread [FewGroups][ways]uint32
		for ; len(groups) >= ways; groups = groups[ways:] {
			spread[groups[0]%FewGroups][0]++
			spread[groups[1]%FewGroups][1]++
			spread[groups[2]%FewGroups][2]++
			spread[groups[3]%FewGroups][3]++
		}
		for g, n := range spread[:len(counts)] {
			counts[g] += int64(n[0] + n[1] + n[2] + n[3])
		}
	}
	for _, g := range groups {
		counts[g]++
	}
}

// SumGroups adds rows[i] to sums[groups[i]] for every i in rows, in any order and wrapping on overflow. All groups must
// be below len(sums).
func SumGroups[T int64 | float64](sums []T, groups []uint32, rows []T) {
	groups = prefix(groups, len(rows))
	if l, n := split(len(rows), 16); l == AVX512 && len(sums) <= registerGroups {
		var some [registerGroups]T
		into, words := (*[registerGroups]int64)(unsafe.Pointer(&some)), unsafe.Slice((*int64)(unsafe.Pointer(&rows[0])), n)
		switch floats, few := T(1)/2 != 0, len(sums) <= registerGroups/2; {
		case floats && few:
			sum4FloatsAVX512(into, groups[:n], words)
		case floats:
			sum8FloatsAVX512(into, groups[:n], words)
		case few:
			sum4IntsAVX512(into, groups[:n], words)
		default:
			sum8IntsAVX512(into, groups[:n], words)
		}
		for g := range sums {
			sums[g] += some[g]
		}
		groups, rows = groups[n:], rows[n:]
	}
	if len(rows) >= 2*ways*len(sums) {
		var spread [FewGroups][ways]T
		for ; len(groups) >= ways && len(rows) >= ways; groups, rows = groups[ways:], rows[ways:] {
			spread[groups[0]%FewGroups][0] += rows[0]
			spread[groups[1]%FewGroups][1] += rows[1]
			spread[groups[2]%FewGroups][2] += rows[2]
			spread[groups[3]%FewGroups][3] += rows[3]
		}
		for g, x := range spread[:len(sums)] {
			sums[g] += (x[0] + x[1]) + (x[2] + x[3])
		}
	}
	for i, g := range groups {
		sums[g] += rows[i]
	}
}
