package rest

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/value"
)

// A virtual instance is an engine. In a path it is given by name, ID or RRN.
func init() {
	const instance = "virtualinstances/{instance}"
	one, mounts, mount := data[instanceBody]{}, data[[]mountBody]{}, data[mountBody]{}
	register(
		route{pattern: "GET deploymentsettings", handle: getDeployment, summary: "Name the default virtual instance", reply: data[deploymentBody]{}},
		route{pattern: "PUT deploymentsettings", handle: putDeployment, summary: "Choose the default virtual instance", body: deploymentBody{}, reply: data[deploymentBody]{}},
		route{pattern: "GET virtualinstances", handle: listInstances, summary: "List virtual instances", reply: data[[]instanceBody]{}},
		route{pattern: "POST virtualinstances", handle: createInstance, summary: "Create a virtual instance", body: instanceRequest{}, reply: one},
		route{pattern: "GET " + instance, handle: onEngine(getInstance), summary: "Describe a virtual instance", reply: one},
		route{pattern: "POST " + instance, handle: onEngine(updateInstance), summary: "Change a virtual instance", body: instanceRequest{}, reply: one},
		route{pattern: "DELETE " + instance, handle: onEngine(deleteInstance), summary: "Delete a virtual instance", reply: one},
		route{pattern: "POST " + instance + "/suspend", handle: onEngine(suspendInstance), summary: "Suspend a virtual instance", reply: one},
		route{pattern: "POST " + instance + "/resume", handle: onEngine(resumeInstance), summary: "Resume a virtual instance", reply: one},
		route{pattern: "GET " + instance + "/queries", handle: onEngine(listInstanceQueries), summary: "List an instance's running queries", reply: data[[]queryInfoBody]{}},
		route{pattern: "POST " + instance + "/queries", handle: onEngine(queryInstance), summary: "Run SQL on an instance", body: &queryRequest, reply: queryBody{}},
		route{pattern: "GET " + instance + "/mounts", handle: onEngine(listMounts), summary: "List an instance's mounts", reply: mounts},
		route{pattern: "POST " + instance + "/mounts", handle: onEngine(createMounts), summary: "Mount collections", body: mountRequest{}, reply: mounts},
		route{pattern: "GET " + instance + "/mounts/{mount}", handle: onEngine(getMount), summary: "Describe a mount", reply: mount},
		route{pattern: "DELETE " + instance + "/mounts/{mount}", handle: onEngine(deleteMount), summary: "Unmount a collection", reply: mount},
		route{pattern: "POST " + instance + "/mounts/{mount}/offsets/commit", handle: onEngine(postMountFence), summary: "Ask whether writes are visible on a mount", body: fenceRequest{}, reply: fenceReply{}},
	)
}

// onEngine finds the engine in a path, and lets a mount stand for its collection.
func onEngine(handle func(c call, engine string) error) func(call) error {
	return func(c call) error {
		engine, err := c.session.EngineNamed(c.r.PathValue("instance"))
		if err != nil {
			return err
		}
		workspace, collection, _ := strings.Cut(c.r.PathValue("mount"), ".")
		c.r.SetPathValue("ws", workspace)
		c.r.SetPathValue("collection", collection)
		return handle(c, engine)
	}
}

// engine returns a member that names one. The query's history keeps it, so it borrows nothing.
func (f *fields) engine(object value.Value, key string) string {
	name := f.text(object, key)
	if name != "" && f.err == nil {
		f.err = auth.CheckName("engine", name)
	}
	return strings.Clone(name)
}

func queryInstance(c call, engine string) error {
	var e execution
	if err := c.readQuery(&e); err != nil {
		return err
	}
	e.Engine = cmp.Or(e.Engine, engine)
	return c.execute(c.session, &e)
}

func listInstanceQueries(c call, engine string) error {
	own := slices.DeleteFunc(c.session.Queries(false), func(q db.QueryInfo) bool { return q.Engine != engine })
	return c.replyData(showAll(own, showQuery), nil)
}

var instanceStates = map[string]string{
	db.EngineStarting: "RESUMING", db.EngineRunning: "ACTIVE", db.EngineResizing: "ACTIVE", db.EngineStopping: "SUSPENDING", db.EngineStopped: "SUSPENDED",
}

type instanceBody struct {
	ID          string         `json:"id"`
	RRN         string         `json:"rrn"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	State       string         `json:"state"`
	CurrentSize string         `json:"current_size"`
	DesiredSize string         `json:"desired_size"`
	CurrentType string         `json:"current_type"`
	DesiredType string         `json:"desired_type"`
	Default     bool           `json:"default_vi"`
	MountType   string         `json:"mount_type"`
	Refresh     *int64         `json:"mount_refresh_interval_seconds"` // Null for static mounts that are never refreshed.
	Policy      *scalingPolicy `json:"auto_scaling_policy,omitzero"`
	Monitoring  bool           `json:"monitoring_enabled"`
	Suspends    bool           `json:"auto_suspend_enabled"`
	Remount     bool           `json:"enable_remount_on_resume"`
	AutoSuspend int64          `json:"auto_suspend_seconds,omitzero"`
	CreatedBy   string         `json:"created_by,omitzero"`
	CreatedAt   time.Time      `json:"created_at"`
	ResumedAt   time.Time      `json:"resumed_at,omitzero"`
	SuspendedAt time.Time      `json:"suspended_at,omitzero"`
	Stats       useStats       `json:"stats"`

	// Basalt's own:
	Nodes       int    `json:"nodes"`
	Clusters    int    `json:"clusters"`
	MinClusters int    `json:"min_clusters"`
	MaxClusters int    `json:"max_clusters"`
	ReadyNodes  int    `json:"ready_nodes"`
	AutoStart   bool   `json:"auto_start"`
	MountAll    bool   `json:"mount_all"`
	Problem     string `json:"problem,omitzero"`
}

type useStats struct {
	LastQueried int64 `json:"last_queried_ms,omitzero"`
}

type scalingPolicy struct {
	Enabled *bool  `json:"enabled"`
	MinSize string `json:"min_size,omitzero"`
	MaxSize string `json:"max_size,omitzero"`
}

// millisOf returns zero for no time.
func millisOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func showInstance(e db.EngineStatus) instanceBody {
	size := e.Size()
	body := instanceBody{
		ID: e.ID, RRN: db.EngineRRN + e.ID, Name: e.Name, Description: e.Description, State: instanceStates[e.State],
		CurrentSize: size, DesiredSize: size, CurrentType: size, DesiredType: size, Default: e.Name == db.MainEngine,
		MountType: e.MountType(), Remount: !e.ForgetMounts, Monitoring: true, Suspends: e.AutoStop > 0, Stats: useStats{millisOf(e.LastUsed)},
		AutoSuspend: int64(e.AutoStop / time.Second), CreatedBy: e.CreatedBy, CreatedAt: e.CreatedAt, ResumedAt: e.ResumedAt, SuspendedAt: e.SuspendedAt,
		Nodes: e.Nodes, Clusters: e.Clusters, MinClusters: e.MinClusters, MaxClusters: e.MaxClusters, ReadyNodes: e.ReadyNodes,
		AutoStart: e.AutoStart, MountAll: e.MountAll, Problem: e.Problem,
	}
	if !e.Static || e.Refresh > 0 {
		body.Refresh = new(int64(e.Refresh / time.Second))
	}
	if e.MinSize != "" || e.MaxSize != "" {
		body.Policy = &scalingPolicy{&e.AutoSize, e.MinSize, e.MaxSize}
	}
	return body
}

func listInstances(c call) error {
	all, err := c.session.Engines()
	return c.replyData(showAll(all, showInstance), err)
}

func getInstance(c call, engine string) error { return c.replyInstance(engine, nil) }

// replyInstance describes an engine, unless what was done to it failed.
func (c call) replyInstance(engine string, failure error) error {
	if failure != nil {
		return failure
	}
	e, err := c.session.Engine(engine)
	if err != nil {
		return err
	}
	return c.replyData(showInstance(e), nil)
}

type instanceRequest struct {
	Name        string        `json:"name"`
	Description *string       `json:"description"`
	Type        string        `json:"type"`
	NewSize     string        `json:"new_size"`
	AutoSuspend *int32        `json:"auto_suspend_seconds"`
	Suspends    *bool         `json:"auto_suspend_enabled"`
	MountType   string        `json:"mount_type"`
	Refresh     *int64        `json:"mount_refresh_interval_seconds"`
	Remount     *bool         `json:"enable_remount_on_resume"`
	Policy      scalingPolicy `json:"auto_scaling_policy"`

	Nodes       *int64 `json:"nodes"`
	MinClusters *int64 `json:"min_clusters"`
	MaxClusters *int64 `json:"max_clusters"`
	AutoStart   *bool  `json:"auto_start"`
	MountAll    *bool  `json:"mount_all"`
}

// readInstance adds the settings of a request to some defaults.
func (c call) readInstance(with ...db.Setting) (name string, _ []db.Setting, err error) {
	var r instanceRequest
	body, err := c.readJSON()
	if err != nil {
		return "", nil, err
	}
	never := body.Field("mount_refresh_interval_seconds").Kind() == value.Null // Unlike any other null, this says something.
	if err := decodeBody(body, &r, "instance_class", "new_instance_class", "monitoring_enabled"); err != nil {
		return "", nil, err
	}
	set := func(key string, v value.Value) { with = append(with, db.Setting{Key: key, Value: v}) }
	if r.Refresh != nil || never {
		r.Refresh = cmp.Or(r.Refresh, new(int64))
		r.MountType = cmp.Or(r.MountType, map[bool]string{true: "STATIC", false: "LIVE"}[never || *r.Refresh != 0])
	}
	for _, text := range [][2]string{
		{"size", cmp.Or(r.NewSize, r.Type)}, {"mount_type", r.MountType}, {"min_size", r.Policy.MinSize}, {"max_size", r.Policy.MaxSize},
	} {
		if text[1] != "" {
			set(text[0], value.NewString(text[1]))
		}
	}
	if r.Description != nil {
		set("description", value.NewString(*r.Description))
	}
	if r.Suspends != nil && !*r.Suspends {
		set("auto_stop", value.NewInt(0))
	} else if r.AutoSuspend != nil {
		set("auto_stop", value.NewWord(value.MicroInterval, int64(*r.AutoSuspend)*value.MicrosPerSecond))
	}
	for key, n := range map[string]*int64{"nodes": r.Nodes, "min_clusters": r.MinClusters, "max_clusters": r.MaxClusters, "mount_refresh": r.Refresh} {
		if n != nil {
			set(key, value.NewInt(*n))
		}
	}
	for key, on := range map[string]*bool{"auto_start": r.AutoStart, "mount_all": r.MountAll, "keep_mounts": r.Remount, "auto_size": r.Policy.Enabled} {
		if on != nil {
			set(key, value.NewBool(*on))
		}
	}
	return r.Name, with, nil
}

// createInstance has Rockset's defaults, which are not those of SQL.
func createInstance(c call) error {
	name, with, err := c.readInstance(
		db.Setting{Key: "size", Value: value.NewString("SMALL")}, db.Setting{Key: "auto_stop", Value: value.NewInt(0)},
		db.Setting{Key: "auto_start", Value: value.NewBool(false)}, db.Setting{Key: "mount_all", Value: value.NewBool(false)},
	)
	if err != nil {
		return err
	}
	return c.replyInstance(name, c.session.CreateEngine(c.r.Context(), name, with))
}

func updateInstance(c call, engine string) error {
	name, with, err := c.readInstance()
	if err != nil {
		return err
	}
	return c.replyInstance(cmp.Or(name, engine), c.session.AlterEngine(c.r.Context(), engine, name, with))
}

func suspendInstance(c call, engine string) error {
	return c.replyInstance(engine, c.session.StopEngine(c.r.Context(), engine, false))
}

func resumeInstance(c call, engine string) error {
	return c.replyInstance(engine, c.session.StartEngine(c.r.Context(), engine))
}

func deleteInstance(c call, engine string) error {
	e, err := c.session.Engine(engine)
	if err != nil {
		return err
	}
	body := showInstance(e)
	body.State = "DELETED"
	return c.replyData(body, c.session.DropEngine(c.r.Context(), engine))
}

type deploymentBody struct {
	Default string `json:"default_query_vi"`
}

func getDeployment(c call) error {
	all, err := c.session.Engines()
	var body deploymentBody
	if i := slices.IndexFunc(all, func(e db.EngineStatus) bool { return e.Default }); i >= 0 {
		body.Default = db.EngineRRN + all[i].ID
	}
	return c.replyData(body, err)
}

func putDeployment(c call) error {
	var body deploymentBody
	if err := c.decode(&body); err != nil {
		return err
	}
	engine, err := c.session.EngineNamed(cmp.Or(body.Default, db.MainEngine))
	if err != nil {
		return err
	}
	e, _, err := c.session.MountedOn(engine, nil)
	return c.replyData(deploymentBody{db.EngineRRN + e.ID}, cmp.Or(err, c.session.SetDefaultEngine(c.r.Context(), engine)))
}

type mountBody struct {
	ID          string    `json:"id"`
	RRN         string    `json:"rrn"`
	Path        string    `json:"collection_path"`
	InstanceID  string    `json:"virtual_instance_id"`
	InstanceRRN string    `json:"virtual_instance_rrn"`
	Type        string    `json:"type"`
	State       string    `json:"state"`
	CreatedAt   time.Time `json:"created_at"`
	Refreshed   int64     `json:"last_refresh_time_millis"`
	Expires     int64     `json:"snapshot_expiration_time_millis,omitzero"`
	Stats       useStats  `json:"stats"`

	offset uint64 // Of a snapshot.
}

// mounts describes those of some collections that are mounted on an engine.
func (c call) mounts(engine string, of []db.Collection) ([]mountBody, error) {
	e, mounted, err := c.session.MountedOn(engine, of)
	return showAll(mounted, func(m db.MountStatus) mountBody {
		id, fresh := m.ID, m.Taken
		if engine != db.MainEngine {
			id = uuid.NewSHA1(uuid.MustParse(e.ID), []byte(m.ID)).String()
		}
		if !e.Static {
			fresh = time.Now()
		}
		return mountBody{
			id, "rrn:mnt:basalt:" + id, m.Workspace + "." + m.Name, e.ID, db.EngineRRN + e.ID, e.MountType(), m.State, m.Since,
			millisOf(fresh), millisOf(m.Expires), useStats{millisOf(m.LastUsed)}, m.Offset,
		}
	}), err
}

// mount describes the one in the path.
func (c call) mount(engine string) (mountBody, error) {
	of, err := c.session.Collection(c.collection())
	if err != nil {
		return mountBody{}, err
	}
	found, err := c.mounts(engine, []db.Collection{of})
	if len(found) == 0 {
		return mountBody{}, cmp.Or(err, db.ErrNotMounted(c.collection(), engine))
	}
	return found[0], nil
}

func listMounts(c call, engine string) error {
	all, err := c.session.Collections(c.r.Context(), "")
	if err != nil {
		return err
	}
	return c.replyData(c.mounts(engine, all))
}

type mountRequest struct {
	Paths []string `json:"collection_paths"`
}

func createMounts(c call, engine string) error {
	var request mountRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	found, err := c.session.Mount(c.r.Context(), engine, showAll(request.Paths, func(path string) db.Name {
		if workspace, name, ok := strings.Cut(path, "."); ok {
			return db.Name{Workspace: workspace, Name: name}
		}
		return db.Name{Workspace: db.DefaultWorkspace, Name: path}
	}), true)
	if err != nil {
		return err
	}
	return c.replyData(c.mounts(engine, found))
}

func getMount(c call, engine string) error { return c.replyData(c.mount(engine)) }

func deleteMount(c call, engine string) error {
	body, err := c.mount(engine)
	if body.State = "DELETING"; err == nil {
		_, err = c.session.Mount(c.r.Context(), engine, []db.Name{c.collection()}, false)
	}
	return c.replyData(body, err)
}

// postMountFence answers for the collection if the mount is live, since it is then read at the head of its log.
func postMountFence(c call, engine string) error {
	m, err := c.mount(engine)
	if err != nil {
		return err
	} else if m.Type == "LIVE" {
		return postFence(c)
	}
	return c.postFenceAt(func() (uint64, error) { return m.offset, nil })
}
