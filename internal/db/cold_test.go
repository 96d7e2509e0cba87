package db

import (
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"

	"github.com/basalt-db/basalt/internal/fault"
)

// folders opens a bucket whose folder may go away and come back.
type folders struct{}

func (folders) OpenBucketURL(_ context.Context, u *url.URL) (*blob.Bucket, error) {
	parent, name := filepath.Split(u.Query().Get("dir"))
	b, err := fileblob.OpenBucket(parent, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	return blob.PrefixedBucket(b, name+"/"), err
}

func init() { blob.DefaultURLMux().RegisterBucket("folder", folders{}) }

// tiered is a database with a folder for its cold bucket, and twin collections: only docs has a policy.
type tiered struct {
	*DB
	t         *testing.T
	dir, cold string
	cache     int64
}

func (d *tiered) options() ColdOptions {
	return ColdOptions{Bucket: "folder://cold?dir=" + url.QueryEscape(d.cold), Cache: d.cache}
}

func (d *tiered) reopen() {
	if d.DB != nil {
		check(d.t, d.Close())
	}
	d.DB = must(Open(d.t.Context(), Options{Dir: d.dir, Manual: true, Cold: d.options()}))
}

func (d *tiered) run(sql string) string { return must(ask(d.Admin(), sql, nil)) }

func (d *tiered) both(sql string) {
	d.t.Helper()
	got, err := ask(d.Admin(), fmt.Sprintf(sql, "docs"), nil)
	if want := d.run(fmt.Sprintf(sql, "twin")); got != want || err != nil {
		d.t.Errorf("%s\n got %.300s, %v\nwant %.300s", sql, got, err, want)
	}
}

func bytesIn(dir, suffix string) (n int64) {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && strings.Contains(path, suffix) {
			n += must(e.Info()).Size()
		}
		return nil
	})
	return n
}

func newTiered(t *testing.T, cache int64) *tiered {
	d := &tiered{t: t, dir: t.TempDir(), cold: t.TempDir(), cache: cache}
	d.reopen()
	t.Cleanup(func() { check(t, d.Close()) })
	d.run(`CREATE COLLECTION twin`)
	d.run(`CREATE COLLECTION docs WITH (local_secs = 86400)`)
	d.run(`CREATE AGGREGATING INDEX totals ON docs (kind, SUM(n))`)
	d.run(`CREATE TEXT INDEX words ON docs (note)`)
	d.both(`INSERT INTO %s SELECT CAST(n AS string) AS _id, TIMESTAMP '2020-01-01T00:00:00Z' + SECONDS(n) AS _event_time, n, n %% 7 AS kind,
		'user ' || CAST(n %% 9000 AS string) AS who, 'note ' || TO_HEX(SHA256(CAST(n AS string))) AS note,
		CASE WHEN n %% 3 = 0 THEN [{'sku': n %% 500}, {'sku': 'x'}] END AS items FROM UNNEST(SEQUENCE(1, 30000)) AS n`)
	check(t, d.Admin().Seal(t.Context(), docs))
	check(t, d.Admin().Merge(t.Context(), docs))
	return d
}

var coldQueries = []string{
	`SELECT * FROM %s WHERE who = 'user 77' ORDER BY n`,
	`SELECT n, note FROM %s WHERE _id IN ('5', '29999') ORDER BY n`,
	`SELECT kind, SUM(n) AS total FROM %s GROUP BY kind ORDER BY kind`,
	`SELECT MAX(note) AS last, COUNT(DISTINCT who) AS people FROM %s WHERE kind > 2`,
	`SELECT COUNT(*) AS n FROM %s d, UNNEST(d.items) AS i WHERE i.sku = 21`,
	`SELECT n FROM %s WHERE TEXT_MATCH(note, 'ab*') ORDER BY n`,
	`SELECT n FROM %s ORDER BY note DESC LIMIT 3`,
}

func TestColdDataMovesAndAnswers(t *testing.T) {
	d := newTiered(t, 0)
	id := must(d.Admin().Collection(docs)).ID
	local := func() int64 { return bytesIn(filepath.Join(d.dir, "bucket", id), ".segment") }
	if moved := bytesIn(d.cold, ".segment"); local() > moved/4 {
		t.Fatalf("%d bytes are local, and %d have moved", local(), moved)
	}
	for _, sql := range coldQueries {
		d.reopen()
		d.both(sql)
	}

	// Without the store the server starts, takes new documents, and fails what needs the rest.
	check(t, os.Rename(d.cold, d.cold+".away"))
	d.reopen()
	d.both(`INSERT INTO %s VALUES ({'_id': 'new', 'n': 0, '_event_time': TIMESTAMP '2020-01-01T00:00:00Z'})`)
	_, err := ask(d.Admin(), `SELECT MAX(note) FROM docs`, nil)
	wantKind(t, err, fault.Unavailable)
	check(t, os.Rename(d.cold+".away", d.cold))

	d.both(`UPDATE %s SET n = -n WHERE kind = 3`)
	d.both(`DELETE FROM %s WHERE kind = 4`)
	for range 2 {
		for _, sql := range coldQueries {
			d.both(sql)
		}
		check(t, d.Admin().Seal(t.Context(), docs))
		check(t, d.Admin().Merge(t.Context(), docs))
	}
	if objects := must(filepath.Glob(filepath.Join(d.cold, id, "*.segment.*"))); len(objects) != 1 {
		t.Errorf("a merge left the objects %v", objects)
	}

	check(t, d.Close())
	check(t, Check(t.Context(), d.dir, d.options(), func(c Checked) { check(t, c.Err) }))
	check(t, Check(t.Context(), d.dir, ColdOptions{}, func(c Checked) {
		if named := c.Err != nil && strings.Contains(c.Err.Error(), "--cold-bucket"); named != (c.Name == docs) {
			t.Errorf("without the bucket, %s gives %v", c.Name, c.Err)
		}
	}))
	d.reopen()
	d.run(`DROP COLLECTION docs`)
	if left := bytesIn(d.cold, "") + local(); left != 0 {
		t.Errorf("%d bytes outlive the collection", left)
	}
}

// Every query overflows this cache, so files are replaced under those that read them.
func TestEvictionChangesNoAnswer(t *testing.T) {
	d := newTiered(t, 1)
	var readers sync.WaitGroup
	for first := range 3 {
		readers.Go(func() {
			for i := range 2 * len(coldQueries) {
				d.both(coldQueries[(first+i)%len(coldQueries)])
			}
		})
	}
	readers.Wait()
	check(t, os.Rename(d.cold, d.cold+".away"))
	defer func() { check(t, os.Rename(d.cold+".away", d.cold)) }()
	for until := time.Now().Add(time.Minute); time.Now().Before(until); {
		if _, err := ask(d.Admin(), `SELECT MAX(note) FROM docs HINT(access_path=column_scan)`, nil); err != nil {
			return // It is no longer cached.
		}
	}
	t.Error("the cache kept more than its limit")
}

func TestLocalSecsNeedsABucket(t *testing.T) {
	_, s := open(t, t.TempDir())
	_, err := ask(s, `CREATE COLLECTION docs WITH (local_secs = 60)`, nil)
	wantKind(t, err, fault.Invalid)
}
