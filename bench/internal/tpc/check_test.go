package tpc

import "testing"

func TestBreakTies(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT a, b FROM t ORDER BY f(a)\nLIMIT 100;\n":         "SELECT a, b FROM t ORDER BY f(a), 1 DESC, 2 DESC",
		"SELECT a, b FROM (SELECT * FROM t ORDER BY a LIMIT 1);": "SELECT a, b FROM (SELECT * FROM t ORDER BY a LIMIT 1)\nORDER BY 1 DESC, 2 DESC",
	} {
		if got := breakTies(sql, 2, "DESC"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
