package expr

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/vector"
)

// walk takes a lambda over the elements of arrays, one array for each parameter, a batch at a time.
type walk struct {
	*lambda
	name    string
	listers []lister
	lists   []*vector.List

	// The elements of all rows are numbered in one series, in which those of a row run from bounds[row].
	bounds []int
	first  int      // The number of the batch's first element.
	absent []uint32 // The rows where a value is no array, whose result is null.
	runs   []bool   // Whether a list's elements lie in the order of the series.
}

// walk compiles a call whose last argument is a lambda and whose others are its arrays.
func (c compiler) walk(n *Node) walk {
	last := len(n.Args) - 1
	w := walk{lambda: c.compileLambda(n.Args[last])}
	if n.Higher != nil {
		w.name = n.Higher.Name
	}
	for _, arg := range n.Args[:last] {
		w.listers = append(w.listers, c.list(arg))
	}
	return w
}

// start lists the arrays of the rows of s.
func (w *walk) start(s *scope) (err error) {
	w.lists, w.runs = vector.Resize(w.lists, len(w.listers)), vector.Resize(w.runs, len(w.listers))
	for i, l := range w.listers {
		if w.lists[i], err = l.list(s); err != nil {
			return err
		}
	}
	w.begin(s)
	return w.number(s)
}

func (w *walk) total() int { return w.bounds[len(w.bounds)-1] }

func (w *walk) number(s *scope) error {
	n, first := s.batch.N, w.lists[0]
	w.bounds, w.absent = vector.Resize(w.bounds, n+1), append(w.absent[:0], first.Absent...)
	if len(w.lists) == 1 {
		total, ends, bounds := 0, first.Ends[:n], w.bounds[:n]
		gaps, next := uint32(0), first.Starts[0]
		for row, start := range first.Starts[:n] {
			bounds[row], gaps, next = total, gaps|(start^next), ends[row]
			total += int(next - start)
		}
		w.bounds[n], w.runs[0] = total, gaps == 0 && first.Order == nil
		return nil
	}
	if err := w.align(s); err != nil {
		return err
	}
	for i, l := range w.lists {
		gaps, bounds, base := uint32(0), w.bounds[:n], l.Starts[0]
		for row, start := range l.Starts[:n] {
			gaps |= start - base - uint32(bounds[row])
		}
		w.runs[i] = gaps == 0 && l.Order == nil && w.total() == int(uint32(w.total()))
	}
	return nil
}

// align numbers the elements of several arrays, leaving out the rows that lack one.
func (w *walk) align(s *scope) error {
	for _, l := range w.lists[1:] {
		w.absent = append(w.absent, l.Absent...)
	}
	slices.Sort(w.absent)
	w.absent, w.bounds[0] = slices.Compact(w.absent), 0
	absent := w.absent
	for row := range s.batch.N {
		size := w.lists[0].Len(row)
		if len(absent) > 0 && absent[0] == uint32(row) {
			size, absent = 0, absent[1:]
		} else if i := slices.IndexFunc(w.lists, func(l *vector.List) bool { return l.Len(row) != size }); i >= 0 {
			if !s.lenient() {
				return fault.New(fault.Query, "%s needs arrays of one length, but met lengths %d and %d",
					strings.ToUpper(w.name), size, w.lists[i].Len(row))
			}
			s.fail(uint32(row))
			size = 0
		}
		w.bounds[row+1] = w.bounds[row] + size
	}
	return nil
}

// each loads every batch of elements in turn.
func (w *walk) each(visit func() error) error { return w.batches(true, visit) }

// batches is each, but leaves the owners unset if neither the caller nor the lambda's captures want them.
func (w *walk) batches(wantOwners bool, visit func() error) error {
	row := 0
	for w.first = 0; w.first < w.total(); w.first += vector.Size {
		n := min(vector.Size, w.total()-w.first)
		after, _ := slices.BinarySearch(w.bounds[row:], w.first+1)
		row += after - 1
		if w.owners = vector.Resize(w.owners, n); wantOwners || len(w.node.Args) > 1 {
			w.findOwners(row)
		}
		for i, l := range w.lists {
			if in := &w.inputs[i]; w.runs[i] {
				in.elements, in.picks = l.Elements, vector.Picks{First: int(l.Starts[0]) + w.first, N: n}
			} else {
				w.pick(i, l.Elements, w.findElements(l, row, &in.buf))
			}
		}
		if err := w.load(); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

// findOwners sets the owner of each element of the batch, given that of the first. Marking where rows start has no
// branch that depends on an array's length, as a loop for each array would.
func (w *walk) findOwners(row int) {
	owners, bounds, first := w.owners, w.bounds, w.first
	clear(owners)
	for next := row + 1; bounds[next]-first < len(owners); next++ {
		owners[bounds[next]-first] = uint32(next)
	}
	owner := uint32(row)
	for i, mark := range owners {
		owner = max(owner, mark)
		owners[i] = owner
	}
}

// findElements lists the batch's elements in l, given the owner of the first. To the same end, it writes eight numbers
// for even a short array, and lets the next overwrite the surplus.
func (w *walk) findElements(l *vector.List, row int, buf *[]uint32) []uint32 {
	const stride = 8
	n, bounds, first := len(w.owners), w.bounds, w.first
	*buf = vector.Resize(*buf, n+stride)
	at := *buf
	for from := 0; from < n; row++ {
		to, k := min(bounds[row+1]-first, n), l.Starts[row]+uint32(first+from-bounds[row])
		for {
			p := (*[stride]uint32)(at[from:])
			p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = k, k+1, k+2, k+3, k+4, k+5, k+6, k+7
			if from, k = from+stride, k+stride; from >= to {
				break
			}
		}
		from = to
	}
	if at = at[:n]; l.Order != nil {
		kernel.Lookup32(at, l.Order, at)
	}
	return at
}
