package expr

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// in compiles "x IN (list)". The constants of the list make one set, and the rest are compared one by one.
func (c compiler) in(n *Node) subtree {
	in := &membership{env: c.env}
	nodes := n.Args[:1:1]
	for _, item := range n.Args[1:] {
		if item.isConstant() {
			in.constants = append(in.constants, item)
		} else {
			nodes = append(nodes, item)
		}
	}
	args, reads := c.all(nodes, false)
	in.subject, in.items = args[0], args[1:]
	return subtree{in, reads}
}

// anyMatch compiles ANY_MATCH. Where that stands for "x = ANY(constant array)", the array makes a set as IN's list does.
func (c compiler) anyMatch(n *Node) step {
	if l := n.Args[1]; len(n.Args) == 2 && len(l.Args) == 2 && n.Args[0].isConstant() {
		body := l.Args[0]
		if body.Op == Call && body.Func.Name == "=" && body.Args[0].Op == Local && body.Args[1].Op == Local {
			if array, err := Constant(n.Args[0], c.env); err == nil && array.Kind() == value.Array && len(array.Elems()) > 0 {
				return newCall(function.Member(array.Elems()), []step{c.compile(l.Args[1]).isolated()}, c.env)
			}
		}
	}
	return &search{walk: c.walk(n), decisive: 1}
}

type membership struct {
	env       *Env
	subject   step
	constants []*Node
	items     []step

	set, equal *call // Made on first use.
	err        error // From computing the constants.
	open       selection
	flat, out  vector.Vector
}

func (m *membership) prepare() {
	list := make([]value.Value, len(m.constants))
	for i := 0; i < len(list) && m.err == nil; i++ {
		list[i], m.err = Constant(m.constants[i], m.env)
	}
	m.set = newCall(function.Member(list), make([]step, 1), m.env)
	if len(m.items) > 0 {
		m.equal = newCall(function.LookupScalar("="), make([]step, 2), m.env)
	}
}

func (m *membership) eval(s *scope) (*vector.Vector, error) {
	if m.set == nil {
		m.prepare()
	}
	if m.err != nil {
		return s.failAll(&m.out, m.err)
	}
	x, err := m.subject.eval(s)
	if err != nil {
		return nil, err
	}
	m.set.inputs[0] = x
	v, err := m.set.apply(s)
	if err != nil || len(m.items) == 0 {
		return v, err
	}
	startLogic(&m.out, s.batch.N, 1)
	open := foldLogic(&m.out, v.Flat(&m.flat), m.open.all(s.batch.N), 1)
	for _, item := range m.items {
		m.equal.inputs[0] = x
		if m.equal.inputs[1], err = item.eval(s); err != nil {
			return nil, err
		}
		if v, err = m.equal.apply(s); err != nil {
			return nil, err
		}
		if len(open) > 0 {
			m.flat.Take(v, open)
			open = foldLogic(&m.out, m.flat.Flat(&m.set.out), open, 1)
		}
	}
	return &m.out, nil
}
