// Package db is the one facade that every door calls. It holds the logic of workspaces, collections, writes and
// queries; a door only translates its protocol.
//
// Everything is done through a [Session], so that what a caller may do is decided in one place. A [DB] and its
// sessions are safe for concurrent use.
package db

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/outbound"
	"github.com/basalt-db/basalt/internal/plan"
	"github.com/basalt-db/basalt/internal/provision"
)

// Options says where a database lives and how it runs.
type Options struct {
	Dir    string       // Made if it is missing.
	Logger *slog.Logger // Nil discards.
	Manual bool         // No sealing or merging but by [Session.Seal] and [Session.Merge].

	SelfTuning bool // Lets queries decide sort orders and aggregating indexes.

	Memory     int64 // Bytes that queries and writes may lease; zero is no limit.
	ResultDisk int64 // Bytes that stored results may take; zero is [DefaultResultDisk].
	Cold       ColdOptions
	Sources    SourceOptions
	Outbound   outbound.Guard // The addresses that webhooks may call.

	// The rest are for a node of a cluster, where Dir is only a cache. The caller closes them after the database.
	Cluster   *cluster.Node // Nil on one node.
	Meta      *meta.Shared
	Bucket    bucket.Shared      // Has the segments.
	LogBucket bucket.Shared      // Has the logs. Nil is Bucket.
	Provider  provision.Provider // Lets this node be the one that runs engines' nodes. May be nil.

	idle bool // Nothing runs by itself: no source, schedule or tuning.
}

// Name is the full name of a collection.
type Name = plan.CollectionName

// DefaultWorkspace is the workspace that always exists.
const DefaultWorkspace = catalog.DefaultWorkspace

var errClosed = fault.New(fault.Unavailable, "the database is shutting down")

// DB is an open database.
type DB struct {
	services
	opts     Options
	local    meta.Store // In the folder.
	meta     meta.Store // The same, or the cluster's.
	bucket   bucket.Bucket
	catalog  *catalog.Catalog
	keys     *auth.Keys
	planner  *plan.Planner
	admin    Session
	counters counters

	opened   atomic.Uint64  // Counts the definitions ever listed.
	relisted atomic.Uint64  // Counts the changes to collections and views.
	purges   sync.WaitGroup // Deleted collections that wait for their last user.

	ddl definitions // Keeps the catalog and collections in step. Taken before mu.

	mu          sync.RWMutex
	collections map[Name]*collection // Nil once closed. Changed under both locks.
	views       map[Name]*view       // Aliases too. Changed likewise.
}

// Open opens the database in a folder, and finishes any delete that a crash interrupted. One process at a time may
// have a folder open.
func Open(ctx context.Context, opts Options) (*DB, error) {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	if err := disk.MakeDir(opts.Dir); err != nil {
		return nil, err
	}
	// The local store is also the lock on the folder, so a node of a cluster opens it too.
	store, err := meta.Open(filepath.Join(opts.Dir, "meta.db"))
	if err != nil {
		return nil, err
	}
	d := &DB{opts: opts, local: store, meta: store, planner: plan.NewPlanner(), collections: map[Name]*collection{}, views: map[Name]*view{}}
	d.ddl.db = d
	d.lifetime.ctx, d.lifetime.cancel = context.WithCancelCause(context.Background())
	if err := d.recover(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *DB) recover(ctx context.Context) (err error) {
	open, load := d.openAlone, d.loadAlone
	if d.opts.Cluster != nil {
		open, load = d.openMember, d.loadMember
	}
	if err := open(ctx); err != nil {
		return err
	}
	if err := d.openServices(); err != nil {
		return err
	}
	if d.catalog, err = catalog.Open(ctx, d.meta); err != nil {
		return err
	}
	if err := load(ctx); err != nil || d.opts.idle {
		return err
	}
	return d.startServices(ctx)
}

func (d *DB) openAlone(ctx context.Context) (err error) {
	local, err := bucket.OpenFolder(filepath.Join(d.opts.Dir, "bucket"))
	if err != nil {
		return err
	}
	if d.bucket, err = bucket.OpenTiers(ctx, local, d.opts.Cold.Bucket, filepath.Join(d.opts.Dir, "cache"), d.opts.Cold.Cache); err != nil {
		return fmt.Errorf("the cold bucket: %w", err)
	}
	d.keys, err = auth.Open(ctx, d.meta)
	return err
}

func (d *DB) loadAlone(ctx context.Context) error {
	dropped, err := d.catalog.Dropped(ctx)
	if err != nil {
		return err
	}
	for _, id := range dropped {
		if err := d.purge(ctx, id); err != nil {
			return fmt.Errorf("removing the files of a deleted collection: %w", err)
		}
	}
	if err := d.catalog.Forget(ctx, dropped); err != nil {
		return err
	}
	return d.meta.View(ctx, func(r meta.Reader) error {
		for _, family := range families {
			pairs, err := r.List(family.prefix)
			if err == nil {
				err = family.apply(d, ctx, r, pairs)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Close stops running loads, waits for other running calls, and closes the files. Later calls fail.
func (d *DB) Close() error {
	d.stopServices()
	d.ddl.Lock()
	defer d.ddl.Unlock()
	d.mu.Lock()
	open := d.collections
	d.collections = nil
	d.mu.Unlock()
	if open == nil {
		return nil
	}
	for _, c := range open {
		c.retire(errClosed)
	}
	var errs []error
	for _, c := range open {
		errs = append(errs, c.close())
	}
	d.purges.Wait()
	return errors.Join(append(errs, d.trail.close(), d.local.Close())...)
}

// Keys returns the database's credentials, for the process that owns it.
func (d *DB) Keys() *auth.Keys { return d.keys }

// Jobs counts the seals and merges that are running or due.
func (d *DB) Jobs() int {
	jobs := 0
	for _, c := range d.acquireAll("") {
		if c.broken == nil {
			jobs += c.shards.Jobs()
		}
		c.release()
	}
	return jobs
}
