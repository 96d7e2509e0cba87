package db

import (
	"testing"
	"time"
)

func TestMomentsCoverOnlyTheirInterval(t *testing.T) {
	d := new(DB)
	d.metrics = newMetrics(d)
	d.metrics.queryLatency.Observe(60)
	before := d.readCounters()
	for range 97 {
		d.metrics.queryLatency.Observe(0.001)
	}
	for range 3 {
		d.metrics.queryLatency.Observe(0.3)
	}
	d.metrics.documents.Add(50)
	d.metrics.queryErrors.WithLabelValues("one").Add(3)
	d.metrics.queryErrors.WithLabelValues("other").Inc()
	now := d.readCounters()
	now.at = before.at.Add(2 * time.Second)
	before.sources["running"], before.sources["idle"] = sourceReading{10, 0}, sourceReading{5, time.Hour}
	now.sources["running"], now.sources["idle"], now.sources["new"] = sourceReading{20, time.Second}, before.sources["idle"], sourceReading{1e6, 0}
	m := now.since(before)
	if m.Queries != 50 || m.QueryErrors != 2 || m.Documents != 30 || m.SourceDelay != 1000 || m.DataMedian != 0 ||
		m.QueryMedian < 0.5 || m.QueryMedian > 2 || m.QueryP99 < 150 || m.QueryP99 > 600 {
		t.Errorf("got %+v", m)
	}
}
