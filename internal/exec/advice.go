package exec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// A Wish is the layout that would have helped one scan of a query, as SQL. It holds none of the query's literals, but
// for units of time.
type Wish struct {
	Source int // Index into Plan.Collections.
	// Keys and Calls are those of an aggregating index that would answer it. Calls is empty if none would, or one does.
	Keys, Calls []string
	// Equal and Ranged are the fields whose filters pass few rows, which lie all over a segment.
	Equal, Ranged []string
	UsesOrder     bool // It filters or sorts by the first key of the collection's order.
}

// Wishes returns a wish for each scan of a plan.
func Wishes(p *plan.Plan, snapshots []*shard.Snapshot, env *expr.Env) (wishes []Wish) {
	seen := map[plan.Node]bool{}
	var visit func(n, above plan.Node)
	visit = func(n, above plan.Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for _, input := range inputsOf(n) {
			visit(input, n)
		}
		if scan, ok := n.(*plan.Scan); ok {
			w := wisher{likeness: likeness{scan: scan, env: env}, Wish: Wish{Source: scan.Source}, snapshot: snapshots[scan.Source]}
			w.wish(above)
			wishes = append(wishes, w.Wish)
		}
	}
	visit(p.Root, nil)
	return wishes
}

type wisher struct {
	Wish
	likeness
	snapshot *shard.Snapshot
	bounded  []*expr.Node // Times that a filter bounds.
	cut      []string     // Times that a key cuts into buckets.
}

func (w *wisher) wish(above plan.Node) {
	layout := LayoutOf(w.snapshot)
	if n, ok := above.(*plan.Aggregate); ok {
		if findMatch(n, layout.Indexes, w.env) != nil {
			return
		}
		if !w.wishIndex(n) {
			w.Keys, w.Calls = nil, nil
		}
	}
	if o := layout.Order; o != nil {
		n, sorts := above.(*plan.Sort)
		w.UsesOrder = sorts && len(n.Keys) > 0 && o.follows(n, w.scan, w.env)
	}
	largest := Largest(w.snapshot)
	for _, f := range w.scan.Filters {
		if len(f.Terms) != 1 || slices.ContainsFunc(f.Terms[0].Path, func(s value.Step) bool { return s.Index != 0 }) {
			continue
		}
		field := spellPath(f.Terms[0].Path)
		w.UsesOrder = w.UsesOrder || layout.Order != nil && strings.HasPrefix(layout.Order.Text+",", field+",")
		switch {
		case largest == nil || w.scan.Access != segment.Cheapest || !w.scattered(largest, f.Terms[0].Path):
		case f.Terms[0].Op == plan.Equal:
			w.Equal = appendNew(w.Equal, field)
		default:
			w.Ranged = appendNew(w.Ranged, field)
		}
	}
}

// Largest returns the segment with the most rows, or nil.
func Largest(s *shard.Snapshot) (largest *segment.Table) {
	for i := range s.Parts {
		if t := s.Parts[i].Table; t.Sealed() && (largest == nil || t.Rows() > largest.Rows()) {
			largest = t
		}
	}
	return largest
}

// scattered reports whether sorting by a path would spare the filters on it most of the blocks that they now touch.
func (w *wisher) scattered(t *segment.Table, path value.Path) bool {
	const gain, fewRows = 4, 64
	var predicates []segment.Predicate
	for _, f := range w.scan.Filters {
		if len(f.Terms) == 1 && slices.Equal(f.Terms[0].Path, path) {
			p, _ := f.Predicate(w.env)
			predicates = append(predicates, p)
		}
	}
	filter := t.Filter(predicates)
	passed, touched := filter.Estimate(), filter.Select(nil, segment.ByScan).Examined()
	return passed >= fewRows && gain*passed <= touched && gain*touched >= t.Rows()
}

// wishIndex sets Keys and Calls, and reports whether an index of them would answer n.
func (w *wisher) wishIndex(n *plan.Aggregate) bool {
	w.addKeys(n.Keys...)
	for _, f := range w.scan.Filters {
		w.addKeys(f.Expr)
	}
	w.Calls = []string{"COUNT(*)"}
	for _, c := range n.Calls {
		w.addKeys(c.Filter)
		switch {
		case c.Distinct:
			w.addKeys(c.Args...)
		case len(c.Args) > 0:
			args := c.Args
			if slices.ContainsFunc(args, hasLiteral) {
				return false
			}
			spelt := make([]string, len(args))
			for i, arg := range args {
				spelt[i] = w.spell(arg)
			}
			w.Calls = appendNew(w.Calls, strings.ToUpper(strings.Replace(c.Func.Name, "avg", "sum", 1))+"("+strings.Join(spelt, ", ")+")")
		}
	}
	for _, time := range w.bounded {
		if !slices.Contains(w.cut, w.spell(time)) {
			w.Keys = appendNew(w.Keys, "DATE_TRUNC('"+w.unitFor(time)+"', "+w.spell(time)+")")
		}
	}
	slices.Sort(w.Keys)
	slices.Sort(w.Calls)
	x, err := CompileAggregating(AggregatingOf(w.Keys, w.Calls))
	return err == nil && findMatch(n, []*Aggregating{x}, w.env) != nil
}

// unitFor returns days if every bound on a time is a midnight, and else hours.
func (w *wisher) unitFor(time *expr.Node) string {
	for _, f := range w.scan.Filters {
		if other, _, micros, ok := w.comparison(f.Expr); ok && w.spell(other) == w.spell(time) && micros%value.MicrosPerDay != 0 {
			return "hour"
		}
	}
	return "day"
}

// AggregatingOf returns the definition, without a name, of an index with some keys and aggregates.
func AggregatingOf(keys, calls []string) index.Definition {
	return index.Definition{Kind: AggregatingKind, Options: map[string]string{OptionOf: strings.Join(slices.Concat(keys, calls), ", ")}}
}

// addKeys adds the fields and time buckets that some expressions are made of.
func (w *wisher) addKeys(nodes ...*expr.Node) {
	for _, n := range nodes {
		if n == nil {
			continue
		}
		if _, ok := w.buckets(n); ok && !hasLiteral(n.Args[1]) {
			unit, _ := w.constant(n.Args[0])
			bucket := *n
			bucket.Args = []*expr.Node{{Op: expr.Const, Value: unit}, n.Args[1]}
			w.Keys, w.cut = appendNew(w.Keys, w.spell(&bucket)), append(w.cut, w.spell(n.Args[1]))
		} else if time, _, _, ok := w.comparison(n); ok && !hasLiteral(time) {
			w.bounded = append(w.bounded, time)
		} else if n.Op == expr.Column {
			w.Keys = appendNew(w.Keys, w.spell(n))
		} else {
			w.addKeys(n.Args...)
		}
	}
}

func (w *wisher) spell(n *expr.Node) string {
	return n.Format(func(i int) string { return spellPath(w.scan.Columns[i].Path) }, nil)
}

func hasLiteral(n *expr.Node) bool {
	return n.Op == expr.Const || n.Op == expr.Param || slices.ContainsFunc(n.Args, hasLiteral)
}

func spellPath(path value.Path) (text string) {
	for _, step := range path {
		if step.Index != 0 {
			text += "[" + strconv.Itoa(step.Index) + "]"
		} else {
			text += "." + syntax.QuoteName(step.Key)
		}
	}
	return strings.TrimPrefix(text, ".")
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
