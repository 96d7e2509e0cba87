package rest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/node"
)

// BenchmarkLifecycle times what a user's test does: make everything, write, query and delete everything.
func BenchmarkLifecycle(b *testing.B) {
	s := newServer(b)
	for b.Loop() {
		s.must(s.post("ws", `{"name":"w"}`, new(any)))
		s.must(s.post("ws/w/collections", `{"name":"c"}`, new(any)))
		s.must(s.post("ws/w/aliases", `{"name":"a","collections":["w.c"]}`, new(any)))
		s.must(s.post("ws/w/collections/c/docs", `{"data":[{"n":1},{"n":2}]}`, new(any)))
		if a := s.query("SELECT SUM(n) n FROM w.a"); string(a.Results[0]) != `{"n":3}` {
			b.Fatalf("got %s", a.Results)
		}
		for _, path := range []string{"ws/w/aliases/a", "ws/w/collections/c", "ws/w"} {
			s.must(s.call(http.MethodDelete, path, nil, new(any)))
		}
	}
}

// BenchmarkIdleCollections reports what 10,000 collections of ten documents cost while nothing happens. Run it alone,
// since it measures the whole process.
func BenchmarkIdleCollections(b *testing.B) {
	s := newServer(b)
	for i := range 10_000 {
		s.must(s.post("ws/commons/collections", fmt.Sprintf(`{"name":"c%d"}`, i), new(any)))
		s.must(s.post(fmt.Sprintf("ws/commons/collections/c%d/docs", i), `{"data":[`+strings.Repeat(`{"n":1,"s":"text"},`, 9)+`{}]}`, new(any)))
	}
	usage := func() (u syscall.Rusage, cpu time.Duration) {
		s.must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
		return u, time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	runtime.GC()
	time.Sleep(2 * time.Second)
	_, before := usage()
	for b.Loop() {
		time.Sleep(5 * time.Second)
	}
	u, after := usage()
	b.ReportMetric(100*float64(after-before)/float64(b.Elapsed()), "idle-CPU-%")
	b.ReportMetric(float64(u.Maxrss)/1024, "peak-RSS-MiB") // Linux counts in KiB.
	b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines")
}

// BenchmarkLookUps has wrk look up random ids among 100,000, with a key that has a role and a quota.
func BenchmarkLookUps(b *testing.B) {
	node.TuneGC()
	s := newServer(b)
	s.generate(100_000, func(i int) string { return fmt.Sprintf(`{"_id":"%d","n":%[1]d,"s":"text %[1]d"}`, i) })
	s.seal()
	const lookUp, parameters = "SELECT n, s FROM docs WHERE _id = :id", `"parameters":[{"name":"id","value":"%d"}]`
	s.query("CREATE QUERY LAMBDA find AS " + lookUp)
	key := regexp.MustCompile(`basalt_\w+`).Find(s.query("CREATE API KEY app WITH role = 'read-only'").Results[0])
	s.query("ALTER QUOTA ON API KEY app SET queries_per_second = 1000000, concurrency = 100")
	for _, c := range []struct{ name, path, body string }{
		{"lambda", "ws/commons/lambdas/find/tags/latest", "{" + parameters + "}"},
		{"query", "queries", `{"sql":{"query":"` + lookUp + `",` + parameters + "}}"},
	} {
		var a answer
		if s.must(s.post(c.path, fmt.Sprintf(c.body, 7), &a)); string(a.Results[0]) != `{"n":7,"s":"text 7"}` {
			b.Fatalf("got %s", a.Results)
		}
		script := filepath.Join(b.TempDir(), "script.lua")
		s.must(os.WriteFile(script, fmt.Appendf(nil, `request = function() return wrk.format("POST", nil, nil, string.format([[%s]], math.random(0, 99999))) end`, c.body), 0o600))
		for _, connections := range []string{"1", "32"} {
			b.Run(c.name+"/connections="+connections, func(b *testing.B) {
				for b.Loop() {
					out, err := exec.Command("wrk", "-t1", "-c"+connections, "-d3s", "-s", script, "-H", "Authorization: ApiKey "+string(key), s.url+"/v1/orgs/self/"+c.path).CombinedOutput()
					match := regexp.MustCompile(`Requests/sec:\s*(\S+)`).FindSubmatch(out)
					if err != nil || match == nil || strings.Contains(string(out), "Non-2xx") {
						b.Fatalf("wrk: %v\n%s", err, out)
					}
					rate, _ := strconv.ParseFloat(string(match[1]), 64)
					b.ReportMetric(rate, "requests/s")
				}
			})
		}
	}
}
