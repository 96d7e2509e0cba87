package rest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

const endless = `SELECT COUNT(*) FROM docs a, docs b, docs c WHERE a.n + b.n + c.n < 0`

func serverWithMemory(t *testing.T, bytes int64, docs int) *server {
	s := newServer(t)
	s.stop()
	s.config.Memory = bytes
	s.start()
	s.generate(docs, func(i int) string {
		return fmt.Sprintf(`{"_id":"d%d","n":%d,"text":"%040d"}`, i, i, i*7919%docs)
	})
	return s
}

// await polls until a query's first row is the wanted one.
func (c *client) await(sql, want string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		got := string(c.query(sql).Results[0])
		if got == want {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("%s gives %s, not %s", sql, got, want)
		}
	}
}

const runningEndless = `SELECT COUNT(*) AS n FROM _system.running_queries WHERE sql LIKE '%docs c WHERE a.n%' AND sql NOT LIKE '%_system%'`

// statusOf runs a query until ctx ends, and returns the reply's status, or zero.
func (c *client) statusOf(ctx context.Context, request string) int {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/v1/orgs/self/queries", strings.NewReader(request))
	r.Header.Set("Authorization", "ApiKey "+adminKey)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestQ2LargerThanMemory(t *testing.T) {
	n := size(150_000, 3_000_000)
	s := serverWithMemory(t, 12<<20, n)
	var others sync.WaitGroup
	defer others.Wait()
	for sql, want := range map[string]string{
		`SELECT COUNT(*) AS n FROM (SELECT text FROM docs WHERE n >= 0 GROUP BY text, _id)`:                     fmt.Sprintf(`{"n":%d}`, n),
		`SELECT COUNT(a._id || b._id) AS n FROM docs a JOIN docs b ON a.text = b.text`:                          fmt.Sprintf(`{"n":%d}`, n),
		fmt.Sprintf(`SELECT text FROM docs WHERE n >= 0 ORDER BY text DESC, _id LIMIT 1 OFFSET %d`, n-1):        fmt.Sprintf(`{"text":"%040d"}`, 0),
		`SELECT MAX(r) AS n FROM (SELECT RANK() OVER (PARTITION BY text ORDER BY _id) AS r FROM docs) AS ranks`: `{"n":1}`,
	} {
		others.Go(func() {
			if a, err := s.ask(sql); err != nil || string(a.Results[0]) != want {
				t.Errorf("%s: got %s, %v", sql, a.Results, err)
			}
		})
	}
	_, err := s.ask(`SELECT CARDINALITY(ARRAY_AGG(REPEAT(text, 4))) FROM docs`)
	if err == nil || !strings.Contains(err.Error(), "limit of 9 MiB") {
		t.Errorf("one group larger than memory gave %v", err)
	}
	s.write(`{"_id":"d1","n":1,"text":"` + fmt.Sprintf("%040d", 7919%n) + `","seen":true}`)
	s.expect(`SELECT seen FROM docs WHERE _id = 'd1'`, `[{"seen":true}]`)
}

// The benchmark "crowded" measures the latency. This shows that short requests wait for no long one to end.
func TestQ5LookUpsPassHeavyQueries(t *testing.T) {
	s := serverWithMemory(t, 256<<20, 5000)
	ctx, cancel := context.WithCancel(t.Context())
	var heavy sync.WaitGroup
	defer heavy.Wait()
	defer cancel()
	for range 20 {
		heavy.Go(func() { s.statusOf(ctx, `{"sql":{"query":"`+endless+`"}}`) })
	}
	s.await(runningEndless, `{"n":20}`)
	for i := range 20 {
		s.write(fmt.Sprintf(`{"_id":"fresh","n":%d}`, i))
		s.expect(`SELECT n FROM docs WHERE _id = 'fresh'`, fmt.Sprintf(`[{"n":%d}]`, i))
	}
	s.expect(runningEndless, `[{"n":20}]`)
}

func TestQ6EndedQueriesLetGo(t *testing.T) {
	s := serverWithMemory(t, 256<<20, 50_000)
	s.seal()
	idle := s.metric("basalt_memory_used_bytes")
	for how, end := range map[string]func(hangUp func()){
		"disconnect": func(hangUp func()) { hangUp() },
		"timeout":    nil,
		"cancel": func(func()) {
			id := s.query(strings.Replace(runningEndless, "COUNT(*) AS n", "query_id AS n", 1)).Results[0]
			s.query(`CANCEL QUERY '` + strings.Split(string(id), `"`)[3] + `'`)
		},
	} {
		ctx, hangUp := context.WithCancel(t.Context())
		status, timeout := make(chan int), map[string]int{"timeout": 50}[how]
		go func() {
			status <- s.statusOf(ctx, fmt.Sprintf(`{"sql":{"query":"%s"},"timeout_ms":%d}`, endless, timeout))
		}()
		if end != nil {
			s.await(runningEndless, `{"n":1}`)
			end(hangUp)
		}
		if got := <-status; got == http.StatusOK {
			t.Errorf("%s: the query ended well", how)
		}
		hangUp()
		s.await(runningEndless, `{"n":0}`)
		if used := s.metric("basalt_memory_used_bytes"); used != idle {
			t.Errorf("%s: %s bytes are leased, not %s", how, used, idle)
		}
	}
}

func (c *client) metric(name string) string {
	r, _ := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.url+"/v1/orgs/self/metrics", nil)
	r.SetBasicAuth(adminKey, "")
	response, err := http.DefaultClient.Do(r)
	c.must(err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	c.must(err)
	return regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(string(text))[1]
}
