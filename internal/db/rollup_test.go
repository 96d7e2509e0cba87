package db

import (
	"errors"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/shard"
	"github.com/basalt-db/basalt/internal/syntax"
)

func createRollup(t *testing.T, s *Session, query string) (add func(docs string) []error) {
	must(answer(t, s, "CREATE COLLECTION r WITH field_mapping_query = "+syntax.QuoteString(query)))
	return func(docs string) (refused []error) {
		for _, status := range must(s.AddDocuments(t.Context(), Name{Workspace: DefaultWorkspace, Name: "r"}, []byte(docs))).Documents {
			if status.Ignored {
				t.Errorf("an event of %s was ignored", docs)
			} else if status.Err != nil {
				refused = append(refused, status.Err)
			}
		}
		return refused
	}
}

func TestRollupTakesEqualBatchesAndLateEvents(t *testing.T) {
	_, s := open(t, t.TempDir())
	name := Name{Workspace: DefaultWorkspace, Name: "r"}
	add := createRollup(t, s, `SELECT DATE_TRUNC('hour', _event_time) AS _event_time, shop, COUNT(*) AS n, AVG(amount) AS mean,
		APPROX_DISTINCT(who) AS people, SUM(amount) / COUNT(who) AS each FROM _input WHERE shop <> 'test' GROUP BY 1, shop CLUSTER BY shop`)
	event := func(at, who, amount string) string {
		return `{"_event_time":"2024-05-0` + at + `:00Z","shop":"a","who":` + who + `,"amount":` + amount + `}`
	}
	for range 2 {
		add("[" + event("1T10:05", "1", "10") + `,{"shop":"test"}]`)
	}
	wantAnswer(t, s, "SELECT * EXCEPT (_event_time) FROM r", `shop="a" n=2 mean=10.0 people=1 each=10`)
	add("[" + event("4T10:00", "1", "100") + "," + event("4T10:30", "3", "100") + "]")
	must(0, s.Seal(t.Context(), name))
	if refused := add("[" + event("1T10:59", "2", `"ten"`) + "," + event("1T10:59", "2", "40") + "]"); len(refused) != 1 {
		t.Errorf("one event should be refused, not %v", refused)
	}
	wantAnswer(t, s, "SELECT n, mean, people FROM r WHERE _event_time = TIMESTAMP '2024-05-01T10:00:00Z'", "n=3 mean=20.0 people=2")

	must(s.Load(t.Context(), name, strings.NewReader(event("2T00:00", "null", "7")+"\n"+event("2T00:01", "null", "3"))))
	must(answer(t, s, "INSERT INTO r SELECT 'a' AS shop, 4 AS who, 10 AS amount"))
	wantAnswer(t, s, "SELECT n FROM r WHERE each IS NULL", "n=2")
	wantAnswer(t, s, "SELECT SUM(n) AS n, MERGE_STATE(_state.mean) AS mean, MERGE_STATE(_state.people) AS people FROM r", "n=8 mean=35.0 people=4")
	wantRefusal(t, s, "SELECT MERGE_STATE(x) FROM (SELECT _state.mean AS x FROM r UNION ALL SELECT _state.people FROM r)", fault.Query)
	if order := must(s.Collection(name)).Rules.Order; order != "shop" {
		t.Errorf("CLUSTER BY gave the order %q", order)
	}
}

func TestRollupRefusesChanges(t *testing.T) {
	_, s := open(t, t.TempDir())
	add := createRollup(t, s, "SELECT u.sku, SUM(u.n) AS total FROM _input, UNNEST(items) AS u GROUP BY u.sku HAVING COUNT(*) > 1")
	add(`[{"items":[{"sku":"a","n":10},{"sku":"b","n":1}]}]`)
	wantAnswer(t, s, "SELECT * FROM r", "")
	add(`[{"items":[{"sku":"a","n":40}]}]`)
	wantAnswer(t, s, "SELECT * FROM r", `sku="a" total=50`)

	id := strings.Trim(strings.TrimPrefix(must(answer(t, s, "SELECT _id FROM r")), "_id="), `"`)
	refused := add(`[{"_id":"` + id + `","_op":"DELETE"},{"_id":"x","_op":"UPDATE","items":[{"sku":"a","n":1}]}]`)
	_, err := s.DeleteDocuments(t.Context(), Name{Workspace: DefaultWorkspace, Name: "r"}, []string{id})
	refused = append(refused, err)
	for _, sql := range []string{"DELETE FROM r WHERE total > 0", "UPDATE r SET total = 1", "INSERT INTO r SELECT [{'sku': 'a', 'n': 1}] AS items ON CONFLICT DO NOTHING"} {
		_, err := answer(t, s, sql)
		refused = append(refused, err)
	}
	for i := range 6 {
		if i >= len(refused) || !errors.Is(refused[i], shard.ErrAppendOnly) {
			t.Fatalf("change %d was not refused as it should be: %v", i, refused)
		}
	}
	wantAnswer(t, s, "SELECT * FROM r", `sku="a" total=50`)

	wantRefusal(t, s, "ALTER COLLECTION r RESET (field_mapping_query)", fault.Invalid)
	for _, query := range []string{
		"SELECT COUNT(DISTINCT a) AS n FROM _input", "SELECT ARRAY_AGG(a) AS n FROM _input", "SELECT a AS _id, COUNT(*) AS n FROM _input GROUP BY a",
		"SELECT a, COUNT(*) AS n FROM _input GROUP BY ROLLUP (a)", "SELECT MAX(a) AS _event_time FROM _input",
		"SELECT COUNT(*) AS n FROM _input UNION ALL SELECT a FROM _input",
		"SELECT a FROM _input GROUP BY a HAVING MAX(b) > NOW()",
	} {
		wantRefusal(t, s, "CREATE COLLECTION bad WITH field_mapping_query = "+syntax.QuoteString(query), fault.Query)
	}
}

func TestAggregatingIndexFollowsChanges(t *testing.T) {
	_, s := open(t, t.TempDir())
	must(answer(t, s, `CREATE COLLECTION o; CREATE AGGREGATING INDEX totals ON o (shop, SUM(amount), MAX(amount));
		INSERT INTO o (_id, shop, amount) VALUES ('1', 'a', 10), ('2', 'a', 40)`))
	must(0, s.Seal(t.Context(), Name{Workspace: DefaultWorkspace, Name: "o"}))
	const totals = "SELECT shop, SUM(amount) AS total, MAX(amount) AS most FROM o GROUP BY shop"
	wantAnswer(t, s, "UPDATE o SET shop = 'b' WHERE amount = 40;"+totals, `shop="a" total=10 most=10; shop="b" total=40 most=40`)
	if plan := must(answer(t, s, "EXPLAIN ANALYZE "+totals)); !strings.Contains(plan, "aggregating index: totals") {
		t.Errorf("the index was not used:\n%s", plan)
	}
	wantAnswer(t, s, "DELETE FROM o WHERE amount = 10;"+totals, `shop="b" total=40 most=40`)
}
