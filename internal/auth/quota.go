package auth

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// The kinds of thing that may have a quota.
const (
	KeyQuota       = "key"
	RoleQuota      = "role"
	WorkspaceQuota = "workspace"
)

// Subject is what a quota is on. All of its queries share the quota.
type Subject struct {
	Kind string `json:"kind"`
	Name string `json:"name"` // For a key, its id.
}

func (s Subject) entry() string { return quotaPrefix + s.Kind + "/" + s.Name }

// Quota limits queries. Zero is no limit.
type Quota struct {
	QueriesPerSecond float64 `json:"queries_per_second,omitempty"`
	Concurrency      int64   `json:"concurrency,omitempty"`
	MemoryBytes      int64   `json:"memory_bytes,omitempty"` // Of each query.
	TimeoutMillis    int64   `json:"timeout_ms,omitempty"`   // Of each query.
	CPUSecondsPerDay float64 `json:"cpu_seconds_per_day,omitempty"`
}

// Usage is a quota, and how much of it is in use.
type Usage struct {
	Subject
	Quota
	User       string  `json:"user,omitempty"` // Of a key.
	Running    int64   `json:"running"`
	CPUSeconds float64 `json:"cpu_seconds_today"`
}

// storedQuota is a quota's entry in the meta store.
type storedQuota struct {
	Subject
	Quota
	Day int64         `json:"day"`
	CPU time.Duration `json:"cpu"`
}

const day = 24 * time.Hour

// Meter enforces one quota, without locks.
type Meter struct {
	subject Subject
	quota   atomic.Pointer[Quota]
	due     atomic.Int64 // When the queries so far would have ended at the allowed rate, in nanoseconds since start.
	running atomic.Int64
	day     atomic.Int64 // The UTC day that cpu counts.
	cpu     atomic.Int64

	storedDay int64 // This and storedCPU, the part of cpu that is in the store, are under Keys.writing.
	storedCPU time.Duration
}

// start makes rates follow the monotonic clock.
var start = time.Now()

// Quota returns the present limits.
func (m *Meter) Quota() *Quota { return m.quota.Load() }

// Enter admits a query, which must then call [Meter.Leave] or [Meter.Undo].
func (m *Meter) Enter(now time.Time) error {
	q := m.quota.Load()
	if q.CPUSecondsPerDay > 0 && m.spent(now).Seconds() >= q.CPUSecondsPerDay {
		return m.refuse(now.Truncate(day).Add(day).Sub(now), q.CPUSecondsPerDay, "CPU-seconds a day")
	}
	if running := m.running.Add(1); q.Concurrency > 0 && running > q.Concurrency {
		m.running.Add(-1)
		return m.refuse(time.Second, q.Concurrency, "queries at once")
	}
	// The generic cell rate algorithm, with a second's worth of burst.
	for gap, t := q.gap(), int64(now.Sub(start)); gap > 0; {
		due := m.due.Load()
		next := max(due, t) + gap
		if early := next - t - max(gap, int64(time.Second)); early > 0 {
			m.running.Add(-1)
			return m.refuse(time.Duration(early), q.QueriesPerSecond, "queries a second")
		}
		if m.due.CompareAndSwap(due, next) {
			break
		}
	}
	return nil
}

func (q *Quota) gap() int64 {
	if q.QueriesPerSecond == 0 {
		return 0
	}
	return int64(float64(time.Second) / q.QueriesPerSecond)
}

// Undo takes back an admission, for a query that another meter refused.
func (m *Meter) Undo() {
	m.running.Add(-1)
	m.due.Add(-m.quota.Load().gap())
}

// Leave ends a query that used some CPU time.
func (m *Meter) Leave(now time.Time, cpu time.Duration) {
	m.running.Add(-1)
	m.spent(now)
	m.cpu.Add(int64(cpu))
}

// spent returns the CPU time used today, starting a new day if need be.
func (m *Meter) spent(now time.Time) time.Duration {
	if today, counted := now.Unix()/int64(day/time.Second), m.day.Load(); today > counted && m.day.CompareAndSwap(counted, today) {
		m.cpu.Store(0)
	}
	return time.Duration(m.cpu.Load())
}

func (m *Meter) refuse(wait time.Duration, limit any, unit string) error {
	err := fault.New(fault.Throttled, "the quota of %v %s on %s %s is used up", limit, unit, m.subject.Kind, m.subject.Name)
	err.RetryAfter = wait
	return err
}

func (m *Meter) stored(q Quota) *storedQuota {
	return &storedQuota{m.subject, q, m.storedDay, m.storedCPU}
}

// unstored returns the day that is being counted, and the CPU time of it that the store lacks.
func (m *Meter) unstored() (int64, time.Duration) {
	if today := m.day.Load(); today != m.storedDay {
		m.storedDay, m.storedCPU = today, 0
	}
	return m.storedDay, time.Duration(m.cpu.Load()) - m.storedCPU
}

// WorkspaceMeter returns the meter of a workspace, or nil if it has no quota.
func (k *Keys) WorkspaceMeter(name string) *Meter {
	found, _ := k.spaces.Load(name)
	m, _ := found.(*Meter)
	return m
}

// SetQuota changes a quota by calling edit on a copy; with no limit left, it is removed. A key is given by its user and
// name. The caller checks that a workspace exists.
func (k *Keys) SetQuota(ctx context.Context, by *Principal, s Subject, user string, edit func(*Quota) error) (q Quota, err error) {
	err = k.change(ctx, by, UpdateSettings, func(c *change) error {
		switch s.Kind {
		case KeyQuota:
			var key Key
			key, err = c.ordinaryKey(user, s.Name)
			s.Name = key.ID
		case RoleQuota:
			_, err = find(k.roles, "role", s.Name)
		case WorkspaceQuota:
		default:
			err = fault.New(fault.Invalid, "a quota is on a key, role or workspace, not on %.100q", s.Kind)
		}
		if m := k.meters[s]; m != nil {
			q = *m.quota.Load()
		}
		if err := cmp.Or(err, edit(&q), q.check()); err != nil {
			return err
		}
		if q == (Quota{}) {
			c.dropQuota(s)
		} else {
			c.putQuota(s, q)
		}
		return nil
	})
	return q, err
}

func (q *Quota) check() error {
	valid := min(q.Concurrency, q.MemoryBytes, q.TimeoutMillis) >= 0 && q.CPUSecondsPerDay >= 0 && q.CPUSecondsPerDay < 1e9
	if rate := q.QueriesPerSecond; !valid || rate != 0 && !(rate >= 1e-6 && rate <= 1e9) || q.TimeoutMillis > day.Milliseconds() {
		return fault.New(fault.Invalid, "a quota's limit is negative or out of range; 0 removes a limit")
	}
	return nil
}

// Quotas lists the quotas, with keys by name.
func (k *Keys) Quotas() []Usage {
	k.mu.RLock()
	defer k.mu.RUnlock()
	list := make([]Usage, 0, len(k.meters))
	for s, m := range k.meters {
		u := Usage{Subject: s, Quota: *m.quota.Load(), Running: m.running.Load(), CPUSeconds: m.spent(time.Now()).Seconds()}
		if s.Kind == KeyQuota {
			u.Name, u.User = k.keys[s.Name].Name, k.keys[s.Name].User
		}
		list = append(list, u)
	}
	slices.SortFunc(list, func(a, b Usage) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func (c *change) putQuota(s Subject, q Quota) {
	stored := cmp.Or(c.meters[s], &Meter{subject: s}).stored(q)
	c.set(s.entry(), stored, func() { c.addMeter(stored) })
}

func (k *Keys) addMeter(q *storedQuota) {
	m := k.meters[q.Subject]
	if m == nil {
		m = &Meter{subject: q.Subject}
		k.meters[q.Subject] = m
	}
	m.spent(time.Unix(q.Day*int64(day/time.Second), 0))
	if today, _ := m.unstored(); today == q.Day {
		m.cpu.Add(int64(q.CPU - m.storedCPU))
		m.storedCPU = q.CPU
	}
	if old := m.quota.Swap(&q.Quota); old != nil && *old != q.Quota {
		m.due.Store(0) // A debt at the old rate says nothing of the new.
	}
	if q.Kind == WorkspaceQuota {
		k.spaces.Store(q.Name, m)
	}
}

func (c *change) dropQuota(s Subject) {
	if c.meters[s] == nil {
		return
	}
	c.set(s.entry(), nil, func() { c.removeMeter(s) })
}

func (k *Keys) removeMeter(s Subject) {
	delete(k.meters, s)
	if s.Kind == WorkspaceQuota {
		k.spaces.Delete(s.Name)
	}
}
