package db

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/syntax"
	"github.com/basalt-db/basalt/internal/value"
)

// shown holds the code that answers SHOW, by the name of the collection in _system that has the same rows.
var shown = map[string]func(*run) error{}

func init() {
	defineSystem("users", func(r *run) ([]User, error) { return r.session.Users() })
	defineSystem("roles", func(r *run) ([]auth.Role, error) { return r.session.Roles() })
	defineSystem("api_keys", func(r *run) ([]Key, error) { return r.session.APIKeys("") })
	defineSystem("quotas", func(r *run) ([]auth.Usage, error) { return r.session.Quotas() })
	defineSystem("query_lambdas", (*run).lambdaRows)
	defineSystem("scheduled_lambdas", func(r *run) ([]Schedule, error) { return r.session.Schedules(&r.ctx, "") })
	defineSystem("running_queries", func(r *run) ([]queryRow, error) { return mapped(r.session.Queries(false), rowOfQuery), nil })
	defineSystem("query_history", func(r *run) ([]queryRow, error) {
		ended := slices.DeleteFunc(r.session.Queries(true), func(q QueryInfo) bool { return q.Status == Running })
		return mapped(ended, rowOfQuery), nil
	})
	defineSystem("ingest_errors", func(r *run) ([]ingestError, error) {
		kept, err := r.session.rejectedRows(&r.ctx)
		return append(kept, r.session.ingestErrors()...), err
	})
	defineSystem("audit", func(r *run) ([]auditEntry, error) {
		if err := r.session.allow(auth.CreateQueryLogsCollection|auth.ListUsers|auth.ListRoles, ""); err != nil {
			return nil, err
		}
		return r.db.auditEntries(&r.ctx)
	})
	handle(func(r *run, s *syntax.ShowSystem) error {
		r.stats.Tag = "SHOW"
		return shown[strings.ToLower(strings.Join(strings.Fields(s.Words)[1:], "_"))](r)
	})
}

// defineSystem adds a collection to _system whose columns are the JSON fields of T.
func defineSystem[T any](name string, list func(*run) ([]T, error)) {
	defineVirtual(Name{Workspace: SystemWorkspace, Name: name}, virtualOf(list))
	shown[name] = func(r *run) error {
		items, err := list(r)
		if err != nil {
			return err
		}
		return replyWith(r, items...)
	}
}

func virtualOf[T any](list func(*run) ([]T, error)) virtual {
	l := listing{columns: columnsOf[T](), rows: func(r *run, _ string) ([][]value.Value, error) {
		items, err := list(r)
		return mapped(items, rowOf), err
	}}
	return virtual{l.columns, l.documents}
}

// replyWith gives structs as a command's result.
func replyWith[T any](r *run, items ...T) error {
	return r.reply(mapped(columnsOf[T](), func(c virtualColumn) string { return c.name }), mapped(items, rowOf)...)
}

var fieldKinds = map[reflect.Type]value.Kind{
	reflect.TypeFor[string](): value.String, reflect.TypeFor[int64](): value.Int, reflect.TypeFor[float64](): value.Float,
	reflect.TypeFor[time.Time](): value.Timestamp,
}

func jsonFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("json") == "" })
}

func columnsOf[T any]() []virtualColumn {
	return mapped(jsonFields(reflect.TypeFor[T]()), func(f reflect.StructField) virtualColumn {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		return virtualColumn{name, fieldKinds[f.Type]}
	})
}

// rowOf gives null for a field that JSON would leave out.
func rowOf[T any](item T) []value.Value {
	fields := reflect.ValueOf(item)
	return mapped(jsonFields(fields.Type()), func(f reflect.StructField) value.Value {
		field := fields.FieldByIndex(f.Index)
		if field.IsZero() && strings.Contains(f.Tag.Get("json"), ",omit") {
			return value.NewNull()
		}
		switch v := field.Interface().(type) {
		case string:
			return value.NewString(v)
		case int64:
			return value.NewInt(v)
		case float64:
			return value.NewFloat(v)
		case time.Time:
			return timestampOf(v)
		}
		text, _ := json.Marshal(field.Interface()) // These are lists and structs of strings.
		v, _ := value.ParseJSON(text)
		return v
	})
}

type queryRow struct {
	ID        string    `json:"query_id"`
	Status    string    `json:"status"`
	SQL       string    `json:"sql"`
	User      string    `json:"user"`
	Key       string    `json:"key"`
	Lambda    string    `json:"query_lambda,omitzero"`
	Started   time.Time `json:"started_at"`
	Elapsed   float64   `json:"elapsed_ms"`
	CPU       float64   `json:"cpu_ms"`
	Rows      int64     `json:"rows_returned"`
	Scanned   int64     `json:"rows_scanned"`
	ErrorKind string    `json:"error_kind,omitzero"`
	Error     string    `json:"error,omitzero"`
	Engine    string    `json:"engine"`
}

func rowOfQuery(q QueryInfo) queryRow {
	row := queryRow{
		ID: q.ID.String(), Status: q.Status, SQL: q.SQL, User: q.User, Key: q.Key, Lambda: q.Lambda, Started: q.Started, Engine: q.Engine,
		Elapsed: float64(q.Elapsed.Microseconds()) / 1e3, CPU: float64(q.CPU.Microseconds()) / 1e3, Rows: q.Rows, Scanned: q.Scanned,
	}
	if q.Err != nil {
		row.ErrorKind, row.Error = fault.KindOf(q.Err).String(), q.Err.Error()
	}
	return row
}

type lambdaRow struct {
	Workspace   string          `json:"workspace"`
	Name        string          `json:"name"`
	Version     string          `json:"version"`
	Tags        []string        `json:"tags"`
	SQL         string          `json:"query"`
	Defaults    json.RawMessage `json:"default_parameters"`
	Description string          `json:"description"`
	PublicID    string          `json:"public_access_id,omitzero"`
	CreatedBy   string          `json:"created_by"`
	CreatedAt   time.Time       `json:"created_at"`
}

func (s *Session) lambdaRow(v *LambdaVersion, tags []string) lambdaRow {
	return lambdaRow{
		v.Lambda.Workspace, v.Lambda.Name, v.Version, tags, v.SQL, AppendRow(nil, v.defaults), v.Description, s.PublicID(v),
		v.Maker.User, v.CreatedAt,
	}
}

func (r *run) lambdaRows() (rows []lambdaRow, err error) {
	all, err := r.session.Lambdas(&r.ctx, "")
	for _, l := range all {
		for _, v := range l.Versions {
			rows = append(rows, r.session.lambdaRow(v, l.TagsOf(v)))
		}
	}
	return rows, err
}
