package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/value"
)

// Among is the comparison of a [Term] whose value equals some element of its one argument, an array.
const Among TermOp = 100

var comparisons = map[string]struct {
	op, swapped TermOp
	negated     string
}{
	"=":  {Equal, Equal, "<>"},
	"<>": {NotEqual, NotEqual, "="},
	"<":  {Less, Greater, ">="},
	"<=": {LessEqual, GreaterEqual, ">"},
	">":  {Greater, Less, "<="},
	">=": {GreaterEqual, LessEqual, "<"},
}

// pushNot returns the condition s, negated if asked, with NOT moved inside AND, OR and comparisons. Each of those
// steps holds in three-valued logic, since a comparison and its opposite are null together.
func (b *binder) pushNot(s *scalar, not bool) *scalar {
	b.spend(1)
	comparison, compares := comparisons[s.text]
	switch {
	case s.calls("not"):
		return b.pushNot(s.args[0], !not)
	case s.op == expr.And || s.op == expr.Or:
		args := make([]*scalar, len(s.args))
		for i, arg := range s.args {
			args[i] = b.pushNot(arg, not)
		}
		if (s.op == expr.And) != not {
			return b.node(expr.And, args...)
		}
		return b.node(expr.Or, args...)
	case !not:
		return s
	case s.op == expr.Call && compares:
		return b.apply(comparison.negated, s.args...)
	}
	return b.apply("not", s)
}

// operands appends the operands of a chain of one operator, AND or OR, however it was bracketed.
func operands(dst []*scalar, s *scalar, op expr.Op) []*scalar {
	if s.op != op {
		return append(dst, s)
	}
	for _, arg := range s.args {
		dst = operands(dst, arg, op)
	}
	return dst
}

// scanFilters lowers a scan's conjuncts: first those that cannot fail, then those that can only in the cast of a term,
// then the rest as written.
func (l *lowering) scanFilters(conds []*scalar) []ScanFilter {
	var ranks [3][]ScanFilter
	for _, cond := range conds {
		f := ScanFilter{Expr: l.lowerExpr(cond)}
		f.Terms, f.Exact = l.terms(cond, subjects{})
		rank := 2
		switch {
		case !cond.has(fallible):
			rank = 0
		case slices.ContainsFunc(f.Terms, func(t Term) bool { return t.Cast }) && failsOnlyInTimeCast(cond):
			rank = 1
		}
		ranks[rank] = append(ranks[rank], f)
	}
	return slices.Concat(ranks[:]...)
}

func failsOnlyInTimeCast(s *scalar) bool {
	if !s.has(fallible) || isTimeCast(s) {
		return true
	}
	return !s.mayFail() && !slices.ContainsFunc(s.args, func(arg *scalar) bool { return !failsOnlyInTimeCast(arg) })
}

func isTimeCast(s *scalar) bool {
	return s.op == expr.Cast && s.args[0].op == expr.Column && s.args[0].column.asTime
}

// subjects says what the conditions at some place compare: the document's columns or, in the body of a lambda, paths
// into the elements of a stored array.
type subjects struct {
	element value.Path // From the document. Nil outside a lambda.
	exact   bool       // The path to the element names no position, and passes through no UNNEST.
}

// path returns the path from the document to s, or nil if s is not stored. A term on it is exact if that is.
func (in subjects) path(l *lowering, s *scalar) (path value.Path, exact bool) {
	switch {
	case in.element == nil && s.op == expr.Column && s.column.scan() != nil && !s.column.ordinal:
		path, exact = documentPath(s.column), true
		for i, step := range path {
			if step.Index != 0 { // The index does not keep positions.
				path[i].Index, exact = value.AnyElement, false
			}
		}
		return path, exact
	case s.op == expr.Local && s.slot == 0:
		return slices.Clone(in.element), in.exact
	case in.element == nil || !s.calls("subscript"):
		return nil, false
	}
	if path, exact = in.path(l, s.args[0]); path == nil {
		return nil, false
	}
	switch key := l.known(s.args[1]); key.Kind() {
	case value.String:
		return append(path, value.Step{Key: key.Text()}), exact
	case value.Int:
		return append(path, value.Step{Index: value.AnyElement}), false
	}
	return nil, false
}

// elements returns the subjects of a lambda over array, and false if that is not stored.
func (in subjects) elements(l *lowering, array *scalar) (subjects, bool) {
	path, exact := in.path(l, array)
	return subjects{append(path, value.Step{Index: value.AnyElement}), exact}, path != nil
}

// fixed reports whether s is the same for every row and element.
func fixed(s *scalar) bool {
	args := s.args
	if s.op == expr.Lambda {
		args = args[1:]
	}
	return s.constant() && s.op != expr.Local && !slices.ContainsFunc(args, func(arg *scalar) bool { return !fixed(arg) })
}

// terms returns conditions of which a document must meet one to pass s, or nil. They are exact if that is also enough.
func (l *lowering) terms(s *scalar, in subjects) (terms []Term, exact bool) {
	comparison, compares := comparisons[s.text]
	yes := func(b bool) *scalar { return l.constant(value.NewBool(b)) }
	switch {
	case s.op == expr.Or:
		exact = true
		for _, arg := range s.args {
			more, moreExact := l.terms(arg, in)
			if more == nil {
				return nil, false
			}
			terms, exact = append(terms, more...), exact && moreExact
		}
		return terms, exact
	case s.op == expr.And: // Inside an OR or a lambda. Any one operand will do, and an equality is likeliest to be selective.
		for _, arg := range s.args {
			if more, _ := l.terms(arg, in); more != nil && (terms == nil || terms[0].Op != Equal && more[0].Op == Equal) {
				terms = more
			}
		}
		return terms, false
	case s.op == expr.In:
		return l.term(in, s.args[0], Equal, s.args[1:]...)
	case s.op == expr.Apply:
		return l.anyMatchTerms(s, in)
	case s.op == expr.Call && compares && fixed(s.args[0]):
		return l.term(in, s.args[1], comparison.swapped, s.args[0])
	case s.op == expr.Call && compares:
		return l.term(in, s.args[0], comparison.op, s.args[1])
	case s.stored(), s.op == expr.Local, s.calls("subscript"):
		return l.term(in, s, Equal, yes(true))
	case s.op != expr.Call || len(s.args) == 0:
	case s.calls("not") && s.args[0].calls("is_null") && isPlain(s.args[0].args[0]):
		return l.term(in, s.args[0].args[0], NotNull)
	case !isPlain(s.args[0]):
	case s.calls("not"), s.calls("is_false"), s.calls("is_true"):
		return l.term(in, s.args[0], Equal, yes(s.calls("is_true")))
	case s.calls("like") && len(s.args) == 2:
		return l.term(in, s.args[0], Like, s.args[1])
	case s.fn.Name == "array_contains" && fixed(s.args[0]):
		return l.term(in, s.args[1], Among, s.args[0])
	case s.fn.Name == "array_contains":
		return l.elementTerm(in, s.args[0], Equal, s.args[1])
	case s.fn.Name == "array_contains_any", s.fn.Name == "&&":
		terms, _ = l.elementTerm(in, s.args[0], Among, s.args[1])
	case s.fn.Name == "@>":
		terms = l.containmentTerms(in, s.args[0], s.args[1])
	}
	return terms, false
}

// isPlain reports whether s may be a stored value as it is, with no cast.
func isPlain(s *scalar) bool { return s.op != expr.Cast && s.op != expr.Try }

// term compares subject with args, if it is a stored value or its cast to timestamp and they are constant.
func (l *lowering) term(in subjects, subject *scalar, op TermOp, args ...*scalar) (terms []Term, exact bool) {
	t := Term{Op: op}
	if subject.op == expr.Try {
		subject = subject.args[0]
	}
	if t.Cast = isTimeCast(subject) || in.element != nil && subject.op == expr.Cast && subject.kind == value.Timestamp; t.Cast {
		subject = subject.args[0]
	}
	if slices.ContainsFunc(args, func(arg *scalar) bool { return !fixed(arg) }) {
		return nil, false
	}
	if t.Path, exact = in.path(l, subject); t.Path == nil {
		return nil, false
	}
	l.chargePath(t.Path)
	t.Args = l.lowerExprs(args)
	return []Term{t}, exact
}

// elementTerm compares the elements of a stored array with a constant.
func (l *lowering) elementTerm(in subjects, array *scalar, op TermOp, arg *scalar) (terms []Term, exact bool) {
	if inside, ok := in.elements(l, array); ok {
		return l.term(inside, &scalar{op: expr.Local}, op, arg)
	}
	return nil, false
}

// anyMatchTerms restates ANY_MATCH of a stored array, and "stored = ANY(constant)".
func (l *lowering) anyMatchTerms(s *scalar, in subjects) (terms []Term, exact bool) {
	if s.text != "any_match" || len(s.args) != 2 {
		return nil, false
	}
	array, body, captured := s.args[0], s.args[1].args[0], s.args[1].args[1:]
	if inside, ok := in.elements(l, array); ok {
		return l.terms(l.pushNot(body, false), inside)
	}
	if len(captured) == 1 && body.calls("=") && body.args[0].op == expr.Local && body.args[1].op == expr.Local {
		return l.term(in, captured[0], Among, array)
	}
	return nil, false
}

// containmentTerms picks one scalar inside a constant, which whatever contains that constant must have at the same path.
func (l *lowering) containmentTerms(in subjects, subject, part *scalar) []Term {
	path, _ := in.path(l, subject)
	if path == nil && !subject.stored() || !fixed(part) {
		return nil
	}
	l.pinAll(part)
	v, err := expr.Constant(l.lowerExpr(part), &expr.Env{Params: l.slots})
	if err != nil || dependsOnClock(part) {
		return nil
	}
	inside, leaf := firstLeaf(v)
	if inside == nil {
		return nil
	}
	return []Term{{Path: l.chargePath(slices.Concat(path, inside)), Args: []*expr.Node{l.lowerExpr(l.constant(leaf.Clone()))}}}
}

// dependsOnClock reports whether a constant may differ from one run of a plan to the next.
func dependsOnClock(s *scalar) bool {
	builds := s.op != expr.Call || s.fn.Name == "array_create" || s.fn.Name == "object_create" || s.fn.Name == "json_parse"
	return !builds || slices.ContainsFunc(s.args, dependsOnClock)
}

// firstLeaf returns the first scalar inside an array or object and its path, which is nil if there is none.
func firstLeaf(v value.Value) (value.Path, value.Value) {
	var members []value.Member
	step := value.Step{}
	switch v.Kind() {
	case value.Object:
		members = v.Members()
	case value.Array:
		step.Index = value.AnyElement
		for _, e := range v.Elems() {
			members = append(members, value.Member{Value: e})
		}
	}
	for _, m := range members {
		step.Key = strings.Clone(m.Key)
		if kind := m.Value.Kind(); !kind.IsNull() && !kind.IsNested() {
			return value.Path{step}, m.Value
		}
		if path, leaf := firstLeaf(m.Value); path != nil {
			return append(value.Path{step}, path...), leaf
		}
	}
	return nil, value.Value{}
}

// documentPath returns the path to a scan's column from the document, through any unnested arrays.
func documentPath(c *column) value.Path {
	if c.level == 0 {
		return c.path()
	}
	array := documentPath(c.scan().arrays[c.level-1])
	return append(append(array, value.Step{Index: value.AnyElement}), c.path()...)
}

// safeFirst orders conjuncts so that those that cannot fail come first.
func safeFirst(x, y *scalar) int { return cmp.Compare(x.traits&fallible, y.traits&fallible) }
