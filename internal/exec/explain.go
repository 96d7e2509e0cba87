package exec

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/expr"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

// profile is what one operator did, for EXPLAIN ANALYZE.
type profile struct {
	rows    atomic.Int64
	above   atomic.Int64  // Nanoseconds spent in the operators above, summed over goroutines.
	wall    time.Duration // From its start to its end.
	elapsed time.Duration // That, and the time of any goroutines that it recruited.
	scan    *scan
	found   *finding // In place of scan, what the leaves' did.
}

// finding is how a scan found its rows.
type finding struct {
	ByIndex, ByScan, Skipped int64 // Parts.
	Examined, Rows           int64
	Indexes                  []string
}

func (s *scan) found() *finding {
	a := &s.access
	return &finding{a.byIndex, a.byScan, a.skipped, a.examined, a.rows, s.indexNames()}
}

func (p *profile) start() (end func()) {
	began := time.Now()
	return func() {
		p.wall += time.Since(began)
		p.elapsed += time.Since(began)
	}
}

func (p *profile) watch(open opener) opener {
	return func() sink {
		next := open()
		return func(b *vector.Batch) error {
			p.rows.Add(int64(b.N))
			began := time.Now()
			err := next(b)
			p.above.Add(int64(time.Since(began)))
			return err
		}
	}
}

// explainer writes a plan as lines of text.
type explainer struct {
	*run
	lines  vector.Vector
	indent string
	names  map[columnKey]string
	shared []*plan.Shared // Those written so far.
}

func (r *run) explain(open opener) error {
	r.profiles = map[plan.Node]*profile{}
	r.addProfiles(r.Plan.Root)
	if r.Plan.Analyze {
		discard := func(b *vector.Batch) error {
			for i := range b.Width() {
				b.Column(i)
			}
			return nil
		}
		if err := r.node(r.Plan.Root, func() sink { return discard }); err != nil {
			return err
		}
	}
	e := &explainer{run: r, names: map[columnKey]string{}}
	if err := e.write(r.Plan.Root); err != nil {
		return err
	}
	return r.emit([]vector.Vector{e.lines}, vector.Sequence(nil, 0, e.lines.N), open)
}

func (r *run) addProfiles(n plan.Node) {
	if r.profiles[n] == nil {
		r.profiles[n] = new(profile)
		for _, input := range inputsOf(n) {
			r.addProfiles(input)
		}
	}
}

// write puts an operator above its inputs. Those of a join are the probe side and then the build side.
func (e *explainer) write(n plan.Node) error {
	inputs := inputsOf(n)
	if shared, ok := n.(*plan.Shared); ok && slices.Contains(e.shared, shared) {
		inputs = nil
	} else if ok {
		e.shared = append(e.shared, shared)
	}
	title, err := e.title(n)
	if err != nil {
		return err
	}
	e.line("%s%s", title, e.measures(n))
	defer func(indent string) { e.indent = indent }(e.indent)
	e.indent += "  "
	switch n := n.(type) {
	case *plan.Scan:
		e.scanDetails(n)
	case *plan.Aggregate:
		e.aggregateDetails(n)
	case *plan.Partial:
		e.aggregateDetails(&n.Aggregate)
	}
	for _, input := range inputs {
		if err := e.write(input); err != nil {
			return err
		}
	}
	return nil
}

func (e *explainer) line(format string, args ...any) {
	e.lines.Push(value.NewString(e.indent + fmt.Sprintf(format, args...)))
}

// measures gives an operator's rows and own time. Reading a column counts for the operator that first uses it.
func (e *explainer) measures(n plan.Node) string {
	if !e.Plan.Analyze {
		return ""
	}
	p := e.profiles[n]
	own := p.elapsed - time.Duration(p.above.Load())
	for _, input := range inputsOf(n) {
		own += time.Duration(e.profiles[input].above.Load()) - e.profiles[input].wall
	}
	return fmt.Sprintf("  (rows=%d time=%.3fms)", p.rows.Load(), max(own, 0).Seconds()*1000)
}

func (e *explainer) title(n plan.Node) (string, error) {
	switch n := n.(type) {
	case *plan.Scan:
		return "Scan " + e.collection(n.Source), nil
	case *plan.Describe:
		return "Describe " + e.collection(n.Source), nil
	case *plan.Values:
		return fmt.Sprintf("Values: %d rows", len(n.Rows)), nil
	case *plan.Filter:
		return "Filter " + e.text(n.Input, n.Cond), nil
	case *plan.Unnest:
		return "Unnest " + e.text(n.Input, n.Array), nil
	case *plan.Project:
		return "Project " + e.columns(n, 0, n.Width()), nil
	case *plan.Aggregate:
		estimate, err := e.groups(n)
		return e.aggregateTitle("Aggregate ", n) + estimate, err
	case *plan.Partial:
		return e.aggregateTitle("Partial aggregate ", &n.Aggregate), nil
	case *plan.Combine:
		if n.Early {
			return e.aggregateTitle("Partial combine ", n.Of), nil
		}
		return e.aggregateTitle("Combine ", n.Of), nil
	case *plan.Gather:
		return fmt.Sprintf("Gather from %d of the leaves of engine %s", e.busySlots(n.Input), e.Engine.Name), nil
	case *plan.Exchange:
		return e.exchangeTitle(n), nil
	case *plan.Sort:
		return e.sortTitle(n), nil
	case *plan.Join:
		return e.joinTitle(n), nil
	case *plan.Union:
		return "Union", nil
	case *plan.Shared:
		return fmt.Sprintf("Shared %d", slices.Index(e.shared, n)+1), nil
	case *plan.Recursive:
		return "Recursive", nil
	case *plan.Previous:
		return "Previous round", nil
	case *plan.Expand:
		return fmt.Sprintf("Expand: %d sets", len(n.Rows)), nil
	case *plan.Window:
		return "Window " + e.columns(n, n.Input.Width(), n.Width()), nil
	}
	return "", fmt.Errorf("cannot explain %T", n)
}

func (e *explainer) aggregateTitle(name string, n *plan.Aggregate) string {
	title := strings.TrimSpace(name + e.columns(n, len(n.Keys), n.Width()))
	if len(n.Keys) == 0 {
		return title
	}
	return title + " by " + e.columns(n, 0, len(n.Keys))
}

func (e *explainer) exchangeTitle(n *plan.Exchange) string {
	if n.Keys == nil {
		return "Broadcast"
	}
	var keys []string
	for _, key := range n.Keys {
		keys = append(keys, e.text(n.Input, key))
	}
	return "Shuffle by " + strings.Join(keys, ", ")
}

var placementNames = map[plan.JoinStrategy]string{plan.Lookup: ", look-up", plan.Broadcast: ", broadcast", plan.Shuffle: ", shuffle"}

var joinNames = [...]string{
	plan.Inner: "inner", plan.ProbeOuter: "left", plan.BuildOuter: "right", plan.FullOuter: "full", plan.Single: "single",
	plan.ProbeSemi: "semi", plan.ProbeAnti: "anti", plan.BuildSemi: "right semi", plan.BuildAnti: "right anti",
	plan.Mark: "exists", plan.MarkIn: "in",
}

func (e *explainer) joinTitle(n *plan.Join) string {
	title, terms := "Nested loop join", []string(nil)
	for _, key := range n.Keys {
		equals := " = "
		if key.Same {
			equals = " IS NOT DISTINCT FROM "
		}
		title, terms = "Hash join", append(terms, e.text(n.Probe, key.Probe)+equals+e.text(n.Build, key.Build))
	}
	if n.Strategy == plan.Lookup && terms != nil {
		title = "Lookup join"
	}
	if n.Cond != nil {
		terms = append(terms, n.Cond.Format(func(i int) string { return e.joined(n, i) }, &e.Env))
	}
	placement := placementNames[n.Placement]
	if n.Placement == plan.Lookup && !n.LooksUp() {
		placement = ", gathered"
	}
	if title += " (" + joinNames[n.Kind] + placement + ")"; terms != nil {
		title += " on " + strings.Join(terms, " AND ")
	}
	return title
}

// joined names a column of a join's two inputs.
func (e *explainer) joined(n *plan.Join, i int) string {
	switch build := i - n.Probe.Width(); {
	case build < 0:
		return e.column(n.Probe, i)
	case build < n.Build.Width():
		return e.column(n.Build, build)
	}
	return "matched"
}

func (e *explainer) collection(source int) string {
	name := e.Plan.Collections[source]
	return name.Workspace + "." + name.Name
}

func (e *explainer) sortKeys(input plan.Node, order []plan.SortKey) string {
	var keys []string
	for _, key := range order {
		text := e.text(input, key.Expr)
		if key.Desc {
			text += " DESC"
		}
		if key.NullsFirst {
			text += " NULLS FIRST"
		}
		keys = append(keys, text)
	}
	return strings.Join(keys, ", ")
}

func (e *explainer) sortTitle(n *plan.Sort) string {
	title := "Cut"
	if len(n.Keys) > 0 {
		title = "Sort " + e.sortKeys(n.Input, n.Keys)
	}
	if n.Limit != nil {
		title += " limit " + e.text(n.Input, n.Limit)
	}
	if n.Offset != nil {
		title += " offset " + e.text(n.Input, n.Offset)
	}
	return title
}

// groups estimates, from the stored sketches, the groups that one plain key makes.
func (e *explainer) groups(n *plan.Aggregate) (string, error) {
	scan, ok := n.Input.(*plan.Scan)
	if !ok || len(n.Keys) != 1 || n.Keys[0].Op != expr.Column || scan.Columns[n.Keys[0].Index].Level != 0 || scan.Columns[n.Keys[0].Index].Ordinal {
		return "", nil
	}
	distinct, err := segment.Distinct(tablesOf(e.Snapshots[scan.Source]), scan.Columns[n.Keys[0].Index].Path)
	if distinct == 0 {
		return "", err
	}
	return fmt.Sprintf(" (about %d values stored)", distinct), err
}

func (e *explainer) scanDetails(n *plan.Scan) {
	if n.Width() > 0 {
		e.line("columns: %s", e.columns(n, 0, n.Width()))
	}
	for level := range n.Unnests {
		e.line("unnest: %s", levelPath(n, level+1, nil))
	}
	for _, f := range n.Filters {
		e.line("filter: %s", e.text(n, f.Expr))
	}
	f := e.profiles[n].found
	if s := e.profiles[n].scan; f == nil {
		if s == nil {
			s = e.newScan(n, nil)
			s.survey()
		}
		f = s.found()
	}
	e.line("segments: %d by index, %d by scan, %d skipped", f.ByIndex, f.ByScan, f.Skipped)
	if f.Indexes != nil {
		e.line("indexes: %s", strings.Join(f.Indexes, ", "))
	}
	e.line("rows: %d examined of %d", f.Examined, f.Rows)
}

// levelPath returns the path from the document of a path from a level.
func levelPath(n *plan.Scan, level int, path value.Path) value.Path {
	for ; level > 0; level = n.Unnests[level-1].Level {
		path = append(append(append(value.Path{}, n.Unnests[level-1].Path...), value.Step{Index: value.AnyElement}), path...)
	}
	return path
}

func (e *explainer) text(input plan.Node, x *expr.Node) string {
	return x.Format(func(i int) string { return e.column(input, i) }, &e.Env)
}

func (e *explainer) columns(n plan.Node, from, to int) string {
	var names []string
	for i := from; i < to; i++ {
		names = append(names, e.column(n, i))
	}
	return strings.Join(names, ", ")
}

// column names an operator's column by what it is computed from, cut short because that can double at each operator.
func (e *explainer) column(n plan.Node, i int) string {
	key := columnKey{n, i}
	name, ok := e.names[key]
	if !ok {
		name = fmt.Sprintf("%.*s", maxColumnName, e.spell(n, i))
		e.names[key] = name
	}
	return name
}

const maxColumnName = 400

type columnKey struct {
	node   plan.Node
	column int
}

func (e *explainer) spell(n plan.Node, i int) string {
	switch n := n.(type) {
	case *plan.Scan:
		c := n.Columns[i]
		switch path := levelPath(n, c.Level, c.Path); {
		case c.Call != nil:
			return strings.ToUpper(c.Call.Function) + " of " + c.Call.Path.String()
		case c.Ordinal:
			return "position of " + path.String()
		case len(path) == 0:
			return "*"
		default:
			return path.String()
		}
	case *plan.Project:
		return e.text(n.Input, n.Exprs[i])
	case *plan.Aggregate:
		if i < len(n.Keys) {
			return e.text(n.Input, n.Keys[i])
		}
		return e.callText(n.Input, n.Calls[i-len(n.Keys)])
	case *plan.Combine:
		return e.column(n.Of, min(i, n.Of.Width()-1))
	case *plan.Partial:
		if i >= len(n.Keys) {
			return "state"
		}
		return e.column(&n.Aggregate, i)
	case *plan.Join:
		return e.joined(n, n.Columns[i])
	case *plan.Expand:
		return e.text(n.Input, n.Rows[0][i])
	case *plan.Window:
		if i >= n.Input.Width() {
			return e.windowText(n, n.Calls[i-n.Input.Width()])
		}
	case *plan.Unnest:
		if i >= n.Input.Width() {
			return [...]string{"element of ", "position in "}[i-n.Input.Width()] + e.text(n.Input, n.Array)
		}
	}
	if inputs := inputsOf(n); inputs != nil {
		return e.column(inputs[0], i)
	}
	return fmt.Sprintf("column%d", i+1)
}

func (e *explainer) windowText(n *plan.Window, c plan.WindowCall) string {
	call := plan.AggregateCall{Func: c.Aggregate, Args: c.Args, Distinct: c.Distinct, Filter: c.Filter}
	if c.Func != nil {
		call.Func = &function.Aggregate{Name: c.Func.Name}
	}
	var clauses []string
	for i, key := range n.Partition {
		clauses = append(clauses, [...]string{"PARTITION BY ", ", "}[min(i, 1)]+e.text(n.Input, key))
	}
	if n.Order != nil {
		clauses = append(clauses, " ORDER BY "+e.sortKeys(n.Input, n.Order))
	}
	return e.callText(n.Input, call) + " OVER (" + strings.TrimSpace(strings.Join(clauses, "")) + ")"
}

func (e *explainer) callText(input plan.Node, c plan.AggregateCall) string {
	args := []string{"*"}
	for i, arg := range c.Args {
		args = append(args[:i], e.text(input, arg))
	}
	if c.Distinct {
		args[0] = "DISTINCT " + args[0]
	}
	text := strings.ToUpper(c.Func.Name) + "(" + strings.Join(args, ", ") + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + e.text(input, c.Filter) + ")"
	}
	return text
}
