package meta

import (
	"context"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// rewatchAfter is the pause before a watch that broke is started again.
const rewatchAfter = 100 * time.Millisecond

// Signal wakes everyone who waits for the next change of something. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes. Take it before looking at the state.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise wakes those who wait.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until calls done now and after each Raise, and returns once it is true or ctx ends.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	for {
		next := s.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// entries are in key order.
type entries []Entry

func (s entries) find(key string) (int, bool) {
	return slices.BinarySearchFunc(s, key, func(e Entry, key string) int { return strings.Compare(e.Key, key) })
}

func (s entries) get(key string) Entry {
	if i, found := s.find(key); found {
		return s[i]
	}
	return Entry{}
}

func (s entries) under(prefix string) entries {
	first, _ := s.find(prefix)
	s = s[first:]
	return s[:sort.Search(len(s), func(i int) bool { return !strings.HasPrefix(s[i].Key, prefix) })]
}

func (s *entries) apply(change Entry) {
	switch i, found := s.find(change.Key); {
	case found && change.Value == nil:
		*s = slices.Delete(*s, i, i+1)
	case found:
		(*s)[i] = change
	case change.Value != nil:
		*s = slices.Insert(*s, i, change)
	}
}

// Mirror is a copy in memory of the entries under one prefix of a [Registry], which a watch keeps a moment behind it.
// The values it gives must not be changed.
type Mirror struct {
	Signal // Raised after each change.

	registry Registry
	prefix   string
	stop     context.CancelFunc
	stopped  chan struct{}
	state    atomic.Pointer[mirrored]
}

// mirrored is replaced, never changed.
type mirrored struct {
	entries  entries
	revision int64
}

// OpenMirror copies the entries under prefix, and follows them until Close.
func OpenMirror(ctx context.Context, registry Registry, prefix string) (*Mirror, error) {
	m := &Mirror{registry: registry, prefix: prefix, stopped: make(chan struct{})}
	if err := m.load(ctx); err != nil {
		return nil, err
	}
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx))
	go m.follow(ctx)
	return m, nil
}

func (m *Mirror) load(ctx context.Context) error {
	all, revision, err := m.registry.Load(ctx, m.prefix)
	if err != nil {
		return err
	}
	m.state.Store(&mirrored{all, revision})
	m.Raise()
	return nil
}

// follow reports no error: whoever needs the copy to be current asks the registry, and gets the error then.
func (m *Mirror) follow(ctx context.Context) {
	defer close(m.stopped)
	for {
		_ = m.registry.Watch(ctx, m.prefix, m.state.Load().revision, m.apply)
		for loaded := false; !loaded; loaded = m.load(ctx) == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(rewatchAfter):
			}
		}
	}
}

func (m *Mirror) apply(changes []Entry) {
	next := *m.state.Load()
	next.entries = slices.Clone(next.entries)
	for _, change := range changes {
		next.entries.apply(change)
		next.revision = change.Revision
	}
	m.state.Store(&next)
	m.Raise()
}

// Get returns the entry of a key, or the zero Entry.
func (m *Mirror) Get(key string) Entry { return m.state.Load().entries.get(key) }

// List returns the entries whose keys start with prefix, in key order.
func (m *Mirror) List(prefix string) []Entry {
	return slices.Clone(m.state.Load().entries.under(prefix))
}

// Reach waits until the copy shows a revision, which must have changed a key under its prefix.
func (m *Mirror) Reach(ctx context.Context, revision int64) error {
	return m.Until(ctx, func() bool { return m.state.Load().revision >= revision })
}

// Close stops following.
func (m *Mirror) Close() {
	m.stop()
	<-m.stopped
}
