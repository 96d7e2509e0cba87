package db

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
)

// In a cluster a result is put in the bucket before its job counts as done, so that any aggregator can page through it,
// and it outlives the one that made it. The file is the rows, a storedResult as JSON, and the length of that in 8 bytes.
const resultFolder = "results/"

type storedResult struct {
	Owner  string
	Info   QueryInfo
	Header Header
	Tag    string
	Marks  []int64
}

// resultName has the day on which the job ended, so that a listing tells which results are old.
func resultName(ended time.Time, id QueryID) string {
	return resultFolder + ended.UTC().Format(time.DateOnly) + "/" + id.String()
}

// share stores the rows of a job that has just completed. The caller has yet to close j.done.
func (j *Job) share(ctx context.Context, info QueryInfo) error {
	trailer, err := json.Marshal(storedResult{j.owner, info, j.Header, j.Stats.Tag, j.marks})
	if err != nil {
		return err
	}
	trailer = binary.LittleEndian.AppendUint64(trailer, uint64(len(trailer)))
	j.shared = resultName(info.Started.Add(info.Elapsed), j.ID)
	return j.store.bucket.Create(ctx, j.shared, func(w io.Writer) error {
		return j.read(func(rows io.ReaderAt) error {
			_, err := io.Copy(w, io.MultiReader(io.NewSectionReader(rows, 0, info.Bytes), bytes.NewReader(trailer)))
			return err
		})
	})
}

// findShared returns a completed job that stands for a result in the bucket, or nil.
func (rs *results) findShared(ctx context.Context, id QueryID) (*Job, error) {
	if rs.bucket == nil {
		return nil, nil
	}
	now := time.Now()
	for _, day := range []time.Time{now, now.Add(-resultLifetime)} {
		var stored storedResult
		name := resultName(day, id)
		err := rs.readShared(ctx, name, func(file fetching, size int64) error {
			length := make([]byte, 8)
			if _, err := file.ReadAt(length, size-8); err != nil {
				return err
			}
			n := int64(min(binary.LittleEndian.Uint64(length), uint64(size)))
			return json.NewDecoder(io.NewSectionReader(file, size-8-n, n)).Decode(&stored)
		})
		if fault.KindOf(err) == fault.NotFound || err == nil && now.After(stored.Info.Expires) {
			continue
		} else if err != nil {
			return nil, err
		}
		j := &Job{
			ID: id, Header: stored.Header, store: rs, owner: stored.Owner, shared: name, described: &stored.Info,
			cancel: func(error) {}, done: make(chan struct{}), size: stored.Info.Bytes, rows: stored.Info.Rows, marks: stored.Marks,
		}
		j.Stats.Rows, j.Stats.Tag = j.rows, stored.Tag
		close(j.done)
		return j, nil
	}
	return nil, nil
}

func (rs *results) readShared(ctx context.Context, name string, read func(file fetching, size int64) error) error {
	file, err := rs.bucket.Open(ctx, name)
	if err != nil {
		return err
	}
	return errors.Join(fault.Guard(func() error { return read(fetching{file}, int64(len(file.Bytes()))) }), file.Close())
}

// fetching is an [io.ReaderAt] on a file of a bucket.
type fetching struct{ file bucket.File }

func (f fetching) ReadAt(p []byte, offset int64) (int, error) {
	data := f.file.Bytes()
	if offset < 0 || offset+int64(len(p)) > int64(len(data)) {
		return 0, fault.New(fault.Corrupt, "a stored result is cut short")
	}
	if err := f.file.Fetch(offset, int64(len(p))); err != nil {
		return 0, err
	}
	return copy(p, data[offset:]), nil
}

// unshare removes a finished job's result from the bucket.
func (j *Job) unshare() {
	if j.shared != "" {
		ctx, cancel := context.WithTimeout(context.Background(), upstreamPatience)
		defer cancel()
		_ = j.store.bucket.Delete(ctx, j.shared) // Else the sweep removes it.
	}
}

func (d *DB) sweepResults(ctx context.Context, now time.Time) error {
	names, err := d.bucket.List(ctx, resultFolder)
	oldest, _, _ := strings.Cut(resultName(now.Add(-resultLifetime), QueryID{})[len(resultFolder):], "/")
	for _, name := range names {
		if name < resultFolder+oldest {
			err = cmp.Or(err, d.bucket.Delete(ctx, name))
		}
	}
	return err
}
