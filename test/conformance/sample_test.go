//go:build services

package conformance

import (
	"strings"

	"github.com/basalt-db/basalt/internal/ingest/source"
)

// checkSample previews the source before it is made. If that took anything from upstream, the copy would lack it.
func (h *history) checkSample() {
	must(h.t, h.basalt.call("POST", "/integrations", object{"name": "sampled", h.kind: h.integration}, nil))
	var reply struct{ Data struct{ Documents []object } }
	err := h.basalt.call("POST", "/ws/commons/samples/source", object{"integration_name": "sampled", h.kind: h.settings}, &reply)
	if h.kind == "sqs" {
		if err == nil || !strings.Contains(err.Error(), "cannot be previewed") {
			h.t.Fatalf("sampling a queue gave %v", err)
		}
	} else if n := len(reply.Data.Documents); err != nil || n != min(h.initial, source.SampleSize) {
		h.t.Fatalf("a sample of %d rows has %d: %v", h.initial, n, err)
	}
}
