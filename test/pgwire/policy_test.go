package pgwire

import (
	"testing"

	"github.com/basalt-db/basalt/internal/auth"
)

func TestHiddenRowsShapeNoResult(t *testing.T) {
	n, ctx := start(t), t.Context()
	admin := must(connect(t, n.PG, key))
	admin.script(`
		CREATE SCHEMA private; CREATE COLLECTION private.c; CREATE TABLE private.t (tenant int, j jsonb)
		INSERT INTO private.c VALUES ({'tenant': 1, 'x': 1, 'o': {'a': 1}, 'l': [1]}), ({'tenant': 2, 'x': 'a', 'secret': true, 'o': {'b': 1}, 'l': ['a']})
		INSERT INTO private.t VALUES (1, {'a': 1}), (2, {'b': 1})
		CREATE VIEW whole AS SELECT * FROM private.c; CREATE VIEW part AS SELECT tenant, x AS y, o FROM private.c
		CREATE SCHEMA lent; CREATE VIEW lent.one AS SELECT * FROM private.c WHERE tenant = 1`)
	keys, policy := n.DB.Keys(), []auth.Policy{{Filter: "tenant = 1", Workspace: "private"},
		{Filter: "tenant = 1", Workspace: "commons", Collection: "whole"}, {Filter: "tenant = 1", Workspace: "commons", Collection: "part"}}
	as := func(role, workspace string, policies ...auth.Policy) *client {
		privileges := []auth.Privilege{{Action: "ALL_WORKSPACE_ACTIONS", Resource: workspace}}
		must(keys.CreateRole(ctx, keys.Owner(), auth.Role{Name: role, Policies: policies, Privileges: privileges}))
		_, secret, err := keys.CreateKey(ctx, keys.Owner(), auth.Key{Name: role, User: n.DB.Admin().User(), Role: role})
		return must(connect(t, n.PG, must(secret, err)))
	}
	direct, viewer, borrower := as("direct", "private", policy[0]), as("viewer", "commons", policy[1:]...), as("borrower", "lent")
	admin.script("ALTER TABLE whole RENAME TO unpoliced => 2BP01")
	const visible = "_event_time timestamptz _id text l jsonb o jsonb tenant int8 x int8"
	direct.wantColumns("SELECT * FROM private.c", visible)
	direct.wantColumns("SELECT x, secret, l[1] AS e, c.o.* FROM private.c", "x int8 secret text e int8 a int8")
	direct.wantColumns("SELECT t.j.* FROM private.t", "a int8")
	viewer.wantColumns("SELECT * FROM whole", visible)
	viewer.wantColumns("SELECT x, secret FROM whole", "x int8 secret text")
	viewer.wantColumns("SELECT y, part.o.* FROM part", "y int8 a int8")
	borrower.wantColumns("SELECT * FROM lent.one", visible)
	if got := must(direct.Prepare(ctx, "", "SELECT 1 FROM private.c WHERE secret = $1")).ParamOIDs[0]; got != 25 {
		t.Errorf("a parameter has the type %d of a hidden field", got)
	}
	const columns = "SELECT column_name FROM information_schema.columns WHERE ordinal_position > 2 AND table_name IN ('c', 'whole', 'one') ORDER BY 1 => l o tenant x"
	for _, c := range []*client{direct, viewer, borrower} {
		c.script(columns)
	}
	direct.script(`
		SELECT n_live_tup FROM pg_stat_user_tables WHERE relname = 'c' => 0
		SELECT nspname FROM pg_namespace ORDER BY 1 => information_schema pg_catalog private`)
}
