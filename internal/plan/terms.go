package plan

import (
	"cmp"
	"slices"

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
		f.Terms, f.Exact = l.terms(cond)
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

// terms returns conditions of which a document must meet one to pass s, or nil. They are exact if that is also enough.
func (l *lowering) terms(s *scalar) (terms []Term, exact bool) {
	comparison, compares := comparisons[s.text]
	yes := func(b bool) *scalar { return l.constant(value.NewBool(b)) }
	switch {
	case s.op == expr.Or:
		exact = true
		for _, arg := range s.args {
			more, moreExact := l.terms(arg)
			if more == nil {
				return nil, false
			}
			terms, exact = append(terms, more...), exact && moreExact
		}
		return terms, exact
	case s.op == expr.And: // Inside an OR. Any one operand will do, and an equality is likeliest to be selective.
		for _, arg := range s.args {
			if more, _ := l.terms(arg); more != nil && (terms == nil || terms[0].Op != Equal && more[0].Op == Equal) {
				terms = more
			}
		}
		return terms, false
	case s.op == expr.In:
		return l.term(s.args[0], Equal, s.args[1:]...)
	case s.op == expr.Call && compares && s.args[0].constant():
		return l.term(s.args[1], comparison.swapped, s.args[0])
	case s.op == expr.Call && compares:
		return l.term(s.args[0], comparison.op, s.args[1])
	case s.stored():
		return l.term(s, Equal, yes(true))
	case s.op != expr.Call || len(s.args) == 0:
	case s.calls("not") && s.args[0].calls("is_null") && s.args[0].args[0].stored():
		return l.term(s.args[0].args[0], NotNull)
	case !s.args[0].stored():
	case s.calls("not"), s.calls("is_false"), s.calls("is_true"):
		return l.term(s.args[0], Equal, yes(s.calls("is_true")))
	case s.calls("like") && len(s.args) == 2:
		return l.term(s.args[0], Like, s.args[1])
	case s.calls("array_contains"):
		if terms, _ = l.term(s.args[0], Equal, s.args[1]); terms != nil {
			terms[0].Path = append(terms[0].Path, value.Step{Index: value.AnyElement})
		}
	}
	return terms, false
}

// term compares subject with args, if it is a stored value or its cast to timestamp and they are constant.
func (l *lowering) term(subject *scalar, op TermOp, args ...*scalar) (terms []Term, exact bool) {
	t := Term{Op: op}
	if subject.op == expr.Try {
		subject = subject.args[0]
	}
	if t.Cast = isTimeCast(subject); t.Cast {
		subject = subject.args[0]
	} else if !subject.stored() {
		return nil, false
	}
	t.Path = documentPath(subject.column)
	if t.Path == nil || slices.ContainsFunc(args, func(arg *scalar) bool { return !arg.constant() }) {
		return nil, false
	}
	exact = true
	for i, step := range t.Path {
		if step.Index != 0 { // The index does not keep positions.
			t.Path[i].Index, exact = value.AnyElement, false
		}
	}
	l.chargePath(t.Path)
	t.Args = l.lowerExprs(args)
	return []Term{t}, exact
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
