package memory

import "testing"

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
