package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Twin is a [Shared] bucket in memory that fails on demand, for tests.
type Twin struct {
	fail func(step string) error
	open atomic.Int64

	mu      sync.Mutex
	visible map[string][]byte
	durable map[string][]byte // What a crash is sure to leave.
}

// NewTwin returns an empty bucket. Before each step it calls fail, unless that is nil, and an error fails the step. The
// steps are "bucket create", "bucket sync" (which leaves the file visible but not durable), "bucket open",
// "bucket list" and "bucket delete".
func NewTwin(fail func(step string) error) *Twin {
	if fail == nil {
		fail = func(string) error { return nil }
	}
	return &Twin{fail: fail, visible: map[string][]byte{}, durable: map[string][]byte{}}
}

// Crash returns the bucket that a restart finds, which later changes to t do not reach. Each unsynced creation or
// deletion has happened only if lucky says so; it is asked in the order of the names.
func (t *Twin) Crash(lucky func() bool) *Twin {
	t.mu.Lock()
	defer t.mu.Unlock()
	after := NewTwin(t.fail)
	maps.Copy(after.visible, t.visible)
	maps.Copy(after.visible, t.durable)
	for _, name := range slices.Sorted(maps.Keys(after.visible)) {
		_, visible := t.visible[name]
		if _, durable := t.durable[name]; visible != durable && lucky() != visible {
			delete(after.visible, name)
		}
	}
	maps.Copy(after.durable, after.visible)
	return after
}

// OpenFiles returns the number of files opened and not yet closed.
func (t *Twin) OpenFiles() int { return int(t.open.Load()) }

// Create implements [Bucket].
func (t *Twin) Create(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := errors.Join(checkName(name), ctx.Err(), t.fail("bucket create")); err != nil {
		return err
	}
	var data bytes.Buffer
	if err := write(&data); err != nil {
		return err
	}
	err := t.fail("bucket sync")
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.visible[name] = data.Bytes(); err == nil {
		t.durable[name] = data.Bytes()
	}
	return err
}

// CreateNew implements [Shared]. If its "bucket sync" fails the file is there all the same, as after a timeout.
func (t *Twin) CreateNew(ctx context.Context, name string, data []byte) error {
	if err := errors.Join(checkName(name), ctx.Err(), t.fail("bucket create")); err != nil {
		return err
	}
	t.mu.Lock()
	_, exists := t.visible[name]
	if !exists {
		t.visible[name] = slices.Clone(data)
		t.durable[name] = t.visible[name]
	}
	t.mu.Unlock()
	if exists {
		return taken(name)
	}
	return t.fail("bucket sync")
}

// Read implements [Shared].
func (t *Twin) Read(_ context.Context, name string) ([]byte, error) {
	if err := t.fail("bucket open"); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	data, ok := t.visible[name]
	if !ok {
		return nil, notFound(name)
	}
	return slices.Clone(data), nil
}

// Open implements [Bucket]. Closing the file wipes its bytes, to show up a reader that stays too long.
func (t *Twin) Open(ctx context.Context, name string) (File, error) {
	data, err := t.Read(ctx, name)
	if err != nil {
		return nil, err
	}
	t.open.Add(1)
	return &twinFile{mapping{data}, t}, nil
}

// List implements [Bucket].
func (t *Twin) List(_ context.Context, prefix string) ([]string, error) {
	if err := t.fail("bucket list"); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	names := slices.Sorted(maps.Keys(t.visible))
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
}

// Delete implements [Bucket]. The deletion is never synced.
func (t *Twin) Delete(_ context.Context, name string) error {
	if err := t.fail("bucket delete"); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.visible, name)
	return nil
}

type twinFile struct {
	mapping
	twin *Twin
}

func (f *twinFile) Close() error {
	clear(f.data)
	f.twin.open.Add(-1)
	return nil
}
