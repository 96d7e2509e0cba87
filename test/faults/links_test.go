//go:build services

package faults

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/basalt-db/basalt/internal/meta"
)

// A link can be cut. What is sent meanwhile is held, as by a network that has gone silent, and arrives once it is mended.
type link struct {
	cut     atomic.Bool
	changed meta.Signal
}

func (l *link) set(cut bool) {
	l.cut.Store(cut)
	l.changed.Raise()
}

func (l *link) pass(ctx context.Context) error {
	return l.changed.Until(ctx, func() bool { return !l.cut.Load() })
}

// relay returns an address that leads to another over the link.
func (l *link) relay(t *testing.T, to string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	carry := func(dst, src net.Conn) {
		defer func() { _ = dst.Close() }()
		for buffer := make([]byte, 32<<10); ; {
			n, err := src.Read(buffer)
			if l.pass(t.Context()) != nil || err != nil {
				return
			}
			if _, err := dst.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			go carry(near, far)
			go carry(far, near)
		}
	}()
	return listener.Addr().String()
}

// A store stands between the nodes and the S3 server. It sees who writes the log, and can lose replies.
type store struct {
	t    *testing.T
	host string

	lossy   atomic.Bool
	puts    atomic.Int64
	lost    atomic.Int64 // Replies to puts that succeeded.
	entries sync.Map     // The hash of what each slot of the log was given.
	writer  atomic.Pointer[node]
}

// endpoint returns a node's own URL for the store.
func (s *store) endpoint(n *node) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(n, w, r) }))
	s.t.Cleanup(server.Close)
	return server.URL
}

func (s *store) serve(n *node, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	appending := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/entry-")
	if appending && n.bucket.cut.Load() {
		n.held.Add(1)
	}
	// The request goes on whether or not its sender still waits.
	onward := r.Clone(s.t.Context())
	onward.RequestURI, onward.URL.Scheme, onward.URL.Host, onward.Body = "", "http", s.host, http.NoBody
	if len(body) > 0 {
		onward.Body = io.NopCloser(bytes.NewReader(body))
	}
	if n.bucket.pass(s.t.Context()) != nil {
		return
	}
	reply, err := http.DefaultTransport.RoundTrip(onward)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = reply.Body.Close() }()
	stored := r.Method == http.MethodPut && reply.StatusCode == http.StatusOK
	if appending && stored {
		sum := sha256.Sum256(body)
		// Only a claim, which is checked afterwards, may land where a trimmed entry was.
		const claimBytes = 64
		if first, _ := s.entries.LoadOrStore(r.URL.Path, sum); first != sum && len(body) > claimBytes {
			s.t.Errorf("%s was given two different entries", r.URL.Path)
		}
		s.writer.Store(n)
	} else if appending && reply.StatusCode == http.StatusPreconditionFailed {
		n.refused.Add(1)
	}
	if stored && s.lossy.Load() {
		switch count := s.puts.Add(1); {
		case count%64 == 8: // It times out.
			s.lost.Add(1)
			select {
			case <-r.Context().Done():
			case <-s.t.Context().Done():
			}
			return
		case count%16 == 1:
			s.lost.Add(1)
			panic(http.ErrAbortHandler)
		}
	}
	for name, values := range reply.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(reply.StatusCode)
	_, _ = io.Copy(w, reply.Body) // The node may have gone.
}
