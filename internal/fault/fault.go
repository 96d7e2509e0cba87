// Package fault sorts errors by what the caller should do next.
//
// Every layer returns an [*Error] for a failure that a user can cause or must know of; each door maps its [Kind] to
// that protocol's status. Any other error is reported as [Internal].
package fault

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// Kind is the class of a failure.
type Kind uint8

// The kinds of failure.
const (
	Internal        Kind = iota // A bug, or an I/O error.
	Invalid                     // A malformed request or document.
	Query                       // SQL that cannot be parsed, bound or evaluated.
	Unsupported                 // A valid request for something Basalt does not do.
	NotFound                    // A named object does not exist.
	Exists                      // A name is taken.
	TooLarge                    // A stated limit was passed.
	Unauthenticated             // No key, or a wrong one.
	Forbidden                   // The caller may not do this.
	Unavailable                 // Worth trying again later.
	Timeout                     // The request ran out of time.
	Cancelled                   // The caller gave up.
	Corrupt                     // Stored data failed its checks.
	Dependent                   // Other objects depend on the one to be deleted.
	Conflict                    // The object's present state does not allow this.
	Throttled                   // A quota on rate or concurrency is used up; see [Error.RetryAfter].
	Exhausted                   // A query needs more memory or disk than it may have.
)

// Error is a failure with its kind and, for SQL, its place in the text.
type Error struct {
	Kind         Kind
	Message      string
	State        string        // Its SQLSTATE, where the kind does not tell.
	Line, Column int           // From 1; zero when there is no place.
	Stack        []byte        // Set for a recovered panic, for the server's log.
	RetryAfter   time.Duration // How long to wait before trying again, if that is known.
}

func (e *Error) Error() string { return e.Message }

// New returns an error of the given kind.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of err, looking through wrapping.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, context.Canceled):
		return Cancelled
	}
	return Internal
}

// Guard runs fn and turns a panic, or a fault on mapped memory, into an error. Readers of stored data panic with an
// [*Error] on damage so that their inner loops carry no error; every goroutine that reads must run under Guard.
func Guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		case interface{ Addr() uintptr }:
			err = New(Corrupt, "a data file could not be read: %v", r)
		default:
			err = &Error{Kind: Internal, Message: fmt.Sprint("internal error: ", r), Stack: debug.Stack()}
		}
	}()
	return fn()
}

var kindNames = [...]string{
	Internal: "internal", Invalid: "invalid", Query: "query", Unsupported: "unsupported", NotFound: "not_found",
	Exists: "exists", TooLarge: "too_large", Unauthenticated: "unauthenticated", Forbidden: "forbidden",
	Unavailable: "unavailable", Timeout: "timeout", Cancelled: "cancelled", Corrupt: "corrupt", Dependent: "dependent",
	Conflict: "conflict", Throttled: "throttled", Exhausted: "exhausted",
}

func (k Kind) String() string { return kindNames[k] }
