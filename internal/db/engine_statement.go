package db

import (
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// The states of an engine.
const (
	EngineStarting = "STARTING"
	EngineRunning  = "RUNNING"
	EngineResizing = "RESIZING" // It takes queries, and some of its nodes do not.
	EngineStopping = "STOPPING"
	EngineStopped  = "STOPPED"
)

func init() {
	handle((*run).engineCommand)
	handle((*run).useEngine)
	list := func(r *run) ([]engineRow, error) {
		all, err := r.session.Engines()
		return mapped(all, rowOfEngine), err
	}
	defineSystem("engines", list)
	defineVirtual(Name{Workspace: informationSchema, Name: "engines"}, virtualOf(list))
	for name, finished := range map[string]bool{"engine_running_queries": false, "engine_query_history": true} {
		defineVirtual(Name{Workspace: informationSchema, Name: name}, virtualOf(func(r *run) ([]queryRow, error) {
			return mapped(slices.DeleteFunc(r.session.Queries(finished), func(q QueryInfo) bool {
				return q.Engine != r.engineName() || finished && q.Status == Running
			}), rowOfQuery), nil
		}))
	}
}

// EngineStatus is an engine as it is now.
type EngineStatus struct {
	Engine
	State      string
	Default    bool // It takes the statements that come to this node and name none.
	ReadyNodes int
	Queries    int
	LastUsed   time.Time
	Problem    string // Why its nodes do not run.
}

// Engines describes every engine, in order of name.
func (s *Session) Engines() (all []EngineStatus, err error) {
	if err := s.allow(auth.ListVI, ""); err != nil {
		return nil, err
	}
	survey := s.db.surveyEngines(false)
	for _, name := range s.db.engineNames() {
		if e, err := s.db.engine(name); err == nil {
			all = append(all, s.db.engineStatus(e, survey.of[e.Pool]))
		}
	}
	return all, nil
}

// Engine describes an engine, to a session that may list them or has some privilege on this one.
func (s *Session) Engine(name string) (EngineStatus, error) {
	granted := func(a auth.Action) bool { return s.may(a, name) || s.may(a, s.db.engineID(name)) }
	if !slices.ContainsFunc([]auth.Action{auth.CreateVI, auth.UpdateAnyVI, auth.QueryVI, auth.UpdateVI, auth.SuspendResumeVI, auth.DeleteVI}, granted) {
		if err := s.allow(auth.ListVI, ""); err != nil {
			return EngineStatus{}, err
		}
	}
	e, err := s.db.engine(name)
	if err != nil {
		return EngineStatus{}, err
	}
	return s.db.engineStatus(e, s.db.surveyEngines(false).of[e.Pool]), nil
}

func (d *DB) engineStatus(e Engine, report engineReport) EngineStatus {
	if e.ID = d.engineID(e.Name); e.CreatedAt.IsZero() { // It came with its nodes.
		first, _ := d.keys.User(auth.Admin)
		e.CreatedAt, e.ResumedAt = first.CreatedAt, slices.MaxFunc([]time.Time{e.ResumedAt, d.started}, time.Time.Compare)
	}
	s := EngineStatus{Engine: e, State: EngineRunning, Default: e.Name == d.defaultEngine(), ReadyNodes: 1}
	if d.opts.Cluster == nil {
		return s
	}
	s.Queries, s.LastUsed, s.Problem = report.Running, report.Last, report.Problem
	s.ReadyNodes = len(slices.Concat(d.readyClusters(&e)...))
	switch {
	case e.Clusters > 0 && s.ReadyNodes == 0:
		if s.State = EngineStarting; !d.provisions(&e) {
			s.Problem = "nothing starts its nodes: run `basalt serve --role leaf --engine " + e.Pool + "`, or some node with --provision"
		}
	case e.Clusters > 0 && d.provisions(&e) && !d.allReady(&e):
		s.State = EngineResizing
	case e.Clusters > 0:
	case s.Queries > 0 || slices.ContainsFunc(d.members(), func(m cluster.Member) bool { return m.Engine == e.Pool && m.Slot > 0 }):
		s.State = EngineStopping
	default:
		s.State = EngineStopped
	}
	return s
}

type engineRow struct {
	Name          string    `json:"name"`
	State         string    `json:"state"`
	Type          string    `json:"type"`
	Nodes         int64     `json:"nodes"`
	Clusters      int64     `json:"clusters"`
	MinClusters   int64     `json:"min_clusters"`
	MaxClusters   int64     `json:"max_clusters"`
	ReadyNodes    int64     `json:"ready_nodes"`
	Queries       int64     `json:"running_queries"`
	Default       bool      `json:"is_default"`
	AutoStart     bool      `json:"auto_start"`
	AutoStop      float64   `json:"auto_stop"`
	ScaleOutAfter float64   `json:"scale_out_after"`
	ScaleInAfter  float64   `json:"scale_in_after"`
	MountAll      bool      `json:"mount_all"`
	MountType     string    `json:"mount_type"`
	MountRefresh  float64   `json:"mount_refresh"`
	KeepMounts    bool      `json:"keep_mounts"`
	AutoSize      bool      `json:"auto_size"`
	MinSize       string    `json:"min_size,omitzero"`
	MaxSize       string    `json:"max_size,omitzero"`
	Pool          string    `json:"node_engine"`
	LastUsed      time.Time `json:"last_used_at,omitzero"`
	Problem       string    `json:"problem,omitzero"`
	Description   string    `json:"description"`
	CreatedBy     string    `json:"created_by,omitzero"`
	CreatedAt     time.Time `json:"created_at"`
}

func rowOfEngine(s EngineStatus) engineRow {
	return engineRow{
		s.Name, s.State, s.Type, int64(s.Nodes), int64(s.Clusters), int64(s.MinClusters), int64(s.MaxClusters), int64(s.ReadyNodes),
		int64(s.Queries), s.Default, s.AutoStart, s.AutoStop.Minutes(), s.ScaleOutAfter.Seconds(), s.ScaleInAfter.Seconds(), s.MountAll,
		s.MountType(), s.Refresh.Seconds(), !s.ForgetMounts, s.AutoSize, s.MinSize, s.MaxSize, s.Pool,
		s.LastUsed, s.Problem, s.Description, s.CreatedBy, s.CreatedAt,
	}
}

func (r *run) engineCommand(c *syntax.EngineCommand) error {
	with, err := r.settings(c.With)
	if err != nil {
		return err
	}
	s, name := r.session, c.Name.Text
	switch c.Verb() {
	case "CREATE":
		if err := s.CreateEngine(&r.ctx, name, with); err != nil {
			return r.excuse(err, fault.Exists, c.Excused)
		}
		return r.awaitStart(name)
	case "START":
		if err = s.StartEngine(&r.ctx, name); err == nil {
			return r.awaitStart(name)
		}
	case "ALTER":
		err = s.AlterEngine(&r.ctx, name, c.Rename.Text, with)
	case "DROP":
		err = s.DropEngine(&r.ctx, name)
	case "STOP":
		if len(with) > 1 || len(with) == 1 && (with[0].Key != "terminate" || with[0].Value.Kind() != value.Bool) {
			return fault.New(fault.Invalid, "the only option of STOP ENGINE is TERMINATE, which is true or false")
		}
		err = s.StopEngine(&r.ctx, name, len(with) == 1 && with[0].Value.Bool())
	}
	return r.excuse(err, fault.NotFound, c.Excused)
}

// awaitStart returns when an engine has all its nodes, or at once if nothing here starts them.
func (r *run) awaitStart(name string) error {
	d := r.db
	if e, err := d.engine(name); err != nil || !d.provisions(&e) {
		if problem := d.engineStatus(e, engineReport{}).Problem; problem != "" {
			r.notice("engine " + name + " has no leaf, and " + problem)
		}
		return err
	}
	pool := d.poolOf(name)
	return d.awaitEngine(&r.ctx, pool, func() (bool, error) {
		e, err := d.engineAt(pool)
		return d.allReady(&e), err
	})
}

// useEngine sets the engine of a connection, or of the rest of the text. Other callers learn it from the result, and
// give it with their later statements.
func (r *run) useEngine(u *syntax.UseEngine) error {
	name := u.Name.Text
	if _, err := r.session.useEngine(name); err != nil {
		return err
	}
	if r.query.Engine = strings.Clone(name); u.Then > 0 {
		if r.query.chained {
			return r.errorAt(u.Pos, fault.Query, "a request may start with one USE ENGINE")
		}
		// Blanks keep the places of errors.
		blank := func(c rune) rune { return map[bool]rune{true: '\n', false: ' '}[c == '\n'] }
		r.query.SQL, r.query.chained = strings.Map(blank, r.query.SQL[:u.Then])+r.query.SQL[u.Then:], true
		r.script = syntax.Script{}
		return r.dispatch()
	}
	if c := r.query.conn; c != nil {
		return c.set("engine", name, false)
	}
	if err := r.start(Header{Columns: []string{"engine"}, Silent: true}); err != nil {
		return err
	}
	r.stats.Rows = 1
	return r.out.Row([]value.Member{{Key: "engine", Value: value.NewString(name)}})
}
