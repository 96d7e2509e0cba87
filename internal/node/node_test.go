package node

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

const workspaces = "/v1/orgs/self/ws"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func config(t *testing.T) Config {
	return Config{Data: t.TempDir(), KeyDir: t.TempDir(), HTTP: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
}

func start(t *testing.T, cfg Config) *Node {
	n := must(Start(t.Context(), cfg))
	t.Cleanup(func() { must(0, n.Stop()) })
	return n
}

// get returns the status and body of a request with these header pairs.
func get(client *http.Client, url string, headers ...string) (int, string) {
	req := must(http.NewRequest("GET", url, nil))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp := must(client.Do(req))
	body := must(io.ReadAll(resp.Body))
	return must(resp.StatusCode, resp.Body.Close()), string(body)
}

func admits(n *Node, key string) bool {
	code, _ := get(http.DefaultClient, n.URL+workspaces, "Authorization", "ApiKey "+key)
	return code == http.StatusOK
}

// TestCheck binds nothing.
func TestCheck(t *testing.T) {
	const local, all = "127.0.0.1:0", "0.0.0.0:0"
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{HTTP: local, PG: "[::1]:0", Debug: local, NoAuth: true}, ""},
		{Config{HTTP: all, PG: ":0", BehindTLSProxy: true}, ""},
		{Config{HTTP: all}, "--http 0.0.0.0:0 is not on loopback, so keys"},
		{Config{HTTP: ":0"}, "--http :0 is not on loopback"},
		{Config{HTTP: ""}, "is not on loopback"},
		{Config{HTTP: local, PG: "[::]:0"}, "--pg [::]:0 is not on loopback"},
		{Config{HTTP: all, NoAuth: true, BehindTLSProxy: true}, "authentication cannot be off"},
		{Config{HTTP: local, PG: all, NoAuth: true, BehindTLSProxy: true}, "authentication cannot be off"},
		{Config{HTTP: local, Debug: all, BehindTLSProxy: true}, "--debug-addr"},
		{Config{HTTP: local, PG: "5480"}, "--pg must be HOST:PORT"},
		{Config{HTTP: local, TLSCert: "cert.pem"}, "go together"},
		{Config{HTTP: local, AdminKey: "two words"}, "BASALT_ADMIN_KEY"},
	} {
		if _, err := c.cfg.check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives %v, want %q", c.cfg, err, c.want)
		}
	}
}

func TestAdminKey(t *testing.T) {
	cfg := config(t)
	n := start(t, cfg)
	first := SavedKey(cfg.KeyDir, n.DB.Keys().ID())
	if mode := must(os.Stat(n.KeyFile)).Mode(); mode != 0o600 || !admits(n, first) || admits(n, "") {
		t.Fatalf("the key file has mode %v, or the key does not decide", mode)
	}
	restart := func(key string) {
		must(0, n.Stop())
		cfg.AdminKey = key
		n = start(t, cfg)
	}
	if restart(""); !admits(n, first) {
		t.Error("a restart changed the key")
	}
	must(0, os.Remove(n.KeyFile))
	if restart(""); !admits(n, first) || n.KeyFile != "" {
		t.Error("losing the file changed the key")
	}
	if restart("chosen"); admits(n, first) || !admits(n, "chosen") || SavedKey(cfg.KeyDir, n.DB.Keys().ID()) != "chosen" {
		t.Error("a chosen key did not replace the first")
	}
}

func TestNoKeyIsMadeThatCannotBeSaved(t *testing.T) {
	cfg := config(t)
	cfg.KeyDir = ""
	if _, err := Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "cannot save") {
		t.Fatalf("got %v", err)
	}
	cfg.AdminKey = "chosen"
	if !admits(start(t, cfg), "chosen") {
		t.Error("a chosen key needs a file")
	}
}

func TestWithoutAuth(t *testing.T) {
	cfg := config(t)
	cfg.NoAuth, cfg.Debug = true, "127.0.0.1:0"
	n := start(t, cfg)
	for base, path := range map[string]string{n.URL: workspaces, n.DebugURL: "/debug/pprof/"} {
		for _, c := range []struct {
			header, value string
			want          int
		}{
			{"Origin", base, 200},
			{"Host", "LocalHost:1", 200},
			{"Host", "[::1]", 200},
			{"Origin", "https://example.test", 403},
			{"Origin", "http://127.0.0.1:1", 403},
			{"Origin", "null", 403},
			{"Host", "example.test", 403},
			{"Host", "127.0.0.1.example.test", 403},
		} {
			if code, _ := get(http.DefaultClient, base+path, c.header, c.value); code != c.want {
				t.Errorf("%s with %s: %s gives %d, want %d", path, c.header, c.value, code, c.want)
			}
		}
	}
	if code, _ := get(http.DefaultClient, n.URL+"/debug/pprof/"); code != 404 {
		t.Errorf("profiles on the API's port give %d", code)
	}
	_, page := get(http.DefaultClient, n.URL+"/v1/orgs/self/metrics")
	for _, want := range []string{"\nbasalt_background_jobs 0\n", "\nbasalt_heap_peak_bytes ", "\ngo_goroutines "} {
		if !strings.Contains(page, want) {
			t.Errorf("the metrics lack %q", want)
		}
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // For its certificate, and a client that trusts it.
	defer lender.Close()
	cert := lender.TLS.Certificates[0]
	save := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), "pem")
		return must(file, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	}
	cfg := config(t)
	cfg.TLSCert = save("CERTIFICATE", cert.Certificate[0])
	cfg.TLSKey = save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey)))
	n := start(t, cfg)
	if code, _ := get(lender.Client(), n.URL+"/healthz"); code != 200 || !strings.HasPrefix(n.URL, "https:") {
		t.Errorf("%s gives %d", n.URL, code)
	}
	cfg.HTTP = "0.0.0.0:0"
	if l, err := cfg.check(); err != nil || l.tls.MinVersion != tls.VersionTLS12 {
		t.Errorf("TLS off loopback gives %v", err)
	}
}

func TestHeapPeakOutlastsThePeak(t *testing.T) {
	const size = 256 << 20
	runtime.KeepAlive(make([]byte, size))
	runtime.GC()
	if peak := heapPeak(); peak < size {
		t.Errorf("the peak is %d after %d bytes were in use", peak, size)
	}
}

func TestHeadroomFollowsAllocation(t *testing.T) {
	headroom := uint64(minHeadroom)
	for range 3 {
		headroom = nextHeadroom(headroom, 100*time.Millisecond)
	}
	if headroom != maxHeadroom {
		t.Errorf("frequent collections leave %d MiB", headroom>>20)
	}
	if headroom = nextHeadroom(headroom, time.Minute); headroom != minHeadroom {
		t.Errorf("a quiet minute leaves %d MiB", headroom>>20)
	}
}

func TestGCTarget(t *testing.T) {
	for _, live := range []uint64{0, 1 << 20, 30 << 20, 800 << 20} {
		percent := uint64(gcPercent(live, minHeadroom))
		goal := max(live+live*percent/100, runtimeMinHeap*percent/100)
		if goal < minHeadroom*9/10 || goal > max(2*minHeadroom, live*7/4) {
			t.Errorf("%d MiB live gives a goal of %d MiB", live>>20, goal>>20)
		}
	}
}
