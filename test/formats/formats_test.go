// Package formats holds a small data folder of each version of the stored formats. Every release must open them all.
package formats

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/value"
	"github.com/basalt-db/basalt/test/internal/harness"
)

const expectedFile = "expected.json"

// expected is kept with each folder, so that it does not depend on the code that makes later ones.
type expected struct {
	Key    string   `json:"key"` // Of a user who may read only some rows.
	Reads  []answer `json:"reads"`
	Writes []answer `json:"writes"` // Each follows those before it.
}

// answer is a statement with its result.
type answer struct {
	SQL    string `json:"sql"`
	AsUser bool   `json:"as_user,omitzero"`
	Index  string `json:"index,omitzero"` // That it uses.
	Rows   int    `json:"rows"`
	Start  string `json:"start"`
	Digest string `json:"digest"`
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(harness.Explain(err))
	}
}

// spell appends a value with the kinds of all its parts, which JSON alone would lose.
func spell(dst []byte, v value.Value) []byte {
	switch dst = append(dst, v.Kind().String()...); v.Kind() {
	case value.Array:
		for _, elem := range v.Elems() {
			dst = spell(append(dst, ' '), elem)
		}
	case value.Object:
		dst = spellMembers(dst, v.Members())
	default:
		dst = value.AppendJSON(append(dst, ' '), v)
	}
	return append(dst, ';')
}

func spellMembers(dst []byte, members []value.Member) []byte {
	for _, m := range members {
		dst = spell(fmt.Appendf(dst, " %q:", m.Key), m.Value)
	}
	return dst
}

// ask returns a with the result that a database gives, and the indexes that it used.
func ask(d *db.DB, key string, a answer) (answer, []string, error) {
	s := d.Admin()
	if a.AsUser {
		s = must(d.Authenticate(key))
	}
	var result harness.Result
	stats, err := s.Query(context.Background(), db.Query{SQL: a.SQL}, &result)
	var text []byte
	for _, row := range result.Rows {
		text = append(spellMembers(text, row), '\n')
	}
	a.Rows, a.Start, a.Digest = len(result.Rows), fmt.Sprintf("%.200s", text), fmt.Sprintf("%x", sha256.Sum256(text))
	return a, stats.Indexes, err
}

func (e *expected) compare(t *testing.T, d *db.DB, when string, answers []answer, indexed bool) {
	t.Helper()
	for _, want := range answers {
		got, used, err := ask(d, e.Key, want)
		if err != nil || got != want {
			t.Errorf("%s: %s\n got %d rows: %s %v\nwant %d rows: %s", when, want.SQL, got.Rows, got.Start, err, want.Rows, want.Start)
		}
		if indexed && want.Index != "" && !slices.Contains(used, want.Index) {
			t.Errorf("%s: %s used %q, and not %s", when, want.SQL, used, want.Index)
		}
	}
}

func open(t *testing.T, dir string) *db.DB {
	d := must(db.Open(t.Context(), db.Options{Dir: dir, Manual: true}))
	t.Cleanup(func() { check(d.Close()) })
	return d
}

func TestEveryFolderOpensWhole(t *testing.T) {
	archives := must(filepath.Glob("testdata/v*.zip"))
	if len(archives) == 0 {
		t.Fatal("there is no folder to open")
	}
	slices.SortStableFunc(archives, func(a, b string) int { return len(a) - len(b) }) // So that v10 follows v9.
	for i, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, dir := must(zip.OpenReader(path)), t.TempDir()
			check(os.CopyFS(dir, archive))
			check(archive.Close())
			var e expected
			check(json.Unmarshal(must(os.ReadFile(filepath.Join(dir, expectedFile))), &e))
			checkFiles(t, dir)

			// Index files are derived, so a release may build those of earlier versions again.
			newest := i == len(archives)-1
			stored := must(filepath.Glob(filepath.Join(dir, "bucket", "*", "*.index")))
			d := open(t, dir)
			e.compare(t, d, "as it was left", e.Reads, newest)
			if newest {
				checkIndexes(t, d, stored)
			}

			for _, c := range must(d.Admin().Collections(t.Context(), "")) {
				name := db.Name{Workspace: c.Workspace, Name: c.Name}
				check(d.Admin().Seal(t.Context(), name))
				check(d.Admin().Merge(t.Context(), name))
			}
			check(d.Close())
			d = open(t, dir)
			e.compare(t, d, "once rewritten", e.Reads, true)
			e.compare(t, d, "in going on", e.Writes, false)
		})
	}
}

func checkFiles(t *testing.T, dir string) {
	check(db.Check(t.Context(), dir, db.ColdOptions{}, func(c db.Checked) {
		if c.Err != nil {
			t.Errorf("%s: %v", c.Name, c.Err)
		}
	}))
}

// checkIndexes makes sure that there is an index of every kind, and that their files are those that were stored.
func checkIndexes(t *testing.T, d *db.DB, stored []string) {
	var kinds []string
	for _, x := range d.Admin().Indexes("") {
		if kinds = append(kinds, x.Kind); x.Status() != "READY" || x.Bytes == 0 {
			t.Errorf("index %s is %s, with %d bytes", x.Label(), x.Status(), x.Bytes)
		}
	}
	for kind := range index.Kinds() {
		if !slices.Contains(kinds, kind) {
			t.Errorf("the newest folder has no %s index", kind)
		}
	}
	if len(stored) < len(kinds) {
		t.Errorf("%d indexes had %d files", len(kinds), len(stored))
	}
	for _, path := range stored {
		if _, err := os.Stat(path); err != nil {
			t.Errorf("a stored index was not kept: %v", err)
		}
	}
}
