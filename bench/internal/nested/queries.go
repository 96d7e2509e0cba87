package nested

import (
	"maps"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

type dialects = map[suite.Engine]string

// template is a scan, or with params a selective query.
type template struct {
	name   string
	sql    string   // Basalt's text, from which the peers' is derived.
	peers  dialects // Texts that cannot be derived.
	params func(facts) suite.Params
}

var (
	forClickHouse = strings.NewReplacer("activity a", "activity",
		"TIMESTAMP_MICROS(", "fromUnixTimestamp64Micro(",
		"CAST(a.client.version AS string)", "toString(a.client.version)",
		"a.ext.k3 ", "a.ext.k3.:Int64 ", "a.ext.k403", "a.ext.k403.:Int64", "a.ext.k22.level", "a.ext.k22.level.:Int64")
	forDuckDB = strings.NewReplacer("TIMESTAMP_MICROS(", "make_timestamp(",
		"a.commit.record.subject.uri", "a.uri",
		"a.actor.", "a.", "a.commit.", "a.", "a.client.name", "a.client", "CAST(a.client.version AS string)", "(a.version ->> '$')",
		"a.ext.k3 ", "a.ext['k3']::BIGINT ", "a.ext.k403", "a.ext['k403']::BIGINT", "a.ext.k22.level", "(a.ext['k22'] ->> 'level')::BIGINT")
)

func (t template) instantiate(sample []facts) (suite.Query, error) {
	q := suite.Query{Name: t.name, Class: suite.Scan, SQL: dialects{
		suite.Basalt: t.sql, suite.ClickHouse: forClickHouse.Replace(t.sql), suite.DuckDB: forDuckDB.Replace(t.sql),
	}}
	maps.Copy(q.SQL, t.peers)
	if t.params == nil {
		return suite.Repeated(q), nil
	}
	q.Class = suite.Selective
	return suite.Draw(q, sample, t.params)
}

// ranked counts the rows of each value of k.
func ranked(from string) string {
	return `SELECT k, COUNT(*) AS n FROM ` + from + ` GROUP BY k ORDER BY n DESC, k LIMIT 10`
}

const (
	createdPosts   = `a.kind = 'post' AND a.commit.op = 'create'`
	clickHouseTags = `activity ARRAY JOIN arrayFlatten(a.commit.record.facets.features.tag) AS k`
	duckTags       = `(SELECT UNNEST(f.features).tag AS k FROM (SELECT UNNEST(record.facets) AS f FROM activity))`
	features       = `activity a, UNNEST(a.commit.record.facets) AS f, UNNEST(f.features) AS x`
)

var templates = []template{
	{name: "kinds", sql: `SELECT a.kind AS k, COUNT(*) AS n FROM activity a GROUP BY k ORDER BY n DESC, k`},
	{name: "actors_by_kind", sql: `SELECT a.kind AS k, COUNT(*) AS n, COUNT(DISTINCT a.actor.id) AS actors FROM activity a
		WHERE a.commit.op = 'create' GROUP BY k ORDER BY k`},
	{name: "hours", sql: `SELECT a.kind AS k, EXTRACT(HOUR FROM TIMESTAMP_MICROS(a.time_us)) AS h, COUNT(*) AS n FROM activity a
		WHERE a.commit.op = 'create' AND a.kind IN ('post', 'repost', 'like') GROUP BY k, h ORDER BY h, k`},
	{name: "first_posters", sql: `SELECT a.actor.id AS k, MIN(a.time_us) AS t FROM activity a WHERE ` + createdPosts + ` GROUP BY k ORDER BY t, k LIMIT 3`},
	{name: "longest_active", sql: `SELECT a.actor.id AS k, MAX(a.time_us) - MIN(a.time_us) AS t FROM activity a
		WHERE ` + createdPosts + ` GROUP BY k ORDER BY t DESC, k LIMIT 3`},
	{name: "most_liked", sql: ranked(`(SELECT a.commit.record.subject.uri AS k FROM activity a WHERE a.kind = 'like' AND a.commit.op = 'create') t`)},
	{name: "deep_path", sql: ranked(`(SELECT a.commit.record.embed.quote.embed.link.site.host AS k FROM activity a) t WHERE k <> ''`)},
	{name: "optional_subtrees", sql: `SELECT a.actor.profile.place.country AS k, COUNT(*) AS n, AVG(a.commit.record.reply.depth) AS depth FROM activity a
		WHERE a.actor.profile.place.country <> '' AND a.commit.record.reply.depth > 0 GROUP BY k ORDER BY k`},
	{name: "text_contains", sql: `SELECT a.kind AS k, COUNT(*) AS n FROM activity a WHERE a.commit.record.text LIKE '%kelo%' GROUP BY k ORDER BY k`},
	{name: "mixed_versions", sql: `SELECT a.client.name AS k, CAST(a.client.version AS string) AS v, COUNT(*) AS n FROM activity a
		WHERE a.client.name <> '' GROUP BY k, v ORDER BY n DESC, k, v LIMIT 20`},
	{
		name: "mixed_scores", sql: `SELECT AVG(TRY_CAST(a.commit.record.score AS float)) AS mean FROM activity a WHERE a.kind = 'review'`,
		peers: dialects{
			suite.ClickHouse: `SELECT AVG(coalesce(a.commit.record.score.:Float64, toFloat64(a.commit.record.score.:Int64))) AS mean FROM activity WHERE a.kind = 'review'`,
			suite.DuckDB:     `SELECT AVG(TRY_CAST(record.score AS DOUBLE)) AS mean FROM activity WHERE kind = 'review'`,
		},
	},
	{name: "rare_keys", sql: `SELECT COUNT(a.ext.k403) AS n, MAX(a.ext.k403) AS most, SUM(a.ext.k22.level) AS levels FROM activity a`},
	{
		name: "languages", sql: ranked(`activity a, UNNEST(a.commit.record.langs) AS k`),
		peers: dialects{
			suite.ClickHouse: ranked(`activity ARRAY JOIN a.commit.record.langs AS k`),
			suite.DuckDB:     ranked(`(SELECT UNNEST(record.langs) AS k FROM activity)`),
		},
	},
	{
		name: "image_sizes", sql: imageSizes(`activity a, UNNEST(a.commit.record.embed.images) AS i`),
		peers: dialects{
			suite.ClickHouse: imageSizes(`activity ARRAY JOIN a.commit.record.embed.images AS i`),
			suite.DuckDB:     imageSizes(`(SELECT UNNEST(record.embed.images) AS i FROM activity)`),
		},
	},
	{
		name: "top_tags", sql: ranked(`(SELECT x.tag AS k FROM ` + features + `) t WHERE k <> ''`),
		peers: dialects{suite.ClickHouse: ranked(clickHouseTags + ` WHERE k <> ''`), suite.DuckDB: ranked(duckTags + ` WHERE k <> ''`)},
	},

	{
		name: "by_revision", sql: `SELECT a.time_us AS t, a.kind AS k, a.actor.id AS who, a.commit.op AS what FROM activity a WHERE a.commit.rev = :rev`,
		params: func(d facts) suite.Params { return some("rev", d.rev) },
	},
	{
		name: "by_actor", sql: `SELECT a.kind AS k, COUNT(*) AS n, MAX(a.time_us) AS t FROM activity a WHERE a.actor.id = :actor GROUP BY k ORDER BY k`,
		params: func(d facts) suite.Params { return some("actor", d.actor) },
	},
	{
		name: "by_subject", sql: `SELECT COUNT(*) AS n, MIN(a.time_us) AS t FROM activity a WHERE a.commit.record.subject.uri = :uri`,
		params: func(d facts) suite.Params { return some("uri", d.target) },
	},
	{
		name: "by_tag", sql: `SELECT COUNT(*) AS n FROM ` + features + ` WHERE x.tag = :tag`,
		peers: dialects{
			suite.ClickHouse: `SELECT COUNT(*) AS n FROM ` + clickHouseTags + ` WHERE a.kind = 'post' AND k = :tag`,
			suite.DuckDB:     `SELECT COUNT(*) AS n FROM ` + duckTags + ` WHERE k = :tag`,
		},
		params: func(d facts) suite.Params { return some("tag", d.tag) },
	},
	{
		name: "by_rare_key", sql: `SELECT COUNT(*) AS n, MAX(a.time_us) AS t FROM activity a WHERE a.ext.k3 = :value`,
		params: func(d facts) suite.Params {
			if d.key != "k3" {
				return nil
			}
			return suite.Params{"value": d.value}
		},
	},
	{
		name: "one_minute", sql: `SELECT a.kind AS k, COUNT(*) AS n FROM activity a WHERE a.time_us BETWEEN :since AND :until GROUP BY k ORDER BY k`,
		params: func(d facts) suite.Params { return suite.Params{"since": d.time, "until": d.time + 60_000_000} },
	},
}

func imageSizes(from string) string {
	return `SELECT i.blob.mime AS k, COUNT(*) AS n, AVG(i.blob.size) AS mean FROM ` + from + ` WHERE i.width > 1000 GROUP BY k ORDER BY k`
}

func some(name, value string) suite.Params {
	if value == "" {
		return nil
	}
	return suite.Params{name: value}
}
