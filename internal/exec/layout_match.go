package exec

import (
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/index/startree"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
)

// match is an aggregate restated over the keys of an index. It is worked out for each run, since a literal can decide it.
type match struct {
	likeness
	index   *Aggregating
	over    plan.Aggregate // The same keys and calls. Only a call that has no state has arguments.
	states  []int          // For each call, the index's, or -1.
	filters []*expr.Node
	// edges, if it has an expression, passes the rows of the time buckets that a filter cuts through. Those are scanned.
	edges plan.ScanFilter
	ok    bool
}

var keyColumns = func() (nodes [startree.MaxKeys]expr.Node) {
	for k := range nodes {
		nodes[k] = expr.Node{Op: expr.Column, Index: k}
	}
	return nodes
}()

// findMatch returns how the index with the fewest keys answers an aggregate, or nil.
func findMatch(n *plan.Aggregate, indexes []*Aggregating, env *expr.Env) (best *match) {
	scan, ok := n.Input.(*plan.Scan)
	if !ok || scan.Access != segment.Cheapest || !plainScan(scan) {
		return nil
	}
	for _, x := range indexes {
		if best != nil && len(best.index.Keys) <= len(x.Keys) {
			continue
		}
		if m := (&match{likeness: likeness{scan, env, x.Columns}, index: x}); m.restate(n) {
			best = m
		}
	}
	return best
}

func (m *match) restate(n *plan.Aggregate) bool {
	m.ok = !m.index.zoned || m.inUTC()
	for i := 0; i < len(m.scan.Filters) && m.ok; i++ {
		f := &m.scan.Filters[i]
		if restated := m.overKeys(f.Expr); m.ok {
			m.filters = append(m.filters, restated)
		} else {
			m.ok = m.timeBound(f)
		}
	}
	m.over.Keys = m.allOverKeys(n.Keys)
	m.over.Calls, m.states = make([]plan.AggregateCall, len(n.Calls)), make([]int, len(n.Calls))
	for i := 0; i < len(n.Calls) && m.ok; i++ {
		c := &n.Calls[i]
		m.over.Calls[i] = plan.AggregateCall{Func: c.Func, Distinct: c.Distinct}
		if m.states[i] = m.state(c, c.Filter); m.states[i] >= 0 {
			continue
		}
		m.over.Calls[i].Filter = m.overKeys(c.Filter)
		if m.states[i] = m.state(c, nil); m.states[i] < 0 {
			m.ok = m.ok && (c.Distinct || c.Func.IgnoresRepeats())
			m.over.Calls[i].Args = m.allOverKeys(c.Args)
		}
	}
	return m.ok
}

// state returns the index's call that has the state of c under a filter, or -1.
func (m *match) state(c *plan.AggregateCall, filter *expr.Node) int {
	return slices.IndexFunc(m.index.Calls, func(kept startree.Call) bool {
		return !c.Distinct && c.Func.SharesState(kept.Func) && slices.EqualFunc(c.Args, kept.Args, m.same) && m.same(filter, kept.Filter)
	})
}

func (m *match) allOverKeys(nodes []*expr.Node) []*expr.Node {
	restated := make([]*expr.Node, len(nodes))
	for i := 0; i < len(nodes) && m.ok; i++ {
		restated[i] = m.overKeys(nodes[i])
	}
	return restated
}

// overKeys returns n as an expression over the index's keys, or clears m.ok.
func (m *match) overKeys(n *expr.Node) *expr.Node {
	if n == nil || n.Op == expr.Const || n.Op == expr.Param {
		return n
	}
	for k, key := range m.index.Keys {
		if m.same(n, key) {
			return &keyColumns[k]
		}
	}
	if n.Op == expr.Column || n.Op == expr.Call && n.Func.Volatile {
		m.ok = false
		return nil
	}
	restated := *n
	if coarse, ok := m.buckets(n); ok {
		// TIME_BUCKET leaves a date a date, which DATE_TRUNC does not.
		k, fine := m.bucketKey(n.Args[1])
		if k >= 0 && fine.Within(coarse) && (n.Func == m.index.Keys[k].Func || n.Func.Name == "date_trunc" || m.isInstant(n.Args[1])) {
			restated.Args = []*expr.Node{n.Args[0], &keyColumns[k]}
			return &restated
		}
	}
	restated.Args = m.allOverKeys(n.Args)
	return &restated
}

// buckets returns those that n cuts its last argument into, if it does.
func (l likeness) buckets(n *expr.Node) (function.Buckets, bool) {
	if n.Op != expr.Call || len(n.Args) != 2 || n.Func.Name != "date_trunc" && n.Func.Name != "time_bucket" {
		return function.Buckets{}, false
	}
	unit, _ := l.constant(n.Args[0])
	return function.BucketsOf(n.Func, unit)
}

// bucketKey returns the key that cuts a time into the finest buckets, or -1.
func (m *match) bucketKey(time *expr.Node) (found int, finest function.Buckets) {
	found = -1
	for k, key := range m.index.Keys {
		if b, ok := m.buckets(key); ok && m.same(time, key.Args[1]) && (found < 0 || b.Within(finest)) {
			found, finest = k, b
		}
	}
	return found, finest
}

// isInstant reports whether n is always a timestamp, or null.
func (l likeness) isInstant(n *expr.Node) bool {
	switch n.Op {
	case expr.Try:
		return l.isInstant(n.Args[0])
	case expr.Column:
		path := l.scan.Columns[n.Index].Path
		return len(path) == 1 && path[0].Key == segment.TimeField
	}
	return n.Op == expr.Cast && n.Kind == value.Timestamp
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}

// comparison returns n as a time compared with an instant by <, <=, > or >=, if it is that.
func (l likeness) comparison(n *expr.Node) (time *expr.Node, op string, micros int64, ok bool) {
	if n.Op != expr.Call || mirrored[n.Func.Name] == "" {
		return nil, "", 0, false
	}
	time, op, other := n.Args[0], n.Func.Name, n.Args[1]
	if isConstant(time) {
		time, op, other = other, mirrored[op], time
	}
	bound, _ := l.constant(other)
	switch kind := bound.Kind(); {
	case kind == value.Date || kind == value.Datetime || kind == value.String && l.isInstant(time):
		bound, _ = value.TryCast(bound, value.Timestamp)
	}
	return time, op, bound.Word(), bound.Kind() == value.Timestamp
}

// timeBound restates a bound on a time that a key cuts into buckets.
func (m *match) timeBound(f *plan.ScanFilter) bool {
	time, op, bound, ok := m.comparison(f.Expr)
	if !ok || len(f.Terms) != 1 {
		return false
	}
	k, buckets := m.bucketKey(time)
	if k < 0 {
		return false
	}
	call := func(name string, a *expr.Node, micros int64) *expr.Node {
		b := &expr.Node{Op: expr.Const, Value: value.NewWord(value.Timestamp, micros)}
		return &expr.Node{Op: expr.Call, Func: function.LookupScalar(name), Args: []*expr.Node{a, b}}
	}
	if op == ">" || op == "<=" { // As >= or < the next instant.
		bound++
	}
	start, end := buckets.Around(bound)
	whole, cut, term := call("<", &keyColumns[k], start), call(">=", time, start), f.Terms[0]
	term.Op = plan.GreaterEqual
	if op[0] == '>' {
		if start == bound {
			end = start
		}
		whole, cut, term.Op = call(">=", &keyColumns[k], end), call("<", time, end), plan.Less
	}
	if m.filters = append(m.filters, whole); start != bound {
		if term.Args = cut.Args[1:]; m.edges.Expr != nil {
			cut = &expr.Node{Op: expr.Or, Args: []*expr.Node{m.edges.Expr, cut}}
		}
		m.edges = plan.ScanFilter{Expr: cut, Terms: append(m.edges.Terms, term), Exact: f.Exact && (m.edges.Exact || m.edges.Terms == nil)}
	}
	return true
}

// keysRead returns a bit for each key that a restated expression reads.
func keysRead(nodes ...*expr.Node) (keys uint) {
	for _, n := range nodes {
		switch {
		case n == nil:
		case n.Op == expr.Column:
			keys |= 1 << n.Index
		default:
			keys |= keysRead(n.Args...)
		}
	}
	return keys
}
