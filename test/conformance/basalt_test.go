//go:build services

package conformance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const adminKey = "conformance-admin-key-0123456789abcdef"

var (
	binary   string
	patience = flag.Duration("patience", 90*time.Second, "how long a collection may take to catch up")
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "basalt-conformance-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "basalt")
	if out, err := exec.Command("go", "build", "-pgo=off", "-o", binary, "../../cmd/basalt").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An object is a JSON object.
type object = map[string]any

// A basalt is the real binary, serving one folder.
type basalt struct {
	t         *testing.T
	data, url string
	env       []string
	cmd       *exec.Cmd
}

func startBasalt(t *testing.T, env ...string) *basalt {
	b := &basalt{t: t, data: t.TempDir(), env: env}
	t.Cleanup(b.kill)
	b.start()
	return b
}

// in returns the same server for a subtest, which must leave it running.
func (b *basalt) in(t *testing.T) *basalt { return &basalt{t: t, url: b.url} }

func (b *basalt) start() {
	b.cmd = exec.Command(binary, "serve", "--data", filepath.Join(b.data, "data"), "--key-dir", filepath.Join(b.data, "keys"),
		"--http", "127.0.0.1:0", "--pg", "127.0.0.1:0", "--log-level", "warn")
	b.cmd.Env = append([]string{"BASALT_ADMIN_KEY=" + adminKey, "HOME=" + b.data, "AWS_EC2_METADATA_DISABLED=true"}, b.env...)
	b.cmd.Stderr = b.t.Output()
	out, err := b.cmd.StdoutPipe()
	must(b.t, err)
	must(b.t, b.cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Basalt is listening on "); ok {
			b.url = url
			return
		}
	}
	b.t.Fatal("the server did not start")
}

// kill ends the server without warning.
func (b *basalt) kill() {
	if b.cmd != nil && b.cmd.Process != nil {
		_ = b.cmd.Process.Kill() // It may have ended by itself.
		_ = b.cmd.Wait()         // It reports the kill.
		b.cmd = nil
	}
}

// call makes a request of the REST API, and decodes the reply into reply unless that is nil.
func (b *basalt) call(method, path string, body, reply any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, b.url+"/v1/orgs/self"+path, bytes.NewReader(text))
	must(b.t, err)
	request.Header = http.Header{"Authorization": {"ApiKey " + adminKey}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	must(b.t, err)
	defer func() { _ = response.Body.Close() }()
	if text, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	} else if reply == nil {
		return nil
	}
	return json.Unmarshal(text, reply)
}

// query decodes the results of a statement into rows.
func (b *basalt) query(sql string, rows any) {
	b.t.Helper()
	must(b.t, b.call("POST", "/queries", object{"sql": object{"query": sql}}, &struct{ Results any }{rows}))
}

// follow makes an integration and a collection, both with a name, and adds a source to the collection.
func (b *basalt) follow(name, kind string, integration, settings object) error {
	if err := b.call("POST", "/integrations", object{"name": name, kind: integration}, nil); err != nil {
		return err
	}
	must(b.t, b.call("POST", "/ws/commons/collections", object{"name": name}, nil))
	return b.call("POST", sources(name), object{"integration_name": name, kind: settings}, nil)
}

func sources(collection string) string { return "/ws/commons/collections/" + collection + "/sources" }

// described is a source as the REST API has it.
type described struct {
	ID       string
	Status   struct{ State, Message string }
	Postgres object
}

// source describes the only source of a collection.
func (b *basalt) source(collection string) described {
	b.t.Helper()
	var reply struct{ Data []described }
	must(b.t, b.call("GET", sources(collection), nil, &reply))
	if len(reply.Data) != 1 {
		b.t.Fatalf("%s has the sources %v", collection, reply.Data)
	}
	return reply.Data[0]
}

// eventually waits for check to succeed.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(*patience); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// compare checks that a query gives the results that want spells in JSON. Numbers are compared as they are spelled.
func (b *basalt) compare(sql, want string) error {
	b.t.Helper()
	canonical := func(text []byte) string {
		var v any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		must(b.t, decoder.Decode(&v))
		text, _ = json.Marshal(v)
		return string(text)
	}
	var got json.RawMessage
	if b.query(sql, &got); canonical(got) != canonical([]byte(want)) {
		return fmt.Errorf("%s\n got %.3000s\nwant %.3000s", sql, canonical(got), canonical([]byte(want)))
	}
	return nil
}

func (b *basalt) expect(sql, want, about string) {
	b.t.Helper()
	if err := b.compare(sql, want); err != nil {
		b.t.Errorf("%s: %v", about, err)
	}
}

func (b *basalt) await(sql, want string) {
	b.t.Helper()
	eventually(b.t, func() error { return b.compare(sql, want) })
}

// awaitError waits for a collection's source to fail with a message that has some words.
func (b *basalt) awaitError(collection, words string) {
	b.t.Helper()
	eventually(b.t, func() error {
		if s := b.source(collection).Status; s.State != "ERROR" || !strings.Contains(s.Message, words) {
			return fmt.Errorf("the status is %v, not an error with %q", s, words)
		}
		return nil
	})
}

func (b *basalt) resync(collection string) {
	b.t.Helper()
	must(b.t, b.call("POST", sources(collection)+"/"+b.source(collection).ID+"/resync", object{}, nil))
}

// refused checks that a source cannot be made, for a reason that has some words.
func (b *basalt) refused(kind string, integration, settings object, words string) {
	b.t.Helper()
	err := b.follow(fmt.Sprint("refused", time.Now().UnixNano()), kind, integration, settings)
	if err == nil || !strings.Contains(err.Error(), "400 Bad Request") || !strings.Contains(err.Error(), words) {
		b.t.Errorf("%v, %v: got %v, want a refusal with %q", integration, settings, err, words)
	}
}
