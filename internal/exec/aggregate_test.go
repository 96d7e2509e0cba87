package exec

import (
	"slices"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/internal/vector"
)

func TestShelvingChangesNoAnswer(t *testing.T) {
	r := newRig(t, time.Minute)
	defer func(usual int) { manyGroups = usual }(manyGroups)
	const twelve = `FROM orders o, UNNEST(SEQUENCE(1, 12)) AS i`
	queries := []string{
		`SELECT n * 1000003 + i % 3, COUNT(*), SUM(price), AVG(price / 2.0), MIN(customer), MAX(2) ` + twelve + ` GROUP BY 1`,
		`SELECT name, t, n * 1000003, COUNT(x), SUM(IF(n % 3 = 0, price, NULL)), SUM(IF(n < 900, n, 0.5)) FROM orders o, UNNEST(o.tags) AS t GROUP BY 1, 2, 3`,
		`SELECT TYPEOF(x) = 'string', IF(i < 9, n, n * 1.0) + 0.5, IF(i = 3, NULL, i), COUNT(*) ` + twelve + ` GROUP BY 1, 2, 3`,
		`SELECT text, COUNT(*), SUM(n), MIN(LOWER(text)) FROM wide GROUP BY text`,
		`SELECT text, n, ARRAY_AGG(n), COUNT(*) FILTER (WHERE n % 2 = 0) FROM wide GROUP BY 1, 2`,
		`SELECT kind, COUNT(DISTINCT n * 1000003), SUM(DISTINCT n * 1000003 + price) FILTER (WHERE price > 9), COUNT(*) FROM orders GROUP BY kind`,
		`SELECT UPPER(text), COUNT(DISTINCT n), MAX(DISTINCT text), SUM(n) FROM wide GROUP BY 1`,
		`SELECT COUNT(DISTINCT CONCAT(note, name, i % 4)) ` + twelve,
	}
	for _, sql := range queries {
		manyGroups, r.limit = 1<<30, 1<<30
		want, _, err := r.run(t.Context(), sql, false)
		must(t, err)
		manyGroups = 16
		for _, r.limit = range []int64{1 << 30, 1 << 20} {
			for _, spread := range []bool{false, true} {
				if got, _, err := r.run(t.Context(), sql, spread); err != nil || len(got) == 0 || !slices.Equal(got, want) {
					t.Errorf("%s\nin %d bytes, spread %v: %d rows, %v; want %d", sql, r.limit, spread, len(got), err, len(want))
				}
			}
		}
	}
}

func TestShelvedColumnsStayConstantWhileTheyCan(t *testing.T) {
	var column, piece vector.Vector
	for i, n := range []int64{5, 5, 6} {
		piece.SetConst(value.NewInt(n), 2)
		if extend(&column, &piece); column.Const != (i < 2) || column.N != 2*(i+1) {
			t.Fatalf("after %d pieces: %+v", i+1, column)
		}
	}
	if !slices.Equal(column.Words, []int64{5, 5, 5, 5, 6, 6}) {
		t.Errorf("got %v", column.Words)
	}
}

func TestWideShelfTakesAboutWhatItCounts(t *testing.T) {
	var key vector.Vector
	for i := range vector.Size {
		key.Push(value.NewInt(int64(i)))
	}
	var s shelf
	s.add(slices.Repeat([]*vector.Vector{&key}, 40), 1)
	s.close()
	taken := 0
	for _, pages := range s.parts {
		for _, column := range slices.Concat(pages...) {
			taken += 8 * cap(column.Words)
		}
	}
	if taken == 0 || taken > 2*s.bytes {
		t.Errorf("its pages take %d bytes, and it counts %d", taken, s.bytes)
	}
}
