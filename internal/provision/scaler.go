package provision

import "time"

const (
	// crowded is how many queries wait for each cluster, on average, when an engine is too small.
	crowded = 1.0
	// calm is the same when it may be too large. Between the two nothing changes.
	calm = 0.1
	// headroom is the most that the remaining clusters may have to do of what once made queries queue.
	headroom = 0.7
	// steps is how many spans a wait is judged in, so that one burst does not pass for a lasting queue.
	steps = 3
)

// Rules bound an engine's clusters.
type Rules struct {
	Least, Most int
	OutAfter    time.Duration // How long queries must queue before a cluster is added.
	InAfter     time.Duration // How long one must be spare before it is removed.
	StopAfter   time.Duration // How long the engine may be idle. Zero is for ever.
}

// Sample is what an engine did since the sample before. A query's times count when it ends.
type Sample struct {
	Elapsed  time.Duration
	Queued   time.Duration // The time that queries waited for a core, summed.
	CPU      time.Duration
	Running  bool // Some query has yet to end, or may have.
	Ended    bool // Some query did.
	Clusters int  // That the engine is meant to have. Zero if it is stopped.
	Settled  bool // They are all ready, and the sample is complete.
}

// Scaler decides how many clusters one engine needs. The zero value is ready.
//
// An empty queue does not show that a cluster is spare: it is also what the last addition was for. So the scaler keeps
// the CPU that a cluster delivered while queries queued, and shrinks only if the rest could carry the present load.
type Scaler struct {
	clusters int
	capacity float64 // Cores, of one cluster. Zero until the engine has been crowded.

	span        load // Not yet judged.
	queueing    load // The latest spans, if they were crowded.
	spans       int  // How many those are.
	idle, spare time.Duration
}

type load struct{ elapsed, queued, cpu time.Duration }

func (l load) plus(m load) load {
	return load{l.elapsed + m.elapsed, l.queued + m.queued, l.cpu + m.cpu}
}

func (l load) cores() float64 { return l.cpu.Seconds() / l.elapsed.Seconds() }

// Observe takes the next sample, and returns the number of clusters that the engine should have.
func (s *Scaler) Observe(r Rules, now Sample) int {
	n := now.Clusters
	if n != s.clusters || !now.Settled {
		*s = Scaler{clusters: n, capacity: s.capacity, idle: s.idle}
	}
	if s.idle += now.Elapsed; now.Running || now.Ended || n == 0 {
		s.idle = 0
	}
	if n == 0 || r.StopAfter > 0 && s.idle >= r.StopAfter {
		return 0
	}
	s.span = s.span.plus(load{now.Elapsed, now.Queued, now.CPU})
	if !now.Settled || s.span.elapsed <= r.OutAfter/steps-now.Elapsed/2 || now.Running && !now.Ended {
		return n
	}
	span := s.span
	waiting := span.queued.Seconds() / span.elapsed.Seconds() / float64(n)
	if s.span = (load{}); waiting >= crowded {
		s.queueing, s.spans, s.spare = s.queueing.plus(span), s.spans+1, 0
		if s.spans < steps {
			return n
		}
		s.capacity = s.queueing.cores() / float64(n)
		return min(n+1, r.Most)
	}
	s.queueing, s.spans, s.spare = load{}, 0, s.spare+span.elapsed
	if waiting > calm || s.capacity > 0 && span.cores() > headroom*s.capacity*float64(n-1) {
		s.spare = 0
	}
	if s.spare > 0 && s.spare >= r.InAfter {
		return max(n-1, r.Least)
	}
	return n
}
