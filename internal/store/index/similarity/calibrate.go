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
type neighbour struct{ cost, alignment, detour float64 }

func byCost(a, b neighbour) int { return cmp.Compare(a.cost, b.cost) }

// calibrate sets the alignment and the detours.
func (b *builder) calibrate() error {
	rows := b.sample(trials)
	var found [trials][thinnings][]neighbour
	if err := b.each(trials, 1, func(w *worker, trial int) { found[trial] = w.try(rows[trial]) }); err != nil {
		return err
	}
	// Random directions are about this nearly aligned.
	b.alignment = min(1, 2.5/math.Sqrt(float64(b.dimension)))
	var all []neighbour
	for t := 0; t < thinnings && len(b.rows)>>(thinningBits*t) >= minVectors/2; t++ { // Where fewer are left, every one is tried.
		var needed []float64
		for trial := range found {
			all = append(all, found[trial][t]...)
			for _, n := range found[trial][t] {
				needed = append(needed, n.alignment)
			}
		}
		if slices.Sort(needed); len(needed) > 0 {
			b.alignment = max(b.alignment, min(1, needed[int(wantedRecall*float64(len(needed)))]))
		}
	}
	b.detours = detoursOf(all)
	return nil
}

// try finds the nearest to one row's vector at each thinning.
func (w *worker) try(row uint32) (found [thinnings][]neighbour) {
	var s scanner
	s.start(&w.reader, w.load(row))
	for l := range w.all {
		list := &w.all[l]
		entries := w.entries(list.First, list.End)
		for i, dot := range s.multiply(w.codes(list.First, list.End)) {
			n, hash := neighbour{cost: s.relative(s.estimate(&entries[i], dot))}, (entries[i].Row+row)*0x9E3779B1
			for t := 0; t < thinnings && uint64(hash)>>(32-thinningBits*t) == 0 && entries[i].Row != row; t++ {
				if best := found[t]; len(best) < trialK || n.cost < best[trialK-1].cost {
					n.alignment, n.detour = s.alignmentFor(l, s.estimate(&entries[i], dot)), s.detour(l)
					at, _ := slices.BinarySearchFunc(best, n, byCost)
					found[t] = slices.Insert(best, at, n)[:min(len(best)+1, trialK)]
				}
			}
		}
	}
	return found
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
