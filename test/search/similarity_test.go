package search

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

// rowsOf runs a query, and returns its rows spelled out and the indexes that it used.
func rowsOf(t *testing.T, d *harness.DB, sql string, params map[string]value.Value) (rows, indexes []string) {
	t.Helper()
	result, err := d.Query(sql, params)
	if err != nil {
		t.Fatalf("%s: %s", sql, harness.Explain(err))
	}
	for _, row := range result.Rows {
		rows = append(rows, harness.ShowRow(row))
	}
	return rows, result.Stats.Indexes
}

// cloud draws vectors around some centres. It spreads along only a few directions, if flat is set.
type cloud struct {
	dimension, clusters, flat int
	noise, offset             float64
}

func (c cloud) drawer(r *rand.Rand) func() value.Value {
	basis := make([]float64, (c.clusters+c.flat)*c.dimension)
	for i := range basis {
		basis[i] = r.NormFloat64()
	}
	return func() value.Value {
		x := slices.Clone(basis[r.IntN(c.clusters)*c.dimension:][:c.dimension])
		for direction := range slices.Chunk(basis[c.clusters*c.dimension:], c.dimension) {
			weight := r.NormFloat64()
			for i := range x {
				x[i] += weight * direction[i]
			}
		}
		elems := make([]value.Value, len(x))
		for i := range x {
			elems[i] = value.NewFloat(math.Round(256*(x[i]+c.offset+c.noise*r.NormFloat64())) / 256)
		}
		return value.NewArray(elems)
	}
}

func TestSimilarityRecall(t *testing.T) {
	const documents, queries, k = 4000, 12, 10
	metrics := map[string]string{"l2": "EUCLIDEAN_DIST(v, :q)", "cosine": "COSINE_SIM(v, :q) DESC", "inner_product": "DOT_PRODUCT(:q, v) DESC"}
	for name, c := range map[string]cloud{
		"clustered": {dimension: 70, clusters: 40, noise: 0.5},
		"flat":      {dimension: 40, clusters: 1, flat: 8, noise: 0.05},
		"formless":  {dimension: 32, clusters: 1, noise: 1},
		"far off":   {dimension: 3, clusters: 5, noise: 1, offset: 100},
	} {
		t.Run(name, func(t *testing.T) {
			r, d := rand.New(rand.NewPCG(7, uint64(c.dimension))), harness.Open(t)
			draw := c.drawer(r)
			write := func(ids []int) {
				docs := make([]string, len(ids))
				for i, id := range ids {
					if docs[i] = fmt.Sprintf(`{"_id": "%d", "n": %d, "v": %s}`, id, r.IntN(1000), value.AppendJSON(nil, draw())); id%97 == 0 {
						docs[i] = fmt.Sprintf(`{"_id": "%d", "n": %d}`, id, r.IntN(1000))
					}
				}
				d.Write("docs", docs)
			}
			check := func(stage string) {
				for metric, key := range metrics {
					for _, keeps := range []int{1000, 500, 120, 10} {
						found, wanted := 0, 0
						for range queries {
							params := map[string]value.Value{"q": draw()}
							sql := fmt.Sprintf("SELECT _id FROM docs WHERE n < %d ORDER BY %%s, _id LIMIT %d", keeps, k)
							want, _ := rowsOf(t, d, fmt.Sprintf(sql, key), params)
							got, used := rowsOf(t, d, fmt.Sprintf(sql, "APPROX_"+key), params)
							if len(got) != len(want) || keeps >= 500 && !slices.Contains(used, metric) {
								t.Fatalf("%s, %s: %d rows of %d, by %v", stage, metric, len(got), len(want), used)
							}
							wanted += len(want)
							found += len(slices.DeleteFunc(got, func(row string) bool { return !slices.Contains(want, row) }))
						}
						if recall := float64(found) / float64(wanted); recall < 0.95 || keeps <= 10 && recall < 1 {
							t.Errorf("%s, %s, keeping %d in 1000: recall is %.3f", stage, metric, keeps, recall)
						}
					}
				}
			}
			write(r.Perm(documents))
			d.Seal("docs")
			for metric := range metrics {
				rowsOf(t, d, fmt.Sprintf("CREATE SIMILARITY INDEX %s ON docs (v) WITH (dimension = %d, metric = '%[1]s')", metric, c.dimension), nil)
			}
			check("sealed")
			changed := r.Perm(documents)[:documents/3]
			write(changed[100:])
			d.Seal("docs")
			write(changed[:50])
			d.Delete("docs", strings.Fields(strings.Trim(fmt.Sprint(changed[50:100]), "[]")))
			if c.flat > 0 {
				d.Merge("docs")
			}
			d.Reopen()
			check("changed")
		})
	}
}

// Queries that are unlike any stored vector have their neighbours in lists that the build's trials never needed.
func TestSimilarityOfUnlikeQueries(t *testing.T) {
	const documents, queries, k, dimension = 3000, 200, 10, 96
	r, d := rand.New(rand.NewPCG(8, 9)), harness.Open(t)
	draw, docs := cloud{dimension: dimension, clusters: 100, noise: 0.7}.drawer(r), make([]string, documents)
	for id := range docs {
		docs[id] = fmt.Sprintf(`{"_id": "%d", "v": %s}`, id, value.AppendJSON(nil, draw()))
	}
	d.Write("docs", docs)
	d.Seal("docs")
	for _, c := range [][2]string{{"cosine", "COSINE_SIM(v, :q) DESC"}, {"l2", "EUCLIDEAN_DIST(v, :q)"}} {
		metric, key := c[0], c[1]
		rowsOf(t, d, fmt.Sprintf("CREATE SIMILARITY INDEX %s ON docs (v) WITH (dimension = %d, metric = '%[1]s')", metric, dimension), nil)
		for _, averaged := range []int{2, 5, 50} {
			found := 0
			for range queries {
				mean := slices.Repeat([]value.Value{value.NewFloat(0)}, dimension)
				for range averaged {
					for i, x := range draw().Elems() {
						mean[i] = value.NewFloat(mean[i].Float() + x.Float()/float64(averaged))
					}
				}
				params, sql := map[string]value.Value{"q": value.NewArray(mean)}, fmt.Sprintf("SELECT _id FROM docs ORDER BY %%s LIMIT %d", k)
				want, _ := rowsOf(t, d, fmt.Sprintf(sql, key), params)
				got, used := rowsOf(t, d, fmt.Sprintf(sql, "APPROX_"+key), params)
				if !slices.Contains(used, metric) {
					t.Fatalf("%s is not used", metric)
				}
				found += len(slices.DeleteFunc(got, func(row string) bool { return !slices.Contains(want, row) }))
			}
			if recall := float64(found) / (queries * k); recall < 0.95 {
				t.Errorf("%s, means of %d: recall is %.3f", metric, averaged, recall)
			}
		}
	}
}

// An index must not hide the rows that make a query fail, nor those that it cannot hold.
func TestSimilarityOddRows(t *testing.T) {
	d := harness.Open(t)
	docs := []string{`{"_id": "huge", "v": [1e200, 0]}`, `{"_id": "text", "v": "[1e6, 0]"}`, `{"_id": "long", "v": [1, 2, 3]}`}
	for i := range 1000 {
		docs = append(docs, fmt.Sprintf(`{"_id": "%03d", "v": [%d, 1]}`, i, i%2))
	}
	d.Write("docs", docs)
	d.Seal("docs")
	rowsOf(t, d, "CREATE SIMILARITY INDEX i ON FIELD docs:v DIMENSION 2 AS 'faiss::IVF8,Flat'", nil)
	const sql = "SELECT _id FROM docs ORDER BY APPROX_DOT_PRODUCT(v, [1, 0]) DESC, _id DESC LIMIT 4"
	if _, err := d.Query(sql, nil); err == nil || !strings.Contains(err.Error(), "different lengths") {
		t.Errorf("got %v, want an error about lengths", err)
	}
	d.Delete("docs", []string{"long"})
	d.Write("docs", []string{`{"_id": "fresh", "v": [2, 0]}`})
	got, used := rowsOf(t, d, sql, nil)
	if want := `{"_id": "huge"} {"_id": "text"} {"_id": "fresh"} {"_id": "999"}`; strings.Join(got, " ") != want || !slices.Contains(used, "i") {
		t.Errorf("got %v by %v, want %s", got, used, want)
	}
}
