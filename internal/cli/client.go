package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/node"
)

// maxSmallReply limits the replies that are read whole.
const maxSmallReply = 16 << 20

// clientFlags are shared by the commands that call a server.
type clientFlags struct {
	URL    string        `help:"The server." default:"http://${http}"`
	APIKey string        `help:"API key. By default, the admin key that this server saved for this user. Other users can read a command line, so prefer the variable." placeholder:"KEY"`
	CAFile string        `help:"Trust the PEM certificates in this file, in place of the system's." placeholder:"FILE"`
	Wait   time.Duration `help:"How long to wait for a server that is not listening yet." default:"2s" placeholder:"TIME"`
	keyDirFlag
}

// client calls the REST API.
type client struct {
	http http.Client
	url  string
	key  string

	parameters []parameter // Of every statement.
	engine     string      // That the last USE ENGINE chose.
}

func (f *clientFlags) connect(ctx context.Context) (*client, error) {
	if u, err := url.Parse(f.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("--url must look like http://%s, not %q", defaultHTTP, f.URL)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	dial, until := transport.DialContext, time.Now().Add(f.Wait)
	transport.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if conn, err := dial(ctx, network, addr); !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(until) {
				return conn, err
			}
		}
	}
	if f.CAFile != "" {
		pem, err := os.ReadFile(f.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", f.CAFile)
		}
	}
	c := &client{url: strings.TrimRight(f.URL, "/"), key: f.APIKey}
	c.http.Transport = transport
	// A redirect would carry the key to another port or path.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if c.key == "" {
		if id, ok := c.identify(ctx); ok {
			c.key = node.SavedKey(f.KeyDir, id)
		}
	}
	return c, nil
}

// identify asks the server to prove which database it is. An address alone would not do: another program can take
// the port of a server that has stopped. If the server cannot be reached, the next call says so.
func (c *client) identify(ctx context.Context) (id string, ok bool) {
	var addr string
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { addr = info.Conn.RemoteAddr().String() },
	})
	challenge := rand.Text()
	var proof auth.Proof
	if c.call(ctx, http.MethodGet, rest.IdentityPath+"?challenge="+challenge, nil, &proof) != nil {
		return "", false
	}
	return proof.Verify(challenge, addr)
}

// call sends a request with a JSON body, unless that is nil, and decodes the reply.
func (c *client) call(ctx context.Context, method, path string, request, reply any) error {
	body, err := c.open(ctx, method, path, request)
	if err != nil {
		return err
	}
	return decodeReply(body, reply)
}

// open is call for a reply that the caller reads, and closes.
func (c *client) open(ctx context.Context, method, path string, request any) (io.ReadCloser, error) {
	var data []byte
	if request != nil {
		var err error
		if data, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	return c.send(ctx, method, path, bytes.NewReader(data))
}

// send returns the body of a successful reply. A failure that the server explains is a [*rest.Error].
func (c *client) send(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.key != "" {
		req.Header.Set("Authorization", "ApiKey "+c.key)
	}
	resp, err := c.http.Do(req)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("nothing is listening at %s: start basalt serve, or give --url", c.url)
	}
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	failure := &rest.Error{}
	if decodeReply(resp.Body, failure) != nil || failure.Message == "" {
		return nil, fmt.Errorf("%s answered %s", c.url, resp.Status)
	}
	if resp.StatusCode == http.StatusUnauthorized && c.key == "" {
		failure.Message = "no API key is saved for the server at " + c.url + ": set BASALT_API_KEY"
	}
	failure.StatusCode = resp.StatusCode
	return nil, failure
}

func decodeReply(body io.ReadCloser, reply any) error {
	data, err := io.ReadAll(io.LimitReader(body, maxSmallReply))
	if err = errors.Join(err, body.Close()); err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

// hasStatus reports whether err is the server's answer with this HTTP status.
func hasStatus(err error, code int) bool {
	failure, ok := errors.AsType[*rest.Error](err)
	return ok && failure.StatusCode == code
}
