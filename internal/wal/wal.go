// Package wal is the write-ahead log: a durable sequence of opaque entries, numbered from 1 without gaps.
//
// [Open] gives the log in local files, [OpenShared] one in a bucket, and [Twin] one in memory that fails on demand.
// Grouping many writes into one entry, so that they share a sync, is the caller's job.
package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/basalt-db/basalt/internal/fault"
)

// MaxEntry is the most bytes in one entry.
const MaxEntry = 1 << 31

// ErrBroken marks an append whose outcome is unknown, such as one whose sync failed, and every append after it. The
// entry may or may not be there when the log is next opened.
var ErrBroken = fault.New(fault.Unavailable, "the log refuses writes until the server restarts")

var errClosed = fault.New(fault.Unavailable, "the log is closed")

// Log is one shard's log. Its methods may be called concurrently.
type Log interface {
	// Append adds an entry and returns its offset once it is durable. After an error that is not [ErrBroken] the
	// entry is certainly absent and the log still usable.
	Append(ctx context.Context, entry []byte) (offset uint64, err error)
	// Read calls fn with each entry from an offset on. The entry is valid only during the call, and fn must not call
	// the log. It is an error if from was trimmed or lies beyond the next offset to be given out.
	Read(ctx context.Context, from uint64, fn func(offset uint64, entry []byte) error) error
	// Cut promises that a Trim up to any entry appended later drops all the entries so far.
	Cut()
	// Trim lets the log drop the entries before an offset. It may keep some of them.
	Trim(ctx context.Context, before uint64) error
	// Trimmable is false only if a Trim up to an offset would drop nothing.
	Trimmable(before uint64) bool
	// Close ends the use of the log.
	Close() error
}

func broken(cause error) error { return fmt.Errorf("%w: %w", ErrBroken, cause) }

// checkRange refuses a read that would silently miss entries, given that the log holds [first, next).
func checkRange(name string, from, first, next uint64) error {
	switch {
	case from < first:
		return fault.New(fault.Corrupt, "log %s starts at entry %d, but entry %d is needed", name, first, from)
	case from > next:
		return fault.New(fault.Corrupt, "log %s ends at entry %d, but should reach entry %d", name, next-1, from-1)
	}
	return nil
}

// checkAppend returns why an entry cannot be appended to a log whose standing error is refusal.
func checkAppend(ctx context.Context, refusal error, entry []byte) error {
	if int64(len(entry)) > MaxEntry {
		return fault.New(fault.TooLarge, "a write of %d bytes is over the limit of %d", len(entry), int64(MaxEntry))
	}
	return errors.Join(refusal, ctx.Err())
}
