package rest

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"html"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A store is one bucket behind as much of GCS's and Azure's REST APIs as Basalt uses. A listing has one object a page.
type store struct {
	mu      sync.Mutex
	objects map[string][]byte
}

var uploaded = time.Date(2024, 1, 2, 3, 4, 5, 0, time.UTC)

func startStore(t *testing.T, authorization string, route func(*store, *http.ServeMux)) string {
	c, mux := &store{objects: map[string][]byte{}}, http.NewServeMux()
	route(c, mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if r.URL.Path != "/token" && !strings.HasPrefix(r.Header.Get("Authorization"), authorization) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// page returns the first key with a prefix from a token on, and the next token.
func (c *store) page(prefix, token string) (key, next string) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(c.objects)), func(key string) bool { return key < token || !strings.HasPrefix(key, prefix) })
	keys = append(keys, "", "")
	return keys[0], keys[1]
}

func (c *store) digest(key string) string {
	sum := md5.Sum(c.objects[key])
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (c *store) download(w http.ResponseWriter, r *http.Request) {
	if data, ok := c.objects[r.PathValue("key")]; ok {
		http.ServeContent(w, r, "", uploaded, strings.NewReader(string(data)))
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
}

func (c *store) gcs(mux *http.ServeMux) {
	reply := func(w http.ResponseWriter, status int, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // The client tells.
	}
	describe := func(key string) map[string]any {
		return map[string]any{"bucket": "lake", "name": key, "size": fmt.Sprint(len(c.objects[key])), "updated": uploaded, "md5Hash": c.digest(key)}
	}
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, map[string]any{"access_token": r.FormValue("grant_type"), "token_type": "Bearer", "expires_in": 3600})
	})
	mux.HandleFunc("GET /lake/{key...}", c.download)
	mux.HandleFunc("GET /storage/v1/b/lake/o", func(w http.ResponseWriter, r *http.Request) {
		key, next := c.page(r.FormValue("prefix"), r.FormValue("pageToken"))
		list := map[string]any{"nextPageToken": next}
		if key != "" {
			list["items"] = []any{describe(key)}
		}
		reply(w, http.StatusOK, list)
	})
	mux.HandleFunc("POST /upload/storage/v1/b/lake/o", func(w http.ResponseWriter, r *http.Request) {
		key := r.URL.Query().Get("name")
		if c.objects[key] != nil && r.URL.Query().Get("ifGenerationMatch") == "0" {
			reply(w, http.StatusPreconditionFailed, map[string]any{"error": map[string]any{"code": 412, "message": "conditionNotMet"}})
			return
		}
		_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		parts := multipart.NewReader(r.Body, params["boundary"])
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() { // The content is the last.
			c.objects[key], _ = io.ReadAll(part)
		}
		reply(w, http.StatusOK, describe(key))
	})
}

func (c *store) azure(mux *http.ServeMux) {
	mux.HandleFunc("GET /devstoreaccount1/lake/{key...}", c.download)
	mux.HandleFunc("GET /devstoreaccount1/lake", func(w http.ResponseWriter, r *http.Request) {
		key, next := c.page(r.FormValue("prefix"), r.FormValue("marker"))
		var blob string
		if key != "" {
			blob = fmt.Sprintf("<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified><Content-Length>%d</Content-Length>"+
				"<Content-MD5>%s</Content-MD5></Properties></Blob>", html.EscapeString(key), uploaded.Format(http.TimeFormat), len(c.objects[key]), c.digest(key))
		}
		_, _ = fmt.Fprintf(w, "<EnumerationResults><Blobs>%s</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", blob, html.EscapeString(next))
	})
	mux.HandleFunc("PUT /devstoreaccount1/lake/{key...}", func(w http.ResponseWriter, r *http.Request) {
		if c.objects[r.PathValue("key")] != nil && r.Header.Get("If-None-Match") == "*" {
			w.Header().Set("x-ms-error-code", "BlobAlreadyExists")
			w.WriteHeader(http.StatusConflict)
			return
		}
		c.objects[r.PathValue("key")], _ = io.ReadAll(r.Body)
		w.WriteHeader(http.StatusCreated)
	})
}

// useBucket writes to, reads from and watches an empty bucket named lake.
func useBucket(t *testing.T, scheme, kind, bucket string, block map[string]any) {
	s := newServer(t)
	body, err := json.Marshal(map[string]any{"name": "store", "is_write_enabled": true, kind: block})
	s.must(err)
	s.must(s.call(http.MethodPost, "integrations", strings.NewReader(string(body)), new(any)))
	export := func(rows, file string) string {
		return fmt.Sprintf(`COPY (SELECT * FROM (VALUES %s) t (n)) TO '%s://lake/%s' INTEGRATION = store`, rows, scheme, file)
	}
	s.query(export("(1)", "in/a b+é.json"))
	s.query(export("(2)", "in/b.parquet"))
	s.query(export("(100)", "other.csv"))
	s.refuses(export("(0)", "other.csv"), "OVERWRITE")
	s.query(`COPY copied FROM '` + scheme + `://lake/' INTEGRATION = store WHERE $source_file_etag IS NOT NULL`)
	s.expect(`SELECT SUM(n) s FROM copied`, `[{"s": 103}]`)
	create := `CREATE SOURCE f FOR docs TYPE ` + kind + ` WITH (integration_name = 'store', prefix = 'in/', ` + bucket
	s.refuses(create+` = 'none')`, "cannot be listed")
	s.query(create + ` = 'lake')`)
	s.eventually(`SELECT SUM(n) s FROM docs`, `[{"s": 3}]`)
	s.stop()
	s.start()
	s.query(`ALTER SOURCE f FOR docs SUSPEND`)
	s.query(export("(1), (10)", "in/a b+é.json") + ` OVERWRITE`)
	s.query(`ALTER SOURCE f FOR docs RESUME`)
	s.eventually(`SELECT SUM(n) s FROM docs`, `[{"s": 13}]`)
}

func TestGCS(t *testing.T) {
	endpoint := startStore(t, "Bearer urn:ietf:params:oauth:grant-type:jwt-bearer", (*store).gcs)
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	account, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "dummy@example.com", "token_uri": endpoint + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	useBucket(t, "gs", "gcs", "bucket", map[string]any{"endpoint": endpoint, "gcp_service_account": map[string]any{"service_account_key_file_json": string(account)}})
}

// BASALT_TEST_AZURITE may be the loopback URL of an Azurite that has this account, and in it an empty container named lake.
func TestAzure(t *testing.T) {
	endpoint := cmp.Or(os.Getenv("BASALT_TEST_AZURITE"), startStore(t, "SharedKey devstoreaccount1:", (*store).azure))
	useBucket(t, "azblob", "azure_blob_storage", "container", map[string]any{
		"connection_string": "AccountName=devstoreaccount1;AccountKey=ZHVtbXk=;BlobEndpoint=" + endpoint + "/devstoreaccount1",
	})
}
