package segment

// Order returns the name of the order that a segment's rows are in, or "".
func (t *Table) Order() string { return t.order }

// Sealed reports whether the table is a segment.
func (t *Table) Sealed() bool { return t.file != nil }

// Sorted returns one input that has the rows of several in another order, and gives that order a name which the segment
// keeps. The rows are numbered across the inputs; order lists them as they are to be, and Sorted may keep it.
func Sorted(inputs []Input, order []uint32, name string) Input {
	if len(inputs) > 1 {
		b := NewBuilder()
		for _, in := range inputs {
			b.Append(in.Table, in.Rows)
		}
		inputs = []Input{{Table: b.View()}}
	}
	t := *inputs[0].Table
	t.order = name
	return Input{Table: &t, Rows: inputs[0].slots().Take(order, new([]uint32)).At}
}
