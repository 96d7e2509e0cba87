//go:build services

package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/basalt-db/basalt/internal/bucket"
	_ "github.com/basalt-db/basalt/internal/bucket/cloud"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/meta"
	"github.com/basalt-db/basalt/test/internal/harness"
	"github.com/basalt-db/basalt/test/internal/service"
)

func TestServers(t *testing.T) {
	s := harness.StartServices(t)
	tailer, leaf, a, b := s.Start("tailer"), s.Start("leaf"), s.Start("aggregator"), s.Start("aggregator")
	expect := func(t *testing.T, n *harness.Server, sql, want string) {
		t.Helper()
		if got, err := n.SQL(t.Context(), sql); err != nil || want != "" && got != want {
			t.Fatalf("%s gives %s, %v", sql, got, err)
		}
	}
	const count = "SELECT COUNT(*) AS n FROM t"

	t.Run("only aggregators serve the API", func(t *testing.T) {
		expect(t, a, "CREATE TABLE t (id serial PRIMARY KEY, n int) WITH (shards = 2)", "")
		expect(t, b, "INSERT INTO t (n) VALUES (1), (2), (3)", "")
		expect(t, a, count, `[{"n":3}]`)
		if _, err := leaf.SQL(t.Context(), count); err == nil || !strings.Contains(err.Error(), "only aggregators") {
			t.Errorf("a leaf answers %v", err)
		}
		if err := leaf.Call(t.Context(), "GET", "/metrics", nil, nil); err != nil {
			t.Errorf("a leaf's metrics: %v", err)
		}
	})

	t.Run("every node loses its disk", func(t *testing.T) {
		var stored struct {
			ID string `json:"query_id"`
		}
		query := map[string]any{"sql": map[string]any{"query": "SELECT n FROM t ORDER BY n"}, "max_initial_results": 1}
		if err := a.Call(t.Context(), "POST", "/queries", query, &stored); err != nil {
			t.Fatal(err)
		}
		all := []*harness.Server{tailer, leaf, a, b}
		for _, n := range all {
			if err := n.LoseDisk(); err != nil {
				t.Fatal(err)
			}
		}
		for _, n := range all {
			n.Restart()
		}
		expect(t, b, "INSERT INTO t (n) VALUES (4)", "")
		expect(t, a, count, `[{"n":4}]`)
		var page struct{ Results []struct{ N int } }
		if err := b.Call(t.Context(), "GET", "/queries/"+stored.ID+"/pages?cursor=1", nil, &page); fmt.Sprint(page) != "{[{2} {3}]}" {
			t.Errorf("the stored result has %v, %v", page, err)
		}
	})

	t.Run("etcd goes away and comes back", func(t *testing.T) {
		s.Etcd.Kill()
		if _, err := a.SQL(t.Context(), "CREATE VIEW v AS "+count); err == nil || !strings.Contains(err.Error(), fmt.Sprint(http.StatusServiceUnavailable)) {
			t.Errorf("without etcd, a change gives %v", err)
		}
		harness.Eventually(t, "the tailer's health check fails", func() bool { return service.Healthy(tailer.URL+"/healthz")() != nil })
		expect(t, b, count, `[{"n":4}]`)
		if err := service.Healthy(b.URL + "/healthz")(); err != nil {
			t.Errorf("an aggregator that answers queries is not healthy: %v", err)
		}
		s.Etcd.Restart()
		for _, n := range []*harness.Server{tailer, leaf, a, b} {
			harness.Eventually(t, "the node is healthy", func() bool { return service.Healthy(n.URL+"/healthz")() == nil })
		}
		expect(t, a, "CREATE VIEW v AS "+count, "")
		expect(t, a, "INSERT INTO t (n) VALUES (5)", "")
		expect(t, b, "SELECT * FROM v", `[{"n":5}]`)
	})

	t.Run("a paused node misses no change", func(t *testing.T) {
		b.Signal(syscall.SIGSTOP)
		expect(t, a, "CREATE OR REPLACE VIEW v AS SELECT 0 AS n", "")
		b.Signal(syscall.SIGCONT)
		harness.Eventually(t, "it answers", func() bool {
			got, err := b.SQL(t.Context(), "SELECT * FROM v")
			if err == nil && got != `[{"n":0}]` {
				t.Errorf("on waking it gives %s", got)
			}
			return err == nil
		})
	})

	t.Run("a node that is set up wrongly stays out", func(t *testing.T) {
		for want, flags := range map[string][]string{
			"is not the one that node": {"--cluster-secret", "another secret altogether"},
			"data in another bucket":   {"--bucket", harness.BucketURL(s.S3, "other")},
			"log in another bucket":    {"--log-bucket", harness.BucketURL(s.S3, "other")},
			"give --advertise too":     {"--rpc", ":0"},
			"is none of":               {"--role", "broker"},
		} {
			cmd := s.Command(append([]string{"serve", "--data", "data", "--http", "127.0.0.1:0", "--pg="}, flags...)...)
			cmd.Env = append(cmd.Env, "BASALT_META=etcd://"+s.EtcdAddr, "BASALT_BUCKET="+harness.BucketURL(s.S3, "data"))
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
				t.Errorf("%v gives %v: %s", flags, err, out)
			}
		}
	})

	t.Run("etcd with TLS, and a bucket for the logs", func(t *testing.T) {
		address, pem := service.SecureEtcd(t)
		logs := harness.BucketURL(s.S3, "logs")
		n := s.Start("all", "--meta", "etcds://"+address, "--meta-ca", pem, "--meta-cert", pem, "--meta-key", pem,
			"--bucket", harness.BucketURL(s.S3, "secure"), "--log-bucket", logs)
		defer n.Stop(syscall.SIGTERM)
		expect(t, n, "CREATE TABLE t AS SELECT 1 AS n", "")
		expect(t, n, count, `[{"n":1}]`)
		objects, err := bucket.OpenStore(t.Context(), logs)
		if err != nil {
			t.Fatal(err)
		}
		if entries, err := objects.List(t.Context(), "log/"); len(entries) == 0 {
			t.Errorf("the bucket for the logs is empty: %v", err)
		}
	})

	t.Run("large transactions", func(t *testing.T) {
		registry, err := meta.DialEtcd(t.Context(), "etcd://"+s.EtcdAddr+"/large", nil)
		if err != nil {
			t.Fatal(err)
		}
		store, err := meta.OpenShared(t.Context(), registry)
		if err != nil {
			t.Fatal(err)
		}
		changes := map[string]any{}
		for i := range 4095 {
			changes[fmt.Sprint("key/", i)] = strings.Repeat("x", 300)
		}
		err = meta.Save(t.Context(), store, changes)
		if pairs, _ := meta.List(t.Context(), store, "key/"); err != nil || len(pairs) != len(changes) {
			t.Errorf("%d keys were stored: %v", len(pairs), err)
		}
		if err := meta.Save(t.Context(), store, map[string]any{"key": strings.Repeat("x", 2<<20)}); fault.KindOf(err) != fault.TooLarge {
			t.Errorf("a value of 2 MiB gives %v", err)
		}
		if err := errors.Join(store.Close(), registry.Close()); err != nil {
			t.Error(err)
		}
	})

	t.Run("the demo", func(t *testing.T) {
		url := harness.BucketURL(s.S3, "demos")
		out, err := s.Command("demo", "--cluster", "--once", "--documents", "2000", "--http", "127.0.0.1:0", "--pg=",
			"--meta", "etcd://"+s.EtcdAddr, "--bucket", url).CombinedOutput()
		if err != nil || strings.Count(string(out), "Started a") != 3 {
			t.Fatalf("%v\n%s", err, out)
		}
		objects, err := bucket.OpenStore(t.Context(), url)
		if err != nil {
			t.Fatal(err)
		}
		if left, err := objects.List(t.Context(), ""); err != nil || len(left) > 0 {
			t.Errorf("it left %v, %v", left, err)
		}
	})
}
