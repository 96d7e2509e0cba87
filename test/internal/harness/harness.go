// Package harness drives a database from tests, through the facade that every door calls.
//
// The database seals and merges only when told to, so a test decides exactly where its rows lie.
package harness

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

// Hints end a query to choose each access path, starting with the engine's own choice.
var Hints = []string{"", " HINT(access_path=index_filter)", " HINT(access_path=column_scan)"}

// DB is a database in a temporary folder. A failure of anything but a query ends the test.
type DB struct {
	t      testing.TB
	dir    string
	db     *db.DB
	reader *db.DB // Runs statements. In a cluster it may be another node.
	reopen func()
	// background has the nodes, if they work as a server does. Otherwise an index is built by the call that makes it due.
	background []*db.DB
}

// OnlyClusters reports whether BASALT_TEST_CLUSTER is set.
func OnlyClusters() bool { return os.Getenv("BASALT_TEST_CLUSTER") != "" }

// Open returns an empty database that lasts as long as the test. Under [OnlyClusters], it is [OpenCluster].
func Open(t testing.TB) *DB {
	if OnlyClusters() {
		return OpenCluster(t)
	}
	d := &DB{t: t, dir: t.TempDir()}
	d.reopen = func() {
		d.must(d.db.Close())
		d.open()
	}
	d.open()
	t.Cleanup(func() { d.must(d.db.Close()) })
	return d
}

func (d *DB) open() {
	var err error
	d.db, err = db.Open(d.t.Context(), db.Options{Dir: d.dir, Manual: true})
	d.must(err)
	d.reader = d.db
}

func (d *DB) must(err error) {
	if err != nil {
		d.t.Helper()
		d.t.Fatal(Explain(err))
	}
}

// Explain returns an error's message and, for a recovered panic, its stack.
func Explain(err error) string {
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Stack != nil {
		return err.Error() + "\n" + string(e.Stack)
	}
	return err.Error()
}

// name returns the full name of a collection, which it creates if need be.
func (d *DB) name(collection string) db.Name {
	name := db.Name{Workspace: db.DefaultWorkspace, Name: collection}
	if _, err := d.Admin().Collection(name); err != nil {
		_, err := d.Admin().CreateCollection(d.t.Context(), name, "")
		d.must(err)
	}
	return name
}

// Write stores JSON documents in one request, and returns the errors of those that were refused.
func (d *DB) Write(collection string, docs []string) (refused []error) {
	written, err := d.db.Admin().AddDocuments(d.t.Context(), d.name(collection), []byte("["+strings.Join(docs, ",")+"]"))
	d.must(err)
	for _, status := range written.Documents {
		if status.Err != nil {
			refused = append(refused, status.Err)
		}
	}
	return refused
}

// Load stores JSON documents as a bulk load, which must take them all.
func (d *DB) Load(collection string, docs []string) {
	report, err := d.db.Admin().Load(d.t.Context(), d.name(collection), strings.NewReader(strings.Join(docs, "\n")))
	d.must(err)
	if report.Refused > 0 {
		d.t.Fatalf("the load refused documents: %v", report.Errors)
	}
}

// Delete deletes documents.
func (d *DB) Delete(collection string, ids []string) {
	_, err := d.db.Admin().DeleteDocuments(d.t.Context(), d.name(collection), ids)
	d.must(err)
}

// Seal moves a collection's fresh rows into a segment.
func (d *DB) Seal(collection string) {
	d.must(d.db.Admin().Seal(d.t.Context(), d.name(collection)))
	d.awaitIndexes()
}

// Merge merges a collection's segments.
func (d *DB) Merge(collection string) {
	d.must(d.db.Admin().Merge(d.t.Context(), d.name(collection)))
	d.awaitIndexes()
}

// Reopen closes the database and opens it again, which also empties its plan cache.
func (d *DB) Reopen() { d.reopen() }

// awaitIndexes returns once no node shows an optional index as being built.
func (d *DB) awaitIndexes() {
	for _, node := range d.background {
		Eventually(d.t, "the indexes are built", func() bool {
			return !slices.ContainsFunc(node.Admin().Indexes(""), func(x db.Index) bool { return x.Status() == "BUILDING" })
		})
	}
}

// Facade returns the database itself. It lasts until [DB.Reopen].
func (d *DB) Facade() *db.DB { return d.db }

// Result is the whole answer to a query.
type Result struct {
	Columns []string
	Rows    [][]value.Member
	Stats   db.Stats
}

// Start implements [db.Receiver].
func (r *Result) Start(h db.Header) error {
	r.Columns = h.Columns
	return nil
}

// Row implements [db.Receiver].
func (r *Result) Row(fields []value.Member) error {
	row := make([]value.Member, len(fields))
	for i, f := range fields {
		row[i] = value.Member{Key: strings.Clone(f.Key), Value: f.Value.Clone()}
	}
	r.Rows = append(r.Rows, row)
	return nil
}

// Query runs a statement.
func (d *DB) Query(sql string, params map[string]value.Value) (Result, error) {
	var r Result
	stats, err := d.reader.Admin().Query(d.t.Context(), db.Query{SQL: sql, Params: params}, &r)
	if r.Stats = stats; err == nil && strings.HasSuffix(stats.Tag, " INDEX") {
		d.awaitIndexes()
	}
	return r, err
}

// Admin returns the session that the other methods use. It lasts until [DB.Reopen].
func (d *DB) Admin() *db.Session { return d.db.Admin() }

// SealAll moves the fresh rows of every collection into segments.
func (d *DB) SealAll() {
	all, err := d.Admin().Collections(d.t.Context(), "")
	d.must(err)
	for _, c := range all {
		d.must(d.Admin().Seal(d.t.Context(), db.Name(c.FullName())))
	}
	d.awaitIndexes()
}
