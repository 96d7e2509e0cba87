package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

func generated(t *testing.T, docs int, seed uint64) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := generate(t.Context(), &out, docs, seed); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestDataFollowsFromTheSeed(t *testing.T) {
	const docs = 2*chunkDocs + 7
	data := generated(t, docs, 1)
	if !bytes.Equal(data, generated(t, docs, 1)) {
		t.Error("the same seed gave different data")
	}
	if bytes.Equal(data, generated(t, docs, 2)) {
		t.Error("another seed gave the same data")
	}
	ids := map[string]bool{}
	for line := range bytes.Lines(data) {
		var d document
		if err := json.Unmarshal(line, &d); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		ids[d.ID] = true
	}
	if len(ids) != docs {
		t.Errorf("%d distinct ids, want %d", len(ids), docs)
	}
	if size := len(data) / docs; size < 450 || size > 550 {
		t.Errorf("%d bytes a document, want about 500", size)
	}
}

func TestInterruptedGenerationLeavesNoFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	if err := generateFile(ctx, dir+"/events", minDocs, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestParametersAreDistinctAndComplete(t *testing.T) {
	dir := t.TempDir()
	s, err := New(t.Context(), dir, minDocs, 1, Standard)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := New(t.Context(), dir, minDocs, 1, Standard); err != nil || !reflect.DeepEqual(s, again) {
		t.Errorf("the suite changed when made again (%v)", err)
	}
	for _, q := range s.Queries {
		seen := map[string]bool{}
		for _, sets := range [][]suite.Params{q.Warmup, q.Timed} {
			for _, params := range sets {
				if seen[fmt.Sprint(params)] {
					t.Errorf("%s repeats %v", q.Name, params)
				}
				seen[fmt.Sprint(params)] = true
			}
		}
		for engine, sql := range q.SQL {
			used := suite.Params{}
			suite.Substitute(sql, func(name string) string {
				used[name] = q.Timed[0][name]
				return ""
			})
			if !reflect.DeepEqual(used, q.Timed[0]) {
				t.Errorf("%s on %s uses %v, given %v", q.Name, engine, used, q.Timed[0])
			}
		}
	}
}
