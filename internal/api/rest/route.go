package rest

import "strings"

// route is one call of the API. The table of routes drives both dispatch and the OpenAPI description. It says nothing
// of privileges, which [db.Session] checks for every door.
type route struct {
	pattern string // "METHOD path". A path that does not start with / is under [Prefix], and needs a key.
	handle  func(call) error
	summary string
	query   []string // The query parameters.
	body    any      // A *shape, or a value of the request's type; nil if there is no body.
	reply   any      // A value of the reply's type, such as data[workspaceBody]{}; or a media type; nil for text.
}

// data is the envelope that [call.replyData] sends.
type data[T any] struct {
	Data T `json:"data"`
}

var routes []route

// register adds routes. Each file calls it from init, for its own handlers.
func register(more ...route) { routes = append(routes, more...) }

func (r *route) split() (method, path string) {
	method, path, _ = strings.Cut(r.pattern, " ")
	if !strings.HasPrefix(path, "/") {
		path = Prefix + "/" + path
	}
	return method, path
}

func routesByPath() map[string]methods {
	paths := map[string]methods{}
	for _, r := range routes {
		method, path := r.split()
		if paths[path] == nil {
			paths[path] = methods{}
		}
		if paths[path][method] != nil {
			panic("two routes for " + r.pattern)
		}
		paths[path][method] = r.handle
	}
	return paths
}
