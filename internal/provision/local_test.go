//go:build unix

package provision

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// shellNodes are processes that keep a file, holding their size, for as long as their input is open.
func shellNodes(t *testing.T) (l *Local, running func() string) {
	l = &Local{Dir: filepath.Join(t.TempDir(), "engines"), Command: func(g Group, _ int, dir string) *exec.Cmd {
		script := `echo "$1" >up; read -r line; rm up`
		if g.Engine == "broken" {
			script = "echo starting; echo no bucket >&2; exit 3"
		}
		cmd := exec.Command("sh", "-c", script, "sh", strconv.Itoa(g.Size))
		cmd.Dir = dir
		return cmd
	}}
	t.Cleanup(l.Release)
	return l, func() (all string) {
		paths, _ := filepath.Glob(l.Dir + "/*/*/up")
		for _, path := range paths {
			size, _ := os.ReadFile(path)
			all += filepath.Dir(path[len(l.Dir)+1:]) + "=" + strings.TrimSpace(string(size)) + " "
		}
		return strings.TrimSpace(all)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("still waiting for", what)
		}
	}
}

func TestLocal(t *testing.T) {
	l, running := shellNodes(t)
	for _, step := range []struct {
		group Group
		want  string
	}{
		{Group{"a", 2, 1}, "a/0=1 a/1=1"},
		{Group{"b", 1, 1}, "a/0=1 a/1=1 b/0=1"},
		{Group{"a", 1, 1}, "a/0=1 b/0=1"},
		{Group{"a", 1, 4}, "a/0=4 b/0=1"},
	} {
		eventually(t, step.want, func() bool { return l.Scale(t.Context(), step.group) == nil && running() == step.want })
	}
	eventually(t, "the folder of b to go", func() bool {
		err := l.Keep(t.Context(), []string{"a"})
		folders, _ := os.ReadDir(l.Dir)
		return err == nil && len(folders) == 1 && running() == "a/0=4"
	})
	eventually(t, "the reason", func() bool {
		err := l.Scale(t.Context(), Group{"broken", 1, 1})
		return err != nil && err.Error() == "node 0 ended with exit status 3: no bucket"
	})
	if l.Release(); running() != "" {
		t.Errorf("%s outlived the controller", running())
	}
	if err := l.Scale(t.Context(), Group{"a", MostLocal + 1, 1}); err == nil || len(l.children) > 0 {
		t.Errorf("too many nodes gave %v, and %d started", err, len(l.children))
	}
}
