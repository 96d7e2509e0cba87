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
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/engine"
	"github.com/basalt-db/basalt/bench/internal/measure"
	"github.com/basalt-db/basalt/bench/internal/report"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

const (
	wantedRecall = 0.95
	// vectorsBudget cuts short a slow round of timed queries.
	vectorsBudget = 3 * time.Second
)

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
			flags.IntVar(&v.checked, "checked", 100, "queries whose recall is measured")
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

var loadVectors = []string{
	`CREATE TEMP TABLE raw (doc json)`,
	`COPY raw FROM STDIN`,
	`INSERT INTO items SELECT r.* FROM raw, json_to_record(doc) AS r(id int, n int, v vector)`,
	`DROP TABLE raw`,
	`CREATE INDEX ON items (n)`,
	`VACUUM ANALYZE items`,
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
		suite.Postgres: {Load: slices.Concat(create, loadVectors)},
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
					if name != suite.Basalt { // Putting the rows into HNSW one by one takes longer than all the rest.
						break
					}
					changes := &suite.Suite{Tables: []suite.Table{v.changes}}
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
	statements := []string{
		// The build is many times slower unless the graph fits, and takes workers by the size of the table unless told.
		`SET maintenance_work_mem = '6GB'`, fmt.Sprint(`SET max_parallel_maintenance_workers = `, runtime.NumCPU()),
		fmt.Sprintf(`ALTER TABLE items SET (parallel_workers = %d)`, runtime.NumCPU()-1),
		`CREATE INDEX ON items USING hnsw (v vector_l2_ops)`, `SET hnsw.iterative_scan = relaxed_order`,
	}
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

// trial is the queries of one row of the report. After an error it does nothing.
type trial struct {
	*vectors
	engine.Engine
	label, where string
	err          error
}

func (t *trial) query(ctx context.Context, sql string, params suite.Params) (rows []answer.Row, elapsed time.Duration) {
	if t.err == nil {
		rows, elapsed, t.err = t.Query(ctx, sql, params)
	}
	return rows, elapsed
}

func (t *trial) nearest(ctx context.Context, key string, probe suite.Params) ([]answer.Row, time.Duration) {
	return t.query(ctx, "SELECT id FROM items "+t.where+" ORDER BY "+key+" LIMIT 10", probe)
}

func (t *trial) recall(ctx context.Context, key string) float64 {
	found, wanted := 0, 0
	for i, exact := range t.exact[t.label] {
		rows, _ := t.nearest(ctx, key, t.probes[i])
		for _, want := range exact {
			if wanted++; slices.ContainsFunc(rows, func(row answer.Row) bool { return row[0] == want[0] }) {
				found++
			}
		}
	}
	return float64(found) / float64(wanted)
}

// rate returns the queries a second of the second of two rounds.
func (t *trial) rate(ctx context.Context, key string) (rate float64) {
	for range 2 {
		asked, total := 0, time.Duration(0)
		for ; asked < t.timed && total < vectorsBudget; asked++ {
			_, elapsed := t.nearest(ctx, key, t.probes[asked])
			total += elapsed
		}
		rate = float64(asked) / total.Seconds()
	}
	return rate
}

// measure returns a row of the report. pgvector gets the least ef_search, in steps, that reaches the wanted recall. Under a
// filter it gets an exact search instead, if that is faster.
func (v *vectors) measure(ctx context.Context, e engine.Engine, label, where string) ([]float64, error) {
	const exactKey, approximateKey, unindexedKey = "v <-> :q", "APPROX_EUCLIDEAN_DIST(v, :q)", "(v <-> :q) + 0"
	t := &trial{vectors: v, Engine: e, label: label, where: where}
	if _, ok := e.(*engine.Basalt); ok {
		for _, probe := range v.probes[:v.checked] {
			rows, _ := t.nearest(ctx, exactKey, probe)
			v.exact[label] = append(v.exact[label], rows)
		}
		figures := []float64{t.rate(ctx, approximateKey), 100 * t.recall(ctx, approximateKey)}
		return figures, t.err
	}
	var figures []float64
	if where != "" {
		figures = []float64{t.rate(ctx, unindexedKey), 100}
	}
	for ef := 10; ef <= 1000 && t.err == nil; ef += max(2, ef/4) {
		t.query(ctx, fmt.Sprint("SET hnsw.ef_search = ", ef), nil)
		start := time.Now()
		recall := t.recall(ctx, exactKey)
		if recall >= wantedRecall || figures == nil && ef+ef/4 > 1000 {
			if rate := t.rate(ctx, exactKey); figures == nil || rate > figures[0] {
				figures = []float64{rate, 100 * recall, float64(ef)}
			}
			break
		}
		if figures != nil && float64(v.checked)/time.Since(start).Seconds() < figures[0]/2 { // It can only get slower.
			break
		}
	}
	return figures, t.err
}
