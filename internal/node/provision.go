package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/basalt-db/basalt/internal/provision"
	"github.com/basalt-db/basalt/internal/provision/kubernetes"
)

// provider returns what --provision names, or nil.
func (cfg *Config) provider() (provision.Provider, error) {
	c := &cfg.Cluster
	place, inKubernetes := strings.CutPrefix(c.Provision, "kubernetes:")
	namespace, template, _ := strings.Cut(place, "/")
	switch {
	case c.Meta == "" && (c.Provision != "" || c.Slot != 0):
		return nil, errors.New("--provision and --ordinal are for a node of a cluster, which needs --meta")
	case c.Provision == "":
		return nil, nil
	case c.Provision == "local":
		program, err := os.Executable()
		return &provision.Local{Dir: filepath.Join(cfg.Data, "engines"), Command: func(g provision.Group, ordinal int, dir string) *exec.Cmd {
			return cfg.leafCommand(program, g, ordinal, dir)
		}}, err
	case inKubernetes && namespace != "" && template != "":
		p, err := kubernetes.InCluster(namespace, template)
		if err != nil {
			return nil, fmt.Errorf("--provision: %w", err)
		}
		return p, nil
	}
	return nil, fmt.Errorf("--provision %s must be local or kubernetes:NAMESPACE/STATEFULSET", c.Provision)
}

// leafCommand returns a leaf that reaches what this node does. Each unit of its size is a core and a GiB.
func (cfg *Config) leafCommand(program string, g provision.Group, ordinal int, dir string) *exec.Cmd {
	c := &cfg.Cluster
	host, _, _ := net.SplitHostPort(cmp.Or(c.Advertise, c.RPC)) // They have been checked.
	cmd := exec.Command(program, "serve", "--role=leaf", "--engine="+g.Engine, "--ordinal="+strconv.Itoa(ordinal), "--until-stdin-closes",
		"--data="+filepath.Join(dir, "data"), "--http=127.0.0.1:0", "--rpc="+net.JoinHostPort(host, "0"), fmt.Sprintf("--memory=%dGiB", g.Size),
		"--ambient-credentials="+strconv.FormatBool(cfg.Sources.Ambient), "--self-tuning="+map[bool]string{true: "on", false: "off"}[cfg.SelfTuning],
	)
	if c.Cache > 0 {
		cmd.Args = append(cmd.Args, "--cache="+strconv.FormatInt(c.Cache, 10))
	}
	for _, root := range cfg.Sources.FileRoots {
		cmd.Args = append(cmd.Args, "--file-root="+strings.ReplaceAll(root, ",", `\,`))
	}
	for _, allowed := range cfg.Outbound {
		cmd.Args = append(cmd.Args, "--allow-outbound="+allowed.String())
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "BASALT_") })
	// These may hold secrets, and other users can read a command line.
	for name, text := range map[string]string{
		"META": c.Meta, "META_CA": c.MetaCA, "META_CERT": c.MetaCert, "META_KEY": c.MetaKey, "BUCKET": c.Bucket, "LOG_BUCKET": c.LogBucket,
		"CLUSTER_SECRET": c.Secret, "SECRET_KEY": cfg.Sources.SecretKey,
	} {
		if text != "" {
			cmd.Env = append(cmd.Env, "BASALT_"+name+"="+text)
		}
	}
	cmd.Env = append(cmd.Env, "GOMAXPROCS="+strconv.Itoa(min(g.Size, runtime.GOMAXPROCS(0))))
	return cmd
}
