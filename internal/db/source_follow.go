package db

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"reflect"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/ingest"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/internal/outbound"
)

// SourceOptions say what sources, COPY and exports may reach.
type SourceOptions struct {
	FileRoots []string // The local folders that may be read and written.
	Ambient   bool     // Integrations without credentials use the server's own cloud identity.
	SecretKey string   // Encrypts credentials. If empty, one is kept in the data folder.
}

// sources is what a [DB] keeps for its sources.
type sources struct {
	vault     vault
	reach     source.Env
	following sync.Map    // Each source's *follower, by id. Changed under steering.
	steering  sync.Mutex  // Held to start and stop followers. It is never taken under DB.ddl.
	tried     sync.Map    // The ids of the deleted sources whose clean-up has begun.
	untidy    meta.Signal // Raised in a cluster when a source may have been deleted.
	checked   sync.Map    // The source.Source that passed its check, by id, until it first runs.
	// ledgers keeps a backup from seeing a ledger before an entry and a shard after it has left the positions.
	ledgers sync.RWMutex
}

func (d *DB) openSources() (err error) {
	d.answerForSources()
	// Databases and brokers are mostly private, and it takes a privilege to name one.
	guard := &outbound.Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}
	client := guard.Client(0)
	client.Transport = &http.Transport{
		DialContext: guard.DialContext, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, DisableCompression: true,
		TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: time.Minute,
	}
	d.reach = source.Env{
		Logger: d.opts.Logger, Dial: guard.DialContext, HTTP: client, Ambient: d.opts.Sources.Ambient,
		FileRoots: d.opts.Sources.FileRoots, DataDir: d.opts.Dir, TempDir: d.spillDir,
	}
	d.vault, err = openVault(d.opts.Dir, d.opts.Sources.SecretKey)
	return err
}

// startSources starts every source, and keeps trying to clean up after deleted ones.
func (d *DB) startSources() {
	if d.opts.Cluster != nil {
		d.shareSources()
		return
	}
	d.steer(nil)
	d.lifetime.spawn(func() {
		for d.cleanUp(false); ; d.cleanUp(false) {
			select {
			case <-d.lifetime.ctx.Done():
				return
			case <-time.After(time.Minute):
			}
		}
	})
}

// openSource returns a runner that lacks only its collection.
func (d *DB) openSource(def catalog.Source, via *catalog.Integration) (*source.Runner, error) {
	driver, err := source.Find(def.Kind)
	if err != nil {
		return nil, err
	}
	block, err := d.reveal(via)
	if err != nil {
		return nil, err
	}
	env := d.reach
	env.ID, env.Logger = def.ID, env.Logger.With("source", def.Name)
	if env.Format, err = source.ParseFormat(def.Format); err != nil {
		return nil, err
	}
	r := &source.Runner{ID: def.ID, Mirror: driver.Mirror, Logger: env.Logger, Ledger: metaLedger{d, def.ID}}
	r.Source, r.Scrub, err = driver.Open(env, block, def.Settings)
	return r, err
}

// A follower runs one source, as it was defined at one time.
type follower struct {
	db         *DB
	collection *collection
	def        catalog.Source
	via        *catalog.Integration
	transform  ingest.Transform
	runner     *source.Runner
	broken     error         // Why it cannot run.
	here       bool          // This is the node that runs it.
	begun      chan struct{} // Closed once it knows where it starts, or will not run.
	stop       func()
}

func (f *follower) status() source.Status {
	if f.broken != nil {
		return source.Status{State: source.Failed, Message: f.broken.Error()}
	}
	return f.runner.Status()
}

// Target implements [source.Sink].
func (f *follower) Target() (ingest.Target, func()) {
	done := f.collection.admit()
	return f.collection.target().After(f.transform), done
}

// WantsMeta implements [source.Sink].
func (f *follower) WantsMeta() bool { return f.collection.target().After(f.transform).WantsMeta() }

// Reject implements [source.Sink].
func (f *follower) Reject(ctx context.Context, bad []source.Rejected) error {
	return f.db.keepRejected(ctx, f.collection, rejectedBy{Source: f.def.ID, Integration: f.def.Integration}, bad)
}

func (f *follower) start() {
	d, c := f.db, f.collection
	f.begun = make(chan struct{})
	begin, running := sync.OnceFunc(func() { close(f.begun) }), false
	defer func() {
		if !running || f.def.Suspended() {
			begin()
		}
	}()
	if f.stop = func() {}; f.broken == nil {
		f.transform, f.broken = compileTransformation(f.def.Transformation)
	}
	if f.broken == nil {
		f.runner, f.broken = d.openSource(f.def, f.via)
	}
	if f.broken != nil {
		return
	}
	checked, wasChecked := d.checked.LoadAndDelete(f.def.ID)
	if wasChecked {
		f.runner.Source = checked.(source.Source)
	}
	f.runner.Shard, f.runner.Sink = c.shards, f
	if !f.here {
		return
	}
	ctx, cancel := context.WithCancel(d.lifetime.ctx)
	unwatch, done := context.AfterFunc(c.listed, cancel), make(chan struct{})
	c.users.Add(1)
	finish := func() { unwatch(); cancel(); c.release(); close(done) }
	f.stop = func() { cancel(); <-done }
	if running = d.lifetime.spawn(func() {
		defer finish()
		var expiring sync.WaitGroup
		defer expiring.Wait()
		if expiring.Go(func() { f.runner.Expire(ctx) }); f.def.Suspended() && f.def.ResumeAt.IsZero() {
			return
		}
		if d.opts.Cluster != nil && !wasChecked {
			f.checkIfNew(ctx)
		}
		begin()
		select {
		case <-time.After(time.Until(f.def.ResumeAt)):
			f.runner.Run(ctx)
		case <-ctx.Done():
		}
	}); !running {
		finish()
	}
}

// followAll makes what runs match what is defined, and cleans up after the sources that are gone.
func (d *DB) followAll() {
	if d.steer(nil); d.opts.Cluster != nil {
		d.untidy.Raise()
	} else {
		d.cleanUp(true)
	}
}

// steer calls first, unless it is nil, and then starts and stops followers to match the definitions.
func (d *DB) steer(first func()) {
	d.steering.Lock()
	defer d.steering.Unlock()
	if first != nil {
		first()
	}
	defined := map[string]bool{}
	for _, c := range d.acquireAll("") {
		for _, def := range c.definition().Sources {
			defined[def.ID] = true
			f := &follower{db: d, collection: c, def: def, broken: c.broken, here: d.runsSource(c, def.ID)}
			if def.Integration != "" {
				via, err := d.catalog.Integration(d.lifetime.ctx, def.Integration)
				f.via, f.broken = &via, errors.Join(f.broken, err)
			}
			if was, ok := d.following.Load(def.ID); ok {
				old := was.(*follower)
				if reflect.DeepEqual(old.def, f.def) && reflect.DeepEqual(old.via, f.via) && old.broken == nil && old.here == f.here {
					continue
				}
				old.stop()
			}
			f.start()
			d.following.Store(def.ID, f)
		}
		c.release()
	}
	for id, was := range d.following.Range {
		if f := was.(*follower); !defined[id.(string)] {
			f.stop()
			d.following.Delete(id)
			if f.here && f.broken == nil && f.collection.listed.Err() == nil {
				_ = f.runner.Forget(d.lifetime.ctx) // Positions that stay only take a few bytes.
			}
		}
	}
}

var errNotRunning = fault.New(fault.Unavailable, "the source is not running")

func (d *DB) resync(ctx context.Context, id string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, upstreamPatience)
	defer cancel()
	d.steer(func() {
		was, ok := d.following.Load(id)
		if !ok || !was.(*follower).here {
			err = errNotRunning
			return
		}
		f := was.(*follower)
		if err = f.broken; err == nil {
			f.stop()
			err = f.runner.Reset(ctx)
			d.following.Delete(id)
		}
	})
	return err
}

// cleanUp removes what deleted sources keep upstream, and their ledgers. What fails stays listed for the next time. With
// fresh it passes over those that have failed before, so that a caller does not wait for them.
func (d *DB) cleanUp(fresh bool) {
	retired, err := d.catalog.RetiredSources(d.lifetime.ctx)
	for _, def := range retired {
		_, running := d.following.Load(def.ID)
		if _, tried := d.tried.LoadOrStore(def.ID, true); running || tried && fresh {
			continue
		}
		ctx, cancel := context.WithTimeout(d.lifetime.ctx, upstreamPatience)
		runner, failure := d.openSource(def.Source, def.Via)
		if failure == nil {
			failure = runner.Drop(ctx)
		}
		if failure == nil {
			failure = d.deletePrefix(ctx, metaLedger{d, def.ID}.prefix())
		}
		if failure == nil {
			failure = d.catalog.ForgetSource(ctx, def.ID)
			d.tried.Delete(def.ID)
		}
		cancel()
		err = errors.Join(err, failure)
	}
	if err != nil && d.lifetime.ctx.Err() == nil {
		d.opts.Logger.Warn("cleaning up after a deleted source; it will be tried again", "error", err)
	}
}

func (d *DB) deletePrefix(ctx context.Context, prefix string) error {
	keys := map[string]any{}
	err := d.meta.View(ctx, func(r meta.Reader) error {
		pairs, err := r.List(prefix)
		for _, p := range pairs {
			keys[p.Key] = nil
		}
		return err
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	return meta.Save(ctx, d.meta, keys)
}

// metaLedger is a [source.Ledger] in the meta store.
type metaLedger struct {
	db     *DB
	source string
}

func (l metaLedger) prefix() string { return "ledger/" + l.source + "/" }

func (l metaLedger) Has(ctx context.Context, keys []string) ([]bool, error) {
	has := make([]bool, len(keys))
	return has, l.db.meta.View(ctx, func(r meta.Reader) error {
		for i, key := range keys {
			data, err := r.Get(l.prefix() + key)
			if has[i] = data != nil; err != nil {
				return err
			}
		}
		return nil
	})
}

func (l metaLedger) Add(ctx context.Context, keys []string) error {
	entries := make(map[string]any, len(keys))
	for _, key := range keys {
		entries[l.prefix()+key] = 1
	}
	return l.save(ctx, entries)
}
