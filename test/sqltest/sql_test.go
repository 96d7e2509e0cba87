// Package sqltest runs the SQL cases in testdata. Each must give one answer wherever its rows lie, whichever access
// path and kernels it uses, whether or not its plan was cached, and on a cluster.
//
// A case is a command, its input, a line of four dashes and the expected output:
//
//	write [to=NAME]    stores a document a line, by default in docs; prints the refusals
//	delete [to=NAME]   deletes an id a line
//	params             sets the parameters of later cases, from a JSON object
//	query              runs a statement; its rows are sorted unless it has ORDER BY
//	query warnings     also prints the warnings
//	query in=LAYOUT    runs it unhinted in just that layout, for output that may depend on it
//	where              for each line, prints the ids of the documents in docs t that pass that condition
//	eval               for each line, prints the value of that expression
//
// After a change, run go test ./test/sqltest -rewrite and review the difference.
package sqltest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// layout is a database that keeps its rows in one way. Each write reaches it in two halves.
type layout struct {
	name                         string
	sealHalf, sealAll, mergeThen bool
	reopen                       bool // Before every statement, so that no plan is cached.
	*harness.DB
}

type runner struct {
	layouts []layout
	params  map[string]value.Value
}

func TestCases(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		r := &runner{layouts: []layout{
			{name: "tail"},
			{name: "sealed", sealAll: true},
			{name: "both", sealHalf: true},
			{name: "merged", sealHalf: true, sealAll: true, mergeThen: true},
			{name: "reopened", sealHalf: true, reopen: true},
		}}
		for i := range r.layouts {
			r.layouts[i].DB = harness.Open(t)
		}
		r.layouts = append(r.layouts, layout{name: "cluster", sealHalf: true, DB: harness.OpenCluster(t)})
		datadriven.RunTest(t, path, r.run)
	})
}

func (r *runner) run(t *testing.T, d *datadriven.TestData) string {
	collection, only := "docs", ""
	d.MaybeScanArgs(t, "to", &collection)
	d.MaybeScanArgs(t, "in", &only)
	lines := strings.FieldsFunc(d.Input, func(c rune) bool { return c == '\n' })
	var out []string
	switch d.Cmd {
	case "write", "delete":
		for _, l := range r.layouts {
			out = l.change(d.Cmd, collection, lines)
		}
	case "params":
		object, err := value.ParseJSON([]byte(d.Input))
		if err != nil {
			d.Fatalf(t, "%v", err)
		}
		r.params = map[string]value.Value{}
		for _, m := range object.Members() {
			r.params[m.Key] = m.Value
		}
	case "query":
		out = r.ask(t, d, statement{sql: d.Input, only: only, warnings: d.HasArg("warnings"), show: harness.ShowRow})
	case "where", "eval":
		format := map[string]string{"where": "SELECT t._id FROM docs t WHERE %s", "eval": "SELECT %s"}[d.Cmd]
		for _, line := range lines {
			values := r.ask(t, d, statement{sql: fmt.Sprintf(format, line), show: showValues})
			out = append(out, strings.TrimSpace(line+"  =>  "+strings.Join(values, " ")))
		}
	default:
		d.Fatalf(t, "unknown command %s", d.Cmd)
	}
	return strings.Join(out, "\n")
}

// change writes or deletes, and returns the refusals.
func (l *layout) change(command, collection string, lines []string) (out []string) {
	for i, half := range [][]string{lines[:len(lines)/2], lines[len(lines)/2:]} {
		if command == "delete" {
			l.Delete(collection, half)
		} else {
			for _, err := range l.Write(collection, half) {
				out = append(out, "refused: "+err.Error())
			}
		}
		if i == 0 && l.sealHalf || i == 1 && l.sealAll {
			l.Seal(collection)
		}
	}
	if l.mergeThen {
		l.Merge(collection)
	}
	return out
}

// elapsed is the part of EXPLAIN ANALYZE that varies.
var elapsed = regexp.MustCompile(` time=[0-9.]+ms`)

type statement struct {
	sql      string
	only     string // The one layout to run it in, if any.
	warnings bool
	show     func(row []value.Member) string
}

// ask runs a statement in every way, and returns the output on which they all agree.
func (r *runner) ask(t *testing.T, d *datadriven.TestData, s statement) (agreed []string) {
	hints, first := harness.Hints, true
	if s.only != "" || !strings.HasPrefix(s.sql, "SELECT") || !strings.Contains(s.sql, "FROM") || strings.Contains(s.sql, "HINT") {
		hints = hints[:1]
	}
	for _, l := range r.layouts {
		if s.only != "" && s.only != l.name {
			continue
		}
		// The first level comes again last, so that it too runs on a cached plan.
		levels := append(slices.Clone(kernel.Levels()), kernel.Levels()[0])
		if l.InCluster() {
			if levels = levels[:1]; strings.HasPrefix(s.sql, "EXPLAIN") { // A cluster's plans have more steps.
				continue
			}
		}
		if l.reopen {
			l.Reopen()
		}
		for _, hint := range hints {
			for _, level := range levels {
				restore := kernel.Use(level)
				result, err := l.Query(s.sql+hint, r.params)
				restore()
				if err != nil && fault.KindOf(err) == fault.Internal {
					d.Fatalf(t, "%s%s, in %s: %s", s.sql, hint, l.name, harness.Explain(err))
				}
				if out := s.print(result, err); first {
					agreed, first = out, false
				} else if !slices.Equal(out, agreed) && (!l.InCluster() || !sameBag(s.sql, out, agreed)) {
					t.Errorf("%s: %s%s, in %s with %v kernels, gives\n%s\nbut at first it gave\n%s",
						d.Pos, s.sql, hint, l.name, level, strings.Join(out, "\n"), strings.Join(agreed, "\n"))
					return agreed
				}
			}
		}
	}
	if first && harness.OnlyClusters() {
		return strings.FieldsFunc(d.Expected, func(c rune) bool { return c == '\n' })
	}
	return agreed
}

var parenthesized = regexp.MustCompile(`\([^()]*\)`)

// sameBag reports whether two results differ only in an order that the query leaves open, which leaves may change.
func sameBag(sql string, a, b []string) bool {
	for parenthesized.MatchString(sql) {
		sql = parenthesized.ReplaceAllString(sql, "")
	}
	return !strings.Contains(sql, "ORDER BY") && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func (s statement) print(result harness.Result, err error) (out []string) {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Line > 0 {
		return []string{fmt.Sprintf("error at %d:%d: %v", e.Line, e.Column, err)}
	} else if err != nil {
		return []string{"error: " + err.Error()}
	}
	for _, row := range result.Rows {
		out = append(out, elapsed.ReplaceAllString(s.show(row), ""))
	}
	if !strings.Contains(s.sql, "ORDER BY") && strings.HasPrefix(s.sql, "SELECT") {
		slices.Sort(out)
	}
	if s.warnings {
		for _, warning := range result.Stats.Warnings {
			out = append(out, "warning: "+warning)
		}
	}
	return out
}

// showValues prints a row without its names, and an id without its quotes.
func showValues(row []value.Member) string {
	if len(row) == 0 {
		return "undefined"
	}
	values := make([]string, len(row))
	for i, m := range row {
		if values[i] = harness.Show(m.Value); m.Key == "_id" {
			values[i] = m.Value.Text()
		}
	}
	return strings.Join(values, ", ")
}

// TestManualExamples runs the example of every function in the manual.
func TestManualExamples(t *testing.T) {
	d := harness.Open(t)
	for _, e := range function.Examples() {
		result, err := d.Query(e.SQL, nil)
		if err != nil {
			t.Errorf("%s: %s", e.SQL, harness.Explain(err))
			continue
		}
		if len(result.Rows) != 1 || len(result.Rows[0]) != 1 {
			t.Errorf("%s gives %v, want one value", e.SQL, result.Rows)
		} else if got := string(value.AppendJSON(nil, result.Rows[0][0].Value)); got != e.Result {
			t.Errorf("%s gives %s, want %s", e.SQL, got, e.Result)
		}
	}
}
