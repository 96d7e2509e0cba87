package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

func list(n int, separator, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func nest(n int, before, inside, after string) string {
	return strings.Repeat(before, n) + inside + strings.Repeat(after, n)
}

// An input grows with n. It is a document if it starts with a brace, and otherwise a query.
type input struct {
	name         string
	usual, limit int // Past limit, if there is one, it is refused with a message that has naming.
	naming       string
	text         func(n int) string
}

var inputs = []input{
	{"long string", 400_000, 11 << 20, "MiB", func(n int) string { return `{"_id":"a","s":"` + strings.Repeat("x", n) + `"}` }},
	{"long array", 50_000, 0, "", func(n int) string { return `{"_id":"a","a":[` + list(n, ",", "%d") + `]}` }},
	{"many keys", 20_000, 0, "", func(n int) string { return `{"_id":"a","o":{` + list(n, ",", `"k%d":1`) + `}}` }},
	{"deep document", 25, 257, "256", func(n int) string { return `{"_id":"a","d":` + nest(n, `{"d":`, "1", "}") + `}` }},
	{"many documents", 10_000, 0, "", func(n int) string { return list(n, ",", `{"_id":"%d"}`) }},
	{"IN list", 20_000, 700_000, "4194304", func(n int) string { return `SELECT 1 FROM docs WHERE n IN (` + list(n, ",", "%d") + `)` }},
	{"OR chain", 2_000, 0, "", func(n int) string { return `SELECT 1 FROM docs WHERE ` + list(n, " OR ", "n = %d") }},
	{"AND chain", 2_000, 0, "", func(n int) string { return `SELECT 1 FROM docs WHERE ` + list(n, " AND ", "n <> -%d.5") }},
	{"CASE", 2_000, 0, "", func(n int) string { return `SELECT CASE ` + list(n, " ", "WHEN n = -%d.5 THEN 1") + ` END FROM docs` }},
	{"VALUES", 10_000, 0, "", func(n int) string { return `SELECT COUNT(*) FROM (VALUES ` + list(n, ",", "(%d)") + `) AS t` }},
	{"UNION", 300, 0, "", func(n int) string { return list(n, " UNION ALL ", "SELECT %d") }},
	{"columns", 900, 10_001, "10000", func(n int) string { return `SELECT ` + list(n, ",", "n + %d") + ` FROM docs` }},
	{"sum", 190, 2_001, "2000", func(n int) string { return `SELECT ` + list(n+1, "+", "n*%d") + ` FROM docs` }},
	{"subqueries", 20, 501, "500", func(n int) string { return `SELECT * FROM ` + nest(n, "(SELECT * FROM ", "docs", ") AS t") }},
	{"joins", 12, 129, "128", func(n int) string {
		return `SELECT 1 FROM docs d ` + list(n, " ", "JOIN docs d%[1]d ON d%[1]d.n = d.n")
	}},
	{"computed value", 3_000_000, 1 << 40, "64 MiB", func(n int) string { return fmt.Sprintf(`SELECT LENGTH(REPEAT('ab', %d))`, n) }},
}

// send writes a document, seals it and reads it back, or runs a query.
func (s *server) send(text string) error {
	if text[0] != '{' {
		_, err := s.ask(text)
		return err
	}
	var reply struct{ Data []struct{ Error any } }
	if err := s.call(http.MethodPost, collectionPath+"/docs", strings.NewReader(`{"data":[`+text+`]}`), &reply); err != nil {
		return err
	} else if failure := reply.Data[0].Error; failure != nil {
		return fmt.Errorf("%v", failure)
	}
	s.seal()
	return s.call(http.MethodPost, "queries", strings.NewReader(`{"sql":{"query":"SELECT * FROM docs"}}`), new(json.RawMessage))
}

func TestEachLimitIsNamed(t *testing.T) {
	s := newServer(t)
	s.write(`{"_id":"n","n":1}`)
	for _, in := range inputs {
		if in.limit == 0 {
			continue
		}
		if err := s.send(in.text(in.limit)); err == nil || !strings.Contains(err.Error()[max(0, len(err.Error())-400):], in.naming) {
			t.Errorf("%s: got %.300v", in.name, err)
		}
	}
	s.expect(`SELECT _id FROM docs`, `[{"_id":"n"}]`)
}

// BenchmarkGrowth reports how many times as much time and allocation each input takes at ten times its usual size.
func BenchmarkGrowth(b *testing.B) {
	for _, in := range inputs {
		b.Run(in.name, func(b *testing.B) {
			var took, allocated [2]float64
			for b.Loop() {
				for i, n := range [...]int{in.usual, 10 * in.usual} {
					s, text := newServer(b), in.text(n)
					s.write(`{"_id":"n","n":1}`)
					var before, after runtime.MemStats
					runtime.ReadMemStats(&before)
					began := time.Now()
					if err := s.send(text); err != nil {
						b.Fatal(err.Error()[max(0, len(err.Error())-300):])
					}
					took[i] += time.Since(began).Seconds()
					runtime.ReadMemStats(&after)
					allocated[i] += float64(after.TotalAlloc - before.TotalAlloc)
				}
			}
			b.ReportMetric(took[1]/took[0], "×time")
			b.ReportMetric(allocated[1]/allocated[0], "×bytes")
		})
	}
}
