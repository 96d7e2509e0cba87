// Package nested is the suite on deep, irregular JSON: a week of a social network's activity.
package nested

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	file       = "activity.json.zst"
	sampleDocs = 40_000 // That the parameters are drawn from.
)

// New returns the suite, first generating its file under dir unless it is there.
func New(_ context.Context, dir string, docs int, seed uint64) (*suite.Suite, error) {
	if docs < sampleDocs {
		return nil, fmt.Errorf("the nested suite takes at least %d documents", sampleDocs)
	}
	s := &suite.Suite{Key: fmt.Sprintf("nested-seed%d-%d", seed, docs), Setup: setup}
	folder := filepath.Join(dir, s.Key, "files")
	s.Tables = []suite.Table{{Name: "activity", File: filepath.Join(folder, file), Docs: docs}}

	sample, w := make([]facts, sampleDocs), newWriter(docs, seed)
	for i := range sample {
		w.document(i * 1_000_003 % docs)
		sample[i] = w.facts
	}
	for _, t := range templates {
		q, err := t.instantiate(sample)
		if err != nil {
			return nil, err
		}
		s.Queries = append(s.Queries, q)
	}
	return s, engine.Once(folder, func(partial string) error { return writeFile(filepath.Join(partial, file), docs, seed) })
}

const duckMedia = `images STRUCT(blob STRUCT(mime VARCHAR, size INTEGER), width SMALLINT)[], link STRUCT(site STRUCT(host VARCHAR), title VARCHAR)`

// setup gives each peer a type for the paths that have one, and its type for mixed values elsewhere.
// For DuckDB that is JSON: as a VARIANT, the rare keys take minutes to load and ten times the space.
var setup = map[suite.Engine]suite.Setup{
	suite.ClickHouse: {
		Load: []string{
			`CREATE TABLE activity (a JSON(max_dynamic_paths = 64,
				time_us Int64, kind LowCardinality(String), actor.id String, actor.profile.followers Int32,
				actor.profile.place.country LowCardinality(String), commit.op LowCardinality(String), commit.rev String,
				commit.record.text String, commit.record.subject.uri String, commit.record.langs Array(LowCardinality(String)),
				commit.record.reply.root.uri String, commit.record.reply.depth Int16, client.name LowCardinality(String),
				commit.record.facets Array(Tuple(range Tuple(from Int16, to Int16), features Array(Tuple(type LowCardinality(String), tag String, id String)))),
				commit.record.embed.images Array(Tuple(blob Tuple(mime LowCardinality(String), size Int32), width Int16)),
				commit.record.embed.quote.embed.link.site.host String),
				INDEX by_rev a.commit.rev TYPE bloom_filter(0.001) GRANULARITY 1,
				INDEX by_subject a.commit.record.subject.uri TYPE bloom_filter(0.001) GRANULARITY 1
			) ENGINE = MergeTree ORDER BY (a.kind, a.commit.op, a.actor.id, a.time_us) SETTINGS ` + engine.ClickHouseDurable,
			`INSERT INTO activity FROM INFILE :file FORMAT JSONAsObject`,
		},
		Tidy: []string{`OPTIMIZE TABLE activity FINAL`},
	},
	suite.DuckDB: {
		Load: []string{
			`CREATE TABLE activity AS SELECT time_us, kind, actor.*, commit.op, commit.rev,
				commit.record.subject ->> 'uri' AS uri,
				struct_update(commit.record, subject := if(uri IS NULL, commit.record.subject, NULL)) AS record, client.name AS client, client.version, ext
			FROM read_json(:file, format = 'newline_delimited', columns = {time_us: 'BIGINT', kind: 'VARCHAR',
				actor: 'STRUCT(id VARCHAR, profile STRUCT(followers INTEGER, place STRUCT(country VARCHAR)))',
				commit: 'STRUCT(op VARCHAR, rev VARCHAR, record STRUCT(subject JSON, text VARCHAR, score JSON, pinned BOOLEAN, langs VARCHAR[],
					members STRUCT(id VARCHAR)[], reply STRUCT(root STRUCT(uri VARCHAR), depth SMALLINT),
					facets STRUCT(range STRUCT("from" SMALLINT, "to" SMALLINT), features STRUCT(type VARCHAR, tag VARCHAR, id VARCHAR)[])[],
					embed STRUCT(` + duckMedia + `, quote STRUCT(uri VARCHAR, embed STRUCT(` + duckMedia + `)))))',
				client: 'STRUCT(name VARCHAR, version JSON)', ext: 'MAP(VARCHAR, JSON)'}) ORDER BY kind, time_us`,
			`CREATE INDEX by_actor ON activity (id)`,
			`CREATE INDEX by_rev ON activity (rev)`,
			`CREATE INDEX by_subject ON activity (uri)`,
			`CHECKPOINT`,
		},
	},
}
