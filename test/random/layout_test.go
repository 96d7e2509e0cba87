package random

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// twins applies one history to a plain collection and to one with a sort order and aggregating indexes.
type twins struct {
	dice
	t     *testing.T
	db    *harness.DB
	made  int
	asked int
	used  int // Queries that an aggregating index answered.
}

var (
	twinNames  = []string{"plain", "laid"}
	twinOrders = []string{"shop", "shop, n DESC", "DATE_TRUNC('day', _event_time), odd", "odd NULLS FIRST, tags[1]", "100 / n", "geo.city DESC, _id"}
	twinKeys   = []string{"shop", "odd", "geo.city", "n % 3"}
	twinCalls  = []string{
		"COUNT(*)", "COUNT(odd)", "SUM(n)", "SUM(x)", "MIN(n)", "MAX(x)", "MIN(odd)", "MAX(_id)", "APPROX_DISTINCT(n)", "BIT_XOR(n)", "VAR_POP(n)",
		"APPROX_PERCENTILE(n, 0.5)", "SUM(n * x) FILTER (WHERE n > 20)", "COUNT(DISTINCT shop)", "MAX_BY(n, _id)", "SUM(CARDINALITY(tags))",
	}
	twinEpoch = time.Date(2024, 1, 29, 0, 0, 0, 0, time.UTC)
)

func TestLayoutChangesNoAnswer(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed, queries int) {
		if seed%4 != 0 {
			return
		}
		w := &twins{dice: newDice(uint64(seed)), t: t, db: harness.Open(t)}
		rows := []int{200, 1000, 3000, 400}[seed/4%4]
		w.run("CREATE COLLECTION plain")
		w.run("CREATE COLLECTION laid PRIMARY INDEX " + pick(w.dice, twinOrders...))
		for round := range 7 {
			if round == seed/4%3 {
				bucket := pick(w.dice, "DATE_TRUNC('hour', _event_time)", "DATE_TRUNC('day', _event_time)", "TIME_BUCKET(HOURS(6), _event_time)")
				w.run(fmt.Sprintf("CREATE AGGREGATING INDEX wide ON laid (%s, %s, %s) WITH (leaf_size = %d)",
					strings.Join(twinKeys, ", "), bucket, strings.Join(twinCalls, ", "), pick(w.dice, 1, 4, 16, 1000)))
				w.run("CREATE AGGREGATING INDEX narrow ON laid (shop, SUM(n), SUM(x), MAX(x))")
			}
			w.change(rows)
			for range queries {
				w.compare(w.aggregate())
			}
			w.compare(w.ordered())
		}
		w.compare("SELECT * FROM %s")
		if w.used < w.asked/4 {
			t.Errorf("an index answered only %d of %d queries", w.used, w.asked)
		}
	})
}

func (w *twins) run(sql string) harness.Result {
	w.t.Helper()
	result, err := w.db.Query(sql, nil)
	if err != nil {
		w.t.Fatalf("%s\n%s", sql, harness.Explain(err))
	}
	return result
}

func (w *twins) instant() string {
	step := pick(w.dice, 24*time.Hour, time.Hour, 7*time.Minute)
	return twinEpoch.Add(time.Duration(w.Int64N(int64(5*24*time.Hour/step))) * step).Format(time.RFC3339)
}

func (w *twins) change(rows int) {
	docs := make([]string, 1+w.IntN(pick(w.dice, 5, rows/4, rows)))
	for i := range docs {
		id := w.made
		if w.made++; w.oneIn(4) {
			id = w.IntN(w.made)
		}
		// A huge float shows whether it was subtracted, and the odd values are equal in some ways but not in others.
		docs[i] = fmt.Sprintf(`{"_id":"%d","_event_time":%q,"shop":"s%d","geo":{"city":"c%d"},"n":%d,"x":%s,"tags":%s%s}`,
			id, w.instant(), w.skewed(6), w.skewed(12), w.IntN(50), pick(w.dice, "0.5", "2", "7.25", "null"), pick(w.dice, "[]", `["a",1]`, `["b"]`),
			pick(w.dice, "", `,"odd":null`, `,"odd":1`, `,"odd":1.0`, `,"odd":"1"`, `,"odd":[1]`, `,"odd":true`))
	}
	docs = append(docs, fmt.Sprintf(`{"_id":"huge","_event_time":%q,"shop":"s0","x":1e30}`, w.instant()))
	gone := []string{"huge"}
	for range pick(w.dice, 0, 3, w.made/3) {
		gone = append(gone, fmt.Sprint(w.IntN(w.made)))
	}
	load, seal, merge := w.oneIn(4), w.oneIn(2), w.oneIn(5)
	for _, name := range twinNames {
		if load {
			w.db.Load(name, docs)
		} else if refused := w.db.Write(name, docs); refused != nil {
			w.t.Fatal(refused[0])
		}
		if seal {
			w.db.Seal(name)
		}
		w.run("SELECT shop, SUM(x), MAX(x) FROM " + name + " GROUP BY shop")
		if w.db.Delete(name, gone); merge {
			w.db.Merge(name)
		}
	}
	if w.oneIn(6) {
		w.run("ALTER COLLECTION laid CLUSTER BY (" + pick(w.dice, twinOrders...) + ")")
	}
	if w.oneIn(6) {
		w.db.Reopen()
	}
}

func (w *twins) some(most int, choices ...string) (chosen []string) {
	for _, i := range w.Perm(len(choices))[:w.IntN(most+1)] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

func (w *twins) where() string {
	bound := func(ops ...string) string {
		return fmt.Sprintf("_event_time %s TIMESTAMP '%s'", pick(w.dice, ops...), w.instant())
	}
	return " WHERE " + strings.Join(append(w.some(3,
		fmt.Sprintf("shop = 's%d'", w.skewed(7)), "shop <> 's1'", "geo.city IN ('c0', 'c3', 'c11')", "geo.city LIKE 'c1%%'", "odd IS UNDEFINED",
		"odd IS NULL", "odd = 1", "TYPEOF(odd) = 'float'", "(shop = 's0' OR geo.city = 'c1')", "n %% 3 = 1", bound(">", ">="), bound("<", "<="),
		bound("<", ">="), pick(w.dice, "n > 10", "shop > 's'"),
	), "TRUE"), " AND ")
}

func (w *twins) aggregate() string {
	keys := w.some(2, append([]string{
		"UPPER(shop)", "shop || geo.city", "DATE_TRUNC('day', _event_time)", "DATE_TRUNC('week', _event_time)", "DATE_TRUNC('month', _event_time)",
		"TIME_BUCKET(HOURS(12), _event_time)", pick(w.dice, "TIME_BUCKET(HOURS(5), _event_time)", "DATE_TRUNC('hour', _event_time)"),
	}, twinKeys...)...)
	calls := append(w.some(3, twinCalls...), pick(w.dice, "AVG(n)", "COUNT(*) FILTER (WHERE shop = 's1')", "MAX(geo.city)", "COUNT(DISTINCT odd)", "SUM(x)"))
	items := slices.Concat(keys, calls)
	for i := range items {
		items[i] = fmt.Sprintf("%s AS c%02d", strings.ReplaceAll(items[i], "%", "%%"), i)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM %s" + w.where() + " GROUP BY ALL"
}

func (w *twins) ordered() string {
	order := pick(w.dice, "shop", "shop, n DESC", "DATE_TRUNC('day', _event_time)", "geo.city DESC", "geo.city DESC, _id", "shop DESC")
	items := strings.NewReplacer(" DESC", "").Replace(order)
	return fmt.Sprintf("SELECT %s FROM %%s%s ORDER BY %s LIMIT %d OFFSET %d", items, w.where(), order, pick(w.dice, 1, 10, 3000), pick(w.dice, 0, 5))
}

func (w *twins) compare(sql string) {
	var answers [2][]value.Value
	for i, name := range twinNames {
		result := w.run(fmt.Sprintf(sql, name))
		for _, row := range result.Rows {
			answers[i] = append(answers[i], value.NewObject(row))
		}
		if !strings.Contains(sql, "ORDER BY") {
			slices.SortFunc(answers[i], value.CompareStrict)
		}
		if slices.Contains(result.Stats.Indexes, "wide") || slices.Contains(result.Stats.Indexes, "narrow") {
			w.used++
		}
	}
	w.asked++
	if len(answers[0]) != len(answers[1]) {
		w.t.Fatalf("%s\n%d rows, and %d with a layout", sql, len(answers[0]), len(answers[1]))
	}
	for i, want := range answers[0] {
		if !slices.EqualFunc(want.Members(), answers[1][i].Members(), nearly) {
			w.t.Fatalf("%s\nwithout a layout: %s\nwith one: %s", sql, want, answers[1][i])
		}
	}
}

func nearly(a, b value.Member) bool {
	x, y := a.Value, b.Value
	if x.Kind() == value.Float && y.Kind() == value.Float {
		return a.Key == b.Key && math.Abs(x.Float()-y.Float()) <= 1e-9*(1+math.Abs(x.Float()))
	}
	return a.Key == b.Key && value.CompareStrict(x, y) == 0
}
