package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

func TestU1OldVersionNeverReturns(t *testing.T) {
	s := newServer(t)
	s.write(`{"_id": "t1", "state": "open"}`)
	s.seal()
	s.write(`{"_id": "t1", "state": "done"}`)
	s.inEveryState(func() {
		s.expect(`SELECT COUNT(*) AS n FROM docs`, `[{"n": 1}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE state = 'open'`, `[{"n": 0}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE state = 'done'`, `[{"n": 1}]`)
	})
}

func TestU2CountsHoldWhileRewritten(t *testing.T) {
	const ids, writers, batch = 50_000, 4, 200
	s := newServer(t)
	s.generate(ids, func(i int) string { return fmt.Sprintf(`{"_id": "%d", "n": 0}`, i) })
	check := func() {
		s.expect(`SELECT COUNT(*) AS n FROM docs`, `[{"n": 50000}]`)
		s.expect(`SELECT COUNT(*) AS n FROM docs WHERE n >= 0`, `[{"n": 50000}]`)
		s.expect(`SELECT COUNT(DISTINCT _id) AS n FROM docs`, `[{"n": 50000}]`)
		s.expect(`SELECT _id FROM docs WHERE _id = '7'`, `[{"_id": "7"}]`)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var writes, merges atomic.Int64
	for w := range writers {
		group.Go(func() (err error) {
			random, docs := rand.New(rand.NewPCG(uint64(w), 0)), make([]string, batch)
			for ctx.Err() == nil && err == nil {
				n := writes.Add(1)
				for i := range docs {
					docs[i] = fmt.Sprintf(`{"_id": "%d", "n": %d}`, random.IntN(ids), n)
				}
				docs[0] = fmt.Sprintf(`{"_id": "7", "n": %d}`, n)
				err = s.change(http.MethodPost, docs...)
			}
			return err
		})
	}
	group.Go(func() (err error) {
		for i := 1; ctx.Err() == nil && err == nil; i++ {
			if err = s.node.DB.Admin().Seal(t.Context(), collection); err == nil && i%3 == 0 {
				err = s.node.DB.Admin().Merge(t.Context(), collection)
				merges.Add(1)
			}
		}
		return err
	})
	for round := 0; ctx.Err() == nil && !t.Failed() && (round < size(10, 300) || merges.Load() < 4 || writes.Load()*batch < 2*ids); round++ {
		check()
	}
	stop()
	s.must(group.Wait())
	s.inEveryState(check)
}

func TestU3LastInRequestWins(t *testing.T) {
	s := newServer(t)
	for range 2 {
		s.write(`{"_id": "k", "n": 1}`, `{"_id": "k", "n": 2}`, `{"_id": "k", "n": 3}`)
		s.inEveryState(func() {
			s.expect(`SELECT _id, n FROM docs`, `[{"_id": "k", "n": 3}]`)
			s.expect(`SELECT n FROM docs WHERE _id = 'k'`, `[{"n": 3}]`)
			s.expect(`SELECT n FROM docs WHERE n < 3`, `[]`)
		})
	}
}

type written struct {
	Data []struct {
		Status  string
		Ignored bool
		Error   struct{ Message string }
	}
	Offset string `json:"last_offset"`
}

// send makes a write with an idempotency key, unless that is empty, and returns the reply.
func (c *client) send(method, key string, docs ...string) (w written, err error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+"/v1/orgs/self/"+collectionPath+"/docs",
		strings.NewReader(`{"data": [`+strings.Join(docs, ",")+"]}"))
	if err != nil {
		return w, err
	}
	request.Header.Set("Authorization", "ApiKey "+adminKey)
	request.Header.Set("Idempotency-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return w, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return w, fmt.Errorf("%s: %s", method, response.Status)
	}
	return w, json.NewDecoder(response.Body).Decode(&w)
}

func (c *client) sent(method string, docs ...string) written {
	c.t.Helper()
	w, err := c.send(method, "", docs...)
	c.must(err)
	return w
}

func newVersionedServer(t *testing.T) *server {
	s := newServer(t)
	s.must(s.call(http.MethodPut, collectionPath, strings.NewReader(`{"version_field": "v"}`), new(any)))
	return s
}

func TestU4HighestVersionWins(t *testing.T) {
	s := newVersionedServer(t)
	s.write(`{"_id": "a", "v": 7, "text": "first"}`)
	if late := s.sent(http.MethodPost, `{"_id": "a", "v": 5, "text": "late"}`); !late.Data[0].Ignored {
		t.Errorf("the late write gave %+v", late)
	}
	s.write(`{"_id": "a", "v": 7, "text": "second"}`)
	for _, step := range []func(){func() {}, s.seal, func() { s.stop(); s.start() }} {
		step()
		s.write(`{"_id": "a", "v": 6, "text": "late"}`)
		s.expect(`SELECT v, text FROM docs`, `[{"v": 7, "text": "second"}]`)
	}
}

func TestU5DeleteIsRemembered(t *testing.T) {
	s := newVersionedServer(t)
	s.write(`{"_id": "a", "v": 1}`)
	s.write(`{"_id": "a", "v": 3, "_op": "DELETE"}`)
	for _, step := range []func(){s.seal, s.merge, s.stop, s.start} {
		step()
	}
	s.write(`{"_id": "a", "v": 2}`)
	s.expect(`SELECT COUNT(*) AS n FROM docs`, `[{"n": 0}]`)
	s.expect(`SELECT * FROM docs WHERE _id = 'a'`, `[]`)
	s.write(`{"_id": "a", "v": 4}`)
	s.expect(`SELECT v FROM docs`, `[{"v": 4}]`)
}

func TestU6UpsertKeepsWhatIsLeftOut(t *testing.T) {
	s := newServer(t)
	s.write(`{"_id": "p", "size": 3, "note": "x", "tag": "y"}`)
	s.seal()
	s.write(`{"_id": "p", "_op": "UPSERT", "note": null}`)
	s.inEveryState(func() {
		s.expect(`SELECT size, tag, note FROM docs`, `[{"size": 3, "tag": "y", "note": null}]`)
		s.expect(`SELECT _id FROM docs WHERE note IS UNDEFINED`, `[]`)
	})
}

func TestU7ConcurrentPatchesAllCount(t *testing.T) {
	s, times := newServer(t), size(200, 1000)
	s.write(`{"_id": "d", "hits": 0}`)
	var group errgroup.Group
	for _, field := range []string{"a", "b"} {
		group.Go(func() (err error) {
			for i := 1; i <= times && err == nil; i++ {
				err = s.change(http.MethodPatch, fmt.Sprintf(`{"_id": "d", "patch": [{"op": "ADD", "path": "/%s", "value": %d},
					{"op": "INCREMENT", "path": "/hits", "value": 1}]}`, field, i))
			}
			return err
		})
	}
	s.must(group.Wait())
	s.inEveryState(func() {
		s.expect(`SELECT a, b, hits FROM docs`, fmt.Sprintf(`[{"a": %d, "b": %d, "hits": %d}]`, times, times, 2*times))
	})
}

func TestU8FailedPatchChangesNothing(t *testing.T) {
	s := newServer(t)
	s.write(`{"_id": "a", "n": 1}`, `{"_id": "b", "n": 1}`, `{"_id": "c", "n": 1}`)
	const bump = `{"op": "INCREMENT", "path": "/n", "value": 1}`
	d := s.sent(http.MethodPatch, `{"_id": "a", "patch": [`+bump+`]}`,
		`{"_id": "b", "patch": [`+bump+`, {"op": "REMOVE", "path": "/none"}]}`,
		`{"_id": "c", "patch": [`+bump+`]}`, `{"_id": "unknown", "patch": [`+bump+`]}`).Data
	if got := d[0].Status + d[1].Status + d[2].Status + d[3].Status; got != "PATCHEDERRORPATCHEDERROR" ||
		!strings.HasPrefix(d[1].Error.Message, "operation 2") {
		t.Errorf("the statuses are %+v", d)
	}
	s.inEveryState(func() { s.expect(`SELECT n FROM docs ORDER BY _id`, `[{"n": 2}, {"n": 1}, {"n": 2}]`) })
}

// TestKilledServerLosesNothing has the kill.
func TestU9FenceHasPassedOnceAcknowledged(t *testing.T) {
	s := newServer(t)
	offset := s.sent(http.MethodPost, `{"_id": "a"}`).Offset
	s.inEveryState(func() {
		var own, future struct{ Data struct{ Passed bool } }
		s.must(s.call(http.MethodPost, collectionPath+"/offsets/commit", strings.NewReader(`{"name": ["`+offset+`"]}`), &own))
		s.must(s.call(http.MethodGet, collectionPath+"/offsets/commit?fence="+offset+"000", nil, &future))
		if !own.Data.Passed || future.Data.Passed {
			t.Errorf("passed: the write's offset %t, a later one %t", own.Data.Passed, future.Data.Passed)
		}
		s.expect(`SELECT _id FROM docs`, `[{"_id": "a"}]`)
	})
}

func TestU10SpaceReturnsUnasked(t *testing.T) {
	s, n := newServer(t), size(40_000, 1_000_000)
	s.generate(n, func(i int) string { return fmt.Sprintf(`{"_id": "%d", "text": "%x"}`, i, uint64(i)*0x9e3779b97f4a7c15) })
	used := func() (bytes int64) {
		for s.node.DB.Jobs() > 0 {
			time.Sleep(5 * time.Millisecond)
		}
		s.must(filepath.Walk(s.config.Data, func(path string, info fs.FileInfo, err error) error {
			if ext := filepath.Ext(path); err == nil && (ext == ".segment" || ext == ".log") {
				bytes += info.Size()
			}
			return err
		}))
		return bytes
	}
	before := used()
	s.generate(n/10*9, func(i int) string { return fmt.Sprintf(`{"_id": "%d", "_op": "DELETE"}`, i/9*10+i%9) })
	if after, scanned := used(), s.query(`SELECT MAX(LENGTH(text)) FROM docs`).Stats.RowsScanned; after > before/4 || scanned > n/5 {
		t.Errorf("%d bytes became %d, and a scan reads %d rows", before, after, scanned)
	}
	s.expect(`SELECT COUNT(*) AS n FROM docs`, fmt.Sprintf(`[{"n": %d}]`, n/10))
}
