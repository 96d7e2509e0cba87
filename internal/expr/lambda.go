package expr

import (
	"math"
	"slices"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// lambda is a compiled body, and the source of the batches that it is evaluated over.
//
// Such a batch has a row for each element, of many arrays at once. Each path that the body follows into a parameter is
// a column, fetched late like any other, so a stored array of objects is read member by member and never built.
type lambda struct {
	node      *Node
	enclosing compiler
	body      condition
	columns   []local // Column 0 is instead the row of outer that each element belongs to.

	outer  *scope
	calls  int // Counts the scopes that outer has been.
	inputs []input
	owners []uint32 // They never descend.

	batch  vector.Batch
	scope  scope
	failed []uint32
	picked []uint32
}

// local is a path into a parameter.
type local struct {
	param  int
	path   value.Path
	asTime bool
}

// input is the values of one parameter in a batch.
type input struct {
	elements vector.Elements
	picks    vector.Picks
	buf      []uint32
}

var identity = &Node{Op: Lambda, Index: 1, Args: []*Node{{Op: Local}}}

func (c compiler) compileLambda(n *Node) *lambda {
	l := &lambda{node: n, enclosing: c, columns: make([]local, 1, 4), inputs: make([]input, n.Index)}
	l.body.step = compiler{env: c.env, lambda: l}.compile(n.Args[0]).isolated()
	return l
}

// captured returns the expression of the enclosing rows that n stands for, or nil.
func (c compiler) captured(n *Node) *Node {
	if n.Op != Local || n.Index < c.lambda.node.Index {
		return nil
	}
	return c.lambda.node.Args[1+n.Index-c.lambda.node.Index]
}

// local reports whether n is a parameter, or a fixed path into one.
func (c compiler) local(n *Node) (l local, ok bool) {
	if c.lambda == nil {
		return l, false
	}
	for ; n.Op == Call && n.Func.Name == "subscript"; n = n.Args[0] {
		switch x, _ := literal(n.Args[1], c.env); {
		case x.Kind() == value.String:
			l.path = append(l.path, value.Step{Key: x.Text()})
		case x.Kind() == value.Int && x.Word() >= 1 && x.Word() <= math.MaxInt32:
			l.path = append(l.path, value.Step{Index: int(x.Word())})
		default:
			return l, false
		}
	}
	slices.Reverse(l.path)
	l.param = n.Index
	return l, n.Op == Local && n.Index < c.lambda.node.Index
}

func (c compiler) isColumn(n *Node) bool {
	_, ok := c.local(n)
	return ok || n.Op == Column
}

func (l *lambda) column(want local) subtree {
	i := 1 + slices.IndexFunc(l.columns[1:], func(c local) bool {
		return c.param == want.param && c.asTime == want.asTime && slices.Equal(c.path, want.path)
	})
	if i == 0 {
		i, l.columns = len(l.columns), append(l.columns, want)
	}
	return subtree{column(i), i}
}

// Fill implements [vector.Source].
func (l *lambda) Fill(column int, rows []uint32, out *vector.Vector) {
	if column > 0 {
		c := &l.columns[column]
		in := &l.inputs[c.param]
		in.elements.Read(c.path, c.asTime, in.picks.Take(rows, &l.picked), out)
		return
	}
	owners := vector.Picks{N: len(l.owners), At: l.owners}.Take(rows, &l.picked)
	out.Reset(value.Int, owners.N)
	for i, owner := range owners.At {
		out.Words[i] = int64(owner)
	}
}

// Enter implements [vector.Lister].
func (l *lambda) Enter(column int, rows []uint32, out *vector.List) bool {
	c := &l.columns[column]
	in := &l.inputs[c.param]
	return in.elements.Enter(c.path, in.picks.Take(rows, &l.picked), out)
}

// begin readies the lambda for the elements of the rows of s.
func (l *lambda) begin(s *scope) { l.outer, l.calls = s, l.calls+1 }

// pick makes some elements the values of a parameter.
func (l *lambda) pick(param int, elements vector.Elements, at []uint32) {
	l.inputs[param].elements, l.inputs[param].picks = elements, vector.Picks{N: len(at), At: at}
}

// load makes a batch of owners and inputs, once they are set.
func (l *lambda) load() error {
	l.batch.Defer(len(l.owners), len(l.columns), l)
	if ctx := l.enclosing.env.Context; ctx != nil {
		return ctx.Err()
	}
	return nil
}

// open returns the scope of the batch. The elements that fail in a lenient one are listed in l.failed.
func (l *lambda) open(lenient bool) *scope {
	l.failed, l.scope = l.failed[:0], scope{batch: &l.batch}
	if lenient {
		l.scope.failed = &l.failed
	}
	return &l.scope
}

// blame fails the rows whose elements failed.
func (l *lambda) blame() {
	for _, element := range l.failed {
		l.outer.fail(l.owners[element])
	}
}

// results evaluates the body for every element of the batch.
func (l *lambda) results() (*vector.Vector, error) {
	v, err := l.body.eval(l.open(l.outer.lenient()))
	l.blame()
	return v, err
}

// hits returns the elements of the batch for which the body is true.
func (l *lambda) hits() ([]uint32, error) {
	rows, err := l.body.rows(l.open(l.outer.lenient()))
	l.blame()
	return rows, err
}

// capture evaluates an expression of the enclosing rows for a lambda's body: once for a row, however long its array,
// and only for the rows that have an element which needs it.
type capture struct {
	lambda *lambda
	index  []uint32 // Of each element's row in rows.
	next   []uint32

	// The result is kept while these stay the same, as they do along an array that fills many batches.
	rows    []uint32
	calls   int
	lenient bool

	base   scope
	sub    *subscope
	failed []uint32
}

// evaluate calls compute with the rows that own the elements of s, unless its last result is theirs.
func (c *capture) evaluate(s *scope, compute func(*scope) error) error {
	owners := s.batch.Column(0).Words
	c.index, c.next = vector.Resize(c.index, len(owners)), vector.Resize(c.next, len(owners))
	last, previous := 0, owners[0]
	for i, owner := range owners {
		last += int(uint64(previous-owner) >> 63)
		c.index[i], c.next[last], previous = uint32(last), uint32(owner), owner
	}
	if c.next = c.next[:last+1]; c.calls != c.lambda.calls || c.lenient != s.lenient() || !slices.Equal(c.rows, c.next) {
		c.rows, c.next, c.calls, c.lenient = c.next, c.rows, 0, s.lenient()
		c.failed, c.base = c.failed[:0], scope{batch: c.lambda.outer.batch}
		if c.lenient {
			c.base.failed = &c.failed
		}
		if err := compute(c.base.narrow(&c.sub, c.rows)); err != nil {
			return err
		}
		c.calls = c.lambda.calls
		slices.Sort(c.failed)
	}
	for i := 0; i < len(owners) && len(c.failed) > 0; i++ {
		if _, failed := slices.BinarySearch(c.failed, uint32(owners[i])); failed {
			s.fail(uint32(i))
		}
	}
	return nil
}

type capturedValue struct {
	capture
	inner step
	value *vector.Vector
	out   vector.Vector
}

func (c *capturedValue) eval(s *scope) (*vector.Vector, error) {
	err := c.evaluate(s, func(rows *scope) (err error) {
		c.value, err = c.inner.eval(rows)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case len(c.rows) == 1:
		c.out.SetConst(c.value.Value(0), len(c.index))
	default:
		c.out.Take(c.value, c.index)
	}
	return &c.out, nil
}

type capturedList struct {
	capture
	inner lister
	value *vector.List
	out   vector.List
}

func (c *capturedList) list(s *scope) (*vector.List, error) {
	err := c.evaluate(s, func(rows *scope) (err error) {
		c.value, err = c.inner.list(rows)
		return err
	})
	if err != nil {
		return nil, err
	}
	from, out := c.value, &c.out
	out.Starts, out.Ends = vector.Gather(out.Starts, from.Starts, c.index), vector.Gather(out.Ends, from.Ends, c.index)
	out.Order, out.Elements, out.Others, out.Absent = from.Order, from.Elements, from.Others, out.Absent[:0]
	for i := 0; i < len(c.index) && len(from.Absent) > 0; i++ {
		if _, absent := slices.BinarySearch(from.Absent, c.index[i]); absent {
			out.Absent = append(out.Absent, uint32(i))
		}
	}
	return out, nil
}
