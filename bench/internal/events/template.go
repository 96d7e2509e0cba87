package events

import (
	"fmt"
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

// runs is how many parameter sets a query of each class gets.
var runs = map[suite.Class]struct{ warmup, timed int }{
	suite.Selective: {warmup: 50, timed: 101},
	suite.Scan:      {warmup: 2, timed: 9},
}

func (t template) instantiate(documents []document) (suite.Query, error) {
	flat := flatten.Replace(t.sql)
	sql := dialects{suite.Basalt: t.sql, suite.ClickHouse: flat, suite.DuckDB: flat}
	if t.class == suite.Selective {
		sql[suite.Postgres] = flat
	}
	maps.Copy(sql, t.peers)
	if t.alone {
		sql = dialects{suite.Basalt: t.sql}
	}

	count := runs[t.class]
	var sets []suite.Params
	seen := map[string]bool{}
	for _, d := range documents {
		params := t.params(d)
		key := fmt.Sprint(params)
		if params == nil || seen[key] {
			continue
		}
		seen[key] = true
		if sets = append(sets, params); len(sets) == count.warmup+count.timed {
			return suite.Query{
				Name: t.name, Class: t.class, Needle: t.needle, SQL: sql, Baseline: t.baseline, Equivalent: t.equivalent,
				Timed: sets[:count.timed], Warmup: sets[count.timed:],
			}, nil
		}
	}
	return suite.Query{}, fmt.Errorf("query %s: the data has only %d distinct parameter sets", t.name, len(sets))
}
