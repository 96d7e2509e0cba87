// Package rest serves Rockset's REST API over a [db.DB]. It translates, and holds no logic of its own.
//
// Every reply but the metrics is JSON, errors included. A request field that is not understood is refused, never
// ignored. Queries and document writes are encoded by hand; the other calls are rare, and use reflection.
package rest

import (
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/basalt-db/basalt/internal/api/console"
	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
)

// Prefix starts the path of every call that needs a key.
const Prefix = "/v1/orgs/self"

// IdentityPath is where a client may ask, without a key, for an [auth.Proof] of the query parameter "challenge".
const IdentityPath = "/identity"

const metricsPath = Prefix + "/metrics"

// Options is what a handler serves.
type Options struct {
	DB      *db.DB
	Metrics prometheus.Gatherer // The figures of the process, if any.
	Origins []string            // Those whose pages may call the API.
	Logger  *slog.Logger        // Gets the failures that are the server's own.
	NoAuth  bool                // Every request is the admin's.
}

type server struct {
	Options
	mux     *http.ServeMux
	console http.Handler
}

// call is one request. Its session is nil on the routes outside [Prefix].
type call struct {
	server  *server
	w       http.ResponseWriter
	r       *http.Request
	session *db.Session
}

// methods holds the handlers of one path. A handler either replies or returns an error.
type methods map[string]func(call) error

// New returns the API's handler.
func New(opts Options) http.Handler {
	s := &server{Options: opts, mux: http.NewServeMux(), console: console.Handler()}
	s.mux.HandleFunc("/", noRoute)
	for pattern, handlers := range routesByPath() {
		if get := handlers["GET"]; get != nil {
			handlers["HEAD"] = get
		}
		public := !strings.HasPrefix(pattern, Prefix)
		s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.dispatch(call{server: s, w: w, r: r}, handlers, public); err != nil {
				s.log(r, err)
				WriteError(w, err)
			}
		})
	}
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, console.Path) || r.URL.Path == console.Path[:len(console.Path)-1] {
		limitUnreadBody(w, r)
		s.console.ServeHTTP(w, r)
		return
	}
	if s.crossOrigin(w, r) {
		return
	}
	if r.URL.Path != path.Clean(r.URL.Path) { // The mux would answer with a redirect, in HTML.
		noRoute(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// crossOrigin lets the pages of configured origins read the reply, and reports whether it has answered a preflight.
// Any other origin gets no such header, so its browser withholds the reply.
func (s *server) crossOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	if len(s.Origins) == 0 {
		return false
	}
	h, origin := w.Header(), header(r, "Origin")
	if h.Set("Vary", "Origin"); origin == "" || !slices.Contains(s.Origins, origin) && !slices.Contains(s.Origins, "*") {
		return false
	}
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", "Retry-After")
	if r.Method != http.MethodOptions {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Content-Encoding, Idempotency-Key, Organization, User-Agent, X-Rockset-Version")
	h.Set("Access-Control-Max-Age", "600")
	limitUnreadBody(w, r)
	w.WriteHeader(http.StatusNoContent)
	return true
}

func (s *server) dispatch(c call, handlers methods, public bool) (err error) {
	if !public {
		c.session, err = s.authenticate(c.r)
	}
	if c.session == nil {
		limitUnreadBody(c.w, c.r)
	}
	if err != nil {
		return err
	}
	if handle := handlers[c.r.Method]; handle != nil {
		return handle(c)
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(handlers)), ", ")
	c.w.Header().Set("Allow", allowed)
	return &statusError{status{http.StatusMethodNotAllowed, "METHODNOTALLOWED"}, "this path takes only " + allowed}
}

func (s *server) authenticate(r *http.Request) (*db.Session, error) {
	if s.NoAuth {
		return s.DB.Admin(), nil
	}
	if scheme, key, _ := strings.Cut(header(r, "Authorization"), " "); strings.EqualFold(scheme, "ApiKey") {
		return s.DB.Authenticate(strings.TrimSpace(key))
	}
	if key, _, ok := r.BasicAuth(); ok && r.Pattern == metricsPath {
		return s.DB.Authenticate(key)
	}
	return nil, fault.New(fault.Unauthenticated, `an API key is needed: send the header "Authorization: ApiKey <key>"`)
}

// log records a failure that is not the caller's doing.
func (s *server) log(r *http.Request, err error) {
	if describe(err).code != http.StatusInternalServerError {
		return
	}
	attrs := []any{"method", r.Method, "route", r.Pattern, "error", err}
	if strings.HasPrefix(r.Pattern, Prefix) { // A public link's path is a secret.
		attrs = append(attrs, "path", r.URL.Path)
	}
	if stack := asFault(err).Stack; stack != nil {
		attrs = append(attrs, "stack", string(stack))
	}
	s.Logger.Error("a request failed", attrs...)
}

// limitUnreadBody keeps a caller without a key from holding a connection by never finishing a body, which net/http
// reads even if the handler does not.
func limitUnreadBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallLimit)) // Fails only if it is closed.
	}
}

func noRoute(w http.ResponseWriter, r *http.Request) {
	limitUnreadBody(w, r)
	WriteError(w, fault.New(fault.NotFound, "there is nothing at %.200q", r.URL.Path))
}

func init() {
	register(
		route{pattern: "GET /{$}", handle: ping, summary: "Ping", reply: map[string]string{}},
		route{pattern: "GET /healthz", handle: health, summary: "Check that the server is ready", reply: map[string]string{}},
		route{pattern: "GET " + IdentityPath, handle: identity, summary: "Prove which database this is", query: []string{"challenge"}, reply: auth.Proof{}},
		route{pattern: "GET metrics", handle: metrics, summary: "Read metrics in Prometheus's text format"},
	)
}

// ping answers with the exact text that Rockset's Go client looks for, and sends a browser on to the console.
func ping(c call) error {
	if header(c.r, "Sec-Fetch-Dest") == "document" {
		http.Redirect(c.w, c.r, console.Path, http.StatusFound)
		return nil
	}
	return c.reply(map[string]string{"message": "GO ROCKSET!"})
}

func health(c call) error { return c.reply(map[string]string{"status": "ok"}) }

func identity(c call) error {
	addr := c.r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return c.reply(c.server.DB.Keys().Prove(c.r.URL.Query().Get("challenge"), addr.String()))
}

func metrics(c call) error {
	figures, err := c.session.Metrics(c.r.Context())
	if err != nil {
		return err
	}
	if c.server.Metrics != nil {
		figures = prometheus.Gatherers{figures, c.server.Metrics}
	}
	promhttp.HandlerFor(figures, promhttp.HandlerOpts{}).ServeHTTP(c.w, c.r)
	return nil
}
