package node

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/fault"
)

// localOnly guards a handler that asks for no key. Listening on loopback is not enough: any web page can make the
// user's browser send a request there (which shows in Origin), or point its own name at 127.0.0.1 (which shows in Host).
func localOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, fromPage := r.Header["Origin"]
		switch {
		case !isLoopbackHost(r.Host):
			rest.WriteError(w, fault.New(fault.Forbidden, "without authentication, Host must be localhost or a loopback address"))
		case fromPage && origin[0] != "http://"+r.Host && origin[0] != "https://"+r.Host:
			rest.WriteError(w, fault.New(fault.Forbidden, "without authentication, requests from another origin are refused"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if strings.EqualFold(host, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback()
}
