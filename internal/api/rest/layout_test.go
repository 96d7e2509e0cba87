package rest

import "testing"

func TestRowPoliciesHoldOverAggregatingIndexes(t *testing.T) {
	admin := tenants(t)
	admin.run("CREATE AGGREGATING INDEX by_tenant ON c (tenant, s, COUNT(*))", "CREATE AGGREGATING INDEX whole ON c (MAX(_id))", "VACUUM c")
	seven := admin.key("CREATE API KEY seven WITH row_policies = [{'filter': 'tenant = 7'}]")
	admin.rows("SELECT COUNT(*) n FROM c", `[{"n":3}]`)
	seven.rows("SELECT COUNT(*) n FROM c", `[{"n":1}]`)
	seven.rows("SELECT MAX(_id) m FROM c", `[{"m":"a"}]`)
	seven.rows("SELECT COUNT(*) n FROM c WHERE CAST(s AS int) = 1", `[{"n":1}]`) // The cast fails for a hidden row's key.
	seven.rows("SHOW ADVICE", `[]`)
}
