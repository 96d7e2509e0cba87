package rest

import (
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

var (
	queryRequest = shape{
		name:    "the request",
		known:   []string{"sql", "timeout_ms", "debug_threshold_ms"},
		unbuilt: []string{"async", "async_options", "max_initial_results"},
	}
	sqlRequest = shape{
		name:    `the field "sql"`,
		known:   []string{"query", "parameters", "default_row_limit", "generate_warnings"},
		unbuilt: []string{"paginate", "initial_paginate_response_doc_count"},
	}
	parameterRequest = shape{name: "a parameter", known: []string{"name", "type", "value"}}
)

func init() {
	register(route{pattern: "POST queries", handle: query, summary: "Run SQL", body: &queryRequest})
}

func query(c call) error {
	q, err := c.readQuery()
	if err != nil {
		return err
	}
	out := newResult(c.w)
	defer out.release()
	stats, err := c.session.Query(c.r.Context(), q, out)
	if err != nil {
		c.server.log(c.r, err)
	}
	out.finish(&stats, err)
	return nil
}

func (c call) readQuery() (q db.Query, err error) {
	body, err := c.readObject(&queryRequest)
	if err != nil {
		return q, err
	}
	sql := body.Field("sql")
	f := fields{sqlRequest.check(sql)}
	q.SQL = f.requiredText(sql, "query")
	q.DefaultLimit = f.count(sql, "default_row_limit")
	q.Timeout = time.Duration(min(f.count(body, "timeout_ms"), db.MaxTimeout.Milliseconds())) * time.Millisecond
	params := f.array(sql, "parameters")
	if f.err != nil || len(params) == 0 {
		return q, f.err
	}
	q.Params = make(map[string]value.Value, len(params))
	for _, p := range params {
		f.err = parameterRequest.check(p)
		name, typeName := f.requiredText(p, "name"), f.text(p, "type")
		if f.err != nil {
			return q, f.err
		}
		if _, repeated := q.Params[name]; repeated {
			return q, fault.New(fault.Invalid, "parameter %.100q is given twice", name)
		}
		if q.Params[name], err = parameter(typeName, p.Field("value")); err != nil {
			return q, fault.New(fault.Invalid, "parameter %.100q: %v", name, err)
		}
	}
	return q, nil
}

// parameter returns the value that a parameter spells: v itself, or with a type, v read as a literal of that type.
func parameter(typeName string, v value.Value) (value.Value, error) {
	kind, known := value.KindNamed(typeName)
	switch {
	case typeName != "" && !known:
		return v, fault.New(fault.Invalid, "%.100q is not a type", typeName)
	case typeName != "" && kind.IsNull():
		return value.NewWord(kind, 0), nil
	case v.Kind() == value.Undefined:
		return v, fault.New(fault.Invalid, `it has no "value"`)
	case typeName == "":
		return v, nil
	case kind == value.Timestamp && v.Kind() == value.Int:
		return value.ReadTimestamp(v, time.UTC)
	case kind == value.Int && !v.IsNull():
		return exactInt(v)
	}
	return value.Cast(v, kind)
}

// exactInt reads an integer of any size, where a cast would round a fraction and refuse more than 64 bits.
func exactInt(v value.Value) (value.Value, error) {
	n := v
	if v.Kind() == value.String {
		var err error
		if n, err = value.ParseNumber(strings.TrimSpace(v.Text())); err != nil {
			return v, err
		}
	}
	if i, ok := n.ExactInt(); ok && n.Kind().IsNumber() {
		return value.NewInt(i), nil
	}
	if n.Kind() == value.U256 || n.Kind() == value.Decimal && !strings.Contains(value.Borrow(value.AppendText(nil, n)), ".") {
		return n, nil
	}
	return v, fault.New(fault.Invalid, "%s is not an integer", v.Brief())
}
