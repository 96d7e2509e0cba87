package calls

import (
	"os"
	"strings"
	"testing"
)

func TestFromManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	calls, selects := FromManual(string(manual)), map[string]string{}
	for _, c := range calls {
		selects[c.Name] = c.Select
	}
	// Every row of the manual's tables, less their headings and rules.
	rows := strings.Count(string(manual), "\n|") - 2*strings.Count(string(manual), "\n|--")
	if len(calls) != rows+len(expressions) || len(selects) != len(calls) {
		t.Errorf("%d calls with %d names, for %d entries and %d expressions", len(calls), len(selects), rows, len(expressions))
	}
	for name, want := range map[string]string{
		"SPLIT(s, separator[, limit])": "SELECT SPLIT(s, ' ') AS v FROM args",
		"a || b":                       "SELECT w || label AS v FROM args",
		"SUM(x)":                       "SELECT SUM(i) AS v FROM args GROUP BY j",
	} {
		if selects[name] != want {
			t.Errorf("%s is %q, want %q", name, selects[name], want)
		}
	}
}
