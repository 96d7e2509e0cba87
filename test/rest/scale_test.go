package rest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestQ1ManyGroups(t *testing.T) {
	groups := size(100_000, 3_000_000)
	// Every group has two documents, far apart. Ten have from 1 to 10 more.
	count := func(g int) int {
		if g%9973 == 0 && g/9973 <= 10 {
			return 2 + g/9973
		}
		return 2
	}
	keys := make([]int, 0, 2*groups+55)
	for pass := range 12 {
		for g := range groups {
			if pass < count(g) {
				keys = append(keys, g)
			}
		}
	}
	var top []string
	for i := 10; i > 0; i-- {
		top = append(top, fmt.Sprintf(`{"g": %d, "n": %d}`, 9973*i, 2+i))
	}
	s := newServer(t)
	s.generate(len(keys), func(i int) string { return fmt.Sprintf(`{"g": %d, "s": "group-%d"}`, keys[i], keys[i]) })

	complete := func(sql string, want int) {
		rows, seen := s.query(sql).Results, make([]bool, groups)
		if len(rows) != want {
			t.Fatalf("%s: %d groups, want %d", sql, len(rows), want)
		}
		for _, text := range rows {
			var row struct{ G, N int }
			s.must(json.Unmarshal(text, &row))
			if row.N != count(row.G) || seen[row.G] {
				t.Fatalf("%s: %s is repeated, or should count %d", sql, text, count(row.G))
			}
			seen[row.G] = true
		}
	}
	s.inEveryState(func() {
		for _, sql := range []string{`SELECT g, COUNT(*) AS n FROM docs GROUP BY g`, `SELECT MIN(g) AS g, COUNT(*) AS n FROM docs GROUP BY s`} {
			complete(sql, groups)
			complete(sql+` LIMIT 10`, 10)
			s.expect(sql+` ORDER BY n DESC LIMIT 10`, "["+strings.Join(top, ",")+"]")
		}
	})
}

func TestQ4CostFollowsTheMatches(t *testing.T) {
	const matches, rounds, others = 50, 12, 2000
	n := size(300_000, 10_000_000)
	accounts := n / matches
	doc := func(i, version int) string {
		return fmt.Sprintf(`{"_id": "%d", "account": %d, "state": "s%d", "version": %d}`, i, i%accounts, i%accounts%3, version)
	}
	s := newServer(t)
	s.generate(n, func(i int) string { return doc(i, 0) })
	s.seal()

	check := func(version, mostScanned int) {
		t.Helper()
		const sql = `SELECT COUNT(*) AS n, MIN(version) AS v FROM docs WHERE account = 1234 AND state = 's1'`
		s.expect(sql, fmt.Sprintf(`[{"n": %d, "v": %d}]`, matches, version))
		if scanned := s.query(sql).Stats.RowsScanned; scanned < matches || scanned > mostScanned {
			t.Errorf("version %d: scanned %d rows, want from %d to %d", version, scanned, matches, mostScanned)
		}
	}
	check(0, matches)
	for version := 1; version <= rounds; version++ {
		var docs []string
		for i := range matches {
			docs = append(docs, doc(1234+i*accounts, version))
		}
		for i := range others {
			docs = append(docs, doc((version*others+i)*7919%n, version))
		}
		s.write(docs...)
		check(version, matches+len(docs)) // Fresh rows have no index yet.
		s.seal()
		check(version, matches)
	}
	s.inEveryState(func() { check(rounds, matches) })
}
