package kernel

// Carve returns n items from the end of chunk. If they do not fit it starts a chunk twice as large, though of no more than
// most items unless n is.
func Carve[S ~[]T, T any](chunk *S, n, most int) []T {
	if cap(*chunk)-len(*chunk) < n {
		*chunk = make(S, 0, max(n, min(2*cap(*chunk)+16, most)))
	}
	start := len(*chunk)
	*chunk = (*chunk)[:start+n]
	return (*chunk)[start : start+n : start+n]
}
