package similarity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// Fewer vectors than this are as quick to read whole.
	minVectors = 256
	// k-means runs so many rounds on so many vectors for each list, which is also the least mean size of one.
	rounds, trainedPerList = 5, 32
	// paceEvery is how many vectors take about a millisecond.
	paceEvery = 64
)

type builder struct {
	*index.Build
	reader
	random *rand.Rand
	rows   []uint32 // Those with a vector.
}

// worker is one goroutine's memory for a build.
type worker struct {
	*builder
	column column
	view   view
	x      []float64
}

func (b *builder) newWorker() *worker {
	return &worker{builder: b, column: column{table: b.Table, path: b.Path}}
}

// load returns the vector of a row as the index sees it.
func (w *worker) load(row uint32) []float64 {
	w.x = w.column.at(row).Append(w.x[:0])
	standardize(w.metric, w.x)
	return w.x
}

// each calls do for the numbers up to n, on the cores that are idle.
func (b *builder) each(n, pace int, do func(w *worker, i int)) error {
	var tasks errgroup.Group
	workers := 1
	for ; workers < cpu.Cores() && cpu.Reserve(); workers++ {
		defer cpu.Unreserve()
	}
	for k := range workers {
		tasks.Go(func() error {
			return fault.Guard(func() (err error) {
				w := b.newWorker()
				w.view.use(&b.centres)
				for i := k * n / workers; i < (k+1)*n/workers && err == nil; i++ {
					if do(w, i); i%pace == 0 {
						err = b.Pace()
					}
				}
				return err
			})
		})
	}
	return tasks.Wait()
}

func build(frame *index.Build) (any, error) {
	b := &builder{Build: frame, random: rand.New(rand.NewPCG(1, 2))}
	b.settings = settingsOf(&frame.Definition)
	if err := b.survey(); err != nil || len(b.rows) < minVectors {
		return nil, err
	}
	lists := min(cmp.Or(b.lists, int(2*math.Sqrt(float64(len(b.rows))))), len(b.rows)/trainedPerList)
	b.Hold(int64(len(b.rows)*(b.width/2+32) + 9*lists*b.width))
	if err := b.train(lists); err != nil {
		return nil, err
	}
	entries, codes, err := b.encode()
	if err == nil {
		b.entries = func(l *list) []entry { return entries[l.First:l.End] }
		b.codes = func(l *list) []byte { return codes[int(l.First)*b.width/2 : int(l.End)*b.width/2] }
		err = b.calibrate()
	}
	return &header{
		Mean: b.Put(index.Bytes(b.mean)), Centres: b.Put(index.Bytes(b.bytes)), Lists: b.Put(index.Bytes(b.all)),
		Entries: b.Put(index.Bytes(entries)), Codes: b.Put(codes), Odd: b.Put(index.Bytes(b.odd)), Alignment: b.alignment,
	}, err
}

// survey sorts the rows into those with a vector, the odd and the null, and finds the mean.
func (b *builder) survey() error {
	w := b.newWorker()
	b.mean = make([]float64, b.dimension)
	var other vector.Vector
	for first := 0; first < b.Table.Rows(); first += vector.Size {
		rows := segment.Slots{First: first, N: min(vector.Size, b.Table.Rows()-first)}
		if err := b.Pace(); err != nil || !w.column.enter(rows) {
			return err
		}
		absent := w.column.list.Absent
		for i := range rows.N {
			row := rows.Get(i)
			if len(absent) > 0 && int(absent[0]) == i {
				if absent = absent[1:]; w.column.list.Others {
					if b.Table.Documents(rows.Slice(i, i+1)).Read(b.Path, false, nil, &other); !other.Value(0).IsNull() {
						b.odd = append(b.odd, row)
					}
				}
				continue
			}
			x, _ := w.column.numbers.Row(&w.column.list, i)
			if w.x = x.Append(w.x[:0]); len(w.x) != b.dimension || !standardize(b.metric, w.x) {
				b.odd = append(b.odd, row)
				continue
			}
			b.rows = append(b.rows, row)
			addTo(b.mean, w.x)
		}
	}
	divide(b.mean, len(b.rows))
	return nil
}

func addTo(sum, x []float64) {
	for i, v := range x[:len(sum)] {
		sum[i] += v
	}
}

func divide(sum []float64, n int) {
	for i := range sum {
		sum[i] /= float64(n)
	}
}

// sample returns n different rows with vectors, in no order.
func (b *builder) sample(n int) []uint32 {
	picked := slices.Clone(b.rows)
	b.random.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	return picked[:n]
}

// assign returns the list of each row.
func (b *builder) assign(rows []uint32) ([]uint32, error) {
	of := make([]uint32, len(rows))
	return of, b.each(len(rows), paceEvery, func(w *worker, i int) { of[i] = uint32(w.view.nearest(w.load(rows[i]))) })
}

// train places the centres by k-means.
func (b *builder) train(lists int) error {
	b.all, b.bytes = make([]list, lists), make([]int8, lists*b.width)
	rows, w := b.sample(lists*trainedPerList), b.newWorker()
	w.view.use(&b.centres)
	seed := func(l int, row uint32) {
		w.view.set(w.load(row))
		b.place(l, w.view.offset)
	}
	for l := range lists {
		seed(l, rows[l])
	}
	slices.Sort(rows)
	sums, counts := make([]float64, lists*b.dimension), make([]int, lists)
	for round := range rounds {
		of, err := b.assign(rows)
		if err != nil {
			return err
		}
		clear(sums)
		clear(counts)
		for i, l := range of {
			w.view.set(w.load(rows[i]))
			addTo(sums[int(l)*b.dimension:][:b.dimension], w.view.offset)
			counts[l]++
		}
		for l, n := range counts {
			// A centre that has found little company starts again. A random row most likely lies in a crowded list.
			if sum := sums[l*b.dimension:][:b.dimension]; n == 0 || n <= 2 && round < rounds-2 {
				seed(l, rows[b.random.IntN(len(rows))])
			} else {
				divide(sum, n)
				b.place(l, sum)
			}
		}
	}
	return nil
}

// encode files every vector under its nearest centre.
func (b *builder) encode() (entries []entry, codes []byte, err error) {
	of, err := b.assign(b.rows)
	if err != nil {
		return nil, nil, err
	}
	for _, l := range of {
		b.all[l].End++
	}
	next := uint32(0)
	for l := range b.all {
		list := &b.all[l]
		list.First, list.End, next = next, next, next+list.End
	}
	places := make([]uint32, len(of))
	for i, l := range of {
		places[i] = b.all[l].End
		b.all[l].End++
	}

	const half = kernel.CodeBlock / 2
	entries, codes = make([]entry, len(of)), make([]byte, len(of)*b.width/2)
	err = b.each(len(of), 4*paceEvery, func(w *worker, i int) {
		w.view.set(w.load(b.rows[i]))
		residual, whole := w.view.from(int(of[i])), w.view.words
		step, _ := quantize(whole, residual, 7)
		entries[places[i]] = entry{b.rows[i], float32(step), float32(kernel.Dot(residual, residual))}
		for code := codes[int(places[i])*b.width/2:]; len(whole) > 0; code, whole = code[half:], whole[2*half:] {
			for j := range half {
				code[j] = byte(whole[j]+8) | byte(whole[half+j]+8)<<4
			}
		}
	})
	for l := range b.all {
		list := &b.all[l]
		list.Inner = math.MaxFloat32
		for _, e := range entries[list.First:list.End] {
			distance := math.Sqrt(float64(e.Squares))
			list.Inner, list.Outer = min(list.Inner, distance), max(list.Outer, distance)
		}
	}
	return entries, codes, err
}

const (
	// The build searches for the trialK nearest to some of its own vectors, among all and among ever fewer of the others,
	// as filters would leave them.
	trials, trialK, thinnings = 64, 10, 4
	// wantedRecall is the share of those that the alignment lets a search find.
	wantedRecall = 0.98
)

// calibrate sets the alignment.
func (b *builder) calibrate() error {
	type neighbour struct{ cost, alignment float64 }
	rows := b.sample(trials)
	var found [trials][thinnings][]neighbour
	err := b.each(trials, 1, func(w *worker, trial int) {
		var s scanner
		s.start(&b.reader, w.load(rows[trial]))
		for l := range b.all {
			entries := b.entries(&b.all[l])
			s.aim(l)
			for i, dot := range s.multiply(b.codes(&b.all[l])) {
				cost, _ := s.estimate(&entries[i], dot)
				hash := (entries[i].Row + uint32(trial)) * 0x9E3779B1
				for t := 0; t < thinnings && uint64(hash)>>(32-3*t) == 0 && entries[i].Row != rows[trial]; t++ {
					if best := &found[trial][t]; len(*best) < trialK || cost < (*best)[trialK-1].cost {
						at, _ := slices.BinarySearchFunc(*best, cost, func(n neighbour, cost float64) int { return cmp.Compare(n.cost, cost) })
						*best = slices.Insert(*best, at, neighbour{cost, s.alignmentFor(l, cost)})
						*best = (*best)[:min(len(*best), trialK)]
					}
				}
			}
		}
	})
	// Random directions are about this nearly aligned.
	b.alignment = min(1, 2.5/math.Sqrt(float64(b.dimension)))
	for t := range thinnings {
		var needed []float64
		for trial := range found {
			for _, n := range found[trial][t] {
				needed = append(needed, n.alignment)
			}
		}
		// Where few vectors are left, the search is exact.
		if slices.Sort(needed); len(needed) > 0 && len(b.rows)>>(3*t) >= minVectors/2 {
			b.alignment = max(b.alignment, min(1, needed[int(wantedRecall*float64(len(needed)))]))
		}
	}
	return err
}
