package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/value"
)

// MayHoldTimes reports whether some value at a path may be a date or time. A string that spells one is not.
func (t *Table) MayHoldTimes(path value.Path) bool {
	n, _, rest := t.root.descend(path)
	if len(rest) > 0 {
		return n.residue != nil
	}
	return slices.ContainsFunc(n.columns, func(c *column) bool { return c.Kind.IsTemporal() })
}
