package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The store is local and takes any keys. The SDK must not look for others.
var storeKeys = []string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummysecret", "AWS_EC2_METADATA_DISABLED=true"}

// Cluster is etcd, SeaweedFS and any number of Basalt nodes, as processes on this machine.
type Cluster struct {
	// Store is the host and port of the S3 server, as nodes are told it. It may be changed to a proxy's.
	Store string

	config   Config
	dir, key string
	meta     string
	services []*process
	nodes    []*Basalt
}

// Node describes one process of a cluster.
type Node struct {
	Name   string // Of its folder, which it finds as it left it.
	Roles  string // Separated by commas.
	Engine string // Empty for main.
	Cores  string // Those that it may use, as taskset lists them; empty for all.
}

// StartCluster starts etcd and SeaweedFS, on some cores or for "" on all, with what an earlier run left in dir. It first
// installs them if they are not in the cache.
func StartCluster(ctx context.Context, config Config, dir, cores string) (_ *Cluster, err error) {
	c := &Cluster{config: config, dir: dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	home := filepath.Join(config.Cache, "etcd-seaweedfs")
	if err := install(ctx, home, "micromamba", "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", "etcd", "seaweedfs"); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if c.key, err = savedKey(dir); err != nil {
		return nil, err
	}
	names := []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc"}
	ports, err := savedPorts(dir, len(names)+2)
	if err != nil {
		return nil, err
	}
	c.Store, c.meta = loopback+":"+ports[slices.Index(names, "s3.port")], loopback+":"+ports[len(names)]

	peers := "http://" + loopback + ":" + ports[len(names)+1]
	err = c.serve(ctx, "etcd", c.meta, pinned(cores, filepath.Join(home, "bin", "etcd"), "--data-dir", "data", "--listen-peer-urls", peers,
		"--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers,
		"--listen-client-urls", "http://"+c.meta, "--advertise-client-urls", "http://"+c.meta))
	if err != nil {
		return nil, err
	}
	weed := filepath.Join(home, "bin", "weed")
	cmd := pinned(cores, weed, "server", "-dir=.", "-ip="+loopback, "-ip.bind="+loopback, "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.preStopSeconds=0", "-s3", "-s3.port.iceberg=0")
	for i, name := range names {
		cmd.Args = append(cmd.Args, "-"+name+"="+ports[i])
	}
	if err := c.serve(ctx, "store", c.Store, cmd); err != nil {
		return nil, err
	}
	shell := exec.CommandContext(ctx, weed, "shell", fmt.Sprintf("-master=%s:%s.%s", loopback, ports[0], ports[1]))
	shell.Stdin, shell.Env = strings.NewReader("s3.bucket.create -name basalt\n"), append(os.Environ(), "HOME="+dir)
	return c, run(shell)
}

// savedPorts returns the same ports for a folder each time, since both services store their addresses.
func savedPorts(dir string, n int) ([]string, error) {
	path := filepath.Join(dir, "ports")
	if saved, err := os.ReadFile(path); err == nil {
		return strings.Fields(string(saved)), nil
	}
	ports, err := freePorts(n)
	if err != nil {
		return nil, err
	}
	return ports, os.WriteFile(path, []byte(strings.Join(ports, " ")), 0o644)
}

// pinned returns a command that runs on some cores, or for "" on any.
func pinned(cores, program string, args ...string) *exec.Cmd {
	if cores == "" {
		return exec.Command(program, args...)
	}
	return exec.Command("taskset", append([]string{"--cpu-list", cores, program}, args...)...)
}

// PinSelf confines the benchmark's own process to some cores.
func PinSelf(cores string) error {
	return run(exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", cores, strconv.Itoa(os.Getpid())))
}

// serve starts a service in a folder of its own, and waits until it listens.
func (c *Cluster) serve(ctx context.Context, name, address string, cmd *exec.Cmd) error {
	cmd.Dir = filepath.Join(c.dir, name)
	cmd.Env = slices.Concat(os.Environ(), storeKeys, []string{"HOME=" + cmd.Dir})
	if err := os.MkdirAll(cmd.Dir, 0o755); err != nil {
		return err
	}
	p, err := spawn(cmd, cmd.Dir, syscall.SIGTERM)
	if err != nil {
		return err
	}
	c.services = append(c.services, p)
	return p.await(ctx, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Add starts a node and waits until it is ready.
func (c *Cluster) Add(ctx context.Context, n Node) (*Basalt, error) {
	dir := filepath.Join(c.dir, n.Name)
	ports, err := freePorts(1)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	b, err := launch(ctx, c.config, dir, c.key, extras{
		cores: n.Cores, env: append([]string{"BASALT_CLUSTER_SECRET=" + c.key + c.key}, storeKeys...),
		args: []string{
			"--role", n.Roles, "--engine", cmp.Or(n.Engine, "main"), "--rpc", loopback + ":" + ports[0], "--meta", "etcd://" + c.meta,
			"--bucket", c.bucket(),
		},
	})
	if err == nil {
		c.nodes = append(c.nodes, b)
	}
	return b, err
}

func (c *Cluster) bucket() string {
	return "s3://basalt?region=us-east-1&use_path_style=true&request_checksum_calculation=when_required&endpoint=http://" + c.Store
}

// AddAlone starts a server that is in no cluster, and has the store as its cold bucket.
func (c *Cluster) AddAlone(ctx context.Context, name string) (*Basalt, error) {
	dir := filepath.Join(c.dir, name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	b, err := launch(ctx, c.config, dir, c.key, extras{env: storeKeys, args: []string{"--cold-bucket", c.bucket()}})
	if err == nil {
		c.nodes = append(c.nodes, b)
	}
	return b, err
}

// Remove stops a node. With wipe it also deletes its cache.
func (c *Cluster) Remove(b *Basalt, wipe bool) error {
	c.nodes = slices.DeleteFunc(c.nodes, func(other *Basalt) bool { return other == b })
	if err := b.Close(); err != nil || !wipe {
		return err
	}
	return os.RemoveAll(b.data)
}

// Close stops the nodes and the services, and leaves their files.
func (c *Cluster) Close() (err error) {
	for _, b := range slices.Backward(c.nodes) {
		err = errors.Join(err, b.Close())
	}
	for _, p := range c.services {
		_ = p.stop() // Each ends by the signal that it was sent, which is no failure.
	}
	c.nodes, c.services = nil, nil
	return err
}

// PID returns the ID of the server's process.
func (b *Basalt) PID() int { return b.server.cmd.Process.Pid }

// Repeat runs some queries over and over from a process on the given cores, until ctx ends, and returns how many finished.
func (b *Basalt) Repeat(ctx context.Context, cores string, queries []string) (finished int, err error) {
	const mark, rounds = "one more query", 20
	out, err := os.CreateTemp("", "")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, out.Close(), os.Remove(out.Name())) }()
	after := ";\nSELECT '" + mark + "' AS mark;\n"
	cmd := pinned(cores, b.binary, "sql", "--url", "http://"+b.address, "--format", "json")
	cmd.Env, cmd.Stdout, cmd.Stderr = b.env, out, os.Stderr // A file, so that nothing wakes this process.
	cmd.Stdin = strings.NewReader(strings.Repeat(strings.Join(queries, after)+after, rounds))
	if err := runUntil(ctx, cmd); err != nil {
		return 0, err
	}
	printed, err := os.ReadFile(out.Name())
	return strings.Count(string(printed), mark), err
}

// Occupy runs a program on some cores until ctx ends.
func Occupy(ctx context.Context, cores string, program []string) error {
	return runUntil(ctx, pinned(cores, program[0], program[1:]...))
}

func runUntil(ctx context.Context, cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })() // It may have ended already.
	if err := cmd.Wait(); ctx.Err() == nil {
		return errors.Join(fmt.Errorf("%s stopped early", cmd), err)
	}
	return nil
}
