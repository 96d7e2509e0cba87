package events

import (
	"maps"
	"strings"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// template is a query before its parameters are drawn.
type template struct {
	name   string
	class  suite.Class
	needle bool
	sql    string                      // Basalt's text, from which the peers' is derived.
	peers  dialects                    // Texts for the peers that do better with another form.
	params func(document) suite.Params // Nil if the document does not suit the query.

	alone      bool // Only Basalt runs it.
	baseline   string
	equivalent bool
}

type dialects = map[suite.Engine]string

// flatten turns Basalt's text into one for the peers' typed, flat columns.
var flatten = strings.NewReplacer(
	"CAST(e.ts AS timestamp)", "e.ts",
	"CAST(:since AS timestamp)", ":since",
	"CAST(:until AS timestamp)", ":until",
	"e.geo.", "e.",
	"e.device.", "e.",
)

func (t template) instantiate(documents []document) (suite.Query, error) {
	flat := flatten.Replace(t.sql)
	sql := dialects{suite.Basalt: t.sql, suite.ClickHouse: flat, suite.DuckDB: flat}
	if t.class == suite.Selective {
		sql[suite.Postgres] = flat
	}
	if search, ok := searches[t.name]; ok {
		sql[suite.OpenSearch] = search
	}
	maps.Copy(sql, t.peers)
	if t.alone {
		sql = dialects{suite.Basalt: t.sql}
	}

	q := suite.Query{Name: t.name, Class: t.class, Needle: t.needle, SQL: sql, Baseline: t.baseline, Equivalent: t.equivalent}
	return suite.Draw(q, documents, t.params)
}
