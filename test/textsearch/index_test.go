// Package textsearch checks that a text index changes no answer, and runs the example of docs/search.md.
package textsearch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// word follows Zipf's law, so that some words get bitmaps and many blocks, and others one row.
func (g generator) word() string {
	rank := int(math.Pow(3000, g.Float64()))
	return []string{"wa", "Ko", "ki", "wa", "lu", "ki", "wa", "Wé", "ki"}[rank%9] + strconv.FormatInt(int64(rank), 6)
}

func (g generator) words(n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = g.word()
	}
	return strings.Join(all, " ")
}

func (g generator) document(id int) string {
	body := strconv.Quote(g.words(g.IntN(10)))
	switch g.IntN(60) {
	case 0:
		body = g.pick("null", "7", `{"a": "wa3"}`)
	case 1:
		body = fmt.Sprintf("[%q, 1, %q]", g.words(3), g.words(2))
	case 2:
		body = strconv.Quote(g.words(150))
	}
	return fmt.Sprintf(`{"_id": "%d", "n": %d, "body": %s}`, id, g.IntN(1000), body)
}

func (g generator) query(depth int) string {
	switch n := g.IntN(7 + 4*depth); {
	case n < 3:
		return g.word() + g.pick("", "", "^2.5")
	case n == 3:
		return g.word() + g.pick("*", "~1")
	case n < 7:
		return `"` + g.words(2+g.IntN(5)/4) + `"` + g.pick("", "", "~2", "*")
	}
	return "(" + g.pick("", "", "", "NOT ") + g.query(depth-1) + g.pick(" ", " OR ", " OR ", " -") + g.query(depth-1) + ")"
}

// statement returns a query on the collection that %s names.
func (g generator) statement() string {
	query := g.pick(g.query(2), g.query(0), g.words(2), g.words(4))
	options := g.pick("", " OPTION(match_all = false)")
	match := "TEXT_MATCH(body, '" + query + "')" + options
	score := "BM25('" + query + "', body)" + g.pick(options, " OPTION(k = 2, b = 1)")
	filter := g.pick("", "", "", " AND n < 500", " AND n = 7", " AND n + 1 > 30")
	limit := " LIMIT " + g.pick("1", "10", "10", "300")
	piece := (g.words(2) + "   ")[g.IntN(2):][:6]
	return g.pick(
		"SELECT COUNT(*), SUM(n) FROM %s WHERE "+match+filter,
		"SELECT COUNT(*), SUM(n) FROM %s WHERE "+match+" OR TEXT_MATCH(body, '"+g.query(1)+"')"+filter,
		"SELECT n FROM %s WHERE "+match+" ORDER BY n"+limit,
		"SELECT SCORE() FROM %s WHERE "+match+" ORDER BY 1 DESC"+limit,
		"SELECT SCORE() FROM %s WHERE "+match+filter+" ORDER BY 1 DESC"+limit,
		"SELECT _id, SCORE() FROM %s WHERE "+match+filter+" ORDER BY 2 DESC, 1"+limit,
		"SELECT "+score+" FROM %s WHERE true"+filter+" ORDER BY 1 DESC"+limit,
		"SELECT _id, "+score+" FROM %s WHERE true"+filter+" ORDER BY 2 "+g.pick("DESC", "DESC", "ASC")+", 1"+limit,
		"SELECT COUNT(*), SUM(n) FROM %s WHERE body "+g.pick("LIKE", "ILIKE")+" '%"+strings.ToValidUTF8(piece, "_")+"%'"+filter,
	)
}

func rows(t *testing.T, db *harness.DB, sql string) (shown []string) {
	t.Helper()
	result, err := db.Query(sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for _, row := range result.Rows {
		shown = append(shown, harness.ShowRow(row))
	}
	return shown
}

func TestIndexChangesNoAnswer(t *testing.T) {
	const ids = 5000
	g, db := generator{rand.New(rand.NewPCG(1, 2))}, harness.Open(t)
	write := func(n int) {
		var docs, gone []string
		for _, id := range g.Perm(ids)[:n] {
			docs = append(docs, g.document(id))
		}
		for range n / 20 {
			gone = append(gone, strconv.Itoa(g.IntN(ids)))
		}
		for _, name := range []string{"plain", "indexed"} {
			db.Write(name, docs)
			db.Delete(name, gone)
		}
	}
	for i, step := range []func(){
		func() {
			write(ids)
			db.Seal("indexed")
			rows(t, db, "CREATE TEXT INDEX words ON indexed (body)")
			rows(t, db, "CREATE TEXT INDEX ON indexed (body) WITH (trigrams)")
		},
		func() { write(1000); db.Seal("indexed"); write(100) },
		func() { write(300) },
		func() { write(50); db.Reopen() },
		func() { db.Seal("indexed"); db.Merge("indexed"); write(20) },
	} {
		step()
		if plan := rows(t, db, "EXPLAIN SELECT n FROM indexed WHERE TEXT_MATCH(body, 'wa3')"); !strings.Contains(fmt.Sprint(plan), "indexes: words") {
			t.Fatalf("step %d: the index is not used: %s", i, plan)
		}
		for range 38 {
			sql := g.statement()
			got, want := rows(t, db, strings.Replace(sql, "FROM %s", "FROM indexed", 1)), rows(t, db, strings.Replace(sql, "FROM %s", "FROM plain", 1))
			if !slices.Equal(got, want) {
				t.Fatalf("step %d: %s\ngives %.600s\nwant  %.600s", i, sql, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
}
