package engine

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/bench/internal/answer"
	"github.com/basalt-db/basalt/bench/internal/suite"
)

func TestRESTClient(t *testing.T) {
	replies := map[string]string{
		`{"sql":{"parameters":[{"name":"n","value":7},{"name":"t","value":"2026-01-01T00:00:00Z"}],"query":"good"}}`: `{"column_fields":[{"name":"s"}],
			"results":[{"i":9007199254740993,"f":1.5,"s":"x"},{"f":{"__rockset_type":"date","value":"2026-01-01"}}]}`,
		`{"sql":{"parameters":[],"query":"late"}}`: `{"results":[],"query_errors":[{"message":"overflow"}]}`,
	}
	callers := make(chan string, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callers <- r.RemoteAddr
		body, _ := io.ReadAll(r.Body)
		reply, ok := replies[string(body)]
		if !ok || r.Header.Get("Authorization") != "ApiKey secret" {
			http.Error(w, "refused", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	client := &Client{address: server.Listener.Addr().String(), key: "secret"}
	defer client.HangUp()

	rows, _, err := client.Query(t.Context(), "good", suite.Params{"n": int64(7), "t": time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)})
	if want := []answer.Row{{"x", int64(9007199254740993), 1.5}, {nil, nil, "2026-01-01"}}; err != nil || !reflect.DeepEqual(rows, want) {
		t.Fatalf("got %v, %v; want %v", rows, err, want)
	}
	first := <-callers
	for sql, want := range map[string]string{"late": "overflow", "bad": "refused"} {
		if _, _, err := client.Query(t.Context(), sql, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: got %v, want %q", sql, err, want)
		}
		if caller := <-callers; caller != first {
			t.Errorf("%s came on a new connection", sql)
		}
	}
}
