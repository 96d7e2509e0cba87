package db

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/meta"
)

// auditFileSize is when the audit trail starts a new file. The one before is kept.
const auditFileSize = 16 << 20

const (
	auditPrefix = "audit/trail/" // Where a cluster has the entries of all its nodes.
	refusal     = "refuse"
)

// auditTrail is a file of JSON lines. They are written before the caller is answered, but not synced: the change
// itself has just paid for that, and only a loss of power can lose the last few.
type auditTrail struct {
	path        string
	lastRefusal atomic.Int64
	shared      atomic.Uint64 // Tells apart the entries of one instant in a cluster's trail.

	mu   sync.Mutex
	file *os.File
	size int64
}

func (a *auditTrail) open(dir string) (err error) {
	a.path = filepath.Join(dir, "audit.log")
	if a.file, err = os.OpenFile(a.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	info, err := a.file.Stat()
	if err == nil && info.Size() > 0 {
		a.size = info.Size()
		_, err = a.file.WriteString("\n") // Ends a line that a crash cut short.
	}
	return err
}

func (a *auditTrail) write(line []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.size >= auditFileSize {
		if err := os.Rename(a.path, a.path+".1"); err != nil {
			return err
		}
		a.size = 0
		if err := errors.Join(a.file.Close(), a.open(filepath.Dir(a.path))); err != nil {
			return err
		}
	}
	n, err := a.file.Write(line)
	a.size += int64(n)
	return err
}

func (a *auditTrail) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.file == nil {
		return nil
	}
	return a.file.Close()
}

type auditEntry struct {
	Time   time.Time `json:"time"`
	User   string    `json:"user"`
	Key    string    `json:"key"`
	Action string    `json:"action"`
	Object string    `json:"object"`
}

// read returns the entries, oldest first, but for any that a crash cut short.
func (a *auditTrail) read() (entries []auditEntry, err error) {
	var text []byte
	a.mu.Lock()
	for _, path := range []string{a.path + ".1", a.path} {
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			a.mu.Unlock()
			return nil, err
		}
		text = append(text, data...)
	}
	a.mu.Unlock()
	for line := range bytes.Lines(text) {
		if entry := (auditEntry{}); json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// audit records a change to an object, if it was made. Defer it with the method's error:
//
//	defer s.audit(&err, "create view", name)
func (s *Session) audit(failure *error, action string, object any) {
	if *failure == nil {
		s.record(action, fmt.Sprint(object))
	}
}

// refused counts a refusal of a key or privilege. It records one a second, so that a flood cannot push the changes out.
func (s *Session) refused(err error) {
	s.db.metrics.refusals.Inc()
	if second := time.Now().Unix(); s.db.trail.lastRefusal.Swap(second) != second {
		s.record(refusal, err.Error())
	}
}

func (s *Session) record(action, object string) {
	user, key := s.caller().who.Name()
	d, entry := s.db, auditEntry{time.Now().UTC(), user, key, action, object}
	lost := func(err error) {
		if err != nil {
			d.opts.Logger.Error("the audit trail lost an entry", "user", user, "action", action, "object", object, "error", err)
		}
	}
	line, _ := json.Marshal(entry) // Strings and times always marshal.
	lost(d.trail.write(append(line, '\n')))
	if d.opts.Cluster == nil {
		return
	}
	share := func() {
		ctx, cancel := context.WithTimeout(context.Background(), patienceTerms*d.opts.Cluster.TTL())
		defer cancel()
		key := fmt.Sprintf("%s%020d %s %016x", auditPrefix, entry.Time.UnixNano(), d.opts.Cluster.Self().ID, d.trail.shared.Add(1))
		lost(meta.Save(ctx, d.meta, map[string]any{key: entry}))
	}
	if action == refusal { // It may come with locks held, and nobody should wait to be refused.
		d.lifetime.spawn(share)
	} else {
		share()
	}
}

// auditEntries returns the trail, of the whole cluster if there is one.
func (d *DB) auditEntries(ctx context.Context) (entries []auditEntry, err error) {
	if d.opts.Cluster == nil {
		return d.trail.read()
	}
	err = meta.Load(ctx, d.meta, auditPrefix, func(e *auditEntry) { entries = append(entries, *e) })
	return entries, err
}

// sweepAudit cuts a cluster's trail to what one node's two files hold.
func (d *DB) sweepAudit(ctx context.Context) error {
	pairs, err := meta.List(ctx, d.meta, auditPrefix)
	old, size := map[string]any{}, 0
	for _, pair := range slices.Backward(pairs) {
		if size += len(pair.Value); size > 2*auditFileSize {
			old[pair.Key] = nil
		}
	}
	if err != nil || len(old) == 0 {
		return err
	}
	return meta.Save(ctx, d.meta, old)
}
