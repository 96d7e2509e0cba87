//go:build clients

// Package postgres runs PostgreSQL's real clients, with their default settings, against a server on loopback.
package postgres

import (
	"cmp"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/node"
)

func TestClients(t *testing.T) {
	tools, err := filepath.Abs(cmp.Or(os.Getenv("CLIENTS_DIR"), "../../../.tools/postgres-clients"))
	if err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "./fetch.sh", tools).CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the clients could not be fetched: %v\n%s", err, out)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	certificate, private := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	if out, err := exec.CommandContext(t.Context(), tools+"/py/bin/openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
		"-out", certificate, "-keyout", private).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, client := range map[string]struct {
		command []string
		tls     bool // It takes TLS when offered.
		prints  []string
	}{
		"psql": {[]string{"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "psql.sql"}, true, []string{
			`basalt .*UTF8`, `commons \| events \| table`, `geo +\| jsonb`, `total +\| numeric\(8,2\)`, `"orders_pkey" PRIMARY KEY, btree \(id\)`,
			`CHECK \(\(total > 0\)\)`, `View definition:\s+SELECT id FROM orders`, `COPY 2`, `2,"a,b",3.00`}},
		"node":   {[]string{"node", "client.js"}, false, []string{"passed"}},
		"jdbc":   {[]string{"java", "-ea", "-cp", tools + "/jdbc/usr/share/java/postgresql.jar", "Client.java"}, true, []string{"passed"}},
		"python": {[]string{tools + "/py/bin/python", "client.py"}, true, []string{"passed"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := node.Config{Data: t.TempDir(), KeyDir: t.TempDir(), HTTP: "127.0.0.1:0", PG: "127.0.0.1:0", AdminKey: auth.NewKey(),
				Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
			if client.tls {
				config.TLSCert, config.TLSKey = certificate, private
			}
			host, port, _ := net.SplitHostPort(start(t, config))
			run := exec.CommandContext(t.Context(), client.command[0], client.command[1:]...)
			run.Env = append(os.Environ(), "NODE_PATH="+tools+"/node/node_modules",
				"PGHOST="+host, "PGPORT="+port, "PGUSER=anyone", "PGDATABASE=basalt", "PGPASSWORD="+config.AdminKey)
			out, err := run.CombinedOutput()
			for _, pattern := range client.prints {
				if err != nil || !regexp.MustCompile(pattern).Match(out) {
					t.Fatalf("wanted %s: %v\n%s", pattern, err, out)
				}
			}
		})
	}
}

// start serves a collection with nested and sparse fields, and returns its address.
func start(t *testing.T, config node.Config) string {
	n, err := node.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Stop(); err != nil {
			t.Error(err)
		}
	})
	name := db.Name{Workspace: db.DefaultWorkspace, Name: "events"}
	if _, err = n.DB.Admin().CreateCollection(t.Context(), name, ""); err == nil {
		_, err = n.DB.Admin().AddDocuments(t.Context(), name, []byte(`[{"n": 1, "geo": {"city": "Oslo"}}, {"n": 9007199254740993, "rare": 1.5}]`))
	}
	if err != nil {
		t.Fatal(err)
	}
	return n.PG
}
