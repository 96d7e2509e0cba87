package rest

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// Error is the body of a failure. Members that do not apply are null.
type Error struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Line    *int    `json:"line"`
	Column  *int    `json:"column"`
	QueryID *string `json:"query_id"`
	// StatusCode is set in query_errors, which come after the status line has gone.
	StatusCode int `json:"status_code,omitempty"`

	code       int
	retryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// status is an HTTP status with Rockset's name for it.
type status struct {
	code int
	name string
}

// statusClientGone is nginx's status for a request that its client gave up.
const statusClientGone = 499

var statuses = map[fault.Kind]status{
	fault.Invalid:         {http.StatusBadRequest, "INVALIDINPUT"},
	fault.Query:           {http.StatusBadRequest, "QUERY_ERROR"},
	fault.Unsupported:     {http.StatusNotImplemented, "NOTIMPLEMENTEDYET"},
	fault.NotFound:        {http.StatusNotFound, "NOTFOUND"},
	fault.Exists:          {http.StatusConflict, "ALREADYEXISTS"},
	fault.TooLarge:        {http.StatusRequestEntityTooLarge, "CONTENTTOOLARGE"},
	fault.Unauthenticated: {http.StatusUnauthorized, "AUTHEXCEPTION"},
	fault.Forbidden:       {http.StatusForbidden, "FORBIDDEN"},
	fault.Unavailable:     {http.StatusServiceUnavailable, "SERVICEUNAVAILABLE"},
	fault.Timeout:         {http.StatusRequestTimeout, "QUERY_TIMEOUT"},
	fault.Cancelled:       {statusClientGone, "QUERY_CANCELLED"},
	fault.Dependent:       {http.StatusBadRequest, "DEPENDENTRESOURCES"},
	fault.Conflict:        {http.StatusConflict, "CONFLICT"},
	fault.Throttled:       {http.StatusTooManyRequests, "RATELIMITEXCEEDED"},
	fault.Exhausted:       {http.StatusTooManyRequests, "RESOURCEEXCEEDED"},
}

// statusError is a failure that only HTTP has.
type statusError struct {
	status
	message string
}

func (e *statusError) Error() string { return e.message }

// asFault returns the fault within err, or an empty one.
func asFault(err error) *fault.Error {
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return e
	}
	return &fault.Error{}
}

func describe(err error) Error {
	s, known := statuses[fault.KindOf(err)]
	if e, ok := errors.AsType[*statusError](err); ok {
		s = e.status
	} else if !known {
		s = status{http.StatusInternalServerError, "INTERNALERROR"}
	}
	body := Error{Message: err.Error(), Type: s.name, code: s.code, retryAfter: asFault(err).RetryAfter}
	if e := asFault(err); e.Line > 0 {
		body.Line, body.Column = &e.Line, &e.Column
	}
	return body
}

// WriteError replies with the status and body that the API gives for err.
func WriteError(w http.ResponseWriter, err error) {
	body := describe(err)
	body.send(w)
}

func (e *Error) send(w http.ResponseWriter) {
	switch e.code {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "ApiKey")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(int(max(1, (e.retryAfter+time.Second-1)/time.Second))))
	}
	send(w, e.code, e.appendJSON(nil))
}

func (e *Error) appendJSON(dst []byte) []byte {
	data, _ := json.Marshal(e) // Strings and ints always marshal.
	return append(dst, data...)
}

// Shared by all replies; net/http only reads them.
var (
	jsonType = []string{"application/json"}
	noSniff  = []string{"nosniff"}
)

func startJSON(w http.ResponseWriter, code int) {
	h := w.Header()
	h["Content-Type"], h["X-Content-Type-Options"] = jsonType, noSniff
	w.WriteHeader(code)
}

// send writes a whole reply.
func send(w http.ResponseWriter, code int, body []byte) {
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	startJSON(w, code)
	_, _ = w.Write(body) // The client has gone, and there is nobody to tell.
}

func (c call) reply(body any) error {
	data, err := json.Marshal(body)
	if err == nil {
		send(c.w, http.StatusOK, data)
	}
	return err
}

// replyBare replies with a body that has no envelope, unless err is set.
func (c call) replyBare(body any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(body)
}

// replyData replies with data in the usual envelope, unless err is set.
func (c call) replyData(data any, err error) error {
	if err != nil {
		return err
	}
	return c.reply(map[string]any{"data": data})
}
