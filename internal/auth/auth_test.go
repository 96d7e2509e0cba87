package auth

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/meta"
)

func open(t *testing.T, path string) (*Keys, meta.Store) {
	t.Helper()
	store, err := meta.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	keys, err := Open(t.Context(), store)
	if err != nil {
		t.Fatal(err)
	}
	return keys, store
}

func TestAdminKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "meta")
	keys, store := open(t, path)
	if keys.HasAdmin() || keys.IsAdmin("") {
		t.Error("a new database has an admin key")
	}
	for _, bad := range []string{"", "a b", "a\n", "é", strings.Repeat("k", maxKey+1)} {
		if keys.SetAdmin(t.Context(), bad) == nil {
			t.Errorf("the key %q was taken", bad)
		}
	}
	old, key := NewKey(), NewKey()
	for _, k := range []string{old, key} {
		if err := keys.SetAdmin(t.Context(), k); err != nil {
			t.Fatal(err)
		}
	}
	if err := store.Close(); err != nil {
		t.Fatal(err)
	}
	if data, err := os.ReadFile(path); err != nil || bytes.Contains(data, []byte(key)) {
		t.Errorf("the key is stored in clear, or: %v", err)
	}

	reopened, _ := open(t, path)
	if !reopened.IsAdmin(key) || reopened.ID() != keys.ID() {
		t.Error("the key or the identity did not survive")
	}
	for _, wrong := range []string{"", old, key[1:], key + "x", strings.Repeat(key, 100)} {
		if reopened.IsAdmin(wrong) {
			t.Errorf("%q passes for the key", wrong)
		}
	}
	if n := testing.AllocsPerRun(10, func() { reopened.IsAdmin(key) }); n != 0 && !testing.Short() { // The short run is unoptimized.
		t.Errorf("checking a key allocates %v times", n)
	}
}

func TestProof(t *testing.T) {
	keys, _ := open(t, filepath.Join(t.TempDir(), "meta"))
	other, _ := open(t, filepath.Join(t.TempDir(), "meta"))
	proof := keys.Prove("challenge", "here")
	if id, ok := proof.Verify("challenge", "here"); !ok || id != keys.ID() || id == other.ID() {
		t.Errorf("a true proof gives %q, %v", id, ok)
	}
	for name, p := range map[string]Proof{
		"an old challenge":   keys.Prove("earlier", "here"),
		"another address":    keys.Prove("challenge", "there"),
		"another's identity": {proof.PublicKey, other.Prove("challenge", "here").Signature},
		"nothing":            {},
	} {
		if _, ok := p.Verify("challenge", "here"); ok {
			t.Errorf("a proof of %s passes", name)
		}
	}
}
