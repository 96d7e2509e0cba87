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

// Rules bound an engine, whose compute is a level. At the level Least it has so many clusters. Each of the next Doublings
// levels doubles their size, and each after that adds a cluster. At zero it is stopped.
type Rules struct {
	Least, Most int // Clusters.
	Doublings   int
	OutAfter    time.Duration // How long queries must queue before it goes up a level.
	InAfter     time.Duration // How long a level must be spare before it goes down.
	StopAfter   time.Duration // How long the engine may be idle. Zero is for ever.
}

// Split returns the clusters of a level, and how often their size is doubled.
func (r Rules) Split(level int) (clusters, doublings int) {
	doublings = min(max(level-r.Least, 0), r.Doublings)
	return level - doublings, doublings
}

// power returns the compute of a level, in clusters of the smallest size.
func (r Rules) power(level int) float64 {
	clusters, doublings := r.Split(level)
	return float64(clusters << doublings)
}

// Sample is what an engine did since the sample before. A query's times count when it ends.
type Sample struct {
	Elapsed time.Duration
	Queued  time.Duration // The time that queries waited for a core, summed.
	CPU     time.Duration
	Running bool // Some query has yet to end, or may have.
	Ended   bool // Some query did.
	Level   int  // That the engine is meant to have.
	Settled bool // Its nodes are all ready, and the sample is complete.
}

// Scaler decides the level that one engine needs. The zero value is ready.
//
// An empty queue does not show that a cluster is spare: it is also what the last addition was for. So the scaler keeps
// the CPU that a cluster delivered while queries queued, and shrinks only if the rest could carry the present load.
type Scaler struct {
	level    int
	capacity float64 // Cores, of one cluster of the smallest size. Zero until the engine has been crowded.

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

// Observe takes the next sample, and returns the level that the engine should have.
func (s *Scaler) Observe(r Rules, now Sample) int {
	n := now.Level
	if n != s.level || !now.Settled {
		*s = Scaler{level: n, capacity: s.capacity, idle: s.idle}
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
	clusters, _ := r.Split(n)
	waiting := span.queued.Seconds() / span.elapsed.Seconds() / float64(clusters)
	if s.span = (load{}); waiting >= crowded {
		s.queueing, s.spans, s.spare = s.queueing.plus(span), s.spans+1, 0
		if s.spans < steps {
			return n
		}
		s.capacity = s.queueing.cores() / r.power(n)
		return min(n+1, r.Most+r.Doublings)
	}
	s.queueing, s.spans, s.spare = load{}, 0, s.spare+span.elapsed
	if waiting > calm || s.capacity > 0 && span.cores() > headroom*s.capacity*r.power(n-1) {
		s.spare = 0
	}
	if s.spare > 0 && s.spare >= r.InAfter {
		return max(n-1, r.Least)
	}
	return n
}
