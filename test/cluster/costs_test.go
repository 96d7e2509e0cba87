//go:build services

package cluster

import (
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/basalt-db/basalt/test/internal/harness"
)

var cpuSeconds = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)

// BenchmarkCosts measures what a request costs each role in CPU time, which is what a cluster is sized by.
func BenchmarkCosts(b *testing.B) {
	s := harness.StartServices(b)
	nodes := map[string]*harness.Server{}
	for _, role := range []string{"tailer", "leaf", "aggregator"} {
		nodes[role] = s.Start(role, "--self-tuning=off")
	}
	run := func(b *testing.B, sql string) {
		if _, err := nodes["aggregator"].SQL(b.Context(), sql); err != nil {
			b.Error(err)
		}
	}
	spent := func(b *testing.B, n *harness.Server) float64 {
		var metrics []byte
		if err := n.Call(b.Context(), "GET", "/metrics", nil, &metrics); err != nil {
			b.Fatal(err)
		}
		seconds, _ := strconv.ParseFloat(string(cpuSeconds.FindSubmatch(metrics)[1]), 64)
		return seconds
	}
	run(b, "CREATE COLLECTION t AS SELECT 1000 * x + y AS n, y AS m FROM UNNEST(SEQUENCE(0, 999)) AS x, UNNEST(SEQUENCE(0, 999)) AS y")
	run(b, "CREATE COLLECTION written")
	var serial atomic.Int64
	for _, kind := range []struct {
		name, sql string
		clients   int
	}{
		{"look-up", "SELECT m FROM t WHERE n = %d", 1},
		{"look-up", "SELECT m FROM t WHERE n = %d", 16},
		{"write", "INSERT INTO written SELECT %d AS n", 1},
		{"write", "INSERT INTO written SELECT %d AS n", 16},
		{"definition", "CREATE OR REPLACE VIEW v AS SELECT %d AS n", 1},
	} {
		b.Run(fmt.Sprintf("%s/clients=%d", kind.name, kind.clients), func(b *testing.B) {
			before := map[string]float64{}
			for role, n := range nodes {
				before[role] = spent(b, n)
			}
			var clients sync.WaitGroup
			last := serial.Load() + int64(b.N)
			b.ResetTimer()
			for range kind.clients {
				clients.Go(func() {
					for i := serial.Add(1); i <= last; i = serial.Add(1) {
						run(b, fmt.Sprintf(kind.sql, i*7919%1_000_000))
					}
				})
			}
			clients.Wait()
			b.StopTimer()
			for role, n := range nodes {
				b.ReportMetric((spent(b, n)-before[role])*1e6/float64(b.N), role+"-cpu-µs/op")
			}
		})
	}
}
