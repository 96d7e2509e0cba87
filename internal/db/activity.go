package db

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/basalt-db/basalt/internal/auth"
)

const (
	momentLength = 2 * time.Second
	keptMoments  = int(time.Hour / momentLength)
)

// A Moment is what this process did in the seconds before a time. Rates are per second. A latency is in milliseconds,
// is estimated from a histogram whose buckets double, and is missing if nothing happened.
type Moment struct {
	Time        int64   `json:"time_ms"`
	Queries     float64 `json:"queries"`
	QueryErrors float64 `json:"query_errors"`
	QueryMedian float64 `json:"query_latency_p50,omitzero"`
	QueryP99    float64 `json:"query_latency_p99,omitzero"`
	Documents   float64 `json:"documents"` // Written by clients, or read by sources.
	DataMedian  float64 `json:"data_latency_p50,omitzero"`
	DataP99     float64 `json:"data_latency_p99,omitzero"`
	SourceDelay float64 `json:"source_delay,omitzero"` // The longest among the sources that read something.
}

// activity keeps the recent past of the metrics, so that a server can be watched without a Prometheus.
type activity struct {
	mu   sync.Mutex
	last ring[Moment]
}

// Activity returns the moments of the last hour that came after a time, oldest first.
func (s *Session) Activity(after time.Time) ([]Moment, error) {
	if err := s.allow(auth.GetMetrics, ""); err != nil {
		return nil, err
	}
	a := &s.db.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	all := append(append([]Moment{}, a.last.items[a.last.next:]...), a.last.items[:a.last.next]...)
	return slices.DeleteFunc(all, func(m Moment) bool { return m.Time <= after.UnixMilli() }), nil
}

func (d *DB) startActivity() {
	before := d.readCounters()
	d.lifetime.spawn(func() {
		for tick := time.Tick(momentLength); ; {
			select {
			case <-d.lifetime.ctx.Done():
				return
			case <-tick:
			}
			now := d.readCounters()
			d.activity.mu.Lock()
			*d.activity.last.slot(keptMoments) = now.since(before)
			d.activity.mu.Unlock()
			before = now
		}
	})
}

// A reading is the running totals at one time.
type reading struct {
	at                time.Time
	queries, writes   *dto.Histogram
	documents, failed float64
	sources           map[any]sourceReading // By id.
}

type sourceReading struct {
	records int64
	delay   time.Duration
}

func readMetric(m prometheus.Metric) *dto.Metric {
	read := new(dto.Metric)
	_ = m.Write(read) // The library's own metrics never fail.
	return read
}

func (d *DB) readCounters() reading {
	m := d.metrics
	r := reading{
		at: time.Now(), queries: readMetric(m.queryLatency).GetHistogram(), writes: readMetric(m.dataLatency).GetHistogram(),
		documents: readMetric(m.documents).GetCounter().GetValue(), sources: map[any]sourceReading{},
	}
	kinds := make(chan prometheus.Metric, math.MaxUint8+1) // Room for every kind of fault.
	m.queryErrors.Collect(kinds)
	for range len(kinds) {
		r.failed += readMetric(<-kinds).GetCounter().GetValue()
	}
	for id, f := range d.following.Range {
		status := f.(*follower).status()
		r.sources[id] = sourceReading{status.Records, status.Delay}
	}
	return r
}

func (r reading) since(before reading) Moment {
	seconds, documents := r.at.Sub(before.at).Seconds(), r.documents-before.documents
	var delay time.Duration
	for id, now := range r.sources {
		// A source's count outlasts the process, so the first reading of one says nothing of its pace.
		if was, ok := before.sources[id]; ok && now.records > was.records {
			documents, delay = documents+float64(now.records-was.records), max(delay, now.delay)
		}
	}
	return Moment{
		Time: r.at.UnixMilli(), Documents: documents / seconds, SourceDelay: delay.Seconds() * 1000,
		Queries:     float64(r.queries.GetSampleCount()-before.queries.GetSampleCount()) / seconds,
		QueryErrors: (r.failed - before.failed) / seconds,
		QueryMedian: quantile(0.5, before.queries, r.queries), QueryP99: quantile(0.99, before.queries, r.queries),
		DataMedian: quantile(0.5, before.writes, r.writes), DataP99: quantile(0.99, before.writes, r.writes),
	}
}

// quantile estimates, in milliseconds, a quantile of what a histogram gained between two readings.
func quantile(q float64, before, now *dto.Histogram) float64 {
	rank := q * float64(now.GetSampleCount()-before.GetSampleCount())
	var floor, below float64
	for i, b := range now.GetBucket() {
		upTo := float64(b.GetCumulativeCount() - before.GetBucket()[i].GetCumulativeCount())
		if rank == 0 {
			break
		} else if upTo >= rank {
			return 1000 * (floor + (b.GetUpperBound()-floor)*(rank-below)/(upTo-below))
		}
		floor, below = b.GetUpperBound(), upTo
	}
	return 1000 * floor
}
