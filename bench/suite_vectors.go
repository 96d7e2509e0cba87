package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const wantedRecall = 0.95

// vectors is the suite of nearest neighbours.
type vectors struct {
	dimension, clusters, checked, timed int

	centres []float64
	changes suite.Table               // New vectors for a third of the documents.
	probes  []suite.Params            // The first few are checked.
	exact   map[string][][]answer.Row // By row of the report, and by probe.
}

func init() {
	v := &vectors{exact: map[string][][]answer.Row{}}
	commands["vectors"] = command{
		summary: "The ten nearest vectors, with filters and after changes, against pgvector's HNSW",
		engines: "basalt,postgres", docs: 500_000, build: v.build, run: v.run,
		flags: func(flags *flag.FlagSet) {
			flags.IntVar(&v.dimension, "dimension", 384, "elements of a vector")
			flags.IntVar(&v.clusters, "clusters", 1000, "centres that the vectors lie around")
			flags.IntVar(&v.checked, "checked", 50, "queries whose recall is measured")
			flags.IntVar(&v.timed, "timed", 500, "queries that are timed")
		},
	}
}

// vectorText is an array in JSON, which is also how pgvector spells one.
type vectorText string

func (t vectorText) MarshalJSON() ([]byte, error) { return []byte(t), nil }

// draw appends a centre plus as much noise. Its elements are multiples of 1/128, which both engines store exactly.
func (v *vectors) draw(dst []byte, r *rand.Rand) []byte {
	separator := byte('[')
	for _, x := range v.centres[r.IntN(v.clusters)*v.dimension:][:v.dimension] {
		whole := int(128 * (x + r.NormFloat64()))
		if dst, separator = append(dst, separator), ','; whole < 0 {
			dst, whole = append(dst, '-'), -whole
		}
		dst = strconv.AppendInt(dst, int64(whole/128), 10)
		point := len(dst)
		dst = strconv.AppendInt(dst, int64(1e7+whole%128*1e7/128), 10)
		dst[point] = '.'
	}
	return append(dst, ']')
}

// generated returns a table of one document a line, which it writes unless an earlier run did.
func generated(o options, key, name string, docs int, appendDoc func(dst []byte, i int) []byte) (suite.Table, error) {
	table := suite.Table{Name: name, File: filepath.Join(o.Dir, key, fmt.Sprint(name, docs, ".ndjson")), Docs: docs}
	if _, err := os.Stat(table.File); err == nil {
		return table, nil
	}
	log.Printf("generating %s", table.File)
	if err := os.MkdirAll(filepath.Dir(table.File), 0o755); err != nil {
		return table, err
	}
	file, err := os.Create(table.File + ".partial")
	if err != nil {
		return table, err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for i := range docs {
		_, _ = out.Write(append(appendDoc(out.AvailableBuffer(), i), '\n')) // Flush reports any error.
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		return table, err
	}
	return table, os.Rename(file.Name(), table.File)
}

var upsertVectors = []string{
	`CREATE TEMP TABLE raw (doc json)`,
	`COPY raw FROM STDIN`,
	`INSERT INTO items SELECT r.* FROM raw, json_to_record(doc) AS r(id int, n int, v vector) ON CONFLICT (id) DO UPDATE SET n = excluded.n, v = excluded.v`,
	`DROP TABLE raw`,
	`ANALYZE items`,
}

func (v *vectors) build(_ context.Context, o options) (*suite.Suite, error) {
	if min(v.dimension, v.clusters, v.checked, v.timed) < 1 || o.engines[0] != suite.Basalt {
		return nil, errors.New("the sizes must be positive, and Basalt must run first, since its exact answers are the yardstick")
	}
	r := rand.New(rand.NewPCG(o.seed, 0))
	for range v.clusters * v.dimension {
		v.centres = append(v.centres, r.NormFloat64())
	}
	for range max(v.checked, v.timed) {
		v.probes = append(v.probes, suite.Params{"q": vectorText(v.draw(nil, r))})
	}
	key := fmt.Sprintf("vectors-seed%d-%d-%dx%d", o.seed, o.docs, v.clusters, v.dimension)
	table := func(every int) (suite.Table, error) {
		r := rand.New(rand.NewPCG(o.seed, uint64(every)))
		return generated(o, key, "items", o.docs/every, func(dst []byte, i int) []byte {
			return append(v.draw(fmt.Appendf(dst, `{"_id":"%d","id":%[1]d,"n":%d,"v":`, i*every, r.IntN(10000)), r), '}')
		})
	}
	items, err := table(1)
	if err == nil {
		v.changes, err = table(3)
	}
	create := []string{`CREATE EXTENSION vector`, fmt.Sprintf(`CREATE TABLE items (id int PRIMARY KEY, n int, v vector(%d))`, v.dimension),
		`ALTER TABLE items ALTER v SET STORAGE PLAIN`}
	return &suite.Suite{Key: key, Tables: []suite.Table{items}, Setup: map[suite.Engine]suite.Setup{
		suite.Postgres: {Load: slices.Concat(create, upsertVectors, []string{`CREATE INDEX ON items (n)`})},
	}}, err
}

func (v *vectors) run(ctx context.Context, o options, s *suite.Suite) error {
	o.Reuse = false // A run changes the data.
	table, notes := report.NewFigures("", "Queries a second", "Recall@10 (%)", "ef_search"), ""
	var results []measure.Result
	for _, name := range o.engines {
		err := measure.With(ctx, s, name, o.Options, func(e engine.Engine, loaded measure.Result) error {
			built, err := v.index(ctx, e)
			if err != nil {
				return err
			}
			results = append(results, loaded)
			notes += fmt.Sprintf("- %s: loaded in %.1f s, indexed in %.1f s\n", report.Title(name), loaded.Load.Time.Seconds(), built.Seconds())
			for _, step := range [][2]string{
				{"no filter", ""}, {"keeping 50%", "WHERE n < 5000"}, {"keeping 1%", "WHERE n < 100"}, {"keeping 0.01%", "WHERE n < 1"}, {"a third changed", ""},
			} {
				if step[0] == "a third changed" {
					changes := &suite.Suite{Tables: []suite.Table{v.changes}, Setup: map[suite.Engine]suite.Setup{name: {Load: upsertVectors}}}
					if _, err := e.Load(ctx, changes); err != nil {
						return err
					}
				}
				figures, err := v.measure(ctx, e, step[0], step[1])
				if err != nil {
					return err
				}
				log.Printf("%s, %s: %.1f", name, step[0], figures)
				table.Add(report.Title(name)+", "+step[0], figures...)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("%s%s\n%s", report.Heading(s, results...), notes, table)
	return nil
}

func (v *vectors) index(ctx context.Context, e engine.Engine) (time.Duration, error) {
	start := time.Now()
	statements := []string{`CREATE INDEX ON items USING hnsw (v vector_l2_ops)`, `SET hnsw.iterative_scan = relaxed_order`}
	basalt, ok := e.(*engine.Basalt)
	if ok {
		statements = []string{fmt.Sprintf(`CREATE SIMILARITY INDEX near ON items (v) WITH (dimension = %d, metric = 'l2')`, v.dimension)}
	}
	for _, sql := range statements {
		if _, _, err := e.Query(ctx, sql, nil); err != nil {
			return 0, err
		}
	}
	for ; ok; time.Sleep(20 * time.Millisecond) {
		building, _, err := basalt.Query(ctx, `SELECT name FROM _system.similarity_index WHERE index_status = 'BUILDING'`, nil)
		if err != nil {
			return 0, err
		}
		ok = len(building) > 0
	}
	log.Printf("indexed in %s", time.Since(start))
	return time.Since(start), nil
}

// measure returns a row of the report. pgvector gets the least ef_search, in steps, that reaches the wanted recall.
func (v *vectors) measure(ctx context.Context, e engine.Engine, label, where string) (figures []float64, err error) {
	ask := func(key string, probes []suite.Params) (answers [][]answer.Row, total time.Duration) {
		for _, params := range probes {
			if err == nil {
				rows, elapsed, failure := e.Query(ctx, "SELECT id FROM items "+where+" ORDER BY "+key+" LIMIT 10", params)
				answers, total, err = append(answers, rows), total+elapsed, failure
			}
		}
		return answers, total
	}
	key := "v <-> :q"
	recall := func() float64 {
		answers, _ := ask(key, v.probes[:v.checked])
		found, wanted := 0, 0
		for i, rows := range answers {
			for _, want := range v.exact[label][i] {
				if wanted++; slices.ContainsFunc(rows, func(row answer.Row) bool { return row[0] == want[0] }) {
					found++
				}
			}
		}
		return float64(found) / float64(wanted)
	}
	if _, ok := e.(*engine.Basalt); ok {
		var total time.Duration
		v.exact[label], total = ask(key, v.probes[:v.checked])
		log.Printf("exact search, %s: %s a query", label, total/time.Duration(v.checked))
		key = "APPROX_EUCLIDEAN_DIST(v, :q)"
	} else {
		for ef := 10; ef <= 1000 && err == nil && (figures == nil || recall() < wantedRecall); ef += max(2, ef/4) {
			figures = []float64{float64(ef)}
			_, _, err = e.Query(ctx, fmt.Sprint("SET hnsw.ef_search = ", ef), nil)
		}
	}
	ask(key, v.probes[:v.timed])
	_, total := ask(key, v.probes[:v.timed])
	figures = append([]float64{float64(v.timed) / total.Seconds(), 100 * recall()}, figures...)
	return figures, err
}
