package segment

import (
	"slices"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// Costs, in nanoseconds or so, that choose between indexes and a scan.
const (
	listCost  = 2  // Taking a row from an index, and looking for it among those of another.
	slotCost  = 15 // More, if a bitmap says which rows have the field.
	sortCost  = 5  // Putting it in order, if the index has not.
	probeCost = 6  // Testing a column at one row.

	passCost   = 50  // Starting on a column in a block.
	bitCost    = 8   // Comparing a block of codes, for each bit of their width.
	unpackCost = 100 // More for the block, unless they are compared where they lie.
	// A scan probes a block that has no more rows left than this.
	probedRows = 32
)

// listsFor returns the tests, which are in order of count, whose rows cost less to list than the rows so far do to probe:
// at least one if none is listed yet. It also returns the cost of all the tests, when the zones leave a share of the table.
func listsFor(tests, listed []*condition, total int, share float64, distant bool) (more []*condition, cost float64) {
	rows, ordered := -1.0, false
	if len(listed) > 0 {
		rows = share * float64(listed[0].count)
	}
	for _, c := range tests {
		switch count := float64(c.count); {
		case !c.listable():
			continue
		case rows < 0:
			rows, ordered = share*count, c.isPoint()
		case len(more) == 0 && len(listed) > 0 && c.count < listed[0].count:
			rows = min(rows, share*count)
		case distant && c.count <= total/distantShare && rows >= 1, // Its list is on the way already.
			!distant && c.listCost() < rows*probeCost && rows > fewRows:
			rows, ordered = rows*count/float64(total), c.isPoint()
		default:
			continue
		}
		more, cost = append(more, c), cost+c.listCost()
	}
	if !ordered {
		cost += rows * sortCost
	}
	for _, c := range tests {
		if !slices.Contains(more, c) {
			cost, rows = cost+rows*probeCost, rows*min(float64(c.count)/(share*float64(total)+1), 1)
		}
	}
	return more, cost
}

// scanCost returns the cost of applying tests, which are in order of count, to some blocks of a table.
func scanCost(tests []*condition, total, blocks int) float64 {
	cost, rows := 0.0, float64(vector.Size)
	for _, c := range tests {
		for _, cl := range c.clauses {
			if rows <= probedRows {
				cost += min(rows, 1)*passCost + rows*probeCost
			} else if cost += passCost; cl.spans != nil {
				width := cl.column.codes().Width
				if cost += float64(width) * bitCost; width > kernel.MaxNarrow && width != 32 || len(cl.spans) > 1 {
					cost += unpackCost
				}
			}
		}
		rows *= min(float64(c.count)/float64(min(total, blocks*vector.Size)+1), 1)
	}
	return cost * float64(blocks)
}

func (c *condition) listCost() float64 {
	if slices.ContainsFunc(c.clauses, func(cl clause) bool { return cl.column.Present.bits != nil }) {
		return float64(c.count) * (listCost + slotCost)
	}
	return float64(c.count) * listCost
}

// isPoint reports whether a condition is one value of one column, whose rows an index lists in order.
func (c *condition) isPoint() bool {
	return len(c.clauses) == 1 && len(c.clauses[0].spans) == 1 && c.clauses[0].spans[0].lo == c.clauses[0].spans[0].hi
}
