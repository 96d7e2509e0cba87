package random

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/oracle"
)

// asker makes one query. Its own dice choose the query's form and constants chooses its values, so that the same
// form can be asked again with other values, as the plan cache expects.
type asker struct {
	dice
	constants dice
	leaves    []leaf
	docs      []value.Value
	unnested  []value.Path // The path of each UNNEST's element.
	params    map[string]value.Value
}

// operand is an expression with the leaf whose values it is like.
type operand struct {
	oracle.Expr
	leaf
	cast value.Kind // What the leaf is cast to, if anything.
}

func (x operand) numeric() bool { return x.summable && x.cast == value.Undefined }

func (a *asker) query() *oracle.Query {
	q := &oracle.Query{From: collection, Limit: -1}
	if a.oneIn(15) { // A limit keeps paths and filters from reaching the scan.
		q.From = "(SELECT * FROM " + collection + pick(a.dice, ")", " LIMIT 1000000)")
	}
	for tries := pick(a.dice, 0, 0, 0, 3, 8); tries > 0 && len(q.Unnests) < 3; tries-- {
		a.unnest(q)
	}
	if !a.oneIn(5) {
		q.Where = a.condition(pick(a.dice, 0, 0, 1, 1, 2, 3))
	}
	var sortable []oracle.Expr
	if a.oneIn(2) {
		sortable = a.group(q)
	} else {
		q.Select = []oracle.Expr{oracle.Path(0, "t", value.Path{{Key: "_id"}})}[:a.IntN(2)]
		for range 1 + a.IntN(3) {
			q.Select = append(q.Select, a.expression())
		}
		sortable = append(sortable, a.operand().Expr, a.operand().Expr, pick(a.dice, q.Select...))
	}
	if len(sortable) > 0 && a.oneIn(2) {
		for range pick(a.dice, 1, 1, 2, 3) {
			q.Order = append(q.Order, oracle.Order{Expr: pick(a.dice, sortable...), Desc: a.oneIn(2), NullsFirst: a.oneIn(4)})
		}
	}
	if q.Order != nil && !a.oneIn(5) || a.oneIn(6) {
		q.Limit = pick(a.constants, 0, 1, 1, 3, 10, 10, 20, 100, 2048, 3000)
	}
	if a.oneIn(8) {
		q.Offset = pick(a.constants, 1, 7, 2047, 2500)
	}
	return q
}

// unnest adds an UNNEST if the leaf that it picks lies in an array that has none yet.
func (a *asker) unnest(q *oracle.Query) {
	path := pick(a.dice, a.leaves...).path
	for i, step := range path {
		done := slices.ContainsFunc(a.unnested, func(p value.Path) bool { return slices.Equal(p, path[:i+1]) })
		if step != anyElement || done || a.oneIn(6) {
			continue
		}
		array := a.path(path[:i])
		if a.oneIn(8) { // A computed array is not read from columns.
			array = oracle.Coalesce(array, oracle.Const(value.NewInt(0), "0"))
		}
		q.Unnests, a.unnested = append(q.Unnests, array), append(a.unnested, path[:i+1])
		return
	}
}

// group makes q a grouping query, and returns the outputs by which it can be sorted.
func (a *asker) group(q *oracle.Query) (sortable []oracle.Expr) {
	q.Grouped = true
	for i := range pick(a.dice, 0, 0, 1, 1, 1, 2, 3) {
		q.Select, sortable = append(q.Select, a.expression()), append(sortable, oracle.Path(i, strconv.Itoa(i+1), nil))
	}
	if len(q.Select) > 0 && a.oneIn(6) {
		return sortable
	}
	for i := range 1 + a.IntN(3) {
		x := a.operand()
		call := oracle.Aggregate{Name: pick(a.dice, "COUNT", "COUNT", "MIN", "MAX"), Arg: x.Expr, Distinct: a.oneIn(3)}
		if x.numeric() && !a.oneIn(4) {
			call.Name = pick(a.dice, "SUM", "SUM", "AVG")
		} else if a.oneIn(3) {
			call = oracle.Aggregate{Name: "COUNT"}
		}
		if a.oneIn(6) {
			call.Filter = a.condition(0)
		}
		q.Aggregates = append(q.Aggregates, call)
		output := oracle.Path(len(q.Select)+i, call.SQL(), nil)
		if call.Exact() {
			sortable = append(sortable, output)
		}
		if call.Name == "COUNT" && a.oneIn(5) {
			q.Having = oracle.Compare(output, pick(a.dice, oracle.Operators...), a.literal(value.NewInt(a.constants.Int64N(4))))
		}
	}
	return sortable
}

// path reads a leaf's path from the innermost element that holds it, with subscripts for the arrays in between.
func (a *asker) path(path value.Path) oracle.Expr {
	from, skip := -1, 0
	for i, prefix := range a.unnested {
		if len(prefix) > skip && len(prefix) <= len(path) && slices.Equal(prefix, path[:len(prefix)]) && !a.oneIn(10) {
			from, skip = i, len(prefix)
		}
	}
	path = slices.Clone(path[skip:])
	for i := range path {
		if path[i] == anyElement {
			path[i].Index = pick(a.constants, 1, 1, 1, 2, 3)
		}
	}
	if from < 0 {
		return oracle.Path(0, "t", path)
	}
	return oracle.Element(from, path)
}

func (a *asker) operand() operand {
	if len(a.unnested) > 0 && a.oneIn(12) {
		positions := source{summable: true, next: func(n int) value.Value { return value.NewInt(int64(n % 4)) }}
		return operand{Expr: oracle.Position(a.IntN(len(a.unnested))), leaf: leaf{value.Path{{Key: "absent"}}, positions}}
	}
	l := pick(a.dice, a.leaves...)
	for tries := 0; tries < 3 && len(a.unnested) > 0 && l.path[0] != a.unnested[0][0]; tries++ {
		l = pick(a.dice, a.leaves...)
	}
	if len(l.path) > 1 && a.oneIn(10) {
		l = leaf{l.path[:1+a.IntN(len(l.path)-1)], source{next: l.next}}
	}
	x := operand{Expr: a.path(l.path), leaf: l}
	switch {
	case l.times && a.oneIn(2), a.oneIn(25):
		x.cast = pick(a.dice, value.Timestamp, value.Timestamp, value.Timestamp, value.Timestamp, value.Date, value.Datetime)
		x.Expr = oracle.Cast(x.Expr, x.cast, l.times && !a.oneIn(4))
	case a.oneIn(25):
		x.cast = pick(a.dice, value.Int, value.Float, value.String)
		x.Expr = oracle.Cast(x.Expr, x.cast, false)
	}
	return x
}

func (a *asker) expression() oracle.Expr {
	x := a.operand()
	switch a.IntN(14) {
	case 0:
		return a.condition(a.IntN(2))
	case 1:
		return oracle.Case(a.condition(0), x.Expr, pick(a.dice, a.operand().Expr, a.constant(x)))
	case 2:
		return oracle.Coalesce(x.Expr, pick(a.dice, a.operand().Expr, a.constant(x)))
	case 3:
		return oracle.TypeOf(a.path(x.path))
	case 4, 5, 6:
		if y := a.operand(); x.numeric() && y.numeric() {
			return oracle.Arithmetic(x.Expr, pick[byte](a.dice, '+', '-', '*'), y.Expr)
		}
	}
	return x.Expr
}

func (a *asker) condition(depth int) oracle.Expr {
	if depth == 0 {
		return a.test(a.operand())
	}
	terms := make([]oracle.Expr, 2+a.IntN(2))
	x, same := a.operand(), a.oneIn(3)
	for i := range terms {
		if same {
			terms[i] = a.test(x)
		} else {
			terms[i] = a.condition(a.IntN(depth))
		}
	}
	joined := pick(a.dice, oracle.And, oracle.And, oracle.Or)(terms...)
	if a.oneIn(6) {
		return oracle.Not(joined)
	}
	return joined
}

func (a *asker) test(x operand) oracle.Expr {
	negated := a.oneIn(5)
	switch a.IntN(19) {
	case 0, 1:
		return oracle.Compare(x.Expr, "=", a.constant(x))
	case 2, 3:
		lo, hi := a.like(x), a.like(x)
		if value.Compare(lo, hi) > 0 {
			lo, hi = hi, lo
		}
		return oracle.Between(x.Expr, negated, a.literal(lo), a.literal(hi))
	case 4, 5:
		list := make([]oracle.Expr, pick(a.dice, 1, 2, 3, 6, 6, 20, 150))
		for i := range list {
			list[i] = a.constant(x)
		}
		return oracle.In(x.Expr, negated, list)
	case 6, 7:
		return oracle.Like(x.Expr, negated, a.literal(a.pattern(x)))
	case 8:
		return oracle.IsNull(x.Expr, a.oneIn(2))
	case 9:
		return pick(a.dice, oracle.IsUndefined(a.path(x.path), a.oneIn(2)), oracle.Not(a.test(x)))
	case 10:
		if last := len(x.path) - 1; x.path[last] == anyElement {
			return oracle.Contains(a.path(x.path[:last]), a.constant(x))
		}
	case 11: // A field alone is a condition.
		return pick(a.dice, oracle.Or(x.Expr, a.test(a.operand())), oracle.Not(x.Expr), a.test(x))
	case 12:
		return a.test(operand{Expr: a.expression(), leaf: x.leaf})
	case 13:
		return oracle.Compare(pick(a.dice, a.constant(x), a.operand().Expr), pick(a.dice, oracle.Operators...), x.Expr)
	}
	return oracle.Compare(x.Expr, pick(a.dice, oracle.Operators...), a.constant(x))
}

// sample returns a value that some document holds at the operand's leaf, or one that it might.
func (a *asker) sample(x operand) value.Value {
	d := a.constants
	for range min(len(a.docs), 300) {
		v := pick(d, a.docs...)
		for _, step := range x.path {
			if step != anyElement {
				v = v.Field(step.Key)
			} else if v = v.Element(1 + d.Int64N(2)); v.IsNull() {
				break
			}
		}
		if !v.IsNull() {
			return v
		}
	}
	return x.next(d.IntN(1000))
}

// like returns a value that the operand takes, or a near one, or the same as another kind.
func (a *asker) like(x operand) value.Value {
	d, v := a.constants, a.sample(x)
	as := func(kind value.Kind) {
		if cast, ok := value.TryCast(v, kind); ok {
			v = cast
		}
	}
	if x.cast != value.Undefined {
		as(x.cast)
	}
	switch kind := v.Kind(); {
	case !d.oneIn(3):
	case d.oneIn(10):
		return pick(d, value.NewNull(), value.NewInt(pick(d, extremeInts...)), value.NewFloat(pick(d, oddFloats...)),
			value.NewString(pick(d, oddTexts...)), a.sample(operand{leaf: pick(d, a.leaves...)}))
	case kind.IsNumber() && d.oneIn(2):
		as(pick(d, value.Int, value.Float, value.Decimal))
	case kind == value.Int:
		return pick(d, value.NewInt(v.Word()+1), value.NewInt(v.Word()-1), value.NewFloat(float64(v.Word())+0.5))
	case kind == value.Float:
		return value.NewFloat(math.Nextafter(v.Float(), math.Inf(d.IntN(2)-1)))
	case kind.IsTemporal(), kind == value.String && x.times && d.oneIn(2):
		as(pick(d, value.String, value.Date, value.Datetime, value.Timestamp, value.Time))
	case kind == value.String:
		chars := []rune(v.Text())
		return value.NewString(string(chars[:d.IntN(len(chars)+1)]) + pick(d, "", "", pick(d, oddTexts...)))
	}
	return v
}

func (a *asker) constant(x operand) oracle.Expr { return a.literal(a.like(x)) }

func (a *asker) pattern(x operand) value.Value {
	d, chars := a.constants, []rune("fox")
	if v := a.sample(x); v.Kind() == value.String {
		chars = []rune(v.Text())
	}
	i := d.IntN(len(chars) + 1)
	j := i + d.IntN(len(chars)-i+1)
	escape := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace
	head, middle, tail := escape(string(chars[:i])), escape(string(chars[i:j])), escape(string(chars[j:]))
	return value.NewString(pick(d, head+"%", head+middle+"%", "%"+middle+"%", "%"+middle+"%", "%"+tail, head+"%"+tail,
		head+middle+tail, head+strings.Repeat("_", j-i)+tail, head+"_%", "%"+middle+"_%"+tail))
}

// literal spells a value in the text where there is a plain way to, and else passes it as a parameter.
func (a *asker) literal(v value.Value) oracle.Expr {
	text := string(value.AppendText(nil, v))
	switch kind := v.Kind(); {
	case a.oneIn(8):
	case kind == value.Int || kind == value.Bool:
		return oracle.Const(v, text)
	case kind == value.Null:
		return oracle.Const(v, "NULL")
	case kind == value.Float && math.Abs(v.Float()) <= math.MaxFloat64 && v.Float() != 0:
		return oracle.Const(v, strconv.FormatFloat(v.Float(), 'e', -1, 64))
	case kind == value.String && !strings.Contains(text, "\x00"):
		return oracle.Const(v, "'"+strings.ReplaceAll(text, "'", "''")+"'")
	case kind.IsTemporal():
		return oracle.Const(v, fmt.Sprintf("%s '%s'", kind, text))
	}
	name := fmt.Sprint("p", len(a.params))
	a.params[name] = v
	return oracle.Const(v, ":"+name)
}
