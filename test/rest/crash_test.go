package rest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	crashWriters = 3
	crashBatch   = 500
	crashFiles   = 100 // For each start: more than can be loaded before the kill.
)

// TestKilledServerLosesNothing kills the real binary in the midst of writes, seals and merges.
//
// A writer's n-th request adds a batch of documents and replaces its marker, and every fourth batch is then deleted.
// So what must be there follows from how far the writer got. All the while the collection is being sorted anew and
// given aggregating indexes, which answer the checks, and a source feeds a rollup.
func TestKilledServerLosesNothing(t *testing.T) {
	binary, data, keys := build(t), t.TempDir(), t.TempDir()
	root := t.TempDir()
	t.Setenv("BASALT_FILE_ROOT", root)
	writers, kills := make([]crashWriter, crashWriters), size(5, 200)
	hits := 0
	increment := func(c *client) error {
		_, err := c.send(http.MethodPatch, fmt.Sprint("hit-", hits), `{"_id": "counter", "patch": [{"op": "INCREMENT", "path": "/hits", "value": 1}]}`)
		if err == nil {
			hits++
		}
		return err
	}
	for round := 0; round <= kills; round++ {
		c, kill := serve(t, binary, data, keys)
		if round == 0 {
			c.createCollection()
			c.query(`CREATE AGGREGATING INDEX batches ON docs (writer, batch, SUM(i))`)
			c.query(`CREATE COLLECTION totals WITH field_mapping_query = 'SELECT shop, SUM(amount) AS total FROM _input GROUP BY shop'`)
		}
		for i := range crashFiles {
			c.put(root, fmt.Sprintf("in/%d-%d.json", round, i), strings.Repeat(`{"shop": "a", "amount": 1}`+"\n", 100))
		}
		if round == 0 {
			c.query(`CREATE SOURCE f FOR totals TYPE folder WITH (path = 'in')`)
		}
		for i := range writers {
			writers[i].number = i
			writers[i].verify(c)
		}
		// The increment that was in flight is sent again, and counts once whether or not it had arrived.
		if round == 0 {
			c.write(`{"_id": "counter", "hits": 0}`)
		}
		c.must(increment(c))
		c.expect(`SELECT hits FROM docs WHERE _id = 'counter'`, fmt.Sprintf(`[{"hits": %d}]`, hits))
		if round == kills {
			c.eventually(`SELECT shop, total FROM totals`, fmt.Sprintf(`[{"shop": "a", "total": %d}]`, (kills+1)*crashFiles*100))
			if plan := fmt.Sprintf("%s", c.query(`EXPLAIN SELECT batch, SUM(i) FROM docs GROUP BY batch`).Results); !strings.Contains(plan, "aggregating index: batches") {
				t.Errorf("the checks used no index: %s", plan)
			}
			return
		}
		c.query(`ALTER COLLECTION docs CLUSTER BY (` + []string{"i, batch", "writer DESC", "batch % 3"}[round%3] + `)`)
		c.query(`DROP AGGREGATING INDEX IF EXISTS passing`)
		c.query(`CREATE AGGREGATING INDEX passing ON docs (writer, batch, i % 2, SUM(i))`)
		var running sync.WaitGroup
		var left atomic.Int64 // Requests until the kill.
		left.Store(int64(10 + round*67%50))
		running.Go(func() {
			for err := error(nil); err == nil; {
				err = increment(c)
			}
		})
		for i := range writers {
			running.Go(func() {
				err := writers[i].step(c)
				for ; err == nil; err = writers[i].step(c) {
					if left.Add(-1) == 0 {
						kill()
					}
				}
				if left.Load() > 0 {
					t.Errorf("before the kill: %v", err)
				}
			})
		}
		if running.Wait(); t.Failed() {
			return
		}
	}
}

// serve starts the binary, and returns a function that kills it without warning.
func serve(t *testing.T, binary, data, keys string) (c *client, kill func()) {
	c = &client{t: t}
	cmd := exec.Command(binary, "serve", "--pg", "127.0.0.1:0", "--data", data, "--key-dir", keys,
		"--http", "127.0.0.1:0", "--pg", "127.0.0.1:0", "--log-level", "warn")
	cmd.Env, cmd.Stderr = append(os.Environ(), "BASALT_ADMIN_KEY="+adminKey), t.Output()
	out, err := cmd.StdoutPipe()
	c.must(err)
	c.must(cmd.Start())
	kill = sync.OnceFunc(func() {
		if err := cmd.Process.Kill(); err != nil {
			t.Error(err)
		}
		_ = cmd.Wait() // It reports the kill.
	})
	t.Cleanup(kill)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Basalt is listening on "); ok {
			c.url = url
			return c, kill
		}
	}
	t.Fatal("the server did not start")
	return nil, nil
}

// crashWriter counts its acknowledged requests.
type crashWriter struct {
	number           int
	written, deleted int // Batches. The deleted ones are 0, 4, 8 and so on.
}

func (w *crashWriter) step(c *client) error {
	method, batch, count := http.MethodPost, w.written, &w.written
	if 4*w.deleted+2 < w.written {
		method, batch, count = http.MethodDelete, 4*w.deleted, &w.deleted
	}
	docs := make([]string, crashBatch)
	for i := range docs {
		docs[i] = fmt.Sprintf(`{"_id": "%d-%d-%d", "writer": %d, "batch": %d, "i": %d}`, w.number, batch, i, w.number, batch, i)
	}
	if method == http.MethodPost {
		docs = append(docs, fmt.Sprintf(`{"_id": "marker-%d", "marker": %d, "written": %d}`, w.number, w.number, batch+1))
	}
	err := c.change(method, docs...)
	if err == nil {
		*count++
	}
	return err
}

// verify checks that every acknowledged request took effect, and that the one in flight did so wholly or not at all.
func (w *crashWriter) verify(c *client) {
	sql := fmt.Sprintf(`SELECT batch, COUNT(*) AS n, SUM(i) AS sum FROM docs WHERE writer = %d GROUP BY batch`, w.number)
	present := map[int]bool{}
	for _, text := range c.query(sql).Results {
		var row struct{ Batch, N, Sum int }
		if c.must(json.Unmarshal(text, &row)); row.N != crashBatch || row.Sum != crashBatch*(crashBatch-1)/2 {
			c.t.Fatalf("writer %d has a torn batch: %s", w.number, text)
		}
		present[row.Batch] = true
	}
	if deleting := 4*w.deleted+2 < w.written; deleting && !present[4*w.deleted] {
		w.deleted++
	} else if !deleting && present[w.written] {
		w.written++
	}
	for batch := range w.written + 2 {
		if want := batch < w.written && (batch%4 != 0 || batch >= 4*w.deleted); present[batch] != want {
			c.t.Fatalf("writer %+v: batch %d is present: %t, want %t", *w, batch, present[batch], want)
		}
	}
	if w.written > 0 {
		c.expect(fmt.Sprintf(`SELECT written FROM docs WHERE marker = %d`, w.number), fmt.Sprintf(`[{"written": %d}]`, w.written))
	}
}

// build returns the real binary. Compiling it by its profile would compile every library a second time.
func build(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "basalt")
	if out, err := exec.Command("go", "build", "-pgo=off", "-o", binary, "../../cmd/basalt").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}
