package sqltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

// shop makes documents whose arrays hold a little of everything.
type shop struct{ *rand.Rand }

func (s shop) oneOf(texts ...string) string { return texts[s.IntN(len(texts))] }

func (s shop) array(n int, element func() string) string {
	elements := make([]string, n)
	for i := range elements {
		elements[i] = element()
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func (s shop) number() string {
	n := strconv.Itoa(s.IntN(6))
	return s.oneOf(n, n, n, n, n+".5", "null")
}

func (s shop) item() string {
	if s.IntN(12) == 0 {
		return s.oneOf("null", "3", `"loose"`, "{}", "[1]")
	}
	return fmt.Sprintf(`{"%s":%s,"qty":%s,"price":%s,"parts":%s}`, s.oneOf("sku", "sku", "sku", "other"),
		s.oneOf(`"a"`, `"b"`, `"c"`, `"ab"`, "null"), s.number(), s.number(), s.oneOf(s.array(s.IntN(4), s.number), "2"))
}

func (s shop) document(id int) string {
	size := s.IntN(6)
	if id%300 == 7 { // Longer than two batches.
		size = 4200
	}
	items := s.array(size, s.item)
	if s.IntN(8) == 0 && size < 6 {
		items = s.oneOf("null", "1", `{"sku":"a"}`)
	}
	// So many keys in one object leave most of them, and then the last, without columns.
	return fmt.Sprintf(`{"_id":"%d","k":%d,"%s":%s,"rare":{"key%d":1,"%s":%s}}`, id, s.IntN(5), s.oneOf("items", "items", "items", "gone"), items,
		id, []string{"early", "late"}[min(id/400, 1)], s.array(s.IntN(3), s.item))
}

func (s shop) condition(depth int) string {
	if depth > 0 && s.IntN(2) == 0 {
		return fmt.Sprintf("%s(%s %s %s)", s.oneOf("", "", "NOT "), s.condition(depth-1), s.oneOf("AND", "OR"), s.condition(depth-1))
	}
	compare := s.oneOf(" = ", " < ", " >= ", " <> ") + s.oneOf("0", "2", "2.5", "5", "t.k", "t.k + 1")
	return s.oneOf("i.qty"+compare, "i.price"+compare, "i"+compare, "i.parts[2]"+compare, "i.sku = 'b'", "i.sku IN ('a', 'c')",
		"i.sku LIKE 'a%'", "i.sku IS NOT NULL", "i.price IS NULL", "ARRAY_CONTAINS(i.parts, 2)", "TRY(4 / i.qty)"+compare,
		"ANY_MATCH(i.parts, p -> p"+compare+")", "ANY_MATCH(i.parts, p -> p > i.qty + t.k)", "i.price > TRY(4 / t.k)")
}

func TestLambdasAgreeWithUnnest(t *testing.T) {
	s, d := shop{rand.New(rand.NewPCG(3, 1))}, harness.Open(t)
	docs := make([]string, 900)
	for i := range docs {
		docs[i] = s.document(i)
	}
	d.Load("docs", docs[:600])
	d.Seal("docs")
	if refused := d.Write("docs", docs[600:]); refused != nil {
		t.Fatal(refused)
	}
	rows := func(sql string) (out []string) {
		result, err := d.Query(sql, nil)
		if err != nil {
			t.Fatalf("%s: %s", sql, harness.Explain(err))
		}
		for _, row := range result.Rows {
			out = append(out, showValues(row))
		}
		slices.Sort(out)
		return out
	}
	compared := 0
	for range 16 {
		fill := strings.NewReplacer(
			"$array", s.oneOf("t.items", "t.items", "t.items", "t.rare.late", "COALESCE(t.gone, t.items)"),
			"$condition", s.condition(2), "$number", s.oneOf("i.price * i.qty", "i.qty + t.k", "ARRAY_SUM(i.parts)"),
		).Replace
		for _, pair := range [][2]string{
			{"", "ANY_MATCH($array, i -> $condition)"},
			{"", "ALL_MATCH($array, i -> NOT ($condition)) IS FALSE"},
			{"COUNT(*)", "ARRAY_COUNT($array, i -> $condition)"},
			{"COUNT(*)", "CARDINALITY(FILTER($array, i -> $condition))"},
			{"MIN(n)", "ARRAY_FIRST_INDEX($array, i -> $condition)"},
			{"COALESCE(SUM($number), 0)", "ARRAY_SUM(FILTER($array, i -> $condition), i -> $number)"},
			{"COALESCE(SUM($number), 0)", "REDUCE(FILTER($array, i -> $condition), 0, (s, i) -> s + COALESCE($number, 0))"},
			{"MAX(i.sku)", "ARRAY_SORT(TRANSFORM(FILTER($array, i -> $condition), i -> COALESCE(i.sku, '')), (x, y) -> IF(x < y, 1, -1))[1]"},
		} {
			byUnnest, byLambda := "t._id", "t._id FROM docs t WHERE "+pair[1]
			if pair[0] != "" {
				byUnnest += ", COALESCE(" + pair[0] + ", '')"
				byLambda = "t._id, " + pair[1] + " FROM docs t WHERE ARRAY_COUNT($array, i -> $condition) > 0"
			}
			byUnnest = fill("SELECT " + byUnnest + " FROM docs t, UNNEST($array AS i WITH ORDINALITY n) WHERE $condition GROUP BY t._id")
			want, hints := rows(byUnnest+harness.Hints[2]), harness.Hints
			if pair[0] != "" {
				hints = hints[:1]
			}
			for _, hint := range hints {
				if sql := fill("SELECT "+byLambda) + hint; !slices.Equal(rows(sql), want) {
					t.Fatalf("%s\ndiffers from\n%s", sql, byUnnest)
				}
			}
			compared += len(want)
		}
	}
	if compared < 5000 {
		t.Errorf("only %d rows were compared", compared)
	}
}

func BenchmarkLambdaAgainstUnnest(b *testing.B) {
	s, d := shop{rand.New(rand.NewPCG(1, 1))}, harness.Open(b)
	docs := make([]string, 200_000)
	for i := range docs {
		docs[i] = fmt.Sprintf(`{"_id":"%d","shop":"s%d","k":%d,"items":%s}`, i, s.IntN(20), s.IntN(5), s.array(1+s.IntN(7), func() string {
			return fmt.Sprintf(`{"sku":"sku%d","name":"thing %d","price":%d.25,"qty":%d}`, s.IntN(5000), s.Int(), s.IntN(500), 1+s.IntN(5))
		}))
	}
	d.Load("docs", docs)
	d.Seal("docs")
	d.Merge("docs")
	const unnest = " FROM docs t, UNNEST(t.items) AS i"
	for _, c := range []struct{ name, lambda, unnest string }{
		{"total", "SUM(ARRAY_SUM(i -> i.price * i.qty, items)) FROM docs", "SUM(i.price * i.qty)" + unnest},
		{"reduce", "SUM(REDUCE(items, 0, (s, i) -> s + i.price * i.qty)) FROM docs", "SUM(i.price * i.qty)" + unnest},
		{"by_shop", "shop, SUM(ARRAY_SUM(i -> i.price * i.qty, items)) FROM docs GROUP BY 1", "t.shop, SUM(i.price * i.qty)" + unnest + " GROUP BY 1"},
		{"top", "_id, ARRAY_SUM(i -> i.price * i.qty, items) FROM docs ORDER BY 2 DESC LIMIT 10", "t._id, SUM(i.price * i.qty)" + unnest + " GROUP BY 1 ORDER BY 2 DESC LIMIT 10"},
		{"count", "SUM(ARRAY_COUNT(i -> i.qty > k, items)) FROM docs", "COUNT(*)" + unnest + " WHERE i.qty > t.k"},
		{"any", "COUNT(*) FROM docs WHERE ANY_MATCH(items, i -> i.price * i.qty > 2000)", "COUNT(DISTINCT t._id)" + unnest + " WHERE i.price * i.qty > 2000"},
		{"indexed", "COUNT(*) FROM docs WHERE ANY_MATCH(items, i -> i.sku = 'sku7')", "COUNT(DISTINCT t._id)" + unnest + " WHERE i.sku = 'sku7'"},
		{"length", "SUM(CARDINALITY(items)) FROM docs", "COUNT(*)" + unnest},
	} {
		for i, sql := range []string{c.lambda, c.unnest} {
			b.Run(c.name+"/"+[]string{"lambda", "unnest"}[i], func(b *testing.B) {
				for b.Loop() {
					if _, err := d.Query("SELECT "+sql, nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
