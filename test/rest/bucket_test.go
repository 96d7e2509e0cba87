//go:build services

package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"gocloud.dev/blob"

	"github.com/basalt-db/basalt/test/internal/service"
)

// stalled gives the first part of a body, and then nothing until its request ends.
type stalled struct{ done <-chan struct{} }

func (s stalled) Read([]byte) (int, error) {
	<-s.done
	return 0, io.ErrUnexpectedEOF
}

// TestBucketSourceSurvivesAKillInMidObject uses a real S3 server, behind a proxy that holds back the end of one object.
func TestBucketSourceSurvivesAKillInMidObject(t *testing.T) {
	endpoint := service.S3(t, "basalt")
	upstream, _ := url.Parse(endpoint)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	var holding atomic.Bool
	holding.Store(true)
	proxy.ModifyResponse = func(r *http.Response) error {
		if holding.Load() && strings.HasSuffix(r.Request.URL.Path, "/a.json") {
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(r.Body, r.ContentLength-1000), stalled{r.Request.Context().Done()}), r.Body}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)

	binary, data, keys := build(t), t.TempDir(), t.TempDir()
	c, kill := serve(t, binary, data, keys)
	bucket, err := blob.OpenBucket(t.Context(), "s3://basalt?region=us-east-1&use_path_style=true&request_checksum_calculation=when_required&endpoint="+endpoint)
	c.must(err)
	c.must(bucket.WriteAll(t.Context(), "in/b.json", []byte(numbered(0, 100)), nil))

	post := func(path, body string) error { return c.call(http.MethodPost, path, strings.NewReader(body), new(any)) }
	for name, secret := range map[string]string{"store": service.SecretKey, "wrong": "not-the-key"} {
		c.must(post("integrations", fmt.Sprintf(`{"name": %q, "is_write_enabled": true, "s3": {"endpoint": %q,
			"aws_access_key": {"aws_access_key_id": %q, "aws_secret_access_key": %q}}}`, name, front.URL, service.AccessKey, secret)))
	}
	c.refuses(`COPY x FROM 's3://basalt/in/' INTEGRATION = wrong`, "SignatureDoesNotMatch")
	c.must(post("ws/commons/collections", `{"name": "docs", "sources": [{"integration_name": "store",
		"s3": {"bucket": "basalt", "prefix": "in/", "settings": {"s3_scan_frequency": "PT1S"}}}]}`))
	c.eventually(`SELECT COUNT(*) n FROM docs`, `[{"n": 100}]`)

	const total = 1_300_000 // More than a segment, so that part of the object commits.
	var object strings.Builder
	for n := 100; n < total; n++ {
		fmt.Fprintf(&object, `{"n":%d,"pad":"%030d"}`+"\n", n, 0)
	}
	lastLine := strings.LastIndexByte(object.String(), '{')
	c.must(bucket.WriteAll(t.Context(), "in/a.json", []byte(object.String()[:lastLine]), nil))
	c.eventually(fmt.Sprintf(`SELECT COUNT(*) BETWEEN 101 AND %d AS part FROM docs`, total-1), `[{"part": true}]`)
	kill()
	holding.Store(false)
	c.must(bucket.WriteAll(t.Context(), "in/a.json", []byte(object.String()), nil)) // It grows meanwhile.
	c, _ = serve(t, binary, data, keys)
	c.eventually(`SELECT state, records FROM _system.sources`, fmt.Sprintf(`[{"state": "WATCHING", "records": %d}]`, total))
	c.expect(`SELECT COUNT(*) n, COUNT(DISTINCT n) d FROM docs`, fmt.Sprintf(`[{"n": %d, "d": %[1]d}]`, total))
	var sources struct {
		Data []struct{ S3 json.RawMessage }
	}
	c.must(c.call(http.MethodGet, collectionPath+"/sources", nil, &sources))
	if !strings.Contains(string(sources.Data[0].S3), `"object_count_downloaded":2`) {
		t.Errorf("the source reports %s", sources.Data[0].S3)
	}

	c.gives(`INSERT INTO 's3://basalt/out' INTEGRATION = 'store' FORMAT = (TYPE='PARQUET') SELECT n FROM docs WHERE n < 10 HINT(s3_sync_op_output_chunk_size=4)`,
		`[{"num_docs_inserted": 10, "num_files_written": 3}]`)
	c.query(`COPY back FROM 's3://basalt/out/**/*.parquet' INTEGRATION = store`)
	c.expect(`SELECT SUM(n) s FROM back`, `[{"s": 45}]`)
	c.query(`COPY back TO 's3://basalt/one.csv' INTEGRATION = store`)
	c.refuses(`COPY back TO 's3://basalt/one.csv' INTEGRATION = store`, "OVERWRITE")
	c.query(fmt.Sprintf(`CREATE LOCATION l WITH SOURCE = AMAZON_S3 URL = 's3://basalt/l/'
		CREDENTIALS = (AWS_ACCESS_KEY_ID = '%s' AWS_SECRET_ACCESS_KEY = '%s' ENDPOINT = '%s')`, service.AccessKey, service.SecretKey, endpoint))
	c.query(`ALTER LOCATION l RENAME TO lake`)
	c.query(`COPY back TO lake`)
	c.query(`COPY again FROM lake PATTERN = '*.json'`)
	c.expect(`SELECT SUM(n) s FROM again`, `[{"s": 45}]`)
	c.refuses(`DROP INTEGRATION store`, "commons.docs")
}
