// Package random checks the engine against the oracle, on seeded random schemas, histories and queries.
//
// BASALT_SEEDS=FIRST-LAST chooses the seeds, and BASALT_QUERIES how many queries follow each step of a history.
package random

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
	"github.com/basalt-db/basalt/test/internal/oracle"
)

const collection = "docs"

// sizes are the documents in a history, by seed: within a block, around its edge, and many blocks.
var sizes = []int{3, 40, 5000, 12, 300, 100, 2049, 40, 12000, 300, 7, 150, 4096, 60, 700, 30000}

func TestAgainstOracle(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed, queries int) { runHistory(t, uint64(seed), sizes[seed%len(sizes)], queries) })
}

func eachSeed(t *testing.T, run func(t *testing.T, seed, queries int)) {
	var first, last int
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("BASALT_SEEDS"), "0-31"), "%d-%d", &first, &last); err != nil {
		t.Fatalf("BASALT_SEEDS must be FIRST-LAST: %v", err)
	}
	queries, err := strconv.Atoi(cmp.Or(os.Getenv("BASALT_QUERIES"), "12"))
	if err != nil {
		t.Fatalf("BASALT_QUERIES: %v", err)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { run(t, seed, queries) })
	}
}

// history applies the same changes to a database and to a plain list of documents.
type history struct {
	dice
	t      *testing.T
	db     *harness.DB
	schema *schema
	id     func(n int) string
	made   int           // Documents so far, replacements included.
	docs   []value.Value // The live ones.
	where  map[string]int
	steps  []string
}

func runHistory(t *testing.T, seed uint64, rows, queries int) {
	d := newDice(seed)
	h := &history{dice: d, t: t, db: harness.Open(t), schema: newSchema(d, rows), where: map[string]int{}}
	h.id = pick(d, strconv.Itoa,
		func(n int) string { return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(n)*2654435761, n) },
		func(n int) string { return fmt.Sprintf("2024-01-01T00:00:00.%06dZ", n) },
		func(n int) string { return fmt.Sprintf("id-%06d", n) })
	step := func(name string, do func(string)) {
		h.steps = append(h.steps, name)
		do(collection)
	}
	reopen := func(string) { h.db.Reopen() }
	for round, share := range []int{2, 4, 4} {
		h.write(max(rows/share, 1), pick(d, 0, 0, 5)*round)
		if !h.oneIn(4) {
			step("seal", h.db.Seal)
		}
		if h.oneIn(3) {
			h.write(1+h.skewed(rows/4), 70)
		}
		if h.oneIn(3) {
			h.delete()
		}
		if h.oneIn(4) {
			step("merge", h.db.Merge)
		}
		if h.oneIn(4) {
			step("reopen", reopen)
		}
		h.ask(queries)
	}
	step("seal", h.db.Seal)
	step("merge", h.db.Merge)
	h.ask(2 * queries)
	h.delete()
	h.write(1+h.skewed(rows/8), 50)
	step("reopen", reopen)
	h.ask(queries)
	h.describe()
	h.readBack()
}

// write stores n documents, of which some percentage replace earlier ones.
func (h *history) write(n, replacing int) {
	h.steps = append(h.steps, fmt.Sprint("write ", n))
	texts := make([]string, n)
	for i := range texts {
		id := h.id(h.made)
		if h.IntN(100) < replacing {
			id = h.id(h.IntN(h.made + 1))
		}
		doc := h.schema.document(id, h.made)
		h.made++
		if at, ok := h.where[id]; ok {
			h.docs[at] = doc
		} else {
			h.where[id], h.docs = len(h.docs), append(h.docs, doc)
		}
		texts[i] = harness.JSON(doc)
	}
	if h.oneIn(4) {
		h.db.Load(collection, texts)
		return
	}
	for batch := range slices.Chunk(texts, n/pick(h.dice, 1, 2, 7)+1) {
		if refused := h.db.Write(collection, batch); refused != nil {
			h.t.Fatal(refused[0])
		}
	}
}

// delete removes scattered documents or a run of them.
func (h *history) delete() {
	ids, first, scattered := make([]string, 1+h.skewed(h.made/2)), h.IntN(h.made), h.oneIn(2)
	h.steps = append(h.steps, fmt.Sprint("delete ", len(ids)))
	for i := range ids {
		if ids[i] = h.id(first + i); scattered {
			ids[i] = h.id(h.IntN(h.made))
		}
		if at, ok := h.where[ids[i]]; ok {
			last := h.docs[len(h.docs)-1]
			h.docs[at], h.where[last.Field("_id").Text()] = last, at
			h.docs = h.docs[:len(h.docs)-1]
			delete(h.where, ids[i])
		}
	}
	h.db.Delete(collection, ids)
}

// ask checks random queries. Every third has the form of the one before it.
func (h *history) ask(queries int) {
	var form uint64
	for i := range queries {
		if i%3 != 2 {
			form = h.Uint64()
		}
		a := asker{dice: newDice(form), constants: h.dice, leaves: h.schema.leaves, docs: h.docs, params: map[string]value.Value{}}
		q := a.query()
		answer := q.Run(h.docs)
		for j, hint := range harness.Hints {
			level := kernel.Levels()[(i+j)%len(kernel.Levels())]
			restore := kernel.Use(level)
			result, err := h.db.Query(q.SQL()+hint, a.params)
			restore()
			if err == nil {
				err = answer.Check(result.Rows)
			}
			if err != nil {
				h.t.Fatalf("%s\n%s%s\nparameters %v, kernels %v, after %q", harness.Explain(err), q.SQL(), hint, a.params, level, h.steps)
			}
		}
	}
}

// describe checks DESCRIBE, which may leave out paths only if it says so.
func (h *history) describe() {
	result, err := h.db.Query("DESCRIBE "+collection, nil)
	if err != nil {
		h.t.Fatal(harness.Explain(err))
	}
	want := map[string]bool{}
	for _, row := range oracle.Describe(h.docs) {
		want[row.String()] = true
	}
	for _, row := range result.Rows {
		got := value.NewObject(row).String()
		if !want[got] {
			h.t.Fatalf("DESCRIBE has the wrong row %s", got)
		}
		delete(want, got)
	}
	if len(want) > 0 && len(result.Stats.Warnings) == 0 {
		h.t.Fatalf("DESCRIBE lacks %d rows", len(want))
	}
}

// readBack checks that every document comes back as it went in.
func (h *history) readBack() {
	result, err := h.db.Query("SELECT * FROM "+collection, nil)
	if err != nil {
		h.t.Fatal(harness.Explain(err))
	}
	for _, row := range result.Rows {
		got := value.NewObject(row)
		id := got.Field("_id").Text()
		at, ok := h.where[id]
		if !ok {
			h.t.Fatalf("document %q is dead, or came twice", id)
		}
		if value.CompareStrict(got, h.docs[at]) != 0 {
			h.t.Fatalf("got  %s\nwant %s", harness.Show(got), harness.Show(h.docs[at]))
		}
		delete(h.where, id)
	}
	if len(h.where) > 0 {
		h.t.Fatalf("%d documents are missing", len(h.where))
	}
}
