// Package source keeps collections up to date with streams, databases and files.
//
// A kind of source is a package that calls [Register] from init, and that package db imports. It only reads: its
// [Source.Run] asks a [Feed] where it left off, and gives changes and positions to a [Writer]. The [Runner] does the
// rest: it commits positions in the same log entry as the changes, so each takes effect exactly once; it keeps bad
// records; it retries; and it reports status.
package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest/format"
)

// A Source reads one topic, table, stream, queue or folder. It holds no connection between calls, and its calls do not
// overlap.
type Source interface {
	// Check is called once, before the source is created. It tries all that Run will need and changes nothing upstream.
	// Its error says how to mend the settings.
	Check(ctx context.Context) error
	// Run reads on from the feed's positions until ctx ends, and returns only when its goroutines have. After an
	// error it is called again, with a new feed, following a pause; see also [Expired]. Nil means that there will never
	// be more.
	Run(ctx context.Context, feed *Feed) error
}

// A Dropper is a source that leaves something upstream, such as a replication slot.
type Dropper interface {
	// Drop removes it, and succeeds if there is none. It is called when the source is deleted, and before a resync.
	Drop(ctx context.Context) error
}

// A Resyncer is a source that may refuse to start again.
type Resyncer interface{ MayResync() error }

// Env is what the server gives a source.
type Env struct {
	ID     string // The source's UUID, for naming what it makes upstream.
	Logger *slog.Logger
	// Dial and HTTP must make every connection. They refuse the addresses at which clouds hand out credentials.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	HTTP *http.Client
	// Ambient says that the operator lets sources use the server's own cloud identity. Otherwise no client may take
	// credentials from the environment, from files or from a metadata service.
	Ambient bool
	// FileRoots are the only local folders that may be read or written.
	FileRoots []string
	DataDir   string // Never to be read or written, even under one of them.
	TempDir   string
	Format    format.Options // From the source's format_params.
}

// A Kind is a sort of source. I is the struct of an integration's block and S of a source's, with the JSON names of the
// REST API, which SQL uses too. Only I may have [Secret] fields. Either may have a method Validate() error, which uses
// no network.
type Kind[I, S any] struct {
	Name string // Of both blocks.
	// Mirror says that the source copies a table, and so may call [Writer.Truncate] and [Writer.BeginSnapshot]. Its
	// documents are stored with a _meta that names it.
	Mirror bool
	// Events says that a Mirror marks every record as an event if [Feed.Combines], and so may have such rules.
	Events bool
	// Anonymous says that a source may have no integration. It then gets a zero I.
	Anonymous bool
	// Open makes a source, without using the network.
	Open func(env Env, integration I, settings S) (Source, error)
}

// A Driver is a registered [Kind], whose blocks are JSON.
type Driver struct {
	Name                      string
	Mirror, Events, Anonymous bool

	integration, settings func(block []byte) (any, error)
	open                  func(env Env, integration, settings any) (Source, error)
}

var drivers = map[string]*Driver{}

// Register adds a kind of source. Call it from init.
func Register[I, S any](k Kind[I, S]) {
	drivers[k.Name] = &Driver{k.Name, k.Mirror, k.Events, k.Anonymous, decode[I], decode[S], func(env Env, integration, settings any) (Source, error) {
		given, _ := integration.(I) // Nil gives the zero value.
		return k.Open(env, given, settings.(S))
	}}
}

// Names returns the names of the kinds, in order.
func Names() []string { return slices.Sorted(maps.Keys(drivers)) }

// Find returns the driver with a name.
func Find(name string) (*Driver, error) {
	if d := drivers[name]; d != nil {
		return d, nil
	}
	return nil, fault.New(fault.Unsupported, "%.40q is not a kind of source; the kinds are %s", name, strings.Join(Names(), ", "))
}

// Open makes a source from the blocks of its integration, which may be nil, and of its settings. It also returns a
// function that takes the integration's secrets out of a message.
func (d *Driver) Open(env Env, integration, settings []byte) (_ Source, scrub func(string) string, err error) {
	var given any
	if integration != nil {
		given, err = d.integration(integration)
	} else if !d.Anonymous {
		err = fault.New(fault.Invalid, "a %s source needs an integration_name", d.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	own, err := d.settings(settings)
	if err != nil {
		return nil, nil, err
	}
	scrub = scrubber(given)
	s, err := d.open(env, given, own)
	if err != nil {
		return nil, nil, Explain(err, scrub)
	}
	return s, scrub, nil
}

// Explain returns a source's error as one for its user: without secrets, and [fault.Invalid] unless it has a kind.
func Explain(err error, scrub func(string) string) error {
	kind := fault.KindOf(err)
	if kind == fault.Internal {
		kind = fault.Invalid
	}
	return fault.New(kind, "%s", scrub(err.Error()))
}

var errExpired = errors.New("changes were lost, so the source has stopped; resync it to start again")

// Expired returns the error for a position that upstream no longer has. The message should name the gap. The source
// then stops until its user asks for a resync, after which Run finds no positions.
func Expired(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), errExpired)
}
