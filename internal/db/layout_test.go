package db

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/value"
)

type noReceiver struct{}

func (noReceiver) Start(Header) error       { return nil }
func (noReceiver) Row([]value.Member) error { return nil }

// BenchmarkAggregatingIndex runs dashboard queries over 20 segments and a tail, with two updates for every ten queries.
func BenchmarkAggregatingIndex(b *testing.B) {
	const segments, rows = 20, 100_000
	d := must(Open(b.Context(), Options{Dir: b.TempDir(), Manual: true}))
	defer func() { must(0, d.Close()) }()
	s, name, random := d.Admin(), Name{Workspace: DefaultWorkspace, Name: "events"}, rand.New(rand.NewPCG(1, 1))
	must(answer(b, s, `CREATE COLLECTION events;
		CREATE AGGREGATING INDEX totals ON events (country, kind, os, DATE_TRUNC('day', _event_time), SUM(amount), SUM(duration), MAX(duration))`))
	skewed := func(n float64) int { return int(math.Pow(n+1, random.Float64())) }
	document := func(id, i int) string {
		return fmt.Sprintf(`{"_id":"%d","_event_time":%d,"country":"c%d","kind":"k%d","os":"o%d","amount":%d.25,"duration":%d}`,
			id, 1767225600e6+int64(i)*(90*value.MicrosPerDay/(segments*rows)), skewed(40), skewed(12), skewed(6), i%100, random.IntN(1000))
	}
	update := func(n int) {
		docs := make([]string, n)
		for i := range docs {
			docs[i] = document(random.IntN(segments*rows), random.IntN(segments*rows))
		}
		must(s.AddDocuments(b.Context(), name, []byte("["+strings.Join(docs, ",")+"]")))
	}
	for segment := range segments {
		var docs strings.Builder
		for i := segment * rows; i < (segment+1)*rows; i++ {
			docs.WriteString(document(i, i) + "\n")
		}
		must(s.Load(b.Context(), name, strings.NewReader(docs.String())))
	}
	update(10_000)
	const since = "_event_time >= TIMESTAMP '2026-01-10T00:00:00Z'"
	var queries []string
	for v := 1; v <= 3; v++ {
		for _, form := range []string{
			"SELECT COUNT(*), SUM(amount) FROM events WHERE country = 'c%d' AND " + since,
			"SELECT kind, COUNT(*), AVG(duration) FROM events WHERE country = 'c%d' GROUP BY kind",
			"SELECT os, SUM(amount), MAX(duration) FROM events WHERE kind = 'k%d' AND " + since + " GROUP BY os",
			"SELECT DATE_TRUNC('week', _event_time) AS week, COUNT(*) FROM events WHERE kind = 'k1' AND os = 'o%d' GROUP BY week",
			"SELECT country, SUM(duration) AS spent FROM events WHERE os = 'o%d' GROUP BY country ORDER BY spent DESC LIMIT 10",
		} {
			queries = append(queries, fmt.Sprintf(form, v))
			must(answer(b, s, queries[len(queries)-1]))
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%50 == 0 {
			b.StopTimer()
			update(10)
			b.StartTimer()
		}
		must(s.Query(b.Context(), Query{SQL: queries[i%len(queries)]}, noReceiver{}))
	}
}
