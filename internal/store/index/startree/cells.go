package startree

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// cellRows is the most rows in a cell, and so the most that the death of one makes a query read.
	cellRows = 256

	// A segment has no tree if it has more groups than one for every groupShare rows, and than fewGroups; or if the
	// tree's file would be larger than one part in sizeShare of the segment, and than smallFile.
	groupShare = 8
	fewGroups  = 32 << 10
	sizeShare  = 2
	smallFile  = 4 << 20

	// BuildBytesPerRow is about the most memory that building a tree takes.
	BuildBytesPerRow = 4*MaxKeys + 16
)

var errTooManyGroups = errors.New("the keys have too many combinations")

// cells is the stored part of a tree, for a run of a table's rows.
type cells struct {
	records
	run
}

// records is the keys and states of a tree's records, of which the cells come first.
type records struct {
	split  []int           // The keys, in the order of the tree's levels.
	values [][]value.Value // Of each key.
	codes  [][]uint32      // By key and record.
	states []vector.Vector // By record.
}

// run says which rows of a table each of some cells stands for.
type run struct {
	first, rows int
	starts      []uint32 // Where each cell's rows start in members, and then the number of rows.
	members     []byte   // Packed: the rows, less first, cell by cell.
	cellOf      []byte   // Packed: the cell of each row.
}

func widthFor(count int) uint { return uint(bits.Len(uint(count))) }

func (r *run) count() int { return len(r.starts) - 1 }

// arrange chooses the order of the levels, and returns the first n of some items in the order of their codes. The
// second list is as long, and free for any use.
func (r *records) arrange(codes [][]uint32, n int) (order, spare []uint32) {
	for k := range r.values {
		r.split = append(r.split, k)
	}
	// With the most varied key first, its star takes away the most.
	slices.SortStableFunc(r.split, func(a, b int) int { return len(r.values[b]) - len(r.values[a]) })
	order, spare = vector.Sequence(nil, 0, n), make([]uint32, n)
	for _, k := range slices.Backward(r.split) {
		countingSort(spare, order, codes[k], len(r.values[k]))
		order, spare = spare, order
	}
	return order, spare
}

// eachBatch calls visit with the rows, a batch at a time, and their place among them.
func (c *cells) eachBatch(pace func() error, visit func(at int, rows segment.Slots) error) error {
	for at := 0; at < c.rows; at += vector.Size {
		if err := cmp.Or(pace(), visit(at, segment.Slots{First: c.first + at, N: min(vector.Size, c.rows-at)})); err != nil {
			return err
		}
	}
	return nil
}

// gather groups a run of rows, dead ones included, into cells.
func (x *Index) gather(table *segment.Table, first, rows int, pace func() error) (*cells, error) {
	c := &cells{records{codes: make([][]uint32, len(x.Keys))}, run{first: first, rows: rows}}
	limit := max(rows/groupShare, fewGroups)
	e := x.newEvaluator()
	e.rows.Dictionaries = &segment.Dictionaries{Expected: rows}
	byRow := make([][]uint32, len(x.Keys))
	for k, key := range x.Keys {
		program, coder := expr.Compile(key, nil), newCoder()
		byRow[k] = make([]uint32, rows)
		err := c.eachBatch(pace, func(at int, rows segment.Slots) error {
			v, err := program.Eval(e.rows.Load(table, rows))
			if err != nil {
				return err
			}
			if coder.codeAll(byRow[k][at:], v); len(coder.values) > limit {
				return errTooManyGroups
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		c.values = append(c.values, coder.values)
	}
	order, cellOf := c.arrange(byRow, rows)
	groups := 0
	for i, row := range order {
		differs := i == 0
		for k := 0; k < len(byRow) && !differs; k++ {
			differs = byRow[k][row] != c.codes[k][len(c.starts)-1]
		}
		if differs {
			groups++
		}
		if differs || i-int(c.starts[len(c.starts)-1]) == cellRows {
			c.starts = append(c.starts, uint32(i))
			for k := range byRow {
				c.codes[k] = append(c.codes[k], byRow[k][row])
			}
		}
		if cellOf[row] = uint32(len(c.starts) - 1); groups > limit {
			return nil, errTooManyGroups
		}
	}
	c.starts = append(c.starts, uint32(rows))
	c.members, c.cellOf = kernel.Pack(nil, order, widthFor(rows)), kernel.Pack(nil, cellOf, widthFor(c.count()))

	states := x.newStates(c.count())
	err := c.eachBatch(pace, func(at int, rows segment.Slots) error { return e.add(states, table, rows, cellOf[at:at+rows.N]) })
	if err != nil {
		return nil, err
	}
	c.states = make([]vector.Vector, x.offsets[len(x.Calls)])
	for at := 0; at < c.count(); at += vector.Size {
		for i, state := range states {
			for j, partial := range state.Partial(at, min(vector.Size, c.count()-at)) {
				column := &c.states[x.offsets[i]+j]
				if at == 0 {
					column.SetConst(partial.Value(0).Clone(), c.count())
				}
				for n := range partial.N {
					store(column, at+n, partial.Value(n))
				}
			}
		}
	}
	return c, nil
}

// countingSort sets dst to rows in the order of their codes, which are below limit. Ties keep their order.
func countingSort(dst, rows, codes []uint32, limit int) {
	next := make([]uint32, limit+1)
	for _, code := range codes {
		next[code+1]++
	}
	for code := range limit {
		next[code+1] += next[code]
	}
	for _, row := range rows {
		code := codes[row]
		dst[next[code]] = row
		next[code]++
	}
}
