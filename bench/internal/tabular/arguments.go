package tabular

import (
	"context"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Arguments returns a suite, without queries, whose table args has a column for each kind of argument that functions
// take. Most strings are unique, so that no engine can work once for each distinct value.
func Arguments(ctx context.Context, dir string, rows int, seed uint64) (*suite.Suite, error) {
	ints, vectors := kind{"Array(Int64)", "BIGINT[]"}, kind{"Array(Float64)", "DOUBLE[]"}
	s, err := build(ctx, dir, "arguments", seed, vocabulary, table{
		name: "args", rows: rows, order: "id",
		from: `(SELECT i AS n, draw(i, 1) AS r1, draw(i, 2) AS r2, draw(i, 3) AS r3, make_timestamp(1500000000000000 + r3 % 300000000 * 1000000) AS moment FROM numbers)`,
		columns: []column{
			{"id", int64s, `n`},
			{"i", int64s, `1 + r1 % 1000000`},
			{"j", int64s, `1 + r2 % 100`},
			{"f", floats, `(1 + r1 % 999999) / 1000001`},
			{"g", floats, `1 + unit(r2) * 80`},
			{"b", kind{"Bool", "BOOLEAN"}, `r3 % 3 = 0`},
			{"cents", kind{"Decimal(18, 2)", "DECIMAL(18, 2)"}, `r1 % 10000000 / 100`},
			{"w", texts, `concat(word(r1), r2 % 100000)`},
			{"label", labels, `word(r3 % 65536 * 256)`},
			{"s", texts, `concat('The ', word(r1), ' ', word(r2), ' ', r3 % 100000, ' ', word(r3), ' and ', word(r1 >> 24))`},
			{"url", texts, `concat('https://', host(r3 % 5000), ':8443/', word(r1), '/', word(r2), '?id=', n, '&q=', word(r3 >> 20), '#top')`},
			{"digits", texts, `r1 % 1000000000`},
			{"hexed", texts, `hex(concat(word(r1), n))`},
			{"based", texts, `to_base64(encode(concat('a', lpad(n::VARCHAR, 11, '0'))))`},
			{"ip", texts, `concat_ws('.', r1 % 224, r2 % 256, r3 % 256, n % 256)`},
			{"doc", texts, `concat('{"a":', n, ',"b":{"c":"', word(r1), '"},"d":[1,2,', r2 % 1000, ']}')`},
			{"ts", kind{"DateTime64(6, 'UTC')", "TIMESTAMPTZ"}, `make_timestamptz(epoch_us(moment))`},
			{"dt", datetimes, `moment + INTERVAL 400 DAY`},
			{"d", dates, `moment`},
			{"iso", texts, `strftime(moment, '%Y-%m-%dT%H:%M:%SZ')`},
			{"stamp", texts, `strftime(moment, '%d/%m/%Y %H:%M:%S')`},
			{"xs", ints, `[r1 % 1000, r2 % 1000, r3 % 1000, r1 % 7, r2 % 7, r3 % 7, n % 1000, 5][1:3 + r1 % 6]`},
			{"ys", ints, `[r2 % 7, r3 % 997, r1 % 1000][1:1 + r2 % 3]`},
			{"tags", kind{"Array(String)", "VARCHAR[]"}, `[word(r1), word(r2), word(r3), 'ba'][1:1 + r3 % 4]`},
			{"vec", vectors, `[unit(r1), unit(r2), unit(r3), unit(r1 >> 8), unit(r2 >> 8), unit(r3 >> 8), unit(r1 >> 16), unit(r2 >> 16)]`},
			{"o", kind{"Tuple(a Int64, b String, c Float64)", "STRUCT(a BIGINT, b VARCHAR, c DOUBLE)"}, `{a: n, b: word(r2), c: unit(r3)}`},
		},
	})
	duck := s.Setup[suite.DuckDB]
	// Without a zone, DuckDB's times do without ICU.
	duck.Tidy = []string{`SET TimeZone = 'UTC'`, `ALTER TABLE args ALTER ts TYPE TIMESTAMP`, `CHECKPOINT`}
	s.Setup[suite.DuckDB] = duck
	return s, err
}
