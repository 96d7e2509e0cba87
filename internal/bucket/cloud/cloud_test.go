package cloud

import (
	"testing"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/memblob" // For mem:// URLs.
)

func TestConnect(t *testing.T) {
	for _, scheme := range []string{"s3", "gs", "azblob"} {
		if !blob.DefaultURLMux().ValidBucketScheme(scheme) {
			t.Errorf("%s:// is not served", scheme)
		}
	}
	if _, key, err := Connect(t.Context(), "mem://name/a%20b/*.csv"); key != "a b/*.csv" || err != nil {
		t.Errorf("got the key %q, %v", key, err)
	}
}
