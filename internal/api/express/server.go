// Package express is an HTTP server that answers a connection's repeated small requests on one goroutine.
//
// net/http starts a second goroutine for each request, to notice a client that leaves, and waking and stopping it
// takes longer than a look-up. So once net/http has answered a request of the chosen kind, its connection is taken
// over. Requests are still parsed by [http.ReadRequest]. The first that is not plain, small and promptly whole goes back
// to net/http, unread, with the connection; so every refusal, limit and rarer feature is still that library's.
package express

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// Server serves HTTP.
type Server struct {
	http    *http.Server
	handler http.Handler
	chosen  func(*http.Request) bool

	stopping, cut context.Context // The first ends idle connections, and the second all.
	stop, cutOff  context.CancelFunc
	taken         sync.WaitGroup
}

// New takes charge of a server, which must have an IdleTimeout. Its handler must give each chosen request a reply with a
// body and a Content-Type, and can only write it and set the write deadline.
func New(server *http.Server, chosen func(*http.Request) bool) *Server {
	s := &Server{http: server, handler: server.Handler, chosen: chosen}
	s.cut, s.cutOff = context.WithCancel(context.Background())
	s.stopping, s.stop = context.WithCancel(s.cut)
	server.Handler = http.HandlerFunc(s.serveFirst)
	return s
}

// Serve is [http.Server.Serve].
func (s *Server) Serve(l net.Listener) error { return s.http.Serve(l) }

// Shutdown is [http.Server.Shutdown].
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	done := make(chan struct{})
	go func() {
		s.taken.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close is [http.Server.Close].
func (s *Server) Close() error {
	s.cutOff()
	return s.http.Close()
}

// takes reports whether a request needs nothing that only net/http does, such as refusing it.
func (s *Server) takes(r *http.Request) bool {
	if r.Method != http.MethodPost || r.Proto != "HTTP/1.1" || r.Close || r.ContentLength < 0 || r.ContentLength > maxRequest ||
		r.URL.Host != "" || r.Host == "" || !httpguts.ValidHostHeader(r.Host) || !s.chosen(r) {
		return false
	}
	for name := range r.Header { // The parser has checked the values.
		if name == "Expect" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
	}
	return true
}

// serveFirst answers a request of net/http's, and then takes over its connection if more of the kind may follow.
func (s *Server) serveFirst(w http.ResponseWriter, r *http.Request) {
	if !s.takes(r) {
		s.handler.ServeHTTP(w, r)
		return
	}
	counted, body := *r, &io.LimitedReader{R: r.Body, N: r.ContentLength}
	counted.Body = io.NopCloser(body)
	s.handler.ServeHTTP(w, &counted)
	control := http.NewResponseController(w)
	if body.N > 0 || w.Header().Get("Content-Length") == "" || s.stopping.Err() != nil || control.Flush() != nil {
		return
	}
	s.taken.Add(1)
	defer s.taken.Done()
	if socket, buffered, err := control.Hijack(); err == nil {
		pending, _ := buffered.Peek(buffered.Reader.Buffered()) // It reads nothing.
		s.newConn(r, socket, pending).serve()
	}
}

// returned is a connection that goes back to net/http, with what has been read from it and not answered.
type returned struct {
	net.Conn
	pending []byte
}

func (r *returned) Read(p []byte) (int, error) {
	if len(r.pending) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (r *returned) CloseWrite() error { return r.Conn.(interface{ CloseWrite() error }).CloseWrite() }

// secured is a returned connection from which net/http fills in [http.Request.TLS].
type secured struct{ *returned }

func (s secured) ConnectionState() tls.ConnectionState { return s.Conn.(*tls.Conn).ConnectionState() }

// unwrap undoes the above, so that a connection can change hands any number of times.
func unwrap(socket net.Conn) (bare net.Conn, pending []byte) {
	switch r := socket.(type) {
	case secured:
		return r.Conn, r.pending
	case *returned:
		return r.Conn, r.pending
	}
	return socket, nil
}

// giveBack has net/http serve a connection, or closes it if the server is stopping.
func (s *Server) giveBack(socket net.Conn, pending []byte) {
	r := &returned{socket, pending}
	l := &once{conn: r, addr: socket.LocalAddr()}
	if _, ok := socket.(*tls.Conn); ok {
		l.conn = secured{r}
	}
	if _ = s.http.Serve(l); l.conn != nil { // It ends with the listener's error, or with that of a stopped server.
		_ = l.conn.Close()
	}
}

// once is a listener with one connection.
type once struct {
	conn net.Conn
	addr net.Addr
}

func (l *once) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (l *once) Close() error { return nil }

func (l *once) Addr() net.Addr { return l.addr }
