package segment

import "github.com/basalt-db/basalt/internal/value"

// Predicate is a filter that an index can answer. A row passes if it passes any of the terms.
type Predicate []Term

// Term passes the rows whose value at Path lies in one of Ranges, as SQL compares. With [value.AnyElement] steps, one
// such value is enough.
type Term struct {
	Path       value.Path
	Ranges     []Range
	NotNull    bool // Any value but null passes, and Ranges is unused.
	Cast       bool // The value is cast to a timestamp first, which may fail.
	OnlyString bool // Values of other kinds do not pass, even if they compare with strings.
}

// Range is the values between two bounds. An undefined bound is open-ended; at least one is set, and neither is null.
type Range struct {
	Lo, Hi         value.Value
	LoOpen, HiOpen bool // The bound itself is outside.
}

func (r Range) isPoint() bool {
	return !r.LoOpen && !r.HiOpen && !r.Lo.IsNull() && r.Lo.Kind() == r.Hi.Kind() && value.Compare(r.Lo, r.Hi) == 0
}

// Access overrides how [Filter.Select] finds rows.
type Access uint8

// The access paths.
const (
	Cheapest Access = iota
	ByIndex
	ByScan
)
