// Package memory shares one budget of heap among queries and writers.
//
// The budget is bookkeeping, not an allocator. Whoever holds memory that grows with the data keeps a [Lease] of about
// that size, and when the lease cannot grow it spills or fails. Mapped files are not counted: the kernel takes
// their pages back by itself.
package memory

import (
	"fmt"
	"math"
	"sync/atomic"
)

// Budget is a number of bytes to lease. It is safe for concurrent use. A nil Budget has no limit.
type Budget struct {
	limit  int64
	parent *Budget
	used   atomic.Int64
	peak   atomic.Int64
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// Share returns a budget that draws on b, up to a limit of its own.
func (b *Budget) Share(limit int64) *Budget { return &Budget{limit: min(limit, b.Limit()), parent: b} }

// Root returns the budget that b draws on in the end.
func (b *Budget) Root() *Budget {
	for b != nil && b.parent != nil {
		b = b.parent
	}
	return b
}

// Limit returns the most that can be leased.
func (b *Budget) Limit() int64 {
	if b == nil {
		return math.MaxInt64
	}
	return b.limit
}

// Used returns what is leased now.
func (b *Budget) Used() int64 {
	if b == nil {
		return 0
	}
	return b.used.Load()
}

// Peak returns the most that was ever leased.
func (b *Budget) Peak() int64 {
	if b == nil {
		return 0
	}
	return b.peak.Load()
}

// take leases n more bytes. Unless forced, it returns false if they do not fit in b or in a budget that b draws on.
func (b *Budget) take(n int64, force bool) bool {
	if b == nil {
		return true
	}
	used := b.used.Add(n)
	if !force && used > b.limit || !b.parent.take(n, force) {
		b.used.Add(-n)
		return false
	}
	for peak := b.peak.Load(); used > peak && !b.peak.CompareAndSwap(peak, used); {
		peak = b.peak.Load()
	}
	return true
}

func (b *Budget) give(n int64) {
	for ; b != nil; b = b.parent {
		b.used.Add(-n)
	}
}

// Lease is one holder's part of a budget. It starts empty, and one goroutine uses it at a time.
type Lease struct {
	budget *Budget
	size   int64
}

// Lease returns an empty lease on b.
func (b *Budget) Lease() Lease { return Lease{budget: b} }

// Size returns the bytes held.
func (l *Lease) Size() int64 { return l.size }

// Resize sets the bytes held. It returns false, and changes nothing, if there is no room to grow.
func (l *Lease) Resize(size int64) bool { return l.resize(size, false) }

// Force sets the bytes held even past the limit, for memory that exists already and cannot be given up.
func (l *Lease) Force(size int64) { l.resize(size, true) }

// Release gives everything back. The lease may be used again.
func (l *Lease) Release() { l.resize(0, true) }

func (l *Lease) resize(size int64, force bool) bool {
	if size > l.size && !l.budget.take(size-l.size, force) {
		return false
	} else if size < l.size {
		l.budget.give(l.size - size)
	}
	l.size = size
	return true
}

// Format spells a number of bytes for a message.
func Format(bytes int64) string { return fmt.Sprintf("%.0f MiB", math.Ceil(float64(bytes)/(1<<20))) }
