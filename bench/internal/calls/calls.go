// Package calls makes a call of every function, on the columns of the table args.
//
// The functions come from the manual, which is generated from the registry, so none can be left out. A call is the
// function's signature with arguments in the place of its parameters, unless it is spelled out here.
package calls

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Call is one use of a function.
type Call struct {
	Family string
	Name   string // Its signature.
	Select string // A query with the one column v.
}

var (
	entry    = regexp.MustCompile("^\\| `([^`]+)`")
	optional = regexp.MustCompile(`\[[^][]*\]|, \.\.\.`)
	word     = regexp.MustCompile(`\b[a-z_]+\b`)
)

// FromManual returns a call for each entry of docs/functions.md, and for the forms of expression.
func FromManual(manual string) (calls []Call) {
	family := ""
	for line := range strings.Lines(manual) {
		if heading, ok := strings.CutPrefix(line, "## "); ok {
			family = strings.TrimSpace(heading)
		} else if m := entry.FindStringSubmatch(line); m != nil {
			name := firstForm(strings.ReplaceAll(m[1], `\|`, "|"))
			calls = append(calls, Call{family, name, selection(family, spell(family, name))})
		}
	}
	for _, e := range expressions {
		calls = append(calls, Call{"Expressions", e, selection("", e)})
	}
	return calls
}

// firstForm cuts a list of signatures at its first comma outside brackets.
func firstForm(signatures string) string {
	depth := 0
	for i, c := range signatures {
		switch {
		case strings.ContainsRune("([{", c):
			depth++
		case strings.ContainsRune(")]}", c):
			depth--
		case c == ',' && depth == 0:
			return signatures[:i]
		}
	}
	return signatures
}

func spell(family, signature string) string {
	name, _, _ := strings.Cut(signature, "(")
	if call := cmp.Or(spelled[signature], spelled[name]); call != "" {
		return call
	}
	for optional.MatchString(signature) {
		signature = optional.ReplaceAllString(signature, "")
	}
	return word.ReplaceAllStringFunc(signature, func(param string) string {
		return cmp.Or(arguments[family][param], arguments[""][param], param)
	})
}

func selection(family, call string) string {
	call, rest, _ := strings.Cut(strings.ReplaceAll(call, "OVER (...)", "OVER (PARTITION BY j ORDER BY id)"), " ;")
	if family == "Aggregates" && rest == "" {
		rest = " GROUP BY j"
	}
	return "SELECT " + call + " AS v FROM args" + rest
}

// Probe is a query for the type of the call's results. It has no row if they are all null.
func (c Call) Probe() string {
	return "SELECT TYPEOF(v) FROM (" + c.Select + ") t WHERE v IS NOT NULL LIMIT 1"
}

// Query reduces the results, which have the given type, to one value that needs them all.
func (c Call) Query(resultType string) suite.Query {
	fold := "MAX(v)"
	switch resultType {
	case "bool":
		fold = "COUNT(*) FILTER (WHERE v)"
	case "array":
		fold = "MAX(v[1])"
	case "object", "geography", "":
		fold = "COUNT(v)"
	}
	sql := fmt.Sprintf("SELECT %s AS r FROM (%s) t", fold, c.Select)
	q := suite.Query{
		Name: c.Name, Class: suite.Class(c.Family), SQL: map[suite.Engine]string{suite.Basalt: sql},
		Warmup: make([]suite.Params, 1), Timed: make([]suite.Params, 3),
	}
	// A peer that only counts results need not compute them.
	for peer, names := range respelled {
		if fold != "COUNT(v)" {
			q.SQL[peer] = called.ReplaceAllStringFunc(sql, func(name string) string { return cmp.Or(names[name[:len(name)-1]], name[:len(name)-1]) + "(" })
			q.SQL[peer] = syntax[peer].Replace(q.SQL[peer])
		}
	}
	return q
}

var called = regexp.MustCompile(`[A-Z_0-9]+\(`)
