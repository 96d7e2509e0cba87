package sqltest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

// Group keys that a unique field determines are fetched after grouping. The answers must be those of the same query with
// that field disguised, also once the field stops being unique under a cached plan.
func TestDeterminedKeys(t *testing.T) {
	const buyers, orders = 300, 6000
	db := harness.Open(t)
	var people, sales []string
	for i := range buyers {
		city := []string{`"city": "Oslo",`, `"city": null,`, ``, `"city": {"n": 1},`, `"city": 1.0,`}[i%5]
		people = append(people, fmt.Sprintf(`{"_id": "p%d", %s "id": %d, "code": "c%[1]d", "name": "n%[4]d"}`, i, city, i*1000003, i%200))
	}
	for i := range orders {
		sales = append(sales, fmt.Sprintf(`{"buyer": %d, "shop": %d, "amount": %d}`, i*i%(buyers+7)*1000003, i%3, i))
	}
	db.Write("people", people)
	db.Write("sales", sales)
	db.Seal("people")
	check := func(state, key string, late bool) {
		t.Helper()
		for _, sql := range []string{
			`SELECT KEY AS k, name, city, SUM(amount) AS n FROM sales JOIN people p ON buyer = id GROUP BY 1, 2, 3 ORDER BY n DESC, k LIMIT 7 OFFSET 2`,
			`SELECT KEY AS k, name, city, SUM(amount) AS n FROM sales LEFT JOIN people p ON buyer = id GROUP BY 1, 2, 3 ORDER BY n, k`,
			`SELECT shop, name, KEY AS k, MAX(amount) AS n FROM sales JOIN people p ON buyer = id GROUP BY 1, 2, 3 HAVING n > 5900 ORDER BY name, n LIMIT 9`,
			`SELECT * FROM (SELECT KEY AS k, city.n, name, SUM(amount) AS s FROM sales JOIN people p ON buyer = id GROUP BY 1, 2, 3
				ORDER BY s, k LIMIT 50) WHERE name || s > 'n2' ORDER BY s DESC, k LIMIT 5`,
			`WITH g AS (SELECT KEY AS k, name, SUM(amount) AS n FROM sales JOIN people p ON buyer = id GROUP BY 1, 2)
				SELECT a.name, COUNT(*) AS n FROM g a JOIN g b ON a.name = b.name GROUP BY 1 ORDER BY 1`,
		} {
			plain := strings.Replace(sql, "KEY", key, 1)
			sameAnswers(t, db, plain, strings.Replace(sql, "KEY", "COALESCE("+key+", NULL)", 1))
			explained, err := db.Query("EXPLAIN "+plain, nil)
			if text := fmt.Sprint(explained.Rows); err != nil || (strings.Count(text, "commons.people") == 2) != late {
				t.Fatalf("%s: %s: %s %v", state, plain, text, err)
			}
		}
	}
	for _, key := range []string{"p._id", "id", "code"} {
		check("at first", key, true)
	}
	db.Write("people", []string{`{"_id": "p1", "id": 1000003, "code": "c1", "name": "renamed"}`})
	check("with a document replaced", "id", true)
	db.Write("people", []string{`{"_id": "twin", "id": 1000003, "code": "other", "name": "twin"}`})
	check("with an id repeated", "id", false)
	check("with an id repeated", "code", true)
	db.Write("people", []string{`{"_id": "twin", "id": 4000012, "name": "no code"}`})
	check("with a code missing", "code", false)
}
