package plan

import (
	"encoding/binary"
	"fmt"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
)

// Encode returns a fragment and the values that go with it, as bytes for a leaf. It leaves out what is under an
// [Exchange], and estimates.
func Encode(root Node, values []value.Value) []byte {
	var c codec
	c.node(&root)
	list(&c, &values, c.value)
	return c.bytes
}

// Decode reads what [Encode] wrote. The results borrow data.
func Decode(data []byte) (root Node, values []value.Value, err error) {
	err = fault.Guard(func() error {
		c := codec{bytes: data, reading: true}
		c.node(&root)
		list(&c, &values, c.value)
		return nil
	})
	return root, values, err
}

// codec writes or reads, so that each type's fields are listed once. It changes nothing that it writes. It panics with
// a [fault.Error] on bytes that it cannot read.
type codec struct {
	bytes   []byte
	reading bool
}

func (c *codec) check(ok bool) {
	if !ok {
		panic(fault.New(fault.Unavailable, "a query's fragment cannot be read: do all nodes run the same release?"))
	}
}

func number[T ~int | ~uint8](c *codec, n *T) {
	if !c.reading {
		c.bytes = binary.AppendVarint(c.bytes, int64(*n))
		return
	}
	x, size := binary.Varint(c.bytes)
	c.check(size > 0)
	*n, c.bytes = T(x), c.bytes[size:]
}

// length passes the size of something that takes at least a byte for each unit.
func (c *codec) length(n int) int {
	number(c, &n)
	c.check(!c.reading || n >= 0 && n <= len(c.bytes))
	return n
}

func list[T any](c *codec, items *[]T, each func(*T)) {
	if n := c.length(len(*items)); c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}

func (c *codec) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	if number(c, &n); c.reading {
		*b = n != 0
	}
}

// present passes whether a pointer is set, and makes room for what it points to.
func present[T any](c *codec, p **T) bool {
	set := *p != nil
	if c.flag(&set); set && c.reading {
		*p = new(T)
	}
	return set
}

func (c *codec) text(s *string) {
	if n := c.length(len(*s)); c.reading {
		*s, c.bytes = value.Borrow(c.bytes[:n]), c.bytes[n:]
	} else {
		c.bytes = append(c.bytes, *s...)
	}
}

func (c *codec) value(v *value.Value) {
	var encoded string
	if !c.reading {
		encoded = value.Borrow(value.AppendBinary(nil, *v))
	}
	if c.text(&encoded); c.reading {
		var err error
		*v, err = value.DecodeBinary(encoded)
		c.check(err == nil)
	}
}

func (c *codec) path(p *value.Path) {
	list(c, (*[]value.Step)(p), func(s *value.Step) {
		c.text(&s.Key)
		number(c, &s.Index)
	})
}

// named passes a function by its name.
func named[T any](c *codec, f **T, nameOf func(*T) string, lookUp func(string) *T) {
	var name string
	if !c.reading {
		name = nameOf(*f)
	}
	if c.text(&name); c.reading {
		*f = lookUp(name)
		c.check(*f != nil)
	}
}

func (c *codec) exprs(es *[]*expr.Node) { list(c, es, c.expr) }

func (c *codec) expr(p **expr.Node) {
	if !present(c, p) {
		return
	}
	e := *p
	number(c, &e.Op)
	number(c, &e.Index)
	number(c, &e.Kind)
	c.exprs(&e.Args)
	switch e.Op {
	case expr.Const:
		c.value(&e.Value)
	case expr.Call:
		named(c, &e.Func, (*function.Scalar).Key, function.LookupScalar)
	case expr.Apply:
		named(c, &e.Higher, func(h *function.HigherOrder) string { return h.Name }, function.LookupHigherOrder)
	}
}

// fragmentNodes makes, at each one's number, the operators that a leaf can run.
var fragmentNodes = [...]func(Node) (Node, bool){
	as[Scan], as[Filter], as[Project], as[Unnest], as[Expand], as[Sort], as[Join], as[Union], as[Partial], as[Combine], as[Exchange],
}

// as reports whether n is a *T. If n is nil, it returns a new one.
func as[T any, P interface {
	*T
	Node
}](n Node) (Node, bool) {
	if n == nil {
		return P(new(T)), true
	}
	_, ok := n.(P)
	return n, ok
}

func (c *codec) node(p *Node) {
	kind := 0
	for ; !c.reading; kind++ {
		if kind == len(fragmentNodes) {
			panic(fmt.Sprintf("a leaf cannot run %T", *p))
		} else if _, ok := fragmentNodes[kind](*p); ok {
			break
		}
	}
	if number(c, &kind); c.reading {
		c.check(kind >= 0 && kind < len(fragmentNodes))
		*p, _ = fragmentNodes[kind](nil)
	}
	switch n := (*p).(type) {
	case *Scan:
		c.scan(n)
	case *Filter:
		c.node(&n.Input)
		c.expr(&n.Cond)
	case *Project:
		c.node(&n.Input)
		c.exprs(&n.Exprs)
	case *Unnest:
		c.node(&n.Input)
		c.expr(&n.Array)
	case *Expand:
		c.node(&n.Input)
		list(c, &n.Rows, c.exprs)
	case *Sort:
		c.sort(n)
	case *Join:
		c.join(n)
	case *Union:
		list(c, &n.Inputs, c.node)
	case *Partial:
		c.aggregate(&n.Aggregate)
	case *Combine:
		c.aggregate(&n.Aggregate)
		c.flag(&n.Early)
		list(c, &n.States, func(span *[2]int) {
			number(c, &span[0])
			number(c, &span[1])
		})
	case *Exchange:
		list(c, &n.Read, c.flag)
		c.flag(&n.Spread)
	}
}

func (c *codec) scan(n *Scan) {
	number(c, &n.Source)
	number(c, &n.Access)
	list(c, &n.Columns, func(column *ScanColumn) {
		number(c, &column.Level)
		c.path(&column.Path)
		c.flag(&column.Ordinal)
		c.flag(&column.AsTime)
		if present(c, &column.Call) {
			c.text(&column.Call.Function)
			c.path(&column.Call.Path)
			c.exprs(&column.Call.Args)
			c.flag(&column.Call.Restricted)
		}
	})
	list(c, &n.Unnests, func(u *ScanUnnest) {
		number(c, &u.Level)
		c.path(&u.Path)
	})
	list(c, &n.Filters, func(f *ScanFilter) {
		c.expr(&f.Expr)
		c.flag(&f.Exact)
		list(c, &f.Terms, func(t *Term) {
			c.path(&t.Path)
			c.flag(&t.Cast)
			number(c, &t.Op)
			c.exprs(&t.Args)
		})
	})
}

func (c *codec) sort(n *Sort) {
	c.node(&n.Input)
	list(c, &n.Keys, func(key *SortKey) {
		c.expr(&key.Expr)
		c.flag(&key.Desc)
		c.flag(&key.NullsFirst)
	})
	c.expr(&n.Limit)
	c.expr(&n.Offset)
	c.flag(&n.Early)
}

func (c *codec) join(n *Join) {
	c.node(&n.Probe)
	c.node(&n.Build)
	number(c, &n.Kind)
	number(c, &n.Strategy)
	list(c, &n.Keys, func(key *JoinKey) {
		c.expr(&key.Probe)
		c.expr(&key.Build)
		c.flag(&key.Same)
	})
	c.expr(&n.Cond)
	list(c, &n.Columns, func(column *int) { number(c, column) })
}

func (c *codec) aggregate(n *Aggregate) {
	c.node(&n.Input)
	c.exprs(&n.Keys)
	list(c, &n.Calls, func(call *AggregateCall) {
		var r function.Recipe
		if !c.reading {
			r = call.Func.Recipe
		}
		c.text(&r.Name)
		c.flag(&r.Descending)
		c.flag(&r.Ordered)
		c.flag(&r.Distinct)
		number(c, &r.Args)
		number(c, &r.Limit)
		number(c, &r.Offset)
		list(c, &r.Keys, func(key *function.OrderKey) {
			c.flag(&key.Desc)
			c.flag(&key.NullsFirst)
		})
		if c.reading {
			call.Func = r.Make()
			c.check(call.Func != nil)
		}
		c.exprs(&call.Args)
		c.flag(&call.Distinct)
		c.expr(&call.Filter)
	})
}
