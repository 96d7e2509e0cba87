package rest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	testKey    = "a-key-for-these-tests"
	testOrigin = "https://app.example.com"
	docs       = Prefix + "/ws/commons/collections/c"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type fixture struct {
	*httptest.Server
	t      testing.TB
	db     *db.DB
	apiKey string
}

// start serves a database with the empty collection commons.c.
func start(t testing.TB) fixture {
	return startWith(t, db.Options{Dir: t.TempDir(), Manual: true, Sources: db.SourceOptions{FileRoots: []string{t.TempDir()}}})
}

func startWith(t testing.TB, options db.Options) fixture {
	d := must(db.Open(t.Context(), options))
	must(0, d.Keys().SetAdmin(t.Context(), testKey))
	if _, err := d.Admin().CreateCollection(t.Context(), db.Name{Workspace: "commons", Name: "c"}, ""); fault.KindOf(err) != fault.Exists {
		must(0, err)
	}
	f := fixture{httptest.NewServer(New(Options{DB: d, Origins: []string{testOrigin}, Logger: slog.New(slog.DiscardHandler)})), t, d, testKey}
	t.Cleanup(f.stop)
	return f
}

func (f fixture) stop() {
	f.Close()
	if err := f.db.Close(); err != nil {
		f.t.Error(err)
	}
}

type answer struct {
	code   int
	length int64
	body   string
	header http.Header
}

// send sends a request with the key and these header pairs.
func (f fixture) send(method, path string, body io.Reader, headers ...string) answer {
	req := must(http.NewRequest(method, f.URL+path, body))
	req.Header.Set("Authorization", "ApiKey "+f.apiKey)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp := must(f.Client().Do(req))
	data := must(io.ReadAll(resp.Body))
	return must(answer{resp.StatusCode, resp.ContentLength, string(data), resp.Header}, resp.Body.Close())
}

// do is send, and checks that the reply is JSON.
func (f fixture) do(method, path string, body io.Reader, headers ...string) answer {
	f.t.Helper()
	a := f.send(method, path, body, headers...)
	if path != metricsPath && (!json.Valid([]byte(a.body)) || a.header.Get("Content-Type") != "application/json") {
		f.t.Errorf("%s %s: the reply is not JSON: %.200s", method, path, a.body)
	}
	return a
}

func (f fixture) want(a answer, code int, text string) {
	f.t.Helper()
	if a.code != code || !strings.Contains(a.body, text) {
		f.t.Errorf("got %d %.300s\nwant %d with %s", a.code, a.body, code, text)
	}
}

func (f fixture) query(sql string) answer {
	return f.post("queries", queryJSON(sql))
}

var masks = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UUID"},
	{regexp.MustCompile(`"created_at":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"`), `"created_at":TIME`},
	{regexp.MustCompile(`_size":\d+`), `_size":N`},
	{regexp.MustCompile(`"stats":\{"elapsed_time_ms":\d+,[^}]*\}\}`), `"stats":STATS`},
}

// TestCalls runs the files in testdata. A case is a method, a path below Prefix and a body.
func TestCalls(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		f := start(t)
		datadriven.RunTest(t, path, func(_ *testing.T, c *datadriven.TestData) string {
			a := f.do(c.Cmd, Prefix+c.CmdArgs[0].Key, strings.NewReader(c.Input))
			for _, mask := range masks {
				a.body = mask.pattern.ReplaceAllString(a.body, mask.with)
			}
			return fmt.Sprintln(a.code, a.body)
		})
	})
}

func TestEveryRouteNeedsAKey(t *testing.T) {
	f := start(t)
	public := map[string]bool{"/{$}": true, "/healthz": true, IdentityPath: true, openAPIPath: true}
	for pattern, handlers := range routesByPath() {
		if pattern == publicLambdaPath {
			continue
		}
		path := strings.NewReplacer("{$}", "", "{ws}", "commons", "{collection}", "c").Replace(pattern)
		for method := range handlers {
			for _, authorization := range []string{"", "ApiKey", "ApiKey wrong", "Bearer " + testKey, testKey} {
				if a := f.do(method, path, nil, "Authorization", authorization); public[pattern] {
					f.want(a, 200, "")
				} else {
					f.want(a, 401, "AUTHEXCEPTION")
				}
			}
		}
	}
	f.want(f.do("GET", "/", nil), 200, `{"message":"GO ROCKSET!"}`)
	f.want(f.do("GET", docs, nil, "Authorization", "apikey "+testKey), 200, "READY")

	basic := &http.Request{Header: http.Header{}}
	basic.SetBasicAuth(testKey, "")
	f.want(f.do("GET", metricsPath, nil, "Authorization", header(basic, "Authorization")), 200, "")
	f.want(f.do("GET", docs, nil, "Authorization", header(basic, "Authorization")), 401, "")
}

func zipped(text string) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return b.Bytes()
}

func TestBodies(t *testing.T) {
	f := start(t)
	gzipped := func(path string, data []byte) answer {
		return f.do("POST", docs+path, bytes.NewReader(data), "Content-Encoding", "gzip")
	}
	padded := func(size int) string { return fmt.Sprintf("%-*s", 16, `{"data":[{}]}`) + strings.Repeat(" ", size-16) }

	f.want(f.do("POST", docs+"/docs", strings.NewReader(padded(maxBody))), 200, "ADDED")
	f.want(gzipped("/docs", zipped(padded(maxBody))), 200, "ADDED")
	f.want(gzipped("/load", zipped("{}"+strings.Repeat("\n", maxBody)+"{}")), 200, `"loaded":2`)

	f.want(f.do("POST", docs+"/docs", strings.NewReader(padded(maxBody+1))), 413, "CONTENTTOOLARGE")
	f.want(f.do("POST", docs+"/docs", io.NopCloser(strings.NewReader(padded(maxBody+1)))), 413, "CONTENTTOOLARGE")
	f.want(gzipped("/docs", zipped(padded(maxBody+1))), 413, "CONTENTTOOLARGE")
	f.want(gzipped("/docs", []byte(padded(16))), 400, "could not be read")
	whole := zipped(padded(16))
	f.want(gzipped("/docs", whole[:len(whole)-4]), 400, "could not be read")
	f.want(gzipped("/load", whole[:len(whole)-4]), 400, "could not be read")
	f.want(f.do("POST", docs+"/docs", nil, "Content-Encoding", "br"), 415, "UNSUPPORTEDMEDIATYPE")

	f.want(f.do("GET", docs, nil), 200, `"doc_count":4,`)
}

func TestLargeResultStreams(t *testing.T) {
	f := start(t)
	const rows = 30_000
	f.want(f.do("POST", docs+"/load", strings.NewReader(strings.Repeat(`{"s":"`+strings.Repeat("x", 100)+"\"}\n", rows))), 200, "")
	if a := f.query("SELECT s FROM c LIMIT 5000"); a.length != int64(len(a.body)) {
		t.Errorf("a reply of %d bytes has the length %d", len(a.body), a.length)
	}
	a := f.query("SELECT s FROM c")
	f.want(a, 200, `"status":"COMPLETED"`)
	if got := strings.Count(a.body, `{"s":`); got != rows || a.length != -1 {
		t.Errorf("got %d rows and the length %d", got, a.length)
	}
}

func TestFailureAfterRows(t *testing.T) {
	for _, c := range []struct {
		rowBytes, code int
		want           string
	}{
		{10, 400, `{"message":"late"`},
		{streamAfter, 200, `"}],"status":"ERROR","query_errors":[{"message":"late","type":"QUERY_ERROR"`},
	} {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			out := newResult(w, db.NewQueryID(), "")
			defer out.release()
			must(0, out.Start(db.Header{}))
			must(0, out.Row([]value.Member{{Key: "s", Value: value.NewString(strings.Repeat("x", c.rowBytes))}}))
			out.finish(&db.Stats{}, nil, fault.New(fault.Query, "late"))
		}))
		f := fixture{Server: s, t: t}
		f.want(f.do("GET", "/", nil), c.code, c.want)
		s.Close()
	}
}

func FuzzDataArray(f *testing.F) {
	for _, seed := range []string{`{"data":[{"a":1}]}`, ` { "data" : [ ] } `, `{"data":[],"data":[]}`, `{"data":1}x`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		array, err := dataArray(body)
		if err != nil {
			return
		}
		var want map[string]json.RawMessage
		if err := json.Unmarshal(body, &want); err != nil || len(want) != 1 || !bytes.Equal(array, want["data"]) {
			t.Errorf("%q gave %q, but holds %q, %v", body, array, want, err)
		}
	})
}

// discard is a ResponseWriter that costs nothing.
type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(b []byte) (int, error) { return len(b), nil }

func (discard) WriteHeader(code int) {
	if code != http.StatusOK {
		panic(code)
	}
}

// BenchmarkLookUp measures a short query from the handler down, without a socket.
func BenchmarkLookUp(b *testing.B) {
	f := start(b)
	f.want(f.do("POST", docs+"/docs", strings.NewReader(`{"data":[{"_id":"a","n":1,"s":"text"}]}`)), 200, "ADDED")
	const request = `{"sql":{"query":"SELECT n, s FROM c WHERE _id = :id","parameters":[{"name":"id","value":"a"}]}}`
	body := strings.NewReader(request)
	req := httptest.NewRequest("POST", Prefix+"/queries", body)
	req.Header.Set("Authorization", "ApiKey "+testKey)
	w := discard{http.Header{}}
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(request)
		f.Config.Handler.ServeHTTP(w, req)
	}
}
