package cli

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/basalt-db/basalt/internal/node"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"basalt": func() { os.Exit(Main(os.Args[1:])) }})
}

// TestScripts runs the files in testdata, which have these commands beside testscript's own:
//
//	serve [ARG...]   starts basalt serve on the folder data, and sets BASALT_URL and ADDR
//	stop TERM|KILL   signals it and waits; after TERM it must exit with success
//	gzip FILE        writes FILE.gz
//	capture VAR RE   sets VAR to the first group that RE finds in the last output
func TestScripts(t *testing.T) {
	unset := httptest.NewServer(http.NotFoundHandler()) // So that no script can reach a server that is not its own.
	t.Cleanup(unset.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("BASALT_HTTP", "127.0.0.1:0")
			env.Setenv("BASALT_PG", "127.0.0.1:0")
			env.Setenv("BASALT_WAIT", "0s")
			env.Setenv("BASALT_URL", unset.URL)
			env.Values[serverKey{}] = new(exec.Cmd)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"serve": serve, "stop": stop, "gzip": zip, "capture": capture},
	})
}

type serverKey struct{}

func serve(ts *testscript.TestScript, _ bool, args []string) {
	cmd := ts.Value(serverKey{}).(*exec.Cmd)
	*cmd = *exec.Command("basalt", append([]string{"serve", "--data", "data", "--pg", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Stderr = ts.MkAbs("."), os.Stderr
	for _, name := range []string{"HOME", "GOCOVERDIR", "BASALT_HTTP", "BASALT_AUTH", "BASALT_ADMIN_KEY"} {
		if v := ts.Getenv(name); v != "" {
			cmd.Env = append(cmd.Env, name+"="+v)
		}
	}
	out, err := cmd.StdoutPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	process := cmd.Process
	ts.Defer(func() {
		if process.Kill() == nil {
			_, _ = process.Wait()
		}
	})
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if url, ok := strings.CutPrefix(lines.Text(), "Basalt is listening on "); ok {
			ts.Setenv("BASALT_URL", url)
			ts.Setenv("ADDR", strings.TrimPrefix(url, "http://"))
			return
		}
	}
	ts.Fatalf("the server ended: %v", cmd.Wait())
}

func stop(ts *testscript.TestScript, _ bool, args []string) {
	cmd := ts.Value(serverKey{}).(*exec.Cmd)
	ts.Check(cmd.Process.Signal(map[string]os.Signal{"TERM": syscall.SIGTERM, "KILL": os.Kill}[args[0]]))
	if err := cmd.Wait(); args[0] == "TERM" {
		ts.Check(err)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))[1])
}

func zip(ts *testscript.TestScript, _ bool, args []string) {
	f, err := os.Create(ts.MkAbs(args[0] + ".gz"))
	ts.Check(err)
	w := gzip.NewWriter(f)
	_, err = io.WriteString(w, ts.ReadFile(args[0]))
	ts.Check(errors.Join(err, w.Close(), f.Close()))
}

func TestSavedKeyGoesOnlyToItsServer(t *testing.T) {
	keys := keyDirFlag{t.TempDir()}
	n, err := node.Start(t.Context(), node.Config{
		Data: t.TempDir(), HTTP: "127.0.0.1:0", KeyDir: keys.KeyDir, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = n.Stop() }()

	// The other server gets its answers from the real one, as a forwarded port would.
	var asked atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if resp, err := http.Get(n.URL + r.RequestURI); err == nil {
			_, err = io.Copy(w, resp.Body)
			asked.Store(errors.Join(err, resp.Body.Close()) == nil)
		}
	}))
	defer other.Close()
	for url, want := range map[string]bool{n.URL: true, other.URL: false} {
		c, err := (&clientFlags{URL: url, keyDirFlag: keys}).connect(t.Context())
		if err != nil || (c.key != "") != want {
			t.Errorf("%s: %v; should it get the key: %v", url, err, want)
		}
	}
	if !asked.Load() {
		t.Error("no proof was passed on")
	}
}

func TestIncompleteResultIsAnError(t *testing.T) {
	var wide []byte
	for i := range maxColumns {
		wide = fmt.Appendf(wide, `{"k%d":1},`, i)
	}
	for _, reply := range []string{
		`{"results":[{"n":1}],"status":"ERROR","query_errors":[{"message":"late"}]}`,
		`{"results":[{"n":1},`,
		`{"results":[{"n":1}]`,
		`{"results":[` + string(wide) + `{"n":1}]}`,
	} {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) }))
		_, err := (&client{url: s.URL}).query(t.Context(), "SELECT 1", display{}.printer(bufio.NewWriter(io.Discard)))
		if err == nil || !strings.Contains(err.Error(), "incomplete") {
			t.Errorf("%.100s gives %v", reply, err)
		}
		s.Close()
	}
}
