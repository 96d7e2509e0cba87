package node

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

func processMetrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "basalt_heap_peak_bytes",
			Help: "The largest size that the Go heap has had, garbage, gaps and goroutine stacks included.",
		}, func() float64 { return float64(heapPeak()) }),
	)
	return registry
}
