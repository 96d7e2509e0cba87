package wal

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/fault"
)

func claimed(t *testing.T, b bucket.Shared, offset uint64) *Shared {
	t.Helper()
	l := OpenShared(b, "log/")
	check(t, l.Claim(t.Context(), offset))
	return l
}

func expectShared(t *testing.T, b bucket.Shared, from uint64, want ...string) {
	t.Helper()
	if got, err := read(t, OpenShared(b, "log/"), from); err != nil || !slices.Equal(got, want) {
		t.Fatalf("from %d the log has %q, %v; want %q", from, got, err, want)
	}
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestSharedReadsInOrder(t *testing.T) {
	b := bucket.NewTwin(nil)
	_, err := OpenShared(b, "log/").Append(t.Context(), []byte("early"))
	expectError(t, err, errUnclaimed)
	want := []string{""}
	for i := range 3 * parallel {
		want = append(want, strconv.Itoa(i))
	}
	add(t, claimed(t, b, 1), want[1:]...)
	expectShared(t, b, 1, want...)
	expectShared(t, b, 50, want[49:]...)
	expectError(t, OpenShared(b, "log/").Claim(t.Context(), 7), ErrTaken)
}

// However much its successors write and trim, a writer that slept through it all gets nothing in.
func TestSharedFencesASleeper(t *testing.T) {
	b := bucket.NewTwin(nil)
	sleeper := claimed(t, b, 1)
	add(t, sleeper, "a")
	second := claimed(t, b, 3)
	check(t, second.Trim(t.Context(), add(t, second, "b", "c")))
	third := claimed(t, b, 6)
	check(t, third.Trim(t.Context(), add(t, third, "d", "e")))
	for _, stale := range []*Shared{sleeper, second, sleeper} {
		_, err := stale.Append(t.Context(), []byte("stale"))
		expectError(t, err, ErrBroken)
	}
	expectShared(t, b, 8, "e")
	if slots, err := third.list(t.Context(), slotStem); err != nil || !slices.Equal(slots, []uint64{1, 3, 6, 8}) {
		t.Errorf("the slots are %v, %v; want the three claims and the last entry", slots, err)
	}
}

// stalling runs a function in the middle of the next CreateNew.
type stalling struct {
	bucket.Shared
	meanwhile func()
}

func (b *stalling) CreateNew(ctx context.Context, name string, data []byte) error {
	b.meanwhile()
	return b.Shared.CreateNew(ctx, name, data)
}

func TestSharedVoidsAClaimOfATrimmedSlot(t *testing.T) {
	b := bucket.NewTwin(nil)
	writer := claimed(t, b, 1)
	late := OpenShared(&stalling{b, func() { check(t, writer.Trim(t.Context(), add(t, writer, "a", "b", "c"))) }}, "log/")
	expectError(t, late.Claim(t.Context(), 2), ErrTrimmed)
	// A follower as far behind must take neither that claim for entry 2, nor the gap after it for the end.
	for from := uint64(2); from <= 3; from++ {
		expectError(t, OpenShared(b, "log/").ReadThrough(t.Context(), from, from, func(uint64, []byte) error { return nil }), ErrTrimmed)
	}
	add(t, writer, "d")
	expectShared(t, b, 4, "c", "d")
}

func TestSharedLearnsWhatAFailedPutDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := map[string]int{}
		b := bucket.NewTwin(nil)
		l := claimed(t, &flaky{b, failing}, 1)
		for i, fail := range []map[string]int{{"before": 2}, {"after": 1}, {"after": 1, "read": 2}} {
			for step, n := range fail {
				failing[step] = n
			}
			if offset := add(t, l, strconv.Itoa(i)); offset != uint64(i+2) {
				t.Fatalf("with %v failing, the offset is %d", fail, offset)
			}
		}
		failing["after"], failing["read"] = 1, 1000
		for range 2 {
			_, err := l.Append(t.Context(), []byte("unknown"))
			expectError(t, err, ErrBroken)
		}
		expectShared(t, b, 2, "0", "1", "2", "unknown")
	})
}

// flaky fails each step so many times.
type flaky struct {
	bucket.Shared
	failing map[string]int
}

func (b *flaky) fail(step string) error {
	if b.failing[step]--; b.failing[step] >= 0 {
		return errInjected
	}
	return nil
}

func (b *flaky) CreateNew(ctx context.Context, name string, data []byte) error {
	if err := b.fail("before"); err != nil {
		return err
	}
	return errors.Join(b.Shared.CreateNew(ctx, name, data), b.fail("after"))
}

func (b *flaky) Read(ctx context.Context, name string) ([]byte, error) {
	if err := b.fail("read"); err != nil {
		return nil, err
	}
	return b.Shared.Read(ctx, name)
}

func TestSharedReportsDamage(t *testing.T) {
	b := bucket.NewTwin(nil)
	l := claimed(t, b, 1)
	add(t, l, "a", "b", "c")
	name := l.name(slotStem, 3)
	sound, err := b.Read(t.Context(), name)
	check(t, err)
	other, err := b.Read(t.Context(), l.name(slotStem, 2))
	check(t, err)
	damaged := [][]byte{other}
	for i := range sound {
		flipped := slices.Clone(sound)
		flipped[i] ^= 4
		damaged = append(damaged, flipped, sound[:i])
	}
	for _, data := range damaged {
		check(t, b.Create(t.Context(), name, func(w io.Writer) error { _, err := w.Write(data); return err }))
		if _, err := read(t, l, 1); fault.KindOf(err) != fault.Corrupt {
			t.Fatalf("reading %q gave %v", data, err)
		}
	}
	check(t, b.Delete(t.Context(), name))
	if err := OpenShared(b, "log/").Claim(t.Context(), 3); fault.KindOf(err) != fault.Corrupt {
		t.Fatalf("claiming a hole gave %v", err)
	}
}
