// Package rest tests a whole server through its REST API, and reads the replies with the standard library alone.
//
// BASALT_FULL_TESTS=1 runs the scenarios at their largest sizes, which takes minutes.
package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
)

const (
	adminKey       = "a-key-for-these-tests-only"
	collectionPath = "ws/commons/collections/docs"
)

var (
	collection = db.Name{Workspace: db.DefaultWorkspace, Name: "docs"}
	hints      = []string{"", " HINT(access_path=index_filter)", " HINT(access_path=column_scan)"}
)

// size returns the usual size of a scenario, or its full one.
func size(usual, full int) int {
	if os.Getenv("BASALT_FULL_TESTS") != "" {
		return full
	}
	return usual
}

// client talks to one server about its collection docs. Methods that return an error suit any goroutine.
type client struct {
	t   testing.TB
	url string
}

func (c *client) must(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
}

func (c *client) call(method, path string, body io.Reader, reply any) error {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+"/v1/orgs/self/"+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "ApiKey "+adminKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	}
	return json.Unmarshal(data, reply)
}

func (c *client) createCollection() {
	c.must(c.call(http.MethodPost, "ws/commons/collections", strings.NewReader(`{"name": "docs"}`), new(any)))
}

// change adds (POST) or deletes (DELETE) documents, and fails unless each was accepted.
func (c *client) change(method string, docs ...string) error {
	var reply struct{ Data []struct{ Error any } }
	err := c.call(method, collectionPath+"/docs", strings.NewReader(`{"data": [`+strings.Join(docs, ",")+"]}"), &reply)
	if err != nil {
		return err
	}
	for i, status := range reply.Data {
		if status.Error != nil {
			return fmt.Errorf("%s was refused: %v", docs[i], status.Error)
		}
	}
	if len(reply.Data) != len(docs) {
		return fmt.Errorf("%d statuses for %d documents", len(reply.Data), len(docs))
	}
	return nil
}

func (c *client) write(docs ...string) {
	c.t.Helper()
	c.must(c.change(http.MethodPost, docs...))
}

// load streams documents in, and fails unless there were n and all were taken.
func (c *client) load(n int, body io.Reader) {
	c.t.Helper()
	var reply struct {
		Data struct {
			Loaded, Refused int
			Errors          []any
		}
	}
	c.must(c.call(http.MethodPost, collectionPath+"/load", body, &reply))
	if reply.Data.Loaded != n || reply.Data.Refused != 0 {
		c.t.Fatalf("loading %d documents: %+v", n, reply.Data)
	}
}

// generate loads n documents, a line each.
func (c *client) generate(n int, doc func(i int) string) {
	c.t.Helper()
	var body bytes.Buffer
	for i := range n {
		body.WriteString(doc(i) + "\n")
	}
	c.load(n, &body)
}

type answer struct {
	Results     []json.RawMessage
	Warnings    []string
	QueryErrors []any `json:"query_errors"`
	Stats       struct {
		RowsScanned int `json:"rows_scanned"`
	}
}

// ask runs a query. Each parameter is a JSON object.
func (c *client) ask(sql string, parameters ...string) (a answer, err error) {
	text, err := json.Marshal(sql)
	if err != nil {
		return a, err
	}
	body := fmt.Sprintf(`{"sql": {"query": %s, "parameters": [%s]}}`, text, strings.Join(parameters, ","))
	if err = c.call(http.MethodPost, "queries", strings.NewReader(body), &a); err == nil && a.QueryErrors != nil {
		err = fmt.Errorf("%v", a.QueryErrors)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", sql, err)
	}
	return a, err
}

func (c *client) query(sql string, parameters ...string) answer {
	c.t.Helper()
	a, err := c.ask(sql, parameters...)
	c.must(err)
	return a
}

// expect checks the rows of a query, given as a JSON array, on every access path.
func (c *client) expect(sql, want string, parameters ...string) {
	c.t.Helper()
	for _, hint := range hints {
		rows, err := json.Marshal(c.query(sql+hint, parameters...).Results)
		c.must(err)
		if got, want := c.canonical(rows), c.canonical([]byte(want)); got != want {
			c.t.Errorf("%s%s\ngot  %.2000s\nwant %s", sql, hint, got, want)
		}
	}
}

// canonical respells JSON so that only key order and the spelling of floats are lost.
func (c *client) canonical(text []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var v any
	c.must(decoder.Decode(&v))
	var out strings.Builder
	var spell func(v any)
	spell = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			out.WriteString("{")
			for _, key := range slices.Sorted(maps.Keys(v)) {
				fmt.Fprintf(&out, "%q:", key)
				spell(v[key])
			}
			out.WriteString("} ")
		case []any:
			out.WriteString("[")
			for _, elem := range v {
				spell(elem)
			}
			out.WriteString("] ")
		case json.Number:
			if f, err := v.Float64(); err == nil && strings.ContainsAny(string(v), ".eE") {
				fmt.Fprintf(&out, "float(%v) ", f)
			} else {
				fmt.Fprintf(&out, "%s ", v)
			}
		default:
			fmt.Fprintf(&out, "%#v ", v)
		}
	}
	spell(v)
	return out.String()
}

// server is a node in this process, with an empty collection docs.
type server struct {
	client
	config node.Config
	node   *node.Node
}

func newServer(t testing.TB) *server {
	s := &server{client: client{t: t}, config: node.Config{
		Data: t.TempDir(), KeyDir: t.TempDir(), HTTP: "127.0.0.1:0", AdminKey: adminKey,
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}}
	s.start()
	t.Cleanup(s.stop)
	s.createCollection()
	return s
}

func (s *server) start() {
	started, err := node.Start(s.t.Context(), s.config)
	s.must(err)
	s.node, s.url = started, started.URL
}

func (s *server) stop() {
	http.DefaultClient.CloseIdleConnections()
	s.must(s.node.Stop())
}

func (s *server) seal() { s.must(s.node.DB.Admin().Seal(s.t.Context(), collection)) }

func (s *server) merge() { s.must(s.node.DB.Admin().Merge(s.t.Context(), collection)) }

// inEveryState runs check now, after a seal, after a merge and after a restart.
func (s *server) inEveryState(check func()) {
	s.t.Helper()
	after := func(state string) {
		s.t.Helper()
		if check(); s.t.Failed() {
			s.t.Fatal("that was after the " + state)
		}
	}
	after("write")
	s.seal()
	after("seal")

	// A second segment gives the merge something to do.
	const extra = `{"_id": "deleted before the merge"}`
	s.write(extra)
	s.seal()
	s.must(s.change(http.MethodDelete, extra))
	s.merge()
	after("merge")

	s.stop()
	s.start()
	after("restart")
}
