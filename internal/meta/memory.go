package meta

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// Memory is a [Registry] in memory, for tests of clusters. The zero value is empty.
type Memory struct {
	mu      sync.Mutex
	entries entries
	commits [][]Entry // That of revision r is at r-1.
	leases  map[int64]*memoryLease
	granted int64
	changed Signal
}

type memoryLease struct {
	ttl   time.Duration
	timer *time.Timer
}

// Load implements [Registry].
func (m *Memory) Load(ctx context.Context, prefix string) ([]Entry, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.entries.under(prefix)), int64(len(m.commits)), ctx.Err()
}

// Watch implements [Registry].
func (m *Memory) Watch(ctx context.Context, prefix string, after int64, each func([]Entry)) error {
	for {
		m.mu.Lock()
		changes, changed := slices.Concat(m.commits[after:]...), m.changed.Next()
		after = int64(len(m.commits))
		m.mu.Unlock()
		if changes = slices.DeleteFunc(changes, func(e Entry) bool { return !strings.HasPrefix(e.Key, prefix) }); len(changes) > 0 {
			each(changes)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Commit implements [Registry].
func (m *Memory) Commit(ctx context.Context, guards []Guard, changes ...Entry) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil || slices.ContainsFunc(guards, func(g Guard) bool { return m.entries.get(g.Key).Revision != g.Revision }) {
		return 0, ctx.Err()
	}
	if slices.ContainsFunc(changes, func(e Entry) bool { return e.Lease != 0 && m.leases[e.Lease] == nil }) {
		return 0, fault.New(fault.Unavailable, "the lease has ended")
	}
	return m.commit(slices.Clone(changes)), nil
}

func (m *Memory) commit(changes []Entry) int64 {
	revision := int64(len(m.commits) + 1)
	for i := range changes {
		changes[i].Revision, changes[i].Value = revision, bytes.Clone(changes[i].Value)
		m.entries.apply(changes[i])
	}
	m.commits = append(m.commits, changes)
	m.changed.Raise()
	return revision
}

// Grant implements [Registry].
func (m *Memory) Grant(_ context.Context, ttl time.Duration) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leases == nil {
		m.leases = map[int64]*memoryLease{}
	}
	m.granted++
	id := m.granted
	m.leases[id] = &memoryLease{ttl, time.AfterFunc(ttl, func() { m.end(id) })}
	return id, nil
}

// Renew implements [Registry].
func (m *Memory) Renew(_ context.Context, id int64) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lease := m.leases[id]
	return lease != nil && lease.timer.Reset(lease.ttl), nil
}

// Revoke implements [Registry].
func (m *Memory) Revoke(_ context.Context, id int64) error {
	m.end(id)
	return nil
}

func (m *Memory) end(id int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if lease := m.leases[id]; lease != nil {
		lease.timer.Stop()
		delete(m.leases, id)
		var gone []Entry
		for _, entry := range m.entries {
			if entry.Lease == id {
				gone = append(gone, Entry{Key: entry.Key})
			}
		}
		m.commit(gone)
	}
}

// Close implements [Registry]. The entries stay, since other nodes share them.
func (m *Memory) Close() error { return nil }
