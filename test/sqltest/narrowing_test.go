package sqltest

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

// However a join is written, a filter on its small side must spare most of the large one.
func TestSmallSideNarrowsLargeSide(t *testing.T) {
	const small, large = 100, 20000
	db := harness.Open(t)
	var shops, sales []string
	for i := range small {
		shops = append(shops, fmt.Sprintf(`{"id": %d, "name": "s%d"}`, i, i))
	}
	for i := range large {
		sales = append(sales, fmt.Sprintf(`{"shop": %d, "amount": 1}`, i/4))
	}
	db.Write("shops", shops)
	db.Write("sales", sales)
	db.Seal("sales")
	examined := regexp.MustCompile(`(\d+) examined`)
	for _, sql := range []string{
		"SELECT SUM(amount) AS n FROM shops JOIN sales ON id = shop WHERE name = 's7'",
		"SELECT SUM(amount) AS n FROM sales JOIN shops ON id = shop WHERE name = 's7'",
		"SELECT SUM(amount) AS n FROM shops LEFT JOIN sales ON id = shop WHERE name = 's7'",
		"SELECT SUM(amount) AS n FROM sales WHERE shop IN (SELECT id FROM shops WHERE name = 's7')",
		"SELECT (SELECT SUM(amount) FROM sales WHERE shop = id) AS n FROM shops WHERE name = 's7'",
	} {
		result, err := db.Query(sql, nil)
		if err != nil || len(result.Rows) != 1 || result.Rows[0][0].Value.Word() != 4 {
			t.Errorf("%s: got %v, %v", sql, result.Rows, err)
		}
		explained, err := db.Query("EXPLAIN ANALYZE "+sql, nil)
		text, rows := fmt.Sprint(explained.Rows), 0
		for _, match := range examined.FindAllStringSubmatch(text, -1) {
			n, _ := strconv.Atoi(match[1])
			rows += n
		}
		if err != nil || rows == 0 || rows > large/4 {
			t.Errorf("%s examined %d rows: %s %v", sql, rows, text, err)
		}
	}
}
