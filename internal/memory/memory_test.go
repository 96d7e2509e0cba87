package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestShareDrawsOnItsParent(t *testing.T) {
	all := New(100)
	a, b := all.Share(60).Lease(), all.Share(60).Lease()
	if a.Resize(61) || !a.Resize(60) || b.Resize(41) || !b.Resize(40) {
		t.Fatalf("leases hold %d and %d", a.Size(), b.Size())
	}
	b.Force(70)
	a.Release()
	if all.Used() != 70 || all.Peak() != 130 {
		t.Errorf("used %d, peak %d", all.Used(), all.Peak())
	}
	if unlimited := (*Budget)(nil).Lease(); !unlimited.Resize(1 << 60) {
		t.Error("a nil budget refused")
	}
}

func TestAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := New(100)
		holder, waiter := all.Lease(), all.Share(80).Lease()
		holder.Force(50)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := waiter.Await(ended, 60); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		done := make(chan error)
		go func() { done <- waiter.Await(t.Context(), 500) }()
		synctest.Wait()
		holder.Release()
		if err := <-done; err != nil || all.Used() != 80 {
			t.Errorf("got %v with %d used", err, all.Used())
		}
	})
}
