package rest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	publicLambdaPath = "/v1/public/shared_lambdas/{public_access_id}"
	// maxPublicBody is small because it is read before the link is known to be good.
	maxPublicBody = 64 << 10
)

var (
	versionRequest   = shape{name: "the request", known: []string{"sql", "description", "is_public"}, inner: map[string]*shape{"sql": &lambdaSQLRequest}}
	lambdaRequest    = shape{name: "the request", known: append([]string{"name"}, versionRequest.known...), inner: versionRequest.inner}
	lambdaSQLRequest = shape{name: `the field "sql"`, known: []string{"query", "default_parameters"}}
	executeRequest   = shape{name: "the request", known: slices.Concat(optionFields, argumentFields, []string{"virtual_instance_id"})}
	publicRequest    = shape{name: "the request", known: []string{"parameters", "default_row_limit"}}
)

type tagRequest struct {
	Tag     string `json:"tag_name"`
	Version string `json:"version"`
}

type scheduleRequest struct {
	Lambda  string `json:"ql_name"`
	Tag     string `json:"tag"`
	Version string `json:"version"`
	db.ScheduleSpec
}

func init() {
	const l, scheduled = "ws/{ws}/lambdas/{lambda}", "ws/{ws}/scheduled_lambdas"
	version, tag, schedule := data[versionBody]{}, data[tagBody]{}, data[db.Schedule]{}
	register(
		route{pattern: "GET lambdas", handle: listLambdas, summary: "List all query lambdas", reply: data[[]lambdaBody]{}},
		route{pattern: "GET ws/{ws}/lambdas", handle: listLambdas, summary: "List a workspace's query lambdas", reply: data[[]lambdaBody]{}},
		route{pattern: "POST ws/{ws}/lambdas", handle: createLambda, summary: "Create a query lambda", body: &lambdaRequest, reply: version},
		route{pattern: "DELETE " + l, handle: deleteLambda, summary: "Delete a query lambda", reply: data[lambdaBody]{}},
		route{pattern: "GET " + l + "/versions", handle: listVersions, summary: "List a lambda's versions", reply: data[[]versionBody]{}},
		route{pattern: "POST " + l + "/versions", handle: addVersion, summary: "Add a version", query: []string{"create"}, body: &versionRequest, reply: version},
		route{pattern: "GET " + l + "/versions/{version}", handle: getVersion, summary: "Describe a version", reply: version},
		route{pattern: "POST " + l + "/versions/{version}", handle: executeLambda, summary: "Execute a version", body: &executeRequest, reply: queryBody{}},
		route{pattern: "DELETE " + l + "/version/{version}", handle: deleteVersion, summary: "Delete a version", reply: version},
		route{pattern: "GET " + l + "/tags", handle: listTags, summary: "List a lambda's tags", reply: data[[]tagBody]{}},
		route{pattern: "POST " + l + "/tags", handle: setTag, summary: "Create or move a tag", body: tagRequest{}, reply: tag},
		route{pattern: "GET " + l + "/tags/{tag}", handle: getVersion, summary: "Describe a tag", reply: tag},
		route{pattern: "POST " + l + "/tags/{tag}", handle: executeLambda, summary: "Execute a tagged version", body: &executeRequest, reply: queryBody{}},
		route{pattern: "DELETE " + l + "/tags/{tag}", handle: deleteTag, summary: "Delete a tag", reply: tag},
		route{pattern: "POST " + publicLambdaPath, handle: executePublic, summary: "Execute a public version", body: &publicRequest, reply: queryBody{}},

		route{pattern: "GET " + scheduled, handle: listSchedules, summary: "List scheduled lambdas", reply: data[[]db.Schedule]{}},
		route{pattern: "POST " + scheduled, handle: createSchedule, summary: "Schedule a lambda", body: scheduleRequest{}, reply: schedule},
		route{pattern: "GET " + scheduled + "/{rrn}", handle: getSchedule, summary: "Describe a scheduled lambda", reply: schedule},
		route{pattern: "POST " + scheduled + "/{rrn}", handle: updateSchedule, summary: "Change a scheduled lambda", body: db.ScheduleChange{}, reply: schedule},
		route{pattern: "DELETE " + scheduled + "/{rrn}", handle: deleteSchedule, summary: "Delete a scheduled lambda", reply: schedule},
	)
}

func (c call) selector() db.Selector {
	return db.Selector{
		Name:    db.Name{Workspace: c.r.PathValue("ws"), Name: c.r.PathValue("lambda")},
		Version: c.r.PathValue("version"), Tag: c.r.PathValue("tag"),
	}
}

type parameterBody struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value"`
}

type versionBody struct {
	Workspace   string `json:"workspace"`
	Name        string `json:"name"`
	Version     string `json:"version"`
	Description string `json:"description"`
	SQL         struct {
		Query    string          `json:"query"`
		Defaults []parameterBody `json:"default_parameters"`
	} `json:"sql"`
	Collections []string  `json:"collections"`
	State       string    `json:"state"`
	PublicID    string    `json:"public_access_id,omitzero"`
	CreatedAt   time.Time `json:"created_at"`
	CreatedBy   string    `json:"created_by"`
	CreatedWith string    `json:"created_by_apikey_name"`
	Stats       struct {
		Ran     time.Time `json:"last_executed,omitzero"`
		RanBy   string    `json:"last_executed_by,omitzero"`
		Failed  time.Time `json:"last_execution_error,omitzero"`
		Failure string    `json:"last_execution_error_message,omitzero"`
	} `json:"stats"`
}

func (c call) showVersion(v *db.LambdaVersion) (body versionBody) {
	if v == nil {
		return body
	}
	body = versionBody{
		Workspace: v.Lambda.Workspace, Name: v.Lambda.Name, Version: v.Version, Description: v.Description, State: "ACTIVE",
		Collections: showAll(v.Reads, db.Name.String), PublicID: c.session.PublicID(v),
		CreatedAt: v.CreatedAt, CreatedBy: v.Maker.User, CreatedWith: v.Maker.Key,
	}
	body.SQL.Query, body.SQL.Defaults = v.SQL, showAll(v.Defaults, func(p db.Parameter) parameterBody {
		return parameterBody{p.Name, p.Type, string(value.AppendText(nil, p.Value))}
	})
	ran, failed := v.LastUse()
	if ran != nil {
		body.Stats.Ran, body.Stats.RanBy = ran.At, ran.User
	}
	if failed != nil {
		body.Stats.Failed, body.Stats.Failure = failed.At, describe(fault.New(failed.Kind, "")).Type
	}
	return body
}

type lambdaBody struct {
	Workspace   string      `json:"workspace"`
	Name        string      `json:"name"`
	Versions    int         `json:"version_count"`
	Collections []string    `json:"collections"`
	Latest      versionBody `json:"latest_version"`
	Updated     time.Time   `json:"last_updated"`
	UpdatedBy   string      `json:"last_updated_by"`
}

func (c call) showLambda(l *db.Lambda) lambdaBody {
	v := c.showVersion(l.Tags[db.LatestTag])
	return lambdaBody{v.Workspace, v.Name, len(l.Versions), v.Collections, v, v.CreatedAt, v.CreatedBy}
}

type tagBody struct {
	Tag     string      `json:"tag_name"`
	Version versionBody `json:"version"`
}

func listLambdas(c call) error {
	all, err := c.session.Lambdas(c.r.Context(), c.r.PathValue("ws"))
	return c.replyData(showAll(all, c.showLambda), err)
}

func createLambda(c call) error { return c.saveLambda(&lambdaRequest, db.SaveMode{Create: true}) }

func addVersion(c call) error {
	return c.saveLambda(&versionRequest, db.SaveMode{Update: true, Create: strings.EqualFold(c.r.URL.Query().Get("create"), "true")})
}

func (c call) saveLambda(request *shape, mode db.SaveMode) error {
	body, err := c.readObject(request)
	f, name := fields{err}, c.selector().Name
	if !mode.Update {
		name.Name = f.requiredText(body, "name")
	}
	sql := f.object(body, "sql", &lambdaSQLRequest)
	spec := db.LambdaSpec{
		SQL: f.requiredText(sql, "query"), Defaults: f.parameters(sql, "default_parameters"),
		Description: f.text(body, "description"), Public: f.flag(body, "is_public"),
	}
	if f.err != nil {
		return f.err
	}
	v, err := c.session.SaveLambda(c.r.Context(), name, spec, mode)
	return c.replyData(c.showVersion(v), err)
}

func deleteLambda(c call) error {
	l, err := c.session.DeleteLambda(c.r.Context(), c.selector().Name)
	return c.replyData(c.showLambda(&l), err)
}

func listVersions(c call) error {
	l, err := c.session.Lambda(c.selector().Name)
	if err != nil {
		return err
	}
	return c.replyData(showAll(l.Versions, c.showVersion), nil)
}

// getVersion answers for a version or for a tag.
func getVersion(c call) error {
	sel := c.selector()
	l, err := c.session.Lambda(sel.Name)
	if err != nil {
		return err
	}
	v, err := l.Pick(sel)
	if sel.Tag != "" {
		return c.replyData(tagBody{sel.Tag, c.showVersion(v)}, err)
	}
	return c.replyData(c.showVersion(v), err)
}

func deleteVersion(c call) error {
	v, err := c.session.DeleteLambdaVersion(c.r.Context(), c.selector())
	return c.replyData(c.showVersion(v), err)
}

func listTags(c call) error {
	l, err := c.session.Lambda(c.selector().Name)
	if err != nil {
		return err
	}
	return c.replyData(showAll(slices.Sorted(maps.Keys(l.Tags)), func(tag string) tagBody {
		return tagBody{tag, c.showVersion(l.Tags[tag])}
	}), nil)
}

func setTag(c call) error {
	var request tagRequest
	if err := c.decode(&request); err != nil {
		return err
	}
	if request.Version == "" {
		return fault.New(fault.Invalid, `the field "version" must be given, and not empty`)
	}
	return c.tag(db.Selector{Name: c.selector().Name, Version: request.Version, Tag: request.Tag})
}

func deleteTag(c call) error { return c.tag(c.selector()) }

func (c call) tag(sel db.Selector) error {
	v, err := c.session.TagLambda(c.r.Context(), sel)
	return c.replyData(tagBody{sel.Tag, c.showVersion(v)}, err)
}

func executeLambda(c call) error {
	var e execution
	body, err := c.readObject(&executeRequest)
	f := fields{err}
	if instance := f.text(body, "virtual_instance_id"); instance != "" && f.err == nil {
		e.Engine, f.err = c.session.EngineNamed(instance)
	}
	if e.read(&f, body, body); f.err != nil {
		return f.err
	}
	session, err := c.session.OpenLambda(c.selector(), e.params, &e.Query)
	if err != nil {
		return err
	}
	return c.execute(session, &e)
}

func executePublic(c call) error {
	if c.r.ContentLength > maxPublicBody || header(c.r, "Content-Encoding") != "" {
		return fault.New(fault.TooLarge, "a request to a public lambda may have %d KiB, and is not compressed", maxPublicBody>>10)
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxPublicBody)
	body, err := c.readObject(&publicRequest)
	f := fields{err}
	e := execution{first: -1, Query: db.Query{DefaultLimit: f.count(body, "default_row_limit")}}
	if e.params = f.parameters(body, "parameters"); f.err != nil {
		return f.err
	}
	session, err := c.server.DB.OpenPublicLambda(c.r.PathValue("public_access_id"), e.params, &e.Query)
	if err != nil {
		return err
	}
	return c.execute(session, &e)
}

func listSchedules(c call) error {
	return c.replyData(c.session.Schedules(c.r.Context(), c.r.PathValue("ws")))
}

func createSchedule(c call) error {
	var r scheduleRequest
	if err := c.decode(&r); err != nil {
		return err
	}
	sel := db.Selector{Name: db.Name{Workspace: c.r.PathValue("ws"), Name: r.Lambda}, Version: r.Version, Tag: r.Tag}
	return c.replyData(c.session.CreateSchedule(c.r.Context(), sel, r.ScheduleSpec))
}

func getSchedule(c call) error {
	return c.replyData(c.session.Schedule(c.r.PathValue("ws"), c.r.PathValue("rrn")))
}

func updateSchedule(c call) error {
	var change db.ScheduleChange
	if err := c.decode(&change); err != nil {
		return err
	}
	return c.replyData(c.session.UpdateSchedule(c.r.Context(), c.r.PathValue("ws"), c.r.PathValue("rrn"), change))
}

func deleteSchedule(c call) error {
	return c.replyData(c.session.DeleteSchedule(c.r.Context(), c.r.PathValue("ws"), c.r.PathValue("rrn")))
}
