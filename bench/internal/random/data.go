package random

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// All the tables have the same columns. The last spans several of the executor's batches.
var tables = []suite.Table{{Name: "t1", Docs: 4}, {Name: "t2", Docs: 15}, {Name: "t3", Docs: 40}, {Name: "t4", Docs: 9000}}

var words = []string{"", "a", "ab", "abc", "B", "b a", " pad ", "a%c", "née", "zebra"}

// New writes the tables under dir, and returns them as a suite without queries.
func New(dir string, seed uint64) (*suite.Suite, error) {
	s := &suite.Suite{Key: fmt.Sprintf("random-seed%d", seed)}
	if err := os.MkdirAll(filepath.Join(dir, s.Key), 0o755); err != nil {
		return nil, err
	}
	r := rand.New(rand.NewPCG(seed, 0))
	setup := suite.Setup{Warm: []string{`SET integer_division = true`}}
	for _, t := range tables {
		t.File = filepath.Join(dir, s.Key, t.Name+".json")
		var lines []byte
		for id := range t.Docs {
			line, err := json.Marshal(document(r, id))
			if err != nil {
				return nil, err
			}
			lines = append(append(lines, line...), '\n')
		}
		if err := os.WriteFile(t.File, lines, 0o644); err != nil {
			return nil, err
		}
		s.Tables = append(s.Tables, t)
		setup.Load = append(setup.Load, fmt.Sprintf(`CREATE TABLE %s AS FROM read_json(:folder || '/%[1]s.json',
			columns = {id: 'BIGINT', a: 'BIGINT', b: 'BIGINT', f: 'DOUBLE', s: 'VARCHAR', p: 'BOOLEAN', d: 'DATE'})`, t.Name))
	}
	s.Setup = map[suite.Engine]suite.Setup{suite.DuckDB: setup}
	return s, nil
}

// document makes a row. Each field but id is null one time in eight, and as often absent.
func document(r *rand.Rand, id int) map[string]any {
	d := map[string]any{
		"id": id, "a": r.IntN(5), "b": r.IntN(30) - 10, "s": pick(r, words...), "p": r.IntN(2) == 0,
		"f": json.Number(fmt.Sprintf("%.2f", float64(r.IntN(40)-10)/4)),
		"d": time.Date(2023, time.December, 25+r.IntN(20)*6, 0, 0, 0, 0, time.UTC).Format(time.DateOnly),
	}
	for _, name := range []string{"a", "b", "f", "s", "p", "d"} {
		switch r.IntN(8) {
		case 0:
			d[name] = nil
		case 1:
			delete(d, name)
		}
	}
	return d
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
