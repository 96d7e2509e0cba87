package node

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// minHeadroom is how much may be allocated between collections, however little is live. Data is mapped, so the
	// live heap is often a few megabytes, and the runtime's default would collect every few hundred queries.
	minHeadroom = 128 << 20
	// A collection delays requests, so the headroom grows, as far as maxHeadroom, to keep them calmInterval apart.
	maxHeadroom  = 512 << 20
	calmInterval = 4 * time.Second
	// minPercent is the headroom of a large heap, as during a bulk load, in percent of what is live.
	minPercent = 75
	// runtimeMinHeap is the runtime's smallest heap goal at GOGC=100. It grows in step with GOGC.
	runtimeMinHeap = 4 << 20
)

var tuning sync.Once

// TuneGC sets the garbage collector's target for the rest of the process's life, unless the user has set GOGC.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		tuning.Do(func() { retune(minHeadroom, 0, time.Time{}) })
	}
}

// LimitMemory gives the process a soft limit, by default 70% of what its container or machine has. It returns the half
// that queries and writes may lease; the rest is the collector's headroom.
func LimitMemory(size int64) (leasable int64, err error) {
	if size == 0 {
		total, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return 0, fmt.Errorf("the machine's memory is unknown, so give --memory: %w", err)
		}
		size = int64(total / 10 * 7)
	}
	debug.SetMemoryLimit(size)
	return size / 2, nil
}

// retune sets the target from the last collection, and arranges to run again after the next.
func retune(headroom uint64, percent int, before time.Time) {
	now := time.Now()
	headroom = nextHeadroom(headroom, now.Sub(before))
	wanted := gcPercent(readMetrics("/gc/heap/live:bytes", "/gc/scan/stack:bytes", "/gc/scan/globals:bytes"), headroom)
	if 4*wanted < 3*percent || wanted > 2*percent || wanted == minPercent && percent != wanted { // Setting it stops the world.
		percent = wanted
		debug.SetGCPercent(percent)
	}
	// The object holds a pointer so that the allocator does not batch it with others that may live on.
	runtime.AddCleanup(new(*byte), func(struct{}) { retune(headroom, percent, now) }, struct{}{})
}

// nextHeadroom returns the headroom to follow one that lasted for some time.
func nextHeadroom(headroom uint64, lasted time.Duration) uint64 {
	wanted := uint64(float64(headroom) * min(2, calmInterval.Seconds()/max(lasted, time.Millisecond).Seconds()))
	return min(max(wanted, minHeadroom), maxHeadroom)
}

func gcPercent(live, headroom uint64) int {
	return max(minPercent, int(100*headroom/max(live, runtimeMinHeap)))
}

// heapPeak returns the memory that the heap has ever claimed. The runtime claims more only when what it has is too
// little, and keeps counting what it has released, so this misses no peak as sampling would.
func heapPeak() uint64 {
	const class = "/memory/classes/heap/"
	return readMetrics(class+"objects:bytes", class+"unused:bytes", class+"free:bytes", class+"released:bytes",
		class+"stacks:bytes")
}

// readMetrics returns the sum of some of the runtime's figures.
func readMetrics(names ...string) (sum uint64) {
	samples := make([]metrics.Sample, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for _, sample := range samples {
		sum += sample.Value.Uint64()
	}
	return sum
}
