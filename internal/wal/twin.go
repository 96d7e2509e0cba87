package wal

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Twin is a [Log] in memory that fails on demand, for tests.
type Twin struct {
	fail func(step string) error

	mu      sync.Mutex
	first   uint64
	entries [][]byte
	synced  int // How many of the entries are durable.
	refusal error
}

// NewTwin returns an empty log. Before each step it calls fail, unless that is nil, and an error fails the step. The
// steps are "log append", "log sync" (which breaks the log, and leaves the entry unsynced), "log read" and "log trim".
func NewTwin(fail func(step string) error) *Twin {
	if fail == nil {
		fail = func(string) error { return nil }
	}
	return &Twin{fail: fail, first: 1}
}

// Crash closes t and returns the log that a restart finds. An unsynced entry is in it only if lucky is set.
func (t *Twin) Crash(lucky bool) *Twin {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = errClosed
	n := t.synced
	if lucky {
		n = len(t.entries)
	}
	return &Twin{fail: t.fail, first: t.first, entries: slices.Clone(t.entries[:n]), synced: n}
}

// Len returns the number of entries that have not been trimmed.
func (t *Twin) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.synced
}

// Append implements [Log].
func (t *Twin) Append(ctx context.Context, entry []byte) (uint64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := checkAppend(ctx, t.refusal, entry); err != nil {
		return 0, err
	}
	if err := t.fail("log append"); err != nil {
		return 0, err
	}
	t.entries = append(t.entries, slices.Clone(entry))
	if err := t.fail("log sync"); err != nil {
		t.refusal = broken(err)
		return 0, t.refusal
	}
	t.synced++
	return t.first + uint64(t.synced) - 1, nil
}

// Read implements [Log].
func (t *Twin) Read(ctx context.Context, from uint64, fn func(uint64, []byte) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.first + uint64(t.synced)
	err := errors.Join(ctx.Err(), t.fail("log read"), checkRange("in memory", from, t.first, next))
	for offset := from; offset < next && err == nil; offset++ {
		entry := slices.Clone(t.entries[offset-t.first])
		err = fn(offset, entry)
		clear(entry) // Shows up a caller that keeps it.
	}
	return err
}

// Cut implements [Log].
func (t *Twin) Cut() {}

// Trim implements [Log], and keeps nothing that it may drop.
func (t *Twin) Trim(_ context.Context, before uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := errors.Join(t.refusal, t.fail("log trim")); err != nil || before <= t.first {
		return err
	}
	n := min(int(before-t.first), t.synced)
	t.entries = slices.Delete(t.entries, 0, n)
	t.first += uint64(n)
	t.synced -= n
	return nil
}

// Trimmable implements [Log].
func (t *Twin) Trimmable(before uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.first < before && t.synced > 0
}

// Close implements [Log]. To open the log again, call [Twin.Crash].
func (t *Twin) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusal = errClosed
	return nil
}
