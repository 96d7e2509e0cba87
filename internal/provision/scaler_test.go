package provision

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var rules = Rules{Least: 1, Most: 4, OutAfter: 15 * time.Second, InAfter: 5 * time.Minute, StopAfter: 20 * time.Minute}

// simulate runs an engine, whose clusters have 4 cores and take 20 s to start, under a demand in cores by the second.
// It returns each level that it had.
func simulate(rules Rules, seconds int, demand func(second int) float64) []int {
	var s Scaler
	history, ready, readyAt := []int{1}, 1, 0
	for second := range seconds {
		clusters := history[len(history)-1]
		if second >= readyAt || clusters < ready {
			ready = clusters
		}
		wanted := demand(second)
		served := min(wanted, 4*rules.power(ready))
		next := s.Observe(rules, Sample{
			Elapsed: time.Second, Queued: time.Duration((wanted - served) * 4e9), CPU: time.Duration(served * 1e9), Ended: wanted > 0,
			Level: clusters, Settled: ready == clusters,
		})
		if next != clusters {
			history, readyAt = append(history, next), second+20
		}
	}
	return history
}

func TestScaler(t *testing.T) {
	const hour = 3600
	until := func(end int, before, after float64) func(int) float64 {
		return func(second int) float64 { return map[bool]float64{true: before, false: after}[second < end] }
	}
	noise := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		demand func(int) float64
		want   []int
	}{
		"a load that fits":                        {until(0, 0, 3.9), []int{1}},
		"a second cluster empties the queue":      {until(0, 0, 5), []int{1, 2}},
		"a load that wavers around one's limit":   {func(int) float64 { return 3.5 + 3*noise.Float64() }, []int{1, 2}},
		"no more than the most":                   {until(0, 0, 100), []int{1, 2, 3, 4}},
		"a peak passes":                           {until(hour, 10, 1), []int{1, 2, 3, 2, 1}},
		"a peak ends in a load that needs two":    {until(hour, 10, 5), []int{1, 2, 3, 2}},
		"idle":                                    {until(hour, 5, 0), []int{1, 2, 1, 0}},
		"a burst each minute":                     {func(s int) float64 { return until(3, 50, 1)(s % 60) }, []int{1}},
		"a busy minute in every four":             {func(s int) float64 { return until(60, 6, 1)(s % 240) }, []int{1, 2}},
		"a query every quarter of an hour, alone": {func(s int) float64 { return until(1, 1, 0)(s % 900) }, []int{1}},
	} {
		if got := simulate(rules, 6*hour, c.demand); !slices.Equal(got, c.want) {
			t.Errorf("%s: the clusters went %v, want %v", name, got, c.want)
		}
	}
}

func TestSizesDoubleBeforeClustersAreAdded(t *testing.T) {
	sized := rules
	sized.Most, sized.Doublings = 2, 2
	for after, want := range map[float64][]int{1: {1, 2, 3, 4, 3, 2, 1}, 7: {1, 2, 3, 4, 3}, 5: {1, 2, 3, 4, 3, 2}} {
		got := simulate(sized, 4*3600, func(second int) float64 { return map[bool]float64{true: 100, false: after}[second < 3600] })
		if !slices.Equal(got, want) {
			t.Errorf("with %v cores wanted after the peak, the levels went %v, want %v", after, got, want)
		}
	}
}

func TestLongQueriesCountWhenTheyEnd(t *testing.T) {
	var s Scaler
	for second := 1; second <= 90; second++ {
		now := Sample{Elapsed: time.Second, Running: true, Level: 1, Settled: true}
		if now.Ended = second%30 == 0; now.Ended {
			now.Queued, now.CPU = time.Minute, time.Minute
		}
		if got, want := s.Observe(rules, now), 1+second/90; got != want {
			t.Fatalf("after %d s it wants %d clusters, not %d", second, got, want)
		}
	}
}
