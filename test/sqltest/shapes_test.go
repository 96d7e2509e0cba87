package sqltest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// shifting returns a collection t whose fields change in kind, range and nullness from one segment to the next, so that
// an operator must leave each of its quick ways in the middle of a query. It has dead rows, and some not yet sealed.
func shifting(t *testing.T, rows int) *harness.DB {
	db, random := harness.Open(t), rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...any) any { return choices[random.IntN(len(choices))] }
	var gone []string
	for part := range 4 {
		var docs []string
		for i := part * rows; i < (part+1)*rows; i++ {
			n, m := random.IntN(rows/3), random.IntN(40)
			text, float := fmt.Sprintf(`"s%d"`, n), fmt.Sprint(n, ".0")
			s := []any{text, pick(text, text, text, "null"), pick(text, n, float, "[1]", "[1.0]"), text}[part]
			dense := []any{n, pick(n, -n, "null"), n + rows, pick(n, float, fmt.Sprint(n, ".5"))}[part]
			wide := []any{i * 1000003, i<<40 - 1<<62, pick(i*1000003, "null"), pick(n*1000003, text)}[part]
			few := []any{m, 7, pick(m, "null"), pick(m, fmt.Sprintf(`"f%d"`, m))}[part]
			doc := fmt.Sprintf(`{"_id": "%d", "i": %[1]d, "dense": %v, "wide": %v, "few": %v, "tag": "t%d", "s": %v}`, i, dense, wide, few, m, s)
			if part == 1 && m == 0 {
				doc = fmt.Sprintf(`{"_id": "%d", "i": %[1]d}`, i)
			}
			if docs = append(docs, doc); i%17 == 0 {
				gone = append(gone, fmt.Sprint(i))
			}
		}
		if db.Write("t", docs); part < 3 {
			db.Seal("t")
		}
	}
	db.Delete("t", gone)
	return db
}

// keysOf returns a query's rows, each as a text that is the same just for equal rows.
func keysOf(t *testing.T, db *harness.DB, sql string) (rows [][]string) {
	t.Helper()
	result, err := db.Query(sql, nil)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for _, row := range result.Rows {
		keys := make([]string, len(row))
		for i, field := range row {
			if !field.Value.IsNull() {
				keys[i] = string(value.AppendKey(nil, field.Value))
			}
		}
		rows = append(rows, keys)
	}
	return rows
}

// selecting returns a query for some fields, with null for a missing one, which a row would leave out.
func selecting(fields, where string) string {
	list := strings.Split(fields, ", ")
	for i, field := range list {
		list[i] = fmt.Sprintf("COALESCE(%s, NULL) AS c%d", field, i)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM t WHERE " + where
}

func intKey(n int) string { return string(value.AppendKey(nil, value.NewInt(int64(n)))) }

func sameRows(t *testing.T, sql string, got, want [][]string) {
	t.Helper()
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	if len(want) == 0 || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("%s: its %d rows are not the %d wanted", sql, len(got), len(want))
	}
}

func TestOperatorsOverShiftingKinds(t *testing.T) {
	db := shifting(t, 7000)
	for _, c := range [][2]string{
		{"s", "few"}, {"few", "s"}, {"dense", "s"}, {"wide", "tag"}, {"s, tag", "dense"}, {"wide, dense", "s"}, {"few, tag", "wide"}, {"dense, s, few", "tag"},
	} {
		rows, counts, args := map[string][]string{}, map[string]int{}, map[string]map[string]bool{}
		for _, row := range keysOf(t, db, selecting(c[0]+", "+c[1], "TRUE")) {
			last := len(row) - 1
			key := strings.Join(row[:last], "|")
			if rows[key] = row[:last]; args[key] == nil {
				args[key] = map[string]bool{}
			}
			if counts[key]++; row[last] != "" {
				args[key][row[last]] = true
			}
		}
		var want [][]string
		for key, row := range rows {
			want = append(want, append(row, intKey(counts[key]), intKey(len(args[key]))))
		}
		sql := fmt.Sprintf("SELECT %s, COUNT(*) AS c, COUNT(DISTINCT %s) AS d FROM t GROUP BY %[1]s", c[0], c[1])
		sameRows(t, sql, keysOf(t, db, sql), want)
		sameRows(t, sql+" again", keysOf(t, db, sql), want)
	}

	for _, keys := range [][]string{{"dense"}, {"wide"}, {"s"}, {"dense", "few"}, {"dense", "tag"}, {"s", "dense"}} {
		list, on := strings.Join(keys, ", "), make([]string, len(keys))
		for i, key := range keys {
			on[i] = "a." + key + " = b." + key
		}
		probes := keysOf(t, db, selecting("i, "+list, "i % 5 = 0"))
		for _, where := range []string{"i < 3000", "i BETWEEN 6000 AND 9000", "i % 7 = 0"} {
			matches := map[string]int{}
			for _, row := range keysOf(t, db, selecting(list, where)) {
				if !slices.Contains(row, "") {
					matches[strings.Join(row, "|")]++
				}
			}
			var pairs, some [][]string
			for _, row := range probes {
				if n := matches[strings.Join(row[1:], "|")]; n > 0 {
					pairs, some = append(pairs, []string{row[0], intKey(n)}), append(some, row[:1])
				}
			}
			sides, cond := []any{"(SELECT * FROM t WHERE i % 5 = 0) a", "(SELECT * FROM t WHERE " + where + ") b"}, strings.Join(on, " AND ")
			sql := fmt.Sprintf("SELECT a.i, COUNT(*) AS c FROM %s JOIN %s ON ", sides...) + cond + " GROUP BY 1"
			sameRows(t, sql, keysOf(t, db, sql), pairs)
			sql = fmt.Sprintf("SELECT a.i FROM %s WHERE EXISTS (SELECT 1 FROM %s WHERE ", sides...) + cond + ")"
			sameRows(t, sql, keysOf(t, db, sql), some)
		}
	}

	for _, order := range []string{"s, i", "dense DESC, i", "few NULLS FIRST, s DESC, i", "tag DESC NULLS LAST, wide, i", "dense * -0.5 DESC NULLS LAST, i DESC"} {
		all := "SELECT i, ROW_NUMBER() OVER (ORDER BY " + order + ") AS r FROM t"
		sameAnswers(t, db, "SELECT i FROM t ORDER BY "+order+" LIMIT 700 OFFSET 9", "SELECT i FROM ("+all+") WHERE r BETWEEN 10 AND 709 ORDER BY r")
	}
}
