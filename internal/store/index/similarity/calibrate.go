package similarity

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

const (
	// The build searches for the trialK nearest to some of its own vectors, among all and among ever fewer of the others,
	// as filters would leave them. Each thinning keeps one in 1<<thinningBits.
	trials, trialK, thinnings, thinningBits = 96, 10, 5, 2
	// wantedRecall is the share of those that the alignment lets a search find.
	wantedRecall = 0.98
	// Of any run of so many neighbours in order of cost, the detours may shut out a few.
	detourRun, detoursMissed = 500, 4
)

// neighbour is one of the nearest to a trial's vector, with what it takes for a search to read its list.
type neighbour struct {
	cost, alignment, detour float64
	closest                 bool // Its list is, and so is always read.
}

// limits is what the trials showed. A query is unlike them if it is nearer to the mean, as an average of vectors is, or if
// its best rows cost more.
type limits struct {
	LeastSquares float64 `json:"least_squares"` // Of the distance from the mean.
	UsualCost    float64 `json:"usual_cost"`
	// Alignment is the cosine, between a neighbour and the query as seen from the neighbour's centre, that few exceed
	// outside the closest list. Wary is for an unlike query, any of whose lists may be what the closest was to the trials.
	Alignment float64 `json:"alignment"`
	Wary      float64 `json:"wary"`
}

// percentile sorts some numbers, and returns the one that a share of them are below.
func percentile(numbers []float64, share float64) float64 {
	if slices.Sort(numbers); len(numbers) == 0 {
		return 0
	}
	return numbers[int(share*float64(len(numbers)))]
}

func byCost(a, b neighbour) int { return cmp.Compare(a.cost, b.cost) }

// calibrate sets the limits and the detours.
func (b *builder) calibrate() error {
	rows := b.sample(trials)
	var found [trials][thinnings][]neighbour
	var squares [trials]float64
	err := b.each(trials, 1, func(w *worker, trial int) { found[trial], squares[trial] = w.try(rows[trial]) })
	if err != nil {
		return err
	}
	// The most aligned of a few random directions, and of very many.
	root := math.Sqrt(float64(b.dimension))
	b.limits = limits{LeastSquares: 0.85 * slices.Min(squares[:]), Alignment: 2.5 / root, Wary: 5 / root}
	var all []neighbour
	for t := 0; t < thinnings && len(b.rows)>>(thinningBits*t) >= minVectors/2; t++ { // Where fewer are left, every one is tried.
		var costs, needed, outside []float64
		for trial := range found {
			all = append(all, found[trial][t]...)
			for _, n := range found[trial][t] {
				if costs, needed, outside = append(costs, n.cost), append(needed, n.alignment), append(outside, n.alignment); n.closest {
					outside[len(outside)-1] = 0
				}
			}
		}
		b.Alignment, b.Wary = max(b.Alignment, percentile(outside, wantedRecall)), max(b.Wary, percentile(needed, wantedRecall))
		if t == 0 {
			b.UsualCost = percentile(costs, wantedRecall)
		}
	}
	b.Alignment, b.Wary = min(b.Alignment, 1), min(max(b.Wary, b.Alignment), 1)
	b.detours = detoursOf(all)
	return nil
}

// try finds the nearest to one row's vector at each thinning, and its squared distance from the mean.
func (w *worker) try(row uint32) (found [thinnings][]neighbour, squares float64) {
	var s scanner
	s.start(&w.reader, w.load(row))
	for l := range w.all {
		list := &w.all[l]
		entries := w.entries(list.First, list.End)
		for i, dot := range s.multiply(w.codes(list.First, list.End)) {
			n, hash := neighbour{cost: s.relative(s.estimate(&entries[i], dot))}, (entries[i].Row+row)*0x9E3779B1
			for t := 0; t < thinnings && uint64(hash)>>(32-thinningBits*t) == 0 && entries[i].Row != row; t++ {
				if best := found[t]; len(best) < trialK || n.cost < best[trialK-1].cost {
					n.alignment, n.detour, n.closest = s.alignmentFor(l, s.estimate(&entries[i], dot)), s.detour(l), l == s.closest
					at, _ := slices.BinarySearchFunc(best, n, byCost)
					found[t] = slices.Insert(best, at, n)[:min(len(best)+1, trialK)]
				}
			}
		}
	}
	return found, s.view.squares
}

// detours says, in ascending order of both, how long a detour leads to nearly all the neighbours up to some cost.
type detours []waypoint

type waypoint struct{ Cost, Detour float64 }

func detoursOf(all []neighbour) (d detours) {
	const stride = 16
	slices.SortFunc(all, byCost)
	run, longest := make([]float64, detourRun), 0.0
	for end := detourRun; end <= len(all)-detoursMissed; end += stride {
		for i, n := range all[end-detourRun : end] {
			run[i] = n.detour
		}
		slices.Sort(run)
		longest = max(longest, run[detourRun-1-detoursMissed])
		d = append(d, waypoint{all[end-1].cost, longest})
	}
	return d
}

// longest returns the longest detour that is worth making for a vector of at most some cost. Past the costs that the
// trials met, as for a query unlike the data, any is.
func (d detours) longest(cost float64) float64 {
	if i := sort.Search(len(d), func(i int) bool { return d[i].Cost >= cost }); i < len(d) {
		return d[i].Detour
	}
	return math.Inf(1)
}
