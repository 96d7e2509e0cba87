package db

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/disk"
	"github.com/basalt-db/basalt/internal/memory"
	"github.com/basalt-db/basalt/internal/store/replicate"
)

// flushEvery bounds what a crash loses of keys' last use and of the day's CPU time.
const flushEvery = time.Minute

// shareUseEvery is flushEvery in a cluster, where it is also how nodes learn of each other's use.
const shareUseEvery = 10 * time.Second

// services is what a [DB] keeps around its data.
type services struct {
	sources
	fanout
	nobody   Session        // Of a caller without a key.
	memory   *memory.Budget // Nil is no limit.
	spillDir string
	started  time.Time

	openReplicas sync.Map        // Each *replica, by its shard's ID.
	host         *replicate.Host // Nil on one node.

	lifetime       lifetime
	history        history
	results        results
	trail          auditTrail
	refusedRecords ingestErrors
	metrics        *metrics
	lambdas        lambdas
	schedules      schedules
	tuner          tuner
	activity       activity
}

// openServices runs once the keys are open, and before the collections are.
func (d *DB) openServices() error {
	d.schedules.byRRN, d.schedules.timers, d.schedules.firing = map[string]schedule{}, map[string]*time.Timer{}, map[string]context.CancelFunc{}
	d.admin, d.nobody = *d.session(d.keys.Owner()), *d.session(d.keys.Nobody())
	if d.opts.Memory > 0 {
		d.memory = memory.New(d.opts.Memory)
	}
	if node := d.opts.Cluster; node != nil {
		d.host = replicate.NewHost(node, d.opts.Bucket, d.opts.LogBucket, d.opts.Logger)
		d.lifetime.spawn(func() { d.host.Run(d.lifetime.ctx) })
		node.Handle(writeMethod, d.serveWrite)
		node.Handle(holdMethod, d.serveHold)
		cluster.Answer(node, buildingMethod, d.serveBuilding)
	}
	d.spillDir, d.started, d.metrics = filepath.Join(d.opts.Dir, "spill"), time.Now().UTC().Truncate(time.Second), newMetrics(d)
	return errors.Join(
		emptyDir(d.spillDir), d.results.open(d.opts.Dir, d.opts.ResultDisk, d.opts.Bucket), d.trail.open(d.opts.Dir), d.openSources(),
	)
}

func emptyDir(dir string) error { return cmp.Or(os.RemoveAll(dir), disk.MakeDir(dir)) }

// startServices runs once everything is open.
func (d *DB) startServices(ctx context.Context) error {
	d.startActivity()
	d.startTuner()
	pause := flushEvery
	if d.opts.Cluster != nil {
		pause = shareUseEvery
	}
	d.lifetime.spawn(func() {
		for open := true; open; {
			select {
			case <-d.lifetime.ctx.Done():
				open = false
			case <-time.After(pause):
			}
			if err := d.keys.Flush(context.Background()); err != nil {
				d.opts.Logger.Error("storing the use of keys and quotas", "error", err)
			}
		}
	})
	if d.opts.Cluster != nil {
		return d.join(ctx)
	}
	d.startSources()
	d.lifetime.spawn(func() { d.runSchedules(d.lifetime.ctx) })
	return nil
}

// stopServices ends the work that no caller waits for. It must not hold d.ddl, which that work may need.
func (d *DB) stopServices() {
	d.lifetime.end()
	d.results.close()
}

// lifetime runs the goroutines that must end before the database closes.
type lifetime struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	mu     sync.Mutex
	tasks  sync.WaitGroup
}

// spawn starts fn and returns true, unless the database is closing.
func (l *lifetime) spawn(fn func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.tasks.Go(fn)
	return true
}

func (l *lifetime) end() {
	l.mu.Lock()
	l.cancel(errClosed)
	l.mu.Unlock()
	l.tasks.Wait()
}
