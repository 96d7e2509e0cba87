package plan

import (
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// typer works out the types of a plan's columns from the leaves up.
type typer struct {
	stats    Statistics
	slots    []value.Value
	literals int
	names    []syntax.Name
	params   map[string]Type
	wants    map[string]Type // Nil unless parameters are being typed, for which conditions are visited too.
	shared   map[Node][]Type
}

var (
	anything = TypeOf(value.AnyKind)
	boolean  = TypeOf(value.Bool.Set())
	integral = TypeOf(value.Int.Set())
	textual  = TypeOf(value.String.Set())
)

// maxRounds is how often a recursion's step is typed before its columns are taken to hold anything.
const maxRounds = 4

func (t *typer) node(n Node) []Type {
	switch n := n.(type) {
	case *Scan:
		return t.scan(n)
	case *Values:
		return t.rows(n.Rows, n.Columns, nil)
	case *Expand:
		return t.rows(n.Rows, n.Width(), t.node(n.Input))
	case *Describe:
		return []Type{TypeOf(value.Array.Set()), textual, integral, integral}
	case *Filter:
		in := t.node(n.Input)
		t.use(n.Cond, in, boolean)
		return in
	case *Project:
		return t.exprs(n.Exprs, t.node(n.Input))
	case *Unnest:
		in := t.node(n.Input)
		return append(slices.Clip(in), t.element(t.expr(n.Array, in)), integral)
	case *Aggregate:
		in := t.node(n.Input)
		out := t.exprs(n.Keys, in)
		for _, c := range n.Calls {
			t.use(c.Filter, in, boolean)
			out = append(out, t.aggregate(c.Func, t.exprs(c.Args, in)))
		}
		return out
	case *Sort:
		in := t.node(n.Input)
		for _, key := range n.Keys {
			t.use(key.Expr, in, Type{})
		}
		t.use(n.Limit, nil, integral)
		t.use(n.Offset, nil, integral)
		return in
	case *Join:
		return t.join(n)
	case *Union:
		out := make([]Type, n.Width())
		for _, input := range n.Inputs {
			widen(out, t.node(input))
		}
		return out
	case *Shared:
		if _, typed := t.shared[n]; !typed {
			t.share(n, t.node(n.Input))
		}
		return t.shared[n]
	case *Previous:
		return t.shared[n]
	case *Recursive:
		return t.recursive(n)
	case *Window:
		in := t.node(n.Input)
		out := slices.Clip(in)
		for _, c := range n.Calls {
			out = append(out, t.window(c, in))
		}
		return out
	}
	return slices.Repeat([]Type{anything}, n.Width())
}

func (t *typer) share(n Node, types []Type) {
	if t.shared == nil {
		t.shared = map[Node][]Type{}
	}
	t.shared[n] = types
}

// widen makes each type hold the values of its mate, and reports whether any gained a kind.
func widen(types, more []Type) (grew bool) {
	for i, old := range types {
		types[i] = old.Or(more[i])
		grew = grew || types[i].Kinds != old.Kinds || old.Elem != nil && (types[i].Elem == nil || types[i].Elem.Kinds != old.Elem.Kinds)
	}
	return grew
}

func (t *typer) recursive(n *Recursive) []Type {
	out := make([]Type, n.Width())
	widen(out, t.node(n.Seed))
	for range maxRounds {
		t.share(n.Previous, out)
		if !widen(out, t.node(n.Step)) {
			return out
		}
	}
	return slices.Repeat([]Type{anything}, len(out))
}

func (t *typer) rows(rows [][]*expr.Node, width int, in []Type) []Type {
	out := make([]Type, width)
	for _, row := range rows {
		widen(out, t.exprs(row, in))
	}
	return out
}

func (t *typer) stored(place Place) Type {
	found := t.stats(place)
	found.places, found.computed = []Place{place}, 0
	return found
}

func (t *typer) scan(n *Scan) []Type {
	levels := []value.Path{nil}
	for _, u := range n.Unnests {
		levels = append(levels, slices.Concat(levels[u.Level], u.Path, value.Path{{Index: value.AnyElement}}))
	}
	out := make([]Type, len(n.Columns))
	for i, c := range n.Columns {
		if out[i] = integral; !c.Ordinal {
			out[i] = t.stored(Place{n.Source, slices.Concat(levels[c.Level], c.Path)})
		}
	}
	for _, f := range n.Filters {
		t.use(f.Expr, out, boolean)
	}
	return out
}

func (t *typer) join(n *Join) []Type {
	probe, build := t.node(n.Probe), t.node(n.Build)
	in := slices.Concat(probe, build, []Type{boolean})
	if t.wants != nil {
		for _, key := range n.Keys {
			t.alike([]Type{t.expr(key.Probe, probe), t.expr(key.Build, build)})
		}
	}
	t.use(n.Cond, in, boolean)
	out := make([]Type, len(n.Columns))
	for i, c := range n.Columns {
		out[i] = in[c]
	}
	return out
}

func (t *typer) window(c WindowCall, in []Type) Type {
	args := t.exprs(c.Args, in)
	t.use(c.Filter, in, boolean)
	t.use(c.Frame.Start.Offset, nil, integral)
	t.use(c.Frame.End.Offset, nil, integral)
	switch {
	case c.Aggregate != nil:
		return t.aggregate(c.Aggregate, args)
	case c.Func.Kind == function.PercentRank || c.Func.Kind == function.CumeDist:
		return TypeOf(value.Float.Set())
	case c.Func.Kind == function.Ntile:
		t.want(args[0], integral)
	case len(args) > 1:
		t.want(args[1], integral)
		return t.alike(slices.Delete(args, 1, 2))
	case len(args) == 1:
		return unite(args...)
	}
	return integral
}

func (t *typer) aggregate(fn *function.Aggregate, args []Type) Type {
	switch fn.Name {
	case "min", "max", "arbitrary", "min_by", "max_by", "mode":
		return unite(args[0])
	case "array_agg":
		return ArrayOf(args[0])
	case "count", "count_if", "approx_distinct":
		return integral
	case "string_agg":
		return textual
	}
	if len(args) > 1 && strings.Contains(fn.Name, "percentile") {
		t.want(args[1], TypeOf(value.Float.Set()))
	}
	return TypeOf(fn.Result(describeOperands(args)))
}

func describeOperands(args []Type) []function.Operand {
	all := make([]function.Operand, len(args))
	for i, arg := range args {
		all[i] = function.Operand{Kinds: arg.Kinds, Known: arg.known}
	}
	return all
}

// use visits an expression, which may be nil, whose own type does not matter.
func (t *typer) use(n *expr.Node, in []Type, as Type) {
	if t.wants != nil && n != nil {
		t.want(t.expr(n, in), as)
	}
}

// want notes that arg, if it is a parameter, is used as a type. The first use that says anything decides.
func (t *typer) want(arg, as Type) {
	if t.wants != nil && arg.slot > 0 {
		if name := t.names[arg.slot-1-t.literals].Text; t.wants[name].Kinds == 0 {
			t.wants[name] = as
		}
	}
}

// alike unites types whose values are compared, or stand in for one another.
func (t *typer) alike(args []Type) Type {
	var others Type
	for _, arg := range args {
		if arg.slot == 0 {
			others = others.Or(arg)
		}
	}
	all := others
	for _, arg := range args {
		if arg.slot > 0 {
			t.want(arg, others)
			all = all.Or(arg)
		}
	}
	return all
}

func (t *typer) exprs(nodes []*expr.Node, in []Type) []Type {
	out := make([]Type, len(nodes))
	for i, n := range nodes {
		out[i] = t.expr(n, in)
	}
	return out
}

func literalType(v value.Value) Type {
	t := TypeOfValue(v)
	t.known = v
	return t
}

func (t *typer) expr(n *expr.Node, in []Type) Type {
	switch n.Op {
	case expr.Const:
		return literalType(n.Value)
	case expr.Param:
		if n.Index < t.literals || n.Index == len(t.slots)-1 {
			return literalType(t.slots[n.Index])
		}
		given := t.params[t.names[n.Index-t.literals].Text]
		param := TypeOf(given.Kinds)
		param.Elem, param.Declared, param.slot = given.Elem, given.Declared, n.Index+1
		return param
	case expr.Column, expr.Local:
		return in[n.Index]
	case expr.Apply:
		return t.apply(n, in)
	}
	args := t.exprs(n.Args, in)
	switch n.Op {
	case expr.Call:
		return t.call(n.Func, args)
	case expr.Cast:
		if t.want(args[0], TypeOf(n.Kind.Set())); n.Kind == value.Array && args[0].Kinds == value.Array.Set() {
			return args[0]
		}
		cast := TypeOf(n.Kind.Set())
		if n.Kind == value.Array {
			cast.slot = args[0].slot // Its elements are still to be typed.
			delete(t.wants, t.nameOf(cast))
		}
		return cast
	case expr.Case:
		var results []Type
		for i, arg := range args {
			if i%2 == 1 || i == len(args)-1 {
				results = append(results, arg)
			} else {
				t.want(arg, boolean)
			}
		}
		return t.alike(results)
	case expr.Coalesce, expr.Try:
		return t.alike(args)
	case expr.In:
		t.alike(args)
	default:
		for _, arg := range args {
			t.want(arg, boolean)
		}
	}
	return boolean
}

func (t *typer) nameOf(param Type) string {
	if param.slot == 0 {
		return ""
	}
	return t.names[param.slot-1-t.literals].Text
}

// inside returns the type of what lies one step inside the values of a type.
func (t *typer) inside(of Type, step value.Step) (found Type) {
	for _, p := range of.places {
		found = found.Or(t.stored(Place{p.Source, append(slices.Clip(p.Path), step)}))
	}
	switch {
	case step.Index == 0 && of.computed.Has(value.Object), step.Index != 0 && of.computed.Has(value.Array) && of.Elem == nil:
		return anything
	case step.Index != 0 && of.computed.Has(value.Array):
		return found.Or(*of.Elem)
	}
	return found
}

func (t *typer) element(of Type) Type { return t.inside(of, value.Step{Index: value.AnyElement}) }

func (t *typer) call(fn *function.Scalar, args []Type) Type {
	switch fn.Name {
	case "=", "<>", "<", "<=", ">", ">=", "is_distinct":
		t.alike(args)
		return boolean
	case "greatest", "least":
		return t.alike(args)
	case "nullif":
		t.alike(args)
		return unite(args[0])
	case "array_create":
		return ArrayOf(t.alike(args))
	case "array_contains", "array_position", "array_remove":
		t.want(args[1], t.element(args[0]))
		t.want(args[0], ArrayOf(args[1]))
	case "to_json_value":
		t.want(args[0], textual)
	case "subscript", "element_at":
		switch key := args[1]; {
		case key.known.Kind() == value.String:
			return t.inside(args[0], value.Step{Key: key.known.Text()})
		case key.Kinds == value.Int.Set() || !args[0].Kinds.Has(value.Object):
			t.want(key, integral)
			return t.element(args[0])
		}
		return anything
	}
	given := describeOperands(args)
	for i, arg := range args {
		if t.wants != nil && arg.slot > 0 {
			t.want(arg, argumentType(fn.Accepts(i, given), slices.Delete(slices.Clone(args), i, i+1)))
		}
	}
	kinds := fn.Result(given)
	if kinds != value.Array.Set() {
		return TypeOf(kinds)
	}
	switch fn.Name {
	case "split", "keys", "string_to_array", "regexp_split", "regexp_match", "regexp_extract_all", "prefixes", "suffixes", "ngrams", "current_schemas":
		return ArrayOf(textual)
	case "array_positions", "array_enumerate":
		return ArrayOf(integral)
	case "sequence":
		return ArrayOf(args[0])
	case "slice", "trim_array", "array_remove", "array_reverse", "array_shuffle", "array_distinct", "array_except", "array_intersect":
		return unite(args[0])
	case "array_concat", "array_cat", "array_union", "array_append", "array_prepend", "||":
		var elem Type
		for _, arg := range args {
			if arg.Kinds == value.Array.Set() && fn.Name != "array_append" && fn.Name != "array_prepend" {
				arg = t.element(arg)
			} else if arg.Kinds == value.Array.Set() {
				arg = t.element(arg).Or(Type{Kinds: args[0].Kinds & args[len(args)-1].Kinds})
			}
			elem = elem.Or(arg)
		}
		return ArrayOf(elem)
	}
	return TypeOf(kinds)
}

// argumentType chooses the type of a parameter among the kinds that a function accepts: that of the other arguments
// where they are numbers, and else the plainest.
func argumentType(accepted value.KindSet, others []Type) Type {
	beside := unite(others...).Kinds
	switch {
	case accepted == value.AnyKind:
		return Type{}
	case beside != 0 && beside&^accepted == 0 && beside&^numbers == 0:
		return TypeOf(beside)
	case accepted.Has(value.MicroInterval) && (beside.Has(value.Timestamp) || beside.Has(value.Datetime)):
		return TypeOf(value.MicroInterval.Set())
	case accepted.Has(value.String):
		return textual
	case accepted.Has(value.Timestamp):
		return TypeOf(value.Timestamp.Set())
	case accepted.Has(value.Float):
		return TypeOf(value.Float.Set())
	}
	return TypeOf(accepted & -accepted)
}

const numbers value.KindSet = 1<<value.Int | 1<<value.Float | 1<<value.Decimal | 1<<value.U256

// apply types a function of lambdas.
func (t *typer) apply(n *expr.Node, in []Type) Type {
	var values []Type
	result := anything
	for _, arg := range n.Args {
		if arg.Op != expr.Lambda {
			values = append(values, t.expr(arg, in))
			continue
		}
		locals := slices.Repeat([]Type{anything}, arg.Index)
		if n.Higher.Spread == nil && n.Higher.Name != "reduce" && len(values) == len(locals) {
			for i, array := range values {
				if locals[i] = t.element(array); array.slot > 0 && t.wants != nil { // Its elements are typed in its place.
					locals[i] = Type{slot: array.slot}
					defer t.wantArray(t.nameOf(array), t.wants[t.nameOf(array)])
				}
			}
		}
		result = t.expr(arg.Args[0], append(locals, t.exprs(arg.Args[1:], in)...))
	}
	switch name := n.Higher.Name; {
	case name == "transform":
		return ArrayOf(result)
	case name == "filter", strings.HasSuffix(name, "_sort"):
		return unite(values[0])
	case strings.HasSuffix(name, "_match"):
		return boolean
	case name == "array_first":
		return t.element(values[0])
	case name == "array_first_index", strings.HasPrefix(name, "array_count"):
		return integral
	case name == "array_sum":
		return t.aggregate(function.LookupAggregate("sum"), []Type{result}).Or(integral)
	case name == "array_avg":
		return t.aggregate(function.LookupAggregate("avg"), []Type{result}).Or(TypeOf(value.Float.Set()))
	case name == "array_min", name == "array_max":
		return unite(result)
	case name == "regexp_replace":
		return textual
	}
	return anything
}

// wantArray turns what was wanted of a parameter's elements into what is wanted of it, unless something was before.
func (t *typer) wantArray(name string, before Type) {
	if before.Kinds == 0 {
		t.wants[name] = ArrayOf(t.wants[name])
	}
}
