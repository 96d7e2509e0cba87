package rest

import (
	"cmp"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/basalt-db/basalt/internal/db"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/ingest/format/record"
	"github.com/basalt-db/basalt/internal/ingest/source"
	"github.com/basalt-db/basalt/internal/value"
)

// maxSampled limits a file that is only sampled, which some formats must hold whole on disk.
const maxSampled = 64 << 20

// These calls are Basalt's own, and serve tools such as the console.
func init() {
	register(
		route{pattern: "GET functions", handle: listFunctions, summary: "List SQL's functions", reply: data[[]functionBody]{}},
		route{pattern: "GET activity", handle: getActivity, summary: "Read the last hour's rates and latencies", query: []string{"after_ms"}, reply: data[[]db.Moment]{}},
		route{
			pattern: "POST ws/{ws}/samples/file", handle: sampleFile, summary: "Show the first records of a file",
			query: append([]string{"name"}, record.OptionNames...), body: []map[string]any{}, reply: data[sampleBody]{},
		},
		route{pattern: "POST ws/{ws}/samples/source", handle: sampleSource, summary: "Show the first records of a source", body: object{}, reply: data[sampleBody]{}},
	)
}

type functionBody struct {
	Family      string   `json:"family"`
	Names       []string `json:"names"`
	Signature   string   `json:"signature"`
	Description string   `json:"description"`
	Example     string   `json:"example"`
	Result      string   `json:"result"`
}

func listFunctions(c call) error {
	return c.replyData(showAll(function.Entries(), func(e function.Entry) functionBody { return functionBody(e) }), nil)
}

func getActivity(c call) error {
	after, err := strconv.ParseInt(cmp.Or(c.r.URL.Query().Get("after_ms"), "0"), 10, 64)
	if err != nil {
		return fault.New(fault.Invalid, "after_ms must be a number of milliseconds since 1970")
	}
	return c.replyData(c.session.Activity(time.UnixMilli(after)))
}

type sampleBody struct {
	Documents []json.RawMessage `json:"documents"`
	Notes     []string          `json:"notes"`
}

func (c call) replySample(s source.Sample, err error) error {
	return c.replyData(sampleBody{showDocuments(s.Documents), append([]string{}, s.Notes...)}, err)
}

func showDocuments(docs []value.Value) []json.RawMessage {
	return showAll(docs, func(doc value.Value) json.RawMessage { return value.AppendJSON(nil, doc) })
}

func sampleFile(c call) error {
	if c.r.ContentLength < 0 || c.r.ContentLength > maxSampled {
		return fault.New(fault.TooLarge, "a file to be sampled needs a Content-Length, of at most %d MiB; send its first part", maxSampled>>20)
	}
	u, err := c.upload()
	if err != nil {
		return err
	}
	sample, err := c.session.SampleFile(c.r.Context(), c.r.PathValue("ws"), u)
	_, _ = io.Copy(io.Discard, c.r.Body) // A browser reads no reply until it has sent everything.
	return c.replySample(sample, err)
}

func sampleSource(c call) error {
	request, err := c.readJSON()
	if err != nil {
		return err
	}
	return c.replySample(c.session.SampleSource(c.r.Context(), c.r.PathValue("ws"), withoutReported(request)))
}
