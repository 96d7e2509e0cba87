//go:build services

package harness

import (
	"crypto/rand"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	_ "github.com/basalt-db/basalt/internal/bucket/cloud" // For s3:// URLs.
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
	"github.com/basalt-db/basalt/test/internal/service"
)

// RealClusters returns the setting under which a test's clusters run on the services, and call each other over TLS.
func (s *Servers) RealClusters() string { return "BASALT_TEST_CLUSTER=" + s.EtcdAddr + " " + s.S3 }

func init() {
	if etcd, s3, ok := strings.Cut(os.Getenv("BASALT_TEST_CLUSTER"), " "); ok {
		openReal = func(t testing.TB) *DB { return openOn(t, etcd, s3) }
	}
}

func openOn(t testing.TB, etcd, s3 string) *DB {
	d, name := &DB{t: t}, strings.ToLower(rand.Text())
	var nodes []*node.Node
	stop := func() {
		for _, n := range slices.Backward(nodes) {
			d.must(n.Stop())
		}
		nodes = nil
	}
	t.TempDir() // So that the folders outlast the nodes.
	t.Cleanup(stop)
	d.reopen = func() {
		stop()
		for _, roles := range [][]string{{"tailer"}, {"leaf", "aggregator"}, {"leaf", "aggregator"}} {
			n, err := node.Start(t.Context(), node.Config{
				Data: t.TempDir(), HTTP: "127.0.0.1:0", NoAuth: true, Logger: slog.New(slog.DiscardHandler),
				Cluster: node.ClusterConfig{
					Meta: "etcd://" + etcd + "/" + name, Bucket: BucketURL(s3, name), Roles: roles, RPC: "127.0.0.1:0", Secret: name + name,
				},
			})
			d.must(err)
			nodes = append(nodes, n)
			Eventually(t, "a node is ready", func() bool { return service.Healthy(n.URL+"/healthz")() == nil })
		}
		d.db, d.reader = nodes[1].DB, nodes[2].DB
		d.background = []*db.DB{d.db, d.reader}
	}
	d.reopen()
	return d
}
