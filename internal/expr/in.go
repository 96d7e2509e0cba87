package expr

import (
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// compileIn compiles "x IN (list)". The constants of the list make one set, and the rest are compared one by one.
func compileIn(n *Node, env *Env) subtree {
	in := &membership{env: env}
	nodes := n.Args[:1:1]
	for _, item := range n.Args[1:] {
		if item.isConstant() {
			in.constants = append(in.constants, item)
		} else {
			nodes = append(nodes, item)
		}
	}
	args, reads := compileAll(nodes, env, false)
	in.subject, in.items = args[0], args[1:]
	return subtree{in, reads}
}

// isConstant reports whether n reads no column and is not volatile.
func (n *Node) isConstant() bool {
	for _, arg := range n.Args {
		if !arg.isConstant() {
			return false
		}
	}
	return n.Op != Column && (n.Op != Call || !n.Func.Volatile)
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
