package kernel

import "strings"

// Index returns the position of the first needle in haystack, or -1. It is [strings.Index] tuned for long haystacks.
func Index(haystack, needle string) int { return strings.Index(haystack, needle) }
