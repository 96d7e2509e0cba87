package rest

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/value"
)

const (
	defaultPage = 10_000
	maxPage     = 100_000
)

// A query has its arguments under "sql", and a lambda's execution has them beside its options.
var (
	optionFields   = []string{"timeout_ms", "debug_threshold_ms", "async", "async_options", "max_initial_results"}
	argumentFields = []string{"parameters", "default_row_limit", "generate_warnings", "paginate", "initial_paginate_response_doc_count"}

	queryRequest     = shape{name: "the request", known: append([]string{"sql", "engine"}, optionFields...)}
	sqlRequest       = shape{name: `the field "sql"`, known: append([]string{"query"}, argumentFields...)}
	asyncRequest     = shape{name: `the field "async_options"`, known: []string{"client_timeout_ms", "timeout_ms", "max_initial_results"}}
	parameterRequest = shape{name: "a parameter", known: []string{"name", "type", "value"}}
)

func init() {
	register(
		route{pattern: "POST queries", handle: query, summary: "Run SQL", body: &queryRequest, reply: queryBody{}},
		route{pattern: "POST queries/validations", handle: validate, summary: "Check SQL without running it", body: &queryRequest, reply: validationBody{}},
		route{pattern: "GET queries", handle: listQueries, summary: "List running queries", reply: data[[]queryInfoBody]{}},
		route{pattern: "GET queries/{id}", handle: getQuery, summary: "Describe a query", reply: queryInfoReply{}},
		route{pattern: "DELETE queries/{id}", handle: cancelQuery, summary: "Cancel a query, or free its result", reply: data[queryInfoBody]{}},
		route{pattern: "GET queries/{id}/pages", handle: getPage, summary: "Read a page of a stored result", query: []string{"cursor", "docs", "offset"}, reply: queryBody{}},
	)
}

// IsQuery reports whether a POST is to a path that runs SQL or a lambda.
func IsQuery(r *http.Request) bool {
	path := r.URL.Path
	return strings.HasPrefix(path, "/v1/") && (strings.HasSuffix(path, "/queries") || strings.Contains(path, "lambdas/"))
}

// execution is a statement, and how its result is to be delivered.
type execution struct {
	db.Query
	params []db.Parameter
	async  bool
	wait   time.Duration // For an async query to end, before replying with only its id.
	first  int64         // The rows in the reply, if the rest is to be stored; else -1.
}

// read takes everything from a request but the statement itself.
func (e *execution) read(f *fields, options, arguments value.Value) {
	e.params, e.DefaultLimit = f.parameters(arguments, "parameters"), f.count(arguments, "default_row_limit")
	e.Timeout, e.LogSlower, e.first = f.millis(options, "timeout_ms"), f.millis(options, "debug_threshold_ms"), -1
	if f.flag(arguments, "paginate") {
		e.first = cmp.Or(f.count(arguments, "initial_paginate_response_doc_count"), defaultPage)
	}
	async := f.object(options, "async_options", &asyncRequest)
	if e.async = f.flag(options, "async"); !async.IsNull() {
		e.async = e.async || options.Field("async").IsNull()
		e.wait, e.Timeout = f.millis(async, "client_timeout_ms"), cmp.Or(e.Timeout, f.millis(async, "timeout_ms"))
	}
	for _, object := range [...]value.Value{async, options} {
		if !object.Field("max_initial_results").IsNull() {
			e.first = f.count(object, "max_initial_results")
		}
	}
	if e.first > maxPage {
		f.fail("max_initial_results", "at most 100,000")
	}
}

func (f *fields) parameters(object value.Value, key string) []db.Parameter {
	given := f.array(object, key)
	params := make([]db.Parameter, len(given))
	for i, p := range given {
		f.err = cmp.Or(f.err, parameterRequest.check(p))
		params[i] = db.Parameter{Name: f.requiredText(p, "name"), Type: f.text(p, "type"), Value: p.Field("value")}
	}
	return params
}

func (c call) readQuery(e *execution) error {
	body, err := c.readObject(&queryRequest)
	sql := body.Field("sql")
	f := fields{cmp.Or(err, sqlRequest.check(sql))}
	e.SQL, e.Engine = f.requiredText(sql, "query"), f.engine(body, "engine")
	if e.read(&f, body, sql); f.err != nil {
		return f.err
	}
	e.Params, err = db.Bind(e.params, nil)
	return err
}

func query(c call) error {
	var e execution
	if err := c.readQuery(&e); err != nil {
		return err
	}
	return c.execute(c.session, &e)
}

func (c call) execute(s *db.Session, e *execution) error {
	if e.async || e.first >= 0 {
		return c.executeStored(s, e)
	}
	e.ID = db.NewQueryID()
	out := newResult(c.w, e.ID, e.Lambda())
	defer out.release()
	stats, err := s.Query(c.r.Context(), e.Query, out)
	if err != nil {
		c.server.log(c.r, err)
	}
	out.finish(&stats, nil, err)
	return nil
}

func (c call) executeStored(s *db.Session, e *execution) error {
	job, err := s.Submit(e.Query, e.async)
	if err != nil {
		return err
	}
	submitted := queryBody{ID: job.ID.String(), Status: "QUEUED", Lambda: e.Lambda(), Stats: &statsBody{}}
	var patience <-chan time.Time
	if e.async && e.wait == 0 {
		return c.reply(submitted)
	} else if e.async {
		patience = time.After(e.wait)
	}
	select {
	case <-job.Done():
	case <-patience:
		submitted.Status, submitted.Stats.Elapsed = db.Running, e.wait.Milliseconds()
		return c.reply(submitted)
	case <-c.r.Context().Done(): // Nobody will learn the id. An async write is left to finish.
		if !e.async {
			job.Discard()
		}
		return c.r.Context().Err()
	}
	if e.first < 0 {
		e.first = job.Stats.Rows
	}
	c.sendPage(job, e.Lambda(), 0, e.first, &job.Stats)
	return nil
}

type pageBody struct {
	Total      int64 `json:"results_total_doc_count"`
	Pagination struct {
		Start      string  `json:"start_cursor"`
		Next       *string `json:"next_cursor"`
		NextOffset int64   `json:"next_cursor_offset"`
		Count      int64   `json:"current_page_doc_count"`
		NextLink   string  `json:"next_page_link,omitzero"`
	} `json:"pagination"`
}

// A cursor is the number of a row, which clients are to treat as opaque.
func cursorAt(row int64) string { return strconv.FormatInt(row, 10) }

func (c call) sendPage(job *db.Job, lambda string, first, n int64, stats *db.Stats) {
	page := pageBody{Total: job.Stats.Rows}
	first = min(first, page.Total)
	p := &page.Pagination
	p.Start, p.Count = cursorAt(first), min(n, page.Total-first)
	if p.NextOffset = first + p.Count; p.NextOffset < page.Total {
		p.Next = new(cursorAt(p.NextOffset))
		query := url.Values{"cursor": {*p.Next}, "docs": {cursorAt(cmp.Or(n, defaultPage))}}
		p.NextLink = c.origin() + Prefix + "/queries/" + job.ID.String() + "/pages?" + query.Encode()
	}
	out := newResult(c.w, job.ID, lambda)
	defer out.release()
	err := cmp.Or(job.Err(), out.Start(job.Header))
	if err == nil {
		err = job.Page(first, n, out.storedRow)
	}
	if err != nil {
		c.server.log(c.r, err)
	}
	out.finish(stats, &page, err)
}

// origin returns the server's address as the caller knows it.
func (c call) origin() string {
	if c.r.TLS != nil || header(c.r, "X-Forwarded-Proto") == "https" {
		return "https://" + c.r.Host
	}
	return "http://" + c.r.Host
}

func getPage(c call) error {
	given := c.r.URL.Query()
	numbers := map[string]int64{"docs": defaultPage}
	for _, name := range []string{"cursor", "docs", "offset"} {
		if text := given.Get(name); text != "" {
			n, err := strconv.ParseUint(text, 10, 60)
			if numbers[name] = int64(n); err != nil || name == "docs" && (n < 1 || n > maxPage) {
				return fault.New(fault.Invalid, "%.100q is not valid for %s; a page has 1 to %d rows", text, name, maxPage)
			}
		}
	}
	job, err := c.session.Result(c.r.PathValue("id"))
	if err == nil {
		c.sendPage(job, "", numbers["cursor"]+numbers["offset"], numbers["docs"], nil)
	}
	return err
}

type validationBody struct {
	Collections []string `json:"collections"`
	Aliases     []string `json:"aliases"`
	Views       []string `json:"views"`
	Parameters  []string `json:"parameters"`
}

func validate(c call) error {
	var e execution
	if err := c.readQuery(&e); err != nil {
		return err
	}
	v, err := c.session.Validate(c.r.Context(), e.Query)
	return c.replyBare(validationBody{
		showAll(v.Collections, db.Name.String), showAll(v.Aliases, db.Name.String), showAll(v.Views, db.Name.String),
		append([]string{}, v.Parameters...),
	}, err)
}

type queryInfoBody struct {
	ID         string            `json:"query_id"`
	Status     string            `json:"status"`
	SQL        string            `json:"sql"`
	User       string            `json:"executed_by"`
	Submitted  time.Time         `json:"submitted_at"`
	Expires    time.Time         `json:"expires_at,omitzero"`
	Errors     []Error           `json:"query_errors"`
	Pagination map[string]string `json:"pagination,omitzero"`
	LastOffset *string           `json:"last_offset"`
	Stats      struct {
		Elapsed int64 `json:"elapsed_time_ms"`
		Rows    int64 `json:"result_set_document_count"`
		Bytes   int64 `json:"result_set_bytes_size"`
	} `json:"stats"`
}

// queryInfoReply repeats the offset where dbt reads it.
type queryInfoReply struct {
	Data       queryInfoBody `json:"data"`
	LastOffset *string       `json:"last_offset"`
}

func showQuery(q db.QueryInfo) queryInfoBody {
	body := queryInfoBody{
		ID: q.ID.String(), Status: q.Status, SQL: q.SQL, User: q.User, Submitted: q.Started.Truncate(time.Second),
		Expires: q.Expires.Truncate(time.Second), Errors: []Error{},
	}
	body.Stats.Elapsed, body.Stats.Rows, body.Stats.Bytes = q.Elapsed.Milliseconds(), q.Rows, q.Bytes
	if q.Err != nil {
		failure := describeQuery(q.ID, q.Err)
		failure.StatusCode = failure.code
		body.Errors = []Error{*failure}
	}
	if q.Stored {
		body.Pagination = map[string]string{"start_cursor": cursorAt(0)}
	}
	if q.Wrote {
		body.LastOffset = new(strconv.FormatUint(q.Offset, 10))
	}
	return body
}

func listQueries(c call) error { return c.replyData(showAll(c.session.Queries(false), showQuery), nil) }

func getQuery(c call) error {
	info, err := c.session.QueryInfo(c.r.PathValue("id"))
	body := showQuery(info)
	return c.replyBare(queryInfoReply{body, body.LastOffset}, err)
}

func cancelQuery(c call) error {
	info, err := c.session.CancelQuery(c.r.PathValue("id"))
	return c.replyData(showQuery(info), err)
}
