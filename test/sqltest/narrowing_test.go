package sqltest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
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

// A scan may drop rows by a join's keys in many ways, according to how they lie and how its column is stored. Each must
// give the answer of the join on a disguised key, which narrows nothing.
func TestNarrowingKeepsEveryMatch(t *testing.T) {
	const rows = 9000
	db := harness.Open(t)
	var facts, keys []string
	for i := range rows {
		odd := []string{fmt.Sprint(i % 700), "null", fmt.Sprint(i%700, ".0"), fmt.Sprint(i%700, ".5"), `"7"`}
		facts = append(facts, fmt.Sprintf(
			`{"n": %d, "sorted": %d, "mixed": %d, "stepped": %d, "sparse": %d, "wide": %d, "nullable": %s, "odd": %s, "tag": "t%d", "day": "2026-%02d-%02d"}`,
			i, i/3-50, i*7919%5000, i*31%900*3, i%300*i%300*977, i%2000<<33+i%2000, odd[i%7/6], odd[i%5], i%9, 1+i%12, 1+i%28))
	}
	for i := range 2000 {
		keys = append(keys, fmt.Sprintf(`{"i": %d, "sorted": %d, "mixed": %d, "stepped": %[1]d, "sparse": %[4]d, "wide": %d, "nullable": %[1]d, "odd": %[1]d, "kind": "k%[6]d", "label": %s}`,
			i, i*2-70, i*3, i*977, i<<33+i, i%11, []string{`"a"`, "1"}[i/1950]))
	}
	db.Write("facts", facts[:rows-500])
	db.Write("keys", keys[:1900])
	db.Seal("facts")
	db.Seal("keys")
	db.Write("facts", facts[rows-500:])
	db.Write("keys", keys[1900:])
	for _, field := range []string{"sorted", "mixed", "stepped", "sparse", "wide", "nullable", "odd"} {
		for _, where := range []string{"i % 3 = 0", "i % 4 > 0 AND tag < 't8'", "i BETWEEN 9 AND 200 AND tag = 't1'", "i IN (1, 2, 3, 63, 64, 65) AND tag > 't2'"} {
			sql := "SELECT kind, COUNT(*) AS c, SUM(n) AS s FROM facts f JOIN keys k ON %s = k.%s WHERE %s GROUP BY 1 ORDER BY 1"
			sameAnswers(t, db, fmt.Sprintf(sql, "f."+field, field, where), fmt.Sprintf(sql, "COALESCE(f."+field+", NULL)", field, where))
		}
	}
	// Strings pass through a build side as codes, whichever part they came from and whatever they came with.
	sameAnswers(t, db, "SELECT kind, label, COUNT(*) AS c FROM facts JOIN keys ON n % 2000 = i GROUP BY 1, 2 ORDER BY 1, 2",
		"SELECT kind, label, SUM(CASE WHEN i < 1000 THEN 5 ELSE 4 END) AS c FROM keys GROUP BY 1, 2 ORDER BY 1, 2")
	for _, test := range []string{
		"%s >= DATE '2026-03-07'", "%s > DATE '2026-03-07' AND %[1]s < DATE '2026-09-05'", "%s = DATE '2026-01-01'", "%s <= DATE '2026-01-01'",
		"%s IN (DATE '2026-01-02', DATE '2026-12-28')", "%s < TIMESTAMP '2026-03-07T12:00:00Z'", "%s <> DATE '2026-03-07'",
	} {
		sql := "SELECT COUNT(*) AS c, SUM(n) AS s FROM facts WHERE "
		sameAnswers(t, db, sql+fmt.Sprintf(test, "day"), sql+fmt.Sprintf(test, "day || ''"))
	}
}

func sameAnswers(t *testing.T, db *harness.DB, sql, reference string) {
	t.Helper()
	got, err := db.Query(sql, nil)
	want, wantErr := db.Query(reference, nil)
	if err != nil || wantErr != nil || len(want.Rows) == 0 || fmt.Sprint(got.Rows) != fmt.Sprint(want.Rows) {
		t.Errorf("%s: got %v, %v\nwant %v, %v", sql, got.Rows, err, want.Rows, wantErr)
	}
}

// A limit goes under the joins that keep every row of their left side.
func TestLimitNarrowsOuterJoins(t *testing.T) {
	db := harness.Open(t)
	var posts, likes []string
	for i := range 3000 {
		posts = append(posts, fmt.Sprintf(`{"id": %d, "score": %d}`, i, i*7%3001))
		likes = append(likes, fmt.Sprintf(`{"post": %d}`, i*i%3000))
	}
	db.Write("posts", posts)
	db.Write("likes", likes)
	db.Seal("likes")
	for _, sql := range []string{
		"SELECT id, post FROM posts LEFT JOIN likes ON post = id ORDER BY score DESC",
		"SELECT id, (SELECT COUNT(*) FROM likes WHERE post = id) AS n FROM posts ORDER BY score",
		"SELECT id, (SELECT MAX(post) FROM likes WHERE post < id AND post > 2900) AS n, id IN (SELECT post FROM likes) AS liked FROM posts ORDER BY score",
	} {
		sameAnswers(t, db, sql+" LIMIT 30 OFFSET 25", "SELECT * FROM ("+sql+" LIMIT 100000) LIMIT 30 OFFSET 25")
		explained, err := db.Query("EXPLAIN "+sql+" LIMIT 30", nil)
		if text := fmt.Sprint(explained.Rows); err != nil || strings.Count(text, "limit") < 2 {
			t.Errorf("%s: %s %v", sql, text, err)
		}
	}
}
