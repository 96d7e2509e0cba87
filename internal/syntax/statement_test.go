package syntax

import (
	"errors"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

func FuzzCommand(f *testing.F) {
	for _, form := range Forms() {
		f.Add(form.Words + " x")
	}
	for _, sql := range []string{
		`CREATE TABLE IF NOT EXISTS w.t (a int PRIMARY KEY, b varchar(3)[] DEFAULT 'x' NOT NULL CHECK (b > a), UNIQUE (b), ` +
			`CONSTRAINT k FOREIGN KEY (a) REFERENCES u (a) ON DELETE SET NULL) WITH (keep_first, description = 'd')`,
		`CREATE TABLE t (a, b) AS SELECT 1, 2 WITH NO DATA`,
		`ALTER TABLE IF EXISTS t ADD COLUMN IF NOT EXISTS a int DEFAULT -1, ADD CHECK (a < 0)`,
		`CREATE UNIQUE INDEX i ON t USING btree (a DESC NULLS LAST) INCLUDE (b) WHERE a`,
		`CREATE OR REPLACE VIEW v (a) WITH (description = '') AS SELECT 1 -- c`,
		`ALTER ALIAS a FOR w.b, c`,
		`DROP SCHEMA IF EXISTS a, b CASCADE`,
		`INSERT INTO t AS x (a) VALUES (DEFAULT), ($1) ON CONFLICT (a) DO UPDATE SET (a, b.c) = ROW(1, default) WHERE a RETURNING *`,
		`UPDATE t x SET a.b = 1 FROM u JOIN v USING (k) WHERE a RETURNING a b`,
		`DELETE FROM t USING u WHERE a;`,
	} {
		if _, err := Parse(sql); err != nil {
			f.Fatalf("%s: %v", sql, err)
		}
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		script, err := Parse(sql)
		if _, ok := errors.AsType[*fault.Error](err); err != nil && !ok {
			t.Fatalf("the error %v has no kind", err)
		}
		if _, command := script.Statement.(interface{ Tag() string }); command && !IsCommand(sql) {
			t.Fatal("it is a command, but IsCommand says not")
		}
		if view, ok := script.Statement.(*CreateView); ok {
			if _, err := Parse(view.Query.Text); err != nil {
				t.Fatalf("the text kept for the view, %q, gives %v", view.Query.Text, err)
			}
		}
		if checkText(sql) != nil || sql == "" {
			return
		}
		script, err = Parse("DROP TABLE " + QuoteName(sql))
		if err != nil || script.Statement.(*Drop).Names[0].Name != sql {
			t.Fatalf("the name %s is not read back: %v", QuoteName(sql), err)
		}
	})
}
