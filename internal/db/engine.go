package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/catalog"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// An engine is the nodes that have its name. Somebody may run those by hand, and then it needs no definition. A
// definition says how many more the controller is to run, and every node has it in memory, like a collection's.
//
// Nodes cannot change their names, so they, the provider and the store know an engine by its pool: the name that it was
// made with, unless a renamed engine had that.
const (
	enginePrefix = "engine/"
	// MainEngine always exists, and never stops.
	MainEngine = cluster.DefaultEngine
	// EngineRRN, before an engine's ID, is its name as a Rockset resource.
	EngineRRN = "rrn:vi:basalt:"

	mostEngines = 100
)

func init() { families = append(families, family{enginePrefix, (*DB).applyEngines}) }

var errOneEngine = fault.New(fault.Invalid, "a single server is one engine, main; for more, run a cluster: "+
	"`basalt serve --meta etcd://HOST:PORT --bucket URL --provision local`, as docs/engines.md shows")

// Engine is a definition. One that a [DB] holds is never changed.
type Engine struct {
	catalog.Object
	Pool          string        `json:"-"` // The end of its key.
	Type          string        `json:"type"`
	Nodes         int           `json:"nodes"` // In each cluster. With none, all are run by hand.
	MinClusters   int           `json:"min_clusters"`
	MaxClusters   int           `json:"max_clusters"`
	AutoStart     bool          `json:"auto_start"`
	AutoStop      time.Duration `json:"auto_stop"`
	ScaleOutAfter time.Duration `json:"scale_out_after"`
	ScaleInAfter  time.Duration `json:"scale_in_after"`

	AutoSize bool   `json:"auto_size,omitzero"` // Its size follows its load, within these:
	MinSize  string `json:"min_size,omitzero"`
	MaxSize  string `json:"max_size,omitzero"`

	MountAll bool                 `json:"mount_all"`
	Listed   map[string]time.Time `json:"listed,omitzero"` // By ID: the mounted collections, or with MountAll those that are not.

	ForgetMounts bool                     `json:"forget_mounts,omitzero"` // When it stops, unless it has MountAll.
	Static       bool                     `json:"static,omitzero"`
	Refresh      time.Duration            `json:"refresh,omitzero"`
	Snapshots    map[string]MountSnapshot `json:"snapshots,omitzero"` // If it is static: by the collection's ID.

	Clusters     int       `json:"clusters"` // That it should have now. None if it is stopped.
	Terminations int       `json:"terminations,omitzero"`
	ResumedAt    time.Time `json:"resumed_at,omitzero"`
	SuspendedAt  time.Time `json:"suspended_at,omitzero"`

	Delegate string `json:"delegate,omitzero"` // Of main: the pool of the engine that takes its aggregators' queries, if they name none.
}

// slots is how many nodes the controller should run.
func (e *Engine) slots() int { return e.Nodes * e.Clusters }

func (e *Engine) resize(clusters int) {
	switch now := time.Now().UTC().Truncate(time.Second); {
	case e.Clusters == 0 && clusters > 0:
		e.ResumedAt = now
	case e.Clusters > 0 && clusters == 0:
		if e.SuspendedAt = now; e.ForgetMounts && !e.MountAll {
			e.Listed = nil
		}
	}
	e.Clusters = clusters
}

// engines is what a [DB] knows of them.
type engines struct {
	defined   atomic.Pointer[map[string]*Engine] // By pool. Replaced under DB.ddl.
	redefined meta.Signal
	use       sync.Map // Of *engineUse, by pool.
	problems  sync.Map // On the controller: why an engine's nodes do not run, by pool.
	stills    sync.Map // Of *still, by name.
}

func (es *engines) all() map[string]*Engine {
	if defined := es.defined.Load(); defined != nil {
		return *defined
	}
	return nil
}

func (d *DB) applyEngines(_ context.Context, _ meta.Reader, changes []meta.Pair) error {
	for _, pair := range changes {
		if pool := pair.Key[len(enginePrefix):]; pair.Value == nil {
			d.publishEngine(pool, nil)
		} else if e, err := meta.Decode[Engine](pair); err != nil {
			return err
		} else if e.Pool = pool; d.opts.Cluster != nil || e.Nodes == 0 && pool == MainEngine { // A cluster's backup may be restored on one node.
			d.publishEngine(pool, &e)
		}
	}
	return nil
}

func (d *DB) publishEngine(pool string, e *Engine) {
	next := map[string]*Engine{}
	maps.Copy(next, d.engines.all())
	old := next[pool]
	if next[pool] = e; e == nil {
		delete(next, pool)
	}
	keep := d.addStills(e) // Before a query can ask for them.
	d.engines.defined.Store(&next)
	for _, each := range keep {
		d.lifetime.spawn(each)
	}
	if e != nil && e.Terminations > cmp.Or(old, new(Engine)).Terminations {
		d.useOf(pool).terminate(fault.New(fault.Cancelled, "engine %s was stopped", e.Name))
	}
	d.engines.redefined.Raise()
}

// undefinedEngine describes one that is only run by hand.
func undefinedEngine(name string) Engine {
	return Engine{
		Object: catalog.Object{Name: name}, Pool: name, Type: "M", MinClusters: 1, MaxClusters: 1, AutoStart: true,
		ScaleOutAfter: defaultScaleOut, ScaleInAfter: defaultScaleIn, MountAll: true, Clusters: 1,
	}
}

// engineID depends only on the pool, so an engine has one before it is defined, and grants on it stay good.
func (d *DB) engineID(name string) string {
	id := uuid.MustParse(d.keys.ID())
	if name != MainEngine {
		id = uuid.NewSHA1(id, []byte(d.poolOf(name)))
	}
	return id.String()
}

func (d *DB) members() []cluster.Member {
	if d.opts.Cluster == nil {
		return nil
	}
	return d.opts.Cluster.Members()
}

// named returns the definition with a name, or nil.
func (es *engines) named(name string) *Engine {
	all := es.all()
	if e := all[name]; e != nil && e.Name == name {
		return e
	}
	for _, e := range all {
		if e.Name == name {
			return e
		}
	}
	return nil
}

func (d *DB) poolOf(name string) string {
	if e := d.engines.named(name); e != nil {
		return e.Pool
	}
	return name
}

func (d *DB) nameOfPool(pool string) string {
	if e := d.engines.all()[pool]; e != nil {
		return e.Name
	}
	return pool
}

func errNoEngine(name string) error {
	return fault.New(fault.NotFound, "engine %.100q does not exist", name)
}

// engine returns the engine with a name.
func (d *DB) engine(name string) (Engine, error) {
	e, err := d.engineAt(d.poolOf(name))
	if e.Name != name {
		return Engine{}, errNoEngine(name)
	}
	return e, err
}

// engineAt returns the engine of a pool.
func (d *DB) engineAt(pool string) (Engine, error) {
	if e := d.engines.all()[pool]; e != nil {
		return *e, nil
	}
	if pool == MainEngine || slices.ContainsFunc(d.members(), func(m cluster.Member) bool { return m.Engine == pool && m.Slot == 0 }) {
		return undefinedEngine(pool), nil
	}
	return Engine{}, errNoEngine(pool)
}

func (d *DB) engineNames() []string {
	pools := slices.AppendSeq([]string{MainEngine}, maps.Keys(d.engines.all()))
	for _, m := range d.members() {
		if m.Slot == 0 {
			pools = append(pools, m.Engine)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(mapped(pools, d.nameOfPool))))
}

// defaultEngine names the engine of this node's statements that choose none.
func (d *DB) defaultEngine() string {
	if d.opts.Cluster == nil {
		return MainEngine
	}
	own := d.opts.Cluster.Self().Engine
	if e := d.engines.all()[own]; e != nil && e.Delegate != "" {
		own = e.Delegate
	}
	return d.nameOfPool(own)
}

// EngineNamed returns the name of the engine that has a name, an ID or an RRN.
func (s *Session) EngineNamed(given string) (string, error) {
	_, err := s.db.engine(given)
	if err == nil {
		return strings.Clone(given), nil
	}
	for _, name := range s.db.engineNames() {
		if s.db.engineID(name) == strings.TrimPrefix(given, EngineRRN) {
			return name, nil
		}
	}
	return "", err
}

// allowOnEngine accepts a grant on the engine's name or on its ID.
func (s *Session) allowOnEngine(action auth.Action, name string) error {
	if !s.may(action, name) && s.may(action, s.db.engineID(name)) {
		name = s.db.engineID(name)
	}
	return s.allow(action, name)
}

// redefineEngine stores what change makes of an engine, and returns once every node has it.
func (d *DB) redefineEngine(ctx context.Context, name string, change func(*Engine) error) error {
	return d.redefineFound(ctx, d.engine, name, change)
}

// redefinePool is redefineEngine for work that a change of name must not upset.
func (d *DB) redefinePool(ctx context.Context, pool string, change func(*Engine) error) error {
	return d.redefineFound(ctx, d.engineAt, pool, change)
}

func (d *DB) redefineFound(ctx context.Context, find func(string) (Engine, error), key string, change func(*Engine) error) error {
	d.ddl.Lock()
	defer d.ddl.Unlock()
	e, err := find(key)
	if err != nil {
		return err
	}
	if err := change(&e); err != nil {
		return err
	}
	return d.storeEngine(ctx, &e)
}

// storeEngine needs d.ddl.
func (d *DB) storeEngine(ctx context.Context, e *Engine) error {
	d.pruneMounts(e)
	err := cmp.Or(e.check(), ctx.Err())
	if err == nil && d.opts.Cluster == nil && e.Nodes > 0 {
		err = errOneEngine
	}
	if err == nil {
		err = meta.Save(ctx, d.meta, map[string]any{enginePrefix + e.Pool: e})
	}
	if err == nil {
		d.publishEngine(e.Pool, e)
	}
	return err
}

// CreateEngine defines an engine, which then starts unless its settings say otherwise.
func (s *Session) CreateEngine(ctx context.Context, name string, with []Setting) (err error) {
	defer s.audit(&err, "create engine", name)
	if err := cmp.Or(s.allow(auth.CreateVI, ""), auth.CheckName("engine", name)); err != nil {
		return err
	}
	d, e := s.db, undefinedEngine(strings.Clone(name))
	e.CreatedBy, e.CreatedAt = s.user, time.Now().UTC().Truncate(time.Second)
	e.Nodes, e.AutoStop, e.ResumedAt = defaultNodes, defaultAutoStop, e.CreatedAt
	if err := e.configure(with, true); err != nil {
		return err
	}
	if err := d.addEngine(ctx, &e); err != nil {
		return err
	}
	return d.takeSnapshots(ctx, e.Pool, func(*definition) bool { return true })
}

func (d *DB) addEngine(ctx context.Context, e *Engine) error {
	d.ddl.Lock()
	defer d.ddl.Unlock()
	switch err := d.checkEngineName(e.Name, ""); {
	case err != nil:
		return err
	case d.opts.Cluster == nil:
		return errOneEngine
	case len(d.engines.all()) >= mostEngines:
		return fault.New(fault.TooLarge, "a cluster may have at most %d engines", mostEngines)
	}
	for pool := range d.engines.all() {
		if strings.EqualFold(pool, e.Name) { // Even in another case, they would share a folder on some disks.
			e.Pool = fmt.Sprintf("%.80s-%s", e.Name, strings.ToLower(rand.Text()[:8]))
		}
	}
	return d.storeEngine(ctx, e)
}

// checkEngineName refuses a name that is defined for any pool but one.
func (d *DB) checkEngineName(name, pool string) error {
	for _, other := range append(slices.Collect(maps.Keys(d.engines.all())), MainEngine) {
		if taken := d.nameOfPool(other); other != pool && strings.EqualFold(taken, name) {
			return fault.New(fault.Exists, "engine %s already exists", taken)
		}
	}
	if uuid.Validate(name) == nil {
		return fault.New(fault.Invalid, "an engine's name cannot look like an ID")
	}
	return nil
}

func (s *Session) allowEngineUpdate(name string) error {
	if s.may(auth.UpdateAnyVI, "") {
		return s.allow(auth.UpdateAnyVI, "")
	}
	return s.allowOnEngine(auth.UpdateVI, name)
}

// AlterEngine changes an engine's settings, and its name unless rename is empty. Running queries keep the nodes that they
// have. Setting STATIC takes new snapshots, even if the mounts were static.
func (s *Session) AlterEngine(ctx context.Context, name, rename string, with []Setting) (err error) {
	defer s.audit(&err, "alter engine", name)
	if rename = strings.Clone(cmp.Or(rename, name)); rename != name { // It comes under the grants on that name.
		err = cmp.Or(s.allow(auth.CreateVI, ""), auth.CheckName("engine", rename))
	}
	if err := cmp.Or(s.allowEngineUpdate(name), err); err != nil {
		return err
	}
	var pool string
	err = s.db.redefineEngine(ctx, name, func(e *Engine) error {
		if pool = e.Pool; rename != name {
			if _, err := s.db.engine(rename); err == nil {
				return fault.New(fault.Exists, "engine %s already exists", rename)
			} else if name == MainEngine {
				return fault.New(fault.Conflict, "engine main cannot be renamed")
			} else if err := s.db.checkEngineName(rename, pool); err != nil {
				return err
			}
			e.Name = rename
		}
		return e.configure(with, false)
	})
	if err != nil || !hasSetting(with, "mount_type") {
		return err
	}
	return s.db.takeSnapshots(ctx, pool, func(*definition) bool { return true })
}

// StartEngine lets an engine take queries, and does not wait for its nodes.
func (s *Session) StartEngine(ctx context.Context, name string) (err error) {
	defer s.audit(&err, "start engine", name)
	if err := s.allowOnEngine(auth.SuspendResumeVI, name); err != nil {
		return err
	}
	return s.db.redefineEngine(ctx, name, func(e *Engine) error {
		e.resize(max(e.Clusters, e.MinClusters))
		return nil
	})
}

// StopEngine keeps new queries from an engine, whose nodes stop when the running ones have ended or been terminated.
func (s *Session) StopEngine(ctx context.Context, name string, terminate bool) (err error) {
	defer s.audit(&err, "stop engine", name)
	if err := s.allowOnEngine(auth.SuspendResumeVI, name); err != nil {
		return err
	}
	return s.db.redefineEngine(ctx, name, func(e *Engine) error {
		if e.resize(0); terminate {
			e.Terminations++
		}
		return nil
	})
}

// DropEngine removes a definition. The nodes that were started for it stop once its running queries have ended.
func (s *Session) DropEngine(ctx context.Context, name string) (err error) {
	defer s.audit(&err, "drop engine", name)
	if err := s.allowOnEngine(auth.DeleteVI, name); err != nil {
		return err
	}
	d := s.db
	d.ddl.Lock()
	defer d.ddl.Unlock()
	main, _ := d.engine(MainEngine) // It always exists.
	e, err := d.engine(name)
	switch {
	case err != nil:
		return err
	case name == MainEngine:
		return fault.New(fault.Conflict, "engine main cannot be dropped")
	case e.Pool == main.Delegate:
		return fault.New(fault.Dependent, "engine %s takes the queries that name no engine; first make another the default", name)
	case d.engines.all()[e.Pool] == nil:
		return fault.New(fault.Conflict, "engine %s has no definition, only nodes that were started with --engine; stop those", name)
	}
	if err = meta.Save(ctx, d.meta, map[string]any{enginePrefix + e.Pool: nil}); err == nil {
		d.publishEngine(e.Pool, nil)
	}
	return err
}

// SetDefaultEngine chooses where the aggregators of main send the queries that name no engine.
func (s *Session) SetDefaultEngine(ctx context.Context, name string) (err error) {
	defer s.audit(&err, "set default engine", name)
	if err := s.allow(auth.UpdateDefaultVI, ""); err != nil {
		return err
	}
	return s.db.redefineEngine(ctx, MainEngine, func(main *Engine) error {
		e, err := s.db.engine(name)
		main.Delegate = e.Pool
		return err
	})
}
