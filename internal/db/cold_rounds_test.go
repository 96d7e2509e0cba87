package db

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
)

// slowStore is a folder that is only read, with a delay to each request.
type slowStore struct {
	driver.Bucket
	folder          *blob.Bucket
	delay           time.Duration
	requests, bytes atomic.Int64
}

// theSlowStore is what any slow:// URL opens.
var theSlowStore *slowStore

type slowOpener struct{}

func (slowOpener) OpenBucketURL(ctx context.Context, u *url.URL) (_ *blob.Bucket, err error) {
	theSlowStore.folder, err = folders{}.OpenBucketURL(ctx, u)
	return blob.NewBucket(theSlowStore), err
}

func init() { blob.DefaultURLMux().RegisterBucket("slow", slowOpener{}) }

func (*slowStore) ErrorCode(err error) gcerrors.ErrorCode { return gcerrors.Code(err) }

func (s *slowStore) NewRangeReader(ctx context.Context, key string, offset, n int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	s.requests.Add(1)
	s.bytes.Add(n)
	select {
	case <-time.After(s.delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	r, err := s.folder.NewRangeReader(ctx, key, offset, n, nil)
	return rangeReader{r}, err
}

type rangeReader struct{ io.ReadCloser }

func (rangeReader) Attributes() *driver.ReaderAttributes { return new(driver.ReaderAttributes) }
func (rangeReader) As(any) bool                          { return false }

// onSlowStore opens a closed database with an empty cache, under a clock that moves only when everything waits.
func (d *tiered) onSlowStore(t *testing.T, delay time.Duration, use func(*testing.T, *Session, *slowStore)) {
	cpu.Busy() // Its timer is the process's, and must not be made under the fake clock.
	synctest.Test(t, func(t *testing.T) {
		theSlowStore = &slowStore{delay: delay}
		db := must(Open(t.Context(), Options{Dir: d.dir, Manual: true, Cold: ColdOptions{Bucket: "slow://cold?dir=" + url.QueryEscape(d.cold)}}))
		use(t, db.Admin(), theSlowStore)
		check(t, db.Close())
		time.Sleep(time.Hour) // For whatever was left behind.
	})
}

// someEvents returns lines with a field for each way of searching a column.
func someEvents(n int) io.Reader {
	var lines []byte
	rng := rand.New(rand.NewPCG(11, 11))
	for i := range n {
		visit := uint64(i/8) * 0x9e3779b97f4a7c15
		lines = fmt.Appendf(lines, `{"_id":"e%d","_event_time":%d,"at":%d,"account":%d,"user":%d,"session":"%016x","token":"%016x%016x",`+
			`"size":%d,"amount":%d.%02d,"kind":"k%d","os":"os%d","city":"c%d","status":%d,"page":"/shelf/%d/book",`+
			`"note":"%x %x %x %x %x %x %x %x","items":[`,
			i, 1_600_000_000_000_000+i*1_000_000, 1000*i+rng.IntN(20_000), visit>>40%3000*331, visit>>8%9000*7_368_787, visit, uint64(i)*0x9e3779b97f4a7c15, 0,
			rng.IntN(400_000), rng.IntN(2000), rng.IntN(100), rng.IntN(4), visit>>20%3, visit>>30%900, max(200, 500-400*rng.IntN(50)), rng.IntN(25_000),
			rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64())
		for j := range rng.IntN(3) {
			lines = fmt.Appendf(lines, `%s{"sku":"P%d","price":%d}`, ","[:j], rng.IntN(30_000), rng.IntN(9000))
		}
		if lines = append(lines, ']'); i%5 == 0 {
			lines = fmt.Appendf(lines, `,"campaign":"sale %d"`, rng.IntN(200))
		}
		lines = append(lines, "}\n"...)
	}
	return bytes.NewReader(lines)
}

func TestSelectiveColdQueriesTakeFewRoundsAndBytes(t *testing.T) {
	const delay, mostRounds = 50 * time.Millisecond, 4
	d := &tiered{t: t, dir: t.TempDir(), cold: t.TempDir()}
	d.reopen()
	d.run(`CREATE COLLECTION docs WITH (shards = 3)`) // So that a merge leaves as many segments.
	must(d.Admin().Load(t.Context(), docs, someEvents(240_000)))
	queries := map[string]string{
		"id":              `SELECT at, kind, page, campaign, note FROM docs WHERE _id = 'e123456'`,
		"text":            `SELECT at, kind, page FROM docs WHERE session = '9e3779b97f4a7c15' ORDER BY at LIMIT 50`,
		"texts":           `SELECT COUNT(*), SUM(amount) FROM docs WHERE page IN ('/shelf/77/book', '/shelf/20000/book')`,
		"unique text":     `SELECT at, page FROM docs WHERE token = '9e3779b97f4a7c150000000000000000'`,
		"number":          `SELECT COUNT(*), SUM(amount) FROM docs WHERE user = 77 * 7368787`,
		"latest":          `SELECT at, kind, amount FROM docs WHERE user = 78 * 7368787 ORDER BY at DESC LIMIT 20`,
		"sparse number":   `SELECT COUNT(*), SUM(amount) FROM docs WHERE size BETWEEN 200000 AND 200019`,
		"period":          `SELECT COUNT(*), SUM(amount) FROM docs WHERE at >= 100000000 AND at < 101500000`,
		"period and more": `SELECT kind, SUM(amount) FROM docs WHERE account = 331 AND at >= 60000000 AND at < 120000000 GROUP BY kind ORDER BY kind`,
		"four equalities": `SELECT COUNT(*), SUM(amount) FROM docs WHERE city IN ('c7', 'c8', 'c9') AND status = 500 AND os = 'os1' AND kind IN ('k1', 'k2')`,
		"element":         `SELECT COUNT(*), SUM(i.price) FROM docs d, UNNEST(d.items) AS i WHERE i.sku = 'P4242'`,
	}
	check(t, d.Admin().Seal(t.Context(), docs))
	want := map[string]string{}
	for name, sql := range queries {
		want[name] = d.run(sql)
	}
	d.run(`ALTER COLLECTION docs SET (local_secs = 1)`)
	check(t, d.Admin().Merge(t.Context(), docs))
	check(t, d.Close())
	size := bytesIn(d.cold, ".segment")

	for name, sql := range queries {
		d.onSlowStore(t, delay, func(t *testing.T, s *Session, store *slowStore) {
			began := time.Now()
			got, err := ask(s, sql, nil)
			rounds, fetched := time.Since(began)/delay, store.bytes.Load()
			if got != want[name] || got == "" || err != nil {
				t.Errorf("%s gives %s, %v; want %s", name, got, err, want[name])
			}
			limit := size / 100
			if name == "unique text" { // It compares 19 texts in each segment, and these segments are a tenth of the usual size.
				limit *= 3
			}
			if rounds < 1 || rounds > mostRounds || fetched >= limit {
				t.Errorf("%s took %d rounds and %d of %d bytes", name, rounds, fetched, size)
			}
		})
	}

	d.onSlowStore(t, time.Hour, func(t *testing.T, s *Session, _ *slowStore) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		_, err := s.Query(ctx, Query{SQL: queries["number"]}, new(rowText))
		if wantKind(t, err, fault.Timeout); time.Since(began) > 2*time.Second {
			t.Errorf("a query that had a second waited %v for the store", time.Since(began))
		}
	})
}
