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

// Basalt is a Basalt server with its default settings, but for [Config.SelfTuning].
type Basalt struct {
	*Client
	pg     string // The address of its PostgreSQL wire.
	binary string
	data   string
	env    []string
	server *process
}

func startBasalt(ctx context.Context, config Config, dir string) (Engine, error) {
	key, err := savedKey(dir)
	if err != nil {
		return nil, err
	}
	b, err := launch(ctx, config, dir, key, extras{})
	if err != nil {
		return nil, err
	}
	if config.Wire {
		return b.overWire(ctx)
	}
	return b, nil
}

// extras is what a node of a cluster is started with, beyond a server's defaults.
type extras struct {
	cores     string // See [pinned].
	args, env []string
}

// launch starts a server and waits until it is ready.
func launch(ctx context.Context, config Config, dir, key string, more extras) (*Basalt, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	b := &Basalt{
		Client: &Client{address: loopback + ":" + ports[0], key: key},
		pg:     loopback + ":" + ports[1],
		binary: config.Basalt,
		data:   filepath.Join(dir, "data"),
	}
	// The user's own settings would be tuning, and their saved key must not be replaced.
	b.env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "BASALT_") && !strings.HasPrefix(v, "BASALT_DEBUG_ADDR=") // A profile tunes nothing.
	})
	b.env = append(b.env, "HOME="+dir, "XDG_CONFIG_HOME="+dir, "BASALT_ADMIN_KEY="+b.key, "BASALT_API_KEY="+b.key, "AWS_EC2_METADATA_DISABLED=true")

	cmd := pinned(more.cores, b.binary, append([]string{"serve", "--data", b.data, "--http", b.address, "--pg", b.pg}, more.args...)...)
	if config.Memory != "" {
		cmd.Args = append(cmd.Args, "--memory", config.Memory)
	}
	if config.Files != "" {
		cmd.Args = append(cmd.Args, "--file-root", config.Files)
	}
	if !config.SelfTuning {
		cmd.Args = append(cmd.Args, "--self-tuning=off")
	}
	cmd.Env = slices.Concat(b.env, more.env)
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

// savedKey returns the admin key of the database in dir, which it makes for a new one.
func savedKey(dir string) (string, error) {
	path := filepath.Join(dir, "key")
	if saved, err := os.ReadFile(path); err == nil {
		return string(saved), nil
	}
	key := rand.Text()
	return key, os.WriteFile(path, []byte(key), 0o600)
}

// Connect returns a further client, for another goroutine.
func (b *Basalt) Connect() *Client { return &Client{address: b.address, key: b.key} }

// Version names the binary's commit and compiler.
func (b *Basalt) Version(context.Context) (string, error) {
	info, err := buildinfo.ReadFile(b.binary)
	if err != nil {
		return "", err
	}
	return info.Main.Version + ", " + info.GoVersion, nil
}

// Load counts the wait for sealing and merging as part of the load.
func (b *Basalt) Load(ctx context.Context, s *suite.Suite) (load Load, err error) {
	b.HangUp() // The server may close a connection that is idle for the whole load.
	start := time.Now()
	for _, table := range s.Tables {
		if err := b.LoadFile(ctx, table); err != nil {
			return load, err
		}
	}
	if err := b.Settle(ctx); err != nil {
		return load, err
	}
	load.Time = time.Since(start)

	if load.PeakHeap, load.PeakRSS, err = b.Peaks(ctx); err != nil {
		return load, err
	}
	load.Bytes, err = folderSize(b.data)
	return load, err
}

// LoadFile runs basalt load. It may be called while the server is being queried.
func (b *Basalt) LoadFile(ctx context.Context, table suite.Table) error {
	cmd := exec.CommandContext(ctx, b.binary, "load", "--url", "http://"+b.address, table.Name, table.File)
	cmd.Env = b.env
	return run(cmd)
}

// Settle waits until no seal or merge is running or due.
func (b *Basalt) Settle(ctx context.Context) error {
	for {
		if jobs, err := b.metric(ctx, jobsMetric); err != nil || jobs == 0 {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// Peaks returns the largest heap and resident set that the server has had.
func (b *Basalt) Peaks(ctx context.Context) (heap, rss int64, err error) {
	if heap, err = b.metric(ctx, "basalt_heap_peak_bytes"); err != nil {
		return 0, 0, err
	}
	rss, err = b.memory("VmHWM:")
	return heap, rss, err
}

// Storage is the state of the server's files.
type Storage struct {
	Segments int   // Of one collection.
	Jobs     int64 // Seals and merges that are running or due.
	Bytes    int64 // The whole data folder.
}

// Storage looks at the files while writes may be going on.
func (b *Basalt) Storage(ctx context.Context, table string) (s Storage, err error) {
	if _, _, err := b.Query(ctx, "SELECT COUNT(*) FROM "+table+" WHERE _id = ''", nil); err != nil {
		return s, err
	}
	s.Segments = b.segments
	if s.Jobs, err = b.metric(ctx, jobsMetric); err != nil {
		return s, err
	}
	s.Bytes, err = folderSize(b.data)
	return s, err
}

const jobsMetric = "basalt_background_jobs"

func (b *Basalt) metric(ctx context.Context, name string) (int64, error) {
	page, _, err := b.call(ctx, http.MethodGet, "/v1/orgs/self/metrics", nil)
	if err != nil {
		return 0, err
	}
	return numberAfter(string(page), name)
}

// memory returns, in bytes, the figure that the kernel's status of the server has under a label.
func (b *Basalt) memory(label string) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.server.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	kib, err := numberAfter(string(status), label)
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

// Close stops the server.
func (b *Basalt) Close() error {
	b.HangUp()
	return b.server.stop()
}
