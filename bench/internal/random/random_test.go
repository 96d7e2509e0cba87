package random

import (
	"strings"
	"testing"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

func TestQueriesRepeatAndCoverTheGrammar(t *testing.T) {
	var all strings.Builder
	for number := range uint64(300) {
		sql := Query(1, number).SQL(suite.Basalt)
		if again := Query(1, number).SQL(suite.Basalt); again != sql || strings.ContainsAny(sql, "@#") {
			t.Fatalf("query %d is\n%s\nand then\n%s", number, sql, again)
		}
		all.WriteString(sql)
	}
	for _, want := range []string{"FULL JOIN", "LATERAL", "NOT EXISTS", "RECURSIVE", "EXCEPT ALL", "CUBE", "RANGE BETWEEN", "DISTINCT ON", "QUALIFY"} {
		if !strings.Contains(all.String(), want) {
			t.Errorf("no query has %s", want)
		}
	}
}

func TestShrinkKeepsOnlyTheFault(t *testing.T) {
	sum := form(integer, "(@1 + @2)", form(integer, "t.a"), form(integer, "ABS(@1)", form(integer, "t.b")))
	q := form(query, "SELECT @1 FROM t@2", sum, form(optional, " WHERE @1", form(boolean, "t.p")))
	q.Shrink(func() bool { return strings.Contains(q.SQL(suite.Basalt), "ABS") })
	if got, want := q.SQL(suite.Basalt), "SELECT ABS(1) FROM t"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
