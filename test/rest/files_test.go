package rest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// TestPublicFilesReadBackEqual needs real JSON files, which are not in the repository.
func TestPublicFilesReadBackEqual(t *testing.T) {
	files, err := filepath.Glob("../../../shared/data/json/*.gz")
	if err != nil || len(files) == 0 {
		t.Skip("there are no files in ../shared/data/json")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := newServer(t)
			compressed, err := os.ReadFile(file)
			s.must(err)
			want := s.sorted(s.records(compressed))
			s.load(len(want), bytes.NewReader(compressed))
			s.inEveryState(func() {
				got := s.sorted(s.query(selectAll).Results)
				if len(got) != len(want) {
					t.Fatalf("got %d documents, want %d", len(got), len(want))
				}
				for i := range want {
					if got[i] != want[i] {
						t.Fatalf("got  %.2000s\nwant %.2000s", got[i], want[i])
					}
				}
			})
		})
	}
}

// records returns the documents of a gzip file that holds NDJSON or one array.
func (c *client) records(compressed []byte) (docs []json.RawMessage) {
	text, err := gzip.NewReader(bytes.NewReader(compressed))
	c.must(err)
	for decoder := json.NewDecoder(text); decoder.More(); {
		var record json.RawMessage
		if c.must(decoder.Decode(&record)); record[0] == '[' {
			c.must(json.Unmarshal(record, &docs))
		} else {
			docs = append(docs, record)
		}
	}
	return docs
}

func (c *client) sorted(docs []json.RawMessage) []string {
	texts := make([]string, len(docs))
	for i, doc := range docs {
		texts[i] = c.canonical(doc)
	}
	slices.Sort(texts)
	return texts
}
