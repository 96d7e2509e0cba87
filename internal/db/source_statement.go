package db

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/store/patch"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

func init() {
	handle((*run).integration)
	handle((*run).sourceCommand)
	handle((*run).ingestErrorsCommand)
	defineSystem("integrations", func(r *run) ([]integrationRow, error) {
		all, err := r.session.Integrations(&r.ctx)
		return mapped(all, func(in Integration) integrationRow {
			return integrationRow{in.Name, in.Kind, in.Shown, in.Writable, in.Description, in.CreatedBy, in.CreatedAt, in.URL}
		}), err
	})
	defineSystem("sources", func(r *run) (rows []sourceRow, err error) {
		all, err := r.session.Collections(&r.ctx, "")
		for _, c := range all {
			rows = append(rows, mapped(c.Following, rowOfSource)...)
		}
		return rows, err
	})
}

type integrationRow struct {
	Name        string          `json:"name"`
	Kind        string          `json:"type"`
	Settings    json.RawMessage `json:"settings"`
	Writable    bool            `json:"is_write_enabled"`
	Description string          `json:"description"`
	CreatedBy   string          `json:"created_by"`
	CreatedAt   time.Time       `json:"created_at"`
	URL         string          `json:"location_url,omitzero"`
}

type sourceRow struct {
	Workspace      string          `json:"workspace"`
	Collection     string          `json:"collection"`
	Name           string          `json:"name"`
	ID             string          `json:"id"`
	Kind           string          `json:"type"`
	State          string          `json:"state"`
	Message        string          `json:"message,omitzero"`
	Records        int64           `json:"records"`
	Refused        int64           `json:"refused"`
	Dropped        int64           `json:"dropped"`
	LagRecords     int64           `json:"lag_records"`
	LagBytes       int64           `json:"lag_bytes"`
	Delay          float64         `json:"delay_ms,omitzero"`
	LastItem       string          `json:"last_item,omitzero"`
	LastAt         time.Time       `json:"last_processed_at,omitzero"`
	Integration    string          `json:"integration_name,omitzero"`
	Settings       json.RawMessage `json:"settings"`
	Detail         any             `json:"detail"`
	Transformation string          `json:"ingest_transformation,omitzero"`
	Notes          []string        `json:"notes,omitempty"`
}

func rowOfSource(s Source) sourceRow {
	st := s.Status
	return sourceRow{
		s.Collection.Workspace, s.Collection.Name, s.Name, s.ID, s.Kind, string(st.State), st.Message, st.Records, st.Refused, st.Dropped,
		st.LagRecords, st.LagBytes, float64(st.Delay.Microseconds()) / 1e3, st.LastItem, st.LastAt, s.Integration, s.Settings, st.Detail, s.Transformation, st.Notes,
	}
}

// nested holds the settings that SQL may give flat, and the member of a block that holds each.
var nested = map[string]string{
	"aws_access_key_id": "aws_access_key", "aws_secret_access_key": "aws_access_key", "aws_session_token": "aws_access_key",
	"aws_role_arn": "aws_role", "aws_external_id": "aws_role", "service_account_key_file_json": "gcp_service_account",
}

// blockOf makes the block of an integration or source from settings.
func blockOf(with []Setting) value.Value {
	block := value.NewObject(nil)
	for _, s := range with {
		if outer, ok := nested[s.Key]; ok {
			inner := block.Field(outer)
			if inner.Kind() != value.Object {
				inner = value.NewObject(nil)
			}
			s = Setting{Key: outer, Value: patch.With(inner, s.Key, s.Value)}
		}
		block = patch.With(block, s.Key, s.Value)
	}
	return block
}

// requestOf makes the object of a REST request from a statement. Settings that are not plain go in the block, which is
// left out if there are none, unless the object is new.
func (r *run) requestOf(c syntax.Command, name, kind string, written []syntax.Setting, plain []string) (value.Value, error) {
	with, err := r.settings(written)
	isPlain := func(s Setting) bool { return slices.Contains(plain, s.Key) }
	members := slices.DeleteFunc(slices.Clone(with), func(s Setting) bool { return !isPlain(s) })
	if rest := slices.DeleteFunc(with, isPlain); c.Verb() == "CREATE" {
		members = append(members, Setting{Key: kind, Value: blockOf(rest)}, Setting{Key: "name", Value: value.NewString(name)})
	} else if len(rest) > 0 {
		members = append(members, Setting{Key: kind, Value: blockOf(rest)})
	}
	return value.NewObject(members), err
}

func (r *run) integration(s *syntax.IntegrationCommand) error {
	name := s.Name.Text
	if s.Verb() == "DROP" {
		_, err := r.session.DeleteIntegration(&r.ctx, name)
		return r.excuse(err, fault.NotFound, s.Excused)
	} else if s.Verb() == "ALTER" {
		old, _ := r.db.catalog.Integration(&r.ctx, name) // The update reports its absence, to those who may know.
		s.Kind = old.Kind
	}
	request, err := r.requestOf(s.Command, name, s.Kind, s.With, integrationFields)
	if err == nil && s.Verb() == "ALTER" {
		_, err = r.session.UpdateIntegration(&r.ctx, name, request)
	} else if err == nil {
		_, err = r.session.CreateIntegration(&r.ctx, request)
	}
	return r.excuse(err, fault.Exists, s.Excused)
}

func (r *run) sourceCommand(s *syntax.SourceCommand) (err error) {
	session, name := r.session, r.nameOf(s.Table)
	switch {
	case s.Verb() == "DROP":
		_, err = session.DeleteSource(&r.ctx, name, s.Name)
		return r.excuse(err, fault.NotFound, s.Excused)
	case s.Action == "SUSPEND":
		_, err = session.SuspendSource(&r.ctx, name, s.Name, 0)
	case s.Action == "RESUME":
		_, err = session.ResumeSource(&r.ctx, name, s.Name)
	case s.Action == "RESYNC":
		_, err = session.ResyncSource(&r.ctx, name, s.Name)
	default:
		err = r.saveSource(s, name)
	}
	return err
}

func (r *run) saveSource(s *syntax.SourceCommand, name Name) error {
	if s.Verb() == "ALTER" {
		old, err := r.session.Source(name, s.Name)
		if s.Kind = old.Kind; err != nil {
			return err
		}
	}
	request, err := r.requestOf(s.Command, s.Name, s.Kind, s.With, sourceFields)
	if err != nil {
		return err
	}
	if s.Query.Text != "" {
		request = patch.With(request, "ingest_transformation", sqlObject(s.Query.Text))
	}
	if s.Verb() == "ALTER" {
		_, err = r.session.UpdateSource(&r.ctx, name, s.Name, request)
		return r.within(s.Query.Pos, err)
	}
	made, err := r.session.CreateSource(&r.ctx, name, request)
	if err != nil {
		return r.excuse(r.within(s.Query.Pos, err), fault.Exists, s.Excused)
	}
	return r.reply([]string{"id"}, []value.Value{value.NewString(made.ID)})
}

func sqlObject(sql string) value.Value {
	return value.NewObject([]value.Member{{Key: "sql", Value: value.NewString(sql)}})
}

func (r *run) ingestErrorsCommand(s *syntax.IngestErrors) error {
	var given struct {
		ID     string `json:"id"`
		Record string `json:"record"`
	}
	with, err := r.settings(s.With)
	if err == nil {
		err = Decode(value.NewObject(with), &given)
	}
	if err != nil {
		return err
	}
	if s.Verb() == "CLEAR" {
		r.stats.Affected, err = r.session.ClearIngestErrors(&r.ctx, r.nameOf(s.Table), given.ID)
		return err
	}
	replayed, err := r.session.ReplayIngestErrors(&r.ctx, r.nameOf(s.Table), given.ID, given.Record)
	if err != nil {
		return err
	}
	return replyWith(r, replayed)
}
