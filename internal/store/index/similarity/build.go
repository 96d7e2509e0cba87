package similarity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/basalt-db/basalt/internal/cpu"
	"github.com/basalt-db/basalt/internal/fault"
	"github.com/basalt-db/basalt/internal/function"
	"github.com/basalt-db/basalt/internal/kernel"
	"github.com/basalt-db/basalt/internal/store/index"
	"github.com/basalt-db/basalt/internal/store/segment"
	"github.com/basalt-db/basalt/internal/vector"
)

const (
	// Fewer vectors than this are as quick to read whole.
	minVectors = 256
	// k-means runs so many rounds on so many vectors for each list.
	rounds, trainedPerList = 7, 32
	// minListed is the least mean size of a list, and with fewMembers or fewer in a round a centre would be mostly noise.
	minListed, fewMembers = 16, 4
	// spreadWeight is how much of a list's spread counts against it. With none, lists of unrelated vectors grow without
	// end, and with all of it those that were tight by chance do.
	spreadWeight = 0.75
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
	lists := min(cmp.Or(b.lists, int(2*math.Sqrt(float64(len(b.rows))))), len(b.rows)/minListed)
	b.Hold(int64(len(b.rows)*(b.width/2+32) + 4*b.Table.Rows() + 9*lists*b.width))
	if err := b.train(lists); err != nil {
		return nil, err
	}
	entries, codes, places, err := b.encode()
	if err == nil {
		b.entries = func(first, end uint32) []entry { return entries[first:end] }
		b.codes = func(first, end uint32) []byte { return codes[int(first)*b.width/2 : int(end)*b.width/2] }
		err = b.calibrate()
	}
	return &header{
		Mean: b.Put(kernel.Bytes(b.mean)), Centres: b.Put(kernel.Bytes(b.bytes)), Lists: b.Put(kernel.Bytes(b.all)),
		Entries: b.Put(kernel.Bytes(entries)), Codes: b.Put(codes), Places: b.Put(kernel.Bytes(places)),
		Detours: b.Put(kernel.Bytes(b.detours)), Odd: b.Put(kernel.Bytes(b.odd)), Limits: b.limits,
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
	for i := range n {
		j := i + b.random.IntN(len(picked)-i)
		picked[i], picked[j] = picked[j], picked[i]
	}
	return picked[:n]
}

// assign returns the list of each row.
func (b *builder) assign(rows []uint32) ([]uint32, error) {
	of := make([]uint32, len(rows))
	return of, b.each(len(rows), paceEvery, func(w *worker, i int) { of[i] = uint32(w.view.nearest(w.load(rows[i]))) })
}

// train places the centres by k-means. Each round has its own sample, or vectors would stay where chance first put them.
func (b *builder) train(lists int) error {
	b.all, b.bytes = make([]list, lists), make([]int8, lists*b.width)
	w := b.newWorker()
	w.view.use(&b.centres)
	seed := func(l int, row uint32) {
		w.view.set(w.load(row))
		b.place(l, w.view.offset, 0)
	}
	for l, row := range b.sample(lists) {
		seed(l, row)
	}
	sums, squares, counts := make([]float64, lists*b.dimension), make([]float64, lists), make([]int, lists)
	for round := range rounds {
		rows := b.sample(min(lists*trainedPerList, len(b.rows)))
		slices.Sort(rows)
		of, err := b.assign(rows)
		if err != nil {
			return err
		}
		clear(sums)
		clear(squares)
		clear(counts)
		for i, l := range of {
			w.view.set(w.load(rows[i]))
			addTo(sums[int(l)*b.dimension:][:b.dimension], w.view.offset)
			squares[l] += w.view.squares
			counts[l]++
		}
		for l, n := range counts {
			// A centre that has found little company starts again. A random row most likely lies in a crowded list.
			if sum := sums[l*b.dimension:][:b.dimension]; n <= fewMembers && round < rounds-2 {
				seed(l, rows[b.random.IntN(len(rows))])
			} else if n > fewMembers {
				divide(sum, n)
				b.place(l, sum, spreadWeight*max(squares[l]/float64(n)-kernel.Dot(sum, sum), 0))
			}
		}
	}
	return nil
}

// encode files every vector in its list.
func (b *builder) encode() (entries []entry, codes []byte, places []uint32, err error) {
	of, err := b.assign(b.rows)
	if err != nil {
		return nil, nil, nil, err
	}
	for _, l := range of {
		b.all[l].End++
	}
	next := uint32(0)
	for l := range b.all {
		list := &b.all[l]
		list.First, list.End, next = next, next, next+list.End
	}
	places = slices.Repeat([]uint32{unlisted}, b.Table.Rows())
	for i, l := range of {
		places[b.rows[i]] = b.all[l].End
		b.all[l].End++
	}

	entries, codes = make([]entry, len(of)), make([]byte, len(of)*b.width/2)
	squares := make([]float32, len(of))
	err = b.each(len(of), 4*paceEvery, func(w *worker, i int) {
		place := int(places[b.rows[i]])
		entries[place], squares[place] = w.code(codes[place*b.width/2:], b.rows[i], of[i])
	})
	for l := range b.all {
		if list := &b.all[l]; list.First < list.End {
			members := squares[list.First:list.End]
			list.Inner, list.Outer = math.Sqrt(float64(slices.Min(members))), math.Sqrt(float64(slices.Max(members)))
		}
	}
	return entries, codes, places, err
}

// code writes the nibbles of a row's vector in a list, and returns its entry and its squared distance from the centre.
func (w *worker) code(dst []byte, row, l uint32) (entry, float32) {
	const half = kernel.CodeBlock / 2
	w.view.set(w.load(row))
	residual, whole := w.view.from(int(l)), w.view.words
	step, _ := quantize(whole, residual, 7)
	e, squares := entry{Row: row, List: l, Step: float32(step)}, kernel.Dot(residual, residual)
	if w.metric != function.InnerProduct {
		// A search multiplies the code by the query, and needs its product with the query less the centre.
		var product [1]int32
		kernel.DotBytes(product[:], w.row(int(l)), whole)
		e.Extra = float32(squares + 2*step*w.all[l].Scale*float64(product[0]))
	}
	for ; len(whole) > 0; dst, whole = dst[half:], whole[2*half:] {
		for j := range half {
			dst[j] = byte(whole[j]+8) | byte(whole[half+j]+8)<<4
		}
	}
	return e, float32(squares)
}
