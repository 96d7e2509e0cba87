package rest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	const collection = "ws/{ws}/collections/{collection}"
	const one = collection + "/sources/{source}"
	item, list := data[object]{}, data[[]object]{}
	register(
		route{pattern: "GET integrations", handle: listIntegrations, summary: "List integrations", reply: list},
		route{pattern: "POST integrations", handle: createIntegration, summary: "Create an integration", body: object{}, reply: item},
		route{pattern: "GET integrations/{name}", handle: getIntegration, summary: "Describe an integration", reply: item},
		route{pattern: "PUT integrations/{name}", handle: updateIntegration, summary: "Change an integration", body: object{}, reply: item},
		route{pattern: "DELETE integrations/{name}", handle: deleteIntegration, summary: "Delete an integration", reply: item},
		route{pattern: "GET " + collection + "/sources", handle: listSources, summary: "List a collection's sources", reply: list},
		route{pattern: "POST " + collection + "/sources", handle: createSource, summary: "Add a source", body: object{}, reply: item},
		route{pattern: "GET " + one, handle: getSource, summary: "Describe a source", reply: item},
		route{pattern: "PUT " + one, handle: updateSource, summary: "Change a source's settings", body: object{}, reply: item},
		route{pattern: "DELETE " + one, handle: deleteSource, summary: "Delete a source", reply: item},
		route{pattern: "POST " + one + "/suspend", handle: suspendSource, summary: "Suspend a source", body: suspendRequest{}, reply: item},
		route{pattern: "POST " + one + "/resume", handle: resumeSource, summary: "Resume a source", reply: item},
		route{pattern: "POST " + one + "/resync", handle: resyncSource, summary: "Start a source again from what upstream has now", reply: item},
		route{pattern: "POST " + collection + "/ingest_errors/replay", handle: replayErrors, summary: "Try bad records again", body: replayRequest{}, reply: data[db.Replayed]{}},
		route{pattern: "DELETE " + collection + "/ingest_errors", handle: clearErrors, summary: "Discard bad records", query: []string{"id"}, reply: item},
		route{pattern: "POST transformations/preview", handle: preview, summary: "Show what a transformation makes of some documents", body: object{}, reply: list},
	)
}

func showIntegration(in db.Integration) object {
	shown := object{
		"name": in.Name, "description": in.Description, "is_write_enabled": in.Writable, in.Kind: in.Shown,
		"created_by": in.CreatedBy, "owner_email": in.CreatedBy, "created_at": in.CreatedAt,
		"collections": showAll(in.Users, func(n db.Name) object { return object{"workspace": n.Workspace, "name": n.Name} }),
	}
	if in.URL != "" {
		shown["location_url"] = in.URL
	}
	return shown
}

func showSource(s db.Source) object {
	block, st := map[string]json.RawMessage{}, s.Status
	detail, _ := json.Marshal(st.Detail) // A source without any gives null, which adds nothing.
	for _, part := range [][]byte{s.Settings, detail} {
		var members map[string]json.RawMessage
		_ = json.Unmarshal(part, &members)
		maps.Copy(block, members)
	}
	status := object{
		"state": st.State, "total_processed_items": st.Records, "refused_items": st.Refused, "dropped_items": st.Dropped,
		"lag_items": st.LagRecords, "lag_bytes": st.LagBytes, "delay_ms": st.Delay.Milliseconds(), "needs_resync": st.Expired,
		"message": st.Message, "last_processed_item": st.LastItem, "last_processed_at": st.LastAt.Truncate(time.Second),
	}
	body := object{
		"id": s.ID, "name": s.Name, "description": s.Description, "integration_name": s.Integration, s.Kind: block, "status": status,
		"suspended_at": s.SuspendedAt.Truncate(time.Second), "resume_at": s.ResumeAt.Truncate(time.Second),
	}
	for _, o := range []object{status, body} {
		maps.DeleteFunc(o, func(_ string, v any) bool {
			t, isTime := v.(time.Time)
			text, isText := v.(string)
			return isTime && t.IsZero() || isText && text == ""
		})
	}
	if len(st.Notes) > 0 {
		status["notes"] = st.Notes
	}
	if s.Format != nil {
		body["format_params"] = s.Format
	}
	if s.Transformation != "" {
		body["ingest_transformation"] = sqlBody{s.Transformation}
	}
	return body
}

type sqlBody struct {
	SQL string `json:"sql"`
}

// withoutReported drops the members that a client may send back from a reply.
func withoutReported(request value.Value) value.Value {
	if request.Kind() != value.Object {
		return request
	}
	return value.NewSortedObject(slices.DeleteFunc(slices.Clone(request.Members()), func(m value.Member) bool {
		return slices.Contains([]string{"id", "status", "suspended_at", "resume_at", "created_at", "created_by", "owner_email", "collections"}, m.Key)
	}))
}

// replyTo passes the request's body to change, and shows the result.
func replyTo[T any](c call, show func(T) object, change func(request value.Value) (T, error)) error {
	request, err := c.readJSON()
	if err != nil {
		return err
	}
	result, err := change(withoutReported(request))
	return c.replyData(show(result), err)
}

func listIntegrations(c call) error {
	all, err := c.session.Integrations(c.r.Context())
	return c.replyData(showAll(all, showIntegration), err)
}

func createIntegration(c call) error {
	return replyTo(c, showIntegration, func(v value.Value) (db.Integration, error) { return c.session.CreateIntegration(c.r.Context(), v) })
}

func getIntegration(c call) error {
	in, err := c.session.Integration(c.r.Context(), c.r.PathValue("name"))
	return c.replyData(showIntegration(in), err)
}

func updateIntegration(c call) error {
	return replyTo(c, showIntegration, func(v value.Value) (db.Integration, error) {
		return c.session.UpdateIntegration(c.r.Context(), c.r.PathValue("name"), v)
	})
}

func deleteIntegration(c call) error {
	in, err := c.session.DeleteIntegration(c.r.Context(), c.r.PathValue("name"))
	return c.replyData(showIntegration(in), err)
}

func (c call) replySource(s db.Source, err error) error { return c.replyData(showSource(s), err) }

func listSources(c call) error {
	all, err := c.session.Sources(c.collection())
	return c.replyData(showAll(all, showSource), err)
}

func createSource(c call) error {
	return replyTo(c, showSource, func(v value.Value) (db.Source, error) {
		return c.session.CreateSource(c.r.Context(), c.collection(), v)
	})
}

func getSource(c call) error {
	return c.replySource(c.session.Source(c.collection(), c.r.PathValue("source")))
}

func updateSource(c call) error {
	return replyTo(c, showSource, func(v value.Value) (db.Source, error) {
		return c.session.UpdateSource(c.r.Context(), c.collection(), c.r.PathValue("source"), v)
	})
}

func deleteSource(c call) error {
	return c.replySource(c.session.DeleteSource(c.r.Context(), c.collection(), c.r.PathValue("source")))
}

type suspendRequest struct {
	After string `json:"resume_after_duration,omitempty"`
}

// decodeOptional is [call.decode] for a call whose body may be missing.
func (c call) decodeOptional(into any) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	return c.decode(into)
}

func suspendSource(c call) error {
	var request suspendRequest
	var pause source.Duration
	if err := c.decodeOptional(&request); err != nil {
		return err
	}
	if err := pause.UnmarshalText([]byte(cmp.Or(request.After, "PT1H"))); err != nil {
		return err
	}
	return c.replySource(c.session.SuspendSource(c.r.Context(), c.collection(), c.r.PathValue("source"), time.Duration(pause)))
}

func resumeSource(c call) error {
	return c.replySource(c.session.ResumeSource(c.r.Context(), c.collection(), c.r.PathValue("source")))
}

func resyncSource(c call) error {
	return c.replySource(c.session.ResyncSource(c.r.Context(), c.collection(), c.r.PathValue("source")))
}

type replayRequest struct {
	ID     string `json:"id,omitempty"`
	Record string `json:"record,omitempty"`
}

func replayErrors(c call) error {
	var request replayRequest
	if err := c.decodeOptional(&request); err != nil {
		return err
	}
	return c.replyData(c.session.ReplayIngestErrors(c.r.Context(), c.collection(), request.ID, request.Record))
}

func clearErrors(c call) error {
	n, err := c.session.ClearIngestErrors(c.r.Context(), c.collection(), c.r.URL.Query().Get("id"))
	return c.replyData(object{"cleared": n}, err)
}

var previewRequest = shape{name: "the request", known: []string{"sql", "data"}}

func preview(c call) error {
	body, err := c.readObject(&previewRequest)
	f := fields{err}
	sql, docs := f.requiredText(body, "sql"), f.array(body, "data")
	if f.err != nil {
		return f.err
	}
	results, err := c.session.Preview(c.r.Context(), sql, docs)
	return c.replyData(showAll(results, func(p db.Previewed) object {
		shown := object{"documents": showDocuments(p.Documents)}
		if p.Err != nil {
			shown["error"] = p.Err.Error()
		}
		return shown
	}), err)
}
