package mirror

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

func server(uri string, c source.Certificates) (Server, error) {
	return Integration{source.Secret(uri), c}.Server([]string{"db"}, "99")
}

func TestConnectionStringsNameNothingLocal(t *testing.T) {
	for _, uri := range []string{
		"", "host=h user=u", "other://u@h/d", "db://h/d", "db://u@/d", "db://u@%2Frun/d", "db://u@a,b/d", "db://u@h:0/d", "db://u:sesame%00@h/d", "db://u:sesame@h:x/d",
		"db://u@h/d?host=/run", "db://u@h/d?passfile=f", "db://u@h/d?sslkey=f", "db://u@h/d?sslrootcert=f", "db://u@h/d?service=s", "db://u@h/d?allowAllFiles=true",
		"db://u@h/d?sslmode=maybe", "db://u@h/d?sslmode=disable;passfile=f",
	} {
		if _, err := server(uri, source.Certificates{}); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: %v", uri, err)
		}
	}
	s, err := server("db://u:p%40ss@[::1]/my%20db", source.Certificates{})
	if err != nil || s.Address() != "[::1]:99" || s.Password != "p@ss" || s.Database != "my db" || len(s.TLS) != 2 {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestTLSModes(t *testing.T) {
	listener := httptest.NewTLSServer(http.NotFoundHandler()) // Its certificate is for example.com.
	defer listener.Close()
	trusted := source.Certificates{CACert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw}))}
	for _, c := range []struct {
		uri      string
		with     source.Certificates
		connects bool
	}{
		{"db://u@example.com", trusted, true},
		{"db://u@example.com", source.Certificates{}, false},
		{"db://u@other.test", trusted, false},
		{"db://u@other.test?sslmode=verify-ca", trusted, true},
		{"db://u@other.test?ssl-mode=VERIFY_CA", source.Certificates{}, false},
		{"db://u@other.test?sslmode=require", source.Certificates{}, true},
	} {
		s, err := server(c.uri, c.with)
		if err != nil || len(s.TLS) != 1 {
			t.Fatalf("%s: %v, %v", c.uri, s.TLS, err)
		}
		conn, err := tls.Dial("tcp", listener.Listener.Addr().String(), s.TLS[0])
		if (err == nil) != c.connects {
			t.Errorf("%s: %v", c.uri, err)
		} else if err == nil {
			_ = conn.Close()
		}
	}
}

func TestKeysDifferAsIDs(t *testing.T) {
	texts := []string{"", `"`, `""`, `""""`, "a", `a","`, ","}
	for _, key := range [][]string{{"a"}, {"a", "b"}} {
		layout, _ := NewLayout([]string{"a", "b"}, key)
		seen := map[string]bool{"": true}
		for _, a := range texts {
			for _, b := range texts[:1+(len(key)-1)*(len(texts)-1)] {
				id := layout.Put([]value.Value{value.NewString(a), value.NewString(b)}).ID
				if seen[id] {
					t.Errorf("%q and %q make %q again", a, b, id)
				}
				seen[id] = true
			}
		}
	}
}
