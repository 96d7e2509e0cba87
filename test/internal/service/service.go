// Package service starts real servers on loopback for tests, which carry the build tag "services".
//
// Programs come from conda-forge or Debian into a cache outside the checkout. If one cannot be had the test
// is skipped, or fails if CI is set.
package service

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Unavailable ends a test whose service cannot be had.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cache returns a folder in the cache, locked until unlock. Other users can reach it, since some servers refuse root.
func cache(t testing.TB, name string) (dir string, unlock func()) {
	root := os.Getenv("BASALT_TEST_CACHE")
	if root == "" {
		root = "/var/tmp/basalt-services-" + strconv.Itoa(os.Getuid())
	}
	must(t, os.MkdirAll(root, 0o755))
	dir = filepath.Join(root, strings.ReplaceAll(name, "=", "-"))
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	must(t, err)
	return dir, unlock
}

// Conda returns the path of a program in a conda-forge package, such as "postgresql=18".
func Conda(t testing.TB, pkg, program string) string {
	t.Helper()
	dir, unlock := cache(t, pkg)
	defer unlock()
	if _, err := os.Stat(dir + ".ready"); err != nil {
		must(t, os.RemoveAll(dir))
		if out, err := exec.Command("micromamba", "create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge", pkg).CombinedOutput(); err != nil {
			Unavailable(t, "%s cannot be installed with micromamba: %v\n%s", pkg, err, out)
		}
		must(t, os.WriteFile(dir+".ready", nil, 0o644))
	}
	return filepath.Join(dir, "bin", program)
}

// Debian unpacks Debian packages, without installing them or what they depend on, and returns the folder that stands
// for /. Their libraries need LD_LIBRARY_PATH.
func Debian(t testing.TB, packages ...string) string {
	t.Helper()
	dir, unlock := cache(t, "debian-"+packages[0]+"-"+strconv.Itoa(len(packages)))
	defer unlock()
	if _, err := os.Stat(dir + ".ready"); err != nil {
		must(t, os.MkdirAll(dir, 0o755))
		fetch := exec.Command("sh", append([]string{"-ec", `apt-get download "$@"; for p in *.deb; do dpkg-deb -x "$p" .; rm "$p"; done`, "sh"}, packages...)...)
		fetch.Dir = dir
		if out, err := fetch.CombinedOutput(); err != nil {
			Unavailable(t, "%v cannot be fetched from Debian: %v\n%s", packages, err, out)
		}
		must(t, os.WriteFile(dir+".ready", nil, 0o644))
	}
	return dir
}

// Port returns a free loopback port that nothing else will take: it is below those that the system gives out, and the
// tests of all processes take theirs in turn.
func Port(t testing.TB) int {
	const first, count = 20_000, 12_000
	counter, unlock := cache(t, "last-port")
	defer unlock()
	text, _ := os.ReadFile(counter) // At first there is none.
	last, _ := strconv.Atoi(string(text))
	for range count {
		last = (last + 1) % count
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+last)); err == nil {
			must(t, l.Close())
			must(t, os.WriteFile(counter, []byte(strconv.Itoa(last)), 0o644))
			return first + last
		}
	}
	t.Fatal("no port is free")
	return 0
}

// unprivileged returns who to run servers as, or nil if that is the present user.
func unprivileged(t testing.TB) *syscall.Credential {
	if os.Getuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

// Dir returns a folder that a [Command] can write, and that lasts as long as the test.
func Dir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "basalt-service-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	if who := unprivileged(t); who != nil {
		must(t, os.Chown(dir, int(who.Uid), int(who.Gid)))
	}
	return dir
}

// Command returns a command that runs in dir, not as root, and with dummy cloud credentials as its only environment.
func Command(t testing.TB, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: unprivileged(t), Setpgid: true}
	cmd.Env = []string{
		"PATH=" + filepath.Dir(program) + ":/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, "LANG=C.UTF-8",
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_EC2_METADATA_DISABLED=true",
	}
	return cmd
}

// The dummy credentials.
const (
	AccessKey = "dummy"
	SecretKey = "dummysecret"
)

// A Server is a running [Command].
type Server struct {
	t     testing.TB
	cmd   *exec.Cmd
	ready func() error
	pid   int
	ended chan struct{}
}

// Start runs a command until the test ends, and returns once ready succeeds.
func Start(t testing.TB, cmd *exec.Cmd, ready func() error) *Server {
	t.Helper()
	s := &Server{t: t, cmd: cmd, ready: ready}
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Listening returns a test of readiness that connects to a loopback port.
func Listening(port int) func() error {
	return func() error {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// Restart kills the server if it runs, and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	log, err := os.CreateTemp(s.cmd.Dir, "output-")
	must(s.t, err)
	cmd := &exec.Cmd{Path: s.cmd.Path, Args: s.cmd.Args, Env: s.cmd.Env, Dir: s.cmd.Dir, SysProcAttr: s.cmd.SysProcAttr, Stdout: log, Stderr: log}
	must(s.t, cmd.Start())
	must(s.t, log.Close())
	ended := make(chan struct{})
	s.pid, s.ended = cmd.Process.Pid, ended
	go func() {
		_ = cmd.Wait() // It is killed.
		close(ended)
	}()
	for patience := time.After(2 * time.Minute); ; {
		if err = s.ready(); err == nil {
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-patience:
		}
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("%s did not become ready: %v\n%s", filepath.Base(cmd.Path), err, output[max(0, len(output)-4000):])
	}
}

// Kill ends the server and its process group, without warning.
func (s *Server) Kill() { s.Stop(syscall.SIGKILL) }

// Stop signals the server's process group, and waits for the server to end.
func (s *Server) Stop(signal syscall.Signal) {
	if s.ended != nil {
		_ = syscall.Kill(-s.pid, signal) // It may have ended by itself.
		<-s.ended
		s.ended = nil
	}
}
