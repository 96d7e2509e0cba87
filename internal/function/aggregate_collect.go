package function

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// collector keeps every row of every group, in order of arrival, for the aggregates that need them all. The rows lie in
// shared columns, chained by group. A group's partial state is an array with an array for each column.
type collector struct {
	keepNulls bool // Otherwise a row whose first argument is null is skipped.
	columns   []vector.Vector
	previous  []uint32 // For each row, one more than the group's row before it, or zero.
	last      []uint32 // Likewise for each group.
	boxed     int      // Bytes of texts and nested values.

	rows    []uint32
	partial vector.Vector
}

func (c *collector) Grow(groups int) { c.last = grown(c.last, groups) }

func (c *collector) Bytes() int {
	n := sizeOf(c.previous) + sizeOf(c.last) + c.boxed
	for i := range c.columns {
		v := &c.columns[i]
		n += sizeOf(v.Words) + sizeOf(v.Texts) + sizeOf(v.Nested) + sizeOf(v.Tags)
	}
	return n
}

// admit readies the collector for n more rows.
func (c *collector) admit(n, width int) error {
	if c.columns == nil {
		c.columns = make([]vector.Vector, width)
	}
	if len(c.previous)+n > math.MaxInt32 {
		return fault.New(fault.TooLarge, "an aggregate would hold more than %d rows", math.MaxInt32)
	}
	return nil
}

func (c *collector) link(g uint32) {
	c.previous = append(c.previous, c.last[g])
	c.last[g] = uint32(len(c.previous))
}

func (c *collector) push(column int, x value.Value) {
	c.columns[column].Push(x)
	c.boxed += footprint(x)
}

func (c *collector) Add(n int, groups []uint32, args []*vector.Vector) error {
	if err := c.admit(n, len(args)); err != nil {
		return err
	}
	if v := args[0]; len(args) == 1 && v.Kind.IsWord() && v.Tags == nil && v.Dict == nil {
		c.columns[0].Append(v)
		for _, g := range groupsOf(groups, n) {
			c.link(g)
		}
		return nil
	}
	for i, g := range groupsOf(groups, n) {
		if c.keepNulls || !args[0].Value(i).IsNull() {
			for j, a := range args {
				c.push(j, defined(a.Value(i)))
			}
			c.link(g)
		}
	}
	return nil
}

// rowsOf returns a group's rows in order of arrival, valid until the next call.
func (c *collector) rowsOf(g uint32) []uint32 {
	c.rows = c.rows[:0]
	for row := c.last[g]; row != 0; row = c.previous[row-1] {
		c.rows = append(c.rows, row-1)
	}
	slices.Reverse(c.rows)
	return c.rows
}

// valuesOf returns a new list of one column's values.
func (c *collector) valuesOf(column int, rows []uint32) []value.Value {
	list := make([]value.Value, len(rows))
	for i, row := range rows {
		list[i] = c.columns[column].Value(int(row))
	}
	return list
}

func (c *collector) Partial(first, n int) []*vector.Vector {
	fill(&c.partial, n, func(i int) value.Value {
		rows := c.rowsOf(uint32(first + i))
		if len(rows) == 0 {
			return value.NewNull()
		}
		columns := make([]value.Value, len(c.columns))
		for j := range columns {
			columns[j] = value.NewArray(c.valuesOf(j, rows))
		}
		return value.NewArray(columns)
	})
	return []*vector.Vector{&c.partial}
}

func (c *collector) Combine(groups []uint32, partial []*vector.Vector) error {
	for i, g := range groupsOf(groups, partial[0].N) {
		saved := partial[0].Value(i)
		if saved.IsNull() {
			continue
		}
		columns := saved.Elems()
		if err := c.admit(len(columns[0].Elems()), len(columns)); err != nil {
			return err
		}
		for j, column := range columns {
			for _, x := range column.Elems() {
				c.push(j, x)
			}
		}
		for range columns[0].Elems() {
			c.link(g)
		}
	}
	return nil
}

// OrderKey is the direction of one key of an aggregate's ORDER BY.
type OrderKey struct{ Desc, NullsFirst bool }

// Ordered returns an aggregate that hands agg each group's rows in order. It takes agg's arguments, of which there are
// args, and then the keys. Rows that tie are in the order of their arguments. Repeated arguments are dropped if
// distinct is set, and then offset and limit apply; a negative limit is none.
func Ordered(agg *Aggregate, args int, keys []OrderKey, distinct bool, limit, offset int) *Aggregate {
	if limit < 0 {
		limit = math.MaxInt32
	}
	order := rowOrder{agg, args, keys, distinct, min(limit, math.MaxInt32), min(offset, math.MaxInt32)}
	recipe := agg.Recipe
	recipe.Ordered, recipe.Args, recipe.Keys, recipe.Distinct, recipe.Limit, recipe.Offset = true, args, keys, distinct, order.limit, order.offset
	return &Aggregate{Name: agg.Name, MinArgs: args + len(keys), MaxArgs: args + len(keys), Recipe: recipe, New: func() Accumulator {
		return &ordered{collector: collector{keepNulls: true}, rowOrder: order}
	}}
}

type rowOrder struct {
	inner         *Aggregate
	args          int
	keys          []OrderKey
	distinct      bool
	limit, offset int
}

type ordered struct {
	collector
	rowOrder
}

func (o *ordered) Add(n int, groups []uint32, args []*vector.Vector) error {
	if len(args) == 0 { // COUNT(*) with only a limit.
		args = []*vector.Vector{new(vector.Vector)}
		args[0].SetConst(value.NewNull(), n)
	}
	defer o.prune()
	return o.collector.Add(n, groups, args)
}

func (o *ordered) Combine(groups []uint32, partial []*vector.Vector) error {
	defer o.prune()
	return o.collector.Combine(groups, partial)
}

// prune drops the rows past the limit once they are most of those held.
func (o *ordered) prune() {
	if len(o.previous) < vector.Size || len(o.previous)/2/len(o.last) <= o.offset+o.limit {
		return
	}
	kept := collector{keepNulls: true, columns: make([]vector.Vector, len(o.columns)), last: make([]uint32, len(o.last))}
	for g := range uint32(len(o.last)) {
		for _, row := range o.leading(g) {
			for j := range o.columns {
				kept.push(j, o.columns[j].Value(int(row)))
			}
			kept.link(g)
		}
	}
	o.collector = kept
}

func (o *ordered) compare(a, b uint32) int {
	for i, key := range o.keys {
		x, y := o.columns[o.args+i].Value(int(a)), o.columns[o.args+i].Value(int(b))
		if order := value.Compare(x, y); order != 0 {
			if null := x.IsNull() || y.IsNull(); null && key.NullsFirst || !null && key.Desc {
				return -order
			}
			return order
		}
	}
	for i := range o.args {
		if order := value.CompareStrict(o.columns[i].Value(int(a)), o.columns[i].Value(int(b))); order != 0 {
			return order
		}
	}
	return 0
}

// leading returns a group's rows in order, up to the end of the limit.
func (o *ordered) leading(g uint32) []uint32 {
	rows := o.rowsOf(g)
	if len(o.keys) > 0 || o.distinct {
		slices.SortFunc(rows, o.compare)
	}
	if o.distinct {
		seen := map[string]bool{}
		var key []byte
		rows = slices.DeleteFunc(rows, func(row uint32) bool {
			key = key[:0]
			for i := range o.args {
				key = value.AppendKey(key, o.columns[i].Value(int(row)))
			}
			if seen[string(key)] {
				return true
			}
			seen[string(key)] = true
			return false
		})
	}
	return rows[:min(len(rows), o.offset+o.limit)]
}

func (o *ordered) Result(groups []uint32, out *vector.Vector) error {
	groups = wanted(groups)
	var rows, targets []uint32
	for i, g := range groups {
		leading := o.leading(g)
		for _, row := range leading[min(o.offset, len(leading)):] {
			rows, targets = append(rows, row), append(targets, uint32(i))
		}
	}
	inner := o.inner.New()
	inner.Grow(len(groups))
	args := make([]*vector.Vector, o.args)
	for i := range args {
		args[i] = new(vector.Vector)
	}
	for first := 0; first < len(rows); first += vector.Size {
		end := min(first+vector.Size, len(rows))
		for i, a := range args {
			a.Take(&o.columns[i], rows[first:end])
		}
		if err := inner.Add(end-first, targets[first:end], args); err != nil {
			return err
		}
	}
	return inner.Result(vector.Sequence(nil, 0, len(groups)), out)
}

// descendingAggregates has the ordered-set aggregates, each with its form for a descending key.
var descendingAggregates = map[*Aggregate]*Aggregate{}

// WithinGroup returns the aggregate for agg(args) WITHIN GROUP (ORDER BY x), which takes x and then args. It returns
// nil unless agg is one of those that sort their first argument themselves.
func WithinGroup(agg *Aggregate, desc bool) *Aggregate {
	if descending := descendingAggregates[agg]; descending == nil || desc {
		return descending
	}
	return agg
}
