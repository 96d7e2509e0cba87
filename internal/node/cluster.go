package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/basalt-db/basalt/internal/api/rest"
	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/bucket"
	"github.com/basalt-db/basalt/internal/cluster"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
)

// joinPatience bounds the checks of etcd and the buckets at the start.
const joinPatience = time.Minute

// ClusterConfig says how a node joins a cluster. With no Meta it joins none.
type ClusterConfig struct {
	Meta                      string // See [meta.DialEtcd].
	MetaCA, MetaCert, MetaKey string // PEM files.

	Bucket, LogBucket string // URLs of gocloud.dev.
	Cache             int64  // Bytes of disk for what is read from Bucket.

	Roles          []string // None is all.
	Engine         string
	RPC, Advertise string
	Secret         string

	Provision string // How this node would start engines' nodes: local, kubernetes:NAMESPACE/STATEFULSET or not at all.
	Slot      int    // See [cluster.Member].
}

func (c *ClusterConfig) roles() (roles cluster.Role, err error) {
	for _, name := range c.Roles {
		role, known := cluster.RoleNames[name]
		if name == "all" {
			role = cluster.AllRoles
		} else if !known {
			return 0, fmt.Errorf("--role %s is none of tailer, leaf, aggregator and all", name)
		}
		roles |= role
	}
	return cmp.Or(roles, cluster.AllRoles), nil
}

func (c *ClusterConfig) aggregates() bool {
	roles, _ := c.roles()
	return roles.Has(cluster.Aggregator)
}

func (c *ClusterConfig) check() error {
	roles, err := c.roles()
	engine := cmp.Or(c.Engine, cluster.DefaultEngine)
	switch {
	case err != nil:
		return err
	case c.Meta == "" && (roles != cluster.AllRoles || engine != cluster.DefaultEngine || c.Bucket+c.LogBucket+c.Advertise != ""):
		return errors.New("--role, --engine, --bucket, --log-bucket and --advertise are for a node of a cluster, which needs --meta")
	case c.Meta == "":
		return nil
	case c.Bucket == "":
		return errors.New("--meta needs --bucket, where the cluster keeps its data")
	case c.Secret == "":
		return errors.New("--meta needs BASALT_CLUSTER_SECRET, the same on every node, such as the output of `openssl rand -hex 32`")
	case (c.MetaCert == "") != (c.MetaKey == ""):
		return errors.New("--meta-cert and --meta-key go together")
	}
	addr, err := resolve("--rpc", c.RPC)
	if err != nil {
		return err
	}
	if c.Advertise == "" && (addr.IP == nil || addr.IP.IsUnspecified()) {
		return fmt.Errorf("--rpc %s does not tell other nodes where to call: give --advertise too", c.RPC)
	}
	if host, port, _ := net.SplitHostPort(c.Advertise); c.Advertise != "" && (host == "" || port == "") {
		return fmt.Errorf("--advertise %s must be HOST:PORT", c.Advertise)
	}
	return auth.CheckName("engine", engine)
}

// metaTLS returns nil if no certificate is given.
func (c *ClusterConfig) metaTLS() (*tls.Config, error) {
	if c.MetaCA+c.MetaCert == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.MetaCA != "" {
		pem, err := os.ReadFile(c.MetaCA)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--meta-ca: %w", cmp.Or(err, errors.New("the file has no certificate")))
		}
	}
	if c.MetaCert != "" {
		cert, err := tls.LoadX509KeyPair(c.MetaCert, c.MetaKey)
		if err != nil {
			return nil, fmt.Errorf("--meta-cert and --meta-key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

// member is a node's part in a cluster. The zero value is in none.
type member struct {
	node    *cluster.Node
	closers []func() error
}

// join connects to etcd, the buckets and the other nodes, and puts them in opts.
func (m *member) join(ctx context.Context, c *ClusterConfig, opts *db.Options) error {
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	if len(c.Secret) < weakKey {
		opts.Logger.Warn("the cluster's secret is short enough to be guessed")
	}
	secret, err := cluster.NewSecret(c.Secret)
	if err != nil {
		return err
	}
	registry, err := m.connect(ctx, c, opts)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.RPC)
	if err != nil {
		return fmt.Errorf("--rpc: %w", err)
	}
	self := cluster.Member{Addr: cmp.Or(c.Advertise, listener.Addr().String()), Engine: c.Engine, Slot: c.Slot}
	self.Roles, _ = c.roles() // They have been checked.
	m.node, err = cluster.Join(ctx, cluster.Config{Self: self, Registry: registry, Secret: secret, Listener: listener, Logger: opts.Logger})
	opts.Cluster = m.node
	return err
}

// connect opens etcd and the buckets, and puts them in opts.
func (m *member) connect(ctx context.Context, c *ClusterConfig, opts *db.Options) (meta.Registry, error) {
	certificates, err := c.metaTLS()
	if err != nil {
		return nil, err
	}
	registry, err := meta.DialEtcd(ctx, c.Meta, certificates)
	if err != nil {
		return nil, fmt.Errorf("--meta: %w", err)
	}
	m.closers = append(m.closers, registry.Close)
	if opts.Meta, err = meta.OpenShared(ctx, registry); err != nil {
		return nil, fmt.Errorf("--meta: %w", err)
	}
	m.closers = append(m.closers, opts.Meta.Close)
	return registry, openBuckets(ctx, c, registry, opts)
}

func openBuckets(ctx context.Context, c *ClusterConfig, registry meta.Registry, opts *db.Options) error {
	data, err := bucket.OpenRemote(ctx, c.Bucket, filepath.Join(opts.Dir, "cache"), c.Cache)
	if err == nil {
		err = checkMark(ctx, registry, "data", data)
	}
	if err != nil {
		return fmt.Errorf("--bucket: %w", err)
	}
	opts.Bucket, opts.LogBucket = data, data
	if c.LogBucket != "" {
		if opts.LogBucket, err = bucket.OpenStore(ctx, c.LogBucket); err == nil {
			err = bucket.CheckShared(ctx, opts.LogBucket)
		}
	}
	if err == nil {
		err = checkMark(ctx, registry, "log", opts.LogBucket)
	}
	if err != nil {
		return fmt.Errorf("--log-bucket: %w", err)
	}
	return nil
}

// checkMark makes sure that b is the bucket that the cluster uses for a purpose. In any other, every shard would seem
// empty. The first node puts a file in its bucket and names it in etcd.
func checkMark(ctx context.Context, registry meta.Registry, purpose string, b bucket.Shared) error {
	key := "buckets/" + purpose
	for {
		marks, _, err := registry.Load(ctx, key)
		if err != nil {
			return err
		}
		if len(marks) > 0 {
			if _, err = b.Read(ctx, string(marks[0].Value)); fault.KindOf(err) == fault.NotFound {
				err = fmt.Errorf("the cluster keeps its %s in another bucket, the one that has the file %s", purpose, marks[0].Value)
			}
			return err
		}
		name := "cluster/" + purpose + "-" + strings.ToLower(rand.Text())
		if err := b.CreateNew(ctx, name, []byte("A Basalt cluster knows its bucket by this file.\n")); err != nil {
			return err
		}
		if _, err := registry.Commit(ctx, []meta.Guard{{Key: key}}, meta.Entry{Key: key, Value: []byte(name)}); err != nil {
			return err
		}
	}
}

// alone runs fn while no other node runs one of the same name.
func (m *member) alone(ctx context.Context, name string, fn func() error) error {
	if m.node != nil {
		lease, err := m.node.Await(ctx, name)
		if err != nil {
			return err
		}
		defer lease.Release()
	}
	return fn()
}

// guard fails the health check of a node that is not ready, and leaves the API to aggregators.
func (m *member) guard(database *db.DB, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch self, path := m.node.Self(), r.URL.Path; {
		case path == "/healthz" && (!self.Ready || !database.Serving()):
			rest.WriteError(w, fault.New(fault.Unavailable, "this node is starting, stopping or out of touch with etcd"))
		case self.Roles.Has(cluster.Aggregator) || path == "/healthz" || path == rest.Prefix+"/metrics":
			api.ServeHTTP(w, r)
		default:
			rest.WriteError(w, fault.New(fault.NotFound, "this node is a %s, and only aggregators serve the API", self.Roles))
		}
	})
}

// drain has the others stop giving this node work.
func (m *member) drain(ctx context.Context) {
	if m.node != nil {
		_ = m.node.SetReady(ctx, false) // Else they learn it when the node has gone.
	}
}

func (m *member) leave() (err error) {
	if m.node != nil {
		m.node.Close()
	}
	for _, close := range slices.Backward(m.closers) {
		err = errors.Join(err, close())
	}
	m.closers = nil
	return err
}
