package pgwire

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// pipeline sends statements with one Sync, and returns the SQLSTATE or else the last tag.
func (c *client) pipeline(statements ...string) string {
	var batch pgconn.Batch
	for _, sql := range statements {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	results, err := c.PgConn().ExecBatch(c.t.Context(), &batch).ReadAll()
	if err != nil {
		return stateOf(err)
	}
	return results[len(results)-1].CommandTag.String()
}

func TestBatchIsOneTransaction(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	c.script("CREATE TABLE t (n int PRIMARY KEY, m int); CREATE COLLECTION d")
	const one, two, fail = "INSERT INTO t VALUES (1); ", "INSERT INTO t VALUES (2); ", "SELECT 1 / 0"
	for _, test := range []struct {
		batch, outcome, kept string
		warns                bool
	}{
		{one + two + "INSERT INTO t VALUES (3)", "INSERT 0 1", "1 2 3", false},
		{one + fail + "; INSERT INTO t VALUES (3)", "22012", "SELECT 0", false},
		{one + two + "INSERT INTO t VALUES (1)", "23505", "SELECT 0", false},
		{one + "COMMIT; " + two + fail, "22012", "1", false},
		{one + "BEGIN; " + two + "ROLLBACK", "ROLLBACK", "SELECT 0", false},
		{one + "SAVEPOINT s", "25P01", "SELECT 0", false},
		{one + "SELECT * FROM t", "SELECT 1", "1", false},
		{one + "UPDATE t SET m = 5 RETURNING m", "UPDATE 1", "1", false},
		{one + "SELECT * FROM t; " + two + fail, "22012", "1", true},
		{one + "INSERT INTO d (a) VALUES (1); " + fail, "22012", "1", true},
	} {
		for _, simple := range []bool{false, true} {
			var outcome string
			if c.notices = nil; !simple {
				outcome = c.pipeline(strings.Split(test.batch, "; ")...)
			} else if results, err := c.PgConn().Exec(t.Context(), test.batch).ReadAll(); err != nil {
				outcome = stateOf(err)
			} else {
				outcome = results[len(results)-1].CommandTag.String()
			}
			warned := strings.Contains(strings.Join(c.notices, " "), "does not undo")
			if kept := c.say("SELECT n FROM t ORDER BY n"); outcome != test.outcome || kept != test.kept || warned != test.warns {
				t.Errorf("%s (simple: %t) gives %s, keeps %s and says %q", test.batch, simple, outcome, kept, c.notices)
			}
			c.script("DISCARD ALL\nTRUNCATE t")
		}
	}
	c.script(`
		SELECT COUNT(*) FROM d => 2
		SET LOCAL a.b = 'x'; SHOW a.b => x
		SET a.b = 'y'; SELECT 1 / 0 => 22012
		SHOW a.b => 42704`)
}

func TestRowOfCopyIsBounded(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	c.script("CREATE TABLE t (n int)")
	_, err := c.PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat(",", 40_000)), "COPY t FROM STDIN CSV")
	if stateOf(err) != "22P04" || !strings.Contains(err.Error(), "more than") {
		t.Error(err)
	}
}

func TestWarningsDoNotPileUp(t *testing.T) {
	c := must(connect(t, start(t).PG, key))
	if c.script("SELECT COUNT(set_config('a.b', i::text, true)) FROM GENERATE_SERIES(1, 50) i => 50"); len(c.notices) != 1 {
		t.Errorf("%d notices, want 1", len(c.notices))
	}
}
