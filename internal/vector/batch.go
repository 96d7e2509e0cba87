package vector

// Source makes the columns of a [Batch] when they are first asked for.
type Source interface {
	// Fill sets out to the given rows of a column, or to every row when rows is nil.
	Fill(column int, rows []uint32, out *Vector)
}

// Batch is up to [Size] rows whose columns are fetched late: only when asked for, and only for the rows left by then.
// The zero Batch is ready for [Batch.Hold], [Batch.Defer] or [Batch.Select]. One goroutine uses it at a time.
type Batch struct {
	N int

	version uint64
	columns []*Vector // Nil until fetched.
	own     []Vector

	source Source
	parent *Batch
	rows   []uint32 // Of the parent.
	origin []uint32 // Of the source; empty until needed.
}

// Hold makes b a batch of n rows with ready columns.
func (b *Batch) Hold(n int, columns ...*Vector) {
	b.N, b.source, b.parent, b.version = n, nil, nil, b.version+1
	b.columns = append(b.columns[:0], columns...)
}

// Defer makes b a batch of n rows whose width columns come from source.
func (b *Batch) Defer(n, width int, source Source) {
	b.N, b.source, b.parent, b.version = n, source, nil, b.version+1
	b.columns = Zeroed(b.columns, width)
	if len(b.own) < width {
		b.own = make([]Vector, width)
	}
}

// Select makes b the given rows of parent, which may repeat and must not be empty. Both must stay unchanged while b is
// in use.
func (b *Batch) Select(parent *Batch, rows []uint32) {
	b.Defer(len(rows), len(parent.columns), parent.source)
	b.parent, b.rows, b.origin = parent, rows, b.origin[:0]
}

// Version changes whenever b is given other rows.
func (b *Batch) Version() uint64 { return b.version }

// Width returns the number of columns.
func (b *Batch) Width() int { return len(b.columns) }

// Column returns column i, which the caller must not change.
func (b *Batch) Column(i int) *Vector {
	if b.columns[i] == nil {
		out := &b.own[i]
		if b.parent.holds(i) {
			out.Take(b.parent.Column(i), b.rows)
		} else {
			b.source.Fill(i, b.sourceRows(), out)
		}
		b.columns[i] = out
	}
	return b.columns[i]
}

func (b *Batch) holds(column int) bool {
	return b != nil && (b.columns[column] != nil || b.parent.holds(column))
}

func (b *Batch) sourceRows() []uint32 {
	switch {
	case b.parent == nil:
		return nil
	case b.parent.parent == nil:
		return b.rows
	case len(b.origin) == 0:
		b.origin = Gather(b.origin, b.parent.sourceRows(), b.rows)
	}
	return b.origin
}
