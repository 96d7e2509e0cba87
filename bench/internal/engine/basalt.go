package engine

import (
	"context"
	"crypto/rand"
	"debug/buildinfo"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/basalt-db/basalt/bench/internal/suite"
)

// BuildBasalt compiles the repository at source as a user would, and returns the binary's path in dir.
func BuildBasalt(ctx context.Context, source, dir string) (string, error) {
	binary := filepath.Join(dir, "basalt")
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=auto", "-o", binary, "./cmd/basalt")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return binary, run(cmd)
}

// basalt is a Basalt server with its default settings.
type basalt struct {
	*restClient
	binary string
	data   string
	env    []string
	server *process
}

func startBasalt(ctx context.Context, binary, dir string) (Engine, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	b := &basalt{
		restClient: &restClient{address: loopback + ":" + ports[0], key: rand.Text()},
		binary:     binary,
		data:       filepath.Join(dir, "data"),
	}
	// The user's own settings would be tuning, and their saved key must not be replaced.
	b.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "BASALT_") })
	b.env = append(b.env, "HOME="+dir, "XDG_CONFIG_HOME="+dir, "BASALT_ADMIN_KEY="+b.key, "BASALT_API_KEY="+b.key)

	cmd := exec.Command(binary, "serve", "--data", b.data, "--http", b.address, "--pg", loopback+":"+ports[1])
	cmd.Env = b.env
	if b.server, err = spawn(cmd, dir, syscall.SIGTERM); err != nil {
		return nil, err
	}
	err = b.server.await(ctx, func() error {
		_, _, err := b.call(ctx, http.MethodGet, "/healthz", nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (b *basalt) Version(context.Context) (string, error) {
	info, err := buildinfo.ReadFile(b.binary)
	if err != nil {
		return "", err
	}
	return info.Main.Version + ", " + info.GoVersion, nil
}

// Load counts the wait for sealing and merging as part of the load.
func (b *basalt) Load(ctx context.Context, s *suite.Suite) (load Load, err error) {
	b.hangUp() // The server may close a connection that is idle for the whole load.
	cmd := exec.CommandContext(ctx, b.binary, "load", "--url", "http://"+b.address, s.Table, s.File)
	cmd.Env = b.env
	start := time.Now()
	if err := run(cmd); err != nil {
		return load, err
	}
	for {
		jobs, err := b.metric(ctx, "basalt_background_jobs")
		if err != nil {
			return load, err
		}
		if jobs == 0 {
			break
		}
		time.Sleep(pollInterval)
	}
	load.Time = time.Since(start)

	if load.PeakHeap, err = b.metric(ctx, "basalt_heap_peak_bytes"); err != nil {
		return load, err
	}
	if load.PeakRSS, err = peakRSS(b.server.cmd.Process.Pid); err != nil {
		return load, err
	}
	load.Bytes, err = folderSize(b.data)
	return load, err
}

func (b *basalt) metric(ctx context.Context, name string) (int64, error) {
	page, _, err := b.call(ctx, http.MethodGet, "/v1/orgs/self/metrics", nil)
	if err != nil {
		return 0, err
	}
	return numberAfter(string(page), name)
}

func peakRSS(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	kib, err := numberAfter(string(status), "VmHWM:")
	return kib << 10, err
}

// numberAfter returns the second word of the line whose first word is name.
func numberAfter(page, name string) (int64, error) {
	for line := range strings.Lines(page) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] == name {
			f, err := strconv.ParseFloat(words[1], 64)
			return int64(f), err
		}
	}
	return 0, errors.New("no value for " + name)
}

func (b *basalt) Close() error {
	b.hangUp()
	return b.server.stop()
}
