package db

import (
	"cmp"
	"context"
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
	Type          string        `json:"type"`
	Nodes         int           `json:"nodes"` // In each cluster. With none, all are run by hand.
	MinClusters   int           `json:"min_clusters"`
	MaxClusters   int           `json:"max_clusters"`
	AutoStart     bool          `json:"auto_start"`
	AutoStop      time.Duration `json:"auto_stop"`
	ScaleOutAfter time.Duration `json:"scale_out_after"`
	ScaleInAfter  time.Duration `json:"scale_in_after"`

	MountAll bool                 `json:"mount_all"`
	Listed   map[string]time.Time `json:"listed,omitzero"` // By ID: the mounted collections, or with MountAll those that are not.

	Clusters     int       `json:"clusters"` // That it should have now. None if it is stopped.
	Terminations int       `json:"terminations,omitzero"`
	ResumedAt    time.Time `json:"resumed_at,omitzero"`
	SuspendedAt  time.Time `json:"suspended_at,omitzero"`

	Delegate string `json:"delegate,omitzero"` // Of main: the engine that takes its aggregators' queries, if they name none.
}

// Mounts reports whether the engine may read the collection with an ID.
func (e *Engine) Mounts(id string) bool {
	_, listed := e.Listed[id]
	return listed != e.MountAll
}

// slots is how many nodes the controller should run.
func (e *Engine) slots() int { return e.Nodes * e.Clusters }

func (e *Engine) resize(clusters int) {
	switch now := time.Now().UTC().Truncate(time.Second); {
	case e.Clusters == 0 && clusters > 0:
		e.ResumedAt = now
	case e.Clusters > 0 && clusters == 0:
		e.SuspendedAt = now
	}
	e.Clusters = clusters
}

// engines is what a [DB] knows of them.
type engines struct {
	defined   atomic.Pointer[map[string]*Engine] // By name. Replaced under DB.ddl.
	redefined meta.Signal
	use       sync.Map // Of *engineUse, by name.
	problems  sync.Map // On the controller: why an engine's nodes do not run, by name.
}

func (es *engines) all() map[string]*Engine {
	if defined := es.defined.Load(); defined != nil {
		return *defined
	}
	return nil
}

func (d *DB) applyEngines(_ context.Context, _ meta.Reader, changes []meta.Pair) error {
	for _, pair := range changes {
		if pair.Value == nil {
			d.publishEngine(pair.Key[len(enginePrefix):], nil)
		} else if e, err := meta.Decode[Engine](pair); err != nil {
			return err
		} else if d.opts.Cluster != nil || e.Nodes == 0 && e.Name == MainEngine { // A cluster's backup may be restored on one node.
			d.publishEngine(e.Name, &e)
		}
	}
	return nil
}

func (d *DB) publishEngine(name string, e *Engine) {
	next := map[string]*Engine{}
	maps.Copy(next, d.engines.all())
	old := next[name]
	if next[name] = e; e == nil {
		delete(next, name)
	}
	d.engines.defined.Store(&next)
	if e != nil && e.Terminations > cmp.Or(old, new(Engine)).Terminations {
		d.useOf(name).terminate(fault.New(fault.Cancelled, "engine %s was stopped", name))
	}
	d.engines.redefined.Raise()
}

// undefinedEngine describes one that is only run by hand.
func undefinedEngine(name string) Engine {
	return Engine{
		Object: catalog.Object{Name: name}, Type: "M", MinClusters: 1, MaxClusters: 1, AutoStart: true,
		ScaleOutAfter: defaultScaleOut, ScaleInAfter: defaultScaleIn, MountAll: true, Clusters: 1,
	}
}

// engineID depends only on the name, so an engine has one before it is defined, and grants on it stay good.
func (d *DB) engineID(name string) string {
	id := uuid.MustParse(d.keys.ID())
	if name != MainEngine {
		id = uuid.NewSHA1(id, []byte(name))
	}
	return id.String()
}

func (d *DB) members() []cluster.Member {
	if d.opts.Cluster == nil {
		return nil
	}
	return d.opts.Cluster.Members()
}

// engine returns the engine with a name.
func (d *DB) engine(name string) (Engine, error) {
	if e := d.engines.all()[name]; e != nil {
		return *e, nil
	}
	if name == MainEngine || slices.ContainsFunc(d.members(), func(m cluster.Member) bool { return m.Engine == name && m.Slot == 0 }) {
		return undefinedEngine(name), nil
	}
	return Engine{}, fault.New(fault.NotFound, "engine %.100q does not exist", name)
}

func (d *DB) engineNames() []string {
	names := slices.AppendSeq([]string{MainEngine}, maps.Keys(d.engines.all()))
	for _, m := range d.members() {
		if m.Slot == 0 {
			names = append(names, m.Engine)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// defaultEngine names the engine of this node's statements that choose none.
func (d *DB) defaultEngine() string {
	if d.opts.Cluster == nil {
		return MainEngine
	}
	own := d.opts.Cluster.Self().Engine
	if e := d.engines.all()[own]; e != nil && e.Delegate != "" {
		return e.Delegate
	}
	return own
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
	d.ddl.Lock()
	defer d.ddl.Unlock()
	e, err := d.engine(name)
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
	err := cmp.Or(e.check(), ctx.Err())
	if err == nil && d.opts.Cluster == nil && e.Nodes > 0 {
		err = errOneEngine
	}
	if err == nil {
		err = meta.Save(ctx, d.meta, map[string]any{enginePrefix + e.Name: e})
	}
	if err == nil {
		d.publishEngine(e.Name, e)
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
	d.ddl.Lock()
	defer d.ddl.Unlock()
	for _, taken := range append(slices.Collect(maps.Keys(d.engines.all())), MainEngine) {
		if strings.EqualFold(taken, name) { // They would share a folder on some disks.
			return fault.New(fault.Exists, "engine %s already exists", taken)
		}
	}
	switch {
	case d.opts.Cluster == nil:
		return errOneEngine
	case uuid.Validate(name) == nil:
		return fault.New(fault.Invalid, "an engine's name cannot look like an ID")
	case len(d.engines.all()) >= mostEngines:
		return fault.New(fault.TooLarge, "a cluster may have at most %d engines", mostEngines)
	}
	return d.storeEngine(ctx, &e)
}

func (s *Session) allowEngineUpdate(name string) error {
	if s.may(auth.UpdateAnyVI, "") {
		return s.allow(auth.UpdateAnyVI, "")
	}
	return s.allowOnEngine(auth.UpdateVI, name)
}

// AlterEngine changes an engine's settings. Running queries keep the nodes that they have.
func (s *Session) AlterEngine(ctx context.Context, name string, with []Setting) (err error) {
	defer s.audit(&err, "alter engine", name)
	if err := s.allowEngineUpdate(name); err != nil {
		return err
	}
	return s.db.redefineEngine(ctx, name, func(e *Engine) error { return e.configure(with, false) })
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
	switch _, err := d.engine(name); {
	case err != nil:
		return err
	case name == MainEngine:
		return fault.New(fault.Conflict, "engine main cannot be dropped")
	case name == main.Delegate:
		return fault.New(fault.Dependent, "engine %s takes the queries that name no engine; first make another the default", name)
	case d.engines.all()[name] == nil:
		return fault.New(fault.Conflict, "engine %s has no definition, only nodes that were started with --engine; stop those", name)
	}
	if err = meta.Save(ctx, d.meta, map[string]any{enginePrefix + name: nil}); err == nil {
		d.publishEngine(name, nil)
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
		_, err := s.db.engine(name)
		main.Delegate = name
		return err
	})
}

// Mount lets an engine read collections, or stops it, and returns them.
func (s *Session) Mount(ctx context.Context, engine string, names []Name, mounted bool) (found []Collection, err error) {
	defer s.audit(&err, map[bool]string{true: "mount on engine ", false: "unmount from engine "}[mounted]+engine, names)
	if err := s.allowEngineUpdate(engine); err != nil {
		return nil, err
	}
	for _, name := range names {
		c, err := s.Collection(name)
		if err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	return found, s.db.redefineEngine(ctx, engine, func(e *Engine) error {
		listed := map[string]time.Time{}
		for _, c := range s.db.acquireAll("") { // Those that were deleted are forgotten.
			if at, ok := e.Listed[c.id]; ok {
				listed[c.id] = at
			}
			c.release()
		}
		e.Listed = listed
		for _, c := range found {
			switch {
			case !mounted && !e.Mounts(c.ID):
				return ErrNotMounted(Name(c.FullName()), e.Name)
			case mounted == e.MountAll:
				delete(listed, c.ID)
			case mounted != e.Mounts(c.ID):
				listed[c.ID] = time.Now().UTC().Truncate(time.Second)
			}
		}
		return nil
	})
}

// ErrNotMounted says that an engine may not read a collection.
func ErrNotMounted(name Name, engine string) error {
	return fault.New(fault.NotFound, "collection %s is not mounted on engine %s", name, engine)
}
