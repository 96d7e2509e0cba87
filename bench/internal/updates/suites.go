package updates

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/events"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// Each peer has what makes upserts fastest: a key on _id, and no other index.
var (
	clickHouseColumns = events.ClickHouseInput + `, rev Int64`
	duckRead          = `read_json(:file, columns = {` + events.DuckDBInput + `, rev: 'BIGINT'})`
	clickHouseInsert  = `INSERT INTO events SELECT * FROM file(:file, JSONEachRow, $$` + clickHouseColumns + `$$)`

	upsertSetup = map[suite.Engine]suite.Setup{
		suite.ClickHouse: {Load: []string{
			`CREATE TABLE events (` + clickHouseColumns + `) ENGINE = ReplacingMergeTree ORDER BY _id
			SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1`,
			clickHouseInsert,
		}, Warm: []string{`SET final = 1`}},
		suite.DuckDB:   {Load: []string{`CREATE TABLE events AS FROM ` + duckRead, `ALTER TABLE events ADD PRIMARY KEY (_id)`, `CHECKPOINT`}},
		suite.Postgres: postgresDocuments("events", "uuid"),
	}
	upsertSQL = map[suite.Engine]string{
		suite.ClickHouse: clickHouseInsert,
		suite.DuckDB:     `INSERT OR REPLACE INTO events FROM ` + duckRead,
		suite.Postgres: `INSERT INTO events SELECT (d->>'_id')::uuid, d FROM jsonb_array_elements(CAST(:batch AS jsonb)) d
			ON CONFLICT (_id) DO UPDATE SET doc = excluded.doc`,
	}
)

// postgresDocuments keeps each document as jsonb, with room in each page for updates in place.
func postgresDocuments(table, idType string) suite.Setup {
	return suite.Setup{
		Load: []string{
			`CREATE TABLE ` + table + ` (_id ` + idType + ` GENERATED ALWAYS AS ((doc->>'_id')::` + idType + `) STORED,
				doc jsonb COMPRESSION lz4) WITH (fillfactor = 85)`,
			`COPY ` + table + ` (doc) FROM STDIN (FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')`,
			`ALTER TABLE ` + table + ` ALTER _id DROP EXPRESSION, ADD PRIMARY KEY (_id)`,
		},
		Tidy: []string{`VACUUM (FREEZE, ANALYZE) ` + table, `CHECKPOINT`},
		Warm: []string{`CREATE EXTENSION IF NOT EXISTS pg_prewarm`, `SELECT pg_prewarm(oid) FROM pg_class WHERE relname IN ('` + table + `', '` + table + `_pkey')`},
	}
}

// Writable turns the events suite into one with databases of its own, which writes may change.
func Writable(s *suite.Suite) {
	s.Key += "-written"
	s.Setup = upsertSetup
}

// Profiles returns documents of 10 KB, for patching.
func Profiles(ctx context.Context, dir string, docs int, seed uint64) (*suite.Suite, error) {
	var fields []string
	for i := range 50 {
		fields = append(fields, fmt.Sprintf(`{'count': (hash(i, %[1]d, %[2]d) %% 100000)::INT, 'active': hash(i, %[2]d) %% 2 = 0,
			'note': repeat(md5(concat(i, '.', %[1]d, '.', %[2]d)) || ' was seen here again ', 3)} AS part%[1]d`, i, seed))
	}
	s, err := generated(ctx, dir, fmt.Sprintf("profiles-seed%d-%d", seed, docs),
		fmt.Sprintf(`CREATE TABLE profiles AS SELECT 'p' || i AS _id, 0 AS rev, %s FROM range(%d) t(i)`, strings.Join(fields, ", "), docs))
	s.Setup = map[suite.Engine]suite.Setup{suite.Postgres: postgresDocuments("profiles", "text")}
	return s, err
}

// Small returns documents of about 60 bytes, whose field token is unique.
func Small(ctx context.Context, dir string, docs int) (*suite.Suite, error) {
	// Multiplying by a unit modulo a prime repeats no value.
	return generated(ctx, dir, fmt.Sprintf("small-%d", docs), fmt.Sprintf(
		`CREATE TABLE small AS SELECT i::VARCHAR AS _id, 't' || (i * 2654435761 %% 999999999989) AS token, i %% 100 AS n FROM range(%d) t(i)`, docs))
}

func generated(ctx context.Context, dir, key, statement string) (*suite.Suite, error) {
	tables, err := engine.Generate(ctx, filepath.Join(dir, key, "files"), statement)
	return &suite.Suite{Key: key, Tables: tables}, err
}
