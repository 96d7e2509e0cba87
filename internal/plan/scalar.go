package plan

import (
	"encoding/binary"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// scalar is a bound expression. Apart from its memos it is immutable, and it may be part of several others.
type scalar struct {
	op     expr.Op
	kind   value.Kind // Of a Cast.
	pos    syntax.Pos // Of a Column: where it was named.
	args   []*scalar
	text   string // A Call's function, in lower case; a literal as written.
	fn     *function.Scalar
	column *column
	slot   int
	value  value.Value
	sub    *subquery
	window *window
	exact  *exactNumber // Set for arithmetic on number literals.

	traits
	size int // Nodes in the tree, counting shared ones each time.

	id      int        // Memo of binder.id.
	lowered *expr.Node // Memo of binder.lowerExpr, for a constant.
}

// These operations exist only while a query block is bound.
const (
	opSubquery expr.Op = 200 + iota // Column slot of sub.
	opWindow
	opGrouping // GROUPING(args).
	opElement  // Each element of args[0], in a row of its own.
)

// traits are what holds of an expression if it holds of any part.
type traits uint8

const (
	readsColumn traits = 1 << iota
	readsAggregate
	volatile
	fallible // It may raise an error for some rows and not for others.
	deferred // It has one of the operations above.
	readsWindow
	returnsRows
)

func (t traits) has(some traits) bool { return t&some != 0 }

// constant reports whether the value is the same for every row.
func (t traits) constant() bool { return !t.has(readsColumn | volatile | deferred) }

func (s *scalar) canFail() bool { return s.has(fallible) }

// declaredKind is undefined unless s is a declared column.
func (s *scalar) declaredKind() value.Kind {
	if s.op != expr.Column {
		return value.Undefined
	}
	return s.column.kind
}

func (s *scalar) calls(name string) bool { return s.op == expr.Call && s.text == name }

// mayFail reports whether the operation itself can fail, whatever its arguments do.
func (s *scalar) mayFail() bool {
	return s.op == expr.Cast || s.op == expr.Call && !s.fn.Infallible || s.calls("text_match") && !s.args[1].constant()
}

// build works out a node's traits and size.
func (b *binder) build(s scalar) *scalar {
	s.size, s.traits, s.id, s.lowered = 1, 0, 0, nil
	for _, arg := range s.args {
		s.size += arg.size
		s.traits |= arg.traits
	}
	if s.size > b.steps {
		b.spend(s.size)
	}
	if s.op == expr.Call && s.fn.Volatile {
		s.traits |= volatile
	}
	if s.op >= opSubquery {
		s.traits |= deferred | [...]traits{0, readsWindow, readsAggregate, returnsRows}[s.op-opSubquery]
	}
	if s.op == expr.Try {
		s.traits &^= fallible
	} else if s.mayFail() && !s.constant() {
		s.traits |= fallible
	}
	return &s
}

func (b *binder) node(op expr.Op, args ...*scalar) *scalar {
	return b.build(scalar{op: op, args: args})
}
func (b *binder) constant(v value.Value) *scalar { return b.build(scalar{op: expr.Const, value: v}) }
func (b *binder) null() *scalar                  { return b.constant(value.NewNull()) }
func (b *binder) integer(i int64) *scalar        { return b.constant(value.NewInt(i)) }
func (b *binder) slot(i int) *scalar             { return b.build(scalar{op: expr.Param, slot: i}) }

func (b *binder) ref(c *column, pos syntax.Pos) *scalar {
	return &scalar{op: expr.Column, column: c, pos: pos, size: 1, traits: readsColumn}
}

// apply calls a function that is known to exist, by its name in lower case.
func (b *binder) apply(name string, args ...*scalar) *scalar {
	fn := function.LookupScalar(name)
	if fn == nil {
		panic(b.unsupported(0, "the function "+quote(name)))
	}
	for i, arg := range args {
		if function.ReadsInstant(fn, i, len(args)) && arg.reachable() {
			args = slices.Clone(args)
			args[i] = b.inside(arg, childKey{asTime: true})
		}
	}
	return b.build(scalar{op: expr.Call, text: name, fn: fn, args: args})
}

// step returns what lies one step inside s. Inside stored data that is another column of the scan.
func (b *binder) step(s *scalar, step value.Step) *scalar {
	switch {
	case s.reachable():
		return b.inside(s, childKey{step: step})
	case step.Index == 0:
		return b.apply("subscript", s, b.constant(value.NewString(step.Key)))
	}
	return b.apply("subscript", s, b.constant(value.NewInt(int64(step.Index))))
}

// inside returns a child of a reachable value.
func (b *binder) inside(s *scalar, key childKey) *scalar {
	c := b.child(s.column, key)
	if op, ok := c.owner.(relayer); ok && c.sources == nil {
		b.spend(len(s.column.sources))
		for _, source := range s.column.sources {
			c.sources = append(c.sources, b.inside(source, key))
		}
		op.relays().columns = append(op.relays().columns, c)
	}
	return b.ref(c, s.pos)
}

// reachable reports whether s is stored, or passed on from stored values, so that its parts can be read without it.
func (s *scalar) reachable() bool {
	if s.op == expr.Column {
		switch s.column.owner.(type) {
		case *unionOp, *readOp:
			return !slices.ContainsFunc(s.column.sources, func(s *scalar) bool { return !s.reachable() })
		}
	}
	return s.stored()
}

// stored reports whether s is the value at a path of a scanned document or element.
func (s *scalar) stored() bool {
	return s.op == expr.Column && s.column.scan() != nil && !s.column.ordinal && !s.column.asTime
}

// id numbers expressions so that two have one number exactly when they are written alike. Whoever then uses one for
// the other must tie them.
func (b *binder) id(s *scalar) int {
	if s.id != 0 {
		return s.id
	}
	key := append(make([]byte, 0, 64), byte(s.op), byte(s.kind))
	key = append(binary.AppendUvarint(key, uint64(len(s.text))), s.text...)
	switch {
	case s.op == expr.Const:
		key = value.AppendBinary(key, s.value)
	case s.op == expr.Column:
		key = binary.AppendUvarint(key, uint64(s.column.serial))
	case s.op == expr.Param && s.slot >= b.literals:
		key = binary.AppendUvarint(key, uint64(s.slot))
	}
	for _, arg := range s.args {
		key = binary.AppendUvarint(key, uint64(b.id(arg)))
	}
	if s.id = b.ids[string(key)]; s.id == 0 {
		s.id = len(b.ids) + 1
		b.ids[string(key)] = s.id
	}
	return s.id
}

// rewrite replaces the outermost parts of s for which replace returns something. It leaves constants alone.
func (b *binder) rewrite(s *scalar, replace func(*scalar) *scalar) *scalar {
	if b.spend(1); s.constant() {
		return s
	}
	if r := replace(s); r != nil {
		return r
	}
	changed := *s
	changed.args = slices.Clone(s.args)
	for i, arg := range s.args {
		changed.args[i] = b.rewrite(arg, replace)
	}
	if slices.Equal(changed.args, s.args) {
		return s
	}
	return b.build(changed)
}

// eachColumn visits every column that s reads, perhaps more than once.
func (b *binder) eachColumn(s *scalar, visit func(*column)) {
	b.eachUse(s, func(use *scalar) { visit(use.column) })
}

func (b *binder) eachUse(s *scalar, visit func(*scalar)) {
	if s == nil || !s.has(readsColumn) {
		return
	}
	b.spend(1 + len(s.args))
	if s.op == expr.Column {
		visit(s)
	}
	for _, arg := range s.args {
		b.eachUse(arg, visit)
	}
}
