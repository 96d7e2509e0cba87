package db

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/provision"
)

// One of the nodes that have a provider controls the engines. It asks the aggregators how each is used, changes the
// number of clusters in its definition, and has the provider run what any aggregator still needs. So a node is stopped
// only after every aggregator has both learnt that it is to go and finished its queries there.
const (
	controllerLease = "engines"
	engineUseMethod = "engine-use"

	// The controller looks this often, and more often for an engine whose own waits are short.
	controlEvery, controlAtMost = time.Second, 50 * time.Millisecond
	// remindEvery is how often the provider is told again what has not changed, in case nodes have died.
	remindEvery = 2 * time.Second
	// providerPatience bounds one call of the provider.
	providerPatience = 20 * time.Second
)

var errUnchanged = errors.New("there is nothing to change")

func unlessUnchanged(err error) error {
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// engineReport is what one node, or all, can tell of an engine.
type engineReport struct {
	engineLoad
	Running int
	Loading bool // One of those was forwarded, and would not survive its node.
	Slots   int  // That must run, for the queries that do and those that may start.
	Last    time.Time
	Problem string
}

func (d *DB) startEngines() {
	cluster.Answer(d.opts.Cluster, engineUseMethod, func(_ context.Context, take bool) (map[string]engineReport, error) {
		return d.reportEngines(take), nil
	})
	d.opts.Cluster.Handle(forwardMethod, d.serveForwarded)
	cluster.Answer(d.opts.Cluster, mountUseMethod, func(_ context.Context, pool string) (map[string]time.Time, error) {
		return d.useOf(pool).lastReads(), nil
	})
	d.lead(mountsLease, d.tendMounts)
	if d.opts.Provider != nil {
		d.lead(controllerLease, d.controlEngines)
	}
}

// reportEngines tells of this node's use of engines, by pool. With take, the load starts again from zero.
func (d *DB) reportEngines(take bool) map[string]engineReport {
	for pool := range d.engines.all() {
		d.useOf(pool)
	}
	reports := map[string]engineReport{}
	for pool, found := range d.engines.use.Range {
		pool, u := pool.(string), found.(*engineUse)
		u.mu.Lock()
		e, _ := d.engineAt(pool) // One that was dropped needs no slots.
		report := engineReport{engineLoad: u.since, Running: len(u.running), Slots: e.slots(), Last: u.last}
		for b, slot := range u.running {
			report.Slots, report.Loading = max(report.Slots, slot), report.Loading || b.loads && slot != unseated
		}
		if take {
			u.since = engineLoad{}
		}
		u.mu.Unlock()
		if problem, ok := d.engines.problems.Load(pool); ok {
			report.Problem = problem.(string)
		}
		reports[pool] = report
	}
	return reports
}

// engineSurvey sums the reports of the aggregators and the controller.
type engineSurvey struct {
	of       map[string]engineReport
	complete bool
}

func (d *DB) surveyEngines(take bool) engineSurvey {
	s := engineSurvey{of: d.reportEngines(take), complete: true}
	node := d.opts.Cluster
	if node == nil {
		return s
	}
	controller, _ := node.Holder(controllerLease)
	asked := slices.DeleteFunc(slices.Clone(node.Members()), func(m cluster.Member) bool {
		return m.ID == node.Self().ID || !m.Roles.Has(cluster.Aggregator) && m.ID != controller.ID
	})
	ctx, cancel := context.WithTimeout(d.lifetime.ctx, node.TTL())
	defer cancel()
	replies := make(chan map[string]engineReport, len(asked))
	for _, m := range asked {
		go func() {
			reply, _ := cluster.Ask[map[string]engineReport](ctx, node, m, engineUseMethod, take) // It is nil after an error.
			replies <- reply
		}()
	}
	for range asked {
		reply := <-replies
		s.complete = s.complete && reply != nil
		for pool, r := range reply {
			sum := s.of[pool]
			s.of[pool] = engineReport{
				engineLoad{sum.Ended + r.Ended, sum.Queued + r.Queued, sum.CPU + r.CPU}, sum.Running + r.Running, sum.Loading || r.Loading,
				max(sum.Slots, r.Slots), slices.MaxFunc([]time.Time{sum.Last, r.Last}, time.Time.Compare), cmp.Or(sum.Problem, r.Problem),
			}
		}
	}
	return s
}

// controlled is what the controller remembers of an engine. A successor does without it.
type controlled struct {
	scaler   provision.Scaler
	shape    [2]int          // The nodes and their size in the smallest cluster, as the scaler knows it.
	group    provision.Group // What the provider was last told,
	told     time.Time       // and when.
	failures int             // Of the provider, since the engine was last ready.
}

func (d *DB) controlEngines(ctx context.Context) {
	defer d.opts.Provider.Release()
	defer d.engines.problems.Clear()
	states := map[string]*controlled{}
	var pruned time.Time
	d.surveyEngines(true) // What gathered while nobody asked is of no known span.
	for before := time.Now(); ctx.Err() == nil; {
		redefined, pause := d.engines.redefined.Next(), controlEvery
		survey, now, defined := d.surveyEngines(true), time.Now(), d.engines.all()
		for pool, e := range defined {
			if states[pool] == nil {
				states[pool] = new(controlled)
			}
			d.provide(ctx, e, states[pool], &survey)
			d.autoscale(ctx, e, states[pool], &survey, now.Sub(before))
			pause = min(pause, max(controlAtMost, min(e.ScaleOutAfter, e.ScaleInAfter, cmp.Or(e.AutoStop, longestWait))/10))
		}
		kept := slices.Collect(maps.Keys(defined))
		for pool, report := range survey.of {
			if report.Slots > 0 && defined[pool] == nil {
				kept = append(kept, pool)
			}
		}
		for pool := range states {
			if !slices.Contains(kept, pool) {
				delete(states, pool)
				d.engines.problems.Delete(pool)
				pruned = time.Time{}
			}
		}
		if before = now; survey.complete && now.Sub(pruned) > remindEvery {
			pruned = now
			if err := callProvider(ctx, func(ctx context.Context) error { return d.opts.Provider.Keep(ctx, kept) }); err != nil && ctx.Err() == nil {
				d.opts.Logger.Warn("removing the nodes of dropped engines; it will be tried again", "error", err)
			}
		}
		select {
		case <-redefined:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func callProvider(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	if err := ctx.Err(); err != nil { // The lease may be another's.
		return err
	}
	return call(ctx)
}

// provide has the provider run the nodes that an engine needs now.
func (d *DB) provide(ctx context.Context, e *Engine, c *controlled, survey *engineSurvey) {
	report := survey.of[e.Pool]
	group := provision.Group{Engine: e.Pool, Nodes: max(e.slots(), report.Slots), Size: engineSizes[e.Type]}
	if report.Loading { // A new size restarts the nodes.
		group.Size = cmp.Or(c.group.Size, group.Size)
	}
	for _, m := range d.members() {
		if m.Engine == e.Pool && !survey.complete { // A silent aggregator may be using any node.
			group.Nodes = max(group.Nodes, m.Slot)
		}
	}
	if group == c.group && time.Since(c.told) < remindEvery {
		return
	}
	err := callProvider(ctx, func(ctx context.Context) error { return d.opts.Provider.Scale(ctx, group) })
	if c.group, c.told = group, time.Now(); err == nil || ctx.Err() != nil {
		if d.engines.problems.Delete(e.Pool); d.allReady(e) {
			c.failures = 0
		}
		return
	}
	// Queries wait out one failure, such as a node that crashed and is starting again.
	if c.failures++; c.failures > 1 {
		if old, _ := d.engines.problems.Swap(e.Pool, err.Error()); old == err.Error() {
			return
		}
	}
	d.opts.Logger.Warn("running an engine's nodes; it will be tried again", "engine", e.Name, "error", err)
}

// autoscale changes the size of an engine, and the number of its clusters, to suit its use.
func (d *DB) autoscale(ctx context.Context, e *Engine, c *controlled, survey *engineSurvey, elapsed time.Duration) {
	report, ready := survey.of[e.Pool], d.allReady(e)
	smallest := *e
	if e.AutoSize {
		smallest.setSize(e.MinSize)
	}
	if shape := [2]int{smallest.Nodes, engineSizes[smallest.Type]}; c.shape != shape {
		c.shape, c.scaler = shape, provision.Scaler{}
	}
	if e.Nodes == 0 {
		return
	}
	starting := !ready && c.failures <= 1 && time.Since(e.ResumedAt) < MaxTimeout // Somebody may be waiting in START ENGINE.
	rules, level := e.scaling()
	next := c.scaler.Observe(rules, provision.Sample{
		Elapsed: elapsed, Queued: report.Queued, CPU: report.CPU, Running: report.Running > 0 || starting || !survey.complete,
		Ended: report.Ended > 0, Level: level, Settled: ready && survey.complete,
	})
	if next == level {
		return
	}
	var after Engine
	err := d.redefinePool(ctx, e.Pool, func(latest *Engine) error {
		if now, at := latest.scaling(); now != rules || at != level || latest.MinSize != e.MinSize {
			return errUnchanged // Somebody has decided otherwise meanwhile.
		}
		clusters, doublings := rules.Split(next)
		if latest.resize(clusters); latest.AutoSize && clusters > 0 {
			latest.setSize(sizeLadder[slices.Index(sizeLadder, latest.MinSize)+doublings])
		}
		after = *latest
		return nil
	})
	if err == nil {
		d.opts.Logger.Info("an engine was resized to suit its load", "engine", e.Name,
			"from_clusters", e.Clusters, "to_clusters", after.Clusters, "from_size", e.Size(), "to_size", after.Size())
	} else if unlessUnchanged(err) != nil && ctx.Err() == nil {
		d.opts.Logger.Warn("resizing an engine; it will be tried again", "engine", e.Name, "error", err)
	}
}

// scaling returns the rules of an engine's scaler, and the level at which it is.
func (e *Engine) scaling() (rules provision.Rules, level int) {
	rules = provision.Rules{Least: e.MinClusters, Most: e.MaxClusters, OutAfter: e.ScaleOutAfter, InAfter: e.ScaleInAfter, StopAfter: e.AutoStop}
	if !e.AutoSize || e.Clusters == 0 {
		return rules, e.Clusters
	}
	smallest := slices.Index(sizeLadder, e.MinSize)
	rules.Doublings = slices.Index(sizeLadder, e.MaxSize) - smallest
	return rules, e.Clusters + slices.Index(sizeLadder, e.Size()) - smallest
}

// allReady reports whether every node that the controller should run for an engine takes work.
func (d *DB) allReady(e *Engine) bool {
	return !slices.ContainsFunc(d.readyClusters(e)[1:], func(leaves []cluster.Member) bool { return len(leaves) < e.Nodes })
}
