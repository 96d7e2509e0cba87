// Package statements runs the scripts in testdata. Each must give one transcript whether its rows stay fresh, or the
// database is sealed and reopened after every block, or it is a cluster.
//
//	sql            runs a statement a line; prints each with its tag and count, rows, notices or error
//	post to=NAME   writes a JSON document a line, as REST does; prints the refusals
//
// After a change, run go test ./test/statements -rewrite and review the difference.
package statements

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Parallel() // On a cluster, VACUUM waits for old snapshots to expire.
		fresh, sealed, cluster := harness.Open(t), harness.Open(t), harness.OpenCluster(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			out := runBlock(t, fresh, d)
			if other := runBlock(t, sealed, d); other != out {
				t.Errorf("%s: on sealed rows it gives\n%s", d.Pos, other)
			}
			if other := runBlock(t, cluster, d); other != out {
				t.Errorf("%s: on a cluster it gives\n%s", d.Pos, other)
			}
			cluster.SealAll()
			sealed.SealAll()
			sealed.Reopen()
			return out
		})
	})
}

func runBlock(t *testing.T, db *harness.DB, d *datadriven.TestData) string {
	lines := strings.Split(d.Input, "\n")
	var out []string
	if d.Cmd == "post" {
		var collection string
		d.ScanArgs(t, "to", &collection)
		for _, err := range db.Write(collection, lines) {
			out = append(out, "refused: "+err.Error())
		}
		return strings.Join(out, "\n")
	}
	for _, sql := range lines {
		out = append(out, sql)
		for _, line := range runStatement(t, db, sql) {
			out = append(out, "  "+line)
		}
	}
	return strings.Join(out, "\n")
}

// varying are the fields whose values depend on the time or the layout.
var varying = []string{"_event_time", "created_at", "bytes"}

func runStatement(t *testing.T, db *harness.DB, sql string) (out []string) {
	result, err := db.Query(sql, map[string]value.Value{"n": value.NewInt(7), "s": value.NewString("text")})
	switch e, _ := errors.AsType[*fault.Error](err); {
	case err == nil:
	case fault.KindOf(err) == fault.Internal:
		t.Fatalf("%s: %s", sql, harness.Explain(err))
	case e != nil && e.Line > 0:
		return []string{fmt.Sprintf("error at %d: %v", e.Column, err)}
	default:
		return []string{"error: " + err.Error()}
	}
	for _, row := range result.Rows {
		out = append(out, harness.ShowRow(slices.DeleteFunc(row, func(m value.Member) bool { return slices.Contains(varying, m.Key) })))
	}
	if !strings.Contains(sql, "ORDER BY") && !strings.HasPrefix(sql, "SHOW") {
		slices.Sort(out)
	}
	stats := result.Stats
	if written := stats.Written.Name != ""; written {
		out = slices.DeleteFunc(out, func(row string) bool { return strings.HasSuffix(row, fmt.Sprintf(`ed": %d}`, stats.Affected)) })
		out = append(out, fmt.Sprint(stats.Tag, " ", stats.Affected))
	}
	for _, notice := range stats.Notices {
		out = append(out, "notice: "+notice)
	}
	return out
}
