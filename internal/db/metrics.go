package db

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/basalt-db/basalt/internal/auth"
	"github.com/basalt-db/basalt/internal/fault"
)

const keptIngestErrors = 10_000

// metrics holds the figures that are counted as they happen. None has a label that a caller chooses.
type metrics struct {
	registry                   *prometheus.Registry
	queryLatency, dataLatency  prometheus.Histogram
	lambdaLatency              prometheus.Histogram
	queryErrors, webhooks      *prometheus.CounterVec
	documents, bytes, refusals prometheus.Counter
	ingestErrors               prometheus.Counter
}

func newMetrics(d *DB) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	with := promauto.With(m.registry)
	latency := func(name, help string) prometheus.Histogram {
		buckets := prometheus.ExponentialBuckets(25e-6, 2, 24) // To 210 seconds.
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, read func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	m.dataLatency = latency("basalt_data_latency_seconds", "Time from a write's arrival until it is durable and visible.")
	m.queryLatency = latency("basalt_query_latency_seconds", "Time that statements took.")
	m.lambdaLatency = latency("basalt_query_lambda_latency_seconds", "Time that the statements of lambdas took.")
	m.queryErrors = with.NewCounterVec(prometheus.CounterOpts{Name: "basalt_query_errors_total", Help: "Statements that failed."}, []string{"kind"})
	m.webhooks = with.NewCounterVec(prometheus.CounterOpts{Name: "basalt_webhooks_total", Help: "Webhooks, by outcome."}, []string{"outcome"})
	m.documents = counter("basalt_ingested_documents_total", "Documents written.")
	m.bytes = counter("basalt_ingested_bytes_total", "Size of the documents written, as they arrived in REST writes and loads.")
	m.ingestErrors = counter("basalt_ingest_errors_total", "Records refused.")
	m.refusals = counter("basalt_access_refusals_total", "Requests refused for their key or privileges.")
	gauge("basalt_queries_running", "Statements that are running or queued.", func() (n int64) {
		for i := range d.history {
			d.history[i].each(false, func(*record, *run) { n++ })
		}
		return n
	})
	gauge("basalt_stored_result_bytes", "Size of the results kept for paging.", d.results.used.Load)
	gauge("basalt_memory_used_bytes", "Memory that queries and writes have leased.", d.memory.Used)
	gauge("basalt_memory_peak_bytes", "The most memory that was ever leased.", d.memory.Peak)
	gauge("basalt_background_jobs", "Seals and merges that are running or due.", func() int64 { return int64(d.Jobs()) })
	return m
}

func (m *metrics) observe(r *run, err error) {
	seconds := r.stats.Elapsed().Seconds()
	if m.queryLatency.Observe(seconds); r.query.lambda != nil {
		m.lambdaLatency.Observe(seconds)
	}
	if r.stats.Offset > 0 { // A write inside a transaction has none until its COMMIT.
		m.dataLatency.Observe(seconds)
		m.documents.Add(float64(r.stats.Affected))
	}
	if err != nil {
		m.queryErrors.WithLabelValues(fault.KindOf(err).String()).Inc()
	}
}

// observeWrite counts a write that arrived at received and has just become visible.
func (d *DB) observeWrite(documents, bytes int64, received time.Time) {
	d.metrics.dataLatency.Observe(time.Since(received).Seconds())
	d.metrics.documents.Add(float64(documents))
	d.metrics.bytes.Add(float64(bytes))
}

// Metrics returns the database's figures, with those of each collection that the session may list.
func (s *Session) Metrics(ctx context.Context) (prometheus.Gatherer, error) {
	if err := s.allow(auth.GetMetrics, ""); err != nil {
		return nil, err
	}
	collections, err := s.Collections(ctx, "")
	own := prometheus.NewRegistry()
	gauge := func(name, help string) *prometheus.GaugeVec {
		return promauto.With(own).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"workspace_name", "collection_name"})
	}
	documents, size := gauge("basalt_collection_documents", "Live documents."), gauge("basalt_collection_size_bytes", "Size of segments and fresh rows.")
	for _, c := range collections {
		documents.WithLabelValues(c.Workspace, c.Name).Set(float64(c.Documents))
		size.WithLabelValues(c.Workspace, c.Name).Set(float64(c.Bytes))
	}
	return prometheus.Gatherers{s.db.metrics.registry, own}, err
}

// ingestError is a record that a write or source refused.
type ingestError struct {
	Time       time.Time `json:"time"`
	Workspace  string    `json:"workspace"`
	Collection string    `json:"collection"`
	Source     string    `json:"source"`
	Position   string    `json:"position"`
	Message    string    `json:"message"`
	ID         string    `json:"id,omitzero"` // Of one that is kept to be replayed.
	Record     string    `json:"record,omitzero"`
	by         rejectedBy
}

type ingestErrors struct {
	mu   sync.Mutex
	last ring[ingestError]
}

// recordIngestError keeps a refusal for _system.ingest_errors. The position is a line, offset or _id within the source.
func (s *Session) recordIngestError(name Name, source, position string, err error) {
	d := s.db
	d.metrics.ingestErrors.Inc()
	keep := func(s string) string { return strings.Clone(strings.ToValidUTF8(s[:min(len(s), 1024)], "")) }
	e := ingestError{time.Now(), keep(name.Workspace), keep(name.Name), keep(source), keep(position), keep(err.Error()), "", "", s.sender(source)}
	d.refusedRecords.mu.Lock()
	defer d.refusedRecords.mu.Unlock()
	*d.refusedRecords.last.slot(keptIngestErrors) = e
}

// ingestErrors lists the refusals of collections that the session may read whole, since a message may quote a record.
func (s *Session) ingestErrors() []ingestError {
	s.db.refusedRecords.mu.Lock()
	all := slices.Clone(s.db.refusedRecords.last.items)
	s.db.refusedRecords.mu.Unlock()
	all = append(all, s.db.ingestErrorsElsewhere()...)
	for i, e := range all {
		if !s.maySee(e.by) && s.db.transforms(Name{Workspace: e.Workspace, Name: e.Collection}) {
			all[i].Message = withheld
		}
	}
	return slices.DeleteFunc(all, func(e ingestError) bool {
		return !s.may(auth.CreateIngestLogsCollection, "") && !s.may(auth.QueryData|auth.WriteData, e.Workspace)
	})
}
