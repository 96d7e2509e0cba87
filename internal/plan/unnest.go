package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// arguments binds the arguments of an item of FROM, which see the items before it.
func (b *binder) arguments(list []syntax.Expr, f *fromClause, clause string) []*scalar {
	if f.op == nil {
		f.op = oneRow()
	}
	args := b.exprs(list, f.scope.in(clause))
	for i := range args {
		args[i] = b.expand(&f.op, args[i])
	}
	return args
}

// unnest joins f with the elements of arrays. If outer, a row with none is kept, with nulls.
func (b *binder) unnest(u *syntax.Unnest, f *fromClause, outer bool) *relation {
	elements, position := b.zip(&f.op, b.arguments(u.Arrays, f, "UNNEST"), outer, u.Pos)
	var outputs []output
	for _, element := range elements {
		outputs = append(outputs, output{name: u.Element.Text, value: element})
	}
	if u.Ordinality {
		outputs = append(outputs, output{name: cmp.Or(u.Ordinal.Text, "ordinality"), value: position})
	}
	b.rename(outputs, u.Alias.Columns)
	bare := outputs[0].name == "" && len(elements) == 1
	for i := range outputs {
		o := &outputs[i]
		if o.name = cmp.Or(o.name, "unnest"); bare && i == 0 {
			o.name, o.element = cmp.Or(u.Alias.Name.Text, "unnest"), true
		}
		if o.value.op == expr.Column {
			o.value.column.label = o.name
		}
	}
	if bare {
		outputs = slices.Insert(outputs, 0, output{spread: true, value: elements[0]})
	}
	r := newRelation(u.Alias.Name.Text, outputs)
	if len(elements) == 1 {
		r.element = elements[0]
	}
	return r
}

// zip gives *op a row for each position of the longest of some arrays, and returns their elements there.
func (b *binder) zip(op *operator, arrays []*scalar, outer bool, pos syntax.Pos) (elements []*scalar, position *scalar) {
	if outer || len(arrays) > 1 {
		for i, array := range arrays {
			arrays[i] = b.own(op, array, "UNNEST")
		}
	}
	longest := arrays[0]
	length := func(array *scalar) *scalar {
		return b.node(expr.Case, b.hasKind(array, value.Array), b.apply("cardinality", array), b.integer(0))
	}
	for _, array := range arrays[1:] {
		longest = b.compute(op, b.node(expr.Case, b.apply(">", length(array), length(longest)), array, longest), "UNNEST")
	}
	var empty *scalar
	if outer {
		empty = b.apply("is_undefined", b.step(longest, value.Step{Index: 1}))
		longest = b.node(expr.Case, empty, b.apply("array_create", b.null()), longest)
	}
	element, ordinal := b.elements(op, longest)
	if elements, position = []*scalar{b.ref(element, pos)}, b.ref(ordinal, pos); len(arrays) > 1 {
		elements = nil
		for _, array := range arrays {
			elements = append(elements, b.node(expr.Coalesce, b.apply("subscript", array, position), b.null()))
		}
	}
	if outer {
		position = b.node(expr.Case, empty, b.null(), position)
	}
	return elements, position
}

func (b *binder) hasKind(s *scalar, kind value.Kind) *scalar {
	return b.apply("=", b.apply("typeof", s), b.constant(value.NewString(kind.String())))
}

// elements gives *op a row for each element of array. The scan itself does that for a stored array, unless something
// other than inner joins stands between them.
func (b *binder) elements(op *operator, array *scalar) (element, ordinal *column) {
	if array.stored() && reachesByJoins(*op, array.column.owner) {
		scan := array.column.scan()
		scan.arrays = append(scan.arrays, array.column)
		element, ordinal = b.newColumn(scan, ""), b.newColumn(scan, "")
		element.level, ordinal.level, ordinal.ordinal = len(scan.arrays), len(scan.arrays), true
		return element, ordinal
	}
	unnest := &unnestOp{input: *op, array: array}
	unnest.element, unnest.ordinal, *op = b.newColumn(unnest, ""), b.newColumn(unnest, ""), unnest
	return unnest.element, unnest.ordinal
}

// reachesByJoins reports whether repeating a row of target just repeats the rows of op that come from it.
func reachesByJoins(op, target operator) bool {
	j, ok := op.(*joinOp)
	if !ok {
		return op == target
	}
	return j.kind != FullOuter && reachesByJoins(j.left, target) || j.kind == Inner && reachesByJoins(j.right, target)
}

// setFunction is a function that returns rows, as the elements of an array.
type setFunction struct {
	least, most int
	array       func(b *binder, args []*scalar) *scalar
	pairs       bool // Each element is a key and a value.
	text        bool // Values are given as text.
}

func calling(name string) func(*binder, []*scalar) *scalar {
	return func(b *binder, args []*scalar) *scalar { return b.apply(name, args...) }
}

func itself(_ *binder, args []*scalar) *scalar { return args[0] }

// setFunctions spells JSONB_ as JSON_.
var setFunctions = map[string]setFunction{
	"UNNEST":                   {least: 1, most: 1, array: itself},
	"JSON_ARRAY_ELEMENTS":      {least: 1, most: 1, array: itself},
	"JSON_ARRAY_ELEMENTS_TEXT": {least: 1, most: 1, array: itself, text: true},
	"JSON_OBJECT_KEYS":         {least: 1, most: 1, array: calling("keys")},
	"JSON_EACH":                {least: 1, most: 1, array: calling("items"), pairs: true},
	"JSON_EACH_TEXT":           {least: 1, most: 1, array: calling("items"), pairs: true, text: true},
	"_PG_EXPANDARRAY":          {least: 1, most: 1, array: calling("pg_numbered")},
	"STRING_TO_TABLE":          {least: 2, most: 2, array: calling("split")},
	"REGEXP_SPLIT_TO_TABLE":    {least: 2, most: 2, array: calling("regexp_split")},
	"GENERATE_SERIES":          {least: 2, most: 3, array: (*binder).series},
	"GENERATE_SUBSCRIPTS": {least: 1, most: 2, array: func(b *binder, args []*scalar) *scalar {
		return b.series([]*scalar{b.integer(1), b.apply("cardinality", args[0])})
	}},
}

func lookupSetFunction(name string) (setFunction, bool) {
	f, ok := setFunctions[strings.Replace(name, "JSONB_", "JSON_", 1)]
	return f, ok
}

// series is SEQUENCE, but empty where the step leads away from the end.
func (b *binder) series(args []*scalar) *scalar {
	args = append(slices.Clip(args), b.integer(1))[:3]
	from, to, next := args[0], args[1], b.apply("+", args[0], args[2])
	away := func(op string) *scalar { return b.node(expr.And, b.apply(op, next, from), b.apply(op, from, to)) }
	return b.node(expr.Case, b.node(expr.Or, away(">"), away("<")), b.null(), b.apply("sequence", args...))
}

func (b *binder) asText(s *scalar) *scalar {
	return b.build(scalar{op: expr.Cast, kind: value.String, args: []*scalar{s}})
}

// tableFunction joins f with the rows of a function. One that returns a single value gives one row.
func (b *binder) tableFunction(t *syntax.Table, f *fromClause) *relation {
	c := t.Call
	name := cmp.Or(t.Alias.Name.Text, strings.ToLower(c.Name))
	outputs := []output{{name: name}}
	if fn, ok := lookupSetFunction(c.Name); ok {
		b.checkPlain(c)
		b.checkArguments(c, fn.least, fn.most)
		args := b.arguments(c.Args, f, c.Name)
		for i, arg := range args {
			if arg.has(volatile) {
				args[i] = b.compute(&f.op, arg, c.Name)
			}
		}
		if c.Name == "GENERATE_SERIES" && len(args) == 2 { // In runs, so that no array holds it all.
			const run = 4096
			first, _ := b.elements(&f.op, b.series(append(slices.Clip(args), b.integer(run))))
			args[0] = b.ref(first, t.Pos)
			args[1] = b.apply("+", args[0], b.apply("least", b.apply("-", args[1], args[0]), b.integer(run-1)))
		}
		element, _ := b.elements(&f.op, fn.array(b, args))
		element.label, outputs[0].value = name, b.ref(element, t.Pos)
		if pair := outputs[0].value; fn.pairs {
			outputs = []output{{name: "key", value: b.step(pair, value.Step{Index: 1})}, {name: "value", value: b.step(pair, value.Step{Index: 2})}}
		} else if strings.Contains(c.Name, "_ELEMENTS") {
			outputs[0].name = "value"
		}
		if last := &outputs[len(outputs)-1]; fn.text {
			last.value = b.asText(last.value)
		}
	} else {
		s := b.arguments([]syntax.Expr{c}, f, "FROM")[0]
		outputs[0].value = b.compute(&f.op, s, name)
	}
	b.rename(outputs, t.Alias.Columns)
	r := newRelation(name, outputs)
	if len(outputs) == 1 {
		r.element = outputs[0].value
	}
	return r
}

// setCall binds a call in a select list that gives several rows.
func (b *binder) setCall(c *syntax.Call, fn setFunction, sc *scope) *scalar {
	if !sc.selecting || fn.pairs {
		b.fail(c.Pos, "%s returns rows, so it belongs in FROM", c.Name)
	}
	b.checkPlain(c)
	b.checkArguments(c, fn.least, fn.most)
	array := fn.array(b, b.exprs(c.Args, sc))
	if array.has(returnsRows) {
		panic(b.unsupported(c.Pos, "one function that returns rows inside another"))
	}
	s := b.build(scalar{op: opElement, text: strconv.Itoa(b.depth), args: []*scalar{array}})
	if fn.text {
		return b.asText(s)
	}
	return s
}

// expandSets gives *op the rows of the calls that setCall bound, which advance in step.
func (b *binder) expandSets(op *operator, places []**scalar) {
	var calls, arrays []*scalar
	index := func(s *scalar) int {
		b.spend(len(calls))
		return slices.IndexFunc(calls, func(c *scalar) bool { return b.id(c) == b.id(s) })
	}
	each := func(visit func(call *scalar) *scalar) {
		for _, place := range places {
			*place = b.rewrite(*place, func(s *scalar) *scalar {
				if s.op == opElement {
					return visit(s)
				} else if !s.has(returnsRows) {
					return s
				}
				return nil
			})
		}
	}
	each(func(s *scalar) *scalar {
		if i := index(s); i >= 0 {
			b.tie(s, calls[i])
		} else {
			calls, arrays = append(calls, s), append(arrays, s.args[0])
		}
		return s
	})
	if calls != nil {
		elements, _ := b.zip(op, arrays, false, 0)
		each(func(s *scalar) *scalar { return elements[index(s)] })
	}
}
