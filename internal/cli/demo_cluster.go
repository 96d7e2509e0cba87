package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/node"
)

const (
	demoCache    = 1 << 30
	demoPatience = time.Minute
)

// demoRoles are those of the processes beside the demo's own, which is the aggregator.
var demoRoles = []string{"tailer", "leaf", "leaf"}

type demoClusterFlags struct {
	Cluster bool   `group:"Cluster" help:"Run a tailer, two leaves and an aggregator, each as a process."`
	Meta    string `group:"Cluster" help:"The etcd for --cluster." default:"etcd://127.0.0.1:2379" placeholder:"etcd://HOST:PORT"`
	Bucket  string `group:"Cluster" help:"The bucket for --cluster. The demo uses a new folder in it, and removes that at the end." placeholder:"URL"`
}

// demoCluster is the other processes of a demo's cluster.
type demoCluster struct {
	config    node.ClusterConfig
	processes []*exec.Cmd
	stop      context.CancelFunc
}

// newDemoCluster gives the cluster a name of its own in etcd and the bucket, so that it meets no other.
func newDemoCluster(f demoClusterFlags) (*demoCluster, error) {
	name := "demo-" + strings.ToLower(rand.Text()[:10])
	bucket, err := url.Parse(f.Bucket)
	if err != nil || bucket.Scheme == "" {
		return nil, errors.New("--cluster needs --bucket, such as 's3://basalt?endpoint=http://127.0.0.1:8333&use_path_style=true&region=us-east-1'")
	}
	bucket.Path = path.Join("/", bucket.Path, name)
	scheme, rest, _ := strings.Cut(f.Meta, "://")
	hosts, _, _ := strings.Cut(rest, "/")
	return &demoCluster{stop: func() {}, config: node.ClusterConfig{
		Meta: scheme + "://" + hosts + "/" + name, Bucket: bucket.String(), Cache: demoCache,
		Roles: []string{"aggregator"}, RPC: "127.0.0.1:0", Secret: rand.Text(), Provision: "local",
	}}, nil
}

// start runs the processes that join the aggregator, and waits until they are ready.
func (c *demoCluster) start(ctx context.Context, dir string, aggregator *node.Node) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	var running context.Context
	running, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	for i, role := range demoRoles {
		cmd := exec.CommandContext(running, program, "serve", "--role", role, "--data", filepath.Join(dir, fmt.Sprint(role, i)),
			"--http", "127.0.0.1:0", "--rpc", c.config.RPC, "--debug-addr=", "--log-level", "warn", "--cache", fmt.Sprint(demoCache))
		cmd.Env = append(os.Environ(), "BASALT_META="+c.config.Meta, "BASALT_BUCKET="+c.config.Bucket, "BASALT_CLUSTER_SECRET="+c.config.Secret)
		cmd.Stderr, cmd.WaitDelay = os.Stderr, 10*time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		if err := cmd.Start(); err != nil {
			return err
		}
		c.processes = append(c.processes, cmd)
		fmt.Printf("Started a %s, as process %d.\n", role, cmd.Process.Pid)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, demoPatience, errors.New("the cluster's nodes did not become ready"))
	defer cancel()
	return aggregator.AwaitReady(ctx, 1+len(demoRoles))
}

// end stops the processes, and removes what the cluster stored. The aggregator must have stopped.
func (c *demoCluster) end() error {
	c.stop()
	for _, cmd := range c.processes {
		_ = cmd.Wait() // It has said on standard error what went wrong, and users may kill one to see what happens.
	}
	ctx, cancel := context.WithTimeout(context.Background(), demoPatience)
	defer cancel()
	return node.Erase(ctx, c.config)
}
