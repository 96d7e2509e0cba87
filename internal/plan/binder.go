package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	maxColumns   = 10000 // Of one select list, after * is expanded.
	maxRelations = 128   // Of one FROM clause.
	maxWarnings  = 16

	// Aliases, stars and BETWEEN let a short text stand for a huge tree. Planning may take only so many steps.
	baseSteps    = 1 << 19
	stepsPerByte = 16
)

// binder plans one statement. It reports an error by panicking with a failure, which bind recovers.
type binder struct {
	entry
	text
	request  string // Its text, in which errors have their place.
	slots    []value.Value
	literals int // The slots before the parameters.
	pinned   map[int]bool
	ids      map[string]int     // See id.
	windows  map[int]computed   // By id.
	shared   map[definedAt]bool // See reuse.
	sources  []*source          // One for each of plan.Collections.
	scans    []*scanOp
	joins    []*joinOp
	scores   scores
	nearest  int // The deepest level at which a name was found since this was reset. See aggregate.
	columns  int // Made so far.
	depth    int // Of queries, counting those reached through a CTE.
	steps    int // Left to spend.
}

type failure struct{ error }

func bind(cat Catalog, req Request, script syntax.Script, slots []value.Value) (*entry, error) {
	shared, steps := map[definedAt]bool{}, baseSteps+stepsPerByte*len(req.SQL)
	for {
		b := &binder{
			entry:   entry{plan: &Plan{params: script.Params}, params: script.Params, bytes: len(req.SQL) + nodeBytes*8},
			text:    text{sql: req.SQL, workspace: cmp.Or(req.Workspace, DefaultWorkspace), cat: cat},
			request: req.SQL, slots: slots, literals: len(slots) - len(script.Params) - 1, steps: steps,
			pinned: map[int]bool{}, ids: map[string]int{}, windows: map[int]computed{}, shared: shared,
		}
		if e, err := b.statement(script.Statement, req.DefaultLimit > 0); e != nil || err != nil {
			return e, err
		}
		steps = b.steps
	}
}

// statement returns neither a plan nor an error if binding must begin again.
func (b *binder) statement(statement syntax.Statement, defaultLimit bool) (e *entry, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil, restart:
		case failure:
			err = r.error
		default:
			panic(r)
		}
	}()
	if explain, ok := statement.(*syntax.Explain); ok {
		b.plan.Explain, b.plan.Analyze, statement = true, explain.Analyze, explain.Statement
	}
	var r result
	switch s := statement.(type) {
	case *syntax.Describe:
		r = b.describe(s)
	case *syntax.Query:
		r = b.query(s, &scope{})
		defaultLimit = defaultLimit && !hasLimit(s)
	default:
		return nil, ErrNotQuery
	}
	if defaultLimit {
		r.op = sorted(r.op, nil, b.slot(len(b.slots)-1), nil)
	}
	if b.joins != nil {
		b.orderJoins(&r.op)
	}
	b.plan.Root, b.plan.Outputs = b.lowerResult(r)
	if b.plan.Explain {
		b.plan.Outputs = []Output{{Name: "EXPLAIN"}}
	}
	return new(b.entry), nil
}

func hasLimit(q *syntax.Query) bool {
	inner, bracketed := q.Body.(*syntax.Query)
	return q.Limit != nil || bracketed && hasLimit(inner)
}

func (b *binder) failure(pos syntax.Pos, kind fault.Kind, format string, args ...any) failure {
	if b.what != "" {
		pos, format, args = b.at, "in %s: "+format, append([]any{b.what}, args...)
	}
	return failure{syntax.ErrorAt(b.request, pos, kind, format, args...)}
}

func (b *binder) fail(pos syntax.Pos, format string, args ...any) {
	panic(b.failure(pos, fault.Query, format, args...))
}

// unsupported returns the failure for a valid construct that there is no operator or function for.
func (b *binder) unsupported(pos syntax.Pos, what string) failure {
	return b.failure(pos, fault.Unsupported, "%s is not supported", what)
}

// enter counts one more level of queries. The caller lowers depth again.
func (b *binder) enter(pos syntax.Pos) {
	if b.depth++; b.depth > syntax.MaxDepth {
		b.fail(pos, "the query is nested more than %d levels deep", syntax.MaxDepth)
	}
}

func (b *binder) spend(steps int) {
	if b.steps -= steps; b.steps < 0 {
		b.fail(0, "the query is too complex: it repeats its expressions too many times")
	}
}

// warn adds a warning. It has no place, because texts with different spacing share a plan.
func (b *binder) warn(format string, args ...any) {
	if w := fmt.Sprintf(format, args...); len(b.plan.Warnings) < maxWarnings && !slices.Contains(b.plan.Warnings, w) {
		b.plan.Warnings = append(b.plan.Warnings, w)
	}
}

// known returns the value of a constant, literal or parameter, and pins it. For anything else it returns undefined.
func (b *binder) known(s *scalar) value.Value {
	switch {
	case s.op == expr.Const:
		return s.value
	case s.op != expr.Param:
		return value.Value{}
	}
	v := b.slots[s.slot].Clone()
	if !b.pinned[s.slot] {
		b.pinned[s.slot] = true
		b.pins = append(b.pins, pin{slot: s.slot, text: s.text, value: v})
		b.bytes += nodeBytes + v.Size()
	}
	return v
}

// tie notes that the plan relies on two expressions with one id being the same.
func (b *binder) tie(x, y *scalar) {
	if x == y {
		return
	}
	b.spend(1)
	if x.op == expr.Param && x.slot != y.slot {
		b.ties = append(b.ties, [2]int{x.slot, y.slot})
		b.bytes += nodeBytes
	}
	for i := range x.args {
		b.tie(x.args[i], y.args[i])
	}
}
