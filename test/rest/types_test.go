package rest

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const selectAll = `SELECT * EXCEPT (_id, _event_time) FROM docs `

func TestJ1NothingIsCastToTheMajorityType(t *testing.T) {
	const ints = 100_000
	odd := []string{`2.5`, `true`, `"n/a"`, `[1]`, `{"k": 1}`}
	s := newServer(t)
	s.generate(ints+len(odd), func(i int) string {
		if i < ints {
			return fmt.Sprintf(`{"i": %d, "x": %d}`, i, 3*i)
		}
		return fmt.Sprintf(`{"i": %d, "x": %s}`, i, odd[i-ints])
	})
	s.inEveryState(func() {
		s.expect(`SELECT x FROM docs WHERE i >= 99999 ORDER BY i`,
			`[{"x": 299997}, {"x": 2.5}, {"x": true}, {"x": "n/a"}, {"x": [1]}, {"x": {"k": 1}}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE x = 3 * i`, `[{"n": 100000}]`)
		s.expect(`SELECT TYPEOF(x) AS t, COUNT(*) AS n FROM docs GROUP BY t ORDER BY t`, `[{"t": "array", "n": 1},
			{"t": "bool", "n": 1}, {"t": "float", "n": 1}, {"t": "int", "n": 100000}, {"t": "object", "n": 1}, {"t": "string", "n": 1}]`)
	})
}

func TestJ2FieldOnTheLastLine(t *testing.T) {
	n := size(200_000, 3_000_000)
	s := newServer(t)
	s.expect(`SELECT i FROM docs WHERE late = 'here'`, `[]`) // Its plan is now cached.
	s.generate(n, func(i int) string {
		if i == n-1 {
			return `{"i": -1, "late": "here"}`
		}
		return fmt.Sprintf(`{"i": %d}`, i)
	})
	s.inEveryState(func() {
		s.expect(`SELECT i FROM docs WHERE late = 'here'`, `[{"i": -1}]`)
		if warnings := s.query(`SELECT i FROM docs WHERE late = 'here'`).Warnings; warnings != nil {
			t.Errorf("warnings: %q", warnings)
		}
		s.expectDescribed(fmt.Sprintf(`{"field": ["late"], "type": "string", "occurrences": 1, "total": %d}`, n))
	})
}

// expectDescribed checks that DESCRIBE has a row, and returns its answer.
func (c *client) expectDescribed(row string) answer {
	c.t.Helper()
	a, want := c.query(`DESCRIBE docs`), c.canonical([]byte(row))
	if !slices.ContainsFunc(a.Results, func(got json.RawMessage) bool { return c.canonical(got) == want }) {
		c.t.Errorf("DESCRIBE lacks %s", row)
	}
	return a
}

func TestJ3DottedKeyIsNotAPath(t *testing.T) {
	const doc = `{"os.name": "a", "os": {"name": "b"}}`
	s := newServer(t)
	s.write(doc)
	s.inEveryState(func() {
		s.expect(`SELECT t."os.name" AS x, t.os.name AS y FROM docs t`, `[{"x": "a", "y": "b"}]`)
		for where, n := range map[string]int{`t."os.name" = 'a'`: 1, `t."os.name" = 'b'`: 0, `t.os.name = 'a'`: 0, `t.os.name = 'b'`: 1} {
			s.expect(`SELECT COUNT(*) AS n FROM docs t WHERE `+where, fmt.Sprintf(`[{"n": %d}]`, n))
		}
		s.expect(selectAll, "["+doc+"]")
	})
}

func TestJ4OddKeysStayApart(t *testing.T) {
	const doc = `{"": 0, ".": 1, ".x": 2, "x.": 3, "a b": 4, "Id": 5, "id": 6}`
	s := newServer(t)
	s.load(1, strings.NewReader(doc))
	s.inEveryState(func() {
		for i, key := range []string{"", ".", ".x", "x.", "a b", "Id", "id"} {
			s.expect(fmt.Sprintf(`SELECT %q FROM docs t WHERE t.%q = %d`, key, key, i), fmt.Sprintf(`[{%q: %d}]`, key, i))
		}
		s.expect(selectAll, "["+doc+"]")
	})
}

func TestJ5AbsentNullAndEmptyDiffer(t *testing.T) {
	docs := []string{`{"i": 1}`, `{"i": 2, "f": null}`, `{"i": 3, "f": {}}`, `{"i": 4, "f": []}`}
	s := newServer(t)
	s.write(docs...)
	s.inEveryState(func() {
		s.expect(selectAll+`ORDER BY i`, "["+strings.Join(docs, ",")+"]")
		s.expect(`SELECT i, f FROM docs ORDER BY i`, "["+strings.Join(docs, ",")+"]")
		s.expect(`SELECT i FROM docs WHERE f IS NULL ORDER BY i`, `[{"i": 1}, {"i": 2}]`)
		s.expect(`SELECT i FROM docs WHERE f IS UNDEFINED`, `[{"i": 1}]`)
	})
}

func TestJ6UniqueKeys(t *testing.T) {
	n := size(50_000, 500_000)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	s := newServer(t)
	s.generate(n, func(i int) string { return fmt.Sprintf(`{"i": %d, "by_user": {"u%d": {"score": %d}}}`, i, i, i%10) })
	s.inEveryState(func() {
		for _, i := range []int{0, 31337, n - 1} {
			s.expect(fmt.Sprintf(`SELECT i, by_user FROM docs t WHERE t.by_user.u%d.score = %d`, i, i%10),
				fmt.Sprintf(`[{"i": %d, "by_user": {"u%d": {"score": %d}}}]`, i, i, i%10))
		}
		s.expect(`SELECT COUNT(by_user) AS n, SUM(i) AS sum FROM docs`, fmt.Sprintf(`[{"n": %d, "sum": %d}]`, n, n*(n-1)/2))
		a := s.expectDescribed(fmt.Sprintf(`{"field": ["i"], "type": "int", "occurrences": %d, "total": %d}`, n, n))
		if len(a.Results) < 2*n && len(a.Warnings) == 0 {
			t.Errorf("DESCRIBE has only %d rows, and does not say so", len(a.Results))
		}
	})
	for _, where := range []string{`t.by_user.u31337.score = 7`, `t.by_user.u31337 IS NOT NULL`, `i = 31337`} {
		if a := s.query(`SELECT i FROM docs t WHERE ` + where); len(a.Results) != 1 || a.Stats.RowsScanned > 10 {
			t.Errorf("%s scanned %d rows and found %d, want one", where, a.Stats.RowsScanned, len(a.Results))
		}
	}
	if grown := heap() - before; grown > 16<<20 {
		t.Errorf("%d sealed keys keep %d bytes of heap", n, grown)
	}
}

func TestJ7IndexAndScanAgreeOnMixedTypes(t *testing.T) {
	s := newServer(t)
	s.write(`{"i": 5}`, `{"i": 4, "x": null}`, `{"i": 3, "x": "1"}`, `{"i": 2, "x": 2}`, `{"i": 1, "x": 1}`)
	s.inEveryState(func() {
		s.expect(`SELECT i FROM docs WHERE x <> 1`, `[{"i": 2}]`)
		s.expect(`SELECT i FROM docs WHERE NOT (x = 1)`, `[{"i": 2}]`)
		s.expect(`SELECT i FROM docs WHERE x > 0 ORDER BY i`, `[{"i": 1}, {"i": 2}]`)
		s.expect(`SELECT x FROM docs ORDER BY x, i`, `[{"x": 1}, {"x": 2}, {"x": "1"}, {"x": null}, {}]`)
		s.expect(`SELECT x FROM docs ORDER BY x DESC, i`, `[{"x": "1"}, {"x": 2}, {"x": 1}, {"x": null}, {}]`)
	})
}

func TestJ8IntsPastFloatPrecision(t *testing.T) {
	s := newServer(t)
	s.write(`{"n": 9007199254740993}`, `{"n": 9007199254740992}`)
	s.inEveryState(func() {
		for _, n := range []string{"9007199254740992", "9007199254740993"} {
			want := `[{"n": ` + n + `}]`
			s.expect(`SELECT n FROM docs WHERE n = `+n, want)
			s.expect(`SELECT n FROM docs WHERE n = :n`, want, `{"name": "n", "value": `+n+`}`)
			s.expect(`SELECT n FROM docs WHERE n = :n`, want, `{"name": "n", "type": "int", "value": "`+n+`"}`)
		}
		s.expect(`SELECT n, COUNT(*) AS c FROM docs GROUP BY n ORDER BY n`,
			`[{"n": 9007199254740992, "c": 1}, {"n": 9007199254740993, "c": 1}]`)
	})
}

func TestJ9IntPast64Bits(t *testing.T) {
	s := newServer(t)
	s.load(3, strings.NewReader("{\"n\": 1}\n{\"n\": 18446744073709551615}\n{\"n\": -1}\n"))
	s.inEveryState(func() {
		s.expect(`SELECT n, TYPEOF(n) AS t FROM docs ORDER BY n`,
			`[{"n": -1, "t": "int"}, {"n": 1, "t": "int"}, {"n": 18446744073709551615, "t": "decimal"}]`)
		s.expect(`SELECT n FROM docs WHERE n = 18446744073709551615`, `[{"n": 18446744073709551615}]`)
		s.expect(`SELECT n FROM docs WHERE n = 18446744073709551614 OR n < 0`, `[{"n": -1}]`)
	})
}

func TestJ10SumPast64Bits(t *testing.T) {
	s := newServer(t)
	s.write(slices.Repeat([]string{`{"g": 1, "n": 4000000000000000000}`}, 3)...)
	s.inEveryState(func() {
		s.expect(`SELECT SUM(n) AS sum, AVG(n) AS mean FROM docs`, `[{"sum": 12000000000000000000, "mean": 4e18}]`)
		s.expect(`SELECT SUM(-n) AS sum FROM docs GROUP BY g`, `[{"sum": -12000000000000000000}]`)
	})
}
