// Package manual tests Basalt as a new user meets it: the examples and links of its pages, and its packages.
package manual

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/basalt-db/basalt/internal/cli"
	"github.com/basalt-db/basalt/test/internal/service"
)

const root = "../.."

// TestMain puts a basalt on the PATH.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"basalt": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is a user's home with the sample files, where Basalt's usual ports stand for free ones.
type place struct {
	dir   string
	env   []string
	ports *strings.Replacer
}

func newPlace(t *testing.T) *place {
	var ports [2]string
	for i := range ports {
		ports[i] = fmt.Sprint(service.Port(t))
	}
	p := &place{dir: t.TempDir(), ports: strings.NewReplacer("8480", ports[0], "5480", ports[1])}
	check(t, os.CopyFS(p.dir, os.DirFS("testdata/files")))
	p.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "LANG=C.UTF-8",
		"BASALT_HTTP=127.0.0.1:" + ports[0], "BASALT_URL=http://127.0.0.1:" + ports[0], "BASALT_PG=127.0.0.1:" + ports[1], "BASALT_WAIT=1m",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_ENDPOINT_URL=http://127.0.0.1:" + ports[0],
	}
	return p
}

// run returns the output of a bash script, all of whose commands must succeed. It ends what the script left running.
func (p *place) run(t *testing.T, script string) string {
	t.Helper()
	const strict = `trap 'echo "failed: $BASH_COMMAND" >&2' ERR; trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT; `
	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-eEo", "pipefail", "-c", strict+p.ports.Replace(script))
	var out bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v; the output ends:\n%s", err, out.Bytes()[max(0, out.Len()-1500):])
	}
	return out.String()
}

func TestBashCompletion(t *testing.T) {
	got := newPlace(t).run(t, `
		eval "$(basalt completion bash)"
		try() { COMP_WORDS=(basalt "$@") COMP_CWORD=$#; _basalt basalt; echo "${COMPREPLY[*]};"; }
		try re; try serve --tls; try sql --format ''; try sql --format = c; try sql --format =; try completion z; try load t ''; try serve --data ''`)
	want := "restore;\n--tls-cert --tls-key;\ntable expanded json csv;\ncsv;\ntable expanded json csv;\nzsh;\n;\n;\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
