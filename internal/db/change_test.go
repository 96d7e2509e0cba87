package db

import (
	"testing"

	"github.com/basalt-db/basalt/internal/fault"
)

func TestReturningKeepsToTheBudget(t *testing.T) {
	d := must(Open(t.Context(), Options{Dir: t.TempDir(), Manual: true, Memory: 16 << 20}))
	defer func() { check(t, d.Close()) }()
	run := func(sql string) (Stats, error) { return d.Admin().Query(t.Context(), Query{SQL: sql}, &rowText{}) }
	must(run(`CREATE COLLECTION docs`))
	_, err := run(`INSERT INTO docs SELECT REPEAT('x', 10000) AS s FROM UNNEST(SEQUENCE(1, 1000)) AS n RETURNING _id`)
	wantKind(t, err, fault.Exhausted)
	if rows, used := must(run(`SELECT 1 FROM docs`)).Rows, d.memory.Used(); rows != 0 || used != 0 {
		t.Errorf("%d rows and %d leased bytes are left", rows, used)
	}
}
