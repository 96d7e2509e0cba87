package engine

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// CPU returns the processor time that the server has used, in steps of 10 ms.
func (b *Basalt) CPU() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.PID()))
	if err != nil {
		return 0, err
	}
	// After the name in brackets come the state, ten other fields, and the ticks in user and in system mode.
	var used time.Duration
	for _, field := range strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[11:13] {
		ticks, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return 0, err
		}
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used, nil
}

// Requests counts what nodes ask of the object store, by the classes in which S3 bills.
type Requests struct {
	Writes  atomic.Int64 // Puts and listings.
	Reads   atomic.Int64
	Deletes atomic.Int64
}

// CountRequests puts a proxy before the store, for the nodes that are added afterwards. It lasts until stop.
func (c *Cluster) CountRequests() (_ *Requests, stop func() error, err error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, nil, err
	}
	counts, store := &Requests{}, c.Store
	server := &http.Server{Handler: &httputil.ReverseProxy{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", store // The Host header is signed, and stays.
			switch method := r.In.Method; {
			case method == http.MethodDelete:
				counts.Deletes.Add(1)
			case method == http.MethodPut, method == http.MethodPost, r.In.URL.Query().Has("list-type"):
				counts.Writes.Add(1)
			default:
				counts.Reads.Add(1)
			}
		},
	}}
	go func() { _ = server.Serve(listener) }() // It ends with stop.
	c.Store = listener.Addr().String()
	return counts, server.Close, nil
}
