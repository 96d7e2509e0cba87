//go:build services

package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/basalt-db/basalt/test/internal/service"
)

// AdminKey is that of every [Servers].
const AdminKey = "a-key-for-tests-only"

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Servers is a cluster of real processes, on real etcd and SeaweedFS, that lasts as long as the test.
type Servers struct {
	Etcd     *service.Server
	EtcdAddr string // HOST:PORT
	S3       string // The endpoint's URL.
	Binary   string

	t testing.TB
}

// Server is one process of [Servers]. It can be killed, signalled and restarted, and keeps its ports.
type Server struct {
	*service.Server
	URL, PG, RPC string
	Dir          string // Has its output, and its cache in data.
}

// StartServices starts etcd and the object store. The program is built, unless BASALT_TEST_BINARY names it.
func StartServices(t testing.TB) *Servers {
	s := &Servers{t: t, S3: service.S3(t, "basalt"), Binary: os.Getenv("BASALT_TEST_BINARY")}
	s.EtcdAddr, s.Etcd = service.Etcd(t)
	if s.Binary == "" {
		s.Binary = filepath.Join(service.Dir(t), "basalt")
		if out, err := exec.Command("go", "build", "-pgo=off", "-o", s.Binary, "github.com/basalt-db/basalt/cmd/basalt").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return s
}

// BucketURL returns the URL of a folder of the bucket, at an endpoint: S3, or a proxy in front of it.
func BucketURL(endpoint, folder string) string {
	return "s3://basalt/" + folder + "?endpoint=" + endpoint + "&use_path_style=true&region=us-east-1"
}

// Command returns the program with the cluster's secret and key, in a folder of its own.
func (s *Servers) Command(args ...string) *exec.Cmd {
	cmd := service.Command(s.t, service.Dir(s.t), s.Binary, args...)
	cmd.Env = append(cmd.Env, "BASALT_CLUSTER_SECRET=a-secret-for-tests-only", "BASALT_ADMIN_KEY="+AdminKey)
	return cmd
}

// Start runs a node, and returns once it is ready. Its flags override the usual ones, such as to put a proxy in the
// way with --meta, --bucket or --advertise.
func (s *Servers) Start(roles string, flags ...string) *Server {
	address := func() string { return fmt.Sprint("127.0.0.1:", service.Port(s.t)) }
	web, n := address(), &Server{PG: address(), RPC: address()}
	cmd := s.Command(append([]string{"serve", "--role", roles}, flags...)...)
	cmd.Env = append(cmd.Env, "BASALT_DATA=data", "BASALT_HTTP="+web, "BASALT_PG="+n.PG, "BASALT_RPC="+n.RPC,
		"BASALT_META=etcd://"+s.EtcdAddr, "BASALT_BUCKET="+BucketURL(s.S3, "data"))
	n.URL, n.Dir = "http://"+web, cmd.Dir
	s.t.Cleanup(func() {
		if outputs, _ := filepath.Glob(n.Dir + "/output-*"); s.t.Failed() {
			for _, path := range outputs {
				text, _ := os.ReadFile(path)
				s.t.Logf("the %s at %s said:\n%s", roles, n.RPC, text[max(0, len(text)-4000):])
			}
		}
	})
	n.Server = service.Start(s.t, cmd, service.Healthy(n.URL+"/healthz"))
	return n
}

// LoseDisk kills the node and empties its cache. Restart runs it again.
func (n *Server) LoseDisk() error {
	n.Kill()
	return os.RemoveAll(filepath.Join(n.Dir, "data"))
}

// Call sends JSON to a path under /v1/orgs/self as the admin, and decodes the reply, unless that is nil or a *[]byte.
func (n *Server) Call(ctx context.Context, method, path string, body, reply any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // The server refuses what did not encode.
	}
	request, err := http.NewRequestWithContext(ctx, method, n.URL+"/v1/orgs/self"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"ApiKey " + AdminKey}, "Content-Type": {"application/json"}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if text, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	if err != nil || reply == nil {
		return err
	}
	if raw, ok := reply.(*[]byte); ok {
		*raw = text
		return nil
	}
	return json.Unmarshal(text, reply)
}

// SQL runs a statement, and returns its rows as a JSON array.
func (n *Server) SQL(ctx context.Context, sql string) (string, error) {
	var reply struct {
		Results json.RawMessage
		Errors  []any `json:"query_errors"`
	}
	err := n.Call(ctx, "POST", "/queries", map[string]any{"sql": map[string]string{"query": sql}}, &reply)
	if err == nil && len(reply.Errors) > 0 {
		err = fmt.Errorf("%v", reply.Errors)
	}
	return string(reply.Results), err
}
