package kernel

import "strings"

// Index returns the position of the first needle in haystack, or -1. It is [strings.Index] tuned for long haystacks.
//
// Vectors find the places where the first, middle and last bytes of the needle match, and only those are compared
// in full. If the failures come to cost more than the text they skip, strings.Index takes over.
func Index(haystack, needle string) int {
	if level == Portable || len(needle) < 2 {
		return strings.Index(haystack, needle)
	}
	const step = 64 // The positions that assembly tries at once.
	at, wasted := 0, 0
	for {
		count := len(haystack) - len(needle) + 1 - at
		if count < step || wasted > at+1024 {
			break
		}
		var skipped int
		if level == AVX512 {
			skipped = candidateAVX512(haystack[at:], needle, count)
		} else {
			skipped = candidateAVX2(haystack[at:], needle, count)
		}
		at += skipped
		if strings.HasPrefix(haystack[at:], needle) {
			return at
		}
		at++
		wasted += 16 + len(needle)/4
	}
	if i := strings.Index(haystack[at:], needle); i >= 0 {
		return at + i
	}
	return -1
}
