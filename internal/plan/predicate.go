package plan

import (
	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// Predicate fills in the terms with one run's values. It returns nil if they tell the index nothing. A constant
// that fails is left to the filter's expression, which raises the error if any row needs it.
func (f ScanFilter) Predicate(env *expr.Env) (p segment.Predicate, exact bool) {
	if len(f.Terms) == 0 {
		return nil, false
	}
	p, exact = make(segment.Predicate, 0, len(f.Terms)), f.Exact
	for _, t := range f.Terms {
		term := segment.Term{Path: t.Path, Cast: t.Cast, NotNull: t.Op == NotNull, OnlyString: t.Op == Like}
		for _, arg := range t.Args {
			v, err := expr.Constant(arg, env)
			switch {
			case err != nil:
				return nil, false
			case v.IsNull():
			case t.Op == Among:
				if v.Kind() != value.Array {
					return nil, false
				}
				for _, e := range v.Elems() {
					if !e.IsNull() {
						term.Ranges = appendRanges(term.Ranges, Equal, e)
					}
				}
			case t.Op == Like:
				within, whole, ok := likeRange(v)
				if !ok {
					return nil, false
				}
				term.Ranges, exact = append(term.Ranges, within), exact && whole
			default:
				term.Ranges = appendRanges(term.Ranges, t.Op, v)
			}
		}
		if term.NotNull || term.Ranges != nil {
			p = append(p, term)
		}
	}
	return p, exact
}

func appendRanges(ranges []segment.Range, op TermOp, v value.Value) []segment.Range {
	switch op {
	case Equal:
		return append(ranges, segment.Range{Lo: v, Hi: v})
	case NotEqual:
		return appendRanges(appendRanges(ranges, Less, v), Greater, v)
	case Less, LessEqual:
		return append(ranges, segment.Range{Hi: v, HiOpen: op == Less})
	default:
		return append(ranges, segment.Range{Lo: v, LoOpen: op == Greater})
	}
}

// likeRange returns the strings that start as a pattern does, and whether all of them match it.
func likeRange(pattern value.Value) (within segment.Range, whole, ok bool) {
	if pattern.Kind() != value.String {
		return within, false, false
	}
	prefix, exact, rest := function.LikePrefix(pattern.Text())
	within.Lo = value.NewString(prefix)
	switch {
	case exact:
		within.Hi = within.Lo
	case prefix != "":
		past := []byte(prefix)
		past[len(past)-1]++ // UTF-8 has no byte 0xFF.
		within.Hi, within.HiOpen = value.NewString(string(past)), true
	}
	return within, exact || rest, exact || rest || prefix != ""
}
