package express

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/api/socket"
)

type fixture struct {
	*Server
	addr    string
	quick   atomic.Int32 // Requests that were not net/http's.
	started chan context.Context
	release chan struct{}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, ok := w.(*response); ok {
		f.quick.Add(1)
	}
	var body []byte
	if r.URL.Path != "/unread" {
		body, _ = io.ReadAll(r.Body)
	}
	reply := fmt.Sprintln(r.Method, r.Host, r.URL, r.Header, string(body), r.TLS != nil, r.RemoteAddr != "", r.Context().Err())
	w.Header().Set("Content-Type", "text/plain")
	switch r.URL.Path {
	case "/panic":
		panic("on purpose")
	case "/stream":
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
		for range 1000 {
			_, _ = io.WriteString(w, reply)
		}
		return
	case "/forever":
		f.started <- r.Context()
		<-r.Context().Done()
	case "/wait":
		f.started <- r.Context()
		select {
		case <-f.release:
		case <-r.Context().Done():
		}
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, reply)
}

func start(t *testing.T, config *tls.Config, idle time.Duration, chosen bool) *fixture {
	f := &fixture{started: make(chan context.Context, 1), release: make(chan struct{})}
	f.Server = New(&http.Server{Handler: f, IdleTimeout: idle, MaxHeaderBytes: 16 << 10, ErrorLog: log.New(io.Discard, "", 0)},
		func(r *http.Request) bool { return chosen && r.URL.Path != "/other" })
	l := must(socket.Listen(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	if f.addr = l.Addr().String(); config != nil {
		l = tls.NewListener(l, config)
	}
	go func() { _ = f.Serve(l) }()
	t.Cleanup(func() { _ = f.Close() })
	return f
}

type client struct {
	net.Conn
	in *bufio.Reader
}

func newClient(t *testing.T, conn net.Conn) *client {
	t.Cleanup(func() { _ = conn.Close() })
	must(0, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &client{conn, bufio.NewReader(conn)}
}

// dial returns a client whose connection has been taken over.
func (f *fixture) dial(t *testing.T) *client {
	c := newClient(t, must(net.Dial("tcp", f.addr)))
	for before := f.quick.Load(); f.quick.Load() == before; {
		if got := c.ask(post("/", "", "")); !strings.HasPrefix(got, "202") {
			t.Fatal(got)
		}
	}
	return c
}

const closed = "closed"

func (c *client) ask(request string) string {
	must(io.WriteString(c, request))
	return c.reply()
}

func (c *client) reply() string {
	r, err := http.ReadResponse(c.in, nil)
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		panic(err)
	} else if err != nil {
		return closed
	}
	body, err := io.ReadAll(r.Body)
	dated := r.Header.Get("Date") != ""
	r.Header.Del("Date")
	return fmt.Sprintln(r.Status, r.Header, r.TransferEncoding, dated, string(body), err)
}

func post(path, headers, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\n%sContent-Length: %d\r\n\r\n%s", path, headers, len(body), body)
}

var (
	lasting = []string{
		post("/", "", "a"), post("/?x=1", "A: b\r\nA: c\r\n", "bc"), post("/", "", ""), post("/", "", "x") + "\r\n", post("/unread", "", "abc"),
		post("/stream", "", "abc"), post("/other", "", "d"), post("http://g/", "", "e"), post("/", "Expect: 100-continue\r\n", ""),
		post("/", "", strings.Repeat("x", maxRequest-60)), post("/", "", strings.Repeat("x", maxRequest-50)), post("/", "", strings.Repeat("x", 3*maxRequest)),
		post("/", "A: "+strings.Repeat("x", maxRequest)+"\r\n", "f"), post("/", "", post("/inner", "", "")),
		"POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n2\r\nab\r\n0\r\n\r\n",
	}
	final = []string{
		post("/", "Connection: close\r\n", "a"), post("/", "Content-Length : 0\r\n", "a"), post("/", "Content-Length: 2\r\n", "a"),
		post("/", "Host: g\r\n", ""), post("/", "A: \x00\r\n", ""), post("/", "Expect: more\r\n", ""), post("/panic", "", ""),
		"POST / HTTP/1.1\r\n\r\n", "POST / HTTP/1.1\r\nHost: a b\r\n\r\n", "POST / HTTP/1.0\r\n\r\n", "POST / HTTP/3.0\r\n\r\n", "nonsense\r\n\r\n",
	}
)

// TestAnswersAsNetHTTP sends random requests, cut into random writes, to a server that takes connections over and to one
// that does not.
func TestAnswersAsNetHTTP(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	trust := certified.Client().Transport.(*http.Transport).TLSClientConfig
	random := rand.New(rand.NewPCG(1, 2))
	for _, config := range []*tls.Config{nil, certified.TLS} {
		servers := []*fixture{start(t, config, time.Minute, true), start(t, config, time.Minute, false)}
		for round := range 3 * len(final) {
			var requests []string
			for range 12 {
				requests = append(requests, lasting[random.IntN(1+random.IntN(len(lasting)))], lasting[random.IntN(len(lasting))])
			}
			requests = append(requests, lasting[0], lasting[0], final[round%len(final)])
			var replies [2][]string
			for i, f := range servers {
				conn := must(net.Dial("tcp", f.addr))
				if config != nil {
					trust.ServerName = "127.0.0.1"
					conn = tls.Client(conn, trust)
				}
				c, most := newClient(t, conn), []int{40, 1000, 100_000}[round/len(final)]
				sizes := rand.New(rand.NewPCG(uint64(round), 0))
				go func() {
					for rest := strings.Join(requests, ""); rest != ""; {
						n := min(len(rest), 1+sizes.IntN(most))
						_, _ = io.WriteString(c, rest[:n])
						rest = rest[n:]
					}
				}()
				for reply := c.reply(); reply != closed; reply = c.reply() {
					replies[i] = append(replies[i], reply)
				}
			}
			if !slices.Equal(replies[0], replies[1]) || len(replies[0]) < len(requests)-1 {
				t.Fatalf("round %d: got\n%.150q\nwant\n%.150q", round, replies[0], replies[1])
			}
		}
		if servers[0].quick.Load() == 0 || servers[1].quick.Load() > 0 {
			t.Errorf("%d and %d requests were taken over", servers[0].quick.Load(), servers[1].quick.Load())
		}
	}
}

func TestASlowRequestGoesBack(t *testing.T) {
	f, request := start(t, nil, time.Minute, true), post("/", "", "abc")
	c := f.dial(t)
	want := c.ask(request)
	for _, cut := range []int{3, 25, len(request) - 4, len(request) - 1} {
		must(io.WriteString(c, request[:cut]))
		time.Sleep(3 * patience)
		if got := c.ask(request[cut:]); got != want {
			t.Errorf("cut at %d: got %q, want %q", cut, got, want)
		}
	}
}

func TestALongRequestIsWatched(t *testing.T) {
	f := start(t, nil, time.Minute, true)
	c := f.dial(t)
	must(io.WriteString(c, post("/wait", "", "")))
	ctx := <-f.started
	time.Sleep(3 * watchAfter)
	if f.release <- struct{}{}; !strings.HasPrefix(c.reply(), "202") || !strings.Contains(c.ask(post("/", "", "next")), "next") || ctx.Err() != nil {
		t.Fatal("the connection did not outlast a long request")
	}
	must(io.WriteString(c, post("/wait", "", "")))
	ctx = <-f.started
	must(0, c.Close())
	<-ctx.Done()
}

func TestAnIdleConnectionEnds(t *testing.T) {
	if got := start(t, nil, 300*time.Millisecond, true).dial(t).reply(); got != closed {
		t.Error(got)
	}
}

func TestStopping(t *testing.T) {
	f := start(t, nil, time.Minute, true)
	idle, short, long := f.dial(t), f.dial(t), f.dial(t)
	must(io.WriteString(short, post("/wait", "", "")))
	<-f.started
	must(io.WriteString(long, post("/forever", "", "")))
	running := <-f.started
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if err := f.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with requests running: %v", err)
	}
	if f.release <- struct{}{}; idle.reply() != closed || !strings.HasPrefix(short.reply(), "202") || short.reply() != closed {
		t.Error("a connection was not ended between requests")
	}
	must(0, f.Close())
	<-running.Done()
	must(0, f.Shutdown(t.Context()))
}
