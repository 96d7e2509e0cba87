package events

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// No query ranks by a float sum, whose last digits could order rows differently between engines.
// Scans come first because they bring the columns into every engine's cache.
var templates = slices.Concat(scans, selective)

const inPeriod = `CAST(e.ts AS timestamp) >= CAST(:since AS timestamp) AND CAST(e.ts AS timestamp) < CAST(:until AS timestamp)`

var selective = []template{
	{
		name: "account_week", class: suite.Selective,
		sql: `SELECT e.kind AS kind, COUNT(*) AS n, SUM(e.amount) AS total FROM events e
			WHERE e.account_id = :account AND ` + inPeriod + ` GROUP BY e.kind ORDER BY kind`,
		params: func(d document) suite.Params {
			until := d.TS.Truncate(day).Add(day)
			return suite.Params{"account": d.Account, "since": until.Add(-7 * day), "until": until}
		},
	},
	{
		name: "needle_id", class: suite.Selective, needle: true,
		sql: `SELECT e.ts AS ts, e.user_id AS user_id, e.kind AS kind, e.amount AS amount, e.geo.city AS city,
			e.url AS url, e.campaign AS campaign FROM events e WHERE e._id = :id`,
		params: func(d document) suite.Params { return suite.Params{"id": d.ID} },
	},
	{
		name: "needle_session", class: suite.Selective, needle: true,
		sql: `SELECT e.ts AS ts, e.kind AS kind, e.url AS url FROM events e
			WHERE e.session_id = :session ORDER BY ts, kind, url LIMIT 50`,
		peers: dialects{
			// Without the fence, DuckDB scans instead of using its index when there is a LIMIT.
			suite.DuckDB: `WITH e AS MATERIALIZED (SELECT ts, kind, url FROM events WHERE session_id = :session)
				SELECT * FROM e ORDER BY ts, kind, url LIMIT 50`,
		},
		params: func(d document) suite.Params { return suite.Params{"session": d.Session} },
	},
	{
		name: "needle_user", class: suite.Selective, needle: true,
		sql:    `SELECT COUNT(*) AS n, SUM(e.amount) AS total FROM events e WHERE e.user_id = :user_id`,
		params: byUser,
	},
	{
		name: "needle_url", class: suite.Selective, needle: true,
		sql: `SELECT COUNT(*) AS n, AVG(e.duration) AS mean FROM events e WHERE e.url = :url`,
		params: func(d document) suite.Params {
			if slug(d) == "" {
				return nil
			}
			return suite.Params{"url": d.URL}
		},
	},
	{
		name: "needle_sku", class: suite.Selective, needle: true,
		sql: `SELECT COUNT(*) AS n, SUM(i.qty * i.price) AS total FROM events e, UNNEST(e.items) AS i WHERE i.sku = :sku`,
		peers: dialects{
			suite.ClickHouse: `SELECT COUNT(*) AS n, SUM(i.qty * i.price) AS total FROM events ARRAY JOIN items AS i
				PREWHERE has(items.sku, :sku) WHERE i.sku = :sku`,
			suite.DuckDB: `SELECT COUNT(*) AS n, SUM(i.qty * i.price) AS total
				FROM (SELECT UNNEST(items) AS i FROM events WHERE list_contains(skus, :sku)) WHERE i.sku = :sku`,
			suite.Postgres: `SELECT COUNT(*) AS n, SUM(i.qty * i.price) AS total FROM events e, UNNEST(e.items) AS i
				WHERE e.skus @> ARRAY[CAST(:sku AS text)] AND i.sku = :sku`,
		},
		params: bySKU,
	},
	{
		name: "anded_filters", class: suite.Selective,
		sql: `SELECT COUNT(*) AS n, AVG(e.duration) AS mean FROM events e
			WHERE e.geo.city = :city AND e.status = :status AND e.device.os = :os AND e.kind = :kind`,
		params: func(d document) suite.Params {
			if d.Status == 200 {
				return nil
			}
			return suite.Params{"city": d.Geo.City, "status": d.Status, "os": d.Device.OS, "kind": d.Kind}
		},
	},
	{
		name: "ten_minutes", class: suite.Selective,
		sql: `SELECT COUNT(*) AS n, SUM(e.amount) AS total FROM events e WHERE ` + inPeriod,
		params: func(d document) suite.Params {
			since := d.TS.Truncate(10 * time.Minute)
			return suite.Params{"since": since, "until": since.Add(10 * time.Minute)}
		},
	},
	{
		name: "size_range", class: suite.Selective,
		sql:    `SELECT COUNT(*) AS n, AVG(e.duration) AS mean FROM events e WHERE e.size BETWEEN :low AND :high`,
		params: func(d document) suite.Params { return suite.Params{"low": d.Size, "high": d.Size + 9} },
	},
	{
		// Rows that tie on the sort keys are equal in every column.
		name: "user_latest_20", class: suite.Selective, needle: true,
		sql: `SELECT e.ts AS ts, e.kind AS kind, e.amount AS amount FROM events e
			WHERE e.user_id = :user_id ORDER BY ts DESC, kind, amount LIMIT 20`,
		peers: dialects{
			suite.DuckDB: `WITH e AS MATERIALIZED (SELECT ts, kind, amount FROM events WHERE user_id = :user_id)
				SELECT * FROM e ORDER BY ts DESC, kind, amount LIMIT 20`,
		},
		params: byUser,
	},
}

// A scan that needs no filter gets one that keeps nearly every row, so that no two runs ask the
// same question and no engine answers from statistics.
var scans = []template{
	{
		name: "sum_by_strings", class: suite.Scan,
		sql: `SELECT COUNT(*) AS n, SUM(e.amount) AS total FROM events e WHERE e.kind = :kind AND e.geo.country <> :country`,
		params: func(d document) suite.Params {
			return suite.Params{"kind": d.Kind, "country": d.Geo.Country}
		},
	},
	{
		name: "sum_by_numbers", class: suite.Scan,
		sql: `SELECT COUNT(*) AS n, SUM(e.size) AS total, AVG(e.amount) AS mean FROM events e
			WHERE e.duration >= :duration AND e.status = 200`,
		params: byDuration,
	},
	{
		name: "group_country", class: suite.Scan,
		sql: `SELECT e.geo.country AS country, COUNT(*) AS n, SUM(e.amount) AS total, MAX(e.size) AS largest FROM events e
			WHERE e.duration <> :duration GROUP BY e.geo.country ORDER BY country`,
		params: byDuration,
	},
	{
		name: "group_two_keys", class: suite.Scan,
		sql: `SELECT e.account_id AS account_id, e.kind AS kind, COUNT(*) AS n, AVG(e.duration) AS mean FROM events e
			WHERE e.geo.city <> :city GROUP BY e.account_id, e.kind ORDER BY n DESC, account_id, kind LIMIT 20`,
		params: byCity,
	},
	{
		name: "group_user", class: suite.Scan,
		sql: `SELECT e.user_id AS user_id, COUNT(*) AS n, SUM(e.amount) AS total FROM events e
			WHERE e.geo.city <> :city GROUP BY e.user_id ORDER BY n DESC, user_id LIMIT 20`,
		params: byCity,
	},
	{
		name: "group_url", class: suite.Scan,
		sql: `SELECT e.url AS url, COUNT(*) AS n FROM events e
			WHERE e.duration <> :duration GROUP BY e.url ORDER BY n DESC, url LIMIT 20`,
		params: byDuration,
	},
	{
		name: "distinct_sessions", class: suite.Scan,
		sql:    `SELECT COUNT(DISTINCT e.session_id) AS n FROM events e WHERE e.duration <> :duration`,
		params: byDuration,
	},
	{
		name: "distinct_users_by_kind", class: suite.Scan,
		sql: `SELECT e.kind AS kind, COUNT(DISTINCT e.user_id) AS n FROM events e
			WHERE e.geo.city <> :city GROUP BY e.kind ORDER BY kind`,
		params: byCity,
	},
	{
		name: "busiest_hours", class: suite.Scan,
		sql: `SELECT DATE_TRUNC('hour', CAST(e.ts AS timestamp)) AS bucket, COUNT(*) AS n, SUM(e.amount) AS total FROM events e
			WHERE e.geo.city <> :city GROUP BY bucket ORDER BY n DESC, bucket LIMIT 24`,
		params: byCity,
	},
	{
		name: "like_message", class: suite.Scan,
		sql: `SELECT COUNT(*) AS n FROM events e WHERE e.message LIKE :pattern`,
		params: func(d document) suite.Params {
			return containing(d.Message[:strings.IndexByte(d.Message, ' ')])
		},
	},
	{
		name: "like_url", class: suite.Scan,
		sql:    `SELECT COUNT(*) AS n, AVG(e.duration) AS mean FROM events e WHERE e.url LIKE :pattern`,
		params: func(d document) suite.Params { return containing(slug(d)) },
	},
	{
		name: "unnest_tags", class: suite.Scan,
		sql: `SELECT tag, COUNT(*) AS n FROM events e, UNNEST(e.tags) AS tag
			WHERE e.geo.city <> :city GROUP BY tag ORDER BY n DESC, tag LIMIT 20`,
		peers: dialects{
			suite.ClickHouse: `SELECT tag, COUNT(*) AS n FROM events ARRAY JOIN tags AS tag
				WHERE city <> :city GROUP BY tag ORDER BY n DESC, tag LIMIT 20`,
			suite.DuckDB: `SELECT tag, COUNT(*) AS n FROM (SELECT UNNEST(tags) AS tag FROM events WHERE city <> :city)
				GROUP BY tag ORDER BY n DESC, tag LIMIT 20`,
		},
		params: byCity,
	},
	{
		name: "unnest_items", class: suite.Scan,
		sql: `SELECT i.sku AS sku, SUM(i.qty) AS units, SUM(i.qty * i.price) AS total FROM events e, UNNEST(e.items) AS i
			WHERE e.geo.city <> :city GROUP BY i.sku ORDER BY units DESC, sku LIMIT 20`,
		peers: dialects{
			suite.ClickHouse: `SELECT i.sku AS sku, SUM(i.qty) AS units, SUM(i.qty * i.price) AS total
				FROM events ARRAY JOIN items AS i WHERE city <> :city GROUP BY sku ORDER BY units DESC, sku LIMIT 20`,
			suite.DuckDB: `SELECT i.sku AS sku, SUM(i.qty) AS units, SUM(i.qty * i.price) AS total
				FROM (SELECT UNNEST(items) AS i FROM events WHERE city <> :city) GROUP BY i.sku ORDER BY units DESC, sku LIMIT 20`,
		},
		params: byCity,
	},
}

func byUser(d document) suite.Params     { return suite.Params{"user_id": d.User} }
func byCity(d document) suite.Params     { return suite.Params{"city": d.Geo.City} }
func byDuration(d document) suite.Params { return suite.Params{"duration": d.Duration} }

func bySKU(d document) suite.Params {
	if len(d.Items) == 0 {
		return nil
	}
	return suite.Params{"sku": d.Items[0].SKU}
}

// containing makes a pattern of a word that is long enough to be worth searching for.
func containing(word string) suite.Params {
	if len(word) < 5 {
		return nil
	}
	return suite.Params{"pattern": "%" + word + "%"}
}

// slug is the word in the name of the document's page, or empty for a section's front page.
func slug(d document) string {
	if word, _, found := strings.Cut(path.Base(d.URL), "-"); found {
		return word
	}
	return ""
}
