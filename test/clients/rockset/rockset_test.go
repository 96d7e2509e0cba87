//go:build clients

// Package rockset runs Rockset's own Node SDK against a server on loopback.
package rockset

import (
	"log/slog"
	"os"
	"os/exec"
	"testing"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/node"
)

func TestNodeSDK(t *testing.T) {
	modules := t.TempDir()
	install := exec.CommandContext(t.Context(), "npm", "install", "--prefix", modules, "--no-package-lock", "--ignore-scripts",
		"--no-audit", "--no-fund", "@rockset/client@0.9.2")
	if out, err := install.CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the SDK could not be installed: %v\n%s", err, out)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	key := auth.NewKey()
	n, err := node.Start(t.Context(), node.Config{
		Data: t.TempDir(), KeyDir: t.TempDir(), HTTP: "127.0.0.1:0", AdminKey: key, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	script := exec.CommandContext(t.Context(), "node", "sdk.js")
	script.Env = append(os.Environ(), "NODE_PATH="+modules+"/node_modules", "BASALT_URL="+n.URL, "BASALT_API_KEY="+key)
	if out, err := script.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	if err := n.Stop(); err != nil {
		t.Error(err)
	}
}
