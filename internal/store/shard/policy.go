package shard

import (
	"cmp"
	"slices"
)

const (
	// A merge takes from minFanIn to maxFanIn segments, and gives one at least minGrowth times as large as any of them.
	// So merging rewrites a row at most log(segment size) / log(minGrowth) times.
	minFanIn  = 4
	maxFanIn  = 16
	minGrowth = 3

	// With more small segments than this, ones that are not neighbours are merged too.
	crowd = 12
)

// weight is what the live rows of a part count for against the limits of a segment built from them.
func (p *Part) weight() amount {
	raw := p.size.bytes
	if p.file != nil {
		raw = p.file.rawSize
	}
	return amount{p.live(), raw * int64(p.live()) / int64(max(p.size.rows, 1))}
}

// fitting returns how many of the first parts fit in one segment. One always does.
func (ps parts) fitting(limit amount) int {
	var total amount
	for i := range ps {
		if total = total.plus(ps[i].weight()); i > 0 && !total.within(limit) {
			return i
		}
	}
	return len(ps)
}

// small returns the segments that are worth merging with others.
func (ps parts) small(limit amount) (small parts) {
	for i := range ps {
		if p := &ps[i]; !p.file.shunned.Load() && !p.weight().reaches(amount{limit.rows / minGrowth, limit.bytes / minGrowth}) {
			small = append(small, *p)
		}
	}
	return small
}

// nextMerge returns the segments to rewrite next. Sorting comes last.
func (s *Shard) nextMerge(snap *Snapshot) parts {
	if urgent := s.urgentMerge(snap); urgent != nil {
		return urgent
	}
	return snap.nextUnsorted()
}

// urgentMerge returns what [pickMerge] does, unless a segment's dead rows are due to leave the disk.
func (s *Shard) urgentMerge(snap *Snapshot) parts {
	if p, at := snap.nextErasure(); p != nil && at <= s.now() {
		return parts{*p}
	}
	return pickMerge(parts(snap.Parts).segments(), s.limits.segment)
}

// nextErasure returns the segment that is first to be rewritten for the sake of its dead rows, if any, and when.
func (s *Snapshot) nextErasure() (first *Part, at int64) {
	at = never
	for i := range parts(s.Parts).segments() {
		if p := &s.Parts[i]; s.rules.erasure(p) < at && !p.file.shunned.Load() {
			first, at = p, s.rules.erasure(p)
		}
	}
	return first, at
}

// pickMerge returns the segments to rewrite next, oldest first, or none.
func pickMerge(segments parts, limit amount) parts {
	var empty parts
	var sparse *Part
	for i := range segments {
		switch p := &segments[i]; {
		case p.live() == 0:
			empty = append(empty, *p)
		case p.file.shunned.Load():
		case p.live() <= p.gone.Count():
			// Rewriting it copies no more rows than have died, so the writes that killed them pay for it.
			if sparse == nil || p.gone.Count() > sparse.gone.Count() {
				sparse = p
			}
		}
	}
	if len(empty) > 0 {
		return empty
	}
	if sparse != nil {
		return parts{*sparse}
	}
	small := segments.small(limit)
	// Neighbours in age come first: they tend to cover one span of time, which lets queries skip the result.
	if run := evenestRun(small, limit); run != nil || len(small) <= crowd {
		return run
	}
	slices.SortStableFunc(small, func(a, b Part) int { return cmp.Compare(a.live(), b.live()) })
	run := evenestRun(small, limit)
	slices.SortFunc(run, func(a, b Part) int { return cmp.Compare(segments.find(a.ID), segments.find(b.ID)) })
	return run
}

// evenestRun returns the run of parts whose merge grows its largest member the most, if any is worth merging.
func evenestRun(ps parts, limit amount) parts {
	var best parts
	var bestGrowth float64
	for i := range ps {
		run := ps[i:min(i+maxFanIn, len(ps))]
		total, largest := 0, 0
		for j := range run.fitting(limit) {
			total, largest = total+run[j].live(), max(largest, run[j].live())
			if growth := float64(total) / float64(largest); j+1 >= minFanIn && growth >= minGrowth && growth > bestGrowth {
				best, bestGrowth = run[:j+1], growth
			}
		}
	}
	return best
}
