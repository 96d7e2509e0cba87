package db

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	// DefaultResultDisk is how much all stored results may take, unless [Options.ResultDisk] says otherwise.
	DefaultResultDisk = 4 << 30

	resultLifetime = 24 * time.Hour
	maxResults     = 10_000
	maxRunningJobs = 1000
	spoolChunk     = 256 << 10
	smallResult    = 4 << 10 // Up to this, a result stays in memory.
	markEvery      = 1024    // Rows between the offsets that are remembered.
)

// Job is a statement that runs apart from its caller and keeps its result, a line of JSON for each row. It runs to its
// end on one snapshot and lets go of it, so a slow reader holds back no merge.
type Job struct {
	ID     QueryID
	Header Header // This and Stats are set once Done is closed.
	Stats  Stats

	store    *results
	owner    string
	async    bool
	admitted chan struct{}
	done     chan struct{}
	cancel   context.CancelCauseFunc
	expiry   *time.Timer
	held     int64 // Its share of store.used, under store.mu.

	mu     sync.Mutex
	record record

	buf   []byte // Rows not in the file.
	file  *os.File
	size  int64 // Of the file.
	rows  int64
	marks []int64

	shared    string     // The name of the result in a cluster's bucket.
	described *QueryInfo // Set if the job ran elsewhere, and the bucket is all that is known of it.
}

// results holds the jobs. When they need more room than there is, the oldest result of the key that holds most goes.
type results struct {
	dir    string
	bucket bucket.Bucket // A cluster's, or nil.
	limit  int64
	used   atomic.Int64

	mu      sync.Mutex
	jobs    map[QueryID]*Job
	running int
}

// open empties the folder: only in a bucket does a result outlive the process that made it.
func (rs *results) open(dir string, limit int64, shared bucket.Bucket) error {
	rs.bucket = shared
	rs.dir, rs.limit, rs.jobs = filepath.Join(dir, "results"), cmp.Or(limit, DefaultResultDisk), map[QueryID]*Job{}
	return emptyDir(rs.dir)
}

// close discards every job, once none is running.
func (rs *results) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, j := range rs.jobs {
		rs.drop(j)
	}
}

func (rs *results) find(id QueryID) *Job {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.jobs[id]
}

// drop forgets a finished job. The caller holds rs.mu. A page that is being read keeps its open file.
func (rs *results) drop(j *Job) {
	delete(rs.jobs, j.ID)
	j.expiry.Stop()
	rs.free(j)
}

func (rs *results) free(j *Job) {
	rs.used.Add(-j.held)
	if j.held = 0; j.file != nil {
		_ = os.Remove(j.file.Name()) // The next start tries again.
	}
}

// evict drops one finished job, by the given weight, and reports whether there was one. The caller holds rs.mu.
func (rs *results) evict(weigh func(*Job) int64) bool {
	weights, oldest := map[string]int64{}, map[string]*Job{}
	var heaviest string
	for _, j := range rs.jobs {
		weight := weigh(j)
		if weights[j.owner] += weight; weights[j.owner] > weights[heaviest] {
			heaviest = j.owner
		}
		if o := oldest[j.owner]; j.expiry != nil && weight > 0 && (o == nil || j.record.started.Before(o.record.started)) {
			oldest[j.owner] = j
		}
	}
	if oldest[heaviest] != nil {
		rs.drop(oldest[heaviest])
	}
	return oldest[heaviest] != nil
}

func (rs *results) add(j *Job) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.running >= maxRunningJobs || len(rs.jobs) >= maxResults && !rs.evict(func(*Job) int64 { return 1 }) {
		err := fault.New(fault.Throttled, "%d queries that store their results are running already", rs.running)
		err.RetryAfter = time.Second
		return err
	}
	rs.jobs[j.ID] = j
	rs.running++
	return nil
}

func (rs *results) reserve(j *Job, n int64) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	fits := j.held+n <= rs.limit/2
	for fits && rs.used.Load()+n > rs.limit {
		fits = rs.evict(func(j *Job) int64 { return j.held })
	}
	if !fits {
		return fault.New(fault.Exhausted, "there is no room to store the result: all may take %d bytes (--result-disk), "+
			"and one half of that; run the query without paging to stream it", rs.limit)
	}
	j.held += n
	rs.used.Add(n)
	return nil
}

// Submit starts a statement whose result is stored. It returns once quotas have admitted it. An async one may run for
// [MaxAsyncTimeout].
func (s *Session) Submit(q Query, async bool) (*Job, error) {
	d := s.db
	ctx, cancel := context.WithCancelCause(d.lifetime.ctx)
	j := &Job{
		ID: NewQueryID(), store: &d.results, owner: d.ownerOf(s.caller().who), async: async, cancel: cancel,
		admitted: make(chan struct{}), done: make(chan struct{}),
	}
	q.ID, q.job = j.ID, j
	j.record.begin(&origin{q.ID, q.SQL, s, q.lambda, time.Now(), cmp.Or(q.Engine, s.db.defaultEngine())})
	if err := d.results.add(j); err != nil {
		cancel(err)
		return nil, err
	}
	started := d.lifetime.spawn(func() {
		stats, err := s.Query(ctx, q, j)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		j.finish(ctx, stats, err)
	})
	if !started {
		j.finish(ctx, Stats{}, errClosed)
	}
	select {
	case <-j.admitted:
	case <-j.done:
	}
	select {
	case <-j.admitted:
		return j, nil
	default:
		j.Discard()
		return nil, j.Err()
	}
}

// Start implements [Receiver].
func (j *Job) Start(h Header) error {
	j.Header = h
	j.Header.Columns = slices.Clone(h.Columns)
	return nil
}

// AppendRow appends a result's row as a JSON object.
func AppendRow(b []byte, fields []value.Member) []byte {
	b = append(b, '{')
	for i := range fields {
		if i > 0 {
			b = append(b, ',')
		}
		b = value.AppendJSON(append(value.AppendJSONString(b, fields[i].Key), ':'), fields[i].Value)
	}
	return append(b, '}')
}

// Row implements [Receiver].
func (j *Job) Row(fields []value.Member) error {
	if j.rows%markEvery == 0 {
		j.marks = append(j.marks, j.size+int64(len(j.buf)))
	}
	j.rows++
	if j.buf = append(AppendRow(j.buf, fields), '\n'); len(j.buf) < spoolChunk {
		return nil
	}
	return j.spool()
}

func (j *Job) spool() (err error) {
	if err := j.store.reserve(j, int64(len(j.buf))); err != nil {
		return err
	}
	if j.file == nil {
		if j.file, err = os.CreateTemp(j.store.dir, ""); err != nil {
			return err
		}
	}
	_, err = j.file.Write(j.buf)
	j.size, j.buf = j.size+int64(len(j.buf)), j.buf[:0]
	return err
}

func (j *Job) finish(ctx context.Context, stats Stats, err error) {
	if err == nil && (j.file != nil || len(j.buf) > smallResult) {
		err = j.spool()
	}
	if j.file != nil {
		err = cmp.Or(err, j.file.Close())
	}
	if j.buf = bytes.Clone(j.buf); err != nil {
		j.buf = nil
	}
	j.Stats = stats
	j.Stats.Freshness = slices.Clone(stats.Freshness) // It points into the run, which holds the whole request.
	if err == nil && j.store.bucket != nil {
		ended := j.record // Only this goroutine changes it before the job is done.
		ended.end(&stats, nil)
		if failure := j.share(ctx, j.describe(&ended)); stats.Tag == "SELECT" { // One that has written stays completed.
			err = failure
		}
	}
	j.mu.Lock()
	j.record.end(&stats, err)
	j.mu.Unlock()
	j.cancel(nil)

	rs := j.store
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.running--; err != nil {
		rs.free(j)
	}
	j.expiry = time.AfterFunc(resultLifetime, j.Discard)
	close(j.done)
}

// Done is closed when the statement has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err returns why the statement failed, if it has.
func (j *Job) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.record.err
}

// Info describes the job as it is now.
func (j *Job) Info() QueryInfo {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.described != nil {
		return *j.described
	}
	return j.describe(&j.record)
}

func (j *Job) describe(rec *record) QueryInfo {
	info := rec.show()
	if info.Status == Completed {
		info.Stored, info.Bytes, info.Expires = true, j.size+int64(len(j.buf)), info.Started.Add(info.Elapsed+resultLifetime)
	}
	return info
}

// Cancel stops the statement and frees its result. One that has written stays completed.
func (j *Job) Cancel() {
	j.stop()
	if j.described != nil {
		if j.described.Stored = false; j.Stats.Tag == "SELECT" {
			j.described.Status, j.described.Err = Cancelled, errCancelled
		}
		return
	}
	j.mu.Lock()
	if j.record.err == nil && j.Stats.Tag == "SELECT" {
		j.record.err = errCancelled
	}
	j.mu.Unlock()
	j.store.mu.Lock()
	defer j.store.mu.Unlock()
	j.store.free(j)
}

func (j *Job) stop() {
	j.cancel(errCancelled)
	<-j.done
	j.unshare()
}

// Discard stops the statement and forgets the job.
func (j *Job) Discard() {
	j.stop()
	j.store.mu.Lock()
	defer j.store.mu.Unlock()
	j.store.drop(j)
}

// Result returns a job that has completed. Only the key that started it, or an admin, may read it.
func (s *Session) Result(id string) (*Job, error) {
	d, viewer := s.db, s.viewer(s.isAdmin())
	parsed, _ := value.ParseUUID(id)
	j := d.results.find(parsed)
	if j == nil {
		var err error
		if j, err = d.results.findShared(d.lifetime.ctx, parsed); err != nil {
			return nil, err
		}
	}
	var info QueryInfo
	if j != nil && viewer.sees(j.owner) {
		info = j.Info()
	} else if found := d.queriesElsewhere(queriesRequest{Viewer: viewer, ID: parsed}); j == nil && len(found) == 1 && parsed != (QueryID{}) {
		if info = found[0]; info.Err != nil {
			return nil, cmp.Or(s.Check(), info.Err)
		} else if info.Stored { // It has only just ended.
			info.Status = Running
		}
	}
	if info.Status == Running {
		return nil, fault.New(fault.Conflict, "query %s is still running", id)
	}
	if j == nil || info.Status == "" {
		return nil, cmp.Or(s.Check(), errNoQuery(id))
	}
	<-j.done
	return j, cmp.Or(s.Check(), j.Err())
}

// Page calls each with the JSON of up to n rows of a completed job, from the row numbered first. The text is valid only
// during the call.
func (j *Job) Page(first, n int64, each func(row []byte) error) error {
	if first >= j.rows || n == 0 {
		return nil
	}
	return j.read(func(text io.ReaderAt) error { return j.page(text, first, n, each) })
}

// read gives fn the job's rows, from wherever they are.
func (j *Job) read(fn func(io.ReaderAt) error) error {
	if j.described != nil {
		return j.store.readShared(context.Background(), j.shared, func(file fetching, _ int64) error { return fn(file) })
	}
	if j.file == nil {
		return fn(bytes.NewReader(j.buf))
	}
	file, err := os.Open(j.file.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return errNoQuery(j.ID.String())
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return fn(file)
}

func (j *Job) page(text io.ReaderAt, first, n int64, each func(row []byte) error) error {
	size, from := j.size+int64(len(j.buf)), j.marks[first/markEvery]
	lines := bufio.NewScanner(io.NewSectionReader(text, from, size-from))
	lines.Buffer(make([]byte, min(size, 64<<10)), int(size)+1)
	for row := first - first%markEvery; row-first < n && row < j.rows; row++ {
		if !lines.Scan() || !bytes.HasSuffix(lines.Bytes(), []byte("}")) {
			return cmp.Or[error](lines.Err(), fault.New(fault.Corrupt, "the stored result of query %s is cut short", j.ID))
		}
		if row >= first {
			if err := each(lines.Bytes()); err != nil {
				return err
			}
		}
	}
	return nil
}
