package db

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	ledgers      = 16
	ledgerLength = 256
	keptSQL      = 2048
	// notablySlow is when a query is kept with the failures and commands, where a flood of look-ups cannot push it out.
	notablySlow = 100 * time.Millisecond
)

// The states of a statement.
const (
	Running   = "RUNNING"
	Completed = "COMPLETED"
	Failed    = "ERROR"
	Cancelled = "CANCELLED"
)

// QueryInfo describes a statement that is running or has run. It never holds the values of parameters.
type QueryInfo struct {
	ID        QueryID
	Status    string
	SQL       string // Cut short, and with a command's strings hidden.
	User, Key string
	Engine    string
	Lambda    string // workspace.name::version
	Started   time.Time
	Elapsed   time.Duration
	CPU       time.Duration
	Rows      int64
	Scanned   int64
	Offset    uint64 // Of a write, if Wrote.
	Wrote     bool
	Err       error

	Stored  bool // The result can be paged through, until Expires.
	Bytes   int64
	Expires time.Time
}

// record is a QueryInfo as cheap to fill as it can be: showing it does the rest.
type record struct {
	id           QueryID
	sql          []byte // Reused by the next record in this place.
	by           *auth.Principal
	engine       string
	lambda       *LambdaVersion
	started      time.Time
	elapsed, cpu time.Duration
	rows         int64
	scanned      int64
	offset       uint64
	wrote, done  bool
	err          error
}

// origin is what other goroutines may read of a run.
type origin struct {
	id      QueryID
	sql     string
	session *Session
	lambda  *LambdaVersion
	started time.Time
	engine  string
}

func (rec *record) begin(o *origin) {
	*rec = record{
		id: o.id, sql: append(rec.sql[:0], o.sql[:min(len(o.sql), keptSQL)]...), by: o.session.caller().who,
		lambda: o.lambda, started: o.started, engine: o.engine,
	}
}

func (rec *record) end(s *Stats, err error) {
	rec.elapsed, rec.cpu, rec.rows, rec.scanned = s.Elapsed(), s.cpu(), s.Rows, s.RowsScanned
	rec.offset, rec.wrote, rec.done, rec.err = s.Offset, s.Written != Name{}, true, err
}

func (rec *record) show() QueryInfo {
	text := strings.ToValidUTF8(string(rec.sql), "")
	info := QueryInfo{
		ID: rec.id, Status: Completed, SQL: syntax.Redact(text), Lambda: rec.lambda.Path(), Started: rec.started.UTC(), Engine: rec.engine,
		Elapsed: rec.elapsed, CPU: rec.cpu, Rows: rec.rows, Scanned: rec.scanned, Offset: rec.offset, Wrote: rec.wrote, Err: rec.err,
	}
	info.User, info.Key = rec.by.Name()
	switch kind := fault.KindOf(rec.err); {
	case !rec.done:
		info.Status, info.Elapsed = Running, time.Since(rec.started)
	case rec.err == nil:
	case kind == fault.Cancelled:
		info.Status = Cancelled
	default:
		if info.Status = Failed; kind == fault.Query && strings.Contains(info.SQL, "'***'") && strings.ContainsAny(rec.err.Error(), `'"$`) {
			info.Err = fault.New(kind, "the statement failed, with a message that may quote its hidden strings")
		}
	}
	return info
}

// ring keeps the last items put in it.
type ring[T any] struct {
	items []T
	next  int
}

// slot returns the place for one more of at most size items. It may hold the oldest.
func (r *ring[T]) slot(size int) *T {
	if len(r.items) < size {
		r.items = append(r.items, *new(T))
		return &r.items[len(r.items)-1]
	}
	item := &r.items[r.next]
	r.next = (r.next + 1) % size
	return item
}

// history holds the running statements and the latest finished ones. It is cut into ledgers by query id, so that two
// queries seldom want one lock, and recording one allocates nothing.
type history [ledgers]ledger

type ledger struct {
	mu       sync.Mutex
	running  []*run
	ordinary ring[record]
	notable  ring[record]
	_        [64]byte // Keeps neighbours off one cache line.
}

func (h *history) ledger(id QueryID) *ledger { return &h[id[0]%ledgers] }

// enter lists a run. Until it leaves, others may read its origin and stop it.
func (l *ledger) enter(r *run) {
	r.origin = origin{r.query.ID, r.query.SQL, r.session, r.query.lambda, r.started, r.engineName()}
	l.mu.Lock()
	l.running = append(l.running, r)
	r.slot = len(l.running)
	l.mu.Unlock()
}

func (l *ledger) leave(r *run, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.running) - 1
	l.running[r.slot-1], l.running[last].slot = l.running[last], r.slot
	l.running[last], l.running = nil, l.running[:last]
	r.origin.lambda, r.origin.engine = r.query.lambda, cmp.Or(r.query.Engine, r.origin.engine)
	list := &l.notable
	if kind := fault.KindOf(err); kind == fault.Throttled || err == nil && r.stats.Tag == "SELECT" && r.stats.Elapsed() < notablySlow {
		list = &l.ordinary
	}
	rec := list.slot(ledgerLength)
	rec.begin(&r.origin)
	rec.end(&r.stats, err)
}

// each calls fn, under the ledger's lock, with each running statement and, if asked, each finished one.
func (l *ledger) each(finished bool, fn func(rec *record, running *run)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var rec record
	for _, r := range l.running {
		rec.begin(&r.origin)
		fn(&rec, r)
	}
	for _, list := range [][]record{l.ordinary.items, l.notable.items} {
		for i := 0; finished && i < len(list); i++ {
			fn(&list[i], nil)
		}
	}
}

// stopRevoked ends the running statements of keys that are no longer valid.
func (d *DB) stopRevoked() {
	for i := range d.history {
		d.history[i].each(false, func(_ *record, r *run) {
			if err := r.origin.session.Check(); err != nil {
				r.stopper.stop(err)
			}
		})
	}
}

// ownerOf names the key that started something, the same on every node. Keys of one user may be different tenants'.
func (d *DB) ownerOf(by *auth.Principal) string {
	if by == d.admin.who {
		return auth.Admin
	}
	return by.KeyID()
}

// viewer says whose statements somebody may see.
type viewer struct {
	All   bool
	Owner string
}

func (s *Session) viewer(all bool) viewer { return viewer{all, s.db.ownerOf(s.caller().who)} }

func (v viewer) sees(owner string) bool { return v.All || owner != "" && owner == v.Owner }

// Queries lists, oldest first, the running statements that the session may see, and if asked, the finished ones.
func (s *Session) Queries(finished bool) []QueryInfo {
	r := queriesRequest{Viewer: s.viewer(s.may(auth.CreateQueryLogsCollection, "")), Finished: finished}
	infos := append(s.db.queriesHere(r), s.db.queriesElsewhere(r)...)
	slices.SortFunc(infos, func(a, b QueryInfo) int { return a.Started.Compare(b.Started) })
	return infos
}

// queriesHere answers from this node's own statements.
func (d *DB) queriesHere(r queriesRequest) (infos []QueryInfo) {
	if r.ID == (QueryID{}) {
		for i := range d.history {
			d.history[i].each(r.Finished, func(rec *record, _ *run) {
				if r.Viewer.sees(d.ownerOf(rec.by)) {
					infos = append(infos, rec.show())
				}
			})
		}
		return infos
	}
	// The job is read second, since it finishes after its run has left the ledger.
	d.history.ledger(r.ID).each(true, func(rec *record, running *run) {
		if rec.id != r.ID || !r.Viewer.sees(d.ownerOf(rec.by)) {
			return
		}
		if infos = []QueryInfo{rec.show()}; r.Cancel && running != nil {
			running.stopper.stop(errCancelled)
			infos[0].Status = Cancelled
		}
	})
	if job := d.results.find(r.ID); job != nil && r.Viewer.sees(job.owner) {
		if r.Cancel {
			job.Cancel()
		}
		infos = []QueryInfo{job.Info()}
	}
	return infos
}

func errNoQuery(id string) error {
	return fault.New(fault.NotFound, "query %.100q is unknown, is another's, or has been forgotten", id)
}

var errCancelled = fault.New(fault.Cancelled, "the query was cancelled")

// QueryInfo describes a statement that is running or was recent, or whose result is stored.
func (s *Session) QueryInfo(id string) (QueryInfo, error) { return s.findQuery(id, false) }

// CancelQuery stops a statement if it is running, and discards its stored result. Only an admin may cancel another's.
func (s *Session) CancelQuery(id string) (QueryInfo, error) { return s.findQuery(id, true) }

func (s *Session) findQuery(id string, cancel bool) (QueryInfo, error) {
	d := s.db
	r := queriesRequest{Viewer: s.viewer(s.may(auth.CreateQueryLogsCollection, "") && (!cancel || s.isAdmin())), Cancel: cancel}
	if r.ID, _ = value.ParseUUID(id); r.ID == (QueryID{}) {
		return QueryInfo{}, cmp.Or(s.Check(), errNoQuery(id))
	}
	found := d.queriesHere(r)
	if found == nil {
		found = d.queriesElsewhere(r)
	}
	if len(found) == 0 || found[0].Status == Completed && !found[0].Stored { // The bucket may have what its node has lost.
		job, err := d.results.findShared(d.lifetime.ctx, r.ID)
		if err != nil {
			return QueryInfo{}, err
		}
		if job != nil && r.Viewer.sees(job.owner) {
			if cancel {
				job.Cancel()
			}
			found = []QueryInfo{job.Info()}
		}
	}
	if len(found) == 0 {
		return QueryInfo{}, cmp.Or(s.Check(), errNoQuery(id))
	}
	return found[0], s.Check()
}
