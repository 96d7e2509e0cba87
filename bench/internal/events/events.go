// Package events is the suite of selective queries and scans on nested web events.
//
// The file and every query parameter follow from the seed and the number of documents alone.
package events

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// The sizes that the generator supports: enough for distinct parameters, few enough for distinct ids.
const (
	minDocs = 10_000
	maxDocs = 500_000_000
)

// sampleDocs is how many documents the parameters are drawn from.
const sampleDocs = 10_000

// New returns the suite with a set of queries, first generating its file in the folder dir/Key unless it is there.
func New(ctx context.Context, dir string, docs int, seed uint64, set Set) (*suite.Suite, error) {
	if docs < minDocs || docs > maxDocs {
		return nil, fmt.Errorf("the events suite takes %d to %d documents, not %d", minDocs, maxDocs, docs)
	}
	key := fmt.Sprintf("events-v%d-seed%d-%d", dataVersion, seed, docs)
	path := filepath.Join(dir, key, "events.ndjson")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := generateFile(ctx, path, docs, seed); err != nil {
			return nil, fmt.Errorf("generating events: %w", err)
		}
	}
	documents, err := sample(path, seed)
	if err != nil {
		return nil, fmt.Errorf("sampling %s: %w", path, err)
	}
	s := &suite.Suite{Key: key, Tables: []suite.Table{{Name: "events", File: path, Docs: docs}}, Setup: setup}
	for _, t := range set(documents) {
		query, err := t.instantiate(documents)
		if err != nil {
			return nil, err
		}
		s.Queries = append(s.Queries, query)
	}
	return s, nil
}

// document is the fields of an event that parameters are drawn from.
type document struct {
	ID                     string `json:"_id"`
	Account                int64  `json:"account_id"`
	User                   int64  `json:"user_id"`
	Session                string `json:"session_id"`
	TS                     time.Time
	Kind, URL, Message     string
	Status, Duration, Size int64
	Device                 struct{ OS string }
	Geo                    struct{ Country, City string }
	Items                  []struct{ SKU string }
}

// sample reads the documents that follow random offsets of the file.
func sample(path string, seed uint64) (documents []document, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	lines := bufio.NewReader(nil)
	window := 2 * int64(lines.Size()) // Longer than any two lines.
	if info.Size() <= window {
		return nil, errors.New("the file is cut short; delete it")
	}
	random := rand.New(rand.NewPCG(seed, 1))
	documents = make([]document, sampleDocs)
	for i := range documents {
		lines.Reset(io.NewSectionReader(file, random.Int64N(info.Size()-window), window))
		if _, err := lines.ReadSlice('\n'); err != nil {
			return nil, err
		}
		if err := json.NewDecoder(lines).Decode(&documents[i]); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
