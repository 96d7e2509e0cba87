// Package zones is the suite that groups a bank's payments by month in each customer's own time zone.
package zones

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// paymentsEach is the mean number of payments that a customer makes in the year.
const paymentsEach = 500

// The data follows from hashes of the row number and the seed. A payment's time is written with
// its customer's offset, as a phone would send it.
const generate = `
	CREATE TABLE customers AS SELECT id, ['America/New_York', 'America/Los_Angeles', 'Europe/London', 'Europe/Berlin',
		'Asia/Kolkata', 'Asia/Tokyo', 'Australia/Sydney', 'America/Sao_Paulo'][1 + (hash(id, %[3]d) %% 8)::INT] AS zone
	FROM range(%[2]d) t(id);
	CREATE TABLE payments AS
	SELECT customer, cents, strftime(wall, '%%Y-%%m-%%dT%%H:%%M:%%S') ||
		printf('%%s%%02d:%%02d', if(minutes < 0, '-', '+'), abs(minutes) // 60, abs(minutes) %% 60) AS createdAt
	FROM (
		SELECT i, (hash(i, %[3]d, 1) %% %[2]d)::BIGINT AS customer, (hash(i, %[3]d, 2) %% 20000)::BIGINT AS cents,
			TIMESTAMP '2025-01-01' + to_seconds(i * 31536000 // %[1]d) AS utc
		FROM range(%[1]d) t(i)
	) JOIN customers c ON c.id = customer,
		LATERAL (SELECT timezone(zone, timezone('UTC', utc)) AS wall, date_diff('minute', utc, wall) AS minutes)
	ORDER BY i`

// New returns the suite, first generating its files under dir unless they are there.
func New(ctx context.Context, dir string, docs int, seed uint64) (*suite.Suite, error) {
	s := &suite.Suite{Key: fmt.Sprintf("payments-seed%d-%d", seed, docs)}
	var err error
	s.Tables, err = engine.Generate(ctx, filepath.Join(dir, s.Key, "files"), fmt.Sprintf(generate, docs, docs/paymentsEach+1, seed))
	// DuckDB parses the times once, while it loads.
	s.Setup = map[suite.Engine]suite.Setup{suite.DuckDB: {
		Load: slices.Insert(slices.Clone(engine.Import.Load), 1, `ALTER TABLE payments ALTER createdAt TYPE TIMESTAMPTZ`),
		Warm: []string{`SET TimeZone = 'UTC'`},
	}}

	const (
		alone  = `payments p`
		joined = `payments p JOIN customers c ON c.id = p.customer`
	)
	inUTC := func(from string) string { return monthly(`DATE_TRUNC('month', CAST(p.createdAt AS timestamp))`, from) }
	s.Queries = []suite.Query{query("utc", "", inUTC(alone), inUTC(alone)), query("utc_joined", "", inUTC(joined), inUTC(joined))}
	for _, z := range []struct{ name, zone, from, baseline string }{
		{"literal", `'America/New_York'`, alone, "utc"},
		{"parameter", `:zone`, alone, "utc"},
		{"joined", `c.zone`, joined, "utc_joined"},
	} {
		duck := monthly(`DATE_TRUNC('month', timezone(`+z.zone+`, p.createdAt))`, z.from)
		long := `EXTRACT(DATE FROM DATE_TRUNC('MONTH', DATETIME(TRY_CAST(p.createdAt AS TIMESTAMP), ` + z.zone + `)))`
		// The short form gives the instant at which the month starts.
		duckShort := monthly(`timezone(`+z.zone+`, DATE_TRUNC('month', timezone(`+z.zone+`, p.createdAt)))`, z.from)
		s.Queries = append(s.Queries,
			query(z.name+"_long", z.baseline, monthly(long, z.from), duck),
			query(z.name+"_short", z.baseline, monthly(`DATE_TRUNC('month', p.createdAt, `+z.zone+`)`, z.from), duckShort))
	}
	return s, err
}

// monthly sums each customer's months, and then reduces them to a row a month, so that sending
// the answer is no part of the time. A payment in the wrong month changes the row.
func monthly(month, from string) string {
	return `SELECT m, COUNT(*) AS customers, SUM(spent) AS total, MAX(spent) AS most FROM (
		SELECT p.customer, ` + month + ` AS m, SUM(p.cents) AS spent FROM ` + from + ` WHERE p.cents <> :cents GROUP BY 1, 2
	) GROUP BY m ORDER BY m`
}

func query(name, baseline, basalt, duck string) suite.Query {
	var sets []suite.Params
	for i, zone := range []string{"Asia/Tokyo", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney", "Europe/London"} {
		sets = append(sets, suite.Params{"cents": int64(100 + i), "zone": zone})
	}
	return suite.Query{
		Name: name, Class: "Monthly spending", Baseline: baseline,
		SQL: map[suite.Engine]string{suite.Basalt: basalt, suite.DuckDB: duck}, Warmup: sets[:1], Timed: sets[1:],
	}
}
