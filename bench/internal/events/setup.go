package events

import (
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

// The fields of the file, as two peers declare them.
const (
	ClickHouseInput = `_id UUID, ts DateTime64(3, 'UTC'), account_id UInt32, user_id UInt32,
				session_id String, member Bool, channel String, device Tuple(os String, browser String, version UInt8),
				geo Tuple(country String, city String), kind String, status UInt16, duration UInt32, size UInt32,
				amount Decimal(9, 2), url String, message String, tags Array(String),
				items Array(Tuple(sku String, qty UInt8, price Decimal(9, 2))),
				campaign Nullable(String), error Nullable(String)`
	DuckDBInput = `
				_id: 'UUID', ts: 'TIMESTAMP', account_id: 'INTEGER', user_id: 'INTEGER', session_id: 'VARCHAR',
				member: 'BOOLEAN', channel: 'VARCHAR', device: 'STRUCT(os VARCHAR, browser VARCHAR, version SMALLINT)',
				geo: 'STRUCT(country VARCHAR, city VARCHAR)', kind: 'VARCHAR', status: 'SMALLINT', duration: 'INTEGER',
				size: 'INTEGER', amount: 'DECIMAL(9, 2)', url: 'VARCHAR', message: 'VARCHAR', tags: 'VARCHAR[]',
				items: 'STRUCT(sku VARCHAR, qty SMALLINT, price DECIMAL(9, 2))[]', campaign: 'VARCHAR', error: 'VARCHAR'`
)

// setup is what an expert who knew the queries would give each peer. Every peer stores every field.
var setup = map[suite.Engine]suite.Setup{
	suite.ClickHouse: {
		Load: []string{
			`CREATE TABLE events (
				_id UUID, ts DateTime64(3, 'UTC') CODEC(Delta, LZ4), account_id UInt32, user_id UInt32,
				session_id FixedString(16), member Bool, channel LowCardinality(String),
				os LowCardinality(String), browser LowCardinality(String), version UInt8,
				country LowCardinality(String), city LowCardinality(String), kind LowCardinality(String),
				status UInt16, duration UInt32, size UInt32, amount Decimal(9, 2), url String, message String,
				tags Array(LowCardinality(String)), items Nested(sku String, qty UInt8, price Decimal(9, 2)),
				campaign LowCardinality(Nullable(String)), error LowCardinality(Nullable(String)),
				INDEX by_id _id TYPE bloom_filter(0.001) GRANULARITY 1,
				INDEX by_session session_id TYPE bloom_filter(0.001) GRANULARITY 1,
				INDEX by_user user_id TYPE bloom_filter(0.001) GRANULARITY 1,
				INDEX by_url url TYPE bloom_filter(0.001) GRANULARITY 1,
				INDEX by_sku items.sku TYPE text(tokenizer = array),
				PROJECTION by_time (SELECT ts, amount ORDER BY ts),
				PROJECTION by_size (SELECT size, duration ORDER BY size),
				PROJECTION by_place (SELECT city, status, os, kind, duration ORDER BY city, status, os, kind)
			) ENGINE = ReplacingMergeTree PRIMARY KEY (account_id, ts) ORDER BY (account_id, ts, _id)
			SETTINGS index_granularity = 2048, deduplicate_merge_projection_mode = 'rebuild',
				` + engine.ClickHouseDurable,
			`INSERT INTO events
			SELECT _id, ts, account_id, user_id, session_id, member, channel, device.os, device.browser, device.version,
				geo.country, geo.city, kind, status, duration, size, amount, url, message, tags,
				items.sku, items.qty, items.price, campaign, error
			FROM file(:file, JSONEachRow, $$` + ClickHouseInput + `$$)`,
		},
		Tidy: []string{`OPTIMIZE TABLE events FINAL`},
	},

	// Neither DuckDB nor PostgreSQL can search inside an array of records quickly, so both also
	// keep the skus as an array of their own.
	suite.DuckDB: {
		Load: []string{
			`CREATE TABLE events AS
			SELECT * EXCLUDE (device, geo), device.*, geo.*, [i.sku FOR i IN items] AS skus
			FROM read_json(:file, format = 'newline_delimited', columns = {` + DuckDBInput + `})
			ORDER BY account_id, ts`,
			`CREATE UNIQUE INDEX by_id ON events (_id)`,
			`CREATE INDEX by_session ON events (session_id)`,
			`CREATE INDEX by_user ON events (user_id)`,
			`CREATE INDEX by_url ON events (url)`,
			`CHECKPOINT`,
		},
		Warm: []string{`SELECT bit_xor(hash(COLUMNS(*))) FROM events`},
	},

	suite.OpenSearch: {Load: []string{mappings}},

	suite.Postgres: {
		Load: []string{
			`CREATE TYPE item AS (sku text, qty int, price float8)`,
			`CREATE TEMPORARY TABLE lines (doc jsonb)`,
			`COPY lines FROM STDIN (FORMAT csv, QUOTE e'\x01', DELIMITER e'\x02')`,
			`CREATE TABLE events AS
			SELECT _id, ts, amount, account_id, user_id, status, duration, size, (device->>'version')::smallint AS version,
				member, session_id, channel, device->>'os' AS os, device->>'browser' AS browser,
				geo->>'country' AS country, geo->>'city' AS city, kind, url, message, tags, items,
				ARRAY(SELECT sku FROM UNNEST(items)) AS skus, campaign, error
			FROM lines, jsonb_to_record(doc) AS r(_id uuid, ts timestamptz, account_id int, user_id int, session_id text,
				member bool, channel text, device jsonb, geo jsonb, kind text, status int, duration int, size int,
				amount float8, url text, message text, tags text[], items item[], campaign text, error text)
			ORDER BY account_id, ts`,
			`DROP TABLE lines`,
			`ALTER TABLE events ADD PRIMARY KEY (_id)`,
			`CREATE INDEX ON events (account_id, ts) INCLUDE (kind, amount)`,
			`CREATE INDEX ON events (session_id)`,
			`CREATE INDEX ON events (user_id, ts DESC, kind, amount)`,
			`CREATE INDEX ON events (url) INCLUDE (duration)`,
			`CREATE INDEX ON events USING gin (skus)`,
			`CREATE INDEX ON events (city, status, os, kind) INCLUDE (duration)`,
			`CREATE INDEX ON events (ts) INCLUDE (amount)`,
			`CREATE INDEX ON events (size) INCLUDE (duration)`,
		},
		Tidy: []string{`VACUUM (FREEZE, ANALYZE) events`, `CHECKPOINT`},
		Warm: []string{
			`CREATE EXTENSION IF NOT EXISTS pg_prewarm`,
			`SELECT pg_prewarm('events')`,
			`SELECT pg_prewarm(indexrelid) FROM pg_index WHERE indrelid = 'events'::regclass`,
		},
	},
}
