package node

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/basalt-db/basalt/internal/db"
)

func metricsHandler(d *db.DB) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "basalt_heap_peak_bytes",
			Help: "The largest size that the Go heap has had, garbage, gaps and goroutine stacks included.",
		}, func() float64 { return float64(heapPeak()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "basalt_background_jobs",
			Help: "Seals and merges that are running or due.",
		}, func() float64 { return float64(d.Jobs()) }),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
